"""Fairlearn's metrics, computed on collapsed cells so that the number of rows hardly matters."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from fairlearn import metrics as fairlearn_metrics
from fairlearn.metrics import MetricFrame
from sklearn.metrics import accuracy_score

from .inputs import (
    BinaryLabels,
    Categories,
    check_aligned,
    encode_classes,
    factorize,
    groups_from,
    read_columns,
    read_finite,
    read_weights,
    sort_order,
)
from .problem import (
    USUAL_RATES,
    Blocks,
    Capacity,
    Constraint,
    Rate,
    Rows,
    resolve,
)

__all__ = ["metric_frame", "parity_gap"]

Metric = Callable[..., float]

_SCORE_PARAMETERS = {"y_score", "y_prob", "y_proba", "probas_pred", "pred_decision"}


def rate_metric(rate: Rate) -> Metric:
    """A rate as Fairlearn computes it, but NaN where Fairlearn's 0 would fake a gap."""

    def metric(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
        y, decision = np.asarray(y_true, dtype=int), np.asarray(y_pred)
        weight = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        if not rate.rows_behind(np.bincount(y, weight, minlength=2)[None]).item():
            return np.nan
        if hasattr(fairlearn_metrics, rate.name):
            return getattr(fairlearn_metrics, rate.name)(y, decision, sample_weight=weight)
        counted = [np.array([each.get(0, -1), each.get(1, -1)])[y] for each in rate.shares]
        share_of = fairlearn_metrics.selection_rate
        parts = [share_of(y, 1 * (decision == c), sample_weight=weight * (c >= 0)) for c in counted]
        return float(np.mean(parts))

    metric.__name__ = rate.name
    return metric


_DEFAULT_METRICS = {"accuracy": accuracy_score} | {r.name: rate_metric(r) for r in USUAL_RATES}


def metric_frame(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    control_features: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    metrics: Metric | Mapping[str, Metric] | None = None,
) -> MetricFrame:
    """A Fairlearn ``MetricFrame``, with exact expected rates for a randomized rule.

    Parameters
    ----------
    y_true : array-like of shape (n,)
        The true labels.
    y_pred : array-like of shape (n,) or (n, 2)
        The decisions, or the probability of each decision as a fair rule's ``predict_proba``
        gives it. A plain model's probabilities are scores: pass its decisions.
    sensitive_features, control_features : array-like of shape (n,) or (n, columns)
        The groups, and the strata if there are any.
    sample_weight : array-like of shape (n,), optional
        How many times each row counts.
    pos_label : optional
        The positive label. Needed unless the labels are 0/1, -1/1 or boolean.
    metrics : callable or dict of callables, optional
        Each is called on 0/1 labels and must take ``sample_weight``. The default is accuracy and
        the selection, true positive and false positive rates, NaN where undefined.

    Examples
    --------
    >>> frame = metric_frame([0, 1, 0, 1], [1, 1, 0, 1], sensitive_features=list("aabb"))
    >>> frame.by_group["selection_rate"].tolist()
    [1.0, 0.5]
    """
    groups = groups_from(None, sensitive_features, None)
    rows, acceptance = read_decisions(
        y_true, y_pred, groups, control_features, sample_weight, pos_label
    )
    if isinstance(metrics, Mapping):
        metrics = {name: on_decisions(metric) for name, metric in metrics.items()}
    elif metrics is not None:
        metrics = on_decisions(metrics)
    return cell_frame(rows.blocks, decision_counts(rows, acceptance), metrics)


def metric_name(metric: Metric) -> str:
    return getattr(getattr(metric, "func", metric), "__name__", "")


def on_decisions(metric: Metric) -> Metric:
    """A user's metric, if it can be computed from weighted decisions."""
    if metric is fairlearn_metrics.count:
        return count
    reads = list(inspect.signature(metric).parameters)[1:2]
    if metric_name(metric) == "log_loss" or set(reads) & _SCORE_PARAMETERS:
        raise ValueError(
            f"{metric_name(metric)} judges scores, and here it would see only decisions: two "
            "columns are read as the chance of each decision. Pass the scores to Fairlearn's "
            "MetricFrame, or use scikit-learn's own scorer."
        )
    return metric


def count(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Fairlearn's would count the cells, and not the rows in them."""
    return len(y_true) if sample_weight is None else round(float(np.sum(sample_weight)), 6)


def parity_gap(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any = None,
    constraint: str | Constraint = "demographic_parity",
    control_features: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
) -> float:
    """The largest group rate minus the smallest, over a constraint's rates and the strata.

    For a constraint object it is the figure that the object bounds: a gap, a ratio, the lowest
    rate or the share accepted. The other parameters are those of `metric_frame`.
    """
    (asked,) = resolve(constraint, 0)
    if not isinstance(asked, Capacity):
        sensitive_features = groups_from(None, sensitive_features, None)
    rows, acceptance = read_decisions(
        y_true, y_pred, sensitive_features, control_features, sample_weight, pos_label
    )
    return reached(asked, rows.blocks, decision_counts(rows, acceptance))


def rate_values(rate: Rate, counts: np.ndarray) -> np.ndarray:
    """The rate of each entry of `counts[side, label, decision]`."""
    metric = rate_metric(rate)
    return np.array([metric([0, 0, 1, 1], [0, 1, 0, 1], each.ravel()) for each in counts])


def reached(constraint: Constraint, blocks: Blocks, counts: np.ndarray) -> float:
    """The figure that a constraint bounds, where it is worst."""
    bands = constraint.bands(blocks, counts.sum(axis=2))
    return constraint.figure(band.ends(rate_values(band.rate, band.pool(counts))) for band in bands)


def accuracy(counts: np.ndarray) -> float:
    weight = counts.sum(axis=0).ravel()
    return float(accuracy_score([0, 0, 1, 1], [0, 1, 0, 1], sample_weight=weight))


def read_decisions(
    y_true: Any,
    y_pred: Any,
    sensitive_features: Any,
    control_features: Any,
    sample_weight: Any,
    pos_label: Any,
) -> tuple[Rows, np.ndarray]:
    """The encoded rows, and each one's probability of the positive decision."""
    check_aligned(
        y_true=y_true,
        y_pred=y_pred,
        sensitive_features=sensitive_features,
        control_features=control_features,
        sample_weight=sample_weight,
    )
    classes = list(encode_classes(y_true)[1])
    predicted = read_columns(y_pred, "y_pred")
    if len(predicted) not in (1, 2):
        raise ValueError(f"y_pred must have one column or two, but it has {len(predicted)}.")
    if len(classes) == 1:
        seen = factorize(predicted[0])[1] if len(predicted) == 1 else []
        classes = list({*classes, *seen})
        if len(classes) == 1 and classes[0] in (0, 1):
            classes = [0, 1]
    labels = BinaryLabels.choose([classes[i] for i in sort_order(classes)], pos_label, matters=True)
    if len(predicted) == 1:
        acceptance = labels.is_positive(y_pred, "y_pred").astype(float)
    else:
        acceptance = read_finite(predicted[labels.positive].values, "y_pred")
        if ((acceptance < 0) | (acceptance > 1)).any():
            raise ValueError("y_pred has two columns, so it must hold probabilities from 0 to 1.")
    weight = read_weights(sample_weight)
    rows = Rows.learn(labels.is_positive(y_true), weight, sensitive_features, control_features)
    return rows, rows.kept(acceptance)


def decision_counts(rows: Rows, acceptance: np.ndarray) -> np.ndarray:
    """The weight of each (block, label, decision)."""
    return np.stack([rows.total(1 - acceptance), rows.total(acceptance)], axis=-1)


def cell_frame(
    blocks: Blocks, counts: np.ndarray, metrics: Metric | Mapping[str, Metric] | None = None
) -> MetricFrame:
    """A ``MetricFrame`` with one weighted row for each (block, label, decision)."""
    block, label, decision = np.nonzero(counts)
    weight = {"sample_weight": counts[block, label, decision]}
    metrics = _DEFAULT_METRICS if metrics is None else metrics
    strata = None
    if blocks.strata is not None:
        strata = _values(blocks.strata, blocks.stratum[block], "control_feature")
    return MetricFrame(
        metrics=metrics if callable(metrics) else dict(metrics),
        y_true=label,
        y_pred=decision,
        sensitive_features=_values(blocks.groups, blocks.group[block], "sensitive_feature"),
        control_features=strata,
        sample_params=weight if callable(metrics) else dict.fromkeys(metrics, weight),
    )


def _values(categories: Categories, codes: np.ndarray, default: str) -> pd.DataFrame:
    names = [name or f"{default}_{i}" for i, name in enumerate(categories.columns)]
    return pd.DataFrame([categories.values[code] for code in codes], columns=names)

"""Fairlearn's metrics, computed on collapsed cells so that the number of rows hardly matters."""

import inspect
from collections.abc import Callable, Mapping, Sequence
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
    read_columns,
    read_finite,
    read_weights,
    sort_order,
)
from .problem import (
    PARITIES,
    USUAL_RATES,
    Blocks,
    Constraint,
    Parity,
    Rows,
    compared_rates,
    rate_terms,
)

__all__ = ["metric_frame", "parity_gap"]

Metric = Callable[..., float]

_SCORE_PARAMETERS = {"y_score", "y_prob", "y_proba", "probas_pred", "pred_decision"}


def _where_defined(rate: str, metric: Metric) -> Metric:
    """Fairlearn gives 0 for a rate with nobody in its denominator, which would fake a gap."""

    def guarded(y_true: Any, y_pred: Any, sample_weight: Any) -> float:
        weight = np.bincount(np.asarray(y_true, dtype=int), sample_weight, minlength=2)
        if not rate_terms(rate, weight[None])[2].item():
            return np.nan
        return metric(y_true, y_pred, sample_weight=sample_weight)

    guarded.__name__ = rate
    return guarded


def _average_odds(y_true: Any, y_pred: Any, sample_weight: Any) -> float:
    rates = fairlearn_metrics.true_positive_rate, fairlearn_metrics.false_positive_rate
    return sum(rate(y_true, y_pred, sample_weight=sample_weight) for rate in rates) / 2


RATE_METRICS = {
    rate: _where_defined(
        rate, _average_odds if rate == "average_odds" else getattr(fairlearn_metrics, rate)
    )
    for rates in PARITIES.values()
    for rate in rates
}
_DEFAULT_METRICS = {"accuracy": accuracy_score} | {rate: RATE_METRICS[rate] for rate in USUAL_RATES}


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
    rows, acceptance = read_decisions(
        y_true, y_pred, sensitive_features, control_features, sample_weight, pos_label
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
    sensitive_features: Any,
    constraint: str = "demographic_parity",
    control_features: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
) -> float:
    """The largest group rate minus the smallest, over a constraint's rates and the strata.

    The other parameters are those of `metric_frame`.
    """
    rates = Parity(constraint, 0).rates
    frame = metric_frame(
        y_true,
        y_pred,
        sensitive_features=sensitive_features,
        control_features=control_features,
        sample_weight=sample_weight,
        pos_label=pos_label,
        metrics={rate: RATE_METRICS[rate] for rate in rates},
    )
    return frame_gap(frame, rates)


def frame_gap(frame: MetricFrame, rates: tuple[str, ...]) -> float:
    """The largest difference between groups in any of `rates`."""
    return float(np.nanmax(frame.difference()[list(rates)].to_numpy(dtype=float)))


def accuracy_and_gap(
    blocks: Blocks, counts: np.ndarray, constraints: Sequence[Constraint]
) -> tuple[float, ...]:
    """The accuracy, and the largest gap in a rate that the constraints compare."""
    rates = compared_rates(constraints)
    metrics = {"accuracy": accuracy_score} | {rate: RATE_METRICS[rate] for rate in rates}
    frame = cell_frame(blocks, counts, metrics)
    overall = frame.overall["accuracy"]
    if blocks.strata is not None:
        overall = cell_frame(Blocks.numbered(len(blocks)), counts, accuracy_score).overall
    return float(overall), frame_gap(frame, rates)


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

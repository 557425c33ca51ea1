"""Fairlearn's metrics, computed on collapsed cells so that the number of rows hardly matters."""

import inspect
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from fairlearn import metrics as fairlearn_metrics
from fairlearn.metrics import MetricFrame
from sklearn.metrics import accuracy_score

from .inputs import (
    BinaryLabels,
    Categories,
    Column,
    check_aligned,
    encode_classes,
    factorize,
    groups_from,
    known_outcomes,
    read_columns,
    read_finite,
    read_weights,
    sort_order,
)
from .problem import USUAL_RATES, Blocks, Confusion, Constraint, Rate, Rows, each_block, resolve
from .support import ArrayLike, Label, MissingGroups, MissingLabels, shared_entries, warn

__all__ = ["metric_frame", "parity_gap"]

Metric = Callable[..., float]

_SCORE_PARAMETERS = {"y_score", "y_prob", "y_proba", "probas_pred", "pred_decision"}

# A flattened confusion matrix, as four weighted rows.
_LABELS, _DECISIONS = [0, 0, 1, 1], [0, 1, 0, 1]

_ENTRIES = {
    "y_true": """array-like of shape (n_samples,)
        The true labels.""",
    "y_pred": """array-like of shape (n_samples,) or (n_samples, 2)
        The decisions, or the probability of each decision as a fair rule's ``predict_proba`` gives
        it. A plain model's probabilities are scores: pass its decisions.""",
    "control_features": """array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's stratum. Groups are then compared inside each stratum.""",
    "sample_weight": """array-like of shape (n_samples,)
        How many times each row counts.""",
    "pos_label": """int, str or bool
        The favourable label. It is needed unless the labels are 0/1, -1/1 or boolean.""",
}


def rate_metric(rate: Rate) -> Metric:
    """A rate as a Fairlearn metric, but NaN where Fairlearn's 0 would fake a gap.

    Any rate is Fairlearn's selection rate of its numerator, among the rows of its denominator.
    """
    hits, misses = rate.tally(np.eye(4).reshape(4, 2, 2))

    def metric(
        y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        outcome = 2 * np.asarray(y_true, dtype=int) + np.asarray(y_pred, dtype=int)
        weight = np.ones(len(outcome)) if sample_weight is None else np.asarray(sample_weight)
        values = []
        for is_hit, is_miss in zip(hits[outcome].T, misses[outcome].T, strict=True):
            among = weight * (is_hit + is_miss)
            if not among.any():
                return np.nan
            values.append(fairlearn_metrics.selection_rate(y_true, is_hit, sample_weight=among))
        return float(np.mean(values))

    metric.__name__ = rate.name
    return metric


_DEFAULT_METRICS = {"accuracy": accuracy_score} | {r.name: rate_metric(r) for r in USUAL_RATES}


@shared_entries(_ENTRIES)
def metric_frame(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    control_features: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    metrics: Metric | Mapping[str, Metric] | None = None,
    missing_groups: MissingGroups = "error",
    missing_labels: MissingLabels = "error",
) -> MetricFrame:
    """A Fairlearn ``MetricFrame``, with exact expected rates for a randomized rule.

    Parameters
    ----------
    $y_true
    $y_pred
    $sensitive_features
    $control_features
    $sample_weight
    $pos_label
    metrics : callable or dict of callables, default=None
        Each is called on 0/1 labels and must take ``sample_weight``. The default is accuracy and
        the selection, true positive and false positive rates, NaN where undefined. With
        `GroupShares` those are the weighted estimates, and each rate has a ``_linear`` one too.
    $missing_groups
    $missing_labels

    Returns
    -------
    fairlearn.metrics.MetricFrame
        It has one weighted row for each group, label and decision, so do not use its bootstrap.
        Rows that lack a group are left out, of ``overall`` too, and ``unknown_rows`` counts them.
        ``unknown_values`` has the rows of each value that was taken for an unknown group.

    See Also
    --------
    parity_gap : The one number that a constraint bounds.
    fair_odt_plugins.monitor : The same rates, with intervals and a verdict.

    Examples
    --------
    >>> frame = metric_frame([0, 1, 0, 1], [1, 1, 0, 1], sensitive_features=list("aabb"))
    >>> frame.by_group["selection_rate"].tolist()
    [1.0, 0.5]
    """
    groups = groups_from(None, sensitive_features, None)
    rows, acceptance = read_decisions(
        y_true,
        y_pred,
        groups,
        control_features,
        sample_weight,
        pos_label,
        missing_groups,
        missing_labels,
    )
    if isinstance(metrics, Mapping):
        metrics = {name: on_decisions(metric) for name, metric in metrics.items()}
    elif metrics is not None:
        metrics = on_decisions(metrics)
    frame = cell_frame(rows.blocks, Confusion.of(rows, acceptance), metrics)
    frame.unknown_rows = round(rows.total()[rows.blocks.lacks_a_group].sum())
    frame.unknown_values = rows.unknown.values
    return frame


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


def count(y_true: np.ndarray, y_pred: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """Fairlearn's would count the cells, and not the rows in them."""
    return len(y_true) if sample_weight is None else round(float(np.sum(sample_weight)), 6)


@shared_entries(_ENTRIES)
def parity_gap(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike | None = None,
    constraint: str | Constraint = "demographic_parity",
    control_features: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    missing_groups: MissingGroups = "error",
    missing_labels: MissingLabels = "error",
) -> float:
    """The value of a constraint on some decisions, where it is worst.

    Parameters
    ----------
    $y_true
    $y_pred
    $sensitive_features
    constraint : str or Constraint, default="demographic_parity"
        For a name, the value is the largest group rate minus the smallest. For an object, it is
        what the object bounds: a gap, a ratio, the lowest rate or the share accepted.
    $control_features
    $sample_weight
    $pos_label
    $missing_groups
    $missing_labels

    Returns
    -------
    float
        The worst value over the constraint's rates and the strata. With `GroupShares`, it is the
        less favourable of the two estimates.

    See Also
    --------
    metric_frame : Every group's rates.
    fair_odt_adapters.fairlearn.make_group_scorer : The same value as a scikit-learn scorer.

    Examples
    --------
    >>> parity_gap([0, 1, 0, 1], [1, 1, 0, 1], sensitive_features=list("aabb"))
    0.5
    """
    (asked,) = resolve(constraint, 0)
    groups = groups_from(None, sensitive_features, None, required=not asked.overall)
    rows, acceptance = read_decisions(
        y_true,
        y_pred,
        groups,
        control_features,
        sample_weight,
        pos_label,
        missing_groups,
        missing_labels,
    )
    if not rows.unknown.listed and any(each.value for each in rows.unknown.dropped):
        # A number cannot name them itself.
        warn(str(rows.unknown))
    confusion = Confusion.of(rows, acceptance)
    subgroups = np.concatenate(
        [subgroup for stratum in asked.subgroups(rows.blocks) for subgroup in stratum]
    )
    if confusion.lacks(asked.outcomes_needed)[:, subgroups].any():
        return np.nan
    counts = confusion.counts_for(asked.outcomes_needed)
    return asked.worst(asked.value(each, counts) for each in (rows.blocks, rows.blocks.as_if_known))


def rate_values(rate: Rate, counts: np.ndarray) -> np.ndarray:
    """The rate of each entry of `counts[subgroup, label, decision]`, by Fairlearn."""
    metric = rate_metric(rate)
    return np.array([metric(_LABELS, _DECISIONS, each.ravel()) for each in counts])


def accuracy(counts: np.ndarray) -> float:
    return float(accuracy_score(_LABELS, _DECISIONS, sample_weight=counts.sum(axis=0).ravel()))


def read_decisions(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sensitive_features: ArrayLike | None,
    control_features: ArrayLike | None,
    sample_weight: ArrayLike | None,
    pos_label: Label | None,
    missing_groups: MissingGroups,
    missing_labels: MissingLabels,
) -> tuple[Rows, np.ndarray]:
    """The encoded rows, and each one's probability of the positive decision."""
    check_aligned(
        y_true=y_true,
        y_pred=y_pred,
        sensitive_features=sensitive_features,
        control_features=control_features,
        sample_weight=sample_weight,
    )
    y_true, has_outcome = known_outcomes(y_true, missing_labels)
    predicted = read_columns(y_pred, "y_pred")
    if len(predicted) not in (1, 2):
        raise ValueError(f"y_pred must have one column or two, but it has {len(predicted)}.")
    labels = BinaryLabels.choose(_classes(y_true, predicted), pos_label, matters=True)
    if len(predicted) == 1:
        acceptance = labels.is_positive(y_pred, "y_pred").astype(float)
    else:
        acceptance = read_finite(predicted[labels.positive].values, "y_pred")
        if ((acceptance < 0) | (acceptance > 1)).any():
            raise ValueError("y_pred has two columns, so it must hold probabilities from 0 to 1.")
    weight = read_weights(sample_weight)
    rows = Rows.learn(
        labels.is_positive(y_true),
        weight,
        sensitive_features,
        control_features,
        missing_groups,
        has_outcome=has_outcome,
    )
    return rows, rows.kept(acceptance)


def _classes(y_true: ArrayLike, predicted: list[Column]) -> list[Label]:
    """The sorted classes. If the labels show only one, the decisions may show the other."""
    classes = list(encode_classes(y_true)[1])
    if len(classes) == 1 and len(predicted) == 1:
        classes = list({*classes, *factorize(predicted[0])[1]})
    if len(classes) == 1 and classes[0] in (0, 1):
        return [0, 1]
    return [classes[i] for i in sort_order(classes)]


def cell_frame(
    blocks: Blocks, confusion: Confusion, metrics: Metric | Mapping[str, Metric] | None = None
) -> MetricFrame:
    """A ``MetricFrame`` with one weighted row for each (block, label, decision)."""
    chosen = _DEFAULT_METRICS if metrics is None else metrics
    named = {"": chosen} if callable(chosen) else dict(chosen)
    # The cells without any outcome are given each label in turn.
    ways = {"sample_weight": confusion.counts}
    if confusion.by_outcome is not None:
        (known,), (unknown,) = confusion.weighted_up()
        as_negative, as_positive = known + np.eye(2)[:, None, :, None] * unknown[:, None]
        ways = {"sample_weight": as_negative, "other_weight": as_positive}
        named = {name: _if_known(metric) for name, metric in named.items()}
    counts = dict.fromkeys(named, ways)
    if metrics is None and blocks.overlap is not None:
        for rate in USUAL_RATES:
            name = f"{rate.name}_linear"
            named[name] = named[rate.name]
            linear = each_block(rate, blocks).subgroup_counts
            counts[name] = {key: linear(each).clip(min=0) for key, each in ways.items()}

    has_rows = np.any([each for own in counts.values() for each in own.values()], axis=0)
    # Fairlearn takes no row without a group.
    cells = np.nonzero(has_rows & ~blocks.lacks_a_group[:, None, None])
    block, label, decision = cells
    weights = {
        name: {key: each[cells] for key, each in own.items()} for name, own in counts.items()
    }
    strata = None
    if blocks.strata is not None:
        strata = _values(blocks.strata, blocks.stratum[block], "control_feature")
    return MetricFrame(
        metrics=named[""] if callable(chosen) else named,
        y_true=label,
        y_pred=decision,
        sensitive_features=_values(blocks.groups, blocks.group[block], "sensitive_feature"),
        control_features=strata,
        sample_params=weights[""] if callable(chosen) else weights,
    )


def _if_known(metric: Metric) -> Metric:
    """NaN if the metric depends on the labels of a cell in which nobody has an outcome."""

    def guarded(
        y_true: np.ndarray, y_pred: np.ndarray, sample_weight: np.ndarray, other_weight: np.ndarray
    ) -> float:
        value = metric(y_true, y_pred, sample_weight=sample_weight)
        other = metric(y_true, y_pred, sample_weight=other_weight)
        return value if np.allclose(value, other, rtol=1e-12, atol=0) else np.nan

    guarded.__name__ = metric_name(metric) or "metric"
    return guarded


def _values(categories: Categories, codes: np.ndarray, default: str) -> pd.DataFrame:
    names = [name or f"{default}_{i}" for i, name in enumerate(categories.columns)]
    return pd.DataFrame([categories.values[code] for code in codes], columns=names)

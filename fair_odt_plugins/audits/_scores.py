"""An audit of a model's scores: how well they rank and predict, and whom each cut-off accepts."""

from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np
import pandas as pd

from ..evidence import compare_selection, is_worse_than_chance
from ..inputs import (
    BinaryLabels,
    as_list,
    check_aligned,
    check_flag,
    check_number,
    encode_classes,
    in_precision_of,
    known_outcomes,
    read_finite,
)
from ..problem import NO_OUTCOME, Shares, share
from ..support import ArrayLike, Label, MissingGroups, MissingLabels
from ._audit import with_ends
from ._groupings import Grouping, read_groupings
from ._score_audit import ScoreAudit, ScoreTables
from ._score_figures import SortedScores, sort_by_group

_MOST_CUTOFFS = 100


def audit_scores(
    scores: ArrayLike,
    y: ArrayLike | None = None,
    *,
    sensitive_features: ArrayLike,
    cutoffs: ArrayLike | float | None = None,
    reference: Label | Mapping[str, Label] | None = None,
    pos_label: Label | None = None,
    lower_is_better: bool = False,
    confidence: float = 0.95,
    missing_groups: MissingGroups = "error",
    missing_labels: MissingLabels = "error",
    min_share: float = 0.0,
) -> ScoreAudit:
    """Each group's AUC and calibration, and its impact ratio at each of several cut-offs.

    Parameters
    ----------
    scores : array-like of shape (n_samples,)
        Any score. If all are from 0 to 1, they are also judged as probabilities.
    y : array-like of shape (n_samples,), default=None
        The true labels. Without them, there are only the cut-offs' figures.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's group. Several columns are audited one by one, and together.
    cutoffs : float or list of float, default=None
        A score at a cut-off, or on its better side, is accepted. By default they are the deciles.
    reference : group or dict, default=None
        The group that the others are compared with, or one for each column by its name. By default
        it is the highest at each cut-off.
    pos_label : int, str or bool, default=None
        The favourable label. By default it is 1 among 0/1 labels.
    lower_is_better : bool, default=False
        Whether the scores measure risk. A probability is then that of the unfavourable label.
    confidence : float, default=0.95
        The level of each interval.
    missing_groups : {"error", "ignore"} or list, default="error"
        With ``"ignore"``, or a list of the values that mean unknown beside nulls, a row is left out
        of the figures that need a group it lacks.
    missing_labels : {"error", "ignore"}, default="error"
        With ``"ignore"``, a row without an outcome counts only at the cut-offs.
    min_share : float, default=0.0
        A group with a smaller share of the rows whose group is known is shown, but is in no finding
        and is never the highest.

    Returns
    -------
    ScoreAudit

    See Also
    --------
    monitor : Gives a verdict on the decisions at one cut-off.
    audit_amounts : The same for a price, a limit or a salary.

    References
    ----------
    DeLong, DeLong and Clarke-Pearson, "Comparing the Areas under Two or More Correlated Receiver
    Operating Characteristic Curves", 1988.

    Examples
    --------
    >>> scores, y, sex = [0.2, 0.6, 0.5, 0.9] * 50, [0, 1, 0, 1] * 50, list("ffmm") * 50
    >>> found = audit_scores(scores, y, sensitive_features=sex, cutoffs=0.5)
    >>> found.by_cutoff["impact_ratio"].tolist(), found.by_group["auc"].tolist()
    ([0.5, 1.0], [1.0, 1.0])
    """
    check_flag("lower_is_better", lower_is_better)
    check_number("confidence", confidence, 0.5, 1 - 1e-9)
    check_aligned(scores=scores, y=y, sensitive_features=sensitive_features)
    values = read_finite(scores, "scores")
    groupings, groups, unknown = read_groupings(
        sensitive_features, missing_groups, reference, min_share
    )
    outcome, labels = _read_outcomes(y, len(values), pos_label, lower_is_better, missing_labels)
    levels = _read_cutoffs(cutoffs, values)
    are_probabilities = bool(values.min() >= 0 and values.max() <= 1)
    tail = (1 - confidence) / 2
    found = []
    for grouping, group in zip(groupings, groups, strict=True):
        parts = sort_by_group(values, outcome, group, len(grouping.rows))
        by_group = _group_table(grouping, parts, tail, are_probabilities)
        if labels is not None:
            _refuse_backward_scores(parts, by_group["auc"].to_numpy(), labels, lower_is_better)
        by_cutoff = _cutoff_table(grouping, parts, levels, lower_is_better, tail)
        curves = [_curve(part, tail) for part in parts if are_probabilities]
        found.append(ScoreTables(grouping, by_group, by_cutoff, curves))
    cautions = list(_cautions(outcome, labels, pos_label, lower_is_better, are_probabilities))
    return ScoreAudit(found, labels, lower_is_better, len(values), unknown, confidence, cautions)


def _read_outcomes(
    y: ArrayLike | None,
    n_rows: int,
    pos_label: Label | None,
    lower_is_better: bool,
    missing_labels: MissingLabels,
) -> tuple[np.ndarray, BinaryLabels | None]:
    """1 for the label that high scores point to, 0 for the other, and `NO_OUTCOME`."""
    y, has_outcome = known_outcomes(y, missing_labels)
    if y is None:
        if pos_label is not None:
            raise ValueError(
                "Scores without y have no labels, so pos_label has no meaning. If they measure "
                "risk, pass lower_is_better=True."
            )
        return np.full(n_rows, NO_OUTCOME, dtype=np.int8), None
    codes, classes = encode_classes(y)
    labels = BinaryLabels.choose(classes, pos_label, matters=True)
    outcome = ((codes == labels.positive) != lower_is_better).astype(np.int8)
    if has_outcome is not None:
        outcome[~has_outcome] = NO_OUTCOME
    return outcome, labels


def _read_cutoffs(cutoffs: ArrayLike | float | None, scores: np.ndarray) -> np.ndarray:
    """In order, and each as it is shown."""
    if cutoffs is None:
        return np.unique(np.quantile(scores, np.arange(1, 10) / 10, method="inverted_cdf"))
    levels = np.unique(read_finite(as_list(cutoffs), "cutoffs"))
    if not 0 < len(levels) <= _MOST_CUTOFFS:
        raise ValueError(f"cutoffs must have 1 to {_MOST_CUTOFFS} values; got {len(levels):,}.")
    if levels[0] > scores.max() or levels[-1] < scores.min():
        raise ValueError(
            f"cutoffs are in the scores' own units, and none is within them: the scores run from "
            f"{scores.min():g} to {scores.max():g}."
        )
    return levels


def _group_table(
    grouping: Grouping, parts: list[SortedScores], tail: float, are_probabilities: bool
) -> pd.DataFrame:
    mean_score, observed_rate = np.array([part.means() for part in parts]).T
    gaps = np.full((len(parts), 3), np.nan)
    if are_probabilities:
        gaps[:] = [part.calibration_gap(tail) for part in parts]
    columns = {
        "rows": grouping.rows,
        "outcomes": [part.n_outcomes for part in parts],
        **with_ends("auc", list(np.array([part.auc(tail) for part in parts]).T)),
        "mean_score": mean_score,
        "observed_rate": observed_rate,
        **with_ends("calibration_gap", list(gaps.T)),
        "left_out": grouping.left_out,
    }
    return pd.DataFrame(columns, grouping.index)


def _cutoff_table(
    grouping: Grouping,
    parts: list[SortedScores],
    cutoffs: np.ndarray,
    lower_is_better: bool,
    tail: float,
) -> pd.DataFrame:
    rows = grouping.rows
    exact = in_precision_of(chain.from_iterable(parts), cutoffs, lower_is_better)
    counts = np.array([part.accepted(exact, lower_is_better) for part in parts]).T
    tables = {}
    for cutoff, accepted in zip(cutoffs.tolist(), counts, strict=True):
        shares = Shares(accepted[:, None], (rows - accepted)[:, None])
        columns = {
            "accepted": accepted,
            **with_ends("selection_rate", [shares.rates, shares.low(tail), shares.high(tail)]),
            **compare_selection(accepted, rows, ~grouping.left_out, grouping.reference),
            "left_out": grouping.left_out,
        }
        tables[cutoff] = pd.DataFrame(columns, grouping.index)
    return pd.concat(tables, names=["cutoff"])


def _curve(part: SortedScores, tail: float) -> np.ndarray:
    """For each bin: its mean score, its observed rate, and the ends of that rate's interval."""
    bins = part.calibration_bins()
    sizes = np.array([(len(each.higher), len(each.lower)) for each in bins]).reshape(-1, 2, 1)
    shares = Shares(sizes[:, 0], sizes[:, 1])
    scores = [each.means()[0] for each in bins]
    return np.column_stack([scores, shares.rates, shares.low(tail), shares.high(tail)])


def _refuse_backward_scores(
    parts: list[SortedScores], aucs: np.ndarray, labels: BinaryLabels, lower_is_better: bool
) -> None:
    sizes = np.array([(len(part.lower), len(part.higher)) for part in parts], dtype=float)
    pairs = sizes.prod(axis=1)
    auc = share(np.nan_to_num(aucs) @ pairs, pairs.sum())
    if is_worse_than_chance(auc, sizes, sizes):
        raise ValueError(
            f"The scores rank clearly worse than chance for the favourable label, "
            f"{labels.pos_label!r}: the AUC is {auc:.2f}. If that label is the bad outcome, set "
            f"pos_label to the other. Else pass lower_is_better={not lower_is_better}."
        )


def _cautions(
    outcome: np.ndarray,
    labels: BinaryLabels | None,
    pos_label: Label | None,
    lower_is_better: bool,
    are_probabilities: bool,
) -> Iterator[str]:
    if labels is None:
        yield "No outcomes were given, so there is no AUC or calibration."
        return
    counts = np.bincount(outcome, minlength=3)
    favourable = counts[int(not lower_is_better)] / counts[:NO_OUTCOME].sum()
    if pos_label is None and favourable < 0.5:
        yield (
            f"This takes {labels.pos_label!r}, the outcome of {favourable:.0%} of the rows, as the "
            "favourable one. If it is the bad one, every ratio is the wrong way round: set "
            "pos_label and lower_is_better."
        )
    if counts[NO_OUTCOME]:
        yield (
            f"{counts[NO_OUTCOME]:,} rows have no outcome. They count at the cut-offs. The AUC and "
            "the calibration are of the others, and may not hold for them."
        )
    if not are_probabilities:
        yield "The scores are not all from 0 to 1, so they have no calibration."

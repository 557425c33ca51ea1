"""One group's AUC, calibration and selection at each cut-off, from its sorted scores."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit

from ..inputs import rows_by_code
from ..problem import NO_OUTCOME

_NO_FIGURE = (np.nan, np.nan, np.nan)
_MOST_BINS = 10
_ROWS_IN_A_BIN = 50


class SortedScores(NamedTuple):
    """Of the rows whose outcome is the one that `lower` scores point to, the `higher`, or none."""

    lower: np.ndarray
    higher: np.ndarray
    without_outcome: np.ndarray

    @property
    def n_outcomes(self) -> int:
        return len(self.lower) + len(self.higher)

    def auc(self, tail: float) -> tuple[float, float, float]:
        """With DeLong's variance, on the logit scale. Scores that part perfectly show none."""
        if not len(self.lower) or not len(self.higher):
            return _NO_FIGURE
        placements = _shares_below(self.lower, self.higher), _shares_below(self.higher, self.lower)
        auc = placements[0].mean()
        freedom = min(map(len, placements)) - 1
        variance = sum(each.var(ddof=1) / len(each) for each in placements) if freedom else 0
        if not variance:
            return auc, np.nan, np.nan
        reach = stdtrit(freedom, 1 - tail) * np.sqrt(variance) / (auc * (1 - auc))
        return auc, expit(logit(auc) - reach), expit(logit(auc) + reach)

    def means(self) -> tuple[float, float]:
        """The mean score and the observed rate, among the rows with an outcome."""
        n_rows = self.n_outcomes or np.nan
        return (self.lower.sum() + self.higher.sum()) / n_rows, len(self.higher) / n_rows

    def calibration_gap(self, tail: float) -> tuple[float, float, float]:
        """The mean of outcome less score.

        As in Agresti and Coull's interval, about two rows of each outcome are added, here at the
        mean score. A small group without a single event then still has a fair interval.
        """
        if not self.n_outcomes:
            return _NO_FIGURE
        mean_score, rate = self.means()
        z = -ndtri(tail)
        added = np.array([0, 1]) - mean_score
        n_rows = self.n_outcomes + z**2
        centre = (self.n_outcomes * (rate - mean_score) + z**2 * added.mean()) / n_rows
        squares = self.lower @ self.lower + np.square(1 - self.higher).sum()
        variance = (squares + z**2 * np.mean(added**2)) / n_rows - centre**2
        reach = z * np.sqrt(variance / n_rows)
        return rate - mean_score, centre - reach, centre + reach

    def calibration_bins(self) -> list["SortedScores"]:
        """The rows with an outcome, in about equal parts by their score."""
        if not self.n_outcomes:
            return []
        n_bins = np.clip(self.n_outcomes // _ROWS_IN_A_BIN, 1, _MOST_BINS)
        in_order = np.sort(np.concatenate(self[:NO_OUTCOME]), kind="stable")
        edges = np.unique(in_order[np.arange(n_bins) * len(in_order) // n_bins])[1:]
        lower, higher = (np.split(each, each.searchsorted(edges)) for each in self[:NO_OUTCOME])
        return [SortedScores(*parts, edges[:0]) for parts in zip(lower, higher, strict=True)]

    def accepted(self, cutoffs: np.ndarray, lower_is_better: bool) -> np.ndarray:
        """The rows that are at each cut-off or on its better side."""
        if lower_is_better:
            return np.sum([each.searchsorted(cutoffs, "right") for each in self], axis=0)
        return np.sum([len(each) - each.searchsorted(cutoffs) for each in self], axis=0)


def sort_by_group(
    scores: np.ndarray, outcome: np.ndarray, group: np.ndarray, n_groups: int
) -> list[SortedScores]:
    """`outcome` is the position of each row's field in a `SortedScores`."""
    # The rows of an unknown group come last, and are left out.
    by_cell = rows_by_code(3 * group + outcome, 3 * (n_groups + 1))[: 3 * n_groups]
    parts = [np.sort(scores[rows]) for rows in by_cell]
    return [SortedScores(*parts[first : first + 3]) for first in range(0, len(parts), 3)]


def _shares_below(others: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The share of the `others` that is below each score. A tie counts half."""
    return (others.searchsorted(scores) + others.searchsorted(scores, "right")) / (2 * len(others))

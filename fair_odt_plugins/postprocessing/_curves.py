"""Each block's ROC curve: what every threshold on its scores would accept."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..inputs import rows_by_code
from ..problem import Problem, Rows, share


class Options(NamedTuple):
    """Ways to decide some rows: the weight that each accepts in each cell, and what it gains."""

    cells: sparse.csr_array
    gain: np.ndarray


@dataclass(frozen=True, eq=False)
class Curve:
    """One block's score levels, best first. *Cut* k accepts the first k of them.

    A level is one distinct score, so that ties are never split, or else a bin of scores.

    Attributes
    ----------
    lowest : ndarray of shape (levels,)
        Each level's lowest score.
    highest : ndarray of shape (levels,)
        Each level's highest score.
    accepted : ndarray of shape (2, levels + 1)
        The weight of the negatives, and of the positives, that each cut accepts.
    accepted_cost : ndarray of shape (2, levels + 1) or None
        The same for weight × cost, if errors have costs of their own.
    """

    lowest: np.ndarray
    highest: np.ndarray
    accepted: np.ndarray
    accepted_cost: np.ndarray | None = None

    @property
    def by_cost(self) -> "Curve":
        """The same curve, with each row counted as the objective counts it."""
        if self.accepted_cost is None:
            return self
        return Curve(self.lowest, self.highest, self.accepted_cost)

    @property
    def last_cut(self) -> int:
        """The cut that accepts everybody."""
        return len(self.lowest)

    @cached_property
    def weight(self) -> np.ndarray:
        """The weight of all the negatives, and of all the positives."""
        return self.accepted[:, -1]

    def shares(self, cuts: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The false and true positive rates of `cuts`, of shape (2, cuts)."""
        return share(self.accepted[:, cuts], self.weight[:, None])

    def shares_at(self, cut: int) -> np.ndarray:
        """The false and the true positive rate of one cut."""
        return share(self.accepted[:, cut], self.weight)

    def along(self, coefficients: np.ndarray) -> np.ndarray:
        """``coefficients @ shares()``, without a copy of the whole curve."""
        per_negative, per_positive = share(coefficients, self.weight)
        values = self.accepted[0] * per_negative
        values += self.accepted[1] * per_positive
        return values

    def options(self, block: int, problem: Problem, cuts: np.ndarray) -> Options:
        """The `cuts` as options, if this is the curve of that block of the problem."""
        own_cells = np.tile([2 * block, 2 * block + 1], len(cuts))
        row_starts = 2 * np.arange(len(cuts) + 1)
        cells = sparse.csr_array(
            (self.accepted[:, cuts].T.ravel(), own_cells, row_starts),
            shape=(len(cuts), problem.weight.size),
        )
        return Options(cells, problem.coefficients @ self.by_cost.accepted[:, cuts])

    def threshold(self, cut: int) -> float:
        """A score at and above which `cut` accepts: midway between its two levels."""
        if cut == 0:
            return np.inf
        if cut == self.last_cut:
            return -np.inf
        return threshold_between(float(self.highest[cut]), float(self.lowest[cut - 1]))

    def cut(self, threshold: np.ndarray | float) -> np.ndarray:
        """The cut that accepts the scores at and above `threshold`."""
        return self.last_cut - np.searchsorted(self.lowest[::-1], threshold)


def threshold_between(rejected: float, accepted: float) -> float:
    """The midpoint of two scores, or the higher one if no float lies between them."""
    middle = rejected / 2 + accepted / 2
    return middle if middle > rejected else accepted


def score_curves(scores: np.ndarray, rows: Rows) -> list[Curve]:
    """The curve of each block, from one score for each given row."""
    scores = rows.kept(scores)
    curves = []
    for members in rows_by_code(rows.block, len(rows.blocks)):
        weight = None if rows.weight is None else rows.weight[members]
        curve = _curve(scores[members], rows.positive[members], weight)
        if rows.cost is not None:
            cost = rows.cost[members] if weight is None else rows.cost[members] * weight
            by_cost = _curve(scores[members], rows.positive[members], cost)
            curve = replace(curve, accepted_cost=by_cost.accepted)
        curves.append(curve)
    return curves


def _curve(scores: np.ndarray, positive: np.ndarray, weight: np.ndarray | None) -> Curve:
    if weight is None:
        # Sorting values and then merging two sorted runs is several times faster than argsort.
        negatives = np.sort(scores.compress(~positive))
        scores = np.concatenate([negatives, np.sort(scores.compress(positive))])
        order = np.argsort(scores, kind="stable")[::-1]
        positive = order >= len(negatives)
    else:
        order = np.argsort(scores)[::-1]
        positive = positive[order]
    scores = scores[order]

    accepted = np.zeros((2, len(scores) + 1))
    accepted[0, 1:] = ~positive
    accepted[1, 1:] = positive
    if weight is not None:
        accepted[:, 1:] *= weight[order]
    np.cumsum(accepted, axis=1, out=accepted)

    # No cut falls between two equal scores.
    is_cut = np.concatenate([[True], scores[1:] != scores[:-1], [True]])
    if not is_cut.all():
        scores = scores[is_cut[1:]]
        accepted = accepted.compress(is_cut, axis=1)
    return Curve(scores, scores, accepted)

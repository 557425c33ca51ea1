"""Each block's ROC curve: what every threshold on its scores would accept."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..problem import Problem, Rows, share


@dataclass(frozen=True, eq=False)
class Curve:
    """One block's score levels, best first. *Cut* k accepts the first k of them.

    A level is one distinct score, so ties are never split, or else a bin of scores from `lowest`
    to `highest`. `accepted[label, k]` is the weight that cut k accepts, and `staked` the same for
    stakes, if errors have costs.
    """

    lowest: np.ndarray
    highest: np.ndarray
    accepted: np.ndarray
    staked: np.ndarray | None = None

    @property
    def by_stake(self) -> "Curve":
        """The same curve, with each row counted as the objective counts it."""
        return self if self.staked is None else Curve(self.lowest, self.highest, self.staked)

    @property
    def last_cut(self) -> int:
        return len(self.lowest)

    @cached_property
    def weight(self) -> np.ndarray:
        return self.accepted[:, -1]

    def shares(self, cuts: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The false and true positive rates of `cuts`, of shape (2, cuts)."""
        return share(self.accepted[:, cuts], self.weight[:, None])

    def along(self, per_share: np.ndarray) -> np.ndarray:
        """A linear function of the two shares, at every cut."""
        negative, positive = share(per_share, self.weight)
        values = self.accepted[0] * negative
        values += self.accepted[1] * positive
        return values

    def options(self, block: int, problem: Problem, cuts: np.ndarray) -> tuple[Any, np.ndarray]:
        """What each of this block's `cuts` accepts in the problem's cells, and what it gains."""
        places = np.tile([2 * block, 2 * block + 1], len(cuts)), 2 * np.arange(len(cuts) + 1)
        shape = len(cuts), problem.weight.size
        cells = sparse.csr_array((self.accepted[:, cuts].T.ravel(), *places), shape=shape)
        return cells, problem.coefficients @ self.by_stake.accepted[:, cuts]

    def threshold(self, cut: int) -> float:
        """A score at and above which `cut` accepts: midway between its two levels."""
        if cut in (0, self.last_cut):
            return np.inf if cut == 0 else -np.inf
        above, below = float(self.lowest[cut - 1]), float(self.highest[cut])
        middle = below / 2 + above / 2
        return middle if middle > below else above

    def cut(self, threshold: np.ndarray | float) -> np.ndarray:
        """The cut that accepts the scores at and above `threshold`."""
        return self.last_cut - np.searchsorted(self.lowest[::-1], threshold)


def score_curves(scores: np.ndarray, rows: Rows) -> list[Curve]:
    """The curve of each block, from one score for each given row."""
    scores = rows.kept(scores)
    # NumPy sorts small integers by radix, in linear time.
    by_block = np.argsort(rows.block.astype(np.min_scalar_type(len(rows.blocks))), kind="stable")
    ends = np.cumsum(np.bincount(rows.block))
    curves = []
    for members in np.split(by_block, ends[:-1]):
        weight = None if rows.weight is None else rows.weight[members]
        curve = _curve(scores[members], rows.positive[members], weight)
        if rows.cost is not None:
            stake = rows.cost[members] * (1 if weight is None else weight)
            staked = _curve(scores[members], rows.positive[members], stake).accepted
            curve = replace(curve, staked=staked)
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
    accepted[0, 1:], accepted[1, 1:] = ~positive, positive
    if weight is not None:
        accepted[:, 1:] *= weight[order]
    np.cumsum(accepted, axis=1, out=accepted)
    ends_level = np.concatenate([[True], scores[1:] != scores[:-1], [True]])
    if not ends_level.all():
        scores, accepted = scores[ends_level[1:]], accepted.compress(ends_level, axis=1)
    return Curve(scores, scores, accepted)

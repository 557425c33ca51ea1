"""Mixtures of the thresholds of one ROC curve. They reach exactly its convex hull."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from .._curves import Curve
from .._steps import Steps

# Two points of the ROC plane closer than this are one point, and a smaller weight is none.
NEGLIGIBLE = 1e-12

_SMALLEST_FLOAT = np.finfo(float).tiny


class Mixture(NamedTuple):
    """Cuts, and the probability of using each. A flipped cut accepts what the cut rejects."""

    cuts: np.ndarray
    flipped: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls,
        cuts: Sequence[int] | np.ndarray,
        weights: Sequence[float] | np.ndarray,
        flipped: bool = False,
    ) -> "Mixture":
        return cls(np.asarray(cuts), np.full(len(cuts), flipped), np.asarray(weights))

    @classmethod
    def unweighted(cls, cuts: np.ndarray, flipped_cuts: np.ndarray | None = None) -> "Mixture":
        """Cuts to choose among, which `weighted` turns into a mixture."""
        every = cuts if flipped_cuts is None else np.concatenate([cuts, flipped_cuts])
        return cls(every, np.arange(len(every)) >= len(cuts), np.zeros(len(every)))

    def weighted(self, weights: np.ndarray) -> "Mixture":
        """The same cuts under other weights, less those that are not used."""
        used = weights > NEGLIGIBLE
        return Mixture(self.cuts[used], self.flipped[used], weights[used] / weights[used].sum())

    def points(self, curve: Curve) -> np.ndarray:
        """The shares that each cut accepts, of shape (2, cuts)."""
        shares = curve.shares(self.cuts)
        everybody = curve.shares_at(curve.last_cut)
        return np.where(self.flipped, everybody[:, None] - shares, shares)

    def steps(self, curve: Curve) -> Steps:
        """The same rule as a probability for each range of scores."""
        # The cuts part the levels into ranges. These are their top levels, lowest range first.
        tops = np.unique(np.append(self.cuts[self.cuts < curve.last_cut], 0))[::-1]
        accepts = (tops[:, None] < self.cuts) != self.flipped
        # The weights' sum may be off by rounding, but a certain acceptance must be exactly 1.
        probabilities = np.where(accepts.all(axis=1), 1.0, np.minimum(accepts @ self.weights, 1))
        changes = probabilities[1:] != probabilities[:-1]
        return Steps(
            tuple(curve.threshold(cut) for cut in tops[:-1][changes]),
            tuple(probabilities[np.append(True, changes)].tolist()),
        )


def hull_vertices(curve: Curve, flip: bool) -> Mixture:
    """The vertices of the curve's convex hull, from above and from below.

    Pooling adjacent levels until their precision is monotone is isotonic regression, and the
    pools' ends are the vertices. With `flip`, each inner vertex is also offered flipped.
    """
    negatives, positives = np.diff(curve.accepted, axis=1)
    # In place, since a curve may have millions of levels.
    size = np.maximum(negatives + positives, _SMALLEST_FLOAT, out=negatives)
    precision = np.divide(positives, size, out=positives)
    change = np.diff(precision)
    ends = []
    for rising in (False, True):
        # A vertex needs a bend in the right direction. Most levels have none and pool at once.
        bends = np.flatnonzero(change > 0 if rising else change < 0) + 1
        corners = np.concatenate([[0], bends, [curve.last_cut]])
        pooled = np.diff(curve.accepted.take(corners, axis=1), axis=1)
        weights = np.maximum(pooled.sum(axis=0), _SMALLEST_FLOAT)
        fit = isotonic_regression(pooled[1] / weights, weights=weights, increasing=rising)
        ends.append(corners[fit.blocks])
    cuts = np.unique(np.concatenate(ends))
    return Mixture.unweighted(cuts, flipped_cuts=cuts[1:-1] if flip else None)

"""The geometry of mixing thresholds on one ROC curve."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression, nnls

from .._curves import Curve
from .._score_rule import Steps

# Two points of the ROC plane closer than this are one point.
_BLUR = 1e-12


class Mixture(NamedTuple):
    """Cuts, and the probability of using each. A flipped cut accepts what the cut rejects."""

    cuts: np.ndarray
    flipped: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, cuts: Any, weights: Any, flipped: bool = False) -> "Mixture":
        return cls(np.asarray(cuts), np.full(len(cuts), flipped), np.asarray(weights))

    def weighted(self, weights: np.ndarray) -> "Mixture":
        """The same cuts under other weights, less those that are not used."""
        used = weights > _BLUR
        return Mixture(self.cuts[used], self.flipped[used], weights[used] / weights[used].sum())

    def points(self, curve: Curve) -> np.ndarray:
        """The shares that each cut accepts, of shape (2, cuts)."""
        shares = curve.shares(self.cuts)
        return np.where(self.flipped, (curve.weight > 0)[:, None] - shares, shares)

    def steps(self, curve: Curve) -> Steps:
        """The same rule as a probability for each range of scores."""
        tops = np.unique(np.append(self.cuts[self.cuts < curve.last_cut], 0))[::-1]
        accepts = (tops[:, None] < self.cuts) != self.flipped
        probabilities = np.where(accepts.all(axis=1), 1.0, np.minimum(accepts @ self.weights, 1))
        changes = probabilities[1:] != probabilities[:-1]
        return Steps(
            tuple(curve.threshold(cut) for cut in tops[:-1][changes]),
            tuple(probabilities[np.append(True, changes)].tolist()),
        )


def hull_vertices(curve: Curve, flip: bool) -> Mixture:
    """The vertices of the curve's convex hull, from above and from below.

    Pooling adjacent levels until their precision is monotone is isotonic regression, and the
    pools' ends are the vertices.
    """
    negatives, positives = np.diff(curve.accepted, axis=1)
    size = np.maximum(negatives + positives, np.finfo(float).tiny, out=negatives)
    precision = np.divide(positives, size, out=positives)
    change = np.diff(precision)
    ends = []
    for rising in (False, True):
        # A vertex needs a bend in the right direction. Most levels have none and pool at once.
        bends = np.flatnonzero(change > 0 if rising else change < 0) + 1
        corners = np.concatenate([[0], bends, [curve.last_cut]])
        pooled = np.diff(curve.accepted.take(corners, axis=1), axis=1)
        weights = np.maximum(pooled.sum(axis=0), np.finfo(float).tiny)
        fit = isotonic_regression(pooled[1] / weights, weights=weights, increasing=rising)
        ends.append(corners[fit.blocks])
    cuts = np.unique(np.concatenate(ends))
    inner = cuts[1:-1] if flip else cuts[:0]
    flipped = np.arange(len(cuts) + len(inner)) >= len(cuts)
    return Mixture(np.concatenate([cuts, inner]), flipped, np.zeros(len(flipped)))


def least_random(mixture: Mixture, curve: Curve, flip: bool) -> Mixture:
    """A mixture with the same rates that leaves the least weight to chance."""
    if len(mixture.cuts) == 1:
        return mixture
    target = mixture.points(curve) @ mixture.weights
    budget = mixture.steps(curve).chance(curve) * curve.weight.sum()
    candidates = [_narrowest(curve, target, budget)]
    if flip and (mirror := _narrowest(curve, (curve.weight > 0) - target, budget)) is not None:
        candidates.append(Mixture.of(mirror.cuts, mirror.weights, flipped=True))
    found = [candidate for candidate in [*candidates, mixture] if candidate is not None]
    return min(found, key=lambda candidate: candidate.steps(curve).chance(curve))


def _narrowest(curve: Curve, target: np.ndarray, budget: float) -> Mixture | None:
    """The mixture of plain cuts that reaches `target` within the narrowest range of scores.

    Measure the curve's height, the true positive rate, against its progress, the sum of both
    rates. At the target's progress the curve passes on one side of the target. So a range of
    cuts can reach the target exactly when it has a chord that passes on the other side. Only
    ranges that hold at most `budget` weight are tried.
    """
    goal, goal_height = target.sum(), target[1]
    whole = curve.along(np.ones(2))
    before = int(np.clip(whole.searchsorted(goal, "right") - 1, 0, curve.last_cut - 1))
    for cut in (before, before + 1):
        if np.abs(curve.shares(np.array([cut]))[:, 0] - target).max() <= _BLUR:
            return Mixture.of([cut], [1.0])

    size = curve.accepted[0] + curve.accepted[1]
    reach = budget * (1 + 1e-9)
    start = min(before, size.searchsorted(size[before + 1] - reach))
    window = slice(start, max(before + 2, size.searchsorted(size[before] + reach, "right")))
    size, progress = size[window], whole[window] - goal
    height = curve.shares(window)[1] - goal_height

    def crossing(left: int, right: int) -> tuple[np.ndarray, float]:
        weights = np.array([progress[right], -progress[left]]) / (progress[right] - progress[left])
        return weights, weights @ height[[left, right]]

    edge = [before - start, before - start + 1]
    edge_weights, edge_height = crossing(*edge)
    if abs(edge_height) <= _BLUR:
        return Mixture.of(np.add(edge, start), edge_weights)

    lefts, rights = progress.searchsorted(-_BLUR), progress.searchsorted(_BLUR, "right")
    rise = np.sign(edge_height) * height - _BLUR
    steepest_descent = np.maximum.accumulate(-rise[rights:] / progress[rights:])
    partner = rights + steepest_descent.searchsorted(-rise[:lefts] / progress[:lefts])
    usable = np.flatnonzero(partner < len(size))
    if not len(usable):
        return None
    left = usable[(size[partner[usable]] - size[usable]).argmin()]
    chord = [left, partner[left]]
    chord_weights, chord_height = crossing(*chord)
    if abs(chord_height) <= 2 * _BLUR:
        return Mixture.of(np.add(chord, start), chord_weights)
    # Three of the four cuts are enough, and a basic solution uses no more.
    cuts = np.unique(chord + edge)
    weights, miss = nnls(np.array([progress[cuts], height[cuts], np.ones(len(cuts))]), [0, 0, 1])
    return Mixture.of(cuts + start, weights).weighted(weights) if miss <= 10 * _BLUR else None

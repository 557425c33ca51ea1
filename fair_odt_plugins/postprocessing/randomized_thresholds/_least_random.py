"""Reaching a point of the ROC plane with as few randomized decisions as possible.

Many mixtures have the same rates. The people whose decision is randomized are those between a
mixture's outermost thresholds, so the best one has the narrowest range of scores.

Measure the curve's *height*, the true positive rate, against its *progress*, the sum of both
rates, and put the target at the origin. At progress 0 the curve passes above or below the target.
So a range of cuts can reach the target exactly if it has a chord that passes the other way.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from .._curves import Curve
from ._mixtures import NEGLIGIBLE, Mixture


def least_random(mixture: Mixture, curve: Curve, flip: bool) -> Mixture:
    """A mixture with the same rates that randomizes the least weight."""
    if len(mixture.cuts) == 1:
        return mixture

    def randomized_share(candidate: Mixture) -> float:
        return candidate.steps(curve).randomized_share(curve)

    target = mixture.points(curve) @ mixture.weights
    budget = randomized_share(mixture) * curve.weight.sum()
    candidates = []
    plain = _narrowest(curve, target, budget)
    if plain is not None:
        candidates.append(plain)
    if flip:
        mirror = _narrowest(curve, curve.shares_at(curve.last_cut) - target, budget)
        if mirror is not None:
            candidates.append(Mixture.of(mirror.cuts, mirror.weights, flipped=True))
    return min([*candidates, mixture], key=randomized_share)


class _Window(NamedTuple):
    """Some consecutive cuts: the weight that each accepts, and its place from the target."""

    size: np.ndarray
    progress: np.ndarray
    height: np.ndarray

    def crossing(self, chord: list[int]) -> tuple[np.ndarray, float]:
        """The weights with which two cuts reach progress 0, and their height there."""
        left, right = self.progress[chord]
        weights = np.array([right, -left]) / (right - left)
        return weights, weights @ self.height[chord]

    def narrowest_chord(self, curve_height: float) -> list[int] | None:
        """The chord over the least weight that does not pass the target as the curve does."""
        n_left = self.progress.searchsorted(-NEGLIGIBLE)
        first_right = self.progress.searchsorted(NEGLIGIBLE, "right")
        # With the curve turned to pass above the target, a chord passes at or below it if its
        # right end descends from the target at least as steeply as its left end does toward it.
        rise = np.sign(curve_height) * self.height - NEGLIGIBLE
        left_descent = -rise[:n_left] / self.progress[:n_left]
        right_descent = -rise[first_right:] / self.progress[first_right:]
        partner = first_right + np.maximum.accumulate(right_descent).searchsorted(left_descent)
        usable = np.flatnonzero(partner < len(self.size))
        if not len(usable):
            return None
        left = usable[(self.size[partner[usable]] - self.size[usable]).argmin()]
        return [left, partner[left]]


def _narrowest(curve: Curve, target: np.ndarray, budget: float) -> Mixture | None:
    """The mixture of plain cuts that reaches `target` within the narrowest range of scores.

    Only ranges that hold at most `budget` weight are tried.
    """
    progress = curve.along(np.ones(2))
    # The curve passes the target's progress between this cut and the next.
    before = int(np.clip(progress.searchsorted(target.sum(), "right") - 1, 0, curve.last_cut - 1))
    for cut in (before, before + 1):
        if np.abs(curve.shares_at(cut) - target).max() <= NEGLIGIBLE:
            return Mixture.of([cut], [1.0])

    size = curve.accepted[0] + curve.accepted[1]
    reach = budget * (1 + 1e-9)
    start = min(before, size.searchsorted(size[before + 1] - reach))
    stop = max(before + 2, size.searchsorted(size[before] + reach, "right"))
    near = slice(start, stop)
    window = _Window(size[near], progress[near] - target.sum(), curve.shares(near)[1] - target[1])

    edge = [before - start, before - start + 1]
    edge_weights, edge_height = window.crossing(edge)
    if abs(edge_height) <= NEGLIGIBLE:
        return Mixture.of(np.add(edge, start), edge_weights)

    chord = window.narrowest_chord(edge_height)
    if chord is None:
        return None
    chord_weights, chord_height = window.crossing(chord)
    if abs(chord_height) <= 2 * NEGLIGIBLE:
        return Mixture.of(np.add(chord, start), chord_weights)

    # The target is between the edge and the chord. Three of their four cuts are enough, and a
    # basic solution uses no more.
    cuts = np.unique(chord + edge)
    equations = np.array([window.progress[cuts], window.height[cuts], np.ones(len(cuts))])
    weights, residual = nnls(equations, [0, 0, 1])
    if residual > 10 * NEGLIGIBLE:
        return None
    return Mixture.unweighted(cuts + start).weighted(weights)

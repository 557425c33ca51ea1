"""A step function from the score to the probability of acceptance."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..problem import Fairness, Problem
from ..rules import sharing_matters
from ._curves import Curve

# Weights that are not whole numbers count nobody, so ties are judged as for a group this large.
_ASSUMED_PEOPLE = 25_000

# A bin that holds more than one in so many of a block's rows is taken for one tied score.
_CROWDED_BIN = 100


def mirrored_end(end: float) -> float:
    """`-score >= end` is true exactly if `score < mirrored_end(end)`."""
    return float(np.nextafter(-end, np.inf)) if np.isfinite(end) else -end


class Steps(NamedTuple):
    """A score that reaches k of the rising `thresholds` is accepted with `probabilities[k]`."""

    thresholds: tuple[float, ...]
    probabilities: tuple[float, ...]

    def ranges(self) -> Iterator[tuple[float, float, float]]:
        """Each range of scores that is not empty, as its two ends and its probability."""
        ends = pairwise([-np.inf, *self.thresholds, np.inf])
        for (low, high), probability in zip(ends, self.probabilities, strict=True):
            if low < high:
                yield low, high, probability

    def weights(self, curve: Curve) -> np.ndarray:
        """The curve's weight on each step, of shape (2, steps)."""
        return -np.diff(curve.accepted[:, self._cuts(curve)], axis=1)

    def _cuts(self, curve: Curve) -> list[int]:
        """The curve's cuts at the ends of the steps, from accepting everybody to nobody."""
        return [curve.last_cut, *curve.cut(np.array(self.thresholds)), 0]

    def randomized_share(self, curve: Curve) -> float:
        """The share of the curve's weight whose decision is drawn at random."""
        is_randomized = [0 < probability < 1 for probability in self.probabilities]
        return float(self.weights(curve)[:, is_randomized].sum() / curve.weight.sum())

    def has_tied_draws(self, curve: Curve) -> bool:
        """Whether a rate would stray if all the people with one score shared one draw.

        If w of a cell's W people share a draw of probability p, that adds w (w − 1) p (1 − p) / W²
        to the variance of the share accepted.
        """
        chances = np.array(self.probabilities)
        draw_variance = np.repeat(chances * (1 - chances), -np.diff(self._cuts(curve)))[::-1]
        is_drawn = draw_variance > 0
        if not is_drawn.any():
            return False
        drawn = slice(is_drawn.argmax(), len(is_drawn) - is_drawn[::-1].argmax())
        draw_variance = draw_variance[drawn]
        weights = curve.accepted[:, 1:][:, drawn] - curve.accepted[:, drawn]
        # A bin holds several scores, which have a draw each unless the bin is crowded.
        is_tied = curve.lowest[drawn] == curve.highest[drawn]
        is_tied |= weights.sum(axis=0) > curve.weight.sum() / _CROWDED_BIN
        counts_people = bool((weights == weights.round()).all())
        for weight, total in zip(weights, curve.weight, strict=True):
            if not total:
                continue
            others = weight - 1 if counts_people else weight
            variance = np.sum(weight * others * draw_variance, where=is_tied) / total**2
            if sharing_matters(variance, total if counts_people else _ASSUMED_PEOPLE):
                return True
        return False

    def mirrored(self) -> "Steps":
        """For scores of the opposite sign."""
        return Steps(tuple(map(mirrored_end, self.thresholds[::-1])), self.probabilities[::-1])

    @property
    def reliance(self) -> float:
        """The weight on real thresholds, as against constant decisions."""
        return float(np.abs(np.diff(self.probabilities)).sum())

    def __str__(self) -> str:
        phrases = [
            _describe_range(low, high, probability)
            for low, high, probability in self.ranges()
            if probability > 0
        ]
        return "; ".join(reversed(phrases)) or "none"


def _describe_range(low: float, high: float, probability: float) -> str:
    """Such as "all from 0.6", or "25% from 0.4 to 0.6"."""
    who = "all" if probability == 1 else f"{100 * probability:.3g}%"
    if low == -np.inf:
        return who if high == np.inf else f"{who} below {high:.5g}"
    if high == np.inf:
        return f"{who} from {low:.5g}"
    return f"{who} from {low:.5g} to {high:.5g}"


def accepted_weight(steps: Sequence[Steps], curves: Sequence[Curve]) -> np.ndarray:
    """The expected weight accepted in each cell, from the thresholds as they will be applied."""
    pairs = zip(steps, curves, strict=True)
    return np.array([own.weights(curve) @ own.probabilities for own, curve in pairs])


def outcome(problem: Problem, steps: Sequence[Steps], curves: Sequence[Curve]) -> Fairness:
    """What the steps reach on the curves."""
    accepted = accepted_weight(steps, curves)
    if problem.costs is None:
        return problem.outcome(accepted)
    accepted_cost = accepted_weight(steps, [curve.by_cost for curve in curves])
    return problem.outcome(accepted, accepted_cost.sum(axis=0))

"""What a rule saw of the scores in fitting, so that it knows another scale when it meets one."""

from typing import NamedTuple, Self

import numpy as np

# A regression on 0/1 labels can stray this far outside the unit interval. Percentages go further.
PROBABILITY_RANGE = (-0.1, 1.1)

# Scores of any size have long tails. A batch is on another scale if its middle score is further
# outside the fitted range than so many times that range, and more times if it has few rows.
_RANGES_AWAY = 0.25
_FEW_ROWS = 10
_RANGES_AWAY_FOR_FEW = 10

# Scores that were all above this, as scorecard points are, cannot come back as a fraction.
_LEAST_POINTS = 10
_TOO_UNLIKELY = 1e-9

# The mean has shifted if it has moved by this many standard deviations, beyond chance.
_SHIFT_IN_DEVIATIONS = 0.5


class ScoreScale(NamedTuple):
    """The fitted scores' range, mean and standard deviation, and which way they run.

    `fractional` is the share of them that lay strictly between 0 and 1.
    """

    low: float
    high: float
    mean: float
    deviation: float
    fractional: float
    lower_is_better: bool

    @classmethod
    def of(cls, scores: np.ndarray, weight: np.ndarray | None, lower_is_better: bool) -> Self:
        low, high = float(scores.min()), float(scores.max())
        # In units of the largest score, so that no square overflows.
        unit = max(-low, high) or 1.0
        step = max(1, len(scores) // 50_000) if weight is None else 1
        sample = scores[::step]
        mean = np.average(sample / unit, weights=weight)
        deviation = np.sqrt(np.average((sample / unit - mean) ** 2, weights=weight))
        fractional = min(1.0, float(np.average(_is_fraction(sample), weights=weight)))
        return cls(
            low, high, float(mean * unit), float(deviation * unit), fractional, lower_is_better
        )

    @property
    def are_probabilities(self) -> bool:
        return self.low >= 0 and self.high <= 1

    def check(self, scores: np.ndarray) -> None:
        """Refuse scores that are plainly on another scale."""
        if len(scores) and self._is_foreign(scores):
            raise ValueError(
                f"The scores run from {scores.min():g} to {scores.max():g}, but the rule was "
                f"fitted on scores from {self.low:g} to {self.high:g}. Give them on the scale that "
                "they had in fit, or fit the rule again."
            )

    def _is_foreign(self, scores: np.ndarray) -> bool:
        low, high = scores.min(), scores.max()
        if self.are_probabilities:
            return bool(low < PROBABILITY_RANGE[0] or high > PROBABILITY_RANGE[1])
        if low >= 0 and high <= 1:
            distinct = np.count_nonzero(_is_fraction(np.unique(scores[:10_000])))
            # A batch of only the borderline cases is narrow, and says nothing.
            fills_the_interval = high - low > 0.5
            by_chance = max(self.fractional, 1e-3) ** distinct
            if self.low > _LEAST_POINTS or (fills_the_interval and by_chance < _TOO_UNLIKELY):
                return True
        if self.low == self.high or (self.low <= low and high <= self.high):
            return False
        ranges = _RANGES_AWAY_FOR_FEW if len(scores) < _FEW_ROWS else _RANGES_AWAY
        reach = ranges * (self.high - self.low)
        return not self.low - reach <= np.median(scores) <= self.high + reach

    def shifts(self, scores: np.ndarray) -> list[str]:
        """A sentence if the mean has plainly moved."""
        allowed = self.deviation * (_SHIFT_IN_DEVIATIONS + 3 / np.sqrt(len(scores)))
        if abs(scores.mean() - self.mean) <= allowed:
            return []
        return [f"The mean score is {scores.mean():.4g}, against {self.mean:.4g} in fit."]


def _is_fraction(scores: np.ndarray) -> np.ndarray:
    return (scores > 0) & (scores < 1)

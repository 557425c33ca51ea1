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

# Other scores have turned into probabilities if so many distinct fractions are less likely than
# this. A fraction keeps a small probability even if the fit saw none.
_TOO_UNLIKELY = 1e-9
_LEAST_SHARE_FRACTIONAL = 1e-3

# A batch of only the borderline cases spans less than this, and says nothing of its scale.
_NARROW_SPAN = 0.5

# The mean has shifted if it has moved by this many standard deviations, and by this many standard
# errors on top, which sampling alone could explain.
_SHIFT_IN_DEVIATIONS = 0.5
_SHIFT_IN_STANDARD_ERRORS = 3

# So many rows are plenty for the moments, and for counting distinct fractions.
_ROWS_FOR_MOMENTS = 50_000
_ROWS_FOR_FRACTIONS = 10_000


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
        low = float(scores.min())
        high = float(scores.max())
        # In units of the largest score, so that no square overflows.
        unit = max(-low, high) or 1.0
        step = max(1, len(scores) // _ROWS_FOR_MOMENTS) if weight is None else 1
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
        low = scores.min()
        high = scores.max()
        if self.are_probabilities:
            least, most = PROBABILITY_RANGE
            return bool(low < least or high > most)
        if low >= 0 and high <= 1 and self._became_probabilities(scores):
            return True
        if self.low == self.high or (self.low <= low and high <= self.high):
            return False
        ranges = _RANGES_AWAY_FOR_FEW if len(scores) < _FEW_ROWS else _RANGES_AWAY
        reach = ranges * (self.high - self.low)
        return not self.low - reach <= np.median(scores) <= self.high + reach

    def _became_probabilities(self, scores: np.ndarray) -> bool:
        """Whether scores that all lie in [0, 1] are too unlikely on the fitted scale."""
        if self.low > _LEAST_POINTS:
            return True
        if np.ptp(scores) <= _NARROW_SPAN:
            return False
        n_fractions = np.count_nonzero(_is_fraction(np.unique(scores[:_ROWS_FOR_FRACTIONS])))
        likelihood = max(self.fractional, _LEAST_SHARE_FRACTIONAL) ** n_fractions
        return bool(likelihood < _TOO_UNLIKELY)

    def shifts(self, scores: np.ndarray) -> list[str]:
        """A sentence if the mean has plainly moved."""
        sampling = _SHIFT_IN_STANDARD_ERRORS / np.sqrt(len(scores))
        allowed = self.deviation * (_SHIFT_IN_DEVIATIONS + sampling)
        if abs(scores.mean() - self.mean) <= allowed:
            return []
        return [f"The mean score is {scores.mean():.4g}, against {self.mean:.4g} in fit."]


def _is_fraction(scores: np.ndarray) -> np.ndarray:
    return (scores > 0) & (scores < 1)

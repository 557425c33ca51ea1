"""What a rule saw of the scores in fitting, and which scores it takes."""

from typing import NamedTuple, Self, TypeAlias

import numpy as np

ScoreRange: TypeAlias = tuple[float, float]

ANY_SCORE = (-np.inf, np.inf)

# A regression on 0/1 labels can stray this far outside the unit interval. Percentages go further.
_PROBABILITY_RANGE = (-0.1, 1.1)

# Scores of any size have long tails, so one is refused only if it is off by an order of magnitude.
_FAR = 10

# A moment has shifted if it has moved by this many standard deviations, and by this many standard
# errors on top, which sampling alone could explain.
_SHIFT_IN_DEVIATIONS = 0.5
_SHIFT_IN_STANDARD_ERRORS = 3

# So many rows are plenty for the moments.
_ROWS_FOR_MOMENTS = 50_000


class ScoreScale(NamedTuple):
    """The fitted scores' range, mean and standard deviation, and which way they run.

    `fractional` is the share of them that lay strictly between 0 and 1. `score_range` is None
    unless it was declared.
    """

    low: float
    high: float
    mean: float
    deviation: float
    fractional: float
    lower_is_better: bool
    score_range: ScoreRange | None = None

    @classmethod
    def of(
        cls,
        scores: np.ndarray,
        weight: np.ndarray | None,
        lower_is_better: bool,
        score_range: ScoreRange | None,
    ) -> Self:
        low = float(scores.min())
        high = float(scores.max())
        # In units of the largest score, so that no square overflows.
        unit = max(-low, high) or 1.0
        step = max(1, len(scores) // _ROWS_FOR_MOMENTS) if weight is None else 1
        sample = scores[::step]
        mean = float(np.average(sample / unit, weights=weight))
        deviation = float(np.sqrt(np.average((sample / unit - mean) ** 2, weights=weight)))
        fractional = min(1.0, float(np.average((sample > 0) & (sample < 1), weights=weight)))
        scale = cls(low, high, mean * unit, deviation * unit, fractional, lower_is_better)
        scale = scale._replace(score_range=_read_range(score_range))
        least, most = scale.allowed
        if outside := np.count_nonzero((scores < least) | (scores > most)):
            raise ValueError(
                f"The score is outside {least:g} to {most:g}, its score_range, in {outside:,} rows."
            )
        return scale

    @property
    def are_probabilities(self) -> bool:
        low, high = self.score_range or (self.low, self.high)
        return low >= 0 and high <= 1

    @property
    def allowed(self) -> ScoreRange:
        """The scores that get a decision, in Python and in SQL. Each is judged by itself."""
        if self.score_range is not None:
            return self.score_range
        if self.are_probabilities:
            return _PROBABILITY_RANGE
        reach = _FAR * (self.high - self.low) or np.inf
        least = self.low - reach
        if self.low > _FAR:
            # So scorecard points cannot come back as a probability.
            least = max(least, self.low / _FAR)
        return least, self.high + reach

    def check(self, scores: np.ndarray) -> None:
        """Refuse any score that is not `allowed`, and decisions in place of probabilities."""
        least, most = self.allowed
        outside = scores[(scores < least) | (scores > most)]
        if len(outside):
            raise ValueError(
                f"The score is outside {least:g} to {most:g} in {len(outside):,} rows, such as "
                f"{outside[0]:.9g}, and the rule was fitted on scores from {self.low:g} to "
                f"{self.high:g}. Give them on that scale, without codes for a missing score. To "
                "allow another range, fit with score_range=(low, high)."
            )
        if len(scores) and scores.dtype.kind != "f" and self.are_probabilities and self.fractional:
            raise ValueError(
                "The scores are integers or booleans, as decisions are, but the rule was fitted on "
                "probabilities. Give those. If these are probabilities, give them as floats."
            )

    def shifts(self, scores: np.ndarray) -> list[str]:
        """A sentence if the mean has plainly moved, or else the spread has."""
        sampling = _SHIFT_IN_STANDARD_ERRORS / np.sqrt(len(scores))
        allowed = self.deviation * (_SHIFT_IN_DEVIATIONS + sampling)
        if abs(scores.mean() - self.mean) > allowed:
            return [f"The mean score is {scores.mean():.4g}, against {self.mean:.4g} in fit."]
        if abs(scores.std() - self.deviation) > allowed:
            return [
                f"The standard deviation of the scores is {scores.std():.4g}, against "
                f"{self.deviation:.4g} in fit."
            ]
        return []


def _read_range(score_range: ScoreRange | None) -> ScoreRange | None:
    if score_range is None:
        return None
    ends = np.asarray(score_range)
    if ends.shape != (2,) or ends.dtype.kind not in "iuf" or not ends[0] < ends[1]:
        raise ValueError(f"score_range must be two numbers, (low, high); got {score_range!r}.")
    return float(ends[0]), float(ends[1])

"""A range of numbers in words, rounded so that the words stay true."""

from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from math import inf, isfinite

import numpy as np
import pandas as pd

# With this many significant digits, every double is itself.
ALL_DIGITS = 17

_ROUNDINGS = {ROUND_HALF_EVEN: np.rint, ROUND_FLOOR: np.floor, ROUND_CEILING: np.ceil}
# Doubles hold the powers of ten up to this one exactly.
_MOST_DECIMALS = 22
# Scaling a double is off by far less than this share.
_SCALING_ERROR = 1e-14


@dataclass(frozen=True)
class Span:
    """The numbers between two ends. An infinite end is no end."""

    low: float
    high: float
    has_low: bool
    has_high: bool

    def __contains__(self, value: float) -> bool:
        over = value >= self.low if self.has_low else value > self.low
        under = value <= self.high if self.has_high else value < self.high
        return over and under

    @property
    def ends(self) -> list[float]:
        return [end for end in (self.low, self.high) if isfinite(end)]

    def widened(self, digits: int) -> "Span":
        """Rounded outward, so that what is true of a number in this span stays true."""
        low = rounded(self.low, digits, ROUND_FLOOR)
        high = rounded(self.high, digits, ROUND_CEILING)
        return replace(self, low=low, high=high)

    def narrowed(self, digits: int) -> "Span":
        """Rounded inward, so that every number in the result is in this span.

        It takes more digits if it would otherwise be empty.
        """
        for enough in range(digits, ALL_DIGITS):
            low = rounded(self.low, enough, ROUND_CEILING)
            high = rounded(self.high, enough, ROUND_FLOOR)
            if low < high:
                return replace(self, low=low, high=high)
        return self

    def words(self, separator: str = "") -> str:
        """Such as "above 25 and at most 45". The `separator` goes between thousands."""
        parts = []
        if self.low > -inf:
            word = "at least" if self.has_low else "above"
            parts.append(f"{word} {numeral(self.low, separator)}")
        if self.high < inf:
            word = "at most" if self.has_high else "below"
            parts.append(f"{word} {numeral(self.high, separator)}")
        return " and ".join(parts)


def rounded(value: float, digits: int, direction: str = ROUND_HALF_EVEN) -> float:
    """To so many significant digits, but never to less than a whole number."""
    if not isfinite(value):
        return value
    # From the shortest numeral, so that 0.3 stays 0.3 in either direction.
    exact = Decimal(repr(float(value)))
    whole_digits = exact.adjusted() + 1
    return float(Context(prec=max(digits, whole_digits), rounding=direction).plus(exact))


def all_rounded(values: np.ndarray, digits: int, direction: str = ROUND_HALF_EVEN) -> np.ndarray:
    """`rounded`, for many values. It is asked only about those where floating point may err."""
    with np.errstate(all="ignore"):
        magnitude = np.log10(np.abs(values))
        decimals = (digits - 1 - np.floor(magnitude)).clip(min=0)
        scaled = values * 10.0**decimals
        result = _ROUNDINGS[direction](scaled) / 10.0**decimals
        is_clear = np.abs(2 * scaled - np.rint(2 * scaled)) > _SCALING_ERROR * np.abs(scaled)
    is_clear &= decimals <= _MOST_DECIMALS
    which, distinct = pd.factorize(values[~is_clear], use_na_sentinel=False)
    result[~is_clear] = np.array([rounded(value, digits, direction) for value in distinct])[which]
    return result


def numeral(value: float, separator: str = "") -> str:
    """The shortest text that reads back as the same number."""
    return format(float(value), separator).removesuffix(".0")

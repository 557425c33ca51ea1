"""A range of numbers in words, rounded so that the words stay true."""

from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from math import inf, isfinite

# With this many significant digits, every double is itself.
ALL_DIGITS = 17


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


def numeral(value: float, separator: str = "") -> str:
    """The shortest text that reads back as the same number."""
    return format(float(value), separator).removesuffix(".0")

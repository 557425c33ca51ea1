"""A rule as a list of clauses that do not overlap, which SQL and reasons are both written from."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..support import Label
from ._spans import Span, numeral, rounded

# The significant digits that single precision holds.
FLOAT32_DIGITS = 7


@dataclass(frozen=True)
class Condition:
    """All that a clause asks of one column.

    A value passes if it is `above` one end and `at_most` the other, `among` some values if those
    are given, and not one of `besides`. No value passes unless `if_present`, and a missing one
    passes `if_missing`. A "float32" number is rounded to single precision first.
    `direction` is 1 if a higher value must never count against a person, and -1 if it must never
    count for them.

    A numeric column may have special `codes`, which are neither numbers nor missing. All of the
    above leaves them aside: just the `passing_codes` pass.
    """

    column: str
    kind: Literal["number", "float32", "binary", "category", "group"]
    above: float = -np.inf
    at_most: float = np.inf
    among: tuple[Label, ...] | None = None
    besides: tuple[Label, ...] = ()
    if_present: bool = True
    if_missing: bool = True
    is_fixed: bool = False  # The column holds the groups, so no reason suggests changing it.
    direction: int = 0
    codes: tuple[float, ...] = ()
    passing_codes: tuple[float, ...] = ()
    # Each code with what it means, where the user has said.
    code_meanings: tuple[tuple[float, str], ...] = field(default=(), compare=False, repr=False)
    # All that a "category" column held in fit.
    categories: tuple[Label, ...] = field(default=(), compare=False, repr=False)

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "float32")

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Which of a column's values pass."""
        if self.is_numeric:
            # With no lower end, even minus infinity passes.
            is_above = (values > self.above) | (self.above == -np.inf)
            passes = is_above & (values <= self.at_most)
        else:
            is_listed = pd.Series(values).isin(self.among or self.besides).to_numpy()
            passes = ~is_listed if self.among is None else is_listed
        passes = np.where(pd.isna(values), self.if_missing, passes & self.if_present)
        if self.codes:
            return np.where(
                np.isin(values, self.codes), np.isin(values, self.passing_codes), passes
            )
        return passes

    def is_ordinary(self, values: np.ndarray) -> np.ndarray:
        """Which of a column's values are neither missing nor a special code."""
        is_present = ~pd.isna(values)
        return is_present & ~np.isin(values, self.codes) if self.codes else is_present

    @property
    def takes_ordinary_values(self) -> bool:
        """Whether some number, or some category that was seen in fit, passes."""
        if self.categories:
            return any(map(self.takes, self.categories))
        return self.if_present and self.above < self.at_most

    def takes(self, category: Label) -> bool:
        """Whether one value of a column that is not numeric passes."""
        is_allowed = self.among is None or category in self.among
        return self.if_present and is_allowed and category not in self.besides

    def overlaps(self, other: "Condition") -> bool:
        """Whether some value passes both this and another condition on the same column."""
        if self.if_missing and other.if_missing:
            return True
        if set(self.passing_codes) & set(other.passing_codes):
            return True
        listed = self.among or other.among
        if listed:
            return any(self.takes(value) and other.takes(value) for value in listed)
        ranges_meet = max(self.above, other.above) < min(self.at_most, other.at_most)
        return self.if_present and other.if_present and ranges_meet

    @property
    def span(self) -> Span:
        """The numbers that pass, with a "float32" threshold cut to the digits that it has."""
        low = self.above
        high = self.at_most
        if self.kind == "float32":
            low = rounded(low, FLOAT32_DIGITS)
            high = rounded(high, FLOAT32_DIGITS)
        return Span(low, high, has_low=False, has_high=high not in self.codes)

    @property
    def words(self) -> str:
        """What it asks of a value that is there, if one can meet it."""
        if not self.passing_codes:
            return self.ordinary_words
        passing = " or ".join(map(self.code_words, self.passing_codes))
        if not self.if_present:
            return f"{self.column} is {passing}"
        if self.span.ends:
            return f"{self.ordinary_words}, or is {passing}"
        failing = [self.code_words(code) for code in self.codes if code not in self.passing_codes]
        if failing:
            return f"{self.column} is something other than {' or '.join(failing)}"
        return f"{self.column} is given"

    def code_words(self, code: float) -> str:
        """Such as "-9 (no record)"."""
        return f"{numeral(code)} ({dict(self.code_meanings).get(code, 'a special code')})"

    @property
    def ordinary_words(self) -> str:
        """The same as `words`, for a value that is not a special code."""
        if not self.if_present:
            return f"{self.column} is not given"
        if self.kind == "binary":
            state = "true" if self.among == (True,) else "false"
            return f"{self.column} is {state}"
        if self.among is not None:
            return f"{self.column} is {' or '.join(map(str, self.among))}"
        parts = [self.span.words(",")] if self.span.ends else []
        if self.besides:
            parts.append(f"something other than {' or '.join(map(str, self.besides))}")
        if not parts and self.codes:
            return f"{self.column} is given, and is not a special code"
        return f"{self.column} is {' and '.join(parts) or 'given'}"


class Clause(NamedTuple):
    """A row that meets the `conditions` gets the class at `decision`, with probability `chance`.

    If `scores` is set, the score must also be at least its first end, and below its second.
    """

    conditions: tuple[Condition, ...]
    decision: int
    scores: tuple[float, float] | None = None
    chance: float = 1.0


def float32_edge(threshold: float) -> float:
    """The largest double that is at most `threshold` once it is rounded to single precision."""
    if not np.isfinite(threshold):
        return threshold
    below = np.float32(threshold)
    if float(below) > threshold:
        below = np.nextafter(below, np.float32(-np.inf))
    above = np.nextafter(below, np.float32(np.inf))
    # Numbers round to the nearer neighbour. The midpoint itself may go either way.
    middle = float(below) / 2 + float(above) / 2
    return middle if np.float32(middle) == below else float(np.nextafter(middle, -np.inf))

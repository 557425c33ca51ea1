"""One condition or score in words, rounded so that the words stay true."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import SupportsFloat

import numpy as np
import pandas as pd

from ..support import Label
from ._clauses import FLOAT32_DIGITS, Clause, Condition, float32_edge
from ._spans import ALL_DIGITS, Span, numeral, rounded

# The significant digits of a score, unless it takes more to tell it from a threshold.
_SCORE_DIGITS = 4

# Rounding to single precision, and then to its digits, moves a number by less than this share.
_FLOAT32_BLUR = 2e-6


def joined(parts: np.ndarray) -> list[str]:
    """Each row of a table of phrases as one text. An empty phrase is left out."""
    return ["; ".join(filter(None, row)) for row in parts.tolist()]


def condition_facts(condition: Condition, values: np.ndarray) -> np.ndarray:
    """`condition_fact` for many values."""
    return _for_each(condition_fact, condition, values)


def condition_changes(condition: Condition, values: np.ndarray) -> np.ndarray:
    """`condition_change` for many values."""
    return _for_each(condition_change, condition, values)


def _for_each(
    word: Callable[[Condition, Label], str], condition: Condition, values: np.ndarray
) -> np.ndarray:
    """All values are worded alike, but for missing ones, codes, and those at a rounded end."""
    is_typical = condition.is_ordinary(values)
    if condition.kind == "float32":
        tiny = np.finfo(np.float32).tiny
        for end in condition.span.ends:
            is_typical &= np.abs(values - end) > _FLOAT32_BLUR * abs(end) + tiny
    texts = np.empty(len(values), dtype=object)
    if is_typical.any():
        texts[is_typical] = word(condition, values[is_typical.argmax()])
    if not is_typical.all():
        which, distinct = pd.factorize(values[~is_typical], use_na_sentinel=False)
        texts[~is_typical] = np.array([word(condition, v) for v in distinct], dtype=object)[which]
    return texts


def condition_fact(condition: Condition, value: Label) -> str:
    """A condition that the value meets, in words that are true of it."""
    if pd.isna(value):
        return f"{condition.column} is not given"
    if value in condition.codes:
        assert isinstance(value, SupportsFloat)
        return f"{condition.column} is {condition.code_words(float(value))}"
    if condition.kind == "float32" and condition.span.ends:
        assert isinstance(value, SupportsFloat)
        least, most = _before_rounding(float(value))
        if least not in condition.span or most not in condition.span:
            wider = _exact_span(condition).widened(FLOAT32_DIGITS)
            return f"{condition.column} is {wider.words(',')}"
    return condition.ordinary_words


def condition_change(condition: Condition, value: Label) -> str:
    """A condition that the value fails, in words that ask for enough."""
    if condition.kind != "float32" or not condition.if_present or not condition.span.ends:
        return condition.ordinary_words
    span = _exact_span(condition).narrowed(FLOAT32_DIGITS)
    # "Above 25.5" needs no rounding up to 25.50001, except for somebody who is at 25.5.
    if condition.span.low == condition.above and value != condition.above:
        span = replace(span, low=condition.above)
    return f"{condition.column} is {span.words(',')}"


def _exact_span(condition: Condition) -> Span:
    """The numbers that pass a "float32" condition, as they were before they were rounded."""
    low = float32_edge(condition.above)
    high = float32_edge(condition.at_most)
    return Span(low, high, has_low=False, has_high=True)


def _before_rounding(value: float) -> tuple[float, float]:
    """The least and the most that a number can have been, which single precision made `value`."""
    return -float32_edge(-value), float32_edge(value)


def score_span(clause: Clause, favourable: int | None) -> Span | None:
    """A clause's scores, with each threshold named by the score on its accepted side.

    So an acceptance reads "at least" and "at most", and a refusal "below" and "above".
    """
    if clause.scores is None:
        return None
    low, high = clause.scores
    # With no favourable label, a rule on scores is worded as if the last one were.
    accepting = 1 if favourable is None else favourable
    if clause.decision != accepting:
        return Span(_just_below(low), high, has_low=False, has_high=False)
    if clause.chance < 1:
        return Span(low, high, has_low=True, has_high=False)
    return Span(low, _just_below(high), has_low=True, has_high=True)


def _just_below(end: float) -> float:
    return float(np.nextafter(end, -np.inf)) if np.isfinite(end) else end


def score_facts(span: Span, score: float, chance: float = 1.0) -> list[str]:
    """That the score is in the span, and the `chance` of acceptance if that is not certain."""
    if span.ends:
        digits = _digits(span, score)
        shown = numeral(rounded(score, digits))
        facts = [f"the score, {shown}, is {_widened_words(span, digits)}"]
    else:
        facts = ["the score makes no difference here"]
    if chance < 1:
        facts.append(
            f"such cases are drawn by lot, with a chance of {100 * chance:.3g}% to be accepted"
        )
    return facts


@lru_cache(maxsize=1024)
def _widened_words(span: Span, digits: int) -> str:
    """Cached, as it is the same for nearly all the rows in a clause."""
    return span.widened(digits).words()


def _digits(span: Span, score: float) -> int:
    """Enough that the score, as it is shown, is on its own side of each threshold."""
    for digits in range(_SCORE_DIGITS, ALL_DIGITS):
        if rounded(score, digits) in span:
            return digits
    return ALL_DIGITS


def score_change(span: Span) -> str:
    """The scores that would do, in words that ask for enough."""
    return f"the score is {span.narrowed(_SCORE_DIGITS).words()}"

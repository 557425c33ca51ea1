"""One condition or score in words, rounded so that the words stay true."""

from collections.abc import Callable
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR
from functools import cache, partial
from typing import SupportsFloat

import numpy as np
import pandas as pd

from ..support import Label
from ._clauses import FLOAT32_DIGITS, Clause, Condition, float32_edge
from ._spans import ALL_DIGITS, Span, all_rounded, numeral

# The significant digits of a score, unless it takes more to tell it from a threshold.
_SCORE_DIGITS = 4

# Rounding to single precision, and then to its digits, moves a number by less than this share.
_FLOAT32_BLUR = 2e-6


def for_each_distinct(word: Callable[..., str], *columns: np.ndarray) -> np.ndarray:
    """`word` of each row's entries. Many people share few texts, so each is written once."""
    key = np.zeros(len(columns[0]), dtype=np.intp)
    for column in columns:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        if len(distinct) > 1:
            key = pd.factorize(key * len(distinct) + codes)[0]
    example = np.empty(key.max(initial=-1) + 1, dtype=np.intp)
    example[key] = np.arange(len(key))
    texts = map(word, *(column[example].tolist() for column in columns))
    return np.array(list(texts), dtype=object)[key]


def joined(parts: np.ndarray) -> np.ndarray:
    """Each row of a table of phrases as one text. An empty phrase is left out."""
    return for_each_distinct(lambda *row: "; ".join(filter(None, row)), *parts.T)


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
        texts[~is_typical] = for_each_distinct(partial(word, condition), values[~is_typical])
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


def score_facts(span: Span, scores: np.ndarray, ends: np.ndarray | None = None) -> np.ndarray:
    """That each score is in the span, or in one like it with that row's own two `ends`.

    A score gets enough digits that, as it is shown, it is on its own side of each threshold.
    """
    low, high = np.broadcast_to([span.low, span.high] if ends is None else ends, (len(scores), 2)).T

    @cache
    def words(low: float, high: float) -> str:
        return Span(low, high, span.has_low, span.has_high).words()

    shown_as = cache(numeral)

    def fact(shown: float, low: float, high: float) -> str:
        if not words(low, high):
            return "the score makes no difference here"
        return f"the score, {shown_as(shown)}, is {words(low, high)}"

    texts = np.empty(len(scores), dtype=object)
    rows = np.arange(len(scores))
    for digits in range(_SCORE_DIGITS, ALL_DIGITS + 1):
        shown = all_rounded(scores[rows], digits)
        over = shown >= low[rows] if span.has_low else shown > low[rows]
        under = shown <= high[rows] if span.has_high else shown < high[rows]
        is_enough = (over & under) | (digits == ALL_DIGITS)
        done = rows[is_enough]
        lows = all_rounded(low[done], digits, ROUND_FLOOR)
        highs = all_rounded(high[done], digits, ROUND_CEILING)
        texts[done] = for_each_distinct(fact, shown[is_enough], lows, highs)
        rows = rows[~is_enough]
        if not len(rows):
            break
    return texts


def chance_fact(chance: float) -> str:
    return f"such cases are drawn by lot, with a chance of {100 * chance:.3g}% to be accepted"


def score_change(span: Span) -> str:
    """The scores that would do, in words that ask for enough."""
    return f"the score is {span.narrowed(_SCORE_DIGITS).words()}"


def score_changes(thresholds: np.ndarray, direction: int) -> np.ndarray:
    """`score_change`, for the scores from each threshold on, upward or (at -1) downward."""
    is_up = direction > 0
    inward = all_rounded(thresholds, _SCORE_DIGITS, ROUND_CEILING if is_up else ROUND_FLOOR)

    def change(end: float) -> str:
        low, high = (end, np.inf) if is_up else (-np.inf, end)
        return score_change(Span(low, high, has_low=is_up, has_high=not is_up))

    return for_each_distinct(change, inward)

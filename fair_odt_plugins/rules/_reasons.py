"""Each decision's reasons, in words that an applicant could be sent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ._clauses import FLOAT32_DIGITS, Clause, Condition, float32_edge
from ._spans import ALL_DIGITS, Span, numeral, rounded

# The significant digits of a score, unless it takes more to tell it from a threshold.
_SCORE_DIGITS = 4


def reasons(
    clauses: Sequence[Clause],
    values: Mapping[str, np.ndarray],
    scores: np.ndarray | None,
    decided: np.ndarray,
    favourable: int | None,
) -> pd.DataFrame:
    """`decided` has each row's position among the classes."""
    holds = cache(lambda condition: condition.holds(values[condition.column]))
    rows = len(decided)
    own, nearest, least = np.zeros(rows, dtype=int), np.full(rows, -1), np.full(rows, np.inf)
    for place, clause in enumerate(clauses):
        distance = np.zeros(rows)
        for condition in clause.conditions:
            distance += np.where(holds(condition), 0, _effort(condition, values[condition.column]))
        if scores is not None and clause.scores is not None:
            low, high = clause.scores
            # Any change of score is nearer than a change of anything else.
            short = np.maximum(low - scores, scores - high)
            distance += np.where((low <= scores) & (scores < high), 0, 0.5 + np.arctan(short) / 4)
        own[distance == 0] = place
        if clause.chance == 1 and favourable in (None, clause.decision):
            nearer = (distance < least) & (decided != clause.decision)
            nearest[nearer], least[nearer] = place, distance[nearer]

    # With no favourable label, a rule on scores is worded as if the last one were.
    accepting = 1 if favourable is None else favourable
    spans = [_score_span(clause, accepting) for clause in clauses]
    table: dict[str, list[Any]] = {"reasons": [], "nearest": [], "threshold": []}
    for row in range(rows):
        clause, span = clauses[own[row]], spans[own[row]]
        words = [_fact(c, values[c.column][row]) for c in clause.conditions]
        threshold = np.nan
        if scores is not None and span is not None:
            words += _score_facts(span, scores[row], clause.chance)
            threshold = min(span.ends, key=lambda end: abs(end - scores[row]), default=np.nan)
        changes = []
        if nearest[row] >= 0:
            target, span = clauses[nearest[row]], spans[nearest[row]]
            unmet = [c for c in target.conditions if not holds(c)[row]]
            changes = [_change(c, values[c.column][row]) for c in unmet]
            if scores is not None and span is not None and scores[row] not in span:
                changes.append(f"the score is {span.narrowed(_SCORE_DIGITS).words()}")
        table["reasons"].append("; ".join(words) or "everybody gets this decision")
        table["threshold"].append(threshold)
        table["nearest"].append("; ".join(changes) or None)
    frame = pd.DataFrame(table).assign(score=scores)
    return frame[["reasons", *(["score", "threshold"] if scores is not None else []), "nearest"]]


def _effort(condition: Condition, values: np.ndarray) -> Any:
    """1 for each column that must change, and a little more the further it must move."""
    if condition.kind == "group" or condition.is_fixed:
        return np.inf
    if not condition.is_numeric:
        return 1.01
    with np.errstate(invalid="ignore"):
        target = np.clip(values, condition.above, condition.at_most)
        relative = np.abs(values - target) / (np.abs(values) + np.abs(target) + 1e-300)
    return 1 + np.nan_to_num(relative, nan=1) / 100


def _fact(condition: Condition, value: Any) -> str:
    """A condition that the value meets, in words that are true of it."""
    if pd.isna(value):
        return f"{condition.column} is not given"
    if condition.kind == "float32" and condition.span.ends:
        least, most = _before_rounding(value)
        if least not in condition.span or most not in condition.span:
            wider = _exact_span(condition).widened(FLOAT32_DIGITS)
            return f"{condition.column} is {wider.words(',')}"
    return condition.words


def _change(condition: Condition, value: Any) -> str:
    """A condition that the value fails, in words that ask for enough."""
    if condition.kind != "float32" or not condition.if_present or not condition.span.ends:
        return condition.words
    span = _exact_span(condition).narrowed(FLOAT32_DIGITS)
    # "Above 25.5" needs no rounding up to 25.50001, except for somebody who is at 25.5.
    if condition.span.low == condition.above != value:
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


def _score_span(clause: Clause, accepting: int) -> Span | None:
    """A clause's scores, with each threshold named by the score on its accepted side.

    So an acceptance reads "at least" and "at most", and a refusal "below" and "above".
    """
    if clause.scores is None:
        return None
    low, high = clause.scores
    if clause.decision != accepting:
        return Span(_just_below(low), high, has_low=False, has_high=False)
    if clause.chance < 1:
        return Span(low, high, has_low=True, has_high=False)
    return Span(low, _just_below(high), has_low=True, has_high=True)


def _just_below(end: float) -> float:
    return float(np.nextafter(end, -np.inf)) if np.isfinite(end) else end


def _score_facts(span: Span, score: float, chance: float) -> list[str]:
    if span.ends:
        digits = _digits(span, score)
        shown = numeral(rounded(score, digits))
        facts = [f"the score, {shown}, is {span.widened(digits).words()}"]
    else:
        facts = ["the score makes no difference here"]
    if chance < 1:
        facts.append(
            f"such cases are drawn by lot, with a chance of {100 * chance:.3g}% to be accepted"
        )
    return facts


def _digits(span: Span, score: float) -> int:
    """Enough that the score, as it is shown, is on its own side of each threshold."""
    enough = (d for d in range(_SCORE_DIGITS, ALL_DIGITS) if rounded(score, d) in span)
    return next(enough, ALL_DIGITS)

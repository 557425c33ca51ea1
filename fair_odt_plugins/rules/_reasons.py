"""Each decision's reasons, in words that an applicant could be sent."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ._clauses import Clause, Condition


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

    table: dict[str, list[Any]] = {"reasons": [], "nearest": [], "threshold": []}
    for row in range(rows):
        clause, score = clauses[own[row]], None if scores is None else float(scores[row])
        words = [_fact(c, values[c.column][row]) for c in clause.conditions]
        words += _score_words(clause, score)
        table["reasons"].append("; ".join(words) or "everybody gets this decision")
        ends = [end for end in clause.scores or () if np.isfinite(end)]
        table["threshold"].append(min(ends, key=lambda end: abs(end - score), default=np.nan))
        other = clauses[nearest[row]] if nearest[row] >= 0 else Clause((), 0)
        changes = [c.words for c in other.conditions if not holds(c)[row]]
        if score is not None and other.scores and not other.scores[0] <= score < other.scores[1]:
            changes.append(f"the score is {_span(other.scores, score)}")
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
    return f"{condition.column} is not given" if pd.isna(value) else condition.words


def _score_words(clause: Clause, score: float | None) -> list[str]:
    if score is None or clause.scores is None:
        return []
    span = _span(clause.scores, score)
    shown = f"{score:.{_digits(clause.scores, score)}g}"
    words = [f"the score, {shown}, is {span}" if span else "the score makes no difference here"]
    lottery = (
        f"such cases are drawn by lot, with a chance of {100 * clause.chance:.3g}% to be accepted"
    )
    return words + [lottery] * (clause.chance < 1)


def _span(ends: tuple[float, float], score: float) -> str:
    named = zip(("at least", "below"), ends, strict=True)
    digits = _digits(ends, score)
    return " and ".join(f"{word} {end:.{digits}g}" for word, end in named if np.isfinite(end))


def _digits(ends: tuple[float, float], score: float) -> int:
    """Enough that a score never looks equal to a threshold that it is not."""
    others = [end for end in ends if end != score]
    return next(d for d in range(4, 18) if all(f"{e:.{d}g}" != f"{score:.{d}g}" for e in others))

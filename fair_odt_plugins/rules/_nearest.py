"""The least that would have to change for a person to get another decision."""

from collections.abc import Collection, Sequence

import numpy as np

from ._clauses import Clause, Condition
from ._regions import People, rows_by_place
from ._wording import condition_changes, joined, score_change, score_span

# A row's distance from a clause is 1 for each column that must change. How far a column must move
# adds at most this, so it only breaks ties.
_MOVE_DISTANCE = 0.01


def nearest_changes(
    clauses: Sequence[Clause],
    people: People,
    decided: np.ndarray,
    favourable: int | None,
    fixed_columns: Collection[str],
) -> np.ndarray:
    """For each row, what the nearest clause with another decision asks of it, or None."""
    nearest = np.full(people.n_rows, -1)
    least_distance = np.full(people.n_rows, np.inf)
    for place, clause in enumerate(clauses):
        # Only a certain decision is suggested, and only the favourable one if that is known.
        if clause.chance < 1 or favourable not in (None, clause.decision):
            continue
        could_be_nearer = people.n_failed(clause.conditions) < least_distance
        rows = np.flatnonzero(could_be_nearer & (decided != clause.decision))
        distance = _distance(clause, people, rows, fixed_columns)
        is_nearer = distance < least_distance[rows]
        nearest[rows[is_nearer]] = place
        least_distance[rows[is_nearer]] = distance[is_nearer]

    changes = np.full(people.n_rows, None, dtype=object)
    for place, rows in rows_by_place(nearest):
        changes[rows] = _changes(clauses[place], people, rows, favourable)
    return changes


def _distance(
    clause: Clause, people: People, rows: np.ndarray, fixed_columns: Collection[str]
) -> np.ndarray:
    """It is infinite for a row that may not be asked to change as the clause needs."""
    distance = np.zeros(len(rows))
    for condition in clause.conditions:
        fails = people.fail(condition)[rows]
        if condition.kind == "group" or condition.is_fixed or condition.column in fixed_columns:
            distance[fails] = np.inf
        else:
            values = people.values[condition.column][rows[fails]]
            allowed = _may_ask(condition, values)
            distance[fails] += np.where(allowed, _column_distance(condition, values), np.inf)
    if people.scores is not None and clause.scores is not None:
        distance += _score_distance(people.scores[rows], *clause.scores)
    return distance


def _may_ask(condition: Condition, values: np.ndarray) -> np.ndarray | bool:
    """Whether those who fail it could meet it with an ordinary value, and within its direction.

    Somebody who has no ordinary value yet is never asked to keep one on the worse side of a limit.
    """
    if not condition.takes_ordinary_values:
        return False
    if not condition.direction:
        return True
    if not condition.is_numeric:
        # Only a column of two values has a direction, so the change is from one to the other.
        return condition.takes(condition.direction > 0)
    is_ordinary = condition.is_ordinary(values)
    if condition.direction > 0:
        return (condition.at_most == np.inf) | (is_ordinary & (values <= condition.at_most))
    return (condition.above == -np.inf) | (is_ordinary & (values > condition.above))


def _column_distance(condition: Condition, values: np.ndarray) -> np.ndarray | float:
    """For values that fail the condition: 1, and a little more the further they must move."""
    if not condition.is_numeric:
        return 1 + _MOVE_DISTANCE
    with np.errstate(invalid="ignore"):
        target = np.clip(values, condition.above, condition.at_most)
        # From 0 to 1, in any unit. The tiny term makes it 0 where both numbers are 0.
        relative = np.abs(values - target) / (np.abs(values) + np.abs(target) + 1e-300)
    relative[np.isnan(relative) | ~condition.is_ordinary(values)] = 1
    return 1 + _MOVE_DISTANCE * relative


def _score_distance(scores: np.ndarray, low: float, high: float) -> np.ndarray:
    """0 in [low, high), and else ``1/2 + arctan(shortfall) / 4``.

    That grows with the shortfall and stays below 1, so any change of score is nearer than a change
    of any column.
    """
    shortfall = np.maximum(low - scores, scores - high)
    is_inside = (low <= scores) & (scores < high)
    return np.where(is_inside, 0, 0.5 + np.arctan(shortfall) / 4)


def _changes(
    clause: Clause, people: People, rows: np.ndarray, favourable: int | None
) -> np.ndarray:
    """What would have to hold for these rows to be in the clause."""
    parts = []
    for condition in clause.conditions:
        words = condition_changes(condition, people.values[condition.column][rows])
        parts.append(np.where(people.fail(condition)[rows], words, ""))
    span = score_span(clause, favourable)
    if span is not None:
        words = np.array([score_change(span), ""], dtype=object)
        parts.append(words[people.scored_in(clause, rows).astype(int)])
    return joined(np.column_stack(parts))

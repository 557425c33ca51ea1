"""A rule's clauses gathered by their conditions, and some people set beside them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ._clauses import Clause, Condition

Conditions: TypeAlias = tuple[Condition, ...]

# A leaf that no fitted row reached still decides, so it weighs this share of the heaviest.
_LEAST_WEIGHT = 1e-9


class Region(NamedTuple):
    """A leaf, a segment or a group: its conditions, its clauses and its fitted rows' weight."""

    conditions: Conditions
    clauses: list[Clause]
    weight: float


def regions_of(clauses: Sequence[Clause], weights: Mapping[Conditions, float]) -> list[Region]:
    """Clauses that differ only in their scores share a region. Without `weights`, all are equal."""
    gathered: dict[Conditions, list[Clause]] = {}
    for clause in clauses:
        gathered.setdefault(clause.conditions, []).append(clause)
    least = _LEAST_WEIGHT * max(weights.values(), default=0) or 1.0
    return [
        Region(conditions, members, max(weights.get(conditions, 0), least))
        for conditions, members in gathered.items()
    ]


class People:
    """Some rows, with the `values` of each tested column and their `scores`, if any."""

    def __init__(
        self, n_rows: int, values: Mapping[str, np.ndarray], scores: np.ndarray | None
    ) -> None:
        self.n_rows = n_rows
        # Each column is read once for every condition on it, so it pays to have it in one piece.
        self.values = {name: np.ascontiguousarray(column) for name, column in values.items()}
        self.scores = scores
        self._failing: dict[Condition, np.ndarray] = {}

    def fail(self, condition: Condition) -> np.ndarray:
        """Which rows do not meet the condition."""
        if condition not in self._failing:
            self._failing[condition] = ~condition.holds(self.values[condition.column])
        return self._failing[condition]

    def n_failed(self, conditions: Conditions) -> np.ndarray:
        """How many of the conditions each row fails, which is in how many columns it differs."""
        count = np.zeros(self.n_rows, dtype=np.int16)
        for condition in conditions:
            count += self.fail(condition)
        return count

    def scored_in(self, clause: Clause, rows: np.ndarray) -> np.ndarray:
        """Which of these rows have a score that the clause takes."""
        if self.scores is None or clause.scores is None:
            return np.ones(len(rows), dtype=bool)
        low, high = clause.scores
        scores = self.scores[rows]
        return (low <= scores) & (scores < high)

    def only(self, rows: np.ndarray) -> "People":
        values = {name: column[rows] for name, column in self.values.items()}
        return People(len(rows), values, None if self.scores is None else self.scores[rows])


def rows_by_place(places: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each value of `places` but -1, with the positions that hold it."""
    order = np.argsort(places, kind="stable")
    distinct, starts = np.unique(places[order], return_index=True)
    parts = np.split(order, starts)[1:]
    return [(int(place), rows) for place, rows in zip(distinct, parts, strict=True) if place >= 0]

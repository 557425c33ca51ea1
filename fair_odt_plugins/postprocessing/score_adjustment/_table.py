"""A table of points, and the columns that it reads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ...columns import ColumnValues, Features, Split
from ...proxies import Proxy
from ...rules import Condition
from ...support import MatrixLike
from ..correction import Bins


class ColumnPoints(NamedTuple):
    """The `points` of each of one column's bins, and the weight of the rule's `rows` in it."""

    bins: Bins
    points: np.ndarray
    rows: np.ndarray


class Entry(NamedTuple):
    """One bin as a reader sees it."""

    column: str
    condition: str
    points: float
    rows: float


@dataclass(frozen=True)
class PointsTable:
    """The columns that have points, and what they reveal of the groups; see `Tree` for those."""

    features: Features
    columns: tuple[ColumnPoints, ...]
    reads_groups: tuple[str, ...] = ()
    proxies: tuple[Proxy, ...] = ()
    passed_over: tuple[Proxy, ...] = ()

    def read(self, X: MatrixLike) -> tuple[int, ColumnValues]:
        return self.features.read(X, (each.bins.column for each in self.columns))

    def total(self, n_rows: int, values: ColumnValues) -> np.ndarray:
        """Each row's points. SQL adds them in the same order, and so gets the same sum."""
        total = np.zeros(n_rows)
        for bins, points, _ in self.columns:
            total += points[bins.locate(self.features, values[bins.column])]
        return total

    def negated(self) -> Self:
        # Subtracting never gives -0.0.
        columns = (each._replace(points=0 - each.points) for each in self.columns)
        return replace(self, columns=tuple(columns))

    @property
    def tests(self) -> list[Split]:
        """The yes/no tests that set some people's points apart from others'."""
        tests = []
        for bins, _, rows in self.columns:
            tests += [Split(bins.column, "<=", threshold) for threshold in bins.thresholds]
            tests += [Split(bins.column, "=", value) for value in bins.values]
            if rows[-1]:
                tests.append(Split(bins.column, "is missing"))
        return tests

    def conditions(self) -> list[list[tuple[Condition, float]]]:
        """For each column, what is true of each bin's people, with their points."""
        return [
            list(zip(bins.conditions(self.features), points.tolist(), strict=True))
            for bins, points, _ in self.columns
        ]

    def entries(self) -> Iterator[Entry]:
        """Numbers in their order, and categories by their points. An empty bin of 0 is left out."""
        for bins, points, rows in self.columns:
            feature = self.features.columns[bins.column]
            words = [
                condition.words.removeprefix(f"{feature.name} is ")
                for condition in bins.conditions(self.features)
            ]
            order = list(range(bins.size))
            if feature.kind == "category":
                words[0] = "any other value" if bins.values else "given"
                order = [*sorted(order[1:-1], key=lambda i: -points[i]), 0, order[-1]]
                if set(bins.values) == {False, True}:
                    order.remove(0)
            for i in order:
                if points[i] or rows[i]:
                    yield Entry(feature.name, words[i], points[i], rows[i])

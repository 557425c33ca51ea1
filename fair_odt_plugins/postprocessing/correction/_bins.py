"""The bins of one column, each of which gets its own points."""

from collections.abc import Iterable
from itertools import compress, pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ...columns import Features, Path, Split
from ...rules import Condition
from ...support import Label


class Bins(NamedTuple):
    """In order: the intervals between the `thresholds`, each of the `values`, and missing.

    The `values` are categories or special codes. A column of categories has no thresholds, so its
    one "interval" holds all the categories that are not listed.
    """

    column: int
    thresholds: tuple[float, ...] = ()
    values: tuple[Label, ...] = ()

    @classmethod
    def of(cls, features: Features, column: int, tests: Iterable[Split]) -> Self:
        """The bins that some tests on the column tell apart. A special code is always apart."""
        tests = list(tests)
        thresholds = sorted(test.value for test in tests if test.operator == "<=")
        categories = tuple(test.value for test in tests if test.operator == "=")
        return cls(column, tuple(thresholds), tuple(features.columns[column].codes) or categories)

    @property
    def n_intervals(self) -> int:
        return len(self.thresholds) + 1

    @property
    def size(self) -> int:
        return self.n_intervals + len(self.values) + 1

    @property
    def singles(self) -> list[Split]:
        """The test that makes each of the bins after the intervals."""
        listed = [Split(self.column, "=", value) for value in self.values]
        return [*listed, Split(self.column, "is missing")]

    def locate(self, features: Features, values: np.ndarray) -> np.ndarray:
        """The bin of each of the column's values, as `Features.read` gives them."""
        found = np.searchsorted(np.array(self.thresholds, dtype=float), values)
        if self.values:
            feature = features.columns[self.column]
            listed: Iterable[Label] = self.values
            if feature.kind == "category":
                position = {category: i for i, category in enumerate(feature.categories)}
                listed = [position[category] for category in self.values]
            place = pd.Index(listed, dtype=float).get_indexer(values)
            found = np.where(place < 0, found, self.n_intervals + place)
        found[np.isnan(values)] = self.size - 1
        return found

    def paths(self) -> list[Path]:
        """For each bin, the answers that put a person in it. The last is its narrowest test."""
        *listed, is_missing = self.singles
        paths = []
        for low, high in pairwise((None, *self.thresholds, None)):
            path = [(test, False) for test in (is_missing, *listed)]
            if low is not None:
                path.append((Split(self.column, "<=", low), False))
            if high is not None:
                path.append((Split(self.column, "<=", high), True))
            paths.append(tuple(path))
        return paths + [((test, True),) for test in self.singles]

    def conditions(self, features: Features) -> list[Condition]:
        """What is true of each bin's people."""
        return [features.conditions(path)[0] for path in self.paths()]

    def merged(self, points: np.ndarray, features: Features) -> tuple[Self, np.ndarray]:
        """The fewest bins that keep everybody's points, and the new position of each old bin."""
        is_step = np.diff(points[: self.n_intervals]) != 0
        is_apart = points[self.n_intervals : -1] != points[0]
        is_apart |= bool(features.columns[self.column].codes)
        bins = self._replace(
            thresholds=tuple(compress(self.thresholds, is_step)),
            values=tuple(compress(self.values, is_apart)),
        )
        of_values = np.where(is_apart, bins.n_intervals - 1 + is_apart.cumsum(), 0)
        return bins, np.concatenate([[0], is_step.cumsum(), of_values, [bins.size - 1]])

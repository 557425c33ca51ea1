"""The terms that a table of points is a weighted sum of. Each is a function of one column's bin."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ...columns import ColumnValues, Features, Split
from ...problem import share
from ._bins import Bins


@dataclass(frozen=True)
class Binned:
    """Each row's bin in each column. All the columns' bins are also numbered one after another."""

    features: Features
    bins: list[Bins]
    found: list[np.ndarray]
    n_rows: int

    @classmethod
    def of(
        cls, features: Features, values: ColumnValues, tests: Iterable[Split], rows: np.ndarray
    ) -> Self:
        """The bins that the tests make, for the given `rows`."""
        by_column = defaultdict(list)
        for test in tests:
            by_column[test.column].append(test)
        bins = [Bins.of(features, column, own) for column, own in by_column.items()]
        found = [
            each.locate(features, values[each.column][rows]).astype(np.min_scalar_type(each.size))
            for each in bins
        ]
        return cls(features, bins, found, len(rows))

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum([0, *(each.size for each in self.bins)])

    def by_column(self, by_bin: np.ndarray) -> list[np.ndarray]:
        return np.split(by_bin, self.starts[1:])[:-1]

    def sizes(self, weight: np.ndarray) -> list[np.ndarray]:
        """The weight in each bin of each column."""
        pairs = zip(self.bins, self.found, strict=True)
        return [np.bincount(found, weight, bins.size) for bins, found in pairs]

    def indicators(self) -> sparse.csr_array:
        """Of shape (rows, bins): 1 where the row is in the bin."""
        indices = np.empty((self.n_rows, len(self.bins)), dtype=np.int32)
        for place, start in enumerate(self.starts[:-1]):
            indices[:, place] = self.found[place] + start
        pointers = np.arange(self.n_rows + 1, dtype=np.int32) * len(self.bins)
        shape = (self.n_rows, self.starts[-1])
        return sparse.csr_array((np.ones(indices.size), indices.ravel(), pointers), shape=shape)

    def total(self, points: Sequence[np.ndarray]) -> np.ndarray:
        """Each row's sum of points, given those of each column's bins."""
        total = np.zeros(self.n_rows)
        for own, found in zip(points, self.found, strict=True):
            if own.any():
                total += own.take(found)
        return total


class Terms(NamedTuple):
    """A step at each threshold, and an indicator of each category, code and missing value.

    Attributes
    ----------
    matrix : sparse array of shape (bins, terms)
        Each term's value in each bin.
    place : ndarray
        The position of its column in `Binned`.
    sign : ndarray
        1 or -1 if its weight must have that sign, and otherwise 0.
    is_step, is_blank : ndarray of bool
        Whether it is a step, and whether it marks a missing value.
    """

    matrix: sparse.csc_array
    place: np.ndarray
    sign: np.ndarray
    is_step: np.ndarray
    is_blank: np.ndarray

    @classmethod
    def of(cls, binned: Binned, tests: Iterable[Split], weight: np.ndarray) -> Self:
        allowed = set(tests)
        blocks = []
        facts = []
        for place, (bins, size) in enumerate(zip(binned.bins, binned.sizes(weight), strict=True)):
            feature = binned.features.columns[bins.column]
            steps = _steps(bins, size)
            facts += [(place, feature.direction, True, False)] * steps.shape[1]
            singles = []
            for position, test in enumerate(bins.singles, bins.n_intervals):
                if test in allowed:
                    singles.append(position)
                    # A direction orders False and True. It says nothing of codes and blanks.
                    is_flag = test.operator == "=" and bool(feature.categories)
                    sign = is_flag * (feature.direction if test.value else -feature.direction)
                    facts.append((place, sign, False, test.operator == "is missing"))
            indicators = sparse.eye_array(bins.size, format="csc")[:, singles]
            blocks.append(sparse.hstack([sparse.csc_array(steps), indicators]))
        place, sign, is_step, is_blank = np.transpose(facts)
        return cls(sparse.block_diag(blocks, "csc"), place, sign, is_step > 0, is_blank > 0)

    @property
    def sets(self) -> np.ndarray:
        """Points for a blank are hard to defend, so they need evidence apart from their column."""
        return 2 * self.place + self.is_blank


def _steps(bins: Bins, size: np.ndarray) -> np.ndarray:
    """Each averages 0 over the ordinary numbers, so that a code or a missing value is neutral."""
    is_above = np.tri(bins.n_intervals, bins.n_intervals - 1, -1)
    ordinary = size[: bins.n_intervals]
    steps = is_above - share(ordinary @ is_above, ordinary.sum())
    return np.pad(steps, [(0, bins.size - bins.n_intervals), (0, 0)])

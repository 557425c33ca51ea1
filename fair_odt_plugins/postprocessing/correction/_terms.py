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
from ._people import People


@dataclass(frozen=True)
class Binned:
    """The bin that each of the `people` is `found` in, in each column, and each bin's weight.

    All the columns' bins are also numbered one after another.
    """

    people: People
    found: list[np.ndarray]
    sizes: list[np.ndarray]
    bins: Sequence[Bins] = ()

    @classmethod
    def of(
        cls, features: Features, values: ColumnValues, tests: Iterable[Split], people: People
    ) -> Self:
        """The bins that the tests make."""
        by_column = defaultdict(list)
        for test in tests:
            by_column[test.column].append(test)
        binned = cls(people, [], [], [Bins.of(features, *each) for each in by_column.items()])
        for bins in binned.bins:
            found = bins.locate(features, values[bins.column][people.positions])
            binned.found.append(found.astype(np.min_scalar_type(bins.size)))
            binned.sizes.append(np.bincount(found, people.weight, bins.size))
        return binned

    @classmethod
    def of_one(cls, found: np.ndarray, n_bins: int, people: People) -> Self:
        """One column, whose bin is `found` for each given row."""
        found = found[people.positions]
        return cls(people, [found], [np.bincount(found, people.weight, n_bins)])

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.sizes)], dtype=np.int32)

    @cached_property
    def indicators(self) -> sparse.csr_array:
        """Of shape (people, bins): 1 where the person is in the bin."""
        indices = np.column_stack(self.found) + self._starts[:-1]
        pointers = np.arange(len(indices) + 1, dtype=np.int32) * len(self.found)
        shape = (len(indices), self._starts[-1])
        return sparse.csr_array((np.ones(indices.size), indices.ravel(), pointers), shape=shape)

    def rounded(self, by_bin: np.ndarray, grid: float) -> list[np.ndarray]:
        """Each column's points as multiples of `grid`, which average about 0."""
        points = []
        for exact, sizes in zip(np.split(by_bin, self._starts[1:-1]), self.sizes, strict=True):
            own = np.round((exact - exact @ sizes / sizes.sum()) / grid) * grid
            # Nothing is known of a missing value if there was none, so it is neutral.
            own[-1] *= sizes[-1] > 0
            points.append(own)
        return points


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
    is_below : ndarray of shape (bins, bins), or None
        Whether the first bin may not get more points than the second. It is transitive.
    """

    matrix: sparse.csc_array
    place: np.ndarray
    sign: np.ndarray
    is_step: np.ndarray
    is_blank: np.ndarray
    is_below: np.ndarray | None = None

    @classmethod
    def of(cls, features: Features, binned: Binned, tests: Iterable[Split]) -> Self:
        allowed = set(tests)
        blocks = []
        facts = []
        for place, (bins, size) in enumerate(zip(binned.bins, binned.sizes, strict=True)):
            feature = features.columns[bins.column]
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

    @classmethod
    def of_each_bin(cls, is_below: np.ndarray) -> Self:
        """An indicator of each bin of one column."""
        none = np.zeros(len(is_below), dtype=bool)
        return cls(sparse.eye_array(len(none), format="csc"), none, none, none, none, is_below)

    def by_bin(self, by_term: np.ndarray) -> np.ndarray:
        """The weighted sum of the terms, less any that has the wrong sign, and put in order."""
        points = self.matrix @ np.where(self.sign * by_term < 0, 0, by_term)
        if self.is_below is None:
            return points
        # The midpoint of the two envelopes is the isotonic fit of the least greatest error.
        highest_below = np.where(self.is_below.T, points, points[:, None]).max(axis=1)
        lowest_above = np.where(self.is_below, points, points[:, None]).min(axis=1)
        return (highest_below + lowest_above) / 2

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

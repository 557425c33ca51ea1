"""The terms that a table of points is a weighted sum of. Each is a function of one column's bin."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.sparse.linalg import lsqr

from ...columns import ColumnValues, Features, Split
from ._bins import Bins

# A trend over so many bins keeps six sevenths of what a straight line would tell.
_RAMP_BINS = 4

# Points for leaving a field blank are hard to defend, so they need strong evidence.
_ERRORS_FOR_MISSING = 3

# In the additive surrogate of the score, each bin's effect is shrunk as if by so many more rows
# with none. It is then rounded to this share of the score's standard deviation, which merges bins.
_SURROGATE_PRIOR_ROWS = 10
_SURROGATE_STEP = 0.03
_SURROGATE_TOLERANCE = 1e-4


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


class Term(NamedTuple):
    """A value for each bin of the column at `place` in `Binned`, and the limits of its weight.

    `sign` is 1 or -1 if the weight must have that sign. Of the terms that are `exclusive`, which
    are much alike, only one in each column enters the table at a time. A term enters only if
    its gradient is more than `least_errors` standard errors.
    """

    place: int
    values: np.ndarray
    sign: int = 0
    most: float = np.inf
    exclusive: bool = False
    least_errors: float = 1


def free_terms(binned: Binned, tests: Iterable[Split], weight: np.ndarray) -> list[Term]:
    """A step at each threshold, and an indicator of each category, code and missing value."""
    allowed = set(tests)
    terms: list[Term] = []
    for place, (bins, size) in enumerate(zip(binned.bins, binned.sizes(weight), strict=True)):
        direction = binned.features.columns[bins.column].direction
        steps = _steps(bins, size)
        terms += [Term(place, step, direction, exclusive=True) for step in steps.values()]
        if (ramp := _ramp(steps)) is not None:
            terms.append(Term(place, ramp, direction, exclusive=True))
        # The identity matrix as views of one array, since a column may have many categories.
        indicators = sliding_window_view(np.arange(1 - bins.size, bins.size) == 0, bins.size)[::-1]
        for position, test in enumerate(bins.singles, bins.n_intervals):
            if test not in allowed or not size[position]:
                continue
            # A direction orders False and True. It says nothing of codes and missing values.
            is_flag = test.operator == "=" and binned.features.columns[bins.column].categories
            sign = (direction if test.value else -direction) if is_flag else 0
            least_errors = _ERRORS_FOR_MISSING if test.operator == "is missing" else 1
            terms.append(Term(place, indicators[position], sign, least_errors=least_errors))
    return terms


def _steps(bins: Bins, size: np.ndarray) -> dict[float, np.ndarray]:
    """A step up at each threshold, by the share of the ordinary numbers that are above it.

    Each averages 0 over those numbers, so that a special code or a missing value is neutral.
    """
    intervals = np.arange(bins.n_intervals)
    steps = {}
    for first_above in intervals[1:]:
        is_above = intervals >= first_above
        if size[intervals][is_above].any() and size[intervals][~is_above].any():
            share_above = float(np.average(is_above, weights=size[intervals]))
            steps[share_above] = np.pad(is_above - share_above, (0, bins.size - bins.n_intervals))
    return steps


def _ramp(steps: dict[float, np.ndarray]) -> np.ndarray | None:
    """Equal steps between a few bins of about equal size: a trend for the price of one weight."""
    if len(steps) < 2:
        return None
    shares = np.array(list(steps))
    wanted = np.arange(1, _RAMP_BINS) / _RAMP_BINS
    nearest = np.unique(shares[np.abs(shares - wanted[:, None]).argmin(axis=1)])
    return np.mean([steps[share] for share in nearest], axis=0) if len(nearest) > 1 else None


def shrinking_terms(
    binned: Binned, tests: Iterable[Split], weight: np.ndarray, scores: np.ndarray
) -> list[Term]:
    """Minus each column's effect in an additive surrogate of the score, with a weight of 0 to 1."""
    if not binned.bins:
        return []
    root = np.sqrt(weight / weight.mean())
    centred = scores - np.average(scores, weights=weight)
    design = sparse.diags_array(root) @ binned.indicators()
    # Scaling each bin by its size makes the solver converge in few steps.
    size = root @ design
    scale = 1 / np.sqrt(size + _SURROGATE_PRIOR_ROWS)
    prior = sparse.diags_array(np.sqrt(_SURROGATE_PRIOR_ROWS) * scale)
    system = sparse.vstack([design @ sparse.diags_array(scale), prior], format="csr")
    target = np.pad(root * centred, (0, len(scale)))
    effects = scale * lsqr(system, target, atol=_SURROGATE_TOLERANCE, btol=_SURROGATE_TOLERANCE)[0]

    step = _SURROGATE_STEP * np.sqrt(np.average(centred**2, weights=weight)) or 1.0
    allowed = set(tests)
    terms = []
    for place, effect in enumerate(binned.by_column(effects)):
        bins = binned.bins[place]
        removal = -step * np.round(effect / step)
        # A close proxy gets no points of its own, but those of the column's ordinary values.
        sizes = np.bincount(binned.found[place], weight, bins.size)[: bins.n_intervals]
        ordinary = np.average(removal[: bins.n_intervals], weights=sizes if sizes.any() else None)
        for position, test in enumerate(bins.singles, bins.n_intervals):
            if test not in allowed:
                removal[position] = ordinary
        if np.ptp(removal) and _keeps_direction(binned.features, bins, removal):
            terms.append(Term(place, removal, sign=1, most=1))
    return terms


def _keeps_direction(features: Features, bins: Bins, points: np.ndarray) -> bool:
    feature = features.columns[bins.column]
    if not feature.direction:
        return True
    ordered = points[: bins.n_intervals]
    if feature.kind == "category":
        ordered = points[bins.locate(features, np.arange(len(feature.categories), dtype=float))]
    return bool((feature.direction * np.diff(ordered) >= 0).all())


def term_matrix(binned: Binned, terms: Sequence[Term]) -> sparse.csc_array:
    """Of shape (bins, terms)."""
    starts = binned.starts
    used = [np.flatnonzero(term.values) for term in terms]
    values = [term.values[bins] for term, bins in zip(terms, used, strict=True)]
    indices = [starts[term.place] + bins for term, bins in zip(terms, used, strict=True)]
    layout = (np.concatenate([[], *values]), np.concatenate([[], *indices]).astype(int))
    pointers = np.cumsum([0, *map(len, used)])
    return sparse.csc_array((*layout, pointers), shape=(starts[-1], len(terms)))

"""The few tables of points whose weighted sum is the rule's table.

By Lagrange's method, the best blind rule adds to the score a multiple of each person's expected
share in each constrained rate. A ridge regression on the bins estimates those shares, and so each
rate gives one table. To shrink the score, the tables are minus each column's effect on it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ...estimates import Ridge, folds
from ...problem import share
from ._people import People
from ._terms import Terms

# The most that one table may spread the points, in standard deviations of the score.
_MOST_SPREAD = 5.0
# To keep the table short, steps are about so many standard deviations high, and a category is
# listed if it has this share of the sum of the terms' variances.
_LEAST_STEP = 0.08
_LEAST_SHARE = 5e-4
# The rates of the largest groups get a table each.
_MOST_RATES = 200


@dataclass(frozen=True)
class Directions:
    """Tables for the terms that are used in the `groups` model, and then the `shrinking` ones.

    `shrinking` has the shape (terms, tables). `is_shown` is by fold and term, as `tables` is.
    """

    terms: Terms
    groups: Ridge
    shrinking: np.ndarray
    fold: np.ndarray
    is_shown: np.ndarray | bool = True

    @classmethod
    def of(
        cls,
        people: People,
        sample: People,
        terms: Terms,
        rates: sparse.csr_array,
        is_free: np.ndarray,
        is_shrunk: np.ndarray,
    ) -> Self:
        """The `sample` shapes them. `rates` takes cells to rates; the masks are by column."""

        def ridge(targets: sparse.csr_array, weight: np.ndarray) -> Ridge:
            bins = sample.binned.indicators()
            return Ridge.of(bins, terms.matrix, targets, weight, sample.person)

        # A share in a rate is weighed against what the row costs.
        shares = sparse.diags_array(share(1, sample.cost)) @ sample.cells @ rates.T
        sizes = np.sqrt(share(sample.cost @ shares.power(2), sample.cost.sum()))
        targets = (shares @ sparse.diags_array(share(1, sizes)))[:, sizes.argsort()[:_MOST_RATES]]
        groups = ridge(targets, sample.cost)
        groups = groups.only(is_free[terms.place]).telling(terms.sets)

        shrinking = np.zeros((len(terms.place), 0))
        if is_shrunk.any():
            additive = ridge(sparse.csr_array(sample.scores[:, None]), sample.weight)
            effects = additive.telling(terms.sets).in_target_units()[0]
            shrinking = -effects * (terms.place[:, None] == np.flatnonzero(is_shrunk))
            shrinking *= terms.sign[:, None] * shrinking >= 0
            shrinking = shrinking[:, shrinking.any(axis=0)]
        return cls(terms, groups, shrinking, folds(people.person))

    @cached_property
    def tables(self) -> np.ndarray:
        """Of shape (1 + folds, terms, tables): from all the rows, and then without each fold."""
        free = self.groups.coefficients
        whole = free[0]
        spread = np.sqrt(np.sum(whole * (self.groups.gram @ whole), axis=0) / self.groups.n_rows)
        free = free[..., spread > 0] / spread[spread > 0]
        free = free * np.asarray(self.is_shown)[..., None]
        return np.dstack([free, np.tile(self.shrinking, (len(free), 1, 1))])

    @property
    def bounds(self) -> list[tuple[float, float]]:
        """The limits of each table's weight."""
        n_shrinking = self.shrinking.shape[1]
        n_free = self.tables.shape[2] - n_shrinking
        return [(-_MOST_SPREAD, _MOST_SPREAD)] * n_free + [(0, 1)] * n_shrinking

    def points(self, bins: sparse.csr_array) -> np.ndarray:
        """Each person's points in each table, which average 0."""
        points = bins @ (self.terms.matrix @ self.tables[0])
        return points - points.mean(axis=0)

    def own_say(self, bins: sparse.csr_array) -> np.ndarray:
        """How many of those points they would not have, had their fold had no say in the tables."""
        points = np.empty((bins.shape[0], self.tables.shape[2]))
        shares = bins.mean(axis=0)
        for k, without in enumerate(self.tables[1:]):
            by_bin = self.terms.matrix @ (self.tables[0] - without)
            points[self.fold == k] = bins[self.fold == k] @ by_bin - shares @ by_bin
        return points

    def by_bin(self, weights: np.ndarray) -> np.ndarray:
        """The weighted sum of the tables, less any term that has the wrong sign."""
        by_term = self.tables[0] @ weights
        return self.terms.matrix @ np.where(self.terms.sign * by_term < 0, 0, by_term)

    def with_right_signs(self, weights: np.ndarray) -> Self:
        """Without the terms that run against `monotonic_cst`; itself if there are none."""
        is_wrong = self.terms.sign * (self.tables[0] @ weights) < 0
        return replace(self, groups=self.groups.only(~is_wrong)) if is_wrong.any() else self

    def shortened(self, weights: np.ndarray) -> Self:
        """Without the entries that differ little from their neighbours, or from other categories.

        Each fold chooses its own categories, or the choice would pass on its rows' luck.
        """
        by_fold = self.tables @ weights
        by_term = by_fold[0]
        variances = by_fold**2 * self.groups.gram.diagonal()
        is_shown = self.terms.is_step | (variances >= _LEAST_SHARE * variances[0].sum())
        is_kept = ~self.terms.is_step
        for place in np.unique(self.terms.place[self.terms.is_step]):
            own = self.terms.is_step & (self.terms.place == place)
            heights = np.cumsum([0, *by_term[own]])
            step = min(_LEAST_STEP, np.ptp(heights) / 2) or 1
            is_kept[own] = np.diff(np.round((heights - heights.min()) / step)) != 0
        return replace(self, groups=self.groups.only(is_kept), is_shown=is_shown)

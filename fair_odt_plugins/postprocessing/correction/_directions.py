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
from ._terms import Binned, Terms

# The most that one table may spread the points, in standard deviations of the score.
_MOST_SPREAD = 5.0
# To keep the table short, steps are about so many standard deviations high, and a category is
# listed if it has this share of the sum of the terms' variances.
_LEAST_STEP = 0.08
_LEAST_SHARE = 5e-4
# The rates of the largest groups get a table each.
_MOST_RATES = 200


def groups_model(binned: Binned, terms: Terms, rates: sparse.csr_array) -> Ridge:
    """Of each person's share in each rate, for what they cost. `rates` takes cells to rates."""
    people = binned.people
    shares = sparse.diags_array(share(1, people.cost)) @ people.cells @ rates.T
    sizes = np.sqrt(share(people.cost @ shares.power(2), people.cost.sum()))
    targets = (shares @ sparse.diags_array(share(1, sizes)))[:, sizes.argsort()[:_MOST_RATES]]
    return Ridge.of(binned.indicators, terms.matrix, targets, people.cost, people.person)


def shrinking_tables(binned: Binned, terms: Terms, is_shrunk: np.ndarray) -> np.ndarray:
    """For each column that is shrunk, minus its effect in an additive model of the score."""
    if not is_shrunk.any():
        return np.zeros((len(is_shrunk), 0))
    people = binned.people
    scores = sparse.csr_array(people.scores[:, None])
    additive = Ridge.of(binned.indicators, terms.matrix, scores, people.weight, people.person)
    effects = additive.telling(terms.sets).in_target_units()[0]
    tables = -effects * (terms.place[:, None] == np.unique(terms.place[is_shrunk]))
    tables *= terms.sign[:, None] * tables >= 0
    return tables[:, tables.any(axis=0)]


@dataclass(frozen=True)
class Directions:
    """Tables for the terms that are used in the `groups` model, and then the `shrinking` ones.

    `shrinking` has the shape (terms, tables). `is_shown` is by fold and term, as `tables` is.
    They were `learnt_from` these of the given rows.
    """

    binned: Binned
    terms: Terms
    groups: Ridge
    shrinking: np.ndarray
    learnt_from: np.ndarray
    is_shown: np.ndarray | bool = True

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

    def points(self) -> np.ndarray:
        """Each person's points in each table, which average 0."""
        points = self.binned.indicators @ (self.terms.matrix @ self.tables[0])
        return points - points.mean(axis=0)

    def own_say(self) -> np.ndarray:
        """How many of those points they would not have, had their fold had no say in the tables."""
        bins = self.binned.indicators
        fold = folds(self.binned.people.person)
        points = np.empty((bins.shape[0], self.tables.shape[2]))
        shares = bins.mean(axis=0)
        for k, without in enumerate(self.tables[1:]):
            by_bin = self.terms.matrix @ (self.tables[0] - without)
            points[fold == k] = bins[fold == k] @ by_bin - shares @ by_bin
        return points * np.isin(self.binned.people.positions, self.learnt_from)[:, None]

    def rounded(self, weights: np.ndarray, grid: float) -> list[np.ndarray]:
        """The weighted sum of the tables, as the points of each column's bins."""
        return self.binned.rounded(self.terms.by_bin(self.tables[0] @ weights), grid)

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

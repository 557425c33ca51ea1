"""Rows as the search sees them: a score, some bins, a cost, and a share of each cell."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ...problem import Rows, share
from ._terms import Binned


@dataclass(frozen=True)
class People:
    """One entry for each given row that counts.

    Attributes
    ----------
    scores : ndarray
        On the scale that points are added on, in standard deviations, and higher is better.
    is_eligible : ndarray of bool
        Whether the score is good enough to be accepted at all.
    cells : sparse array of shape (people, cells)
        Each one's weight in each cell. Only one whose group is uncertain is in several.
    costs : ndarray of shape (people, 2)
        What each counts for in the objective, as a negative and as a positive.
    person : ndarray of int or None
        Rows with the same number are not independent.
    is_own : ndarray of bool
        Whether the row is one of those that the rule's figures are from.
    """

    binned: Binned
    scores: np.ndarray
    is_eligible: np.ndarray
    cells: sparse.csr_array
    costs: np.ndarray
    person: np.ndarray | None
    is_own: np.ndarray

    @classmethod
    def of(cls, rows: Rows, binned: Binned, scores: np.ndarray, is_eligible: np.ndarray) -> Self:
        """The arrays have an entry for each of `rows.positions`."""
        n_people = len(scores)
        entry = rows.kept(np.cumsum(rows.spread(np.ones(len(rows.block), dtype=int))) - 1)
        weight = np.ones(len(entry)) if rows.weight is None else rows.weight
        shape = (n_people, 2 * len(rows.blocks))
        cells = sparse.csr_array((weight, (entry, rows.cell)), shape=shape)
        costs = np.bincount(2 * entry + rows.positive, rows.weighted_cost, 2 * n_people)
        person = None if rows.person is None else rows.spread(rows.person)[rows.positions]
        return cls(
            binned,
            scores,
            is_eligible,
            cells,
            costs.reshape(-1, 2),
            person,
            np.ones(n_people, dtype=bool),
        )

    def __len__(self) -> int:
        return len(self.scores)

    @cached_property
    def weight(self) -> np.ndarray:
        return self.cells.sum(axis=1)

    @cached_property
    def cost(self) -> np.ndarray:
        return self.costs.sum(axis=1)

    def standing_for(self, others: Self, is_own: np.ndarray) -> Self:
        """With as much weight in each cell, and as much cost for each label, as the `others`."""
        by_cell = share(others.cells.sum(axis=0), self.cells.sum(axis=0))
        by_label = share(others.costs.sum(axis=0), self.costs.sum(axis=0))
        cells = self.cells @ sparse.diags_array(by_cell)
        return replace(self, cells=cells, costs=self.costs * by_label, is_own=is_own)

    def of_whole_person(self, amounts: np.ndarray) -> np.ndarray:
        """For each row, the sum of `amounts` over the rows that stand or fall with it."""
        return amounts if self.person is None else np.bincount(self.person, amounts)[self.person]

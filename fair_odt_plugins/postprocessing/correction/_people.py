"""Rows as the search sees them: a score, a cost, and a share of each cell."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ...problem import Rows


@dataclass(frozen=True)
class People:
    """One entry for each given row that counts.

    Attributes
    ----------
    positions : ndarray of int
        Their places among the given rows.
    scores : ndarray
        On the scale that points are added on, in standard deviations, and higher is better.
    is_eligible : ndarray of bool
        Whether the score is good enough to be accepted at all.
    cells : sparse array of shape (people, cells)
        Each one's weight in each cell. Only one whose group is uncertain is in several.
    costs : ndarray of shape (people, 2)
        What each counts for in the objective, as a negative and as a positive.
    person : ndarray of int
        Rows with the same number are not independent.
    """

    positions: np.ndarray
    scores: np.ndarray
    is_eligible: np.ndarray
    cells: sparse.csr_array
    costs: np.ndarray
    person: np.ndarray

    @classmethod
    def of(cls, rows: Rows, scores: np.ndarray, is_eligible: np.ndarray) -> Self:
        """The arrays have an entry for each of `rows.positions`."""
        n_people = len(scores)
        entry = rows.kept(np.cumsum(rows.spread(np.ones(len(rows.block), dtype=int))) - 1)
        weight = rows.weight_or_ones
        shape = (n_people, 2 * len(rows.blocks))
        cells = sparse.csr_array((weight, (entry, rows.cell)), shape=shape)
        costs = np.bincount(2 * entry + rows.positive, rows.weighted_cost, 2 * n_people)
        positions = rows.positions
        person = positions if rows.person is None else rows.spread(rows.person)[positions]
        return cls(positions, scores, is_eligible, cells, costs.reshape(-1, 2), person)

    def __len__(self) -> int:
        return len(self.scores)

    @cached_property
    def weight(self) -> np.ndarray:
        return self.cells.sum(axis=1)

    @cached_property
    def cost(self) -> np.ndarray:
        return self.costs.sum(axis=1)

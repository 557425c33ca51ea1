"""Confusion counts for each group, with what an interval needs to know of their weights."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ._binomial import Shares
from ._cells import Rows
from ._rates import Rate


class Confusion(NamedTuple):
    """The weight of each (block, label, decision), or its expectation under a randomized rule.

    `squares` has the same shape, as in `Rows.squares`. For independent rows that each count once,
    the two are equal.
    """

    counts: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, rows: Rows, acceptance: np.ndarray) -> "Confusion":
        """From each row's probability of the positive decision."""
        counts = np.stack([rows.total(1 - acceptance), rows.total(acceptance)], axis=-1)
        if rows.are_plain:
            return cls(counts, counts)
        return cls(counts, np.stack([rows.squares(1 - acceptance), rows.squares(acceptance)], -1))

    @classmethod
    def of_counts(cls, counts: np.ndarray) -> "Confusion":
        return cls(counts, counts)

    def pooled(self, pool: Callable[[np.ndarray], np.ndarray]) -> "Confusion":
        return Confusion(pool(self.counts), pool(self.squares))

    def shares(self, rate: Rate) -> Shares:
        """The rate's hits and misses, in independent rows."""
        return Shares(*rate.tally(self.counts)).independent(Shares(*rate.tally(self.squares)))

    def rows_behind(self, rate: Rate) -> np.ndarray:
        """The independent rows in the rate's smallest denominator."""
        hits, misses = self.shares(rate)
        return (hits + misses).min(axis=1)

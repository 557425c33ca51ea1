"""Confusion counts for each group, with what an interval needs to know of their weights."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from ._binomial import Shares
from ._cells import Rows
from ._rates import Rate


class NeedsLabels(Protocol):
    @property
    def needs_labels(self) -> bool: ...


class Confusion(NamedTuple):
    """The weight of each (block, label, decision), or its expectation under a randomized rule.

    `squares` has the same shape, as in `Rows.squares`. For independent rows that each count once,
    the two are equal.

    Rows that lack their outcome are among the negatives. If there are any, `of_outcomes` has the
    counts without them, from which every rate that needs the labels must be read. If the groups are
    probabilities, `of_known_groups` has the counts of any rows whose true group was given.
    """

    counts: np.ndarray
    squares: np.ndarray
    of_outcomes: "Confusion | None" = None
    of_known_groups: "Confusion | None" = None

    @classmethod
    def of(cls, rows: Rows, acceptance: np.ndarray) -> "Confusion":
        """From each row's probability of the positive decision."""
        counts = np.stack([rows.total(1 - acceptance), rows.total(acceptance)], axis=-1)
        squares = counts
        if not rows.are_plain:
            squares = np.stack([rows.squares(1 - acceptance), rows.squares(acceptance)], axis=-1)
        is_known = rows.has_known_group
        rows = replace(rows, has_known_group=None)
        confusion = cls(counts, squares)
        if rows.has_outcome is not None:
            confusion = confusion._replace(of_outcomes=cls.of(rows.with_outcomes, acceptance))
        if is_known is not None and is_known.any():
            known = cls.of(rows.counting(is_known), acceptance)
            confusion = confusion._replace(of_known_groups=known)
        return confusion

    @classmethod
    def of_counts(cls, counts: np.ndarray) -> "Confusion":
        return cls(counts, counts)

    def pooled(self, pool: Callable[[np.ndarray], np.ndarray]) -> "Confusion":
        parts = (part and part.pooled(pool) for part in (self.of_outcomes, self.of_known_groups))
        return Confusion(pool(self.counts), pool(self.squares), *parts)

    def behind(self, figure: NeedsLabels) -> "Confusion":
        """The rows that count in a rate, or in a constraint."""
        return self.of_outcomes if figure.needs_labels and self.of_outcomes else self

    def counts_for(self, figure: NeedsLabels) -> np.ndarray:
        return self.behind(figure).counts

    def shares(self, rate: Rate) -> Shares:
        """The rate's hits and misses, in independent rows."""
        own = self.behind(rate)
        return Shares(*rate.tally(own.counts)).independent(Shares(*rate.tally(own.squares)))

    def rows_behind(self, rate: Rate) -> np.ndarray:
        """The independent rows in the rate's smallest denominator."""
        return self.shares(rate).rows

"""Confusion counts for each group, with what an interval needs to know of their weights."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from ._binomial import Shares
from ._cells import Rows
from ._rates import Rate

# Outcomes that only lag leave the accepted and the refused a little apart too.
_STANDARD_ERRORS = 3.5
_LEAST_DIFFERENCE = 0.1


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
        of_outcomes = of_known_groups = None
        if rows.has_outcome is not None:
            of_outcomes = cls.of(replace(rows.with_outcomes, has_known_group=None), acceptance)
        if rows.has_known_group is not None and rows.has_known_group.any():
            of_known_groups = cls.of(rows.in_known_groups, acceptance)
        return cls(counts, squares, of_outcomes, of_known_groups)

    @classmethod
    def of_counts(cls, counts: np.ndarray) -> "Confusion":
        return cls(counts, counts)

    def pooled(self, pool: Callable[[np.ndarray], np.ndarray]) -> "Confusion":
        parts = (part and part.pooled(pool) for part in (self.of_outcomes, self.of_known_groups))
        return Confusion(pool(self.counts), pool(self.squares), *parts)

    @property
    def outcomes_follow_decisions(self) -> bool:
        """Whether the accepted and the refused clearly differ in how often they have an outcome."""
        if self.of_outcomes is None:
            return False
        rows = self.counts.sum(axis=(0, 1))
        known = self.of_outcomes.counts.sum(axis=(0, 1))
        if not rows.all() or not known.any():
            return False
        overall = known.sum() / rows.sum()
        variance = overall * (1 - overall) * (self.squares.sum(axis=(0, 1)) / rows**2).sum()
        allowed = max(_STANDARD_ERRORS * np.sqrt(variance), _LEAST_DIFFERENCE * overall)
        return bool(np.ptp(known / rows) > allowed or not known.all())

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

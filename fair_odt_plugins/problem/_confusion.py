"""Confusion counts for each group, with what an interval needs to know of weights and gaps."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from ._binomial import RateBounds, Shares, Spanned
from ._cells import Rows, share
from ._overlap import NO_OUTCOME
from ._rates import Rate

Pool: TypeAlias = Callable[[np.ndarray], np.ndarray]
"""Sums an array's blocks, which are its first axis, into subgroups."""

# Each way to give all the refused without an outcome one label, and all the accepted one. The
# axes are the way, the label and the decision.
_EXTREME_LABELS = np.array([np.eye(2)[:, labels] for labels in product((0, 1), repeat=2)])


def each_alone(by_block: np.ndarray) -> np.ndarray:
    return by_block


def all_together(by_block: np.ndarray) -> np.ndarray:
    return by_block.sum(axis=0, keepdims=True)


class Confusion(NamedTuple):
    """The weight of each (block, label, decision), or its expectation under a randomized rule.

    `squares` has the same shape, as in `Rows.squares`. For independent rows that each count once,
    the two are equal.

    If some rows lack their outcome, `by_outcome` has the weight of each (period, block, outcome,
    decision), with those as a third outcome. `counts` then has them by their chances if it
    `is_estimated`, and else among the negatives, so read it through `counts_for` or `shares`. If
    the groups are probabilities, `of_known_groups` is for any rows whose true group was given.
    """

    counts: np.ndarray
    squares: np.ndarray
    by_outcome: np.ndarray | None = None
    is_estimated: bool = False
    of_known_groups: "Confusion | None" = None

    @classmethod
    def of(cls, rows: Rows, acceptance: np.ndarray) -> "Confusion":
        """From each row's probability of the positive decision."""

        def count(total: Callable[[np.ndarray], np.ndarray], among: np.ndarray | int) -> np.ndarray:
            return np.stack([total((1 - acceptance) * among), total(acceptance * among)], axis=-1)

        counts = count(rows.total, 1)
        squares = counts if rows.are_plain else count(rows.squares, 1)
        by_outcome = of_known_groups = None
        if rows.has_outcome is not None and not rows.has_outcome.all():
            unknown = count(rows.total, ~rows.has_outcome).sum(axis=1, keepdims=True)
            by_outcome = np.hstack([count(rows.total, rows.has_outcome), unknown])[None]
        if rows.has_known_group is not None and rows.has_known_group.any():
            of_known_groups = cls.of(rows.in_known_groups, acceptance)
        return cls(counts, squares, by_outcome, rows.is_estimated, of_known_groups)

    @classmethod
    def of_counts(cls, counts: np.ndarray) -> "Confusion":
        return cls(counts, counts)

    @classmethod
    def of_periods(cls, by_outcome: np.ndarray) -> "Confusion":
        whole = by_outcome.sum(axis=0)
        counts = whole[:, :NO_OUTCOME].copy()
        counts[:, 0] += whole[:, NO_OUTCOME]
        return cls(counts, counts, by_outcome if whole[:, NO_OUTCOME].any() else None)

    def has_gaps_in(self, outcomes_needed: np.ndarray) -> bool:
        """Whether anybody with one of these decisions lacks an outcome."""
        if self.by_outcome is None:
            return False
        return bool(self.by_outcome[:, :, NO_OUTCOME, outcomes_needed].any())

    def weighted_up(self) -> tuple[np.ndarray, np.ndarray]:
        """Begg and Greenes's counts for each period, and the weight of the cells that have none.

        In a cell of one period, block and decision, the rows with an outcome stand for all.
        """
        assert self.by_outcome is not None
        known = self.by_outcome[:, :, :NO_OUTCOME]
        n_known = known.sum(axis=2)
        whole = self.by_outcome.sum(axis=2)
        return known * share(whole, n_known)[:, :, None], np.where(n_known > 0, 0, whole)

    def lacks(self, outcomes_needed: np.ndarray) -> np.ndarray:
        """Whether each period and block has a cell that is needed, and in which none is known."""
        if self.is_estimated or not self.has_gaps_in(outcomes_needed):
            return np.zeros((1, len(self.counts)), dtype=bool)
        _, unknown = self.weighted_up()
        return unknown @ outcomes_needed > 0

    def counts_for(self, outcomes_needed: np.ndarray) -> np.ndarray:
        """The counts to read a figure from. A block has none from a period that it `lacks`."""
        if self.is_estimated or not self.has_gaps_in(outcomes_needed):
            return self.counts
        counts, unknown = self.weighted_up()
        counts[:, :, 0] += unknown
        return np.einsum("tb,tbyd->byd", ~self.lacks(outcomes_needed), counts)

    def behind(self, rate: Rate) -> "Confusion":
        """With the `counts_for` the rate, and squares that allow for the outcomes being few."""
        if self.is_estimated or not self.has_gaps_in(rate.outcomes_needed):
            return self
        assert self.by_outcome is not None
        is_usable = ~self.lacks(rate.outcomes_needed)
        by_outcome = self.by_outcome * is_usable[..., None, None]
        negatives, positives, unknown = np.moveaxis(by_outcome, 2, 0)
        one_row = self._weight_of_a_row(each_alone)
        # Half a row of each label, so that a few outcomes which agree never look certain.
        chance = share(positives + one_row / 2, negatives + positives + one_row)
        smoothed = np.stack([negatives + unknown * (1 - chance), positives + unknown * chance], 2)
        weight = share(by_outcome.sum(axis=2), negatives + positives)
        variance = one_row * (unknown * weight * chance * (1 - chance)).sum(axis=0)
        effect = one_row[:, None] + rate.design_effect(smoothed.sum(axis=0), variance)
        counts = self.counts_for(rate.outcomes_needed)
        return Confusion(counts, counts * effect)

    def shares(self, rate: Rate, pool: Pool = each_alone) -> RateBounds:
        """Each subgroup's hits and misses, in independent rows.

        Where outcomes are estimated, they span all that those outcomes could be.
        """
        if not (self.is_estimated and self.has_gaps_in(rate.outcomes_needed)):
            own = self.behind(rate)
            return _independent(rate, pool(own.counts), pool(own.squares))
        assert self.by_outcome is not None
        by_outcome = pool(self.by_outcome.sum(axis=0))
        filled = by_outcome[:, :NO_OUTCOME] + _EXTREME_LABELS[:, None] * by_outcome[:, NO_OUTCOME:]
        values = rate.value(filled)
        subgroups = np.arange(len(by_outcome))
        lowest = filled[np.nan_to_num(values, nan=1).argmin(axis=0), subgroups]
        highest = filled[np.nan_to_num(values, nan=0).argmax(axis=0), subgroups]
        one_row = self._weight_of_a_row(pool)[:, None]
        return Spanned(tuple(_independent(rate, end, end * one_row) for end in (lowest, highest)))

    def _weight_of_a_row(self, pool: Pool) -> np.ndarray:
        """Kish's design effect, for each subgroup and decision."""
        return share(pool(self.squares).sum(axis=1), pool(self.counts).sum(axis=1))

    def rows_behind(self, rate: Rate) -> np.ndarray:
        """The independent rows in the rate's smallest denominator."""
        return self.shares(rate).rows


def _independent(rate: Rate, counts: np.ndarray, squares: np.ndarray) -> Shares:
    return Shares(*rate.tally(counts)).independent(Shares(*rate.tally(squares)))

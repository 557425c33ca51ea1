"""Every subtree whose Lagrangian value reaches a cutoff. Those with equal rates are listed once.

A subtree's Lagrangian value is the sum of its two sides' values, less the penalty. So each side's
own cutoff is what is left after the best subtree of the other side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from .._plan import Branch, Plan
from .._task import UNLIMITED
from ._channels import ACCEPT, REJECT, Channels
from ._joining import NO_CUTOFFS, Cutoffs, count_joins, count_passing, join
from ._nodes import Node, table_bytes
from ._subtrees import Subtrees

LIST_BYTES = 160 * 2**20
"""The memory cap of one list."""

# About what a subtree takes besides its sums: as a part of a side, and as a result of a join.
_BYTES_PER_PART = 32
_BYTES_PER_JOINED = 64

# A table of pair counts is held three times: once as counted, and once for each answer.
_TABLE_COPIES = 3

# A join cannot be interrupted, and this many take about a second.
_MOST_JOINS = 100_000_000


class ListTooLong(Exception):
    """A list would pass the memory cap."""


class SubtreeList(NamedTuple):
    """Subtrees, without the cost of building each one.

    ``sums[i]`` has subtree i's sum in each channel, and then its number of splits.
    ``lagrangian[i]`` is its Lagrangian value. ``plan(i)`` builds it, with leaves that accept or
    reject.
    """

    sums: np.ndarray
    lagrangian: np.ndarray
    plan: Callable[[int], Plan]


class Sides(NamedTuple):
    """The subtrees of both sides of some `tests`, laid end to end in `parts`."""

    tests: np.ndarray
    starts: np.ndarray
    parts: SubtreeList

    @classmethod
    def of(cls, test: int, yes: SubtreeList, no: SubtreeList) -> "Sides":
        n_yes = len(yes.sums)
        # The new `plan` holds only these, so that the two lists' sums can be freed.
        yes_plan = yes.plan
        no_plan = no.plan
        parts = SubtreeList(
            np.concatenate([yes.sums, no.sums]),
            np.concatenate([yes.lagrangian, no.lagrangian]),
            lambda i: yes_plan(i) if i < n_yes else no_plan(i - n_yes),
        )
        return cls(np.array([test]), np.array([0, n_yes, len(parts.sums)]), parts)

    def plan(self, yes: int, no: int) -> Plan:
        """The tree of these two parts, which are on the sides of one test."""
        side = self.starts.searchsorted(yes, "right") - 1
        return Branch(int(self.tests[side // 2]), self.parts.plan(yes), self.parts.plan(no))


class Unjoined(NamedTuple):
    """A list to be: its `leaves`, and the `n_joins` pairs of parts that reach `cutoff`."""

    leaves: SubtreeList
    sides: Sides | None
    cutoff: float
    budget: int
    n_joins: int


@dataclass(frozen=True)
class Lister:
    """Lists subtrees under the Lagrangian `coefficients`, whose subproblem is `subtrees`."""

    channels: Channels
    coefficients: np.ndarray
    subtrees: Subtrees

    def list(self, mask: np.ndarray, depth: int, budget: int, cutoff: float) -> SubtreeList:
        """The subtrees on `mask`, within `depth` and `budget` splits, that reach `cutoff`."""
        return self.joined(self.unjoined(mask, depth, budget, cutoff))

    def unjoined(self, mask: np.ndarray, depth: int, budget: int, cutoff: float) -> Unjoined:
        """The first half of `list`, which is far the shorter."""
        self.subtrees.workers.progress.check()
        leaves = self._leaves(mask, cutoff)
        depth = min(depth, budget)
        sides_cutoff = cutoff + self.subtrees.penalty
        if not depth:
            return Unjoined(leaves, None, sides_cutoff, budget, n_joins=0)
        if depth <= 2:
            sides = self.sides_from_table(mask, depth, sides_cutoff)
        else:
            sides = self._sides_by_recursion(mask, depth, budget, sides_cutoff)
        n_joins = count_joins(sides.starts, sides.parts.lagrangian, sides_cutoff)
        if n_joins > _MOST_JOINS:
            raise ListTooLong
        return Unjoined(leaves, sides, sides_cutoff, budget, n_joins)

    def joined(self, unjoined: Unjoined, cutoffs: Cutoffs = NO_CUTOFFS) -> SubtreeList:
        """The leaves, and the subtrees whose two parts pass the sieve."""
        leaves = unjoined.leaves
        sides = unjoined.sides
        if sides is None:
            return leaves
        penalty = self.subtrees.penalty
        test, yes, no = self._join(sides, unjoined, cutoffs)

        parts = sides.parts
        n_leaves = len(leaves.sums)
        sums = np.empty((n_leaves + len(yes), self.channels.width + 1))
        sums[:n_leaves] = leaves.sums
        np.add(parts.sums[yes], parts.sums[no], out=sums[n_leaves:])
        sums[n_leaves:, -1] += 1  # The split that joins the two parts.
        lagrangian = parts.lagrangian[yes] + parts.lagrangian[no] - penalty

        # `plan` holds only these, so that the parts' sums can be freed.
        tests = sides.tests
        leaf_plan = leaves.plan
        part_plan = parts.plan

        def plan(i: int) -> Plan:
            if i < n_leaves:
                return leaf_plan(i)
            i -= n_leaves
            return Branch(int(tests[test[i]]), part_plan(yes[i]), part_plan(no[i]))

        return SubtreeList(sums, np.concatenate([leaves.lagrangian, lagrangian]), plan)

    def _leaves(self, mask: np.ndarray, cutoff: float) -> SubtreeList:
        """The leaf that rejects and the leaf that accepts, if they reach `cutoff`."""
        width = self.channels.width
        table = None if self.channels.tables is None else self.channels.tables.table(mask, 1)
        totals = mask.astype(float) @ self.channels.weights if table is None else table[:, 0, 0, 0]
        sums = np.zeros((2, width + 1))
        sums[ACCEPT, :width] = totals[:width]
        lagrangian = sums[:, :width] @ self.coefficients
        if self.channels.surplus is not None and totals[-1] < 0:
            lagrangian[ACCEPT] = -np.inf
        labels = np.flatnonzero(lagrangian >= cutoff)
        return SubtreeList(sums[labels], lagrangian[labels], lambda i: int(labels[i]))

    def sides_from_table(
        self, mask: np.ndarray, depth: int, cutoff: float, among: np.ndarray | None = None
    ) -> Sides:
        """The sides of a subtree of depth 1 or 2, all read from one table of pair counts.

        Its first test is any, or one `among` those given.
        """
        width = self.channels.width
        tests, table = self._table(mask, depth)
        is_wanted = np.isin(tests, tests if among is None else among, kind="table")
        first, passing = _passing_sums(table, is_wanted, depth)
        lagrangian = self._stump_values(passing)

        best_of_side = lagrangian.max(axis=(1, 2))
        best_of_sibling = best_of_side.reshape(-1, 2)[:, ::-1].ravel()
        reaches_cutoff = lagrangian >= (cutoff - best_of_sibling)[:, None, None]
        side, second_test, is_flipped = np.nonzero(reaches_cutoff)
        values = lagrangian[side, second_test, is_flipped]
        order = np.lexsort((-values, side))
        side = side[order]
        second_test = second_test[order]
        is_flipped = is_flipped[order]

        sums = passing[side, second_test, :width]
        sums = np.where(is_flipped[:, None], passing[side, 0, :width] - sums, sums)
        n_splits = second_test > 0

        def plan(i: int) -> Plan:
            if_passed = REJECT if is_flipped[i] else ACCEPT
            if second_test[i] == 0:
                return if_passed
            return Branch(int(tests[second_test[i] - 1]), if_passed, 1 - if_passed)

        starts = side.searchsorted(np.arange(2 * len(first) + 1))
        parts = SubtreeList(np.column_stack([sums, n_splits]), values[order], plan)
        return Sides(tests[first], starts, parts)

    def _table(self, mask: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        """Tests, and their table for the patterns in `mask`."""
        channels = self.channels
        if channels.tables is not None and (kept := channels.tables.table(mask, depth)) is not None:
            return channels.tables.tests, kept
        if _TABLE_COPIES * table_bytes(channels.width + 1, channels.bits.n_tests) > LIST_BYTES:
            raise ListTooLong
        node = Node(channels.bits, channels.entries, mask, reduce=True)
        return node.tests, node.table(channels.entries, pairs=depth == 2)

    def _stump_values(self, passing: np.ndarray) -> np.ndarray:
        """`values[side, j, flipped]`: the Lagrangian value of accepting what passes test j.

        A flipped stump accepts what fails it. With j = 0, these are the two leaves. The value is
        minus infinity for a stump that is not allowed, or that only repeats a leaf.
        """
        channels = self.channels
        passed = passing[:, :, : channels.width] @ self.coefficients
        values = _with_complement(passed)
        values[:, 1:] -= self.subtrees.penalty

        passes_none = ~passing.any(axis=2)
        passes_all = (passing == passing[:, :1]).all(axis=2)
        is_excluded = passes_none | passes_all
        is_excluded[:, 0] = False
        if channels.min_leaf:
            size = passing[:, :, channels.width]
            smallest_leaf = np.minimum(size, size[:, :1] - size)
            smallest_leaf[:, 0] = size[:, 0]
            side_is_too_small = size[:, :1] < channels.min_leaf
            is_excluded |= (smallest_leaf < channels.min_leaf) | side_is_too_small
        values[is_excluded] = -np.inf
        if channels.surplus is not None:
            accepted_surplus = _with_complement(passing[:, :, -1])
            values[accepted_surplus < 0] = -np.inf
        return values

    def _sides_by_recursion(
        self, mask: np.ndarray, depth: int, budget: int, cutoff: float
    ) -> Sides:
        """The sides of a deeper subtree, each listed in turn."""
        tests, best = self.subtrees.side_values(mask, depth, budget)
        reaches_cutoff = best.sum(axis=1) >= cutoff
        tests = tests[reaches_cutoff]
        best = best[reaches_cutoff]

        # The empty arrays stand for no tests at all, and make the first of the `starts` 0.
        sums = [np.empty((0, self.channels.width + 1))]
        lagrangians = [np.empty(0)]
        plans = []
        orders = []
        n_bytes = 0
        for test, (best_yes, best_no) in zip(tests, best, strict=True):
            yes, no = self.subtrees.children(mask, test)
            for side, best_of_sibling in ((yes, best_no), (no, best_yes)):
                listed = self.list(side, depth - 1, budget - 1, cutoff - best_of_sibling)
                order = np.argsort(-listed.lagrangian, kind="stable")
                sums.append(listed.sums[order])
                lagrangians.append(listed.lagrangian[order])
                plans.append(listed.plan)
                orders.append(order)
                n_bytes += listed.sums.nbytes + _BYTES_PER_PART * len(listed.sums)
                if n_bytes > LIST_BYTES:
                    raise ListTooLong
        starts = np.cumsum([len(each) for each in lagrangians])

        def plan(i: int) -> Plan:
            side = starts.searchsorted(i, "right") - 1
            return plans[side](orders[side][i - starts[side]])

        parts = SubtreeList(np.concatenate(sums), np.concatenate(lagrangians), plan)
        return Sides(tests, starts, parts)

    def _join(self, sides: Sides, unjoined: Unjoined, cutoffs: Cutoffs) -> np.ndarray:
        """The test, "yes" part and "no" part of each distinct pair that is wanted."""
        starts = sides.starts
        sums, lagrangian, _ = sides.parts
        _, _, cutoff, budget, n_joins = unjoined
        if cutoffs is not NO_CUTOFFS:
            n_joins = count_passing(starts, lagrangian, cutoff, cutoffs)
        bytes_each = sums.shape[1] * sums.itemsize + _BYTES_PER_JOINED
        capacity = min(n_joins, LIST_BYTES // bytes_each)

        # The gain is no part of the key: of two subtrees with equal rates, the better one does.
        # Splits are part of it if they are limited, since the rest of the tree may need them.
        splits_are_limited = self.channels.task.max_splits < UNLIMITED
        key_sums = sums[:, 1:] if splits_are_limited else sums[:, 1:-1]
        keys = np.ascontiguousarray(key_sums, dtype=np.int64)
        hashes = keys.view(np.uint64) @ _hash_factors(keys.shape[1])
        # The hash table stays under half full.
        n_slots = 2 ** int(2 * capacity + 1).bit_length()
        slots = np.full(n_slots, -1, dtype=np.int32)

        found = np.empty((3, capacity), dtype=np.int32)
        splits = sums[:, -1].astype(np.int64)
        n_found = join(
            starts, lagrangian, cutoff, cutoffs, splits, budget - 1, keys, hashes, slots, found
        )
        if n_found < 0:
            raise ListTooLong
        return found[:, :n_found].copy()


def _passing_sums(
    table: np.ndarray, is_wanted: np.ndarray, depth: int
) -> tuple[np.ndarray, np.ndarray]:
    """The wanted tests that split, and `passing[side, j, channel]` for their sides.

    That is the sum over the part of a side that passes the kernels' test j. At depth 1 there is
    only test 0, which passes the whole side.
    """
    wanted = np.flatnonzero(is_wanted)
    places = np.append(0, wanted + 1)
    # From the kernels' padded layout to `sums[i, j, channel]`.
    rows = table[:, :, places if depth == 2 else [0]].transpose(2, 1, 3, 0)
    sums = rows.reshape(len(rows), -1, len(table))[:, : len(is_wanted) + 1]
    if depth == 1:
        sums = sums[0, places, None]
    passing = np.stack([sums[1:], sums[0] - sums[1:]], axis=1)
    # A side's gains can cancel, so it counts as empty only if every part of it has no sums.
    splits = np.all(passing.any(axis=(2, 3)), axis=1)
    return wanted[splits], passing[splits].reshape(-1, *sums.shape[1:])


def _with_complement(passed: np.ndarray) -> np.ndarray:
    """From sums over what passes test j on each side, those and the sums over what fails it."""
    return np.stack([passed, passed[:, :1] - passed], axis=2)


@cache
def _hash_factors(width: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64)

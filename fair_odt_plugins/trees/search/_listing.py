"""Every subtree whose price reaches a floor, with those that no rate tells apart listed once.

A subtree's price is the sum of its two sides' prices, less the penalty. So each side may fall
short of its best only by what the other side's best leaves over.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._plan import Branch, Plan
from .._task import UNLIMITED
from ._channels import Channels
from ._lanes import helper, kernel
from ._nodes import Node, table_bytes
from ._subtrees import Subtrees

LIST_BYTES = 160 * 2**20

# A join cannot be interrupted, and this many take about a second.
_MOST_JOINS = 100_000_000


class ListTooLong(Exception):
    """A list would pass the memory cap."""


class Listed(NamedTuple):
    """`sums[i]` is subtree i's channels, then its splits. `plan(i)` has class 1 for accepting."""

    sums: np.ndarray
    price: np.ndarray
    plan: Callable[[int], Plan]


@dataclass(frozen=True)
class Lister:
    channels: Channels
    prices: np.ndarray
    subtrees: Subtrees

    def list(self, mask: np.ndarray, depth: int, budget: int, floor: float) -> Listed:
        """The subtrees on `mask` within `depth` and `budget` splits whose price reaches `floor`."""
        self.subtrees.workers.clock.check()
        width, depth = self.channels.width, min(depth, budget)
        sums = np.zeros((2, width + 1))
        totals = mask.astype(float) @ self.channels.counts
        sums[1, :width] = totals[:width]
        price = sums[:, :width] @ self.prices
        if self.channels.surplus is not None and totals[-1] < 0:
            price[1] = -np.inf
        labels = np.flatnonzero(price >= floor)
        if not depth:
            return Listed(sums[labels], price[labels], lambda i: int(labels[i]))

        floor += self.subtrees.penalty
        sides = self._table_sides if depth <= 2 else self._deep_sides
        tests, starts, parts = sides(mask, depth, budget, floor)
        split, yes, no = self._join(starts, parts, floor, budget)
        joined = np.empty((len(labels) + len(yes), width + 1))
        joined[: len(labels)] = sums[labels]
        np.add(parts.sums[yes], parts.sums[no], out=joined[len(labels) :])
        joined[len(labels) :, width] += 1
        joined_price = parts.price[yes] + parts.price[no] - self.subtrees.penalty
        part_plan = parts.plan

        def plan(i: int) -> Plan:
            if i < len(labels):
                return int(labels[i])
            i -= len(labels)
            return Branch(int(tests[split[i]]), part_plan(yes[i]), part_plan(no[i]))

        return Listed(joined, np.concatenate([price[labels], joined_price]), plan)

    def _table_sides(
        self, mask: np.ndarray, depth: int, budget: int, floor: float
    ) -> tuple[np.ndarray, np.ndarray, Listed]:
        """Tests, where each side's subtrees start, and those subtrees, from the pair table."""
        channels, penalty = self.channels, self.subtrees.penalty
        width, answers = channels.width, self.subtrees.answers
        if 3 * table_bytes(width + 1, answers.shape[1]) > LIST_BYTES:
            raise ListTooLong
        node = Node(answers, channels.entries, mask, reduce=True)
        n = len(node.tests) + 1
        table = node.table(channels.entries).transpose(2, 1, 3, 0)
        table = table.reshape(len(table), -1, table.shape[-1])[:n, :n]
        # passing[side, j] is the part of a side that passes test j; test 0 passes all of it.
        passing = np.stack([table[1:], table[0] - table[1:]], axis=1).reshape(-1, *table.shape[1:])
        passing = passing[:, : n if depth == 2 else 1]
        passed = passing[:, :, :width] @ self.prices
        # price[side, j, 0] accepts what passes j, and price[side, j, 1] accepts the rest.
        price = np.stack([passed, passed[:, :1] - passed], axis=2)
        price[:, 1:] -= penalty
        idle = ~passing.any(axis=2) | (passing == passing[:, :1]).all(axis=2)
        idle[:, 0] = False
        if channels.min_leaf:
            size = passing[:, :, width]
            small = np.minimum(size, size[:, :1] - size) < channels.min_leaf
            small[:, 0] = False
            idle |= small | (size[:, :1] < channels.min_leaf)
        price[idle] = -np.inf
        if channels.surplus is not None:
            surplus = passing[:, :, -1]
            price[np.stack([surplus, surplus[:, :1] - surplus], axis=2) < 0] = -np.inf

        sibling = price.max(axis=(1, 2)).reshape(-1, 2)[:, ::-1].ravel()
        side, second, rest = np.nonzero(price >= (floor - sibling)[:, None, None])
        order = np.lexsort((-price[side, second, rest], side))
        side, second, rest = side[order], second[order], rest[order]
        sums = passing[side, second, :width]
        sums = np.where(rest[:, None], passing[side, 0, :width] - sums, sums)

        def plan(i: int) -> Plan:
            passes = 1 - int(rest[i])
            return Branch(int(tests[second[i] - 1]), passes, 1 - passes) if second[i] else passes

        tests, starts = node.tests, side.searchsorted(np.arange(2 * n - 1))
        sums = np.column_stack([sums, second > 0])
        return tests, starts, Listed(sums, price[side, second, rest], plan)

    def _deep_sides(
        self, mask: np.ndarray, depth: int, budget: int, floor: float
    ) -> tuple[np.ndarray, np.ndarray, Listed]:
        """The same as `_table_sides`, by listing each side in turn."""
        tests, best = self.subtrees.side_values(mask, depth, budget)
        alive = best.sum(axis=1) >= floor
        empty = np.empty((0, self.channels.width + 1))
        sums, prices, plans, orders, size = [empty], [np.empty(0)], [], [], 0
        for test, (yes, no) in zip(tests[alive], best[alive], strict=True):
            for side, sibling in zip(self.subtrees.children(mask, test), (no, yes), strict=True):
                listed = self.list(side, depth - 1, budget - 1, floor - sibling)
                orders.append(np.argsort(-listed.price, kind="stable"))
                sums.append(listed.sums[orders[-1]])
                prices.append(listed.price[orders[-1]])
                plans.append(listed.plan)
                if (size := size + listed.sums.nbytes + 32 * len(listed.sums)) > LIST_BYTES:
                    raise ListTooLong
        starts = np.cumsum([len(price) for price in prices])

        def plan(i: int) -> Plan:
            side = starts.searchsorted(i, "right") - 1
            return plans[side](orders[side][i - starts[side]])

        return tests[alive], starts, Listed(np.concatenate(sums), np.concatenate(prices), plan)

    def _join(self, starts: np.ndarray, parts: Listed, floor: float, budget: int) -> np.ndarray:
        """The test, "yes" part and "no" part of each distinct subtree that reaches `floor`."""
        joins = count_joins(starts, parts.price, floor)
        if joins > _MOST_JOINS:
            raise ListTooLong
        room = min(joins, LIST_BYTES // (parts.sums.shape[1] * 8 + 64))
        # The gain is no part of the key: of two subtrees with equal rates, the better one does.
        # Splits are part of it if they are limited, since the rest of the tree may need them.
        limited = self.channels.task.max_splits < UNLIMITED
        keys = np.ascontiguousarray(parts.sums[:, 1 : None if limited else -1], dtype=np.int64)
        hashes = keys.view(np.uint64) @ _hash_factors(keys.shape[1])
        slots = np.full(1 << int(2 * room + 1).bit_length(), -1, dtype=np.int32)
        found = np.empty((3, room), dtype=np.int32)
        splits = parts.sums[:, -1].astype(np.int64)
        size = join(starts, parts.price, floor, splits, budget - 1, keys, hashes, slots, found)
        if size < 0:
            raise ListTooLong
        return found[:, :size].copy()


def _hash_factors(width: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64)


@kernel
def count_joins(starts: np.ndarray, price: np.ndarray, floor: float) -> int:
    """How many pairs reach `floor`. Each side's parts are sorted, dearest first."""
    total = 0
    for side in range(0, len(starts) - 1, 2):
        end = starts[side + 2]
        for yes in range(starts[side], starts[side + 1]):
            while end > starts[side + 1] and price[yes] + price[end - 1] < floor:
                end -= 1
            total += end - starts[side + 1]
    return total


@helper
def _find_slot(
    yes: int, no: int, keys: np.ndarray, hashes: np.ndarray, slots: np.ndarray, found: np.ndarray
) -> int:
    """The slot of the pair with the same key, or else a free one. Hashes add up as keys do."""
    wanted = hashes[yes] + hashes[no]
    slot = np.int64(wanted >> np.uint64(32)) & (len(slots) - 1)
    while slots[slot] >= 0:
        one, other = found[1, slots[slot]], found[2, slots[slot]]
        same = hashes[one] + hashes[other] == wanted
        for k in range(keys.shape[1] if same else 0):
            same &= keys[one, k] + keys[other, k] == keys[yes, k] + keys[no, k]
        if same:
            break
        slot = (slot + 1) & (len(slots) - 1)
    return int(slot)


@kernel
def join(
    starts: np.ndarray,
    price: np.ndarray,
    floor: float,
    splits: np.ndarray,
    most_splits: int,
    keys: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
    found: np.ndarray,
) -> int:
    """Fill `found` with the dearest pair for each key. Returns their number; -1 if it is full."""
    size = 0
    for side in range(0, len(starts) - 1, 2):
        for yes in range(starts[side], starts[side + 1]):
            for no in range(starts[side + 1], starts[side + 2]):
                if price[yes] + price[no] < floor:
                    break
                if splits[yes] + splits[no] > most_splits:
                    continue
                slot = _find_slot(yes, no, keys, hashes, slots, found)
                place = slots[slot]
                if place < 0:
                    if size == found.shape[1]:
                        return -1
                    place = slots[slot] = size
                    size += 1
                elif price[yes] + price[no] <= price[found[1, place]] + price[found[2, place]]:
                    continue
                found[0, place], found[1, place], found[2, place] = side // 2, yes, no
    return size

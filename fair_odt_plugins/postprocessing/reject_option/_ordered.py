"""The best pick of options, when some must lie below a common level and others above it.

The integer program leaves that out. A branch and bound around it splits on the level wherever the
program's pick breaks it.
"""

import heapq
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from .._bisection import closest_by_bisection
from .._choices import Choices, Found

# Gains closer than this are equal.
_TIE = 1e-12

# The first feasible pick may be this share of the objective's range below the best at its levels.
_FIRST_PICK_TOLERANCE = 1e-3

# Each step toward the closest pick solves integer programs, so it stops at four decimals.
_CLOSEST_PRECISION = 1e-4


class Order(NamedTuple):
    """Two numbers for each option. No picked option may need more than any picked option has."""

    needs: np.ndarray
    has: np.ndarray


def best_in_order(choices: Choices, orders: Sequence[Order]) -> Found:
    """The best feasible pick that keeps the orders, and is found by the deadline."""
    if not orders:
        return choices.best()
    search = _OrderSearch(choices, orders)
    with suppress(TimeoutError):
        if search.run():
            return Found(search.best, True, 0.0)
    return Found(search.best, False, np.inf)


def closest_in_order(choices: Choices, orders: Sequence[Order], start: np.ndarray) -> np.ndarray:
    """The pick that keeps the orders and misses the bounds by least. `start` keeps the orders."""
    if not orders:
        return choices.closest()
    indifferent = replace(choices, gain=np.zeros_like(choices.gain))

    def excess(pick: np.ndarray) -> float:
        return float(choices.problem.excess(choices.accepted(pick)))

    def find_within(allowance: float) -> np.ndarray | None:
        loosened = replace(choices.problem, allowance=allowance)
        return best_in_order(replace(indifferent, problem=loosened), orders).pick

    return closest_by_bisection(start, excess, find_within, _CLOSEST_PRECISION, choices.deadline)


class _OrderSearch:
    """A node is a subset of the options. `best` is the best pick so far, and `value` its gain."""

    def __init__(self, choices: Choices, orders: Sequence[Order]) -> None:
        self.choices = choices
        self.orders = orders
        self.best: np.ndarray | None = None
        self.value = -np.inf
        # A heap of (minus the bound, minus the serial number, the options): among equal bounds,
        # the newest node comes first.
        self._open: list[tuple[float, int, np.ndarray]] = []
        self._serial = count()

    def run(self) -> bool:
        """Search, and say whether that finished. At the deadline it may raise `TimeoutError`."""
        self._add([np.arange(len(self.choices.gain))], bound=np.inf)
        while self._open and -self._open[0][0] > self.value + _TIE:
            self.choices.deadline.check()
            _, _, kept = heapq.heappop(self._open)
            if not self._explore(kept):
                return False
        return True

    def _add(self, nodes: Sequence[np.ndarray], bound: float) -> None:
        for kept in nodes:
            heapq.heappush(self._open, (-bound, -next(self._serial), kept))

    def _explore(self, kept: np.ndarray) -> bool:
        """Prune, split or solve a node. The result is False if time ran out."""
        node = self.choices.only(kept)
        lacks_a_part = len(node.starts) < len(self.choices.starts)
        if lacks_a_part or node.relaxation.bound <= self.value + _TIE:
            return True

        # The relaxation is cheap, so the integer program waits until that keeps the orders.
        likeliest = kept[node.best_by(node.relaxation.weights)]
        halves = self._split(kept, likeliest)
        if halves:
            self._add(halves, node.relaxation.bound)
            return True
        if self.best is None:
            self.best = self._pick_at_levels_of(likeliest)
            self.value = self.choices.total_gain(self.best)

        pick, finished, _ = node.best(above=self.value)
        gain = node.total_gain(pick)
        if gain > self.value:
            halves = self._split(kept, kept[pick])
            if halves:
                self._add(halves, gain)
            else:
                self.best = kept[pick]
                self.value = gain
        return finished

    def _pick_at_levels_of(self, pick: np.ndarray) -> np.ndarray | None:
        """A good feasible pick, early: among options that keep the orders at `pick`'s levels."""
        choices = self.choices
        fits = np.ones(len(choices.gain), dtype=bool)
        for needs, has in self.orders:
            level = needs[pick].max() / 2 + has[pick].min() / 2
            fits &= (needs <= level) & (level <= has)
        kept = np.flatnonzero(fits)
        narrowed = replace(choices.only(kept), deadline=choices.deadline.part(0.5))
        found = narrowed.best(within=_FIRST_PICK_TOLERANCE * np.ptp(choices.gain)).pick
        return None if found is None else kept[found]

    def _split(self, kept: np.ndarray, pick: np.ndarray) -> list[np.ndarray]:
        """If the pick breaks an order: the options that have some level, and that need less."""
        for needs, has in self.orders:
            needed = needs[pick].max()
            available = has[pick].min()
            if needed > available:
                levels = has[kept]
                between = levels[(available < levels) & (levels < needed)]
                level = np.median(between) if len(between) else needed
                return [kept[levels >= level], kept[needs[kept] < level]]
        return []

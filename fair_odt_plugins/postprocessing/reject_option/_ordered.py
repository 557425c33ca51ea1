"""The best pick of options, when some must lie below a common level and others above it.

The integer program leaves that out. A branch and bound around it splits on the level wherever the
program's pick breaks it. Among very many options, it also splits a part's range wherever the
relaxation mixes distant ones, which an integer program over all of them is slow to find out.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._bisection import closest_by_bisection
from .._choices import Choices, Found
from .._column_generation import Relaxation
from .._program import best_options, first_options

# Gains closer than this are equal.
_TIE = 1e-12

# Options of a part that are within so many places are left to the integer program.
_NEAR = 6

# The first feasible pick may be this share of the objective's range below the best at its levels.
_FIRST_PICK_TOLERANCE = 1e-3

# Each step toward the closest pick solves integer programs, so it stops at four decimals.
_CLOSEST_PRECISION = 1e-4


class Order(NamedTuple):
    """Two numbers for each option. No picked option may need more than any picked option has."""

    needs: np.ndarray
    has: np.ndarray


def best_in_order(choices: Choices, orders: Sequence[Order], within: float = 0) -> Found:
    """The best feasible pick that keeps the orders, or one `within` that of it, by the deadline."""
    if not orders and not within:
        return choices.best()
    search = _OrderSearch(choices, orders, within)
    with suppress(TimeoutError):
        if search.run():
            return Found(search.best, True, within)
    return Found(search.best, False, search.first_bound - search.value)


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

    def __init__(self, choices: Choices, orders: Sequence[Order], within: float) -> None:
        self.choices = choices
        self.within = within
        self.first_bound = np.inf
        self.orders = orders
        self.best: np.ndarray | None = None
        self.value = -np.inf
        # Each open node's bound and options, the newest last.
        self._open: list[tuple[float, np.ndarray]] = []

    def run(self) -> bool:
        """Search, and say whether that finished. At the deadline it may raise `TimeoutError`."""
        self._add([np.arange(len(self.choices.gain))], bound=np.inf)
        while self._open:
            # Until there is a pick to prune by, it dives. Then the best bound goes first.
            place = len(self._open) - 1
            if self.best is not None:
                place = max(reversed(range(place + 1)), key=lambda i: self._open[i][0])
            bound, kept = self._open.pop(place)
            if bound <= self._to_beat:
                return True
            self.choices.deadline.check()
            if not self._explore(kept):
                return False
        return True

    @property
    def _to_beat(self) -> float:
        return self.value + self.within + _TIE

    def _add(self, nodes: Sequence[np.ndarray], bound: float) -> None:
        self._open += [(bound, kept) for kept in nodes]

    def _explore(self, kept: np.ndarray) -> bool:
        """Prune, split or solve a node. The result is False if time ran out."""
        starts = first_options(self.choices.part[kept])
        if len(starts) < len(self.choices.starts):
            return True
        relaxation = self.choices.relaxation_of(kept)
        if relaxation.bound <= self._to_beat:
            return True

        if len(kept) == len(self.choices.gain):
            self.first_bound = relaxation.bound
        # The relaxation is cheap, so the integer program waits until that keeps the orders.
        likeliest = kept[best_options(relaxation.weights, starts)]
        halves = self._split(kept, likeliest)
        if not halves and self.within:
            halves = self._split_widest(kept, relaxation)
        if halves:
            self._add(halves, relaxation.bound)
            return True
        if self.within:
            self._try_neighbours(kept[relaxation.weights > 0])
            if relaxation.bound <= self._to_beat:
                return True
        if self.best is None:
            self.best = self._pick_at_levels_of(likeliest)
            self.value = self.choices.total_gain(self.best)

        node = self.choices.only(kept)
        pick, finished, optimality_gap = node.best(within=self.within, above=self.value)
        gain = node.total_gain(pick)
        if gain > self.value:
            halves = self._split(kept, kept[pick])
            if halves:
                self._add(halves, gain + optimality_gap)
            else:
                self.best = kept[pick]
                self.value = gain
        return finished

    def _split_widest(self, kept: np.ndarray, relaxation: Relaxation) -> list[np.ndarray]:
        """Between the two options of a part that the mixture spans, with the heavier half last."""
        weights, reduced_cost, bound, _ = relaxation
        part = self.choices.part[kept]
        used = np.flatnonzero(weights > 0)
        steps = np.where(np.diff(part[used]) == 0, np.diff(kept[used]), 0)
        if steps.max(initial=0) <= _NEAR:
            return []
        first, second = used[steps.argmax() :][:2]
        middle = (kept[first] + kept[second]) // 2
        is_hopeful = bound - reduced_cost > self._to_beat
        is_other = part != part[first]
        halves = [kept <= middle, kept > middle]
        if weights[first] > weights[second]:
            halves.reverse()
        return [kept[is_hopeful & (is_other | half)] for half in halves]

    def _try_neighbours(self, used: np.ndarray) -> None:
        """A mixture of options that are close together has a pick nearby that is nearly as good."""
        choices = self.choices
        near = used[:, None] + np.arange(-_NEAR // 2, _NEAR // 2 + 1)
        near = np.unique(near.clip(0, len(choices.gain) - 1))
        found = choices.only(near).best(within=self.within / 2).pick
        if found is None or self._split(near, near[found]):
            return
        if choices.total_gain(near[found]) > self.value:
            self.best = near[found]
            self.value = choices.total_gain(self.best)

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

"""The best subtree for a set of patterns, when nothing ties it to the rest of the tree.

The kernels solve up to four levels outright. Above them is a depth-first branch and bound.
"""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._bits import distinct_columns, pack_columns
from .._plan import Branch, Plan
from .._task import UNLIMITED
from ._nodes import Entries, LeafRule, Node, Workers, deepest_kernel, table_seconds

_MEMO_BYTES = 256 * 2**20


class Choice(NamedTuple):
    """A subtree's value, its first test if it has one, and the splits that each side may use."""

    value: float
    test: int | None = None
    budgets: tuple[int, int] = (0, 0)


Watch = Callable[[Choice, np.ndarray, np.ndarray], None]
"""Told the best choice so far, some tests, and a bound on the value with each of them first."""


@dataclass
class Subtrees:
    """`gain[pattern, class]` and `entries` are the same weights, for Python and for the kernels.

    A set of patterns is a boolean `mask`. `size` is each pattern's size, as `rule` counts it.
    `surplus` is each pattern's, if `rule` guards a class. `root` is the reduced node of all
    patterns, if the caller has one.
    """

    answers: np.ndarray
    gain: np.ndarray
    entries: Entries
    penalty: float
    size: np.ndarray
    rule: LeafRule
    workers: Workers
    root: Node | None = None
    surplus: np.ndarray | None = None
    _memo: dict[Any, Any] = field(default_factory=dict)
    _memo_bytes: int = 0
    _started: Future | None = None

    def __post_init__(self) -> None:
        self.kernel_depth = deepest_kernel(self.entries, self.answers.shape[1])
        self.everyone = np.ones(len(self.answers), dtype=bool)
        self._by_class = np.ascontiguousarray(self.gain.T)
        self._allows_any_tree = not self.rule.min_leaf and self.surplus is None
        self._most, self._least = self._by_class.max(axis=0), self._by_class.min(axis=0)

    def children(self, mask: np.ndarray, test: int) -> tuple[np.ndarray, np.ndarray]:
        yes = mask & self.answers[:, test]
        return yes, mask ^ yes

    def plan(self, mask: np.ndarray, depth: int, budget: int, lookahead: int = UNLIMITED) -> Plan:
        """The best subtree, or a good one if each test is chosen only `lookahead` levels ahead."""
        return self.follow(
            self.choose(mask, min(depth, lookahead), budget), mask, depth, budget, lookahead
        )

    def follow(
        self, choice: Choice, mask: np.ndarray, depth: int, budget: int, lookahead: int = UNLIMITED
    ) -> Plan:
        """The subtree that starts with a choice."""
        if choice.test is None:
            return int(self._leaves(mask).argmax())
        budgets = choice.budgets
        if lookahead < depth:
            spare = max(0, budget - 1 - sum(budgets))
            budgets = budgets[0] + spare // 2, budgets[1] + spare - spare // 2
        sides = zip(self.children(mask, choice.test), budgets, strict=True)
        return Branch(choice.test, *(self.plan(side, depth - 1, b, lookahead) for side, b in sides))

    def _leaves(self, mask: np.ndarray) -> np.ndarray:
        gains: np.ndarray = np.einsum("kp,p->k", self._by_class, mask)
        if self.surplus is not None and self.surplus[mask].sum() < 0:
            gains[self.rule.guarded] = -np.inf
        return gains

    def choose(
        self,
        mask: np.ndarray,
        depth: int,
        budget: int,
        floor: float = -np.inf,
        watch: Watch | None = None,
    ) -> Choice:
        """The best choice within `budget` splits. If not above `floor`, only a bound on it."""
        leaf = Choice(float(self._leaves(mask).max()))
        if not min(depth, budget):
            return leaf
        ideal = float(np.einsum("p,p", self._most, mask))
        if ideal - self.penalty <= leaf.value:
            return leaf
        if ideal - self.penalty <= floor:
            return Choice(floor)
        if self.penalty:
            # More splits than this would cost more than the leaf's mistakes do.
            depth = min(depth, int(min((ideal - leaf.value) / self.penalty, UNLIMITED)))
        depth = min(depth, budget)
        if depth > self.kernel_depth:
            return self._branch(mask, depth, budget, floor, leaf, watch)

        tests, best = self._solve(mask, depth)
        if not len(tests):
            return leaf
        yes, no, splits = _ways_to_share(best.shape[2], min(budget, 2**depth))
        values = best[:, 0, yes] + best[:, 1, no] - self.penalty * splits
        # The first of equals has the fewest splits, and then the earliest test.
        way, place = divmod(int(values.T.argmax()), len(tests))
        choice = Choice(values[place, way], int(tests[place]), (int(yes[way]), int(no[way])))
        choice = choice if choice.value > leaf.value else leaf
        if watch is not None:
            # With a penalty, `depth` may have been cut. A deeper tree is worse than the leaf.
            watch(choice, tests, np.maximum(values.max(axis=1), leaf.value))
        return choice

    def side_values(
        self, mask: np.ndarray, depth: int, budget: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Tests, and the best value on each of their two sides in a tree of `depth`."""
        if depth <= self.kernel_depth:
            tests, best = self._solve(mask, depth)
            values = best - self.penalty * np.arange(best.shape[2])
            return tests, values[:, :, :budget].max(axis=2)
        tests = self._useful_tests(mask)
        sides = [side for test in tests for side in self.children(mask, test)]
        values = np.array([self.choose(side, depth - 1, budget - 1).value for side in sides])
        return tests, values.reshape(-1, 2)

    def _solve(self, mask: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        key = np.packbits(mask).tobytes(), depth
        if (known := self._memo.get(key)) is None:
            # While the threads work ahead, a node shared out among them would wait its turn.
            busy = self._started is not None and not self._started.done()
            known = self._run_kernels(
                mask, depth, Workers(self.workers.clock) if busy else self.workers
            )
            self._remember(key, known, 2**depth * 8 * self.answers.shape[1])
        return known.result() if isinstance(known, Future) else known

    def _run_kernels(
        self, mask: np.ndarray, depth: int, workers: Workers
    ) -> tuple[np.ndarray, np.ndarray]:
        workers.clock.check()
        node = self.root if mask is self.everyone else None
        node = node or Node(self.answers, self.entries, mask, reduce=depth > 2)
        return node.tests, node.solve(self.entries, depth, self.rule, workers)

    def _solve_ahead(self, mask: np.ndarray, tests: np.ndarray) -> None:
        """Start the larger sides of the next few tests, each in a thread of its own.

        A small node is too quick to share between threads. This only fills the memo, so the
        search takes the same steps with it and without.
        """
        depth, workers = self.kernel_depth, self.workers
        assert workers.pool is not None
        for test in tests[: 2 * workers.count + 1]:
            side = max(self.children(mask, test), key=np.count_nonzero)
            if (key := (np.packbits(side).tobytes(), depth)) not in self._memo:
                self._started = workers.pool.submit(
                    self._run_kernels, side, depth, Workers(workers.clock)
                )
                self._remember(key, self._started, 2**depth * 8 * self.answers.shape[1])

    def _remember(self, key: tuple[Any, ...], result: Any, size: int) -> None:
        self._memo_bytes += len(key[0]) + size + 500
        if self._memo_bytes > _MEMO_BYTES:
            self._memo, self._memo_bytes = {}, 0
        self._memo[key] = result

    def _useful_tests(self, mask: np.ndarray) -> np.ndarray:
        tests = distinct_columns(pack_columns(self.answers[mask]), int(mask.sum()))
        if self.rule.min_leaf:
            yes = self._sum_by_side(self.size * mask, tests)
            tests = tests[yes.min(axis=1) >= self.rule.min_leaf]
        return tests

    def _sum_by_side(self, weight: np.ndarray, tests: np.ndarray) -> np.ndarray:
        yes = np.einsum("p,pt->t", weight, self.answers)[tests]
        return np.column_stack([yes, weight.sum() - yes])

    def _branch(
        self,
        mask: np.ndarray,
        depth: int,
        budget: int,
        floor: float,
        leaf: Choice,
        watch: Watch | None,
    ) -> Choice:
        key = np.packbits(mask).tobytes(), depth, min(budget, 2**depth)
        known, known_floor = self._memo.get(key, (None, np.inf))
        if known is not None and (known.value > known_floor or known_floor <= floor):
            return known

        # A shallower tree is a cheap first incumbent, and its tests' values say where to look.
        best = max(leaf, self.choose(mask, self.kernel_depth, budget), key=lambda c: c.value)
        tests = self._useful_tests(mask)
        promise = np.full(self.answers.shape[1], -np.inf)
        shallow, values = self.side_values(mask, self.kernel_depth, budget)
        promise[shallow] = values.sum(axis=1)
        tests = tests[np.argsort(-promise[tests], kind="stable")]
        ceilings = self._first_ceilings(mask, tests)
        if depth == self.kernel_depth + 1 and self._allows_any_tree:
            self._lower(ceilings, mask, tests, mask, best.value)
        bounds = np.full(len(tests), np.inf)
        shares = _budget_shares(depth, budget)
        seconds = table_seconds(self.entries, len(self.entries.run), len(tests)) * len(tests) ** 2
        works_ahead = self.workers.pool and depth == self.kernel_depth + 1 and seconds < 0.3
        for place, test in enumerate(tests.tolist()):
            if works_ahead:
                hopeful = ceilings[place:].sum(axis=1) > max(floor, best.value) + self.penalty
                self._solve_ahead(mask, tests[place:][hopeful])
            sides = self.children(mask, test)
            for budgets in shares:
                need = max(floor, best.value) + self.penalty
                values = ceilings[place].copy()
                # The larger side has more mistakes, so it more often settles the matter alone.
                larger = int(np.count_nonzero(sides[1]) > np.count_nonzero(sides[0]))
                for side in (larger, 1 - larger):
                    if values.sum() > need:
                        rest = need - values[1 - side]
                        values[side] = self.choose(
                            sides[side], depth - 1, budgets[side], rest
                        ).value
                        if len(shares) == 1 and self._allows_any_tree:
                            self._lower(ceilings, mask, tests, sides[side], values[side])
                        if values[side] <= rest:
                            values[side] = -np.inf
                if values.sum() > need:
                    best = Choice(values.sum() - self.penalty, test, budgets)
            bounds[place] = max(floor, best.value)
            if watch is not None:
                watch(best, tests, np.minimum(bounds, ceilings.sum(axis=1) - self.penalty))
        best = best if best.value > floor else Choice(floor)
        self._remember(key, (best, floor), 0)
        return best

    def _first_ceilings(self, mask: np.ndarray, tests: np.ndarray) -> np.ndarray:
        """Each side is a leaf, or pays for a split and at best gets every pattern right."""
        leaves = np.max([self._sum_by_side(gain * mask, tests) for gain in self._by_class], axis=0)
        return np.maximum(leaves, self._sum_by_side(self._most * mask, tests) - self.penalty)

    def _lower(
        self,
        ceilings: np.ndarray,
        mask: np.ndarray,
        tests: np.ndarray,
        solved: np.ndarray,
        value: float,
    ) -> None:
        """The similarity bound: no tree scores above `value` on the `solved` patterns.

        On another set, a tree scores what it does on `solved`, plus at most the best gain of each
        pattern that is added, less at least the worst gain of each that is taken away. This needs
        the same trees to be allowed on both sets, which a rule for leaves would break.
        """
        change = self._sum_by_side(np.where(solved, self._least, self._most * mask), tests)
        np.minimum(ceilings, value - self._least[solved].sum() + change, out=ceilings)


@cache
def _ways_to_share(width: int, budget: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The splits on the "yes" side, on the "no" side and in all, fewest first."""
    ways = [(yes + no + 1, yes, no) for yes in range(width) for no in range(width)]
    splits, yes, no = np.array(sorted(way for way in ways if way[0] <= budget)).T
    return yes, no, splits


def _budget_shares(depth: int, budget: int) -> list[tuple[int, int]]:
    """The ways to hand a budget down to the two sides that leave none of it idle."""
    most = 2 ** (depth - 1) - 1
    if budget > 2 * most:
        return [(UNLIMITED, UNLIMITED)]
    return [
        (yes, budget - 1 - yes)
        for yes in range(max(0, budget - 1 - most), min(most, budget - 1) + 1)
    ]

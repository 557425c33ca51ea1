"""The best subtree for a set of patterns, when no constraint ties it to the rest of the tree.

The kernels solve up to four levels outright. Above them is a depth-first branch and bound, with
memoization, on the recursion::

    best(rows, depth) = max(best leaf on rows,
                            max over tests of best(yes rows, depth − 1)
                                            + best(no rows, depth − 1) − penalty)
"""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ...columns import distinct_columns, pack_columns
from .._plan import Branch, Plan
from .._task import UNLIMITED, Task, whole_numbers
from ._kernels import LeafRule
from ._nodes import AnswerBits, Entries, Node, deepest_kernel, tree_seconds
from ._side_tables import SideTables, key_of
from ._workers import Workers

# The memo is emptied when it passes this size. Each item also costs some Python objects.
_MEMO_BYTES = 256 * 2**20
_BYTES_PER_MEMO_ITEM = 500

# A node that is solved in less time than this is given one thread, and not shared among them.
_SMALL_NODE_SECONDS = 0.3


class Choice(NamedTuple):
    """A subtree's value, its first test if it has one, and the splits that each side may use."""

    value: float
    test: int | None = None
    budgets: tuple[int, int] = (0, 0)


class _KernelResult(NamedTuple):
    """A node's tests, and `gains[test, answer, k]`: the best gain on that side with k splits."""

    tests: np.ndarray
    gains: np.ndarray


Progress = Callable[[Choice, np.ndarray, np.ndarray], None]
"""Called with the best choice so far, some tests, and an upper bound for each as the root."""


@dataclass
class Subtrees:
    """Finds optimal subtrees for one objective, and remembers what it has solved.

    In its methods, a set of patterns is a boolean `mask`, and a `budget` is the most splits that a
    subtree may have. A subtree's *value* is its gain, less `penalty` for each split.

    Attributes
    ----------
    answers : ndarray of shape (n_patterns, n_tests)
        Whether each pattern passes each test.
    bits : AnswerBits
        The same, for the kernels.
    gain : ndarray of shape (n_patterns, n_classes)
        The gain of giving each class to each pattern.
    entries : Entries
        The same gains for the kernels, and then the sizes and the surplus if `rule` reads them.
    penalty : float
        The cost of a split.
    size : ndarray of shape (n_patterns,)
        Each pattern's size, in the unit of `rule.min_leaf`.
    rule : LeafRule
        Which leaves are allowed.
    workers : Workers
        The clock and the threads.
    root : Node or None
        The reduced node of all patterns, if the caller has one.
    tables : SideTables or None
        Those of `entries` for the sides of the root, if the caller has them.
    surplus : ndarray of shape (n_patterns,) or None
        Each pattern's surplus over the floor on precision, if `rule` guards a class.
    """

    answers: np.ndarray
    bits: AnswerBits
    gain: np.ndarray
    entries: Entries
    penalty: float
    size: np.ndarray
    rule: LeafRule
    workers: Workers
    root: Node | None = None
    tables: SideTables | None = None
    surplus: np.ndarray | None = None

    # By (mask, depth).
    _kernel_memo: dict[tuple[bytes, int], _KernelResult | Future[_KernelResult]] = field(
        default_factory=dict
    )
    # By (mask, depth, budget): a choice, and the cutoff under which it was made.
    _branch_memo: dict[tuple[bytes, int, int], tuple[Choice, float]] = field(default_factory=dict)
    _memo_bytes: int = 0
    _last_prefetch: Future[_KernelResult] | None = None

    def __post_init__(self) -> None:
        # Numba would compile the kernels again for a rule that holds integers.
        self.rule = LeafRule(float(self.rule.min_leaf), float(self.rule.worst), self.rule.guarded)
        self.kernel_depth = deepest_kernel(self.entries, self.answers.shape[1])
        self.everyone = np.ones(len(self.answers), dtype=bool)
        self._gain_by_class = np.ascontiguousarray(self.gain.T)
        self._best_gain = self._gain_by_class.max(axis=0)
        self._worst_gain = self._gain_by_class.min(axis=0)
        self._allows_any_leaf = not self.rule.min_leaf and self.surplus is None

    def children(self, mask: np.ndarray, test: int) -> tuple[np.ndarray, np.ndarray]:
        """The masks of a test's "yes" side and "no" side."""
        yes = mask & self.answers[:, test]
        halves = yes, mask ^ yes
        if self.tables is not None:
            self.tables.note_halves(mask, test, halves)
        return halves

    def plan(self, mask: np.ndarray, depth: int, budget: int, lookahead: int = UNLIMITED) -> Plan:
        """The best subtree, or a good one if each test is chosen only `lookahead` levels ahead."""
        choice = self.choose(mask, min(depth, lookahead), budget)
        return self.follow(choice, mask, depth, budget, lookahead)

    def follow(
        self, choice: Choice, mask: np.ndarray, depth: int, budget: int, lookahead: int = UNLIMITED
    ) -> Plan:
        """The subtree that starts with a choice."""
        if choice.test is None:
            return int(self._leaf_gains(mask).argmax())
        yes_budget, no_budget = choice.budgets
        if lookahead < depth:
            # The choice did not see the deeper levels, so they share the splits that it left.
            unused = max(0, budget - 1 - yes_budget - no_budget)
            yes_budget += unused // 2
            no_budget += unused - unused // 2
        yes, no = self.children(mask, choice.test)
        return Branch(
            choice.test,
            self.plan(yes, depth - 1, yes_budget, lookahead),
            self.plan(no, depth - 1, no_budget, lookahead),
        )

    def choose(
        self,
        mask: np.ndarray,
        depth: int,
        budget: int,
        cutoff: float = -np.inf,
        progress: Progress | None = None,
    ) -> Choice:
        """The first step of the best subtree.

        If no subtree's value is above `cutoff`, the result's value may be only an upper bound.
        """
        leaf = Choice(float(self._leaf_gains(mask).max()))
        if depth == 0 or budget == 0:
            return leaf
        ideal = float(np.einsum("p,p", self._best_gain, mask))
        if ideal - self.penalty <= leaf.value:
            return leaf
        if ideal - self.penalty <= cutoff:
            return Choice(cutoff)
        if self.penalty:
            # More splits than this would cost more than the leaf's mistakes do.
            affordable = int(min((ideal - leaf.value) / self.penalty, UNLIMITED))
            depth = min(depth, affordable)
        depth = min(depth, budget)
        if depth > self.kernel_depth:
            return self._branch_and_bound(mask, depth, budget, cutoff, leaf, progress)
        return self._choose_by_kernels(mask, depth, budget, leaf, progress)

    def side_values(
        self, mask: np.ndarray, depth: int, budget: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Tests, and `values[test, answer]`: the best value on each side, in a tree of `depth`."""
        if depth <= self.kernel_depth:
            tests, gains = self._kernel_result(mask, depth)
            values = gains - self.penalty * np.arange(gains.shape[2])
            return tests, values[:, :, :budget].max(axis=2)
        tests = self._useful_tests(mask)
        sides = [side for test in tests for side in self.children(mask, test)]
        values = np.array([self.choose(side, depth - 1, budget - 1).value for side in sides])
        return tests, values.reshape(-1, 2)

    def _leaf_gains(self, mask: np.ndarray) -> np.ndarray:
        """The gain of a single leaf of each class; minus infinity if the class is not allowed."""
        gains: np.ndarray = np.einsum("kp,p->k", self._gain_by_class, mask)
        if self.surplus is not None and self.surplus[mask].sum() < 0:
            gains[self.rule.guarded] = -np.inf
        return gains

    def _choose_by_kernels(
        self, mask: np.ndarray, depth: int, budget: int, leaf: Choice, progress: Progress | None
    ) -> Choice:
        tests, gains = self._kernel_result(mask, depth)
        if not len(tests):
            return leaf
        yes, no, splits = _split_counts(gains.shape[2], min(budget, 2**depth))
        values = gains[:, 0, yes] + gains[:, 1, no] - self.penalty * splits
        # Ties go to the fewest splits, and then to the earliest test.
        way, position = divmod(int(values.T.argmax()), len(tests))
        best = Choice(values[position, way], int(tests[position]), (int(yes[way]), int(no[way])))
        choice = best if best.value > leaf.value else leaf
        if progress is not None:
            # With a penalty, `depth` may have been cut. A deeper tree is worse than the leaf.
            progress(choice, tests, np.maximum(values.max(axis=1), leaf.value))
        return choice

    def _kernel_result(self, mask: np.ndarray, depth: int) -> _KernelResult:
        key = (key_of(mask), depth)
        known = self._kernel_memo.get(key)
        if known is None:
            # While the threads are prefetching, a node shared out among them would wait its turn.
            is_busy = self._last_prefetch is not None and not self._last_prefetch.done()
            workers = self.workers.serial() if is_busy else self.workers
            known = self._run_kernels(mask, depth, workers)
            self._remember_kernel_result(key, known)
        return known.result() if isinstance(known, Future) else known

    def _run_kernels(self, mask: np.ndarray, depth: int, workers: Workers) -> _KernelResult:
        workers.progress.check()
        if (
            self.tables is not None
            and (gains := self.tables.solve(mask, depth, self.rule)) is not None
        ):
            return _KernelResult(self.tables.tests, gains)
        if mask is self.everyone and self.root is not None:
            node = self.root
        else:
            node = Node(self.bits, self.entries, mask, reduce=depth > 2)
        return _KernelResult(node.tests, node.solve(self.entries, depth, self.rule, workers))

    def _prefetch(self, mask: np.ndarray, tests: np.ndarray) -> None:
        """Start to solve the larger sides of the next few tests, each in a thread of its own.

        This only fills the memo, so the search takes the same steps with it and without.
        """
        workers = self.workers
        assert workers.pool is not None
        for test in tests[: 2 * workers.n_threads + 1]:
            side = max(self.children(mask, test), key=np.count_nonzero)
            key = (key_of(side), self.kernel_depth)
            if key not in self._kernel_memo:
                self._last_prefetch = workers.pool.submit(
                    self._run_kernels, side, self.kernel_depth, workers.serial()
                )
                self._remember_kernel_result(key, self._last_prefetch)

    def _remember_kernel_result(
        self, key: tuple[bytes, int], result: _KernelResult | Future[_KernelResult]
    ) -> None:
        mask_key, depth = key
        gains_bytes = 8 * 2**depth * self.answers.shape[1]
        self._make_room_in_memo(len(mask_key) + gains_bytes)
        self._kernel_memo[key] = result

    def _make_room_in_memo(self, n_bytes: int) -> None:
        self._memo_bytes += n_bytes + _BYTES_PER_MEMO_ITEM
        if self._memo_bytes > _MEMO_BYTES:
            self._kernel_memo = {}
            self._branch_memo = {}
            self._memo_bytes = 0

    def _branch_and_bound(
        self,
        mask: np.ndarray,
        depth: int,
        budget: int,
        cutoff: float,
        leaf: Choice,
        progress: Progress | None,
    ) -> Choice:
        """`_try_every_test`, unless the memo has the answer."""
        mask_key = key_of(mask)
        key = (mask_key, depth, min(budget, 2**depth))
        remembered = self._branch_memo.get(key)
        if remembered is not None:
            known, known_cutoff = remembered
            is_exact = known.value > known_cutoff
            if is_exact or known_cutoff <= cutoff:
                return known

        best = self._try_every_test(mask, depth, budget, cutoff, leaf, progress)
        choice = best if best.value > cutoff else Choice(cutoff)
        self._make_room_in_memo(len(mask_key))
        self._branch_memo[key] = (choice, cutoff)
        return choice

    def _try_every_test(
        self,
        mask: np.ndarray,
        depth: int,
        budget: int,
        cutoff: float,
        leaf: Choice,
        progress: Progress | None,
    ) -> Choice:
        # A shallower tree is a cheap first incumbent.
        shallow = self.choose(mask, self.kernel_depth, budget)
        best = shallow if shallow.value > leaf.value else leaf
        tests = self._tests_by_promise(mask, budget)
        budget_shares = _budget_shares(depth, budget)
        kernels_solve_sides = depth == self.kernel_depth + 1

        side_bounds = self._first_side_bounds(mask, tests)
        tighten = partial(self._apply_similarity_bound, side_bounds, mask, tests)
        if kernels_solve_sides and self._allows_any_leaf:
            tighten(mask, best.value)
        # A side that was solved within only a share of the budget bounds no other side.
        sides_bound_others = len(budget_shares) == 1 and self._allows_any_leaf
        on_solved = tighten if sides_bound_others else None

        prefetches = (
            self.workers.pool is not None
            and kernels_solve_sides
            and tree_seconds(self.entries, len(tests), depth=4) < _SMALL_NODE_SECONDS
        )
        test_bounds = np.full(len(tests), np.inf)
        for position, test in enumerate(tests.tolist()):
            if prefetches:
                to_beat = max(cutoff, best.value) + self.penalty
                is_hopeful = side_bounds[position:].sum(axis=1) > to_beat
                self._prefetch(mask, tests[position:][is_hopeful])
            sides = self.children(mask, test)
            for budgets in budget_shares:
                to_beat = max(cutoff, best.value) + self.penalty
                total = self._solve_sides(
                    sides, depth - 1, budgets, side_bounds[position], to_beat, on_solved
                )
                if total > to_beat:
                    best = Choice(total - self.penalty, test, budgets)
            test_bounds[position] = max(cutoff, best.value)
            if progress is not None:
                from_sides = side_bounds.sum(axis=1) - self.penalty
                progress(best, tests, np.minimum(test_bounds, from_sides))
        return best

    def _solve_sides(
        self,
        sides: tuple[np.ndarray, np.ndarray],
        depth: int,
        budgets: tuple[int, int],
        bounds: np.ndarray,
        to_beat: float,
        on_solved: Callable[[np.ndarray, float], None] | None,
    ) -> float:
        """The sum of the two sides' best values. It is exact only if it is above `to_beat`.

        `bounds` has an upper bound for each side. `on_solved` is given each side that is searched,
        and an upper bound on its value.
        """
        values = bounds.copy()
        # The larger side has more mistakes, so it more often rules out the test by itself.
        larger = int(np.count_nonzero(sides[1]) > np.count_nonzero(sides[0]))
        for side in (larger, 1 - larger):
            if values.sum() <= to_beat:
                break
            side_cutoff = to_beat - values[1 - side]
            values[side] = self.choose(sides[side], depth, budgets[side], side_cutoff).value
            if on_solved is not None:
                on_solved(sides[side], values[side])
            if values[side] <= side_cutoff:
                return -np.inf
        return values.sum()

    def _useful_tests(self, mask: np.ndarray) -> np.ndarray:
        """The tests that split `mask` in distinct ways, and leave enough rows on both sides."""
        tests = distinct_columns(pack_columns(self.answers[mask]), int(mask.sum()))
        if self.rule.min_leaf:
            sizes = self._sum_by_side(self.size * mask, tests)
            tests = tests[sizes.min(axis=1) >= self.rule.min_leaf]
        return tests

    def _tests_by_promise(self, mask: np.ndarray, budget: int) -> np.ndarray:
        """The useful tests, ordered by how well they do as the root of a shallower tree."""
        tests = self._useful_tests(mask)
        promise = np.full(self.answers.shape[1], -np.inf)
        shallow_tests, values = self.side_values(mask, self.kernel_depth, budget)
        promise[shallow_tests] = values.sum(axis=1)
        return tests[np.argsort(-promise[tests], kind="stable")]

    def _sum_by_side(self, weight: np.ndarray, tests: np.ndarray) -> np.ndarray:
        """`sums[test, answer]`: the total of the patterns' `weight` on each side of each test."""
        yes = np.einsum("p,pt->t", weight, self.answers)[tests]
        return np.column_stack([yes, weight.sum() - yes])

    def _first_side_bounds(self, mask: np.ndarray, tests: np.ndarray) -> np.ndarray:
        """Each side is a leaf, or pays for a split and at best gets every pattern right."""
        by_class = [self._sum_by_side(gain * mask, tests) for gain in self._gain_by_class]
        as_leaf = np.max(by_class, axis=0)
        with_splits = self._sum_by_side(self._best_gain * mask, tests) - self.penalty
        return np.maximum(as_leaf, with_splits)

    def _apply_similarity_bound(
        self,
        side_bounds: np.ndarray,
        mask: np.ndarray,
        tests: np.ndarray,
        solved: np.ndarray,
        value: float,
    ) -> None:
        """Lower `side_bounds` in place, given that no tree is above `value` on the set `solved`.

        For any other set of patterns S::

            best(S) <= value + sum(best gain of each pattern in S but not in solved)
                             − sum(worst gain of each pattern in solved but not in S)

        This needs the same trees to be allowed on both sets, which a rule for leaves would break.
        """
        # Take away the worst gain of all of `solved`, and give it back for the part that is in S.
        weight = np.where(solved, self._worst_gain, self._best_gain * mask)
        bounds = value - self._worst_gain[solved].sum() + self._sum_by_side(weight, tests)
        np.minimum(side_bounds, bounds, out=side_bounds)


def leaf_sizes(task: Task) -> tuple[np.ndarray, float]:
    """Each pattern's size and the least size of a leaf, in whole numbers. 0 means no minimum."""
    if not task.min_leaf:
        return task.size, 0.0
    size, unit = whole_numbers(task.size)
    # The factor keeps a rounding error in the division from raising the minimum by a whole unit.
    min_leaf = np.ceil(task.min_leaf / unit * (1 - 1e-12))
    return size, float(min(min_leaf, size.sum()))


@cache
def _split_counts(n_per_side: int, budget: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ways to spend at most `budget` splits, with fewer than `n_per_side` on each side.

    Returns the splits on the "yes" side, on the "no" side and in all, smallest trees first.
    """
    ways = [(yes + no + 1, yes, no) for yes in range(n_per_side) for no in range(n_per_side)]
    splits, yes, no = np.array(sorted(way for way in ways if way[0] <= budget)).T
    return yes, no, splits


def _budget_shares(depth: int, budget: int) -> list[tuple[int, int]]:
    """The ways to hand a budget down to the two sides that leave none of it idle."""
    most_per_side = 2 ** (depth - 1) - 1
    below_root = budget - 1
    if below_root >= 2 * most_per_side:
        return [(UNLIMITED, UNLIMITED)]
    least = max(0, below_root - most_per_side)
    most = min(most_per_side, below_root)
    return [(yes, below_root - yes) for yes in range(least, most + 1)]

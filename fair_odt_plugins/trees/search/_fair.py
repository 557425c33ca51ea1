"""The search under fairness constraints: a Lagrangian bound, and then closing the gap to it.

A feasible tree's value is at most its price plus a constant. So to find every feasible tree above
some value, it is enough to list the trees whose price is that high. The floor is lowered in steps,
and once it meets the best feasible tree, that tree is proved optimal.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ...solvers import Limit, SolverError
from .._clock import Clock, OutOfTime
from .._plan import Branch, Plan
from .._task import Outcome, Task
from ._channels import Channels
from ._growing import Grower
from ._listing import Lister, ListTooLong, count_joins, join
from ._nodes import Workers, compile_kernels, table_seconds
from ._pairing import Boxes, Goal, Pairing, pair_boxes
from ._pricing import Pricing, best_relabelling, price_rounds

# Root tests are searched in fixed batches that share one incumbent, so the result does not depend
# on the number of threads. It also caps how many lists are in memory at once.
_BATCH = 4

# Pricing that takes this long, or lists this long, mean that the proof may not come in time.
_SLOW_SECONDS = 1
_LONG_LISTS = 150_000
_ROUGH_GAPS = (0.05, 0.0095, 0.005)


def search_fair(task: Task, workers: Workers) -> Outcome:
    with workers.clock.paused():
        compile_kernels(np.float64, task.depth)
        _compile()
    outcome = _FairSearch(task, workers).run()
    if outcome.bound == -np.inf:
        plans, complete = _closest(task, workers)
        raise task.infeasible(plans, complete=complete)
    return outcome


@cache
def _compile() -> None:
    """Run the kernels on nothing, which compiles them or loads them from Numba's cache."""
    whole, real = np.zeros(0, dtype=np.int64), np.zeros(0)
    wholes, reals = whole.reshape(0, 0), real.reshape(0, 0)
    count_joins(whole, real, 0.0)
    slots = whole.astype(np.int32)
    join(whole, real, 0.0, whole, 0, wholes, whole.view(np.uint64), slots, slots.reshape(0, 0))
    tree = Boxes(reals, whole, wholes, reals, reals, real)
    pair_boxes(tree, Goal(real, 0.0, wholes, reals), wholes, np.array([2, 0, 0, 0]), 0)


def _closest(task: Task, workers: Workers) -> tuple[list[Plan], bool]:
    """Trees that come ever closer to the bounds, and whether the last is the closest of all."""
    assert task.problem is not None
    problem, plans = task.problem, list[Plan](filter(task.keeps_floor, (0, 1)))
    indifferent = replace(task, gain=np.zeros_like(task.gain), penalty=0.0)
    too_tight, enough = 0.0, min(float(problem.excess(task.accepted(plan))) for plan in plans)
    while enough - too_tight > 1e-7:
        allowance = (too_tight + enough) / 2
        loosened = replace(indifferent, problem=replace(problem, allowance=allowance))
        outcome = _FairSearch(loosened, workers).run()
        if outcome.plan is not None:
            plans.append(outcome.plan)
            enough = float(problem.excess(task.accepted(outcome.plan)))
        elif outcome.bound == -np.inf:
            too_tight = allowance
        else:
            return plans, False
    return plans, True


class _FairSearch:
    """Keeps `plan` and `bound` valid at every moment, so that a limit can stop it anywhere."""

    def __init__(self, task: Task, workers: Workers) -> None:
        self.task, self.workers = task, workers
        self.plan, self.bound = task.first_plan, task.first_bound
        self.value = task.value(self.plan)
        self.known = list[Plan](filter(task.keeps_floor, (0, 1)))
        self.has_grown = False
        self.least_value = -task.penalty * task.most_splits

    @property
    def need(self) -> float:
        """The least value of a tree that would be an improvement."""
        return max(self.value, self.least_value - 2 * self.task.resolution) + self.task.resolution

    @property
    def is_done(self) -> bool:
        return self.bound <= self.need

    def run(self) -> Outcome:
        if not self.task.most_splits:
            self.bound = -np.inf
        stopped_by: Limit = "memory_limit"
        try:
            if not self.is_done:
                self.workers.clock.check()
                self.channels = Channels(self.task)
                if self._pricing_seconds() > _SLOW_SECONDS:
                    self._grow()
                    with suppress(ListTooLong):
                        self._bound_roughly()
                self._close_gap(self._price())
        except OutOfTime:
            stopped_by = "time_limit"
        return Outcome(self.plan, self.value if self.is_done else self.bound, None, stopped_by)

    def _offer(self, plan: Plan | None) -> None:
        if plan is not None:
            plan = self.task.simplified(plan) if self.task.penalty else plan
            if (value := self.task.value(plan)) > self.value and self.task.is_feasible(plan):
                self.plan, self.value = plan, value
        self.workers.clock.show(self.value, self.bound)

    def _pricing_seconds(self) -> float:
        """Roughly: there are a few rounds for each channel."""
        entries, n_tests = self.channels.entries._replace(n_channels=1), self.task.answers.shape[1]
        each = table_seconds(entries, len(entries.run), n_tests) * n_tests ** (self.task.depth - 2)
        return each * self.channels.width

    def _grow(self) -> None:
        """Deepen a level at a time, so that a deep search passes through a shallow one's trees."""
        self.has_grown, self.grower = True, Grower(self.channels, self.workers)
        task = self.task

        def regrow(plan: Plan, depth: int, heights: tuple[int, ...]) -> Plan:
            for height in heights:
                self._offer(grown := self.grower.regrow(plan, depth, height))
                plan = task.best_of(plan, grown) or plan
            return plan

        with suppress(ListTooLong):
            plan, before = task.first_plan or 0, None
            if task.first_plan == task.best_leaf:
                for depth in range(min(2, task.depth), task.depth + 1):
                    plan = regrow(plan, depth, (1, 3))
            while task.depth > 4 and plan != before:
                plan, before = regrow(plan, task.depth, (2, 1)), plan

    def _bound_roughly(self) -> None:
        """Above the kernels' depth, it is far quicker to show that no tree is much better."""
        task, channels = self.task, self.channels
        prices, constant = channels.lagrangian(self.grower.multipliers)
        subtrees, lift = channels.priced(prices, self.workers), constant + channels.noise(prices)
        self.bound = min(self.bound, subtrees.gain.max(axis=1).sum() + lift)
        if task.depth <= subtrees.kernel_depth or self.value <= 0:
            return
        subtrees = channels.priced_roughly(prices, self.workers)
        # Each step finds the nodes of the one before it already solved.
        for floor in (*(self.value * (1 + gap) - lift for gap in _ROUGH_GAPS), -np.inf):
            choice = subtrees.choose(subtrees.everyone, task.depth, task.max_splits, floor)
            self.bound = min(self.bound, max(choice.value, floor) + lift)
            if choice.value > floor:
                best = subtrees.follow(choice, subtrees.everyone, task.depth, task.max_splits)
                self.known.append(plan := channels.in_classes(best))
                self._offer(self.grower.regrow(plan, task.depth, 2))
                return

    def _price(self) -> Pricing:
        best, known = None, self.known + ([self.plan] if isinstance(self.plan, Branch) else [])
        for pricing, plan in price_rounds(self.channels, self.workers, known):
            if best is None or pricing.bound < best.bound:
                best, self.bound = pricing, min(self.bound, pricing.bound)
            self._offer(best_relabelling(self.task, plan))
            if self.is_done:
                break
        assert best is not None
        return best

    def _close_gap(self, pricing: Pricing) -> None:
        if self.is_done:
            return
        task, subtrees = self.task, pricing.subtrees
        tests, best = subtrees.side_values(subtrees.everyone, task.depth, task.max_splits)
        order = np.argsort(-best.sum(axis=1), kind="stable")
        # The threads now take a root test each, so each subtree is solved in one thread.
        subtrees.workers = Workers(self.workers.clock)
        roots = _Roots(self.channels, pricing, tests[order], best[order], self.workers.clock)
        self.bound = min(self.bound, roots.bounds.max(initial=-np.inf))
        margin, listed, floor = max(task.resolution, 2e-4 * task.gain.sum()), 0, np.inf
        while not self.is_done and floor > self.need:
            floor = pricing.bound - margin
            before, listed = listed, 0
            for start in range(0, len(order), _BATCH):
                need, level = self.need, max(floor, self.need)
                batch = roots.worth_searching(slice(start, start + _BATCH), level)
                search = partial(roots.search, level=level, need=need)
                for plan, size in list(self.workers.map(search, batch)):
                    if plan is not None and not task.is_fair(plan):
                        raise SolverError("The sample weights span too wide a range to add up.")
                    self._offer(plan)
                    listed += size
                self.bound = min(self.bound, roots.bounds.max())
                if listed > _LONG_LISTS and not self.has_grown:
                    self._grow()
            # Lists grow like a power of the margin. Aim for a few times the last pass's work.
            margin *= 2 if listed < max(50_000, 1.5 * before) else 1.25


class _Roots:
    """The tests at the root. `bounds` has a bound on the trees not yet seen under each."""

    def __init__(
        self,
        channels: Channels,
        pricing: Pricing,
        tests: np.ndarray,
        best: np.ndarray,
        clock: Clock,
    ) -> None:
        self.task, self.channels, self.subtrees = channels.task, channels, pricing.subtrees
        self.tests, self.best = tests, best
        self.lister = Lister(channels, pricing.prices, pricing.subtrees)
        self.pairing = Pairing(channels, clock)
        self.lift = pricing.constant - self.task.penalty + channels.noise(pricing.prices)
        self.bounds = best.sum(axis=1) + self.lift
        self.too_long_at = np.full(len(tests), -np.inf)

    def worth_searching(self, roots: slice, level: float) -> np.ndarray:
        hopeful = (self.bounds[roots] > level) & (self.too_long_at[roots] < level)
        return roots.start + np.flatnonzero(hopeful)

    def search(self, root: int, level: float, need: float) -> tuple[Plan | None, int]:
        """The best tree worth at least `need`, sure to be found if it is worth `level`.

        Also returns the length of the lists. A root whose lists are too long keeps its bound.
        """
        task, test, best = self.task, int(self.tests[root]), self.best[root]
        depth, budget, floor = task.depth - 1, task.max_splits - 1, level - self.lift
        sides = zip(self.subtrees.children(self.subtrees.everyone, test), best[::-1], strict=True)
        try:
            yes, no = (self.lister.list(s, depth, budget, floor - other) for s, other in sides)
        except ListTooLong:
            self.too_long_at[root] = level
            return None, 0
        needs = need - self.channels.base + task.penalty, need - self.lift, -budget
        pair = self.pairing.best(
            yes, no, needs, task.resolution, best.sum() - floor + task.resolution
        )
        self.bounds[root], size = level, len(yes.price) + len(no.price)
        if pair is None:
            return None, size
        return self.channels.in_classes(Branch(test, yes.plan(pair[0]), no.plan(pair[1]))), size

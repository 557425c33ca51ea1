"""The search under fairness constraints: a Lagrangian bound, and then closing the gap to it.

A feasible tree's value is at most its Lagrangian value plus a constant (see `_channels`). So to
find every feasible tree above some level, it is enough to list the trees whose Lagrangian value is
that high. The level is lowered in steps, and once it meets the best feasible tree, that tree is
proved optimal.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ...solvers import Limit, SolverError
from .._plan import Branch, Plan, depth_of
from .._task import Outcome, Task
from ._channels import Channels
from ._column_generation import Relaxation, generate_columns
from ._growing import Grower
from ._joining import compile_joining
from ._listing import ListTooLong
from ._nodes import MAX_KERNEL_DEPTH, compile_kernels, tree_seconds
from ._pairing import compile_pairing
from ._relabelling import best_relabelling
from ._roots import Roots
from ._sieve import Sieve
from ._workers import Workers

# Root tests are searched in fixed batches that share one incumbent, so the result does not depend
# on the number of threads. It also caps how many lists are in memory at once.
_BATCH = 4

# If column generation is expected to take this long, or a pass lists this many subtrees, the proof
# may not come in time. A good tree is then grown first.
_SLOW_SECONDS = 1
_LONG_LISTS = 300_000

# Each search of a shallower tree may take this share of the time that is left.
_SHALLOW_TIME_SHARE = 0.5

# The relative gaps that a deep search proves on its way. The second is just under 1%.
_ROUGH_GAPS = (0.05, 0.0095, 0.005)

# The first level lies this far below the bound, as a share of all gain.
_FIRST_MARGIN = 2e-4

# Lists grow like a power of that margin, and each pass should do a few times the last one's work.
# So the margin widens quickly only while the lists are short, or are growing slowly.
_QUICK_WIDENING = 2
_SLOW_WIDENING = 1.5
_SHORT_LISTS = 50_000
_SLOW_LIST_GROWTH = 1.5

# How exactly to find the least violation of the constraints, when no tree meets them.
_VIOLATION_TOLERANCE = 1e-7


def search_fair(task: Task, workers: Workers) -> Outcome:
    """The best feasible tree found by the deadline, and an upper bound on every feasible tree.

    Raises `InfeasibleConstraintError` if it proves that there is none.
    """
    with workers.progress.deadline.paused():
        compile_kernels(np.float64, task.depth)
        compile_joining()
        compile_pairing()
    # Every tree that is tried reads a few whole columns.
    task = replace(task, answers=np.asfortranarray(task.answers))
    outcome = _FairSearch(task, workers).run()
    if outcome.bound == -np.inf:
        plans, complete = _closest(task, workers)
        raise task.infeasible(plans, complete=complete)
    return outcome


def _single_leaves(task: Task) -> list[Plan]:
    """The trees without a split that keep the floor on precision, fair or not."""
    return [label for label in (0, 1) if task.keeps_floor(label)]


def _closest(task: Task, workers: Workers) -> tuple[list[Plan], bool]:
    """Trees that come ever closer to the bounds, and whether the last is the closest of all.

    This is a bisection on how far the bounds are loosened.
    """
    problem = task.problem
    assert problem is not None
    plans = _single_leaves(task)
    no_objective = replace(task, gain=np.zeros_like(task.gain), penalty=0.0)
    too_tight = 0.0
    enough = min(float(problem.excess(task.accepted(plan))) for plan in plans)
    while enough - too_tight > _VIOLATION_TOLERANCE:
        allowance = (too_tight + enough) / 2
        loosened = replace(no_objective, problem=replace(problem, allowance=allowance))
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
    """Keeps the incumbent `plan` and the `bound` valid, so that a limit can stop it anywhere.

    Given the channels of a `deeper` search, it supplies that one's `start`, and shows no bound.
    """

    def __init__(self, task: Task, workers: Workers, deeper: Channels | None = None) -> None:
        self.task = task
        self.workers = workers
        self.deeper = deeper
        self.start = task.first_plan
        self.plan = self.start
        self.value = task.value(self.plan)
        self.bound = task.first_bound
        self.first_columns = _single_leaves(task)
        self.has_grown = False
        self.tried: list[np.ndarray] = []
        # Until there is an incumbent, any tree improves. This is below the value of them all.
        self.below_any_tree = -task.penalty * task.most_splits - 2 * task.resolution

    @property
    def target(self) -> float:
        """The least value of a tree that would be an improvement."""
        return max(self.value, self.below_any_tree) + self.task.resolution

    @property
    def is_done(self) -> bool:
        return self.bound <= self.target

    def run(self) -> Outcome:
        if not self.task.most_splits:
            self.bound = -np.inf  # The incumbent is already the best of the single leaves.
        # Unless time runs out, a gap is left only where the lists passed the memory cap.
        stopped_by: Limit = "memory_limit"
        try:
            if not self.is_done:
                self._search()
        except TimeoutError:
            stopped_by = "time_limit"
        bound = self.value if self.is_done else self.bound
        return Outcome(self.plan, bound, stopped_by=stopped_by)

    def _search(self) -> None:
        self.workers.progress.check()
        self.channels = self.deeper or Channels(self.task)
        is_slow = self._column_generation_seconds() > _SLOW_SECONDS
        if is_slow and self.deeper is None:
            self._search_shallower()
        self.channels = self.channels.for_search(self.task, self.workers)
        if is_slow and self.channels.tables is None:
            self._grow()
            with suppress(ListTooLong):
                self._bound_roughly()
        relaxation = self._best_relaxation()
        if not self.is_done:
            self._close_gap(relaxation)

    def _offer(self, plan: Plan | None) -> None:
        """Make `plan` the incumbent, if it is feasible and better."""
        if plan is not None:
            if self.task.penalty:
                plan = self.task.simplified(plan)
            value = self.task.value(plan)
            if value > self.value and self.task.is_feasible(plan):
                self.plan = plan
                self.value = value
        self.workers.progress.best_plan = self.plan
        if self.deeper is None:
            self.workers.progress.show(self.value, self.bound)

    def _column_generation_seconds(self) -> float:
        """A rough estimate, which counts one round for each channel."""
        merged = self.channels.entries._replace(n_channels=1)
        per_round = tree_seconds(merged, self.task.answers.shape[1], self.task.depth)
        return per_round * self.channels.width

    def _search_shallower(self) -> None:
        """Start from the best tree of depth 2, and then 3. Each takes far less than the next."""
        progress = self.workers.progress
        first = max(2, depth_of(self.start or 0) + 1)
        for depth in range(first, min(self.task.depth, MAX_KERNEL_DEPTH)):
            shallower = replace(self.task, depth=depth, start=self.start)
            with progress.allowing(_SHALLOW_TIME_SHARE * progress.deadline.seconds_left):
                self.start = _FairSearch(shallower, self.workers, self.channels).run().plan
            self._offer(self.start)

    def _grow(self) -> None:
        """Deepen the `start` a level at a time."""
        task = self.task
        self.has_grown = True
        self.grower = Grower(self.channels, self.workers)
        with suppress(ListTooLong):
            plan = self.start or 0
            for depth in range(max(2, depth_of(plan) + 1), task.depth + 1):
                plan = self._regrow(plan, depth, heights=(1, 3))
            # The proof of a deep tree is far off, so go on while regrowing still improves it.
            previous = None
            while task.depth > MAX_KERNEL_DEPTH and plan != previous:
                previous = plan
                plan = self._regrow(plan, task.depth, heights=(2, 1))

    def _regrow(self, plan: Plan, depth: int, heights: tuple[int, ...]) -> Plan:
        """Regrow the plan's last levels, for each of `heights` in turn, and keep what improves."""
        for height in heights:
            grown = self.grower.regrow(plan, depth, height)
            self._offer(grown)
            better = self.task.best_of(plan, grown)
            if better is not None:
                plan = better
        return plan

    def _bound_roughly(self) -> None:
        """Lower the bound in steps, using the grower's multipliers.

        Above the kernels' depth, showing that no tree is much better than the incumbent is far
        quicker than finding the best one.
        """
        task = self.task
        channels = self.channels
        coefficients, constant = channels.relax(self.grower.multipliers)
        offset = constant + channels.rounding_margin(coefficients)
        subtrees = channels.subproblem(coefficients, self.workers)
        ideal = subtrees.gain.max(axis=1).sum()
        self.bound = min(self.bound, ideal + offset)
        if task.depth <= subtrees.kernel_depth or self.value <= 0:
            return

        cutoffs = [self.value * (1 + gap) - offset for gap in _ROUGH_GAPS]
        # Each step finds the nodes of the one before it already solved.
        for cutoff in [*cutoffs, -np.inf]:
            choice = subtrees.choose(subtrees.everyone, task.depth, task.max_splits, cutoff)
            self.bound = min(self.bound, max(choice.value, cutoff) + offset)
            if choice.value > cutoff:
                best = subtrees.follow(choice, subtrees.everyone, task.depth, task.max_splits)
                plan = channels.recode(best)
                self.first_columns.append(plan)
                self._offer(self.grower.regrow(plan, task.depth, height=2))
                return

    def _best_relaxation(self) -> Relaxation:
        """Run column generation, and offer a feasible relabelling of each tree that it finds."""
        columns = list(self.first_columns)
        if isinstance(self.plan, Branch):
            columns.append(self.plan)
        best = None
        for relaxation, plan in generate_columns(self.channels, self.workers, columns):
            self.tried.append(relaxation.multipliers)
            if best is None or relaxation.bound < best.bound:
                best = relaxation
                self.bound = min(self.bound, relaxation.bound)
            self._offer(best_relabelling(self.task, plan))
            if self.is_done:
                break
        assert best is not None
        return best

    def _close_gap(self, relaxation: Relaxation) -> None:
        """Search all trees within a margin of the bound, and widen it down to the incumbent."""
        sieve = Sieve(self.channels, relaxation.multipliers, self.tried)
        roots = Roots(self.channels, relaxation, sieve, self.workers.progress)
        self.bound = min(self.bound, roots.bounds.max(initial=-np.inf))
        margin = max(self.task.resolution, _FIRST_MARGIN * self.task.gain.sum())
        level = np.inf
        listed_before = 0
        while not self.is_done and level > self.target:
            level = relaxation.bound - margin
            n_listed = self._search_roots(roots, level)
            is_cheap = n_listed < max(_SHORT_LISTS, _SLOW_LIST_GROWTH * listed_before)
            margin *= _QUICK_WIDENING if is_cheap else _SLOW_WIDENING
            listed_before = n_listed

    def _is_nearly_best(self) -> bool:
        """Whether the incumbent is nearer to the bound than to a single leaf."""
        return self.bound - self.value < self.value - self.task.value(self.task.best_leaf)

    def _search_roots(self, roots: Roots, level: float) -> int:
        """Look for the best feasible tree above `level`. Returns the number of subtrees listed."""
        batch_size = _BATCH * roots.per_search
        n_listed = 0
        for start in range(0, len(roots), batch_size):
            batch_level = max(level, self.target)
            batch = roots.worth_searching(slice(start, start + batch_size), batch_level)
            search = partial(roots.search, level=batch_level, target=self.target)
            for plan, list_length in list(self.workers.map(search, batch)):
                if plan is not None and not self.task.is_fair(plan):
                    raise SolverError("The sample weights span too wide a range to add up.")
                self._offer(plan)
                n_listed += list_length
            self.bound = min(self.bound, roots.bounds.max())
            if n_listed > _LONG_LISTS and not self.has_grown and not self._is_nearly_best():
                self._grow()
        return n_listed

"""A heuristic for good fair trees: keep a tree's top, and choose the subtrees below it afresh.

A *slot* is a place below the top where a subtree hangs. Column generation mixes subtrees of up to
three levels in each slot. The top then takes in the first level of the subtree with the most
weight, and the step repeats. When only stumps are left, a small integer program picks one for each
slot. All limits are on work, and none on time, so the trees are the same on any machine.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...solvers import ModelBuilder, Settings, Solution, solve
from .._plan import Branch, Plan, count_splits, leaf_members
from ._channels import ACCEPT, Channels
from ._column_generation import OBJECTIVE_SCALE, VIOLATION_COST
from ._listing import Lister
from ._workers import Workers

# Column generation ends after so many rounds, or once its gap is this share of all gain.
_MOST_ROUNDS = 12
_CLOSE_ENOUGH = 3e-4

# Each round adds up to this many stumps as columns, and so does the integer program.
_STUMPS_PER_ROUND = 250

# A cutoff that lists every subtree, but for those with a leaf that is forbidden.
_ANY_ALLOWED = -1e90

# HiGHS's options for a good solution soon, with no proof.
_LOW_EFFORT = {
    "mip_max_nodes": 100,
    "mip_pscost_minreliable": 0,
    "mip_allow_restart": False,
    "mip_pool_soft_limit": 1,
}


class _Slot(NamedTuple):
    """The patterns that reach a slot, the most levels that it may hold, and its present subtree."""

    mask: np.ndarray
    depth: int
    plan: Plan


class _Column(NamedTuple):
    """A subtree for the slot with this number. `sums` is as in `SubtreeList`."""

    slot: int
    sums: np.ndarray
    plan: Callable[[], Plan]


class _Stumps:
    """Every subtree of at most one split, for every slot."""

    def __init__(self, lister: Lister, slots: list[_Slot], budget: int) -> None:
        lists = [lister.list(slot.mask, 1, budget, _ANY_ALLOWED) for slot in slots]
        self.columns: list[_Column] = []
        for number, listed in enumerate(lists):
            for i, sums in enumerate(listed.sums):
                self.columns.append(_Column(number, sums, partial(listed.plan, i)))
        self._sums = np.concatenate([listed.sums for listed in lists])
        self._starts = np.cumsum([0, *(len(listed.sums) for listed in lists)])
        self._penalty = lister.subtrees.penalty

    @property
    def leaves(self) -> list[_Column]:
        return [column for column in self.columns if column.sums[-1] == 0]

    def most_promising(self, coefficients: np.ndarray) -> tuple[list[int], float]:
        """The positions of the stumps whose Lagrangian value is nearest to the best in their slot.

        Also returns the sum of those best values.
        """
        lagrangian = self._sums @ np.append(coefficients, -self._penalty)
        best = np.maximum.reduceat(lagrangian, self._starts[:-1])
        shortfall = np.repeat(best, np.diff(self._starts)) - lagrangian
        return np.argsort(shortfall, kind="stable")[:_STUMPS_PER_ROUND].tolist(), best.sum()


class Grower:
    """Regrows trees. It keeps its last Lagrange `multipliers`, to start the next step from them.

    `regrow` takes and returns trees in the task's classes. Elsewhere, leaves accept or reject.
    """

    def __init__(self, channels: Channels, workers: Workers) -> None:
        self.channels = channels
        self.task = channels.task
        self.workers = workers
        self.multipliers = np.zeros(channels.to_rates.shape[1])
        self.total_gain = self.task.gain.sum() + 1  # Never 0, since it is a divisor.
        self.scale = OBJECTIVE_SCALE / self.total_gain

    def regrow(self, plan: Plan, depth: int, height: int) -> Plan | None:
        """A tree of `depth` that differs only in its last `height` levels. It may not be fair."""
        plan = self.channels.recode(plan)
        for levels in range(min(height, depth), 0, -1):
            grown = self._refill_slots(plan, depth, levels)
            if grown is None:
                return None
            plan = grown
        return self.channels.recode(plan)

    def _refill_slots(self, plan: Plan, depth: int, height: int) -> Plan | None:
        """Choose a subtree of at most `height` for each slot below the plan's top levels."""
        everyone = np.ones(len(self.task.answers), dtype=bool)
        slots = list(self._slots(plan, everyone, depth, height))
        splits_in_top = len(slots) - 1
        budget = self.task.max_splits - splits_in_top
        if budget < 0:
            return None

        coefficients, _ = self.channels.relax(self.multipliers)
        subtrees = self.channels.subproblem(coefficients, self.workers)
        stumps = _Stumps(Lister(self.channels, coefficients, subtrees), slots, budget)
        present = [self._column(number, slot, slot.plan) for number, slot in enumerate(slots)]
        first_columns = present + stumps.leaves
        columns, weights = self._generate_columns(first_columns, slots, stumps, height, budget)
        if height == 1:
            assert weights is not None
            in_mixture = [columns[i] for i in np.flatnonzero(weights > 0)]
            coefficients, _ = self.channels.relax(self.multipliers)
            promising, _ = stumps.most_promising(coefficients)
            columns = first_columns + in_mixture + [stumps.columns[i] for i in promising]
            weights = self._solve_integer(columns, len(slots), budget)
        if weights is None:
            return None

        # In ascending order of weight, so that each slot ends up with its heaviest column.
        heaviest = {columns[i].slot: columns[i] for i in np.argsort(weights, kind="stable")}
        chosen = (heaviest[number].plan() for number in range(len(slots)))
        return _graft(plan, depth - height, chosen)

    def _slots(self, plan: Plan, mask: np.ndarray, depth: int, height: int) -> Iterator[_Slot]:
        if isinstance(plan, Branch) and depth > height:
            yes = mask & self.task.answers[:, plan.test]
            yield from self._slots(plan.yes, yes, depth - 1, height)
            yield from self._slots(plan.no, mask ^ yes, depth - 1, height)
        else:
            yield _Slot(mask, min(depth, height), plan)

    def _column(self, number: int, slot: _Slot, plan: Plan) -> _Column:
        leaves = leaf_members(plan, self.task.answers, np.flatnonzero(slot.mask))
        accepting = [rows for label, rows in leaves if label == ACCEPT]
        accepted = np.concatenate(accepting) if accepting else np.empty(0, dtype=np.intp)
        sums = self.channels.weights[accepted].sum(axis=0)[: self.channels.width]
        return _Column(number, np.append(sums, count_splits(plan)), lambda: plan)

    def _generate_columns(
        self,
        first_columns: list[_Column],
        slots: list[_Slot],
        stumps: _Stumps,
        height: int,
        budget: int,
    ) -> tuple[list[_Column], np.ndarray | None]:
        """All the columns after the last round, and their weights in the best mixture."""
        channels = self.channels
        columns = list(first_columns)
        added_stumps: set[int] = set()
        master_value = -np.inf
        for _ in range(_MOST_ROUNDS):
            self.workers.progress.check()
            coefficients, constant = channels.relax(self.multipliers)
            promising, best_lagrangian = stumps.most_promising(coefficients)
            columns += [stumps.columns[i] for i in promising if i not in added_stumps]
            added_stumps.update(promising)
            if height > 1:
                best = self._best_columns(coefficients, slots, budget)
                columns += best
                sums = sum(column.sums for column in best)
                best_lagrangian = sums @ np.append(coefficients, -self.task.penalty)

            # The master problem's value leaves out the base gain.
            bound = best_lagrangian + constant - channels.base_gain
            has_converged = bound <= master_value + _CLOSE_ENOUGH * self.total_gain
            weights, master_value = self._solve_linear(columns, budget)
            if has_converged:
                break
        return columns, weights

    def _best_columns(
        self, coefficients: np.ndarray, slots: list[_Slot], budget: int
    ) -> list[_Column]:
        """For each slot, the subtree with the highest Lagrangian value."""
        subtrees = self.channels.subproblem(coefficients, self.workers)
        return [
            self._column(number, slot, subtrees.plan(slot.mask, slot.depth, budget))
            for number, slot in enumerate(slots)
        ]

    def _solve_linear(self, columns: list[_Column], budget: int) -> tuple[np.ndarray | None, float]:
        """The columns' weights in the best mixture, and its value. Updates the multipliers."""
        model, shares = self._master_problem(columns, budget, integer=False)
        (violation,) = model.add_variables(1, objective=-VIOLATION_COST, upper=np.inf)
        read_multipliers = self.channels.problem.constrain(model, shares, overrun=violation)
        solution = solve(model.build())
        self.multipliers = read_multipliers(solution) / self.scale
        return _weights(solution, len(columns)), solution.bound / self.scale

    def _solve_integer(
        self, columns: list[_Column], n_slots: int, budget: int
    ) -> np.ndarray | None:
        """A weight of 1 for one column in each slot, such that the tree meets the constraints.

        The first columns must be the slots' present subtrees, which are the warm start.
        """
        model, shares = self._master_problem(columns, budget, integer=True)
        self.channels.problem.constrain(model, shares)
        start = np.zeros(len(columns))
        start[:n_slots] = 1
        settings = Settings(
            deadline=self.workers.progress.deadline,
            threads=1,
            start=start,
            resolution=_CLOSE_ENOUGH * OBJECTIVE_SCALE,
            parameters=_LOW_EFFORT,
        )
        return _weights(solve(model.build(), settings), len(columns))

    def _master_problem(
        self, columns: list[_Column], budget: int, *, integer: bool
    ) -> tuple[ModelBuilder, sparse.csr_array]:
        """A model with a weight for each column, still without the fairness constraints.

        Also returns the matrix that takes those weights to the accepted share of each cell.
        """
        sums = np.array([column.sums for column in columns])
        splits = sums[:, -1]
        values = sums[:, 0] - self.task.penalty * splits
        model = ModelBuilder()
        weights = model.add_variables(
            len(columns),
            objective=values * self.scale,
            integer=integer,
            upper=1 if integer else np.inf,
        )
        slots = [column.slot for column in columns]
        sum_by_slot = sparse.csr_array((np.ones(len(columns)), (slots, weights)))
        model.add_rows(sum_by_slot, lower=1, upper=1)
        if budget < 2**self.task.depth:
            model.add_rows(model.pick(weights[None], splits[None]), upper=budget)
        return model, sparse.csr_array((sums[:, :-1] @ self.channels.to_shares).T)


def _weights(solution: Solution, n_columns: int) -> np.ndarray | None:
    """The columns' weights, which are the first variables of a master problem."""
    return None if solution.x is None else solution.x[:n_columns]


def _graft(plan: Plan, levels: int, subtrees: Iterator[Plan]) -> Plan:
    """The plan's top `levels`, over these subtrees, "yes" side first."""
    if isinstance(plan, Branch) and levels:
        yes = _graft(plan.yes, levels - 1, subtrees)
        no = _graft(plan.no, levels - 1, subtrees)
        return Branch(plan.test, yes, no)
    return next(subtrees)

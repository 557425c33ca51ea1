"""Good fair trees, long before a proof: keep a tree's top, and choose what hangs below it afresh.

A linear program mixes subtrees at each place, and its prices find better ones, three levels deep.
The top then takes in a level of those that it leans on most. When only single splits are left, a
small integer program picks one for each place. All limits are on work, and none on time, so the
trees are the same on any machine.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...solvers import ModelBuilder, Settings, solve
from .._plan import Branch, Plan, count_splits, leaf_members
from ._channels import Channels
from ._listing import Lister
from ._nodes import Workers
from ._pricing import OBJECTIVE_SCALE, OVERRUN_COST

_MOST_ROUNDS = 12
_STUMPS = 250

# As a share of the whole gain.
_CLOSE_ENOUGH = 3e-4
_EFFORT = {
    "mip_max_nodes": 100,
    "mip_pscost_minreliable": 0,
    "mip_allow_restart": False,
    "mip_pool_soft_limit": 1,
}


class _Place(NamedTuple):
    """The patterns that reach it, the levels that are left, and its present subtree."""

    mask: np.ndarray
    room: int
    plan: Plan


class _Option(NamedTuple):
    """A subtree for a place. `sums` are as in `Listed`."""

    place: int
    sums: np.ndarray
    plan: Callable[[], Plan]


class Grower:
    """In its own plans, class 1 accepts."""

    def __init__(self, channels: Channels, workers: Workers) -> None:
        self.channels, self.task, self.workers = channels, channels.task, workers
        self.multipliers = np.zeros(channels.to_rates.shape[1])
        self.total = self.task.gain.sum() + 1

    def regrow(self, plan: Plan, depth: int, height: int) -> Plan | None:
        """A tree of `depth` that differs only in its last `height` levels. It may not be fair."""
        grown: Plan | None = self.channels.in_classes(plan)
        for levels in range(min(height, depth), 0, -1):
            if grown is not None:
                grown = self._choose(grown, depth, levels)
        return None if grown is None else self.channels.in_classes(grown)

    def _places(self, plan: Plan, mask: np.ndarray, depth: int, height: int) -> Iterator[_Place]:
        if isinstance(plan, Branch) and depth > height:
            yes = mask & self.task.answers[:, plan.test]
            yield from self._places(plan.yes, yes, depth - 1, height)
            yield from self._places(plan.no, mask ^ yes, depth - 1, height)
        else:
            yield _Place(mask, min(depth, height), plan)

    def _option(self, number: int, place: _Place, plan: Plan) -> _Option:
        leaves = leaf_members(plan, self.task.answers, np.flatnonzero(place.mask))
        accepted = np.concatenate([rows[: len(rows) * label] for label, rows in leaves])
        sums = self.channels.counts[accepted].sum(axis=0)[: self.channels.width]
        return _Option(number, np.append(sums, count_splits(plan)), lambda: plan)

    def _choose(self, plan: Plan, depth: int, height: int) -> Plan | None:
        task, channels = self.task, self.channels
        places = list(self._places(plan, np.ones(len(task.answers), dtype=bool), depth, height))
        if (spare := task.max_splits - len(places) + 1) < 0:
            return None
        prices, constant = channels.lagrangian(self.multipliers)
        subtrees = channels.priced(prices, self.workers)
        lister = Lister(channels, prices, subtrees)
        lists = [lister.list(place.mask, 1, spare, -1e90) for place in places]
        stumps = [
            _Option(number, sums, partial(listed.plan, i))
            for number, listed in enumerate(lists)
            for i, sums in enumerate(listed.sums)
        ]
        present = [self._option(number, place, place.plan) for number, place in enumerate(places)]
        present += [stump for stump in stumps if not stump.sums[-1]]
        starts = np.cumsum([0, *(len(listed.sums) for listed in lists)])
        all_sums, taken = np.concatenate([listed.sums for listed in lists]), set[int]()

        def dearest() -> tuple[list[int], float]:
            """The stumps nearest in price to the best of their place, and the sum of those."""
            price = all_sums @ np.append(prices, -task.penalty)
            best = np.maximum.reduceat(price, starts[:-1])
            short = np.repeat(best, np.diff(starts)) - price
            return np.argsort(short, kind="stable")[:_STUMPS].tolist(), best.sum()

        options, mixed = list(present), -np.inf
        for _ in range(_MOST_ROUNDS):
            self.workers.clock.check()
            near, bound = dearest()
            options += [stumps[i] for i in near if i not in taken]
            taken.update(near)
            if height > 1:
                subtrees = channels.priced(prices, self.workers)
                best = [
                    self._option(number, place, subtrees.plan(place.mask, place.room, spare))
                    for number, place in enumerate(places)
                ]
                options += best
                bound = sum(option.sums for option in best) @ np.append(prices, -task.penalty)
            is_close = bound + constant - channels.base <= mixed + _CLOSE_ENOUGH * self.total
            weights, mixed = self._mix(options, spare, whole=False)
            prices, constant = channels.lagrangian(self.multipliers)
            if is_close:
                break
        if height == 1:
            assert weights is not None
            used = [option for option, weight in zip(options, weights, strict=True) if weight > 0]
            options = present + used + [stumps[i] for i in dearest()[0]]
            weights = self._mix(options, spare, whole=True)[0]
        if weights is None:
            return None
        picks = {options[i].place: options[i] for i in np.argsort(weights, kind="stable")}
        return _graft(plan, depth - height, (picks[i].plan() for i in range(len(places))))

    def _mix(
        self, options: list[_Option], spare: int, *, whole: bool
    ) -> tuple[np.ndarray | None, float]:
        """The weight of each option in the best mix, and its value. The present ones come first."""
        channels, scale = self.channels, OBJECTIVE_SCALE / self.total
        sums, place = np.array([each.sums for each in options]), [each.place for each in options]
        model, value = ModelBuilder(), (sums[:, 0] - self.task.penalty * sums[:, -1]) * scale
        weights = model.add_variables(
            len(sums), objective=value, integer=whole, upper=1 if whole else np.inf
        )
        model.add_rows(sparse.csr_array((np.ones(len(place)), (place, weights))), lower=1, upper=1)
        if spare < 2**self.task.depth:
            model.add_rows(model.pick(weights[None], sums[None, :, -1]), upper=spare)
        overrun = (
            None if whole else model.add_variables(1, objective=-OVERRUN_COST, upper=np.inf)[0]
        )
        shares = sparse.csr_array((sums[:, :-1] @ channels.to_shares).T)
        rate_prices = channels.problem.constrain(model, shares, overrun=overrun)
        if whole:
            settings = Settings(
                deadline=self.workers.clock.deadline,
                threads=1,
                start=(weights <= max(place)) * 1.0,
                resolution=_CLOSE_ENOUGH * OBJECTIVE_SCALE,
                parameters=_EFFORT,
            )
            solution = solve(model.build(), settings)
        else:
            solution = solve(model.build())
            self.multipliers = rate_prices(solution) / scale
        return None if solution.x is None else solution.x[weights], solution.bound / scale


def _graft(plan: Plan, levels: int, subtrees: Iterator[Plan]) -> Plan:
    """The plan's top `levels`, over these subtrees, "yes" side first."""
    if isinstance(plan, Branch) and levels:
        return Branch(plan.test, *(_graft(side, levels - 1, subtrees) for side in plan[1:]))
    return next(subtrees)

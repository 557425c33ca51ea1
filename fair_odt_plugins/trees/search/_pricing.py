"""The best Lagrangian bound on a fair tree, by column generation.

A small linear program mixes the trees found so far. Its duals put a price on each rate, and the
best unconstrained tree at those prices gives both a bound and the next tree for the mix.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...solvers import ModelBuilder, solve
from .._plan import Plan, leaf_members, relabel
from .._task import Task
from ._channels import Channels
from ._nodes import Workers
from ._subtrees import Subtrees

OBJECTIVE_SCALE = 1e4

# In the mix, missing a bound by a thousandth costs as much as the whole objective.
OVERRUN_COST = 1e3 * OBJECTIVE_SCALE
_MOST_FLIPPED = 10


class Pricing(NamedTuple):
    """No feasible tree is worth more than `constant` plus its price in `subtrees`."""

    bound: float
    prices: np.ndarray
    constant: float
    subtrees: Subtrees


def price_rounds(
    channels: Channels, workers: Workers, known: list[Plan]
) -> Iterator[tuple[Pricing, Plan]]:
    """Each round's pricing and its best tree, until more rounds cannot improve the bound.

    The mix starts from the `known` trees, and each round's is added to them.
    """
    task, best = channels.task, np.inf
    shares: list[np.ndarray] = []
    values: list[float] = []
    while True:
        for plan in known[len(values) :]:
            shares.append(channels.problem.shares(task.accepted(plan)).ravel())
            values.append(task.value(plan))
        mixed, multipliers = _best_mix(channels, np.array(values), np.array(shares))
        prices, constant = channels.lagrangian(multipliers)
        subtrees = channels.priced(prices, workers)
        choice = subtrees.choose(subtrees.everyone, task.depth, task.max_splits)
        plan = channels.in_classes(
            subtrees.follow(choice, subtrees.everyone, task.depth, task.max_splits)
        )
        bound = choice.value + constant + channels.noise(prices)
        yield Pricing(bound, prices, constant, subtrees), plan
        best = min(best, bound)
        if plan in known or best <= mixed + 1e-5 * task.gain.sum():
            return
        known.append(plan)


def _best_mix(
    channels: Channels, values: np.ndarray, shares: np.ndarray
) -> tuple[float, np.ndarray]:
    """The value of the best mix of trees that meets the bands, and the price of each rate."""
    scale = OBJECTIVE_SCALE / (channels.task.gain.sum() + np.abs(values).max() + 1)
    model = ModelBuilder()
    weights = model.add_variables(len(values), objective=values * scale, upper=np.inf)
    model.add_rows(model.pick(weights[None]), lower=1, upper=1)
    overrun = model.add_variables(1, objective=-OVERRUN_COST, upper=np.inf)[0]
    rate_prices = channels.problem.constrain(model, sparse.csr_array(shares.T), overrun=overrun)
    solution = solve(model.build())
    return solution.bound / scale, rate_prices(solution) / scale


def best_relabelling(task: Task, plan: Plan) -> Plan | None:
    """The best feasible tree with these splits, trying every labelling of the smallest leaves."""
    assert task.problem is not None and task.cells is not None
    labels, members = zip(*leaf_members(plan, task.answers), strict=True)
    sizes = np.array([len(rows) for rows in members])
    in_leaf = sparse.csr_array(
        (np.ones(sizes.sum()), np.concatenate(members), np.append(0, sizes.cumsum()))
    )
    cells, gain = (in_leaf @ task.cells).toarray(), in_leaf @ task.gain
    free = np.argsort(sizes, kind="stable")[:_MOST_FLIPPED]
    options = np.tile(labels, (2 ** len(free), 1))
    options[:, free] = np.arange(len(options))[:, None] >> np.arange(len(free)) & 1
    if task.floor is not None:
        barred = in_leaf @ task.floor.surplus < 0
        options = options[(options[:, barred] != task.floor.label).all(axis=1)]
    accepted = (options == task.problem.labels.positive) @ cells
    options = options[task.problem.is_met(accepted.reshape(-1, *task.problem.weight.shape))]
    if not len(options):
        return None
    return relabel(plan, iter(options[(options @ (gain[:, 1] - gain[:, 0])).argmax()].tolist()))

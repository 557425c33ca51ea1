"""The best Lagrangian bound on a fair tree, by column generation.

The master problem is a small linear program that mixes the trees found so far. Its dual values are
Lagrange multipliers for the rates. The best unconstrained tree under those multipliers gives both
an upper bound and the next column of the master problem.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...solvers import ModelBuilder, solve
from .._plan import Plan
from ._channels import Channels
from ._subtrees import Subtrees
from ._workers import Workers

OBJECTIVE_SCALE = 1e4
"""A master problem's objective is scaled to about this, far above the solver's tolerances."""

VIOLATION_COST = 1e3 * OBJECTIVE_SCALE
"""A master problem may violate the constraints, so that it has a solution from the first round.

Missing a bound by a thousandth costs as much as the whole objective.
"""

# The rounds end when the bound is this close to the master problem's value, as a share of all gain.
_CONVERGED = 1e-5


class Relaxation(NamedTuple):
    """A Lagrangian relaxation, the `subtrees` that solve it, and the `bound` that it gives.

    No feasible tree is worth more than its Lagrangian value plus `constant`.
    """

    bound: float
    multipliers: np.ndarray
    coefficients: np.ndarray
    constant: float
    subtrees: Subtrees


def generate_columns(
    channels: Channels, workers: Workers, first_columns: list[Plan]
) -> Iterator[tuple[Relaxation, Plan]]:
    """Each round's relaxation and its best tree, until more rounds cannot improve the bound."""
    task = channels.task

    def cell_shares(plan: Plan) -> np.ndarray:
        return channels.problem.shares(task.accepted(plan)).ravel()

    columns = list(first_columns)
    shares = [cell_shares(plan) for plan in columns]
    best_bound = np.inf
    while True:
        values = np.array([task.value(plan) for plan in columns])
        master_value, multipliers = _solve_master(channels, values, np.array(shares))
        coefficients, constant = channels.relax(multipliers)
        subtrees = channels.subproblem(coefficients, workers)
        choice = subtrees.choose(subtrees.everyone, task.depth, task.max_splits)
        best = subtrees.follow(choice, subtrees.everyone, task.depth, task.max_splits)
        plan = channels.recode(best)
        bound = choice.value + constant + channels.rounding_margin(coefficients)
        yield Relaxation(bound, multipliers, coefficients, constant, subtrees), plan

        best_bound = min(best_bound, bound)
        if plan in columns or best_bound <= master_value + _CONVERGED * task.gain.sum():
            return
        columns.append(plan)
        shares.append(cell_shares(plan))


def _solve_master(
    channels: Channels, values: np.ndarray, shares: np.ndarray
) -> tuple[float, np.ndarray]:
    """The value of the best mixture of trees that meets the constraints, and the multipliers.

    Tree i has the value ``values[i]``, and accepts the share ``shares[i, cell]`` of each cell.
    """
    scale = OBJECTIVE_SCALE / (channels.task.gain.sum() + np.abs(values).max() + 1)
    model = ModelBuilder()
    weights = model.add_variables(len(values), objective=values * scale, upper=np.inf)
    model.add_rows(model.pick(weights[None]), lower=1, upper=1)
    (violation,) = model.add_variables(1, objective=-VIOLATION_COST, upper=np.inf)
    read_multipliers = channels.problem.constrain(
        model, sparse.csr_array(shares.T), overrun=violation
    )
    solution = solve(model.build())
    return solution.bound / scale, read_multipliers(solution) / scale

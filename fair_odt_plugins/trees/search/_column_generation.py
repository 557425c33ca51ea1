"""The best Lagrangian bound on a fair tree, by column generation.

The master problem is a small linear program that mixes the trees found so far. Its dual values are
Lagrange multipliers for the rates. The best unconstrained tree under those multipliers gives both
an upper bound and the next column of the master problem.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...problem import Master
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
    scale = OBJECTIVE_SCALE / (task.gain.sum() + task.penalty + 1)
    master = Master(channels.problem, 1, VIOLATION_COST)
    columns = []

    def add(plan: Plan) -> None:
        columns.append(plan)
        column = np.append(channels.problem.shares(task.accepted(plan)), 1)
        master.add(sparse.csc_array(column[:, None]), np.array([task.value(plan) * scale]))

    for plan in first_columns:
        add(plan)
    best_bound = np.inf
    while True:
        mixture = master.solve()
        multipliers = mixture.multipliers / scale
        coefficients, constant = channels.relax(multipliers)
        subtrees = channels.subproblem(coefficients, workers)
        choice = subtrees.choose(subtrees.everyone, task.depth, task.max_splits)
        best = subtrees.follow(choice, subtrees.everyone, task.depth, task.max_splits)
        plan = channels.recode(best)
        bound = choice.value + constant + channels.rounding_margin(coefficients)
        yield Relaxation(bound, multipliers, coefficients, constant, subtrees), plan

        best_bound = min(best_bound, bound)
        if plan in columns or best_bound <= mixture.value / scale + _CONVERGED * task.gain.sum():
            return
        add(plan)

"""The best mixture of very many options, by column generation.

The linear program is solved over a few options. Its Lagrange multipliers then show which other
option of each part would improve it most. Those are added, until none would.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..problem import Problem
from ..solvers import Settings, SolverError, solve
from ..support import Deadline, out_of_time
from ._program import OBJECTIVE_SCALE, MixtureProgram, best_options, first_options, last_options

# On the solver's scale: a smaller improvement is rounding, and so is a smaller miss of the bounds.
_LEAST_IMPROVEMENT = 1e-9
_FEASIBILITY_TOLERANCE = 1e-5


class Relaxation(NamedTuple):
    """A solution of the linear program.

    Attributes
    ----------
    weights : ndarray of shape (options,)
        The weight of each option.
    reduced_cost : ndarray of shape (options,)
        How far each option is below its part's best one, in the Lagrangian.
    bound : float
        No feasible pick gains more than this, less its options' reduced costs. It is minus infinity
        if no mixture is feasible.
    is_optimal : bool
        False if the deadline came first.
    """

    weights: np.ndarray
    reduced_cost: np.ndarray
    bound: float
    is_optimal: bool = True


def best_mixture(
    problem: Problem,
    part: np.ndarray,
    cells: sparse.csr_array,
    gain: np.ndarray,
    deadline: Deadline,
) -> Relaxation:
    """The best feasible mixture by the deadline. If none is found by then, a `TimeoutError`.

    Option i belongs to `part[i]`, accepts the weight `cells[i]`, and adds `gain[i]`.
    """
    deadline.check()
    generation = _ColumnGeneration(problem, part, cells, gain, deadline)

    # The first phase looks for any feasible mixture.
    for relaxation in generation.rounds(None):
        closest = relaxation
    if generation.objective < -_FEASIBILITY_TOLERANCE:
        return closest._replace(bound=-np.inf)

    best = None
    try:
        for relaxation in generation.rounds(gain * generation.scale):
            best = relaxation
    except TimeoutError:
        if best is None:
            raise
        return best._replace(is_optimal=False)
    assert best is not None
    return best


class _ColumnGeneration:
    """The options that are in the program so far, as `columns`, and its latest `objective`."""

    def __init__(
        self,
        problem: Problem,
        part: np.ndarray,
        cells: sparse.csr_array,
        gain: np.ndarray,
        deadline: Deadline,
    ) -> None:
        self.problem = problem
        self.part = part
        self.deadline = deadline
        self.starts = first_options(part)
        self.shares = problem.share_matrix(cells.T).tocsc()
        self.scale = OBJECTIVE_SCALE / problem.objective_range
        self.columns = np.unique([self.starts, last_options(part), best_options(gain, self.starts)])
        self.objective = -np.inf

    def rounds(self, gain: np.ndarray | None) -> Iterator[Relaxation]:
        """Ever better mixtures. Without a `gain`, they miss the bounds by ever less."""
        while True:
            weights, multipliers = self._solve(gain)
            lagrangian = multipliers @ self.shares
            if gain is not None:
                lagrangian += gain
            best = best_options(lagrangian, self.starts)
            best_so_far = np.maximum.reduceat(
                lagrangian[self.columns], self.columns.searchsorted(self.starts)
            )
            improvement = lagrangian[best] - best_so_far
            yield Relaxation(
                weights,
                reduced_cost=(lagrangian[best][self.part] - lagrangian) / self.scale,
                bound=(self.objective + improvement.sum()) / self.scale,
            )
            improves = improvement > _LEAST_IMPROVEMENT
            if not improves.any():
                return
            self.columns = np.union1d(self.columns, best[improves])

    def _solve(self, gain: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Every option's weight and each cell's multiplier, from the program over `columns`."""
        columns = self.columns
        program = MixtureProgram(
            self.problem,
            self.part[columns],
            self.shares[:, columns],
            None if gain is None else gain[columns],
        )
        solution = solve(program.builder.build(), Settings(self.deadline))
        if solution.status == "time_limit" or self.deadline.has_passed:
            raise out_of_time()
        if solution.x is None:
            raise SolverError("HiGHS lost a feasible mixture. Narrow the range of the weights.")
        self.objective = solution.bound
        weights = np.bincount(columns, program.weights(solution), len(self.part))
        return weights, program.multipliers(solution)

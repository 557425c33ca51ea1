"""The master problem of column generation, which stays in the solver while it grows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..solvers import ModelBuilder, SolverError, linear_program
from ..support import NO_DEADLINE, Deadline, out_of_time
from ._problem import Problem


class BestMixture(NamedTuple):
    """Its `value`, each option's weight, and the Lagrange multiplier of each rate."""

    value: float
    weights: np.ndarray
    multipliers: np.ndarray


class Master:
    """With a weight x[i] ≥ 0 for each option i that has been added:

    maximise    gain @ x − overrun_cost × overrun
    subject to  the weights of each part's options sum to 1,
                every band, loosened by overrun, holds at the cells' shares, shares @ x.
    """

    def __init__(self, problem: Problem, n_parts: int, overrun_cost: float) -> None:
        builder = ModelBuilder()
        # These stay at 0. They only show what a cell's share, and a part, adds to each row.
        cells = builder.add_variables(problem.weight.size, upper=0)
        parts = builder.add_variables(n_parts, upper=0)
        self._overrun = builder.add_variables(1, objective=-overrun_cost, upper=np.inf)
        builder.add_rows(builder.pick(parts), lower=1, upper=1)
        shares = builder.pick(cells)
        self._read_multipliers = problem.constrain(builder, shares, overrun=self._overrun[0])
        model = builder.build()
        self._to_rows = model.matrix.tocsc()[:, : len(cells) + n_parts]
        self._program = linear_program(model)
        self._first_option = builder.n_variables
        self._options = np.empty(0, dtype=int)

    def add(self, columns: sparse.csc_array, gain: np.ndarray) -> None:
        """An option's column has its share of each cell, and then a 1 for its own part."""
        self._program.add_variables(gain, self._to_rows @ columns)
        self._options = self._first_option + np.arange(len(self._options) + len(gain))

    def set_gain(self, gain: np.ndarray, *, allows_overrun: bool) -> None:
        self._program.set_objective(self._options, gain)
        self._program.set_upper(self._overrun, np.array([np.inf if allows_overrun else 0.0]))

    def allow(self, is_allowed: np.ndarray) -> None:
        """Give no weight to the other options."""
        self._program.set_upper(self._options, np.where(is_allowed, np.inf, 0))

    def solve(self, deadline: Deadline = NO_DEADLINE) -> BestMixture:
        """It raises a `SolverError` if no mixture is feasible."""
        solution = self._program.solve(deadline)
        if solution.status == "time_limit" or deadline.has_passed:
            raise out_of_time()
        if solution.x is None:
            raise SolverError("HiGHS lost a feasible mixture. Narrow the range of the weights.")
        weights = solution.x[self._options]
        return BestMixture(solution.bound, weights, self._read_multipliers(solution))

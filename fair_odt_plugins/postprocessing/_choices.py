"""The integer program in which each part of a rule takes one of several options."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ..problem import Problem
from ..solvers import Cuts, ModelBuilder, Settings, Solution, SolverError, solve

# The solver cannot be trusted with a smaller share of a cell than this.
_FAINT = 1e-6


@dataclass(frozen=True)
class Choices:
    """Option i belongs to part `owner[i]`, accepts `cells[i]`, and adds `gain[i]` to the objective.

    A *pick* is an array with one option for each part. `owner` is sorted.
    """

    problem: Problem
    owner: np.ndarray
    cells: sparse.csr_array
    gain: np.ndarray

    def accepted(self, pick: np.ndarray) -> np.ndarray:
        return self.cells[pick].sum(axis=0).reshape(-1, 2)

    def is_met(self, pick: np.ndarray) -> bool:
        return bool(self.problem.is_met(self.accepted(pick)))

    @cached_property
    def starts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.owner, prepend=-1))

    def best_by(self, merit: np.ndarray) -> np.ndarray:
        """Each part's first option of the greatest merit."""
        return np.lexsort((-merit, self.owner))[self.starts]

    def best(
        self, deadline: float, known: list[np.ndarray], method: str, within: float = 0
    ) -> tuple[np.ndarray, bool, float]:
        """The best feasible pick, whether the solver finished, and how much more another could add.

        `known` are picks that may be feasible. The solver may stop `within` that of the best.
        """
        free = self.best_by(self.gain)
        if self.is_met(free):
            return free, True, 0.0
        # In units of the smallest step, accuracy is whole, which the solver uses in its proof.
        loss = self.gain[free][self.owner] - self.gain
        scale = 1 / max(loss[loss > 1e-12 * loss.max()].min(initial=1), 1e-7 * loss.max())
        solution = self._solve(-loss * scale, deadline, max(1e-7, within * scale))
        found = [] if solution.x is None else [self._read(solution.x)]
        feasible = [pick for pick in found + known if self.is_met(pick)]
        if not feasible and solution.status == "infeasible":
            x = self._solve(None, deadline).x
            closest = self.accepted(free if x is None else self._read(x))
            raise self.problem.infeasible(closest, method, "Loosen a bound.")
        if not feasible:
            raise TimeoutError(f"{method} found no rule that meets the bounds. Raise time_limit.")
        pick = min(feasible, key=lambda pick: loss[pick].sum())
        lead = loss[pick].sum() + min(0.0, solution.bound / scale)
        if lead < -1e-7 * loss.sum():
            raise SolverError("HiGHS ruled out a rule that fits. Narrow the range of the weights.")
        finished = solution.status == "optimal"
        return pick, finished, 0.0 if finished and not within else max(0.0, float(lead))

    def _read(self, x: np.ndarray) -> np.ndarray:
        return self.best_by(x[: len(self.owner)])

    def _solve(
        self, gain: np.ndarray | None, deadline: float, resolution: float = 1e-7
    ) -> Solution:
        """Without a `gain`, the aim is to miss the bounds by as little as possible."""
        shares = self.problem.share_matrix(self.cells.T)
        # Faint shares are left out and the bounds loosened to match, so no pick is lost.
        faint = shares.copy()
        faint.data[faint.data >= _FAINT] = 0
        allowance = 2 * faint.sum(axis=1).max() + _FAINT * (faint.sum() > 0)
        model = ModelBuilder()
        x = model.add_variables(
            len(self.owner), objective=0 if gain is None else gain, integer=True
        )
        model.add_rows(sparse.csr_array((np.ones(len(x)), (self.owner, x))), lower=1, upper=1)
        overrun = model.add_variables(1, objective=-1e4, upper=2)[0] if gain is None else None
        replace(self.problem, allowance=allowance).constrain(model, shares - faint, overrun=overrun)

        def rule_out_if_unfair(values: np.ndarray) -> Cuts | None:
            if gain is None or self.is_met(pick := self._read(values)):
                return None
            return Cuts(model.pick([pick]), np.array([len(pick) - 1.0]))

        settings = Settings(deadline, separate=rule_out_if_unfair, resolution=resolution)
        return solve(model.build(), settings)

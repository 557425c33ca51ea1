"""The best mixture of very many options, by column generation.

The linear program is solved over a few options. Its Lagrange multipliers then show which other
option of each part would improve it most. Those are added, until none would.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..problem import Master, Problem
from ..solvers import SolverError
from ..support import Deadline
from ._program import OBJECTIVE_SCALE, best_options, first_options, last_options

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


class ColumnGeneration:
    """Option i belongs to `part[i]`, accepts the weight `cells[i]`, and adds `gain[i]`.

    The options that one call brings into the program stay there for the next.
    """

    def __init__(
        self, problem: Problem, part: np.ndarray, cells: sparse.csr_array, gain: np.ndarray
    ) -> None:
        self.part = part
        self.scale = OBJECTIVE_SCALE / problem.objective_range
        self.gain = gain * self.scale
        shares = problem.share_matrix(cells.T)
        membership = sparse.csc_array((np.ones(len(part)), part, np.arange(len(part) + 1)))
        self.columns = sparse.vstack([shares.tocsc(), membership], format="csc")
        self.rates = sparse.csr_array((problem.rate_matrix @ shares).T)
        self.master = Master(problem, part[-1] + 1, overrun_cost=OBJECTIVE_SCALE)
        # The options in the master problem, in its order.
        self.added = np.empty(0, dtype=int)
        self.is_added = np.zeros(len(part), dtype=bool)

    def best_mixture(self, kept: np.ndarray, deadline: Deadline) -> Relaxation:
        """The best feasible mixture of the `kept` options, which are sorted, and of every part.

        If none is found by the deadline, it raises a `TimeoutError`.
        """
        deadline.check()
        part = self.part[kept]
        starts = first_options(part)
        ends = [starts, last_options(part), best_options(self.gain[kept], starts)]
        self._add(kept[np.unique(ends)], self.gain)
        self.master.allow(np.isin(self.added, kept, kind="table"))
        rounds = partial(self._rounds, kept, self.rates[kept], deadline)

        # The options so far often have a feasible mixture. If not, a first phase looks for one.
        with suppress(SolverError):
            return _last(rounds(is_first_phase=False))
        closest = deque(rounds(is_first_phase=True), maxlen=1).pop()
        if closest.bound * self.scale < -_FEASIBILITY_TOLERANCE:
            return closest._replace(bound=-np.inf)
        return _last(rounds(is_first_phase=False))

    def _add(self, options: np.ndarray, gain: np.ndarray) -> None:
        new = options[~self.is_added[options]]
        if len(new):
            self.master.add(self.columns[:, new], gain[new])
            self.added = np.append(self.added, new)
            self.is_added[new] = True

    def _rounds(
        self, kept: np.ndarray, rates: sparse.csr_array, deadline: Deadline, *, is_first_phase: bool
    ) -> Iterator[Relaxation]:
        """Ever better mixtures. In the first phase, they only miss the bounds by ever less."""
        gain = np.broadcast_to(0.0, len(self.part)) if is_first_phase else self.gain
        self.master.set_gain(gain[self.added], allows_overrun=is_first_phase)
        part = self.part[kept]
        starts = first_options(part)
        while True:
            mixture = self.master.solve(deadline)
            lagrangian = gain[kept] + rates @ mixture.multipliers
            best = best_options(lagrangian, starts)
            among_added = np.where(self.is_added[kept], lagrangian, -np.inf)
            improvement = lagrangian[best] - np.maximum.reduceat(among_added, starts)
            weights = np.zeros(len(self.part))
            weights[self.added] = mixture.weights
            yield Relaxation(
                weights=weights[kept],
                reduced_cost=(lagrangian[best][part] - lagrangian) / self.scale,
                bound=(mixture.value + improvement.sum()) / self.scale,
            )
            improves = improvement > _LEAST_IMPROVEMENT
            if not improves.any():
                return
            self._add(kept[best[improves]], gain)


def _last(rounds: Iterator[Relaxation]) -> Relaxation:
    """The last to end by the deadline."""
    last = next(rounds)
    try:
        for relaxation in rounds:
            last = relaxation
    except TimeoutError:
        return last._replace(is_optimal=False)
    return last

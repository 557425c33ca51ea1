"""The one program in which each part of a rule mixes, or picks among, its options.

A *part* is a block, a segment or a leaf. An *option* is one way to decide its rows, such as a
threshold. The objective and the constraints are linear in the options' weights.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse

from ..problem import Problem
from ..solvers import ModelBuilder, Solution

# The objective's range is scaled to this, so that the solver's tolerance is far below one row.
OBJECTIVE_SCALE = 1e4

# Rates lie between 0 and 1, so no bound is missed by this much.
_LARGEST_OVERRUN = 2


class MixtureProgram:
    """With a weight x[i] ≥ 0 for each option i:

        maximise    gain @ x, or without a gain, − overrun
        subject to  the weights of each part's options sum to 1,
                    every band, loosened by overrun, holds at the cells' shares, shares @ x.

    Parameters
    ----------
    problem : Problem
        Its bands are the constraints.
    part : ndarray of shape (options,)
        The part that each option belongs to.
    shares : sparse array of shape (cells, options)
        The share of each cell that each option accepts.
    gain : ndarray of shape (options,) or (cells,), or None
        The objective coefficients. With None, the aim is only to miss the bounds by least.
    by_shares : bool, default=False
        Whether `gain` has a coefficient for each cell's share, and not for each option. The shares
        are then variables of their own, which keeps the bands' rows short.
    integer : bool, default=False
        Whether each part must pick a single option.
    """

    def __init__(
        self,
        problem: Problem,
        part: np.ndarray,
        shares: sparse.csr_array,
        gain: np.ndarray | None,
        *,
        by_shares: bool = False,
        integer: bool = False,
    ) -> None:
        objective = 0.0 if gain is None else gain
        self._problem = problem
        self._part = part
        self.builder = ModelBuilder()
        self._weights = self.builder.add_variables(
            len(part),
            objective=0.0 if by_shares else objective,
            upper=1 if integer else np.inf,
            integer=integer,
        )
        if by_shares:
            shares = self._add_share_variables(shares, objective)
        self.builder.add_rows(self._sum_by_part(np.ones(len(part))), lower=1, upper=1)
        overrun = None
        if gain is None:
            (overrun,) = self.builder.add_variables(
                1, objective=-OBJECTIVE_SCALE, upper=_LARGEST_OVERRUN
            )
        self._rate_multipliers = problem.constrain(self.builder, shares, overrun=overrun)

    def _add_share_variables(
        self, shares: sparse.csr_array, objective: np.ndarray | float
    ) -> sparse.csr_array:
        """Add variables that equal ``shares @ x``, and return the matrix that selects them."""
        variables = self.builder.add_variables(
            shares.shape[0], objective=objective, lower=-np.inf, upper=np.inf
        )
        selection = self.builder.pick(variables)
        self.builder.add_rows(selection, -shares, lower=0, upper=0)
        return selection

    def _sum_by_part(self, coefficients: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((coefficients, (self._part, self._weights)))

    def cap(self, is_capped: np.ndarray, caps: np.ndarray) -> None:
        """Limit the weight that each part puts on the marked options."""
        self.builder.add_rows(self._sum_by_part(is_capped.astype(float)), upper=caps)

    def weights(self, solution: Solution) -> np.ndarray:
        """Each option's weight."""
        assert solution.x is not None
        return solution.x[self._weights]

    def multipliers(self, solution: Solution) -> np.ndarray:
        """The Lagrange multiplier of each cell's share, at a linear program's solution.

        The Lagrangian adds ``multipliers @ shares[:, i]`` to the gain of option i.
        """
        return self._rate_multipliers(solution) @ self._problem.rate_matrix


def part_of_each_option(sizes: list[int]) -> np.ndarray:
    """For parts that have these numbers of options, in order."""
    return np.repeat(np.arange(len(sizes)), sizes)


def first_options(part: np.ndarray) -> np.ndarray:
    """Each part's first option, if `part` is sorted."""
    return np.flatnonzero(np.diff(part, prepend=-1))


def last_options(part: np.ndarray) -> np.ndarray:
    """Each part's last option, if `part` is sorted."""
    return np.flatnonzero(np.diff(part, append=-1))


def best_options(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each part's first option of the greatest value. The parts begin at `starts`."""
    ranges = pairwise([*starts.tolist(), len(values)])
    return starts + [values[start:stop].argmax() for start, stop in ranges]

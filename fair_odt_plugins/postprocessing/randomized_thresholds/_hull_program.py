"""The best point in each block's ROC hull, as a mixture of the hull's vertices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...problem import InfeasibleConstraintError, Problem
from ...solvers import Settings, Solution, SolverError, solve
from ...support import Deadline, out_of_time
from .._curves import Curve
from .._program import OBJECTIVE_SCALE, MixtureProgram, part_of_each_option
from .._steps import accepted_weight
from ._mixtures import Mixture


class HullOptimum(NamedTuple):
    """The best mixtures, and what the linear program says of them, on the scale of `share_gains`.

    Attributes
    ----------
    mixtures : list of Mixture
        One for each block.
    value : float
        Their gain.
    lagrangian : ndarray of shape (blocks, 2)
        The coefficient of each cell's share in the Lagrangian.
    """

    mixtures: list[Mixture]
    value: float
    lagrangian: np.ndarray


def share_gains(problem: Problem) -> np.ndarray:
    """What accepting all of each cell adds to the objective, on the solver's scale."""
    gain = problem.coefficients * problem.weight
    return gain * (OBJECTIVE_SCALE / np.abs(gain).sum())


def best_in_hulls(
    problem: Problem,
    curves: Sequence[Curve],
    vertices: Sequence[Mixture],
    deadline: Deadline,
    caps: np.ndarray | None = None,
) -> HullOptimum:
    """The best feasible mixture of each block's vertices, or the error that says why there is none.

    `caps` bound the weight that each block puts on real thresholds, as against constant decisions.
    """
    deadline.check()
    by_block = list(zip(vertices, curves, strict=True))
    block = part_of_each_option([len(own.cuts) for own in vertices])
    shares = _share_matrix(block, np.hstack([own.points(curve) for own, curve in by_block]))

    def solved(gain: np.ndarray | None) -> tuple[MixtureProgram, Solution]:
        program = MixtureProgram(problem, block, shares, gain, by_shares=True)
        if caps is not None:
            is_real = [(own.cuts > 0) & (own.cuts < curve.last_cut) for own, curve in by_block]
            program.cap(np.concatenate(is_real), caps)
        return program, solve(program.builder.build(), Settings(deadline))

    gains = share_gains(problem)
    try:
        program, solution = solved(gains.ravel())
    except SolverError:
        # HiGHS can fail to prove that a program is just infeasible. The least overrun settles it.
        program, solution = solved(None)
        if solution.x is None or solution.bound >= 0:
            raise
        solution = Solution(solution.solver, "infeasible", None, -np.inf)
    if solution.x is not None:
        return HullOptimum(
            mixtures_of(vertices, program.weights(solution)),
            solution.bound,
            gains + program.multipliers(solution).reshape(-1, 2),
        )
    if solution.status == "time_limit":
        raise out_of_time()

    program, solution = solved(None)
    if solution.x is None:
        raise InfeasibleConstraintError(
            f"Thresholds on these scores cannot meet "
            f"{' and '.join(map(str, problem.constraints))}. Loosen a bound, or raise "
            "time_limit to learn the closest that they reach."
        )
    closest = mixtures_of(vertices, program.weights(solution))
    steps = [mixture.steps(curve) for mixture, curve in zip(closest, curves, strict=True)]
    accepted = accepted_weight(steps, curves)
    raise problem.infeasible(accepted, "Thresholds on these scores", "Loosen a bound.")


def mixtures_of(offered: Sequence[Mixture], weights: np.ndarray) -> list[Mixture]:
    """Each block's mixture, from the weights of all the `offered` cuts, laid end to end."""
    ends = np.cumsum([len(own.cuts) for own in offered])
    by_block = np.split(weights, ends[:-1])
    return [own.weighted(weight) for own, weight in zip(offered, by_block, strict=True)]


def _share_matrix(block: np.ndarray, points: np.ndarray) -> sparse.csr_array:
    """The share of each cell that each vertex accepts, from its block and its two rates."""
    cells = np.concatenate([2 * block, 2 * block + 1])
    vertex = np.tile(np.arange(len(block)), 2)
    return sparse.csr_array((points.ravel(), (cells, vertex)))

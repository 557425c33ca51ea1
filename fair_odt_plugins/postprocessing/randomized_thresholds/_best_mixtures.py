"""The best randomized thresholds on the fitted rows.

A linear program finds the best point in each block's ROC hull. Each point is then reached with as
few randomized decisions as it allows.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ...problem import Problem
from ...solvers import SolverError
from ...support import Deadline
from .._choices import Choices
from .._curves import Curve, Options
from .._program import OBJECTIVE_SCALE
from .._steps import Steps, accepted_weight
from ._hull_program import best_in_hulls, mixtures_of, share_gains
from ._least_random import least_random
from ._mixtures import Mixture, hull_vertices
from ._plain_ties import with_plain_ties

# The steps may miss a bound, or the optimum as a share of the objective's range, by this much.
_SOLVER_ROUNDING = 1e-9


def best_steps(
    problem: Problem, curves: Sequence[Curve], flip: bool, deadline: Deadline
) -> tuple[list[Steps], bool]:
    """The best mixture of thresholds for each block, and whether the search finished.

    The mixtures are checked on the curves.
    """
    if problem.costs is not None:
        found = _best_with_costs(problem, curves, flip, deadline)
        if found is not None:
            return found
        # Costs do not change what is feasible, so the program below raises the right error.

    vertices = [hull_vertices(curve, flip) for curve in curves]
    optimum = best_in_hulls(problem, curves, vertices, deadline)

    # The objective is at its best now. What time is left goes to randomizing less.
    steps = []
    for mixture, curve in zip(optimum.mixtures, curves, strict=True):
        simplest = mixture if deadline.has_passed else least_random(mixture, curve, flip)
        steps.append(simplest.steps(curve))
    if not any(constraint.needs for constraint in problem.constraints):
        steps = with_plain_ties(problem, curves, steps, optimum.lagrangian, deadline)
    finished = not deadline.has_passed

    accepted = accepted_weight(steps, curves)
    shortfall = optimum.value - (share_gains(problem) * problem.shares(accepted)).sum()
    if max(float(problem.excess(accepted)), shortfall / OBJECTIVE_SCALE) > _SOLVER_ROUNDING:
        raise SolverError(
            "The thresholds do not reach on the data what the linear program promised. The "
            "sample weights may span too wide a range."
        )
    return steps, finished


def _best_with_costs(
    problem: Problem, curves: Sequence[Curve], flip: bool, deadline: Deadline
) -> tuple[list[Steps], bool] | None:
    """With costs, a cut inside the hull can be the best, so all are offered. None if infeasible."""
    parts = []
    offered = []
    for block, curve in enumerate(curves):
        cuts = np.arange(curve.last_cut + 1)
        options = curve.options(block, problem, cuts)
        parts.append(_with_flipped(options) if flip else options)
        offered.append(Mixture.unweighted(cuts, flipped_cuts=cuts if flip else None))
    relaxation = Choices.of(problem, parts, deadline).relaxation
    if relaxation.bound == -np.inf:
        return None
    mixtures = mixtures_of(offered, relaxation.weights)
    steps = [mixture.steps(curve) for mixture, curve in zip(mixtures, curves, strict=True)]
    if problem.excess(accepted_weight(steps, curves)) > _SOLVER_ROUNDING:
        raise SolverError("The thresholds miss the bound on the data. Narrow the weights' range.")
    return steps, relaxation.is_optimal


def _with_flipped(options: Options) -> Options:
    """The options, of which the last accepts everybody, and then the opposite of each."""
    cells, gain = options
    everybody = cells[np.full(len(gain), -1)]
    return Options(sparse.vstack([cells, everybody - cells]), np.append(gain, gain[-1] - gain))

"""The linear program for randomized thresholds.

Mixing thresholds reaches exactly the convex hull of a group's ROC curve. A linear program over
the hulls' vertices finds the best point for each group, and each point is then reached with as
few rows left to chance as it allows.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import sparse

from ...problem import ROUNDING, Band, InfeasibleConstraintError, Problem
from ...solvers import ModelBuilder, Settings, Solution, SolverError, solve
from .._choices import Choices
from .._curves import Curve
from .._cut_search import CutSearch, Link
from .._score_rule import Steps, accepted_weight
from .._time_limit import check_deadline, has_passed, out_of_time
from ._mixtures import Mixture, hull_vertices, least_random

# The objective is scaled to about this, so that the solver's tolerance is far below one row.
_OBJECTIVE_SCALE = 1e4
_SOLVER_ROUNDING = 1e-9


def best_steps(
    problem: Problem, curves: Sequence[Curve], flip: bool, deadline: float
) -> tuple[list[Steps], bool]:
    """The best mixture of thresholds for each block, and whether the search finished.

    The mixtures are checked on the curves.
    """
    if problem.costs is not None and (by_stake := _best_by_stake(problem, curves, flip, deadline)):
        return by_stake
    vertices = [hull_vertices(curve, flip) for curve in curves]
    program = HullProgram(problem, curves, vertices)
    solution = program.solve(deadline)
    # The objective is at its best now. What time is left goes to using less chance.
    steps = []
    for mixture, curve in zip(program.mixtures(solution), curves, strict=True):
        simplest = mixture if has_passed(deadline) else least_random(mixture, curve, flip)
        steps.append(simplest.steps(curve))
    if not any(constraint.needs for constraint in problem.constraints):
        _drop_needless_chance(problem, curves, steps, program.prices(solution), deadline)
    finished = not has_passed(deadline)
    accepted = accepted_weight(steps, curves)
    shortfall = solution.bound - (program.gain * problem.shares(accepted)).sum()
    if max(float(problem.excess(accepted)), shortfall / _OBJECTIVE_SCALE) > _SOLVER_ROUNDING:
        raise SolverError(
            "The thresholds do not reach on the data what the linear program promised. The "
            "sample weights may span too wide a range."
        )
    return steps, finished


def _best_by_stake(
    problem: Problem, curves: Sequence[Curve], flip: bool, deadline: float
) -> tuple[list[Steps], bool] | None:
    """With costs, a cut inside the hull can be the best, so every cut is on offer."""
    parts, offers = [], []
    for block, curve in enumerate(curves):
        cuts = np.arange(curve.last_cut + 1)
        cells, gain = curve.options(block, problem, cuts)
        if flip:
            cells = sparse.vstack([cells, cells[np.full(len(cuts), -1)] - cells])
            gain, cuts = np.append(gain, gain[-1] - gain), np.tile(cuts, 2)
        parts.append((cells, gain))
        offers.append(Mixture(cuts, np.arange(len(cuts)) > curve.last_cut, gain))
    choices = Choices.of(problem, parts, deadline)
    if choices.relaxed.bound == -np.inf:
        return None
    each = zip(offers, np.split(choices.relaxed.weights, choices.starts[1:]), curves, strict=True)
    steps = [offer.weighted(weights).steps(curve) for offer, weights, curve in each]
    if problem.excess(accepted_weight(steps, curves)) > _SOLVER_ROUNDING:
        raise SolverError("The thresholds miss the bound on the data. Narrow the weights' range.")
    return steps, choices.relaxed.is_best


def _gain(problem: Problem) -> np.ndarray:
    gain = problem.coefficients * problem.weight
    return gain * (_OBJECTIVE_SCALE / np.abs(gain).sum())


class HullProgram:
    """A weight for each vertex, summing to 1 in each block, and the shares that they give.

    `caps` bound the weight that each block puts on real thresholds, as against constant decisions.
    """

    def __init__(
        self,
        problem: Problem,
        curves: Sequence[Curve],
        vertices: Sequence[Mixture],
        caps: np.ndarray | None = None,
        *,
        closest: bool = False,
    ) -> None:
        self.problem, self.curves, self.vertices, self.caps = problem, curves, vertices, caps
        self.gain = _gain(problem)
        model = ModelBuilder()
        sizes = [len(block.cuts) for block in vertices]
        self.splits = np.cumsum(sizes)
        owner = np.repeat(np.arange(len(sizes)), sizes)
        weights = model.add_variables(len(owner), upper=np.inf)
        self.shares = model.add_variables(
            self.gain.shape, objective=0 if closest else self.gain, lower=-np.inf, upper=np.inf
        )
        points = np.hstack([v.points(curve) for v, curve in zip(vertices, curves, strict=True)])
        cells = np.concatenate([2 * owner, 2 * owner + 1])
        mixing = sparse.csr_array((points.ravel(), (cells, np.tile(weights, 2))))
        shares = model.pick(self.shares.ravel())
        self.share_rows = model.add_rows(shares, -mixing, lower=0, upper=0)
        model.add_rows(sparse.csr_array((np.ones(len(owner)), (owner, weights))), lower=1, upper=1)
        overrun = model.add_variables(1, objective=-1, upper=np.inf)[0] if closest else None
        problem.constrain(model, shares, overrun=overrun)
        if caps is not None:
            pairs = zip(vertices, curves, strict=True)
            is_real = np.concatenate([v.cuts % curve.last_cut > 0 for v, curve in pairs])
            shape = len(sizes), shares.shape[1]
            reliance = sparse.csr_array((is_real.astype(float), (owner, weights)), shape=shape)
            model.add_rows(reliance, upper=caps)
        self.model = model.build()

    def solve(self, deadline: float) -> Solution:
        check_deadline(deadline)
        solution = solve(self.model, Settings(deadline))
        if solution.x is not None:
            return solution
        if solution.status == "time_limit":
            raise out_of_time()
        problem, curves = self.problem, self.curves
        program = HullProgram(problem, curves, self.vertices, self.caps, closest=True)
        nearest = solve(program.model, Settings(deadline))
        if nearest.x is None:
            raise InfeasibleConstraintError(
                f"Thresholds on these scores cannot meet "
                f"{' and '.join(map(str, problem.constraints))}. Loosen a bound, or raise "
                "time_limit to learn the closest that they reach."
            )
        pairs = zip(program.mixtures(nearest), curves, strict=True)
        closest = accepted_weight([mixture.steps(curve) for mixture, curve in pairs], curves)
        raise problem.infeasible(closest, "Thresholds on these scores", "Loosen a bound.")

    def mixtures(self, solution: Solution) -> list[Mixture]:
        assert solution.x is not None
        weights = np.split(solution.x, self.splits)
        return [
            block.weighted(weight) for block, weight in zip(self.vertices, weights, strict=False)
        ]

    def prices(self, solution: Solution) -> np.ndarray:
        """What each share is worth at the optimum, once the constraints are paid for."""
        return solution.duals[self.share_rows].reshape(-1, 2)


def _drop_needless_chance(
    problem: Problem,
    curves: Sequence[Curve],
    steps: list[Steps],
    prices: np.ndarray,
    deadline: float,
) -> None:
    """Where plain thresholds tie with the optimum, put them in `steps`."""
    gain = _gain(problem)
    reached = (gain * problem.shares(accepted_weight(steps, curves))).sum(axis=1)
    for members in problem.blocks.by_stratum():
        if has_passed(deadline):
            return
        if not any(steps[block].chance(curves[block]) for block in members):
            continue
        bands = [band for band in problem.bands if band.blocks[0] in members]
        cuts = _cuts_that_could_tie(members, bands, curves, prices)
        if cuts is None:
            continue
        points = {block: curves[block].shares(cuts[block]) for block in members}
        along = partial(_along, points)
        links = [Link.from_band(band, members[0], along) for band in bands]
        values = [gain[block] @ points[block] for block in members]
        search = CutSearch(values, links, at_least=reached[members].sum() - 1e-8)
        if (plain := search.run(deadline).cuts) is not None:
            for block, choice in zip(members, plain, strict=True):
                steps[block] = Mixture.of([cuts[block][choice]], [1.0]).steps(curves[block])


def _along(points: dict[int, np.ndarray], block: int, terms: np.ndarray) -> np.ndarray:
    return terms @ points[block]


def _cuts_that_could_tie(
    members: np.ndarray, bands: list[Band], curves: Sequence[Curve], prices: np.ndarray
) -> dict[int, np.ndarray] | None:
    """By complementary slackness, only a cut that is best at the optimal prices can be in a tie.

    Every cut of an unpriced block is such a cut, so the priced blocks go first and rule most out.
    """
    found = {}
    lows, highs = np.full(len(bands), -np.inf), np.full(len(bands), np.inf)
    for block in sorted(members, key=lambda block: -np.abs(prices[block]).sum()):
        priced = curves[block].along(prices[block])
        cuts = np.flatnonzero(priced >= priced.max() - 1e-7)
        for i, band in enumerate(bands):
            for side in np.flatnonzero(band.blocks == block):
                rates = band.terms[side] @ curves[block].shares(cuts) + band.offset[side]
                least = band.slope * rates - band.slack - ROUNDING
                fits = (rates >= lows[i]) & (least <= highs[i])
                if not fits.any():
                    return None
                cuts = cuts[fits]
                lows[i], highs[i] = (
                    max(lows[i], least[fits].min()),
                    min(highs[i], rates[fits].max()),
                )
        found[block] = cuts
    return found

"""A guarantee on one rate, by thresholds at ranks that are fixed before their rows are seen.

The k-th highest of n scores, with ties broken at random, accepts a share of the population that is
exactly Beta(k, n + 1 − k). So the probability of a breach follows from the ranks alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from ...problem import ROUNDING, Band, InfeasibleConstraintError, Problem
from ...support import Deadline
from .._bisection import largest_that_holds
from .._curves import Curve
from .._steps import Steps
from ._hull_program import best_in_hulls
from ._mixtures import hull_vertices

# The range of the smallest rate is cut into this many intervals. It reaches so many standard errors
# below and above the mean, and all that lies outside it counts as a breach.
_N_INTERVALS = 200
_ERRORS_BELOW = 5.5
_ERRORS_ABOVE = 4

# A design is found to 1 part in 128 of the way between the safest and the most accurate.
_N_HALVINGS = 7

# The safest design keeps this / √n above a floor, which is at least four standard errors.
_FLOOR_MARGIN = 2

# It stands for a reliance of 0 as a divisor.
_LEAST_RELIANCE = 1e-12


class RankDesign(NamedTuple):
    """Each block accepts with probability `base`, plus `reliance` for the top `rank` of `rows`.

    Its rate in the population is then base + reliance × Beta(rank, rows + 1 − rank).
    """

    base: np.ndarray
    reliance: np.ndarray
    rank: np.ndarray
    rows: np.ndarray


def by_order_statistics(
    problem: Problem,
    choosing: Sequence[Curve],
    unseen: Sequence[Curve],
    risk: float,
    rng: np.random.Generator,
    deadline: Deadline,
) -> list[Steps]:
    """Until the design is fixed, only the number of the `unseen` rows is read."""
    # Whether the negatives, and the positives, are in the rate's denominator.
    counted = problem.bands[0].rate.labels[0].astype(float)
    rows = np.array([counted @ curve.weight for curve in unseen]).round()
    design = _Designer(problem, choosing, counted, rows, risk, deadline).best()
    by_block = zip(unseen, design.base, design.reliance, design.rank, strict=True)
    return [
        _steps(curve, counted, base, reliance, rank, rng)
        for curve, base, reliance, rank in by_block
    ]


class _Designer:
    """Finds an accurate design whose risk is small enough, from the choosing rows' curves."""

    def __init__(
        self,
        problem: Problem,
        curves: Sequence[Curve],
        counted: np.ndarray,
        rows: np.ndarray,
        risk: float,
        deadline: Deadline,
    ) -> None:
        self.problem = problem
        self.curves = curves
        self.counted = counted
        self.rows = rows
        self.risk = risk
        self.deadline = deadline
        self.vertices = [hull_vertices(curve, flip=False) for curve in curves]

    def best(self) -> RankDesign:
        as_asked = replace(self.problem, weight=np.array([curve.weight for curve in self.curves]))
        # The safest targets have exact parity, and keep well above each floor.
        floor_margin = _FLOOR_MARGIN / np.sqrt(self.rows.min() + 1)
        strictest = as_asked.under(
            constraint.tightened(1 if constraint.compares_groups else floor_margin)
            for constraint in as_asked.constraints
        )
        safest, _ = self._targets(strictest)
        full = np.ones(len(self.rows))
        if self._is_safe(self._design(safest, full)):
            # There is slack left, so the groups move apart toward the plain optimum.
            optimum, _ = self._targets(as_asked)
            apart = optimum - safest
            design = self._furthest(lambda step: self._design(safest + step * apart, full))
        else:
            design = self._with_less_reliance(strictest, safest)
        if not self._is_safe(design):
            raise InfeasibleConstraintError("No choice of ranks is safe.")
        return design

    def _with_less_reliance(self, strictest: Problem, targets: np.ndarray) -> RankDesign:
        """The groups rely less on their scores, the smallest ones first."""
        fewest_rows = self.rows.min(initial=np.inf, where=self.rows > 0)

        def caps(step: float) -> np.ndarray:
            # A rate's standard error is in proportion to reliance / √rows.
            return np.minimum(1, step**2 * np.sqrt(self.rows / fewest_rows))

        first = self._furthest(
            lambda step: self._design(targets, caps(step), targets * (1 - caps(step)))
        )
        # Under those caps, other targets may be better.
        capped_targets, base = self._targets(strictest, first.reliance)
        return self._furthest(lambda step: self._design(capped_targets, caps(step), base))

    def _targets(
        self, problem: Problem, caps: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each block's best share accepted, and the part of it that comes from accepting all."""
        optimum = best_in_hulls(problem, self.curves, self.vertices, self.deadline, caps)
        shares = []
        bases = []
        for mixture, curve in zip(optimum.mixtures, self.curves, strict=True):
            accepted = self.counted @ curve.accepted[:, mixture.cuts] @ mixture.weights
            shares.append(accepted / (self.counted @ curve.weight))
            bases.append(mixture.weights[mixture.cuts == curve.last_cut].sum())
        return np.clip(shares, 0, 1), np.clip(bases, 0, 1)

    def _design(
        self, target: np.ndarray, reliance: np.ndarray, base: np.ndarray | float = 0
    ) -> RankDesign:
        """The ranks at which base + reliance × rank / (rows + 1) comes nearest to `target`."""
        n_ranks = self.rows + 1
        base = np.clip(base, np.maximum(0, target - reliance), np.minimum(target, 1 - reliance))
        top_share = (target - base) / np.maximum(reliance, _LEAST_RELIANCE)
        rank = (top_share * n_ranks).round().clip(0, n_ranks)
        # The base takes up what rounding the rank has left, as far as it can.
        base = np.where(base > 0, target - reliance * rank / n_ranks, 0).clip(0, 1 - reliance)
        return RankDesign(base, reliance, rank, self.rows)

    def _is_safe(self, design: RankDesign) -> bool:
        self.deadline.check()
        return sum(risk_of_breach(band, design) for band in self.problem.bands) <= self.risk

    def _furthest(self, design_at: Callable[[float], RankDesign]) -> RankDesign:
        """The safe design that is furthest from 0 toward 1."""
        step = largest_that_holds(lambda step: self._is_safe(design_at(step)), 1, _N_HALVINGS)
        return design_at(step)


def risk_of_breach(band: Band, design: RankDesign) -> float:
    """An upper bound on the probability that the band is broken in the population.

    The band surely holds if the smallest low rate is in an interval [a, b], and every high rate is
    below (a + slack) / slope. The blocks are independent, so each interval's probability is a
    difference of two products, and the intervals' probabilities add up.
    """
    base, reliance, rank, rows = (values[band.blocks, None] for values in design)
    if band.terms.min() < 0:
        # The rate is a share of those who are rejected.
        base = 1 - base - reliance
        rank = rows + 1 - rank
    top_share = rank / (rows + 1)
    mean = base + reliance * top_share
    error = reliance * np.sqrt(top_share * (1 - top_share) / (rows + 2))

    def below(limits: np.ndarray) -> np.ndarray:
        """The probability that each side's rate is below each limit."""
        scaled = np.clip((limits - base) / np.maximum(reliance, _LEAST_RELIANCE), 0, 1)
        by_beta = betainc(np.maximum(rank, 1), np.maximum(rows + 1 - rank, 1), scaled)
        return np.where(error > 0, by_beta, mean < limits)

    if not band.slope:
        floor = -band.slack - ROUNDING
        return float(1 - (1 - below(np.array([floor]))).prod())

    side = np.arange(len(mean))[:, None]
    is_low = np.isin(side, band.low)
    is_high = np.isin(side, band.high)
    start = (mean - _ERRORS_BELOW * error)[is_low].min()
    stop = (mean + _ERRORS_ABOVE * error)[is_low].min()
    edges = np.linspace(max(start, 0) - ROUNDING / 4, stop + ROUNDING / 4, _N_INTERVALS + 1)
    ceilings = (edges[:-1] + band.slack + ROUNDING) / band.slope
    below_ceiling = np.where(is_high, below(ceilings), 1)
    below_edge = below(edges) * is_low
    all_above_start = np.maximum(below_ceiling - below_edge[:, :-1], 0).prod(axis=0)
    all_above_end = np.maximum(below_ceiling - below_edge[:, 1:], 0).prod(axis=0)
    return float(1 - (all_above_start - all_above_end).sum())


def _steps(
    curve: Curve,
    counted: np.ndarray,
    base: float,
    reliance: float,
    rank: float,
    rng: np.random.Generator,
) -> Steps:
    """One block's steps, with a threshold at that rank of its unseen rows."""
    counts = (counted @ curve.accepted).round()
    if not reliance or rank <= 0:
        return Steps((), (float(min(1, base)),))
    if rank > counts[-1]:
        return Steps((), (float(min(1, base + reliance)),))
    cut = counts.searchsorted(rank)
    # Each row that ties at this score has a uniform draw. That of the k-th highest row is a Beta
    # variable, and is the probability with which the score is accepted.
    tie = rng.beta(rank - counts[cut - 1], counts[cut] + 1 - rank)
    score = float(curve.lowest[cut - 1])
    probabilities = np.minimum(base + reliance * np.array([0, tie, 1]), 1)
    return Steps((score, float(np.nextafter(score, np.inf))), tuple(probabilities.tolist()))

"""A guarantee on one rate, by thresholds at ranks that are fixed before their rows are seen.

The k-th highest of n scores, with ties broken at random, accepts a share of the population that is
exactly Beta(k, n + 1 - k). So the chance of a breach can be worked out from the ranks alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from ...problem import ROUNDING, Band, InfeasibleConstraintError, Problem
from .._curves import Curve
from .._score_rule import Steps
from .._time_limit import check_deadline
from ._best_mixtures import HullProgram
from ._mixtures import hull_vertices

_GRID = 200


class _Plan(NamedTuple):
    """Each block accepts with probability `base`, plus `reliance` for the top `rank` of `rows`."""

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
    deadline: float,
) -> list[Steps]:
    """Until the plan is made, only the number of the `unseen` rows is read."""
    among = problem.bands[0].rate.labels[0] * 1.0
    rows = np.array([among @ curve.weight for curve in unseen]).round()
    first = replace(problem, weight=np.array([curve.weight for curve in choosing]))
    vertices = [hull_vertices(curve, flip=False) for curve in choosing]

    def targets(asked: Problem, caps: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each block's best share accepted, and the part of it that comes from accepting all."""
        program, found = HullProgram(asked, choosing, vertices, caps), []
        for mix, curve in zip(program.mixtures(program.solve(deadline)), choosing, strict=True):
            accepted = among @ curve.accepted[:, mix.cuts] @ mix.weights / (among @ curve.weight)
            found.append((accepted, mix.weights[mix.cuts == curve.last_cut].sum()))
        shares, bases = np.clip(found, 0, 1).T
        return shares, bases

    def plan(share: np.ndarray, reliance: np.ndarray, base: np.ndarray | float = 0) -> _Plan:
        base = np.clip(base, np.maximum(0, share - reliance), np.minimum(share, 1 - reliance))
        rank = ((share - base) / np.maximum(reliance, 1e-12) * (rows + 1)).round().clip(0, rows + 1)
        # The base takes up what rounding the rank has left, as far as it can.
        base = np.where(base > 0, share - reliance * rank / (rows + 1), 0).clip(0, 1 - reliance)
        return _Plan(base, reliance, rank, rows)

    def is_safe(candidate: _Plan) -> bool:
        check_deadline(deadline)
        return sum(_risk(band, candidate) for band in problem.bands) <= risk

    floor_margin = 2 / np.sqrt(rows.min() + 1)
    tight = [c.tightened(1 if c.compares_groups else floor_margin) for c in problem.constraints]
    together, full = replace(first, constraints=tuple(tight)), np.ones(len(rows))
    level = targets(together)[0]
    if is_safe(plan(level, full)):
        # There is room to spare, so the groups move apart toward the plain optimum.
        apart = targets(first)[0] - level
        chosen = _furthest(lambda step: plan(level + step * apart, full), is_safe)
    else:
        # The groups rely less on their scores, the smallest ones first.
        def caps(step: float) -> np.ndarray:
            return np.minimum(1, step**2 * np.sqrt(rows / rows.min(initial=np.inf, where=rows > 0)))

        shrunk = _furthest(lambda step: plan(level, caps(step), level * (1 - caps(step))), is_safe)
        level, base = targets(together, shrunk.reliance)
        chosen = _furthest(lambda step: plan(level, caps(step), base), is_safe)
    if not is_safe(chosen):
        raise InfeasibleConstraintError("No plan is safe.")
    parts = zip(unseen, chosen.base, chosen.reliance, chosen.rank, strict=True)
    return [
        _steps(curve, among, base, reliance, rank, rng) for curve, base, reliance, rank in parts
    ]


def _furthest(plan: Callable[[float], _Plan], is_safe: Callable[[_Plan], bool]) -> _Plan:
    """The safe plan that is furthest from 0 toward 1, by bisection."""
    if is_safe(last := plan(1)):
        return last
    low = 0.0
    for step in 0.5 ** np.arange(1, 8):
        low += step * is_safe(plan(low + step))
    return plan(low)


def _risk(band: Band, plan: _Plan) -> float:
    """At least the chance that the band is broken, summed over where its smallest rate falls."""
    base, reliance, rank, rows = (each[band.blocks, None] for each in plan)
    if band.terms.min() < 0:
        base, rank = 1 - base - reliance, rows + 1 - rank
    share = rank / (rows + 1)
    mean, error = base + reliance * share, reliance * np.sqrt(share * (1 - share) / (rows + 2))

    def below(limits: np.ndarray) -> np.ndarray:
        scaled = np.clip((limits - base) / np.maximum(reliance, 1e-12), 0, 1)
        unsure = betainc(np.maximum(rank, 1), np.maximum(rows + 1 - rank, 1), scaled)
        return np.where(error > 0, unsure, mean < limits)

    if not band.slope:
        return float(1 - (1 - below(np.array([-band.slack - ROUNDING]))).prod())
    side = np.arange(len(mean))[:, None]
    is_low, is_high = np.isin(side, band.low), np.isin(side, band.high)
    start, stop = ((mean + reach * error)[is_low].min() for reach in (-5.5, 4))
    edges = np.linspace(max(start, 0) - ROUNDING / 4, stop + ROUNDING / 4, _GRID + 1)
    top = np.where(is_high, below((edges[:-1] + band.slack + ROUNDING) / band.slope), 1)
    bottom = below(edges) * is_low
    within, above = (
        np.maximum(top - each, 0).prod(axis=0) for each in (bottom[:, :-1], bottom[:, 1:])
    )
    return float(1 - (within - above).sum())


def _steps(
    curve: Curve,
    among: np.ndarray,
    base: float,
    reliance: float,
    rank: float,
    rng: np.random.Generator,
) -> Steps:
    counts = (among @ curve.accepted).round()
    if not reliance or not 0 < rank <= counts[-1]:
        return Steps((), (float(min(1, base + reliance * (rank > 0))),))
    cut = counts.searchsorted(rank)
    # Among the rows that tie with it, the k-th highest lies at this Beta share of their lottery.
    tie = rng.beta(rank - counts[cut - 1], counts[cut] + 1 - rank)
    score = float(curve.lowest[cut - 1])
    chances = np.minimum(base + reliance * np.array([0, tie, 1]), 1)
    return Steps((score, float(np.nextafter(score, np.inf))), tuple(chances.tolist()))

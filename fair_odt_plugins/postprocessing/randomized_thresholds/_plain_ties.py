"""Plain thresholds in place of randomized ones, where they are just as good."""

from collections.abc import Sequence

import numpy as np

from ...problem import ROUNDING, Band, Problem
from ...support import Deadline
from .._curves import Curve
from .._cut_search import CutSearch, Link
from .._steps import Steps, accepted_weight
from ._hull_program import share_gains
from ._mixtures import Mixture

# On the solver's scale, gains closer than this tie. Lagrange multipliers are less precise.
_GAIN_TIE = 1e-8
_LAGRANGIAN_TIE = 1e-7


def with_plain_ties(
    problem: Problem,
    curves: Sequence[Curve],
    steps: Sequence[Steps],
    lagrangian: np.ndarray,
    deadline: Deadline,
) -> list[Steps]:
    """The optimal `steps`, with plain thresholds in each stratum where some tie with them.

    `lagrangian` is that of the `HullOptimum`.
    """
    steps = list(steps)
    gains = share_gains(problem)
    reached = (gains * problem.shares(accepted_weight(steps, curves))).sum(axis=1)
    for members in problem.blocks.by_stratum():
        if deadline.has_passed:
            break
        if not any(steps[block].randomized_share(curves[block]) for block in members):
            continue
        bands = [band for band in problem.bands if band.blocks[0] in members]
        candidates = _cuts_that_could_tie(members, bands, curves, lagrangian)
        if candidates is None:
            continue
        points = {block: curves[block].shares(candidates[block]) for block in members}
        search = _search_among(points, bands, gains, at_least=reached[members].sum() - _GAIN_TIE)
        chosen = search.run(deadline).cuts
        if chosen is None:
            continue
        for block, position in zip(members, chosen, strict=True):
            steps[block] = Mixture.of([candidates[block][position]], [1.0]).steps(curves[block])
    return steps


def _search_among(
    points: dict[int, np.ndarray], bands: list[Band], gains: np.ndarray, at_least: float
) -> CutSearch:
    """The search for one of each block's `points`, which have the shape (2, cuts)."""

    def along(block: int, coefficients: np.ndarray) -> np.ndarray:
        return coefficients @ points[block]

    links = [Link.from_band(band, min(points), along) for band in bands]
    values = [along(block, gains[block]) for block in points]
    return CutSearch(values, links, at_least=at_least)


def _cuts_that_could_tie(
    members: np.ndarray, bands: list[Band], curves: Sequence[Curve], lagrangian: np.ndarray
) -> dict[int, np.ndarray] | None:
    """Each block's candidates, or None if one block has none.

    By complementary slackness, only a cut that maximises the Lagrangian can be in a tie. Where its
    coefficients are zero every cut does, so the other blocks go first and rule most of those out.
    """
    # For each band, what the blocks so far need of any other, and the most that they can have.
    needed = np.full(len(bands), -np.inf)
    available = np.full(len(bands), np.inf)
    candidates = {}
    for block in sorted(members, key=lambda block: -np.abs(lagrangian[block]).sum()):
        values = curves[block].along(lagrangian[block])
        cuts = np.flatnonzero(values >= values.max() - _LAGRANGIAN_TIE)
        for i, band in enumerate(bands):
            for side in np.flatnonzero(band.blocks == block):
                has = curves[block].along(band.terms[side])[cuts] + band.offset[side]
                needs = band.slope * has - band.slack - ROUNDING
                fits = (has >= needed[i]) & (needs <= available[i])
                if not fits.any():
                    return None
                cuts = cuts[fits]
                needed[i] = max(needed[i], needs[fits].min())
                available[i] = min(available[i], has[fits].max())
        candidates[block] = cuts
    return candidates

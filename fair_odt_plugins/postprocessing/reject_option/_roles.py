"""Which way reject option may move each block: raised, lowered, kept, or either way."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...inputs import as_list
from ...problem import ROUNDING, Band, Problem
from .._curves import Curve

# The first three are the direction in which the threshold leaves the centre.
RAISE, KEEP, LOWER, EITHER = -1, 0, 1, 2

# Rates closer than this are equal.
_TIE = 1e-14


def accepted_from(threshold: float, curves: Sequence[Curve]) -> np.ndarray:
    """The weight that one threshold for everybody accepts in each cell."""
    return np.array([curve.accepted[:, curve.cut(threshold)] for curve in curves])


def roles_by_base_rates(problem: Problem, accepted: np.ndarray) -> np.ndarray:
    """Raise the groups whose base rate is below their stratum's, and lower those above it.

    Where the two are equal, the model's own selection rate decides in the same way.
    """
    size = problem.weight.sum(axis=1)
    roles = np.full(len(size), KEEP)
    for members in problem.blocks.by_stratum():
        for part in (accepted[members].sum(axis=1), problem.weight[members, 1]):
            lead = part / size[members] - part.sum() / size[members].sum()
            roles[members[lead < -_TIE]] = RAISE
            roles[members[lead > _TIE]] = LOWER
    return roles


def roles_by_decisions(problem: Problem, accepted: np.ndarray) -> np.ndarray:
    """Move each block the way that the constraints ask, given what the model has `accepted`.

    A block may go either way if they disagree, or if its rate does not follow its threshold.
    """
    to_raise, to_lower = np.zeros((2, len(problem.blocks)), dtype=bool)
    for band in problem.bands:
        shortfalls = _shortfalls(band, band.rates(problem.shares(accepted)))
        shortfall = np.repeat(shortfalls, [len(side) for side in band.sides])
        # The rate's move toward its target, if more of each label were accepted.
        progress = band.terms * shortfall[:, None]
        to_raise[band.blocks] |= (progress > _TIE).any(axis=1)
        to_lower[band.blocks] |= (progress < -_TIE).any(axis=1)
    return np.select([to_raise & to_lower, to_raise, to_lower], [EITHER, RAISE, LOWER], KEEP)


def _shortfalls(band: Band, rates: np.ndarray) -> np.ndarray:
    """How far each side is below a floor, or below the mean of those it is compared with."""
    if not band.slope:
        return np.maximum(-band.slack - ROUNDING - rates, 0)
    size = band.rate.rows_behind(band.pool(band.weight))
    shortfalls = np.zeros(len(rates))
    for own, others in ((band.low, band.high), (band.high, band.low)):
        shortfalls[own] = np.average(rates[others], weights=size[others]) - rates[own]
    return shortfalls


def named_roles(problem: Problem, raised: Any, lowered: Any) -> np.ndarray | None:
    if raised is None and lowered is None:
        return None
    groups = problem.blocks.groups
    roles = np.full(len(groups), LOWER if lowered is None else RAISE if raised is None else KEEP)
    named = {}
    for role, given in ((RAISE, raised), (LOWER, lowered)):
        one_combination = len(groups.columns) > 1 and isinstance(given, tuple)
        values = [given] if one_combination else as_list(given)
        named[role] = groups.positions([tuple(as_list(value)) for value in values])
        roles[named[role]] = role
    if both := set(named[RAISE]) & set(named[LOWER]):
        raise ValueError(f"Group {groups.labels[both.pop()]!r} is named as raised and as lowered.")
    return roles[problem.blocks.group]

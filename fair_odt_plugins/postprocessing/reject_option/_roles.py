"""Which way reject option may move each block: raised, lowered, kept, or either way."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ...inputs import Categories, as_list
from ...problem import ROUNDING, Band, Problem
from ...support import Label

GroupNames: TypeAlias = Label | Sequence[Label]
"""One group or several. With several sensitive columns, a group is a tuple."""

# The first three are the direction in which the threshold leaves the centre.
RAISE = -1
KEEP = 0
LOWER = 1
EITHER = 2

# Rates closer than this are equal.
_TIE = 1e-14


def roles_by_base_rates(problem: Problem, accepted: np.ndarray) -> np.ndarray:
    """Raise the groups whose base rate is below their stratum's, and lower those above it.

    Where the two are equal, the model's own selection rate decides in the same way.
    """
    size = problem.weight.sum(axis=1)
    roles = np.full(len(size), KEEP)
    for members in problem.blocks.by_stratum():
        selected = accepted[members].sum(axis=1)
        positives = problem.weight[members, 1]
        # The base rates come second, and so overrule the selection rates.
        for counted in (selected, positives):
            lead = counted / size[members] - counted.sum() / size[members].sum()
            roles[members[lead < -_TIE]] = RAISE
            roles[members[lead > _TIE]] = LOWER
    return roles


def roles_by_decisions(problem: Problem, accepted: np.ndarray) -> np.ndarray:
    """Move each block the way that the constraints ask, given what the model has `accepted`.

    A block may go either way if they disagree, or if its rate does not follow its threshold.
    """
    to_raise = np.zeros(len(problem.blocks), dtype=bool)
    to_lower = np.zeros(len(problem.blocks), dtype=bool)
    for band in problem.bands:
        by_side = _shortfalls(band, band.rates(problem.shares(accepted)))
        by_block = np.repeat(by_side, [len(side) for side in band.subgroups])
        # The rate's move toward its target, if more of each label were accepted.
        progress = band.terms * by_block[:, None]
        to_raise[band.blocks] |= (progress > _TIE).any(axis=1)
        to_lower[band.blocks] |= (progress < -_TIE).any(axis=1)
    return np.select([to_raise & to_lower, to_raise, to_lower], [EITHER, RAISE, LOWER], KEEP)


def _shortfalls(band: Band, rates: np.ndarray) -> np.ndarray:
    """How far each side's linear rate is below a floor, or below the mean of those it must match.

    Only the sign is used, and that is the same for the true rate.
    """
    if not band.slope:
        return np.maximum(-band.slack - ROUNDING - rates, 0)
    size = band.rate.rows_behind(band.pool(band.weight))
    shortfalls = np.zeros(len(rates))
    for own, others in ((band.low, band.high), (band.high, band.low)):
        shortfalls[own] = np.average(rates[others], weights=size[others]) - rates[own]
    return shortfalls


def named_roles(problem: Problem, raised: GroupNames, lowered: GroupNames) -> np.ndarray:
    """The roles that the user gave. If only one list is given, all the others go the other way."""
    groups = problem.blocks.groups
    to_raise = _positions(groups, raised)
    to_lower = _positions(groups, lowered)
    both = set(to_raise) & set(to_lower)
    if both:
        raise ValueError(f"Group {groups.labels[both.pop()]!r} is named as raised and as lowered.")
    if lowered is None:
        role_of_others = LOWER
    elif raised is None:
        role_of_others = RAISE
    else:
        role_of_others = KEEP
    roles = np.full(len(groups), role_of_others)
    roles[to_raise] = RAISE
    roles[to_lower] = LOWER
    return roles[problem.blocks.group]


def _positions(groups: Categories, names: GroupNames) -> list[int]:
    is_one_combination = len(groups.columns) > 1 and isinstance(names, tuple)
    listed = [names] if is_one_combination else as_list(names)
    return groups.positions([tuple(as_list(name)) for name in listed])

"""The thresholds that groups can have if they share one margin, as in the published rule."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from .._curves import Curve
from ._region import just_above
from ._roles import EITHER, KEEP, LOWER, RAISE

# 0.3 and 0.7 are equally far from 0.5, though floating point says otherwise. So two distances are
# equal if they differ by at most this many units in the last place.
_ROUNDING_UNITS = 4


def shared_thresholds(curves: Sequence[Curve], roles: np.ndarray, centre: float) -> np.ndarray:
    """Each block's threshold at each distinct margin, in each direction that is open to it.

    The result has the shape (blocks, candidates).
    """
    # The first candidate has no region at all, not even the centre itself.
    candidates = [np.full((len(curves), 1), just_above(centre))]
    open_roles = [(RAISE, LOWER) if role == EITHER else (role,) for role in roles]
    for chosen in product(*open_roles):
        direction = np.array(chosen)[:, None]
        ends = centre + direction * _distinct_margins(curves, chosen, centre)
        candidates.append(np.where(direction == RAISE, ends, just_above(ends)))
    return np.hstack(candidates)


def _distinct_margins(curves: Sequence[Curve], roles: Sequence[int], centre: float) -> np.ndarray:
    """One margin in each gap between the distances of the scores that can be overturned."""
    # Each level of scores covers a range of distances from the centre.
    nearest = [np.zeros(1)]
    farthest = [np.zeros(1)]
    for curve, role in zip(curves, roles, strict=True):
        if role == KEEP:
            continue
        is_accepted = curve.lowest > centre
        can_change = is_accepted if role == LOWER else ~is_accepted
        distances = np.abs(np.array([curve.lowest[can_change], curve.highest[can_change]]) - centre)
        nearest.append(distances.min(axis=0))
        farthest.append(distances.max(axis=0))
    near = np.concatenate(nearest)
    order = np.argsort(near, kind="stable")
    near = near[order]
    far = np.maximum.accumulate(np.concatenate(farthest)[order])
    rounding = _ROUNDING_UNITS * np.spacing(abs(centre) + far)
    is_gap = near[1:] - far[:-1] > rounding[:-1]
    in_gaps = (far[:-1] + near[1:])[is_gap] / 2
    return np.append(in_gaps, far[-1] + rounding[-1])

"""The critical region of the published rule, in which max(p, 1 − p) ≤ theta."""

from decimal import Decimal
from typing import TypeVar

import numpy as np

from ...inputs import check_number

Score = TypeVar("Score", float, np.ndarray)

# The published centre: the probability at which a model is least certain.
USUAL_CENTRE = 0.5

# A centre keeps this far from 0 and 1 if it is a probability, so that its log-odds are finite.
_LEAST_PROBABILITY = 1e-15

# On any other scale, it leaves room to add a margin without overflow.
_LARGEST_CENTRE = 1e300


def just_above(score: Score) -> Score:
    """The threshold that accepts only scores strictly above `score`."""
    return np.nextafter(score, np.inf)


def check_region(theta: float | None, threshold: float | str, log_odds: bool = False) -> None:
    """Refuse a `theta` or a `threshold` that defines no region."""
    if isinstance(threshold, str):
        if threshold != "auto":
            raise ValueError(f'threshold must be a number or "auto"; got {threshold!r}.')
        if theta is not None:
            raise ValueError('threshold="auto" searches the margin too, so theta must be None.')
    elif log_odds or theta is not None:
        check_number("threshold", threshold, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    else:
        check_number("threshold", threshold, -_LARGEST_CENTRE, _LARGEST_CENTRE)
    if theta is not None:
        check_number("theta", theta, 0.5, 1)


def critical_region(theta: float, centre: float, *, float32: bool) -> tuple[float, float]:
    """The ends, centre ± (theta − 0.5), such that a score written as an end is inside the region.

    In floating point 1 - 0.7 is above 0.3, so the ends are worked out in decimal as well. Scores
    that all came as `float32` are compared with the ends as float32 would write them.
    """
    margin = Decimal(str(theta)) - Decimal("0.5")
    middle = Decimal(str(centre))
    ends = [float(middle - margin), float(middle + margin)]
    if centre == USUAL_CENTRE:
        ends += [1 - float(theta), float(theta)]
    if float32:
        ends += np.array(ends, dtype=np.float32).tolist()
    return max(0.0, min(ends)), min(1.0, max(ends))


def landmarks(
    theta: float | None, threshold: float | str, negated: bool
) -> tuple[float, list[float]]:
    """The centre, and every threshold that `theta` could fix. No bin of scores may span one."""
    check_region(theta, threshold)
    centre = USUAL_CENTRE if isinstance(threshold, str) else float(threshold)
    sign = -1 if negated else 1
    edges = []
    if theta is not None:
        for float32 in (False, True):
            region = critical_region(theta, centre, float32=float32)
            low, high = sorted(sign * end for end in region)
            edges += [low, float(just_above(high))]
    return sign * centre, edges

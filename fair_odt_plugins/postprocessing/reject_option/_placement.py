"""From the cuts of a stratum's curves to finite thresholds around a common centre."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._curves import Curve
from ._region import just_above
from ._roles import EITHER, LOWER, RAISE


class Placement(NamedTuple):
    """A threshold for each block of a stratum, and their centre."""

    thresholds: np.ndarray
    centre: float


class ScoreGaps(NamedTuple):
    """For each block's cut: the highest score rejected, a threshold, and the lowest accepted."""

    rejected: np.ndarray
    threshold: np.ndarray
    accepted: np.ndarray

    @classmethod
    def at(cls, curves: Sequence[Curve], cuts: np.ndarray) -> "ScoreGaps":
        gaps = [_gap_at(curve, cut) for curve, cut in zip(curves, cuts, strict=True)]
        return cls(*np.array(gaps).T)

    def around(self, centre: float) -> Placement:
        """A block whose gap holds the centre is decided by the centre itself."""
        holds_centre = (self.rejected <= centre) & (centre < self.accepted)
        return Placement(np.where(holds_centre, just_above(centre), self.threshold), centre)

    def centre(self, roles: np.ndarray, size: np.ndarray) -> float:
        """A centre between the raised and the lowered blocks' thresholds.

        If all blocks may go either way, those below the mean threshold, by `size`, are raised.
        """
        if (roles == EITHER).all():
            mean = self.threshold @ (size / size.sum())
            roles = np.where(self.threshold <= mean, RAISE, LOWER)
        not_lowered = roles != LOWER
        not_raised = roles != RAISE
        innermost = (
            self.threshold[not_lowered].max(initial=-np.inf),
            self.threshold[not_raised].min(initial=np.inf),
        )
        midway = np.mean([end for end in innermost if np.isfinite(end)])
        lowest = self.rejected[not_lowered].max(initial=-np.inf)
        highest = np.nextafter(self.accepted[not_raised].min(initial=np.inf), -np.inf)
        return float(np.clip(midway, lowest, highest))


def _gap_at(curve: Curve, cut: int) -> tuple[float, float, float]:
    if cut == 0:
        return curve.highest[0], just_above(curve.highest[0]), np.inf
    if cut == curve.last_cut:
        return -np.inf, curve.lowest[-1], curve.lowest[-1]
    return curve.highest[cut], curve.threshold(cut), curve.lowest[cut - 1]

"""Bounds on the share of everybody who is accepted, as the search over cuts uses them.

For any Lagrange multiplier m, no cuts within the bounds have a greater value than the best of

    value + m * (share accepted - limit),

where the limit is the lower bound if m > 0, and otherwise the upper one. That is a sum over the
blocks, so each block's best cut is found by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...problem import ROUNDING, SELECTION_RATE, Band
from .._curves import Curve


def is_capacity(band: Band) -> bool:
    """Whether it bounds the selection rate of all blocks together."""
    is_of_everybody = len(band.subgroups) == 1 and len(band.blocks) == len(band.weight)
    return is_of_everybody and band.rate == SELECTION_RATE and not band.slope


@dataclass(frozen=True)
class CapacityBounds:
    """The sum over the blocks of `shares[block][cut]` must be from `least` to `most`."""

    shares: Sequence[np.ndarray]
    least: float
    most: float

    @classmethod
    def from_bands(cls, bands: Sequence[Band], curves: Sequence[Curve]) -> "CapacityBounds":
        everybody = sum(curve.weight.sum() for curve in curves)
        shares = [curve.accepted.sum(axis=0) / everybody for curve in curves]
        least = max((-band.slack for band in bands if not band.opposite), default=0)
        most = min((1 + band.slack for band in bands if band.opposite), default=1)
        return cls(shares, least - ROUNDING, most + ROUNDING)

    def by_block(self, cuts: np.ndarray) -> np.ndarray:
        """What each of `cuts`, of shape (..., blocks), adds to the share accepted."""
        parts = [shares[cuts[..., block]] for block, shares in enumerate(self.shares)]
        return np.stack(parts, axis=-1)

    def excess(self, cuts: np.ndarray) -> np.ndarray:
        """How far the share accepted is above the bounds or, if negative, below them."""
        accepted = self.by_block(cuts).sum(axis=-1)
        return accepted - accepted.clip(self.least, self.most)

    def lagrangian(self, values: Sequence[np.ndarray], multiplier: float) -> list[np.ndarray]:
        """Each block's term at each cut. The blocks share the constant equally."""
        limit = (self.least if multiplier > 0 else self.most) / len(values)
        pairs = zip(values, self.shares, strict=True)
        return [value + multiplier * (share - limit) for value, share in pairs]

    def narrow(self, first: np.ndarray, last: np.ndarray) -> None:
        """Drop, in place, the cuts that would miss a bound whatever the other blocks did."""
        low = self.by_block(first)
        high = self.by_block(last)
        at_least = self.least - (high.sum(axis=1, keepdims=True) - high)
        at_most = self.most - (low.sum(axis=1, keepdims=True) - low)
        for block, shares in enumerate(self.shares):
            lowest_cut = shares.searchsorted(at_least[:, block])
            highest_cut = shares.searchsorted(at_most[:, block], "right") - 1
            np.maximum(first[:, block], lowest_cut, out=first[:, block])
            np.minimum(last[:, block], highest_cut, out=last[:, block])

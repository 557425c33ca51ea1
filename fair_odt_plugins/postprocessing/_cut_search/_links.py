"""Constraints between blocks, in the form that the search over cuts takes.

A monotone rate only rises, or only falls, with the cut. So a bound on it can be written as

    needs[i][cut of block i] ≤ has[j][cut of block j]   for all blocks i and j,

where both arrays rise with the cut. For a gap of at most t in a rising rate, a block *has* its
rate, and *needs* every other to have its rate minus t.

The methods take `first` and `last`, of shape (nodes, blocks): the ends of each interval of cuts.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ...problem import ROUNDING, Band


def is_link(band: Band) -> bool:
    """Whether each of its rates follows the cut of one block."""
    return band.rate.is_monotone and len(band.subgroups) == len(band.blocks)


@dataclass(frozen=True)
class Link:
    """For every i in `needs` and j in `has`: needs[i][cut of i] <= has[j][cut of j]."""

    needs: Mapping[int, np.ndarray]
    has: Mapping[int, np.ndarray]

    @classmethod
    def from_band(
        cls, band: Band, first_block: int, along: Callable[[int, np.ndarray], np.ndarray]
    ) -> "Link":
        """A band's link, with the blocks numbered from `first_block`.

        `along(block, coefficients)` gives that function of a block's two shares at each cut.
        """
        blocks = band.blocks - first_block
        rates = [
            along(block, terms) + offset
            for block, terms, offset in zip(band.blocks, band.terms, band.offset, strict=True)
        ]
        slack = band.slack + ROUNDING
        has = {blocks[subgroup]: rates[subgroup] for subgroup in band.low}
        needs = {blocks[subgroup]: band.slope * rates[subgroup] - slack for subgroup in band.high}
        if band.terms.min() >= 0:
            return cls(needs, has)
        # The rate falls with the cut, and a ≤ b is the same as −b ≤ −a.
        return cls(needs=_negated(has), has=_negated(needs))

    def needed(self, cuts: np.ndarray) -> np.ndarray:
        """For each row of `cuts`, the most that any block needs."""
        return np.max([needs[cuts[:, i]] for i, needs in self.needs.items()], axis=0)

    def available(self, cuts: np.ndarray) -> np.ndarray:
        """For each row of `cuts`, the least that any block has."""
        return np.min([has[cuts[:, j]] for j, has in self.has.items()], axis=0)

    def require(self, first: np.ndarray, level: np.ndarray) -> None:
        """Raise `first` in place, so that every block has at least `level`."""
        for j, has in self.has.items():
            np.maximum(first[:, j], has.searchsorted(level), out=first[:, j])

    def allow(self, last: np.ndarray, level: np.ndarray) -> None:
        """Lower `last` in place, so that no block needs more than `level`."""
        for i, needs in self.needs.items():
            np.minimum(last[:, i], needs.searchsorted(level, "right") - 1, out=last[:, i])

    def narrow(self, first: np.ndarray, last: np.ndarray) -> None:
        """Drop, in place, the cuts that no cut of another block can go with."""
        needed = self.needed(first)
        available = self.available(last)
        self.require(first, needed)
        self.allow(last, available)


def _negated(by_block: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
    return {block: -values for block, values in by_block.items()}

"""A requirement as its single inequalities, to test some of them apart from the others."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..problem import Band, Blocks, Confusion, Constraint, RateBounds, leads_by_at_most


class _Pairs(NamedTuple):
    """Some of a band's pairs of subgroups. A floor or a ceiling needs none."""

    band: Band
    pairs: np.ndarray

    def shares(self, confusion: Confusion) -> RateBounds:
        shares = self.band.bounds(confusion)
        return shares.opposite if self.band.opposite else shares


@dataclass(frozen=True)
class Inequalities:
    """Each is a floor or a ceiling, or says that one group is not too far ahead of another."""

    parts: tuple[_Pairs, ...]

    @classmethod
    def split(
        cls, constraints: Iterable[Constraint], blocks: Blocks, today: Confusion
    ) -> tuple[Self, Self]:
        """Those that a rule misses by correcting too little, and those that it misses by too much.

        The second kind bound the lead of a group that is behind in the confusion matrices of
        `today`. Together they are the whole requirement.
        """
        too_little = []
        too_much = []
        for constraint in constraints:
            counts = today.counts_for(constraint.outcomes_needed)
            for band in constraint.bands(blocks, np.ones((len(blocks), 2))):
                if not band.slope:
                    too_little.append(_Pairs(band, band.pairs))
                    continue
                # Not by `band.values`, whose estimate is for the rows of its own overlap.
                high, low = band.rate.value(band.pool(counts))[band.pairs].T
                is_reversed = high < low
                too_little.append(_Pairs(band, band.pairs[~is_reversed]))
                too_much.append(_Pairs(band, band.pairs[is_reversed]))
        return cls(tuple(too_little)), cls(tuple(too_much))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.parts + other.parts)

    def are_shown(self, confusion: Confusion, risk: float) -> bool:
        """If the population breaks any of them, this is true with probability at most `risk`.

        It takes the same exact bounds as a constraint's interval does.
        """
        for part in self.parts:
            band = part.band
            shares = part.shares(confusion)
            if band.slope:
                is_shown = leads_by_at_most(shares, part.pairs, risk, band.slope, band.slack)
            else:
                is_shown = shares.low(risk).min() >= -band.slack
            if not is_shown:
                return False
        return True

    def z_score(self, confusion: Confusion) -> float:
        """By how many standard errors the nearest one is met. It is negative if that is missed."""
        least = np.inf
        for part in self.parts:
            band = part.band
            for shares in part.shares(confusion).estimates:
                rate, covariance = shares.moments
                slack = rate + band.slack
                variance = covariance.diagonal()
                if band.slope:
                    high, low = part.pairs.T
                    slack = slack[low] - band.slope * rate[high]
                    variance = band.slope**2 * variance[high] + variance[low]
                    variance -= 2 * band.slope * covariance[high, low]
                least = (slack / np.sqrt(variance)).min(initial=least)
        return float(least)

"""A requirement as its single inequalities, to test some of them apart from the others."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..problem import Band, Blocks, Confusion, Constraint, RateBounds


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
            if not band.slope:
                if shares.low(risk).min() < -band.slack:
                    return False
                continue
            # Splitting the risk between two subgroups gives a bound that is looser, and far
            # quicker.
            high, low = part.pairs.T
            loose = band.slope * shares.high(risk / 2)[high] - shares.low(risk / 2)[low]
            doubtful = np.argsort(-loose)[: np.count_nonzero(loose > band.slack)]
            for pair in part.pairs[doubtful]:
                if shares.most_lead(pair, risk, band.slope) > band.slack:
                    return False
        return True

    def room(self, confusion: Confusion) -> float:
        """By how many standard errors the nearest one is met. It is negative if that is missed."""
        each = (slack / error for slack, _, error in self._slacks(confusion))
        return float(min((ratios.min(initial=np.inf) for ratios in each), default=np.inf))

    def room_at_parity(self, confusion: Confusion) -> float:
        """The `room` if all the groups had one rate."""
        each = (slack / error for _, slack, error in self._slacks(confusion))
        return float(min((ratios.min(initial=np.inf) for ratios in each), default=np.inf))

    def _slacks(self, confusion: Confusion) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each inequality's slack as it is and at parity, and its standard error."""
        estimates = (
            (part, each) for part in self.parts for each in part.shares(confusion).estimates
        )
        for part, shares in estimates:
            band = part.band
            rate, covariance = shares.moments
            variance = covariance.diagonal()
            if not band.slope:
                yield rate + band.slack, np.full(len(rate), 1 + band.slack), np.sqrt(variance)
                continue
            high, low = part.pairs.T
            overall = np.average(rate, weights=shares.rows + 1)
            of_lead = band.slope**2 * variance[high] + variance[low]
            yield (
                band.slack - band.slope * rate[high] + rate[low],
                np.full(len(high), band.slack + (1 - band.slope) * overall),
                np.sqrt(of_lead - 2 * band.slope * covariance[high, low]),
            )

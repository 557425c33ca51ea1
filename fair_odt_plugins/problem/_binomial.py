"""Confidence bounds for shares of rows and for differences between them, at any size.

One share gets Clopper and Pearson's bound, a quantile of a Beta distribution. A weighted sum of
shares gets the same quantile of that sum of Betas (the *melded* bound of Fay, Proschan and
Brittain, 2015), found by convolution. No step is random. Only `NormalRates` approximates.
"""

from collections.abc import Callable
from functools import partial
from itertools import permutations
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainc, betaincinv, ndtri

from ._cells import share

_GRID = 600
_MOST_PAIRS = 40
_HIGHEST_RATIO = 1e3
# A ratio divides by an upper bound.
_LEAST_RATE = 1e-12


class Shares(NamedTuple):
    """Rates, each the mean of some shares of rows. Both arrays have the shape (rates, shares)."""

    hits: np.ndarray
    misses: np.ndarray

    def independent(self, squares: "Shares") -> "Shares":
        """As many independent rows as these weights are worth, given their sums of `squares`.

        The design effect is the larger of Kish's, and of the share's own estimated variance over a
        binomial one's (Korn and Graubard, 1998). They differ where the heavy rows decide alike.
        """
        total = self.hits + self.misses
        rate = share(self.hits, total)
        kish = share(squares.hits + squares.misses, total)
        own = (1 - rate) * share(squares.hits, self.hits)
        own += rate * share(squares.misses, self.misses)
        effect = np.maximum(kish, own)
        return Shares(share(self.hits, effect), share(self.misses, effect))

    def at(self, index: np.ndarray | int) -> "Shares":
        return Shares(self.hits[index], self.misses[index])

    @property
    def opposite(self) -> "Shares":
        return Shares(self.misses, self.hits)

    def high(self, tail: float) -> np.ndarray:
        """Each rate is above this with probability at most `tail`."""
        each = tail / self.hits.shape[-1]
        ends = betaincinv(self.hits + 1, self.misses, 1 - each)
        return np.where(self.misses > 0, ends, 1.0).mean(axis=-1)

    def low(self, tail: float) -> np.ndarray:
        return 1 - self.opposite.high(tail)

    @property
    def estimates(self) -> tuple["Shares"]:
        return (self,)

    @property
    def rates(self) -> np.ndarray:
        return share(self.hits, self.hits + self.misses).mean(axis=-1)

    @property
    def rows(self) -> np.ndarray:
        """The independent rows in each rate's smallest denominator."""
        return (self.hits + self.misses).min(axis=1)

    @property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """About each rate and their covariance. Half a row of each kind keeps that above 0."""
        rows = self.hits + self.misses + 1
        rates = (self.hits + 0.5) / rows
        variance = (rates * (1 - rates) / rows).mean(axis=1) / rates.shape[1]
        return rates.mean(axis=1), np.diag(variance)

    def most_lead(self, pair: np.ndarray, tail: float, slope: float = 1) -> float:
        """`slope * first - second`, of a `pair`, is above this with probability `tail`."""
        one, other = self.at(pair[0]), self.at(pair[1])
        hits, misses = np.append(one.hits, other.misses), np.append(one.misses, other.hits)
        weight = np.repeat([slope, 1], len(one.hits)) / len(one.hits)
        # A share without a miss could be 1.
        certain = weight[misses <= 0].sum() - 1
        unsure = (misses > 0) & (weight > 0)
        a, b, weight = hits[unsure] + 1, misses[unsure], weight[unsure]
        starts, stops = betaincinv(a, b, 1e-6), betaincinv(a, b, 1 - tail * 1e-4)
        step, mass = (stops - starts) @ weight / _GRID, np.ones(1)
        for i in range(len(a) if step > 0 else 0):
            # Each share is rounded up to the grid, and what lies beyond it counts as a miss.
            edges = np.arange(np.ceil((stops[i] - starts[i]) * weight[i] / step) + 1) * step
            below = betainc(a[i], b[i], np.minimum(starts[i] + edges / weight[i], 1))
            mass = np.convolve(mass, np.diff(below, prepend=0))
        reached = np.cumsum(mass).searchsorted(1 - tail)
        return min(slope, float(certain + starts @ weight + reached * step))


class NormalRates(NamedTuple):
    """Estimates of rates that are no shares of rows, with the same bounds as `Shares` has.

    Each is worth so many independent `rows`.
    """

    rates: np.ndarray
    covariance: np.ndarray
    rows: np.ndarray

    @property
    def opposite(self) -> "NormalRates":
        return self._replace(rates=1 - self.rates)

    @property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.rates, self.covariance

    def high(self, tail: float) -> np.ndarray:
        ends = self.rates - ndtri(tail) * np.sqrt(self.covariance.diagonal())
        return ends.clip(_LEAST_RATE, 1)

    def low(self, tail: float) -> np.ndarray:
        return (self.rates + ndtri(tail) * np.sqrt(self.covariance.diagonal())).clip(0, 1)

    def most_lead(self, pair: np.ndarray, tail: float, slope: float = 1) -> float:
        contrast = np.array([slope, -1])
        variance = max(0, contrast @ self.covariance[np.ix_(pair, pair)] @ contrast)
        lead = contrast @ self.rates[pair] - ndtri(tail) * np.sqrt(variance)
        return float(np.clip(lead, -1, slope))


class Spanned(NamedTuple):
    """Rates that each lie somewhere between their `estimates`, whatever the other rates do."""

    estimates: tuple[Shares | NormalRates, ...]

    @property
    def opposite(self) -> "Spanned":
        return Spanned(tuple(each.opposite for each in self.estimates))

    @property
    def rows(self) -> np.ndarray:
        return np.min([each.rows for each in self.estimates], axis=0)

    def high(self, tail: float) -> np.ndarray:
        return np.max([each.high(tail) for each in self.estimates], axis=0)

    def low(self, tail: float) -> np.ndarray:
        return np.min([each.low(tail) for each in self.estimates], axis=0)

    def most_lead(self, pair: np.ndarray, tail: float, slope: float = 1) -> float:
        """That of the worst combination.

        Two different estimates of two different rates are uncorrelated, so the distances to their
        bounds add in squares (Newcombe, 1998).
        """
        first, second = pair
        leads = [each.most_lead(pair, tail, slope) for each in self.estimates]
        for one, other in permutations(self.estimates, 2):
            high = one.rates[first]
            low = other.rates[second]
            reach = np.hypot(slope * (one.high(tail)[first] - high), low - other.low(tail)[second])
            leads.append(float(np.clip(slope * high - low + reach, -1, slope)))
        return max(leads)


RateBounds: TypeAlias = Shares | Spanned


def widest_gap(rates: RateBounds, pairs: np.ndarray, tail: float) -> float:
    """The largest upper bound on (first rate - second rate), over the `pairs` of positions."""
    # Splitting the risk between the two gives a bound that is looser, and far quicker.
    loose = rates.high(tail / 2)[pairs[:, 0]] - rates.low(tail / 2)[pairs[:, 1]]
    order, widest = np.argsort(-loose)[: _MOST_PAIRS + 1], -1.0
    for pair in order[:_MOST_PAIRS]:
        if loose[pair] > widest:
            lead = rates.most_lead(pairs[pair], tail)
            widest = max(widest, min(lead, loose[pair]))
    return float(loose[order[_MOST_PAIRS:]].max(initial=widest))


def lowest_ratio(rates: RateBounds, pairs: np.ndarray, tail: float) -> float:
    """The smallest lower bound on (second rate / first rate), over the `pairs`."""
    loose = rates.low(tail / 2)[pairs[:, 1]] / rates.high(tail / 2)[pairs[:, 0]]
    order, lowest = np.argsort(loose)[: _MOST_PAIRS + 1], _HIGHEST_RATIO
    for pair in order[:_MOST_PAIRS]:
        if loose[pair] < lowest:
            lead = partial(rates.most_lead, pairs[pair], tail)
            lowest = _crossing(lead, loose[pair], lowest)
    return float(loose[order[_MOST_PAIRS:]].min(initial=lowest))


def leads_by_at_most(
    rates: RateBounds, pairs: np.ndarray, tail: float, slope: float, slack: float
) -> bool:
    """Whether `widest_gap` or `lowest_ratio` would meet the bound of this slope and slack."""
    loose = slope * rates.high(tail / 2)[pairs[:, 0]] - rates.low(tail / 2)[pairs[:, 1]]
    doubtful = pairs[np.argsort(-loose)[: np.count_nonzero(loose > slack)]]
    if len(doubtful) > _MOST_PAIRS:
        return False
    return all(rates.most_lead(pair, tail, slope) <= slack for pair in doubtful)


def surest_gap(rates: RateBounds, pairs: np.ndarray, tail: float) -> float:
    """A lower bound on the largest (first rate - second rate), from the likeliest `pairs`."""
    loose = rates.low(tail**0.5)[pairs[:, 0]] - rates.high(tail**0.5)[pairs[:, 1]]
    likeliest = pairs[np.argsort(-loose)[:3]]
    return max(_least_lead(rates, pair, tail) for pair in likeliest)


def surest_ratio(rates: RateBounds, pairs: np.ndarray, tail: float) -> float:
    """An upper bound on the smallest (second rate / first rate)."""
    loose = rates.low(tail**0.5)[pairs[:, 0]] / rates.high(tail**0.5)[pairs[:, 1]]
    lowest = _HIGHEST_RATIO
    for pair in pairs[np.argsort(-loose)[:3]]:
        lowest = _crossing(partial(_least_lead, rates, pair, tail), 0, lowest)
    return lowest if lowest < _HIGHEST_RATIO else np.inf


def _least_lead(rates: RateBounds, pair: np.ndarray, tail: float, slope: float = 1) -> float:
    return slope - 1 - rates.opposite.most_lead(pair, tail, slope)


def _crossing(rising: Callable[[float], float], low: float, high: float) -> float:
    """Where a rising function passes 0, or the nearer end if it does not."""
    if rising(high) <= 0:
        return high
    return low if rising(low) >= 0 else float(brentq(rising, low, high, rtol=1e-4, xtol=1e-9))

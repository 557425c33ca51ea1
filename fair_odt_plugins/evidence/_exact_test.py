"""An exact test that a fixed rule meets a band in the population; see docs/guarantee.md."""

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from ..problem import Band
from ..problem._binomial import Shares

_CELLS = 64

# The share of the risk that goes on ruling out the far-fetched rates of a pair.
_SET_ASIDE = 0.02


def passes(band: Band, counts: np.ndarray, risk: float) -> bool:
    """If the population breaks the band, this is true with probability at most `risk`."""
    hits, misses = band.rate.tally(band.pool(counts))
    shares = Shares(misses, hits) if band.opposite else Shares(hits, misses)
    if not band.slope:
        return bool(shares.low(risk).min() >= -band.slack)
    aside = risk * _SET_ASIDE
    low, high, pairs = shares.low(aside / 4), shares.high(aside / 4), band.pairs
    lead = band.slope * high[pairs[:, 0]] - low[pairs[:, 1]] - band.slack
    hits, rows = hits[:, 0].round(), (hits + misses)[:, 0].round()
    for pair in pairs[np.argsort(-lead)[: np.count_nonzero(lead > 0)]]:
        if not rows[pair].all():
            return False
        if _p_value(band, hits[pair], rows[pair], low[pair], high[pair]) + aside > risk:
            return False
    return True


def _p_value(
    band: Band, hits: np.ndarray, rows: np.ndarray, low: np.ndarray, high: np.ndarray
) -> float:
    """The greatest chance of so small a lead, over the rates from `low` to `high` that break it.

    The second rate's range is cut into cells. The chance falls with the first rate and rises with
    the second, so one corner bounds each cell.
    """
    edges = np.linspace(low[1], min(high[1], band.slope * high[0] - band.slack), _CELLS + 1)
    first, second = np.clip((edges[:-1] + band.slack) / band.slope, low[0], 1), edges[1:]
    (ones, one_mass), (others, other_mass) = map(_binomials, rows, (first, second))
    # The fewest hits of the second that keep the lead as small as it was seen to be.
    needed = np.ceil(hits[1] + band.slope * (ones - hits[0]) * rows[1] / rows[0] - 1e-9)
    below = np.pad(other_mass.cumsum(axis=1), ((0, 0), (1, 0)))[:, others.searchsorted(needed)]
    return float(1 - (one_mass * below).sum(axis=1).min())


def _binomials(rows: float, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The likely counts, and their chances at each rate. The rest count against the rule."""
    reach = 3 * np.sqrt(rows) * min(1, 2 * np.sqrt(min(rates.max(), 1 - rates.min()))) + 12
    k = np.arange(
        max(0, int(rows * rates.min() - reach)), min(rows, rows * rates.max() + reach) + 1
    )
    k = k[k <= rows]
    ways = gammaln(rows + 1) - gammaln(k + 1) - gammaln(rows - k + 1)
    return k, np.exp(ways + xlogy(k, rates[:, None]) + xlog1py(rows - k, -rates[:, None]))

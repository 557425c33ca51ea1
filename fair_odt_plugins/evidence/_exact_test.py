"""An exact test that a fixed rule meets a band in the population; see docs/guarantee-proofs.md.

For two groups the null hypothesis is  slope × p₁ − p₂ > slack,  and the statistic is
T = slope × X₁/n₁ − X₂/n₂.  The p-value is γ plus the greatest P(T ≤ observed) over the null
hypothesis within a confidence box of level 1 − γ (Berger and Boos, 1994).
"""

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from ..problem import Band, Shares

# The box is cut into this many cells, and the probability is bounded at a corner of each.
_CELLS = 64

# γ, as a share of the whole risk.
_BOX_RISK = 0.02

# Binomial terms are summed this far from the mean: in standard deviations, and then in counts.
_REACH_IN_DEVIATIONS = 6
_REACH_IN_COUNTS = 12


def passes(band: Band, counts: np.ndarray, risk: float) -> bool:
    """If the population breaks the band, this is true with probability at most `risk`."""
    shares = Shares(*band.rate.tally(band.pool(counts)))
    if not band.slope:
        bounded = shares.opposite if band.opposite else shares
        return bool(bounded.low(risk).min() >= -band.slack)
    box_risk = risk * _BOX_RISK
    low = shares.low(box_risk / 4)
    high = shares.high(box_risk / 4)
    hits = shares.hits[:, 0].round()
    rows = (shares.hits + shares.misses)[:, 0].round()
    # A pair whose whole box meets the bound needs no test. The likeliest to fail goes first.
    pairs = band.pairs
    overshoot = band.slope * high[pairs[:, 0]] - low[pairs[:, 1]] - band.slack
    for pair in pairs[np.argsort(-overshoot)[: np.count_nonzero(overshoot > 0)]]:
        if not rows[pair].all():
            return False
        if _p_value(band, hits[pair], rows[pair], low[pair], high[pair]) + box_risk > risk:
            return False
    return True


def _p_value(
    band: Band, hits: np.ndarray, rows: np.ndarray, low: np.ndarray, high: np.ndarray
) -> float:
    """The greatest P(T ≤ observed), over the rates from `low` to `high` that break the band.

    The second rate's range is cut into cells. The probability falls with the first rate and rises
    with the second, so one corner bounds each cell.
    """
    edges = np.linspace(low[1], min(high[1], band.slope * high[0] - band.slack), _CELLS + 1)
    first_rates = np.clip((edges[:-1] + band.slack) / band.slope, low[0], 1)
    first_counts, first_mass = _binomials(rows[0], first_rates)
    second_counts, second_mass = _binomials(rows[1], edges[1:])
    # The fewest hits of the second group that keep T as small as it was observed to be.
    needed = np.ceil(hits[1] + band.slope * (first_counts - hits[0]) * rows[1] / rows[0] - 1e-9)
    cumulative = np.pad(second_mass.cumsum(axis=1), ((0, 0), (1, 0)))
    too_few = cumulative[:, second_counts.searchsorted(needed)]
    return float(1 - (first_mass * too_few).sum(axis=1).min())


def _binomials(rows: float, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The likely counts, and their probabilities at each rate. The rest count against the rule."""
    variance_bound = min(0.25, rates.max(), 1 - rates.min())
    reach = _REACH_IN_DEVIATIONS * np.sqrt(rows * variance_bound) + _REACH_IN_COUNTS
    least = max(0, int(rows * rates.min() - reach))
    k = np.arange(least, min(rows, rows * rates.max() + reach) + 1)
    k = k[k <= rows]
    log_ways = gammaln(rows + 1) - gammaln(k + 1) - gammaln(rows - k + 1)
    return k, np.exp(log_ways + xlogy(k, rates[:, None]) + xlog1py(rows - k, -rates[:, None]))

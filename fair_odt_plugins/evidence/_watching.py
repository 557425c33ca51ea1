"""Evidence against a constraint that adds up period after period, however often one looks.

Each of a constraint's inequalities is Σ coefficient × rate ≤ slack. A period's *e-value* bets on
every row of every rate, with a decision x and a centre c that earlier periods gave:

    Π (1 + a (x − c)) × exp(−λ (slack − Σ coefficient × c)),    a = λ × coefficient / rows.

Its mean is at most 1 if the period's population meets the inequality. So is that of a weighted sum
of products that start in each period, and by Ville's inequality that sum ever reaches 1 / risk with
a probability of at most `risk`. See Waudby-Smith and Ramdas, "Estimating Means of Bounded Random
Variables by Betting", 2024, and Shin, Ramdas and Rinaldo, "E-detectors", 2023.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ..problem import Band, Blocks, Confusion, Constraint, Shares, share

# Each bet suits a rate that is past its bound by so many standard deviations of one row.
_EXCESSES = 0.2 / 2.0 ** np.arange(7)

# Each centre counts as one earlier row, so it matters only while a rate has no past.
_FIRST_CENTRES = np.array([0.02, 0.1, 0.5, 0.9, 0.98])
_CENTRE_SHARES = np.array([0.08, 0.12, 0.6, 0.12, 0.08])

# No one row may lose more than this share of a bet.
_MOST_LOST = 0.9

# The first period has this share of the risk. The others' shares fall slowly for the first years.
_FIRST_SHARE = 0.7
_SLOW_PERIODS = 12

# The first period's own interval tests it more sharply than any bet, and takes half of its share.
_FIRST_BETS = 0.5

# A bet on the latest periods that has doubled shows them about 1.2 standard errors past the bound.
_DOUBTFUL = 2.0

_MOST_INEQUALITIES = 100_000


class Watch(NamedTuple):
    """For each period: whether the evidence has sufficed by then, and whether it is mounting."""

    is_broken: np.ndarray
    is_doubtful: np.ndarray


def risk_shares(n_periods: int) -> np.ndarray:
    """Each period's share of a risk. Over endless periods they add up to 1."""
    later = np.arange(1, n_periods) + _SLOW_PERIODS
    shares = (1 - _FIRST_SHARE) * (_SLOW_PERIODS + 1) / (later * (later + 1.0))
    return np.concatenate([[_FIRST_SHARE], shares])


def watch(
    constraint: Constraint,
    periods: Sequence[tuple[Blocks, Confusion]],
    is_judged: np.ndarray,
    risk: float,
) -> Watch:
    """From each period alone, and whether each block `is_judged` by then.

    If every period's population meets the constraint, it is ever broken with at most this `risk`,
    even if one tail of the first period's interval, at its share of the risk, raises alarms too.
    Where the groups are probabilities, an alarm needs every combination of their estimates to miss
    the bound, and one that misses it leaves a doubt for good.
    """
    n_periods = len(periods)
    blocks, _ = periods[0]
    bands = constraint.bands(blocks.as_if_known, np.ones((len(blocks), 2)))
    bets = [_Bets.on(band, periods, is_judged) for band in bands]
    n_open = sum((each.is_open.sum(axis=1) for each in bets), np.zeros(n_periods))
    stakes = share(risk_shares(n_periods), n_open)
    stakes[0] *= _FIRST_BETS
    evidence = np.full((2, n_periods), -np.inf)
    recent = np.full(n_periods, -np.inf)
    for each in bets:
        own_evidence, own_recent = each.run(stakes)
        evidence = np.logaddexp(evidence, own_evidence)
        recent = np.maximum(recent, own_recent)
    in_all, in_any = np.maximum.accumulate(evidence, axis=1) >= -np.log(risk)
    return Watch(in_all, in_any | (recent > np.log(_DOUBTFUL)))


def _as_rows(band: Band, blocks: Blocks, confusion: Confusion) -> np.ndarray:
    """One period's hits and misses, of shape (2, subgroups for each estimate in turn, parts)."""
    weighted, *others = band.under(blocks.overlap).bounds(confusion).estimates
    assert isinstance(weighted, Shares)
    if blocks.overlap is None:
        return np.array(weighted)
    linear = weighted
    for estimate in others:
        # Two subgroups' errors can be opposed, which at most doubles the variance of their
        # difference.
        rows = np.broadcast_to(estimate.rows[:, None] / 2, weighted.hits.shape)
        rows = rows * (weighted.rows[:, None] > 0)
        rate = estimate.rates.clip(0, 1)[:, None]
        linear = Shares(rows * rate, rows * (1 - rate))
    return np.hstack([np.array(weighted), np.array(linear)])


class _Bets(NamedTuple):
    """A band's inequalities. `hits` and `misses` have the shape (periods, subgroups, parts).

    An inequality `is_open` in the periods by which both of its `pairs` of subgroups have had rows.
    `pairs` has the shape (inequalities, combinations of estimates, 2).
    """

    hits: np.ndarray
    misses: np.ndarray
    pairs: np.ndarray
    coefficients: np.ndarray
    slack: float
    is_open: np.ndarray

    @classmethod
    def on(
        cls, band: Band, periods: Sequence[tuple[Blocks, Confusion]], is_judged: np.ndarray
    ) -> "_Bets":
        if band.slope and len(band.high) * len(band.low) > _MOST_INEQUALITIES:
            raise ValueError(
                f"{len(band.subgroups):,} groups are too many to compare over periods. Merge some."
            )
        hits, misses = np.stack([_as_rows(band, *period) for period in periods], axis=1)
        if band.opposite:
            hits, misses = misses, hits
        pairs = band.pairs if band.slope else np.column_stack([band.low, band.low])
        n_subgroups = len(band.subgroups)
        has_rows = (hits + misses)[:, :n_subgroups].cumsum(axis=0).all(axis=2)
        is_ready = has_rows & is_judged[:, [subgroup[0] for subgroup in band.subgroups]]
        coefficients = np.array([[band.slope], [-1.0]]) / hits.shape[2]
        combinations = pairs[:, None] + list(
            product(range(0, hits.shape[1], n_subgroups), repeat=2)
        )
        is_open = is_ready[:, pairs].all(axis=2)
        return cls(hits, misses, combinations, coefficients, band.slack, is_open)

    def run(self, stakes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In logarithms, for each period: all the bets' wealth, and the best recent bet's growth.

        The wealth comes twice: of each inequality's poorest combination, and of its richest. Each
        period adds its stake to every open inequality.
        """
        shape = len(_EXCESSES), len(_FIRST_CENTRES), *self.pairs.shape[:2]
        wealth = np.full(shape, -np.inf)
        growth = np.zeros(shape)
        past_hits = self.hits.cumsum(axis=0) - self.hits
        past_misses = self.misses.cumsum(axis=0) - self.misses
        evidence = np.full((2, len(stakes)), -np.inf)
        recent = np.full(len(stakes), -np.inf)
        for period, is_open in enumerate(self.is_open):
            if not is_open.any():
                continue
            centres = past_hits[period] + _FIRST_CENTRES[:, None, None]
            centres /= past_hits[period] + past_misses[period] + 1
            gain = self._log_e_values(period, centres[:, self.pairs])
            each = stakes[period] * _CENTRE_SHARES[:, None, None] / len(_EXCESSES)
            stake = np.where(is_open[:, None], np.log(each), -np.inf)
            wealth = np.logaddexp(wealth, stake) + gain
            growth = growth.clip(min=0) + gain
            by_pair = np.logaddexp.reduce(wealth[:, :, is_open], axis=(0, 1))
            ends = [by_pair.min(axis=1), by_pair.max(axis=1)]
            evidence[:, period] = np.logaddexp.reduce(ends, axis=1)
            recent[period] = growth[:, :, is_open].max()
        return evidence, recent

    def _log_e_values(self, period: int, centres: np.ndarray) -> np.ndarray:
        """Of each bet. The `centres` have the shape (first centres, *pairs, parts)."""
        terms = (-2, -1)
        hits = self.hits[period, self.pairs]
        misses = self.misses[period, self.pairs]
        rows = hits + misses
        has_rows = rows.all(axis=terms)
        variances = self.coefficients**2 * centres * (1 - centres)
        best = share(np.sqrt(variances.sum(axis=terms)), share(variances, rows).sum(axis=terms))
        per_row = share(self.coefficients, rows)
        at_risk = np.maximum(per_row * centres, per_row * (centres - 1)).max(axis=terms)
        size = has_rows * np.minimum(
            _EXCESSES[:, None, None, None] * best, share(_MOST_LOST, at_risk)
        )
        bet = size[..., None, None] * per_row
        won = hits * np.log1p(bet * (1 - centres)) + misses * np.log1p(-bet * centres)
        allowed = self.slack - (self.coefficients * centres).sum(axis=terms)
        return won.sum(axis=terms) - size * allowed

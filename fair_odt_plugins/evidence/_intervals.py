"""Intervals for rates and for a constraint's figure, and the verdicts that follow from them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..metrics import decision_counts, rate_values, reached
from ..problem import RATES, Band, Blocks, Constraint, Rate, Rows, share
from ..problem._binomial import Shares, lowest_ratio, surest_gap, surest_ratio, widest_gap

FEWEST_TO_JUDGE = 100
"""With fewer rows behind it, a rate near one half is uncertain by more than 0.1 either way."""

Status = Literal["held", "broken", "undecided"]


class Confusion(NamedTuple):
    """The weight of each (block, label, decision), or its expectation under a randomized rule.

    `squares` has the same shape, as in `Rows.squares`. For independent rows that each count once,
    the two are equal.
    """

    counts: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, rows: Rows, acceptance: np.ndarray) -> "Confusion":
        """From each row's probability of the positive decision."""
        squares = np.stack([rows.squares(1 - acceptance), rows.squares(acceptance)], axis=-1)
        return cls(decision_counts(rows, acceptance), squares)

    @classmethod
    def of_counts(cls, counts: np.ndarray) -> "Confusion":
        return cls(counts, counts)

    def pooled(self, pool: Callable[[np.ndarray], np.ndarray]) -> "Confusion":
        return Confusion(pool(self.counts), pool(self.squares))

    def shares(self, rate: Rate) -> Shares:
        """The rate's hits and misses, in independent rows."""
        return Shares(*rate.tally(self.counts)).independent(Shares(*rate.tally(self.squares)))

    def rows_behind(self, rate: Rate) -> np.ndarray:
        """The independent rows in the rate's smallest denominator."""
        hits, misses = self.shares(rate)
        return (hits + misses).min(axis=1)


class Finding(NamedTuple):
    """The figure that a constraint bounds, the ends of its interval, and the verdict."""

    estimate: float
    low: float
    high: float
    status: Status


def accuracy_interval(confusion: Confusion, confidence: float = 0.95) -> tuple[float, float]:
    overall = confusion.pooled(lambda cells: cells.sum(axis=0, keepdims=True))
    right = overall.shares(RATES["error_rate"]).opposite
    tail = (1 - confidence) / 2
    return right.low(tail).item(), right.high(tail).item()


def group_precision(confusion: Confusion, confidence: float = 0.95) -> dict[str, np.ndarray]:
    """Each block's share of positives among the accepted, NaN if there are none, with its ends."""
    weights, squares = (Shares(cells[:, 1, 1:], cells[:, 0, 1:]) for cells in confusion)
    accepted = (weights.hits + weights.misses)[:, 0]
    shares = weights.independent(squares)
    tail = (1 - confidence) / 2
    return {
        "precision": np.where(accepted > 0, share(weights.hits[:, 0], accepted), np.nan),
        "precision_low": shares.low(tail),
        "precision_high": shares.high(tail),
    }


def small_sides(
    constraints: Iterable[Constraint], blocks: Blocks, weight: np.ndarray, size: np.ndarray
) -> dict[str, float]:
    """The groups with too few rows behind a rate that `weight` defines, fewest first."""
    found: dict[str, float] = {}
    for constraint in constraints:
        for band in constraint.bands(blocks, weight):
            rows = band.rate.rows_behind(band.pool(size)).round(6)
            for side in np.flatnonzero(rows < FEWEST_TO_JUDGE):
                name = constraint.describe_side(blocks, band.sides[side])
                found[name] = min(rows[side], found.get(name, np.inf))
    return dict(sorted(found.items(), key=lambda item: item[1]))


def too_small_to_judge(rates: Iterable[Rate], confusion: Confusion) -> np.ndarray:
    """The blocks with too few rows behind any of these rates."""
    fewest = np.min([confusion.rows_behind(rate) for rate in rates], axis=0)
    return np.flatnonzero(fewest.round(6) < FEWEST_TO_JUDGE)


def group_rates(
    blocks: Blocks, confusion: Confusion, rates: Iterable[Rate], confidence: float = 0.95
) -> pd.DataFrame:
    """Each block's rows, and each rate as Fairlearn computes it, with its interval."""
    columns = {"rows": confusion.counts.sum(axis=(1, 2)).round().astype(int)}
    tail = (1 - confidence) / 2
    for rate in dict.fromkeys(rates):
        shares = confusion.shares(rate)
        columns[rate.name] = rate_values(rate, confusion.counts)
        columns[f"{rate.name}_low"] = shares.low(tail)
        columns[f"{rate.name}_high"] = shares.high(tail)
    return pd.DataFrame(columns, index=blocks.index())


def judge(
    constraints: Sequence[Constraint],
    blocks: Blocks,
    confusion: Confusion,
    confidence: float = 0.95,
) -> list[Finding]:
    """Each constraint is "held" if its whole interval meets it, and "broken" if none of it does."""
    findings = []
    for constraint in constraints:
        low, high = measure_interval(
            constraint, blocks, confusion, confidence, shared_among=len(constraints)
        )
        least, most = constraint.allowed
        status: Status = "undecided"
        if least <= low and high <= most:
            status = "held"
        elif high < least or low > most:
            status = "broken"
        findings.append(Finding(reached(constraint, blocks, confusion.counts), low, high, status))
    return findings


def decides_all_alike(counts: np.ndarray) -> bool:
    """Whether every row got one decision. Records of only the accepted look perfectly fair."""
    by_decision = counts.sum(axis=(0, 1))
    return bool(by_decision.min() <= 1e-12 * by_decision.sum())


def worst_status(statuses: Iterable[Status]) -> Status:
    """Broken if any is, and held if all are."""
    return min(statuses, key=("broken", "undecided", "held").index)


def measure_interval(
    constraint: Constraint,
    blocks: Blocks,
    confusion: Confusion,
    confidence: float = 0.95,
    *,
    shared_among: int = 1,
) -> tuple[float, float]:
    """The ends of an interval for the figure that a constraint bounds.

    The worst of many noisy figures looks worse than it is, and a bootstrap of it never reaches a
    true gap of zero. So each pair of groups gets an interval of its own. The end that says "at
    least this unfair" picks the worst pair, and its risk is shared among all pairs, and among
    `shared_among` constraints. The other end needs only the truly worst pair to be covered.

    A group that has no rows behind a rate could have any rate.
    """
    every_cell = np.ones((len(blocks), 2))
    compares = constraint.measure in ("gap", "ratio")
    bands = [band for band in constraint.bands(blocks, every_cell) if len(band.sides) > compares]
    if not bands:
        return 0.0, 1.0
    tail = (1 - confidence) / 2
    claims = sum(len(band.pairs if compares else band.sides) for band in bands)
    shared_tail = tail / shared_among / claims
    ends = [
        _band_interval(band, confusion.pooled(band.pool).shares(band.rate), tail, shared_tail)
        for band in bands
    ]
    low, high = (np.max if constraint.measure == "gap" else np.min)(ends, axis=0)
    return float(low), float(high)


def _band_interval(
    band: Band, shares: Shares, tail: float, shared_tail: float
) -> tuple[float, float]:
    constraint = band.constraint
    if constraint.measure == "gap":
        least = max(0, surest_gap(shares, band.pairs, shared_tail))
        return least, widest_gap(shares, band.pairs, tail)
    if constraint.measure == "ratio":
        # Only against a reference group can a ratio be above 1.
        ceiling = 1 if band.high == band.low else np.inf
        most = min(surest_ratio(shares, band.pairs, shared_tail), ceiling)
        return min(lowest_ratio(shares, band.pairs, tail), most), most
    # With a ceiling, the lower end too can say that the bound is broken.
    low_tail = shared_tail if constraint.allowed[1] < 1 else tail
    return shares.low(low_tail).min(), shares.high(shared_tail).min()

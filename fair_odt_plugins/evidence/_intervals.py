"""Intervals for rates and for the gaps between them, from cell counts alone.

Resampling the counts of a rate (the Bayesian bootstrap, with half a row added to each outcome)
gives it a Beta distribution. Its quantiles are taken in closed form, so an interval is instant,
free of simulation noise, and the same every time.

`counts[block, label, decision]` is the number of rows, or its expectation under a randomized rule.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from ..metrics import RATE_METRICS, cell_frame
from ..problem import Blocks, Constraint, rate_terms

FEWEST_TO_JUDGE = 100
"""With fewer rows behind it, a rate near one half is uncertain by more than 0.1 either way."""


class Interval(NamedTuple):
    """An estimate, NaN where no rows bear on it, and the ends of its interval."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray


def share_interval(hits: np.ndarray, misses: np.ndarray, tail: float) -> Interval:
    """A share of rows. The truth is beyond each end with probability about `tail`."""
    rows = hits + misses
    estimate = hits / np.where(rows > 0, rows, np.nan)
    low = np.where(hits < 1, 0.0, betaincinv(hits + 0.5, misses + 0.5, tail))
    high = np.where(misses < 1, 1.0, betaincinv(hits + 0.5, misses + 0.5, 1 - tail))
    return Interval(estimate, np.fmin(low, estimate), np.fmax(high, estimate))


def accuracy_interval(counts: np.ndarray, confidence: float = 0.95) -> Interval:
    total = counts.sum(axis=0)
    return share_interval(
        total[0, 0] + total[1, 1], total[0, 1] + total[1, 0], (1 - confidence) / 2
    )


def rate_interval(rate: str, counts: np.ndarray, tail: float) -> Interval:
    """Each block's rate."""
    if rate == "selection_rate":
        return share_interval(counts[..., 1].sum(axis=1), counts[..., 0].sum(axis=1), tail)
    (terms,), offset, _ = rate_terms(rate, np.ones((1, 2)))
    used = np.flatnonzero(terms)
    parts = share_interval(counts[:, used, 1], counts[:, used, 0], tail)
    centre, terms = _centre(parts), terms[used]
    ends = np.sort([terms * (parts.low - centre), terms * (parts.high - centre)], axis=0)
    # Independent errors add in squares.
    below, above = np.sqrt((ends**2).sum(axis=2))
    middle = centre @ terms + offset
    low, high = np.clip([middle - below, middle + above], 0, 1)
    return Interval(parts.estimate @ terms + offset, low, high)


def _centre(interval: Interval) -> np.ndarray:
    return np.nan_to_num(interval.estimate, nan=0.5)


def rows_behind(rate: str, weight: np.ndarray) -> np.ndarray:
    """The number of rows in the denominator of each block's rate, from those in each cell."""
    if rate == "selection_rate":
        return weight.sum(axis=1)
    (terms,), _, _ = rate_terms(rate, np.ones((1, 2)))
    return weight[:, terms != 0].min(axis=1)


def too_small_to_judge(rates: Iterable[str], counts: np.ndarray) -> np.ndarray:
    """The blocks with too few rows behind any of these rates."""
    fewest = np.min([rows_behind(rate, counts.sum(axis=2)) for rate in rates], axis=0)
    return np.flatnonzero(fewest.round(6) < FEWEST_TO_JUDGE)


def group_rates(
    blocks: Blocks, counts: np.ndarray, rates: Sequence[str], confidence: float = 0.95
) -> pd.DataFrame:
    """Each block's rows, and each rate as Fairlearn computes it, with its interval."""
    names = list(dict.fromkeys(rates))
    # Blocks are numbered, so that Fairlearn's order of groups is ours whatever their type.
    estimates = cell_frame(
        Blocks.numbered(len(blocks)), counts, {r: RATE_METRICS[r] for r in names}
    )
    by_block = estimates.by_group.reindex(range(len(blocks)))
    columns = {"rows": counts.sum(axis=(1, 2)).round().astype(int)}
    for rate in names:
        _, low, high = rate_interval(rate, counts, (1 - confidence) / 2)
        columns |= {rate: by_block[rate].to_numpy(float), f"{rate}_low": low, f"{rate}_high": high}
    return pd.DataFrame(columns, index=blocks.index())


def verdict(
    constraints: Sequence[Constraint],
    blocks: Blocks,
    counts: np.ndarray,
    confidence: float = 0.95,
    *,
    expected: np.ndarray | None = None,
) -> tuple[str, list[tuple[float, float, str]]]:
    """Whether all the constraints are "held", one is "broken", or it is "undecided".

    Also gives each one's interval and verdict.
    """
    each = []
    for constraint in constraints:
        measure, bound = constraint.measure_name, constraint.bound
        options: dict[str, Any] = {"expected": expected, "shared_among": len(constraints)}
        low, high = measure_interval(
            constraint.rates, measure, blocks, counts, confidence, **options
        )
        held, broken = (
            (high <= bound, low > bound) if measure == "gap" else (low >= bound, high < bound)
        )
        each.append((low, high, "held" if held else "broken" if broken else "undecided"))
    return min((status for *_, status in each), key=("broken", "undecided", "held").index), each


def measure_interval(
    rates: Sequence[str],
    measure: str,
    blocks: Blocks,
    counts: np.ndarray,
    confidence: float = 0.95,
    *,
    expected: np.ndarray | None = None,
    shared_among: int = 1,
) -> tuple[float, float]:
    """The ends of an interval for a `measure` of these rates: "gap", "ratio" or "lowest rate".

    The worst of many noisy figures looks worse than it is, and a bootstrap of it never reaches a
    true gap of zero. So each pair of groups gets an interval of its own. The end that says "at
    least this unfair" picks the worst pair, and its risk is shared among all pairs, and among
    `shared_among` constraints. The other end needs only the truly worst pair to be covered.

    A rate with no rows is left out, unless the cell weights `expected` define it. Then it
    could be anything.
    """
    weight = counts.sum(axis=2) + (0 if expected is None else expected)
    sets = []
    for rate in rates:
        seen = rows_behind(rate, weight) > 0
        sets += [(rate, members[seen[members]]) for members in blocks.by_stratum()]
    is_floor = measure == "lowest rate"
    sets = [(rate, members) for rate, members in sets if len(members) > 1 - is_floor]
    if not sets:
        return 0.0, 1.0
    claims = sum(len(m) if is_floor else len(m) * (len(m) - 1) for _, m in sets) * shared_among
    tail = (1 - confidence) / 2
    sure = [rate_interval(rate, counts[members], tail / claims) for rate, members in sets]
    plain = [rate_interval(rate, counts[members], tail) for rate, members in sets]
    if is_floor:
        return float(min(i.low.min() for i in plain)), float(min(i.high.min() for i in sure))
    if measure == "ratio":
        sure, plain = ([_logarithm(interval) for interval in each] for each in (sure, plain))
    least = max(0.0, *(_widest_difference(interval, -1) for interval in sure))
    most = max(_widest_difference(interval, 1) for interval in plain)
    if measure == "ratio":
        return float(np.exp(-most)), float(np.exp(-least))
    return least, min(1.0, most)


def _logarithm(interval: Interval) -> Interval:
    # A rate of zero has no logarithm, so the estimate is kept a little inside its interval.
    centre = np.maximum(_centre(interval), interval.high / 10)
    return Interval(np.log(centre), np.log(np.maximum(interval.low, 1e-300)), np.log(interval.high))


def _widest_difference(interval: Interval, side: int) -> float:
    """The largest lower (-1) or upper (1) end, over the differences between two groups.

    This is Newcombe's interval: the two rates' own distances to their ends, added in squares.
    """
    centre = _centre(interval)
    below, above = centre - interval.low, interval.high - centre
    first, second = (above, below) if side > 0 else (below, above)
    ends = centre[:, None] - centre + side * np.hypot(first[:, None], second)
    np.fill_diagonal(ends, -np.inf)
    return float(ends.max())

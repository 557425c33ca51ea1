"""Intervals for rates and for the gaps between them, from cell counts alone.

`counts[block, label, decision]` is the number of rows, or its expectation under a randomized rule.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..metrics import RATE_METRICS, cell_frame
from ..problem import Blocks, Constraint, rate_terms
from ._shares import Shares, lowest_ratio, surest_gap, surest_ratio, widest_gap

FEWEST_TO_JUDGE = 100
"""With fewer rows behind it, a rate near one half is uncertain by more than 0.1 either way."""


def accuracy_interval(counts: np.ndarray, confidence: float = 0.95) -> tuple[float, float]:
    total = counts.sum(axis=0)
    right = Shares(np.array([total.trace()]), np.array([total[0, 1] + total[1, 0]]))
    return float(right.low((1 - confidence) / 2)), float(right.high((1 - confidence) / 2))


def rate_shares(rate: str, counts: np.ndarray) -> Shares:
    if rate == "selection_rate":
        return Shares(counts[..., 1].sum(axis=1)[:, None], counts[..., 0].sum(axis=1)[:, None])
    (terms,), offset, _ = rate_terms(rate, np.ones((1, 2)))
    shares = Shares(counts[:, terms != 0, 1], counts[:, terms != 0, 0])
    return shares.opposite if offset else shares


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
        shares, tail = rate_shares(rate, counts), (1 - confidence) / 2
        low, high = shares.low(tail), shares.high(tail)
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
    lows, highs = [], []
    for rate, members in sets:
        shares, pairs = rate_shares(rate, counts[members]), np.argwhere(1 - np.eye(len(members)))
        if is_floor:
            ends = shares.low(tail).min(), shares.high(tail / claims).min()
        elif measure == "ratio":
            ends = lowest_ratio(shares, pairs, tail), surest_ratio(shares, pairs, tail / claims)
        else:
            ends = max(0, surest_gap(shares, pairs, tail / claims)), widest_gap(shares, pairs, tail)
        lows.append(ends[0])
        highs.append(ends[1])
    worst = max if measure == "gap" else min
    return float(worst(lows)), float(worst(highs))

"""Intervals for rates and for a constraint's figure, and the verdicts that follow from them.

`counts[block, label, decision]` is the number of rows, or its expectation under a randomized rule.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ..metrics import rate_values
from ..problem import Blocks, Constraint, Rate
from ._shares import Shares, lowest_ratio, surest_gap, surest_ratio, widest_gap

FEWEST_TO_JUDGE = 100
"""With fewer rows behind it, a rate near one half is uncertain by more than 0.1 either way."""


def accuracy_interval(counts: np.ndarray, confidence: float = 0.95) -> tuple[float, float]:
    total = counts.sum(axis=0)
    right = Shares(np.array([total.trace()]), np.array([total[0, 1] + total[1, 0]]))
    return float(right.low((1 - confidence) / 2)), float(right.high((1 - confidence) / 2))


def group_precision(counts: np.ndarray, confidence: float = 0.95) -> dict[str, np.ndarray]:
    """Each block's share of positives among the accepted, NaN if there are none, with its ends."""
    right, wrong, tail = counts[:, 1, 1:], counts[:, 0, 1:], (1 - confidence) / 2
    estimate, shares = (
        right / np.where(right + wrong > 0, right + wrong, np.nan),
        Shares(right, wrong),
    )
    ends = {"precision_low": shares.low(tail), "precision_high": shares.high(tail)}
    return {"precision": estimate[:, 0]} | ends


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


def too_small_to_judge(rates: Iterable[Rate], counts: np.ndarray) -> np.ndarray:
    """The blocks with too few rows behind any of these rates."""
    fewest = np.min([rate.rows_behind(counts.sum(axis=2)) for rate in rates], axis=0)
    return np.flatnonzero(fewest.round(6) < FEWEST_TO_JUDGE)


def group_rates(
    blocks: Blocks, counts: np.ndarray, rates: Iterable[Rate], confidence: float = 0.95
) -> pd.DataFrame:
    """Each block's rows, and each rate as Fairlearn computes it, with its interval."""
    columns, tail = {"rows": counts.sum(axis=(1, 2)).round().astype(int)}, (1 - confidence) / 2
    for rate in dict.fromkeys(rates):
        shares = Shares(*rate.tally(counts))
        columns[rate.name] = rate_values(rate, counts)
        columns |= {f"{rate.name}_low": shares.low(tail), f"{rate.name}_high": shares.high(tail)}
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
        low, high = measure_interval(
            constraint, blocks, counts, confidence, expected=expected, shared_among=len(constraints)
        )
        least, most = constraint.allowed
        held, broken = least <= low and high <= most, high < least or low > most
        each.append((low, high, "held" if held else "broken" if broken else "undecided"))
    return min((status for *_, status in each), key=("broken", "undecided", "held").index), each


def measure_interval(
    constraint: Constraint,
    blocks: Blocks,
    counts: np.ndarray,
    confidence: float = 0.95,
    *,
    expected: np.ndarray | None = None,
    shared_among: int = 1,
) -> tuple[float, float]:
    """The ends of an interval for the figure that a constraint bounds.

    The worst of many noisy figures looks worse than it is, and a bootstrap of it never reaches a
    true gap of zero. So each pair of groups gets an interval of its own. The end that says "at
    least this unfair" picks the worst pair, and its risk is shared among all pairs, and among
    `shared_among` constraints. The other end needs only the truly worst pair to be covered.

    A rate with no rows is left out, unless the cell weights `expected` define it. Then it
    could be anything.
    """
    weight = counts.sum(axis=2) + (0 if expected is None else expected)
    compares = constraint.measure in ("gap", "ratio")
    bands = [band for band in constraint.bands(blocks, weight) if len(band.sides) > compares]
    if not bands:
        return 0.0, 1.0
    tail = (1 - confidence) / 2
    sure = tail / shared_among / sum(len(band.pairs if compares else band.sides) for band in bands)
    ends = []
    for band in bands:
        shares = Shares(*band.rate.tally(band.pool(counts)))
        if constraint.measure == "gap":
            least = max(0, surest_gap(shares, band.pairs, sure))
            ends.append((least, widest_gap(shares, band.pairs, tail)))
        elif compares:
            most = min(
                surest_ratio(shares, band.pairs, sure), 1 if band.high == band.low else np.inf
            )
            ends.append((min(lowest_ratio(shares, band.pairs, tail), most), most))
        else:
            # With a ceiling, the lower end too can say that the bound is broken.
            low_tail = sure if constraint.allowed[1] < 1 else tail
            ends.append((shares.low(low_tail).min(), shares.high(sure).min()))
    low, high = (np.max if constraint.measure == "gap" else np.min)(ends, axis=0)
    return float(low), float(high)

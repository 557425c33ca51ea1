"""Tables of rates with their intervals, and the verdict on a constraint."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..metrics import rate_values
from ..problem import PRECISION, RATES, USUAL_RATES, Blocks, Confusion, Constraint, Rate, each_block
from ._estimated_groups import span_of

FEWEST_TO_JUDGE = 100
"""With fewer rows behind it, a rate near one half is uncertain by more than 0.1 either way."""

Status = Literal["held", "broken", "undecided"]


class Finding(NamedTuple):
    """A constraint's value, the ends of its interval, and the verdict."""

    estimate: float
    low: float
    high: float
    status: Status


def judge(
    constraints: Sequence[Constraint],
    blocks: Blocks,
    confusion: Confusion,
    confidence: float = 0.95,
) -> list[Finding]:
    """Each constraint is "held" if its whole interval meets it, and "broken" if none of it does."""
    findings = []
    tail = (1 - confidence) / 2
    for constraint in constraints:
        if blocks.overlap is None:
            value = constraint.value(blocks, confusion.counts_for(constraint))
            low, high = constraint.interval(
                blocks, confusion.behind(constraint), tail, len(constraints)
            )
        else:
            span = span_of(constraint, blocks, confusion, tail, len(constraints))
            value, low, high = span.estimate, span.low, span.high
        least, most = constraint.allowed
        status: Status = "undecided"
        if least <= low and high <= most:
            status = "held"
        elif high < least or low > most:
            status = "broken"
        if rests_on_chosen_outcomes(constraint, confusion):
            status = "undecided"
        findings.append(Finding(value, low, high, status))
    return findings


def rests_on_chosen_outcomes(constraint: Constraint, confusion: Confusion) -> bool:
    """Whether it needs the outcomes of the accepted and the refused, and has mostly one side's.

    Among loans that were granted, every true positive rate is 1.
    """
    needs_both = any(rate.needs_everybodys_outcome for rate in constraint.rates)
    return needs_both and confusion.outcomes_follow_decisions


def rates_to_show(rates: Iterable[Rate], confusion: Confusion) -> list[Rate]:
    """The usual rates and these. Where the outcomes follow the decisions, only those that can."""
    shown = [*USUAL_RATES, *rates]
    if confusion.outcomes_follow_decisions:
        shown = [rate for rate in [*shown, PRECISION] if not rate.needs_everybodys_outcome]
    return list(dict.fromkeys(shown))


def worst_status(statuses: Iterable[Status]) -> Status:
    """Broken if any is, and held if all are."""
    return min(statuses, key=("broken", "undecided", "held").index)


def decides_all_alike(counts: np.ndarray) -> bool:
    """Whether every row got one decision. Records of only the accepted look perfectly fair."""
    by_decision = counts.sum(axis=(0, 1))
    return bool(by_decision.min() <= 1e-12 * by_decision.sum())


def accuracy_interval(confusion: Confusion, confidence: float = 0.95) -> tuple[float, float]:
    overall = confusion.pooled(lambda cells: cells.sum(axis=0, keepdims=True))
    right = overall.shares(RATES["error_rate"]).opposite
    tail = (1 - confidence) / 2
    return right.low(tail).item(), right.high(tail).item()


def group_rates(
    blocks: Blocks, confusion: Confusion, rates: Iterable[Rate], confidence: float = 0.95
) -> pd.DataFrame:
    """Each block's rows, and each rate as Fairlearn computes it, with its interval.

    If the groups are probabilities, that is the weighted estimate. The linear one follows it, and
    the interval spans both.
    """
    columns = {"rows": confusion.counts.sum(axis=(1, 2)).round().astype(int)}
    tail = (1 - confidence) / 2
    for rate in dict.fromkeys(rates):
        shares = confusion.shares(rate)
        columns[rate.name] = rate_values(rate, confusion.counts_for(rate))
        columns[f"{rate.name}_low"] = shares.low(tail)
        columns[f"{rate.name}_high"] = shares.high(tail)
        if blocks.overlap is not None:
            band = each_block(rate, blocks)
            linear = band.bounds(confusion)
            columns[f"{rate.name}_low"] = np.minimum(shares.low(tail), linear.low(tail))
            columns[f"{rate.name}_high"] = np.maximum(shares.high(tail), linear.high(tail))
            columns[f"{rate.name}_linear"] = band.values(confusion.counts_for(rate))
    return pd.DataFrame(columns, index=blocks.index())


def small_groups(
    constraints: Iterable[Constraint],
    blocks: Blocks,
    confusion: Confusion,
    weight: np.ndarray | None = None,
) -> list[str]:
    """Each group with too few rows behind a rate, and that number.

    With a `weight`, a rate that it does not define is left out.
    """
    weight = np.ones((len(blocks), 2)) if weight is None else weight
    found: dict[str, float] = {}
    for constraint in constraints:
        for band in constraint.bands(blocks, weight):
            rows = band.bounds(confusion).rows.round(6)
            for side in np.flatnonzero(rows < FEWEST_TO_JUDGE):
                name = constraint.describe_side(blocks, band.sides[side])
                found[name] = min(rows[side], found.get(name, np.inf))
    return [f"{name} ({found[name]:.0f})" for name in sorted(found, key=found.__getitem__)]


def too_small_to_judge(rates: Iterable[Rate], confusion: Confusion) -> np.ndarray:
    """The blocks with too few rows behind any of these rates."""
    fewest = np.min([confusion.rows_behind(rate) for rate in rates], axis=0)
    return np.flatnonzero(fewest.round(6) < FEWEST_TO_JUDGE)

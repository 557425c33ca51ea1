"""Tables of rates with their intervals, and the verdict on a constraint."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..metrics import rate_values
from ..problem import (
    PRECISION,
    RATES,
    USUAL_RATES,
    Blocks,
    Confusion,
    Constraint,
    Need,
    Rate,
    all_together,
    each_block,
    leads_by_at_most,
)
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


NO_FINDING = Finding(np.nan, 0.0, 1.0, "undecided")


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
            value = constraint.value(blocks, confusion.counts_for(constraint.outcomes_needed))
            low, high = constraint.interval(blocks, confusion, tail, len(constraints))
        else:
            span = span_of(constraint, blocks, confusion, tail, len(constraints))
            value, low, high = span.estimate, span.low, span.high
        least, most = constraint.allowed
        status: Status = "undecided"
        if least <= low and high <= most:
            status = "held"
        elif high < least or low > most:
            status = "broken"
        finding = Finding(value, low, high, status)
        if lacks_outcomes(constraint, blocks, confusion):
            # The groups that do have a rate can still show that a bound is broken.
            if Need.POOLING in constraint.needs:
                finding = NO_FINDING
            elif status == "held":
                finding = finding._replace(status="undecided")
        findings.append(finding)
    return findings


def estimate_of(constraint: Constraint, blocks: Blocks, confusion: Confusion) -> float:
    """That of `judge`, without the interval where it can do without."""
    if blocks.overlap is not None or confusion.has_gaps_in(constraint.outcomes_needed):
        return judge([constraint], blocks, confusion)[0].estimate
    return constraint.value(blocks, confusion.counts_for(constraint.outcomes_needed))


def is_held(
    constraint: Constraint, blocks: Blocks, confusion: Confusion, confidence: float
) -> bool:
    """Whether `judge` says so. A parity is tested at its bound, which is quicker than its ends."""
    if not constraint.compares_groups or blocks.overlap is not None:
        return judge([constraint], blocks, confusion, confidence)[0].status == "held"
    tail = (1 - confidence) / 2
    bands = constraint.bands(blocks, np.ones((len(blocks), 2)))
    return all(
        leads_by_at_most(band.bounds(confusion), band.pairs, tail, band.slope, band.slack)
        for band in bands
        if len(band.subgroups) > 1
    )


def judged_blocks(constraint: Constraint, blocks: Blocks) -> np.ndarray:
    """Whether the constraint reads each block."""
    subgroups = [subgroup for stratum in constraint.subgroups(blocks) for subgroup in stratum]
    return np.isin(np.arange(len(blocks)), np.concatenate(subgroups))


def lacks_outcomes(constraint: Constraint, blocks: Blocks, confusion: Confusion) -> bool:
    """Whether it needs the outcomes of some group and decision, and none of those is known."""
    lacks = confusion.lacks(constraint.outcomes_needed)
    return bool(lacks.any() and lacks[:, judged_blocks(constraint, blocks)].any())


def rates_to_show(rates: Iterable[Rate], confusion: Confusion) -> list[Rate]:
    """The usual rates and these. Precision is known even if only the accepted have an outcome."""
    with_gaps = [] if confusion.by_outcome is None else [PRECISION]
    return list(dict.fromkeys([*USUAL_RATES, *rates, *with_gaps]))


def worst_status(statuses: Iterable[Status]) -> Status:
    """Broken if any is, and held if all are."""
    return min(statuses, key=("broken", "undecided", "held").index)


def decides_all_alike(counts: np.ndarray) -> bool:
    """Whether every row got one decision. Records of only the accepted look perfectly fair."""
    by_decision = counts.sum(axis=(0, 1))
    return bool(by_decision.min() <= 1e-12 * by_decision.sum())


def accuracy_interval(confusion: Confusion, confidence: float = 0.95) -> tuple[float, float]:
    right = confusion.shares(RATES["error_rate"], all_together).opposite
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
        band = each_block(rate, blocks)
        counts = confusion.counts_for(rate.outcomes_needed)
        shares = band.bounds(confusion)
        columns[rate.name] = rate_values(rate, counts)
        columns[f"{rate.name}_low"] = shares.low(tail)
        columns[f"{rate.name}_high"] = shares.high(tail)
        if blocks.overlap is not None:
            columns[f"{rate.name}_linear"] = band.values(counts)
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
            for subgroup in np.flatnonzero(rows < FEWEST_TO_JUDGE):
                name = constraint.describe_subgroup(blocks, band.subgroups[subgroup])
                found[name] = min(rows[subgroup], found.get(name, np.inf))
    names = sorted(found, key=found.__getitem__)
    if blocks.overlap is not None:
        # What probabilities are worth is no count of rows.
        return names
    return [f"{name} ({found[name]:.0f})" for name in names]


def too_small_to_judge(rates: Iterable[Rate], confusion: Confusion) -> np.ndarray:
    """The blocks with too few rows behind any of these rates."""
    fewest = np.min([confusion.rows_behind(rate) for rate in rates], axis=0)
    return np.flatnonzero(fewest.round(6) < FEWEST_TO_JUDGE)

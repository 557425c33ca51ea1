"""A constraint's figure where the groups are probabilities: two estimates, and one interval.

Each group's rate lies between its weighted estimate and its linear one if the probabilities are
calibrated, and two covariances have the same sign: that of the decision with the true group, among
people with one probability, and that of the decision with the probability, within a true group
(Elzayn and others, 2023). People whose true group is known show whether it does.
"""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from ..problem import SELECTION_RATE, Blocks, Confusion, Constraint

Check = Literal["none", "everybody", "narrowed", "agrees", "unlike", "failed", "theirs", "open"]
"""What the people whose true group is known show.

There are "none"; or they are "everybody"; or they agree with the two estimates, and have "narrowed"
the interval, or merely "agrees";
or they are decided "unlike" the others, and so show nothing; or the assumptions have
"failed", and the interval is widened to take in theirs.

A rate that needs the outcomes also needs the probabilities to be calibrated within each outcome.
They are not, if the groups' outcomes differ. So only those people can show that it is met: the
interval is "theirs", or else it is "open" at one end.
"""

# The known people are unlike the others if their approval rates differ by so many standard errors.
_STANDARD_ERRORS = 3


class Span(NamedTuple):
    """Each estimate of the figure, and as the `estimate` the worst that the first two allow."""

    weighted: float
    linear: float
    known: float
    estimate: float
    low: float
    high: float
    check: Check


def span_of(
    constraint: Constraint, blocks: Blocks, confusion: Confusion, tail: float, n_constraints: int
) -> Span:
    """For blocks with an overlap. Each end of the interval is wrong with probability `tail`."""
    assert blocks.overlap is not None
    known = confusion.of_known_groups
    if known is not None:
        # The two intervals that are intersected share the risk.
        tail /= 2
    counts = confusion.counts_for(constraint.outcomes_needed)
    linear_only = replace(blocks, overlap=replace(blocks.overlap, is_linear_only=True))
    weighted = constraint.value(blocks.as_if_known, counts)
    estimate = constraint.worst([weighted, constraint.value(blocks, counts)])
    ends = constraint.interval(blocks, confusion, tail, n_constraints)
    span = Span(weighted, constraint.value(linear_only, counts), np.nan, estimate, *ends, "none")
    if not blocks.overlap.mixes(_all_subgroups(constraint, blocks)):
        return span
    if known is not None:
        of_known = known.counts_for(constraint.outcomes_needed)
        span = span._replace(known=constraint.value(blocks.as_if_known, of_known))
    if known is None or _are_unlike(known, confusion):
        if not constraint.needs_labels:
            return span if known is None else span._replace(check="unlike")
        open_end = {"low": 0.0} if constraint.greater_is_better else {"high": 1.0}
        return span._replace(check="open", **open_end)

    low, high = constraint.interval(blocks.as_if_known, known, tail, n_constraints)
    theirs = span._replace(estimate=span.known, low=low, high=high)
    if np.isclose(known.counts.sum(), confusion.counts.sum(), rtol=1e-12):
        return theirs._replace(check="everybody")
    if constraint.needs_labels:
        return theirs._replace(check="theirs")
    if not blocks.overlap.is_calibrated or high < span.low or low > span.high:
        return span._replace(low=min(low, span.low), high=max(high, span.high), check="failed")
    if not span.low <= span.known <= span.high:
        return span._replace(check="agrees")
    low = max(low, span.low)
    high = min(high, span.high)
    estimate = float(np.clip(span.estimate, low, high))
    return span._replace(estimate=estimate, low=low, high=high, check="narrowed")


def _all_subgroups(constraint: Constraint, blocks: Blocks) -> list[np.ndarray]:
    return [subgroup for stratum in constraint.subgroups(blocks) for subgroup in stratum]


def _are_unlike(known: Confusion, whole: Confusion) -> bool:
    """A group that is recorded only for the accepted says nothing of the rates."""
    of_known = known.counts.sum(axis=0)
    of_all = whole.counts.sum(axis=0)
    rate = SELECTION_RATE.value(of_all)
    design_effect = whole.squares.sum() / of_all.sum()
    variance = design_effect * rate * (1 - rate) * max(0, 1 / of_known.sum() - 1 / of_all.sum())
    return bool(
        abs(SELECTION_RATE.value(of_known) - rate) > _STANDARD_ERRORS * variance**0.5 + 1e-9
    )

"""Randomized thresholds that meet their bounds in the population; see docs/guarantee.md.

Which argument is used depends on the constraints and the counts alone, so the choice spoils none.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...evidence import SmallGroupWarning, check_confidence, check_defined, shortfalls
from ...problem import (
    Certificate,
    Constraint,
    InfeasibleConstraintError,
    Need,
    Problem,
    rates_of,
)
from ...support import warn
from .._curves import Curve
from .._score_rule import Steps
from ._best_mixtures import best_steps
from ._error_bounds import at_chosen_thresholds, uniform_margins
from ._order_statistics import by_order_statistics

# The share of the rows that choose the rule's shape, where the others must stay unseen.
_CHOOSING_A_RATE, _CHOOSING_A_THRESHOLD = 0.2, 0.1


def has_own_proof(constraints: Sequence[Constraint], flip: bool, has_costs: bool) -> bool:
    """Whether `guaranteed_steps` covers this. Anything else is certified as other methods are."""
    return not (flip or has_costs) and all(c.needs <= {Need.REFERENCE} for c in constraints)


def guaranteed_steps(
    problem: Problem, curves: Sequence[Curve], confidence: float, flip: bool, deadline: float
) -> tuple[list[Steps], Certificate, bool]:
    """The steps, their certificate, and whether the search finished.

    The curves must count independent rows, once each.
    """
    check_confidence(confidence, problem.constraints)
    check_defined(problem)
    if not has_own_proof(problem.constraints, flip, problem.costs is not None):
        asked = " and ".join(map(str, problem.constraints)) + " with flip" * flip
        raise ValueError(f"confidence needs the rows themselves for {asked}. Fit in memory.")
    risk, rates = 1 - confidence, rates_of(problem.constraints)
    one_share = len({tuple(labels) for rate in rates for labels in rate.labels}) == 1
    by_rank = one_share and all((curve.lowest == curve.highest).all() for curve in curves)
    try:
        if not by_rank and (margins := uniform_margins(problem, risk, deadline)) is not None:
            tightened = replace(problem, allowance=tuple(-margins))
            steps, finished = best_steps(tightened, curves, flip, deadline)
            rows = round(problem.weight.sum())
            return steps, Certificate(float(confidence), rows, "a uniform bound"), finished
        # Seeded by the data, so that a fit repeats, and no two data sets share their luck.
        sums = [np.append(curve.accepted.sum(axis=1), curve.lowest[0]) for curve in curves]
        rng = np.random.default_rng(np.sort(np.concatenate(sums)).view(np.uint64))
        share = _CHOOSING_A_RATE if by_rank else _CHOOSING_A_THRESHOLD
        choosing, unseen = zip(*(_split(curve, share, rng) for curve in curves), strict=True)
        choosing = tuple(map(_without_gaps, choosing))
        if by_rank:
            steps = by_order_statistics(problem, choosing, unseen, risk, rng, deadline)
            method = "order statistics"
        else:
            steps = at_chosen_thresholds(problem, choosing, unseen, risk, deadline)
            method = "binomial bounds"
    except InfeasibleConstraintError as error:
        raise InfeasibleConstraintError(
            f"Thresholds on these scores cannot meet {' and '.join(map(str, problem.constraints))} "
            f"with the margin for sampling error that confidence={confidence} needs. Loosen a "
            "bound, or get more rows."
        ) from error
    if any(0 < each.reliance < 0.99 or 0 < each.probabilities[0] < 1 for each in steps) or not any(
        each.reliance for each in steps
    ):
        rate = (
            problem.weight[:, 1].sum() / problem.weight.sum()
            if by_rank and not rates[0].needs_labels
            else 0.5
        )
        if short := shortfalls(problem, confidence, rate, randomized=True):
            warn(
                f"The rule has too few rows for a useful guarantee: {short}. It keeps its "
                f"guarantee, but only by ignoring up to "
                f"{1 - min(each.reliance for each in steps):.0%} of what a group's scores say. Get "
                f"more rows, merge groups, or loosen the bound.",
                SmallGroupWarning,
            )
    rows = round(sum(curve.weight.sum() for curve in unseen))
    return steps, Certificate(float(confidence), rows, method), True


def _split(curve: Curve, share: float, rng: np.random.Generator) -> tuple[Curve, Curve]:
    """Each row goes to the first part by a coin of its own."""
    counts = rng.binomial(np.diff(curve.accepted, axis=1).round().astype(int), share)
    first = np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0))).astype(float)
    return replace(curve, accepted=first), replace(curve, accepted=curve.accepted - first)


def _without_gaps(curve: Curve) -> Curve:
    """Only its own rows' levels, and a token row of each label, so that every rate is defined."""
    own = np.diff(curve.accepted.sum(axis=0)) > 0
    accepted = curve.accepted[:, np.append(True, own)]
    lowest, highest = (np.append(ends[own], -np.inf) for ends in (curve.lowest, curve.highest))
    return Curve(lowest, highest, np.column_stack([accepted, accepted[:, -1] + 1e-3]))

"""Thresholds that meet their bounds in the population; see docs/guarantee-proofs.md.

There are three arguments: order statistics for one rate, and for several a uniform bound or, with
fewer rows, binomial bounds. Which is used depends on the constraints and the counts alone, so the
choice spoils none.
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
from ...support import Deadline, warn
from .._curves import Curve
from .._steps import Steps
from ._best_mixtures import best_steps
from ._chosen_thresholds import at_chosen_thresholds
from ._error_bounds import uniform_margins
from ._order_statistics import by_order_statistics

# The share of the rows that choose the rule's shape. The others stay unseen, and certify it.
_SHARE_CHOOSING_A_RATE = 0.2
_SHARE_CHOOSING_A_THRESHOLD = 0.1

# Too small to move a rate, but it keeps each one defined.
_TOKEN_WEIGHT = 1e-3

# A group with at least this weight on real thresholds has lost nothing worth a warning.
_FULL_RELIANCE = 0.99


def has_own_proof(constraints: Sequence[Constraint], flip: bool, has_costs: bool) -> bool:
    """Whether `guaranteed_steps` covers this. Anything else is certified as other methods are."""
    if flip or has_costs:
        return False
    return all(constraint.needs <= {Need.REFERENCE} for constraint in constraints)


def guaranteed_steps(
    problem: Problem, curves: Sequence[Curve], confidence: float, flip: bool, deadline: Deadline
) -> tuple[list[Steps], Certificate, bool]:
    """The steps, their certificate, and whether the search finished.

    The curves must count independent rows, once each.
    """
    check_confidence(confidence, problem.constraints)
    check_defined(problem)
    asked = " and ".join(map(str, problem.constraints))
    if not has_own_proof(problem.constraints, flip, problem.costs is not None):
        if flip:
            asked += " with flip"
        raise ValueError(f"confidence needs the rows themselves for {asked}. Fit in memory.")
    try:
        return _by_sharpest_argument(problem, curves, float(confidence), deadline)
    except InfeasibleConstraintError as error:
        raise InfeasibleConstraintError(
            f"Thresholds on these scores cannot meet {asked} with the margin for sampling error "
            f"that confidence={confidence} needs. Loosen a bound, or get more rows."
        ) from error


def _by_sharpest_argument(
    problem: Problem, curves: Sequence[Curve], confidence: float, deadline: Deadline
) -> tuple[list[Steps], Certificate, bool]:
    risk = 1 - confidence
    by_rank = _ranks_suffice(problem, curves)
    margins = None if by_rank else uniform_margins(problem, risk, deadline)
    if margins is not None:
        tightened = replace(problem, allowance=tuple(-margins))
        steps, finished = best_steps(tightened, curves, flip=False, deadline=deadline)
        n_rows = round(problem.weight.sum())
        return steps, Certificate(confidence, n_rows, "a uniform bound"), finished

    rng = _generator_seeded_by(curves)
    if by_rank:
        choosing, unseen = _divide_rows(curves, _SHARE_CHOOSING_A_RATE, rng)
        steps = by_order_statistics(problem, choosing, unseen, risk, rng, deadline)
        argument = "order statistics"
    else:
        choosing, unseen = _divide_rows(curves, _SHARE_CHOOSING_A_THRESHOLD, rng)
        steps = at_chosen_thresholds(problem, choosing, unseen, risk, deadline)
        argument = "binomial bounds"
    if _ignores_scores(steps):
        _warn_of_few_rows(problem, steps, confidence, by_rank)
    n_rows = round(sum(curve.weight.sum() for curve in unseen))
    return steps, Certificate(confidence, n_rows, argument), True


def _ranks_suffice(problem: Problem, curves: Sequence[Curve]) -> bool:
    """Whether all the rates are shares of the same people, and no scores are binned."""
    rates = rates_of(problem.constraints)
    denominators = {tuple(labels) for rate in rates for labels in rate.labels}
    return len(denominators) == 1 and all((curve.lowest == curve.highest).all() for curve in curves)


def _generator_seeded_by(curves: Sequence[Curve]) -> np.random.Generator:
    """So that a fit repeats, and no two data sets share their luck."""
    summaries = [np.append(curve.accepted.sum(axis=1), curve.lowest[0]) for curve in curves]
    return np.random.default_rng(np.sort(np.concatenate(summaries)).view(np.uint64))


def _divide_rows(
    curves: Sequence[Curve], share: float, rng: np.random.Generator
) -> tuple[list[Curve], list[Curve]]:
    """The curves of the choosing and of the unseen rows. Each row chooses with that probability."""
    choosing = []
    unseen = []
    for curve in curves:
        rows_by_level = np.diff(curve.accepted, axis=1).round().astype(int)
        drawn = rng.binomial(rows_by_level, share)
        accepted = np.pad(drawn.cumsum(axis=1), ((0, 0), (1, 0))).astype(float)
        choosing.append(_on_own_levels(replace(curve, accepted=accepted)))
        unseen.append(replace(curve, accepted=curve.accepted - accepted))
    return choosing, unseen


def _on_own_levels(curve: Curve) -> Curve:
    """Without the levels of unseen rows, and with a last level that has a token of each label."""
    has_rows = np.diff(curve.accepted.sum(axis=0)) > 0
    accepted = curve.accepted[:, np.append(True, has_rows)]
    return Curve(
        lowest=np.append(curve.lowest[has_rows], -np.inf),
        highest=np.append(curve.highest[has_rows], -np.inf),
        accepted=np.column_stack([accepted, accepted[:, -1] + _TOKEN_WEIGHT]),
    )


def _ignores_scores(steps: Sequence[Steps]) -> bool:
    """Whether some group is decided partly without its scores, or all groups wholly."""
    if not any(own.reliance for own in steps):
        return True
    return any(0 < own.reliance < _FULL_RELIANCE or 0 < own.probabilities[0] < 1 for own in steps)


def _warn_of_few_rows(
    problem: Problem, steps: Sequence[Steps], confidence: float, by_rank: bool
) -> None:
    # A selection rate is likely to be near the base rate. For any other, assume the noisiest.
    likely_rate = 0.5
    if by_rank and not rates_of(problem.constraints)[0].needs_labels:
        likely_rate = problem.weight[:, 1].sum() / problem.weight.sum()
    too_small = shortfalls(problem, confidence, likely_rate, randomized=True)
    if too_small:
        ignored = 1 - min(own.reliance for own in steps)
        warn(
            f"The rule has too few rows for a useful guarantee: {too_small}. It keeps its "
            f"guarantee, but only by ignoring up to {ignored:.0%} of what a group's scores say. "
            "Get more rows, merge groups, or loosen the bound.",
            SmallGroupWarning,
        )

"""Fitting reject option: the published rule for a given theta, or else the best feasible one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from ...problem import Problem, check_supported
from ...support import NO_DEADLINE, Deadline
from .._curves import Curve
from .._steps import Steps, outcome
from .._time_limit import advice_on_closest, warn_of_time_limit
from ._margins import Margins, MarginSearch
from ._placement import Placement
from ._region import USUAL_CENTRE, check_region, critical_region, just_above
from ._roles import (
    EITHER,
    KEEP,
    LOWER,
    RAISE,
    GroupNames,
    named_roles,
    roles_by_base_rates,
    roles_by_decisions,
)
from ._rule import Action, RejectOptionRule

_ACTIONS: dict[int, Action] = {RAISE: "raise", LOWER: "lower", KEEP: "keep"}


def fit_reject_option(
    problem: Problem,
    curves: Sequence[Curve],
    *,
    theta: float | None = None,
    threshold: float | str = USUAL_CENTRE,
    raised_groups: GroupNames | None = None,
    lowered_groups: GroupNames | None = None,
    log_odds: bool = False,
    negated: bool = False,
    deadline: Deadline = NO_DEADLINE,
) -> RejectOptionRule:
    """The published rule for a given `theta`, or else the best feasible one.

    With `log_odds`, the scores are log-odds, while `theta` and `threshold` stay probabilities.
    If the curves are of `negated` scores, those two stay on the user's scale.
    """
    check_region(theta, threshold, log_odds)
    sign = -1 if negated else 1
    if not log_odds and (theta is not None or threshold == USUAL_CENTRE):
        _require_probabilities(curves, sign)

    def on_curves(value: float) -> float:
        return sign * float(logit(value) if log_odds else value)

    searches_centre = isinstance(threshold, str)
    centre = on_curves(USUAL_CENTRE if isinstance(threshold, str) else threshold)

    names_groups = raised_groups is not None or lowered_groups is not None
    if names_groups:
        roles = named_roles(problem, raised_groups, lowered_groups)
    elif searches_centre:
        # Who is behind depends on the centre, so the search chooses both together.
        roles = np.full(len(curves), EITHER)
    elif theta is None:
        roles = roles_by_decisions(problem, _accepted_above(centre, curves))
    else:
        roles = roles_by_base_rates(problem, _accepted_above(centre, curves))

    if theta is None:
        margins = MarginSearch(problem, curves, roles, centre, searches_centre, deadline).run()
    else:
        check_supported("theta, which enforces no bound,", problem.constraints)
        problem = replace(problem, constraints=())
        region = critical_region(theta, float(threshold), float32=_are_float32(curves))
        low, high = sorted(map(on_curves, region))
        margins = _published_margins(problem, roles, low, centre, high)

    thresholds = np.concatenate([placement.thresholds for placement in margins.placements])
    centres = np.array([placement.centre for placement in margins.placements])
    centres = centres[problem.blocks.stratum]
    steps = tuple(Steps((value,), (0.0, 1.0)) for value in thresholds.tolist())
    if margins.finished and margins.optimality_gap:
        problem = replace(problem, level_gap=margins.optimality_gap)
    fairness = outcome(problem, steps, curves)
    if not problem.is_met(fairness.accepted):
        advice = advice_on_closest(_remedies(searches_centre, names_groups), deadline)
        raise problem.infeasible(fairness.accepted, "Reject option", advice)
    if not margins.finished:
        warn_of_time_limit("Reject option", margins.optimality_gap)
    return RejectOptionRule(
        fairness,
        steps,
        _actions(roles, thresholds, centres),
        tuple(centres.tolist()),
        reached_time_limit=not margins.finished,
    )


def _require_probabilities(curves: Sequence[Curve], sign: int) -> None:
    ends = [sign * end for curve in curves for end in (curve.lowest[-1], curve.highest[0])]
    if min(ends) < 0 or max(ends) > 1:
        raise ValueError(
            f"The scores run from {min(ends):g} to {max(ends):g}, but theta and threshold=0.5 are "
            "for probabilities. Leave theta as None, and set threshold on the scores' own scale or "
            'to "auto".'
        )


def _are_float32(curves: Sequence[Curve]) -> bool:
    return all((curve.lowest.astype(np.float32) == curve.lowest).all() for curve in curves)


def _accepted_above(centre: float, curves: Sequence[Curve]) -> np.ndarray:
    """The weight that the model accepts by itself in each cell."""
    return np.array([curve.accepted[:, curve.cut(just_above(centre))] for curve in curves])


def _published_margins(
    problem: Problem, roles: np.ndarray, low: float, centre: float, high: float
) -> Margins:
    """For the critical region from `low` to `high`, in every stratum."""
    by_role = {RAISE: low, KEEP: just_above(centre), LOWER: just_above(high)}
    thresholds = np.array([by_role[role] for role in roles])
    stratum_starts = np.flatnonzero(np.diff(problem.blocks.stratum)) + 1
    return Margins([Placement(own, centre) for own in np.split(thresholds, stratum_starts)])


def _remedies(searches_centre: bool, names_groups: bool) -> str:
    remedies = ["Loosen the bound"]
    if not searches_centre:
        remedies.append('try threshold="auto"')
    if names_groups:
        remedies.append("leave raised_groups and lowered_groups unset")
    return f"{', '.join(remedies)}, or use randomized thresholds."


def _actions(roles: np.ndarray, thresholds: np.ndarray, centres: np.ndarray) -> tuple[Action, ...]:
    """Each block's role or, where it had a choice or did not move, the way that it went."""
    is_raised = thresholds <= centres
    is_lowered = thresholds > just_above(centres)
    went = np.select([is_raised, is_lowered], [RAISE, LOWER], KEEP)
    return tuple(
        _ACTIONS[role] for role in np.where((roles == EITHER) | (went == KEEP), went, roles)
    )

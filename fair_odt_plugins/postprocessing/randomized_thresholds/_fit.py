"""Fitting randomized thresholds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...inputs import check_flag, check_number
from ...problem import Fairness, Problem
from ...rules import key_for
from ...support import EXACT_INTEGER_LIMIT, NO_DEADLINE, Deadline
from .._curves import Curve
from .._steps import outcome
from .._time_limit import warn_of_time_limit
from ._best_mixtures import best_steps
from ._guarantee import guaranteed_steps
from ._rule import ThresholdRule

# Machines agree on this many decimals of a solution.
_KEY_DECIMALS = 7


def fit_thresholds(
    problem: Problem,
    curves: Sequence[Curve],
    *,
    flip: bool = False,
    confidence: float | None = None,
    draw_key: int | None = None,
    deadline: Deadline = NO_DEADLINE,
) -> ThresholdRule:
    """The best mixture of thresholds for each group. `flip` also allows accepting *low* scores.

    With `confidence`, the constraints hold in the population with that probability.
    """
    check_flag("flip", flip)
    if confidence is None:
        steps, finished = best_steps(problem, curves, flip, deadline)
    else:
        steps, certificate, finished = guaranteed_steps(problem, curves, confidence, flip, deadline)
        problem = replace(problem, certificate=certificate)
    if not finished:
        warn_of_time_limit("Randomized thresholds")

    fairness = outcome(problem, steps, curves)
    if draw_key is None:
        draw_key = _default_draw_key(fairness)
    check_number("draw_key", draw_key, 0, EXACT_INTEGER_LIMIT, whole=True)
    by_block = list(zip(steps, curves, strict=True))
    has_tied_draws = any(own.has_tied_draws(curve) for own, curve in by_block)
    return ThresholdRule(
        fairness,
        tuple(steps),
        by_chance=tuple(own.randomized_share(curve) for own, curve in by_block),
        draw_key=int(draw_key),
        has_tied_draws=has_tied_draws,
        seeds_by_call=has_tied_draws,
        reached_time_limit=not finished,
    )


def _default_draw_key(fairness: Fairness) -> int:
    """A key that differs between rules, and depends on neither groups' names nor the machine."""
    problem = fairness.problem
    cells = np.hstack([problem.weight / problem.weight.sum(), problem.shares(fairness.accepted)])
    rounded = np.abs(cells).round(_KEY_DECIMALS).tolist()
    return key_for([str(problem.constraints), sorted(rounded)])

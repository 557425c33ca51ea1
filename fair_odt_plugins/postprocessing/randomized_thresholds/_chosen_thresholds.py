"""A guarantee on several rates, for too few rows for a bound that holds at every threshold.

The choosing rows fix one threshold for each block, and a cap on the weight that it gets. The unseen
rows then mix it with the two constant decisions, under bounds tightened by the margins for error.

The constants here decide only how accurate the rule is. The guarantee holds for any values.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...problem import Problem
from ...solvers import SolverError
from ...support import Deadline
from .._bisection import largest_that_holds
from .._curves import Curve
from .._steps import Steps, accepted_weight
from ._error_bounds import N_HALVINGS, ErrorBounds, margins_for, tolerances_of
from ._hull_program import best_in_hulls
from ._mixtures import Mixture

# In the mean of the good cuts, one that is 1/√n below the best has the weight exp(−_SHARPNESS).
_SHARPNESS = 3

# A threshold's true minus false positive rate is taken as at least this, since it is a divisor.
_LEAST_SEPARATION = 0.1

# A ratio's tolerance shrinks with the rates, which may end up at this share of the chosen
# thresholds'.
_RATE_DISCOUNT = 0.7

# If every cap is below the first, the scores can do so little that the errors get only the second
# share of the tolerance. The rest is better spent on a real gap.
_LOW_CAP = 0.3
_SHARE_OF_ROOM_AT_LOW_CAPS = 0.6

# It keeps a rate defined in a cell that has no unseen rows.
_TOKEN_WEIGHT = 1e-9

_SOLVER_ROUNDING = 1e-7


def at_chosen_thresholds(
    problem: Problem,
    choosing: Sequence[Curve],
    unseen: Sequence[Curve],
    risk: float,
    deadline: Deadline,
) -> list[Steps]:
    """Each block mixes one threshold, which the `choosing` rows fix, with constant decisions."""
    on_choosing = replace(problem, weight=np.array([curve.weight for curve in choosing]))
    thresholds = []
    points = []
    for curve in choosing:
        cut = _smoothed_best_cut(on_choosing, curve)
        thresholds.append(curve.threshold(cut))
        points.append(curve.shares_at(cut))

    weight = np.array([curve.weight for curve in unseen]) + _TOKEN_WEIGHT
    on_unseen = replace(problem, weight=weight)
    caps, margins = _caps_and_margins(on_unseen, np.array(points), risk, deadline)
    tightened = replace(on_unseen, allowance=tuple(-margins))

    curves = list(map(_with_one_threshold, unseen, thresholds, weight))
    vertices = [Mixture.unweighted(np.arange(curve.last_cut + 1)) for curve in curves]
    optimum = best_in_hulls(tightened, curves, vertices, deadline, caps)
    steps = list(map(_steps_of, optimum.mixtures, thresholds, caps))
    if tightened.excess(accepted_weight(steps, unseen)) > _SOLVER_ROUNDING:
        raise SolverError(
            "The thresholds do not reach on the data what the linear program promised."
        )
    return steps


def _smoothed_best_cut(problem: Problem, curve: Curve) -> int:
    """The objective's peak is a matter of luck, so the cuts that come near it are averaged."""
    value = curve.along(problem.coefficients * problem.label_costs / problem.objective_range)
    nearness = np.exp((value - value.max()) * _SHARPNESS * np.sqrt(curve.weight.sum()))
    return round(np.average(np.arange(len(nearness)), weights=nearness))


def _caps_and_margins(
    problem: Problem, points: np.ndarray, risk: float, deadline: Deadline
) -> tuple[np.ndarray, np.ndarray]:
    """Each block's cap and each band's margin, from each chosen threshold's two rates."""
    false_positive_rate, true_positive_rate = points.T
    separation = np.maximum(true_positive_rate - false_positive_rate, _LEAST_SEPARATION)
    # A group whose scores say more needs less of them to match the others. The root allows for
    # the noise in that.
    proportions = np.sqrt(separation.min() / separation)
    mean_rate = np.mean((true_positive_rate + false_positive_rate) / 2)
    tolerances = tolerances_of(problem.bands, min(mean_rate, 1 - mean_rate) * _RATE_DISCOUNT)

    caps = _safe_caps(problem, proportions, tolerances, risk, deadline)
    if caps.max() < _LOW_CAP:
        tolerances *= _SHARE_OF_ROOM_AT_LOW_CAPS
        caps = _safe_caps(problem, np.ones(len(caps)), tolerances, risk, deadline)
    # The tolerances are safe at these caps, but smaller margins may be too.
    margins = margins_for(_error_bounds(problem, caps), risk, deadline)
    return caps, margins if (margins <= tolerances).all() else tolerances


def _error_bounds(problem: Problem, caps: np.ndarray) -> list[ErrorBounds]:
    return [ErrorBounds(band, caps, uniform=False) for band in problem.bands]


def _safe_caps(
    problem: Problem,
    proportions: np.ndarray,
    tolerances: np.ndarray,
    risk: float,
    deadline: Deadline,
) -> np.ndarray:
    """The largest caps, in these proportions and at most 1, whose errors fit in the tolerances."""

    def caps_at(scale: float) -> np.ndarray:
        return np.minimum(1, scale * proportions)

    def is_safe(scale: float) -> bool:
        deadline.check()
        by_band = zip(_error_bounds(problem, caps_at(scale)), tolerances, strict=True)
        return sum(errors.risk(tolerance) for errors, tolerance in by_band) <= risk

    return caps_at(largest_that_holds(is_safe, 1 / proportions.min(), N_HALVINGS))


def _with_one_threshold(curve: Curve, threshold: float, weight: np.ndarray) -> Curve:
    """A curve of two levels, whose cuts reject all, use the threshold, and accept all."""
    return Curve(
        lowest=np.array([threshold, -np.inf]),
        highest=np.array([np.inf, np.nextafter(threshold, -np.inf)]),
        accepted=np.column_stack([[0, 0], curve.accepted[:, curve.cut(threshold)], weight]),
    )


def _steps_of(mixture: Mixture, threshold: float, cap: float) -> Steps:
    """The steps of a mixture of those three cuts."""
    _, reliance, below = np.bincount(mixture.cuts, mixture.weights, minlength=3).tolist()
    above = min(1.0, below + min(reliance, cap))
    if np.isfinite(threshold) and reliance:
        return Steps((threshold,), (below, above))
    return Steps((), (above if threshold < 0 else below,))

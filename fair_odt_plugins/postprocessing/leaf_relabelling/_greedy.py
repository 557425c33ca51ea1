"""The published rule: flip the leaf of the greatest Δgap / Δaccuracy, until the bound holds."""

from collections.abc import Iterable

import numpy as np

from ...problem import ROUNDING, SELECTION_RATE, Band, Constraint, UnsupportedConstraintError
from ...support import Deadline
from ._flips import Flips


def check_greedy(constraints: Iterable[Constraint]) -> None:
    """Refuse anything but a plain comparison of the groups' selection rates."""
    for constraint in constraints:
        compares_selection = constraint.compares_groups and constraint.rates == (SELECTION_RATE,)
        if constraint.needs or not compares_selection:
            raise UnsupportedConstraintError(
                f'method="greedy" is for demographic parity only, and not for {constraint}. '
                'Use method="exact".'
            )


def greedy_flips(flips: Flips, deadline: Deadline) -> np.ndarray:
    """The leaves to flip, in order, or an error if the greedy rule cannot meet the bound."""
    problem = flips.problem
    check_greedy(problem.constraints)
    chosen, is_met = closest_greedy_flips(flips, deadline)
    if not is_met:
        advice = 'Use method="exact".'
        raise problem.infeasible(flips.after(chosen), "Greedy leaf relabelling", advice)
    return chosen


def closest_greedy_flips(flips: Flips, deadline: Deadline) -> tuple[np.ndarray, bool]:
    """The flips up to the point that came closest, and whether the constraints hold there."""
    problem = flips.problem
    bands = problem.bands
    # For each band, its subgroups' linear rates, and what each flip adds to them.
    rates = [band.rates(problem.shares(flips.before)) for band in bands]
    share_changes = problem.share_matrix(flips.change.T)
    moves = [(band.matrix @ share_changes).T.toarray() for band in bands]

    unused = np.ones(len(flips.accepts), dtype=bool)
    chosen: list[int] = []
    excess_by_step = []
    while True:
        excesses = [float(band.excess(own)) for band, own in zip(bands, rates, strict=True)]
        worst = int(np.argmax(excesses))
        if excesses[worst] <= ROUNDING:
            return np.array(chosen, dtype=int), True
        excess_by_step.append(excesses[worst])
        deadline.check()
        leaf = _next_flip(bands[worst], rates[worst], moves[worst], flips.gain, unused)
        if leaf is None:
            return np.array(chosen[: np.argmin(excess_by_step)], dtype=int), False
        unused[leaf] = False
        chosen.append(leaf)
        rates = [own + move[leaf] for own, move in zip(rates, moves, strict=True)]


def _next_flip(
    band: Band, rates: np.ndarray, moves: np.ndarray, gain: np.ndarray, unused: np.ndarray
) -> int | None:
    """The best of the unused flips that narrow the gap between the band's two extreme subgroups."""
    high = band.high[rates[band.high].argmax()]
    low = band.low[rates[band.low].argmin()]
    narrowing = moves[:, low] - band.slope * moves[:, high]
    candidates = np.flatnonzero(unused & (narrowing > ROUNDING))
    if not len(candidates):
        return None

    # A flip is passed over if it breaks the bound the other way, or widens another pair's gap.
    after = rates + moves[candidates]
    excess = band.excess(after)
    overshoots = band.slope * after[:, low] - band.slack - after[:, high] > ROUNDING
    is_safe = ~overshoots & (excess <= band.excess(rates) + ROUNDING)
    if not is_safe.any():
        return int(candidates[excess.argmin()])
    candidates = candidates[is_safe]

    # The published ratio is undefined, or has the wrong sign, for a flip that costs nothing.
    free = candidates[gain[candidates] >= 0]
    if len(free):
        return int(free[narrowing[free].argmax()])
    return int(candidates[(narrowing[candidates] / -gain[candidates]).argmax()])

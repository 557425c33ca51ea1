"""Bounds on the sampling errors of a rule's rates, and the margins that cover them.

Let e be the error, in one direction, of a share that is measured on n rows. Then

    P(e > x at any threshold)    ≤ exp(−2 n x²)             (Dvoretzky, Kiefer, Wolfowitz; Massart)
    P(e > x at a fixed threshold) ≤ 1 − Φ(2 √n (x − 1/n))   (Zubkov and Serov)

A constant decision has no error, so a block that puts at most the weight `cap` on real thresholds
errs by at most cap × e. Two blocks' errors are independent, so they seldom peak together.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from ...problem import Band, Problem
from ...support import Deadline
from .._bisection import largest_that_holds

# A margin is shared between two errors in these steps. A finer grid gains next to nothing.
_GRID = np.linspace(0, 1, 301)

# Margins and caps are found to 1 part in 4,096, on the safe side.
N_HALVINGS = 12

# Two rates' errors cannot add up to more than this.
_LARGEST_MARGIN = 2

# The uniform bound is used if its margins fit in this share of the tolerance, for rates of this
# size.
_MOST_OF_THE_ROOM = 0.9
_TYPICAL_RATE = 0.3


def uniform_margins(problem: Problem, risk: float, deadline: Deadline) -> np.ndarray | None:
    """Each band's margin, which holds at every threshold at once; None if it leaves no slack."""
    caps = np.ones(len(problem.blocks))
    errors = [ErrorBounds(band, caps, uniform=True) for band in problem.bands]
    margins = margins_for(errors, risk, deadline)
    leaves_tolerance = margins <= _MOST_OF_THE_ROOM * tolerances_of(problem.bands, _TYPICAL_RATE)
    return margins if leaves_tolerance.all() else None


def tolerances_of(bands: Sequence[Band], rate: float) -> np.ndarray:
    """How much of each band the errors may take up, if its rates are near `rate`."""
    tolerances = []
    for band in bands:
        if band.slope:
            # All of a gap's bound, or the gap that a ratio allows at this rate.
            tolerances.append(band.slack + (1 - band.slope) * rate)
        else:
            # Half of the way from a floor to 1.
            tolerances.append((1 + band.slack) / 2)
    return np.array(tolerances)


def margins_for(errors: Sequence["ErrorBounds"], risk: float, deadline: Deadline) -> np.ndarray:
    """Each band's margin, if the bands share the risk equally."""
    margins = []
    for of_band in errors:
        deadline.check()
        margins.append(of_band.margin(risk / len(errors)))
    return np.array(margins)


class ErrorBounds:
    """Bounds on the errors of a band's subgroups, for rules that rely on the scores at most `caps`.

    If `uniform`, they hold at all thresholds, and otherwise at one fixed threshold. The arrays have
    the shape (parts of the rate, subgroups, limits), with the noisiest subgroup first.
    """

    def __init__(self, band: Band, caps: np.ndarray, *, uniform: bool) -> None:
        denominators = band.rate.labels @ band.pool(band.weight).T
        rows = np.maximum(denominators, 1).round()[..., None]
        cap = caps[band.blocks, None]
        noise = (cap / np.sqrt(rows))[0, :, 0]
        order = np.argsort(-noise, kind="stable")
        shift = np.zeros_like(rows) if uniform else cap / rows

        self.uniform = uniform
        self.slope = band.slope
        self.scale = np.maximum(cap / (2 * np.sqrt(rows)), 1e-12)[:, order]
        self.shift = shift[:, order]
        self.is_high = np.isin(order, band.high)[:, None]
        self.is_low = np.isin(order, band.low)[:, None]

    def margin(self, risk: float) -> float:
        """Nearly the least margin that has at most this risk."""

        def is_safe(saving: float) -> bool:
            return self.risk(_LARGEST_MARGIN - saving) <= risk

        return _LARGEST_MARGIN - largest_that_holds(is_safe, _LARGEST_MARGIN, N_HALVINGS)

    def risk(self, margin: float) -> float:
        """An upper bound on the probability that some pair's errors add up to over `margin`."""
        if not self.slope:
            # A floor is broken by one subgroup's error alone.
            return float(self._tail(np.array([margin])).sum())
        limits = _GRID * margin
        as_high = self._tail(limits / self.slope)
        as_low = self._tail(limits)
        own_is_high = _risk_of_pairs(as_high, self.is_high, as_low * self.is_low)
        own_is_low = _risk_of_pairs(as_low, self.is_low, as_high * self.is_high)
        return float(own_is_high + own_is_low)

    def _tail(self, limits: np.ndarray) -> np.ndarray:
        """An upper bound on the probability that each error is above each limit."""
        z = (limits - self.shift) / self.scale
        tail = np.exp(-(z**2) / 2) if self.uniform else ndtr(-z)
        return np.where(z < 0, 1, tail)


def _risk_of_pairs(own_tail: np.ndarray, counts: np.ndarray, other_tail: np.ndarray) -> float:
    """The risk that a subgroup which `counts`, with the worst later one, passes the margin.

    The two are independent, so this is a convolution of their tails over the grid.
    """
    # For each subgroup but the last, the probability that all later ones are within each limit.
    later_within = np.cumprod((1 - other_tail)[:, :0:-1], axis=1)[:, ::-1]
    # Their worst error is rounded up to the grid, and leaves the rest of the margin to this
    # subgroup.
    own_within_rest = 1 - own_tail[:, :-1, ::-1]
    safe = (np.diff(later_within, prepend=0) * own_within_rest).sum(axis=2)
    return ((1 - safe) * counts[:-1, 0]).sum()

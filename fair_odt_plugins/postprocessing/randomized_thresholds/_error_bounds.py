"""A guarantee on several rates, by fitting to bounds that are tightened by the groups' errors.

A block's error in a share of n rows is at most its reliance on the scores, times a variable of
known tail over 2√n. Two blocks' errors are independent, so they seldom peak together.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from ...problem import Band, Problem
from ...solvers import SolverError
from .._curves import Curve
from .._score_rule import Steps, accepted_weight
from .._time_limit import check_deadline
from ._best_mixtures import HullProgram
from ._mixtures import Mixture

_GRID = np.linspace(0, 1, 301)


def uniform_margins(problem: Problem, risk: float, deadline: float) -> np.ndarray | None:
    """Each band's margin, which holds at every threshold at once; None if it leaves no room."""
    caps = np.ones(len(problem.blocks))
    margins = _margins(
        [_Errors(band, caps, uniform=True) for band in problem.bands], risk, deadline
    )
    return margins if (margins <= 0.9 * _rooms(problem.bands, 0.3)).all() else None


def at_chosen_thresholds(
    problem: Problem,
    choosing: Sequence[Curve],
    unseen: Sequence[Curve],
    risk: float,
    deadline: float,
) -> list[Steps]:
    """Each block mixes one threshold, which the `choosing` rows fix, with constant decisions."""
    first = replace(problem, weight=np.array([curve.weight for curve in choosing]))
    thresholds, power, level = [], [], []
    for curve in choosing:
        # The objective's peak is a matter of luck, so the cuts that come near it are averaged.
        value = curve.along(
            first.coefficients
            * first.label_costs
            / (np.abs(first.coefficients) @ first.label_costs)
        )
        near = np.exp((value - value.max()) * 3 * np.sqrt(curve.weight.sum()))
        cut = round(np.average(np.arange(len(near)), weights=near))
        false, true = curve.shares(np.array([cut]))[:, 0]
        thresholds.append(curve.threshold(cut))
        power.append(max(true - false, 0.1))
        level.append((true + false) / 2)
    # A group whose scores say more needs less of them to match the others. The root
    # allows for the noise in that.
    shape = np.sqrt(min(power) / np.array(power))

    # Each curve has two levels, so its cuts are to reject all, to use the threshold, or to accept
    # all.
    second = replace(problem, weight=np.array([curve.weight for curve in unseen]) + 1e-9)
    curves = [
        Curve(
            np.array([t, -np.inf]),
            np.array([np.inf, np.nextafter(t, -np.inf)]),
            np.column_stack([[0, 0], c.accepted[:, c.cut(t)], w]),
        )
        for t, c, w in zip(thresholds, unseen, second.weight, strict=True)
    ]
    rooms = _rooms(second.bands, min(np.mean(level), 1 - np.mean(level), 0.5) * 0.7)

    def errors(caps: np.ndarray) -> list["_Errors"]:
        return [_Errors(band, caps, uniform=False) for band in second.bands]

    def safe_caps(shape: np.ndarray) -> np.ndarray:
        def is_safe(scale: float) -> bool:
            check_deadline(deadline)
            each = zip(errors(np.minimum(1, scale * shape)), rooms, strict=True)
            return sum(error.risk(room) for error, room in each) <= risk

        return np.minimum(1, _largest(is_safe, 1 / shape.min()) * shape)

    if (caps := safe_caps(shape)).max() < 0.3:
        # The scores can do so little that part of the room is better spent on a real gap.
        rooms *= 0.6
        caps = safe_caps(np.ones(len(shape)))
    margins = _margins(errors(caps), risk, deadline)
    second = replace(second, allowance=tuple(-(margins if (margins <= rooms).all() else rooms)))
    program = HullProgram(second, curves, [Mixture.of(range(3), np.zeros(3))] * len(curves), caps)
    steps = []
    for mix, threshold, cap in zip(
        program.mixtures(program.solve(deadline)), thresholds, caps, strict=True
    ):
        _, reliance, base = np.bincount(mix.cuts, mix.weights, 3).tolist()
        chances = base, min(1.0, base + min(reliance, cap))
        if np.isfinite(threshold) and reliance:
            steps.append(Steps((threshold,), chances))
        else:
            steps.append(Steps((), (chances[bool(threshold < 0)],)))
    if second.excess(accepted_weight(steps, unseen)) > 1e-7:
        raise SolverError(
            "The thresholds do not reach on the data what the linear program promised."
        )
    return steps


def _rooms(bands: list[Band], rate: float) -> np.ndarray:
    """How much of each band the errors may take up, if its rates are near `rate`."""
    return np.array(
        [b.slack + (1 - b.slope) * rate if b.slope else (1 + b.slack) / 2 for b in bands]
    )


def _margins(errors: list["_Errors"], risk: float, deadline: float) -> np.ndarray:
    margins = []
    for each in errors:
        check_deadline(deadline)
        margins.append(each.margin(risk / len(errors)))
    return np.array(margins)


def _largest(holds: Callable[[float], bool], most: float) -> float:
    """Nearly the largest number up to `most` at which something holds that holds at 0."""
    low = 0.0
    for step in most * 0.5 ** np.arange(1, 13):
        low += step * holds(low + step)
    return most if holds(most) else low


class _Errors:
    """Bounds on the errors of a band's sides, for rules that rely on the scores at most `caps`.

    If `uniform`, they hold at all thresholds (Dvoretzky, Kiefer, Wolfowitz and Massart), and
    otherwise at one fixed threshold (Zubkov and Serov).
    """

    def __init__(self, band: Band, caps: np.ndarray, *, uniform: bool) -> None:
        hits, misses = band.rate.tally(np.repeat(band.pool(band.weight)[..., None], 2, axis=2) / 2)
        rows, cap = np.maximum(hits + misses, 1).round().T[..., None], caps[band.blocks, None]
        order = np.argsort(-(cap / np.sqrt(rows))[0, :, 0], kind="stable")
        self.uniform, self.slope = uniform, band.slope
        self.scale = np.maximum(cap / (2 * np.sqrt(rows)), 1e-12)[:, order]
        self.shift = (cap / rows * (not uniform))[:, order]
        self.is_high, self.is_low = (
            np.isin(order, side)[:, None] for side in (band.high, band.low)
        )

    def _beyond(self, limits: np.ndarray) -> np.ndarray:
        """At least the chance that each error, in one direction, is above each limit."""
        z = (limits - self.shift) / self.scale
        return np.where(z < 0, 1, np.exp(-(z**2) / 2) if self.uniform else ndtr(-z))

    def margin(self, risk: float) -> float:
        """Nearly the least margin with at most this risk; 2 is one that no error can pass."""
        return 2 - _largest(lambda spare: self.risk(2 - spare) <= risk, 2)

    def risk(self, margin: float) -> float:
        """At least the chance that some pair's errors, in some share, add up to over `margin`.

        Each side is paired with the worst of the less noisy ones, which is independent of it.
        """
        if not self.slope:
            return float(self._beyond(np.array([margin])).sum())
        limits, total = _GRID * margin, 0.0
        sides = (
            (self._beyond(limits / self.slope), self.is_high),
            (self._beyond(limits), self.is_low),
        )
        for (own, is_own), (others, is_other) in (sides, sides[::-1]):
            within = np.cumprod((1 - others * is_other)[:, :0:-1], axis=1)[:, ::-1]
            # The others' worst error is rounded up to the grid, and leaves the rest of the margin.
            safe = (np.diff(within, prepend=0) * (1 - own[:, :-1, ::-1])).sum(axis=2)
            total += ((1 - safe) * is_own[:-1, 0]).sum()
        return float(total)

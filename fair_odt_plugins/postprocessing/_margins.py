"""The exact search for reject option's margins."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..problem import REFERENCE, ROUNDING, Band, Problem, share
from ._choices import Choices
from ._curves import Curve
from ._cut_search import Link, best_cuts
from ._ordered import best_in_order

RAISE, KEEP, LOWER = -1, 0, 1

# Among equally good rules, prefer the one that changes the fewest decisions.
_COST_OF_CHANGE = 1e-11

# Stands for infinity where two values are subtracted.
_BEYOND = 1e307

Placement = tuple[np.ndarray, float]
"""A threshold for each block of a stratum, and their centre."""


def just_above(score: Any) -> Any:
    """The threshold that accepts only scores strictly above `score`."""
    return np.nextafter(score, np.inf)


@dataclass(frozen=True)
class MarginSearch:
    problem: Problem
    curves: Sequence[Curve]
    roles: np.ndarray
    centre: float
    searches_centre: bool

    @property
    def _shares_margin(self) -> bool:
        return len(self.problem.blocks.groups) == 2 and not self.searches_centre

    def placements(self) -> list[Placement]:
        """Each stratum's best feasible placement or, if there is none, one that misses by least."""
        strata = self.problem.blocks.by_stratum()
        if all(constraint.needs <= {REFERENCE} for constraint in self.problem.constraints):
            return list(map(self._best_or_closest, strata))
        # Rates that pool groups or are not monotone make no links, so they take an integer program.
        problem, curves = self.problem, self.curves
        if self._shares_margin:
            offered = list(map(self._shared_thresholds, strata))
            each = [
                [
                    curves[b].options(b, problem, curves[b].cut(t))
                    for b, t in zip(*pair, strict=True)
                ]
                for pair in zip(strata, offered, strict=True)
            ]
            choices = Choices.of(problem, [tuple(map(sum, zip(*e, strict=True))) for e in each])
            pick = best_in_order(choices, []) - choices.starts
            return [(options[:, i], self.centre) for options, i in zip(offered, pick, strict=True)]
        cuts = list(map(self._allowed_cuts, range(len(curves))))
        choices = Choices.of(
            problem, [c.options(b, problem, cuts[b]) for b, c in enumerate(curves)]
        )
        orders = []
        for members in strata if self.searches_centre else ():
            for link in self._links(members, []):
                needs, has = (
                    np.concatenate(
                        [
                            side.get(b - members[0], np.full(len(c), free))
                            for b, c in enumerate(cuts)
                        ]
                    )
                    for side, free in ((link.needs, -np.inf), (link.has, np.inf))
                )
                orders.append((needs, has))
        pick = best_in_order(choices, orders)
        return [self._place(members, np.concatenate(cuts)[pick][members]) for members in strata]

    def _allowed_cuts(self, block: int) -> np.ndarray:
        cuts = np.arange(self.curves[block].last_cut + 1)
        side = np.sign(self.curves[block].cut(just_above(self.centre)) - cuts)
        return cuts[self.searches_centre | (side == 0) | (side == self.roles[block])]

    def _best_or_closest(self, members: np.ndarray) -> Placement:
        bands = [band for band in self.problem.bands if band.blocks[0] in members]
        values = [self._values(block) for block in members]
        if self._shares_margin:
            return self._shared_margin(members, bands, values), self.centre
        cuts = best_cuts(values, self._links(members, bands))
        return self._place(members, self._closest(members, bands) if cuts is None else cuts)

    def _values(self, block: int) -> np.ndarray:
        """What each cut adds to the objective, on a scale where all blocks reach about 1."""
        curve, problem = self.curves[block], self.problem
        worth = problem.worth / (np.abs(problem.worth) @ problem.at_stake)
        changed = curve.accepted.sum(axis=0)
        changed = np.abs(changed - changed[curve.cut(just_above(self.centre))])
        return worth @ curve.by_stake.accepted - changed * (_COST_OF_CHANGE / problem.weight.sum())

    def _along(self, block: int, terms: np.ndarray) -> np.ndarray:
        return self.curves[block].along(terms)

    def _shared_margin(
        self, members: np.ndarray, bands: list[Band], values: list[np.ndarray]
    ) -> np.ndarray:
        """Two groups share one margin, so every distinct margin can be scored at once."""
        thresholds = self._shared_thresholds(members)
        cuts = [self.curves[block].cut(row) for block, row in zip(members, thresholds, strict=True)]
        excess = np.full(thresholds.shape[1], -np.inf)
        for band in bands:
            sides = zip(band.blocks, band.terms, strict=True)
            rates = np.array([self._along(b, terms)[cuts[b - members[0]]] for b, terms in sides])
            excess = np.maximum(excess, band.excess(rates.T + band.offset))
        if excess.min() > ROUNDING:
            return thresholds[:, excess.argmin()]
        total = sum(value[cut] for value, cut in zip(values, cuts, strict=True))
        return thresholds[:, np.where(excess <= ROUNDING, total, -np.inf).argmax()]

    def _shared_thresholds(self, members: np.ndarray) -> np.ndarray:
        """Each block's threshold at each distinct margin."""
        roles = self.roles[members, None]
        thresholds = self.centre + roles * self._distinct_margins(members)
        thresholds = np.where(roles == RAISE, thresholds, just_above(thresholds))
        # The first candidate has no region at all, not even the centre itself.
        return np.insert(thresholds, 0, just_above(self.centre), axis=1)

    def _distinct_margins(self, members: np.ndarray) -> np.ndarray:
        """One margin in each gap between the distances of the scores that can be overturned."""
        nearest, farthest = [np.zeros(1)], [np.zeros(1)]
        for block in members:
            curve, role = self.curves[block], self.roles[block]
            if role != KEEP:
                inside = (curve.lowest > self.centre) == (role == LOWER)
                ends = np.abs(np.array([curve.lowest[inside], curve.highest[inside]]) - self.centre)
                nearest.append(ends.min(axis=0))
                farthest.append(ends.max(axis=0))
        near, far = np.concatenate(nearest), np.concatenate(farthest)
        order = np.argsort(near, kind="stable")
        near, far = near[order], np.maximum.accumulate(far[order])
        # 0.3 and 0.7 are equally far from 0.5, though floating point says otherwise.
        blur = 4 * np.spacing(abs(self.centre) + far)
        is_gap = near[1:] - far[:-1] > blur[:-1]
        return np.append((far[:-1] + near[1:])[is_gap] / 2, far[-1] + blur[-1])

    def _links(self, members: np.ndarray, bands: list[Band]) -> list[Link]:
        links = [Link.from_band(band, members[0], self._along) for band in bands]
        roles = self.roles[members]
        at_most, at_least = (np.flatnonzero(roles != role).tolist() for role in (LOWER, RAISE))
        curves = [self.curves[block] for block in members]
        if self.searches_centre:
            # Some centre lies between the raised and the lowered groups' thresholds exactly when
            # every score rejected in a raised group is below every one accepted in a lowered.
            needs = {i: -np.append(_BEYOND, curves[i].lowest) for i in at_least}
            has = {i: -just_above(np.append(curves[i].highest, -_BEYOND)) for i in at_most}
            return [*links, Link(needs, has)] if needs and has else links
        # With a fixed centre, a raised group accepts at least what the model does, and a lowered
        # one at most. Block 0 carries the constant side of each comparison.
        beyond = [
            np.arange(curve.last_cut + 1.0) - curve.cut(just_above(self.centre)) for curve in curves
        ]
        zero = {0: np.zeros_like(beyond[0])}
        sides = [Link(zero, {i: beyond[i] for i in at_most})]
        sides.append(Link({i: beyond[i] for i in at_least}, zero))
        return [link for link in sides if link.needs and link.has] + links

    def _closest(self, members: np.ndarray, bands: list[Band]) -> np.ndarray:
        """The cuts that miss the bounds by least, by bisection on how far they are loosened."""
        indifferent = [np.zeros(self.curves[block].last_cut + 1) for block in members]
        shares = np.zeros_like(self.problem.weight)
        too_tight, loosening, enough = 0.0, 2.0, np.inf
        while enough - too_tight > 1e-7:
            loosened = [band.loosened(loosening) for band in bands]
            cuts = best_cuts(indifferent, self._links(members, loosened))
            if cuts is None:
                too_tight = loosening
            else:
                closest = cuts
                for block, cut in zip(members, cuts, strict=True):
                    curve = self.curves[block]
                    shares[block] = share(curve.accepted[:, cut], curve.weight)
                enough = max(float(band.excess(band.rates(shares))) for band in bands)
            loosening = (too_tight + enough) / 2
        return closest

    def _place(self, members: np.ndarray, cuts: np.ndarray) -> Placement:
        """Finite thresholds that give `cuts`, each on its own side of a common centre."""
        roles = self.roles[members]
        low, middle, high = np.array(
            [_span(self.curves[block], cut) for block, cut in zip(members, cuts, strict=True)]
        ).T
        centre = self.centre
        if self.searches_centre:
            inner = (
                middle[roles != LOWER].max(initial=-np.inf),
                middle[roles != RAISE].min(initial=np.inf),
            )
            wished = np.mean([end for end in inner if np.isfinite(end)])
            lowest = low[roles != LOWER].max(initial=-np.inf)
            highest = np.nextafter(high[roles != RAISE].min(initial=np.inf), -np.inf)
            centre = float(np.clip(wished, lowest, highest))
        own = just_above(centre)
        return np.where((low <= centre) & (centre < high), own, middle), centre


def _span(curve: Curve, cut: int) -> tuple[float, float, float]:
    """The highest score that `cut` rejects, a finite threshold, and the lowest that it accepts."""
    if cut == 0:
        return curve.highest[0], just_above(curve.highest[0]), np.inf
    if cut == curve.last_cut:
        return -np.inf, curve.lowest[-1], curve.lowest[-1]
    return curve.highest[cut], curve.threshold(cut), curve.lowest[cut - 1]

"""The exact search for reject option's margins."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...problem import ROUNDING, Band, Problem, share
from .._capacity import CapacityBounds, is_capacity
from .._choices import Choices, objective_steps
from .._curves import Curve
from .._cut_search import CutSearch, Link, search_within_capacity
from .._time_limit import check_deadline, halfway_to, has_passed, out_of_time
from ._ordered import Orders, best_in_order, closest_in_order
from ._roles import EITHER, KEEP, LOWER, RAISE

# Among equally good rules, prefer the one that changes the fewest decisions.
_COST_OF_CHANGE = 1e-11

# Stands for infinity where two values are subtracted.
_BEYOND = 1e307

Placement = tuple[np.ndarray, float]
"""A threshold for each block of a stratum, and their centre."""


class Margins(NamedTuple):
    """Each stratum's placement, whether the search finished, and what others could add."""

    placements: list[Placement]
    finished: bool = True
    optimality_gap: float = 0.0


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
    deadline: float

    @property
    def _shares_margin(self) -> bool:
        return len(self.problem.blocks.groups) == 2 and not self.searches_centre

    def run(self) -> Margins:
        """The best feasible margins or, if there are proved to be none, the closest."""
        strata, bands = self.problem.blocks.by_stratum(), self.problem.bands
        stratum = self.problem.blocks.stratum
        if all(np.ptp(stratum[band.blocks]) == 0 for band in bands):
            by_stratum: list[list[Band]] = [[] for _ in strata]
            for band in bands:
                by_stratum[stratum[band.blocks[0]]].append(band)
            if self._shares_margin:
                found = map(self._shared_margin, strata, by_stratum)
                return Margins([(thresholds, self.centre) for thresholds in found])
            if all(_is_link(band) or is_capacity(band) for band in bands):
                return self._by_cut_search(strata, by_stratum)
        return self._by_integer_program(strata)

    def _by_cut_search(self, strata: list[np.ndarray], bands: list[list[Band]]) -> Margins:
        searches = list(map(self._search, strata, bands))
        # The strata take turns, so that a hard one leaves the others their share of the time.
        unfinished = searches
        while unfinished := [search for search in unfinished if not search.is_finished]:
            if has_passed(self.deadline):
                break
            for search in unfinished:
                search.step()
        lacking = [search for search in searches if search.cuts is None]
        if lacking and not any(search.is_finished for search in lacking):
            raise out_of_time()
        placements = [
            self._place(members, self._closest(members, own) if s.cuts is None else s.cuts)
            for members, own, s in zip(strata, bands, searches, strict=True)
        ]
        scale = np.abs(self.problem.coefficients) @ self.problem.label_costs
        gap = sum(search.optimality_gap for search in unfinished) * scale
        return Margins(placements, not unfinished, gap)

    def _conditions(
        self, members: np.ndarray, bands: list[Band]
    ) -> tuple[list[Link], CapacityBounds | None]:
        """The bands and the roles, as the search over cuts takes them."""
        links = self._links(members, [band for band in bands if _is_link(band)])
        pooled = [band for band in bands if not _is_link(band)]
        return links, CapacityBounds.from_bands(pooled, self.curves) if pooled else None

    def _search(self, members: np.ndarray, bands: list[Band]) -> CutSearch:
        values = [self._values(block) for block in members]
        links, capacity = self._conditions(members, bands)
        if capacity is None:
            return CutSearch(values, links)
        # Very many cuts tie under a capacity, so no tie is broken here.
        plain = [self._worth @ curve.by_stake.accepted for curve in self.curves]
        resolution = objective_steps(np.concatenate([each.max() - each for each in plain]))[1]
        return search_within_capacity(
            values, links, capacity, resolution, halfway_to(self.deadline)
        )

    def _by_integer_program(self, strata: list[np.ndarray]) -> Margins:
        """For rates that pool some groups or several strata, or are not monotone."""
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
            summed = [tuple(map(sum, zip(*e, strict=True))) for e in each]
            choices = Choices.of(problem, summed, self.deadline)
            pick, finished, gap = _best_or_closest(choices, [])
            chosen = zip(offered, pick - choices.starts, strict=True)
            return Margins([(options[:, i], self.centre) for options, i in chosen], finished, gap)
        cuts = list(map(self._allowed_cuts, range(len(curves))))
        parts = [curve.options(b, problem, cuts[b]) for b, curve in enumerate(curves)]
        orders = []
        for members in strata if self.searches_centre else ():
            check_deadline(self.deadline)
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
        pick, finished, gap = _best_or_closest(Choices.of(problem, parts, self.deadline), orders)
        picked = np.concatenate(cuts)[pick]
        return Margins([self._place(members, picked[members]) for members in strata], finished, gap)

    def _own_cut(self, block: int) -> int:
        """The cut that the model makes by itself."""
        return int(self.curves[block].cut(just_above(self.centre)))

    def _allowed_cuts(self, block: int) -> np.ndarray:
        cuts = np.arange(self.curves[block].last_cut + 1)
        if self.searches_centre or self.roles[block] == EITHER:
            return cuts
        side = np.sign(self._own_cut(block) - cuts)
        return cuts[(side == 0) | (side == self.roles[block])]

    @property
    def _worth(self) -> np.ndarray:
        """The problem's `worth`, on a scale where all blocks together reach about 1."""
        return self.problem.coefficients / (
            np.abs(self.problem.coefficients) @ self.problem.label_costs
        )

    def _values(self, block: int) -> np.ndarray:
        """What each cut adds to the objective."""
        curve = self.curves[block]
        size = curve.accepted.sum(axis=0)
        changed = np.abs(size - size[self._own_cut(block)]) / self.problem.weight.sum()
        return self._worth @ curve.by_stake.accepted - changed * _COST_OF_CHANGE

    def _along(self, block: int, terms: np.ndarray) -> np.ndarray:
        return self.curves[block].along(terms)

    def _shared_margin(self, members: np.ndarray, bands: list[Band]) -> np.ndarray:
        """Two groups share one margin, so every distinct margin can be scored at once."""
        thresholds = self._shared_thresholds(members)
        cuts = {b: self.curves[b].cut(row) for b, row in zip(members, thresholds, strict=True)}
        excess = np.full(thresholds.shape[1], -np.inf)
        for band in bands:
            terms = dict(zip(band.blocks, band.terms, strict=True))
            rates = [sum(self._along(b, terms[b])[cuts[b]] for b in side) for side in band.sides]
            excess = np.maximum(excess, band.excess(np.array(rates).T + band.offset))
        if excess.min() > ROUNDING:
            return thresholds[:, excess.argmin()]
        total = sum(self._values(block)[cuts[block]] for block in members)
        return thresholds[:, np.where(excess <= ROUNDING, total, -np.inf).argmax()]

    def _shared_thresholds(self, members: np.ndarray) -> np.ndarray:
        """Each block's threshold at each distinct margin, in each direction that is open."""
        # The first candidate has no region at all, not even the centre itself.
        candidates = [np.full((len(members), 1), just_above(self.centre))]
        ways = [(RAISE, LOWER) if role == EITHER else (role,) for role in self.roles[members]]
        for roles in product(*ways):
            direction = np.array(roles)[:, None]
            ends = self.centre + direction * self._distinct_margins(members, roles)
            candidates.append(np.where(direction == RAISE, ends, just_above(ends)))
        return np.hstack(candidates)

    def _distinct_margins(self, members: np.ndarray, roles: Sequence[int]) -> np.ndarray:
        """One margin in each gap between the distances of the scores that can be overturned."""
        nearest, farthest = [np.zeros(1)], [np.zeros(1)]
        for block, role in zip(members, roles, strict=True):
            curve = self.curves[block]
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
        at_most = np.flatnonzero((roles == RAISE) | (roles == KEEP)).tolist()
        at_least = np.flatnonzero((roles == LOWER) | (roles == KEEP)).tolist()
        curves = [self.curves[block] for block in members]
        if self.searches_centre:
            # Some centre lies between the raised and the lowered groups' thresholds exactly when
            # every score rejected in a raised group is below every one accepted in a lowered.
            needs = {i: -np.append(_BEYOND, curves[i].lowest) for i in at_least}
            has = {i: -just_above(np.append(curves[i].highest, -_BEYOND)) for i in at_most}
            return [*links, Link(needs, has)] if needs and has else links
        # With a fixed centre, a raised group accepts at least what the model does, and a lowered
        # one at most. Block 0 carries the constant side of each comparison.
        beyond = [np.arange(self.curves[b].last_cut + 1.0) - self._own_cut(b) for b in members]
        zero = {0: np.zeros_like(beyond[0])}
        sides = [Link(zero, {i: beyond[i] for i in at_most})]
        sides.append(Link({i: beyond[i] for i in at_least}, zero))
        return [link for link in sides if link.needs and link.has] + links

    def _closest(self, members: np.ndarray, bands: list[Band]) -> np.ndarray:
        """The cuts that miss the bounds by least, by bisection on how far they are loosened."""
        indifferent = [np.zeros(self.curves[block].last_cut + 1) for block in members]
        shares = np.zeros_like(self.problem.weight)

        def excess(cuts: np.ndarray) -> float:
            for block, cut in zip(members, cuts, strict=True):
                curve = self.curves[block]
                shares[block] = share(curve.accepted[:, cut], curve.weight)
            return max(float(band.excess(band.rates(shares))) for band in bands)

        closest, too_tight = np.array([self._own_cut(block) for block in members]), 0.0
        while (enough := excess(closest)) > too_tight + 1e-7 and not has_passed(self.deadline):
            middle = (too_tight + enough) / 2
            links, capacity = self._conditions(members, [band.loosened(middle) for band in bands])
            search = CutSearch(indifferent, links, capacity=capacity)
            if (cuts := search.run(self.deadline).cuts) is None:
                too_tight = middle
            else:
                closest = cuts
        return closest

    def _place(self, members: np.ndarray, cuts: np.ndarray) -> Placement:
        """Finite thresholds that give `cuts`, each on its own side of a common centre."""
        roles = self.roles[members]
        low, middle, high = np.array(
            [_span(self.curves[block], cut) for block, cut in zip(members, cuts, strict=True)]
        ).T
        centre = self.centre
        if self.searches_centre:
            if (roles == EITHER).all():
                size = self.problem.weight[members].sum(axis=1)
                roles = np.where(middle <= middle @ (size / size.sum()), RAISE, LOWER)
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


def _is_link(band: Band) -> bool:
    """Whether each of its rates follows the cut of one block."""
    return band.rate.is_monotone and len(band.sides) == len(band.blocks)


def _best_or_closest(choices: Choices, orders: Orders) -> tuple[np.ndarray, bool, float]:
    pick, finished, optimality_gap = best_in_order(choices, orders)
    if pick is not None:
        return pick, finished, optimality_gap
    if not finished:
        raise out_of_time()
    # The first options reject everybody, which breaks no order.
    return closest_in_order(choices, orders, choices.starts), True, 0.0


def _span(curve: Curve, cut: int) -> tuple[float, float, float]:
    """The highest score that `cut` rejects, a finite threshold, and the lowest that it accepts."""
    if cut == 0:
        return curve.highest[0], just_above(curve.highest[0]), np.inf
    if cut == curve.last_cut:
        return -np.inf, curve.lowest[-1], curve.lowest[-1]
    return curve.highest[cut], curve.threshold(cut), curve.lowest[cut - 1]

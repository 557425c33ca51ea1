"""The exact search for reject option's margins. It takes the fastest way that applies.

| Constraints                               | Two groups, fixed centre | Otherwise             |
|-------------------------------------------|--------------------------|-----------------------|
| monotone rates of groups, or a capacity   | every margin is scored   | the search over cuts  |
| any others within a stratum               | every margin is scored   | an integer program    |
| any that span strata                      | an integer program       | an integer program    |
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...problem import ROUNDING, Band, Problem
from ...support import Deadline, out_of_time
from .._bisection import closest_by_bisection
from .._choices import Choices, objective_steps
from .._curves import Curve, Options
from .._cut_search import (
    CapacityBounds,
    CutSearch,
    Link,
    is_capacity,
    is_link,
    search_within_capacity,
)
from ._ordered import Order, best_in_order, closest_in_order
from ._placement import Placement, ScoreGaps
from ._region import just_above
from ._roles import EITHER, KEEP, LOWER, RAISE
from ._shared_margin import shared_thresholds

# Among equally good rules, prefer the one that changes the fewest decisions.
_COST_OF_CHANGE = 1e-11

# Stands for infinity where two values are subtracted.
_BEYOND = 1e307

# An integer program spends nearly all its time on this last share of the objective's range.
_CLOSE_ENOUGH = 1e-4

# The closest gap is printed to six digits.
_CLOSEST_PRECISION = 1e-7


class Margins(NamedTuple):
    """Each stratum's placement, whether the search finished, and what others could add."""

    placements: list[Placement]
    finished: bool = True
    optimality_gap: float = 0.0


@dataclass(frozen=True)
class MarginSearch:
    """The search, for each block's curve and role. `members` are always one stratum's blocks.

    If it `searches_centre`, the given `centre` only says which decisions count as changed.
    """

    problem: Problem
    curves: Sequence[Curve]
    roles: np.ndarray
    centre: float
    searches_centre: bool
    deadline: Deadline

    def run(self) -> Margins:
        """The best feasible margins or, if there are proved to be none, the closest."""
        strata = self.problem.blocks.by_stratum()
        bands = self._bands_by_stratum(len(strata))
        if len(self.problem.blocks.groups) == 2 and not self.searches_centre:
            if bands is None:
                return self._shared_margins_by_integer_program(strata)
            return Margins(list(map(self._best_shared_margin, strata, bands)))
        if bands is not None and all(is_link(b) or is_capacity(b) for b in self.problem.bands):
            return self._by_cut_search(strata, bands)
        return self._by_integer_program(strata)

    def _bands_by_stratum(self, n_strata: int) -> list[list[Band]] | None:
        """None if a band spans several strata, so that they cannot be solved one at a time."""
        by_stratum: list[list[Band]] = [[] for _ in range(n_strata)]
        for band in self.problem.bands:
            stratum = self.problem.blocks.stratum[band.blocks]
            if (stratum != stratum[0]).any():
                return None
            by_stratum[stratum[0]].append(band)
        return by_stratum

    # Two groups that share one margin.

    def _shared_thresholds(self, members: np.ndarray) -> np.ndarray:
        return shared_thresholds(self._curves_of(members), self.roles[members], self.centre)

    def _best_shared_margin(self, members: np.ndarray, bands: list[Band]) -> Placement:
        """Every distinct margin is scored at once."""
        thresholds = self._shared_thresholds(members)
        cuts = {
            block: self.curves[block].cut(own)
            for block, own in zip(members, thresholds, strict=True)
        }
        excess = np.full(thresholds.shape[1], -np.inf)
        for band in bands:
            excess = np.maximum(excess, band.excess(self._linear_rates(band, cuts)))
        if excess.min() > ROUNDING:
            return Placement(thresholds[:, excess.argmin()], self.centre)
        value = sum(self._values(block)[cuts[block]] for block in members)
        best = np.where(excess <= ROUNDING, value, -np.inf).argmax()
        return Placement(thresholds[:, best], self.centre)

    def _linear_rates(self, band: Band, cuts: Mapping[int, np.ndarray]) -> np.ndarray:
        """The band's rates, of shape (candidates, sides), from each block's cut in each."""
        by_block = {
            block: self._along(block, terms)[cuts[block]]
            for block, terms in zip(band.blocks, band.terms, strict=True)
        }
        by_side = [sum(by_block[block] for block in side) for side in band.subgroups]
        return np.array(by_side).T + band.offset

    def _shared_margins_by_integer_program(self, strata: list[np.ndarray]) -> Margins:
        """Each stratum picks one of its distinct margins."""
        candidates = [self._shared_thresholds(members) for members in strata]
        parts = list(map(self._stratum_options, strata, candidates))
        choices = Choices.of(self.problem, parts, self.deadline)
        pick, finished, optimality_gap = _best_or_closest(choices, [])
        placements = [
            Placement(thresholds[:, position], self.centre)
            for thresholds, position in zip(candidates, pick - choices.starts, strict=True)
        ]
        return Margins(placements, finished, optimality_gap)

    def _stratum_options(self, members: np.ndarray, thresholds: np.ndarray) -> Options:
        """An option for each column of `thresholds`, which has a row for each block."""
        by_block = []
        for block, own in zip(members, thresholds, strict=True):
            curve = self.curves[block]
            by_block.append(curve.options(block, self.problem, curve.cut(own)))
        cells, gains = zip(*by_block, strict=True)
        return Options(sum(cells), np.sum(gains, axis=0))

    # A margin for each group, by the search over cuts.

    def _by_cut_search(self, strata: list[np.ndarray], bands: list[list[Band]]) -> Margins:
        searches = list(map(self._cut_search, strata, bands))
        # The strata take turns, so that a hard one leaves the others their share of the time.
        unfinished = [search for search in searches if not search.is_finished]
        while unfinished and not self.deadline.has_passed:
            for search in unfinished:
                search.step()
            unfinished = [search for search in unfinished if not search.is_finished]

        without_cuts = [search for search in searches if search.cuts is None]
        is_infeasible = any(search.is_finished for search in without_cuts)
        if without_cuts and not is_infeasible:
            raise out_of_time()
        placements = []
        for members, own_bands, search in zip(strata, bands, searches, strict=True):
            cuts = self._closest_cuts(members, own_bands) if search.cuts is None else search.cuts
            placements.append(self._place(members, cuts))
        scaled_gap = sum(search.optimality_gap for search in unfinished)
        return Margins(placements, not unfinished, scaled_gap * self.problem.objective_range)

    def _cut_search(self, members: np.ndarray, bands: list[Band]) -> CutSearch:
        values = [self._values(block) for block in members]
        links, capacity = self._links_and_capacity(members, bands)
        if capacity is None:
            return CutSearch(values, links)
        # Very many cuts tie under a capacity, so no tie is broken here.
        gains = [self._gains(curve) for curve in self.curves]
        _, resolution = objective_steps(np.concatenate([gain.max() - gain for gain in gains]))
        return search_within_capacity(values, links, capacity, resolution, self.deadline.part(0.5))

    def _closest_cuts(self, members: np.ndarray, bands: list[Band]) -> np.ndarray:
        """The cuts that miss the bounds by least."""
        indifferent = [np.zeros(curve.last_cut + 1) for curve in self._curves_of(members)]

        def excess(cuts: np.ndarray) -> float:
            shares = np.zeros_like(self.problem.weight)
            for block, cut in zip(members, cuts, strict=True):
                shares[block] = self.curves[block].shares_at(cut)
            return max(float(band.excess(band.rates(shares))) for band in bands)

        def find_within(allowance: float) -> np.ndarray | None:
            loosened = [band.loosened(allowance) for band in bands]
            links, capacity = self._links_and_capacity(members, loosened)
            return CutSearch(indifferent, links, capacity=capacity).run(self.deadline).cuts

        start = np.array([self._model_cut(block) for block in members])
        return closest_by_bisection(start, excess, find_within, _CLOSEST_PRECISION, self.deadline)

    def _links_and_capacity(
        self, members: np.ndarray, bands: list[Band]
    ) -> tuple[list[Link], CapacityBounds | None]:
        """The bands and the roles, as the search over cuts takes them."""
        links = [Link.from_band(band, members[0], self._along) for band in bands if is_link(band)]
        if self.searches_centre:
            links = links + self._links_to_any_centre(members)
        else:
            links = self._links_to_fixed_centre(members) + links
        pooled = [band for band in bands if not is_link(band)]
        return links, CapacityBounds.from_bands(pooled, self.curves) if pooled else None

    def _links_to_any_centre(self, members: np.ndarray) -> list[Link]:
        """That some centre lies between the raised and the lowered groups' thresholds.

        One does exactly if every score that is rejected in a raised group is below every one that
        is accepted in a lowered group. A kept group counts as both.
        """
        needs = {}
        has = {}
        for i, block in enumerate(members):
            curve = self.curves[block]
            if self.roles[block] in (LOWER, KEEP):
                lowest_accepted = np.append(_BEYOND, curve.lowest)
                needs[i] = -lowest_accepted
            if self.roles[block] in (RAISE, KEEP):
                highest_rejected = np.append(curve.highest, -_BEYOND)
                has[i] = -just_above(highest_rejected)
        return [Link(needs, has)] if needs and has else []

    def _links_to_fixed_centre(self, members: np.ndarray) -> list[Link]:
        """That a raised group accepts at least what the model does, and a lowered one at most."""
        raised = {}
        lowered = {}
        for i, block in enumerate(members):
            extra_levels = np.arange(self.curves[block].last_cut + 1.0) - self._model_cut(block)
            if self.roles[block] in (RAISE, KEEP):
                raised[i] = extra_levels
            if self.roles[block] in (LOWER, KEEP):
                lowered[i] = extra_levels
        # A link compares blocks, so the first block carries the constant 0.
        zero = {0: np.zeros(self.curves[members[0]].last_cut + 1)}
        links = [Link(needs=zero, has=raised), Link(needs=lowered, has=zero)]
        return [link for link in links if link.needs and link.has]

    # A margin for each group, by an integer program.

    def _by_integer_program(self, strata: list[np.ndarray]) -> Margins:
        """For rates that pool some groups or several strata, or are not monotone."""
        cuts = [self._allowed_cuts(block) for block in range(len(self.curves))]
        parts = [
            curve.options(block, self.problem, cuts[block])
            for block, curve in enumerate(self.curves)
        ]
        orders = self._orders(strata) if self.searches_centre else []
        choices = Choices.of(self.problem, parts, self.deadline)
        pick, finished, optimality_gap = _best_or_closest(choices, orders)
        picked = np.concatenate(cuts)[pick]
        placements = [self._place(members, picked[members]) for members in strata]
        return Margins(placements, finished, optimality_gap)

    def _allowed_cuts(self, block: int) -> np.ndarray:
        cuts = np.arange(self.curves[block].last_cut + 1)
        if self.searches_centre or self.roles[block] == EITHER:
            return cuts
        direction = np.sign(self._model_cut(block) - cuts)
        return cuts[(direction == KEEP) | (direction == self.roles[block])]

    def _orders(self, strata: list[np.ndarray]) -> list[Order]:
        """That each stratum has a centre, in terms of all the blocks' cuts, laid end to end."""
        orders = []
        for members in strata:
            self.deadline.check()
            for link in self._links_to_any_centre(members):
                needs = []
                has = []
                for block, curve in enumerate(self.curves):
                    unlimited = np.full(curve.last_cut + 1, np.inf)
                    needs.append(link.needs.get(block - members[0], -unlimited))
                    has.append(link.has.get(block - members[0], unlimited))
                orders.append(Order(np.concatenate(needs), np.concatenate(has)))
        return orders

    # What all the ways share.

    def _curves_of(self, members: np.ndarray) -> list[Curve]:
        return [self.curves[block] for block in members]

    def _along(self, block: int, coefficients: np.ndarray) -> np.ndarray:
        return self.curves[block].along(coefficients)

    def _model_cut(self, block: int) -> int:
        """The cut that the model makes by itself."""
        return int(self.curves[block].cut(just_above(self.centre)))

    def _gains(self, curve: Curve) -> np.ndarray:
        """What each cut adds to the objective, as a share of the objective's range."""
        coefficients = self.problem.coefficients / self.problem.objective_range
        return coefficients @ curve.by_cost.accepted

    def _values(self, block: int) -> np.ndarray:
        """Each cut's gain, less a trifle for the decisions that it changes."""
        curve = self.curves[block]
        size = curve.accepted.sum(axis=0)
        changed = np.abs(size - size[self._model_cut(block)]) / self.problem.weight.sum()
        return self._gains(curve) - changed * _COST_OF_CHANGE

    def _place(self, members: np.ndarray, cuts: np.ndarray) -> Placement:
        gaps = ScoreGaps.at(self._curves_of(members), cuts)
        if not self.searches_centre:
            return gaps.around(self.centre)
        size = self.problem.weight[members].sum(axis=1)
        return gaps.around(gaps.centre(self.roles[members], size))


def _best_or_closest(choices: Choices, orders: Sequence[Order]) -> tuple[np.ndarray, bool, float]:
    """A pick, whether the search finished, and how much more another could add."""
    within = _CLOSE_ENOUGH * choices.problem.objective_range
    # With so few options, a typical one is a greater step than that, and the proof is short.
    is_coarse = len(choices.gain) * _CLOSE_ENOUGH < 1
    pick, finished, optimality_gap = best_in_order(choices, orders, 0 if is_coarse else within)
    if pick is not None:
        return pick, finished, optimality_gap
    if not finished:
        raise out_of_time()
    # The first options reject everybody, which breaks no order.
    return closest_in_order(choices, orders, choices.starts), True, 0.0

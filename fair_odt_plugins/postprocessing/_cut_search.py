"""The best feasible choice of one cut for each block, by branch and bound.

Every rate rises or falls steadily with the cut. So each constraint reads "whatever any block
*needs* at its cut, every block must *have* at its own", where both grow with the cut. A node of
the search is an interval of cuts for each block. Its bound is the sum of each interval's best
value, and if those best cuts break a constraint, the node is split on the level that they
disagree about. Nodes are handled in batches, as arrays.

Under a capacity, a node's bound is the least of several Lagrangian bounds. If its best cuts break
no other constraint, the node is split on the block that those bounds disagree about most.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..problem import ROUNDING, Band
from ._capacity import CapacityBounds
from ._time_limit import has_passed

# A batch is a quarter of the open nodes, within these numbers of intervals. The first pays for
# NumPy's overhead, and the second keeps a step short, since the clock is read between steps.
_FEWEST_INTERVALS, _MOST_INTERVALS = 4096, 2**17

# Values and shares both span about 1, so the best multiplier is seldom far beyond 1 either way.
_LARGEST_MULTIPLIER, _MULTIPLIER_PRECISION = 64.0, 0.01

# Each node has a best multiplier of its own, mostly near the root's. These steps cover them.
_MULTIPLIER_STEPS = np.array([-1.2, -0.3, -0.08, -0.02, 0, 0.02, 0.08, 0.3, 1.2])


@dataclass(frozen=True)
class Link:
    """For every i in `needs` and j in `has`: needs[i][cut of i] <= has[j][cut of j]."""

    needs: Mapping[int, np.ndarray]
    has: Mapping[int, np.ndarray]

    @classmethod
    def from_band(
        cls, band: Band, first: int, along: Callable[[int, np.ndarray], np.ndarray]
    ) -> "Link":
        """A band's link, with block `first` as 0. `along(block, terms)` sums them at each cut."""
        rates = [
            (b - first, along(b, band.terms[i]) + band.offset[i]) for i, b in enumerate(band.blocks)
        ]
        has = dict(rates[i] for i in band.low)
        needs = {rates[i][0]: band.slope * rates[i][1] - (band.slack + ROUNDING) for i in band.high}
        if band.terms.min() >= 0:
            return cls(needs, has)
        return cls({i: -r for i, r in has.items()}, {i: -r for i, r in needs.items()})

    def needed(self, cuts: np.ndarray) -> np.ndarray:
        return np.max([needs[cuts[:, i]] for i, needs in self.needs.items()], axis=0)

    def available(self, cuts: np.ndarray) -> np.ndarray:
        return np.min([has[cuts[:, j]] for j, has in self.has.items()], axis=0)

    def require(self, first: np.ndarray, level: np.ndarray) -> None:
        """Raise `first` so that every block has at least `level`."""
        for j, has in self.has.items():
            np.maximum(first[:, j], has.searchsorted(level), out=first[:, j])

    def allow(self, last: np.ndarray, level: np.ndarray) -> None:
        """Lower `last` so that no block needs more than `level`."""
        for i, needs in self.needs.items():
            np.minimum(last[:, i], needs.searchsorted(level, "right") - 1, out=last[:, i])

    def narrow(self, first: np.ndarray, last: np.ndarray) -> None:
        """Drop the cuts that no cut of another block can go with."""
        needed, available = self.needed(first), self.available(last)
        self.require(first, needed)
        self.allow(last, available)


class CutSearch:
    """A search that can stop after any step, with the best feasible `cuts` so far, or None.

    It looks for a total value above `at_least`. Values within `resolution` count as equal.
    `multipliers` are those of the `capacity`, in rising order, and include 0.
    """

    def __init__(
        self,
        values: Sequence[np.ndarray],
        links: Sequence[Link],
        *,
        at_least: float = -np.inf,
        resolution: float = 0.0,
        capacity: CapacityBounds | None = None,
        multipliers: Sequence[float] = (0.0,),
    ) -> None:
        self.values, self.links, self.capacity = values, links, capacity
        self.resolution = resolution
        self.cuts: np.ndarray | None = None
        self.value = at_least
        last = np.array([[len(each) - 1 for each in values]])
        # The open nodes, the most promising first, each with the bound of its parent.
        self.first, self.last = self._narrowed(np.zeros_like(last), last)
        self.bounds = np.full(len(self.first), np.inf)
        if self.is_finished:
            return
        terms = list(values)
        if capacity is not None:
            terms = [term for m in multipliers for term in capacity.lagrangian(values, m)]
        self.n_bounds = len(multipliers)
        root = (np.tile(ends[0], self.n_bounds) for ends in (self.first, self.last))
        self.ranges = _RangeArgmax(terms, *root)
        self.step()

    @property
    def is_finished(self) -> bool:
        return not len(self.bounds)

    @property
    def optimality_gap(self) -> float:
        return max(0.0, float(self.bounds.max(initial=-np.inf) - self.value))

    def run(self, deadline: float) -> "CutSearch":
        while not self.is_finished and not has_passed(deadline):
            self.step()
        return self

    def offer(self, candidates: np.ndarray) -> None:
        """Keep the best feasible row of `candidates`, if it is the best so far."""
        if self.capacity is not None:
            candidates = candidates[self.capacity.excess(candidates) == 0]
        candidates = candidates[_are_linked(candidates, self.links)]
        totals = np.sum([each[candidates[:, b]] for b, each in enumerate(self.values)], axis=0)
        if totals.max(initial=-np.inf) > self.value:
            self.cuts = candidates[totals.argmax()]
            self.value = float(totals.max())

    def step(self) -> None:
        """Put a batch of the open nodes' children in their place."""
        intervals = self.n_bounds * len(self.values)
        wanted = np.clip(len(self.bounds) * intervals // 4, _FEWEST_INTERVALS, _MOST_INTERVALS)
        batch = max(1, wanted // intervals)
        children = self._children(*self._narrowed(self.first[:batch], self.last[:batch]))
        waiting = self.first[batch:], self.last[batch:], self.bounds[batch:]
        first, last, bounds = map(np.concatenate, zip(children, waiting, strict=True))
        # Among equal bounds the newest nodes go first, which leads down to feasible cuts.
        order = np.argsort(-bounds.round(12), kind="stable")
        order = order[bounds[order] > self.value + self.resolution]
        self.first, self.last, self.bounds = first[order], last[order], bounds[order]

    def _children(
        self, first: np.ndarray, last: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Bound these nodes, and split those that could still hold better cuts."""
        shape = len(first), self.n_bounds, len(self.values)
        found = self.ranges.best(np.tile(first, self.n_bounds), np.tile(last, self.n_bounds))
        cuts, terms = (each.reshape(shape) for each in found)
        self.offer(np.concatenate([cuts.reshape(-1, shape[2]), first, last]))

        node, tightest = np.arange(len(first)), terms.sum(axis=2).argmin(axis=1)
        best, bounds = cuts[node, tightest], terms[node, tightest].sum(axis=1)
        is_open = (bounds > self.value + self.resolution) & (first < last).any(axis=1)
        is_linked = _are_linked(best, self.links)
        parts = [(first[:0], last[:0], bounds[:0])]
        if (at := np.flatnonzero(is_open & ~is_linked)).size:
            halves = _split_on_level(first[at], last[at], best[at], self.links)
            parts.append((*halves, np.tile(bounds[at], 2)))
        if self.capacity is not None and (at := np.flatnonzero(is_open & is_linked)).size:
            fewer = cuts[at, np.maximum(tightest[at] - 1, 0)]
            more = cuts[at, np.minimum(tightest[at] + 1, self.n_bounds - 1)]
            halves = _split_on_block(first[at], last[at], fewer, more)
            parts.append((*halves, np.tile(bounds[at], 2)))
        firsts, lasts, inherited = map(np.concatenate, zip(*parts, strict=True))
        return firsts, lasts, inherited

    def _narrowed(self, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Drop the cuts that no cuts of the other blocks can go with, and nodes left empty."""
        for constraint in [*self.links, self.capacity]:
            if constraint is not None:
                first, last = _without_empty(first, last)
                constraint.narrow(first, last)
        return _without_empty(first, last)


def search_within_capacity(
    values: Sequence[np.ndarray],
    links: Sequence[Link],
    capacity: CapacityBounds,
    resolution: float,
    deadline: float,
) -> CutSearch:
    """The search, set up with multipliers around the best one, which bisection finds."""
    low, high, multiplier = -_LARGEST_MULTIPLIER, _LARGEST_MULTIPLIER, 0.0
    seen = []
    while high - low > _MULTIPLIER_PRECISION and not has_passed(deadline):
        relaxed = CutSearch(capacity.lagrangian(values, multiplier), links, resolution=resolution)
        if (cuts := relaxed.run(deadline).cuts) is None:
            break
        seen.append(cuts)
        excess = capacity.excess(cuts)
        if excess == 0 and multiplier == 0 and relaxed.is_finished:
            return relaxed
        is_too_high = excess > 0 or (excess == 0 and multiplier > 0)
        if is_too_high:
            high = multiplier
        else:
            low = multiplier
        # It doubles until it overshoots.
        reach = max(1.0, abs(multiplier))
        multiplier = float(np.clip((low + high) / 2, multiplier - reach, multiplier + reach))
    multipliers = np.union1d(multiplier + _MULTIPLIER_STEPS, [0]).tolist()
    search = CutSearch(
        values, links, resolution=resolution, capacity=capacity, multipliers=multipliers
    )
    if seen:
        search.offer(np.array(seen))
    return search


def _without_empty(first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nonempty = (first <= last).all(axis=1)
    return first[nonempty], last[nonempty]


def _are_linked(cuts: np.ndarray, links: Sequence[Link]) -> np.ndarray:
    holds = np.ones(len(cuts), dtype=bool)
    for link in links:
        holds &= link.needed(cuts) <= link.available(cuts)
    return holds


def _split_on_level(
    first: np.ndarray, last: np.ndarray, cuts: np.ndarray, links: Sequence[Link]
) -> tuple[np.ndarray, np.ndarray]:
    """Either every block has some level, or none needs it. Both exclude the node's best `cuts`."""
    needed = np.array([link.needed(cuts) for link in links])
    available = np.array([link.available(cuts) for link in links])
    worst = (needed - available).argmax(axis=0)
    raised, lowered = first.copy(), last.copy()
    for position in np.unique(worst):
        chosen = worst == position
        low, high = available[position, chosen], needed[position, chosen]
        level = np.maximum(low / 2 + high / 2, np.nextafter(low, np.inf))
        own_first, own_last = first[chosen], last[chosen]
        links[position].require(own_first, level)
        links[position].allow(own_last, np.nextafter(level, -np.inf))
        raised[chosen] = own_first
        lowered[chosen] = own_last
    return np.concatenate([raised, first]), np.concatenate([last, lowered])


def _split_on_block(
    first: np.ndarray, last: np.ndarray, fewer: np.ndarray, more: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Part the two cuts that differ most or, where none do, the ends of the widest interval."""
    differ = (fewer < more).any(axis=1, keepdims=True)
    low, high = np.where(differ, fewer, first), np.where(differ, more, last)
    place = np.arange(len(first)), (high - low).argmax(axis=1)
    raised, lowered = first.copy(), last.copy()
    lowered[place] = (low[place] + high[place]) // 2
    raised[place] = lowered[place] + 1
    return np.concatenate([raised, first]), np.concatenate([last, lowered])


class _RangeArgmax:
    """The best cut in many intervals at once, from a tournament over all blocks' values."""

    def __init__(self, values: Sequence[np.ndarray], first: np.ndarray, last: np.ndarray) -> None:
        pieces = [v[start : end + 1] for v, start, end in zip(values, first, last, strict=True)]
        self.values = np.concatenate(pieces)
        self.shift = np.cumsum(last - first + 1) - last - 1
        winners = np.arange(len(self.values), dtype=np.min_scalar_type(-len(self.values)))
        scores, self.rounds = self.values, [winners]
        while len(winners) > 1:
            winners = np.where(scores[1::2] > scores[:-1:2], winners[1::2], winners[:-1:2])
            scores = np.maximum(scores[1::2], scores[:-1:2])
            self.rounds.append(winners)

    def _better(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.where(self.values[other] > self.values[one], other, one)

    def best(self, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best cut of each interval, and its value."""
        start, stop = first + self.shift, last + self.shift + 1
        best = start
        for winners in self.rounds:
            if not (unfinished := start < stop).any():
                break
            # An end that the next round would pair with an outsider plays now.
            for end, position in ((start, start), (stop, stop - 1)):
                plays = unfinished & (end % 2 == 1)
                best = self._better(
                    best, np.where(plays, winners.take(position, mode="clip"), best)
                )
            start, stop = (start + 1) // 2, stop // 2
        return best - self.shift, self.values[best]

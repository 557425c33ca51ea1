"""The branch and bound.

A node is an interval of cuts for each block. Its bound is the sum of each interval's best value.
If those best cuts break a `Link`, the node is split on the level that they disagree about. Nodes
are handled in batches, as arrays.

Under a capacity, a node's bound is the least of several Lagrangian bounds. If its best cuts break
no link, the node is split on the block that those bounds disagree about most.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...support import Deadline
from ._capacity import CapacityBounds
from ._links import Link
from ._range_argmax import RangeArgmax

# A batch is a quarter of the open nodes, within these numbers of intervals. The first pays for
# NumPy's overhead, and the second keeps a step short, since the clock is read between steps.
_FEWEST_INTERVALS = 4096
_MOST_INTERVALS = 2**17

# Values and shares both span about 1, so the best multiplier is seldom far beyond 1 either way.
_LARGEST_MULTIPLIER = 64.0
_MULTIPLIER_PRECISION = 0.01

# Each node has a best multiplier of its own, mostly near the root's. These steps cover them.
_MULTIPLIER_STEPS = np.array([-1.2, -0.3, -0.08, -0.02, 0, 0.02, 0.08, 0.3, 1.2])


class _Nodes(NamedTuple):
    """Each node's `first` and `last` cut in each block, and the bound of its parent."""

    first: np.ndarray
    last: np.ndarray
    bounds: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["_Nodes"]) -> "_Nodes":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, index: np.ndarray | slice) -> "_Nodes":
        return _Nodes(self.first[index], self.last[index], self.bounds[index])

    def without_empty(self) -> "_Nodes":
        has_cuts = (self.first <= self.last).all(axis=1)
        return self.take(np.flatnonzero(has_cuts))

    def halves(self, raised_first: np.ndarray, lowered_last: np.ndarray) -> "_Nodes":
        """Two children of each node: one that starts later, and one that ends earlier."""
        upper = self._replace(first=raised_first)
        lower = self._replace(last=lowered_last)
        return _Nodes.joined([upper, lower])


class CutSearch:
    """A search that can stop after any step.

    Parameters
    ----------
    values : list of ndarray
        What each cut of each block adds to the objective.
    links : list of Link
        The constraints between blocks.
    at_least : float, default=-inf
        Only cuts of a greater total value are wanted.
    resolution : float, default=0.0
        Values within this count as equal.
    capacity : CapacityBounds, default=None
        Bounds on the share of everybody who is accepted.
    multipliers : list of float, default=(0.0,)
        The capacity's Lagrange multipliers, in rising order. They include 0.

    Attributes
    ----------
    cuts : ndarray of shape (blocks,) or None
        The best feasible cuts so far.
    value : float
        Their total value.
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
        self.values = values
        self.links = links
        self.capacity = capacity
        self.resolution = resolution
        self.cuts: np.ndarray | None = None
        self.value = at_least

        last = np.array([[len(own) - 1 for own in values]])
        root = self._narrowed(_Nodes(np.zeros_like(last), last, np.array([np.inf])))
        # The most promising nodes come first.
        self._open = root
        if self.is_finished:
            return

        # One array of terms for each multiplier and block.
        terms = list(values)
        if capacity is not None:
            terms = [term for m in multipliers for term in capacity.lagrangian(values, m)]
        self._n_multipliers = len(multipliers)
        self._ranges = RangeArgmax(
            terms,
            np.tile(root.first[0], self._n_multipliers),
            np.tile(root.last[0], self._n_multipliers),
        )
        self.step()

    @property
    def is_finished(self) -> bool:
        return not len(self._open.bounds)

    @property
    def optimality_gap(self) -> float:
        """The most that other cuts could add."""
        return max(0.0, float(self._open.bounds.max(initial=-np.inf) - self.value))

    def run(self, deadline: Deadline) -> "CutSearch":
        while not self.is_finished and not deadline.has_passed:
            self.step()
        return self

    def offer(self, candidates: np.ndarray) -> None:
        """Keep the best feasible row of `candidates`, if it is the best so far."""
        if self.capacity is not None:
            candidates = candidates[self.capacity.excess(candidates) == 0]
        candidates = candidates[_meet_links(candidates, self.links)]
        by_block = [own[candidates[:, block]] for block, own in enumerate(self.values)]
        totals = np.sum(by_block, axis=0)
        if totals.max(initial=-np.inf) > self.value:
            self.cuts = candidates[totals.argmax()]
            self.value = float(totals.max())

    def step(self) -> None:
        """Replace a batch of the open nodes by their children."""
        intervals_a_node = self._n_multipliers * len(self.values)
        open_intervals = len(self._open.bounds) * intervals_a_node
        intervals = np.clip(open_intervals // 4, _FEWEST_INTERVALS, _MOST_INTERVALS)
        n_nodes = max(1, intervals // intervals_a_node)
        batch = self._open.take(slice(n_nodes))
        waiting = self._open.take(slice(n_nodes, None))
        nodes = _Nodes.joined([*self._children(self._narrowed(batch)), waiting])
        # Among equal bounds the newest nodes go first, which leads down to feasible cuts.
        order = np.argsort(-nodes.bounds.round(12), kind="stable")
        self._open = nodes.take(order[nodes.bounds[order] > self.value + self.resolution])

    def _children(self, nodes: _Nodes) -> list[_Nodes]:
        """Bound these nodes, and split those that could still hold better cuts."""
        first, last, _ = nodes
        n_blocks = len(self.values)
        cuts, terms = self._ranges.best(
            np.tile(first, self._n_multipliers), np.tile(last, self._n_multipliers)
        )
        cuts = cuts.reshape(len(first), self._n_multipliers, n_blocks)
        self.offer(np.concatenate([cuts.reshape(-1, n_blocks), first, last]))

        bound_by_multiplier = terms.reshape(cuts.shape).sum(axis=2)
        tightest = bound_by_multiplier.argmin(axis=1)
        best = cuts[np.arange(len(first)), tightest]
        nodes = nodes._replace(bounds=bound_by_multiplier.min(axis=1))
        is_open = (nodes.bounds > self.value + self.resolution) & (first < last).any(axis=1)
        meets_links = _meet_links(best, self.links)

        children = []
        unlinked = np.flatnonzero(is_open & ~meets_links)
        if len(unlinked):
            children.append(_split_on_level(nodes.take(unlinked), best[unlinked], self.links))
        linked = np.flatnonzero(is_open & meets_links)
        if self.capacity is not None and len(linked):
            # The best cuts at the two neighbouring multipliers accept fewer people, and more.
            fewer = cuts[linked, np.maximum(tightest[linked] - 1, 0)]
            more = cuts[linked, np.minimum(tightest[linked] + 1, self._n_multipliers - 1)]
            children.append(_split_on_block(nodes.take(linked), fewer, more))
        return children

    def _narrowed(self, nodes: _Nodes) -> _Nodes:
        """Drop the cuts that no cuts of the other blocks can go with, and nodes left empty."""
        for constraint in [*self.links, self.capacity]:
            if constraint is not None:
                nodes = nodes.without_empty()
                constraint.narrow(nodes.first, nodes.last)
        return nodes.without_empty()


def search_within_capacity(
    values: Sequence[np.ndarray],
    links: Sequence[Link],
    capacity: CapacityBounds,
    resolution: float,
    deadline: Deadline,
) -> CutSearch:
    """The search, set up with multipliers around the one that gives the root its tightest bound.

    A greater multiplier accepts more people, so that one is where the best cuts of the Lagrangian
    cross the capacity's limit.
    """
    low = -_LARGEST_MULTIPLIER
    high = _LARGEST_MULTIPLIER
    multiplier = 0.0
    seen = []
    while high - low > _MULTIPLIER_PRECISION and not deadline.has_passed:
        relaxed = CutSearch(capacity.lagrangian(values, multiplier), links, resolution=resolution)
        cuts = relaxed.run(deadline).cuts
        if cuts is None:
            break
        seen.append(cuts)
        excess = capacity.excess(cuts)
        if excess == 0 and multiplier == 0 and relaxed.is_finished:
            # The capacity does not bind.
            return relaxed
        is_too_high = excess > 0 or (excess == 0 and multiplier > 0)
        if is_too_high:
            high = multiplier
        else:
            low = multiplier
        # The multiplier doubles until it overshoots, and then the interval is halved.
        reach = max(1.0, abs(multiplier))
        multiplier = float(np.clip((low + high) / 2, multiplier - reach, multiplier + reach))

    multipliers = np.union1d(multiplier + _MULTIPLIER_STEPS, [0]).tolist()
    search = CutSearch(
        values, links, resolution=resolution, capacity=capacity, multipliers=multipliers
    )
    if seen:
        search.offer(np.array(seen))
    return search


def _meet_links(cuts: np.ndarray, links: Sequence[Link]) -> np.ndarray:
    """Whether each row of `cuts` meets all the links."""
    holds = np.ones(len(cuts), dtype=bool)
    for link in links:
        holds &= link.needed(cuts) <= link.available(cuts)
    return holds


def _split_on_level(nodes: _Nodes, cuts: np.ndarray, links: Sequence[Link]) -> _Nodes:
    """Either every block has some level, or none needs it. Both exclude the node's best `cuts`."""
    needed = np.array([link.needed(cuts) for link in links])
    available = np.array([link.available(cuts) for link in links])
    most_broken = (needed - available).argmax(axis=0)
    raised_first = nodes.first.copy()
    lowered_last = nodes.last.copy()
    for position in np.unique(most_broken):
        chosen = most_broken == position
        low = available[position, chosen]
        high = needed[position, chosen]
        level = np.maximum(low / 2 + high / 2, np.nextafter(low, np.inf))
        first = nodes.first[chosen]
        last = nodes.last[chosen]
        links[position].require(first, level)
        links[position].allow(last, np.nextafter(level, -np.inf))
        raised_first[chosen] = first
        lowered_last[chosen] = last
    return nodes.halves(raised_first, lowered_last)


def _split_on_block(nodes: _Nodes, fewer: np.ndarray, more: np.ndarray) -> _Nodes:
    """Part the two cuts that differ most or, where none do, the ends of the widest interval."""
    differ = (fewer < more).any(axis=1, keepdims=True)
    low = np.where(differ, fewer, nodes.first)
    high = np.where(differ, more, nodes.last)
    node = np.arange(len(low))
    block = (high - low).argmax(axis=1)
    middle = (low[node, block] + high[node, block]) // 2
    raised_first = nodes.first.copy()
    raised_first[node, block] = middle + 1
    lowered_last = nodes.last.copy()
    lowered_last[node, block] = middle
    return nodes.halves(raised_first, lowered_last)

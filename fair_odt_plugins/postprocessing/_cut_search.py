"""The best feasible choice of one cut for each block, by branch and bound.

Every rate rises or falls steadily with the cut. So each constraint reads "whatever any block
*needs* at its cut, every block must *have* at its own", where both grow with the cut. A node of
the search is an interval of cuts for each block. Its bound is the sum of each interval's best
value, and if those best cuts break a constraint, the node is split on the level that they
disagree about. Nodes are handled in batches, as arrays.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..problem import ROUNDING, Band

_BATCH = 256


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


def best_cuts(
    values: Sequence[np.ndarray], links: Sequence[Link], at_least: float = -np.inf
) -> np.ndarray | None:
    """The feasible cuts of greatest total value; None if there are none above `at_least`."""
    first = np.zeros((1, len(values)), dtype=np.intp)
    first, last = _narrow(first, np.array([[len(v) - 1 for v in values]]), links)
    if not len(first):
        return None
    ranges = _RangeArgmax(values, first[0], last[0])
    best, best_value = None, at_least
    waiting = np.empty((0, 3, len(values)), dtype=np.intp)
    bounds = np.empty(0)
    while True:
        cuts, value = ranges.best(first, last)
        feasible = np.ones(len(cuts), dtype=bool)
        for link in links:
            feasible &= link.needed(cuts) <= link.available(cuts)
        if (feasible & (value > best_value)).any():
            winner = np.where(feasible, value, -np.inf).argmax()
            best, best_value = cuts[winner], value[winner]
        waiting = np.concatenate([waiting, np.stack([first, last, cuts], axis=1)])
        bounds = np.concatenate([bounds, value])
        order = np.argsort(-bounds, kind="stable")[: np.count_nonzero(bounds > best_value)]
        if not len(order):
            return best
        now, later = np.split(order, [max(_BATCH, len(order) // 4)])
        first, last = _narrow(*_split(waiting[now], links), links)
        waiting, bounds = waiting[later], bounds[later]


def _narrow(
    first: np.ndarray, last: np.ndarray, links: Sequence[Link]
) -> tuple[np.ndarray, np.ndarray]:
    """Drop the cuts that no cut of another block can go with, and nodes left empty."""
    nonempty = (first <= last).all(axis=1)
    for link in links:
        first, last = first[nonempty], last[nonempty]
        needed, available = link.needed(first), link.available(last)
        link.require(first, needed)
        link.allow(last, available)
        nonempty = (first <= last).all(axis=1)
    return first[nonempty], last[nonempty]


def _split(nodes: np.ndarray, links: Sequence[Link]) -> tuple[np.ndarray, np.ndarray]:
    """Either every block has some level, or none needs it. Both exclude the node's best cuts."""
    needed = np.array([link.needed(nodes[:, 2]) for link in links])
    available = np.array([link.available(nodes[:, 2]) for link in links])
    worst = (needed - available).argmax(axis=0)
    firsts, lasts = [], []
    for position in np.unique(worst):
        chosen = worst == position
        low, high = available[position, chosen], needed[position, chosen]
        level = np.maximum(low / 2 + high / 2, np.nextafter(low, np.inf))
        first, last = nodes[chosen, 0], nodes[chosen, 1]
        raised, lowered = first.copy(), last.copy()
        links[position].require(raised, level)
        links[position].allow(lowered, np.nextafter(level, -np.inf))
        firsts += [raised, first]
        lasts += [last, lowered]
    return np.concatenate(firsts), np.concatenate(lasts)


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
        """The best cut of each interval, and each node's total value."""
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
        return best - self.shift, self.values[best].sum(axis=1)

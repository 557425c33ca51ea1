"""The best choice of options when some must lie on either side of a common level.

An *order* is a pair (needs, has) of numbers for each option: no picked option may need more than
any picked option has. The search leaves the orders out, and branches on the level where one is
broken.
"""

import heapq
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from .._choices import Choices, Found
from .._time_limit import check_deadline, halfway_to

Orders = Sequence[tuple[np.ndarray, np.ndarray]]

# Gains closer than this are equal.
_TIE = 1e-12

# The first feasible pick may be this share of the objective's range below the best at its levels.
_ROUGHLY = 1e-3


def best_in_order(choices: Choices, orders: Orders) -> Found:
    """The best feasible pick that is found by the deadline."""
    if not orders:
        return choices.best()
    best, value = None, -np.inf
    waiting, made = [(-np.inf, 0, np.arange(len(choices.gain)))], 0
    with suppress(TimeoutError):
        while waiting and -waiting[0][0] > value + _TIE:
            check_deadline(choices.deadline)
            kept = heapq.heappop(waiting)[2]
            node = choices.only(kept)
            if len(node.starts) < len(choices.starts):
                continue
            if (bound := node.relaxed.bound) <= value + _TIE:
                continue
            likeliest = kept[node.best_by(node.relaxed.weights)]
            if not (halves := _split(kept, likeliest, orders)):
                if best is None and (best := _at_levels_of(likeliest, choices, orders)) is not None:
                    value = choices.gain[best].sum()
                pick, finished, _ = node.best(above=value)
                if pick is not None and (bound := node.gain[pick].sum()) > value:
                    halves = _split(kept, kept[pick], orders)
                    if not halves:
                        best, value = kept[pick], bound
                if not finished:
                    break
            for half in halves:
                made += 1
                heapq.heappush(waiting, (-bound, -made, half))
        else:
            return Found(best, True, 0.0)
    return Found(best, False, np.inf)


def closest_in_order(choices: Choices, orders: Orders, start: np.ndarray) -> np.ndarray:
    """The pick that misses the bounds by least, by bisection from a `start` that is in order."""
    if not orders:
        return choices.closest()
    indifferent = replace(choices, gain=np.zeros_like(choices.gain))
    closest, too_tight = start, 0.0
    while (enough := float(choices.problem.excess(choices.accepted(closest)))) > too_tight + 1e-4:
        middle = (too_tight + enough) / 2
        loosened = replace(indifferent, problem=replace(choices.problem, allowance=middle))
        found = best_in_order(loosened, orders)
        if found.pick is not None:
            closest = found.pick
        elif found.finished:
            too_tight = middle
        else:
            break
    return closest


def _at_levels_of(pick: np.ndarray, choices: Choices, orders: Orders) -> np.ndarray | None:
    """A good feasible pick, early: among options that all keep the orders that `pick` keeps."""
    fits = np.ones(len(choices.gain), dtype=bool)
    for needs, has in orders:
        level = needs[pick].max() / 2 + has[pick].min() / 2
        fits &= (needs <= level) & (level <= has)
    kept = np.flatnonzero(fits)
    narrowed = replace(choices.only(kept), deadline=halfway_to(choices.deadline))
    found = narrowed.best(within=_ROUGHLY * np.ptp(choices.gain)).pick
    return None if found is None else kept[found]


def _split(kept: np.ndarray, pick: np.ndarray, orders: Orders) -> list[np.ndarray]:
    """If the pick breaks an order: the options that have some level, and those that need less."""
    for needs, has in orders:
        if (high := needs[pick].max()) > (low := has[pick].min()):
            between = has[kept][(low < has[kept]) & (has[kept] < high)]
            level = np.median(between) if len(between) else high
            return [kept[has[kept] >= level], kept[needs[kept] < level]]
    return []

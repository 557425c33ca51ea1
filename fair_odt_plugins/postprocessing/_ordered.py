"""The best choice of options when some must lie on either side of a common level.

An *order* is a pair (needs, has) of numbers for each option: no picked option may need more than
any picked option has. The search leaves the orders out, and branches on the level where one is
broken.
"""

import heapq
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ._choices import Choices

Orders = Sequence[tuple[np.ndarray, np.ndarray]]


def best_in_order(choices: Choices, orders: Orders) -> np.ndarray:
    """The best feasible pick or, if there is none, one that misses the bounds by least."""
    pick = _search(choices, orders)
    if pick is not None or not orders:
        return choices.closest(np.inf) if pick is None else pick
    too_tight, enough, indifferent = 0.0, 4.0, np.zeros_like(choices.gain)
    while pick is None or enough - too_tight > 1e-4:
        middle = (too_tight + enough) / 2
        problem = replace(choices.problem, allowance=middle)
        if (found := _search(replace(choices, problem=problem, gain=indifferent), orders)) is None:
            too_tight = middle
        else:
            pick, enough = found, float(choices.problem.excess(choices.accepted(found)))
    return pick


def _search(choices: Choices, orders: Orders) -> np.ndarray | None:
    best, value = None, -np.inf
    waiting, made = [(-np.inf, 0, np.arange(len(choices.gain)))], 0
    while waiting and -waiting[0][0] > value + 1e-12:
        kept = heapq.heappop(waiting)[2]
        node = choices.only(kept)
        if len(node.starts) < len(choices.starts) or (bound := node.relaxed.bound) <= value + 1e-12:
            continue
        if not (halves := _split(kept, kept[node.best_by(node.relaxed.weights)], orders)):
            pick = node.best(np.inf, above=value)[0]
            if pick is None or (bound := node.gain[pick].sum()) <= value:
                continue
            if not (halves := _split(kept, kept[pick], orders)):
                best, value = kept[pick], bound
        for half in halves:
            made += 1
            heapq.heappush(waiting, (-bound, -made, half))
    return best


def _split(kept: np.ndarray, pick: np.ndarray, orders: Orders) -> list[np.ndarray]:
    """If the pick breaks an order: the options that have some level, and those that need less."""
    for needs, has in orders:
        if (high := needs[pick].max()) > (low := has[pick].min()):
            between = has[kept][(low < has[kept]) & (has[kept] < high)]
            level = np.median(between) if len(between) else high
            return [kept[has[kept] >= level], kept[needs[kept] < level]]
    return []

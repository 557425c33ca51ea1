"""The best that is left of a tree with fewer splits."""

from typing import NamedTuple

import numpy as np

from .._plan import Branch, Plan
from ._subtrees import Subtrees


class Pruned(NamedTuple):
    value: float
    plan: Plan


def prunings(subtrees: Subtrees, plan: Plan, mask: np.ndarray) -> list[Pruned]:
    """Entry k has at most k splits. The list ends where no further split would gain."""
    leaf = subtrees.choose(mask, depth=0, budget=0)
    best = [Pruned(leaf.value, subtrees.follow(leaf, mask, depth=0, budget=0))]
    if not isinstance(plan, Branch):
        return best
    yes_mask, no_mask = subtrees.children(mask, plan.test)
    yes = prunings(subtrees, plan.yes, yes_mask)
    no = prunings(subtrees, plan.no, no_mask)
    for below in range(len(yes) + len(no) - 1):
        ways = range(max(0, below - len(no) + 1), min(below, len(yes) - 1) + 1)
        k = max(ways, key=lambda k: yes[k].value + no[below - k].value)
        value = yes[k].value + no[below - k].value - subtrees.penalty
        split = Pruned(value, Branch(plan.test, yes[k].plan, no[below - k].plan))
        best.append(split if value > best[-1].value else best[-1])
    return best[: best.index(best[-1]) + 1]

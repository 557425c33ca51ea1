"""The two searches by bisection that several methods need."""

from collections.abc import Callable

import numpy as np

from ..support import Deadline


def closest_by_bisection(
    start: np.ndarray,
    excess: Callable[[np.ndarray], float],
    find_within: Callable[[float], np.ndarray | None],
    precision: float,
    deadline: Deadline,
) -> np.ndarray:
    """The rule that misses the bounds by least, by bisection on how far they are loosened.

    Parameters
    ----------
    start : ndarray
        Any rule that the method can reach.
    excess : callable
        By how much a rule misses the bounds.
    find_within : callable
        Any rule that misses them by at most the given amount, or None.
    precision : float
        By how much the result's excess may be above the least.
    deadline : Deadline
        When to return the closest rule so far.
    """
    closest = start
    too_tight = 0.0
    enough = excess(closest)
    while enough > too_tight + precision and not deadline.has_passed:
        middle = (too_tight + enough) / 2
        found = find_within(middle)
        if found is None:
            too_tight = middle
        else:
            closest = found
            enough = excess(closest)
    return closest


def largest_that_holds(holds: Callable[[float], bool], most: float, n_halvings: int) -> float:
    """Nearly the largest number from 0 to `most` at which something holds. 0 is not checked."""
    if holds(most):
        return most
    largest = 0.0
    for step in most * 0.5 ** np.arange(1, n_halvings + 1):
        if holds(largest + step):
            largest += step
    return largest

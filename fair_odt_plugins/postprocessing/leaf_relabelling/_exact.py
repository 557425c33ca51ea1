"""The best feasible flips, by an integer program."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...estimates import with_expected_groups
from ...support import Deadline
from .._choices import Choices
from ._flips import Flips
from ._greedy import closest_greedy_flips


class Exact(NamedTuple):
    """The leaves to flip, whether they are proved best, and how much more others could add.

    If it is `on_expected` groups, only flips that also meet the bounds on those count as feasible.
    """

    chosen: np.ndarray
    finished: bool
    optimality_gap: float
    on_expected: bool


def exact_flips(flips: Flips, expected: sparse.csr_array | None, deadline: Deadline) -> Exact:
    """The bounds also hold on each leaf's `expected` cells, if any labelling is found that can."""
    if expected is not None:
        problem, cells = with_expected_groups(flips.problem, flips.cells, expected)
        both = replace(flips, problem=problem, cells=cells)
        choices = _choices(both, flips.gain, deadline)
        known = _known_picks(both, deadline)
        if not any(map(choices.is_met, known)):
            # If no labelling turns up, half of the time is left for the plain problem.
            choices = replace(choices, deadline=deadline.part(0.5))
        pick, finished, gap = choices.best(known)
        if pick is not None:
            return Exact(_without_idle_flips(both, pick, deadline), finished, gap, True)
    pick, finished, gap = _choices(flips, flips.gain, deadline).best_or_raise(
        "Leaf relabelling", "Loosen a bound.", _known_picks(flips, deadline)
    )
    return Exact(_without_idle_flips(flips, pick, deadline), finished, gap, False)


def _choices(flips: Flips, gain_of_flip: np.ndarray, deadline: Deadline) -> Choices:
    """Option 2i keeps leaf i, and option 2i + 1 flips it."""
    leaf_of_option = np.arange(len(flips.accepts)).repeat(2)
    accepts = np.column_stack([flips.accepts, ~flips.accepts]).reshape(-1, 1)
    cells = sparse.csr_array(flips.cells[leaf_of_option].multiply(accepts))
    gain_if_accepted = np.where(flips.accepts, -gain_of_flip, gain_of_flip)
    gain = gain_if_accepted[leaf_of_option] * accepts.ravel()
    return Choices(flips.problem, leaf_of_option, cells, gain, deadline)


def _known_picks(flips: Flips, deadline: Deadline) -> list[np.ndarray]:
    """Rejecting everybody, accepting everybody, or the greedy rule may give a feasible start."""
    leaves = np.arange(len(flips.accepts))
    starts = [flips.accepts, ~flips.accepts]
    with suppress(TimeoutError):
        greedy, _ = closest_greedy_flips(flips, deadline.part(0.5))
        starts.append(np.isin(leaves, greedy))
    return [2 * leaves + is_flipped for is_flipped in starts]


def _without_idle_flips(flips: Flips, pick: np.ndarray, deadline: Deadline) -> np.ndarray:
    """A pick's flips, less any that neither the objective nor the constraints need."""
    chosen = np.flatnonzero(pick % 2)
    accepted = flips.after(chosen)
    kept = []
    for leaf in chosen.tolist():
        if flips.gain[leaf] <= 0 and not deadline.has_passed:
            undone = accepted - flips.change_of(leaf)
            if flips.problem.is_met(undone):
                accepted = undone
                continue
        kept.append(leaf)
    return np.array(kept, dtype=int)

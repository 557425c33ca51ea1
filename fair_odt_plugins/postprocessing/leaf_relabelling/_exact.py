"""The best feasible flips, by an integer program."""

from contextlib import suppress

import numpy as np
from scipy import sparse

from ...support import Deadline
from .._choices import Choices
from .._guided import guided_pick
from ._flips import Flips
from ._greedy import closest_greedy_flips

_METHOD = "Leaf relabelling"
_ADVICE = "Loosen a bound."


def exact_flips(flips: Flips, deadline: Deadline) -> tuple[np.ndarray, bool, float]:
    """The leaves to flip, whether they are proved best, and how much more others could add."""
    pick, finished, optimality_gap = _choices(flips, deadline).best_or_raise(
        _METHOD, _ADVICE, _known_picks(flips, deadline)
    )
    chosen = _without_idle_flips(flips, np.flatnonzero(pick % 2), deadline)
    return chosen, finished, optimality_gap


def guided_flips(
    flips: Flips, expected: Flips, deadline: Deadline
) -> tuple[np.ndarray, bool, float]:
    """As `exact_flips`, for the feasible flips that come nearest to the best `expected` ones."""
    pick, finished, optimality_gap = guided_pick(
        _choices(flips, deadline),
        _choices(expected, deadline),
        _METHOD,
        _ADVICE,
        _known_picks(flips, deadline),
    )
    return np.flatnonzero(pick % 2), finished, optimality_gap


def _choices(flips: Flips, deadline: Deadline) -> Choices:
    """Option 2i keeps leaf i, and option 2i + 1 flips it."""
    leaf_of_option = np.arange(len(flips.accepts)).repeat(2)
    accepts = np.column_stack([flips.accepts, ~flips.accepts]).reshape(-1, 1)
    cells = sparse.csr_array(flips.cells[leaf_of_option].multiply(accepts))
    gain_if_accepted = np.where(flips.accepts, -flips.gain, flips.gain)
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


def _without_idle_flips(flips: Flips, chosen: np.ndarray, deadline: Deadline) -> np.ndarray:
    """Undo the flips that neither the objective nor the constraints need, while time lasts."""
    accepted = flips.after(chosen)
    kept = []
    for leaf in chosen:
        if flips.gain[leaf] <= 0 and not deadline.has_passed:
            undone = accepted - flips.change_of(leaf)
            if flips.problem.is_met(undone):
                accepted = undone
                continue
        kept.append(leaf)
    return np.array(kept, dtype=int)

"""The best feasible flips, by an integer program."""

from contextlib import suppress

import numpy as np
from scipy import sparse

from .._choices import Choices
from .._time_limit import halfway_to, has_passed
from ._flips import Flips
from ._greedy import closest_greedy_flips


def exact_flips(flips: Flips, deadline: float) -> tuple[np.ndarray, bool, float]:
    """The leaves to flip, whether they are proved best, and how much more others could add."""
    # Option 2i keeps leaf i, and option 2i + 1 flips it.
    leaves = np.arange(len(flips.accepts))
    leaf_of_option = leaves.repeat(2)
    accepts = np.column_stack([flips.accepts, ~flips.accepts]).reshape(-1, 1)
    cells = sparse.csr_array(flips.cells[leaf_of_option].multiply(accepts))
    gain = np.outer(flips.gain, [0, 1]).ravel()
    choices = Choices(flips.problem, leaf_of_option, cells, gain, deadline)

    # Rejecting everybody, accepting everybody, or the greedy rule may give a feasible start.
    starts = [flips.accepts, ~flips.accepts]
    with suppress(TimeoutError):
        greedy, _ = closest_greedy_flips(flips, halfway_to(deadline))
        starts.append(np.isin(leaves, greedy))
    known = [2 * leaves + is_flipped for is_flipped in starts]

    pick, finished, optimality_gap = choices.best_or_raise(
        "Leaf relabelling", "Loosen a bound.", known
    )
    chosen = _without_idle_flips(flips, np.flatnonzero(pick % 2), deadline)
    return chosen, finished, optimality_gap


def _without_idle_flips(flips: Flips, chosen: np.ndarray, deadline: float) -> np.ndarray:
    """Undo the flips that neither the objective nor the constraints need, while time lasts."""
    accepted = flips.after(chosen)
    kept = []
    for leaf in chosen:
        if flips.gain[leaf] <= 0 and not has_passed(deadline):
            undone = accepted - flips.change_of(leaf)
            if flips.problem.is_met(undone):
                accepted = undone
                continue
        kept.append(leaf)
    return np.array(kept, dtype=int)

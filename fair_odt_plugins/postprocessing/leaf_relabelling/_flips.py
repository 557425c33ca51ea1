"""What flipping a tree's leaves does to the cells, the objective and the gap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ...problem import Problem

# A gain below this share of the objective's range is what rounding has left of zero.
_ZERO_GAIN = 1e-15

# A deep tree has thousands of flips. They are traced together, in batches of this many cells.
_CELLS_A_BATCH = 2**20


@dataclass(frozen=True)
class Flips:
    """The leaves that could be flipped.

    Attributes
    ----------
    problem : Problem
        What the relabelled tree is asked for.
    cells : sparse array of shape (leaves, cells)
        Each leaf's weight in each cell.
    costs : ndarray of shape (leaves, 2)
        What each leaf's negatives, and its positives, count for in the objective.
    accepts : ndarray of shape (leaves,)
        Whether each leaf accepts, before any flip.
    """

    problem: Problem
    cells: sparse.csr_array
    costs: np.ndarray
    accepts: np.ndarray

    def bundled(self, members: sparse.csr_array) -> "Flips":
        """With each row of `members`, leaves that decide alike, as one leaf."""
        return Flips(
            self.problem, members @ self.cells, members @ self.costs, members @ self.accepts > 0
        )

    @cached_property
    def before(self) -> np.ndarray:
        """The weight accepted in each cell before any flip."""
        return self.after(np.array([], dtype=int))

    def after(self, chosen: np.ndarray) -> np.ndarray:
        """The weight accepted in each cell once the `chosen` leaves are flipped."""
        accepts = self.accepts.copy()
        accepts[chosen] ^= True
        return (accepts.astype(float) @ self.cells).reshape(-1, 2)

    @cached_property
    def _direction(self) -> np.ndarray:
        return np.where(self.accepts, -1.0, 1.0)

    @cached_property
    def change(self) -> sparse.csr_array:
        """What flipping each leaf adds to the weight accepted in each cell."""
        return sparse.csr_array(self.cells.multiply(self._direction[:, None]))

    def change_of(self, leaf: int) -> np.ndarray:
        """One row of `change`, of shape (blocks, 2). Indexing a sparse array is far slower."""
        entries = slice(self.change.indptr[leaf], self.change.indptr[leaf + 1])
        change = np.zeros(self.cells.shape[1])
        change[self.change.indices[entries]] = self.change.data[entries]
        return change.reshape(-1, 2)

    @cached_property
    def gain(self) -> np.ndarray:
        """What flipping each leaf adds to the objective."""
        gain = self.costs @ self.problem.coefficients * self._direction
        return np.where(np.abs(gain) < _ZERO_GAIN * self.problem.objective_range, 0.0, gain)

    def accuracy_changes(self, chosen: np.ndarray) -> np.ndarray:
        """What each of the `chosen` flips adds to accuracy."""
        correct_if_accepted = np.tile([-1.0, 1.0], len(self.problem.blocks))
        return self.change[chosen] @ correct_if_accepted / self.problem.weight.sum()

    def gap_changes(self, chosen: np.ndarray) -> np.ndarray:
        """What each of the `chosen` flips, taken in order, adds to `Problem.gap`."""
        accepted = self.before[None]
        gaps = [self.problem.gap(accepted)]
        batch_size = max(1, _CELLS_A_BATCH // self.before.size)
        for start in range(0, len(chosen), batch_size):
            batch = chosen[start : start + batch_size]
            changes = self.change[batch].toarray().reshape(len(batch), -1, 2)
            accepted = accepted[-1] + changes.cumsum(axis=0)
            gaps.append(self.problem.gap(accepted))
        return np.diff(np.concatenate(gaps))

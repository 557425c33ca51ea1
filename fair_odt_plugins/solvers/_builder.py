"""Build a `Model` from blocks of variables and of sparse rows."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ._model import Model


class ModelBuilder:
    """Collects variables and blocks of sparse rows.

    The two may be added in any order: a row has a coefficient of 0 on every later variable.
    """

    def __init__(self) -> None:
        self.n_variables = 0
        self.n_rows = 0
        # Each block of variables is four rows: objective, lower bound, upper bound, integrality.
        self._variable_blocks: list[np.ndarray] = []
        # The constraint matrix, in coordinate format. The empty blocks allow a model with no rows.
        self._coefficients = [np.empty(0)]
        self._row_indices = [np.empty(0, dtype=int)]
        self._column_indices = [np.empty(0, dtype=int)]
        self._row_lower = [np.empty(0)]
        self._row_upper = [np.empty(0)]

    def add_variables(
        self,
        shape: int | tuple[int, ...],
        *,
        objective: ArrayLike = 0.0,
        lower: ArrayLike = 0.0,
        upper: ArrayLike = 1.0,
        integer: bool = False,
    ) -> np.ndarray:
        """Add variables, and return their indices in an array of the given shape.

        `objective`, `lower` and `upper` are broadcast to that shape.
        """
        attributes = (objective, lower, upper, integer)
        block = np.array([np.broadcast_to(each, shape).ravel() for each in attributes], dtype=float)
        self._variable_blocks.append(block)
        first = self.n_variables
        self.n_variables += block.shape[1]
        return np.arange(first, self.n_variables).reshape(shape)

    def pick(self, variables: ArrayLike, coefficient: ArrayLike = 1.0) -> sparse.csr_array:
        """Linear expressions in the given variables, as the rows of a matrix for `add_rows`.

        If `variables` is 1-D, row i is ``coefficient[i] * x[variables[i]]``. If it is 2-D, row i
        is the sum over j of ``coefficient[i, j] * x[variables[i, j]]``.
        """
        indices = np.asarray(variables)
        values = np.broadcast_to(coefficient, indices.shape).astype(float).ravel()
        terms_per_row = indices.shape[1] if indices.ndim == 2 else 1
        row_starts = np.arange(len(indices) + 1) * terms_per_row
        return sparse.csr_array(
            (values, indices.ravel(), row_starts), shape=(len(indices), self.n_variables)
        )

    def add_rows(
        self, *parts: sparse.csr_array, lower: ArrayLike = -np.inf, upper: ArrayLike = np.inf
    ) -> np.ndarray:
        """Require ``lower <= sum(parts) @ x <= upper``, and return the indices of the new rows."""
        n_new = parts[0].shape[0]
        rows = np.arange(self.n_rows, self.n_rows + n_new)
        for part in parts:
            part = part.tocsr()
            self._coefficients.append(part.data)
            self._row_indices.append(rows.repeat(np.diff(part.indptr)))
            self._column_indices.append(part.indices)
        self._row_lower.append(np.broadcast_to(lower, n_new).astype(float))
        self._row_upper.append(np.broadcast_to(upper, n_new).astype(float))
        self.n_rows += n_new
        return rows

    @property
    def objective(self) -> np.ndarray:
        """A new array with the objective coefficient of each variable so far."""
        return np.concatenate([block[0] for block in self._variable_blocks])

    def build(self) -> Model:
        """The model as it stands. Coefficients that share a row and a variable are summed."""
        objective, lower, upper, integer = np.hstack(self._variable_blocks)
        coefficients = np.concatenate(self._coefficients)
        rows = np.concatenate(self._row_indices)
        columns = np.concatenate(self._column_indices)
        matrix = sparse.csr_array(
            (coefficients, (rows, columns)), shape=(self.n_rows, self.n_variables)
        )
        matrix.eliminate_zeros()
        return Model(
            objective=objective,
            lower=lower,
            upper=upper,
            integer=integer > 0,
            matrix=matrix,
            row_lower=np.concatenate(self._row_lower),
            row_upper=np.concatenate(self._row_upper),
        )

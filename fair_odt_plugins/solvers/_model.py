"""What goes into a solver and what comes out."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy import sparse


class SolverError(RuntimeError):
    """A solver failed, or returned something that the data contradicts."""


class LicenceError(SolverError):
    """Gurobi's licence is missing, has expired, or does not cover a model of this size."""


@dataclass(frozen=True)
class Model:
    """Maximise `objective @ x`, with `row_lower <= matrix @ x <= row_upper`."""

    objective: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    integer: np.ndarray
    matrix: sparse.csr_array
    row_lower: np.ndarray
    row_upper: np.ndarray

    def value(self, x: np.ndarray | None) -> float:
        return -np.inf if x is None else float(self.objective @ x)


@dataclass(frozen=True)
class Cuts:
    """Rows `matrix @ x <= upper` that a candidate breaks, and a valid solution close to it."""

    matrix: sparse.csr_array
    upper: np.ndarray
    repaired: np.ndarray | None = None


@dataclass(frozen=True)
class Settings:
    """How to run a solve.

    `deadline` is on the clock of `time.monotonic`. `start` gives the leading variables of a
    solution. `separate` sees every integer candidate and returns the lazy constraints that it
    breaks. `report` is told the best value and bound as they improve. Two objective values
    closer than `resolution` count as equal. `precise` asks for the tightest tolerances.
    """

    deadline: float = np.inf
    threads: int | None = None
    start: np.ndarray | None = None
    separate: Callable[[np.ndarray], Cuts | None] | None = None
    report: Callable[[float, float], None] | None = None
    resolution: float = 1e-9
    precise: bool = False
    parameters: Mapping[str, Any] = field(default_factory=dict)
    gurobi_env: Any = None

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())


Limit = Literal[
    "time_limit", "memory_limit", "gap_limit", "node_limit", "solution_limit", "solver_limit"
]
"""Why work stopped short of a proof. The last stands for any other limit of a solver's."""

Status = Literal["optimal", "infeasible"] | Limit


@dataclass(frozen=True)
class Solution:
    """The best `x` found, if any, and an upper bound on the objective.

    `duals` belongs to a linear program: how the optimum grows with each row's bound.
    """

    solver: str
    status: Status
    x: np.ndarray | None
    bound: float
    lazy_cuts: int = 0
    duals: np.ndarray = field(default_factory=lambda: np.empty(0))


class ModelBuilder:
    """Collects variables and blocks of sparse rows. Earlier rows are zero on later variables."""

    def __init__(self) -> None:
        self.n_variables = 0
        self.n_rows = 0
        self._columns: list[np.ndarray] = []
        self._entries = [(np.empty(0), np.empty(0, dtype=int), np.empty(0, dtype=int))]
        self._row_bounds: list[np.ndarray] = [np.empty((2, 0))]

    def add_variables(
        self,
        shape: int | tuple[int, ...],
        *,
        objective: Any = 0.0,
        lower: Any = 0.0,
        upper: Any = 1.0,
        integer: bool = False,
    ) -> np.ndarray:
        """The indices of new variables, in the given shape."""
        fields = [np.broadcast_to(v, shape).ravel() for v in (objective, lower, upper, integer)]
        self._columns.append(np.array(fields, dtype=float))
        first, self.n_variables = self.n_variables, self.n_variables + len(fields[0])
        return np.arange(first, self.n_variables).reshape(shape)

    def pick(self, variables: Any, coefficient: Any = 1.0) -> sparse.csr_array:
        """One row for each entry of `variables`; or, if it is 2-D, for each of its rows' sums."""
        variables = np.asarray(variables)
        values = np.broadcast_to(coefficient, variables.shape).astype(float).ravel()
        width = variables.shape[1] if variables.ndim == 2 else 1
        starts = np.arange(len(variables) + 1) * width
        return sparse.csr_array(
            (values, variables.ravel(), starts), shape=(len(variables), self.n_variables)
        )

    def add_rows(
        self, *parts: sparse.csr_array, lower: Any = -np.inf, upper: Any = np.inf
    ) -> np.ndarray:
        """Bound the sum of `parts`, and return the indices of the new rows."""
        count = parts[0].shape[0]
        for part in parts:
            part = part.tocsr()
            rows = np.arange(self.n_rows, self.n_rows + count).repeat(np.diff(part.indptr))
            self._entries.append((part.data, rows, part.indices))
        self._row_bounds.append(np.array([np.broadcast_to(v, count) for v in (lower, upper)]))
        self.n_rows += count
        return np.arange(self.n_rows - count, self.n_rows)

    @property
    def objective(self) -> np.ndarray:
        return np.concatenate([columns[0] for columns in self._columns])

    def build(self) -> Model:
        objective, lower, upper, integer = np.hstack(self._columns)
        values, *places = map(np.concatenate, zip(*self._entries, strict=True))
        matrix = sparse.csr_array((values, places), shape=(self.n_rows, self.n_variables))
        matrix.eliminate_zeros()
        return Model(objective, lower, upper, integer > 0, matrix, *np.hstack(self._row_bounds))

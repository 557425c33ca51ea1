"""What goes into a solver and what comes out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy import sparse

from ..support import NO_DEADLINE, Deadline

if TYPE_CHECKING:
    import gurobipy

# The smallest feasibility tolerance that both solvers accept.
TIGHT_TOLERANCE = 1e-9


class SolverError(RuntimeError):
    """A solver failed, or returned a result that does not hold on the data.

    See Also
    --------
    LicenceError : The subclass for a Gurobi licence that cannot be used.
    InfeasibleConstraintError : Raised when the solver works, but no rule meets the constraints.

    Examples
    --------
    >>> from fair_odt_plugins import FlowOCT
    >>> try:
    ...     model = FlowOCT(depth=1, solver="highs").fit([[0], [1]], [0, 1])
    ... except SolverError as error:
    ...     print(f"No tree: {error}")
    """


class LicenceError(SolverError):
    """Gurobi's licence is missing, has expired, or does not cover a model of this size.

    ``solver="auto"`` does not raise it, and uses HiGHS instead.

    See Also
    --------
    SolverError : The base class, for any failure of a solver.

    Examples
    --------
    >>> issubclass(LicenceError, SolverError)
    True
    """


@dataclass(frozen=True)
class Model:
    """A linear or mixed-integer program::

    maximise    objective @ x
    subject to  row_lower <= matrix @ x <= row_upper
                lower <= x <= upper
                x[j] is an integer wherever integer[j] is True
    """

    objective: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    integer: np.ndarray
    matrix: sparse.csr_array
    row_lower: np.ndarray
    row_upper: np.ndarray

    def value(self, x: np.ndarray | None) -> float:
        """The objective at `x`, or minus infinity if there is no solution."""
        return -np.inf if x is None else float(self.objective @ x)


@dataclass(frozen=True)
class Cuts:
    """Lazy constraints ``matrix @ x <= upper`` that a candidate solution violates.

    `repaired` is a feasible solution close to the candidate, if one is known.
    """

    matrix: sparse.csr_array
    upper: np.ndarray
    repaired: np.ndarray | None = None


@dataclass(frozen=True)
class Settings:
    """How to run a solve.

    Attributes
    ----------
    deadline : Deadline
        When to stop.
    threads : int or None
        How many threads to use. With None, the solver chooses.
    start : ndarray or None
        A warm start: the values of the first variables of a solution.
    separate : callable or None
        Called with every integer candidate. It returns the lazy constraints that the candidate
        violates, or None to accept it.
    report : callable or None
        Called from time to time with the best objective value and the best bound.
    resolution : float
        The absolute optimality gap: objective values closer than this count as equal.
    precise : bool
        Whether to use the tightest feasibility tolerances.
    parameters : mapping
        The solver's own parameters, by name. They override the ones set here.
    gurobi_env : gurobipy.Env or None
        The Gurobi environment. With None, a silent one is made for this solve.
    """

    deadline: Deadline = NO_DEADLINE
    threads: int | None = None
    start: np.ndarray | None = None
    separate: Callable[[np.ndarray], Cuts | None] | None = None
    report: Callable[[float, float], None] | None = None
    resolution: float = 1e-9
    precise: bool = False
    parameters: Mapping[str, object] = field(default_factory=dict)
    gurobi_env: "gurobipy.Env | None" = None


Limit = Literal[
    "time_limit", "memory_limit", "gap_limit", "node_limit", "solution_limit", "solver_limit"
]
"""Why work stopped short of a proof. `solver_limit` stands for any limit not named here."""

Status = Literal["optimal", "infeasible"] | Limit


@dataclass(frozen=True)
class Solution:
    """The best `x` found, if any, and an upper bound on the objective.

    For a linear program that HiGHS solves, `duals` has each row's dual value: the derivative of
    the optimum with respect to that row's bound. `lazy_cuts` counts the lazy constraints added.
    It `left_gurobi` if "auto" would have taken that, but for its licence.
    """

    solver: str
    status: Status
    x: np.ndarray | None
    bound: float
    lazy_cuts: int = 0
    duals: np.ndarray = field(default_factory=lambda: np.empty(0))
    left_gurobi: bool = False

"""StrongTree's two estimators (Aghaei, Gómez and Vayanos, 2021)."""

import copy
from collections.abc import Mapping
from typing import Any, Self

from ..inputs import check_choice, check_flag
from ..problem import Constraints, Objective
from ..solvers import SOLVERS, Settings
from ..support import MissingGroups
from ._base import FairOptimalTree, OptimalTree
from ._candidates import Questions, binary_tests
from ._clock import Clock
from ._sample import Sample
from ._task import Outcome, Task
from .mip import BendersModel, FlowModel, TreeModel, solve_tree


class _StrongTree(OptimalTree):
    _formulation: type[TreeModel]
    solver: str
    accelerate: bool
    solver_params: Mapping[str, Any] | None
    gurobi_env: Any

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("solver", self.solver, SOLVERS)
        check_flag("accelerate", self.accelerate)

    def _ask(self, X: Any, sample: Sample) -> Questions:
        found = binary_tests(X, sample.hidden, sample.keep, required=True)
        assert found is not None
        return found

    def _optimise(self, task: Task, clock: Clock) -> Outcome:
        settings = Settings(
            threads=self.num_threads,
            parameters=dict(self.solver_params or {}),
            gurobi_env=self.gurobi_env,
        )
        outcome, self.solver_, self.n_lazy_cuts_ = solve_tree(
            self._formulation, task, clock, self.solver, settings, accelerate=self.accelerate
        )
        return outcome

    def __sklearn_clone__(self) -> Self:
        # A Gurobi environment holds a licence and cannot be copied, so clones share it.
        cloned = OptimalTree.__sklearn_clone__(copy.copy(self))
        cloned.gurobi_env = self.gurobi_env
        return cloned

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"gurobi_env": None}


class FlowOCT(_StrongTree, FairOptimalTree):
    """The optimal tree on binary features, by StrongTree's max-flow integer program.

    It maximises ``(1 - _lambda) * (weight of the correct rows) - _lambda * splits``.

    Parameters
    ----------
    depth : int, default=2
        The most tests on any path.
    _lambda : float, default=0.0
        From 0 to 1; larger values give fewer splits.
    obj_mode : {"acc", "balance", "custom"}, default="acc"
        A row's weight is 1, or 1 / (classes × its class's size), or the `weights` given to `fit`.
        ``"weighted"`` means ``"custom"``.
    objective : str or ErrorCosts, optional
        A post-processor's objective, in place of the weight of the correct rows. It needs two
        classes, takes `weights`, and is a mean over the rows, so keep `_lambda` small.
    constraints : str, constraint object or a list of them, optional
        What must hold on the fitted rows. Needs two classes.
    tol : float, default=0.02
        For a constraint given by name, the most that the largest rate may exceed the smallest.
    confidence : float, optional
        Makes the constraints hold in the *population* with this probability, or raises
        `InfeasibleConstraintError`. Some rows are set aside to certify the rule.
    pos_label : optional
        The favourable label. It is asked for if the result depends on it and the labels are not
        0/1, -1/1 or boolean. The tree keeps it, for `explain` and `predict_lazy`.
    sensitive_columns : name, position or a list of them, optional
        Columns of X to read the groups from. They are never split on, and need not be binary.
    missing_groups : {"error", "ignore"}, default="error"
        With ``"ignore"``, a row without a group counts in the objective, and in no group's rate.
    solver : {"auto", "gurobi", "highs"}, default="auto"
        ``"auto"`` is Gurobi if it is installed and its licence accepts the model, else HiGHS.
    accelerate : bool, default=True
        Whether the exact search supplies a starting tree and subtree bounds. If false, the
        solver gets the paper's model alone.
    time_limit : float, default=60
        Seconds for all of `fit`, which then returns its best tree and warns.
    num_threads : int, optional
        The default is every core.
    verbose : bool, default=False
        Whether to show the best tree's value and the bound as they improve.
    solver_params : dict, optional
        The solver's own parameters, by its own names. Set `solver` with them.
    gurobi_env : gurobipy.Env, optional
        An environment to solve in. It is left open, and is not pickled.

    Attributes
    ----------
    tree_ : Tree
    status_ : str
        ``"optimal"``, or the limit that stopped the proof: ``"time_limit"``, ``"memory_limit"``
        or, from `solver_params`, ``"gap_limit"``, ``"node_limit"``, ``"solution_limit"`` or
        ``"solver_limit"``.
    objective_value_ : float
        The tree's objective, re-scored on the data.
    objective_bound_ : float
        No feasible tree scores more.
    optimality_gap_ : float
        The bound's lead over the value, as a share of the value.
    solver_ : {"gurobi", "highs"}
        The solver that ran.
    n_lazy_cuts_ : int
        How many lazy constraints the solver was given.

    Examples
    --------
    >>> model = FlowOCT(depth=1).fit([[0, 1], [1, 1], [1, 0]], ["no", "yes", "yes"])
    >>> model.print_tree()
    x0?
    |-- yes: predict yes  (2 rows, 100% correct)
    `-- no:  predict no  (1 row, 100% correct)
    """

    _formulation = FlowModel

    def __init__(
        self,
        *,
        depth: int = 2,
        _lambda: float = 0.0,
        obj_mode: str = "acc",
        objective: Objective | None = None,
        constraints: Constraints | None = None,
        tol: float | None = 0.02,
        confidence: float | None = None,
        pos_label: Any = None,
        sensitive_columns: Any = None,
        missing_groups: MissingGroups = "error",
        solver: str = "auto",
        accelerate: bool = True,
        time_limit: float = 60,
        num_threads: int | None = None,
        verbose: bool = False,
        solver_params: Mapping[str, Any] | None = None,
        gurobi_env: Any = None,
    ) -> None:
        self.depth = depth
        self._lambda = _lambda
        self.obj_mode = obj_mode
        self.objective = objective
        self.constraints = constraints
        self.tol = tol
        self.confidence = confidence
        self.pos_label = pos_label
        self.sensitive_columns = sensitive_columns
        self.missing_groups = missing_groups
        self.solver = solver
        self.accelerate = accelerate
        self.time_limit = time_limit
        self.num_threads = num_threads
        self.verbose = verbose
        self.solver_params = solver_params
        self.gurobi_env = gurobi_env


class BendersOCT(_StrongTree):
    """The optimal tree on binary features, by Benders' decomposition of `FlowOCT`'s model.

    It has the parameters and attributes of `FlowOCT`, less those for fairness: constraints tie
    the rows together, and the decomposition needs them apart.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> model = BendersOCT(depth=2).fit(X, y)
    >>> model.status_, model.objective_value_
    ('optimal', 4.0)
    """

    _formulation = BendersModel

    def __init__(
        self,
        *,
        depth: int = 2,
        _lambda: float = 0.0,
        obj_mode: str = "acc",
        solver: str = "auto",
        accelerate: bool = True,
        time_limit: float = 60,
        num_threads: int | None = None,
        verbose: bool = False,
        solver_params: Mapping[str, Any] | None = None,
        gurobi_env: Any = None,
    ) -> None:
        self.depth = depth
        self._lambda = _lambda
        self.obj_mode = obj_mode
        self.solver = solver
        self.accelerate = accelerate
        self.time_limit = time_limit
        self.num_threads = num_threads
        self.verbose = verbose
        self.solver_params = solver_params
        self.gurobi_env = gurobi_env

    def fit(self, X: Any, y: Any, weights: Any = None, *, sample_weight: Any = None) -> Self:
        """Find the best tree. The parameters are as in `FlowOCT.fit`."""
        return self.fit_prepared(self.prepare(X, y, weights=weights, sample_weight=sample_weight))

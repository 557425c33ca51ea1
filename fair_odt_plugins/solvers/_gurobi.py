"""Gurobi, with lazy constraints added in a callback."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

import numpy as np

from ..support import require
from ._model import (
    TIGHT_TOLERANCE,
    Cuts,
    LicenceError,
    Model,
    Settings,
    Solution,
    SolverError,
    Status,
)

if TYPE_CHECKING:
    import gurobipy as gp
else:
    gp = require("gurobipy", "gurobi")

GRB = gp.GRB

# The most variables, and the most constraints, that the licence bundled with gurobipy allows.
_BUNDLED_LICENCE_SIZE = 2000

_STATUSES: dict[int, Status] = {
    GRB.OPTIMAL: "optimal",
    GRB.TIME_LIMIT: "time_limit",
    GRB.MEM_LIMIT: "memory_limit",
    GRB.NODE_LIMIT: "node_limit",
    GRB.SOLUTION_LIMIT: "solution_limit",
}


def solve(model: Model, settings: Settings) -> Solution:
    """Solve `model`, and turn Gurobi's errors into `SolverError` or `LicenceError`."""
    try:
        with ExitStack() as stack:
            env = settings.gurobi_env or stack.enter_context(_quiet_environment())
            if max(model.matrix.shape) > _BUNDLED_LICENCE_SIZE:
                _check_licence_is_unlimited(env)
            gurobi = stack.enter_context(gp.Model(env=env))
            return _Solve(model, settings, gurobi).run()
    except gp.GurobiError as error:
        if error.errno == GRB.Error.SIZE_LIMIT_EXCEEDED:
            rows, variables = model.matrix.shape
            raise LicenceError(
                f"The model is too large for this Gurobi licence: it has {variables:,} variables "
                f"and {rows:,} constraints, and the licence that comes with gurobipy allows 2,000 "
                'of each. Use solver="highs", a smaller depth, or a full licence.'
            ) from error
        raise SolverError(f"Gurobi failed: {error}") from error


def _check_licence_is_unlimited(env: gp.Env) -> None:
    """Raise Gurobi's size error early, by solving an empty model that is just over the limit.

    Gurobi checks the size only once a model is loaded, and loading a large one is slow.
    """
    with gp.Model(env=env) as probe:
        probe.Params.OutputFlag = 0
        probe.addMVar(_BUNDLED_LICENCE_SIZE + 1)
        probe.optimize()


def _quiet_environment() -> gp.Env:
    try:
        return gp.Env(params={"OutputFlag": 0})
    except gp.GurobiError as error:
        raise LicenceError(
            f"Gurobi has no usable licence: {error}. Renew it (for the one that comes with "
            'gurobipy, run `pip install --upgrade gurobipy`), or use solver="highs".'
        ) from error


class _Solve:
    """One solve. `model` is our description of the program, and `gurobi` is Gurobi's copy."""

    def __init__(self, model: Model, settings: Settings, gurobi: gp.Model) -> None:
        self.model = model
        self.settings = settings
        self.gurobi = gurobi
        self.best_repaired: np.ndarray | None = None
        # A repaired solution is made in one callback, and handed to Gurobi at the next node.
        self.has_repair_to_submit = False
        self.lazy_cuts = 0
        self.error: BaseException | None = None

        self._set_parameters()
        kinds = np.where(model.integer, GRB.INTEGER, GRB.CONTINUOUS)
        self.x = gurobi.addMVar(len(kinds), model.lower, model.upper, model.objective, kinds)
        self.variables = self.x.tolist()
        gurobi.ModelSense = GRB.MAXIMIZE
        self._add_constraints()
        if settings.start is not None:
            self.x[: len(settings.start)].setAttr("Start", settings.start)

    def _set_parameters(self) -> None:
        settings = self.settings
        # The default relative gap would call a suboptimal solution optimal.
        parameters = {"OutputFlag": 0, "MIPGap": 0.0, "MIPGapAbs": settings.resolution}
        if settings.threads is not None:
            parameters["Threads"] = settings.threads
        if settings.precise:
            parameters |= {"IntFeasTol": TIGHT_TOLERANCE, "FeasibilityTol": TIGHT_TOLERANCE}
        for name, value in {**parameters, **settings.parameters}.items():
            try:
                setattr(self.gurobi.Params, name, value)
            except (AttributeError, TypeError, ValueError, gp.GurobiError) as error:
                message = f"Gurobi does not accept the parameter {name}={value!r}."
                raise ValueError(message) from error
        if settings.separate is not None:
            self.gurobi.Params.LazyConstraints = 1

    def _add_constraints(self) -> None:
        """Gurobi takes one sense for each row, so a row with two bounds is added twice."""
        model = self.model
        is_equality = model.row_lower == model.row_upper
        for sense, limit, selected in (
            (GRB.EQUAL, model.row_upper, is_equality),
            (GRB.LESS_EQUAL, model.row_upper, ~is_equality & np.isfinite(model.row_upper)),
            (GRB.GREATER_EQUAL, model.row_lower, ~is_equality & np.isfinite(model.row_lower)),
        ):
            if selected.any():
                self.gurobi.addMConstr(model.matrix[selected], self.x, sense, limit[selected])

    def run(self) -> Solution:
        gurobi = self.gurobi
        gurobi.Params.TimeLimit = min(self.settings.deadline.seconds_left, gurobi.Params.TimeLimit)
        gurobi.optimize(self._callback)
        if self.error is not None:
            raise self.error
        if gurobi.Status == GRB.INTERRUPTED:
            raise KeyboardInterrupt
        if gurobi.Status in (GRB.INFEASIBLE, GRB.INF_OR_UNBD):
            return Solution("gurobi", "infeasible", None, -np.inf, self.lazy_cuts)
        if gurobi.Status in (GRB.NUMERIC, GRB.UNBOUNDED):
            raise SolverError(f"Gurobi stopped with status {gurobi.Status}.")
        incumbent = np.asarray(self.x.X) if gurobi.SolCount else None
        best = max([incumbent, self.best_repaired], key=self.model.value)
        bound = _finite_or(getattr(gurobi, "ObjBound", np.inf), np.inf)
        status = _STATUSES.get(gurobi.Status, "solver_limit")
        return Solution("gurobi", status, best, bound, self.lazy_cuts)

    def _callback(self, gurobi: gp.Model, where: int) -> None:
        if self.error is not None:
            return
        try:
            if where == GRB.Callback.MIPSOL:
                self._check_candidate()
            elif where == GRB.Callback.MIPNODE:
                self._submit_repair()
            elif where == GRB.Callback.MIP:
                self._report_progress()
        except BaseException as error:  # Gurobi would swallow it, and call a wrong tree optimal.
            self.error = error
            gurobi.terminate()

    def _check_candidate(self) -> None:
        if self.settings.separate is None:
            return
        candidate = np.array(self.gurobi.cbGetSolution(self.variables))
        cuts = self.settings.separate(candidate)
        if cuts is None:
            return
        self._add_lazy_constraints(cuts)
        if self.model.value(cuts.repaired) > self.model.value(self.best_repaired):
            self.best_repaired = cuts.repaired
            self.has_repair_to_submit = True

    def _add_lazy_constraints(self, cuts: Cuts) -> None:
        matrix = cuts.matrix
        for row, upper in enumerate(cuts.upper.tolist()):
            entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
            variables = [self.variables[column] for column in matrix.indices[entries].tolist()]
            self.gurobi.cbLazy(gp.LinExpr(matrix.data[entries].tolist(), variables) <= upper)
        self.lazy_cuts += len(cuts.upper)

    def _submit_repair(self) -> None:
        if self.has_repair_to_submit and self.best_repaired is not None:
            self.has_repair_to_submit = False
            self.gurobi.cbSetSolution(self.variables, self.best_repaired.tolist())

    def _report_progress(self) -> None:
        if self.settings.report is None:
            return
        value = _finite_or(self.gurobi.cbGet(GRB.Callback.MIP_OBJBST), -np.inf)
        bound = _finite_or(self.gurobi.cbGet(GRB.Callback.MIP_OBJBND), np.inf)
        self.settings.report(max(value, self.model.value(self.best_repaired)), bound)


def _finite_or(number: float, default: float) -> float:
    """Gurobi writes "none yet" as 1e100, of either sign. Replace that with `default`."""
    return number if abs(number) < GRB.INFINITY else default

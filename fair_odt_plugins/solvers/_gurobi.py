"""Gurobi, with lazy constraints added in a callback."""

from contextlib import ExitStack
from typing import Any

import numpy as np

from ..support import require
from ._model import Cuts, LicenceError, Model, Settings, Solution, SolverError, Status

gp = require("gurobipy", "gurobi")
GRB = gp.GRB

_FREE_SIZE = 2000
_STATUSES: dict[int, Status] = {
    GRB.OPTIMAL: "optimal",
    GRB.TIME_LIMIT: "time_limit",
    GRB.MEM_LIMIT: "memory_limit",
    GRB.NODE_LIMIT: "node_limit",
    GRB.SOLUTION_LIMIT: "solution_limit",
}


def solve(model: Model, settings: Settings) -> Solution:
    try:
        with ExitStack() as stack:
            env = settings.gurobi_env or stack.enter_context(_quiet_environment())
            if max(model.matrix.shape) > _FREE_SIZE:
                _check_licence_is_unlimited(env)
            return _Solve(model, settings, stack.enter_context(gp.Model(env=env))).run()
    except gp.GurobiError as error:
        if error.errno == GRB.Error.SIZE_LIMIT_EXCEEDED:
            rows, variables = model.matrix.shape
            raise LicenceError(
                f"The model is too large for this Gurobi licence: it has {variables:,} variables "
                f"and {rows:,} constraints, and the licence that comes with gurobipy allows 2,000 "
                'of each. Use solver="highs", a smaller depth, or a full licence.'
            ) from error
        raise SolverError(f"Gurobi failed: {error}") from error


def _check_licence_is_unlimited(env: Any) -> None:
    """Gurobi refuses only once a model is loaded, which for a large one is slow. So try a stub."""
    with gp.Model(env=env) as probe:
        probe.Params.OutputFlag = 0
        probe.addMVar(_FREE_SIZE + 1)
        probe.optimize()


def _quiet_environment() -> Any:
    try:
        return gp.Env(params={"OutputFlag": 0})
    except gp.GurobiError as error:
        raise LicenceError(
            f"Gurobi has no usable licence: {error}. Renew it (for the one that comes with "
            'gurobipy, run `pip install --upgrade gurobipy`), or use solver="highs".'
        ) from error


class _Solve:
    def __init__(self, model: Model, settings: Settings, gurobi: Any) -> None:
        self.model, self.settings, self.gurobi = model, settings, gurobi
        self.repaired: np.ndarray | None = None
        self.unoffered = False
        self.lazy_cuts = 0
        self.error: BaseException | None = None
        self._set_parameters()
        kinds = np.where(model.integer, GRB.INTEGER, GRB.CONTINUOUS)
        self.x = gurobi.addMVar(len(kinds), model.lower, model.upper, model.objective, kinds)
        self.variables = self.x.tolist()
        gurobi.ModelSense = GRB.MAXIMIZE
        equal = model.row_lower == model.row_upper
        for sense, limit, wanted in (
            (GRB.EQUAL, model.row_upper, equal),
            (GRB.LESS_EQUAL, model.row_upper, ~equal & np.isfinite(model.row_upper)),
            (GRB.GREATER_EQUAL, model.row_lower, ~equal & np.isfinite(model.row_lower)),
        ):
            if wanted.any():
                gurobi.addMConstr(model.matrix[wanted], self.x, sense, limit[wanted])
        if settings.start is not None:
            self.x[: len(settings.start)].Start = settings.start

    def _set_parameters(self) -> None:
        settings = self.settings
        parameters = {"OutputFlag": 0, "MIPGap": 0.0, "MIPGapAbs": settings.resolution}
        if settings.threads is not None:
            parameters["Threads"] = settings.threads
        if settings.precise:
            parameters |= {"IntFeasTol": 1e-9, "FeasibilityTol": 1e-9}
        for name, value in {**parameters, **settings.parameters}.items():
            try:
                setattr(self.gurobi.Params, name, value)
            except (AttributeError, TypeError, ValueError, gp.GurobiError) as error:
                message = f"Gurobi does not accept the parameter {name}={value!r}."
                raise ValueError(message) from error
        if settings.separate is not None:
            self.gurobi.Params.LazyConstraints = 1

    def run(self) -> Solution:
        gurobi = self.gurobi
        gurobi.Params.TimeLimit = min(self.settings.seconds_left, gurobi.Params.TimeLimit)
        gurobi.optimize(self._callback)
        if self.error is not None:
            raise self.error
        if gurobi.Status == GRB.INTERRUPTED:
            raise KeyboardInterrupt
        if gurobi.Status in (GRB.INFEASIBLE, GRB.INF_OR_UNBD):
            return Solution("gurobi", "infeasible", None, -np.inf, self.lazy_cuts)
        if gurobi.Status in (GRB.NUMERIC, GRB.UNBOUNDED):
            raise SolverError(f"Gurobi stopped with status {gurobi.Status}.")
        best = max([self.x.X if gurobi.SolCount else None, self.repaired], key=self.model.value)
        bound = getattr(gurobi, "ObjBound", np.inf)
        status = _STATUSES.get(gurobi.Status, "solver_limit")
        return Solution("gurobi", status, best, _finite(bound), self.lazy_cuts)

    def _callback(self, gurobi: Any, where: int) -> None:
        try:
            if self.error is None:
                self._respond(gurobi, where)
        except BaseException as error:  # Gurobi would swallow it, and call a wrong tree optimal.
            self.error = error
            gurobi.terminate()

    def _respond(self, gurobi: Any, where: int) -> None:
        settings, codes = self.settings, GRB.Callback
        if where == codes.MIPSOL and settings.separate is not None:
            if (
                cuts := settings.separate(np.array(gurobi.cbGetSolution(self.variables)))
            ) is not None:
                self._add(cuts)
        elif where == codes.MIPNODE and self.unoffered:
            self.unoffered = False
            gurobi.cbSetSolution(self.variables, self.repaired)
        elif where == codes.MIP and settings.report is not None:
            value = max(-_finite(-gurobi.cbGet(codes.MIP_OBJBST)), self.model.value(self.repaired))
            settings.report(value, _finite(gurobi.cbGet(codes.MIP_OBJBND)))

    def _add(self, cuts: Cuts) -> None:
        matrix = cuts.matrix
        for row, upper in enumerate(cuts.upper.tolist()):
            entries = slice(*matrix.indptr[row : row + 2])
            variables = [self.variables[column] for column in matrix.indices[entries].tolist()]
            self.gurobi.cbLazy(gp.LinExpr(matrix.data[entries].tolist(), variables) <= upper)
        self.lazy_cuts += len(cuts.upper)
        if self.model.value(cuts.repaired) > self.model.value(self.repaired):
            self.repaired, self.unoffered = cuts.repaired, True


def _finite(bound: float) -> float:
    """Gurobi writes "no bound yet" as 1e100, of either sign."""
    return bound if abs(bound) < GRB.INFINITY else np.inf

"""HiGHS, with lazy constraints added between restarts.

Its callback for lazy constraints never fires. So a run is interrupted when an incumbent violates
one, the cuts are added as ordinary rows, and the next run starts from the best feasible solution.
"""

import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import highspy
import numpy as np
from scipy import sparse

from ..support import NO_DEADLINE, Deadline
from ._model import TIGHT_TOLERANCE, Cuts, Model, Settings, Solution, SolverError, Status

if TYPE_CHECKING:
    from highspy.highs import HighsCallbackEvent

_Status = highspy.HighsModelStatus
_LIMITS: dict[highspy.HighsModelStatus, Status] = {
    _Status.kTimeLimit: "time_limit",
    _Status.kInterrupt: "time_limit",
    _Status.kMemoryLimit: "memory_limit",
    _Status.kSolutionLimit: "solution_limit",
    _Status.kIterationLimit: "solver_limit",
    _Status.kObjectiveBound: "solver_limit",
    _Status.kObjectiveTarget: "solver_limit",
}
_INFEASIBLE = (_Status.kInfeasible, _Status.kUnboundedOrInfeasible)

# How long to wait for HiGHS to notice a stop. In presolve it can take far longer, and is then
# left to wind down in its thread.
_GRACE_SECONDS = 0.3

# How often the caller's thread checks the deadline and reports progress.
_POLL_SECONDS = 0.05


def solve(model: Model, settings: Settings) -> Solution:
    """Solve a linear program by the simplex method, or an integer one by branch and cut."""
    if not model.integer.any():
        return LinearProgram(model, settings.parameters).solve(settings.deadline)
    # HiGHS would apply its own limit afresh at every restart.
    seconds = settings.parameters.get("time_limit")
    if isinstance(seconds, int | float) and seconds < settings.deadline.seconds_left:
        settings = replace(settings, deadline=settings.deadline.moved_to(seconds))
    return _IntegerSolve(model, settings).run()


def _load(model: Model, options: Mapping[str, Any]) -> highspy.Highs:
    highs = highspy.Highs()
    for name, value in {"output_flag": False, **options}.items():
        if highs.setOptionValue(name, value) == highspy.HighsStatus.kError:
            raise ValueError(f"HiGHS does not accept the parameter {name}={value!r}.")
    columns = np.arange(len(model.objective), dtype=np.int32)
    highs.addVars(len(columns), model.lower, model.upper)
    highs.changeColsCost(len(columns), columns, model.objective)
    highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
    if model.integer.any():
        highs.changeColsIntegrality(len(columns), columns, model.integer.astype(np.uint8))
    _add_rows(highs, model.matrix, model.row_lower, model.row_upper)
    return highs


def _add_rows(
    highs: highspy.Highs, rows: sparse.csr_array, lower: np.ndarray, upper: np.ndarray
) -> None:
    starts = rows.indptr[:-1].astype(np.int32)
    indices = rows.indices.astype(np.int32)
    _check_accepted(highs.addRows(len(upper), lower, upper, rows.nnz, starts, indices, rows.data))


def _check_accepted(status: highspy.HighsStatus) -> None:
    if status == highspy.HighsStatus.kError:
        raise SolverError("HiGHS refused the model. Its weights may span too wide a range.")


def _failure(highs: highspy.Highs) -> SolverError:
    return SolverError(f"HiGHS stopped with: {highs.modelStatusToString(highs.getModelStatus())}.")


class LinearProgram:
    """A linear program that can be changed, and solved again from its last basis."""

    def __init__(self, model: Model, parameters: Mapping[str, Any] | None = None) -> None:
        # The simplex method is serial, and to start threads takes longer than a small solve.
        options = {"presolve": "off", "primal_feasibility_tolerance": TIGHT_TOLERANCE, "threads": 1}
        self._highs = _load(model, {**options, **(parameters or {})})

    def add_variables(self, objective: np.ndarray, columns: sparse.csc_array) -> None:
        """Add variables of 0 or more, with these coefficients in the rows."""
        count = len(objective)
        starts = columns.indptr[:-1].astype(np.int32)
        rows = columns.indices.astype(np.int32)
        lower = np.zeros(count)
        upper = np.full(count, np.inf)
        status = self._highs.addCols(
            count, objective, lower, upper, columns.nnz, starts, rows, columns.data
        )
        _check_accepted(status)

    def set_objective(self, variables: np.ndarray, objective: np.ndarray) -> None:
        self._highs.changeColsCost(len(variables), variables.astype(np.int32), objective)

    def set_upper(self, variables: np.ndarray, upper: np.ndarray) -> None:
        """For variables of 0 or more."""
        lower = np.zeros(len(variables))
        self._highs.changeColsBounds(len(variables), variables.astype(np.int32), lower, upper)

    def solve(self, deadline: Deadline = NO_DEADLINE) -> Solution:
        highs = self._highs
        # Its clock counts the earlier runs too.
        highs.setOptionValue("time_limit", highs.getRunTime() + deadline.seconds_left)
        highs.setOptionValue("solver", "simplex")
        # HiGHS refuses to run with another number of threads than its last solve had.
        highspy.Highs.resetThreadScheduler(True)
        try:
            highs.run()
            if highs.getModelStatus() == _Status.kUnknown:
                # At our tight tolerance, the simplex method can stall among nearly equal columns.
                highs.setOptionValue("solver", "ipm")
                highs.clearSolver()
                highs.run()
        finally:
            highspy.Highs.resetThreadScheduler(True)
        status = highs.getModelStatus()
        if status in _INFEASIBLE:
            return Solution("highs", "infeasible", None, -np.inf)
        if status == _Status.kTimeLimit:
            return Solution("highs", "time_limit", None, np.inf)
        if status != _Status.kOptimal:
            raise _failure(highs)
        solution = highs.getSolution()
        x = np.array(solution.col_value)
        duals = np.array(solution.row_dual)
        return Solution("highs", "optimal", x, highs.getObjectiveValue(), duals=duals)


class _IntegerSolve:
    """One integer solve, in a thread of its own.

    That keeps Ctrl-C and the deadline with the caller, and gives the solve its own HiGHS
    scheduler, whose thread count is otherwise fixed by the first solve in a thread.
    """

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model = model
        self.settings = settings
        self.best: np.ndarray | None = None
        self.bound = np.inf
        self.status: Status = "time_limit"
        self.pending_cuts: list[Cuts] = []
        self.lazy_cuts = 0
        self.error: Exception | None = None
        self.stop = threading.Event()
        self.done = threading.Event()

    def run(self) -> Solution:
        threading.Thread(target=self._work, name="highs").start()
        try:
            while not self.done.wait(_POLL_SECONDS) and self.settings.deadline.seconds_left:
                if self.settings.report is not None:
                    self.settings.report(self.model.value(self.best), self.bound)
        finally:
            self.stop.set()
            self.done.wait(_GRACE_SECONDS)
        if self.error is not None:
            raise self.error
        return Solution("highs", self.status, self.best, self.bound, self.lazy_cuts)

    def _work(self) -> None:
        try:
            self._restart_until_no_cut_is_violated()
        except Exception as error:  # Raised again by `run`, in the caller's thread.
            self.error = error
        finally:
            highspy.Highs.resetThreadScheduler(True)
            self.done.set()

    def _restart_until_no_cut_is_violated(self) -> None:
        settings = self.settings
        highs = _load(self.model, self._options())
        highs.cbMipImprovingSolution.subscribe(self._on_solution)
        highs.cbMipInterrupt.subscribe(self._on_poll)
        while self.error is None and not self.stop.is_set() and settings.deadline.seconds_left:
            start = settings.start if self.best is None else self.best
            if start is not None:
                highs.setSolution(len(start), np.arange(len(start), dtype=np.int32), start)
            highs.setOptionValue("time_limit", settings.deadline.seconds_left)
            highs.run()
            final_status = self._read_result(highs)
            if final_status is not None:
                self.status = final_status
                return
            self._add_pending_cuts(highs)

    def _options(self) -> dict[str, object]:
        settings = self.settings
        options = {
            # The default relative gap would call a suboptimal solution optimal.
            "mip_rel_gap": 0.0,
            "mip_abs_gap": settings.resolution,
            "threads": settings.threads or 0,
        }
        if settings.precise:
            options["mip_feasibility_tolerance"] = TIGHT_TOLERANCE
        return {**options, **settings.parameters}

    def _read_result(self, highs: highspy.Highs) -> Status | None:
        """Take in a run's solution and bound. Return the final status, or None to run again."""
        status = highs.getModelStatus()
        if status in _INFEASIBLE:
            self.bound = -np.inf
            return "infeasible"
        if status != _Status.kOptimal and status not in _LIMITS:
            raise _failure(highs)

        info = highs.getInfo()
        self._tighten_bound(info.mip_dual_bound)
        if info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible:
            is_feasible = self._consider(np.array(highs.getSolution().col_value))
            if is_feasible and status == _Status.kOptimal:
                return "optimal"
        if self.model.value(self.best) >= self.bound - self.settings.resolution:
            return "optimal"
        if self.pending_cuts:
            return None
        if info.mip_node_count >= highs.getOptions().mip_max_nodes:
            return "node_limit"
        return _LIMITS.get(status, "solver_limit")

    def _add_pending_cuts(self, highs: highspy.Highs) -> None:
        for cuts in self.pending_cuts:
            _add_rows(highs, cuts.matrix, np.full(len(cuts.upper), -np.inf), cuts.upper)
            self.lazy_cuts += len(cuts.upper)
        self.pending_cuts.clear()

    def _tighten_bound(self, bound: float) -> None:
        if np.isfinite(bound):
            self.bound = min(self.bound, bound)

    def _consider(self, x: np.ndarray) -> bool:
        """Keep `x`, or its repair, if it is the best so far. True if it violates no cut."""
        cuts = None if self.settings.separate is None else self.settings.separate(x)
        feasible = x if cuts is None else cuts.repaired
        if self.model.value(feasible) > self.model.value(self.best):
            self.best = feasible
        if cuts is not None:
            self.pending_cuts.append(cuts)
        return cuts is None

    def _on_solution(self, event: "HighsCallbackEvent") -> None:
        try:
            self._consider(np.array(event.data_out.mip_solution))
        except Exception as error:  # HiGHS would swallow it.
            self.error = error

    def _on_poll(self, event: "HighsCallbackEvent") -> None:
        self._tighten_bound(event.data_out.mip_dual_bound)
        assert event.data_in is not None
        # Always assigned, because the flag would otherwise persist into the next run.
        event.data_in.user_interrupt = bool(self.pending_cuts or self.error or self.stop.is_set())

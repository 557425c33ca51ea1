"""FlowOCT: each row is a unit of flow from the root to a sink."""

import numpy as np
from scipy import sparse

from ...solvers import Cuts
from .._progress import Progress
from .._task import Task
from ._structure import TreeModel, children

# With `closest`, the cost of violating the constraints. It is large, so that the solver's absolute
# gap is a tiny difference in rates.
_VIOLATION_COST = 1e4

# Rates lie between 0 and 1, so no bound is violated by as much as this.
_MOST_VIOLATION = 2

# About how many coefficients a unit has at each node, besides one for each test.
_OTHER_COEFFICIENTS = 16


class FlowModel(TreeModel):
    """The flow formulation. For each unit of flow i and each node n::

        inflow[n, i] = inflow[yes child, i] + inflow[no child, i] + sum(to_sink[n, i])
        inflow[yes child, i] <= sum(branches[n, t] for tests t that i passes)
        inflow[no child, i]  <= sum(branches[n, t] for tests t that i fails)
        to_sink[n, i, k]     <= predicts[n, k]

    Without fairness constraints, a unit is a pattern with one of its true classes, and has a sink
    for that class only. The total flow is then the number of correct rows. Constraints also need to
    know where the wrong rows go. Then a unit is a pattern, it must flow, and it has a sink for each
    class.

    With `closest`, the constraints may be violated, at a cost in the objective.
    """

    def __init__(self, task: Task, progress: Progress, *, closest: bool = False) -> None:
        self.closest = closest
        super().__init__(task, progress)

    @classmethod
    def count_coefficients(cls, task: Task) -> int:
        n_units = len(task.gain) if task.problem else int(np.count_nonzero(task.gain))
        n_tests = task.answers.shape[1]
        return (n_units + task.depth) * 2**task.depth * (n_tests + _OTHER_COEFFICIENTS)

    def add_routing(self) -> None:
        task = self.task
        least_inflow = np.zeros((self.n_nodes, 1))
        if task.problem is None:
            pattern, label = np.nonzero(task.gain)
            sink_classes = label[:, None]
        else:
            pattern = np.arange(len(task.gain))
            sink_classes = np.tile([0, 1], (len(pattern), 1))
            least_inflow[0] = 1  # Every unit enters the root.

        inflow = self.builder.add_variables((self.n_nodes, len(pattern)), lower=least_inflow)
        gain = task.gain[pattern[:, None], sink_classes]
        to_sink = self.builder.add_variables(
            (self.n_nodes, *sink_classes.shape), objective=gain * self.scale
        )
        self._add_flow_constraints(task.answers[pattern], sink_classes, inflow, to_sink)
        if task.problem is not None:
            self._add_fairness_constraints(to_sink)

    def _add_flow_constraints(
        self, answers: np.ndarray, sink_classes: np.ndarray, inflow: np.ndarray, to_sink: np.ndarray
    ) -> None:
        builder = self.builder
        passed = sparse.csr_array(answers)
        failed = sparse.csr_array(~answers)
        for node in range(self.n_nodes):
            self.progress.check()
            outflows = [builder.pick(to_sink[node])]
            if node < self.n_inner:
                for child, tests in zip(children(node), (passed, failed), strict=True):
                    to_child = builder.pick(inflow[child])
                    builder.add_rows(to_child, -self.branches_on(tests, node), upper=0)
                    outflows.append(to_child)
            builder.add_rows(builder.pick(inflow[node], -1), *outflows, lower=0, upper=0)
            minus_predicts = builder.pick(self.predicts[node][sink_classes].ravel(), -1)
            builder.add_rows(builder.pick(to_sink[node].ravel()), minus_predicts, upper=0)

    def _add_fairness_constraints(self, to_sink: np.ndarray) -> None:
        """A pattern is accepted if it flows to the favourable sink, so rates are linear in flow."""
        problem = self.task.problem
        assert problem is not None and self.task.cells is not None
        accepts = self.builder.pick(to_sink[:, :, problem.labels.positive].T)
        shares = problem.share_matrix(self.task.cells.T @ accepts)
        violation = None
        if self.closest:
            (violation,) = self.builder.add_variables(
                1, objective=-_VIOLATION_COST, upper=_MOST_VIOLATION
            )
        problem.constrain(self.builder, shares, overrun=violation)

    @property
    def is_lazy(self) -> bool:
        return self.task.problem is not None and not self.closest

    def separate(self, x: np.ndarray) -> Cuts | None:
        """A no-good cut for a tree that meets the constraints only within the solver's tolerance.

        It says that the tree's variables cannot all be 1 at once.
        """
        plan = self.decode(x)
        if self.task.is_fair(plan):
            return None
        variables = self.variables_of(plan)
        return Cuts(self.builder.pick([variables]), np.array([len(variables) - 1.0]))

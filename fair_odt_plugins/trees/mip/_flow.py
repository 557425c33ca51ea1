"""FlowOCT: each row is a unit of flow from the root to a sink."""

import numpy as np
from scipy import sparse

from ...solvers import Cuts
from .._clock import Clock
from .._task import Task
from ._structure import TreeModel


class FlowModel(TreeModel):
    """Flow may follow only the edges that its answers open, and leave only at a leaf.

    Without constraints, a unit is a pattern with a class, and it can leave only at a leaf of that
    class, so the flow is the number of correct rows. Constraints also need to know where the
    wrong rows go. Then every pattern must flow, to a sink for each class.

    With `closest`, the objective is instead to miss the constraints by as little as possible.
    """

    def __init__(self, task: Task, clock: Clock, *, closest: bool = False) -> None:
        self.closest = closest
        super().__init__(task, clock)

    @classmethod
    def count_coefficients(cls, task: Task) -> int:
        units = len(task.gain) if task.problem else int(np.count_nonzero(task.gain))
        return (units + task.depth) * 2**task.depth * (task.answers.shape[1] + 16)

    def add_routing(self) -> None:
        task, builder, pick = self.task, self.builder, self.builder.pick
        if task.problem is None:
            pattern, label = np.nonzero(task.gain)
            exits = label[:, None]
        else:
            pattern = np.arange(len(task.gain))
            exits = np.tile([0, 1], (len(pattern), 1))
        must_flow = (np.arange(self.n_nodes) == 0)[:, None] * (task.problem is not None)
        enters = builder.add_variables((self.n_nodes, len(pattern)), lower=must_flow)
        leaves = builder.add_variables(
            (self.n_nodes, *exits.shape), objective=task.gain[pattern[:, None], exits] * self.scale
        )
        opens = sparse.csr_array(task.answers[pattern]), sparse.csr_array(~task.answers[pattern])
        for node in range(self.n_nodes):
            self.clock.check()
            onward = [pick(leaves[node])]
            if node < self.n_inner:
                for child, marks in zip((2 * node + 1, 2 * node + 2), opens, strict=True):
                    onward.append(pick(enters[child]))
                    builder.add_rows(onward[-1], -self.at_node(marks, node), upper=0)
            builder.add_rows(pick(enters[node], -1), *onward, lower=0, upper=0)
            allowed = pick(self.predicts[node][exits].ravel(), -1)
            builder.add_rows(pick(leaves[node].ravel()), allowed, upper=0)

        if task.problem is not None and task.cells is not None:
            accepts = pick(leaves[:, :, task.problem.labels.positive].T)
            shares = task.problem.share_matrix(task.cells.T @ accepts)
            overrun = builder.add_variables(1, objective=-1e4, upper=2)[0] if self.closest else None
            task.problem.constrain(builder, shares, overrun=overrun)

    @property
    def is_lazy(self) -> bool:
        return self.task.problem is not None and not self.closest

    def separate(self, x: np.ndarray) -> Cuts | None:
        """Rule out a tree that meets the constraints only within the solver's tolerance."""
        plan = self.decode(x)
        if self.task.is_fair(plan):
            return None
        chosen = self.chosen(plan)
        return Cuts(self.builder.pick([chosen]), np.array([len(chosen) - 1.0]))

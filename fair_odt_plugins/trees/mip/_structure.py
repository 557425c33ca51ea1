"""The variables that describe a tree, which both formulations share."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse

from ...solvers import Cuts, Model, ModelBuilder
from .._clock import Clock
from .._plan import Branch, Plan
from .._task import Task

# Solvers' tolerances are absolute, so a larger total gain is scaled down to this.
_LARGEST_TOTAL = 1e6


class TreeModel(ABC):
    """A full binary tree in which node n has the children 2n + 1 ("yes") and 2n + 2 ("no").

    `branches[n, test]` says that node n asks that test, and `predicts[n, class]` that it is a leaf
    of that class. Any node may be a leaf, and those below it are then unused.
    """

    def __init__(self, task: Task, clock: Clock) -> None:
        self.task, self.clock = task, clock
        self.scale = min(1.0, _LARGEST_TOTAL / max(1.0, task.gain.sum()))
        self.builder = builder = ModelBuilder()
        self.n_inner, self.n_nodes = 2**task.depth - 1, 2 ** (task.depth + 1) - 1
        self.branches = builder.add_variables(
            (self.n_inner, task.answers.shape[1]),
            objective=-task.penalty * self.scale,
            integer=True,
        )
        self.predicts = builder.add_variables((self.n_nodes, task.gain.shape[1]), integer=True)
        # On the way to each node, exactly one thing happens: it branches, or it or an ancestor
        # predicts.
        for level in range(task.depth + 1):
            nodes = np.arange(2**level - 1, 2 ** (level + 1) - 1)
            parts = [
                builder.pick(self.predicts[((nodes + 1) >> up) - 1]) for up in range(level + 1)
            ]
            if level < task.depth:
                parts.append(builder.pick(self.branches[nodes]))
            builder.add_rows(*parts, lower=1, upper=1)
        self.add_routing()

    @classmethod
    @abstractmethod
    def count_coefficients(cls, task: Task) -> int:
        """About how many non-zero coefficients the model would have."""

    @abstractmethod
    def add_routing(self) -> None:
        """Add the variables and rows that say which patterns the tree gets right."""

    @abstractmethod
    def separate(self, x: np.ndarray) -> Cuts | None:
        """The lazy constraints that an integer solution breaks."""

    @property
    def is_lazy(self) -> bool:
        return True

    def build(self, root_bounds: np.ndarray | None = None, bound: float = np.inf) -> Model:
        """The model; with `root_bounds`, also one cut on its objective.

        Once the root's test is fixed, the tree cannot score more than the best two subtrees below
        that test. The root does exactly one thing, so a single row says this for every test.
        """
        if root_bounds is not None and self.n_inner:
            row = self.builder.objective
            row[self.branches[0]] -= np.minimum(root_bounds, bound) * self.scale
            row[self.predicts[0]] -= np.minimum(self.task.gain.sum(axis=0), bound) * self.scale
            # Tolerances must not make the very tree that reaches the bound look infeasible.
            slack = self.task.resolution * self.scale / 4
            self.builder.add_rows(sparse.csr_array(row[None]), upper=slack)
        return self.builder.build()

    def decode(self, x: np.ndarray, node: int = 0) -> Plan:
        predicts = x[self.predicts[node]]
        if node >= self.n_inner or predicts.sum() > 0.5:
            return int(predicts.argmax())
        test = int(x[self.branches[node]].argmax())
        return Branch(test, self.decode(x, 2 * node + 1), self.decode(x, 2 * node + 2))

    def chosen(self, plan: Plan, node: int = 0) -> list[int]:
        """The tree variables that are 1 in a plan."""
        if not isinstance(plan, Branch):
            return [self.predicts[node, plan]]
        below = self.chosen(plan.yes, 2 * node + 1) + self.chosen(plan.no, 2 * node + 2)
        return [self.branches[node, plan.test], *below]

    def encode(self, plan: Plan) -> np.ndarray:
        """A plan as the leading variables of a solution."""
        x = np.zeros(self.branches.size + self.predicts.size)
        x[self.chosen(plan)] = 1
        return x

    def at_node(self, marks: sparse.csr_array, node: int | np.ndarray) -> sparse.csr_array:
        """For each row of `marks`, the sum of a node's branch variables over the marked tests."""
        first = np.broadcast_to(self.branches[node, 0], marks.shape[0])
        columns = marks.indices + np.repeat(first, np.diff(marks.indptr))
        shape = (marks.shape[0], self.builder.n_variables)
        return sparse.csr_array((np.ones(marks.nnz), columns, marks.indptr), shape=shape)

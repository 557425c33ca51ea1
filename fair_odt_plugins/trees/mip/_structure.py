"""The variables that describe a tree, which both formulations share."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse

from ...solvers import Cuts, Model, ModelBuilder
from .._plan import Branch, Plan
from .._progress import Progress
from .._task import Task

# Solvers' tolerances are absolute, so a larger total gain is scaled down to this.
_LARGEST_TOTAL = 1e6


def children(node: int) -> tuple[int, int]:
    """The "yes" child and the "no" child of a node. The root is node 0."""
    return 2 * node + 1, 2 * node + 2


class TreeModel(ABC):
    """A full binary tree, with its nodes numbered breadth first, as binary variables.

    ``branches[n, test]`` is 1 if node n splits on that test, and ``predicts[n, class]`` is 1 if it
    is a leaf of that class. Any node may be a leaf, and those below it are then unused.

    The objective is the task's, times `scale`. Each split costs the task's penalty, and a subclass
    adds the gain of the rows that are classified correctly.

    References
    ----------
    Aghaei, Gómez and Vayanos, "Strong optimal classification trees", arXiv:2103.15965.
    """

    def __init__(self, task: Task, progress: Progress) -> None:
        self.task = task
        self.progress = progress
        self.scale = min(1.0, _LARGEST_TOTAL / max(1.0, task.gain.sum()))
        self.n_inner = 2**task.depth - 1
        self.n_nodes = 2 ** (task.depth + 1) - 1
        n_tests = task.answers.shape[1]
        n_classes = task.gain.shape[1]

        self.builder = ModelBuilder()
        self.branches = self.builder.add_variables(
            (self.n_inner, n_tests), objective=-task.penalty * self.scale, integer=True
        )
        self.predicts = self.builder.add_variables((self.n_nodes, n_classes), integer=True)
        self._add_structure()
        self.add_routing()

    def _add_structure(self) -> None:
        """Each node splits, or is a leaf, or lies below a leaf.

        For every node n::

            sum(branches[n]) + sum(predicts[m] for m in n and its ancestors) = 1
        """
        builder = self.builder
        for level in range(self.task.depth + 1):
            nodes = np.arange(2**level - 1, 2 ** (level + 1) - 1)
            terms = []
            ancestors = nodes
            for _ in range(level + 1):
                terms.append(builder.pick(self.predicts[ancestors]))
                ancestors = (ancestors - 1) // 2
            if level < self.task.depth:
                terms.append(builder.pick(self.branches[nodes]))
            builder.add_rows(*terms, lower=1, upper=1)

    @classmethod
    @abstractmethod
    def count_coefficients(cls, task: Task) -> int:
        """About how many non-zero coefficients the model would have."""

    @abstractmethod
    def add_routing(self) -> None:
        """Add the variables and constraints that say which patterns the tree gets right."""

    @abstractmethod
    def separate(self, x: np.ndarray) -> Cuts | None:
        """The lazy constraints that an integer solution violates."""

    @property
    def is_lazy(self) -> bool:
        """Whether the solver must pass its integer solutions to `separate`."""
        return True

    def add_subtree_bound_cut(self, root_bounds: np.ndarray | None, bound: float) -> None:
        """Bound the objective by what the exact search has proved.

        No tree is worth more than `bound`, and none that splits first on test t is worth more than
        ``root_bounds[t]``. The root does exactly one thing, so one constraint covers every case::

            objective <= sum over t of root_bounds[t] * branches[0, t]
                       + sum over k of (the gain of a single leaf of class k) * predicts[0, k]
        """
        if not self.n_inner:
            return
        split_bounds = bound if root_bounds is None else np.minimum(root_bounds, bound)
        leaf_bounds = np.minimum(self.task.gain.sum(axis=0), bound)
        row = self.builder.objective
        row[self.branches[0]] -= split_bounds * self.scale
        row[self.predicts[0]] -= leaf_bounds * self.scale
        # Tolerances must not make the very tree that reaches the bound look infeasible.
        slack = self.task.resolution * self.scale / 4
        self.builder.add_rows(sparse.csr_array(row[None]), upper=slack)

    def build(self) -> Model:
        return self.builder.build()

    def decode(self, x: np.ndarray, node: int = 0) -> Plan:
        """The subtree at `node` in an integer solution."""
        predicts = x[self.predicts[node]]
        if node >= self.n_inner or predicts.sum() > 0.5:
            return int(predicts.argmax())
        test = int(x[self.branches[node]].argmax())
        yes, no = children(node)
        return Branch(test, self.decode(x, yes), self.decode(x, no))

    def variables_of(self, plan: Plan, node: int = 0) -> list[int]:
        """The variables that are 1 when `plan` is the subtree at `node`."""
        if not isinstance(plan, Branch):
            return [self.predicts[node, plan]]
        yes, no = children(node)
        below = self.variables_of(plan.yes, yes) + self.variables_of(plan.no, no)
        return [self.branches[node, plan.test], *below]

    def encode(self, plan: Plan) -> np.ndarray:
        """A plan as the values of the first variables of a solution."""
        x = np.zeros(self.branches.size + self.predicts.size)
        x[self.variables_of(plan)] = 1
        return x

    def branches_on(self, tests: sparse.csr_array, node: int | np.ndarray) -> sparse.csr_array:
        """Expressions that are 1 if a node splits on any test in a set.

        Row i is the sum of ``branches[node[i], t]`` over the tests t that ``tests[i]`` marks.
        """
        n_rows = tests.shape[0]
        first_variable = np.broadcast_to(self.branches[node, 0], n_rows)
        columns = tests.indices + np.repeat(first_variable, np.diff(tests.indptr))
        shape = (n_rows, self.builder.n_variables)
        return sparse.csr_array((np.ones(tests.nnz), columns, tests.indptr), shape=shape)

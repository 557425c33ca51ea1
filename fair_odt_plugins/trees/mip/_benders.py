"""BendersOCT: the Benders decomposition of FlowOCT, in which minimum cuts replace the flows."""

import numpy as np
from scipy import sparse

from ...solvers import Cuts
from .._plan import Plan, decide
from .._task import Task
from ._structure import TreeModel

# The model starts tiny, and grows by a cut for each misclassified row of each tree that the solver
# tries. Its size is estimated after this many trees.
_ROUNDS_OF_CUTS = 10

# A solver's value below this is zero, up to its feasibility tolerance.
_ZERO = 1e-6


class BendersModel(TreeModel):
    """The master problem. An *example* is a pattern together with one of its true classes.

    ``correct[i]``, between 0 and 1, claims that example i is classified correctly, and earns its
    gain. Nothing ties the claims to the tree but the cuts that `separate` returns.
    """

    @classmethod
    def count_coefficients(cls, task: Task) -> int:
        n_tests = task.answers.shape[1]
        n_classes = task.gain.shape[1]
        n_examples = int(np.count_nonzero(task.gain))
        in_structure = 2 ** (task.depth + 1) * (n_tests + n_classes * task.depth)
        # A cut has about half of the tests at each node of a path.
        in_cuts = _ROUNDS_OF_CUTS * n_examples * task.depth * n_tests // 2
        return in_structure + in_cuts

    def add_routing(self) -> None:
        self.pattern, self.label = np.nonzero(self.task.gain)
        gain = self.task.gain[self.pattern, self.label]
        self.correct = self.builder.add_variables(len(gain), objective=gain * self.scale)

    def encode(self, plan: Plan) -> np.ndarray:
        is_correct = decide(plan, self.task.answers)[self.pattern] == self.label
        return np.concatenate([super().encode(plan), is_correct])

    def separate(self, x: np.ndarray) -> Cuts | None:
        """A minimum cut for each example that is claimed to be correct, but is misclassified.

        The source side of the cut is the example's path in the tree. For the example to become
        correct, some node on that path must predict its class, or send it another way::

            correct[i] <= sum over nodes n on the path of
                          predicts[n, class of i] + sum(branches[n, t] for tests t that divert i)

        At the leaf that ends the path, every test diverts it.
        """
        repaired = self.encode(self.decode(x))
        wrong = np.flatnonzero((x[self.correct] > _ZERO) & (repaired[self.correct] == 0))
        if not len(wrong):
            return None
        answers = self.task.answers[self.pattern[wrong]]
        label = self.label[wrong]
        pick = self.builder.pick

        # All the examples walk down together. One that has passed its leaf is no longer `on_path`.
        cuts = pick(self.correct[wrong])
        node = np.zeros(len(wrong), dtype=np.intp)
        on_path = np.ones(len(wrong), dtype=bool)
        for _ in range(self.task.depth):
            cuts = cuts - pick(self.predicts[node, label], on_path)
            splits_on = repaired[self.branches[node]]
            goes_on = on_path & splits_on.any(axis=1)
            passes = answers[np.arange(len(wrong)), splits_on.argmax(axis=1)]
            diverts = (answers != passes[:, None]) | ~goes_on[:, None]
            cuts = cuts - self.branches_on(sparse.csr_array(diverts & on_path[:, None]), node)
            node = np.where(passes, 2 * node + 1, 2 * node + 2)
            on_path = goes_on
        cuts = cuts - pick(self.predicts[node, label], on_path)
        return Cuts(cuts, np.zeros(len(wrong)), repaired=repaired)

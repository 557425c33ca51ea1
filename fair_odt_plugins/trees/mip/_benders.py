"""BendersOCT: one variable a row in place of its flow, held down by minimum cuts."""

import numpy as np
from scipy import sparse

from ...solvers import Cuts
from .._plan import Plan, decide
from .._task import Task
from ._structure import TreeModel

# The model starts tiny, and grows by a cut for each wrong row of each tree that it tries.
_ROUNDS_OF_CUTS = 10


class BendersModel(TreeModel):
    """`correct[i]` claims that unit i, a pattern with a class, is classified correctly."""

    @classmethod
    def count_coefficients(cls, task: Task) -> int:
        width = task.answers.shape[1] + task.gain.shape[1] * task.depth
        cuts = _ROUNDS_OF_CUTS * int(np.count_nonzero(task.gain)) * task.depth
        return 2 * 2**task.depth * width + cuts * task.answers.shape[1] // 2

    def add_routing(self) -> None:
        self.pattern, self.label = np.nonzero(self.task.gain)
        gain = self.task.gain[self.pattern, self.label]
        self.correct = self.builder.add_variables(len(gain), objective=gain * self.scale)

    def encode(self, plan: Plan) -> np.ndarray:
        right = decide(plan, self.task.answers)[self.pattern] == self.label
        return np.concatenate([super().encode(plan), right])

    def separate(self, x: np.ndarray) -> Cuts | None:
        """A minimum cut for each unit that is claimed but wrong.

        The cut's source side is the unit's path. To become right, some node on the path must
        predict its class or send it another way, and at the path's end every way is another way.
        """
        tree = self.encode(self.decode(x))
        claimed = np.flatnonzero((x[self.correct] > 1e-6) & (tree[self.correct] == 0))
        if not len(claimed):
            return None
        answers, label = self.task.answers[self.pattern[claimed]], self.label[claimed]
        pick = self.builder.pick
        rows = pick(self.correct[claimed])
        node, on_path = np.zeros(len(claimed), dtype=np.intp), np.ones(len(claimed), dtype=bool)
        for _ in range(self.task.depth):
            rows = rows - pick(self.predicts[node, label], on_path)
            asked = tree[self.branches[node]]
            goes_on = on_path & asked.any(axis=1)
            passes = answers[np.arange(len(claimed)), asked.argmax(axis=1)]
            diverts = ((answers != passes[:, None]) | ~goes_on[:, None]) & on_path[:, None]
            rows = rows - self.at_node(sparse.csr_array(diverts), node)
            node, on_path = 2 * node + 2 - passes, goes_on
        rows = rows - pick(self.predicts[node, label], on_path)
        return Cuts(rows, np.zeros(len(claimed)), repaired=tree)

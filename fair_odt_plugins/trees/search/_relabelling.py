"""Make a tree feasible by changing the classes of its leaves."""

import numpy as np
from scipy import sparse

from .._plan import Plan, leaf_members, relabel
from .._task import Task

# Every labelling of this many leaves is tried: 1,024 of them.
_MOST_FREE_LEAVES = 10


def best_relabelling(task: Task, plan: Plan) -> Plan | None:
    """The best feasible tree with these splits, trying every labelling of the smallest leaves."""
    assert task.problem is not None and task.cells is not None
    labels, members = zip(*leaf_members(plan, task.answers), strict=True)
    sizes = np.array([len(rows) for rows in members])
    in_leaf = sparse.csr_array(
        (np.ones(sizes.sum()), np.concatenate(members), np.append(0, sizes.cumsum()))
    )

    # Labelling i gives the free leaves the binary digits of i, and leaves the others as they are.
    free = np.argsort(sizes, kind="stable")[:_MOST_FREE_LEAVES]
    labellings = np.tile(labels, (2 ** len(free), 1))
    labellings[:, free] = (np.arange(len(labellings))[:, None] >> np.arange(len(free))) & 1

    if task.floor is not None:
        is_below_floor = in_leaf @ task.floor.surplus < 0
        keeps_floor = (labellings[:, is_below_floor] != task.floor.label).all(axis=1)
        labellings = labellings[keeps_floor]
    leaf_cells = (in_leaf @ task.cells).toarray()
    accepted = (labellings == task.problem.labels.positive) @ leaf_cells
    is_fair = task.problem.is_met(accepted.reshape(-1, *task.problem.weight.shape))
    labellings = labellings[is_fair]
    if not len(labellings):
        return None

    leaf_gain = in_leaf @ task.gain
    gains = labellings @ (leaf_gain[:, 1] - leaf_gain[:, 0])
    return relabel(plan, iter(labellings[gains.argmax()].tolist()))

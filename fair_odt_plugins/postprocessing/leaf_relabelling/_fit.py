"""Fitting leaf relabelling."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...problem import Problem, Rows, share
from ...support import Deadline, listing
from ...trees import Tree
from .._guided import block_probabilities, expected_cells
from .._time_limit import warn_of_time_limit
from ._bundles import bundle_leaves
from ._exact import exact_flips, guided_flips
from ._flips import Flips
from ._greedy import greedy_flips
from ._rule import LeafRelabelRule, Status


class LeafCounts(NamedTuple):
    """A tree, and the node number of each given row's `leaf`."""

    tree: Tree
    leaf: np.ndarray

    def cells(self, rows: Rows) -> sparse.csr_array:
        """The rows' weight in each node and cell."""
        weight = np.ones(len(rows.block)) if rows.weight is None else rows.weight
        shape = (len(self.tree.splits), 2 * len(rows.blocks))
        return sparse.csr_array((weight, (rows.kept(self.leaf), rows.cell)), shape=shape)

    def costs(self, rows: Rows) -> np.ndarray:
        """What the negatives, and the positives, of each node count for in the objective."""
        key = 2 * rows.kept(self.leaf) + rows.positive
        return np.bincount(key, rows.weighted_cost, 2 * len(self.tree.splits)).reshape(-1, 2)


def fit_leaf_relabelling(
    problem: Problem,
    leaves: LeafCounts,
    rows: Rows,
    guide: Rows | None,
    *,
    is_greedy: bool,
    deadline: Deadline,
) -> LeafRelabelRule:
    """Flip leaves of the tree until the problem's constraints hold on the `rows`.

    With a `guide`, its groups say which flips narrow a gap. Without one, those of the rows do.
    """
    tree = leaves.tree
    accepts = _accepting_nodes(tree, problem)
    flips = Flips(problem, leaves.cells(rows), leaves.costs(rows), accepts)
    every_row = rows if guide is None else rows.joined(guide)
    size = leaves.cells(every_row).sum(axis=1)
    members = bundle_leaves(tree, accepts, size, len(every_row.positions))
    bundled = flips.bundled(members)

    status: Status
    finished = True
    optimality_gap = None
    if is_greedy:
        status = "greedy"
        chosen = greedy_flips(bundled, deadline)
    elif guide is None:
        status = "optimal"
        chosen, finished, optimality_gap = exact_flips(bundled, deadline)
    else:
        status = "guided"
        expected = _expected(bundled, members, leaves, rows, guide)
        chosen, finished, optimality_gap = guided_flips(bundled, expected, deadline)
    if not finished:
        assert optimality_gap is not None
        status = "time_limit"
        warn_of_time_limit("Leaf relabelling", optimality_gap)

    flipped = members[chosen].indices
    n_bundles = members.shape[0]
    return LeafRelabelRule(
        _relabelled(tree, flips, flipped, leaves.cells(rows)),
        flipped=tuple(flipped.tolist()),
        accuracy_changes=tuple(flips.accuracy_changes(flipped).tolist()),
        gap_changes=tuple(flips.gap_changes(flipped).tolist()),
        status=status,
        optimality_gap=optimality_gap,
        bundles=n_bundles if members.nnz > n_bundles else None,
    )


def _expected(
    bundled: Flips, members: sparse.csr_array, leaves: LeafCounts, rows: Rows, guide: Rows
) -> Flips:
    """The bundles with the groups that the guide predicts, and with the labels of all the rows."""
    n_bundles = members.shape[0]
    bundle = (np.arange(n_bundles) @ members).astype(int)[leaves.leaf]
    kind, table = block_probabilities(bundle, rows, guide)
    cells = expected_cells(rows.kept(bundle), n_bundles, rows, kind, table)
    costs = bundled.costs + members @ leaves.costs(guide)
    costs *= share(bundled.costs.sum(axis=0), costs.sum(axis=0))
    return replace(bundled, cells=sparse.csr_array(cells), costs=costs)


def _accepting_nodes(tree: Tree, problem: Problem) -> np.ndarray:
    """Whether each node's decision is the favourable label."""
    labels = problem.labels
    foreign = [label for label in tree.classes if label not in labels.classes]
    if foreign:
        raise ValueError(
            f"The tree predicts {listing(foreign)}, but y holds {listing(labels.classes)}."
        )
    is_favourable = np.array([label == labels.pos_label for label in tree.classes])
    return is_favourable[tree.label]


def _relabelled(tree: Tree, flips: Flips, flipped: np.ndarray, cells: sparse.csr_array) -> Tree:
    """The tree with its new decisions, and its figures, and its counts from these `cells`."""
    problem = flips.problem
    labels = problem.labels
    accepts = flips.accepts.copy()
    accepts[flipped] ^= True
    by_label = cells @ np.tile(np.eye(2), (len(problem.blocks), 1))
    by_class = by_label if labels.positive == 1 else by_label[:, ::-1]
    return replace(
        tree,
        classes=labels.classes,
        label=np.where(accepts, labels.positive, 1 - labels.positive),
        counts=tree.sum_upward(by_class),
        fairness=problem.outcome(flips.after(flipped), accepts @ flips.costs),
    )

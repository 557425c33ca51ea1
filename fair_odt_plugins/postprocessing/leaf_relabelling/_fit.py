"""Fitting leaf relabelling."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...inputs import check_choice
from ...problem import Problem, Rows
from ...support import listing
from ...trees import Tree
from .._time_limit import DEFAULT_TIME_LIMIT, deadline_after, warn_of_time_limit
from ._bundles import bundle_leaves
from ._exact import exact_flips
from ._flips import Flips
from ._greedy import greedy_flips
from ._rule import LeafRelabelRule, Status


class LeafCounts(NamedTuple):
    """A tree and the rows in its leaves. `cells` and `costs` are as in `Flips`, by node."""

    tree: Tree
    cells: sparse.csr_array
    costs: np.ndarray
    n_rows: int

    @classmethod
    def of(cls, tree: Tree, leaf: np.ndarray, rows: Rows) -> "LeafCounts":
        """From the node number of each given row's leaf."""
        leaf = rows.kept(leaf)
        n_nodes = len(tree.splits)
        weight = np.ones(len(leaf)) if rows.weight is None else rows.weight
        cells = sparse.csr_array((weight, (leaf, rows.cell)), shape=(n_nodes, 2 * len(rows.blocks)))
        costs = np.bincount(2 * leaf + rows.positive, rows.weighted_cost, minlength=2 * n_nodes)
        return cls(tree, cells, costs.reshape(-1, 2), len(rows.positions))


def fit_leaf_relabelling(
    problem: Problem,
    leaves: LeafCounts,
    *,
    method: str = "exact",
    time_limit: float = DEFAULT_TIME_LIMIT,
) -> LeafRelabelRule:
    """Flip leaves of the tree until the problem's constraints hold."""
    check_choice("method", method, ("exact", "greedy"))
    deadline = deadline_after(time_limit)
    tree = leaves.tree
    accepts = _accepting_nodes(tree, problem)
    flips = Flips(problem, leaves.cells, leaves.costs, accepts)
    members = bundle_leaves(tree, accepts, leaves.cells.sum(axis=1), leaves.n_rows)

    status: Status = "greedy"
    optimality_gap = None
    if method == "greedy":
        chosen = greedy_flips(flips.bundled(members), deadline)
    else:
        chosen, finished, optimality_gap = exact_flips(flips.bundled(members), deadline)
        status = "optimal" if finished else "time_limit"
        if not finished:
            warn_of_time_limit("Leaf relabelling", optimality_gap)

    flipped = members[chosen].indices
    n_bundles = members.shape[0]
    return LeafRelabelRule(
        _relabelled(tree, flips, flipped),
        flipped=tuple(flipped.tolist()),
        accuracy_changes=tuple(flips.accuracy_changes(flipped).tolist()),
        gap_changes=tuple(flips.gap_changes(flipped).tolist()),
        status=status,
        optimality_gap=optimality_gap,
        bundles=n_bundles if members.nnz > n_bundles else None,
    )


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


def _relabelled(tree: Tree, flips: Flips, flipped: np.ndarray) -> Tree:
    """The tree with its new decisions, and the counts and figures of the rule's rows."""
    problem = flips.problem
    labels = problem.labels
    accepts = flips.accepts.copy()
    accepts[flipped] ^= True
    by_label = flips.cells @ np.tile(np.eye(2), (len(problem.blocks), 1))
    by_class = by_label if labels.positive == 1 else by_label[:, ::-1]
    return replace(
        tree,
        classes=labels.classes,
        label=np.where(accepts, labels.positive, 1 - labels.positive),
        counts=tree.sum_upward(by_class),
        fairness=problem.outcome(flips.after(flipped), accepts @ flips.costs),
    )

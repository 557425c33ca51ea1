"""Fitting leaf relabelling."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from ...columns import ColumnValues
from ...estimates import expected_cells
from ...problem import Problem, Rows
from ...support import Deadline, listing
from ...trees import Tree
from .._time_limit import warn_of_time_limit
from ._bundles import bundle_leaves
from ._exact import exact_flips
from ._flips import Flips
from ._greedy import greedy_flips
from ._rule import LeafRelabelRule, Status

Method: TypeAlias = Literal["auto", "exact", "greedy"]

# The model of the groups reads so many of a large tree's tests: those that part the most rows.
_MOST_TESTS = 200


@dataclass(frozen=True)
class LeafCounts:
    """A tree, the rule's `rows`, and for each given row its tested columns and its `leaf`."""

    tree: Tree
    rows: Rows
    values: ColumnValues
    leaf: np.ndarray

    @cached_property
    def _members(self) -> sparse.csr_array:
        """The weight of each of the rows in each node."""
        rows = self.rows
        places = rows.kept(self.leaf), np.arange(len(rows.block))
        shape = len(self.tree.splits), len(rows.block)
        return sparse.csr_array((rows.weight_or_ones, places), shape=shape)

    @cached_property
    def cells(self) -> sparse.csr_array:
        """The weight in each node and cell."""
        return (
            self._members
            @ sparse.eye_array(2 * len(self.rows.blocks), format="csr")[self.rows.cell]
        )

    @cached_property
    def expected(self) -> sparse.csr_array | None:
        """The same for the groups that the tree's tests lead one to expect, if there are any."""
        tree = self.tree
        largest_first = np.argsort(-tree.counts.sum(axis=1), kind="stable")
        tests = list(dict.fromkeys(filter(None, (tree.splits[node] for node in largest_first))))
        values = {i: self.rows.kept(column) for i, column in self.values.items()}
        answers = tree.features.answer_values(tests[:_MOST_TESTS], len(self.rows.block), values)
        by_row = expected_cells(answers, self.rows)
        return None if by_row is None else self._members @ by_row

    @cached_property
    def costs(self) -> np.ndarray:
        """What the negatives, and the positives, of each node count for in the objective."""
        key = 2 * self.rows.kept(self.leaf) + self.rows.positive
        return np.bincount(key, self.rows.weighted_cost, 2 * len(self.tree.splits)).reshape(-1, 2)


def fit_leaf_relabelling(
    problem: Problem, leaves: LeafCounts, method: Method, deadline: Deadline
) -> LeafRelabelRule:
    """Flip leaves of the tree until the problem's constraints hold."""
    tree = replace(leaves.tree, on_expected_groups=False, proof="")
    accepts = _accepting_nodes(tree, problem)
    flips = Flips(problem, leaves.cells, leaves.costs, accepts)
    members = bundle_leaves(tree, accepts, leaves.cells.sum(axis=1), len(leaves.rows.positions))
    bundled = flips.bundled(members)

    status: Status = "greedy"
    optimality_gap = None
    if method == "greedy":
        chosen = greedy_flips(bundled, deadline)
    else:
        expected = leaves.expected if method == "auto" else None
        chosen, finished, optimality_gap, on_expected = exact_flips(
            bundled, None if expected is None else members @ expected, deadline
        )
        tree = replace(tree, on_expected_groups=on_expected)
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
    """The tree with its new decisions, and its figures and its counts."""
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

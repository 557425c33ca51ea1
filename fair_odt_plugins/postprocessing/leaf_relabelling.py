"""Leaf relabelling (Kamiran, Calders and Pechenizkiy, 2010), greedy as published or exact."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from ..inputs import check_choice, check_number
from ..problem import Problem, Rows
from ..support import Readable, listing, warn
from ..trees.tree import Fairness, Tree
from ._flips import Flips, exact_flips, greedy_flips

# A tree of more leaves than this, with fewer rows to a leaf than that, is relabelled in bundles.
_MANY_LEAVES, _ROWS_A_BUNDLE = 64, 100


@dataclass(frozen=True, eq=False, repr=False)
class LeafRelabelRule(Readable):
    """A tree with some of its leaves flipped.

    Attributes
    ----------
    tree : Tree
        The relabelled tree.
    flipped : tuple of int
        The node numbers of the flipped leaves.
    accuracy_changes, gap_changes : tuple of float
        What each flip did, taken in that order, so that they add up to the whole change.
    status : {"optimal", "time_limit", "greedy"}
        Whether the labelling is proved to be the best feasible one.
    optimality_gap : float or None
        The most that another labelling could add to the objective. None for the greedy method.
    bundles : int or None
        If small leaves had to flip together, the number of such sets. The proof is over those.
    """

    tree: Tree
    flipped: tuple[int, ...]
    accuracy_changes: tuple[float, ...]
    gap_changes: tuple[float, ...]
    status: str
    optimality_gap: float | None
    bundles: int | None = None

    @cached_property
    def _fairness(self) -> Fairness:
        assert self.tree.fairness is not None
        return self.tree.fairness

    @property
    def problem(self) -> Problem:
        return self._fairness.problem

    @property
    def accepted(self) -> np.ndarray:
        return self._fairness.accepted

    @property
    def classes_(self) -> np.ndarray:
        return self.tree.classes_

    @property
    def objective_value(self) -> float:
        """The objective on the fitted rows."""
        return self.problem.value(self.accepted)

    @property
    def gap(self) -> float:
        """The largest gap in a constrained rate on the fitted rows."""
        return self.problem.gap(self.accepted)

    def predict(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """A decision for each row of the tree's own input. Groups are not used."""
        return self.tree.predict(X)

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The probability of each decision, which is 0 or 1."""
        return self.tree.predict_proba(X)

    def summary(self) -> str:
        proof = (
            f"within {self.optimality_gap:.2g} of optimal" if self.optimality_gap else self.status
        )
        proof += f", over {self.bundles} bundles of leaves" if self.bundles else ""
        return (
            f"Leaf relabelling ({proof}): {len(self.flipped)} of {len(self.tree.leaves)} leaves "
            f"flipped.{self.tree.caveats}\n{self.problem.summary(self.accepted)}"
        )

    def to_frame(self) -> pd.DataFrame:
        """Every leaf, the flipped ones first, with what its flip did to accuracy and the gap."""
        leaves = self.tree.to_frame()
        table = leaves.loc[[*self.flipped, *leaves.index.difference(self.flipped)]]
        rest = len(table) - len(self.flipped)
        return table[["decision", "rows"]].assign(
            flipped=np.arange(len(table)) < len(self.flipped),
            accuracy_change=np.pad(self.accuracy_changes, (0, rest)),
            gap_change=np.pad(self.gap_changes, (0, rest)),
            condition=table["condition"],
        )

    def shown_frame(self) -> pd.DataFrame:
        return self.to_frame().query("flipped").drop(columns="flipped")


class LeafCounts(NamedTuple):
    """A tree, and the weight that each of its leaves has in each cell."""

    tree: Tree
    cells: sparse.csr_array
    n_rows: int

    @classmethod
    def of(cls, tree: Tree, leaf: np.ndarray, rows: Rows) -> "LeafCounts":
        """From the node number of each given row's leaf."""
        weight = np.ones(len(rows.block)) if rows.weight is None else rows.weight
        shape = (len(tree.splits), 2 * len(rows.blocks))
        return cls(
            tree, sparse.csr_array((weight, (rows.kept(leaf), rows.cell)), shape=shape), len(weight)
        )


def fit_leaf_relabelling(
    problem: Problem,
    leaves: LeafCounts,
    *,
    method: str = "exact",
    time_limit: float = 30,
) -> LeafRelabelRule:
    """Flip leaves of the tree until the problem's constraints hold."""
    tree, cells, n_rows = leaves
    check_choice("method", method, ("exact", "greedy"))
    check_number("time_limit", time_limit, 0, np.inf)
    deadline = time.monotonic() + time_limit
    labels = problem.labels
    if foreign := [label for label in tree.classes if label not in labels.classes]:
        raise ValueError(
            f"The tree predicts {listing(foreign)}, but y holds {listing(labels.classes)}."
        )
    accepts = np.array([label == labels.pos_label for label in tree.classes])[tree.label]
    flips = Flips(problem, cells, accepts)
    members = _bundles(tree, accepts, cells.sum(axis=1), n_rows)

    if method == "greedy":
        chosen, status, gap = greedy_flips(flips.bundled(members)), "greedy", None
    else:
        chosen, status, gap = exact_flips(flips.bundled(members), deadline)
    if status == "time_limit":
        warn(
            f"Leaf relabelling stopped at time_limit={time_limit:g} s. The labelling meets the "
            f"constraints, and another could add at most {gap:.2g} to the objective.",
            ConvergenceWarning,
        )

    chosen = members[chosen].indices
    accepted, accuracy_changes, gap_changes = flips.trace(chosen)
    accepts[chosen] ^= True
    by_label = cells @ np.tile(np.eye(2), (len(problem.blocks), 1))
    relabelled = replace(
        tree,
        classes=labels.classes,
        label=np.where(accepts, labels.positive, 1 - labels.positive),
        counts=tree.sum_upward(by_label if labels.positive else by_label[:, ::-1]),
        fairness=Fairness(problem, accepted),
    )
    flipped = tuple(chosen.tolist())
    bundles = members.shape[0] if members.nnz > members.shape[0] else None
    return LeafRelabelRule(relabelled, flipped, accuracy_changes, gap_changes, status, gap, bundles)


def _bundles(tree: Tree, accepts: np.ndarray, size: np.ndarray, n_rows: int) -> sparse.csr_array:
    """The sets of leaves that flip together, as a matrix of bundles by nodes.

    Given a choice of many tiny leaves, an optimiser meets the bound with those whose few rows
    happen to suit it, and nothing carries over to new people. So in a tree with more leaves than
    the rows can support, small neighbours that decide alike are joined.
    """
    if len(tree.leaves) <= max(_MANY_LEAVES, n_rows / _ROWS_A_BUNDLE):
        bundles = [[leaf] for leaf in tree.leaves if size[leaf]]
    else:
        bundles, least = [], size.sum() / max(16, n_rows / _ROWS_A_BUNDLE)
        for decision in (False, True):
            waiting = {leaf: [leaf] * bool(accepts[leaf] == decision) for leaf in tree.leaves}
            for node in reversed(range(len(size))):
                if tree.splits[node] is not None:
                    waiting[node] = [i for child in tree.children[node] for i in waiting.pop(child)]
                if size[waiting[node]].sum() >= least or (not node and waiting[node]):
                    bundles.append(waiting[node])
                    waiting[node] = []
    starts = np.cumsum([0, *map(len, bundles)])
    shape = len(bundles), len(size)
    return sparse.csr_array((np.ones(starts[-1]), np.concatenate(bundles), starts), shape=shape)

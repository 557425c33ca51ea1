"""Leaf relabelling (Kamiran, Calders and Pechenizkiy, 2010), greedy as published or exact."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ...inputs import check_choice
from ...problem import Fairness, Problem, Rows
from ...rules import Cases, Clause
from ...support import listing
from ...trees.tree import RuleOnTree, Tree
from .._time_limit import DEFAULT_TIME_LIMIT, deadline_after, warn_of_time_limit
from ._flips import Flips, exact_flips, greedy_flips

# A tree of more leaves than this, with fewer rows to a leaf than that, is relabelled in bundles.
_MANY_LEAVES, _ROWS_A_BUNDLE = 64, 100


@dataclass(frozen=True, eq=False, repr=False)
class LeafRelabelRule(RuleOnTree):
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

    kind = "leaf_relabelling"

    tree: Tree
    flipped: tuple[int, ...]
    accuracy_changes: tuple[float, ...]
    gap_changes: tuple[float, ...]
    status: str
    optimality_gap: float | None
    bundles: int | None = None

    def __post_init__(self) -> None:
        vars(self).update(classes=self.tree.classes, fairness=self.tree.fairness)

    def chances(self, cases: Cases) -> np.ndarray:
        return self.tree.chances(cases)

    def with_fairness(self, fairness: Fairness) -> Self:
        return replace(self, tree=self.tree.with_fairness(fairness))

    def clauses(self) -> list[Clause]:
        return self.tree.clauses()

    def to_document(self) -> dict[str, Any]:
        flips = zip(self.flipped, self.accuracy_changes, self.gap_changes, strict=True)
        own = {key: getattr(self, key) for key in ("status", "optimality_gap", "bundles")}
        own["flips"] = [{"leaf": i, "accuracy_change": a, "gap_change": g} for i, a, g in flips]
        return own | self.tree.to_document()

    @classmethod
    def from_document(
        cls, document: Mapping[str, Any], classes: tuple[Any, ...], fairness: Fairness | None
    ) -> Self:
        from .._documents import Flip, RelabelDocument

        keys = RelabelDocument.model_fields
        own = dict(RelabelDocument.model_validate({k: document[k] for k in keys if k in document}))
        tree = Tree.from_document(
            {k: document[k] for k in document if k not in keys}, classes, fairness
        )
        flips = own.pop("flips")
        if fairness is None or not {flip.leaf for flip in flips} <= set(tree.leaves):
            raise ValueError("It lacks its groups, or a flipped node is not a leaf.")
        flipped, accuracy, gap = (tuple(getattr(f, k) for f in flips) for k in Flip.model_fields)
        return cls(tree, flipped, accuracy, gap, **own)

    def predict(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """A decision for each row of the tree's own input. Groups are not used."""
        return self.tree.predict(X)

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The probability of each decision, which is 0 or 1."""
        return self.tree.predict_proba(X)

    def summary(self) -> str:
        proof = self.status
        if self.status == "time_limit":
            proof = f"stopped at its time limit, at most {self.optimality_gap:.2g} below the best"
        proof += f", over {self.bundles} bundles of leaves" if self.bundles else ""
        return (
            f"Leaf relabelling ({proof}): {len(self.flipped)} of {len(self.tree.leaves)} leaves "
            f"flipped.{self.tree.caveats}\n{self.figures}"
        )

    @property
    def n_choices(self) -> int:
        return len(self.flipped)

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
    """A tree, and the weight that each of its leaves has in each cell, and its stakes."""

    tree: Tree
    cells: sparse.csr_array
    stakes: np.ndarray
    n_rows: int

    @classmethod
    def of(cls, tree: Tree, leaf: np.ndarray, rows: Rows) -> "LeafCounts":
        """From the node number of each given row's leaf."""
        leaf, nodes = rows.kept(leaf), len(tree.splits)
        weight = np.ones(len(leaf)) if rows.weight is None else rows.weight
        cells = sparse.csr_array((weight, (leaf, rows.cell)), shape=(nodes, 2 * len(rows.blocks)))
        stakes = np.bincount(2 * leaf + rows.positive, rows.weighted_cost, 2 * nodes).reshape(-1, 2)
        return cls(tree, cells, stakes, len(rows.positions))


def fit_leaf_relabelling(
    problem: Problem,
    leaves: LeafCounts,
    *,
    method: str = "exact",
    time_limit: float = DEFAULT_TIME_LIMIT,
) -> LeafRelabelRule:
    """Flip leaves of the tree until the problem's constraints hold."""
    tree, cells, stakes, n_rows = leaves
    check_choice("method", method, ("exact", "greedy"))
    deadline = deadline_after(time_limit)
    labels = problem.labels
    if foreign := [label for label in tree.classes if label not in labels.classes]:
        raise ValueError(
            f"The tree predicts {listing(foreign)}, but y holds {listing(labels.classes)}."
        )
    accepts = np.array([label == labels.pos_label for label in tree.classes])[tree.label]
    flips = Flips(problem, cells, stakes, accepts)
    members = _bundles(tree, accepts, cells.sum(axis=1), n_rows)

    if method == "greedy":
        chosen, status, gap = greedy_flips(flips.bundled(members), deadline), "greedy", None
    else:
        chosen, status, gap = exact_flips(flips.bundled(members), deadline)
        if status == "time_limit":
            warn_of_time_limit("Leaf relabelling", gap)

    chosen = members[chosen].indices
    accepted, accuracy_changes, gap_changes = flips.trace(chosen)
    accepts[chosen] ^= True
    by_label = cells @ np.tile(np.eye(2), (len(problem.blocks), 1))
    relabelled = replace(
        tree,
        classes=labels.classes,
        label=np.where(accepts, labels.positive, 1 - labels.positive),
        counts=tree.sum_upward(by_label if labels.positive else by_label[:, ::-1]),
        fairness=problem.outcome(accepted, accepts @ stakes),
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

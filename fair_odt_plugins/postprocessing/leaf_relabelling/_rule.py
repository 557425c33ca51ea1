"""The fitted rule of leaf relabelling."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from ...problem import Fairness
from ...rules import Cases, Clause
from ...support import ArrayLike, Label, MatrixLike, shared_entries
from ...trees import RuleOnTree, Tree
from .._entries import BLIND_RULE_ENTRIES

Status = Literal["optimal", "guided", "time_limit", "greedy"]


@dataclass(frozen=True, eq=False, repr=False)
class LeafRelabelRule(RuleOnTree):
    """A tree with some of its leaves flipped to the other decision.

    Attributes
    ----------
    tree : Tree
        The relabelled tree.
    flipped : tuple of int
        The node numbers of the flipped leaves.
    accuracy_changes : tuple of float
        What each flip added to accuracy, in the order of `flipped`.
    gap_changes : tuple of float
        What each flip added to the `gap`: the largest difference between two groups in a
        constrained rate. The flips are taken in order, so these add up to the whole change.
    status : {"optimal", "time_limit", "greedy", "guided"}
        Whether the labelling is proved to be the best feasible one on its rows, was cut short, or
        is the greedy algorithm's. Only a file of rules format 3 can have the last.
    optimality_gap : float or None
        The most that another labelling could add to the objective. None for the greedy method.
    bundles : int or None
        If small leaves had to flip together, the number of such sets. The proof is over those.

    See Also
    --------
    fair_odt_adapters.fairlearn.LeafRelabelClassifier : Fits this rule, as its ``rule_``.
    SegmentRule : A threshold on a model's score in each leaf of a small tree.

    References
    ----------
    Kamiran, Calders and Pechenizkiy, "Discrimination Aware Decision Tree Learning", 2010.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from fair_odt_adapters.fairlearn import LeafRelabelClassifier
    >>> X = [[0], [0], [1], [1], [1], [2]] * 50
    >>> groups = ["a", "b", "a", "a", "b", "b"] * 50
    >>> y = [0, 0, 1, 1, 1, 0] * 50
    >>> tree = DecisionTreeClassifier().fit(X, y)
    >>> model = LeafRelabelClassifier(tree, prefit=True, method="exact")
    >>> rule = model.fit(X, y, sensitive_features=groups).rule_
    >>> rule.predict([[0], [1], [2]]).tolist()
    [0, 1, 1]
    """

    kind = "leaf_relabelling"

    tree: Tree
    flipped: tuple[int, ...]
    accuracy_changes: tuple[float, ...]
    gap_changes: tuple[float, ...]
    status: Status
    optimality_gap: float | None
    bundles: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", self.tree.classes)
        object.__setattr__(self, "fairness", self.tree.fairness)

    def with_fairness(self, fairness: Fairness) -> Self:
        return replace(self, tree=self.tree.with_fairness(fairness))

    @shared_entries(BLIND_RULE_ENTRIES)
    def predict(self, X: MatrixLike, *, sensitive_features: ArrayLike | None = None) -> np.ndarray:
        """A decision for each row.

        Parameters
        ----------
        $X
        $sensitive_features

        Returns
        -------
        ndarray of shape (n_samples,)
            One of `classes_` for each row.
        """
        return self.tree.predict(X)

    @shared_entries(BLIND_RULE_ENTRIES)
    def predict_proba(
        self, X: MatrixLike, *, sensitive_features: ArrayLike | None = None
    ) -> np.ndarray:
        """The probability of each decision, which is 0 or 1.

        Parameters
        ----------
        $X
        $sensitive_features

        Returns
        -------
        ndarray of shape (n_samples, 2)
            In the order of `classes_`.
        """
        return self.tree.predict_proba(X)

    def chances(self, cases: Cases) -> np.ndarray:
        return self.tree.chances(cases)

    def clauses(self) -> list[Clause]:
        return self.tree.clauses()

    def _write_sql(
        self, names: Mapping[str, str], dialect: str, valid_scores: tuple[float, float]
    ) -> str:
        return self.tree.to_sql(dialect, columns=names)

    @property
    def n_choices(self) -> int:
        return len(self.flipped)

    def summary(self) -> str:
        proof: str = self.status
        if self.status == "time_limit":
            proof = f"stopped at its time limit, at most {self.optimality_gap:.2g} below the best"
        if self.status == "guided":
            proof = "guided by other rows"
        if self.bundles:
            proof += f", over {self.bundles} bundles of leaves"
        if self.tree.on_expected_groups:
            proof += ", among those that also meet the bounds on the expected groups"
        return (
            f"Leaf relabelling ({proof}): {len(self.flipped)} of {len(self.tree.leaves)} leaves "
            f"flipped.{self.tree.caveats}\n{self.figures}"
        )

    def to_frame(self) -> pd.DataFrame:
        """The rule as a table.

        Returns
        -------
        DataFrame
            For each leaf, the flipped ones first: its ``decision``, its ``rows``, whether it was
            ``flipped``, the resulting ``accuracy_change`` and ``gap_change``, and its
            ``condition``.
        """
        leaves = self.tree.to_frame()
        unflipped = leaves.index.difference(self.flipped)
        table = leaves.loc[[*self.flipped, *unflipped]]
        return table[["decision", "rows"]].assign(
            flipped=np.arange(len(table)) < len(self.flipped),
            accuracy_change=np.pad(self.accuracy_changes, (0, len(unflipped))),
            gap_change=np.pad(self.gap_changes, (0, len(unflipped))),
            condition=table["condition"],
        )

    def shown_frame(self) -> pd.DataFrame:
        return self.to_frame().query("flipped").drop(columns="flipped")

    def to_document(self) -> dict[str, object]:
        changes = zip(self.flipped, self.accuracy_changes, self.gap_changes, strict=True)
        return {
            "status": self.status,
            "optimality_gap": self.optimality_gap,
            "bundles": self.bundles,
            "flips": [
                {"leaf": leaf, "accuracy_change": accuracy, "gap_change": gap}
                for leaf, accuracy, gap in changes
            ],
            **self.tree.to_document(),
        }

    @classmethod
    def from_document(
        cls, document: Mapping[str, object], classes: tuple[Label, ...], fairness: Fairness | None
    ) -> Self:
        # Late, because it imports pydantic.
        from .._documents import RelabelDocument, split_keys

        own_keys, tree_keys = split_keys(document, RelabelDocument.model_fields)
        stored = RelabelDocument.model_validate(own_keys)
        tree = Tree.from_document(tree_keys, classes, fairness)
        flipped = tuple(flip.leaf for flip in stored.flips)
        if fairness is None or not set(flipped) <= set(tree.leaves):
            raise ValueError("It lacks its groups, or a flipped node is not a leaf.")
        return cls(
            tree,
            flipped,
            accuracy_changes=tuple(flip.accuracy_change for flip in stored.flips),
            gap_changes=tuple(flip.gap_change for flip in stored.flips),
            status=stored.status,
            optimality_gap=stored.optimality_gap,
            bundles=stored.bundles,
        )

"""The fitted rule of segment thresholds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ...problem import Fairness
from ...rules import Cases, Clause, ScoreScale, write_values
from ...support import Label, shared_entries
from ...trees import RuleOnTree, Tree
from .._blind_score_rule import BlindScoreRule
from .._entries import RULE_ENTRIES
from .._steps import mirrored_end
from .._time_limit import STOPPED_EARLY
from .._wording import describe_thresholds, with_thresholds_in_words


@shared_entries(RULE_ENTRIES)
@dataclass(frozen=True, eq=False, repr=False)
class SegmentRule(BlindScoreRule, RuleOnTree):
    """A threshold on the model's score for each segment of X. It needs no group to decide.

    Attributes
    ----------
    tree : Tree
        Its leaves are the segments.
    thresholds : tuple of float
        For each of ``tree.leaves``, the least score that is accepted; if lower scores are better,
        the greatest. It is infinite where a segment is accepted or rejected whole.
    optimality_gap : float
        The most that other candidate thresholds, in these segments, could add to the objective on
        the rule's rows.
    reached_time_limit : bool
        Whether the time limit cut short the segments' growth or the choice of thresholds.
    $fairness
    $scale

    See Also
    --------
    fair_odt_adapters.fairlearn.SegmentThresholdClassifier : Fits this rule, as its ``rule_``.
    RejectOptionRule : A threshold for each group.
    LeafRelabelRule : A decision for each leaf of a tree, without scores.

    Examples
    --------
    >>> import pandas as pd
    >>> from fair_odt_adapters.fairlearn import SegmentThresholdClassifier
    >>> X = pd.DataFrame({"score": [0.1, 0.4, 0.6, 0.9] * 50, "renter": [1, 1, 0, 0] * 50})
    >>> groups = ["a", "a", "b", "b"] * 40 + ["b", "b", "a", "a"] * 10
    >>> y = [0, 1, 0, 1] * 50
    >>> model = SegmentThresholdClassifier("precomputed", score_column="score", max_segments=2)
    >>> rule = model.fit(X, y, sensitive_features=groups).rule_
    >>> rule.to_frame()["threshold"].tolist()
    [0.25, 0.75]
    """

    kind = "segment_thresholds"

    fairness: Fairness
    tree: Tree
    thresholds: tuple[float, ...]
    optimality_gap: float
    reached_time_limit: bool = False
    scale: ScoreScale | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", self.tree.classes)

    def mirrored(self) -> Self:
        # Which scores a threshold accepts follows from the scale. Subtracting never gives -0.0.
        return replace(self, thresholds=tuple(0 - threshold for threshold in self.thresholds))

    def chances(self, cases: Cases) -> np.ndarray:
        scores = self._checked_scores(cases)
        segment = np.searchsorted(self.tree.leaves, self.tree.apply(cases.X))
        thresholds = np.array(self.thresholds)[segment]
        accepted = scores <= thresholds if self.lower_is_better else scores >= thresholds
        return self.problem.labels.both_columns(accepted)

    def clauses(self) -> list[Clause]:
        positive = self.problem.labels.positive
        decision_above = 1 - positive if self.lower_is_better else positive
        clauses = []
        for segment, threshold in zip(self.tree.clauses(), self.thresholds, strict=True):
            # A clause's range of scores holds its lower end, and not its upper one.
            end = mirrored_end(-threshold) if self.lower_is_better else threshold
            if end < np.inf:
                clauses.append(Clause(segment.conditions, decision_above, (end, np.inf)))
            if end > -np.inf:
                clauses.append(Clause(segment.conditions, 1 - decision_above, (-np.inf, end)))
        return clauses

    @property
    def n_choices(self) -> int:
        return len(self.thresholds)

    def summary(self) -> str:
        n_segments = len(self.thresholds)
        segments = f"{n_segments} segments, each with its own threshold"
        if n_segments == 1:
            segments = "one segment, which holds everybody"
        comparison = "at or below" if self.lower_is_better else "at or above"
        decisions = describe_thresholds(
            self.problem.labels, f"{comparison} the segment's threshold", np.array(self.thresholds)
        )
        text = f"Segment thresholds: {segments}.\n{decisions}{self.tree.caveats}\n{self.figures}"
        return f"{text}\n{STOPPED_EARLY}" if self.reached_time_limit else text

    def to_frame(self) -> pd.DataFrame:
        """The rule as a table.

        Returns
        -------
        DataFrame
            Each segment's ``threshold``, its ``rows`` and its ``condition``. An infinite threshold
            is printed as "all" or "none", for who is accepted. In a condition, a missing value
            counts as above any number, and as other than any category.
        """
        rows = self.tree.to_frame()["rows"].sort_index().rename_axis("segment")
        conditions = [_in_words(segment) for segment in self.tree.clauses()]
        table = pd.DataFrame({"threshold": self.thresholds, "rows": rows, "condition": conditions})
        return table.sort_values("threshold")

    def shown_frame(self) -> pd.DataFrame:
        return with_thresholds_in_words(self.to_frame(), self.lower_is_better)

    def to_document(self) -> dict[str, object]:
        return {
            "thresholds": write_values(self.thresholds),
            "optimality_gap": self.optimality_gap,
            "reached_time_limit": self.reached_time_limit,
            **self.tree.to_document(),
        }

    @classmethod
    def from_document(
        cls, document: Mapping[str, object], classes: tuple[Label, ...], fairness: Fairness | None
    ) -> Self:
        # Late, because it imports pydantic.
        from .._documents import SegmentDocument, split_keys

        own_keys, tree_keys = split_keys(document, SegmentDocument.model_fields)
        stored = SegmentDocument.model_validate(own_keys)
        tree = Tree.from_document(tree_keys, classes, None)
        if fairness is None or len(stored.thresholds) != len(tree.leaves):
            raise ValueError("It lacks its groups, or a threshold for each leaf.")
        return cls(
            fairness,
            tree,
            thresholds=tuple(stored.thresholds),
            optimality_gap=stored.optimality_gap,
            reached_time_limit=stored.reached_time_limit,
        )


def _in_words(segment: Clause) -> str:
    return "; ".join(condition.words for condition in segment.conditions) or "always"

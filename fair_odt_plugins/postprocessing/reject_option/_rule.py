"""The fitted rule of reject option."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from ...problem import Fairness
from ...support import Label, shared_entries
from .._entries import RULE_ENTRIES
from .._score_rule import ScoreRule, stored_steps
from .._wording import describe_thresholds, with_thresholds_in_words

Action = Literal["raise", "lower", "keep"]


@shared_entries(RULE_ENTRIES)
@dataclass(frozen=True, eq=False, repr=False)
class RejectOptionRule(ScoreRule):
    """A fitted reject-option rule: one threshold on the score for each group.

    Between a group's threshold and the centre lies its critical region. There a raised group is
    accepted and a lowered group is rejected, against the model's own decision. No decision is
    randomized, so the attributes about draws have no effect.

    Attributes
    ----------
    actions : tuple of {"raise", "lower", "keep"}
        What happens to each group inside its critical region.
    centres : tuple of float
        The centre of each group's critical region, which is the same within a stratum.
    $steps
    $fairness
    $scale
    $reached_time_limit
    $draw_key
    $has_tied_draws
    $seeds_by_call

    See Also
    --------
    fair_odt_adapters.fairlearn.RejectOptionClassifier : Fits this rule, as its ``rule_``.
    ThresholdRule : Thresholds that may be randomized.

    References
    ----------
    Kamiran, Karim and Zhang, "Decision Theory for Discrimination-Aware Classification", 2012.

    Examples
    --------
    >>> from fair_odt_adapters.fairlearn import RejectOptionClassifier
    >>> scores = [0.1, 0.4, 0.6, 0.9] * 50
    >>> groups = ["a", "a", "b", "b"] * 50
    >>> y = [0, 1, 0, 1] * 50
    >>> model = RejectOptionClassifier("precomputed").fit(scores, y, sensitive_features=groups)
    >>> model.rule_.actions
    ('raise', 'lower')
    >>> model.rule_.predict([0.45, 0.55], sensitive_features=["a", "b"]).tolist()
    [1, 0]
    """

    kind = "reject_option"

    actions: tuple[Action, ...]
    centres: tuple[float, ...]

    @property
    def _thresholds(self) -> np.ndarray:
        return np.array([steps.thresholds[0] for steps in self.steps])

    def mirrored(self) -> Self:
        # Subtracting from 0 never gives -0.0.
        return replace(super().mirrored(), centres=tuple(0 - centre for centre in self.centres))

    def summary(self) -> str:
        # A step begins at its threshold, whichever way the scores run.
        comparison = "below" if self.lower_is_better else "at or above"
        condition = f"{comparison} the group's threshold"
        decisions = describe_thresholds(self.problem.labels, condition, self._thresholds)
        return f"Reject option: each group has its own threshold.\n{decisions}\n{self.figures}"

    def to_frame(self) -> pd.DataFrame:
        """The rule as a table.

        Returns
        -------
        DataFrame
            For each group, its ``action``, the ``centre``, its ``margin`` from that, the resulting
            ``threshold``, and its rates on the rule's rows.
        """
        return self._frame(
            action=self.actions,
            centre=self.centres,
            margin=np.abs(self._thresholds - self.centres),
            threshold=self._thresholds,
        )

    def shown_frame(self) -> pd.DataFrame:
        return with_thresholds_in_words(self.to_frame(), self.lower_is_better)

    def to_document(self) -> dict[str, object]:
        return {
            "reached_time_limit": self.reached_time_limit,
            "groups": self._group_documents(action=self.actions, centre=self.centres),
        }

    @classmethod
    def from_document(
        cls, document: Mapping[str, object], classes: tuple[Label, ...], fairness: Fairness | None
    ) -> Self:
        # Late, because it imports pydantic.
        from .._documents import RejectDocument

        stored = RejectDocument.model_validate(document)
        if fairness is None:
            raise ValueError("It lacks its groups.")
        return cls(
            fairness,
            stored_steps(stored.groups),
            actions=tuple(group.action for group in stored.groups),
            centres=tuple(group.centre for group in stored.groups),
            reached_time_limit=stored.reached_time_limit,
        )

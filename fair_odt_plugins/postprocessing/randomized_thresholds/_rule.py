"""The fitted rule of randomized thresholds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from ...problem import Certificate, Fairness
from ...support import Label, shared_entries
from .._entries import RULE_ENTRIES
from .._score_rule import ScoreRule, stored_steps


@shared_entries(RULE_ENTRIES)
@dataclass(frozen=True, eq=False, repr=False)
class ThresholdRule(ScoreRule):
    """A fitted rule of randomized thresholds.

    Each group has a few thresholds on the score. Between two of them, people are accepted with a
    fixed probability.

    Attributes
    ----------
    by_chance : tuple of float
        The share of each group's fitted rows whose decision is randomized.
    $steps
    $fairness
    $scale
    $reached_time_limit
    $draw_key
    $has_tied_draws
    $seeds_by_call

    See Also
    --------
    fair_odt_adapters.fairlearn.RandomizedThresholdClassifier : Fits this rule, as its ``rule_``.
    RejectOptionRule : One threshold for each group, without randomization.

    References
    ----------
    Hardt, Price and Srebro, "Equality of Opportunity in Supervised Learning", 2016.

    Examples
    --------
    >>> from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier
    >>> scores = [0.1, 0.4, 0.6, 0.9] * 50
    >>> groups = ["a", "a", "b", "b"] * 50
    >>> y = [0, 1, 0, 1] * 50
    >>> model = RandomizedThresholdClassifier("precomputed")
    >>> rule = model.fit(scores, y, sensitive_features=groups).rule_
    >>> rule.to_frame()["accepts"].tolist()
    ['all from 0.25', 'all from 0.75']
    """

    kind = "randomized_thresholds"

    by_chance: tuple[float, ...]

    def summary(self) -> str:
        return (
            f"Randomized thresholds: who is decided {self.problem.labels.pos_label!r}, by score.\n"
            f"{self.figures}"
        )

    def to_frame(self) -> pd.DataFrame:
        """The rule as a table.

        Returns
        -------
        DataFrame
            For each group, the scores that it ``accepts``, the share of it whose decision is
            randomized (``by_chance``), and its rates on the rule's rows.
        """
        return self._frame(accepts=[str(steps) for steps in self.steps], by_chance=self.by_chance)

    def to_document(self) -> dict[str, object]:
        return {
            "confidence": self.confidence,
            "draw_key": self.draw_key,
            "has_tied_draws": self.has_tied_draws,
            "seeds_by_call": self.seeds_by_call,
            "reached_time_limit": self.reached_time_limit,
            "groups": self._group_documents(by_chance=self.by_chance),
        }

    @classmethod
    def from_document(
        cls, document: Mapping[str, object], classes: tuple[Label, ...], fairness: Fairness | None
    ) -> Self:
        # Late, because it imports pydantic.
        from .._documents import ThresholdDocument

        stored = ThresholdDocument.model_validate(document)
        if fairness is None:
            raise ValueError("It lacks its groups.")
        problem = fairness.problem
        # Version 1 had a confidence, and no certificate.
        if stored.confidence and not problem.certificate:
            n_rows = round(problem.weight.sum())
            certificate = Certificate(stored.confidence, n_rows, "a uniform bound")
            fairness = fairness._replace(problem=replace(problem, certificate=certificate))
        return cls(
            fairness,
            stored_steps(stored.groups),
            by_chance=tuple(group.by_chance for group in stored.groups),
            draw_key=stored.draw_key,
            has_tied_draws=stored.has_tied_draws,
            seeds_by_call=stored.seeds_by_call,
            reached_time_limit=stored.reached_time_limit,
        )

"""Segment thresholds as an AIF360 post-processor."""

from typing import Any

import pandas as pd

from fair_odt_plugins.problem import Constraints, Objective

from ..fairlearn import SegmentThresholdClassifier
from ._datasets import Groups, blind_features, with_decisions
from ._postprocessing import ScorePostprocessing

_SCORE = "the model's score"


class SegmentThresholdPostprocessing(ScorePostprocessing):
    """A threshold on ``dataset.scores`` for each segment of ``dataset.features``.

    The segments never read a protected attribute. Rows on neither side are decided by the same
    rule. They count in the objective and in a `Capacity`, but in no side's rate.

    Parameters
    ----------
    unprivileged_groups, privileged_groups : list of dict
        The two sides. A row is on one if it matches every key of any of its dicts.
    constraints, tol, objective, max_segments, segment_columns, time_limit, confidence
        As in `SegmentThresholdClassifier`. Give the columns by name.

    Attributes
    ----------
    rule_ : SegmentRule
    """

    _decides_all_rows = True

    def __init__(
        self,
        unprivileged_groups: Groups,
        privileged_groups: Groups,
        *,
        constraints: Constraints = "demographic_parity",
        tol: float | None = 0.02,
        objective: Objective = "accuracy_score",
        max_segments: int | str = "auto",
        segment_columns: Any = None,
        time_limit: float = 30,
        confidence: float | None = None,
    ) -> None:
        super().__init__(
            unprivileged_groups,
            privileged_groups,
            constraints=constraints,
            tol=tol,
            objective=objective,
            max_segments=max_segments,
            segment_columns=segment_columns,
            time_limit=time_limit,
            confidence=confidence,
        )

    def _classifier(self, pos_label: float) -> SegmentThresholdClassifier:
        own = "max_segments", "segment_columns", "time_limit", "confidence"
        return SegmentThresholdClassifier(
            "precomputed",
            score_column=_SCORE,
            pos_label=pos_label,
            missing_groups="ignore",
            **self._options("constraints", "tol", "objective", *own),
        )

    def _input(self, dataset: Any) -> pd.DataFrame:
        return blind_features(dataset).assign(**{_SCORE: self._scores(dataset)})

    def predict(self, dataset: Any, *, ids: Any = None) -> Any:
        """A copy of `dataset` with fair labels. It uses no chance, so `ids` have no effect."""
        favourable = self._fitted(dataset).predict(self._input(dataset)) == dataset.favorable_label
        return with_decisions(dataset, favourable, favourable)

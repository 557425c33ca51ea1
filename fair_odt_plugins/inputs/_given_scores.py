"""Scores from anywhere, as a fitted model that gives them for the favourable label."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..support import Estimator, MatrixLike
from ._cutoff import Fitted
from ._encoding import BinaryLabels
from ._models import Precomputed, ScoreColumn, Scorer


class GivenScores(Fitted):
    """`read` gives the score of each row of an X."""

    def __init__(self, read: Callable[[MatrixLike], np.ndarray], labels: BinaryLabels) -> None:
        self.read = read
        self.labels = labels

    @classmethod
    def of(cls, source: Estimator | str, labels: BinaryLabels, lower_is_better: bool) -> Estimator:
        """From a column's name, "precomputed" for all of X, or a fitted model.

        A classifier's score of which lower is better is its score for the unfavourable label. A
        model without classes has only one output, which is then taken as it is.
        """
        if isinstance(source, str) and source == "precomputed":
            return cls(Precomputed(column=None if lower_is_better else labels.positive), labels)
        if isinstance(source, str):
            return cls(ScoreColumn(source, 0), labels)
        if not lower_is_better or isinstance(source, cls):
            return source
        of_risk = 1 - labels.positive if hasattr(source, "classes_") else 1
        return cls(Scorer.of(source, "auto", replace(labels, positive=of_risk)), labels)

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """The scores, in the favourable label's column."""
        return self.labels.both_columns(self.read(X))

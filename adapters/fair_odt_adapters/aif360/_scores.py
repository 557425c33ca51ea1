"""A dataset's scores, which AIF360 fills with the labels unless the user sets them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from aif360.datasets import BinaryLabelDataset

from fair_odt_plugins.inputs import read_finite
from fair_odt_plugins.support import warn

from ._datasets import is_favourable

# Later scores that are all mere labels are refused if, going by the share of such scores in
# fitting, that is less likely than this. So a few rows with scores of exactly 0 or 1 still pass.
_LEAST_PROBABILITY = 1e-9

# Without the model's own decisions, it is taken to accept the scores above this.
_MODEL_THRESHOLD = 0.5


@dataclass(frozen=True)
class ScoreReader:
    """How to read the model's output from a dataset, as the datasets in `fit` showed.

    Attributes
    ----------
    scores_are_truth : bool
        Whether the scores were the true labels, as they stay when only the labels are replaced.
        The dataset's labels are then read in their place.
    labels_are_truth : bool
        Whether the labels were the true ones, as they stay when only the scores are set. They must
        then not be passed off as the model's decisions.
    hard_share : float
        The share of the scores that were mere labels, counting one more so that it is never 0.
    """

    scores_are_truth: bool
    labels_are_truth: bool
    hard_share: float

    @classmethod
    def learn(
        cls, dataset_true: BinaryLabelDataset, dataset_pred: BinaryLabelDataset, has_range: bool
    ) -> Self:
        """Compare the two datasets, and warn if the scores are only labels.

        If the user gave a `score_range`, any later score within it is taken as meant.
        """
        scores = read_finite(dataset_pred.scores, "dataset_pred.scores")
        forms_of_truth = (dataset_true.labels[:, 0], is_favourable(dataset_true))
        scores_are_truth = any(np.array_equal(scores, truth) for truth in forms_of_truth)
        is_hard = _is_hard(dataset_pred)
        if is_hard.all():
            source = "its labels" if scores_are_truth else "those"
            warn(
                "The scores are only 0 and 1, or copies of the labels, which is AIF360's default, "
                f"so the rule learns from {source}. It can do better if dataset_pred.scores is the "
                "model's probability of the favourable label."
            )
        return cls(
            scores_are_truth,
            labels_are_truth=np.array_equal(dataset_true.labels, dataset_pred.labels),
            hard_share=1 if has_range else (is_hard.sum() + 1) / (len(scores) + 1),
        )

    def scores(self, dataset: BinaryLabelDataset) -> np.ndarray:
        """The model's score for each row."""
        if self.scores_are_truth:
            return is_favourable(dataset).astype(float)
        scores = read_finite(dataset.scores, "dataset.scores")
        probability_all_hard = self.hard_share ** len(scores)
        if probability_all_hard < _LEAST_PROBABILITY and _is_hard(dataset).all():
            raise ValueError(
                "The dataset's scores are only labels, which is AIF360's default, but they were "
                "probabilities in fit. Set dataset.scores to the model's scores. If they are "
                "those, fit with score_range=(0, 1)."
            )
        return scores

    def decisions(self, dataset: BinaryLabelDataset) -> np.ndarray:
        """Whether the model itself accepts each row."""
        if self.labels_are_truth:
            return self.scores(dataset) > _MODEL_THRESHOLD
        return is_favourable(dataset)


def _is_hard(dataset: BinaryLabelDataset) -> np.ndarray:
    """Whether each score is a mere label."""
    return np.isin(dataset.scores, [0, 1, dataset.favorable_label, dataset.unfavorable_label])

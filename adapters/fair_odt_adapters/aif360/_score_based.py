"""What the algorithms that correct a dataset's scores share."""

from abc import abstractmethod
from typing import Self, TypeVar

import numpy as np
import pandas as pd
from aif360.datasets import BinaryLabelDataset

from fair_odt_plugins.inputs import check_aligned, read_column
from fair_odt_plugins.postprocessing import ScoreRule
from fair_odt_plugins.problem import Rows
from fair_odt_plugins.rules import rows_differ
from fair_odt_plugins.support import ArrayLike, Seed, shared_entries

from ._base import FitRows, FittedRule, Postprocessing, Twin
from ._datasets import blind_features, check_same_rows, with_decisions
from ._entries import ENTRIES
from ._scores import ScoreReader

GroupRule = TypeVar("GroupRule", bound=ScoreRule)

# The scores' name among the features, which no dataset is likely to use.
SCORE_COLUMN = "the model's score"


class ScorePostprocessing(Postprocessing[Twin, FittedRule]):
    """An algorithm that reads a dataset's scores."""

    _reader: ScoreReader

    @abstractmethod
    def _twin(self, pos_label: float) -> Twin:
        """The unfitted estimator, for precomputed scores."""

    @abstractmethod
    def _twin_input(self, dataset: BinaryLabelDataset) -> np.ndarray | pd.DataFrame:
        """The estimator's X, for all the rows."""

    def _learn_draws(self, dataset: BinaryLabelDataset, rows: FitRows) -> None:
        """Note what a randomized rule's draws need to know of the fitted rows."""

    @shared_entries(ENTRIES)
    def fit(
        self,
        dataset_true: BinaryLabelDataset,
        dataset_pred: BinaryLabelDataset,
        *,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Fit the rule on the true labels and the model's scores.

        Parameters
        ----------
        $dataset_true
        $dataset_pred
        $weights

        Returns
        -------
        self
            The fitted algorithm.
        """
        check_same_rows(dataset_true, dataset_pred)
        has_range = self._twin_parameters().get("score_range") is not None
        self._reader = ScoreReader.learn(dataset_true, dataset_pred, has_range)
        X = self._twin_input(dataset_pred)
        rows = self._fit_rows(dataset_true, weights)
        self._fit_twin(self._twin(dataset_true.favorable_label), X[rows.decides], rows)
        if self.rule_.uses_chance:
            self._learn_draws(dataset_pred, rows)
        return self

    @shared_entries(ENTRIES)
    def fit_predict(
        self,
        dataset_true: BinaryLabelDataset,
        dataset_pred: BinaryLabelDataset,
        *,
        weights: ArrayLike | None = None,
    ) -> BinaryLabelDataset:
        """Fit, and then predict `dataset_pred`.

        Parameters
        ----------
        $dataset_true
        $dataset_pred
        $weights

        Returns
        -------
        BinaryLabelDataset
            A copy of `dataset_pred` with fair labels, as from `predict`.
        """
        return self.fit(dataset_true, dataset_pred, weights=weights).predict(dataset_pred)


class GroupScorePostprocessing(ScorePostprocessing[Twin, GroupRule]):
    """An algorithm that decides from the score and the side."""

    # Only an algorithm that randomizes takes a seed.
    seed: Seed | None = None
    # Whether the rows' contents tell them apart, so that seeded draws can follow those.
    _rows_differ = False

    def _twin_input(self, dataset: BinaryLabelDataset) -> np.ndarray:
        return self._reader.scores(dataset)

    def _learn_draws(self, dataset: BinaryLabelDataset, rows: FitRows) -> None:
        encoded = Rows.learn(rows.y == dataset.favorable_label, rows.sample_weight, rows.sides)
        self._rows_differ = rows_differ(self._contents(dataset)[rows.decides], encoded)

    def _contents(self, dataset: BinaryLabelDataset) -> np.ndarray:
        return np.column_stack([dataset.features, self._reader.scores(dataset)])

    @shared_entries(ENTRIES)
    def predict(
        self, dataset: BinaryLabelDataset, *, ids: ArrayLike | None = None
    ) -> BinaryLabelDataset:
        """Decide by the scores and the sides. Rows on neither side keep the model's decision.

        Parameters
        ----------
        $dataset
        ids : array-like of shape (n_samples,), default=None
            Integers or strings. A randomized decision then depends only on the rule and the id.

        Returns
        -------
        BinaryLabelDataset
            A copy with fair labels. Its scores are the probability of the favourable decision.
        """
        rule = self._fitted_twin(dataset).rule_
        scores = self._reader.scores(dataset)
        on_a_side, sides = self._sides(dataset)
        if ids is not None:
            check_aligned(scores=scores, ids=ids)
            ids = read_column(ids, "ids").values[on_a_side]
        contents = self._contents(dataset)[on_a_side] if self._rows_differ else None
        probabilities = rule.predict_proba(scores[on_a_side], sensitive_features=sides)
        decisions = rule.predict(
            scores[on_a_side], sensitive_features=sides, ids=ids, random_state=self.seed, X=contents
        )

        accepted = self._reader.decisions(dataset)
        accepted[on_a_side] = decisions == dataset.favorable_label
        probability = accepted.astype(float)
        probability[on_a_side] = probabilities[:, rule.problem.labels.positive]
        return with_decisions(dataset, accepted, probability)


class BlindScorePostprocessing(ScorePostprocessing[Twin, FittedRule]):
    """An algorithm that decides every row from its score and its features, without the side.

    Its twin is given ``score_column=SCORE_COLUMN`` and ``missing_groups=[]``.
    """

    _decides_all_rows = True

    def _twin_input(self, dataset: BinaryLabelDataset) -> pd.DataFrame:
        return blind_features(dataset).assign(**{SCORE_COLUMN: self._reader.scores(dataset)})

    @shared_entries(ENTRIES)
    def predict(
        self, dataset: BinaryLabelDataset, *, ids: ArrayLike | None = None
    ) -> BinaryLabelDataset:
        """Decide every row by its score and its features.

        Parameters
        ----------
        $dataset
        ids : array-like of shape (n_samples,), default=None
            Not used, because no decision is randomized.

        Returns
        -------
        BinaryLabelDataset
            A copy with fair labels. Its scores are 1 for the favourable decision, and else 0.
        """
        decisions = self._fitted_twin(dataset).predict(self._twin_input(dataset))
        return with_decisions(dataset, decisions == dataset.favorable_label)

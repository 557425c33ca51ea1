"""The post-processors. Each hands its work to the Fairlearn-style estimator."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd

from fair_odt_plugins.inputs import check_aligned, read_column, read_finite
from fair_odt_plugins.problem import Constraints, Objective, Rows
from fair_odt_plugins.rules import rows_differ
from fair_odt_plugins.support import warn

from ..fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
)
from ._datasets import (
    UNPRIVILEGED,
    Groups,
    GroupTransformer,
    check_features,
    check_same_rows,
    with_decisions,
)

_COMMON = ("constraints", "tol", "objective", "time_limit", "confidence")


def _is_hard(dataset: Any) -> np.ndarray:
    return np.isin(dataset.scores, [0, 1, dataset.favorable_label, dataset.unfavorable_label])


class ScorePostprocessing(GroupTransformer):
    """An algorithm that reads a dataset's scores."""

    seed: Any = None
    _rows_differ = False

    @abstractmethod
    def _classifier(self, pos_label: float) -> Any:
        """The unfitted estimator for precomputed scores."""

    def fit(self, dataset_true: Any, dataset_pred: Any, *, weights: Any = None) -> Self:
        """Fit on the labels and weights of `dataset_true` and the scores of `dataset_pred`.

        `weights` is the cost of getting each row wrong, which the rates ignore.
        """
        check_same_rows(dataset_true, dataset_pred)
        scores = read_finite(dataset_pred.scores, "dataset_pred.scores")
        # AIF360 fills the scores with the true labels, and they stay when the labels are replaced.
        truth = dataset_true.labels[:, 0]
        self._reads_labels = any(
            np.array_equal(scores, copy) for copy in (truth, truth == dataset_true.favorable_label)
        )
        self._share_hard = (_is_hard(dataset_pred).sum() + 1) / (len(scores) + 1)
        if self._share_hard == 1:
            source = "its labels" if self._reads_labels else "those"
            warn(
                "The scores are only 0 and 1, or copies of the labels, which is AIF360's default, "
                f"so the rule learns from {source}. It can do better if dataset_pred.scores is the "
                "model's probability of the favourable label."
            )
        scores = self._scores(dataset_pred)
        listed, arguments = self._fit_arguments(dataset_true, weights)
        model = self._classifier(dataset_true.favorable_label).fit(
            self._input(dataset_pred)[listed], **arguments
        )
        self._keep(model, listed)
        if self.rule_.uses_chance:
            favourable = arguments["y"] == dataset_true.favorable_label
            rows = Rows.learn(
                favourable, arguments["sample_weight"], arguments["sensitive_features"]
            )
            X = np.column_stack([dataset_pred.features, scores])
            self._rows_differ = rows_differ(X[listed], rows)
        # Users often copy the true dataset and set only its scores. Its labels are then the
        # truth, which must not be passed off as the model's decisions.
        self._labels_are_decisions = not np.array_equal(dataset_true.labels, dataset_pred.labels)
        return self

    def _input(self, dataset: Any) -> Any:
        """The estimator's X."""
        return self._scores(dataset)

    def _scores(self, dataset: Any) -> np.ndarray:
        if self._reads_labels:
            return (dataset.labels[:, 0] == dataset.favorable_label).astype(float)
        scores = read_finite(dataset.scores, "dataset.scores")
        if self._share_hard ** len(scores) < 1e-9 and _is_hard(dataset).all():
            raise ValueError(
                "The dataset's scores are only labels, which is AIF360's default, but they were "
                "probabilities in fit. Set dataset.scores to the model's scores."
            )
        return scores

    def predict(self, dataset: Any, *, ids: Any = None) -> Any:
        """A copy of `dataset` with fair labels, and the probability of each as its score.

        Rows on neither side keep the model's own decision. With `ids`, one for each row, a
        randomized decision depends only on the rule and the id.
        """
        rule = self._fitted(dataset).rule_
        scores = self._scores(dataset)
        listed, side = self._sides(dataset)
        favourable = scores > 0.5
        if self._labels_are_decisions:
            favourable = dataset.labels[:, 0] == dataset.favorable_label
        if ids is not None:
            check_aligned(scores=scores, ids=ids)
            ids = read_column(ids, "ids").values[listed]
        probability = favourable.astype(float)
        both = rule.predict_proba(scores[listed], sensitive_features=side)
        probability[listed] = both[:, rule.problem.labels.positive]
        X = np.column_stack([dataset.features, scores])[listed]
        decisions = rule.predict(
            scores[listed],
            sensitive_features=side,
            ids=ids,
            random_state=self.seed,
            X=X if self._rows_differ else None,
        )
        favourable[listed] = decisions == dataset.favorable_label
        return with_decisions(dataset, favourable, probability)

    def fit_predict(self, dataset_true: Any, dataset_pred: Any, *, weights: Any = None) -> Any:
        """Fit, and then predict `dataset_pred`."""
        return self.fit(dataset_true, dataset_pred, weights=weights).predict(dataset_pred)


class RejectOptionPostprocessing(ScorePostprocessing):
    """Reject option, raising the side that the model's decisions leave behind.

    That can be the privileged side. With `theta`, it is the published rule, which always raises
    the unprivileged one.

    Parameters
    ----------
    unprivileged_groups, privileged_groups : list of dict
        The two sides. A row is on one if it matches every key of any of its dicts.
    constraints, tol, objective, theta, threshold, time_limit, confidence
        As in `RejectOptionClassifier`.

    Attributes
    ----------
    rule_ : RejectOptionRule
    """

    def __init__(
        self,
        unprivileged_groups: Groups,
        privileged_groups: Groups,
        *,
        constraints: Constraints = "demographic_parity",
        tol: float | None = 0.02,
        objective: Objective = "accuracy_score",
        theta: float | None = None,
        threshold: float | str = 0.5,
        time_limit: float = 30,
        confidence: float | None = None,
    ) -> None:
        super().__init__(
            unprivileged_groups,
            privileged_groups,
            constraints=constraints,
            tol=tol,
            objective=objective,
            theta=theta,
            threshold=threshold,
            time_limit=time_limit,
            confidence=confidence,
        )

    def _classifier(self, pos_label: float) -> RejectOptionClassifier:
        return RejectOptionClassifier(
            "precomputed",
            pos_label=pos_label,
            raised_groups=None if self.theta is None else UNPRIVILEGED,
            **self._options(*_COMMON, "theta", "threshold"),
        )


class RandomizedThresholdPostprocessing(ScorePostprocessing):
    """Randomized thresholds for the unprivileged side and the privileged one.

    Parameters
    ----------
    unprivileged_groups, privileged_groups : list of dict
        The two sides. A row is on one if it matches every key of any of its dicts.
    constraints, tol, objective, flip, time_limit, confidence, draw_key
        As in `RandomizedThresholdClassifier`.
    seed : int, optional
        Makes `predict` repeat. NumPy's global generator is left alone. If many people's rows are
        alike, a small dataset needs `ids` instead.

    Attributes
    ----------
    rule_ : ThresholdRule
    """

    def __init__(
        self,
        unprivileged_groups: Groups,
        privileged_groups: Groups,
        *,
        constraints: Constraints = "demographic_parity",
        tol: float | None = 0.0,
        objective: Objective = "accuracy_score",
        flip: bool = False,
        time_limit: float = 30,
        confidence: float | None = None,
        seed: int | None = None,
        draw_key: int | None = None,
    ) -> None:
        super().__init__(
            unprivileged_groups,
            privileged_groups,
            constraints=constraints,
            tol=tol,
            objective=objective,
            flip=flip,
            time_limit=time_limit,
            confidence=confidence,
            seed=seed,
            draw_key=draw_key,
        )

    def _classifier(self, pos_label: float) -> RandomizedThresholdClassifier:
        return RandomizedThresholdClassifier(
            "precomputed",
            pos_label=pos_label,
            **self._options(*_COMMON, "flip", "draw_key"),
        )


class LeafRelabelPostprocessing(GroupTransformer):
    """Leaf relabelling of a fitted tree that reads ``dataset.features``.

    Parameters
    ----------
    unprivileged_groups, privileged_groups : list of dict
        The two sides. A row is on one if it matches every key of any of its dicts.
    estimator : fitted tree classifier
        Trained on ``dataset.features`` and ``dataset.labels``. It is never changed.
    constraints, tol, objective, method, time_limit, confidence
        As in `LeafRelabelClassifier`.

    Attributes
    ----------
    rule_ : LeafRelabelRule
    """

    def __init__(
        self,
        unprivileged_groups: Groups,
        privileged_groups: Groups,
        *,
        estimator: Any,
        constraints: Constraints = "demographic_parity",
        tol: float | None = 0.02,
        objective: Objective = "accuracy_score",
        method: str = "exact",
        time_limit: float = 30,
        confidence: float | None = None,
    ) -> None:
        super().__init__(
            unprivileged_groups,
            privileged_groups,
            estimator=estimator,
            constraints=constraints,
            tol=tol,
            objective=objective,
            method=method,
            time_limit=time_limit,
            confidence=confidence,
        )

    def fit(self, dataset_true: Any, dataset_pred: Any = None, *, weights: Any = None) -> Self:
        """Relabel the leaves on `dataset_true`. `dataset_pred` is not needed."""
        listed, arguments = self._fit_arguments(dataset_true, weights)
        model = LeafRelabelClassifier(
            prefit=True,
            pos_label=dataset_true.favorable_label,
            **self._options("estimator", *_COMMON, "method"),
        ).fit(self._features(dataset_true)[listed], **arguments)
        self._keep(model, listed)
        self._feature_names = list(dataset_true.feature_names)
        return self

    def predict(self, dataset: Any) -> Any:
        """A copy of `dataset` with fair labels. Rows on neither side keep the tree's own."""
        model, X = self._fitted(dataset), self._features(dataset)
        check_features(dataset, self._feature_names)
        listed, _ = self._sides(dataset)
        decisions = np.where(listed, model.predict(X), model.estimator_.predict(X))
        favourable = decisions == dataset.favorable_label
        return with_decisions(dataset, favourable, favourable)

    def fit_predict(
        self, dataset_true: Any, dataset_pred: Any = None, *, weights: Any = None
    ) -> Any:
        """Fit, and then predict `dataset_pred` if it is given, or else `dataset_true`."""
        return self.fit(dataset_true, weights=weights).predict(
            dataset_true if dataset_pred is None else dataset_pred
        )

    def _features(self, dataset: Any) -> Any:
        if hasattr(self.estimator, "feature_names_in_"):
            return pd.DataFrame(dataset.features, columns=dataset.feature_names)
        return dataset.features

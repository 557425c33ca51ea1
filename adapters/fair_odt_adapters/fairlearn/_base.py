"""What the three post-processors share as scikit-learn classifiers."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags

from fair_odt_plugins.inputs import (
    check_aligned,
    check_flag,
    class_array,
    groups_from,
    read_weights,
)
from fair_odt_plugins.problem import Constraints, Objective, Problem, Rows, pose, resolve

_ROUTED = {"sensitive_features": True, "control_features": True}


class PostProcessor(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A wrapped model, and a fair `rule_` on top of it."""

    # Groups are always wanted, so users need not request them one method at a time.
    __metadata_request__fit: ClassVar = _ROUTED
    __metadata_request__predict: ClassVar = _ROUTED
    __metadata_request__predict_proba: ClassVar = _ROUTED
    __metadata_request__score: ClassVar = _ROUTED

    estimator: Any
    constraints: Constraints
    tol: float | None
    objective: Objective
    prefit: bool
    pos_label: Any
    sensitive_columns: Any
    rule_: Any

    def _is_prefit(self) -> bool:
        check_flag("prefit", self.prefit)
        return bool(self.prefit) or isinstance(self.estimator, FrozenEstimator)

    def _pose(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any,
        sample_weight: Any,
        control_features: Any,
        *,
        needs_pos_label: bool = False,
    ) -> tuple[Problem, Rows]:
        if self.estimator is None:
            raise ValueError("estimator is required.")
        check_aligned(
            X=X,
            y=y,
            sensitive_features=sensitive_features,
            sample_weight=sample_weight,
            control_features=control_features,
        )
        return pose(
            y,
            sensitive_features=groups_from(X, sensitive_features, self.sensitive_columns),
            constraints=resolve(self.constraints, self.tol),
            objective=self.objective,
            pos_label=self.pos_label,
            sample_weight=sample_weight,
            control_features=control_features,
            needs_pos_label=needs_pos_label,
        )

    @property
    def classes_(self) -> np.ndarray:
        return class_array(self.rule_.problem.labels.classes)

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.estimator_.feature_names_in_

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sensitive_features: Any = None,
        control_features: Any = None,
    ) -> float:
        """The accuracy of the decisions; for a randomized rule, its exact expectation."""
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        probabilities = self.predict_proba(
            X, sensitive_features=sensitive_features, control_features=control_features
        )
        labels = self.rule_.problem.labels
        acceptance = probabilities[:, labels.positive]
        if not len(acceptance):
            raise ValueError("X has no rows to score.")
        correct = np.where(labels.is_positive(y), acceptance, 1 - acceptance)
        return float(np.average(correct, weights=read_weights(sample_weight)))

    def __sklearn_clone__(self) -> Self:
        if not self.prefit:
            return super().__sklearn_clone__()
        # A prefit model is an input, like the data: cloning it would throw its training away.
        shell = copy.copy(self)
        shell.estimator = None
        cloned = BaseEstimator.__sklearn_clone__(shell)
        cloned.estimator = self.estimator
        return cloned

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = copy.copy(get_tags(self.estimator).input_tags)
        return tags

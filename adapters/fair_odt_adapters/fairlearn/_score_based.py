"""What the two score-based post-processors share."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fair_odt_plugins.inputs import (
    BinaryLabels,
    Columns,
    as_list,
    check_aligned,
    choose_predict_method,
    fit_copy,
    groups_from,
    out_of_fold_scores,
    plain_labels,
    positive_column,
    positive_scores,
    read_columns,
    read_finite,
    read_weights,
)
from fair_odt_plugins.postprocessing import Curve, ScoreRule, score_curves
from fair_odt_plugins.problem import Problem, Rows

from ._base import PostProcessor


class ScorePostProcessor(PostProcessor, metaclass=ABCMeta):
    """A post-processor that decides from the model's score and the group."""

    cv: Any
    predict_method: str

    @abstractmethod
    def _fit_rule(self, problem: Problem, curves: list[Curve], method: str | None) -> ScoreRule:
        """Fit the rule on scores that came from the model's `method`."""

    def _needs_pos_label(self) -> bool:
        return False

    def _check_weights(self, weight: np.ndarray | None) -> None:
        """Refuse weights if the method cannot honour them."""

    def _landmarks(self) -> tuple[float, list[float]]:
        """The score that bins must be mirrored about, and those at which a bin must start."""
        return 0.0, []

    def _is_precomputed(self) -> bool:
        if isinstance(self.estimator, str) and self.estimator != "precomputed":
            raise ValueError(f'estimator must be a model or "precomputed"; got {self.estimator!r}.')
        return isinstance(self.estimator, str)

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        control_features: Any = None,
        labels: Any = None,
    ) -> Self:
        """Fit the model, unless it is prefit, and then the rule.

        Parameters
        ----------
        X : any
            The model's input, or the scores if ``estimator="precomputed"``.
        y : array-like of shape (n,)
            Any two labels.
        sensitive_features : array-like of shape (n,) or (n, columns), optional
            The groups. Required unless `sensitive_columns` is set.
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.
        control_features : array-like of shape (n,) or (n, columns), optional
            Strata, each of which gets its own rule and must meet the constraints.
        labels : array-like of shape (2,), optional
            Says that precomputed X has a column for each of these classes, and that the groups
            default to its named index levels. AIF360's ``PostProcessingMeta`` passes it.
        """
        self._prepare(X, y, sensitive_features, sample_weight, control_features, labels)(self)
        return self

    def _prepare(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        control_features: Any = None,
        labels: Any = None,
    ) -> Callable[[Self], None]:
        """Do all that does not depend on `tol`. The result fits a copy that has any `tol`."""
        precomputed = self._is_precomputed()
        if labels is not None and not precomputed:
            raise ValueError('Inside PostProcessingMeta, set estimator="precomputed".')
        in_index = labels is not None and sensitive_features is None
        in_index = in_index and self.sensitive_columns is None
        problem, rows = self._pose(
            X,
            y,
            _index_groups(X) if in_index else sensitive_features,
            sample_weight,
            control_features,
            needs_pos_label=self._needs_pos_label() or (precomputed and labels is None),
        )
        column = None if labels is None else positive_column(labels, problem.labels)
        self._check_weights(weight := read_weights(sample_weight))
        model, method = self.estimator, None
        if precomputed:
            scores = self._precomputed_scores(X, column)
        else:
            method = choose_predict_method(model, self.predict_method)
            if self._is_prefit():
                scores = positive_scores(model, X, method, problem.labels)
            else:
                y = plain_labels(y, problem.labels)
                model, scores, held_out = self._train(X, y, weight, method, problem.labels)
                if held_out is not None:
                    problem, rows = _only(held_out, problem, rows)
        check_aligned(scores=scores, y=y)
        curves = score_curves(scores, rows)

        def finish(fitted: Self) -> None:
            fitted._finish(problem, curves, model, method, column, in_index)

        return finish

    def _train(
        self, X: Any, y: np.ndarray, weight: np.ndarray | None, method: str, labels: BinaryLabels
    ) -> tuple[Any, np.ndarray, np.ndarray | None]:
        """The fitted model, honest scores, and which rows have one if not all do."""
        scores = out_of_fold_scores(
            self.estimator, X, y, weight, cv=self.cv, method=method, labels=labels
        )
        return fit_copy(self.estimator, X, y, weight), scores, None

    def _finish(
        self,
        problem: Problem,
        curves: list[Curve],
        model: Any = "precomputed",
        method: str | None = None,
        column: int | None = None,
        in_index: bool = False,
    ) -> None:
        self.rule_ = self._fit_rule(problem.asking(self.constraints, self.tol), curves, method)
        self.estimator_ = model
        self._method, self._score_column, self._groups_in_index = method, column, in_index

    def _precomputed_scores(self, X: Any, column: int | None) -> np.ndarray:
        table = read_columns(X, "X")
        keys = as_list(self.sensitive_columns)
        table = [
            candidate
            for position, candidate in enumerate(table)
            if not {candidate.name, position, position - len(table)} & set(keys)
        ]
        if len(table) != (1 if column is None else 2):
            wanted = "the positive class's score" if column is None else "a score for each class"
            raise ValueError(
                f'With estimator="precomputed", X is {wanted}, but it has {len(table)} columns.'
            )
        return read_finite(Columns([table[column or 0]._replace(argument="The score")]), "")

    def _rule_inputs(
        self, X: Any, sensitive_features: Any, control_features: Any, ids: Any = None
    ) -> dict[str, Any]:
        check_is_fitted(self)
        check_aligned(
            X=X, sensitive_features=sensitive_features, control_features=control_features, ids=ids
        )
        if self._groups_in_index and sensitive_features is None:
            sensitive_features = _index_groups(X)
        if self._method is None:
            scores = self._precomputed_scores(X, self._score_column)
        else:
            labels = self.rule_.problem.labels
            scores = positive_scores(self.estimator_, X, self._method, labels)
        return {
            "scores": scores,
            "sensitive_features": groups_from(X, sensitive_features, self.sensitive_columns),
            "control_features": control_features,
        }

    def predict_proba(
        self, X: Any, *, sensitive_features: Any = None, control_features: Any = None
    ) -> np.ndarray:
        """The probability of each *decision*, in the order of `classes_`. It is deterministic."""
        inputs = self._rule_inputs(X, sensitive_features, control_features)
        return self.rule_.predict_proba(**inputs)

    def _get_tags(self) -> dict[str, bool]:
        """What AIF360's PostProcessingMeta asks of a post-processor."""
        return {"requires_proba": True}

    def __sklearn_tags__(self) -> Tags:
        # scikit-learn 1.6 warns about a class that defines _get_tags without this.
        return super().__sklearn_tags__()


def _only(marked: np.ndarray, problem: Problem, rows: Rows) -> tuple[Problem, Rows]:
    """The same problem on some of its rows, which must leave no group empty."""
    keep = marked if rows.keep is None else marked & rows.keep
    inside = rows.kept(marked)
    rows = Rows(rows.blocks, rows.block[inside], rows.positive[inside], None, keep)
    if not (weight := rows.total()).any(axis=1).all() or not weight.any(axis=0).all():
        name = rows.blocks.describe(int(weight.sum(axis=1).argmin()))
        raise ValueError(f"Too few rows of {name} are left once the model has its own to train on.")
    return replace(problem, weight=weight), rows


def _index_groups(X: Any) -> pd.DataFrame:
    names = [name for name in getattr(getattr(X, "index", None), "names", ()) if name is not None]
    if not names:
        raise ValueError("The groups are missing: X has no named pandas index level to read.")
    return X.index.to_frame()[names]

"""Scoring and unwrapping the user's own model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ..support import listing
from ._columns import Columns, read_columns, select_columns
from ._encoding import BinaryLabels, read_finite
from ._hidden import NOTHING_HIDDEN, Hidden
from ._parameters import check_choice

_PREDICT_METHODS = ("predict_proba", "decision_function", "predict")


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """The transformers in front of a model's final step, and that step."""
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    if isinstance(model, Pipeline):
        inner, final = unwrap(model[-1])
        steps = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        # A resampler, as imbalanced-learn has them, acts only in fitting.
        return [step for step in steps if not hasattr(step, "fit_resample")] + inner, final
    return [], model


def transform(transformers: list[Any], X: Any) -> Any:
    for transformer in transformers:
        X = transformer.transform(X)
    return X


@dataclass(frozen=True)
class Scorer:
    """A fitted model, and how its score for the positive class is read."""

    model: Any
    method: str
    labels: BinaryLabels
    hidden: Hidden = NOTHING_HIDDEN

    @classmethod
    def of(
        cls, model: Any, method: str, labels: BinaryLabels, hidden: Hidden = NOTHING_HIDDEN
    ) -> "Scorer":
        check_choice("predict_method", method, ("auto", *_PREDICT_METHODS))
        names: tuple[str, ...] = _PREDICT_METHODS if method == "auto" else (method,)
        final = unwrap(getattr(model, "best_estimator_", model))[1]
        if method == "auto" and getattr(final, "probabilities_are_decisions", False):
            names = ("decision_function", *names)
        for name in names:
            if hasattr(model, name):
                return cls(model, name, labels, hidden)
        raise ValueError(f"{type(model).__name__} has no method {' or '.join(names)}.")

    def __call__(self, X: Any) -> np.ndarray:
        labels, method = self.labels, self.method
        output = getattr(self.model, method)(self.hidden.mask(X))
        classes = getattr(self.model, "classes_", None)
        if method == "predict" and classes is not None:
            return labels.is_positive(output, "The model's prediction").astype(float)
        column = labels.positive if classes is None else positive_column(classes, labels)
        output = np.asarray(output)
        if output.ndim == 2 and output.shape[1] == 2:
            return read_finite(output[:, column], "The model's score")
        # A single output, as from a regressor or a decision function, scores the second class.
        scores = read_finite(output, "The model's score")
        return scores if column else -scores if method == "decision_function" else 1 - scores


@dataclass(frozen=True)
class Precomputed:
    """X holds the scores, beside the columns that `beside` names.

    If `column` is set, there is a score for each class, and that one is the positive class's.
    """

    beside: tuple[Any, ...] = ()
    column: int | None = None
    model = method = "precomputed"

    def __call__(self, X: Any) -> np.ndarray:
        table = read_columns(X, "X")
        table = [
            candidate
            for position, candidate in enumerate(table)
            if not {candidate.name, position, position - len(table)} & set(self.beside)
        ]
        if len(table) != (1 if self.column is None else 2):
            wanted = (
                "the positive class's score" if self.column is None else "a score for each class"
            )
            raise ValueError(
                f'With estimator="precomputed", X is {wanted}, but it has {len(table)} columns.'
            )
        return read_finite(Columns([table[self.column or 0]._replace(argument="The score")]), "")


@dataclass(frozen=True)
class ScoreColumn:
    """The scores are one column of X: by name, or by position among `width` columns."""

    key: str | int
    width: int
    model = method = "precomputed"

    def __call__(self, X: Any) -> np.ndarray:
        table = read_columns(X, "X")
        if isinstance(self.key, int) and len(table) != self.width:
            raise ValueError(
                f"X has {len(table)} columns without names, but had {self.width} in fit."
            )
        (position,) = select_columns(table, self.key, "score_column")
        return read_finite(Columns([table[position]]), "")


def positive_column(classes: Any, labels: BinaryLabels) -> int:
    """Where the positive class is among a model's classes."""
    classes = np.asarray(classes).tolist()
    if set(classes) != set(labels.classes):
        raise ValueError(
            f"The model's classes are {listing(classes)}, but y holds {listing(labels.classes)}."
        )
    return classes.index(labels.pos_label)

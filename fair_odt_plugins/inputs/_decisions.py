"""What any fitted model decides, for the review, the monitor and the scorer."""

import inspect
from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
from sklearn.base import is_classifier

from ..support import ArrayLike, Estimator, MatrixLike
from ._column_values import factorize
from ._columns import read_columns
from ._encoding import BinaryLabels
from ._models import transform, unwrap

Value = TypeVar("Value")


def final_step(model: Estimator) -> tuple[list[Estimator], Estimator]:
    """A model's transformers and its final step. In a fitted search, those of its best model."""
    transformers, final = unwrap(model)
    if not hasattr(final, "best_estimator_"):
        return transformers, final
    inner, final = final_step(final.best_estimator_)
    return transformers + inner, final


def taken_by(method: Callable[..., object], keywords: Mapping[str, Value]) -> dict[str, Value]:
    """Those of the keywords that have a value, and that the method names."""
    names = inspect.signature(method).parameters
    return {name: value for name, value in keywords.items() if name in names and value is not None}


def gives_decision_chances(model: Estimator) -> bool:
    """Whether `predict_proba` gives the probability of each decision, and not a score."""
    _, final = final_step(model)
    return bool(getattr(final, "probabilities_are_decisions", False))


def gives_only_scores(model: Estimator, X: MatrixLike, labels: BinaryLabels) -> bool:
    """Whether `predict` gives scores and not labels, as in statsmodels or a LightGBM Booster."""
    _, final = final_step(model)
    if hasattr(model, "classes_") or (hasattr(final, "__sklearn_tags__") and is_classifier(final)):
        return False
    if "sensitive_features" in inspect.signature(final.predict).parameters:
        return False
    output = read_columns(model.predict(X), "The model's prediction")
    if len(output) != 1:
        return True
    _, predicted = factorize(output[0])
    return not set(predicted).issubset(labels.classes)


def acceptance_of(
    model: Estimator, X: MatrixLike, labels: BinaryLabels, people: Mapping[str, ArrayLike | None]
) -> np.ndarray:
    """Each row's probability of the favourable decision, as the model decides by itself.

    `people` has the groups and strata, which the model is given if it asks for them.
    """
    transformers, final = final_step(model)
    if getattr(final, "sensitive_columns", None) is not None:
        people = {**people, "sensitive_features": None}
    if gives_decision_chances(final):
        keywords = taken_by(final.predict_proba, people)
        probabilities = final.predict_proba(transform(transformers, X), **keywords)
        classes = np.asarray(final.classes_).tolist()
        return probabilities[:, classes.index(labels.pos_label)]
    keywords = taken_by(final.predict, people)
    if keywords:
        decisions = final.predict(transform(transformers, X), **keywords)
    else:
        decisions = model.predict(X)
    return labels.is_positive(decisions, "The model's prediction").astype(float)

"""What any fitted model decides, for the review, the monitor and the scorer."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ._column_values import factorize
from ._columns import read_columns
from ._encoding import BinaryLabels
from ._models import transform, unwrap


def final_step(model: Any) -> tuple[list[Any], Any]:
    """As `unwrap`, and through a fitted search to its best estimator."""
    transformers, final = unwrap(model)
    if not hasattr(final, "best_estimator_"):
        return transformers, final
    inner, final = final_step(final.best_estimator_)
    return transformers + inner, final


def taken_by(method: Callable[..., Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the keywords that have a value, and that the method names."""
    names = inspect.signature(method).parameters
    return {name: value for name, value in keywords.items() if name in names and value is not None}


def gives_decision_chances(model: Any) -> bool:
    """Whether `predict_proba` gives the chance of each decision, and not a score."""
    return bool(getattr(final_step(model)[1], "probabilities_are_decisions", False))


def gives_only_scores(model: Any, X: Any, labels: BinaryLabels) -> bool:
    """Whether `predict` gives scores and not labels, as in statsmodels or a LightGBM Booster."""
    final = final_step(model)[1]
    if hasattr(model, "classes_") or (hasattr(final, "__sklearn_tags__") and is_classifier(final)):
        return False
    if "sensitive_features" in inspect.signature(final.predict).parameters:
        return False
    output = read_columns(model.predict(X), "The model's prediction")
    return len(output) != 1 or not set(factorize(output[0])[1]) <= set(labels.classes)


def acceptance_of(
    model: Any, X: Any, labels: BinaryLabels, people: Mapping[str, Any]
) -> np.ndarray:
    """Each row's probability of the favourable decision, as the model decides by itself.

    `people` has the groups and strata, which the model is given if it asks for them.
    """
    transformers, final = final_step(model)
    if getattr(final, "sensitive_columns", None) is not None:
        people = {**people, "sensitive_features": None}
    if gives_decision_chances(final):
        chances = final.predict_proba(
            transform(transformers, X), **taken_by(final.predict_proba, people)
        )
        return chances[:, np.asarray(final.classes_).tolist().index(labels.pos_label)]
    if keywords := taken_by(final.predict, people):
        decisions = final.predict(transform(transformers, X), **keywords)
    else:
        decisions = model.predict(X)
    return labels.is_positive(decisions, "The model's prediction").astype(float)

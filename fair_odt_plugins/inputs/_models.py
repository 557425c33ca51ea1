"""Fitting, scoring and unwrapping the user's own model. X reaches it untouched."""

from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.validation import has_fit_parameter

from ..support import listing, warn
from ._encoding import BinaryLabels, read_finite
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


def fit_copy(model: Any, X: Any, y: np.ndarray, weight: np.ndarray | None) -> Any:
    """A fitted clone of `model`, given the weights if it can take them."""
    name = None if weight is None else weight_parameter(model)
    if weight is not None and name is None:
        warn(
            f"{type(unwrap(model)[1]).__name__} does not take sample_weight, so the weights count "
            "in the fair rule but not in training the model.",
        )
    fitted = clone(model)
    fitted.fit(X, y, **({} if name is None else {name: weight}))
    return fitted


def seeded_copy(model: Any, seed: int) -> Any:
    """An unfitted clone in which every seed that was left open is set."""
    params = model.get_params()
    open_seeds = [k for k in params if k.split("__")[-1] == "random_state" and params[k] is None]
    return clone(model).set_params(**dict.fromkeys(open_seeds, seed))


def weight_parameter(model: Any) -> str | None:
    """The name under which the model's `fit` takes sample weights, if it does."""
    if isinstance(model, Pipeline):
        inner = weight_parameter(model[-1])
        if inner is None or get_config()["enable_metadata_routing"]:
            return inner
        return f"{model.steps[-1][0]}__{inner}"
    if has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    # A search passes its fit parameters on to the model inside it.
    return weight_parameter(model.estimator) if hasattr(model, "refit") else None


def choose_predict_method(model: Any, predict_method: str) -> str:
    check_choice("predict_method", predict_method, ("auto", *_PREDICT_METHODS))
    names = _PREDICT_METHODS if predict_method == "auto" else (predict_method,)
    for name in names:
        if hasattr(model, name):
            return name
    raise ValueError(f"{type(model).__name__} has no method {' or '.join(names)}.")


def positive_scores(model: Any, X: Any, method: str, labels: BinaryLabels) -> np.ndarray:
    """The model's score for the positive class."""
    output = getattr(model, method)(X)
    classes = getattr(model, "classes_", None)
    if method == "predict" and classes is not None:
        return labels.is_positive(output, "The model's prediction").astype(float)
    column = labels.positive if classes is None else positive_column(classes, labels)
    output = np.asarray(output)
    if output.ndim == 2 and output.shape[1] == 2:
        return read_finite(output[:, column], "The model's score")
    # A single output, as from a regressor or a decision function, scores the second class.
    scores = read_finite(output, "The model's score")
    return scores if column else -scores if method == "decision_function" else 1 - scores


def positive_column(classes: Any, labels: BinaryLabels) -> int:
    """Where the positive class is among a model's classes."""
    classes = np.asarray(classes).tolist()
    if set(classes) != set(labels.classes):
        raise ValueError(
            f"The model's classes are {listing(classes)}, but y holds {listing(labels.classes)}."
        )
    return classes.index(labels.pos_label)


def plain_labels(y: Any, labels: BinaryLabels) -> np.ndarray:
    """`y` as a NumPy array of its classes, which any model can fit on."""
    return labels.decode(labels.is_positive(y))


def out_of_fold_scores(
    model: Any,
    X: Any,
    y: np.ndarray,
    weight: np.ndarray | None,
    *,
    cv: Any,
    method: str,
    labels: BinaryLabels,
) -> np.ndarray:
    """Each row's score from a copy of the model that was trained without it."""
    (X,) = indexable(X)
    scores, times_scored = np.empty(len(y)), np.zeros(len(y), dtype=int)
    for train, test in check_cv(cv, y, classifier=True).split(X, y):
        fold_weight = None if weight is None else weight[train]
        fitted = fit_copy(model, _safe_indexing(X, train), y[train], fold_weight)
        scores[test] = positive_scores(fitted, _safe_indexing(X, test), method, labels)
        times_scored[test] += 1
    if (times_scored != 1).any():
        raise ValueError("cv must put every row in exactly one test fold, as KFold does.")
    return scores


def hold_out_half(
    model: Any,
    X: Any,
    y: np.ndarray,
    weight: np.ndarray | None,
    *,
    method: str,
    labels: BinaryLabels,
) -> tuple[Any, np.ndarray, np.ndarray]:
    """A copy trained on half of the rows, its scores on the others, and which those are.

    The halves are drawn without looking at the data, so the held-out rows stay independent.
    """
    (X,) = indexable(X)
    held_out = np.random.default_rng(0).permutation(len(y)) % 2 == 1
    train, test = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    train_weight = None if weight is None else weight[train]
    fitted = fit_copy(model, _safe_indexing(X, train), y[train], train_weight)
    scores = np.zeros(len(y))
    scores[test] = positive_scores(fitted, _safe_indexing(X, test), method, labels)
    return fitted, scores, held_out

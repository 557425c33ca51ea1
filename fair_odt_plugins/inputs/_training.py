"""Training copies of the user's own model."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.validation import _check_method_params

from ..support import warn
from ._encoding import BinaryLabels, read_weights
from ._hidden import NOTHING_HIDDEN, Hidden
from ._models import Scorer, unwrap


class Trainer:
    """Fits copies of a model on any of the given rows. `params` go to its `fit`."""

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any,
        labels: BinaryLabels,
        *,
        sample_weight: Any = None,
        params: Mapping[str, Any] | None = None,
        method: str = "auto",
        hidden: Hidden = NOTHING_HIDDEN,
    ) -> None:
        self.model, self.labels, self.method, self.hidden = model, labels, method, hidden
        (self.X,) = indexable(X)
        # As a NumPy array of its classes, which any model can fit on.
        self.y = labels.decode(labels.is_positive(y))
        self.params = {name: hidden.drop_within(value) for name, value in (params or {}).items()}
        if sample_weight is None:
            return
        if (name := weight_parameter(model)) is not None:
            self.params.setdefault(name, read_weights(sample_weight))
        else:
            warn(
                f"{type(unwrap(model)[1]).__name__} does not take sample_weight, so the weights "
                "count in the fair rule but not in training the model."
            )

    def take(self, rows: np.ndarray) -> Any:
        return _safe_indexing(self.X, rows)

    def fit(self, rows: np.ndarray | None = None) -> Scorer:
        X, y, params = self.X, self.y, self.params
        if rows is not None:
            X, y, params = self.take(rows), y[rows], cut_params(params, y, rows)
        fitted = clone(self.model)
        try:
            fitted.fit(self.hidden.drop(X), y, **params)
        except (KeyError, ValueError) as error:
            if self.hidden.positions:
                error.add_note(f"The model is not given the groups' columns, {self.hidden}.")
            raise
        return Scorer.of(fitted, self.method, self.labels, self.hidden)


def cut_params(params: Mapping[str, Any], y: Any, rows: np.ndarray) -> dict[str, Any]:
    """Fit parameters, with those that have an entry for each of `y` cut to some rows."""
    return _check_method_params(y, dict(params), rows)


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
    # A search passes its fit parameters on to the model inside it.
    if hasattr(model, "refit") and hasattr(model, "estimator"):
        return weight_parameter(model.estimator)
    taken = inspect.signature(model.fit).parameters.values()
    takes = any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in taken)
    return "sample_weight" if takes else None

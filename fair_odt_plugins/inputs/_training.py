"""Training copies of the user's own model."""

import copy
from collections.abc import Mapping

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import indexable
from sklearn.utils.validation import _check_method_params, check_is_fitted

from ..support import ArrayLike, Estimator, MatrixLike, warn
from ._encoding import BinaryLabels, read_weights
from ._hidden import NOTHING_HIDDEN, Hidden, take_input
from ._models import Scorer, unwrap
from ._routing import (
    declines_weights,
    fit_requests,
    is_routing,
    request_weights,
    requested,
    weight_parameter,
)

# What XGBoost, LightGBM, CatBoost and linear models call a part of each row's score that is given.
_OFFSETS = frozenset({"base_margin", "init_score", "baseline", "offset", "exposure"})


class Trainer:
    """Fits copies of a model on any of the given rows.

    `params` go to its `fit`, and so does `sample_weight`, unless the model declines it. With
    metadata routing on, `groups` go to a model that requests them, such as a search.
    """

    def __init__(
        self,
        model: Estimator,
        X: MatrixLike,
        y: ArrayLike,
        labels: BinaryLabels,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        params: Mapping[str, object] | None = None,
        method: str = "auto",
        hidden: Hidden = NOTHING_HIDDEN,
    ) -> None:
        self.model = unfitted_copy(model)
        self.labels = labels
        self.method = method
        (self.X,) = indexable(X)
        # As a NumPy array of its classes, which any model can fit on.
        self.y = labels.decode(labels.is_positive(y))
        self.hidden = hidden.with_constants(self.X)
        self.params = dict(params or {})
        _refuse_offsets(self.model, self.params)
        weight = read_weights(sample_weight)
        self._routes = is_routing() or (weight is not None and self._weights_need_routing())
        with config_context(enable_metadata_routing=self._routes):
            self.params = self._per_row_params(weight, groups) | self.params

    def _weights_need_routing(self) -> bool:
        """Whether to turn routing on, because only routing can bring the weights to the model.

        It stays off if there are other `params`, since their names assume that it is off.
        """
        if self.params or weight_parameter(self.model) is not None:
            return False
        with config_context(enable_metadata_routing=True):
            return weight_parameter(self.model) is not None

    def _per_row_params(
        self, weight: np.ndarray | None, groups: ArrayLike | None
    ) -> dict[str, object]:
        """The weights and the groups, as far as the model takes them and under its own names."""
        params: dict[str, object] = {}
        if weight is not None and not (self._routes and declines_weights(self.model)):
            name = weight_parameter(self.model)
            if name is None:
                _, final = unwrap(self.model)
                warn(
                    f"{type(final).__name__} does not take sample_weight, so the "
                    "weights count in the fair rule but not in training the model."
                )
            else:
                params[name] = weight
                if self._routes:
                    request_weights(self.model)
        if self._routes:
            metadata = {"sample_weight": weight, "groups": groups}
            given = {key: value for key, value in metadata.items() if value is not None}
            params |= requested(self.model, given)
        return params

    def take(self, rows: np.ndarray) -> MatrixLike:
        """These rows of X."""
        return take_input(self.X, rows)

    def fit(self, rows: np.ndarray | None = None) -> Scorer:
        """A trained copy. Score through the result, which masks the hidden columns in X."""
        numeric = self.hidden.with_numbers()
        try:
            return self._fit(rows, self.hidden)
        except Exception:
            # Only a trial shows whether a model takes text, and each library has its own error.
            pairs = zip(self.hidden.constants, numeric.constants, strict=True)
            if all(own is number for own, number in pairs):
                raise
            return self._fit(rows, numeric)

    def _fit(self, rows: np.ndarray | None, hidden: Hidden) -> Scorer:
        X = self.X if rows is None else self.take(rows)
        y = self.y if rows is None else self.y[rows]
        params = self.params if rows is None else cut_params(self.params, self.y, rows)
        params = {name: hidden.mask_within(value) for name, value in params.items()}
        fitted = unfitted_copy(self.model)
        try:
            with config_context(enable_metadata_routing=self._routes):
                fitted.fit(hidden.mask(X), y, **params)
        except ValueError as error:
            if hidden.positions:
                error.add_note(
                    f"The model is given a constant in place of the groups' columns, {hidden}. If "
                    "it cannot take one, drop them from X and pass sensitive_features."
                )
            raise
        return Scorer.of(fitted, self.method, self.labels, hidden)


def cut_params(params: Mapping[str, object], y: ArrayLike, rows: np.ndarray) -> dict[str, object]:
    """Fit parameters, with those that have an entry for each of `y` cut to some rows."""
    return _check_method_params(y, dict(params), rows)


def unfitted_copy(model: Estimator) -> Estimator:
    """A clone. An unfitted model that `clone` refuses, such as CatBoost's, is copied whole."""
    try:
        return clone(model)
    except (RuntimeError, TypeError) as error:
        if isinstance(error, RuntimeError) and not _is_fitted(model):
            return copy.deepcopy(model)
        raise TypeError(
            f"An unfitted copy of {type(model).__name__} cannot be made. Pass a scikit-learn model "
            "that is not fitted yet, or train it on other rows and pass it with prefit=True."
        ) from error


def seeded_copy(model: Estimator, seed: int) -> Estimator:
    """An unfitted clone in which every seed that was left open is set."""
    seeded = unfitted_copy(model)
    open_seeds = [
        name
        for name, value in seeded.get_params().items()
        if _without_step(name) == "random_state" and value is None
    ]
    return seeded.set_params(**dict.fromkeys(open_seeds, seed))


def _without_step(name: str) -> str:
    """A nested parameter's own name: "C" for "model__C"."""
    return name.split("__")[-1]


def _is_fitted(model: Estimator) -> bool:
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _refuse_offsets(model: Estimator, params: Mapping[str, object]) -> None:
    """A model that is trained with an offset needs it again for each score, and X lacks it."""
    aliases = {alias for name, alias in fit_requests(model) if name in _OFFSETS}
    for name, value in params.items():
        if value is not None and (_without_step(name) in _OFFSETS or name in aliases):
            raise ValueError(
                f"{name} is a part of each row's score, which predict would not be given. Make it "
                "a column of X. Or train and score the model yourself, and pass the whole scores "
                'as X, with estimator="precomputed".'
            )

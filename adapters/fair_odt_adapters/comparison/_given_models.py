"""The models that a user brings to a review: the present one, and the challengers."""

from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from fair_odt_plugins.inputs import BinaryLabels, Fitted, Precomputed, ScoreColumn
from fair_odt_plugins.support import Estimator, MatrixLike


@dataclass(frozen=True)
class GivenModel:
    """A model to train, a fitted one, or the name of a column of scores."""

    source: Estimator | str
    lower_is_better: bool

    def __post_init__(self) -> None:
        if self.is_trainable and _is_fitted(self.source):
            raise ValueError(
                f"{type(self.source).__name__} is fitted already, and a review would train a new "
                "copy that may decide differently. To review the fitted model itself, pass "
                "sklearn.frozen.FrozenEstimator(model), with rows that it was not trained on. To "
                "have a copy trained, pass sklearn.base.clone(model)."
            )

    @property
    def is_column(self) -> bool:
        return isinstance(self.source, str)

    @property
    def is_trainable(self) -> bool:
        """A model without `get_params`, such as a LightGBM Booster, can only be used as it is."""
        is_fixed = isinstance(self.source, FrozenEstimator | Fitted)
        return hasattr(self.source, "get_params") and not is_fixed


def _is_fitted(model: Estimator) -> bool:
    if hasattr(model, "is_fitted"):  # CatBoost's way.
        return bool(model.is_fitted())
    try:
        check_is_fitted(model)
    except (NotFittedError, AttributeError):
        return False
    return True


class GivenScores(Fitted):
    """A fitted model whose scores are a column of X, or all of X if that is "precomputed"."""

    def __init__(self, column: str, labels: BinaryLabels) -> None:
        self.column = column
        self.labels = labels

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """The scores, in the favourable label's column."""
        read = Precomputed() if self.column == "precomputed" else ScoreColumn(self.column, 0)
        return self.labels.both_columns(read(X))

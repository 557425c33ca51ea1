"""The models that a user brings to a review: the present one, and the challengers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from fair_odt_plugins.inputs import (
    Fitted,
    read_columns,
    select_columns,
    taken_by,
    unwrap,
)
from fair_odt_plugins.rules import rule_in
from fair_odt_plugins.support import ArrayLike, ColumnKeys, Estimator, MatrixLike


@dataclass(frozen=True)
class GivenModel:
    """A model to train, a fitted one, or the name of a column of scores.

    A model takes only these `columns` of X, if there are any.
    """

    source: Estimator | str
    lower_is_better: bool
    columns: ColumnKeys | None = None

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
    def corrected(self) -> Estimator | None:
        """The model itself, unfrozen, if it has one of our rules on top of a score."""
        transformers, final = unwrap(self.source)
        has_rule = getattr(getattr(final, "rule_", None), "takes_scores", False)
        return final if has_rule and not transformers else None

    @property
    def keeps_a_rate(self) -> bool:
        """Whether it is one of our rules, and records the share that it must accept."""
        rule = rule_in(unwrap(self.source)[1])
        if rule is None or rule.fairness is None:
            return False
        return any(each.share_accepted for each in rule.problem.constraints)

    @property
    def score_column(self) -> str | None:
        """Where X holds its scores, if it does."""
        source = getattr(self.corrected, "model", self.source)
        if isinstance(getattr(self.corrected, "estimator", None), str):
            source = getattr(self.corrected, "score_column", None)
        return source if isinstance(source, str) else None

    @property
    def is_trainable(self) -> bool:
        """A model without `get_params`, such as a LightGBM Booster, can only be used as it is."""
        is_fixed = isinstance(self.source, FrozenEstimator | Fitted)
        return hasattr(self.source, "get_params") and not is_fixed

    def select(self, X: MatrixLike) -> MatrixLike:
        return X if self.columns is None else _select(self.columns, X)

    def on_columns(self, fitted: Estimator) -> Estimator:
        """The fitted model as one that takes all of X."""
        return fitted if self.columns is None else behind(partial(_select, self.columns), fitted)

    def group_keywords(self, people: Mapping[str, ArrayLike]) -> dict[str, ArrayLike]:
        """The groups and strata, for a fair method that asks for them in order to train."""
        if getattr(self.source, "constraints", True) is None:
            return {}
        return taken_by(self.source.fit, people)  # type: ignore[union-attr]


class _FittedPipeline(Pipeline):
    """Its last step may be a model that scikit-learn cannot tell is fitted."""

    def __sklearn_is_fitted__(self) -> bool:
        return True


def behind(transform: Callable[[MatrixLike], MatrixLike], fitted: Estimator) -> Estimator:
    """A fitted model that is given ``transform(X)``."""
    return _FittedPipeline([("columns", FunctionTransformer(transform)), ("model", fitted)])


def on_own_columns(fitted: Estimator, X: MatrixLike) -> Estimator:
    """A fitted model as one that takes X, if the columns that it names are only some of X's."""
    names = list(getattr(fitted, "feature_names_in_", ()))
    if names and set(names) < set(getattr(X, "columns", ())):
        return behind(partial(_select, names), fitted)
    return fitted


def _select(columns: ColumnKeys, X: MatrixLike) -> MatrixLike:
    positions = select_columns(read_columns(X, "X"), columns, "A challenger")
    return _safe_indexing(X, positions, axis=1)


def _is_fitted(model: Estimator) -> bool:
    if hasattr(model, "is_fitted"):  # CatBoost's way.
        return bool(model.is_fitted())
    try:
        check_is_fitted(model)
    except (NotFittedError, AttributeError):
        return False
    return True

"""A scorer that, unlike scikit-learn's, carries the groups to `predict` and to the metric."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from fairlearn import metrics as fairlearn_metrics
from sklearn import metrics as sklearn_metrics
from sklearn.utils.metadata_routing import MetadataRequest

from fair_odt_plugins.inputs import (
    BinaryLabels,
    Categories,
    GroupShares,
    check_aligned,
    check_flag,
    groups_from,
    read_weights,
    take_rows,
    transform,
    unwrap,
)
from fair_odt_plugins.metrics import metric_name, on_decisions, parity_gap
from fair_odt_plugins.problem import PARITIES, Constraint, resolve

from ._base import PostProcessor

_LOWER_IS_BETTER = re.compile(
    r"(^|_)(gap|difference|loss|error|deviance|false_\w+_rate|fpr|fnr)(_group_m..)?$"
)


def make_group_scorer(
    metric: str | Constraint | Callable[..., float] = "accuracy",
    *,
    greater_is_better: bool | None = None,
    **kwargs: Any,
) -> "GroupScorer":
    """A scorer for ``cross_validate`` and searches that passes the groups on.

    It gets them by metadata routing, or from the estimator's ``sensitive_columns``. The metric
    sees labels as 0 and 1, and a randomized rule is scored by its exact expected counts.

    Parameters
    ----------
    metric : str, constraint object or callable, default="accuracy"
        A function of ``(y_true, y_pred)``, given ``sensitive_features`` if it takes them; the
        name of one in ``sklearn.metrics`` or ``fairlearn.metrics``; or a constraint, for its gap,
        ratio or lowest rate. A `Capacity` scores how far the share accepted is outside it.
    greater_is_better : bool, optional
        If false, the score is negated. The default is false for a function that is named as
        a gap, a difference, a loss, an error or a false positive or negative rate.
    **kwargs
        Passed to the metric. ``pos_label`` says which label becomes 1.

    Examples
    --------
    >>> scoring = {"accuracy": make_group_scorer(), "gap": make_group_scorer("equalized_odds")}
    """
    function: Any = metric
    if isinstance(metric, Constraint) or (isinstance(metric, str) and metric in PARITIES):
        (constraint,) = resolve(metric, 0)
        function = parity_gap
        kwargs["constraint"] = constraint
        if greater_is_better is None:
            greater_is_better = constraint.score(1) > 0
    elif isinstance(metric, str):
        function = _named_metric(metric)
    if not callable(function):
        raise ValueError(f"metric must be a function or a name; got {metric!r}.")
    if greater_is_better is None:
        greater_is_better = not _LOWER_IS_BETTER.search(metric_name(function))
    check_flag("greater_is_better", greater_is_better)
    pos_label = kwargs.pop("pos_label", None)
    return GroupScorer(on_decisions(function), 1 if greater_is_better else -1, pos_label, kwargs)


def _named_metric(name: str) -> Callable[..., float]:
    for module in (sklearn_metrics, fairlearn_metrics):
        for candidate in (f"{name}_score", name):
            if hasattr(module, candidate):
                return getattr(module, candidate)
    raise ValueError(f"{name!r} is not a constraint, nor a metric of scikit-learn or Fairlearn.")


@dataclass
class GroupScorer:
    """What `make_group_scorer` returns."""

    metric: Callable[..., float]
    sign: int
    pos_label: Any
    kwargs: dict[str, Any]

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        control_features: Any = None,
        sample_weight: Any = None,
    ) -> float:
        check_aligned(X=X, y=y, sensitive_features=sensitive_features, sample_weight=sample_weight)
        transformers, final = unwrap(getattr(estimator, "best_estimator_", estimator))
        X = transform(transformers, X)
        labels = self._labels(final)
        groups = {"sensitive_features": sensitive_features, "control_features": control_features}
        if isinstance(final, PostProcessor):
            acceptance = final.predict_proba(X, **groups)[:, labels.positive]
        else:
            passed = {k: v for k, v in groups.items() if v is not None and _takes(final.predict, k)}
            acceptance = labels.is_positive(final.predict(X, **passed), "y_pred").astype(float)

        # A row decided by chance appears with both outcomes, weighted by their probabilities.
        row, decision = np.nonzero(np.column_stack([1 - acceptance, acceptance]))
        weight = np.where(decision, acceptance[row], 1 - acceptance[row])
        arguments = dict(self.kwargs)
        if (given := read_weights(sample_weight)) is not None:
            weight *= given[row]
        if (weight != 1).any():
            arguments["sample_weight"] = weight
        if _takes(self.metric, "sensitive_features"):
            columns = getattr(final, "sensitive_columns", None)
            if sensitive_features is None:
                sensitive_features = groups_from(X, None, columns)
            arguments["sensitive_features"] = self._take(
                sensitive_features, "sensitive_features", row
            )
        if control_features is not None and _takes(self.metric, "control_features"):
            arguments["control_features"] = self._take(control_features, "control_features", row)
        y_true = labels.is_positive(y).astype(int)[row]
        value = float(self.metric(y_true, decision, **arguments))
        if isinstance(constraint := self.kwargs.get("constraint"), Constraint):
            value = abs(constraint.score(value))
        return self.sign * value

    def _take(self, data: Any, argument: str, row: np.ndarray) -> Any:
        """Ours needs the columns as they were. Any other metric gets one column of names."""
        if self.metric is parity_gap:
            return (
                data.iloc[row] if isinstance(data, GroupShares) else take_rows(data, row, argument)
            )
        categories, codes = Categories.learn(data, argument)
        return np.array([str(label) for label in categories.labels])[codes[row]]

    def _labels(self, final: Any) -> BinaryLabels:
        pos_label = getattr(final, "pos_label", None) if self.pos_label is None else self.pos_label
        classes = np.asarray(getattr(final, "classes_", [0, 1])).tolist()
        constraint = self.kwargs.get("constraint")
        symmetric = getattr(constraint, "is_symmetric", metric_name(self.metric) in _SYMMETRIC)
        return BinaryLabels.choose(classes, pos_label, matters=not symmetric)

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for the groups, the strata and the weights, when they are passed."""
        request = MetadataRequest(owner="make_group_scorer")
        for name in ("sensitive_features", "control_features", "sample_weight"):
            request.score.add_request(param=name, alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """What a search asks a scorer before it passes weights without routing."""
        return True


_SYMMETRIC = (
    "accuracy_score",
    "balanced_accuracy_score",
    "demographic_parity_difference",
    "equalized_odds_difference",
    "matthews_corrcoef",
    "zero_one_loss",
)


def _takes(function: Callable[..., Any], name: str) -> bool:
    return name in inspect.signature(function).parameters

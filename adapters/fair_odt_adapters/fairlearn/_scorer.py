"""A scorer that, unlike scikit-learn's, carries the groups to `predict` and to the metric."""

import inspect
import re
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from fairlearn import metrics as fairlearn_metrics
from sklearn import metrics as sklearn_metrics
from sklearn.utils.metadata_routing import MetadataRequest

from fair_odt_plugins.inputs import (
    BinaryLabels,
    Categories,
    GroupShares,
    acceptance_of,
    check_aligned,
    check_flag,
    final_step,
    groups_from,
    read_weights,
    take_rows,
    transform,
)
from fair_odt_plugins.metrics import Metric, on_decisions, parity_gap
from fair_odt_plugins.problem import PARITIES, Constraint, resolve
from fair_odt_plugins.support import ArrayLike, Estimator, Label, MatrixLike

# How scikit-learn and Fairlearn name their own metrics of which less is better.
_LOWER_IS_BETTER = re.compile(
    r"(^|_)(difference|loss|error|deviance|false_\w+_rate|fpr|fnr)(_group_m..)?$"
)

# These do not depend on which label is the positive one, so they need no pos_label.
_SYMMETRIC_METRICS = (
    "accuracy_score",
    "balanced_accuracy_score",
    "demographic_parity_difference",
    "equalized_odds_difference",
    "matthews_corrcoef",
    "zero_one_loss",
)


def make_group_scorer(
    metric: str | Constraint | Metric = "accuracy",
    *,
    greater_is_better: bool | None = None,
    pos_label: Label | None = None,
    **kwargs: object,
) -> "GroupScorer":
    """A scorer for ``cross_validate`` and searches that passes the groups on.

    It gets them by metadata routing, or from the estimator's ``sensitive_columns``. The metric
    sees labels as 0 and 1, and a randomized rule is scored by its exact expected counts.

    Parameters
    ----------
    metric : str, Constraint or callable, default="accuracy"
        A function of ``(y_true, y_pred)``, given ``sensitive_features`` if it takes them; the
        name of one in ``sklearn.metrics`` or ``fairlearn.metrics``; or a constraint, for its gap,
        ratio or lowest rate. A `Capacity` scores how far the share accepted is outside it.
    greater_is_better : bool, default=None
        If false, the score is negated. It is required for a function of your own. Otherwise it is
        false for a difference, a loss, an error or a false positive or negative rate, and for a
        constraint that sets a ceiling.
    pos_label : int, str or bool, default=None
        The label that the metric sees as 1. None means the estimator's own `pos_label`.
    **kwargs : dict
        Passed to the metric.

    Returns
    -------
    callable
        A scorer of ``(estimator, X, y)``, to pass as ``scoring=``.

    See Also
    --------
    parity_gap : The value of a constraint on some decisions.

    Examples
    --------
    >>> scoring = {"accuracy": make_group_scorer(), "gap": make_group_scorer("equalized_odds")}
    """
    function: Metric
    if metric is parity_gap:
        metric = kwargs.pop("constraint", "demographic_parity")  # type: ignore[assignment]
    if isinstance(metric, Constraint) or (isinstance(metric, str) and metric in PARITIES):
        (constraint,) = resolve(metric, 0)
        function = parity_gap
        kwargs["constraint"] = constraint
        if greater_is_better is None:
            greater_is_better = constraint.score(1) > 0
    elif isinstance(metric, str):
        function = _named_metric(metric)
    else:
        function = metric
    if not callable(function):
        raise ValueError(f"metric must be a function or a name; got {metric!r}.")
    if greater_is_better is None:
        if (name := _library_name(function)) is None:
            raise ValueError(
                f"Set greater_is_better to True or False: {metric!r} is not one of scikit-learn's "
                "or Fairlearn's own metrics, so it is not known which way is better."
            )
        greater_is_better = not _LOWER_IS_BETTER.search(name)
    check_flag("greater_is_better", greater_is_better)
    sign = 1 if greater_is_better else -1
    return GroupScorer(on_decisions(function), sign, pos_label, kwargs)


def _library_name(metric: Metric) -> str | None:
    """Its name in scikit-learn or Fairlearn, if it is one of their own."""
    function = metric.func if isinstance(metric, partial) else metric
    for module in (sklearn_metrics, fairlearn_metrics):
        for name, known in vars(module).items():
            if known is function:
                return name
    return None


def _named_metric(name: str) -> Metric:
    for module in (sklearn_metrics, fairlearn_metrics):
        for candidate in (f"{name}_score", name):
            if hasattr(module, candidate):
                return getattr(module, candidate)
    raise ValueError(f"{name!r} is not a constraint, nor a metric of scikit-learn or Fairlearn.")


class _Decisions(NamedTuple):
    """Weighted 0/1 decisions. A randomized row appears twice, with the probability of each."""

    row: np.ndarray
    decision: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(cls, acceptance: np.ndarray, sample_weight: np.ndarray | None) -> Self:
        probabilities = np.column_stack([1 - acceptance, acceptance])
        row, decision = np.nonzero(probabilities)
        weight = probabilities[row, decision]
        if sample_weight is not None:
            weight = weight * sample_weight[row]
        return cls(row, decision, weight)


@dataclass
class GroupScorer:
    """What `make_group_scorer` returns."""

    metric: Metric
    sign: int
    pos_label: Label | None
    kwargs: dict[str, object]

    def __call__(
        self,
        estimator: Estimator,
        X: MatrixLike,
        y: ArrayLike,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        check_aligned(X=X, y=y, sensitive_features=sensitive_features, sample_weight=sample_weight)
        # The final step's sensitive_columns name columns of its own input.
        transformers, final = final_step(estimator)
        X = transform(transformers, X)
        labels = self._labels(final)
        people = {"sensitive_features": sensitive_features, "control_features": control_features}
        acceptance = acceptance_of(final, X, labels, people)
        row, decision, weight = _Decisions.of(acceptance, read_weights(sample_weight))

        if sensitive_features is None and self._metric_takes("sensitive_features"):
            columns = getattr(final, "sensitive_columns", None)
            people["sensitive_features"] = groups_from(X, None, columns)
        arguments = dict(self.kwargs)
        if (weight != 1).any():
            arguments["sample_weight"] = weight
        for name, data in people.items():
            if data is not None and self._metric_takes(name):
                arguments[name] = self._take_rows(data, row, name)

        y_true = labels.is_positive(y).astype(int)[row]
        value = float(self.metric(y_true, decision, **arguments))
        if self._constraint is not None:
            value = abs(self._constraint.score(value))
        return self.sign * value

    @property
    def _constraint(self) -> Constraint | None:
        constraint = self.kwargs.get("constraint")
        return constraint if isinstance(constraint, Constraint) else None

    def _metric_takes(self, name: str) -> bool:
        return name in inspect.signature(self.metric).parameters

    def _take_rows(self, data: ArrayLike, row: np.ndarray, argument: str) -> ArrayLike:
        """Groups or strata. `parity_gap` gets their columns, and any other metric their names."""
        if self.metric is not parity_gap:
            categories, codes = Categories.learn(data, argument)
            names = np.array([str(label) for label in categories.labels])
            return names[codes[row]]
        if isinstance(data, GroupShares):
            return data.iloc[row]
        return take_rows(data, row, argument)

    def _labels(self, final: Estimator) -> BinaryLabels:
        """The model's two classes, and which of them the metric sees as 1."""
        pos_label = self.pos_label
        if pos_label is None:
            pos_label = getattr(final, "pos_label", None)
        classes = np.asarray(getattr(final, "classes_", [0, 1])).tolist()
        if self._constraint is None:
            is_symmetric = _library_name(self.metric) in _SYMMETRIC_METRICS
        else:
            is_symmetric = self._constraint.is_symmetric
        return BinaryLabels.choose(classes, pos_label, matters=not is_symmetric)

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for the groups, the strata and the weights, when they are passed."""
        request = MetadataRequest(owner="make_group_scorer")
        for name in ("sensitive_features", "control_features", "sample_weight"):
            request.score.add_request(param=name, alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """What a search asks a scorer before it passes weights without routing."""
        return True

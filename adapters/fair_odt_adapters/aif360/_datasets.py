"""AIF360's conventions for groups, labels and results, translated to plain arrays."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from aif360.algorithms import Transformer
from aif360.algorithms.transformer import NotFittedError

from fair_odt_plugins.inputs import as_list, check_aligned, missing_error, read_finite
from fair_odt_plugins.support import listing

UNPRIVILEGED, PRIVILEGED = "unprivileged", "privileged"
Groups = list[dict[str, Any]]


class GroupTransformer(Transformer):
    """An algorithm that compares an unprivileged side with a privileged one."""

    _decides_all_rows = False

    def __init__(
        self, unprivileged_groups: Groups, privileged_groups: Groups, **params: Any
    ) -> None:
        params |= {"unprivileged_groups": unprivileged_groups}
        params |= {"privileged_groups": privileged_groups}
        super().__init__(**params)
        self.unprivileged_groups, self.privileged_groups = unprivileged_groups, privileged_groups
        self.__dict__.update(params)

    def _options(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def _sides(self, dataset: Any) -> tuple[np.ndarray, np.ndarray]:
        """Which rows are on either side, and the side of each of those."""
        unprivileged = _members(dataset, self.unprivileged_groups, "unprivileged_groups")
        privileged = _members(dataset, self.privileged_groups, "privileged_groups")
        if both := int((unprivileged & privileged).sum()):
            raise ValueError(f"{both} rows are in unprivileged_groups and in privileged_groups.")
        listed = unprivileged | privileged
        return listed, np.where(unprivileged[listed], UNPRIVILEGED, PRIVILEGED)

    def _fit_arguments(
        self, dataset: Any, weights: Any = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """The rows that it decides, and their labels, sides and weights as `fit` takes them."""
        listed, side = self._sides(dataset)
        for name in (UNPRIVILEGED, PRIVILEGED):
            if name not in side:
                raise ValueError(f"No row matches {name}_groups={getattr(self, f'{name}_groups')}.")
        check_aligned(dataset=dataset.labels, weights=weights)
        if self._decides_all_rows:
            side, given = np.full(len(listed), None, dtype=object), side
            side[listed], listed = given, np.ones_like(listed)
        capacities = [c for c in as_list(self.constraints) if getattr(c, "overall", False)]
        if capacities and not listed.all():
            raise ValueError(
                f"{type(self).__name__} cannot take {capacities[0]} here: {(~listed).sum():,} rows "
                "are on neither side, and would keep the model's decision. Put every row on a side."
            )
        return listed, {
            "weights": None if weights is None else read_finite(weights, "weights")[listed],
            "y": dataset.labels[listed, 0],
            "sensitive_features": side,
            "sample_weight": dataset.instance_weights[listed],
        }

    def _keep(self, model: Any, listed: np.ndarray) -> None:
        """Store a post-processor that was fitted on the `listed` rows, and say so in its rule."""
        if left_out := int((~listed).sum()):
            fairness = model.rule_.fairness
            source = (
                f"{fairness.problem.source}, without the {left_out:,} on neither side, which the "
                "rule does not decide"
            )
            problem = replace(fairness.problem, source=source)
            model.rule_ = model.rule_.with_fairness(fairness._replace(problem=problem))
        self.model_, self.rule_ = model, model.rule_

    def _fitted(self, dataset: Any) -> Any:
        """The fitted estimator, once it is clear that `dataset` means the same by its labels."""
        if not hasattr(self, "model_"):
            raise NotFittedError(f"Call fit before using this {type(self).__name__}.")
        check_favorable(dataset, self.model_.pos_label)
        return self.model_


def _members(dataset: Any, groups: Groups | dict[str, Any], argument: str) -> np.ndarray:
    """A row is a member if it matches every key of any one dict."""
    groups = [groups] if isinstance(groups, dict) else groups
    if not groups or not all(isinstance(group, dict) and group for group in groups):
        raise ValueError(
            f"{argument} must be a list of dicts, like [{{'sex': 0}}]; got {groups!r}."
        )
    names = list(dataset.protected_attribute_names)
    member = np.zeros(len(dataset.labels), dtype=bool)
    for group in groups:
        matches = np.ones_like(member)
        for name, value in group.items():
            if name not in names:
                raise ValueError(
                    f"{argument} names {name!r}, but the protected attributes are {listing(names)}."
                )
            values = dataset.protected_attributes[:, names.index(name)]
            if missing := int(pd.isna(values).sum()):
                raise missing_error(f"Protected attribute {name!r}", missing)
            matches &= values == value
        member |= matches
    return member


def blind_features(dataset: Any) -> pd.DataFrame:
    frame = pd.DataFrame(dataset.features, columns=dataset.feature_names)
    return frame.drop(columns=dataset.protected_attribute_names, errors="ignore")


def check_favorable(dataset: Any, favorable_label: float) -> None:
    if dataset.favorable_label != favorable_label:
        raise ValueError(
            f"The dataset's favorable_label is {dataset.favorable_label}, but it is "
            f"{favorable_label} in the dataset with the true labels."
        )


def check_features(dataset: Any, fitted_names: list[str]) -> None:
    if list(dataset.feature_names) != fitted_names:
        raise ValueError("The dataset's feature names differ from those in fit.")


def check_same_rows(dataset_true: Any, dataset_pred: Any) -> None:
    check_favorable(dataset_pred, dataset_true.favorable_label)
    if list(dataset_true.instance_names) != list(dataset_pred.instance_names) or not np.array_equal(
        dataset_true.protected_attributes, dataset_pred.protected_attributes, equal_nan=True
    ):
        raise ValueError(
            "dataset_true and dataset_pred must hold the same rows in the same order, but their "
            "instance names or protected attributes differ."
        )


def with_decisions(dataset: Any, favourable: np.ndarray, probability: np.ndarray) -> Any:
    """A copy that differs only in labels and scores, as ``ClassificationMetric`` requires."""
    result = dataset.copy(deepcopy=False)
    labels = np.where(favourable, dataset.favorable_label, dataset.unfavorable_label)
    result.labels = labels.astype(np.float64).reshape(-1, 1)
    result.scores = probability.astype(np.float64).reshape(-1, 1)
    return result

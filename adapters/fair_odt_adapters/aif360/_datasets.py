"""AIF360's conventions for groups, labels and results, translated to plain arrays."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from aif360.datasets import BinaryLabelDataset

from fair_odt_plugins.inputs import missing_error
from fair_odt_plugins.support import listing

Groups: TypeAlias = Sequence[Mapping[str, float]]
"""Values of the protected attributes, such as ``[{"sex": 0}]``."""


def members(dataset: BinaryLabelDataset, groups: Groups, argument: str) -> np.ndarray:
    """Whether each row matches every key of any one of the dicts."""
    if isinstance(groups, dict):
        groups = [groups]
    if not groups or not all(isinstance(group, dict) and group for group in groups):
        raise ValueError(
            f"{argument} must be a list of dicts, like [{{'sex': 0}}]; got {groups!r}."
        )
    is_member = np.zeros(len(dataset.labels), dtype=bool)
    for group in groups:
        matches = np.ones_like(is_member)
        for name, value in group.items():
            matches &= _protected_attribute(dataset, name, argument) == value
        is_member |= matches
    return is_member


def _protected_attribute(dataset: BinaryLabelDataset, name: str, argument: str) -> np.ndarray:
    names = list(dataset.protected_attribute_names)
    if name not in names:
        raise ValueError(
            f"{argument} names {name!r}, but the protected attributes are {listing(names)}."
        )
    values = dataset.protected_attributes[:, names.index(name)]
    if n_missing := int(pd.isna(values).sum()):
        raise missing_error(f"Protected attribute {name!r}", n_missing)
    return values


def is_favourable(dataset: BinaryLabelDataset) -> np.ndarray:
    """Whether each row has the favourable label."""
    return dataset.labels[:, 0] == dataset.favorable_label


def blind_features(dataset: BinaryLabelDataset) -> pd.DataFrame:
    """The features, less the protected attributes."""
    frame = pd.DataFrame(dataset.features, columns=dataset.feature_names)
    return frame.drop(columns=dataset.protected_attribute_names, errors="ignore")


def check_favorable(dataset: BinaryLabelDataset, favorable_label: float) -> None:
    if dataset.favorable_label != favorable_label:
        raise ValueError(
            f"The dataset's favorable_label is {dataset.favorable_label}, but it is "
            f"{favorable_label} in the dataset with the true labels."
        )


def check_features(dataset: BinaryLabelDataset, fitted_names: list[str]) -> None:
    if list(dataset.feature_names) != fitted_names:
        raise ValueError("The dataset's feature names differ from those in fit.")


def check_same_rows(dataset_true: BinaryLabelDataset, dataset_pred: BinaryLabelDataset) -> None:
    check_favorable(dataset_pred, dataset_true.favorable_label)
    has_same_names = list(dataset_true.instance_names) == list(dataset_pred.instance_names)
    has_same_groups = np.array_equal(
        dataset_true.protected_attributes, dataset_pred.protected_attributes, equal_nan=True
    )
    if not (has_same_names and has_same_groups):
        raise ValueError(
            "dataset_true and dataset_pred must hold the same rows in the same order, but their "
            "instance names or protected attributes differ."
        )


def with_decisions(
    dataset: BinaryLabelDataset, accepted: np.ndarray, probability: np.ndarray | None = None
) -> BinaryLabelDataset:
    """A copy that differs only in labels and scores, as ``ClassificationMetric`` requires.

    Its scores are the `probability` of acceptance, which by default is 0 or 1.
    """
    if probability is None:
        probability = accepted
    result = dataset.copy(deepcopy=False)
    labels = np.where(accepted, dataset.favorable_label, dataset.unfavorable_label)
    result.labels = labels.astype(np.float64).reshape(-1, 1)
    result.scores = probability.astype(np.float64).reshape(-1, 1)
    return result

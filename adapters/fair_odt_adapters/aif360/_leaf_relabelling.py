"""Leaf relabelling as an AIF360 post-processor."""

from typing import Self

import numpy as np
import pandas as pd
from aif360.datasets import BinaryLabelDataset

from fair_odt_plugins.postprocessing import LeafRelabelRule
from fair_odt_plugins.support import ArrayLike, Estimator, shared_entries

from ..fairlearn import LeafRelabelClassifier
from ._base import Postprocessing
from ._datasets import Groups, check_features, with_decisions
from ._entries import ENTRIES
from ._twins import parameters_of


@parameters_of(LeafRelabelClassifier)
class LeafRelabelPostprocessing(Postprocessing[LeafRelabelClassifier, LeafRelabelRule]):
    """Leaf relabelling of a fitted tree that reads ``dataset.features``.

    Rows on neither side keep the tree's own decision.

    Parameters
    ----------
    $unprivileged_groups
    $privileged_groups
    estimator : fitted tree classifier
        Trained on ``dataset.features`` and ``dataset.labels``. It is never changed.
    $twin_parameters

    Attributes
    ----------
    rule_ : LeafRelabelRule
        The fitted rule. Print it, or call ``to_frame()``.
    model_ : LeafRelabelClassifier
        The fitted estimator that does the work.

    See Also
    --------
    LeafRelabelClassifier : The same method for arrays, and for any number of groups.

    References
    ----------
    F. Kamiran, T. Calders and M. Pechenizkiy, "Discrimination aware decision tree learning", IEEE
    International Conference on Data Mining, 2010.

    Examples
    --------
    >>> import pandas as pd
    >>> from aif360.datasets import BinaryLabelDataset
    >>> frame = pd.DataFrame({"x": [0.9, 0.6, 0.4, 0.1], "sex": [1, 1, 0, 0], "y": [1, 0, 1, 0]})
    >>> true = BinaryLabelDataset(df=frame, label_names=["y"], protected_attribute_names=["sex"])
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit(true.features, true.labels[:, 0])
    >>> sides = [{"sex": 0}], [{"sex": 1}]
    >>> algorithm = LeafRelabelPostprocessing(*sides, estimator=tree, method="exact")
    >>> algorithm.fit_predict(true).labels[:, 0].tolist()
    [1.0, 0.0, 1.0, 0.0]
    """

    estimator: Estimator

    def __init__(
        self,
        unprivileged_groups: Groups,
        privileged_groups: Groups,
        *,
        estimator: Estimator,
        **params: object,
    ) -> None:
        super().__init__(unprivileged_groups, privileged_groups, estimator=estimator, **params)

    @shared_entries(ENTRIES)
    def fit(
        self,
        dataset_true: BinaryLabelDataset,
        dataset_pred: BinaryLabelDataset | None = None,
        *,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Relabel the leaves, from the features and the true labels.

        Parameters
        ----------
        $dataset_true
        dataset_pred : BinaryLabelDataset, default=None
            Not used, because the tree makes its own predictions.
        $weights

        Returns
        -------
        self
            The fitted algorithm.
        """
        rows = self._fit_rows(dataset_true, weights)
        twin = LeafRelabelClassifier(
            prefit=True, pos_label=dataset_true.favorable_label, **self._twin_parameters()
        )
        self._fit_twin(twin, self._features(dataset_true)[rows.decides], rows)
        self._feature_names = list(dataset_true.feature_names)
        return self

    @shared_entries(ENTRIES)
    def predict(self, dataset: BinaryLabelDataset) -> BinaryLabelDataset:
        """Decide by the relabelled tree. Rows on neither side keep the original tree's decision.

        Parameters
        ----------
        $dataset

        Returns
        -------
        BinaryLabelDataset
            A copy with fair labels. Its scores are 1 for the favourable decision, and else 0.
        """
        twin = self._fitted_twin(dataset)
        check_features(dataset, self._feature_names)
        X = self._features(dataset)
        on_a_side, _ = self._sides(dataset)
        decisions = np.where(on_a_side, twin.predict(X), twin.estimator_.predict(X))
        return with_decisions(dataset, decisions == dataset.favorable_label)

    @shared_entries(ENTRIES)
    def fit_predict(
        self,
        dataset_true: BinaryLabelDataset,
        dataset_pred: BinaryLabelDataset | None = None,
        *,
        weights: ArrayLike | None = None,
    ) -> BinaryLabelDataset:
        """Fit, and then predict.

        Parameters
        ----------
        $dataset_true
        dataset_pred : BinaryLabelDataset, default=None
            The rows to decide on. None means `dataset_true`.
        $weights

        Returns
        -------
        BinaryLabelDataset
            A copy of those rows with fair labels, as from `predict`.
        """
        self.fit(dataset_true, weights=weights)
        return self.predict(dataset_true if dataset_pred is None else dataset_pred)

    def _features(self, dataset: BinaryLabelDataset) -> np.ndarray | pd.DataFrame:
        """The features, with their names if the tree was trained with names."""
        if hasattr(self.estimator, "feature_names_in_"):
            return pd.DataFrame(dataset.features, columns=dataset.feature_names)
        return dataset.features

"""The fair optimal tree as an AIF360 in-processing algorithm."""

from typing import Self

from aif360.datasets import BinaryLabelDataset

from fair_odt_plugins import OptimalTreeClassifier
from fair_odt_plugins.problem import Constraints
from fair_odt_plugins.support import ArrayLike, shared_entries
from fair_odt_plugins.trees import TREE_ENTRIES

from ._base import GroupTransformer
from ._datasets import Groups, blind_features, check_features, with_decisions
from ._entries import ENTRIES
from ._twins import parameters_of


@parameters_of(OptimalTreeClassifier)
class OptimalTreeInprocessing(GroupTransformer[OptimalTreeClassifier]):
    """The optimal tree on ``dataset.features`` that is fair between two sides.

    It never splits on a protected attribute. Rows on neither side are decided by the same tree.
    They count in the objective and in a bound on everybody together, such as a `Capacity`, but in
    no side's rate.

    Parameters
    ----------
    $unprivileged_groups
    $privileged_groups
    $constraints
    $twin_parameters

    Attributes
    ----------
    tree_ : Tree
        The fitted tree. It can be printed, saved and monitored.
    status_ : str
        ``"optimal"``, or the limit that stopped the proof, such as ``"time_limit"``.
    model_ : OptimalTreeClassifier
        The fitted estimator, with the objective, its bound and any `size_scores_`.

    See Also
    --------
    OptimalTreeClassifier : The same method for arrays, and for any number of groups.

    Examples
    --------
    >>> import pandas as pd
    >>> from aif360.datasets import BinaryLabelDataset
    >>> frame = pd.DataFrame({"x": [0.9, 0.6, 0.4, 0.1], "sex": [1, 1, 0, 0], "y": [1, 0, 1, 0]})
    >>> true = BinaryLabelDataset(df=frame, label_names=["y"], protected_attribute_names=["sex"])
    >>> algorithm = OptimalTreeInprocessing([{"sex": 0}], [{"sex": 1}], expected_groups=False)
    >>> algorithm.fit_predict(true).labels[:, 0].tolist()
    [1.0, 0.0, 1.0, 0.0]
    """

    _decides_all_rows = True

    def __init__(
        self,
        unprivileged_groups: Groups,
        privileged_groups: Groups,
        *,
        constraints: Constraints = "demographic_parity",
        **params: object,
    ) -> None:
        super().__init__(unprivileged_groups, privileged_groups, constraints=constraints, **params)

    @shared_entries(TREE_ENTRIES)
    def fit(self, dataset: BinaryLabelDataset, *, weights: ArrayLike | None = None) -> Self:
        """Find the tree.

        Parameters
        ----------
        dataset : BinaryLabelDataset
            The features, the true labels, the protected attributes and the instance weights.
        $weights

        Returns
        -------
        self
            The fitted algorithm.
        """
        rows = self._fit_rows(dataset, weights)
        twin = OptimalTreeClassifier(
            pos_label=dataset.favorable_label, missing_groups=[], **self._twin_parameters()
        )
        self._fit_twin(twin, blind_features(dataset), rows)
        self.tree_ = twin.tree_
        self.status_ = twin.status_
        self._feature_names = list(dataset.feature_names)
        return self

    @shared_entries(ENTRIES)
    def predict(self, dataset: BinaryLabelDataset) -> BinaryLabelDataset:
        """Decide every row by the tree.

        Parameters
        ----------
        $dataset

        Returns
        -------
        BinaryLabelDataset
            A copy with the tree's labels. Its scores are 1 for the favourable decision, and else 0.
        """
        twin = self._fitted_twin(dataset)
        check_features(dataset, self._feature_names)
        decisions = twin.predict(blind_features(dataset))
        return with_decisions(dataset, decisions == dataset.favorable_label)

    @shared_entries(TREE_ENTRIES)
    def fit_predict(
        self, dataset: BinaryLabelDataset, *, weights: ArrayLike | None = None
    ) -> BinaryLabelDataset:
        """Fit, and then predict the same dataset.

        Parameters
        ----------
        dataset : BinaryLabelDataset
            The features, the true labels, the protected attributes and the instance weights.
        $weights

        Returns
        -------
        BinaryLabelDataset
            A copy with the tree's labels, as from `predict`.
        """
        return self.fit(dataset, weights=weights).predict(dataset)

"""The fair optimal tree as an AIF360 in-processing algorithm."""

from typing import Any, Self

from fair_odt_plugins import OptimalTreeClassifier
from fair_odt_plugins.problem import Constraints

from ._datasets import Groups, GroupTransformer, blind_features, check_features, with_decisions


class OptimalTreeInprocessing(GroupTransformer):
    """The optimal tree on ``dataset.features`` that is fair between two sides.

    It never splits on a protected attribute. Rows on neither side count in the objective, and in a
    `Capacity`, but in no side's rate.

    Parameters
    ----------
    unprivileged_groups, privileged_groups : list of dict
        The two sides. A row is on one if it matches every key of any of its dicts.
    constraints, tol, depth, **params
        As in `OptimalTreeClassifier`, but the constraint defaults to demographic parity.

    Attributes
    ----------
    tree_ : Tree
    model_ : OptimalTreeClassifier
        The fitted estimator, with the status and the bound.
    """

    _decides_all_rows = True

    def __init__(
        self,
        unprivileged_groups: Groups,
        privileged_groups: Groups,
        *,
        constraints: Constraints = "demographic_parity",
        tol: float | None = 0.02,
        depth: int = 2,
        **params: Any,
    ) -> None:
        params |= {"constraints": constraints, "tol": tol, "depth": depth}
        # Refuses unknown parameters now, and those that the dataset decides.
        OptimalTreeClassifier(
            pos_label=None, sensitive_columns=None, missing_groups="ignore", **params
        )
        super().__init__(unprivileged_groups, privileged_groups, **params)
        self._names = list(params)

    def fit(self, dataset: Any, *, weights: Any = None) -> Self:
        """Find the tree, from the features, labels and instance weights of `dataset`.

        `weights` is the cost of getting each row wrong, as for `OptimalTreeClassifier`.
        """
        arguments = self._fit_arguments(dataset, weights)[1]
        options = self._options(*self._names)
        model = OptimalTreeClassifier(
            pos_label=dataset.favorable_label, missing_groups="ignore", **options
        )
        model.fit(blind_features(dataset), **arguments)
        self.model_, self.tree_, self.status_ = model, model.tree_, model.status_
        self._feature_names = list(dataset.feature_names)
        return self

    def predict(self, dataset: Any) -> Any:
        """A copy of `dataset` with the tree's decisions as its labels and scores."""
        model = self._fitted(dataset)
        check_features(dataset, self._feature_names)
        favourable = model.predict(blind_features(dataset)) == dataset.favorable_label
        return with_decisions(dataset, favourable, favourable)

    def fit_predict(self, dataset: Any, *, weights: Any = None) -> Any:
        """Fit, and then predict the same dataset."""
        return self.fit(dataset, weights=weights).predict(dataset)

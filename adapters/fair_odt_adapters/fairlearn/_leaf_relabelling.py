"""Leaf relabelling as a scikit-learn classifier."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from fair_odt_plugins import MethodInfo, Tree
from fair_odt_plugins.fitting import FitData, FitOptions, Posed
from fair_odt_plugins.inputs import Scorer, check_choice, transform, unwrap
from fair_odt_plugins.plots import plot_tree
from fair_odt_plugins.postprocessing import (
    LeafCounts,
    LeafRelabelRule,
    check_greedy,
    fit_leaf_relabelling,
)
from fair_odt_plugins.problem import Need, Problem, resolve
from fair_odt_plugins.rules import Cases
from fair_odt_plugins.support import (
    ArrayLike,
    Deadline,
    Label,
    MatrixLike,
    MissingGroups,
    shared_entries,
)
from fair_odt_plugins.trees import OptimalTree, read_tree
from fair_odt_plugins.trees.conversion import to_sklearn

from ._base import PostProcessor
from ._entries import DECIDING_ENTRIES, ENTRIES
from ._prepared import PreparedFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TREE_INPUT = {
    "X": """array-like of shape (n_samples, n_features)
        The rows, as the tree or its Pipeline takes them.""",
}


@shared_entries(ENTRIES)
@dataclass(kw_only=True, eq=False, repr=False)
class LeafRelabelClassifier(PostProcessor[LeafRelabelRule]):
    """Flip the decisions of some leaves of a tree. Predicting needs no sensitive feature.

    The splits stay as they are, so the result is still a tree.

    Parameters
    ----------
    estimator : tree classifier, default=None
        A ``DecisionTreeClassifier`` or one of this project's trees, a Pipeline that ends in one,
        or a ``FrozenEstimator`` of either. It is required, and is never changed.
    $constraints
    $tol
    $objective
    method : {"auto", "exact", "greedy"}, default="auto"
        ``"exact"`` finds the best labelling that meets the constraints on the rule's rows.
        ``"auto"`` also meets them on the groups that the tree's tests lead one to expect, if any
        labelling can, so that they carry over to new people. ``"greedy"`` is the published
        algorithm, which takes demographic parity only.
    time_limit : float, default=30
        Seconds for the search, which then returns its best feasible labelling and warns.
    $confidence
    $prefit
    $cv
    $pos_label
    sensitive_columns : str, int or a list of them, default=None
        The columns of X to read the groups from, by name or position, in place of
        ``sensitive_features``. Either way, an unfitted tree is given a constant in place of each
        column that holds the groups.
    $missing_groups
    $missing_labels

    Attributes
    ----------
    rule_ : LeafRelabelRule
        The flipped leaves and what each did. Print it, or call ``to_frame()``.
    status_ : {"optimal", "time_limit", "greedy"}
        Whether the labelling is proved best on its rows, was cut short, or is the greedy one.
    optimality_gap_ : float or None
        The most that another labelling could add to the objective, on the rule's rows.
    estimator_ : classifier
        The fitted model, before relabelling.
    $rule_rows_
    $classes_
    $n_features_in_
    $feature_names_in_

    See Also
    --------
    OptimalTreeClassifier : Chooses the splits too, under the same constraints.
    SegmentThresholdClassifier : Corrects any model without the group at decision time.

    References
    ----------
    F. Kamiran, T. Calders and M. Pechenizkiy, "Discrimination aware decision tree learning", IEEE
    International Conference on Data Mining, 2010.

    Examples
    --------
    >>> X, y, groups = [[0], [0], [0], [1], [1]], [0, 0, 0, 1, 1], list("aaabb")
    >>> model = LeafRelabelClassifier(DecisionTreeClassifier().fit(X, y), prefit=True)
    >>> model.fit(X, y, sensitive_features=groups).predict(X).tolist()
    [0, 0, 0, 0, 0]
    """

    method_info = MethodInfo(
        "Adjusted tree",
        "The present tree, with some of its decisions reversed.",
        position=4,
        needs_tree=True,
    )

    # A tree is always a model, and never precomputed scores.
    _scorer: Scorer = field(init=False, repr=False, compare=False)

    method: Literal["auto", "exact", "greedy"] = "auto"
    missing_groups: MissingGroups = "error"

    def fit_options(self) -> FitOptions:
        options = super().fit_options()
        _, final = unwrap(self.estimator)
        if not isinstance(final, DecisionTreeClassifier | OptimalTree):
            raise TypeError(
                "Leaf relabelling needs a single decision tree classifier, or a Pipeline that "
                f"ends in one; got {type(final).__name__}."
            )
        check_choice("method", self.method, ("auto", "exact", "greedy"))
        if self.method == "greedy":
            check_greedy(resolve(self.constraints, self.tol))
        if self.prefit:
            check_is_fitted(final)
        return replace(
            options,
            supports=set(Need) - {Need.LEVEL_SEARCH},
            is_blind=True,
            takes_scores=False,
            solver_parameters=("method",),
        )

    def prepare_rows(self, data: FitData, posed: Posed) -> PreparedFit:
        fit = super().prepare_rows(data, posed)
        assert isinstance(fit.scorer, Scorer)
        # Refitting the original later would renumber the leaves under the rule.
        scorer = copy.deepcopy(fit.scorer)
        tree, values, leaves = read_tree(
            scorer.model, data.X, scorer.hidden, data.sensitive_features, fit.rows
        )
        if fit.certifying_test is not None:
            fit = replace(fit, cases=Cases(_tree_input(scorer, tree, data.X)))
        return replace(fit, scorer=scorer, counts=LeafCounts(tree, fit.rows, values, leaves))

    def solve(self, problem: Problem, prepared: PreparedFit, deadline: Deadline) -> LeafRelabelRule:
        return fit_leaf_relabelling(problem, prepared.counts, self.method, deadline)

    @property
    def status_(self) -> str:
        return self.rule_.status

    @property
    def optimality_gap_(self) -> float | None:
        return self.rule_.optimality_gap

    @shared_entries(_TREE_INPUT)
    def tree_input(self, X: MatrixLike) -> MatrixLike:
        """These rows as `rule_` takes them.

        Parameters
        ----------
        $X

        Returns
        -------
        array-like of shape (n_samples, n_tree_features)
            X after the Pipeline's transformers, or X itself if there are none.
        """
        self._check_columns(X)
        return _tree_input(self._scorer, self.rule_.tree, X)

    def rule_inputs(
        self,
        X: MatrixLike,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> dict[str, Any]:
        return {"X": self.tree_input(X)}

    @shared_entries(_TREE_INPUT)
    def apply(self, X: MatrixLike) -> np.ndarray:
        """The leaf that each row falls into.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples,)
            The node number of each row's leaf.
        """
        check_is_fitted(self)
        transformers, final = unwrap(self.estimator_)
        tree = self.rule_.tree
        is_read_by_name = not transformers and tree.features.named and hasattr(X, "columns")
        if is_read_by_name:
            return tree.apply(X)
        self._check_columns(X)
        return final.apply(transform(transformers, self._scorer.hidden.mask(X)))

    @shared_entries(_TREE_INPUT)
    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """A score that ranks the leaves, and agrees with `predict`.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples,)
            It is positive where the second of `classes_` is decided.
        """
        leaves = self.apply(X)
        return self.rule_.tree.leaf_scores[leaves]

    @shared_entries(DECIDING_ENTRIES, _TREE_INPUT)
    def predict(
        self,
        X: MatrixLike,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> np.ndarray:
        """A decision for each row.

        Parameters
        ----------
        $X
        $sensitive_features
        $control_features

        Returns
        -------
        ndarray of shape (n_samples,)
            One of `classes_` for each row.
        """
        leaves = self.apply(X)
        return self.classes_[self.rule_.tree.label[leaves]]

    @shared_entries(DECIDING_ENTRIES, _TREE_INPUT)
    def predict_proba(
        self,
        X: MatrixLike,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> np.ndarray:
        """The probability of each *decision*, which is 0 or 1.

        Parameters
        ----------
        $X
        $sensitive_features
        $control_features

        Returns
        -------
        ndarray of shape (n_samples, 2)
            In the order of `classes_`.
        """
        leaves = self.apply(X)
        return np.eye(2)[self.rule_.tree.label[leaves]]

    @shared_entries(ENTRIES)
    def plot_tree(
        self,
        feature_names: Sequence[str] | None = None,
        class_names: Sequence[Label] | None = None,
        *,
        fontsize: float | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the relabelled tree, with its flipped leaves marked.

        Parameters
        ----------
        $feature_names
        class_names : list, default=None
            A name for each class, in sorted order. None means the labels themselves.
        $fontsize
        $ax

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        check_is_fitted(self)
        return plot_tree(self.rule_, feature_names, class_names, fontsize=fontsize, ax=ax)

    def to_sklearn(self) -> DecisionTreeClassifier:
        """The relabelled tree as a plain scikit-learn one.

        Returns
        -------
        DecisionTreeClassifier
            A fitted tree. If the model is a Pipeline, it reads the transformed X.
        """
        check_is_fitted(self)
        return to_sklearn(self.rule_.tree)


def _tree_input(scorer: Scorer, tree: Tree, X: MatrixLike) -> MatrixLike:
    transformers, _ = unwrap(scorer.model)
    if not transformers:
        return X
    return tree.features.marked(transform(transformers, scorer.hidden.mask(X)))

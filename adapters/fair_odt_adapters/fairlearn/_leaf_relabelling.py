import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from fair_odt_plugins.inputs import fit_copy, plain_labels, read_weights, transform, unwrap
from fair_odt_plugins.plots import plot_tree
from fair_odt_plugins.postprocessing import LeafCounts, fit_leaf_relabelling
from fair_odt_plugins.problem import Constraints, Objective
from fair_odt_plugins.trees._base import OptimalTree
from fair_odt_plugins.trees.conversion import from_sklearn, to_sklearn

from ._base import PostProcessor


class LeafRelabelClassifier(PostProcessor):
    """Flip the decisions of some leaves of a tree. Predicting needs no sensitive feature.

    Parameters
    ----------
    estimator : tree classifier
        A ``DecisionTreeClassifier`` or one of this project's trees, a Pipeline that ends in one,
        or a ``FrozenEstimator`` of either. It is never changed.
    constraints : str, Parity, MinimumRate or a list of them, default="demographic_parity"
        What must hold on the fitted rows.
    tol : float, default=0.02
        For a constraint given by name, the most that the largest rate may exceed the smallest.
    objective : str or ErrorCosts, default="accuracy_score"
        What to maximise.
    method : {"exact", "greedy"}, default="exact"
        The best feasible labelling, or the published algorithm, for demographic parity only.
    time_limit : float, default=30
        Seconds for the exact method, which then returns its best feasible labelling and warns.
    prefit : bool, default=False
        Whether `estimator` is fitted already.
    pos_label : optional
        The favourable label. It is asked for if the result depends on it and the labels are not
        0/1, -1/1 or boolean.
    sensitive_columns : name, position or a list of them, optional
        Columns of X to read the groups from, in place of ``sensitive_features``.

    Attributes
    ----------
    rule_ : LeafRelabelRule
        The flipped leaves and what each did. Print it, or call ``to_frame()``.
    status_ : {"optimal", "time_limit", "greedy"}
    optimality_gap_ : float or None
        The most that another labelling could add to the objective.
    estimator_ : classifier
        The fitted model, before relabelling.
    classes_ : ndarray of shape (2,)

    Examples
    --------
    >>> X, y, groups = [[0], [0], [0], [1], [1]], [0, 0, 0, 1, 1], list("aaabb")
    >>> model = LeafRelabelClassifier(DecisionTreeClassifier()).fit(X, y, sensitive_features=groups)
    >>> model.predict(X).tolist()
    [0, 0, 0, 0, 0]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        constraints: Constraints = "demographic_parity",
        tol: float | None = 0.02,
        objective: Objective = "accuracy_score",
        method: str = "exact",
        time_limit: float = 30,
        prefit: bool = False,
        pos_label: Any = None,
        sensitive_columns: Any = None,
    ) -> None:
        self.estimator = estimator
        self.constraints = constraints
        self.tol = tol
        self.objective = objective
        self.method = method
        self.time_limit = time_limit
        self.prefit = prefit
        self.pos_label = pos_label
        self.sensitive_columns = sensitive_columns

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        control_features: Any = None,
    ) -> Self:
        """Fit the tree, unless it is prefit, and relabel its leaves.

        Parameters
        ----------
        X : any
            The model's input.
        y : array-like of shape (n,)
            Any two labels.
        sensitive_features : array-like of shape (n,) or (n, columns), optional
            The groups. Required unless `sensitive_columns` is set.
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.
        control_features : array-like of shape (n,) or (n, columns), optional
            Strata, in each of which the constraints must hold.
        """
        self._prepare(X, y, sensitive_features, sample_weight, control_features)(self)
        return self

    def _prepare(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        control_features: Any = None,
    ) -> Callable[[Self], None]:
        """Do all that does not depend on `tol`. The result fits a copy that has any `tol`."""
        problem, rows = self._pose(X, y, sensitive_features, sample_weight, control_features)
        final = unwrap(self.estimator)[1]
        if not isinstance(final, DecisionTreeClassifier | OptimalTree):
            raise TypeError(
                "Leaf relabelling needs a single decision tree classifier, or a Pipeline that "
                f"ends in one; got {type(final).__name__}."
            )
        if self._is_prefit():
            check_is_fitted(final)
            # Refitting the original later would renumber the leaves under the rule.
            model = copy.deepcopy(self.estimator)
        else:
            y = plain_labels(y, problem.labels)
            model = fit_copy(self.estimator, X, y, read_weights(sample_weight))
        transformers, final = unwrap(model)
        ours = isinstance(final, OptimalTree)
        tree = final.tree_ if ours else from_sklearn(final, _output_names(transformers))
        leaves = LeafCounts.of(tree, _leaves(model, X), rows)

        def finish(fitted: Self) -> None:
            asked = problem.asking(fitted.constraints, fitted.tol)
            rule = fit_leaf_relabelling(
                asked, leaves, method=self.method, time_limit=self.time_limit
            )
            fitted.rule_, fitted.estimator_ = rule, model
            fitted.status_, fitted.optimality_gap_ = rule.status, rule.optimality_gap

        return finish

    def apply(self, X: Any) -> np.ndarray:
        """The node number of the leaf that each row falls into."""
        check_is_fitted(self)
        return _leaves(self.estimator_, X)

    def predict(
        self, X: Any, *, sensitive_features: Any = None, control_features: Any = None
    ) -> np.ndarray:
        """A decision for each row. Groups and strata are accepted, but not used."""
        leaves = self.apply(X)
        return self.classes_[self.rule_.tree.label[leaves]]

    def predict_proba(
        self, X: Any, *, sensitive_features: Any = None, control_features: Any = None
    ) -> np.ndarray:
        """The probability of each *decision*, which is 0 or 1."""
        leaves = self.apply(X)
        return np.eye(2)[self.rule_.tree.label[leaves]]

    def plot_tree(
        self, feature_names: Any = None, class_names: Any = None, *, ax: Any = None
    ) -> Any:
        """Draw the relabelled tree with its flipped leaves marked, and return the axes."""
        check_is_fitted(self)
        return plot_tree(self.rule_, feature_names, class_names, ax=ax)

    def to_sklearn(self) -> DecisionTreeClassifier:
        """The relabelled tree as a plain one. From a Pipeline, it reads the transformed X."""
        check_is_fitted(self)
        return to_sklearn(self.rule_.tree)


def _leaves(model: Any, X: Any) -> np.ndarray:
    transformers, final = unwrap(model)
    return final.apply(transform(transformers, X))


def _output_names(transformers: list[Any]) -> list[str] | None:
    names = None
    for transformer in transformers:
        try:
            names = transformer.get_feature_names_out(names)
        except AttributeError:
            return None
    return None if names is None else list(names)

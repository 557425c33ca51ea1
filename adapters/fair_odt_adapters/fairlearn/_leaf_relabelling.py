import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from fair_odt_plugins import MethodInfo, Tree
from fair_odt_plugins.inputs import Scorer, transform, unwrap
from fair_odt_plugins.plots import plot_tree
from fair_odt_plugins.postprocessing import (
    LeafCounts,
    LeafRelabelRule,
    check_greedy,
    fit_leaf_relabelling,
)
from fair_odt_plugins.problem import Constraints, Need, Objective, Problem, resolve
from fair_odt_plugins.rules import Cases
from fair_odt_plugins.trees import OptimalTree, read_tree
from fair_odt_plugins.trees.conversion import to_sklearn

from ._base import PostProcessor, PreparedFit


class LeafRelabelClassifier(PostProcessor):
    """Flip the decisions of some leaves of a tree. Predicting needs no sensitive feature.

    Parameters
    ----------
    estimator : tree classifier
        A ``DecisionTreeClassifier`` or one of this project's trees, a Pipeline that ends in one,
        or a ``FrozenEstimator`` of either. It is never changed.
    constraints : str, constraint object or a list of them, default="demographic_parity"
        What must hold on the rule's rows.
    tol : float, default=0.02
        For a constraint given by name, the most that the largest rate may exceed the smallest.
    objective : str or ErrorCosts, default="accuracy_score"
        What to maximise.
    method : {"exact", "greedy"}, default="exact"
        The best feasible labelling, or the published algorithm, for demographic parity only.
    time_limit : float, default=30
        Seconds for the exact method, which then returns its best feasible labelling and warns.
    confidence : float, optional
        Makes the constraints hold in the *population* with this probability, or raises
        `InfeasibleConstraintError`. Some rows are set aside to certify the rule.
    prefit : bool, default=False
        Whether `estimator` is fitted already.
    cv : int or splitter, optional
        How to hold rows out from the tree's training, for the relabelling. By default a third
        are.
    pos_label : optional
        The favourable label. It is asked for if the result depends on it and the labels are not
        0/1, -1/1 or boolean.
    sensitive_columns : name, position or a list of them, optional
        Columns of X to read the groups from, in place of ``sensitive_features``. Either way, an
        unfitted tree is given a constant in place of each column that holds the groups.
    missing_groups : {"error", "ignore"}, default="error"
        With ``"ignore"``, a row without a group counts in the objective, and in no group's rate.

    Attributes
    ----------
    rule_ : LeafRelabelRule
        The flipped leaves and what each did. Print it, or call ``to_frame()``.
    status_ : {"optimal", "time_limit", "greedy"}
    optimality_gap_ : float or None
        The most that another labelling could add to the objective.
    estimator_ : classifier
        The fitted model, before relabelling.
    rule_rows_ : ndarray
        The positions of the rows that the rule's figures are from.
    classes_ : ndarray of shape (2,)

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

    _is_blind = True
    _supports = frozenset(Need) - {Need.LEVEL_SEARCH}

    def __init__(
        self,
        estimator: Any = None,
        *,
        constraints: Constraints = "demographic_parity",
        tol: float | None = 0.02,
        objective: Objective = "accuracy_score",
        method: str = "exact",
        time_limit: float = 30,
        confidence: float | None = None,
        prefit: bool = False,
        cv: Any = None,
        pos_label: Any = None,
        sensitive_columns: Any = None,
        missing_groups: str = "error",
    ) -> None:
        self.estimator = estimator
        self.constraints = constraints
        self.tol = tol
        self.objective = objective
        self.method = method
        self.time_limit = time_limit
        self.confidence = confidence
        self.prefit = prefit
        self.cv = cv
        self.pos_label = pos_label
        self.sensitive_columns = sensitive_columns
        self.missing_groups = missing_groups

    def _check_parameters(self) -> None:
        super()._check_parameters()
        final = unwrap(self.estimator)[1]
        if not isinstance(final, DecisionTreeClassifier | OptimalTree):
            raise TypeError(
                "Leaf relabelling needs a single decision tree classifier, or a Pipeline that "
                f"ends in one; got {type(final).__name__}."
            )
        if self.method == "greedy":
            check_greedy(resolve(self.constraints, self.tol))
        if self.prefit:
            check_is_fitted(final)

    def _count(self, cases: Cases, fit: PreparedFit) -> PreparedFit:
        X, groups = cases.X, cases.sensitive_features
        # Refitting the original later would renumber the leaves under the rule.
        scorer = copy.deepcopy(fit.scorer)
        tree, leaf = read_tree(scorer.model, X, scorer.hidden, groups, fit.rows)
        if fit.trial is not None:
            fit = replace(fit, cases=Cases(_tree_input(scorer, tree, X)))
        return replace(fit, scorer=scorer, counts=LeafCounts.of(tree, leaf, fit.rows))

    def _fit_rule(self, problem: Problem, prepared: PreparedFit, seconds: float) -> LeafRelabelRule:
        return fit_leaf_relabelling(
            problem, prepared.counts, method=self.method, time_limit=seconds
        )

    @property
    def status_(self) -> str:
        return self.rule_.status

    @property
    def optimality_gap_(self) -> float | None:
        return self.rule_.optimality_gap

    def tree_input(self, X: Any) -> Any:
        """These rows as `rule_` takes them: through the Pipeline's transformers, if it has any."""
        check_is_fitted(self)
        self._column_order.check(X, "X")
        return _tree_input(self._scorer, self.rule_.tree, X)

    def apply(self, X: Any) -> np.ndarray:
        """The node number of the leaf that each row falls into."""
        check_is_fitted(self)
        transformers, final = unwrap(self.estimator_)
        if not transformers and self.rule_.tree.features.named and hasattr(X, "columns"):
            return self.rule_.tree.apply(X)
        self._column_order.check(X, "X")
        return final.apply(transform(transformers, self._scorer.hidden.mask(X)))

    def decision_function(self, X: Any) -> np.ndarray:
        """A score that ranks the leaves, and is positive where the second class is decided."""
        leaves = self.apply(X)
        return self.rule_.tree.leaf_scores[leaves]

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


def _tree_input(scorer: Scorer, tree: Tree, X: Any) -> Any:
    if not (transformers := unwrap(scorer.model)[0]):
        return X
    return tree.features.marked(transform(transformers, scorer.hidden.mask(X)))

"""What the optimal-tree estimators share as scikit-learn classifiers."""

import time
from abc import ABCMeta, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..evidence import FixedSequenceTest, check_guarantee, warn_if_constant, warn_of_weak_rule
from ..inputs import (
    Columns,
    Hidden,
    check_aligned,
    check_choice,
    check_flag,
    check_number,
    check_rows,
    check_unchanged,
    groups_from,
    is_table,
)
from ..problem import (
    Constraint,
    Constraints,
    Need,
    Objective,
    Problem,
    ask_again,
    check_supported,
    needs_groups,
    pose,
    resolve,
)
from ..support import MethodInfo, MissingGroups, warn
from ._candidates import Questions
from ._clock import Clock, working_time
from ._plan import Plan, renumber
from ._sample import Sample, read_sample, reduce, rescore
from ._task import Outcome, Task
from .conversion import to_sklearn
from .drawing import plot_tree
from .features import read_table
from .tree import Tree

# The parameters that may change after `prepare`, because only the optimiser reads them.
_SEARCH_PARAMETERS = frozenset(
    {
        "constraints",
        "tol",
        "max_splits",
        "min_samples_leaf",
        "time_limit",
        "num_threads",
        "verbose",
        "solver",
        "solver_params",
        "gurobi_env",
        "accelerate",
    }
)

_SUPPORTED = frozenset(Need) - {Need.LEVEL_SEARCH}


class PreparedTree(NamedTuple):
    """All of a tree's fit that does not depend on its bounds, and the seconds that it took."""

    sample: Sample
    questions: Questions
    task: Task
    kept: list[int]
    seconds: float
    parameters: Mapping[str, object]
    trial: FixedSequenceTest | None = None
    X: Any = None


class Solved(NamedTuple):
    tree: Tree
    value: float
    bound: float
    status: str
    limit: str
    prepared: PreparedTree
    plan: Plan


class OptimalTree(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):
    """A classifier that fits the best tree of a given depth. Subclasses say how."""

    method_info = MethodInfo(
        "Small tree",
        "A few yes-or-no questions, in place of the present model.",
        position=5,
        review_settings={"depth": 3},
        reads_columns=True,
    )

    probabilities_are_decisions = True

    depth: int
    _lambda: float
    obj_mode: str
    time_limit: float
    num_threads: int | None
    verbose: bool

    @abstractmethod
    def _ask(self, X: Any, sample: Sample) -> Questions:
        """X's columns, the candidate tests, and the answers of the rows that count."""

    @abstractmethod
    def _optimise(self, task: Task, clock: Clock) -> Outcome:
        """The best plan for the task that can be found in time."""

    def _check_parameters(self) -> None:
        check_number("depth", self.depth, 0, 30, whole=True)
        check_number("_lambda", self._lambda, 0, 1)
        check_choice("obj_mode", self.obj_mode, ("acc", "balance", "custom", "weighted"))
        check_number("time_limit", self.time_limit, 0, np.inf)
        check_flag("verbose", self.verbose)
        if self.num_threads is not None:
            check_number("num_threads", self.num_threads, 1, 1024, whole=True)

    def prepare(
        self, X: Any, y: Any, *, weights: Any = None, sample_weight: Any = None, **groups: Any
    ) -> PreparedTree:
        """The part of `fit` that `fit_prepared` can then finish for any `tol`."""
        start = time.monotonic()
        self._check_parameters()
        check_aligned(X=X, y=y, weights=weights, sample_weight=sample_weight, **groups)
        sample = self._read_sample(X, y, weights, sample_weight, **groups)
        questions = self._ask(X, sample)
        task, kept = reduce(questions, sample, self.depth, self._lambda)
        return PreparedTree(
            sample, questions, task, kept, time.monotonic() - start, self.get_params()
        )

    def fit_prepared(self, prepared: PreparedTree) -> Self:
        """Find the tree, for this estimator's bounds, on the result of `prepare`.

        A change to a parameter that `prepare` used, such as `depth` or `confidence`, is an error.
        """
        self._check_prepared(prepared)
        solved = self._solve(prepared, None, self.time_limit - prepared.seconds)
        return self._conclude(solved, prepared)

    def _check_prepared(self, prepared: PreparedTree) -> None:
        may_change = _SEARCH_PARAMETERS
        # Without constraints, `prepare` neither reads the groups nor hides their columns.
        if prepared.sample.problem is None or self.get_params()["constraints"] is None:
            may_change -= {"constraints"}
        check_unchanged(prepared.parameters, self.get_params(), may_change)
        self._check_parameters()

    def _solve(self, prepared: PreparedTree, problem: Problem | None, seconds: float) -> Solved:
        task = replace(prepared.task, problem=problem)
        with Clock(max(0, seconds), self.verbose, unit=task.unit) as clock:
            outcome = self._optimise(task, clock)
            clock.show(task.value(outcome.plan), outcome.bound)
            limit = self._limit(outcome, in_time=clock.seconds_left > 0.1)
        return self._solved(prepared, task, outcome, limit)

    def _solved(self, prepared: PreparedTree, task: Task, outcome: Outcome, limit: str) -> Solved:
        """The outcome as a tree, re-scored on the data. `limit` names what may have stopped it."""
        sample = replace(prepared.sample, problem=task.problem)
        if outcome.plan is None:
            raise TimeoutError(
                f"No tree that meets the constraints was found within {limit}. "
                "Raise that limit, lower depth, or loosen a bound."
            )
        plan = task.simplified(outcome.plan)
        tree, value = rescore(
            renumber(plan, prepared.kept), prepared.questions, sample, self._lambda
        )
        objective = getattr(self, "objective", None) or f"obj_mode={self.obj_mode!r}"
        tree = replace(tree, maximised=f"{objective}, _lambda={self._lambda:g}")
        if task.is_proved(outcome._replace(plan=plan)):
            return Solved(tree, value, value, "optimal", limit, prepared, plan)
        bound = task.reachable(outcome.bound) * task.unit + (1 - self._lambda) * sample.base
        return Solved(tree, value, max(value, bound), outcome.stopped_by, limit, prepared, plan)

    def _conclude(self, solved: Solved, prepared: PreparedTree) -> Self:
        tree, value, bound, status, limit, *_ = solved
        self.tree_, self.objective_value_, self.objective_bound_ = tree, value, bound
        self.optimality_gap_, self.status_ = (bound - value) / (abs(value) or 1.0), status
        self._tests = solved.prepared.questions.tests
        if (rows := prepared.trial.rows if prepared.trial else prepared.sample.rows) is not None:
            self.rule_rows_ = rows.positions
            warn_of_weak_rule(tree.problem, rows, tree.accepted)
        elif status == "optimal" and prepared.task.depth and getattr(self, "max_splits", None) != 0:
            size = tree.counts[tree.leaves].sum(axis=1)
            decided = np.bincount(tree.label[tree.leaves], size, len(tree.classes))
            causes = ["every split may cost more than it gains, so lower _lambda"]
            warn_if_constant(tree.classes, tree.counts[0], decided, causes * bool(self._lambda))
        if status != "optimal":
            warn(
                f"{type(self).__name__} stopped at {limit}, so its tree is not proved optimal. It "
                f"scores {value:.7g}, and no tree scores above {bound:.7g}: a gap of "
                f"{self.optimality_gap_:.2%}.",
                ConvergenceWarning,
            )
        return self

    def _limit(self, outcome: Outcome, in_time: bool) -> str:
        if outcome.stopped_by != "time_limit":
            return f"its {outcome.stopped_by.replace('_', ' ')}"
        return "the solver's time limit" if in_time else f"time_limit={self.time_limit:g} s"

    def _read_sample(self, X: Any, y: Any, weights: Any, sample_weight: Any) -> Sample:
        check_rows(X, y)
        return read_sample(y, weights, sample_weight, self.obj_mode)

    @property
    def classes_(self) -> np.ndarray:
        return self.tree_.classes_

    @property
    def n_features_in_(self) -> int:
        return len(self.tree_.features.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.tree_.features.names_in

    @feature_names_in_.setter
    def feature_names_in_(self, names: None) -> None:
        """SHAP sets this to None in its own copy, which it then gives arrays."""
        if names is not None:
            raise AttributeError("feature_names_in_ can only be set to None. Refit to rename.")
        self.tree_ = replace(self.tree_, features=replace(self.tree_.features, named=False))

    def _fitted_tree(self) -> Tree:
        check_is_fitted(self, "tree_")
        return self.tree_

    def apply(self, X: Any) -> np.ndarray:
        """The node number of the leaf that each row falls into."""
        return self._fitted_tree().apply(X)

    def predict(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """A decision for each row. Groups are accepted, but not used."""
        return self._fitted_tree().predict(X)

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The probability of each *decision*, which is 0 or 1.

        For the class frequencies in each row's leaf, use ``tree_.counts[apply(X)]``.
        """
        return self._fitted_tree().predict_proba(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """A score that ranks the leaves and agrees with `predict`.

        For two classes it is the leaf's log-odds of the second, or close to 0 in a leaf that
        decides against its odds. For more, there is a column a class.
        """
        return self._fitted_tree().decision_function(X)

    def print_tree(
        self, feature_names: Sequence[str] | None = None, class_names: Sequence[Any] | None = None
    ) -> None:
        """Print the tree as indented questions. The names default to those seen in fit."""
        print(self._fitted_tree().to_text(feature_names, class_names))

    def plot_tree(
        self,
        feature_names: Sequence[str] | None = None,
        class_names: Sequence[Any] | None = None,
        *,
        ax: Any = None,
    ) -> Any:
        """Draw the tree with matplotlib, and return the axes."""
        return plot_tree(self._fitted_tree(), feature_names, class_names, ax=ax)

    def to_sql(self, dialect: str = "duckdb", **options: Any) -> str:
        """One SQL expression whose value is the decision, as `Rule.to_sql` gives it."""
        return self._fitted_tree().to_sql(dialect, **options)

    def explain(self, X: Any, **options: Any) -> Any:
        """Each decision with its reasons, as `Rule.explain` gives them."""
        return self._fitted_tree().explain(X, **options)

    def to_sklearn(self) -> DecisionTreeClassifier:
        """The tree as a fitted ``DecisionTreeClassifier``.

        It reads the same X, unless some column is categorical. Then it reads one 0/1 column for
        each test, as ``tree_.answers(X)`` gives them. scikit-learn rounds X to float32, so a tree
        that needs more digits, as for dates held as 20240103, is refused.
        """
        return to_sklearn(self._fitted_tree())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class FairOptimalTree(OptimalTree):
    """An optimal tree that can take fairness constraints."""

    __metadata_request__fit: ClassVar = {"sensitive_features": True, "control_features": True}
    __metadata_request__predict: ClassVar = {"sensitive_features": True}
    __metadata_request__predict_proba: ClassVar = {"sensitive_features": True}

    constraints: Constraints | None
    tol: float | None
    pos_label: Any
    sensitive_columns: Any
    missing_groups: MissingGroups
    confidence: float | None
    objective: Objective | None

    def fit(
        self,
        X: Any,
        y: Any,
        weights: Any = None,
        *,
        sample_weight: Any = None,
        sensitive_features: Any = None,
        control_features: Any = None,
    ) -> Self:
        """Find the best tree that meets the constraints, if there are any.

        Parameters
        ----------
        X : array-like of shape (n, features)
        y : array-like of shape (n,)
            Any labels; two of them if there are constraints.
        weights : array-like of shape (n,), optional
            The cost of getting each row wrong, for ``obj_mode="custom"``. Rates ignore it.
        sample_weight : array-like of shape (n,), optional
            How many times each row counts, in the objective and in the rates.
        sensitive_features : array-like of shape (n,) or (n, columns), optional
            The groups. Constraints need them, unless `sensitive_columns` is set.
        control_features : array-like of shape (n,) or (n, columns), optional
            Strata, in each of which the constraints must hold.
        """
        groups = {"sensitive_features": sensitive_features, "control_features": control_features}
        return self.fit_prepared(
            self.prepare(X, y, weights=weights, sample_weight=sample_weight, **groups)
        )

    def prepare(
        self, X: Any, y: Any, *, weights: Any = None, sample_weight: Any = None, **groups: Any
    ) -> PreparedTree:
        trial = None
        if self.confidence is not None:
            check_aligned(X=X, y=y, weights=weights, sample_weight=sample_weight, **groups)
            whole = self._read_sample(X, y, weights, sample_weight, **groups)
            if whole.problem is None or whole.rows is None:
                raise ValueError("confidence is for constraints, and there are none.")
            check_guarantee(whole.problem, whole.rows, self.confidence)
            trial, _, rest = FixedSequenceTest.set_aside(
                whole.problem, whole.rows, self.confidence, 2
            )
            sample_weight = rest.spread(np.ones(len(rest.block)))
        prepared = super().prepare(X, y, weights=weights, sample_weight=sample_weight, **groups)
        return prepared._replace(trial=trial, X=X)

    def fit_prepared(self, prepared: PreparedTree) -> Self:
        if prepared.sample.problem is None or self.constraints is None:
            return super().fit_prepared(prepared)
        self._check_prepared(prepared)
        problem = ask_again(prepared.sample.problem, self.constraints, self.tol)
        check_supported(type(self).__name__, problem.constraints, _SUPPORTED)
        deadline = working_time() + self.time_limit - prepared.seconds

        def fit(constraints: Sequence[Constraint], time_share: float) -> Solved:
            seconds = (deadline - working_time()) * time_share
            return self._solve(prepared, problem.under(constraints), seconds)

        def acceptance(solved: Solved) -> np.ndarray:
            return solved.tree.predict_proba(prepared.X)[:, problem.labels.positive]

        if prepared.trial is None:
            return self._conclude(fit(problem.constraints, 1), prepared)
        solved, fairness = prepared.trial.certify(problem.constraints, fit, acceptance)
        return self._conclude(solved._replace(tree=solved.tree.with_fairness(fairness)), prepared)

    def _read_sample(
        self,
        X: Any,
        y: Any,
        weights: Any,
        sample_weight: Any,
        sensitive_features: Any = None,
        control_features: Any = None,
    ) -> Sample:
        check_rows(X, y)
        objective, mode = self.objective, self.obj_mode
        if objective is not None:
            if mode == "balance":
                raise ValueError('Give objective or obj_mode="balance", and not both.')
            mode = "acc" if weights is None else "custom"
        sample = read_sample(y, weights, sample_weight, mode).favouring(self.pos_label)
        constraints: tuple[Constraint, ...] = ()
        groups = None
        if self.constraints is not None:
            constraints = resolve(self.constraints, self.tol)
            check_supported(type(self).__name__, constraints, _SUPPORTED)
            groups = groups_from(
                X, sensitive_features, self.sensitive_columns, needs_groups(constraints)
            )
        elif sensitive_features is not None or control_features is not None:
            warn(
                "Groups were given, but constraints is None, so the tree ignores them. Set "
                'constraints="demographic_parity" or another to make it fair.'
            )
        table = X if is_table(X) or groups is None else Columns(read_table(X))
        sample = replace(
            sample, hidden=Hidden.find(table, self.sensitive_columns, groups).positions
        )
        if not constraints and objective is None:
            return sample
        named: Objective = "balanced_accuracy_score" if mode == "balance" else "accuracy_score"
        problem, rows = pose(
            y,
            sensitive_features=groups,
            constraints=constraints,
            objective=named if objective is None else objective,
            pos_label=self.pos_label,
            sample_weight=sample_weight,
            control_features=control_features,
            weights=weights,
            missing_groups=self.missing_groups,
        )
        sample = sample if objective is None else sample.maximising(problem, rows)
        return replace(sample, problem=problem, rows=rows) if constraints else sample

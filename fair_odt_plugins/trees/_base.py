"""What the optimal-tree estimators share as scikit-learn classifiers."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, get_args

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .. import fitting
from ..columns import Candidates
from ..evidence import warn_if_constant, warn_of_weak_rule
from ..fitting import FitData, FitOptions, Posed
from ..inputs import (
    check_choice,
    check_flag,
    check_number,
    check_rows,
)
from ..problem import Need, Problem
from ..proxies import ProxyScreen
from ..rules import Cases
from ..support import (
    ArrayLike,
    Canvas,
    ColumnKeys,
    Deadline,
    Label,
    MatrixLike,
    MethodInfo,
    shared_entries,
    warn,
)
from ._entries import PREDICT_ENTRIES, TREE_ENTRIES
from ._plan import Plan
from ._prepared import PreparedTree, Solved
from ._progress import Progress
from ._reducing import reduce_to_task
from ._resolving import solve_without_close_proxies
from ._sample import ObjectiveMode, Sample, read_sample
from ._task import Outcome, Task
from .conversion import to_sklearn
from .drawing import plot_tree
from .tree import Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The parameters that may change after `prepare`, because only the optimiser reads them.
_SOLVER_PARAMETERS = (
    "max_splits",
    "min_samples_leaf",
    "num_threads",
    "verbose",
    "solver",
    "solver_params",
    "gurobi_env",
    "accelerate",
)

# A full tree of this depth has about `UNLIMITED` splits.
_MOST_DEPTH = 30
# More threads than this are surely a mistake.
_MOST_THREADS = 1024
# A solver that stops for time with more seconds left than this had a limit of its own.
_SECONDS_TO_SPARE = 0.1


# The estimators are dataclasses only so that each parameter is declared once, and inherited. That
# generates the `__init__` that scikit-learn asks for, which lists all of them and just stores them.
@dataclass(kw_only=True, eq=False, repr=False)
class OptimalTree(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):
    """A classifier that fits the best tree of a given depth.

    A subclass says which tests there are, in `_find_candidates`, and how the best tree of them is
    found, in `_optimise`.
    """

    method_info = MethodInfo(
        "Small tree",
        "A few yes-or-no questions, in place of the present model.",
        position=5,
        # A proof can take minutes with many groups, and a review has other methods to try.
        review_settings={"depth": 3, "time_limit": 8},
        reads_columns=True,
    )

    probabilities_are_decisions = True

    depth: int = 2
    _lambda: float = 0.0
    obj_mode: ObjectiveMode = "acc"
    time_limit: float = 60
    num_threads: int | None = None
    verbose: bool = False

    @abstractmethod
    def _find_candidates(self, X: MatrixLike, sample: Sample) -> Candidates:
        """X's columns, the candidate tests, and the answers of the rows that count."""

    @abstractmethod
    def _optimise(self, task: Task, progress: Progress) -> Outcome:
        """The best plan for the task that can be found in time."""

    @property
    def _limits_on_leaves(self) -> list[str]:
        """The settings that may forbid a useful split, in words."""
        return []

    @shared_entries(TREE_ENTRIES)
    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Find the best tree.

        Parameters
        ----------
        $X
        y : array-like of shape (n_samples,)
            The true outcomes, as any labels.
        weights : array-like of shape (n_samples,), default=None
            The cost of getting each row wrong, such as a loan's size, for ``obj_mode="custom"``.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self.fit_prepared(self.prepare(X, y, weights=weights, sample_weight=sample_weight))

    @shared_entries(TREE_ENTRIES)
    def prepare(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> PreparedTree:
        """Do the part of `fit` that comes before the search, for `fit_prepared` to finish.

        Parameters
        ----------
        $X
        y : array-like of shape (n_samples,)
            The true outcomes, as any labels.
        weights : array-like of shape (n_samples,), default=None
            The cost of getting each row wrong, such as a loan's size, for ``obj_mode="custom"``.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        PreparedTree
            The rows and the candidate tests, in the form that the search takes.
        """
        return fitting.prepare(self, self._fit_options(), FitData(X, y, weights, sample_weight))

    def fit_prepared(self, prepared: PreparedTree) -> Self:
        """Find the tree, for this estimator's bounds, on the result of `prepare`.

        A change to a parameter that `prepare` used, such as `depth` or `confidence`, is an error.

        Parameters
        ----------
        prepared : PreparedTree
            What `prepare` returned. It can be used many times.

        Returns
        -------
        self
            The fitted estimator.
        """
        options = self._fit_options()
        deadline = Deadline.after(self.time_limit - prepared.seconds)
        return self._conclude(fitting.solve(self, options, prepared, deadline))

    def _fit_options(self) -> FitOptions:
        """It checks the parameters."""
        check_number("depth", self.depth, 0, _MOST_DEPTH, whole=True)
        check_number("_lambda", self._lambda, 0, 1)
        check_choice("obj_mode", self.obj_mode, get_args(ObjectiveMode))
        check_number("time_limit", self.time_limit, 0, np.inf)
        check_flag("verbose", self.verbose)
        if self.num_threads is not None:
            check_number("num_threads", self.num_threads, 1, _MOST_THREADS, whole=True)
        return FitOptions.of(
            self,
            supports=set(Need) - {Need.LEVEL_SEARCH},
            is_blind=True,
            solver_parameters=_SOLVER_PARAMETERS,
        )

    def prepare_rows(self, data: FitData, posed: Posed | None) -> PreparedTree:
        """Find the candidate tests, and reduce the rows to a task. `prepare` calls this.

        Parameters
        ----------
        data : FitData
            The arguments of `fit`, with any groups as its ``sensitive_features``.
        posed : Posed or None
            The problem and its rows, if there are constraints or an objective.

        Returns
        -------
        PreparedTree
            What `solve` takes.
        """
        deadline = Deadline.after(self.time_limit)
        check_rows(data.X, data.y)
        options = self._fit_options()
        sample = self._read_sample(data, posed)
        candidates = self._find_candidates(data.X, sample)
        screen = None
        most_strength = getattr(self, "max_proxy_strength", None)
        if most_strength is not None and sample.rows and sample.rows.blocks.groups.columns:
            sample_row = sample.in_cells(np.arange(len(sample.label)))
            screen = ProxyScreen(sample.rows, sample_row, most_strength).after_tests(candidates)
        sample, candidates, screen = self._selected(sample, candidates, screen, deadline)
        barred = () if screen is None else screen.passed_over
        objective = getattr(self, "objective", None) or f"obj_mode={self.obj_mode!r}"
        return PreparedTree(
            sample,
            candidates,
            screen,
            self.depth,
            self._lambda,
            *reduce_to_task(candidates, sample, self.depth, self._lambda, barred),
            maximised=f"{objective}, _lambda={self._lambda:g}",
            parameters=self.get_params(),
            certifying_test=posed and posed.certifying_test,
            cases=Cases(data.X if options.confidence else None),
            seconds=deadline.seconds_used,
        )

    def _read_sample(self, data: FitData, posed: Posed | None) -> Sample:
        return read_sample(data, self.obj_mode)

    def _selected(
        self, sample: Sample, candidates: Candidates, screen: ProxyScreen | None, deadline: Deadline
    ) -> tuple[Sample, Candidates, ProxyScreen | None]:
        """What the search is to read, once the close proxies are known. By default, all of it."""
        return sample, candidates, screen

    def solve(self, problem: Problem | None, prepared: PreparedTree, deadline: Deadline) -> Solved:
        """Find the best tree for some bounds. `fit_prepared` calls this, perhaps many times.

        Parameters
        ----------
        problem : Problem or None
            The constraints, if there are any.
        prepared : PreparedTree
            What `prepare_rows` returned.
        deadline : Deadline
            When to return the best tree so far, or else raise `TimeoutError`.

        Returns
        -------
        Solved
            The ``tree``, its ``value``, the ``bound`` on any other, and the ``status``.
        """
        return solve_without_close_proxies(self._run, prepared.under(problem), deadline)

    def _run(
        self, task: Task, deadline: Deadline, is_refused: Callable[[Plan], bool] | None = None
    ) -> Outcome:
        """One run of the optimiser, with its progress bar, and its limit in words."""
        with Progress(deadline, self.verbose, unit=task.unit, is_refused=is_refused) as progress:
            outcome = self._optimise(task, progress)
            progress.show(task.value(outcome.plan), outcome.bound)
        limit = f"time_limit={self.time_limit:g} s"
        if outcome.stopped_by != "time_limit":
            limit = f"its {outcome.stopped_by.replace('_', ' ')}"
        elif deadline.seconds_left > _SECONDS_TO_SPARE:
            limit = "the solver's time limit"
        return outcome._replace(limit=limit)

    def _conclude(self, solved: Solved) -> Self:
        """Set the fitted attributes, and warn of a tree that is weak or not proved."""
        prepared = solved.prepared
        self.tree_ = solved.tree
        self.status_ = solved.status
        self.objective_value_ = solved.value
        self.objective_bound_ = solved.bound
        self.optimality_gap_ = (solved.bound - solved.value) / (abs(solved.value) or 1.0)
        tests = prepared.candidates.tests
        self._candidate_tests = [test for test in tests if test not in prepared.passed_over]

        rows = prepared.sample.rows
        if prepared.certifying_test is not None:
            rows = prepared.certifying_test.rows
        if rows is not None:
            self.rule_rows_ = rows.positions
            is_open = self.status_ != "optimal"
            warn_of_weak_rule(self.tree_.problem, rows, self.tree_.accepted, was_cut_short=is_open)
        elif self.status_ == "optimal" and prepared.task.most_splits:
            self._warn_if_constant()
        if self.status_ != "optimal":
            warn(
                f"{type(self).__name__} stopped at {solved.limit}, so its tree is not proved "
                f"optimal. It scores {solved.value:.7g}, and no tree scores above "
                f"{solved.bound:.7g}: a gap of {self.optimality_gap_:.2%}. A higher limit or a "
                "lower depth may give a better tree.",
                ConvergenceWarning,
            )
        return self

    def _warn_if_constant(self) -> None:
        tree = self.tree_
        leaf_sizes = tree.counts[tree.leaves].sum(axis=1)
        decided = np.bincount(tree.label[tree.leaves], leaf_sizes, len(tree.classes))
        causes = []
        if self._lambda:
            causes.append("every split may cost more than it gains, so lower _lambda")
        causes += self._limits_on_leaves
        causes = causes or ["no split of these columns improves the objective"]
        warn_if_constant(tree.classes, tree.counts[0], decided, causes)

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

    @shared_entries(TREE_ENTRIES)
    def apply(self, X: MatrixLike) -> np.ndarray:
        """Find the leaf that each row falls into.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples,)
            The leaves' node numbers in `tree_`.
        """
        return self._fitted_tree().apply(X)

    @shared_entries(PREDICT_ENTRIES)
    def predict(self, X: MatrixLike, *, sensitive_features: ArrayLike | None = None) -> np.ndarray:
        """Decide on each row.

        Parameters
        ----------
        $X
        $sensitive_features

        Returns
        -------
        ndarray of shape (n_samples,)
            The decisions, each one of `classes_`.
        """
        return self._fitted_tree().predict(X)

    @shared_entries(PREDICT_ENTRIES)
    def predict_proba(
        self, X: MatrixLike, *, sensitive_features: ArrayLike | None = None
    ) -> np.ndarray:
        """Give the probability of each *decision*, which is 0 or 1.

        For the class frequencies in each row's leaf, use ``tree_.counts[apply(X)]``.

        Parameters
        ----------
        $X
        $sensitive_features

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A 1 for each row's decision, in the order of `classes_`.
        """
        return self._fitted_tree().predict_proba(X)

    @shared_entries(TREE_ENTRIES)
    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Give each row a score that ranks the leaves and agrees with `predict`.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, the leaf's log-odds of the second, or close to 0 in a leaf that
            decides against its odds. For more, a column for each class.
        """
        return self._fitted_tree().decision_function(X)

    @shared_entries(TREE_ENTRIES)
    def print_tree(
        self, feature_names: Sequence[str] | None = None, class_names: Sequence[Label] | None = None
    ) -> None:
        """Print the tree as indented questions.

        Parameters
        ----------
        $feature_names
        $class_names
        """
        print(self._fitted_tree().to_text(feature_names, class_names))

    @shared_entries(TREE_ENTRIES)
    def plot_tree(
        self,
        feature_names: Sequence[str] | None = None,
        class_names: Sequence[Label] | None = None,
        *,
        fontsize: float | None = None,
        ax: "Canvas | None" = None,
    ) -> "Axes":
        """Draw the tree with matplotlib.

        Parameters
        ----------
        $feature_names
        $class_names
        $fontsize
        $ax

        Returns
        -------
        matplotlib Axes
            The axes that it drew on.
        """
        return plot_tree(self._fitted_tree(), feature_names, class_names, fontsize=fontsize, ax=ax)

    def to_sql(self, dialect: str = "duckdb", *, columns: Mapping[str, str] | None = None) -> str:
        """Write the tree as SQL.

        Parameters
        ----------
        dialect : str, default="duckdb"
            Any that SQLGlot writes, such as ``"sqlite"``, ``"postgres"`` or ``"snowflake"``.
        columns : dict, default=None
            The table's name for each column that it calls otherwise than the tree does.

        Returns
        -------
        str
            One expression whose value is the decision.
        """
        return self._fitted_tree().to_sql(dialect, columns=columns)

    @shared_entries(TREE_ENTRIES)
    def explain(
        self,
        X: MatrixLike,
        *,
        pos_label: Label | None = None,
        fixed_columns: ColumnKeys | None = None,
        **others: ArrayLike | None,
    ) -> pd.DataFrame:
        """Give each decision with its reasons.

        Parameters
        ----------
        $X
        pos_label : int, str or bool, default=None
            The favourable label, if the fit named none.
        fixed_columns : str, int or a list of them, default=None
            Columns of X that a person cannot change, such as age, by name or position.
            ``nearest`` asks for no change in them. They can still be among the ``reasons``.
        **others
            Passed on to `Rule.explain`.

        Returns
        -------
        DataFrame
            Each row's ``decision``, its ``reasons`` in words and, for a refusal, the ``nearest``
            conditions under which it would be accepted. A refusal's reasons are only what counted
            against the person, the most important first.
        """
        return self._fitted_tree().explain(
            X, pos_label=pos_label, fixed_columns=fixed_columns, **others
        )

    def to_sklearn(self) -> DecisionTreeClassifier:
        """Convert the tree to scikit-learn's.

        scikit-learn rounds X to float32, so a tree that needs more digits, as for dates held as
        20240103, is refused.

        Returns
        -------
        DecisionTreeClassifier
            A fitted tree with the same decisions. It reads the same X, unless some column is
            categorical. Then it reads one 0/1 column for each test, as ``tree_.answers(X)`` gives
            them.
        """
        return to_sklearn(self._fitted_tree())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

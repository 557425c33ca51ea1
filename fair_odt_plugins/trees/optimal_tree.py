"""The optimal tree by exact search, on raw columns."""

import copy
from collections import Counter
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags

from ..inputs import Columns, check_number
from ..problem import Constraints, InfeasibleConstraintError, Objective, Problem, pose
from ..support import MissingGroups, listing
from ._base import FairOptimalTree, PreparedTree, Solved
from ._candidates import (
    Questions,
    binary_tests,
    candidate_tests,
    infer_features,
    informative_thresholds,
)
from ._clock import Clock, working_time
from ._refining import refine
from ._sample import Sample
from ._task import MOST_ANSWERS, UNLIMITED, Outcome, Task, TooLargeError
from .features import read_table
from .search import MAX_DEPTH, MAX_TESTS, limit_passed, search


class OptimalTreeClassifier(FairOptimalTree):
    """The optimal tree, fair if asked, by exact search. It needs no solver licence.

    X may hold numbers, text and missing values. It is turned into candidate tests, and *optimal*
    means that no tree made of those tests is better on the fitted rows. A missing value fails
    every test but ``is missing``, and an unseen category fails every test.

    Parameters
    ----------
    depth, _lambda, obj_mode, objective, constraints, tol, confidence, pos_label, missing_groups
        As in `FlowOCT`.
    time_limit, num_threads, verbose
        As in `FlowOCT`. The depth is at most 8, and the tree does not depend on `num_threads`.
    min_samples_leaf : int, default=1
        The fewest rows in a leaf. Above 1, each row counts `sample_weight` times.
    min_precision : float, optional
        The least share of `pos_label` among the fitted rows of every leaf that decides for it. So
        a bound cannot be met by accepting people who are very unlikely to be positive.
    max_splits : int, optional
        The most splits in the tree.
    max_thresholds : int, default=10
        How many thresholds each numeric column starts with. They are chosen with the label in
        view, and refined around the best tree. A category has one test, and there can be 2,000
        tests in all.
    sensitive_columns : name, position or a list of them, optional
        Columns of X to read the groups from. They are never split on, and `predict` takes X with
        them or without.

    Attributes
    ----------
    tree_, status_, objective_value_, objective_bound_, optimality_gap_
        As in `FlowOCT`.
    candidate_tests_ : list of str
        The tests that the proof is over.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"age": [22, 30, 44, 50], "job": ["art", "law", "art", "law"]})
    >>> OptimalTreeClassifier().fit(X, ["no", "no", "yes", "yes"]).print_tree()
    age <= 37?
    |-- yes: predict no  (2 rows, 100% correct)
    `-- no:  predict yes  (2 rows, 100% correct)
    """

    def __init__(
        self,
        *,
        depth: int = 2,
        _lambda: float = 0.0,
        obj_mode: str = "acc",
        objective: Objective | None = None,
        constraints: Constraints | None = None,
        tol: float | None = 0.02,
        confidence: float | None = None,
        pos_label: Any = None,
        sensitive_columns: Any = None,
        missing_groups: MissingGroups = "error",
        min_samples_leaf: int = 1,
        min_precision: float | None = None,
        max_splits: int | None = None,
        max_thresholds: int = 10,
        time_limit: float = 60,
        num_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.depth = depth
        self._lambda = _lambda
        self.obj_mode = obj_mode
        self.objective = objective
        self.constraints = constraints
        self.tol = tol
        self.confidence = confidence
        self.pos_label = pos_label
        self.sensitive_columns = sensitive_columns
        self.missing_groups = missing_groups
        self.min_samples_leaf = min_samples_leaf
        self.min_precision = min_precision
        self.max_splits = max_splits
        self.max_thresholds = max_thresholds
        self.time_limit = time_limit
        self.num_threads = num_threads
        self.verbose = verbose

    def _check_parameters(self) -> None:
        check_number("depth", self.depth, 0, MAX_DEPTH, whole=True)
        super()._check_parameters()
        check_number("min_samples_leaf", self.min_samples_leaf, 1, np.inf, whole=True)
        check_number("max_thresholds", self.max_thresholds, 1, MAX_TESTS, whole=True)
        if self.max_splits is not None:
            check_number("max_splits", self.max_splits, 0, np.inf, whole=True)

    def _read_sample(self, X: Any, y: Any, *weights: Any, **groups: Any) -> Sample:
        sample = super()._read_sample(X, y, *weights, **groups)
        if self.min_precision is None:
            return sample
        check_number("min_precision", self.min_precision, 0, 1)
        problem = (
            sample.problem
            or pose(y, sensitive_features=None, constraints=(), pos_label=self.pos_label)[0]
        )
        return sample.with_floor(problem.labels.positive, float(self.min_precision))

    def _ask(self, X: Any, sample: Sample) -> Questions:
        ignored = sample.hidden
        if (binary := binary_tests(X, ignored, sample.keep, required=False)) is not None:
            return binary
        table = Columns(c._replace(values=c.values[sample.keep]) for c in read_table(X))
        features = infer_features(table, ignored)
        n_rows, values = features.read(table, features.used)
        weight, most = sample.worth / sample.worth.max(), self.max_thresholds
        tests = candidate_tests(
            features, values, lambda _, x: informative_thresholds(x, sample.label, weight, most)
        )
        # Even as bits, more answers than this would take over half a gigabyte.
        if len(tests) > (limit := min(MAX_TESTS, 4 * MOST_ANSWERS // n_rows)):
            largest = Counter(features.names[test.column] for test in tests).most_common(3)
            raise TooLargeError(
                f"X gives {len(tests):,} candidate tests, and the most is {limit:,}. The "
                f"columns that give most are {listing(largest)}. "
                "Drop columns, merge rare categories, or lower max_thresholds."
            )
        return Questions.of(features.noting_missing(values), tests, n_rows, values)

    def _solve(self, prepared: PreparedTree, problem: Problem | None, seconds: float) -> Solved:
        def solve(prepared: PreparedTree) -> Solved:
            return FairOptimalTree._solve(self, prepared, problem, deadline - working_time())

        deadline, depth = working_time() + seconds, min(self.depth, self._most_splits)
        return refine(solve, prepared, depth, self._lambda, deadline)

    def fit_sizes(self, X: Any, y: Any, **fit_params: Any) -> dict[int, Self]:
        """The best tree within each number of splits, to choose among on held-out rows.

        It takes what `fit` does, and returns a fitted copy for each `max_splits` up to this
        estimator's, less those that cannot meet the constraints. They share one `time_limit`.
        The sizes that it does not reach get the best tree so far, and that `status_`.
        """
        if self.confidence is not None:
            raise ValueError(
                "confidence holds for one tree, and not for the pick of many. Choose max_splits "
                "without it, and then fit with both."
            )
        deadline = working_time() + self.time_limit
        prepared = self.prepare(X, y, **fit_params)
        fitted: dict[int, Self] = {}
        largest = min(self._most_splits, 2**self.depth - 1)
        for most in range(largest + 1):
            if fitted and working_time() >= deadline:
                return fitted | self._without_search(prepared, range(most, largest + 1))
            model = clone(self).set_params(max_splits=most)
            seconds = (deadline - working_time()) / min(4, largest + 1 - most)
            try:
                solved = model._solve(prepared, prepared.sample.problem, seconds)
            except (InfeasibleConstraintError, TimeoutError) as error:
                is_out_of_time = isinstance(error, TimeoutError) and working_time() >= deadline
                if most == largest or is_out_of_time:
                    raise
                continue
            fitted[most], prepared = model._conclude(solved, prepared), solved.prepared
            prepared = prepared._replace(task=replace(prepared.task, start=solved.plan))
        return fitted

    def _without_search(self, prepared: PreparedTree, sizes: range) -> dict[int, Self]:
        """A fitted copy for each size, with the task's starting tree and a bound for any size."""
        outcome = Outcome(prepared.task.start, prepared.task.first_bound)
        limit = self._limit(outcome, in_time=False)
        model = clone(self)._conclude(
            self._solved(prepared, prepared.task, outcome, limit), prepared
        )
        return {most: copy.copy(model).set_params(max_splits=most) for most in sizes}

    @property
    def _most_splits(self) -> int:
        return UNLIMITED if self.max_splits is None else int(self.max_splits)

    def _optimise(self, task: Task, clock: Clock) -> Outcome:
        most = self._most_splits
        task = replace(
            task,
            depth=min(task.depth, most),
            max_splits=most if most < 2**task.depth - 1 else UNLIMITED,
            min_leaf=self.min_samples_leaf if self.min_samples_leaf > 1 else 0,
        )
        if reason := limit_passed(task):
            raise TooLargeError(reason)
        return search(task, clock, self.num_threads)

    @property
    def candidate_tests_(self) -> list[str]:
        features = self._fitted_tree().features
        return [features.describe(test) for test in sorted(self._tests, key=features.order)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

"""The optimal tree by exact search, on raw columns."""

import copy
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags

from .. import fitting
from ..columns import (
    Candidates,
    SpecialCodes,
    binary_candidates,
    candidate_tests,
    infer_features,
    informative_thresholds,
    read_table,
    with_codes,
)
from ..estimates import expected_cells, with_expected_groups
from ..fitting import FitData, FitOptions, Posed
from ..inputs import Columns, check_flag, check_number
from ..problem import InfeasibleConstraintError, Problem, pose
from ..proxies import ProxyScreen
from ..support import ArrayLike, Deadline, MatrixLike, shared_entries
from ._boosting import most_important
from ._entries import TREE_ENTRIES
from ._fair_base import FairOptimalTree
from ._plan import tests_in
from ._prepared import PreparedTree, Solved
from ._progress import Progress
from ._reducing import reduce_to_task
from ._refining import refine
from ._sample import Sample
from ._sizing import choose_size, share_of_time
from ._task import MOST_ANSWERS, UNLIMITED, Outcome, Task, check_number_of_tests
from .search import MAX_BLOCKS, MAX_DEPTH, MAX_TESTS, search

# Even as bits, more answers than this would take over half a gigabyte.
_MOST_PACKED_ANSWERS = 4 * MOST_ANSWERS
_SHARE_OF_TIME_FOR_SIZE = 0.6

# So deep a search over more tests than these seldom ends, and so is never refined. It takes the
# tests that boosting finds, up to this many for each of `max_thresholds`.
_DEEP = 5
_FEW_TESTS = 64
_TESTS_FOR_A_THRESHOLD = 10
# A fair search is slower, and gets further with fewer.
_FAIR_TESTS_FOR_A_THRESHOLD = 7
_MOST_TESTS_AT_DEPTH_3 = 400


@shared_entries(TREE_ENTRIES)
@dataclass(kw_only=True, eq=False, repr=False)
class OptimalTreeClassifier(FairOptimalTree):
    """The optimal tree, fair if asked, by exact search. It needs no solver licence.

    X may hold numbers, text and missing values. It is turned into candidate tests, and *optimal*
    means that no tree made of those tests is better on the fitted rows. A missing value fails
    every test but ``is missing``, and an unseen category fails every test. A fit that finishes
    gives the same tree on any number of threads.

    Parameters
    ----------
    $depth
    $_lambda
    $obj_mode
    $time_limit
    $num_threads
    $verbose
    $objective
    $constraints
    $tol
    $confidence
    $pos_label
    $sensitive_columns
    $missing_groups
    $missing_labels
    $max_proxy_strength
    $min_samples_leaf
    $min_precision
    $max_splits
    $max_thresholds
    $special_codes
    expected_groups : bool, default=True
        Whether the constraints must also hold on the groups that X leads one to expect, so that a
        tree cannot meet them by the luck of its rows. If no tree meets both, the true groups alone
        count. False solves the plain problem, as `FlowOCT` does.

    Attributes
    ----------
    $tree_
    $status_
    $objective_value_
    $objective_bound_
    $optimality_gap_
    candidate_tests_ : list of str
        The tests that the proof is over. Those in ``tree_.passed_over`` are not among them.
    size_scores_ : DataFrame or None
        With ``max_splits="auto"``, for each size that was tried: its held-out ``score``, how far
        that is ``behind`` the best, the standard ``error`` of that, and whether it ``is_allowed``.
    $rule_rows_
    $classes_
    $n_features_in_
    $feature_names_in_

    See Also
    --------
    FlowOCT : The same objective and constraints on binary columns, by an integer program.
    BendersOCT : A decomposition of that program, without constraints.
    Tree : The type of `tree_`.

    References
    ----------
    S. Aghaei, A. Gómez and P. Vayanos, "Strong optimal classification trees", 2021.
    arXiv:2103.15965. The objective is theirs.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"age": [22, 30, 44, 50], "job": ["art", "law", "art", "law"]})
    >>> OptimalTreeClassifier().fit(X, ["no", "no", "yes", "yes"]).print_tree()
    age <= 37?
    |-- yes: predict no  (2 rows, 100% correct)
    `-- no:  predict yes  (2 rows, 100% correct)
    """

    min_samples_leaf: int = 1
    min_precision: float | None = None
    max_splits: int | Literal["auto"] | None = None
    max_thresholds: int = 10
    special_codes: SpecialCodes | None = None
    expected_groups: bool = True

    def _fit_options(self) -> FitOptions:
        check_number("depth", self.depth, 0, MAX_DEPTH, whole=True)
        check_flag("expected_groups", self.expected_groups)
        check_number("min_samples_leaf", self.min_samples_leaf, 1, np.inf, whole=True)
        check_number("max_thresholds", self.max_thresholds, 1, MAX_TESTS, whole=True)
        if self.max_splits not in (None, "auto"):
            check_number('max_splits, unless it is "auto",', self.max_splits, 0, np.inf, whole=True)
        return super()._fit_options()

    def _read_sample(self, data: FitData, posed: Posed | None) -> Sample:
        sample = super()._read_sample(data, posed)
        if self.min_precision is None:
            return sample
        check_number("min_precision", self.min_precision, 0, 1)
        problem = sample.problem
        if problem is None:  # It is posed only to learn which class is the favourable one.
            problem, _ = pose(
                data.y,
                sensitive_features=None,
                constraints=(),
                pos_label=self.pos_label,
                missing_labels=self.missing_labels,
            )
        return sample.with_floor(problem.labels.positive, float(self.min_precision))

    def _find_candidates(self, X: MatrixLike, sample: Sample) -> Candidates:
        if self.special_codes is None:
            binary = binary_candidates(X, sample.hidden, sample.keep, required=False)
            if binary is not None:
                return binary
        table = Columns(
            column._replace(values=column.values[sample.keep]) for column in read_table(X)
        )
        features = with_codes(infer_features(table, sample.hidden), table, self.special_codes)
        n_rows, values = features.read(table, features.used)
        weight = sample.cost / sample.cost.max()

        def thresholds(position: int, column: np.ndarray) -> list[float]:
            return informative_thresholds(column, sample.label, weight, self.max_thresholds)

        tests = candidate_tests(features, values, thresholds)
        limit = min(MAX_TESTS, _MOST_PACKED_ANSWERS // n_rows)
        check_number_of_tests(features, tests, limit, "max_thresholds")
        return Candidates.of(features.noting_missing(values), tests, n_rows, values)

    def _selected(
        self, sample: Sample, candidates: Candidates, screen: ProxyScreen | None, deadline: Deadline
    ) -> tuple[Sample, Candidates, ProxyScreen | None]:
        if sample.rows is not None and self.expected_groups:
            answers = sample.in_cells(candidates.answers(candidates.tests))
            sample = replace(sample, expected=expected_cells(answers, sample.rows))
        is_deep = min(self.depth, self._most_splits) >= _DEEP and len(candidates.tests) > _FEW_TESTS
        if not is_deep or candidates.values is None:
            return sample, candidates, screen
        barred = {} if screen is None else screen.passed_over
        for_each = _FAIR_TESTS_FOR_A_THRESHOLD if self.constraints else _TESTS_FOR_A_THRESHOLD
        most = min(len(candidates.tests), for_each * self.max_thresholds)
        # Boosting is greedy, and would miss tests that tell nothing alone.
        depth = 3 if len(candidates.tests) <= _MOST_TESTS_AT_DEPTH_3 else 2
        task, kept = reduce_to_task(candidates, sample, depth, self._lambda, barred)
        shallow = self._run(
            replace(task, problem=None, min_leaf=self.min_samples_leaf), deadline.part(1 / 4)
        ).plan
        needed = [candidates.tests[kept[test]] for test in sorted(tests_in(shallow or 0))]
        candidates = most_important(candidates, sample, barred, needed, most, deadline)
        return sample, candidates, screen and screen.after_tests(candidates)

    def fit_prepared(self, prepared: PreparedTree) -> Self:
        options = self._fit_options()
        deadline = Deadline.after(self.time_limit - prepared.seconds)
        prepared = prepared.with_task(max_splits=self._most_splits, min_leaf=self.min_samples_leaf)
        if self.max_splits != "auto":
            self.size_scores_ = None
            return self._conclude(fitting.solve(self, options, prepared, deadline))
        asked = prepared.under(fitting.ask(self, options, prepared))
        choice = choose_size(
            self._optimise, asked, self.num_threads, deadline.part(_SHARE_OF_TIME_FOR_SIZE)
        )
        solved = fitting.solve(self, options, prepared.with_task(max_splits=choice.size), deadline)
        self.size_scores_ = choice.scores
        return self._conclude(solved._replace(tree=replace(solved.tree, size_choice=str(choice))))

    def solve(self, problem: Problem | None, prepared: PreparedTree, deadline: Deadline) -> Solved:
        first = super().solve(problem, prepared, deadline)
        if problem is not None or prepared.candidates.are_final:
            return first
        return refine(self._run, first, deadline)

    def _conclude(self, solved: Solved) -> Self:
        # The warning is gone by the time that somebody reads the stored tree.
        if solved.status != "optimal":
            words = f"It is not proved optimal; the search stopped at {solved.limit}."
            solved = solved._replace(tree=replace(solved.tree, proof=words))
        return super()._conclude(solved)

    def _optimise(self, task: Task, progress: Progress) -> Outcome:
        # The expected groups count toward the search's limit on groups.
        has_room = task.problem is not None and 2 * len(task.problem.blocks) <= MAX_BLOCKS
        if has_room and task.problem and task.cells is not None and task.expected_cells is not None:
            problem, cells = with_expected_groups(task.problem, task.cells, task.expected_cells)
            both = replace(task, problem=problem, cells=cells)
            with suppress(InfeasibleConstraintError):
                if both.first_plan is None:
                    # If no tree turns up, half of the time is left for the plain problem.
                    first = search(both, progress, self.num_threads, time_share=0.5)
                    if both.is_proved(first):
                        return first._replace(on_expected=True)
                    both = replace(both, start=first.plan)
                if both.first_plan is not None:
                    return search(both, progress, self.num_threads)._replace(on_expected=True)
        return search(task, progress, self.num_threads)

    @property
    def _limits_on_leaves(self) -> list[str]:
        limits = []
        if self.min_precision:
            limits.append(f"few leaves may reach min_precision={self.min_precision:g}")
        if self.min_samples_leaf > 1:
            limits.append(f"min_samples_leaf={self.min_samples_leaf} may forbid every useful split")
        return limits

    @property
    def _most_splits(self) -> int:
        return (
            UNLIMITED
            if self.max_splits is None or self.max_splits == "auto"
            else int(self.max_splits)
        )

    @shared_entries(TREE_ENTRIES)
    def fit_sizes(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> dict[int, Self]:
        """Find the best tree within each number of splits, to choose among on held-out rows.

        The sizes share one `time_limit`. Those that it does not reach get the best tree so far,
        and their `status_` says so.

        Parameters
        ----------
        $X
        $y
        $weights
        $sample_weight
        $sensitive_features
        $control_features

        Returns
        -------
        dict of int to OptimalTreeClassifier
            A fitted copy for each `max_splits` up to this estimator's, less those that cannot meet
            the constraints.
        """
        if self.confidence is not None:
            raise ValueError(
                "confidence holds for one tree, and not for the pick of many. Choose max_splits "
                "without it, and then fit with both."
            )
        deadline = Deadline.after(self.time_limit)
        prepared = self.prepare(
            X,
            y,
            weights=weights,
            sample_weight=sample_weight,
            sensitive_features=sensitive_features,
            control_features=control_features,
        )
        fitted: dict[int, Self] = {}
        largest = min(self._most_splits, 2**self.depth - 1)
        for size in range(largest + 1):
            model = clone(self).set_params(max_splits=size)
            prepared = prepared.with_task(max_splits=size, min_leaf=self.min_samples_leaf)
            if fitted and deadline.has_passed:
                # The last tree stands for all the sizes left, with a bound that holds for any.
                limit = f"time_limit={self.time_limit:g} s"
                outcome = Outcome(prepared.task.start, prepared.task.first_bound, limit=limit)
                model._conclude(prepared.solved(outcome))
                sizes = range(size, largest + 1)
                return fitted | {n: copy.copy(model).set_params(max_splits=n) for n in sizes}
            own_deadline = deadline.part(share_of_time(largest + 1 - size))
            try:
                solved = self.solve(prepared.problem, prepared, own_deadline)
            except (InfeasibleConstraintError, TimeoutError) as error:
                if size == largest or (isinstance(error, TimeoutError) and deadline.has_passed):
                    raise
                continue
            fitted[size] = model._conclude(solved)
            # The next size starts from this one's thresholds, and has its tree to beat.
            prepared = solved.prepared.with_task(start=solved.plan)
        return fitted

    @property
    def candidate_tests_(self) -> list[str]:
        features = self._fitted_tree().features
        tests = sorted(self._candidate_tests, key=features.order)
        return [features.describe(test) for test in tests]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

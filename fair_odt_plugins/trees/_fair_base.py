"""What the optimal trees that take constraints add: groups, objectives and the guarantee."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ..columns import Candidates, read_table
from ..estimates import outcomes_by_columns
from ..evidence import FixedSequenceTest, check_guarantee
from ..inputs import (
    Columns,
    check_aligned,
    check_rows,
    groups_from,
    is_table,
    known_outcomes,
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
from ..proxies import MAX_PROXY_STRENGTH, ProxyScreen, check_max_proxy_strength, find_hidden
from ..support import (
    ArrayLike,
    ColumnKeys,
    Deadline,
    Label,
    MatrixLike,
    MissingGroups,
    MissingLabels,
    shared_entries,
    warn,
)
from ._base import OptimalTree, PreparedTree, Solved
from ._entries import TREE_ENTRIES
from ._resolving import solve_without_close_proxies
from ._sample import FitData, ObjectiveMode, Sample, read_sample

# Under `confidence`, half of the rows fit the tree and the other half certify it.
_SET_ASIDE_ONE_IN = 2

_SUPPORTED = frozenset(Need) - {Need.LEVEL_SEARCH}


@dataclass(kw_only=True, eq=False, repr=False)
class FairOptimalTree(OptimalTree):
    """An optimal tree that can take fairness constraints."""

    __metadata_request__fit: ClassVar = {"sensitive_features": True, "control_features": True}
    __metadata_request__predict: ClassVar = {"sensitive_features": True}
    __metadata_request__predict_proba: ClassVar = {"sensitive_features": True}

    objective: Objective | None = None
    constraints: Constraints | None = None
    tol: float | None = 0.02
    confidence: float | None = None
    pos_label: Label | None = None
    sensitive_columns: ColumnKeys | None = None
    missing_groups: MissingGroups = "error"
    missing_labels: MissingLabels = "error"
    max_proxy_strength: float | None = MAX_PROXY_STRENGTH

    @shared_entries(TREE_ENTRIES)
    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> Self:
        """Find the best tree that meets the constraints, if there are any.

        Constraints need `sensitive_features`, unless `sensitive_columns` is set.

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
        self
            The fitted estimator.
        """
        prepared = self.prepare(
            X,
            y,
            weights=weights,
            sample_weight=sample_weight,
            sensitive_features=sensitive_features,
            control_features=control_features,
        )
        return self.fit_prepared(prepared)

    @shared_entries(TREE_ENTRIES)
    def prepare(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> PreparedTree:
        """Do the part of `fit` that `fit_prepared` can then finish for any `tol`.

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
        PreparedTree
            The rows and the candidate tests, in the form that the search takes.
        """
        data = FitData(X, y, weights, sample_weight, sensitive_features, control_features)
        if self.confidence is None:
            return self._prepare(data)
        check_aligned(**data._asdict())
        whole = self._read_sample(data)
        if whole.problem is None or whole.rows is None:
            raise ValueError("confidence is for constraints, and there are none.")
        check_guarantee(whole.problem, whole.rows, self.confidence)
        certifier, _, rest = FixedSequenceTest.set_aside(
            whole.problem, whole.rows, self.confidence, _SET_ASIDE_ONE_IN
        )
        # The rows that are set aside get a weight of 0, which keeps them out of the fit.
        is_fitted = rest.spread(np.ones(len(rest.block)))
        prepared = self._prepare(data._replace(sample_weight=is_fitted))
        return prepared._replace(certifier=certifier, X=X)

    @property
    def _objective_name(self) -> str:
        return str(self.objective) if self.objective else super()._objective_name

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_max_proxy_strength(self.max_proxy_strength)

    def _first_screen(self, candidates: Candidates, sample: Sample) -> ProxyScreen | None:
        rows = sample.rows
        if self.max_proxy_strength is None or rows is None or not rows.blocks.groups.columns:
            return None
        sample_row = sample.in_cells(np.arange(len(sample.label)))
        return ProxyScreen(rows, sample_row, self.max_proxy_strength).after_tests(candidates)

    def _solve(self, prepared: PreparedTree, problem: Problem | None, deadline: Deadline) -> Solved:
        if prepared.screen is None:
            return super()._solve(prepared, problem, deadline)
        return solve_without_close_proxies(self, prepared, problem, deadline)

    def _problem_of(self, prepared: PreparedTree) -> Problem | None:
        """The prepared rows under this estimator's own constraints."""
        if prepared.sample.problem is None or self.constraints is None:
            return None
        problem = ask_again(prepared.sample.problem, self.constraints, self.tol)
        check_supported(type(self).__name__, problem.constraints, _SUPPORTED)
        return problem

    def _solve_prepared(self, prepared: PreparedTree, deadline: Deadline) -> Solved:
        problem = self._problem_of(prepared)
        if problem is None:
            return super()._solve_prepared(prepared, deadline)

        def solve(constraints: Sequence[Constraint], time_share: float) -> Solved:
            return self._solve(prepared, problem.under(constraints), deadline.part(time_share))

        def acceptance(solved: Solved) -> np.ndarray:
            return solved.tree.predict_proba(prepared.X)[:, problem.labels.positive]

        if prepared.certifier is None:
            return solve(problem.constraints, 1)
        solved, fairness = prepared.certifier.certify(problem.constraints, solve, acceptance)
        return solved._replace(tree=solved.tree.with_fairness(fairness))

    def _read_sample(self, data: FitData) -> Sample:
        check_rows(data.X, data.y)
        constraints, groups = self._constraints_and_groups(data)
        y, has_outcome = known_outcomes(data.y, self.missing_labels)
        sample = read_sample(data._replace(y=y), self._obj_mode_for(data)).favouring(self.pos_label)
        sample = replace(sample, hidden=self._hidden_columns(data.X, groups))
        if not constraints and self.objective is None and has_outcome is None:
            return sample
        implied: Objective = (
            "balanced_accuracy_score" if self.obj_mode == "balance" else "accuracy_score"
        )
        problem, rows = pose(
            data.y,
            sensitive_features=groups if constraints else None,
            constraints=constraints,
            objective=implied if self.objective is None else self.objective,
            pos_label=self.pos_label,
            sample_weight=data.sample_weight,
            control_features=data.control_features,
            weights=data.weights,
            missing_groups=self.missing_groups,
            missing_labels=self.missing_labels,
        )
        if rows.has_outcome is not None:
            rows = rows.with_chances(outcomes_by_columns(data.X, sample.hidden, rows))
            problem = problem.on(rows)
            sample = sample.estimating(problem.labels, rows)
        if self.objective is not None or rows.is_estimated:
            # Without an objective, the rows that are right are summed, and not averaged.
            is_sum = self.objective is None and self.obj_mode != "balance"
            sample = sample.maximising(problem, rows, problem.label_costs.sum() if is_sum else 1)
        if constraints:
            sample = replace(sample, problem=problem, rows=rows)
        return sample

    def _obj_mode_for(self, data: FitData) -> ObjectiveMode:
        """`obj_mode`, unless there is an `objective`, which takes `weights` or does without."""
        if self.objective is None:
            return self.obj_mode
        if self.obj_mode == "balance":
            raise ValueError('Give objective or obj_mode="balance", and not both.')
        return "acc" if data.weights is None else "custom"

    def _constraints_and_groups(
        self, data: FitData
    ) -> tuple[tuple[Constraint, ...], ArrayLike | None]:
        if self.constraints is None:
            if data.sensitive_features is not None or data.control_features is not None:
                warn(
                    "Groups were given, but constraints is None, so the tree ignores them. Set "
                    'constraints="demographic_parity" or another to make it fair.'
                )
            if self.sensitive_columns is None:
                return (), None
            # Their copies are hidden even so.
            return (), groups_from(data.X, None, self.sensitive_columns, False)
        constraints = resolve(self.constraints, self.tol)
        check_supported(type(self).__name__, constraints, _SUPPORTED)
        groups = groups_from(
            data.X, data.sensitive_features, self.sensitive_columns, needs_groups(constraints)
        )
        return constraints, groups

    def _hidden_columns(self, X: MatrixLike, groups: ArrayLike | None) -> tuple[int, ...]:
        """The columns that hold the groups or restate them, which no test may read."""
        if groups is not None and not is_table(X):
            X = Columns(read_table(X))
        return find_hidden(X, self.sensitive_columns, groups, self.missing_groups).positions

"""What the optimal trees that take constraints add: groups, objectives and the guarantee."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from .. import fitting
from ..columns import read_table
from ..estimates import outcomes_by_columns
from ..fitting import FitData, FitOptions, Posed
from ..inputs import (
    Columns,
    is_table,
    known_outcomes,
    refusing_parameters,
)
from ..problem import (
    Constraints,
    Objective,
)
from ..proxies import MAX_PROXY_STRENGTH, check_max_proxy_strength, find_hidden
from ..support import (
    ArrayLike,
    ColumnKeys,
    Label,
    MatrixLike,
    MissingGroups,
    MissingLabels,
    shared_entries,
    warn,
)
from ._base import OptimalTree
from ._entries import TREE_ENTRIES
from ._prepared import PreparedTree
from ._sample import Sample, read_sample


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
    @refusing_parameters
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
        options = self._fit_options()
        if self.constraints is None:
            if sensitive_features is not None or control_features is not None:
                warn(
                    "Groups were given, but constraints is None, so the tree ignores them. Set "
                    'constraints="demographic_parity" or another to make it fair.'
                )
            sensitive_features = control_features = None
        has_gaps = (
            self.missing_labels != "error" and known_outcomes(y, self.missing_labels)[1] is not None
        )
        if self.objective is None and (self.constraints is not None or has_gaps):
            is_balanced = self.obj_mode == "balance"
            implied: Objective = "balanced_accuracy_score" if is_balanced else "accuracy_score"
            options = replace(options, objective=implied)
        data = FitData(X, y, weights, sample_weight, sensitive_features, control_features)
        return fitting.prepare(self, options, data)

    def _fit_options(self) -> FitOptions:
        check_max_proxy_strength(self.max_proxy_strength)
        if self.objective is not None and self.obj_mode == "balance":
            raise ValueError('Give objective or obj_mode="balance", and not both.')
        return super()._fit_options()

    def _read_sample(self, data: FitData, posed: Posed | None) -> Sample:
        obj_mode = self.obj_mode
        if self.objective is not None:
            obj_mode = "acc" if data.weights is None else "custom"
        if posed is not None and posed.certifying_test is not None:
            # The rows that are set aside get a weight of 0, which keeps them out of the fit.
            data = data._replace(sample_weight=posed.rows.spread(np.ones(len(posed.rows.block))))
        y, _ = known_outcomes(data.y, self.missing_labels)
        sample = read_sample(data._replace(y=y), obj_mode).favouring(self.pos_label)

        # Even without constraints, no test may read `sensitive_columns` or their copies.
        groups = data.sensitive_features
        table = data.X if groups is None or is_table(data.X) else Columns(read_table(data.X))
        hidden = find_hidden(table, self.sensitive_columns, groups, self.missing_groups)
        sample = replace(sample, hidden=hidden.positions)
        if posed is None:
            return sample

        problem, rows, _ = posed
        if rows.has_outcome is not None:
            rows = rows.with_chances(outcomes_by_columns(data.X, sample.hidden, rows))
            problem = problem.on(rows)
            sample = sample.estimating(problem.labels, rows)
        if self.objective is not None or rows.is_estimated:
            # Without an objective, the rows that are right are summed, and not averaged.
            is_sum = self.objective is None and self.obj_mode != "balance"
            sample = sample.maximising(problem, rows, problem.label_costs.sum() if is_sum else 1)
        return replace(sample, problem=problem, rows=rows) if problem.constraints else sample

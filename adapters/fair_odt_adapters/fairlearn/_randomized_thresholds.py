"""Randomized group thresholds as a scikit-learn classifier."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fair_odt_plugins import MethodInfo
from fair_odt_plugins.fitting import FitData, FitOptions, Posed
from fair_odt_plugins.inputs import Hidden, check_aligned
from fair_odt_plugins.postprocessing import (
    ThresholdRule,
    fit_thresholds,
    has_own_proof,
)
from fair_odt_plugins.problem import Problem, Rows
from fair_odt_plugins.proxies import find_hidden
from fair_odt_plugins.rules import rows_differ
from fair_odt_plugins.support import (
    ArrayLike,
    Deadline,
    MatrixLike,
    Seed,
    shared_entries,
)

from ._base import ALWAYS_ROUTED
from ._entries import DECIDING_ENTRIES, ENTRIES
from ._prepared import PreparedFit
from ._score_based import ScorePostProcessor


@shared_entries(ENTRIES)
@dataclass(kw_only=True, eq=False, repr=False)
class RandomizedThresholdClassifier(ScorePostProcessor[ThresholdRule]):
    """The best mixture of thresholds for each group; a drop-in for ``ThresholdOptimizer``.

    A linear program picks a point in the convex hull of each group's ROC curve. Rows whose scores
    lie between a group's thresholds are accepted at random, so the constraints hold in expectation
    over the draws. The rule needs each person's group.

    Parameters
    ----------
    $estimator
    $constraints
    $tol
    $objective
    flip : bool, default=False
        Whether a group's *low* scores may be accepted, if that is better.
    $time_limit
    confidence : float, default=None
        If set, the constraints hold in the population with this probability, and not only on the
        fitted rows. The rows must be independent, unweighted and from one distribution, and must
        not have trained a model that is fitted already.
    $prefit
    $cv
    $predict_method
    $lower_is_better
    $score_range
    $pos_label
    $sensitive_columns
    random_state : int or NumPy generator, default=None
        The `random_state` of every call to `predict` that gives none of its own.
    draw_key : int, default=None
        An earlier ``rule_.draw_key``, so that each id keeps its draw after a refit. With None,
        every rule has draws of its own.
    grid_size : int, default=None
        Not used, because the optimum is exact. ``ThresholdOptimizer`` calls may pass it.
    $missing_labels

    Attributes
    ----------
    rule_ : ThresholdRule
        The fitted rule. Print it, or call ``to_frame()``.
    $estimator_
    $rule_rows_
    $classes_
    $n_features_in_
    $feature_names_in_

    See Also
    --------
    RejectOptionClassifier : One threshold for each group, with no randomized decision.
    SegmentThresholdClassifier : Needs no group to decide.
    fit_lazy : Fits this estimator on a table that is larger than memory.

    References
    ----------
    M. Hardt, E. Price and N. Srebro, "Equality of opportunity in supervised learning", Advances in
    Neural Information Processing Systems, 2016.

    Examples
    --------
    >>> scores, y, groups = [0.2, 0.2, 0.8, 0.8, 0.8], [0, 0, 1, 1, 1], list("aaabb")
    >>> model = RandomizedThresholdClassifier("precomputed", tol=0.5)
    >>> model = model.fit(scores, y, sensitive_features=groups)
    >>> model.predict_proba(scores, sensitive_features=groups)[:, 1].round(2).tolist()
    [0.0, 0.0, 1.0, 0.83, 0.83]
    """

    method_info = MethodInfo(
        "Group cut-offs with a lottery",
        "The present score, with a cut-off for each group, and a lottery near it.",
        position=2,
        needs_group=True,
    )

    __metadata_request__predict: ClassVar = ALWAYS_ROUTED | {"ids": True, "random_state": True}

    tol: float | None = 0.0
    flip: bool = False
    random_state: Seed | None = None
    draw_key: int | None = None
    grid_size: int | None = None

    def fit_options(self) -> FitOptions:
        return replace(
            super().fit_options(),
            accepts_low_scores=self.flip,
            has_own_proof=self._has_own_proof,
            solver_parameters=("flip", "random_state", "draw_key", "grid_size"),
        )

    def _has_own_proof(self, problem: Problem) -> bool:
        if problem.without_outcome is not None:
            return False
        return has_own_proof(problem.constraints, self.flip, problem.costs is not None)

    def prepare_rows(self, data: FitData, posed: Posed) -> PreparedFit:
        prepared = super().prepare_rows(data, posed)
        inputs = replace(prepared.inputs, draws_ignore=self._draws_ignore(data, prepared.rows))
        return replace(prepared, inputs=inputs)

    def _draws_ignore(self, data: FitData, rows: Rows) -> Hidden | None:
        """The columns that hold the groups, if the others tell rows apart and so can seed draws.

        It is None if a row's contents say no more than its score and group do.
        """
        X = data.X
        # A model may take several arrays, as a plain list or tuple of them.
        is_several_arrays = X is not None and type(X) in (list, tuple) and len(X) != rows.n_given
        if self._is_precomputed() or is_several_arrays:
            return None
        hidden = find_hidden(X, None, data.sensitive_features)
        return hidden if rows_differ(hidden.drop(X), rows) else None

    def solve(self, problem: Problem, prepared: PreparedFit, deadline: Deadline) -> ThresholdRule:
        # If rows were set aside, their test gives the guarantee, and the fit needs no proof.
        confidence = self.confidence if prepared.certifying_test is None else None
        return fit_thresholds(
            problem,
            prepared.counts,
            flip=self.flip,
            confidence=confidence,
            draw_key=self.draw_key,
            deadline=deadline,
        )

    @shared_entries(ENTRIES, DECIDING_ENTRIES)
    def predict(
        self,
        X: MatrixLike,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        random_state: Seed | None = None,
    ) -> np.ndarray:
        """A decision for each row. The rates hold however the rows are batched.

        Parameters
        ----------
        $X
        $sensitive_features
        $control_features
        ids : array-like of shape (n_samples,), default=None
            Integers or strings. A decision then depends only on the rule and the id, in any
            process. Use this in production.
        random_state : int or NumPy generator, default=None
            Makes calls repeat. Without it or `ids`, every draw is fresh. If many people's rows
            are alike, an integer is refused for a small call, which then needs `ids`.

        Returns
        -------
        ndarray of shape (n_samples,)
            One of `classes_` for each row.
        """
        check_aligned(X=X, ids=ids)
        inputs = self.rule_inputs(X, sensitive_features, control_features)
        if random_state is None:
            random_state = self.random_state
        ignored = self._inputs.draws_ignore
        contents = None if ignored is None else ignored.drop(X)
        return self.rule_.predict(**inputs, ids=ids, random_state=random_state, X=contents)

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from fair_odt_plugins import MethodInfo
from fair_odt_plugins.inputs import Hidden, Scorer, check_aligned
from fair_odt_plugins.postprocessing import (
    ThresholdRule,
    check_time_limit,
    fit_thresholds,
    has_own_proof,
)
from fair_odt_plugins.problem import Constraints, Objective, Problem
from fair_odt_plugins.rules import Cases, rows_differ

from ._base import PreparedFit
from ._score_based import ScorePostProcessor


class RandomizedThresholdClassifier(ScorePostProcessor):
    """The best mixture of thresholds for each group; a drop-in for ``ThresholdOptimizer``.

    Parameters
    ----------
    estimator : classifier or "precomputed"
        The model. With ``"precomputed"``, X is the score of the positive class.
    constraints : str, constraint object or a list of them, default="demographic_parity"
        What must hold on the rule's rows, in expectation over the draws.
    tol : float or None, default=0.0
        For a constraint given by name, the most that the largest rate may exceed the smallest.
        None means 0.
    objective : str or ErrorCosts, default="accuracy_score"
        What to maximise.
    flip : bool, default=False
        Whether a group's *low* scores may be accepted, if that is better.
    time_limit : float, default=30
        Seconds for finding the rule, apart from training and scoring the model. After that the
        best feasible rule so far is kept, with a warning; if there is none, it is a `TimeoutError`.
    confidence : float, optional
        Makes the constraints hold in the *population* with this probability, for independent rows
        from one distribution. A prefit model must not have been trained on the rows given to
        `fit`.
    prefit : bool, default=False
        Whether `estimator` is fitted already.
    cv : int or splitter, optional
        How to hold rows out from the model's training, for the rule to learn from. By default a
        third are.
    predict_method : {"auto", "predict_proba", "decision_function", "predict"}, default="auto"
        Where the scores come from.
    lower_is_better : bool, default=False
        Whether the scores measure risk, as a probability of default does. The rule then accepts
        low scores, and its thresholds are on their own scale.
    pos_label : optional
        The favourable label. It is asked for if the result depends on it and the labels are not
        0/1, -1/1 or boolean.
    sensitive_columns : name, position or a list of them, optional
        Columns of X to read the groups from, in place of ``sensitive_features``.
    random_state : int or NumPy generator, optional
        The default for `predict`.
    draw_key : int, optional
        An earlier ``rule_.draw_key``, so that each id keeps its draw after a refit. By default
        every rule has draws of its own.
    grid_size : int, optional
        Not used, because the optimum is exact. ``ThresholdOptimizer`` calls may pass it.

    Attributes
    ----------
    rule_ : ThresholdRule
        The fitted rule. Print it, or call ``to_frame()``.
    estimator_ : classifier
        The fitted model, whose scores the rule was fitted on.
    rule_rows_ : ndarray
        The positions of the rows that the rule's figures are from.
    classes_ : ndarray of shape (2,)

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
    )

    __metadata_request__predict: ClassVar = {
        "sensitive_features": True,
        "control_features": True,
        "ids": True,
        "random_state": True,
    }

    _seeds_from: Hidden | None = None

    def __init__(
        self,
        estimator: Any = None,
        *,
        constraints: Constraints = "demographic_parity",
        tol: float | None = 0.0,
        objective: Objective = "accuracy_score",
        flip: bool = False,
        time_limit: float = 30,
        confidence: float | None = None,
        prefit: bool = False,
        cv: Any = None,
        predict_method: str = "auto",
        lower_is_better: bool = False,
        pos_label: Any = None,
        sensitive_columns: Any = None,
        random_state: Any = None,
        draw_key: int | None = None,
        grid_size: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.constraints = constraints
        self.tol = tol
        self.objective = objective
        self.flip = flip
        self.time_limit = time_limit
        self.confidence = confidence
        self.prefit = prefit
        self.cv = cv
        self.predict_method = predict_method
        self.lower_is_better = lower_is_better
        self.pos_label = pos_label
        self.sensitive_columns = sensitive_columns
        self.random_state = random_state
        self.draw_key = draw_key
        self.grid_size = grid_size

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_time_limit(self.time_limit)

    def _count(self, cases: Cases, fit: PreparedFit) -> PreparedFit:
        X, groups = cases.X, cases.sensitive_features
        # Seeded draws follow a row's contents, if those tell more than its score and group do.
        has_several_inputs = (
            X is not None and type(X) in (list, tuple) and len(X) != fit.rows.n_given
        )
        has_contents = isinstance(fit.scorer, Scorer) and not has_several_inputs
        hidden = Hidden.find(X, None, groups) if has_contents else None
        seeds = hidden if hidden is not None and rows_differ(hidden.drop(X), fit.rows) else None
        return super()._count(cases, replace(fit, state={**fit.state, "_seeds_from": seeds}))

    def _fit_rule(self, problem: Problem, prepared: PreparedFit, seconds: float) -> ThresholdRule:
        confidence = self.confidence if prepared.trial is None else None
        return fit_thresholds(
            problem,
            prepared.counts,
            flip=self.flip,
            confidence=confidence,
            draw_key=self.draw_key,
            time_limit=seconds,
        )

    def _has_own_proof(self, problem: Problem) -> bool:
        return has_own_proof(problem.constraints, self.flip, problem.costs is not None)

    def predict(
        self,
        X: Any,
        *,
        sensitive_features: Any = None,
        control_features: Any = None,
        ids: Any = None,
        random_state: Any = None,
    ) -> np.ndarray:
        """A decision for each row. The rates hold however the rows are batched.

        Parameters
        ----------
        X, sensitive_features, control_features
            As in `fit`.
        ids : array-like of shape (n,), optional
            Integers or strings. A decision then depends only on the rule and the id, in any
            process. Use this in production.
        random_state : int or NumPy generator, optional
            Makes calls repeat. Without it or `ids`, every draw is fresh. If many people's rows
            are alike, an integer is refused for a small call, which then needs `ids`.
        """
        check_aligned(X=X, ids=ids)
        inputs = self.rule_inputs(X, sensitive_features, control_features)
        return self.rule_.predict(
            **inputs,
            ids=ids,
            random_state=self.random_state if random_state is None else random_state,
            X=None if self._seeds_from is None else self._seeds_from.drop(X),
        )

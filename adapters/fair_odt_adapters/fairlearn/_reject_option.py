from typing import Any

import numpy as np

from fair_odt_plugins import MethodInfo
from fair_odt_plugins.postprocessing import RejectOptionRule, check_time_limit, fit_reject_option
from fair_odt_plugins.postprocessing.reject_option import landmarks
from fair_odt_plugins.problem import Constraints, Objective, Problem, check_supported, resolve

from ._base import PreparedFit
from ._score_based import ScorePostProcessor


class RejectOptionClassifier(ScorePostProcessor):
    """Overturn the model where it is least sure, in favour of the groups that are behind.

    Parameters
    ----------
    estimator : classifier or "precomputed"
        The model. With ``"precomputed"``, X is the score of the positive class.
    constraints : str, constraint object or a list of them, default="demographic_parity"
        What must hold on the rule's rows.
    tol : float, default=0.02
        For a constraint given by name, the most that the largest rate may exceed the smallest.
    objective : str or ErrorCosts, default="accuracy_score"
        What to maximise.
    theta : float from 0.5 to 1, optional
        Use the published rule with the critical region ``[1 - theta, theta]``, whatever gap
        that leaves. By default the best margins that meet the constraints are searched.
    threshold : float or "auto", default=0.5
        The centre of the critical region. ``"auto"`` searches it too.
    raised_groups, lowered_groups : group or list of groups, optional
        Who is accepted, and who rejected, inside the region. If only one is given, all other
        groups are the other. By default the groups that the model's decisions leave behind on the
        constrained rates are raised. With `theta`, those with low base rates are.
    time_limit : float, default=30
        Seconds for finding the rule, apart from training and scoring the model. After that the
        best feasible rule so far is kept, with a warning; if there is none, it is a `TimeoutError`.
    confidence : float, optional
        Makes the constraints hold in the *population* with this probability, or raises
        `InfeasibleConstraintError`. Some rows are set aside to certify the rule.
    prefit : bool, default=False
        Whether `estimator` is fitted already.
    cv : int or splitter, optional
        How to hold rows out from the model's training, for the rule to learn from. By default a
        third are.
    predict_method : {"auto", "predict_proba", "decision_function", "predict"}, default="auto"
        Where the scores come from. A decision function is read as log-odds.
    lower_is_better : bool, default=False
        Whether the scores measure risk, as a probability of default does. The rule then accepts
        low scores, and its thresholds are on their own scale.
    pos_label : optional
        The favourable label. It is asked for if the result depends on it and the labels are not
        0/1, -1/1 or boolean.
    sensitive_columns : name, position or a list of them, optional
        Columns of X to read the groups from, in place of ``sensitive_features``.

    Attributes
    ----------
    rule_ : RejectOptionRule
        The fitted rule. Print it, or call ``to_frame()``.
    estimator_ : classifier
        The fitted model, whose scores the rule was fitted on.
    rule_rows_ : ndarray
        The positions of the rows that the rule's figures are from.
    classes_ : ndarray of shape (2,)

    Examples
    --------
    >>> scores, y, groups = [0.9, 0.6, 0.4, 0.1], [1, 1, 0, 0], ["a", "a", "b", "b"]
    >>> model = RejectOptionClassifier("precomputed").fit(scores, y, sensitive_features=groups)
    >>> model.predict(scores, sensitive_features=groups).tolist()
    [1, 0, 1, 0]
    """

    method_info = MethodInfo(
        "Group cut-offs",
        "The present score, with a cut-off for each group.",
        position=1,
        review_settings={"threshold": "auto"},
    )

    def __init__(
        self,
        estimator: Any = None,
        *,
        constraints: Constraints = "demographic_parity",
        tol: float | None = 0.02,
        objective: Objective = "accuracy_score",
        theta: float | None = None,
        threshold: float | str = 0.5,
        raised_groups: Any = None,
        lowered_groups: Any = None,
        time_limit: float = 30,
        confidence: float | None = None,
        prefit: bool = False,
        cv: Any = None,
        predict_method: str = "auto",
        lower_is_better: bool = False,
        pos_label: Any = None,
        sensitive_columns: Any = None,
    ) -> None:
        self.estimator = estimator
        self.constraints = constraints
        self.tol = tol
        self.objective = objective
        self.theta = theta
        self.threshold = threshold
        self.raised_groups = raised_groups
        self.lowered_groups = lowered_groups
        self.time_limit = time_limit
        self.confidence = confidence
        self.prefit = prefit
        self.cv = cv
        self.predict_method = predict_method
        self.lower_is_better = lower_is_better
        self.pos_label = pos_label
        self.sensitive_columns = sensitive_columns

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_time_limit(self.time_limit)
        if self.theta is not None:
            if self.confidence is not None:
                raise ValueError("theta enforces no bound, so confidence has none to guarantee.")
            check_supported("theta, which enforces no bound,", resolve(self.constraints, self.tol))

    def _needs_pos_label(self) -> bool:
        named = self.raised_groups is not None or self.lowered_groups is not None
        return named or not (isinstance(self.threshold, str) or self.threshold == 0.5)

    def landmarks(self) -> tuple[float, list[float]]:
        return landmarks(self.theta, self.threshold, self.lower_is_better)

    def _fit_rule(
        self, problem: Problem, prepared: PreparedFit, seconds: float
    ) -> RejectOptionRule:
        return fit_reject_option(
            problem,
            prepared.counts,
            theta=self.theta,
            threshold=self.threshold,
            raised_groups=self.raised_groups,
            lowered_groups=self.lowered_groups,
            log_odds=prepared.scorer.method == "decision_function",
            negated=self.lower_is_better,
            time_limit=seconds,
        )

    def predict(
        self, X: Any, *, sensitive_features: Any = None, control_features: Any = None
    ) -> np.ndarray:
        """A decision for each row."""
        inputs = self.rule_inputs(X, sensitive_features, control_features)
        return self.rule_.predict(**inputs)

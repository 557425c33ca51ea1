"""Reject option classification as a scikit-learn classifier."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from fair_odt_plugins import MethodInfo
from fair_odt_plugins.fitting import FitOptions
from fair_odt_plugins.postprocessing import (
    RejectOptionRule,
    fit_reject_option,
    landmarks,
)
from fair_odt_plugins.problem import Problem, check_supported, resolve
from fair_odt_plugins.support import (
    Deadline,
    Label,
    shared_entries,
)

from ._entries import ENTRIES
from ._prepared import PreparedFit
from ._score_based import ScorePostProcessor


@shared_entries(ENTRIES)
@dataclass(kw_only=True, eq=False, repr=False)
class RejectOptionClassifier(ScorePostProcessor[RejectOptionRule]):
    """Overturn the model where it is least sure, in favour of the groups that are behind.

    Inside a critical region of scores around `threshold`, the raised groups are accepted and the
    lowered groups are rejected. The rule is deterministic, and needs each person's group.

    Parameters
    ----------
    $estimator
    $constraints
    $tol
    $objective
    theta : float, default=None
        From 0.5 to 1. If set, the published rule is used, with the critical region
        ``[1 - theta, theta]``, whatever gap that leaves. With None, the best margins that meet the
        constraints are searched.
    threshold : float or "auto", default=0.5
        The centre of the critical region. ``"auto"`` searches it too.
    raised_groups : group or list of groups, default=None
        Who is accepted inside the critical region. None means all but the `lowered_groups`. If
        neither is set, it means the groups that the model's decisions leave behind on the
        constrained rates or, with `theta`, those with low base rates.
    lowered_groups : group or list of groups, default=None
        Who is rejected inside the critical region. None means all groups that are not raised.
    $time_limit
    $confidence
    $prefit
    $cv
    predict_method : {"auto", "predict_proba", "decision_function", "predict"}, default="auto"
        The model's method that gives the scores. ``"auto"`` is the first of these that it has. A
        decision function is read as log-odds.
    $lower_is_better
    $score_range
    $pos_label
    $sensitive_columns
    $missing_labels

    Attributes
    ----------
    rule_ : RejectOptionRule
        The fitted rule. Print it, or call ``to_frame()``.
    $estimator_
    $rule_rows_
    $classes_
    $n_features_in_
    $feature_names_in_

    See Also
    --------
    RandomizedThresholdClassifier : Meets a bound exactly, by randomizing some decisions.
    SegmentThresholdClassifier : Needs no group to decide.
    fit_lazy : Fits this estimator on a table that is larger than memory.

    References
    ----------
    F. Kamiran, A. Karim and X. Zhang, "Decision theory for discrimination-aware classification",
    IEEE International Conference on Data Mining, 2012.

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
        needs_group=True,
    )

    theta: float | None = None
    threshold: float | Literal["auto"] = 0.5
    raised_groups: Label | Sequence[Label] | None = None
    lowered_groups: Label | Sequence[Label] | None = None

    def fit_options(self) -> FitOptions:
        options = super().fit_options()
        if self.theta is not None:
            if self.confidence is not None:
                raise ValueError("theta enforces no bound, so confidence has none to guarantee.")
            check_supported("theta, which enforces no bound,", resolve(self.constraints, self.tol))
        names_groups = self.raised_groups is not None or self.lowered_groups is not None
        # Swapping the labels mirrors the scores about one half.
        is_off_centre = not isinstance(self.threshold, str) and self.threshold != 0.5
        return replace(
            options,
            needs_pos_label=names_groups or is_off_centre,
            solver_parameters=("theta", "threshold", "raised_groups", "lowered_groups"),
        )

    def landmarks(self) -> tuple[float, list[float]]:
        return landmarks(self.theta, self.threshold, self.lower_is_better)

    def solve(
        self, problem: Problem, prepared: PreparedFit, deadline: Deadline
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
            deadline=deadline,
        )

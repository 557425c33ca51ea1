"""Segment thresholds as a scikit-learn classifier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, Self

from sklearn.utils.validation import check_is_fitted

from fair_odt_plugins import MethodInfo
from fair_odt_plugins.columns import SpecialCodes
from fair_odt_plugins.evidence import CrossValidation, hold_out_from_design
from fair_odt_plugins.fitting import FitOptions
from fair_odt_plugins.plots import plot_tree
from fair_odt_plugins.postprocessing import (
    MonotonicConstraints,
    SegmentRule,
    check_segments,
    fit_segment_thresholds,
    proves_thresholds,
)
from fair_odt_plugins.problem import Constraints, Objective, Problem
from fair_odt_plugins.proxies import MAX_PROXY_STRENGTH
from fair_odt_plugins.rules import ScoreRange
from fair_odt_plugins.support import (
    ColumnKey,
    ColumnKeys,
    Deadline,
    Label,
    MissingGroups,
    MissingLabels,
    shared_entries,
)

from ._base import ModelOrScores, PredictMethod
from ._blind_score_based import BlindScorePostProcessor
from ._entries import ENTRIES
from ._prepared import PreparedFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shared_entries(ENTRIES)
class SegmentThresholdClassifier(BlindScorePostProcessor[SegmentRule]):
    """Correct any model without the group at decision time: a threshold for each segment of X.

    A small tree cuts X into segments that differ in their mix of the groups, and each gets its own
    threshold on the model's score. The rule is deterministic, and the groups are needed only in
    `fit`. So that the bound carries over to new people, the segments are designed on some rows, and
    the bound is met on the others, `rule_rows_`.

    Parameters
    ----------
    estimator : classifier or "precomputed", default=None
        The model whose scores the rule decides on. It is required. An unfitted one gets a constant
        in place of each column that holds the groups. With ``"precomputed"``, the scores are a
        column of X.
    $constraints
    $tol
    $objective
    max_segments : int or "auto", default="auto"
        The most segments. ``"auto"`` splits, up to 32, while a split explains some of what the
        columns say of the groups.
    segment_columns : str, int or a list of them, default=None
        The only columns that the segments may read. None means all. They never read the groups.
    $score_column
    $monotonic_cst
    $min_score
    $max_proxy_strength
    $special_codes
    time_limit : float, default=30
        Seconds for choosing the segments and their thresholds, after which the best so far are
        kept, with a warning.
    $confidence
    $prefit
    $cv
    $predict_method
    $lower_is_better
    $score_range
    $pos_label
    $sensitive_columns
    $missing_groups
    $missing_labels

    Attributes
    ----------
    rule_ : SegmentRule
        The fitted rule. Print it, or see ``to_frame()``, ``stand_ins``, ``to_sql`` and ``explain``.
    $estimator_
    $rule_rows_
    $classes_
    $n_features_in_
    $feature_names_in_

    See Also
    --------
    LeafRelabelClassifier : Needs no group to decide either, if the model is a single tree.
    RejectOptionClassifier : A threshold for each group.

    Examples
    --------
    >>> X = {"score": [0.9, 0.6, 0.4, 0.1], "town": ["x", "x", "y", "y"]}
    >>> model = SegmentThresholdClassifier("precomputed", score_column="score", max_segments=2)
    >>> model.fit(X, [1, 0, 1, 0], sensitive_features=list("abba")).predict(X).tolist()
    [1, 0, 1, 0]
    """

    method_info = MethodInfo(
        "Segment cut-offs",
        "The present score, with a cut-off for each of a few segments of the cases.",
        position=3,
        reads_columns=True,
        columns_parameter="segment_columns",
    )

    def __init__(
        self,
        estimator: ModelOrScores | None = None,
        *,
        constraints: Constraints = "demographic_parity",
        tol: float | None = 0.02,
        objective: Objective = "accuracy_score",
        max_segments: int | Literal["auto"] = "auto",
        segment_columns: ColumnKeys | None = None,
        score_column: ColumnKey | None = None,
        monotonic_cst: MonotonicConstraints | None = None,
        min_score: float | None = None,
        max_proxy_strength: float | None = MAX_PROXY_STRENGTH,
        special_codes: SpecialCodes | None = None,
        time_limit: float = 30,
        confidence: float | None = None,
        prefit: bool = False,
        cv: CrossValidation | None = None,
        predict_method: PredictMethod = "auto",
        lower_is_better: bool = False,
        score_range: ScoreRange | None = None,
        pos_label: Label | None = None,
        sensitive_columns: ColumnKeys | None = None,
        missing_groups: MissingGroups = "error",
        missing_labels: MissingLabels = "error",
    ) -> None:
        self.estimator = estimator
        self.constraints = constraints
        self.tol = tol
        self.objective = objective
        self.max_segments = max_segments
        self.segment_columns = segment_columns
        self.score_column = score_column
        self.monotonic_cst = monotonic_cst
        self.min_score = min_score
        self.max_proxy_strength = max_proxy_strength
        self.special_codes = special_codes
        self.time_limit = time_limit
        self.confidence = confidence
        self.prefit = prefit
        self.cv = cv
        self.predict_method = predict_method
        self.lower_is_better = lower_is_better
        self.score_range = score_range
        self.pos_label = pos_label
        self.sensitive_columns = sensitive_columns
        self.missing_labels = missing_labels
        self.missing_groups = missing_groups

    def fit_options(self) -> FitOptions:
        options = super().fit_options()
        check_segments(self.max_segments)
        return replace(options, solver_parameters=("max_segments",))

    def fit_prepared(self, prepared: PreparedFit) -> Self:
        # Which rows shape the segments depends on `max_segments`, which may have changed.
        if proves_thresholds(self.max_segments, prepared.known_rows):
            prepared = replace(prepared, training_rows=None)
        elif prepared.training_rows is None:
            problem, rows, others = hold_out_from_design(prepared.problem, prepared.rows)
            prepared = replace(prepared, problem=problem, rows=rows, training_rows=others)
        return super().fit_prepared(prepared)

    def solve(self, problem: Problem, prepared: PreparedFit, deadline: Deadline) -> SegmentRule:
        assert prepared.scale is not None
        return fit_segment_thresholds(
            problem,
            prepared.counts,
            prepared.scale,
            prepared.rows,
            prepared.training_rows or prepared.rows,
            max_segments=self.max_segments,
            deadline=deadline,
        )

    @shared_entries(ENTRIES)
    def plot_tree(
        self, feature_names: Sequence[str] | None = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the segments with their thresholds.

        Parameters
        ----------
        $feature_names
        $ax

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        check_is_fitted(self)
        return plot_tree(self.rule_, feature_names, ax=ax)

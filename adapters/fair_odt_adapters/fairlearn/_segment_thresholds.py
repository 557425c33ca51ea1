"""Segment thresholds as a scikit-learn classifier."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self

from sklearn.utils.validation import check_is_fitted

from fair_odt_plugins import MethodInfo
from fair_odt_plugins.evidence import hold_out_from_design
from fair_odt_plugins.fitting import FitOptions
from fair_odt_plugins.plots import plot_tree
from fair_odt_plugins.postprocessing import (
    SegmentRule,
    check_segments,
    fit_segment_thresholds,
    proves_thresholds,
)
from fair_odt_plugins.problem import Problem
from fair_odt_plugins.support import (
    ColumnKeys,
    Deadline,
    shared_entries,
)

from ._blind_score_based import BlindScorePostProcessor
from ._entries import ENTRIES
from ._prepared import PreparedFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shared_entries(ENTRIES)
@dataclass(kw_only=True, eq=False, repr=False)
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

    max_segments: int | Literal["auto"] = "auto"
    segment_columns: ColumnKeys | None = None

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
        self,
        feature_names: Sequence[str] | None = None,
        *,
        fontsize: float | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the segments with their thresholds.

        Parameters
        ----------
        $feature_names
        $fontsize
        $ax

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        check_is_fitted(self)
        return plot_tree(self.rule_, feature_names, fontsize=fontsize, ax=ax)

"""Score adjustment as a scikit-learn classifier."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fair_odt_plugins import MethodInfo
from fair_odt_plugins.fitting import FitOptions
from fair_odt_plugins.inputs import check_choice
from fair_odt_plugins.plots import plot_points
from fair_odt_plugins.postprocessing import (
    Mode,
    ScoreAdjustmentRule,
    fit_score_adjustment,
)
from fair_odt_plugins.problem import Problem
from fair_odt_plugins.support import (
    Canvas,
    ColumnKeys,
    Deadline,
    MatrixLike,
    shared_entries,
)

from ._blind_score_based import BlindScorePostProcessor
from ._entries import ENTRIES
from ._prepared import PreparedFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shared_entries(ENTRIES)
@dataclass(kw_only=True, eq=False, repr=False)
class ScoreAdjustmentClassifier(BlindScorePostProcessor[ScoreAdjustmentRule]):
    """Correct any model without the group at decision time: add a table of points to its score.

    As in a scorecard, each column's bins have points, and one cut-off applies to everybody. The
    points serve only the constraints, and columns and bins that earn nothing are left out. The rule
    is deterministic, and the groups are needed only in `fit`. The search is local, so the table is
    not proved to be the best.

    Parameters
    ----------
    estimator : classifier or "precomputed", default=None
        The model whose scores are adjusted. It is required. An unfitted one gets a constant in
        place of each column that holds the groups. With ``"precomputed"``, the scores are a column
        of X.
    $constraints
    $tol
    $objective
    mode : {"free", "shrink"}, default="free"
        ``"free"`` may give any bin any points. ``"shrink"`` only takes away a share, from 0 to 1,
        of what each column already adds to the score, and so brings in no new proxy.
    adjust_columns : str, int or a list of them, default=None
        The only columns that may get points. None means all, but never those that hold the groups.
    $score_column
    $monotonic_cst
    $min_score
    $max_proxy_strength
    $special_codes
    $time_limit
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
    rule_ : ScoreAdjustmentRule
        The fitted rule. Print it, or see ``to_frame()``, ``stand_ins``, ``to_sql`` and ``explain``.
    $estimator_
    $rule_rows_
    $classes_
    $n_features_in_
    $feature_names_in_

    See Also
    --------
    SegmentThresholdClassifier : Needs no group to decide either, and has a threshold for each
        segment in place of points.
    RejectOptionClassifier : A threshold for each group.

    Examples
    --------
    >>> import pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> renter = rng.integers(2, size=2000)
    >>> groups = np.where(rng.random(2000) < 0.8, renter, 1 - renter)
    >>> X = pd.DataFrame({"score": rng.beta(3 - renter, 2), "renter": renter})
    >>> y = rng.random(2000) < X["score"]
    >>> model = ScoreAdjustmentClassifier("precomputed", score_column="score", tol=0.02)
    >>> rates = pd.Series(model.fit(X, y, sensitive_features=groups).predict(X)).groupby(groups)
    >>> bool(np.ptp(rates.mean()) <= 0.02)
    True
    """

    method_info = MethodInfo(
        "Adjusted score",
        "The present score plus a short table of points, with one cut-off for everybody.",
        position=3,
        reads_columns=True,
        columns_parameter="adjust_columns",
    )

    mode: Mode = "free"
    adjust_columns: ColumnKeys | None = None

    def fit_options(self) -> FitOptions:
        options = super().fit_options()
        check_choice("mode", self.mode, get_args(Mode))
        return options

    def _only_weakens(self) -> bool:
        # What one column adds to the score can only be told apart from what all the others add.
        return self.mode == "shrink"

    def solve(
        self, problem: Problem, prepared: PreparedFit, deadline: Deadline
    ) -> ScoreAdjustmentRule:
        assert prepared.scale is not None
        return fit_score_adjustment(
            problem,
            prepared.counts,
            prepared.scale,
            prepared.rows,
            prepared.known_rows,
            mode=self.mode,
            deadline=deadline,
        )

    @shared_entries(ENTRIES)
    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """The adjusted score, measured from the cut-off, for tiers or prices.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples,)
            Above 0 exactly where the decision is ``classes_[1]``, as in scikit-learn. The bound
            holds at that cut-off, and not at any other.
        """
        inputs = self.rule_inputs(X)
        return self.rule_.decision_function(**inputs)

    @shared_entries(ENTRIES)
    def plot_points(self, *, ax: "Canvas | None" = None) -> "Axes":
        """Draw the table of points as bars.

        Parameters
        ----------
        $ax

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        check_is_fitted(self)
        return plot_points(self.rule_, ax=ax)

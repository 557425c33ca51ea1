from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fair_odt_plugins import MethodInfo
from fair_odt_plugins.inputs import (
    Columns,
    Hidden,
    Precomputed,
    ScoreColumn,
    as_list,
    select_columns,
)
from fair_odt_plugins.plots import plot_tree
from fair_odt_plugins.postprocessing import (
    Segmentable,
    SegmentRule,
    check_segments,
    fit_segment_thresholds,
)
from fair_odt_plugins.problem import Constraints, Objective, Problem
from fair_odt_plugins.rules import Cases
from fair_odt_plugins.support import listing
from fair_odt_plugins.trees import read_table

from ._base import PostProcessor, PreparedFit


class SegmentThresholdClassifier(PostProcessor):
    """Correct any model without the group at decision time: a threshold for each segment of X.

    Parameters
    ----------
    estimator : classifier or "precomputed"
        The model. An unfitted one gets a constant in place of each column that holds the groups.
    constraints : str, constraint object or a list of them, default="demographic_parity"
        What must hold on the rule's rows.
    tol : float, default=0.02
        For a constraint given by name, the most that the largest rate may exceed the smallest.
    objective : str or ErrorCosts, default="accuracy_score"
        What to maximise.
    max_segments : int or "auto", default="auto"
        ``"auto"`` splits only while a split gains more than chance would, so that the bound carries
        over.
    segment_columns : name, position or a list of them, optional
        The only columns of X that the segments may read. They never read the groups.
    score_column : name or position, optional
        With ``"precomputed"``, the column of X that holds the positive class's score. The default
        is the one column that is neither in `segment_columns` nor in `sensitive_columns`.
    time_limit : float, default=30
        Seconds for choosing the thresholds, after which the best so far are kept, with a warning.
    confidence, prefit, cv, predict_method, pos_label, sensitive_columns
        As in `RejectOptionClassifier`.
    lower_is_better : bool, default=False
        Whether the scores measure risk, as a probability of default does. The rule then accepts
        low scores, and its thresholds are on their own scale.
    missing_groups : {"error", "ignore"}, default="error"
        With ``"ignore"``, a row without a group counts in the objective, and in no group's rate.

    Attributes
    ----------
    rule_ : SegmentRule
        The fitted rule. Print it, or see ``to_frame()``, ``stand_ins``, ``to_sql`` and ``explain``.
    estimator_, rule_rows_, classes_
        As in `RejectOptionClassifier`.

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

    _is_blind = True
    _is_exact = False

    def __init__(
        self,
        estimator: Any = None,
        *,
        constraints: Constraints = "demographic_parity",
        tol: float | None = 0.02,
        objective: Objective = "accuracy_score",
        max_segments: int | str = "auto",
        segment_columns: Any = None,
        score_column: Any = None,
        time_limit: float = 30,
        confidence: float | None = None,
        prefit: bool = False,
        cv: Any = None,
        predict_method: str = "auto",
        lower_is_better: bool = False,
        pos_label: Any = None,
        sensitive_columns: Any = None,
        missing_groups: str = "error",
    ) -> None:
        self.estimator = estimator
        self.constraints = constraints
        self.tol = tol
        self.objective = objective
        self.max_segments = max_segments
        self.segment_columns = segment_columns
        self.score_column = score_column
        self.time_limit = time_limit
        self.confidence = confidence
        self.prefit = prefit
        self.cv = cv
        self.predict_method = predict_method
        self.lower_is_better = lower_is_better
        self.pos_label = pos_label
        self.sensitive_columns = sensitive_columns
        self.missing_groups = missing_groups

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_segments(self.max_segments, self.time_limit)
        if self.score_column is not None and not isinstance(self.estimator, str):
            raise ValueError('score_column is for estimator="precomputed".')

    def _count(self, cases: Cases, fit: PreparedFit) -> PreparedFit:
        X, groups = cases.X, cases.sensitive_features
        table = Columns(read_table(X))
        hidden = Hidden.find(X if hasattr(X, "shape") else table, self.sensitive_columns, groups)
        every = set(range(len(table)))
        allowed = every - set(hidden.positions)
        if self.segment_columns is not None:
            allowed = set(select_columns(table, self.segment_columns, "segment_columns"))
            if named := allowed & set(hidden.positions):
                names = listing(table[i].name or i for i in sorted(named))
                raise ValueError(f"segment_columns has {names}, which holds the groups.")
        if isinstance(fit.scorer, Precomputed):
            others = (
                every - set(hidden.positions) - (set() if self.segment_columns is None else allowed)
            )
            found = select_columns(table, as_list(self.score_column), "score_column") or list(
                others
            )
            if len(found) != 1:
                raise ValueError('With estimator="precomputed", name the scores with score_column.')
            allowed -= set(found)
            fit = replace(fit, scorer=ScoreColumn(table[found[0]].name or found[0], len(table)))
        unread = () if fit.trial is None else fit.trial.rows.positions
        scores, scale = self._merit(X, fit)
        data = Segmentable.of(table, every - allowed, scores, unread)
        if self._is_prefit() and hidden.affects(fit.scorer, X):
            data = replace(
                data, reads_groups=tuple(data.features.names[i] for i in hidden.positions)
            )
        return replace(fit, counts=data, scale=scale, cases=Cases(X, data.scores))

    def _fit_rule(self, problem: Problem, prepared: PreparedFit, seconds: float) -> SegmentRule:
        return fit_segment_thresholds(
            problem,
            prepared.counts,
            prepared.rows,
            prepared.spare,
            max_segments=self.max_segments,
            time_limit=seconds,
        )

    def rule_inputs(
        self, X: Any, sensitive_features: Any = None, control_features: Any = None
    ) -> dict[str, Any]:
        """These rows as the keyword arguments of `rule_`'s methods."""
        return {"X": X, "scores": self.model_scores(X)}

    def predict(
        self, X: Any, *, sensitive_features: Any = None, control_features: Any = None
    ) -> np.ndarray:
        """A decision for each row. Groups and strata are accepted, but not used."""
        inputs = self.rule_inputs(X)
        return self.rule_.predict(**inputs)

    def predict_proba(
        self, X: Any, *, sensitive_features: Any = None, control_features: Any = None
    ) -> np.ndarray:
        """The probability of each *decision*, which is 0 or 1."""
        inputs = self.rule_inputs(X)
        return self.rule_.predict_proba(**inputs)

    def plot_tree(self, feature_names: Any = None, *, ax: Any = None) -> Any:
        """Draw the segments with their thresholds, and return the axes."""
        check_is_fitted(self)
        return plot_tree(self.rule_, feature_names, ax=ax)

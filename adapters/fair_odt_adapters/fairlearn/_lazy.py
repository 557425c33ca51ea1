"""Fitting the score-based post-processors on a table that is larger than memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from fair_odt_plugins.inputs import Precomputed, as_list
from fair_odt_plugins.postprocessing import ScoreCounts, count_scores
from fair_odt_plugins.problem import Rows, pose, resolve
from fair_odt_plugins.rules import ScoreScale

from ._prepared import InputRecord, PreparedFit
from ._randomized_thresholds import RandomizedThresholdClassifier
from ._score_based import ScorePostProcessor

Model = TypeVar("Model", bound=ScorePostProcessor)


def fit_lazy(
    model: Model,
    table: object,
    *,
    score: str,
    label: str,
    sensitive_columns: str | Sequence[str],
    control_columns: str | Sequence[str] | None = None,
    weight: str | None = None,
    precision: float | None = 2.5e-4,
) -> Model:
    """Fit a score-based post-processor by one group-by in the table's own engine.

    Parameters
    ----------
    model : RandomizedThresholdClassifier or RejectOptionClassifier
        With ``estimator="precomputed"``. Its `time_limit` starts once the engine has counted.
    table : Dask DataFrame, Polars LazyFrame or DuckDB relation
        A row for each person. Only the counts of its bins of scores are brought into memory.
    score : str
        The column of the positive class's score.
    label : str
        The column of the true outcome.
    sensitive_columns : str or list of str
        The columns of the groups. With several, each combination of values is a group.
    control_columns : str or list of str, default=None
        The columns of the strata. The constraints then hold inside every stratum.
    weight : str, default=None
        The column of sample weights.
    precision : float or None, default=2.5e-4
        Scores this close, relative to their size, may share a bin. The rule's rates on the real
        scores are exact all the same. None keeps every distinct score.

    Returns
    -------
    RandomizedThresholdClassifier or RejectOptionClassifier
        `model` itself, fitted.

    See Also
    --------
    predict_lazy : Runs the fitted rule in the same engines.

    Examples
    --------
    >>> import pandas as pd
    >>> from fair_odt_adapters.fairlearn import RejectOptionClassifier
    >>> table = pd.DataFrame({"p": [0.1, 0.9, 0.1, 0.9], "y": [0, 1, 0, 1], "sex": list("ffmm")})
    >>> model = RejectOptionClassifier("precomputed")
    >>> fit_lazy(model, table, score="p", label="y", sensitive_columns="sex").rule_.objective_value
    1.0
    """
    groups = as_list(sensitive_columns)
    _check_arguments(model, groups, weight)
    centre, edges = model.landmarks()
    counts = count_scores(
        table,
        score=score,
        label=label,
        groups=groups,
        strata=as_list(control_columns),
        weight=weight,
        precision=precision,
        centre=centre,
        edges=edges,
        negate=model.lower_is_better,
    )
    return model.fit_prepared(_prepare(model, counts))


def _check_arguments(model: object, groups: list[str], weight: str | None) -> None:
    if not isinstance(model, ScorePostProcessor) or model.estimator != "precomputed":
        raise ValueError(
            'fit_lazy needs a score-based post-processor with estimator="precomputed".'
        )
    if not groups:
        raise ValueError("The groups are missing. Name their columns in sensitive_columns.")
    if model.sensitive_columns is not None:
        raise ValueError("Name the groups in fit_lazy's sensitive_columns, and not in the model's.")
    if weight is not None and model.confidence is not None:
        raise ValueError("confidence cannot be used with weights: each row must count once.")
    if model.confidence is not None and not isinstance(model, RandomizedThresholdClassifier):
        raise ValueError(
            "In fit_lazy, confidence is for randomized thresholds only. Fit in memory."
        )


def _prepare(model: ScorePostProcessor, counts: ScoreCounts) -> PreparedFit:
    """What `prepare` gives for rows in memory, from bins of rows."""
    problem, rows = pose(
        counts.y,
        sensitive_features=counts.sensitive_features,
        control_features=counts.control_features,
        sample_weight=counts.weight,
        constraints=resolve(model.constraints, model.tol),
        objective=model.objective,
        pos_label=model.pos_label,
        needs_pos_label=True,
    )
    # A bin stands for its many rows, and not for one heavy one.
    squares = rows.total(rows.kept(counts.squares) / rows.kept(counts.weight))
    problem = replace(problem, squares=squares)
    model.check_direction(counts.bin, problem, rows)
    return PreparedFit(
        problem,
        rows,
        certifying_test=None,
        scorer=Precomputed(),
        parameters=model.get_params(),
        counts=counts.curves(rows),
        inputs=InputRecord(n_rows=counts.n_rows),
        scale=_score_scale(counts, rows, model),
    )


def _score_scale(counts: ScoreCounts, rows: Rows, model: ScorePostProcessor) -> ScoreScale:
    """The scale of the user's own scores, as if each bin's rows lay at its two ends."""
    ends = np.append(rows.kept(counts.lowest), rows.kept(counts.highest))
    scores = -ends if model.lower_is_better else ends
    weight = np.tile(rows.kept(counts.weight), 2)
    return ScoreScale.of(scores, weight, bool(model.lower_is_better), model.score_range)

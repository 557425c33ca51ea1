"""From a batch's decisions, outcomes and groups to its counts."""

from dataclasses import replace

import numpy as np

from ..evidence import check_direction
from ..problem import Blocks, Problem, Rows
from ..support import ArrayLike, MissingGroups
from ._decisions import Batch, People
from ._periods import Periods
from ._tally import Tally


def count(
    batch: Batch,
    y: ArrayLike | None,
    has_outcome: np.ndarray | None,
    people: People,
    periods: Periods,
    missing_groups: MissingGroups,
    *,
    blocks: Blocks | None = None,
    weight: np.ndarray | None = None,
) -> Tally:
    """In the `blocks` of a rule's fit, if there are any. A row may stand for `weight` people."""
    nobody = np.zeros(len(batch.acceptance), dtype=bool)
    rows = Rows.learn(
        nobody if y is None else batch.labels.is_positive(y),
        weight,
        people["sensitive_features"],
        people["control_features"],
        missing_groups,
        blocks,
        nobody if y is None else has_outcome,
        are_counts=True,
    )
    if y is not None:
        _check_direction(batch, rows)
    tally = Tally.of(rows, batch.acceptance, periods)
    if batch.medians is not None:
        tally = replace(tally, medians=batch.medians)
    return tally


def score_sums(periods: Periods, scores: np.ndarray, squares: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(periods.of_row, each) for each in (scores, squares)])


def _check_direction(batch: Batch, rows: Rows) -> None:
    problem = Problem(batch.labels, rows.blocks, rows.total(), (), "accuracy_score")
    subject = "The decisions"
    remedy = (
        "Check that the labels mean in the decisions what they mean in y, and that any scores run "
        "the way that they did in fit."
    )
    if batch.medians is not None:
        subject = "The scores"
        remedy = "If lower scores are better, pass minus the scores. Else check pos_label."
    check_direction(batch.acceptance, problem, rows, subject, remedy)

"""Fitting segment thresholds: grow the segments, and then choose their thresholds."""

from dataclasses import replace

import numpy as np

from ...inputs import check_number
from ...problem import InfeasibleConstraintError, Problem, Rows
from ...proxies import find_proxies
from ...solvers import SolverError
from ...support import Deadline, out_of_time
from ...trees import Tree
from .._scored_columns import ScoredColumns
from .._time_limit import warn_of_time_limit
from ._monotone import ordered_pairs
from ._rule import SegmentRule
from ._segments import grow_segments
from ._thresholds import ThresholdSearch

# More segments than this would have only a few candidate thresholds each.
_LARGEST_MAX_SEGMENTS = 256


def check_segments(max_segments: int | str) -> None:
    """Refuse bad parameters, before a model is trained."""
    if max_segments != "auto":
        name = 'max_segments, unless it is "auto",'
        check_number(name, max_segments, 1, _LARGEST_MAX_SEGMENTS, whole=True)


def fit_segment_thresholds(
    problem: Problem,
    data: ScoredColumns,
    rows: Rows,
    guide: Rows | None,
    *,
    max_segments: int | str,
    deadline: Deadline,
) -> SegmentRule:
    """Grow the segments, which may take half of the time, and choose a threshold for each.

    With a `guide`, the segments grow on its rows, and the thresholds follow its groups, so that
    neither can fit the luck of the rule's own `rows`. Without one, they are the best on those.
    """
    most = None if max_segments == "auto" else int(max_segments)
    growing_rows = rows if guide is None else guide
    tree, is_grown = grow_segments(problem, data, growing_rows, most, rows, deadline.part(0.5))

    leaf = tree.route(len(data.scores), data.values)
    segment = np.searchsorted(tree.leaves, leaf)
    search = ThresholdSearch(
        problem, rows, guide, segment, data.scores, ordered_pairs(tree), deadline
    )
    try:
        thresholds, is_solved, optimality_gap = search.best(
            data.least_score, is_cautious=most is None or guide is not None
        )
    except InfeasibleConstraintError as error:
        if is_grown:
            raise
        # The segments that there was no time to grow might have met the bounds.
        raise out_of_time() from error
    finished = is_grown and is_solved
    if not finished:
        warn_of_time_limit("Segment thresholds", optimality_gap if is_grown else np.inf)

    accepts = rows.kept(data.scores >= thresholds[segment])
    fairness = problem.outcome(rows.total(accepts), rows.accepted_cost(accepts))
    if not problem.is_met(fairness.accepted):
        raise SolverError("The thresholds that were found miss the constraints on the data.")
    return SegmentRule(
        fairness,
        _described(tree, problem, data, rows, rows.kept(leaf)),
        thresholds=tuple(thresholds.tolist()),
        optimality_gap=optimality_gap,
        reached_time_limit=not finished,
    )


def _described(
    tree: Tree, problem: Problem, data: ScoredColumns, rows: Rows, leaf: np.ndarray
) -> Tree:
    """The tree with its rows' counts, and with what its tests reveal of the groups."""
    is_second_class = rows.positive == problem.labels.positive
    counts = np.bincount(2 * leaf + is_second_class, rows.weight, minlength=2 * len(tree.splits))
    return replace(
        tree,
        counts=tree.sum_upward(counts.reshape(-1, 2)),
        proxies=find_proxies(tree.features, tree.tests, data.values, rows),
        reads_groups=data.reads_groups,
    )

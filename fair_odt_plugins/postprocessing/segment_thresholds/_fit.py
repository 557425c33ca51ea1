"""Fitting segment thresholds: grow the segments, and then choose their thresholds."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ...inputs import check_number
from ...problem import InfeasibleConstraintError, Problem, Rows
from ...solvers import SolverError
from ...trees import Tree, find_proxies
from .._choices import Choices
from .._curves import Options, threshold_between
from .._program import last_options
from .._time_limit import (
    deadline_after,
    halfway_to,
    out_of_time,
    warn_of_time_limit,
)
from ._rule import SegmentRule
from ._segments import Segmentable, grow_segments

# Up to this many rows every threshold is tried, and the best are proved. Beyond it there are about
# this many in all, and the solver stops once it is within this share of the objective's range.
_MOST_CUTS = 1000
_CLOSE_ENOUGH = 5e-4

# More segments than this would have only a few of those thresholds each.
_LARGEST_MAX_SEGMENTS = 256


def check_segments(max_segments: int | str) -> None:
    """Refuse bad parameters, before a model is trained."""
    if max_segments != "auto":
        name = 'max_segments, unless it is "auto",'
        check_number(name, max_segments, 1, _LARGEST_MAX_SEGMENTS, whole=True)


def fit_segment_thresholds(
    problem: Problem,
    data: Segmentable,
    rows: Rows,
    spare: Rows | None,
    *,
    max_segments: int | str,
    time_limit: float,
) -> SegmentRule:
    """Grow the segments, and choose the best feasible threshold for each.

    The segments grow on the `spare` rows if those cover every cell, so that they cannot fit the
    luck of the rule's own. They may take half of the time.
    """
    deadline = deadline_after(time_limit)
    growing_rows = rows
    if spare is not None and spare.total()[problem.weight > 0].all():
        growing_rows = spare
    most = None if max_segments == "auto" else int(max_segments)
    tree, is_grown = grow_segments(problem, data, growing_rows, most, rows, halfway_to(deadline))

    leaf = rows.kept(tree.route(len(data.scores), data.values))
    segment = np.searchsorted(tree.leaves, leaf)
    scores = rows.kept(data.scores)
    try:
        thresholds, is_solved, optimality_gap = _best_thresholds(
            problem, rows, segment, scores, deadline
        )
    except InfeasibleConstraintError as error:
        if is_grown:
            raise
        # The segments that there was no time to grow might have met the bounds.
        raise out_of_time() from error
    finished = is_grown and is_solved
    if not finished:
        warn_of_time_limit("Segment thresholds", optimality_gap if is_grown else np.inf)

    accepts = scores >= thresholds[segment]
    fairness = problem.outcome(rows.total(accepts), rows.accepted_cost(accepts))
    if not problem.is_met(fairness.accepted):
        raise SolverError("The thresholds that were found miss the constraints on the data.")
    return SegmentRule(
        fairness,
        _described(tree, problem, data, rows, leaf),
        thresholds=tuple(thresholds.tolist()),
        optimality_gap=optimality_gap,
        reached_time_limit=not finished,
    )


def _best_thresholds(
    problem: Problem, rows: Rows, segment: np.ndarray, scores: np.ndarray, deadline: float
) -> tuple[np.ndarray, bool, float]:
    """Each segment's threshold, whether the search finished, and what others could add."""
    stride = 1
    within = 0.0
    if len(rows.positions) > _MOST_CUTS:
        stride = len(scores) // _MOST_CUTS
        within = _CLOSE_ENOUGH * problem.objective_range

    # By segment, and then best score first. NumPy sorts small integers by radix.
    order = np.argsort(-scores)
    order = order[np.argsort(segment[order].astype(np.int16), kind="stable")]
    thresholds = []
    parts = []
    for members in np.split(order, np.cumsum(np.bincount(segment))[:-1]):
        n_accepted, own_thresholds = _candidate_cuts(scores[members], stride)
        thresholds.append(own_thresholds)
        parts.append(_options(problem, rows, members, n_accepted))

    choices = Choices.of(problem, parts, deadline)
    reject_all = choices.starts
    accept_all = last_options(choices.part)
    pick, finished, optimality_gap = choices.best_or_raise(
        "Segment thresholds",
        "Loosen a bound, or raise max_segments.",
        known=[reject_all, accept_all],
        within=within,
    )
    return np.concatenate(thresholds)[pick], finished, optimality_gap


def _candidate_cuts(scores: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """Cuts of falling scores, about `stride` apart: how many each accepts, and its threshold.

    The first accepts nobody, and the last everybody. None splits a tie.
    """
    level_ends = np.append(np.flatnonzero(scores[1:] != scores[:-1]) + 1, len(scores))
    wanted = np.append(np.arange(1, len(scores), stride), len(scores))
    ends = np.unique(level_ends[level_ends.searchsorted(wanted)])
    inner = [threshold_between(scores[end], scores[end - 1]) for end in ends[:-1]]
    return np.append(0, ends), np.array([np.inf, *inner, -np.inf])


def _options(problem: Problem, rows: Rows, members: np.ndarray, n_accepted: np.ndarray) -> Options:
    """The options that accept the first `n_accepted` of a segment's `members`."""
    n_cells = problem.weight.size
    positive = rows.positive[members]
    weight = np.ones(len(members)) if rows.weight is None else rows.weight[members]
    cost = weight if rows.cost is None else weight * rows.cost[members]
    # The first option that accepts each row. All the later ones do too.
    option = n_accepted.searchsorted(np.arange(len(members)), "right")
    key = option * n_cells + 2 * rows.block[members] + positive
    cells = np.bincount(key, weight, minlength=len(n_accepted) * n_cells).reshape(-1, n_cells)
    gain = np.bincount(option, problem.coefficients[positive.astype(int)] * cost)
    return Options(sparse.csr_array(cells.cumsum(axis=0)), gain.cumsum())


def _described(
    tree: Tree, problem: Problem, data: Segmentable, rows: Rows, leaf: np.ndarray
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

"""Fitting segment thresholds: grow the segments, and then choose their thresholds."""

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.special import expit

from ...inputs import check_number
from ...problem import InfeasibleConstraintError, Problem, Rows
from ...proxies import find_proxies
from ...rules import ScoreScale
from ...support import Deadline, out_of_time
from .._choices import Choices
from .._program import last_options
from .._scored_columns import ScoredColumns
from .._time_limit import warn_of_time_limit
from ..correction import Correction
from ._monotone import order_of
from ._rule import SegmentRule
from ._segments import Growth
from ._thresholds import MOST_CUTS, threshold_choices

# More segments than this would have only a few candidate thresholds each.
_LARGEST_MAX_SEGMENTS = 256

# Unless a number is asked for, growth stops at a table that a person can still read, or once the
# best split would explain less than this share of the correction's variance.
_MOST_SEGMENTS = 32
_LEAST_GAIN = 0.003

# The tree fits best the people within about so many standard deviations of the common cut-off.
_NEARNESS = 0.4

# A part of so few rows would say too little.
_MOST_ROWS_TO_KEEP_WHOLE = 499

# Unless it is to prove its result, the solver stops within this share of the objective's range.
_CLOSE_ENOUGH = 5e-4


def check_segments(max_segments: int | str) -> None:
    """Refuse bad parameters, before a model is trained."""
    if max_segments != "auto":
        name = 'max_segments, unless it is "auto",'
        check_number(name, max_segments, 1, _LARGEST_MAX_SEGMENTS, whole=True)


def proves_thresholds(max_segments: int | str, rows: Rows) -> bool:
    """Whether the rule is simply the best on these rows, so that none need be held out."""
    return len(rows.positions) <= (
        _MOST_ROWS_TO_KEEP_WHOLE if max_segments == "auto" else MOST_CUTS
    )


def fit_segment_thresholds(
    problem: Problem,
    data: ScoredColumns,
    scale: ScoreScale,
    rows: Rows,
    shaping_rows: Rows,
    *,
    max_segments: int | str,
    deadline: Deadline,
) -> SegmentRule:
    """Grow the segments, which may take half of the time, and choose a threshold for each.

    A tree fits the luck of its `shaping_rows`, so the constraints are met on other `rows`. The
    integer program is for `proves_thresholds`, and for scores too coarse for a correction.
    """
    correction = Correction(problem, data, scale, rows, shaping_rows, deadline)
    search = correction.search()
    is_proved = proves_thresholds(max_segments, rows) and shaping_rows is rows
    growth = _growth(correction, needs_points=search.needs_points(), cutoff=search.first_cutoff)
    if max_segments == "auto":
        is_grown = growth.run(_MOST_SEGMENTS, _LEAST_GAIN, deadline.part(0.5))
    else:
        is_grown = growth.run(int(max_segments), -np.inf if is_proved else 0, deadline.part(0.5))
    tree = growth.tree(problem.labels.classes)
    leaf = tree.route(len(data.scores), data.values)
    segment = np.searchsorted(tree.leaves, leaf)
    is_below = order_of(tree)

    if tree.n_splits and not is_proved:
        search.run(correction.by_segments(segment, shortest_path(is_below) < np.inf))
    choices, candidates = threshold_choices(problem, data, rows, segment, is_below, deadline)
    finished = is_grown and not search.reached_time_limit
    scores = rows.kept(data.scores)
    # Among so few thresholds, large ties can keep the multipliers from ever meeting a bound.
    is_coarse = len(np.unique(scores)) * len(is_below) <= MOST_CUTS
    if search.best is None or is_proved or (is_coarse and not search.has_settled):
        pick, is_solved, optimality_gap = _solved(choices, data, is_proved, finished)
        thresholds = candidates[pick]
        finished &= is_solved
    else:
        (points,) = search.best.points or [np.zeros(len(is_below))]
        thresholds = correction.cutoff(search.best).needed_scores(correction.in_score_units(points))
        # A threshold beyond all the scores would ask for one that nobody can have.
        thresholds[thresholds > scores.max()] = np.inf
        thresholds[thresholds <= scores.min()] = data.least_score
        optimality_gap = None

    fairness = problem.outcome_on(rows, data.scores >= thresholds[segment])
    if optimality_gap is None:
        gain = fairness.value - problem.outcome_on(rows, np.zeros(rows.n_given)).value
        optimality_gap = max(0.0, choices.bound() - gain)
    if not finished:
        warn_of_time_limit("Segment thresholds", optimality_gap if is_grown else np.inf)
    is_second_class = rows.positive == problem.labels.positive
    counts = np.bincount(2 * rows.kept(leaf) + is_second_class, rows.weight, 2 * len(tree.splits))
    tree = replace(
        tree,
        counts=tree.sum_upward(counts.reshape(-1, 2)),
        proxies=find_proxies(tree.features, tree.tests, data.values, rows),
    )
    return SegmentRule(fairness, tree, tuple(thresholds.tolist()), optimality_gap, not finished)


def _growth(correction: Correction, needs_points: bool, cutoff: float) -> Growth:
    """A tree that is to explain what the columns say of the groups."""
    data = correction.data
    people = correction.sample
    groups = np.zeros((len(people), 0))
    if data.tests and needs_points:
        groups = correction.by_columns(correction.shortlist(data.tests), people).points()
    is_above = expit((people.scores - cutoff) / _NEARNESS)
    weight = is_above * (1 - is_above) * people.cost
    return Growth(data, correction.rows, people.positions, groups, weight)


def _solved(
    choices: Choices, data: ScoredColumns, is_proved: bool, is_grown: bool
) -> tuple[np.ndarray, bool, float]:
    advice = "Loosen a bound, or raise max_segments."
    if choices.limits is not None or data.least_score > -np.inf:
        advice = "Loosen a bound, min_score or monotonic_cst, or raise max_segments."
    constants = [choices.starts, last_options(choices.part)]
    within = 0.0 if is_proved else _CLOSE_ENOUGH * choices.problem.objective_range
    try:
        return choices.best_or_raise("Segment thresholds", advice, constants, within)
    except InfeasibleConstraintError as error:
        if is_grown:
            raise
        # The segments that there was no time to grow might have met the bounds.
        raise out_of_time() from error

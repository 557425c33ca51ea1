"""Each segment's candidate thresholds, as the options of an integer program."""

import numpy as np
from scipy import sparse

from ...problem import Problem, Rows
from ...support import Deadline
from .._choices import Choices
from .._curves import threshold_between
from .._program import part_of_each_option
from .._scored_columns import ScoredColumns
from ._monotone import order_limits

# Up to this many rows every threshold is tried. Beyond it there are about this many in all.
MOST_CUTS = 1000

# Thresholds that must be in order share a grid, and the program grows with the square of its size.
_MOST_SHARED_CUTS = 200
_FEWEST_SHARED_CUTS = 40


def threshold_choices(
    problem: Problem,
    data: ScoredColumns,
    rows: Rows,
    segment: np.ndarray,
    is_below: np.ndarray,
    deadline: Deadline,
) -> tuple[Choices, np.ndarray]:
    """The program, and each option's threshold. `segment` has an entry for each given row."""
    scores = rows.kept(data.scores)
    segment = rows.kept(segment)
    n_segments = len(is_below)
    members = [np.flatnonzero(segment == each) for each in range(n_segments)]
    limits = None
    if is_below.any():
        n_cuts = np.clip(MOST_CUTS // n_segments, _FEWEST_SHARED_CUTS, _MOST_SHARED_CUTS)
        cuts = [_cuts(scores, max(1, len(scores) // n_cuts), data.least_score)] * n_segments
        limits = order_limits(is_below, len(cuts[0]))
    else:
        stride = len(scores) // MOST_CUTS if len(rows.positions) > MOST_CUTS else 1
        cuts = [_cuts(scores[own], stride, data.least_score) for own in members]

    # The first option that accepts each row; all its segment's later ones do too. One more key
    # holds the rows that no option accepts.
    sizes = [len(own) for own in cuts]
    ends = np.cumsum(sizes)
    n_keys = ends[-1] + 1
    key = np.empty(len(scores), dtype=int)
    for own, thresholds, end in zip(members, cuts, ends, strict=True):
        first = (-thresholds).searchsorted(-scores[own])
        key[own] = np.where(first < len(thresholds), end - len(thresholds) + first, ends[-1])

    def accepted(by_key: np.ndarray) -> np.ndarray:
        return np.concatenate([own.cumsum(axis=0) for own in np.split(by_key, ends)[:-1]])

    n_cells = problem.weight.size
    cells = np.bincount(key * n_cells + rows.cell, rows.weight, n_keys * n_cells)
    gain = problem.coefficients[rows.positive.astype(int)] * rows.weighted_cost
    choices = Choices(
        problem,
        part_of_each_option(sizes),
        sparse.csr_array(accepted(cells.reshape(n_keys, n_cells).astype(float))),
        accepted(np.bincount(key, gain, n_keys)),
        deadline,
        limits,
    )
    return choices, np.concatenate(cuts)


def _cuts(scores: np.ndarray, stride: int, least_score: float) -> np.ndarray:
    """Falling thresholds, about `stride` rows apart, that split no tie.

    The first accepts nobody, and the last is `least_score`.
    """
    scores = np.sort(scores[scores >= least_score])[::-1]
    level_ends = np.append(np.flatnonzero(scores[1:] != scores[:-1]) + 1, len(scores))
    wanted = np.append(np.arange(1, len(scores), stride), len(scores))
    ends = np.unique(level_ends[level_ends.searchsorted(wanted)])
    inner = [threshold_between(scores[end], scores[end - 1]) for end in ends[:-1]]
    return np.array([np.inf, *inner, least_score])

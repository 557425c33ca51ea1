"""The best feasible pair of subtrees from the lists of two sides, without trying every pair.

Each subtree is a point, and a tree is the sum of two. Both lists are cut into boxes, as in a k-d
tree but only where needed. Two boxes are dropped together as soon as no sum of their points can
be both feasible and better than the best tree so far.

A point's coordinates are the subtree's value, its Lagrangian value and minus its splits, and then
for each band the mean rate and each rate's distance from that mean. Rates rise and fall together,
so boxes around the distances are far tighter than boxes around the rates would be.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ...problem import ROUNDING
from .._plan import Plan
from .._progress import Progress
from ._channels import Channels
from ._lanes import helper, kernel
from ._listing import Sides, SubtreeList

# A point's first coordinates. Those of the bands begin at `BANDS`.
VALUE, LAGRANGIAN, MINUS_SPLITS, BANDS = range(4)
# The items of `state`, which carries the search from one call of the kernel to the next.
N_BOXES, N_WAITING, BEST_YES, BEST_NO = range(4)
# The columns of `Boxes.boxes`: its range of points, its first half or 0, its widest coordinate.
START, STOP, CHILD, WIDEST = range(4)
# The columns of `Goal.coordinates`: a band's mean, and the ranges of its high and its low rates.
MEAN, HIGH, HIGH_END, LOW, LOW_END = range(5)
# The columns of `Goal.limits`.
SLOPE, SLACK = range(2)

# A box of this many points is not cut. It is quicker to try them all.
_SMALL_BOX = 8

# Python gets control back after this much work, to watch the clock and Ctrl-C.
_STEPS_PER_CALL = 200_000

# When the boxes or the stack of waiting pairs run out, the kernel tries points without more cuts.
_POINTS_PER_BOX = 3
_MOST_WAITING = 4096

# In choosing where to cut, the whole range of Lagrangian values counts as this difference in rates.
_LAGRANGIAN_WIDTH = 0.1


class Minimums(NamedTuple):
    """The least that the first coordinates of a pair must add up to."""

    value: float
    lagrangian: float
    minus_splits: float


class Boxes(NamedTuple):
    """Points, and nested boxes of them. The first boxes each hold a side: "yes", then "no".

    The points are reordered as boxes are cut, and `indices` has their first positions. A box spans
    from its row of `low` to its row of `high`. `scales` makes the coordinates' widths comparable.
    """

    points: np.ndarray
    indices: np.ndarray
    boxes: np.ndarray
    low: np.ndarray
    high: np.ndarray
    scales: np.ndarray


class Goal(NamedTuple):
    """What the sum of two points must satisfy.

    `minimums` is as in `Minimums`, and rises to `step` above each pair that is found.
    `coordinates` and `limits` have a row for each band.
    """

    minimums: np.ndarray
    step: float
    coordinates: np.ndarray
    limits: np.ndarray


class Pairing:
    """Turns subtrees into points, ``sums @ to_point``, and searches their pairs.

    `origin` has the rates' offsets, of which each point of a pair gets half.
    """

    def __init__(self, channels: Channels, progress: Progress) -> None:
        self.progress = progress
        problem = channels.problem
        block_weight = problem.weight.sum(axis=1)

        # The map to points has a row for each channel, one for the splits, and one for the origin.
        splits_row = channels.width
        first_columns = np.zeros((channels.width + 2, BANDS))
        first_columns[0, VALUE] = 1
        first_columns[splits_row, VALUE] = -channels.task.penalty
        first_columns[splits_row, MINUS_SPLITS] = -1
        columns = [first_columns]
        # Boxes are never cut by value or by splits. `best` sets the Lagrangian value's scale.
        scales = [0.0] * BANDS
        coordinates = []
        limits = []
        for band, own in zip(problem.bands, channels.rates_of_band, strict=True):
            n_rates = len(band.offset)
            rates = np.vstack([channels.to_rates[:, own], np.zeros(n_rates), band.offset])
            mean = np.average(rates, axis=1, weights=band.pool(block_weight))[:, None]
            columns += [mean, rates - mean]

            mean_at = len(scales)
            ranges = (band.high.start, band.high.stop, band.low.start, band.low.stop)
            coordinates.append([mean_at, *(mean_at + 1 + end for end in ranges)])
            # The mean matters only in so far as the band is not a plain difference.
            scales += [1 - band.slope] + [1.0] * n_rates
            # Half the usual allowance, so that what passes here passes on the counts.
            limits.append((band.slope, band.slack + ROUNDING / 2))

        affine_map = np.hstack(columns)
        self.to_point = affine_map[:-1]
        self.origin = affine_map[-1]
        self.scales = np.array(scales)
        self.coordinates = np.array(coordinates)
        self.limits = np.array(limits)

    def best(
        self, sides: Sides, minimums: Minimums, step: float, lagrangian_range: float
    ) -> Plan | None:
        """The tree of greatest value that meets the bands and the `minimums`.

        `step` is the least rise in value that counts. `lagrangian_range` is about how widely the
        Lagrangian values in the lists vary.
        """
        has_pairs = np.diff(sides.starts).reshape(-1, 2).all(axis=1)
        ranges = np.column_stack([sides.starts[:-1], sides.starts[1:]])[has_pairs.repeat(2)]
        if not len(ranges):
            return None
        tree = self._first_boxes(sides.parts, ranges, lagrangian_range)
        goal = Goal(np.array(minimums, dtype=float), float(step), self.coordinates, self.limits)
        n_tests = len(ranges) // 2
        waiting = np.empty((n_tests + _MOST_WAITING, 2), dtype=np.int64)
        waiting[:n_tests] = np.arange(len(ranges)).reshape(-1, 2)[::-1]
        state = np.full(4, -1)
        state[N_BOXES] = 0
        state[N_WAITING] = n_tests
        while state[N_WAITING]:
            self.progress.check()
            pair_boxes(tree, goal, waiting, state, _STEPS_PER_CALL)
        return None if state[BEST_YES] < 0 else sides.plan(state[BEST_YES], state[BEST_NO])

    def _first_boxes(
        self, parts: SubtreeList, ranges: np.ndarray, lagrangian_range: float
    ) -> Boxes:
        """The parts as points, in a box for each of the `ranges`, and room for more boxes."""
        points = parts.sums @ self.to_point
        points[:, LAGRANGIAN] = parts.lagrangian
        points += self.origin / 2

        scales = self.scales.copy()
        scales[LAGRANGIAN] = _LAGRANGIAN_WIDTH / lagrangian_range
        capacity = len(points) // _POINTS_PER_BOX + len(ranges)
        boxes = np.empty((capacity, 4), dtype=np.int64)
        boxes[: len(ranges), [START, STOP]] = ranges
        low, high = np.empty((2, capacity, points.shape[1]))
        return Boxes(points, np.arange(len(points)), boxes, low, high, scales)


@cache
def compile_pairing() -> None:
    """Run the kernel on nothing, which compiles it or loads it from Numba's cache."""
    integers = np.zeros((0, 0), dtype=np.int64)
    reals = np.zeros((0, 0))
    tree = Boxes(reals, integers.ravel(), integers, reals, reals, reals.ravel())
    goal = Goal(reals.ravel(), 0.0, integers, reals)
    pair_boxes(tree, goal, integers, np.zeros(4, dtype=np.int64), 0)


@helper
def _may_meet_goal(
    low: np.ndarray,
    high: np.ndarray,
    i: int,
    other_low: np.ndarray,
    other_high: np.ndarray,
    j: int,
    goal: Goal,
) -> bool:
    """Whether a sum from box i and the other box j could meet the goal. A point is its own box."""
    minimums, coordinates, limits = goal.minimums, goal.coordinates, goal.limits
    for k in range(BANDS):
        if high[i, k] + other_high[j, k] < minimums[k]:
            return False
    for band in range(len(limits)):
        # The band asks for slope × (mean + largest distance) − (mean + smallest distance) <= slack.
        mean, largest, smallest = coordinates[band, MEAN], -np.inf, np.inf
        if coordinates[band, HIGH] == coordinates[band, LOW]:
            for k in range(mean + 1, coordinates[band, HIGH_END]):
                largest = max(largest, low[i, k] + other_low[j, k])
                smallest = min(smallest, high[i, k] + other_high[j, k])
        else:
            for k in range(coordinates[band, HIGH], coordinates[band, HIGH_END]):
                largest = max(largest, low[i, k] + other_low[j, k])
            for k in range(coordinates[band, LOW], coordinates[band, LOW_END]):
                smallest = min(smallest, high[i, k] + other_high[j, k])
        slope = limits[band, SLOPE]
        from_mean = (1 - slope) * (high[i, mean] + other_high[j, mean])
        if slope * largest - smallest - from_mean > limits[band, SLACK]:
            return False
    return True


@helper
def _fit_box(tree: Boxes, box: int) -> None:
    """Fit a new box around its points, and note the direction in which it is widest."""
    points, _, boxes, low, high, scales = tree
    for k in range(points.shape[1]):
        low[box, k] = high[box, k] = points[boxes[box, START], k]
    for i in range(boxes[box, START], boxes[box, STOP]):
        for k in range(points.shape[1]):
            low[box, k], high[box, k] = (
                min(low[box, k], points[i, k]),
                max(high[box, k], points[i, k]),
            )
    widest, width = 0, 0.0
    for k in range(points.shape[1]):
        if (high[box, k] - low[box, k]) * scales[k] > width:
            widest, width = k, (high[box, k] - low[box, k]) * scales[k]
    boxes[box, CHILD], boxes[box, WIDEST] = 0, widest


@helper
def _width(tree: Boxes, box: int, is_full: bool) -> float:
    """A box's scaled width in its widest direction, or 0 if it cannot be cut."""
    _, _, boxes, low, high, scales = tree
    if boxes[box, STOP] - boxes[box, START] <= _SMALL_BOX or (is_full and not boxes[box, CHILD]):
        return 0.0
    k = boxes[box, WIDEST]
    return float((high[box, k] - low[box, k]) * scales[k])


@helper
def _cut(tree: Boxes, box: int, child: int) -> None:
    """Halve a box across its widest direction, into `child` and the box after it."""
    points, indices, boxes, low, high, _ = tree
    start, stop, k = boxes[box, START], boxes[box, STOP], boxes[box, WIDEST]
    middle = low[box, k] / 2 + high[box, k] / 2
    # Rounding must not leave the second half empty.
    middle = middle if middle < high[box, k] else low[box, k]
    front, back = start, stop - 1
    while front <= back:
        if points[front, k] <= middle:
            front += 1
        elif points[back, k] > middle:
            back -= 1
        else:
            indices[front], indices[back] = indices[back], indices[front]
            for d in range(points.shape[1]):
                points[front, d], points[back, d] = points[back, d], points[front, d]
    boxes[box, CHILD] = child
    boxes[child, START], boxes[child, STOP] = start, front
    boxes[child + 1, START], boxes[child + 1, STOP] = front, stop
    _fit_box(tree, child)
    _fit_box(tree, child + 1)


@helper
def _try_points(tree: Boxes, yes: int, no: int, goal: Goal, state: np.ndarray) -> int:
    """Try each pair of points, and raise the minimums above each success. Returns the steps."""
    points, indices, boxes, low, high, _ = tree
    minimums, steps = goal.minimums, 0
    for i in range(boxes[yes, START], boxes[yes, STOP]):
        if _may_meet_goal(points, points, i, low, high, no, goal):
            steps += boxes[no, STOP] - boxes[no, START]
            for j in range(boxes[no, START], boxes[no, STOP]):
                if _may_meet_goal(points, points, i, points, points, j, goal):
                    rise = points[i, VALUE] + points[j, VALUE] - minimums[VALUE] + goal.step
                    minimums[VALUE] += rise
                    # A feasible tree's Lagrangian value is at least its value, less a constant.
                    minimums[LAGRANGIAN] += rise
                    state[BEST_YES], state[BEST_NO] = indices[i], indices[j]
    return steps


@kernel
def pair_boxes(tree: Boxes, goal: Goal, waiting: np.ndarray, state: np.ndarray, steps: int) -> None:
    """Work through the stack of `waiting` pairs of boxes, for about so many `steps`.

    A pair is dropped if it cannot hold an improvement. Otherwise the wider of its boxes is cut, or,
    if neither can be, its points are tried.
    """
    _, _, boxes, low, high, _ = tree
    if not state[N_BOXES]:
        state[N_BOXES] = 2 * state[N_WAITING]
        for box in range(state[N_BOXES]):
            _fit_box(tree, box)
    while state[N_WAITING] and steps > 0:
        steps -= 1
        top = state[N_WAITING] = state[N_WAITING] - 1
        yes, no = waiting[top, 0], waiting[top, 1]
        if not _may_meet_goal(low, high, yes, low, high, no, goal):
            continue
        is_full = state[N_BOXES] + 2 > len(boxes)
        yes_width, no_width = _width(tree, yes, is_full), _width(tree, no, is_full)
        if max(yes_width, no_width) == 0 or top + 2 > len(waiting):
            steps -= _try_points(tree, yes, no, goal, state)
            continue
        wider = 0 if yes_width >= no_width else 1
        box = waiting[top, wider]
        if not boxes[box, CHILD]:
            _cut(tree, box, state[N_BOXES])
            state[N_BOXES] += 2
        # The half with the higher Lagrangian value goes on top, to find good trees early.
        child = boxes[box, CHILD]
        better_half = 1 if high[child + 1, LAGRANGIAN] > high[child, LAGRANGIAN] else 0
        waiting[top + 1, 0], waiting[top + 1, 1] = yes, no
        waiting[top, wider], waiting[top + 1, wider] = child + 1 - better_half, child + better_half
        state[N_WAITING] += 2

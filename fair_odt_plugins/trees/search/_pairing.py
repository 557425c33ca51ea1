"""The best feasible pair of subtrees from two lists, without trying every pair.

Each subtree is a point, and a tree is the sum of two. Both lists are cut into boxes, as in a k-d
tree but only where needed. Two boxes are dropped together as soon as no sum of their points can
be both feasible and better than the best tree so far.

A point holds its value, its price and minus its splits, and then for each band the mean rate and
each group's distance from that mean. Rates rise and fall together, so boxes around the distances
are far tighter than boxes around the rates would be.
"""

from typing import NamedTuple

import numpy as np

from ...problem import ROUNDING
from .._clock import Clock
from ._channels import Channels
from ._lanes import helper, kernel
from ._listing import Listed

VALUE, PRICE, SPLITS, BANDS = range(4)
N_BOXES, N_WAITING, BEST_YES, BEST_NO = range(4)
START, STOP, CHILD, WIDEST = range(4)
MEAN, HIGH, HIGH_END, LOW, LOW_END = range(5)
SLOPE, SLACK = range(2)

_SMALL_BOX = 8
_STEPS_A_CALL = 200_000


class Boxes(NamedTuple):
    """Points with their `names` in the lists, and boxes of them from `low` to `high`."""

    points: np.ndarray
    names: np.ndarray
    boxes: np.ndarray
    low: np.ndarray
    high: np.ndarray
    scales: np.ndarray


class Goal(NamedTuple):
    """What a sum must reach, and each band's `places` in a point and its line."""

    needs: np.ndarray
    step: float
    places: np.ndarray
    lines: np.ndarray


class Pairing:
    def __init__(self, channels: Channels, clock: Clock) -> None:
        self.clock, self.penalty = clock, channels.task.penalty
        bands, weight = channels.problem.bands, channels.problem.weight.sum(axis=1)
        # After the channels come a subtree's splits, and a 1 that carries the rates' offsets.
        columns, self.scales = [np.zeros((channels.width + 2, BANDS))], [1.0, 1.0, 0.0]
        columns[0][0, VALUE], columns[0][-2, [VALUE, SPLITS]] = 1, (-self.penalty, -1)
        lines, places = [], []
        for band, rates in zip(bands, np.split(channels.to_rates, channels.ends, 1), strict=False):
            rates = np.vstack([rates, np.zeros(len(band.sides)), band.offset])
            mean = np.average(rates, axis=1, weights=band.pool(weight))[:, None]
            columns += [mean, rates - mean]
            # Half the usual allowance, so that what passes here passes on the counts.
            lines.append((band.slope, band.slack + ROUNDING / 2))
            ends = -1, band.high.start, band.high.stop, band.low.start, band.low.stop
            places.append(np.add(ends, len(self.scales) + 1))
            self.scales += [1 - band.slope] + [1.0] * len(band.sides)
        self.to_point, self.origin = np.hstack(columns)[:-1], np.hstack(columns)[-1]
        self.lines, self.places = np.array(lines), np.array(places)

    def best(
        self, yes: Listed, no: Listed, needs: tuple[float, ...], step: float, price_range: float
    ) -> tuple[int, int] | None:
        """The pair of greatest value among those that meet the bands and reach `needs`.

        These are the least value, price and minus the splits. `step` is the least rise in value.
        """
        n_yes, n = len(yes.price), len(yes.price) + len(no.price)
        if not 0 < n_yes < n:
            return None
        points = np.empty((n, len(self.scales)))
        for part, listed in ((points[:n_yes], yes), (points[n_yes:], no)):
            np.einsum("ic,cd->id", listed.sums, self.to_point, out=part, optimize=True)
            part[:, PRICE] = listed.price
        points[:n_yes] += self.origin
        scales = np.array(self.scales)
        scales[[VALUE, PRICE]] = 0, 0.1 / price_range
        room = n // 3 + 2
        boxes = np.empty((room, 4), dtype=np.int64)
        boxes[:2, :2] = (0, n_yes), (n_yes, n)
        low, high = np.empty((2, room, points.shape[1]))
        tree = Boxes(points, np.arange(n), boxes, low, high, scales)
        state, waiting = np.array([0, 1, -1, -1]), np.empty((4096, 2), dtype=np.int64)
        waiting[0] = 0, 1
        goal = Goal(np.array(needs, dtype=float), float(step), self.places, self.lines)
        while state[N_WAITING]:
            self.clock.check()
            pair_boxes(tree, goal, waiting, state, _STEPS_A_CALL)
        return None if state[BEST_YES] < 0 else (state[BEST_YES], state[BEST_NO] - n_yes)


@helper
def _could_do(
    low: np.ndarray,
    high: np.ndarray,
    i: int,
    other_low: np.ndarray,
    other_high: np.ndarray,
    j: int,
    goal: Goal,
) -> bool:
    """Whether some sum from two boxes could be good enough. A point is its own box."""
    needs, places, lines = goal.needs, goal.places, goal.lines
    for k in range(BANDS):
        if high[i, k] + other_high[j, k] < needs[k]:
            return False
    for band in range(len(lines)):
        # The band asks for slope × (mean + largest distance) − (mean + smallest distance) <= slack.
        mean, largest, smallest = places[band, MEAN], -np.inf, np.inf
        if places[band, HIGH] == places[band, LOW]:
            for k in range(mean + 1, places[band, HIGH_END]):
                largest = max(largest, low[i, k] + other_low[j, k])
                smallest = min(smallest, high[i, k] + other_high[j, k])
        else:
            for k in range(places[band, HIGH], places[band, HIGH_END]):
                largest = max(largest, low[i, k] + other_low[j, k])
            for k in range(places[band, LOW], places[band, LOW_END]):
                smallest = min(smallest, high[i, k] + other_high[j, k])
        slope = lines[band, SLOPE]
        lift = (1 - slope) * (high[i, mean] + other_high[j, mean])
        if slope * largest - smallest - lift > lines[band, SLACK]:
            return False
    return True


@helper
def _measure(tree: Boxes, box: int) -> None:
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
    """How much a box stands to gain from being cut; 0 if it cannot be."""
    _, _, boxes, low, high, scales = tree
    if boxes[box, STOP] - boxes[box, START] <= _SMALL_BOX or (is_full and not boxes[box, CHILD]):
        return 0.0
    k = boxes[box, WIDEST]
    return float((high[box, k] - low[box, k]) * scales[k])


@helper
def _cut(tree: Boxes, box: int, child: int) -> None:
    """Halve a box across its widest direction, into `child` and the box after it."""
    points, names, boxes, low, high, _ = tree
    start, stop, k = boxes[box, START], boxes[box, STOP], boxes[box, WIDEST]
    middle = low[box, k] / 2 + high[box, k] / 2
    middle = middle if middle < high[box, k] else low[box, k]
    front, back = start, stop - 1
    while front <= back:
        if points[front, k] <= middle:
            front += 1
        elif points[back, k] > middle:
            back -= 1
        else:
            names[front], names[back] = names[back], names[front]
            for d in range(points.shape[1]):
                points[front, d], points[back, d] = points[back, d], points[front, d]
    boxes[box, CHILD] = child
    boxes[child, START], boxes[child, STOP] = start, front
    boxes[child + 1, START], boxes[child + 1, STOP] = front, stop
    _measure(tree, child)
    _measure(tree, child + 1)


@helper
def _try_points(tree: Boxes, yes: int, no: int, goal: Goal, state: np.ndarray) -> int:
    """Try each pair of points, and raise the needs above each success. Returns the work done."""
    points, names, boxes, low, high, _ = tree
    needs, steps = goal.needs, 0
    for i in range(boxes[yes, START], boxes[yes, STOP]):
        if _could_do(points, points, i, low, high, no, goal):
            steps += boxes[no, STOP] - boxes[no, START]
            for j in range(boxes[no, START], boxes[no, STOP]):
                if _could_do(points, points, i, points, points, j, goal):
                    rise = points[i, VALUE] + points[j, VALUE] - needs[VALUE] + goal.step
                    needs[VALUE] += rise
                    # A feasible tree's price is at least its value, up to the constant.
                    needs[PRICE] += rise
                    state[BEST_YES], state[BEST_NO] = names[i], names[j]
    return steps


@kernel
def pair_boxes(tree: Boxes, goal: Goal, waiting: np.ndarray, state: np.ndarray, steps: int) -> None:
    """Work through the `waiting` pairs of boxes for about so many steps."""
    _, _, boxes, low, high, _ = tree
    if not state[N_BOXES]:
        for box in range(2):
            _measure(tree, box)
        state[N_BOXES] = 2
    while state[N_WAITING] and steps > 0:
        steps -= 1
        top = state[N_WAITING] = state[N_WAITING] - 1
        yes, no = waiting[top, 0], waiting[top, 1]
        if not _could_do(low, high, yes, low, high, no, goal):
            continue
        is_full = state[N_BOXES] + 2 > len(boxes)
        yes_width, no_width = _width(tree, yes, is_full), _width(tree, no, is_full)
        if max(yes_width, no_width) == 0 or top + 2 > len(waiting):
            steps -= _try_points(tree, yes, no, goal, state)
            continue
        side = 0 if yes_width >= no_width else 1
        box = waiting[top, side]
        if not boxes[box, CHILD]:
            _cut(tree, box, state[N_BOXES])
            state[N_BOXES] += 2
        # The half with the higher price goes on top, to find good trees early.
        child = boxes[box, CHILD]
        first = 1 if high[child + 1, PRICE] > high[child, PRICE] else 0
        waiting[top + 1, 0], waiting[top + 1, 1] = yes, no
        waiting[top, side], waiting[top + 1, side] = child + 1 - first, child + first
        state[N_WAITING] += 2

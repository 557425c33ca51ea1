"""A fair tree as one short vector, and the Lagrangian relaxation of the constraints on it.

A tree's value and its rates are linear in `sums`, the totals of a few *channels* over the patterns
that it accepts. So for any Lagrange multipliers, one for each rate, every feasible tree has::

    value <= coefficients @ sums − penalty × splits + constant

The right side, without the constant, is the tree's *Lagrangian value*. Maximising it is a problem
without fairness constraints, which `Subtrees` solves.
"""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ...problem import ROUNDING, Band
from .._plan import Plan, leaf_labels, relabel
from .._task import Task, whole_numbers
from ._kernels import FORBIDDEN, UNGUARDED, LeafRule
from ._nodes import AnswerBits, Entries, Node
from ._side_tables import SideTables, are_worth_keeping
from ._subtrees import Subtrees, leaf_sizes
from ._workers import Workers

REJECT, ACCEPT = 0, 1
"""The two classes in the subproblems, whichever label is the favourable one."""


# As a share of the largest sum: far more than rounding can move it, and far less than matters.
_ROUNDING_MARGIN = 1e-12


class _Channel(NamedTuple):
    """The `weight` of some `patterns`, and what one accepted unit adds to rates and shares."""

    patterns: np.ndarray
    weight: np.ndarray
    to_rates: np.ndarray
    to_shares: np.ndarray


class Channels:
    """The sums that describe a tree.

    Channel 0 is the gain of accepting a pattern rather than rejecting it. Then come the weights
    that the rates are made of, in whole numbers. Cells that no rate tells apart share a channel,
    and cells that no rate reads have none. So more subtrees come out equal, and are listed once.

    Attributes
    ----------
    width : int
        The number of those channels.
    weights : sparse array of shape (n_patterns, width or more)
        Each pattern's weight in each channel. Its size and its surplus follow in further columns,
        if the rule for leaves reads them.
    entries : Entries
        The same weights, for the kernels.
    tables : SideTables or None
        Their tables for the sides of the root, if `for_search` has counted them.
    to_rates : ndarray of shape (width, n_rates)
        ``sums @ to_rates`` is the rates of all bands, one band after another, less their offsets.
    rates_of_band : list of slice
        Where each band's rates are among those.
    to_shares : sparse array of shape (width, n_cells)
        ``sums @ to_shares`` is an accepted share of each cell that gives the same rates.
    base_gain : float
        The gain of rejecting everybody.
    """

    def __init__(self, task: Task) -> None:
        assert task.problem is not None
        self.task = task
        self.problem = task.problem
        positive = self.problem.labels.positive
        self.base_gain = float(task.gain[:, 1 - positive].sum())
        self.size, self.min_leaf = leaf_sizes(task)
        self.surplus = None if task.floor is None else task.floor.surplus
        self.rates_of_band: list[slice] = []
        n_rates = 0
        for band in self.problem.bands:
            self.rates_of_band.append(slice(n_rates, n_rates + len(band.offset)))
            n_rates += len(band.offset)

        everyone = np.arange(len(task.gain))
        gain = task.gain[:, positive] - task.gain[:, 1 - positive]
        gain_channel = _Channel(
            everyone, gain, to_rates=np.zeros(n_rates), to_shares=np.zeros(self.problem.weight.size)
        )
        channels = [gain_channel, *_rate_channels(task)]
        self.width = len(channels)
        self.to_rates = np.array([channel.to_rates for channel in channels])
        self.to_shares = sparse.csr_array(np.array([channel.to_shares for channel in channels]))

        if self.min_leaf:
            channels.append(gain_channel._replace(weight=self.size))
        if self.surplus is not None:
            channels.append(gain_channel._replace(weight=self.surplus))
        self.weights = _as_matrix(channels)
        self.entries = Entries.of(self.weights)
        self.bits = AnswerBits.of(task.answers)
        # The node of all patterns, which every subproblem shares.
        self._root = Node(self.bits, self.entries, np.ones(len(everyone), dtype=bool), reduce=True)
        self.tables: SideTables | None = None

    def for_search(self, task: Task, workers: Workers) -> Self:
        """With the `tables` for this task, which may differ from its own in depth and start."""
        channels = copy(self)
        channels.task = task
        if are_worth_keeping(task.answers, self.entries, task.depth):
            channels.tables = SideTables.of(
                task.answers, self._root, self.entries, task.depth, workers
            )
        return channels

    def relax(self, multipliers: np.ndarray) -> tuple[np.ndarray, float]:
        """The coefficients and the constant of the Lagrangian bound.

        The coefficients add ``multipliers @ rates`` to the gain. The constant takes back the least
        that this can be on any rates that meet the constraints. So the bound holds for *any*
        multipliers, and floating point in choosing them only steers the search.
        """
        coefficients = self.to_rates @ multipliers
        coefficients[0] = 1
        constant = self.base_gain
        for band, rates in zip(self.problem.bands, self.rates_of_band, strict=True):
            own = multipliers[rates]
            constant += own @ band.offset - _least_weighted_sum(band, own)
        return coefficients, float(constant)

    def subproblem(self, coefficients: np.ndarray, workers: Workers) -> Subtrees:
        """The unconstrained problem of maximising the Lagrangian value."""
        entries = self.entries
        n_leaf_channels = entries.n_channels - self.width  # The sizes and the surplus, if any.
        gain = np.zeros((len(self.task.answers), 2))
        gain[:, ACCEPT] = self.weights @ np.pad(coefficients, (0, n_leaf_channels))

        # For the kernels, the first `width` channels are scaled and merged into one.
        scale = np.pad(coefficients, (0, n_leaf_channels), constant_values=1)
        if n_leaf_channels:
            # The general kernel wants a channel for each class, and then those for the leaves.
            n_channels = 2 + n_leaf_channels
            channel = np.maximum(ACCEPT, entries.channel - self.width + 2)
        else:
            n_channels = 1
            channel = np.zeros_like(entries.channel)
        merged = entries._replace(
            weight=entries.weight * scale[entries.channel], channel=channel, n_channels=n_channels
        )
        tables = None
        if self.tables is not None:
            mixture = np.zeros((n_channels, entries.n_channels))
            mixture[channel, entries.channel] = scale[entries.channel]
            tables = self.tables.mixed(mixture, workers)
        guarded = UNGUARDED if self.surplus is None else ACCEPT
        return Subtrees(
            answers=self.task.answers,
            bits=self.bits,
            gain=gain,
            entries=merged,
            penalty=self.task.penalty,
            size=self.size,
            rule=LeafRule(self.min_leaf, FORBIDDEN, guarded),
            workers=workers,
            root=self._root,
            tables=tables,
            surplus=self.surplus,
        )

    def rounding_margin(self, coefficients: np.ndarray) -> float:
        """What to add to a Lagrangian bound, so that floating point cannot make it too low."""
        return _ROUNDING_MARGIN * float(np.abs(coefficients) @ self._totals + self.base_gain)

    def recode(self, plan: Plan) -> Plan:
        """Turn leaves of `REJECT` and `ACCEPT` into the task's own classes, or back again."""
        labels = leaf_labels(plan)
        if self.problem.labels.positive != ACCEPT:
            labels = [1 - label for label in labels]
        return relabel(plan, iter(labels))

    @cached_property
    def _totals(self) -> np.ndarray:
        """Each channel's total of absolute weights."""
        return abs(self.weights).sum(axis=0)[: self.width]


def _rate_channels(task: Task) -> Iterator[_Channel]:
    """The channels that the rates are made of: none, one or two for each block of the problem."""
    problem = task.problem
    assert problem is not None
    share_per_weight = problem.shares(np.ones_like(problem.weight)).ravel()
    # `effect[cell, rate]` is what one accepted unit of the cell's weight adds to the rate.
    effect = (problem.rate_matrix.toarray() * share_per_weight).T
    by_cell = sparse.csc_array(task.cells)
    for cells in _cells_by_channel(effect):
        span = slice(by_cell.indptr[cells[0]], by_cell.indptr[cells[-1] + 1])
        weight = by_cell.data[span]
        whole, _ = whole_numbers(weight)
        yield _Channel(
            patterns=by_cell.indices[span],
            weight=whole,
            to_rates=effect[cells[0]] * weight.sum() / whole.sum(),
            to_shares=np.isin(np.arange(len(effect)), cells) / whole.sum(),
        )


def _cells_by_channel(effect: np.ndarray) -> Iterator[list[int]]:
    """The cells of each channel. A block's two cells share one if they move every rate alike."""
    for first in range(0, len(effect), 2):
        cells = [cell for cell in (first, first + 1) if effect[cell].any()]
        if len(cells) == 2 and np.allclose(effect[cells], effect[first], rtol=1e-14, atol=0):
            yield cells
        else:
            yield from ([cell] for cell in cells)


def _as_matrix(channels: list[_Channel]) -> sparse.csr_array:
    weights = np.concatenate([channel.weight for channel in channels])
    rows = np.concatenate([channel.patterns for channel in channels])
    columns = np.repeat(np.arange(len(channels)), [len(channel.weight) for channel in channels])
    return sparse.csr_array((weights, (rows, columns)))


def _least_weighted_sum(band: Band, multipliers: np.ndarray) -> float:
    """The minimum of ``multipliers @ rates`` over all rates in their range that meet the band.

    The band asks that, for some level h, each `high` rate is at most h, and each `low` rate is at
    least ``slope × h − slack``. Given h, a rate with a positive multiplier takes its lower limit,
    and one with a negative multiplier its upper limit. The sum is then piecewise linear in h, so
    its minimum is at an end of h's range, or at the kink where the lower limit starts to rise.
    """
    slack = band.slack + ROUNDING
    least, most = band.rate_range
    kink = (least + slack) / band.slope if band.slope else most
    # Under a floor, no rate is below that floor.
    lowest_level = least if band.slope else max(least, -slack)
    levels = np.clip([lowest_level, kink, most], lowest_level, most)
    lower = np.full((len(multipliers), len(levels)), least)
    lower[band.low] = np.maximum(least, band.slope * levels - slack)
    upper = np.full((len(multipliers), len(levels)), most)
    upper[band.high] = levels
    at_levels = np.maximum(multipliers, 0) @ lower + np.minimum(multipliers, 0) @ upper
    return at_levels.min()

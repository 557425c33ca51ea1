"""A fair tree as one short vector: the sums over the rows that it accepts."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ...problem import ROUNDING
from .._plan import Plan, leaf_labels, relabel
from .._task import Task, whole_numbers
from ._kernels import FORBIDDEN
from ._nodes import Entries, LeafRule, Node, Workers, compile_kernels
from ._subtrees import Subtrees
from ._unconstrained import leaf_sizes


class Channels:
    """Channel 0 is the gain of accepting. Then come the weights that the rates are made of.

    Cells that no rate tells apart share a channel, and cells that no rate reads have none. So more
    subtrees come out equal, and are listed once. Sizes and surplus follow, if a leaf needs them.

    `to_rates[channel, rate]` gives the rates of all bands side by side, less their offsets.
    `to_shares[channel, cell]` gives shares of the cells that have those rates.
    """

    def __init__(self, task: Task) -> None:
        assert task.problem is not None and task.cells is not None
        self.task, self.problem = task, task.problem
        problem, positive = task.problem, task.problem.labels.positive
        self.base = float(task.gain[:, 1 - positive].sum())
        self.size, self.min_leaf = leaf_sizes(task)
        self.ends = np.cumsum([len(band.sides) for band in problem.bands])

        per_share = problem.rate_matrix.toarray()
        per_weight = (per_share * problem.shares(np.ones_like(problem.weight)).ravel()).T
        by_cell = sparse.csc_array(task.cells)
        gain = task.gain[:, positive] - task.gain[:, 1 - positive]
        patterns, weights = [np.arange(len(gain))], [gain]
        to_rates, to_shares = [np.zeros(len(per_share))], [np.zeros(len(per_weight))]
        for block in range(len(problem.blocks)):
            pair = [cell for cell in (2 * block, 2 * block + 1) if per_weight[cell].any()]
            alike = len(pair) == 2 and np.allclose(per_weight[pair], per_weight[pair[0]], 1e-14, 0)
            for cells in [pair] if alike else [[cell] for cell in pair]:
                span = slice(by_cell.indptr[cells[0]], by_cell.indptr[cells[-1] + 1])
                whole = whole_numbers(by_cell.data[span])[0]
                patterns.append(by_cell.indices[span])
                weights.append(whole)
                to_rates.append(per_weight[cells[0]] * by_cell.data[span].sum() / whole.sum())
                to_shares.append(np.isin(np.arange(len(per_weight)), cells) / whole.sum())
        self.to_rates, self.to_shares = np.array(to_rates), sparse.csr_array(np.array(to_shares))
        self.width = len(to_rates)
        if self.min_leaf:
            patterns.append(patterns[0])
            weights.append(self.size)
        self.surplus = None if task.floor is None else task.floor.surplus
        if self.surplus is not None:
            patterns.append(patterns[0])
            weights.append(self.surplus)
        channel = np.repeat(np.arange(len(weights)), list(map(len, weights)))
        self.counts = sparse.csr_array(
            (np.concatenate(weights), (np.concatenate(patterns), channel))
        )
        self.entries = Entries.of(self.counts)

    @cached_property
    def _root(self) -> Node:
        everyone = np.ones(len(self.task.answers), dtype=bool)
        return Node(self.task.answers, self.entries, everyone, reduce=True)

    def priced_roughly(self, prices: np.ndarray, workers: Workers) -> Subtrees:
        """At prices a little higher, whose sums are exact in single precision: twice as quick.

        Only channel 0 has negative weights, and its price stays 1, so no tree's price falls.
        """
        reach = np.abs(prices) @ self._totals
        # No sum is above the reach, which leaves one of the 24 bits for the rounding up.
        step = 2.0 ** (np.frexp(reach)[1] - 23)
        rounded = np.ceil(prices / step) * step
        is_close = rounded[0] == 1 and (rounded - prices) @ self._totals <= 0.01 * reach
        if not is_close or self.entries.n_channels > self.width:
            return self.priced(prices, workers)
        with workers.clock.paused():
            compile_kernels(np.float32, self.task.depth)
        subtrees = self.priced(rounded, workers)
        # One entry for each pattern, and not for each of its channels, is less to count.
        entries = Entries.of(subtrees.gain[:, 1:], np.float32)
        return replace(subtrees, entries=entries, root=None)

    def priced(self, prices: np.ndarray, workers: Workers) -> Subtrees:
        """The unconstrained problem in which class 1, accepting, gains `prices` on each channel."""
        entries, answers = self.entries, self.task.answers
        gain = np.zeros((len(answers), 2))
        gain[:, 1] = self.counts @ np.pad(prices, (0, entries.n_channels - self.width))
        weight = entries.weight * np.append(prices, [1, 1])[entries.channel]
        if extra := entries.n_channels - self.width:
            channel, n_channels = np.maximum(1, entries.channel - self.width + 2), 2 + extra
        else:
            channel, n_channels = np.zeros_like(entries.channel), 1
        entries = entries._replace(weight=weight, channel=channel, n_channels=n_channels)
        rule, penalty = (
            LeafRule(self.min_leaf, FORBIDDEN, -1 if self.surplus is None else 1),
            self.task.penalty,
        )
        return Subtrees(
            answers, gain, entries, penalty, self.size, rule, workers, self._root, self.surplus
        )

    def in_classes(self, plan: Plan) -> Plan:
        """A plan in which 1 means accepting, with the task's own classes at its leaves."""
        positive = self.problem.labels.positive
        return relabel(plan, (label ^ 1 ^ positive for label in leaf_labels(plan)))

    def lagrangian(self, multipliers: np.ndarray) -> tuple[np.ndarray, float]:
        """Prices and a constant, such that no feasible tree's value is above its price plus that.

        The prices add `multipliers @ rates` to the gain. The constant takes back the least that
        this can be on any rates that meet the bands. So the bound holds for *any* multipliers,
        and floating point in choosing them only steers the search.
        """
        prices = self.to_rates @ multipliers
        prices[0] = 1
        constant = self.base
        for band, part in zip(self.problem.bands, np.split(multipliers, self.ends), strict=False):
            slack = band.slack + ROUNDING
            corner = slack / band.slope if band.slope else 1
            highest = np.clip([-slack, corner, 1], max(0, -slack), 1)
            lowest = np.maximum(0, band.slope * highest - slack)
            floors, ceilings = np.zeros((len(part), 3)), np.ones((len(part), 3))
            floors[band.low], ceilings[band.high] = lowest, highest
            least = np.maximum(part, 0) @ floors + np.minimum(part, 0) @ ceilings
            constant += part @ band.offset - least.min()
        return prices, float(constant)

    @cached_property
    def _totals(self) -> np.ndarray:
        return abs(self.counts).sum(axis=0)[: self.width]

    def noise(self, prices: np.ndarray) -> float:
        """Far more than rounding can move a sum of prices, and far less than matters."""
        return 1e-12 * float(np.abs(prices) @ self._totals + self.base)

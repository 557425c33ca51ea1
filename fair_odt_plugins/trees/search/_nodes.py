"""The rows that reach a node, laid out for the kernels, and the calls that solve them."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._bits import chunks, distinct_columns, pack_columns, pack_rows
from .._clock import Clock
from . import _kernels
from ._kernels import LeafRule, Packed, Scratch
from ._lanes import LANES

TABLE_BYTES = 512 * 2**20

LARGE = 60_000
"""From this many patterns, even laying out a node takes time that a user would notice."""

# Python gets control back this often, to watch the clock and Ctrl-C.
_SLICE_SECONDS = 0.02
_VECTORS_A_SECOND = 1e9


class Entries(NamedTuple):
    """Weights on patterns, in channels. A *run* is the entries of one channel and one weight."""

    pattern: np.ndarray
    run: np.ndarray
    weight: np.ndarray
    channel: np.ndarray
    n_channels: int

    @classmethod
    def of(cls, weights: Any, dtype: Any = np.float64) -> "Entries":
        """From a dense or sparse matrix of patterns by channels."""
        pattern, channel = weights.nonzero()
        weight = weights[pattern, channel] if len(pattern) else np.empty(0)
        order = np.lexsort((weight, channel))
        weight, channel = weight[order], channel[order].astype(np.intp)
        starts = np.ones(len(order), dtype=bool)
        starts[1:] = (weight[1:] != weight[:-1]) | (channel[1:] != channel[:-1])
        run = np.cumsum(starts, dtype=np.int32) - 1
        return cls(
            pattern[order], run, weight[starts].astype(dtype), channel[starts], weights.shape[1]
        )


@dataclass(frozen=True)
class Workers:
    """Threads for independent pieces of work. Results come in order, whatever their number."""

    clock: Clock
    count: int = 1
    pool: Executor | None = None

    def map(self, work: Callable[[Any], Any], pieces: Iterable[Any]) -> Iterator[Any]:
        def timed(piece: Any) -> Any:
            self.clock.check()
            return work(piece)

        pieces = list(pieces)
        return (self.pool.map if self.pool and len(pieces) > 1 else map)(timed, pieces)

    def slices(self, items: np.ndarray, seconds_each: float) -> list[np.ndarray]:
        """Pieces short enough to interrupt, and enough of them to keep all threads busy."""
        total = len(items) * seconds_each
        wanted = 1 if self.count == 1 else min(6 * self.count, int(total / 3e-4))
        size = -(-len(items) // max(1, wanted, int(total / _SLICE_SECONDS)))
        return [items[start : start + size] for start in range(0, len(items), max(size, 1))]


class Node:
    """The entries of the patterns in `mask`.

    `tests` are the columns that it keeps. With `reduce`, those that are constant or repeated among
    these entries are dropped, which pays from depth 3: the work grows with the tests' fourth power.
    """

    def __init__(
        self, answers: np.ndarray, entries: Entries, mask: np.ndarray, *, reduce: bool
    ) -> None:
        inside = mask[entries.pattern]
        self.run = entries.run.compress(inside)
        patterns = entries.pattern.compress(inside)
        parts = [patterns[rows] for rows in chunks(len(patterns))]
        everyone = pack_rows(np.ones((1, len(patterns)), dtype=bool))
        self.tests, yes = np.arange(answers.shape[1]), everyone
        if reduce:
            columns = np.hstack([pack_columns(answers.take(part, axis=0)) for part in parts])
            self.tests = distinct_columns(columns, len(patterns))
            yes = np.vstack([everyone, columns[self.tests]])
        self.sides = np.stack([yes, yes ^ everyone], axis=1).reshape(2 * len(yes), yes.shape[1])
        self.padded = -(-(len(self.tests) + 1) // LANES) * LANES
        bits = np.concatenate([self._pack(answers.take(part, axis=0)) for part in parts])
        self.bits = bits.view("<i2").reshape(-1, self.padded // LANES)

    def _pack(self, answers: np.ndarray) -> np.ndarray:
        if len(self.tests) < answers.shape[1]:
            answers = answers.take(self.tests, axis=1)
        bits = np.zeros((len(answers), self.padded), dtype=bool)
        bits[:, 0], bits[:, 1 : len(self.tests) + 1] = True, answers
        return np.packbits(bits, bitorder="little")

    def _arrays(self, entries: Entries) -> Packed:
        return Packed(self.bits, self.sides, self.run, entries.weight, entries.channel)

    def _scratch(self, entries: Entries, *, pairs: bool = True) -> Scratch:
        padded, dtype = self.padded, entries.weight.dtype
        height = -(-(len(self.tests) + 1) // 4) * 4 if pairs else 4
        return Scratch(
            np.empty((64, padded), dtype=np.int16),
            np.empty((entries.n_channels, padded // LANES, height, LANES), dtype=dtype),
            np.empty((2, 2, padded), dtype=dtype),
        )

    def table(self, entries: Entries, *, pairs: bool = True) -> np.ndarray:
        """The node's table; without `pairs`, only as much of it as single tests need."""
        words, table, _ = self._scratch(entries, pairs=pairs)
        _kernels.count(self._arrays(entries), 0, 0, words, table)
        return table

    def solve(self, entries: Entries, depth: int, rule: LeafRule, workers: Workers) -> np.ndarray:
        """`best[test, answer, k]`: the most that k splits can gain there, in a tree of `depth`.

        `entries` are those that the node was made from, or the same with other weights.
        """
        n_tests, leaf_rule = (
            len(self.tests),
            LeafRule(float(rule.min_leaf), float(rule.worst), rule.guarded),
        )
        whole = self.table(entries, pairs=depth > 1)
        if depth <= 2:
            scores = np.empty((2, 2, self.padded), dtype=whole.dtype)
            _kernels.score(whole, leaf_rule, scores, np.empty(4))
            return scores[:, :depth, 1 : n_tests + 1].transpose(2, 0, 1).astype(float)

        arrays, best = self._arrays(entries), np.empty((2 * n_tests + 2, 4))
        tables = np.empty((len(best) if depth == 4 else 0, *whole.shape), dtype=whole.dtype)

        def solve_sides(blocks: np.ndarray) -> None:
            scratch, before = self._scratch(entries), np.empty_like(whole)
            _kernels.solve_sides(arrays, whole, blocks, leaf_rule, scratch, before, tables, best)

        def solve_pairs(pairs: np.ndarray) -> np.ndarray:
            found, scratch = np.full((len(best), 8), -np.inf), self._scratch(entries)
            _kernels.solve_pairs(arrays, tables, pairs, leaf_rule, scratch, np.empty((4, 4)), found)
            return found

        seconds = table_seconds(entries, len(self.run), n_tests)
        tests = np.arange(1, n_tests + 1)
        # The blocks do not depend on the threads, so neither does the rounding of their sums.
        size = int(np.clip(0.6 / seconds, 1, 20))
        blocks = np.column_stack([tests[::size], np.minimum(tests[::size] + size, n_tests + 1)])
        list(workers.map(solve_sides, workers.slices(blocks, 2 * seconds * size)))
        if depth == 3:
            return best[2:].reshape(n_tests, 2, 4)
        deeper = np.full((len(best), 8), -np.inf)
        deeper[2:, :4] = best[2:]
        pairs = np.ascontiguousarray(np.argwhere(tests[:, None] < tests)) + 1
        for found in workers.map(solve_pairs, workers.slices(pairs, seconds)):
            np.maximum(deeper, found, out=deeper)
        return deeper[2:].reshape(n_tests, 2, 8)


def table_seconds(entries: Entries, n_entries: int, n_tests: int) -> float:
    """Roughly how long one quarter's table takes to count and score."""
    passes = min(len(entries.weight), n_entries / 8) + 3 * entries.n_channels
    vectors = (
        (n_tests + LANES) ** 2 / LANES * (n_entries / 128 + passes * entries.weight.itemsize / 2)
    )
    return vectors / _VECTORS_A_SECOND


def table_bytes(n_channels: int, n_tests: int, itemsize: int = 8) -> int:
    return n_channels * (n_tests + LANES) ** 2 * itemsize


def deepest_kernel(entries: Entries, n_tests: int) -> int:
    """Depth 4 keeps the table of every side, so it is used only where those fit."""
    each = table_bytes(entries.n_channels, n_tests, entries.weight.itemsize)
    return 4 if 2 * n_tests * each <= TABLE_BYTES else 3


_compiled: set[tuple[Any, int]] = set()


def compile_kernels(dtype: Any, depth: int) -> None:
    """Run the kernels on a toy, which compiles them or loads them from Numba's cache."""
    key = np.dtype(dtype), min(max(depth, 2), 4)
    if key not in _compiled:
        answers, entries = np.tri(3, dtype=bool), Entries.of(np.ones((3, 1)), dtype)
        node = Node(answers, entries, answers[:, 0], reduce=True)
        for each in range(2, key[1] + 1):
            node.solve(entries, each, LeafRule(0, 0), Workers(Clock(np.inf)))
        _compiled.add(key)

"""The rows that reach a node, laid out for the kernels, and the calls that solve them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ...columns import bytes_for, chunks, distinct_columns, pack_rows
from .._progress import Progress
from . import _kernels
from ._kernels import LeafRule, Packed, Scratch
from ._lanes import LANES
from ._workers import Workers

MAX_KERNEL_DEPTH = 4
"""The deepest subtree that the kernels solve outright."""

TABLE_BYTES = 512 * 2**20
"""The memory that a node of that depth may take for its tables."""

MANY_PATTERNS = 60_000
"""From this many patterns, even laying out a node takes time that a user would notice."""

# The counting kernel fills this many tests' rows of a table at a time.
_TESTS_PER_STEP = 4

# It packs up to this many words of 16 rows before it counts them. So few stay in the cache.
_WORDS_PER_BATCH = 64

# Within a block of tests, a table may be built on the one before. A block cannot be interrupted or
# shared between threads, so it is limited both in time and in tests.
_BLOCK_SECONDS = 0.6
_MOST_TESTS_PER_BLOCK = 20

_VECTOR_OPERATIONS_PER_SECOND = 1e9


class Entries(NamedTuple):
    """The non-zero entries of a matrix of weights, with patterns as rows and *channels* as columns.

    A channel is one quantity to sum over the patterns in a leaf, such as a class's gain. A *run* is
    the entries of one channel that have the same weight. The kernels count a run's entries, and
    multiply once. `pattern` and `run` have an item for each entry, sorted by run. `weight` and
    `channel` have an item for each run.
    """

    pattern: np.ndarray
    run: np.ndarray
    weight: np.ndarray
    channel: np.ndarray
    n_channels: int

    @classmethod
    def of(cls, weights: np.ndarray | sparse.csr_array, dtype: DTypeLike = np.float64) -> "Entries":
        """From a dense or sparse matrix of patterns by channels."""
        pattern, channel = weights.nonzero()
        weight = weights[pattern, channel] if len(pattern) else np.empty(0)
        order = np.lexsort((weight, channel))
        weight = weight[order]
        channel = channel[order].astype(np.intp)
        starts_run = np.ones(len(order), dtype=bool)
        starts_run[1:] = (weight[1:] != weight[:-1]) | (channel[1:] != channel[:-1])
        return cls(
            pattern=pattern[order],
            run=np.cumsum(starts_run, dtype=np.int32) - 1,
            weight=weight[starts_run].astype(dtype),
            channel=channel[starts_run],
            n_channels=weights.shape[1],
        )


class AnswerBits(NamedTuple):
    """Each pattern's answers, 16 in each entry of `bits`. Test 0 comes first, and passes all."""

    bits: np.ndarray
    n_tests: int

    @classmethod
    def of(cls, answers: np.ndarray) -> "AnswerBits":
        n_patterns, n_tests = answers.shape
        width = _round_up(n_tests + 1, LANES)
        bits = np.empty((n_patterns, width // LANES), dtype="<i2")
        for rows in chunks(n_patterns):
            padded = np.zeros((len(answers[rows]), width), dtype=bool)
            padded[:, 0] = True
            padded[:, 1 : n_tests + 1] = answers[rows]
            bits[rows] = (
                np.packbits(padded, bitorder="little").view("<i2").reshape(-1, width // LANES)
            )
        return cls(bits, n_tests)


def _transposed(bits: np.ndarray) -> np.ndarray:
    """A matrix of bits in 16-bit entries, transposed, with its rows padded to 64 bits."""
    words = np.empty((bytes_for(len(bits)) // 2, LANES * bits.shape[1]), dtype="<i2")
    _kernels.transpose_bits(bits, words)
    return np.ascontiguousarray(words.T)


class Node:
    """The entries of the patterns in `mask`, as bits.

    `tests` are the columns of `answers` that it keeps. With `reduce`, those that are constant or
    repeated among these entries are dropped. That pays from depth 3, since the work grows with the
    number of tests to the power of the depth. Only a reduced node can be solved deeper than 2.

    The kernels number the tests from 1, because their test 0 passes every row.
    """

    def __init__(
        self, answers: AnswerBits, entries: Entries, mask: np.ndarray, *, reduce: bool
    ) -> None:
        is_inside = mask[entries.pattern]
        self.run = entries.run.compress(is_inside)
        self.bits = answers.bits.take(entries.pattern.compress(is_inside), axis=0)
        self.tests = np.arange(answers.n_tests)
        n_entries = len(self.bits)
        if reduce:
            columns = _transposed(self.bits).view("<u8")
            self.tests = distinct_columns(columns[1 : answers.n_tests + 1], n_entries)
            yes = columns[np.append(0, self.tests + 1)]
        else:
            yes = pack_rows(np.ones((1, n_entries), dtype=bool))
        self.sides = np.stack([yes, yes ^ yes[0]], axis=1).reshape(2 * len(yes), yes.shape[1])
        self.padded_width = _round_up(len(self.tests) + 1, LANES)
        if len(self.tests) < answers.n_tests:
            kept = _transposed(yes.view("<i2"))[:n_entries, : self.padded_width // LANES]
            self.bits = np.ascontiguousarray(kept)

    def _packed(self, entries: Entries) -> Packed:
        return Packed(self.bits, self.sides, self.run, entries.weight, entries.channel)

    def _scratch(self, entries: Entries, *, pairs: bool = True) -> Scratch:
        width = self.padded_width
        height = _round_up(len(self.tests) + 1 if pairs else 1, _TESTS_PER_STEP)
        dtype = entries.weight.dtype
        return Scratch(
            words=np.empty((_WORDS_PER_BATCH, width), dtype=np.int16),
            table=np.empty((entries.n_channels, width // LANES, height, LANES), dtype=dtype),
            scores=np.empty((2, 2, width), dtype=dtype),
        )

    def table(self, entries: Entries, *, pairs: bool = True) -> np.ndarray:
        """The node's table of pair counts; without `pairs`, only what single tests need of it."""
        scratch = self._scratch(entries, pairs=pairs)
        _kernels.count_table(self._packed(entries), 0, 0, scratch.words, scratch.table)
        return scratch.table

    def solve(self, entries: Entries, depth: int, rule: LeafRule, workers: Workers) -> np.ndarray:
        """`best[test, answer, k]`: the most that k splits can gain there, in a tree of `depth`.

        `entries` are those that the node was made from, or the same with other weights.
        """
        n_tests = len(self.tests)
        whole = self.table(entries, pairs=depth > 1)
        if depth <= 2:
            return solve_table(whole, n_tests, depth, rule)

        n_tables = len(self.sides) if depth == 4 else 0
        tables = np.empty((n_tables, *whole.shape), dtype=whole.dtype)
        best = self._solve_depth_three(entries, rule, workers, whole, tables)
        if depth == 4:
            best = self._solve_depth_four(entries, rule, workers, tables, best)
        # The first two sides are those of test 0.
        return best[2:].reshape(n_tests, 2, best.shape[1])

    def _solve_depth_three(
        self,
        entries: Entries,
        rule: LeafRule,
        workers: Workers,
        whole: np.ndarray,
        tables: np.ndarray,
    ) -> np.ndarray:
        """`best[side, k]` for up to 3 splits. Also fills `tables`, unless that is empty."""
        packed = self._packed(entries)
        best = np.empty((len(self.sides), 4))

        def solve_blocks(blocks: np.ndarray) -> None:
            scratch = self._scratch(entries)
            previous = np.empty_like(whole)
            _kernels.solve_sides(packed, whole, blocks, rule, scratch, previous, tables, best)

        list(workers.map(solve_blocks, self._blocks(entries, workers)))
        return best

    def yes_tables(self, entries: Entries, workers: Workers) -> np.ndarray:
        """The table of each test's "yes" side, from test 0 on."""
        packed = self._packed(entries)
        whole = self.table(entries)
        tables = np.empty((len(self.tests) + 1, *whole.shape), dtype=whole.dtype)
        tables[0] = whole

        def count_blocks(blocks: np.ndarray) -> None:
            words = self._scratch(entries).words
            for start, stop in blocks.tolist():
                _kernels.count_yes_sides(packed, start, stop, words, tables)

        list(workers.map(count_blocks, self._blocks(entries, workers)))
        return tables

    def _blocks(self, entries: Entries, workers: Workers) -> list[np.ndarray]:
        """Ranges of tests, in slices for the workers."""
        n_tests = len(self.tests)
        seconds = table_seconds(entries, len(self.run), n_tests)
        # The blocks do not depend on the threads, so neither does the rounding of their sums.
        block_size = int(np.clip(_BLOCK_SECONDS / seconds, 1, _MOST_TESTS_PER_BLOCK))
        starts = np.arange(1, n_tests + 1, block_size)
        blocks = np.column_stack([starts, np.minimum(starts + block_size, n_tests + 1)])
        return workers.slices(blocks, 2 * seconds * block_size)

    def _solve_depth_four(
        self,
        entries: Entries,
        rule: LeafRule,
        workers: Workers,
        tables: np.ndarray,
        at_depth_three: np.ndarray,
    ) -> np.ndarray:
        """`best[side, k]` for up to 7 splits."""
        packed = self._packed(entries)
        best = np.full((len(self.sides), 8), -np.inf)
        best[2:, :4] = at_depth_three[2:]

        def solve_pairs(pairs: np.ndarray) -> np.ndarray:
            found = np.full(best.shape, -np.inf)
            quarters = np.empty((4, 4))
            scratch = self._scratch(entries)
            _kernels.solve_pairs(packed, tables, pairs, rule, scratch, quarters, found)
            return found

        tests = np.arange(len(self.tests))
        pairs = np.ascontiguousarray(np.argwhere(tests[:, None] < tests)) + 1
        seconds = table_seconds(entries, len(self.run), len(tests))
        for found in workers.map(solve_pairs, workers.slices(pairs, seconds)):
            np.maximum(best, found, out=best)
        return best


def solve_table(table: np.ndarray, n_tests: int, depth: int, rule: LeafRule) -> np.ndarray:
    """`Node.solve` for a depth of 1 or 2, which needs only the node's table."""
    scores = np.empty((2, 2, LANES * table.shape[1]), dtype=table.dtype)
    _kernels.solve_depth_two(table, rule, scores, np.empty(4))
    return scores[:, :depth, 1 : n_tests + 1].transpose(2, 0, 1).astype(float)


def _round_up(number: int, multiple: int) -> int:
    return (number + multiple - 1) // multiple * multiple


def table_seconds(entries: Entries, n_entries: int, n_tests: int) -> float:
    """Roughly how long it takes to count and score the table of a quarter of `n_entries`.

    This is a cost model, and never a measurement, so it steers the search alike on any machine.
    """
    vectors_per_table = (n_tests + LANES) ** 2 / LANES
    popcounts_per_vector = n_entries / 128
    # One pass over the table for each run that is present, and about three for each channel.
    n_passes = min(len(entries.weight), n_entries / 8) + 3 * entries.n_channels
    # Vectors of wider numbers take longer than those of 2-byte integers.
    operations_per_vector = popcounts_per_vector + n_passes * entries.weight.itemsize / 2
    return vectors_per_table * operations_per_vector / _VECTOR_OPERATIONS_PER_SECOND


def tree_seconds(entries: Entries, n_tests: int, depth: int) -> float:
    """Roughly how long the best tree takes: a table for each choice of all tests but two."""
    return table_seconds(entries, len(entries.run), n_tests) * n_tests ** (depth - 2)


def table_bytes(n_channels: int, n_tests: int, itemsize: int = 8) -> int:
    return n_channels * (n_tests + LANES) ** 2 * itemsize


def deepest_kernel(entries: Entries, n_tests: int) -> int:
    """Depth 4 keeps the table of every side, so it is used only where those fit in memory."""
    bytes_each = table_bytes(entries.n_channels, n_tests, entries.weight.itemsize)
    return 4 if 2 * n_tests * bytes_each <= TABLE_BYTES else 3


_compiled: set[tuple[np.dtype, int]] = set()


def compile_kernels(dtype: DTypeLike, depth: int) -> None:
    """Run the kernels on a toy problem, which compiles them or loads them from Numba's cache."""
    deepest = min(max(depth, 2), MAX_KERNEL_DEPTH)
    key = (np.dtype(dtype), deepest)
    if key in _compiled:
        return
    answers = np.tri(3, dtype=bool)
    entries = Entries.of(np.ones((3, 1)), dtype)
    node = Node(AnswerBits.of(answers), entries, answers[:, 0], reduce=True)
    for each_depth in range(2, deepest + 1):
        node.solve(entries, each_depth, LeafRule(0.0, 0.0), Workers(Progress()))
    if np.dtype(dtype) == np.float64 and depth >= 3:
        node.yes_tables(entries, Workers(Progress()))
    _compiled.add(key)

"""The tables of the root and its sides, which hold all that a tree of depth 2 or 3 depends on.

A fair search solves the same rows under many multipliers, and lists each side many times. With a
table for each channel, none of that goes back to the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from . import _kernels
from ._kernels import LeafRule
from ._lanes import LANES
from ._nodes import Entries, Node, solve_table, table_bytes
from ._workers import Workers

MOST_BYTES = 400 * 2**20
_SECONDS_A_NUMBER = 3e-10

FEWEST_PATTERNS = 1500
"""With fewer, it is quicker to count the rows again than to go through all the tables."""


def are_worth_keeping(answers: np.ndarray, entries: Entries, depth: int) -> bool:
    n_patterns, n_tests = answers.shape
    n_bytes = table_bytes(entries.n_channels, n_tests)
    if depth == 3:
        return n_patterns >= FEWEST_PATTERNS and n_tests * n_bytes <= MOST_BYTES
    return depth == 2 and n_bytes <= MOST_BYTES


@dataclass(frozen=True)
class SideTables:
    """`yes[i]` is the table of the rows that pass ``tests[i - 1]``, and `yes[0]` that of all rows.

    A tree of depth 2 needs only `yes[0]`. Sides are numbered as in the kernels, and `sides` has the
    number of each one's packed mask. The two halves of a side have their single counts in its
    table: `halves` has their side, test and answer, once they have been asked for.
    """

    tests: np.ndarray
    yes: np.ndarray
    sides: dict[bytes, int]
    halves: dict[bytes, tuple[int, int, int]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, answers: np.ndarray, root: Node, entries: Entries, depth: int, workers: Workers
    ) -> Self:
        everyone = np.ones(len(answers), dtype=bool)
        sides = {key_of(everyone): 0}
        if depth == 2:
            return cls(root.tests, root.table(entries)[None], sides)
        for place, test in enumerate(root.tests, 1):
            sides[key_of(answers[:, test])] = 2 * place
            sides[key_of(~answers[:, test])] = 2 * place + 1
        return cls(root.tests, root.yes_tables(entries, workers), sides)

    def mixed(self, mixture: np.ndarray, workers: Workers) -> Self:
        """With other channels, each a row of weights for the present ones."""
        n_tables, n_channels, *layout = self.yes.shape
        flat = self.yes.reshape(n_tables, n_channels, -1)
        mixed = np.empty((n_tables, len(mixture), flat.shape[2]))

        def mix(tables: np.ndarray) -> None:
            own = slice(tables[0], tables[-1] + 1)
            np.matmul(mixture, flat[own], out=mixed[own])

        list(
            workers.map(mix, workers.slices(np.arange(n_tables), flat[0].size * _SECONDS_A_NUMBER))
        )
        return replace(self, yes=mixed.reshape(n_tables, len(mixture), *layout))

    def note_halves(self, mask: np.ndarray, test: int, halves: Sequence[np.ndarray]) -> None:
        side = self.sides.get(key_of(mask))
        if side is not None and test in self.tests:
            place = 1 + int(np.flatnonzero(self.tests == test)[0])
            for answer, half in enumerate(halves):
                self.halves[key_of(half)] = side, place, answer

    def table(self, mask: np.ndarray, depth: int) -> np.ndarray | None:
        """As `Node.table`, for a subtree of this depth, if these tables have it."""
        key = key_of(mask)
        if key in self.sides and depth <= 2:
            rows = slice(None) if depth == 2 else slice(1)
            return np.ascontiguousarray(self._of_side(self.sides[key], rows))
        if key not in self.halves or depth > 1:
            return None
        side, place, answer = self.halves[key]
        whole, passing = np.moveaxis(self._of_side(side, [0, place]), 2, 0)
        counts = passing if answer == _kernels.YES else whole - passing
        return np.ascontiguousarray(counts[:, :, None])

    def _of_side(self, side: int, rows: list[int] | slice = slice(None)) -> np.ndarray:
        test, answer = divmod(side, 2)
        passing = self.yes[test][:, :, rows]
        return passing if answer == _kernels.YES else self.yes[0][:, :, rows] - passing

    def solve(self, mask: np.ndarray, depth: int, rule: LeafRule) -> np.ndarray | None:
        """As `Node.solve`, if these tables have it. Only all the rows can be solved to depth 3."""
        n_tests = len(self.tests)
        if depth <= 2:
            table = self.table(mask, depth)
            return None if table is None else solve_table(table, n_tests, depth, rule)
        assert depth == 3 and mask.all()
        best = np.empty((2 * n_tests, 4))
        scores = np.empty((2, 2, LANES * self.yes.shape[2]))
        for side, own in enumerate(best, 2):
            _kernels.solve_depth_two(self._of_side(side), rule, scores, own)
        return best.reshape(n_tests, 2, 4)


def key_of(mask: np.ndarray) -> bytes:
    """A set of patterns as a key of a dict."""
    return np.packbits(mask).tobytes()

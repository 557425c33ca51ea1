"""The tables of all the sides of the root, which hold all that a tree of depth 3 depends on.

A fair search solves the same rows under many multipliers, and lists each side many times. With a
table for each channel, none of that goes back to the rows.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...columns import pack_columns, pack_rows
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
    n_bytes = n_tests * table_bytes(entries.n_channels, n_tests)
    return depth == 3 and n_patterns >= FEWEST_PATTERNS and n_bytes <= MOST_BYTES


@dataclass(frozen=True)
class SideTables:
    """`yes[i]` is the table of the rows that pass ``tests[i - 1]``, and `yes[0]` that of all rows.

    Sides are numbered as in the kernels. `sides` has the number of each one's packed mask.
    """

    tests: np.ndarray
    yes: np.ndarray
    sides: dict[bytes, int]

    @classmethod
    def of(cls, answers: np.ndarray, root: Node, entries: Entries, workers: Workers) -> Self:
        everyone = pack_rows(np.ones((1, len(answers)), dtype=bool))[0]
        sides = {everyone.tobytes(): 0}
        for place, passing in enumerate(pack_columns(answers)[root.tests], 1):
            sides[passing.tobytes()] = 2 * place
            sides[(passing ^ everyone).tobytes()] = 2 * place + 1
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

    def side_of(self, mask: np.ndarray) -> int | None:
        return self.sides.get(pack_rows(mask[None]).tobytes())

    def table(self, side: int) -> np.ndarray:
        test, answer = divmod(side, 2)
        return self.yes[test] if answer == _kernels.YES else self.yes[0] - self.yes[test]

    def solve(self, side: int, depth: int, rule: LeafRule) -> np.ndarray:
        """As `Node.solve`. Only the side of all rows can be solved to depth 3."""
        n_tests = len(self.tests)
        if depth <= 2:
            return solve_table(self.table(side), n_tests, depth, rule)
        assert depth == 3 and side == 0
        best = np.empty((2 * n_tests, 4))
        scores = np.empty((2, 2, LANES * self.yes.shape[2]))
        for each, own in enumerate(best, 2):
            _kernels.solve_depth_two(self.table(each), rule, scores, own)
        return best.reshape(n_tests, 2, 4)

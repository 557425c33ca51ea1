"""Which splits of a growing tree are allowed."""

from typing import NamedTuple

import numpy as np

from ...columns import Path, Split
from ...problem import Rows
from ...proxies import Proxy, close_proxies
from .._scored_columns import ScoredColumns


class _Leaf(NamedTuple):
    """The answers that lead to a leaf, and its members among the rule's and the judged rows."""

    path: Path
    given_rows: np.ndarray
    judged: np.ndarray


class SplitScreen:
    """Each branch must have some of the rule's rows, and must not be a close proxy as a whole."""

    def __init__(self, data: ScoredColumns, rule_rows: Rows) -> None:
        self.data = data
        self.judged_rows = rule_rows if data.judged_rows is None else data.judged_rows
        self.origin = self.judged_rows.kept(np.arange(len(data.scores)))
        self.leaves = {0: _Leaf((), rule_rows.positions, np.arange(len(self.origin)))}
        self.passed_over: list[Proxy] = []

    def allows(self, node: int, test: Split) -> bool:
        """Whether the leaf may be split by this test. A close proxy is noted in `passed_over`."""
        branches = self._branches(node, test)
        if not all(len(branch.given_rows) for branch in branches):
            return False
        close = close_proxies(
            self.data.features,
            [branch.path for branch in branches],
            np.array([self._block_weight(branch.judged) for branch in branches]),
            self.judged_rows,
            self.data.max_proxy_strength,
        )
        self.passed_over += close.values()
        return not close

    def split(self, node: int, test: Split, yes: int, no: int) -> None:
        self.leaves[yes], self.leaves[no] = self._branches(node, test)
        del self.leaves[node]

    def _branches(self, node: int, test: Split) -> list[_Leaf]:
        path, given_rows, judged = self.leaves[node]
        column = self.data.values[test.column]
        own_answers = self.data.features.passes(test, column[given_rows])
        judged_answers = self.data.features.passes(test, column[self.origin[judged]])
        return [
            _Leaf(
                (*path, (test, answer)),
                given_rows[own_answers == answer],
                judged[judged_answers == answer],
            )
            for answer in (True, False)
        ]

    def _block_weight(self, members: np.ndarray) -> np.ndarray:
        rows = self.judged_rows
        weight = None if rows.weight is None else rows.weight[members]
        return np.bincount(rows.block[members], weight, len(rows.blocks)).astype(float)

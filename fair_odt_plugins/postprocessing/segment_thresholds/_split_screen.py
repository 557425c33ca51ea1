"""Which splits of a growing tree are allowed."""

from ...columns import Path, Split
from ...problem import Rows
from ...proxies import Proxy, close_nodes
from .._scored_columns import ScoredColumns


class SplitScreen:
    """Each branch must have some of the rule's rows, and must not be a close proxy as a whole."""

    def __init__(self, data: ScoredColumns, rule_rows: Rows) -> None:
        self.data = data
        self.rule_rows = rule_rows
        self.paths: dict[int, Path] = {0: ()}
        self.passed_over: list[Proxy] = []

    def allows(self, node: int, test: Split) -> bool:
        """Whether the leaf may be split by this test. A close proxy is noted in `passed_over`."""
        data = self.data
        branches = self._branches(node, test)
        for path in branches:
            if not self.rule_rows.kept(data.features.on_path(path, data.values)).any():
                return False
        rows = data.judged_rows or self.rule_rows
        close = close_nodes(data.features, branches, data.values, rows, data.max_proxy_strength)
        self.passed_over += close
        return not close

    def split(self, node: int, test: Split, yes: int, no: int) -> None:
        self.paths[yes], self.paths[no] = self._branches(node, test)

    def _branches(self, node: int, test: Split) -> list[Path]:
        return [(*self.paths[node], (test, answer)) for answer in (True, False)]

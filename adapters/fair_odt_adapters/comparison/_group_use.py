"""Whether an option reads the group, or a column that all but gives it away."""

import inspect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from fair_odt_plugins import Rule
from fair_odt_plugins.columns import read_table
from fair_odt_plugins.inputs import (
    BinaryLabels,
    Hidden,
    Scorer,
    final_step,
    is_table,
    transform,
)
from fair_odt_plugins.problem import Rows
from fair_odt_plugins.proxies import (
    MAX_PROXY_STRENGTH,
    close_nodes,
    column_proxies,
    find_hidden,
    find_proxies,
    holds_close_proxy,
    reads,
)
from fair_odt_plugins.rules import rule_in
from fair_odt_plugins.support import Estimator, MatrixLike
from fair_odt_plugins.trees import Tree

from ._parts import Part

_ROWS_TO_JUDGE_COLUMNS = 50_000


class GroupUse(NamedTuple):
    """What an option reads.

    `proxy_columns` hold a close proxy and move its model's score. `proxy_tests` are the close
    proxies among its own rule's tests. `cleared_columns` hold one too, but are read only by a tree
    in which no test and no node is one.
    """

    reads_group: bool = False
    proxy_columns: tuple[str, ...] = ()
    proxy_tests: tuple[str, ...] = ()
    cleared_columns: tuple[str, ...] = ()

    def added_proxies(self, present: "GroupUse") -> tuple[str, ...]:
        """The close proxies that it reads beyond those in the present model's score."""
        read_today = present.proxy_columns + present.cleared_columns
        new = (name for name in self.proxy_columns if name not in read_today)
        return self.proxy_tests or tuple(new)

    def needs_group(self, present: "GroupUse") -> bool:
        return self.reads_group or bool(self.added_proxies(present))


class GroupColumns(NamedTuple):
    """The columns of X that hold the groups, and those that hold a close proxy.

    `stand_ins` has each other column's most telling test; None if X is not a table. `sample` has
    the rows that they were judged on.
    """

    hidden: Hidden
    proxies: dict[str, Hidden]
    stand_ins: pd.DataFrame | None
    sample: Part

    @classmethod
    def find(cls, part: Part, score_columns: tuple[str, ...]) -> "GroupColumns":
        hidden = find_hidden(part.X, None, part.per_row.get("sensitive_features"))
        sample = part.at_most(_ROWS_TO_JUDGE_COLUMNS)
        if not is_table(part.X):
            return cls(hidden, {}, None, sample)
        table = read_table(sample.X)
        skipped = {i for i, column in enumerate(table) if column.name in score_columns}
        skipped.update(hidden.positions)
        proxies = {
            table[i].name or f"x{i}": Hidden((i,), (table[i].name,), len(table))
            for i, column in enumerate(table)
            if i not in skipped and holds_close_proxy(column, sample.rows)
        }
        return cls(hidden, proxies, column_proxies(table, skipped, sample.rows), sample)

    def used_by(
        self, model: Estimator, labels: BinaryLabels, of_score: GroupUse | None = None
    ) -> GroupUse:
        """`of_score` is what the model's score reads, if that is known already."""
        transformers, final = final_step(model)
        if decides_by_group(final):
            return GroupUse(reads_group=True)
        rule = rule_of(model)
        of_score = of_score or self._read_by(_score_function(model, labels))
        tree = getattr(rule, "tree", getattr(rule, "table", rule))
        reads_group = bool(getattr(tree, "reads_groups", ())) or of_score.reads_group
        columns = of_score.proxy_columns + of_score.cleared_columns
        if not isinstance(rule, Tree):
            tests = getattr(tree, "proxies", ())
            close = tuple(each.test for each in tests if each.strength > MAX_PROXY_STRENGTH)
            return GroupUse(reads_group, columns, close)
        # A tree shows all that it does with a column, so it is judged by that.
        close = _close_proxies_in(rule, transform(transformers, self.sample.X), self.sample.rows)
        if close:
            return GroupUse(reads_group, columns, close)
        return GroupUse(reads_group, cleared_columns=columns)

    def _read_by(self, score: Callable[[MatrixLike], np.ndarray]) -> GroupUse:
        """A score reads a column if it changes when rows trade their values in it."""
        X = self.sample.X
        columns = tuple(name for name, column in self.proxies.items() if reads(score, column, X))
        return GroupUse(reads(score, self.hidden, X), columns)


def _close_proxies_in(tree: Tree, X: MatrixLike, rows: Rows) -> tuple[str, ...]:
    """The tests that are close proxies, or else the conditions of the nodes that are."""
    features = tree.features
    _, values = features.read(X, {test.column for test in tree.tests})
    tests = find_proxies(features, tree.tests, values, rows)
    if close := tuple(each.test for each in tests if each.strength > MAX_PROXY_STRENGTH):
        return close
    paths = [path for _, path in sorted(tree.walk()) if path]
    nodes = close_nodes(features, paths, values, rows, MAX_PROXY_STRENGTH)
    return tuple(proxy.condition for proxy in nodes)


def rule_of(model: Estimator) -> Rule | None:
    final = final_step(model)[1]
    rule = rule_in(final)
    return rule if isinstance(rule, Rule) else None


def decides_by_group(model: Estimator) -> bool:
    """Whether it must be told each row's group. Unless it says, asking for the group is that."""
    if (rule := rule_of(model)) is not None:
        return rule.needs_group
    if hasattr(model, "needs_group"):
        return bool(model.needs_group)
    predict = getattr(model, "predict", None)
    return predict is not None and "sensitive_features" in inspect.signature(predict).parameters


def _score_function(model: Estimator, labels: BinaryLabels) -> Callable[[MatrixLike], np.ndarray]:
    """The scores behind the decisions, which show a column's effect more surely than those."""
    transformers, final = final_step(model)
    if hasattr(final, "model_scores") and getattr(final, "model", True) is not None:
        return lambda X: final.model_scores(transform(transformers, X))
    return Scorer.of(model, "auto", labels)

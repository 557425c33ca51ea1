"""Whether an option reads the group, or a column that all but gives it away."""

import inspect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from fair_odt_plugins import Rule
from fair_odt_plugins.inputs import (
    BinaryLabels,
    Column,
    Hidden,
    Scorer,
    final_step,
    is_table,
    transform,
)
from fair_odt_plugins.support import Estimator, MatrixLike
from fair_odt_plugins.trees import column_proxies, read_table

from ._parts import Part

CLOSE_PROXY = 0.95
"""The least strength of a close proxy. On Adult, Husband has 1 and Craft-repair about 0.85."""

# Many amounts have a telling far end. One counts as a close proxy if it gives away half of a group.
_LEAST_REACH_OF_AN_AMOUNT = 0.5
_MOST_CODES = 20

_ROWS_TO_JUDGE_COLUMNS = 50_000


class GroupUse(NamedTuple):
    """What an option reads.

    `proxy_columns` hold a close proxy and move its model's score. `proxy_tests` are the close
    proxies among its own rule's tests.
    """

    reads_group: bool = False
    proxy_columns: tuple[str, ...] = ()
    proxy_tests: tuple[str, ...] = ()

    def added_proxies(self, present: "GroupUse") -> tuple[str, ...]:
        """The close proxies that it reads beyond those in the present model's score."""
        new = (name for name in self.proxy_columns if name not in present.proxy_columns)
        return self.proxy_tests or tuple(new)

    def needs_group(self, present: "GroupUse") -> bool:
        return self.reads_group or bool(self.added_proxies(present))


class GroupColumns(NamedTuple):
    """The columns of X that hold the groups, and those that hold a close proxy.

    `stand_ins` has each other column's most telling test; None if X is not a table.
    """

    hidden: Hidden
    proxies: dict[str, Hidden]
    stand_ins: pd.DataFrame | None

    @classmethod
    def find(cls, part: Part, score_columns: tuple[str, ...]) -> "GroupColumns":
        hidden = Hidden.find(part.X, None, part.per_row.get("sensitive_features"))
        if not is_table(part.X):
            return cls(hidden, {}, None)
        sample = part.at_most(_ROWS_TO_JUDGE_COLUMNS)
        table = read_table(sample.X)
        every = set(range(len(table)))
        skipped = {i for i in every if table[i].name in score_columns} | set(hidden.positions)
        proxies = {}
        for position in sorted(every - skipped):
            reach = _LEAST_REACH_OF_AN_AMOUNT if _is_amount(table[position]) else 0
            best = column_proxies(table, every - {position}, sample.rows, reach)
            if (best["strength"] >= CLOSE_PROXY).any():
                name = table[position].name
                proxies[name or f"x{position}"] = Hidden((position,), (name,), len(table))
        return cls(hidden, proxies, column_proxies(table, skipped, sample.rows))

    @property
    def proxy_positions(self) -> list[int]:
        return [each.positions[0] for each in self.proxies.values()]

    def used_by(self, model: Estimator, X: MatrixLike, labels: BinaryLabels) -> GroupUse:
        """A model reads a column if its scores change when rows trade their values in it."""
        final = final_step(model)[1]
        if decides_by_group(final):
            return GroupUse(reads_group=True)
        rule, score = rule_of(model), _score_function(model, labels)
        tree = getattr(rule, "tree", rule)
        tests = getattr(tree, "proxies", ())
        return GroupUse(
            bool(getattr(tree, "reads_groups", ())) or self.hidden.affects(score, X),
            tuple(name for name, column in self.proxies.items() if column.affects(score, X)),
            tuple(each.test for each in tests if each.strength >= CLOSE_PROXY),
        )


def _is_amount(column: Column) -> bool:
    return column.values.dtype.kind in "iufM" and len(pd.unique(column.values)) > _MOST_CODES


def rule_of(model: Estimator) -> Rule | None:
    final = final_step(model)[1]
    rule = getattr(final, "rule_", getattr(final, "tree_", None))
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
    if hasattr(final, "model_scores"):
        return lambda X: final.model_scores(transform(transformers, X))
    return Scorer.of(model, "auto", labels)

"""A tree's own keys in a rule file."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from ..inputs import ColumnOrder
from ..rules import write_value, write_values
from ..rules.schema import Position, Share, Strict, Threshold, Value, Weight, require
from ._proxies import Proxy
from .features import Feature, Features, RawTwin, Split

Range = Annotated[list[Threshold], Field(min_length=2, max_length=2)]


def write_tree(tree: Any) -> dict[str, Any]:
    named_label = {} if tree.pos_label is None else {"pos_label": write_value(tree.pos_label)}
    return named_label | {
        "maximised": tree.maximised,
        "input": "transformed" if tree.features.transformed else "raw",
        "reads_groups": list(tree.reads_groups),
        "stand_ins": [each._asdict() for each in tree.proxies],
        "columns_are_named": tree.features.named,
        "column_labels": list(tree.features.column_order.labels),
        "columns": [_describe_column(feature) for feature in tree.features.columns],
        "nodes": [_describe_node(tree, node) for node in range(len(tree.splits))],
    }


def _describe_column(feature: Feature) -> dict[str, Any]:
    entry: dict[str, Any] = feature._asdict() | {"categories": write_values(feature.categories)}
    spans = zip(("range", "raw_range"), entry.pop("twin") or (), strict=False)
    entry |= {key: span and write_values(span) for key, span in spans}
    return {key: value for key, value in entry.items() if value or type(value) is float}


def _describe_node(tree: Any, node: int) -> dict[str, Any]:
    entry: dict[str, Any] = {"node": node}
    if (split := tree.splits[node]) is None:
        entry["decision"] = write_value(tree.classes[tree.label[node]])
    else:
        test = {
            "reads": tree.features.describe(split),
            "column": split.column,
            "operator": split.operator,
        }
        test |= {} if split.value is None else {"value": write_value(split.value)}
        entry["test"] = test | ({"missing_passes": True} if split.missing_passes else {})
        entry["yes"], entry["no"] = tree.children[node].tolist()
    return entry | {"counts": tree.counts[node].tolist()}


class Column(Strict):
    name: str
    kind: Literal["binary", "number", "float32", "category", "ignored"]
    categories: list[Value] = Field(default_factory=list)
    missing: Share | None = None
    transformed: bool = False
    range: Range | None = None
    raw_range: Range | None = None

    def feature(self) -> Feature:
        own, raw = ((span[0], span[1]) if span else None for span in (self.range, self.raw_range))
        twin = RawTwin(own, raw) if own else None
        return Feature(
            self.name, self.kind, tuple(self.categories), self.missing, self.transformed, twin
        )


class Test(Strict):
    reads: str
    column: Position
    operator: Literal["is true", "<=", "=", "is missing"]
    value: Value = None
    missing_passes: bool = False

    def suits(self, column: Column) -> bool:
        if self.operator == "=":
            return self.value in column.categories
        if self.operator == "<=":
            return column.kind in ("number", "float32") and type(self.value) is float
        return column.kind != "ignored" and (self.operator == "is true") == (
            column.kind == "binary"
        )


class Node(Strict):
    node: Position
    test: Test | None = None
    yes: Position | None = None
    no: Position | None = None
    decision: Value = None
    counts: list[Weight]


class ProxyEntry(Strict):
    test: str
    answer: bool
    group: str
    share: Share
    overall: Share
    strength: Share


class TreeDocument(Strict):
    stand_ins: list[ProxyEntry] = Field(default_factory=list)
    maximised: str = ""
    pos_label: Value = None
    columns_are_named: bool
    column_labels: list[str] = Field(default_factory=list)
    input: Literal["raw", "transformed"] = "raw"
    reads_groups: list[str] = Field(default_factory=list)
    columns: Annotated[list[Column], Field(min_length=1)]
    nodes: Annotated[list[Node], Field(min_length=1)]

    @model_validator(mode="after")
    def _is_a_tree(self, info: ValidationInfo) -> Self:
        children: list[int] = []
        labels = info.context or ()
        require(self.pos_label in (None, *labels), "pos_label must be one of the labels")
        for place, node in enumerate(self.nodes):
            require(node.node == place, f"node {node.node} is at position {place}")
            require(len(node.counts) == len(labels), f"node {place} needs a count a label")
            if node.test is None:
                is_leaf = node.yes is None and node.no is None and node.decision in labels
                require(is_leaf, f"node {place} has no test, so it must decide one of the labels")
                continue
            children += (below := [node.yes or 0, node.no or 0])
            require(min(below) > place, f"node {place} must lead to two later nodes")
            known = node.test.column < len(self.columns)
            suits = known and node.test.suits(self.columns[node.test.column])
            require(suits, f"the test of node {place} does not suit any such column")
        once = sorted(children) == list(range(1, len(self.nodes)))
        require(once, "every node but the first must be reached exactly once")
        return self

    def fields(self, labels: tuple[Any, ...]) -> dict[str, Any]:
        """The arguments of `Tree`."""
        nodes, columns = self.nodes, tuple(column.feature() for column in self.columns)
        tests = [node.test for node in nodes]
        features = Features(
            columns,
            named=self.columns_are_named,
            transformed=self.input == "transformed",
            column_order=ColumnOrder(tuple(self.column_labels)),
        )
        return {
            "features": features,
            "splits": tuple(
                t and Split(t.column, t.operator, t.value, t.missing_passes) for t in tests
            ),
            "children": np.array(
                [[node.yes, node.no] if node.test else [-1, -1] for node in nodes]
            ),
            "label": np.array([0 if node.test else labels.index(node.decision) for node in nodes]),
            "counts": np.array([node.counts for node in nodes]),
            "reads_groups": tuple(self.reads_groups),
            "maximised": self.maximised,
            "pos_label": self.pos_label,
            "proxies": tuple(Proxy(**dict(each)) for each in self.stand_ins),
        }

"""A tree's own keys in a rule file."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from ..columns import Features, Split, answer_text
from ..columns.document import Column, FeaturesDocument, write_features
from ..proxies import Proxy, read_passed_over, write_passed_over
from ..proxies.document import ProxyEntry
from ..rules import write_value
from ..rules.schema import Position, Share, Strict, Value, Weight, require
from ..support import Label


def write_tree(tree: Any) -> dict[str, object]:
    """The keys of a `Tree`, a type that this module cannot import without a circle."""
    document: dict[str, object] = {}
    if tree.pos_label is not None:
        document["pos_label"] = write_value(tree.pos_label)
    if tree.share_estimated:
        document["share_estimated"] = float(tree.share_estimated)
    if tree.on_expected_groups:
        document["on_expected_groups"] = True
    if tree.proof:
        document["proof"] = tree.proof
    if tree.size_choice:
        document["size_choice"] = tree.size_choice
    if tree.passed_over_proxies:
        document["passed_over"] = write_passed_over(tree.passed_over_proxies)
    return document | {
        "maximised": tree.maximised,
        "input": "transformed" if tree.features.transformed else "raw",
        "reads_groups": list(tree.reads_groups),
        "stand_ins": [_write_proxy(proxy) for proxy in tree.proxies],
        **write_features(tree.features),
        "nodes": [_write_node(tree, node) for node in range(len(tree.splits))],
    }


def _write_proxy(proxy: Proxy) -> dict[str, object]:
    """All but its words, which are made again on loading."""
    return {key: getattr(proxy, key) for key in ProxyEntry.model_fields}


def _write_node(tree: Any, node: int) -> dict[str, object]:
    entry: dict[str, object] = {"node": node}
    split = tree.splits[node]
    if split is None:
        entry["decision"] = write_value(tree.classes[tree.label[node]])
    else:
        entry["test"] = _write_test(tree.features, split)
        entry["yes"], entry["no"] = tree.children[node].tolist()
    entry["counts"] = tree.counts[node].tolist()
    return entry


def _write_test(features: Features, split: Split) -> dict[str, object]:
    entry: dict[str, object] = {
        "reads": features.describe(split),
        "column": split.column,
        "operator": split.operator,
    }
    if split.value is not None:
        entry["value"] = write_value(split.value)
    if split.missing_passes:
        entry["missing_passes"] = True
    return entry


class Test(Strict):
    reads: str
    column: Position
    operator: Literal["is true", "<=", "=", "is missing"]
    value: Value = None
    missing_passes: bool = False

    def suits(self, column: Column) -> bool:
        if self.operator == "=":
            return self.value in ([code.value for code in column.codes] or column.categories)
        if self.operator == "<=":
            return column.kind in ("number", "float32") and type(self.value) is float
        if self.operator == "is true":
            return column.kind == "binary"
        return column.kind not in ("binary", "ignored")

    def split(self) -> Split:
        return Split(self.column, self.operator, self.value, self.missing_passes)


class Node(Strict):
    node: Position
    test: Test | None = None
    yes: Position | None = None
    no: Position | None = None
    decision: Value = None
    counts: list[Weight]


class TreeDocument(FeaturesDocument):
    stand_ins: list[ProxyEntry] = Field(default_factory=list)
    passed_over: list[dict[str, object]] = Field(default_factory=list)
    maximised: str = ""
    size_choice: str = ""
    proof: str = ""
    on_expected_groups: bool = False
    share_estimated: Share = 0.0
    pos_label: Value = None
    input: Literal["raw", "transformed"] = "raw"
    reads_groups: list[str] = Field(default_factory=list)
    nodes: Annotated[list[Node], Field(min_length=1)]

    @model_validator(mode="after")
    def _is_a_tree(self, info: ValidationInfo) -> Self:
        labels = info.context or ()
        require(self.pos_label in (None, *labels), "pos_label must be one of the labels")
        children: list[int] = []
        for place, node in enumerate(self.nodes):
            require(node.node == place, f"node {node.node} is at position {place}")
            require(len(node.counts) == len(labels), f"node {place} needs a count a label")
            if node.test is None:
                is_leaf = node.yes is None and node.no is None and node.decision in labels
                require(is_leaf, f"node {place} has no test, so it must decide one of the labels")
                continue
            below = [node.yes or 0, node.no or 0]
            require(min(below) > place, f"node {place} must lead to two later nodes")
            children += below
            has_column = node.test.column < len(self.columns)
            suits = has_column and node.test.suits(self.columns[node.test.column])
            require(suits, f"the test of node {place} does not suit any such column")
        reached_once = sorted(children) == list(range(1, len(self.nodes)))
        require(reached_once, "every node but the first must be reached exactly once")
        return self

    def fields(self, labels: tuple[Label, ...]) -> dict[str, Any]:
        """The arguments of `Tree`."""
        features = self.features(transformed=self.input == "transformed")
        children = [[node.yes, node.no] if node.test else [-1, -1] for node in self.nodes]
        label = [0 if node.test else labels.index(node.decision) for node in self.nodes]
        return {
            "features": features,
            "splits": tuple(node.test.split() if node.test else None for node in self.nodes),
            "children": np.array(children),
            "label": np.array(label),
            "counts": np.array([node.counts for node in self.nodes]),
            "reads_groups": tuple(self.reads_groups),
            "maximised": self.maximised,
            "size_choice": self.size_choice,
            "proof": self.proof,
            "on_expected_groups": self.on_expected_groups,
            "share_estimated": self.share_estimated,
            "pos_label": self.pos_label,
            "proxies": self._proxies(features),
            "passed_over_proxies": read_passed_over(self.passed_over),
        }

    def _proxies(self, features: Features) -> tuple[Proxy, ...]:
        """Each entry gets its words from the node that it names, or else keeps its symbols."""
        splits = {node.test.reads: node.test.split() for node in self.nodes if node.test}
        proxies = []
        for entry in self.stand_ins:
            if entry.test in splits:
                condition = features.answer_words(splits[entry.test], entry.answer)
            else:
                condition = answer_text(entry.test, entry.answer)
            proxies.append(Proxy(**dict(entry), condition=condition))
        return tuple(proxies)

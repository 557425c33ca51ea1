"""The tree at the end of a user's model, and what it reads."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..inputs import (
    Column,
    ColumnOrder,
    Columns,
    Hidden,
    is_table,
    read_columns,
    to_floats,
    transform,
    unwrap,
)
from ..problem import Rows
from ._proxies import find_proxies
from .conversion import from_sklearn
from .features import Feature, Features, RawTwin
from .tree import Tree


def read_tree(
    model: Any, X: Any, hidden: Hidden, groups: Any, rows: Rows
) -> tuple[Tree, np.ndarray]:
    """The tree of a model that was fitted with the `hidden` columns masked, and each row's leaf."""
    transformers, final = unwrap(model)
    raw = hidden.mask(X)
    seen = transform(transformers, raw)
    tree = final.tree_
    if not isinstance(tree, Tree):
        tree = from_sklearn(final, _output_names(transformers))
    tested = sorted({split.column for split in tree.tests})
    _, values = tree.features.read(seen, tested)
    features = tree.features.noting_missing(values)
    if transformers:
        features = _transformed(features, values, raw)
    elif not features.named:
        features = replace(features, column_order=ColumnOrder.of(raw))
    table = Columns(Column(values[i], features.names[i], "X") for i in tested)
    reads = Hidden.find(table, None, groups).names if table else ()
    tree = replace(
        tree,
        features=features,
        reads_groups=tuple(map(str, reads)),
        proxies=find_proxies(features, tree.tests, values, rows),
    )
    return tree if transformers else _with_ignored(tree, hidden), final.apply(seen)


def _output_names(transformers: list[Any]) -> list[str] | None:
    names = None
    for transformer in transformers:
        try:
            names = transformer.get_feature_names_out(names)
        except AttributeError:
            return None
    return None if names is None else list(names)


def _with_ignored(tree: Tree, hidden: Hidden) -> Tree:
    """The same tree, for an X that may lack the hidden columns."""
    columns = list(tree.features.columns)
    for position in hidden.positions:
        columns[position] = Feature(columns[position].name, "ignored")
    return replace(tree, features=replace(tree.features, columns=tuple(columns)))


def _transformed(features: Features, values: dict[int, np.ndarray], raw: Any) -> Features:
    """Note each tested column that a raw one could be mistaken for, by name or by position."""
    width = raw.shape[1] if sparse.issparse(raw) else 0
    table = read_columns(raw, "X") if is_table(raw) or isinstance(raw, list) else []
    names = [column.name or f"x{i}" for i, column in enumerate(table)]
    names = names or [f"x{i}" for i in range(width)]

    def numbers(position: int) -> np.ndarray | None:
        try:
            return (
                to_floats(table[position]) if table else raw.tocsc()[:, [position]].toarray()[:, 0]
            )
        except (TypeError, ValueError):
            return None

    columns = list(features.columns)
    for i, seen in values.items():
        name, seen = columns[i].name, seen.astype(float)
        namesake = numbers(names.index(name)) if name in names else None
        twin = namesake if features.named else numbers(i) if len(names) == len(columns) else None
        columns[i] = columns[i]._replace(
            transformed=namesake is not None and not _same(seen, namesake),
            twin=None if twin is None or _same(seen, twin) else _twin(seen, twin),
        )
    return Features(tuple(columns), features.named, transformed=True)


def _same(seen: np.ndarray, raw: np.ndarray) -> bool:
    return np.array_equal(seen.astype(np.float32), raw.astype(np.float32), equal_nan=True)


def _twin(seen: np.ndarray, raw: np.ndarray) -> RawTwin:
    known = ~np.isnan(raw)
    spans = [(float(np.nanmin(each)), float(np.nanmax(each))) for each in (seen, raw)]
    return RawTwin(spans[0], None if _same(seen[known], raw[known]) else spans[1])

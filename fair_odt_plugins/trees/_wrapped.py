"""The tree at the end of a user's model, and what it reads."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..columns import ColumnValues, Feature, Features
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
from ..proxies import find_hidden, find_proxies
from ..support import ArrayLike, Estimator, MatrixLike
from .conversion import from_sklearn
from .tree import Tree


def read_tree(
    model: Estimator, X: MatrixLike, hidden: Hidden, groups: ArrayLike | None, rows: Rows
) -> tuple[Tree, ColumnValues, np.ndarray]:
    """The tree of a model fitted with the `hidden` columns masked, its input, and the leaves."""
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
    group_columns = (
        find_hidden(table, None, groups, rows.unknown.missing_groups).names if table else ()
    )
    tree = replace(
        tree,
        features=replace(features, hidden=hidden.titles or features.hidden),
        reads_groups=tuple(map(str, group_columns)),
        proxies=find_proxies(features, tree.tests, values, rows),
    )
    if not transformers:
        tree = _with_ignored(tree, hidden)
    return tree, values, final.apply(seen)


def _output_names(transformers: list[Estimator]) -> list[str] | None:
    """The names of what the last transformer puts out, if every one of them can tell."""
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


class _RawColumns:
    """The columns of the user's own X, before a Pipeline transforms it. Text has none."""

    def __init__(self, X: MatrixLike) -> None:
        self.matrix = None
        self.table: list[Column] = []
        if sparse.issparse(X):
            self.matrix = sparse.csc_array(X)
            self.names = [f"x{i}" for i in range(self.matrix.shape[1])]
        else:
            if is_table(X) or isinstance(X, list):
                self.table = read_columns(X, "X")
            self.names = [column.name or f"x{i}" for i, column in enumerate(self.table)]

    def at(self, position: int) -> np.ndarray | None:
        """A column as numbers, or None if it holds something else."""
        if self.matrix is not None:
            return self.matrix[:, [position]].toarray()[:, 0]
        try:
            return to_floats(self.table[position])
        except (TypeError, ValueError):
            return None

    def named(self, name: str) -> np.ndarray | None:
        return self.at(self.names.index(name)) if name in self.names else None


def _transformed(features: Features, values: ColumnValues, X: MatrixLike) -> Features:
    """Note each tested column that a raw one could be mistaken for, by name or by position."""
    raw = _RawColumns(X)
    columns = list(features.columns)
    for i, column in values.items():
        seen = column.astype(float)
        namesake = raw.named(columns[i].name)
        if features.named:
            lookalike = namesake
        elif len(raw.names) == len(columns):
            lookalike = raw.at(i)
        else:
            lookalike = None
        columns[i] = columns[i]._replace(
            transformed=namesake is not None and not _same(seen, namesake),
            could_be_raw=lookalike is not None and not _same(seen, lookalike),
        )
    return Features(tuple(columns), features.named, transformed=True)


def _same(seen: np.ndarray, raw: np.ndarray) -> bool:
    """Whether they are equal to the single precision that scikit-learn's trees read."""
    return np.array_equal(seen.astype(np.float32), raw.astype(np.float32), equal_nan=True)

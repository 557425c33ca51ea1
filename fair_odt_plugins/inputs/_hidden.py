"""The columns of X that hold the groups, which a blind method must not read."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from ..support import listing
from ._columns import Column, factorize, is_table, read_columns, select_columns
from ._parameters import as_list

# In fewer rows than this, a column could follow the groups by chance.
_FEWEST_TO_MATCH = 30


class Hidden(NamedTuple):
    """Some `positions` in an X of this `width`, and their names if X had any."""

    positions: tuple[int, ...] = ()
    names: tuple[str | None, ...] = ()
    width: int = 0

    @classmethod
    def find(cls, X: Any, sensitive_columns: Any, groups: Any = None) -> "Hidden":
        """The `sensitive_columns`, and those that have the `groups`' names or restate them."""
        keys = as_list(sensitive_columns)
        if isinstance(X, pd.DataFrame):
            keys = [key for key in keys if key in X.columns or key not in X.index.names]
        if sparse.issparse(X):
            table, groups = [Column(None, None, "X")] * X.shape[1], None
        elif keys or is_table(X) or (isinstance(X, list) and X and np.ndim(X[0]) == 1):
            table = read_columns(X, "X")
        else:
            return cls()
        found = set(select_columns(table, keys, "sensitive_columns"))
        for group in [] if groups is None else read_columns(groups, "sensitive_features"):
            found.update(i for i, c in enumerate(table) if c.name and c.name == group.name)
            known = np.flatnonzero(~pd.isna(group.values))
            found.update(_restating(table, group, known))
        positions = tuple(sorted(found))
        return cls(positions, tuple(table[i].name for i in positions), len(table))

    def drop(self, X: Any) -> Any:
        """X without these columns, which it may lack already."""
        if not self.positions:
            return X
        if all(self.names) and nw.dependencies.is_into_dataframe(X):
            return nw.from_native(X).drop(list(self.names), strict=False).to_native()
        if isinstance(X, list):
            X = np.array(X, dtype=object)
        if X.shape[1] != self.width:
            return X
        kept = [i for i in range(self.width) if i not in self.positions]
        return _safe_indexing(X.tocsr() if sparse.issparse(X) else X, kept, axis=1)

    def drop_within(self, value: Any) -> Any:
        """A fit parameter, such as `eval_set`, with every table in it narrowed as X is."""
        if type(value) in (list, tuple) and self.positions:
            return type(value)(map(self.drop_within, value))
        return self.drop(value) if is_table(value) or sparse.issparse(value) else value

    def sways(self, score: Callable[[Any], np.ndarray], X: Any) -> bool:
        """Whether a model's scores change when some rows trade their values in these columns."""
        if not self.positions or not is_table(X) or isinstance(X, list):
            return bool(self.positions)
        rows = np.arange(0, X.shape[0], max(1, X.shape[0] // 2000))
        sample = _safe_indexing(X, rows)
        others = _safe_indexing(sample, np.random.default_rng(0).permutation(len(rows)))
        if isinstance(X, np.ndarray):
            traded = np.where(np.isin(np.arange(self.width), self.positions), others, sample)
        elif isinstance(X, pd.DataFrame):
            traded = sample.copy()
            for position in self.positions:
                traded.isetitem(position, others.iloc[:, position].array)
        else:
            columns = (nw.from_native(others)[name] for name in self.names)
            traded = nw.from_native(sample).with_columns(columns).to_native()
        return not np.allclose(score(sample), score(traded), rtol=1e-6, atol=0)

    def __str__(self) -> str:
        return listing(self.names if all(self.names) else self.positions)


NOTHING_HIDDEN = Hidden()


def _restating(table: Sequence[Column], group: Column, known: np.ndarray) -> list[int]:
    """The columns that vary, but never within a group: a copy, a recoding or a one-hot column."""
    found = list(range(len(table)))
    # The first rows rule out nearly every column.
    for rows in (known[:256], known):
        codes = pd.factorize(group.values[rows])[0] if found else []
        if len(codes) < _FEWEST_TO_MATCH:
            return []
        first = np.unique(codes, return_index=True)[1]
        alike = first[codes]
        found = [i for i in found if ((v := _comparable(table[i], rows)) == v[alike]).all()]
    if len(codes) < 5 * len(first):
        return []
    return [i for i in found if len(set(_comparable(table[i], known[first]))) > 1]


def _comparable(column: Column, rows: Any) -> np.ndarray:
    values = column.values[rows]
    if isinstance(values, np.ndarray) and values.dtype != object:
        return values
    return factorize(column._replace(values=values), allow_missing=True)[0]

"""The columns of X that hold the groups, which a blind method must not read."""

from collections.abc import Callable
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from ..support import ArrayLike, ColumnKeys, MatrixLike, listing
from ._column_values import factorize, sort_order
from ._columns import Column, Columns, is_table, read_columns, select_columns
from ._constants import Constant, insert_constants
from ._copies import find_copies, joint_codes, sample_evenly
from ._parameters import as_list

# To see whether a model reads some columns, so many rows are each given so many other values.
_ROWS_TO_TRY = 4000
_VALUES_TO_TRY = 6

# A smaller relative change in a score is rounding, as from a sum in single precision.
_SCORE_TOLERANCE = 1e-6


class Hidden(NamedTuple):
    """Some `positions` in an X of this `width`, and their names if X had any.

    A model is given `constants` in their place, so that its other columns keep their positions.
    """

    positions: tuple[int, ...] = ()
    names: tuple[str | None, ...] = ()
    width: int = 0
    constants: tuple[Constant, ...] = ()

    @classmethod
    def find(
        cls, X: MatrixLike, sensitive_columns: ColumnKeys | None, groups: ArrayLike | None = None
    ) -> "Hidden":
        """The `sensitive_columns`, and those that have the `groups`' names or restate them."""
        keys = as_list(sensitive_columns)
        if isinstance(X, pd.DataFrame):
            # A level of the index is not a column, so there is nothing to hide.
            keys = [key for key in keys if key in X.columns or key not in X.index.names]
        if isinstance(X, sparse.sparray | sparse.spmatrix):
            # Only the number of columns is needed, so X is not made dense.
            table = [Column(None, None, "X")] * X.shape[1]
        elif keys or _has_columns(X):
            table = read_columns(X, "X")
            X = Columns(table)
        else:
            return cls()
        found = set(select_columns(table, keys, "sensitive_columns"))
        if groups is not None:
            names = {group.name for group in read_columns(groups, "sensitive_features")} - {None}
            found.update(i for i, column in enumerate(table) if column.name in names)
            found.update(find_copies(X, groups))
        positions = tuple(sorted(found))
        return cls(positions, tuple(table[i].name for i in positions), len(table))

    def with_constants(self, X: MatrixLike) -> "Hidden":
        """With each column's least value as its constant: a model that takes X can take that."""
        constants = []
        for position, column in zip(self.positions, self._read(X), strict=True):
            codes, values = factorize(column, allow_missing=True)
            row = np.argmax(codes == sort_order(values)[0]) if values else 0
            constants.append(Constant.at(X, int(row), position))
        return self._replace(constants=tuple(constants))

    def with_numbers(self) -> "Hidden":
        """With constants for a model that takes only numbers."""
        return self._replace(constants=tuple(each.as_number() for each in self.constants))

    def drop(self, X: Any) -> Any:
        """X without these columns, which it may lack already."""
        if not self.positions:
            return X
        if self._goes_by_name(X):
            return nw.from_native(X).drop(list(self.names), strict=False).to_native()
        if not hasattr(X, "shape"):
            X = np.array(X, dtype=object)
        if X.shape[1:] != (self.width,):
            return X
        kept = [i for i in range(self.width) if i not in self.positions]
        return _safe_indexing(_indexable(X), kept, axis=1)

    def mask(self, X: MatrixLike) -> MatrixLike:
        """X with the `constants` in place of these columns, whether or not it has them."""
        if not self.positions:
            return X
        others = self.drop(X)
        if not self._goes_by_name(X) and others.shape[1:] != (self._others_width,):
            # X has the wrong shape, which the model's own error will explain best.
            return X
        return insert_constants(others, dict(zip(self.positions, self.constants, strict=True)))

    def mask_within(self, value: Any) -> object:
        """A fit parameter, such as `eval_set`, with every table of X's columns in it masked."""
        if type(value) in (list, tuple) and self.positions:
            return type(value)(map(self.mask_within, value))
        if (is_table(value) or sparse.issparse(value)) and value.shape[1] >= self._others_width:
            return self.mask(value)
        return value

    def affects(self, score: Callable[[MatrixLike], np.ndarray], X: MatrixLike) -> bool:
        """Whether a model's scores change when rows are given other values in these columns.

        It is also true if that cannot be tried, because nothing then shows that the model is blind.
        """
        if not self.positions:
            return False
        if not (_has_columns(X) or sparse.issparse(X)):
            return True
        X = _indexable(X)
        located = self._located(X)
        if not located.positions:
            return False
        combination = joint_codes(located._read(X))
        sizes = np.bincount(combination)
        if len(sizes) < 2:
            return True
        # A rare group is sampled as much as a common one.
        sample = _safe_indexing(X, sample_evenly(combination, _ROWS_TO_TRY / len(sizes)))
        scores = score(sample)
        for tried in _codes_to_try(sizes):
            row = int(np.argmax(combination == tried))
            constants = tuple(Constant.at(X, row, position) for position in located.positions)
            changed = score(located._replace(constants=constants).mask(sample))
            if not np.allclose(scores, changed, rtol=_SCORE_TOLERANCE, atol=0):
                return True
        return False

    @property
    def _others_width(self) -> int:
        return self.width - len(self.positions)

    def _goes_by_name(self, X: MatrixLike) -> bool:
        if not all(self.names) or not nw.dependencies.is_into_dataframe(X):
            return False
        return any(isinstance(label, str) for label in nw.from_native(X).columns)

    def _located(self, X: Any) -> "Hidden":
        """Those of these columns that X has, in the places where it has them."""
        if not self._goes_by_name(X):
            return self
        labels = nw.from_native(X).columns
        positions = tuple(i for i, label in enumerate(labels) if label in self.names)
        return Hidden(positions, tuple(labels[i] for i in positions), len(labels))

    def _read(self, X: MatrixLike) -> list[Column]:
        if not self.positions:
            return []
        if isinstance(X, sparse.sparray | sparse.spmatrix):
            return read_columns(X.tocsr()[:, list(self.positions)], "X")
        table = read_columns(X, "X")
        return [table[position] for position in self.positions]

    def __str__(self) -> str:
        return listing(self.names if all(self.names) else self.positions)


NOTHING_HIDDEN = Hidden()


def _codes_to_try(sizes: np.ndarray) -> np.ndarray:
    """A few codes, evenly spaced from the rarest to the commonest."""
    ranks = np.linspace(0, len(sizes) - 1, min(len(sizes), _VALUES_TO_TRY)).astype(int)
    return np.argsort(sizes, kind="stable")[ranks]


def _indexable(X: MatrixLike) -> MatrixLike:
    """X, in a format whose rows and columns can be selected."""
    return X.tocsr() if isinstance(X, sparse.sparray | sparse.spmatrix) else X


def _has_columns(X: MatrixLike) -> bool:
    """Whether X is a dense table, or a list of rows."""
    return is_table(X) or (isinstance(X, list) and len(X) > 0 and np.ndim(X[0]) == 1)

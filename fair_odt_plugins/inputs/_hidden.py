"""The columns of X that hold the groups, which a blind method must not read."""

from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing, indexable

from ..support import MatrixLike, listing
from ._column_values import factorize, sort_order
from ._columns import Column, is_table, read_columns
from ._constants import Constant, insert_constants


class Hidden(NamedTuple):
    """Some `positions` in an X of this `width`, and their names if X had any.

    A model is given `constants` in their place, so that its other columns keep their positions.
    """

    positions: tuple[int, ...] = ()
    names: tuple[str | None, ...] = ()
    width: int = 0
    constants: tuple[Constant, ...] = ()

    def with_constants(self, X: MatrixLike) -> "Hidden":
        """With each column's least value as its constant: a model that takes X can take that."""
        constants = []
        for position, column in zip(self.positions, self.read(X), strict=True):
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
        return _safe_indexing(indexable_rows(X), kept, axis=1)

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

    @property
    def _others_width(self) -> int:
        return self.width - len(self.positions)

    def _goes_by_name(self, X: MatrixLike) -> bool:
        if not all(self.names) or not nw.dependencies.is_into_dataframe(X):
            return False
        return any(isinstance(label, str) for label in nw.from_native(X).columns)

    def located(self, X: Any) -> "Hidden":
        """Those of these columns that X has, in the places where it has them."""
        if not self._goes_by_name(X):
            return self
        labels = nw.from_native(X).columns
        positions = tuple(i for i, label in enumerate(labels) if label in self.names)
        return Hidden(positions, tuple(labels[i] for i in positions), len(labels))

    def read(self, X: MatrixLike) -> list[Column]:
        if not self.positions:
            return []
        if isinstance(X, sparse.sparray | sparse.spmatrix):
            return read_columns(X.tocsr()[:, list(self.positions)], "X")
        table = read_columns(X, "X")
        return [table[position] for position in self.positions]

    @property
    def titles(self) -> tuple[str, ...]:
        """What a rule calls these columns."""
        return tuple(name or f"x{i}" for i, name in zip(self.positions, self.names, strict=True))

    def __str__(self) -> str:
        return listing(self.titles, most=len(self.titles))


NOTHING_HIDDEN = Hidden()


def indexable_rows(X: MatrixLike) -> MatrixLike:
    """X, in a format whose rows and columns can be selected."""
    return X.tocsr() if isinstance(X, sparse.sparray | sparse.spmatrix) else X


def take_input(X: MatrixLike, rows: np.ndarray) -> MatrixLike:
    """Some rows of a model's input, in its own container."""
    if nw.dependencies.is_pyarrow_table(X):
        # scikit-learn cannot index one before 1.7.
        return X.take(rows)
    return _safe_indexing(indexable(X)[0], rows)

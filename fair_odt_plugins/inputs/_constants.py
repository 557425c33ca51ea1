"""Putting a constant column into a user's table, of whatever library."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.typing import IntoDataFrame
from scipy import sparse

from ..support import MatrixLike


class Constant(NamedTuple):
    """One value of a column. In a data frame, the column has a `label` and a `dtype`."""

    value: Any
    label: Hashable = None
    dtype: object = None

    @classmethod
    def at(cls, X: Any, row: int, position: int) -> "Constant":
        """The value at this place in a frame, an array, a sparse matrix or a list of rows."""
        if isinstance(X, pd.DataFrame):
            return cls(X.iloc[row, position], X.columns[position], X.dtypes.iloc[position])
        if nw.dependencies.is_into_dataframe(X):
            column = nw.from_native(X)[:, position]
            return cls(column[row], column.name, column.dtype)
        if sparse.issparse(X):
            return cls(X.tocsr()[row, position])
        if isinstance(X, np.ndarray):
            return cls(X[row, position])
        return cls(X[row][position])

    @property
    def is_number(self) -> bool:
        return isinstance(self.value, Real | np.bool_)

    def as_number(self) -> "Constant":
        """With zero in place of text or a category."""
        # A pandas column of categories or objects may hold numbers, and is still not numeric.
        is_numeric_column = pd.api.types.is_numeric_dtype(self.dtype) or not _is_pandas(self.dtype)
        if is_numeric_column and self.is_number:
            return self
        return Constant(0, self.label)


def insert_constants(X: Any, constants: Mapping[int, Constant]) -> MatrixLike:
    """A frame, array or sparse matrix, with a new column at these positions of the result."""
    for position, constant in sorted(constants.items()):
        position = min(position, X.shape[1])
        if isinstance(X, pd.DataFrame):
            X = _into_pandas(X, position, constant)
        elif nw.dependencies.is_into_dataframe(X):
            X = _into_frame(X, position, constant)
        elif sparse.issparse(X):
            X = _into_sparse(X, position, constant)
        else:
            X = _into_array(X, position, constant)
    return X


def _is_pandas(dtype: object) -> bool:
    return isinstance(dtype, np.dtype | pd.api.extensions.ExtensionDtype)


def _into_array(X: np.ndarray, position: int, constant: Constant) -> np.ndarray:
    if not (constant.is_number and X.dtype.kind in "biuf"):
        X = X.astype(object)
    return np.insert(X, position, constant.value, axis=1)


def _into_sparse(X: sparse.sparray, position: int, constant: Constant) -> sparse.sparray:
    X = X.tocsr()
    column = type(X)(np.full((X.shape[0], 1), constant.value, dtype=X.dtype))
    return sparse.hstack([X[:, :position], column, X[:, position:]], format="csr")


def _into_pandas(X: pd.DataFrame, position: int, constant: Constant) -> pd.DataFrame:
    dtype = constant.dtype if _is_pandas(constant.dtype) else None
    column = pd.Series([constant.value], dtype=dtype).repeat(len(X)).set_axis(X.index)
    has_names = any(isinstance(label, str) for label in X.columns)
    is_unused_number = isinstance(constant.label, Real) and constant.label not in X.columns
    X = X.copy(deep=False)
    X.insert(position, constant.label, column, allow_duplicates=True)
    if has_names or is_unused_number:
        return X
    # The constant's label does not go with numbered columns, so they are numbered afresh.
    return X.set_axis(range(X.shape[1]), axis=1)


def _into_frame(X: IntoDataFrame, position: int, constant: Constant) -> IntoDataFrame:
    frame = nw.from_native(X)
    name = f"column_{position}_hidden" if constant.label is None else str(constant.label)
    value = constant.value.item() if isinstance(constant.value, np.generic) else constant.value
    column = nw.lit(value)
    if isinstance(constant.dtype, nw.dtypes.DType):
        column = column.cast(constant.dtype)
    names = [*frame.columns[:position], name, *frame.columns[position:]]
    return frame.with_columns(column.alias(name)).select(names).to_native()

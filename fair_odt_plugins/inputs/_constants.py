"""Putting a constant column into a user's table, of whatever library."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse


class Constant(NamedTuple):
    """One value of a column. In a data frame, the column has a `label` and a `dtype`."""

    value: Any
    label: Hashable = None
    dtype: Any = None

    @classmethod
    def at(cls, X: Any, row: int, position: int) -> "Constant":
        if isinstance(X, pd.DataFrame):
            return cls(X.iloc[row, position], X.columns[position], X.dtypes.iloc[position])
        if nw.dependencies.is_into_dataframe(X):
            column = nw.from_native(X)[:, position]
            return cls(column[row], column.name, column.dtype)
        if sparse.issparse(X):
            return cls(X.tocsr()[row, position])
        return cls(X[row, position] if isinstance(X, np.ndarray) else X[row][position])

    def as_number(self) -> "Constant":
        """With zero in place of text or a category."""
        is_number = pd.api.types.is_numeric_dtype(self.dtype) or not _is_pandas(self.dtype)
        if is_number and isinstance(self.value, Real | np.bool_):
            return self
        return Constant(0, self.label)


def insert_constants(X: Any, constants: Mapping[int, Constant]) -> Any:
    """X with a new column at each of these positions of the result."""
    for position, constant in sorted(constants.items()):
        position = min(position, X.shape[1])
        if isinstance(X, pd.DataFrame):
            X = _into_pandas(X, position, constant)
        elif nw.dependencies.is_into_dataframe(X):
            X = _into_frame(X, position, constant)
        elif sparse.issparse(X):
            X = X.tocsr()
            column = type(X)(np.full((X.shape[0], 1), constant.value, dtype=X.dtype))
            X = sparse.hstack([X[:, :position], column, X[:, position:]], format="csr")
        else:
            is_number = isinstance(constant.value, Real | np.bool_)
            fits = is_number and X.dtype.kind in "biuf"
            X = np.insert(X if fits else X.astype(object), position, constant.value, axis=1)
    return X


def _is_pandas(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype | pd.api.extensions.ExtensionDtype)


def _into_pandas(X: pd.DataFrame, position: int, constant: Constant) -> pd.DataFrame:
    dtype = constant.dtype if _is_pandas(constant.dtype) else None
    column = pd.Series([constant.value], dtype=dtype).repeat(len(X)).set_axis(X.index)
    has_names = any(isinstance(label, str) for label in X.columns)
    # Numbered columns stay numbered, if the constant's own label does not go with theirs.
    is_foreign = not isinstance(constant.label, Real) or constant.label in X.columns
    X = X.copy(deep=False)
    X.insert(position, constant.label, column, allow_duplicates=True)
    return X.set_axis(range(X.shape[1]), axis=1) if is_foreign and not has_names else X


def _into_frame(X: Any, position: int, constant: Constant) -> Any:
    frame = nw.from_native(X)
    name = f"column_{position}_hidden" if constant.label is None else str(constant.label)
    value = constant.value.item() if isinstance(constant.value, np.generic) else constant.value
    column = nw.lit(value)
    if isinstance(constant.dtype, nw.dtypes.DType):
        column = column.cast(constant.dtype)
    names = [*frame.columns[:position], name, *frame.columns[position:]]
    return frame.with_columns(column.alias(name)).select(names).to_native()

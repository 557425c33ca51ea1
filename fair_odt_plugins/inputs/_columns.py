"""Read lists, arrays and data frames of any library as plain columns, without changing them."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from ..support import ArrayLike, ColumnKeys, MatrixLike, listing
from ._conversion import Values, from_narwhals, from_pandas, to_narwhals
from ._parameters import as_list


class Column(NamedTuple):
    """A NumPy or pandas array, with the name that it had and the argument that it came in.

    Only text is a `name`. `label` is whatever its frame called it, such as 2023 or a tuple. The
    `unknown` values count as missing.
    """

    values: Values
    name: str | None
    argument: str
    label: Hashable | None = None
    unknown: frozenset[Hashable] = frozenset()

    @property
    def title(self) -> str:
        """What an error message calls it."""
        return self.argument if self.name is None else f"{self.argument} column {self.name!r}"

    @property
    def is_categorical(self) -> bool:
        return isinstance(self.values, pd.Categorical)

    def take(self, rows: np.ndarray) -> "Column":
        """The same column, with only these rows."""
        return self._replace(values=self.values[rows])


class Columns(list[Column]):
    """Columns that are read already, and can be passed on in place of the user's data."""

    @property
    def shape(self) -> tuple[int, int]:
        n_rows = len(self[0].values) if self else 0
        return n_rows, len(self)


def read_columns(data: MatrixLike, argument: str) -> list[Column]:
    """Split one- or two-dimensional data into its columns."""
    if isinstance(data, Columns):
        return data
    if isinstance(data, np.ndarray | list | tuple | range):
        return _array_columns(data, argument)
    if isinstance(data, sparse.sparray | sparse.spmatrix):
        return _array_columns(data.toarray(), argument)
    if isinstance(data, pd.MultiIndex):
        data = data.to_frame(index=False)
    if isinstance(data, pd.DataFrame | Mapping):
        return [
            read_column(values, argument)._replace(name=_name(label), label=label)
            for label, values in data.items()
        ]
    if isinstance(data, pd.Series | pd.Index):
        return [Column(from_pandas(data), _name(data.name), argument)]
    if isinstance(data, pd.api.extensions.ExtensionArray):
        return [Column(from_pandas(pd.Series(data, copy=False)), None, argument)]
    frame = to_narwhals(data)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError(f"{argument} is a lazy table. Collect it first.")
    if isinstance(frame, nw.DataFrame):
        return [_narwhals_column(series, argument) for series in frame.iter_columns()]
    if isinstance(frame, nw.Series):
        return [_narwhals_column(frame, argument)]
    return _array_columns(np.asarray(data), argument)


def is_table(data: object) -> bool:
    """Whether this is a data frame, or a dense array of rows by columns."""
    if isinstance(data, np.ndarray):
        return data.ndim == 2
    return isinstance(data, Columns) or nw.dependencies.is_into_dataframe(data)


def has_columns(X: MatrixLike) -> bool:
    """Whether X is a dense table, or a list of rows."""
    return is_table(X) or (isinstance(X, list) and len(X) > 0 and np.ndim(X[0]) == 1)


def take_rows(data: MatrixLike, rows: np.ndarray, argument: str) -> Columns:
    """Some rows of the data, in any order and any number of times."""
    return Columns(column.take(rows) for column in read_columns(data, argument))


def read_column(data: ArrayLike, argument: str) -> Column:
    """Read data that must hold one value a row."""
    columns = read_columns(data, argument)
    if len(columns) != 1:
        raise ValueError(f"{argument} must be one column, but it has {len(columns)}.")
    return columns[0]


def _name(label: Hashable) -> str | None:
    return label if isinstance(label, str) and label else None


def _array_columns(data: ArrayLike, argument: str) -> list[Column]:
    # As objects, because NumPy would turn [1, "a", nan] into three strings.
    array = np.asarray(data, dtype=None if isinstance(data, np.ndarray) else object)
    if isinstance(data, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(data), np.nan, array.astype(object))
    if array.ndim == 0:
        raise ValueError(
            f"{argument} must hold one entry a row; got {array.item()!r}. Pass the column itself."
        )
    if array.ndim > 2:
        raise ValueError(f"{argument} must have one or two dimensions, but it has {array.ndim}.")
    if array.dtype.kind in "mM":
        return read_columns(pd.DataFrame(array), argument)
    if array.ndim == 1:
        return [Column(array, None, argument)]
    return [Column(values, None, argument) for values in array.T]


def _narwhals_column(series: nw.Series, argument: str) -> Column:
    return Column(from_narwhals(series), _name(series.name), argument, series.name)


def select_columns(
    columns: Sequence[Column], wanted: ColumnKeys | None, argument: str
) -> list[int]:
    """Positions of the columns that `wanted` gives by name or by position."""
    names = [column.name for column in columns]
    positions = []
    for key in as_list(wanted):
        if isinstance(key, Integral) and -len(names) <= int(key) < len(names):
            positions.append(int(key) % len(names))
        elif isinstance(key, str) and names.count(key) == 1:
            positions.append(names.index(key))
        else:
            known = listing(names) if any(names) else f"{len(names)} columns without names"
            message = f"{argument} names {key!r}, which is not one column of X: {known}."
            if not isinstance(key, str) and key in [column.label for column in columns]:
                message += " Only text is a name: give its position, or use X.rename(columns=str)."
            raise ValueError(message)
    return positions

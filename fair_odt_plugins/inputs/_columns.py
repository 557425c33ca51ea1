"""Read lists, NumPy, pandas and Polars as plain columns, without changing them."""

import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral, Number
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from ..support import listing
from ._parameters import as_list

# What a missing value becomes in a blank spreadsheet cell, or after `astype(str)`.
MISSING_TEXT = frozenset({"", "nan", "<NA>"})

# What people and exports write for a missing value. Unlike the above, any could be meant.
PLACEHOLDERS = frozenset(
    {"?", "??", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}
)


class Column(NamedTuple):
    """A NumPy or pandas array, with the name that it had and the argument that it came in.

    Only text is a `name`. `label` is whatever its frame called it, such as 2023 or a tuple.
    """

    values: Any
    name: str | None
    argument: str
    label: Hashable | None = None

    @property
    def title(self) -> str:
        return self.argument if self.name is None else f"{self.argument} column {self.name!r}"

    @property
    def is_categorical(self) -> bool:
        return isinstance(self.values, pd.Categorical)


class Columns(list[Column]):
    """Columns that are read already, and can be passed on in place of the user's data."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self[0].values) if self else 0, len(self)


def read_columns(data: Any, argument: str) -> list[Column]:
    """Split one- or two-dimensional data into its columns."""
    if isinstance(data, Columns):
        return data
    if isinstance(data, np.ndarray | list | tuple | range):
        return _array_columns(data, argument)
    if sparse.issparse(data):
        return _array_columns(data.toarray(), argument)
    if isinstance(data, pd.MultiIndex):
        data = data.to_frame(index=False)
    if isinstance(data, pd.DataFrame | Mapping):
        return [
            read_column(values, argument)._replace(name=_name(label), label=label)
            for label, values in data.items()
        ]
    if isinstance(data, pd.Series | pd.Index):
        plain = isinstance(data.dtype, np.dtype) and data.dtype.kind not in "mM"
        return [Column(data.to_numpy() if plain else data.array, _name(data.name), argument)]
    if isinstance(data, pd.api.extensions.ExtensionArray):
        return [Column(data, None, argument)]
    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError(f"{argument} is a lazy table. Collect it first.")
    if isinstance(frame, nw.DataFrame):
        return [_narwhals_column(series, argument) for series in frame.iter_columns()]
    if isinstance(frame, nw.Series):
        return [_narwhals_column(frame, argument)]
    return _array_columns(np.asarray(data), argument)


def is_table(data: Any) -> bool:
    """Whether this is a data frame, or a dense array of rows by columns."""
    if isinstance(data, np.ndarray):
        return data.ndim == 2
    return isinstance(data, Columns) or nw.dependencies.is_into_dataframe(data)


def take_rows(data: Any, rows: np.ndarray, argument: str) -> Columns:
    """Some rows of the data, in any order and any number of times."""
    return Columns(c._replace(values=c.values[rows]) for c in read_columns(data, argument))


def read_column(data: Any, argument: str) -> Column:
    """Read data that must hold one value a row."""
    columns = read_columns(data, argument)
    if len(columns) != 1:
        raise ValueError(f"{argument} must be one column, but it has {len(columns)}.")
    return columns[0]


def _name(label: Any) -> str | None:
    return label if isinstance(label, str) and label else None


def _array_columns(data: Any, argument: str) -> list[Column]:
    # As objects, because NumPy would turn [1, "a", nan] into three strings.
    array = np.asarray(data, dtype=None if isinstance(data, np.ndarray) else object)
    if isinstance(data, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(data), np.nan, array.astype(object))
    if array.ndim == 0:
        raise ValueError(f"{argument} must hold one entry a row; got {array.item()!r}.")
    if array.ndim > 2:
        raise ValueError(f"{argument} must have one or two dimensions, but it has {array.ndim}.")
    if array.dtype.kind in "mM":
        return read_columns(pd.DataFrame(array), argument)
    return [Column(values, None, argument) for values in ([array] if array.ndim == 1 else array.T)]


def _narwhals_column(series: Any, argument: str) -> Column:
    values = series.to_numpy()
    if series.dtype in (nw.Categorical, nw.Enum):
        values = pd.Categorical(values)
    elif values.dtype.kind in "mM":
        values = pd.array(values)
    return Column(values, _name(series.name), argument, series.name)


def select_columns(columns: Sequence[Column], wanted: Any, argument: str) -> list[int]:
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


def factorize(column: Column, *, allow_missing: bool = False) -> tuple[np.ndarray, list[Any]]:
    """A code for each row, -1 where it is missing, and the Python value of each code."""
    try:
        codes, uniques = pd.factorize(column.values)
    except TypeError as error:
        raise TypeError(
            f"{column.title}: each argument must be a string or a number ({error})."
        ) from error
    values = [v.item() if isinstance(v, np.generic) else v for v in uniques.tolist()]
    if not column.is_categorical:
        blank = [isinstance(v, str) and v.strip() in MISSING_TEXT for v in values]
        if any(blank):
            kept = ~np.array(blank)
            codes = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[codes]
            values = [value for value, keep in zip(values, kept, strict=True) if keep]
    if not allow_missing and len(codes) and codes.min() < 0:
        raise missing_error(column.title, int(np.count_nonzero(codes < 0)))
    return codes, values


def missing_error(title: str, rows: int) -> ValueError:
    return ValueError(
        f"{title} is missing (None, NaN or blank) in {rows} row{'s' * (rows != 1)}. "
        "Fill in or drop those rows."
    )


def sort_order(values: Sequence[Any]) -> list[int]:
    """Positions of `values` in sorted order, also when their types are mixed."""
    try:
        return sorted(range(len(values)), key=values.__getitem__)
    except TypeError:
        return sorted(range(len(values)), key=lambda position: str(values[position]))


def spelling(value: Any) -> str:
    """A value with case, spacing, Unicode form and number format taken out."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())


def refuse_near_duplicates(column: Column, values: Sequence[Any]) -> None:
    """Refuse "Male" beside " male": they are probably, but not surely, one category."""
    if column.is_categorical:
        return
    by_spelling: dict[str, list[Any]] = {}
    for value in values:
        by_spelling.setdefault(spelling(value), []).append(value)
    clashes = [same for same in by_spelling.values() if len(same) > 1]
    if clashes:
        raise ValueError(
            f"{column.title} has values that differ only in case, spacing or type: "
            f"{listing(clashes)}. Spell them one way, or pass a pandas Categorical if they "
            "really differ."
        )


def refuse_placeholders(column: Column, codes: np.ndarray, values: Sequence[Any]) -> None:
    """Refuse "?" as a group or a class. A Categorical's words are meant, but not its blanks."""
    suspect = {""} if column.is_categorical else PLACEHOLDERS
    for code, value in enumerate(values):
        if isinstance(value, str) and spelling(value) in suspect:
            remedy = "give it a name" if column.is_categorical else "pass a pandas Categorical"
            raise ValueError(
                f"{column.title} is {value!r} in {np.count_nonzero(codes == code):,} rows, which "
                f"looks like a missing value. Fill in or drop those rows, or {remedy} if it is "
                "meant."
            )


def type_name(value: Any) -> str:
    """A value's type in a message."""
    if isinstance(value, str):
        return "text"
    if isinstance(value, bool):
        return "booleans"
    return "numbers" if isinstance(value, Number) else type(value).__name__


def to_floats(column: Column) -> np.ndarray:
    """The column as float64, with NaN where it is missing."""
    values = column.values
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {column.title}.")
    if values.dtype.kind in "mM":
        raise ValueError(f"{column.title} holds dates or durations. Convert them to numbers.")
    try:
        if isinstance(values, np.ndarray) and values.dtype != object:
            return values.astype(np.float64, copy=False)
        return np.where(pd.isna(values), np.nan, np.asarray(values)).astype(np.float64)
    except ValueError as error:
        raise ValueError(f"{column.title} must hold numbers: {error}.") from error


def check_aligned(**arguments: Any) -> None:
    """Rows are matched by position, so refuse what shows that the positions disagree.

    An `X` that is a list or tuple of arrays may be a model's several inputs, or its rows. A method
    that reads it as rows also calls `check_rows`.
    """
    given = {name: data for name, data in arguments.items() if data is not None}
    lengths = {name: n for name, data in given.items() if (n := _length(data)) is not None}
    others = {length for name, length in lengths.items() if name != "X"}
    if others and lengths.get("X") not in others and (rows := _rows_in_each(given.get("X"))):
        # If neither count fits, the larger is the likelier one to show in the message.
        lengths["X"] = rows if rows in others else max(rows, lengths["X"])
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"Found inconsistent numbers of samples (rows): {counts}.")
    indexes = [(k, v.index) for k, v in given.items() if isinstance(v, pd.Series | pd.DataFrame)]
    for position, (name, index) in enumerate(indexes):
        for earlier_name, earlier in indexes[:position]:
            if _is_reordered(index, earlier):
                raise ValueError(
                    f"{earlier_name} and {name} have the same pandas index in different orders. "
                    "Rows are matched by position: align them with .loc, or pass .to_numpy() if "
                    "the positions are right."
                )


def check_rows(X: Any, y: Any) -> None:
    """For a method that reads or splits X, to which a list of arrays can only be a list of rows."""
    if type(X) in (list, tuple) and _length(y) not in (None, len(X)):
        raise ValueError(
            f"Found inconsistent numbers of samples (rows): X has {len(X)}, y has {_length(y)}. "
            "X must be one table here. Only a rule on a prefit model's score and the group takes "
            "a list of several inputs."
        )


def _is_reordered(index: pd.Index, other: pd.Index) -> bool:
    if index.equals(other) or index.nlevels != other.nlevels:
        return False
    return bool(index.isin(other).all() and other.isin(index).all())


def _rows_in_each(inputs: Any) -> int | None:
    """The length that all the arrays in a list or tuple have, if it is one of arrays."""
    if type(inputs) not in (list, tuple) or not any(hasattr(each, "shape") for each in inputs):
        return None
    lengths = set(map(_length, inputs))
    return lengths.pop() if len(lengths) == 1 else None


def _length(data: Any) -> int | None:
    if isinstance(data, Mapping) and not sparse.issparse(data):
        return _length(next(iter(data.values()), None))
    if isinstance(shape := getattr(data, "shape", None), tuple):
        return shape[0] if shape and isinstance(shape[0], int) else None
    return len(data) if hasattr(data, "__len__") and not isinstance(data, str) else None

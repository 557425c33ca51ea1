"""The one conversion of a column from Polars, Arrow or any other library that narwhals reads.

The result is what pandas itself would hold, with the same nulls, declared order and time zone.
"""

from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd

Values: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray


def to_narwhals(data: object) -> Any:
    """A frame or a series as narwhals has it. Any other data is returned as it is."""
    if (arrow := nw.dependencies.get_pyarrow()) is not None:
        if isinstance(data, arrow.Array):
            data = arrow.chunked_array([data])
        elif isinstance(data, arrow.RecordBatch):
            data = arrow.table(data)
    return nw.from_native(data, pass_through=True, allow_series=True)


def from_pandas(series: pd.Series | pd.Index) -> Values:
    dtype = series.dtype
    # Text is read fastest where it is.
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind != "U":
        return from_narwhals(to_narwhals(series.array.__arrow_array__()))
    # Dates, durations and pandas' own types stay in pandas, which keeps their values' types.
    is_plain = isinstance(dtype, np.dtype) and dtype.kind not in "mM"
    return series.to_numpy() if is_plain else series.array


def from_narwhals(series: nw.Series, declared: nw.dtypes.DType | None = None) -> Values:
    """`declared` is the type that it had in a lazy table, which collecting may have lost."""
    dtype = declared if isinstance(declared, nw.Enum) else series.dtype
    if isinstance(dtype, nw.Enum | nw.Categorical):
        return _categorical(series, dtype)
    if (dtype.is_integer() or dtype == nw.Boolean) and series.null_count():
        # NumPy would turn them into floats, in which large integers lose digits.
        values = pd.array(series.fill_null(False if dtype == nw.Boolean else 0).to_numpy())
        values[series.is_null().to_numpy()] = pd.NA
        return values
    values = series.to_numpy()
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return pd.to_datetime(values, utc=True).tz_convert(dtype.time_zone).array
    return pd.array(values) if values.dtype.kind in "mM" else values


def _categorical(series: nw.Series, dtype: nw.Enum | nw.Categorical) -> pd.Categorical:
    order = list(dtype.categories) if isinstance(dtype, nw.Enum) else None
    if not series.implementation.is_pyarrow() or series.dtype != nw.Categorical:
        return pd.Categorical(series.to_numpy(), order, ordered=order is not None)
    # Arrow's own `to_numpy` turns a null in a dictionary into one of the categories.
    encoded = series.to_native()
    if encoded.type.ordered and encoded.num_chunks:
        order = encoded.unify_dictionaries().chunk(0).dictionary.drop_null().to_pylist()
    decoded = from_narwhals(to_narwhals(encoded.cast(encoded.type.value_type)))
    return pd.Categorical(decoded, order, ordered=order is not None)

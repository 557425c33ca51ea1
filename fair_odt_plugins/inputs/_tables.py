"""Opening a user's table, and reading the keys of a group-by on it."""

from collections.abc import Sequence

import narwhals as nw
import numpy as np
import pandas as pd

from ..support import listing
from ._categories import Categories
from ._column_values import factorize, missing_error
from ._columns import Column, Columns, read_column
from ._conversion import from_narwhals

# So many rows are quick to fetch, and enough to tell a continuous column from a group's codes.
_SAMPLE_ROWS = 20_000


def open_table(
    table: object, wanted: Sequence[str | None]
) -> tuple[nw.DataFrame | nw.LazyFrame, nw.Schema]:
    """The table as narwhals has it, and its schema, which has all the `wanted` columns."""
    frame = nw.from_native(table, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise TypeError(
            "table must be a Dask, Polars or pandas data frame, or a DuckDB relation; got "
            f"{type(table).__name__}."
        )
    schema = frame.collect_schema()
    absent = [name for name in wanted if name is not None and name not in schema]
    if absent:
        raise ValueError(f"The table has no column {listing(absent)}. It has {listing(schema)}.")
    if isinstance(frame, nw.DataFrame):
        # A schema does not show the order of an Arrow dictionary, and a group-by loses it.
        for name in filter(None, wanted):
            first = read_column(frame[name].head(1).to_native(), name).values
            if isinstance(first, pd.Categorical) and first.ordered:
                schema = nw.Schema({**schema, name: nw.Enum(first.categories)})
            column = frame[name].to_native()
            if isinstance(first, pd.Categorical) and isinstance(
                getattr(column, "dtype", None), pd.ArrowDtype
            ):
                # pandas 2 drops the nulls of an Arrow dictionary from a group-by.
                categorical = {name: read_column(column, name).values}
                frame = nw.from_native(frame.to_native().assign(**categorical))
    return frame, schema


def refuse_continuous(frame: nw.LazyFrame, numeric: list[str]) -> None:
    """Judge by the first rows, because grouping by a continuous column would exhaust memory."""
    if not numeric:
        return
    sample = frame.select(numeric).head(_SAMPLE_ROWS).drop_nulls().collect()
    if not len(sample):
        return
    for name in numeric:
        column = read_column(sample[name].head(_SAMPLE_ROWS).to_native(), "The table's")
        is_not_nan = column.values == column.values
        known = column._replace(values=column.values[is_not_nan])
        Categories.learn(Columns([known]), "The table's")


def key_column(
    series: nw.Series,
    name: str,
    dtype: nw.dtypes.DType,
    rows: np.ndarray,
    *,
    allow_missing: bool = False,
) -> Column:
    """A column of labels, groups or strata under the name and the type that it had in the table."""
    column = Column(from_narwhals(series, dtype), name, "The table's")
    codes = factorize(column, allow_missing=True)[0]
    n_missing = int(rows[codes < 0].sum())
    if n_missing and not allow_missing:
        raise missing_error(column.title, n_missing)
    return column

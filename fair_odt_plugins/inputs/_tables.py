"""Opening a user's table."""

from collections.abc import Iterable

import narwhals as nw

from ..support import listing


def open_table(
    table: object, wanted: Iterable[str | None]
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
    return frame, schema

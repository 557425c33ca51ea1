"""A rule applied to a DuckDB relation, which stays lazy and keeps its own columns exactly."""

import re
from decimal import Decimal
from typing import Any

import narwhals as nw
import pandas as pd

from ..support import require
from ._batches import BatchPredictor

_DUCKDB_TYPES = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE"}
_NOT_AS_TEXT = re.compile(r"\b(VARIANT|UNION)\b")
_EXACT = re.compile(r"DECIMAL\(\d+, ?\d+\)|U?HUGEINT")


def predict_in_duckdb(table: Any, decide: BatchPredictor) -> Any:
    """DuckDB ignores the case of names, and renames a column whose name is taken.

    So the work is done under names of our own, and the user's are put back at the end.
    """
    duckdb = require("duckdb", "duckdb")
    own = [f"own_{i}" for i in range(len(table.columns))]
    renamed = table.select(", ".join(f"#{i + 1} AS {name}" for i, name in enumerate(own)))
    read = {name: own[table.columns.index(name)] for name in decide.reads or table.columns[:1]}
    if any(_NOT_AS_TEXT.search(str(kind)) for kind in table.types):
        decided = _by_join(renamed, read, decide)
    else:
        decided = _by_batch(renamed, read, decide)
    names = [*table.columns, decide.probability]
    if decide.decision is not None:
        names.append(decide.decision)
    pairs = zip(decided.columns, names, strict=True)
    return decided.select(*(duckdb.ColumnExpression(ours).alias(name) for ours, name in pairs))


def _by_batch(table: Any, read: dict[str, str], decide: BatchPredictor) -> Any:
    """The table and its new columns. `read` says where each column is that the rule reads.

    DuckDB hands batches over as pandas, which would round large integers and decimals. So the
    table's own columns make the trip as text, beside copies of those that the rule reads.
    """
    duckdb = require("duckdb", "duckdb")
    kinds = dict(zip(table.columns, table.types, strict=True))
    exact = [n for n in read if n != decide.score and _EXACT.fullmatch(str(kinds[read[n]]))]
    selected = [f"CAST({own} AS VARCHAR) AS {own}" for own in kinds]
    for name, own in read.items():
        copy = f"CAST({own} AS VARCHAR)" if name in exact else own
        selected.append(f"{copy} AS read_{own}")
    inputs = table.select(", ".join(selected))

    def new_columns(batch: pd.DataFrame) -> dict[str, Any]:
        given = pd.DataFrame({name: batch[f"read_{own}"] for name, own in read.items()})
        for name in exact:
            given[name] = given[name].map(Decimal, na_action="ignore")
        added = decide.columns(nw.from_native(given))
        return {f"new_{i}": values for i, values in enumerate(added.values())}

    def run(batch: pd.DataFrame) -> pd.DataFrame:
        return batch[list(kinds)].astype("string").assign(**new_columns(batch))

    added = new_columns(inputs.limit(0).df())
    types = {name: _DUCKDB_TYPES.get(new.dtype.kind, "VARCHAR") for name, new in added.items()}
    schema = dict.fromkeys(kinds, "VARCHAR") | types
    return inputs.map(run, schema={k: duckdb.sqltype(v) for k, v in schema.items()}).select(
        *(duckdb.ColumnExpression(own).cast(kind).alias(own) for own, kind in kinds.items()),
        *map(duckdb.ColumnExpression, added),
    )


def _by_join(table: Any, read: dict[str, str], decide: BatchPredictor) -> Any:
    """For a table with types that text would change: decide the inputs apart, and join them on."""
    kinds = dict(zip(table.columns, map(str, table.types), strict=True))
    # A column's own collation could take "a" and "A" for one value.
    keys = {own: f'{own} COLLATE "C"' if kinds[own] == "VARCHAR" else own for own in read.values()}
    inputs = table.select(", ".join(f"{key} AS {own}" for own, key in keys.items())).distinct()
    decided = _by_batch(inputs, read, decide).set_alias("decided")
    numbered = table.select("*, row_number() OVER () AS place").set_alias("given")
    same = [f"given.{key} IS NOT DISTINCT FROM decided.{own}" for own, key in keys.items()]
    joined = numbered.join(decided, " AND ".join(same))
    selected = joined.select(f"given.*, decided.* EXCLUDE ({', '.join(keys)})")
    return selected.order("place").select("* EXCLUDE (place)")

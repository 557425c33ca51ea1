"""A rule applied to a DuckDB relation, which stays lazy and keeps its own columns exactly."""

import re
from decimal import Decimal
from typing import TYPE_CHECKING

import narwhals as nw
import numpy as np
import pandas as pd

from ..support import require
from ._batches import BatchPredictor

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation as Relation

# DuckDB's type for each kind of NumPy array. Any other kind is text.
_DUCKDB_TYPES = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE"}

# Types whose values change when they are cast to text and back.
_CHANGED_BY_TEXT = re.compile(r"\b(VARIANT|UNION)\b")

# Types that DuckDB rounds to floats when it hands them to pandas.
_ROUNDED_BY_PANDAS = re.compile(r"DECIMAL\(\d+, ?\d+\)|U?HUGEINT")


def predict_in_duckdb(table: "Relation", predictor: BatchPredictor) -> "Relation":
    """The relation with the predictor's new columns.

    DuckDB ignores the case of names, and renames a column whose name is taken. So the work is done
    under aliases, and the user's names are put back at the end.
    """
    duckdb = require("duckdb", "duckdb")
    aliases = [f"own_{i}" for i in range(len(table.columns))]
    renamed = table.select(", ".join(f"#{i + 1} AS {alias}" for i, alias in enumerate(aliases)))
    inputs = predictor.input_columns or table.columns[:1]
    input_aliases = {name: aliases[table.columns.index(name)] for name in inputs}

    if any(_CHANGED_BY_TEXT.search(str(sql_type)) for sql_type in table.types):
        decided = _by_join(renamed, input_aliases, predictor)
    else:
        decided = _by_batch(renamed, input_aliases, predictor)

    names = [*table.columns, predictor.probability]
    if predictor.decision is not None:
        names.append(predictor.decision)
    pairs = zip(decided.columns, names, strict=True)
    return decided.select(*(duckdb.ColumnExpression(alias).alias(name) for alias, name in pairs))


def _by_batch(
    table: "Relation", input_aliases: dict[str, str], predictor: BatchPredictor
) -> "Relation":
    """The table and its new columns. `input_aliases` locates each column that the rule reads.

    DuckDB hands batches over as pandas, which would round large integers and decimals. So the
    table's own columns make the trip as text, beside copies of those that the rule reads. They are
    packed into one text a row, since each Python string costs time.
    """
    duckdb = require("duckdb", "duckdb")
    types = dict(zip(table.columns, table.types, strict=True))
    decimals = [
        name
        for name, alias in input_aliases.items()
        if name != predictor.score and _ROUNDED_BY_PANDAS.fullmatch(str(types[alias]))
    ]
    texts = ", ".join(f"CAST({alias} AS VARCHAR)" for alias in types)
    selected = [f"CAST(to_json([{texts}]) AS VARCHAR) AS own"]
    for name, alias in input_aliases.items():
        copy = f"CAST({alias} AS VARCHAR)" if name in decimals else alias
        selected.append(f"{copy} AS read_{alias}")
    batches = table.select(", ".join(selected))

    def new_columns(batch: pd.DataFrame) -> dict[str, np.ndarray]:
        given = pd.DataFrame(
            {name: batch[f"read_{alias}"] for name, alias in input_aliases.items()}
        )
        for name in decimals:
            given[name] = given[name].map(Decimal, na_action="ignore")
        added = predictor.new_columns(nw.from_native(given))
        return {f"new_{i}": values for i, values in enumerate(added.values())}

    def run(batch: pd.DataFrame) -> pd.DataFrame:
        return batch[["own"]].assign(**new_columns(batch))

    # An empty batch shows the types of the new columns.
    added = new_columns(batches.limit(0).df())
    schema = {"own": duckdb.sqltype("VARCHAR")}
    for name, values in added.items():
        schema[name] = duckdb.sqltype(_DUCKDB_TYPES.get(values.dtype.kind, "VARCHAR"))
    decided = batches.map(run, schema=schema)
    unpacked = decided.select("""from_json(own, '["VARCHAR"]') AS own, * EXCLUDE (own)""")
    restored = [
        duckdb.SQLExpression(f"own[{place}]").cast(sql_type).alias(alias)
        for place, (alias, sql_type) in enumerate(types.items(), start=1)
    ]
    return unpacked.select(*restored, *map(duckdb.ColumnExpression, added))


def _by_join(
    table: "Relation", input_aliases: dict[str, str], predictor: BatchPredictor
) -> "Relation":
    """For a table with types that text would change: decide the inputs apart, and join them on."""
    types = dict(zip(table.columns, map(str, table.types), strict=True))
    # A column's own collation could take "a" and "A" for one value.
    keys = {
        alias: f'{alias} COLLATE "C"' if types[alias] == "VARCHAR" else alias
        for alias in input_aliases.values()
    }
    inputs = table.select(", ".join(f"{key} AS {alias}" for alias, key in keys.items())).distinct()
    decided = _by_batch(inputs, input_aliases, predictor).set_alias("decided")

    # A join does not keep the order of the rows, so they are numbered first.
    numbered = table.select("*, row_number() OVER () AS place").set_alias("given")
    same = [f"given.{key} IS NOT DISTINCT FROM decided.{alias}" for alias, key in keys.items()]
    joined = numbered.join(decided, " AND ".join(same))
    selected = joined.select(f"given.*, decided.* EXCLUDE ({', '.join(keys)})")
    return selected.order("place").select("* EXCLUDE (place)")

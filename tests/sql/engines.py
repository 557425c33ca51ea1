"""Each engine behind one small interface: store a table, read it back, and run a rule on it."""

import sqlite3
from decimal import Decimal
from typing import ClassVar

import duckdb
import numpy as np
import pandas as pd

TYPE_OF_DTYPE = {"f": "double", "i": "integer", "b": "boolean"}


class Engine:
    dialect: str
    placeholder = "?"
    quote_mark = '"'
    # "text" is the engine's loosest: it ignores case, and accents or trailing spaces if it can.
    types: ClassVar[dict[str, str]] = {
        "double": "DOUBLE PRECISION",
        "single": "REAL",
        "decimal": "DECIMAL(12, 4)",
        "integer": "BIGINT",
        "boolean": "BOOLEAN",
        "bit": "BOOLEAN",
        "date": "DATE",
        "padded": "CHAR(8)",
        "text": "TEXT COLLATE NOCASE",
    }

    def __init__(self, connection):
        self.connection = connection
        self.cursor = connection.cursor()

    def close(self):
        self.connection.close()

    def store(self, table, **types):
        """Make it the table `t`, and give it back as the driver reads it."""
        columns = ["place BIGINT"]
        for name, values in table.items():
            kind = types.get(name) or TYPE_OF_DTYPE.get(values.dtype.kind, "text")
            columns.append(f"{self.quote(name)} {self.types[kind]}")
        self.cursor.execute("DROP TABLE IF EXISTS t")
        self.cursor.execute(f"CREATE TABLE t ({', '.join(columns)})")
        rows = table.astype(object).to_numpy()
        values = [v for place, row in enumerate(rows) for v in (place, *map(self.cell, row))]
        one_row = f"({', '.join([self.placeholder] * len(columns))})"
        self.cursor.execute(f"INSERT INTO t VALUES {', '.join([one_row] * len(rows))}", values)
        stored = self.select(", ".join(map(self.quote, table.columns)))
        return pd.DataFrame(stored, columns=table.columns)

    def decide(self, rule, **options):
        return [row[0] for row in self.select(rule.to_sql(self.dialect, **options))]

    def select(self, expression):
        self.cursor.execute(f"SELECT {expression} FROM t ORDER BY place")
        return list(self.cursor.fetchall())

    def quote(self, name):
        mark = self.quote_mark
        return mark + name.replace(mark, 2 * mark) + mark

    def cell(self, value):
        if pd.isna(value):
            return None
        return value.item() if isinstance(value, np.generic) else value


class SQLite(Engine):
    dialect = "sqlite"

    def __init__(self):
        super().__init__(sqlite3.connect(":memory:"))

    def cell(self, value):
        value = super().cell(value)
        return value if isinstance(value, int | float | None) else str(value)

    def store(self, table, **types):
        dates = {name: table[name] for name, kind in types.items() if kind == "date"}
        return super().store(table, **types).assign(**dates)  # It returns them as text.


class SQLiteFromCSV(SQLite):
    """As after `.import --csv`: every column is text, and a missing value is empty."""

    types = dict.fromkeys(Engine.types, "TEXT")

    def cell(self, value):
        return "" if pd.isna(value) else str(value)

    def store(self, table, **types):
        super().store(table, **types)
        return table


class DuckDB(Engine):
    dialect = "duckdb"

    def __init__(self):
        super().__init__(duckdb.connect(config={"threads": 1}))

    def cell(self, value):
        # As text, which it casts to the column's type. One list of mixed numbers would be rounded.
        value = super().cell(value)
        return str(value) if isinstance(value, float | Decimal) else value


class Postgres(Engine):
    dialect = "postgres"
    placeholder = "%s"
    types = Engine.types | {"text": "TEXT COLLATE loose"}

    def __init__(self, connection):
        super().__init__(connection)
        self.cursor.execute(
            "CREATE COLLATION loose "
            "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )


class MySQL(Engine):
    dialect = "mysql"
    placeholder = "%s"
    quote_mark = "`"
    types = Engine.types | {
        "single": "FLOAT",
        "bit": "BIT(1)",
        "text": "TEXT COLLATE utf8mb4_general_ci",
    }


EMBEDDED = {"sqlite": SQLite, "sqlite_from_csv": SQLiteFromCSV, "duckdb": DuckDB}

"""How each SQL engine is made to read a column as `predict` reads it.

Left alone, engines convert and compare in their own ways. So a rule never compares a bare column:
it compares the column read as a double, or as text that is matched letter for letter.
"""

import datetime
import sys
from collections.abc import Callable, Iterable
from decimal import Decimal
from math import isfinite

import sqlglot
from sqlglot import exp

from ..inputs import MISSING_TEXT
from ..support import EXACT_INTEGER_LIMIT

# What `str.strip` removes. Unicode has no white space above the ideographic space, U+3000.
_SPACES = [code for code in range(0x3001) if chr(code).isspace()]


def _blank_pattern(escape: str) -> str:
    """A regular expression for text that counts as missing. `escape` spells a code point."""
    spaces = "".join(escape.format(code) for code in _SPACES)
    words = "|".join(sorted(MISSING_TEXT - {""}))
    return f"^[{spaces}]*({words})?[{spaces}]*$"


def _spaces(function: str, separator: str) -> str:
    """All the white space as one SQL string, built by a `function` of each code point."""
    return separator.join(f"{function}({code})" for code in _SPACES)


class Dialect:
    """Standard SQL, with SQLGlot's quoting and type names. Subclasses hold what an engine changes.

    A method's `column` is a quoted name, and each method returns SQL.
    """

    # Whether "Age" and "age" name one column, even in quotes.
    ignores_case_of_names = True
    # Whether the engine turns "abc" into 0 or NULL, where others raise an error.
    reads_any_text_as_number = False
    has_booleans = True

    def __init__(self, sqlglot_dialect: sqlglot.Dialect) -> None:
        self._sqlglot = sqlglot_dialect

    def quote(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self._sqlglot)

    def literal(self, value: object) -> str:
        if isinstance(value, str):
            return self.string(value)
        if isinstance(value, float) and isfinite(value):
            return self.double(value)
        if isinstance(value, bool) and not self.has_booleans:
            return str(int(value))
        if isinstance(value, Decimal):
            return str(value)
        if isinstance(value, int | datetime.date):
            return exp.convert(value).sql(self._sqlglot)
        raise ValueError(
            f"SQL has no way to write {value!r}. Convert such labels, groups or categories to "
            "text, and fit again."
        )

    def string(self, text: str) -> str:
        return exp.Literal.string(text).sql(self._sqlglot)

    def double(self, value: float) -> str:
        """With an exponent, so that it is read as a double and not as a decimal."""
        text = repr(float(value))
        return text if "e" in text else f"{text}e0"

    def as_text(self, column: str) -> str:
        return self.cast(column, "text")

    def as_number(self, column: str) -> str:
        """A double, which is 1 or 0 for a boolean, and NULL for NaN."""
        return (
            f"CASE LOWER({self.as_text(column)}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 "
            f"WHEN 'nan' THEN NULL ELSE {self._as_double(column)} END"
        )

    def is_no_number(self, column: str) -> str:
        return f"{self.as_number(column)} IS NULL"

    def at_most(self, column: str, threshold: float) -> str:
        return f"{self.as_number(column)} <= {self.double(threshold)}"

    def in_any(self, columns: list[str], test: Callable[[str], str]) -> list[str]:
        """Tests of which one holds if the `test` does for any of the columns."""
        return [test(column) for column in columns]

    def as_flag(self, column: str) -> str:
        """What is compared with 0 and 1, for a column that may well hold booleans."""
        return self.as_number(column)

    def is_infinite(self, number: str) -> str:
        return f"ABS({number}) > {self.double(sys.float_info.max)}"

    def is_among(self, column: str, texts: Iterable[str]) -> str:
        """Whether it is one of the texts, with the same case, accents and spaces."""
        return one_of(self.as_text(column), map(self.string, texts))

    def is_blank(self, column: str) -> str:
        """Whether it is text that counts as missing."""
        return self.is_among(self._trimmed(column), sorted(MISSING_TEXT))

    def _trimmed(self, column: str) -> str:
        spaces = exp.Literal.string("".join(map(chr, _SPACES)))
        # Plain spaces go first, for an engine that trims the others only as one whole string.
        text = exp.Trim(this=exp.var(self.as_text(column)))
        return exp.Trim(this=text, expression=spaces).sql(self._sqlglot)

    def _as_double(self, column: str) -> str:
        return self.cast(column, "double")

    def natural_log(self, number: str) -> str:
        return exp.Ln(this=exp.var(number)).sql(self._sqlglot)

    def cast(self, column: str, type_name: str) -> str:
        return exp.cast(exp.var(column), type_name).sql(self._sqlglot)


def one_of(value: str, literals: Iterable[str]) -> str:
    """SQL's IN."""
    return f"{value} IN ({', '.join(literals)})"


class DuckDB(Dialect):
    def as_text(self, column: str) -> str:
        return f'CAST({column} AS TEXT) COLLATE "C"'

    def as_number(self, column: str) -> str:
        return f"NULLIF(CAST({column} AS DOUBLE), 'NaN')"

    def is_blank(self, column: str) -> str:
        pattern = self.string(_blank_pattern(r"\x{{{:x}}}"))
        return f"REGEXP_MATCHES({self.as_text(column)}, {pattern})"


class SQLite(Dialect):
    reads_any_text_as_number = True

    # A CSV file spells booleans out. Each is at the place of its value.
    _BOOLEANS = ("'false'", "'true'")

    def quote(self, name: str) -> str:
        # SQLite takes a double-quoted name that it cannot find for text. Backticks are an error.
        return exp.to_identifier(name, quoted=True).sql("mysql")

    def as_text(self, column: str) -> str:
        return f"CAST({column} AS TEXT) COLLATE BINARY"

    def as_number(self, column: str) -> str:
        # Text equals its own cast only if all of it is a numeral.
        return (
            f"CASE WHEN {column} = CAST({column} AS NUMERIC) THEN CAST({column} AS REAL) "
            f"WHEN LOWER({column}) = 'true' THEN 1 WHEN LOWER({column}) = 'false' THEN 0 END"
        )

    def is_no_number(self, column: str) -> str:
        is_boolean = one_of(f"LOWER({column})", self._BOOLEANS)
        return f"{column} <> CAST({column} AS NUMERIC) AND NOT {is_boolean}"

    def at_most(self, column: str, threshold: float) -> str:
        """Beside a cast, a numeral is read as a number, and other text is above every number."""
        if abs(threshold) >= EXACT_INTEGER_LIMIT:
            # An integer would be compared with digits that `predict` rounds away.
            return super().at_most(column, threshold)
        test = f"{column} <= CAST({self.double(threshold)} AS REAL)"
        passing = [text for value, text in enumerate(self._BOOLEANS) if value <= threshold]
        return f"({test} OR {one_of(f'LOWER({column})', passing)})" if passing else test

    def in_any(self, columns: list[str], test: Callable[[str], str]) -> list[str]:
        """Any values fit in one column here, so the test is written once."""
        # The plus sign keeps the first column's type from converting the others' values.
        values = ", ".join(f"(+{column})" for column in columns)
        query = f"WITH given(v) AS (VALUES {values}) SELECT 1 FROM given WHERE {test('v')}"
        return [f"EXISTS ({query})"] if columns else []

    def _trimmed(self, column: str) -> str:
        return f"TRIM({column}, CHAR({', '.join(map(str, _SPACES))}))"


class Postgres(Dialect):
    ignores_case_of_names = False

    def as_text(self, column: str) -> str:
        return f'CAST({column} AS TEXT) COLLATE "C"'

    def as_number(self, column: str) -> str:
        # Through text, as a driver reads it: a direct cast makes a REAL 0.7 into 0.699999988.
        numeral = f"REPLACE(REPLACE({self.as_text(column)}, 'true', '1'), 'false', '0')"
        return f"NULLIF(CAST({numeral} AS DOUBLE PRECISION), 'NaN')"

    def is_among(self, column: str, texts: Iterable[str]) -> str:
        texts = list(texts)
        if any(text.endswith(" ") for text in texts):
            # A driver returns the padding of a CHAR(n) column. CONCAT keeps it, and a cast doesn't.
            column = f"NULLIF(CONCAT({column}), '')"
        return super().is_among(column, texts)

    def is_blank(self, column: str) -> str:
        pattern = self.string(_blank_pattern(r"\u{:04x}"))
        return f"{self.as_text(column)} ~ {pattern}"


class MySQL(Dialect):
    """MariaDB too."""

    reads_any_text_as_number = True
    _NUMERAL = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"

    def string(self, text: str) -> str:
        if "\\" in text or not text.isprintable():
            # What a backslash means depends on the session's sql_mode.
            return f"_utf8mb4 X'{text.encode().hex()}'"
        return super().string(text)

    def as_text(self, column: str) -> str:
        return f"CONVERT({column} USING utf8mb4) COLLATE utf8mb4_bin"

    def as_number(self, column: str) -> str:
        # Through text, as a driver reads it: a FLOAT 0.7 would otherwise be 0.699999988.
        # The two bytes are the values of a BIT(1) column.
        text = self.as_text(column)
        return (
            f"CASE WHEN {text} REGEXP '{self._NUMERAL}' THEN CONCAT({column}) + 0e0 "
            f"WHEN CAST({column} AS BINARY) IN (X'00', X'01') THEN ASCII({column}) END"
        )

    def is_among(self, column: str, texts: Iterable[str]) -> str:
        # As bytes, because even utf8mb4_bin ignores trailing spaces.
        literals = []
        for text in texts:
            literal = self.string(text)
            literals.append(literal if text.isascii() else self._utf8(literal))
        return one_of(self._utf8(column), literals)

    def is_blank(self, column: str) -> str:
        pattern = self.string(_blank_pattern("{:c}"))
        return f"{self.as_text(column)} REGEXP {pattern}"

    def _utf8(self, value: str) -> str:
        return f"CAST(CONVERT({value} USING utf8mb4) AS BINARY)"


class Spark(Dialect):
    """Hive too. They replace ``${name}`` with a variable before parsing, even inside quotes."""

    reads_any_text_as_number = True  # Unless ANSI mode is on.

    def quote(self, name: str) -> str:
        if "${" in name:
            raise ValueError(
                f"The engine would take part of the name {name!r} for a variable. Rename the "
                "table's column, and give its new name with columns=."
            )
        return super().quote(name)

    def string(self, text: str) -> str:
        return super().string(text).replace("$", r"\u0024")

    def as_number(self, column: str) -> str:
        return f"NULLIF(CAST({column} AS DOUBLE), CAST('NaN' AS DOUBLE))"

    def is_blank(self, column: str) -> str:
        pattern = self.string(_blank_pattern(r"\x{{{:x}}}"))
        return f"{self.as_text(column)} RLIKE {pattern}"


class TSQL(Dialect):
    has_booleans = False

    def string(self, text: str) -> str:
        # Without the N, letters outside the database's code page become question marks.
        return f"N{super().string(text)}"

    def as_text(self, column: str) -> str:
        return f"CAST({column} AS NVARCHAR(MAX))"

    def as_number(self, column: str) -> str:
        # A cast makes blank text into 0. There is no NaN.
        return f"CASE WHEN LEN({column}) > 0 THEN CAST({column} AS FLOAT) END"

    def is_among(self, column: str, texts: Iterable[str]) -> str:
        # As bytes, because every collation ignores trailing spaces.
        literals = [f"CAST({self.string(text)} AS VARBINARY(MAX))" for text in texts]
        return one_of(f"CAST({self.as_text(column)} AS VARBINARY(MAX))", literals)

    def _trimmed(self, column: str) -> str:
        text = f"{self.as_text(column)} COLLATE Latin1_General_BIN2"
        return f"TRIM({_spaces('NCHAR', ' + ')} FROM {text})"


class Oracle(Dialect):
    ignores_case_of_names = False
    has_booleans = False
    # The sizes that a NUMBER can have. Any other literal must be marked as a BINARY_DOUBLE.
    _LEAST_NUMBER = 1e-130
    _NUMBER_LIMIT = 1e126

    def double(self, value: float) -> str:
        is_number = value == 0 or self._LEAST_NUMBER <= abs(value) < self._NUMBER_LIMIT
        return super().double(value) if is_number else f"{super().double(value)}d"

    def as_text(self, column: str) -> str:
        return f"TO_NCHAR({column})"

    def as_number(self, column: str) -> str:
        return f"NULLIF(CAST({column} AS BINARY_DOUBLE), BINARY_DOUBLE_NAN)"

    def is_infinite(self, number: str) -> str:
        return f"ABS({number}) = BINARY_DOUBLE_INFINITY"

    def is_blank(self, column: str) -> str:
        # Empty text is NULL in Oracle, so a blank is trimmed to NULL.
        spaces = _spaces("NCHR", " || ")
        trimmed = f"LTRIM(RTRIM({self.as_text(column)}, {spaces}), {spaces})"
        words = map(self.string, sorted(MISSING_TEXT - {""}))
        return f"({trimmed} IS NULL OR {one_of(trimmed, words)})"


class Redshift(Dialect):
    """It casts a boolean to nothing but an integer."""

    def as_number(self, column: str) -> str:
        return f"NULLIF(CAST({column} AS DOUBLE PRECISION), 'NaN')"

    def as_flag(self, column: str) -> str:
        return column

    def is_among(self, column: str, texts: Iterable[str]) -> str:
        # With a mark at the end, because trailing spaces are ignored.
        marked = [self.string(f"{text}|") for text in texts]
        return one_of(f"({self.as_text(column)} || '|')", marked)


class BigQuery(Dialect):
    def _as_double(self, column: str) -> str:
        # A direct cast does not compile for a boolean, even in a branch that is never taken.
        return super()._as_double(self.as_text(column))


class Snowflake(Dialect):
    ignores_case_of_names = False

    def _as_double(self, column: str) -> str:
        # As in BigQuery, but not through text, to which Snowflake rounds a double.
        return super()._as_double(f"TO_VARIANT({column})")


_DIALECTS: dict[str, type[Dialect]] = {
    "bigquery": BigQuery,
    "databricks": Spark,
    "duckdb": DuckDB,
    "fabric": TSQL,
    "hive": Spark,
    "mysql": MySQL,
    "oracle": Oracle,
    "postgres": Postgres,
    "redshift": Redshift,
    "snowflake": Snowflake,
    "spark": Spark,
    "spark2": Spark,
    "sqlite": SQLite,
    "tsql": TSQL,
}


def find_dialect(name: str) -> Dialect:
    """The dialect that SQLGlot knows by this name."""
    known = sqlglot.Dialect.get_or_raise("mysql" if name == "mariadb" else name)
    return _DIALECTS.get(type(known).__name__.lower(), Dialect)(known)

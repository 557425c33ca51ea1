"""Clauses as one SQL expression. SQLGlot quotes every name and value."""

import datetime
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from sqlglot import exp

from ..inputs import MISSING_TEXT
from ._clauses import Clause, Condition


def write_sql(
    clauses: Sequence[Clause], classes: Sequence[Any], names: Mapping[str, str], dialect: str
) -> str:
    writer, branches = _Writer(names, dialect), []
    for clause in clauses:
        tests = [writer.test(condition) for condition in clause.conditions]
        if clause.scores is not None:
            # Finite ends keep an infinite score out, and a NaN, which some engines sort last.
            low, high = np.clip(clause.scores, -sys.float_info.max, sys.float_info.max)
            tests += [
                writer.column("score") >= _number(low),
                writer.column("score") < _number(high),
            ]
        decision = _literal(classes[clause.decision])
        if not tests:
            return decision.sql(dialect)
        branches.append(exp.If(this=exp.and_(*tests, copy=False), true=decision))
    return exp.Case(ifs=branches).sql(dialect, copy=False, pretty=True)


class _Writer:
    def __init__(self, names: Mapping[str, str], dialect: str) -> None:
        self.names, self.dialect = names, dialect

    def column(self, name: str) -> Any:
        quoted = exp.to_identifier(self.names.get(name, name), quoted=True)
        # SQLite takes a double-quoted name that it cannot find for text. Backticks are an error.
        return exp.var(quoted.sql("mysql")) if self.dialect == "sqlite" else exp.column(quoted)

    def test(self, condition: Condition) -> Any:
        column, parts = self.column(condition.column), []
        if condition.kind == "binary":
            return exp.cast(column, "int").eq(int(condition.among == (True,)))
        if condition.among is not None:
            return column.isin(*map(_literal, condition.among))
        if condition.above > -np.inf:
            parts.append(column > _number(_edge(condition.above, condition.kind)))
        if condition.at_most < np.inf:
            parts.append(column <= _number(_edge(condition.at_most, condition.kind)))
        if condition.besides:
            parts.append(column.isin(*map(_literal, condition.besides)).not_())
        blanks = ["nan", "-nan", "NaN"] if condition.is_numeric else sorted(MISSING_TEXT)
        text = exp.cast(column, "text")
        missing = column.is_(exp.null()).or_(exp.Trim(this=text).isin(*blanks))
        if not condition.if_present:
            return missing if condition.if_missing else exp.false()
        if condition.if_missing:
            return exp.or_(exp.and_(*parts), missing) if parts else exp.true()
        return exp.and_(*parts, *([] if condition.at_most < np.inf else [missing.not_()]))


def _edge(threshold: float, kind: str) -> float:
    """The largest number that is at most `threshold`, once it is rounded as its column is."""
    if kind != "float32":
        return threshold
    below = np.float32(threshold)
    below = below if float(below) <= threshold else np.nextafter(below, np.float32(-np.inf))
    middle = float(below) / 2 + float(np.nextafter(below, np.float32(np.inf))) / 2
    return middle if np.float32(middle) == below else float(np.nextafter(middle, -np.inf))


def _number(value: float) -> Any:
    """With an exponent, so that it is read as a double and not as a decimal."""
    text = repr(abs(float(value)))
    size = exp.Literal(this=text if "e" in text else f"{text}e0", is_string=False)
    return exp.Neg(this=size) if value < 0 else size


def _literal(value: Any) -> Any:
    if isinstance(value, float) and np.isfinite(value):
        return _number(value)
    if isinstance(value, Decimal):
        return exp.Literal.number(value)
    if isinstance(value, str | int | datetime.date):
        return exp.convert(value)
    raise ValueError(
        f"SQL has no way to write {value!r}. Convert such labels, groups or categories to text, "
        f"and fit again."
    )

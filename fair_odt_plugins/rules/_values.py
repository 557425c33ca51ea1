"""Labels, group values and thresholds in JSON, each keeping its type."""

import datetime
import math
from collections.abc import Callable, Iterable
from decimal import Decimal
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from ..problem import Rate

# A type that JSON lacks is written as {tag: text}. Subclasses come before their parents.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "timestamp": (pd.Timestamp, pd.Timestamp.isoformat, pd.Timestamp),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
}


def write_value(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) in (bool, int, str, NoneType) or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, pd.Interval):
        return {"interval": [write_value(value.left), write_value(value.right), value.closed]}
    if isinstance(value, Rate):
        parts = value.name, list(value.numerator), list(value.denominator), value.description
        return {"rate": list(parts)}
    if isinstance(value, tuple):
        return {"tuple": [write_value(item) for item in value]}
    for tag, (kind, write, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    raise ValueError(
        f"{value!r} is a {type(value).__name__}, which a rule file cannot hold. Convert such "
        "labels, groups or categories to text, and fit again."
    )


def write_values(values: Iterable[Any]) -> list[Any]:
    return [write_value(value) for value in values]


def read_value(stored: Any) -> Any:
    try:
        value = _read(stored)
        hash(value)
    except (TypeError, KeyError, ArithmeticError, RecursionError) as error:
        raise ValueError("not a valid label, group or threshold") from error
    if value != value:
        raise ValueError("a missing value is not a valid label, group or threshold")
    return value


def _read(stored: Any) -> Any:
    if isinstance(stored, bool | int | float | str):
        return stored
    ((tag, content),) = dict.items(stored)
    if tag == "interval":
        left, right, closed = content
        return pd.Interval(read_value(left), read_value(right), closed)
    if tag == "rate":
        name, numerator, denominator, description = content
        return Rate(name, numerator, denominator, str(description))
    if tag == "tuple":
        return tuple(map(read_value, content))
    return _AS_TEXT[tag][2](str(content))

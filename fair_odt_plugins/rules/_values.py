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
from ..support import Label

# A type that JSON lacks is written as {tag: text}. Each tag has the type, its writer and its
# reader. Subclasses come before their parents.
_AS_TEXT: dict[str, tuple[type, Callable[..., str], Callable[[str], Label]]] = {
    "float": (float, repr, float),
    "timestamp": (pd.Timestamp, pd.Timestamp.isoformat, pd.Timestamp),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
}


def write_value(value: object) -> object:
    """JSON data from which `read_value` gives back an equal value of the same type."""
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in (bool, int, str, NoneType):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, pd.Interval):
        return {"interval": [write_value(value.left), write_value(value.right), value.closed]}
    if isinstance(value, Rate):
        parts = [value.name, list(value.numerator), list(value.denominator), value.description]
        return {"rate": parts}
    if isinstance(value, tuple):
        return {"tuple": [write_value(item) for item in value]}
    for tag, (kind, write, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    raise ValueError(
        f"{value!r} is a {type(value).__name__}, which a rule file cannot hold. Convert such "
        "labels, groups or categories to text, and fit again."
    )


def write_values(values: Iterable[object]) -> list[object]:
    return [write_value(value) for value in values]


def read_value(stored: object) -> Label:
    """The value that `write_value` wrote. It must be hashable, and not missing."""
    try:
        value = _read(stored)
        hash(value)
    except (TypeError, KeyError, ArithmeticError, RecursionError) as error:
        raise ValueError("not a valid label, group or threshold") from error
    # NaN and NaT differ from themselves.
    if value != value:
        raise ValueError("a missing value is not a valid label, group or threshold")
    return value


def _read(stored: Any) -> Label:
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
    _, _, read = _AS_TEXT[tag]
    return read(str(content))

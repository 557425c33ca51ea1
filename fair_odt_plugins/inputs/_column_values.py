"""A column's values as codes or as numbers, with the checks for misspelt and missing ones."""

import unicodedata
from collections.abc import Container, Sequence
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from ..support import Label, listing
from ._columns import Column

# What a missing value becomes in a blank spreadsheet cell, or after `astype(str)`.
MISSING_TEXT = frozenset({"", "nan", "<NA>"})

# What people and exports write for a missing value. Unlike the above, any could be meant.
PLACEHOLDERS = frozenset(
    {"?", "??", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}
)

_SETTINGS_FOR_MISSING = {
    "sensitive_features": "missing_groups",
    "GroupShares": "missing_groups",
    "y": "missing_labels",
    "y_true": "missing_labels",
}


def factorize(
    column: Column, *, allow_missing: bool = False, kept: Container[Label] = ()
) -> tuple[np.ndarray, list[Label]]:
    """A code for each row, -1 where it is missing, and the Python value of each code.

    Blank text is missing, unless it is among the values that are `kept`.
    """
    try:
        codes, uniques = pd.factorize(column.values)
    except TypeError as error:
        raise TypeError(
            f"{column.title}: each argument must be a string or a number ({error})."
        ) from error
    values = [v.item() if isinstance(v, np.generic) else v for v in uniques.tolist()]
    is_missing = [value in column.unknown or _is_blank(value, kept) for value in values]
    codes, values = drop_values(codes, values, is_missing)
    if not allow_missing and len(codes) and codes.min() < 0:
        raise missing_error(column.title, int(np.count_nonzero(codes < 0)))
    return codes, values


def rows_by_code(codes: np.ndarray, n_codes: int) -> list[np.ndarray]:
    """The positions of the rows that have each code, in their order. All are below `n_codes`."""
    # NumPy sorts small integers by radix, in linear time.
    order = np.argsort(codes.astype(np.min_scalar_type(n_codes)), kind="stable")
    return np.split(order, np.bincount(codes, minlength=n_codes).cumsum()[:-1])


def _is_blank(value: Label, kept: Container[Label]) -> bool:
    return isinstance(value, str) and value.strip() in MISSING_TEXT and value not in kept


def drop_values(
    codes: np.ndarray, values: list[Label], is_dropped: Sequence[bool]
) -> tuple[np.ndarray, list[Label]]:
    """The same coding, with the code -1 for the rows that have some of the values."""
    if not any(is_dropped):
        return codes, values
    kept = np.flatnonzero(np.logical_not(is_dropped))
    # The entry at the end is for the old code -1.
    new_code = np.full(len(values) + 1, -1)
    new_code[kept] = np.arange(len(kept))
    return new_code[codes], [values[code] for code in kept]


def missing_error(title: str, rows: int) -> ValueError:
    """The error for an argument, or a column of one, that lacks a value in so many rows."""
    noun = "row" if rows == 1 else "rows"
    remedy = "Fill in or drop those rows."
    if setting := _SETTINGS_FOR_MISSING.get(title.partition(" ")[0]):
        remedy += f' Or pass {setting}="ignore", where that is offered.'
    return ValueError(f"{title} is missing (None, NaN or blank) in {rows} {noun}. {remedy}")


def sort_order(values: Sequence[Any]) -> list[int]:
    """Positions of `values` in sorted order. Values that cannot be compared are sorted as text."""
    try:
        return sorted(range(len(values)), key=values.__getitem__)
    except TypeError:
        return sorted(range(len(values)), key=lambda position: str(values[position]))


def spelling(value: object) -> str:
    """A value with case, spacing, Unicode form and number format taken out."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())


def refuse_near_duplicates(column: Column, values: Sequence[Label]) -> None:
    """Refuse "Male" beside " male": they are probably, but not surely, one category."""
    if column.is_categorical:
        return
    by_spelling: dict[str, list[Label]] = {}
    for value in values:
        by_spelling.setdefault(spelling(value), []).append(value)
    clashes = [same for same in by_spelling.values() if len(same) > 1]
    if clashes:
        raise ValueError(
            f"{column.title} has values that differ only in case, spacing or type: "
            f"{listing(clashes)}. Spell them one way, or pass a pandas Categorical if they "
            "really differ."
        )


def type_name(value: object) -> str:
    """A value's type in a message."""
    if isinstance(value, str):
        return "text"
    if isinstance(value, bool):
        return "booleans"
    return "numbers" if isinstance(value, Number) else type(value).__name__


def to_floats(column: Column) -> np.ndarray:
    """The column as float64, with NaN where it is missing."""
    values = column.values
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {column.title}.")
    if values.dtype.kind in "mM":
        raise ValueError(f"{column.title} holds dates or durations. Convert them to numbers.")
    try:
        if isinstance(values, np.ndarray) and values.dtype != object:
            return values.astype(np.float64, copy=False)
        return np.where(pd.isna(values), np.nan, np.asarray(values)).astype(np.float64)
    except ValueError as error:
        raise ValueError(f"{column.title} must hold numbers: {error}.") from error

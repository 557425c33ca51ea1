"""The columns of X as the booleans and numbers that tests are put to."""

from collections.abc import Sequence

import numpy as np

from ..inputs import Column, factorize, read_columns, spelling, type_name
from ..support import Label, MatrixLike, listing

UNSEEN = -1
"""In a column of categories, the position of a value that was not seen in fit."""


def read_table(X: MatrixLike) -> list[Column]:
    """The columns of a two-dimensional X."""
    columns = read_columns(X, "X")
    if _has_one_dimension(X):
        raise ValueError("X must have two dimensions, rows by columns. Reshape your data.")
    if not columns:
        shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    return columns


def _has_one_dimension(X: MatrixLike) -> bool:
    if type(X) in (list, tuple):
        return not X or np.asarray(X[0]).ndim == 0
    return len(getattr(X, "shape", ())) == 1


def as_binary(column: Column) -> np.ndarray | None:
    """The column as booleans, or None unless it holds only 0 and 1."""
    values = column.values
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        ones = values == 1
        return ones if np.count_nonzero(ones) == np.count_nonzero(values) else None
    codes, distinct = factorize(column, allow_missing=True)
    has_missing = (codes < 0).any()
    if has_missing or any(value not in (0, 1) for value in distinct):
        return None
    return np.array(distinct, dtype=bool)[codes]


def read_binary(column: Column) -> np.ndarray:
    """The column as booleans. Any value but 0 and 1 is an error."""
    values = as_binary(column)
    if values is not None:
        return values
    _, distinct = factorize(column, allow_missing=True)
    others = [value for value in distinct if value not in (0, 1)]
    found = "missing values (NaN)"
    if others:
        found = f"{listing(others, most=3)} ({type_name(others[0])})"
    raise ValueError(
        f"{column.title} must be binary (0 or 1, as numbers or booleans), but it holds "
        f"{found}. Turn raw columns into binary ones with fair_odt_plugins.Binarizer."
    )


def read_categories(column: Column, categories: Sequence[Label]) -> np.ndarray:
    """Each value's position among the categories, or `UNSEEN`, or NaN if it is missing."""
    position = {category: i for i, category in enumerate(categories)}
    # A stored rule may have a blank among its categories.
    codes, values = factorize(column, allow_missing=True, kept=position)
    if unseen := [value for value in values if value not in position]:
        _refuse_misread(column, categories, unseen)
    positions = [position.get(value, UNSEEN) for value in values]
    # A missing value has the code -1, and so takes the last entry.
    return np.array([*positions, np.nan])[codes]


def _refuse_misread(column: Column, categories: Sequence[Label], unseen: list[Label]) -> None:
    """An unseen value may be a known one that a file has turned into another type or spelling."""
    by_type = {type_name(category): category for category in categories}
    by_spelling = {spelling(category).lstrip("0"): category for category in categories}
    for value in unseen:
        if by_type and type_name(value) not in by_type:
            kind, example = by_type.popitem()
            raise ValueError(
                f"{column.title} holds {type_name(value)} such as {value!r}, but held {kind} such "
                f"as {example!r} in fit. Read it with the type that it had then."
            )
        known = by_spelling.get(spelling(value).lstrip("0"))
        if known is not None:
            raise ValueError(
                f"{column.title} holds {value!r}, which was {known!r} in fit. Spell it as it was "
                "then."
            )

"""Checks that the arguments of a call describe the same rows in the same order."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from scipy import sparse


def check_aligned(**arguments: Any) -> None:
    """Rows are matched by position, so refuse what shows that the positions disagree.

    An `X` that is a list or tuple of arrays may be a model's several inputs, or its rows. A method
    that reads it as rows also calls `check_rows`.
    """
    given = {name: data for name, data in arguments.items() if data is not None}
    lengths = {name: n for name, data in given.items() if (n := _length(data)) is not None}
    others = {length for name, length in lengths.items() if name != "X"}
    if others and lengths.get("X") not in others and (rows := _rows_in_each(given.get("X"))):
        # If neither count fits, the larger is the likelier one to show in the message.
        lengths["X"] = rows if rows in others else max(rows, lengths["X"])
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"Found inconsistent numbers of samples (rows): {counts}.")
    indexes = [(k, v.index) for k, v in given.items() if isinstance(v, pd.Series | pd.DataFrame)]
    for position, (name, index) in enumerate(indexes):
        for earlier_name, earlier in indexes[:position]:
            if _is_reordered(index, earlier):
                raise ValueError(
                    f"{earlier_name} and {name} have the same pandas index in different orders. "
                    "Rows are matched by position: align them with .loc, or pass .to_numpy() if "
                    "the positions are right."
                )


def check_rows(X: Any, y: Any) -> None:
    """For a method that reads or splits X, to which a list of arrays can only be a list of rows."""
    if type(X) in (list, tuple) and _length(y) not in (None, len(X)):
        raise ValueError(
            f"Found inconsistent numbers of samples (rows): X has {len(X)}, y has {_length(y)}. "
            "X must be one table here. Only a rule on a prefit model's score and the group takes "
            "a list of several inputs."
        )


def _is_reordered(index: pd.Index, other: pd.Index) -> bool:
    if index.equals(other) or index.nlevels != other.nlevels:
        return False
    return bool(index.isin(other).all() and other.isin(index).all())


def _rows_in_each(inputs: Any) -> int | None:
    """The length that all the arrays in a list or tuple have, if it is one of arrays."""
    if type(inputs) not in (list, tuple) or not any(hasattr(each, "shape") for each in inputs):
        return None
    lengths = set(map(_length, inputs))
    return lengths.pop() if len(lengths) == 1 else None


def _length(data: Any) -> int | None:
    if isinstance(data, Mapping) and not sparse.issparse(data):
        return _length(next(iter(data.values()), None))
    if isinstance(shape := getattr(data, "shape", None), tuple):
        return shape[0] if shape and isinstance(shape[0], int) else None
    return len(data) if hasattr(data, "__len__") and not isinstance(data, str) else None

"""Checks that the arguments of a call describe the same rows in the same order."""

from collections.abc import Mapping

import pandas as pd
from scipy import sparse

from ..support import ArrayLike, MatrixLike


def check_aligned(**arguments: MatrixLike | None) -> None:
    """Rows are matched by position, so refuse lengths or pandas indexes that disagree.

    An `X` that is a list or tuple of arrays may be a model's several inputs, or its rows. A method
    that reads it as rows also calls `check_rows`.
    """
    given = {name: data for name, data in arguments.items() if data is not None}
    _check_lengths(given)
    _check_indexes(given)


def check_rows(X: MatrixLike, y: ArrayLike | None) -> None:
    """For a method that reads or splits X, to which a list of arrays can only be a list of rows."""
    if type(X) in (list, tuple) and _length(y) not in (None, len(X)):
        raise ValueError(
            f"Found inconsistent numbers of samples (rows): X has {len(X)}, y has {_length(y)}. "
            "X must be one table here. Only a rule on a prefit model's score and the group takes "
            "a list of several inputs."
        )


def _check_lengths(given: Mapping[str, MatrixLike]) -> None:
    lengths = {}
    for name, data in given.items():
        length = _length(data)
        if length is not None:
            lengths[name] = length

    others = {length for name, length in lengths.items() if name != "X"}
    if others and lengths.get("X") not in others:
        rows = _rows_in_each(given.get("X"))
        if rows:
            # If neither count fits, the larger is the likelier one to show in the message.
            lengths["X"] = rows if rows in others else max(rows, lengths["X"])

    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"Found inconsistent numbers of samples (rows): {counts}.")


def _check_indexes(given: Mapping[str, MatrixLike]) -> None:
    earlier: dict[str, pd.Index] = {}
    for name, data in given.items():
        if not isinstance(data, pd.Series | pd.DataFrame):
            continue
        for earlier_name, earlier_index in earlier.items():
            if _is_reordered(data.index, earlier_index):
                raise ValueError(
                    f"{earlier_name} and {name} have the same pandas index in different orders. "
                    "Rows are matched by position: align them with .loc, or pass .to_numpy() if "
                    "the positions are right."
                )
        earlier[name] = data.index


def _is_reordered(index: pd.Index, other: pd.Index) -> bool:
    if index.equals(other) or index.nlevels != other.nlevels:
        return False
    return bool(index.isin(other).all() and other.isin(index).all())


def _rows_in_each(inputs: MatrixLike | None) -> int | None:
    """The length that all the arrays in a list or tuple have, if it is one of arrays."""
    if inputs is None or type(inputs) not in (list, tuple):
        return None
    if not any(hasattr(each, "shape") for each in inputs):
        return None
    lengths = set(map(_length, inputs))
    return lengths.pop() if len(lengths) == 1 else None


def _length(data: object) -> int | None:
    """The number of rows, or None for a scalar or a lazy table."""
    # SciPy's DOK matrix is a dict too.
    if isinstance(data, Mapping) and not sparse.issparse(data):
        first_column = next(iter(data.values()), None)
        return _length(first_column)
    shape = getattr(data, "shape", None)
    if isinstance(shape, tuple):
        return shape[0] if shape and isinstance(shape[0], int) else None
    if hasattr(data, "__len__") and not isinstance(data, str):
        return len(data)
    return None

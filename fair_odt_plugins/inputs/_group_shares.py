"""Groups that are known only as probabilities."""

from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd

from ..support import ArrayLike, Label, listing
from ._column_values import drop_values, factorize, missing_error, spelling, to_floats
from ._columns import Column, Columns, read_columns
from ._unknown import UnknownGroups, means_unknown

# A probability that was saved to two decimals can be this far off.
_ROUNDING_ERROR = 0.00501

# The probabilities are not calibrated if, among the people whose group is known, some group's count
# is this many standard errors from what they predict, and this share of the count on top.
_STANDARD_ERRORS = 3.5
_LEAST_MISCALIBRATION = 0.05

# A row always has a piece in its true group.
_LEAST_TRUE_SHARE = 1e-12


class GroupShares(pd.DataFrame):
    """A probability for each group in each row, as from BISG. Pass it as `sensitive_features`.

    It is a data frame with a column of numbers for each group, whose rows sum to 1. A row of NaN
    has no group. Rates are then estimated in two ways, and a rule is fitted to the worst of them.

    A column of text, or a Categorical, holds what is known. If its values are the groups' names, it
    is the true group of those rows that have one. Any other is one more attribute, such as sex.

    Parameters
    ----------
    data : array-like of shape (n_samples, n_groups), dict or DataFrame, default=None
        The probabilities, and any columns of what is known.
    index : array-like of shape (n_samples,), default=None
        The rows' labels. By default, those of `data`, or 0, 1, 2 and so on.
    columns : array-like of shape (n_groups,), default=None
        The groups' names. By default, those of `data`.
    dtype : dtype, default=None
        The type to hold the probabilities in. By default, it is inferred.
    copy : bool, default=None
        Whether to copy `data`. By default, pandas decides.

    See Also
    --------
    ScoreAdjustmentClassifier : Corrects a model without reading the group to decide.
    monitor : Checks a rule on a new batch, and takes these as its groups.

    References
    ----------
    Elzayn, Black, Vossler, Jo, Goldin and Ho, "Estimating and Implementing Conventional Fairness
    Metrics With Probabilistic Protected Features", 2023.

    Examples
    --------
    >>> GroupShares([[0.9, 0.1], [0.3, 0.7]], columns=["Black", "White"]).shape
    (2, 2)
    >>> known = {"race": ["Black", None], "sex": ["f", "m"]}
    >>> GroupShares({"Black": [0.9, 0.3], "White": [0.1, 0.7], **known}).shape
    (2, 4)
    """

    def __init__(
        self,
        data: Any = None,
        index: ArrayLike | None = None,
        columns: ArrayLike | None = None,
        dtype: object = None,
        copy: bool | None = None,
    ) -> None:
        if nw.dependencies.is_into_dataframe(data) and not isinstance(data, pd.DataFrame):
            # pandas would drop the names of another library's frame.
            data = {each.label: each.values for each in read_columns(data, "GroupShares")}
        super().__init__(data, index, columns, dtype, copy)

    @property
    def _constructor(self) -> type["GroupShares"]:
        """Makes pandas keep this class when rows are selected, as in a split."""
        return GroupShares


class Pieces(NamedTuple):
    """A piece of a row for each group that it may be in.

    Each has its `row`, its `share` of that row and its `groups`, and `is_known` if that is the
    row's true group. Those rows say whether the probabilities are calibrated. They keep their
    probabilities, since whether a group is recorded may depend on the decision.
    """

    row: np.ndarray
    share: np.ndarray
    groups: Columns
    is_known: np.ndarray | None
    is_calibrated: bool


def _are_probabilities(column: Column) -> bool:
    """Whether it holds numbers. Those that cannot be probabilities are an error."""
    if column.is_categorical:
        return False
    try:
        values = to_floats(column)
    except (TypeError, ValueError):
        return False
    is_text = pd.api.types.infer_dtype(column.values) == "string"
    if is_text or (values < 0).any() or (values > 1 + _ROUNDING_ERROR).any():
        found = "numbers as text" if is_text else "numbers outside 0 to 1"
        raise ValueError(
            f"GroupShares column {column.label!r} holds {found}, and probabilities are numbers "
            "that sum to 1 in each row. Drop it, or make it a Categorical if it is an attribute."
        )
    return True


def split_columns(shares: GroupShares) -> tuple[np.ndarray, list[Label], list[Column]]:
    """The probabilities, of shape (rows, groups), the groups' names, and the other columns."""
    columns = read_columns(shares, "GroupShares")
    are_numbers = [_are_probabilities(column) for column in columns]
    numbers = [column for column, keep in zip(columns, are_numbers, strict=True) if keep]
    names = [column.label for column in numbers]
    if not numbers or len(set(names)) < len(names):
        raise ValueError("GroupShares needs one column of probabilities for each group.")
    others = [column for column, skip in zip(columns, are_numbers, strict=True) if not skip]
    return np.column_stack([to_floats(column) for column in numbers]), names, others


def split_rows(shares: GroupShares, unknown: UnknownGroups) -> Pieces:
    table, names, others = split_columns(shares)
    missing = np.isnan(table).all(axis=1)
    table = np.where(missing[:, None], 0, table)
    total = table.sum(axis=1)
    sums_to_one = np.abs(total - 1) <= _ROUNDING_ERROR * len(names)
    wrong = ~(sums_to_one | missing)
    if wrong.any():
        raise ValueError(
            "GroupShares needs one column for each group, with probabilities that sum to 1 in each "
            f"row. Row {wrong.argmax()} has {shares.iloc[wrong.argmax()].to_dict()}. An attribute "
            "that is known must be text, or a Categorical."
        )
    table /= np.where(missing, 1, total)[:, None]

    name = shares.columns.name
    true = None
    is_calibrated = True
    for place, column in enumerate(others):
        if (true := _true_groups(column, names, unknown)) is not None:
            name = others.pop(place).name
            checked = (true >= 0) & ~missing
            is_calibrated = _is_calibrated(table[checked], true[checked])
            known = np.flatnonzero(true >= 0)
            least = np.where(missing[known], 1, _LEAST_TRUE_SHARE)
            table[known, true[known]] = np.maximum(table[known, true[known]], least)
            missing[known] = False
            break
    if missing.any() and not unknown.are_allowed:
        raise missing_error("GroupShares", int(missing.sum()))

    if name is None and others:
        # Beside other attributes, a constraint must be able to name this one.
        name = "group" if all(each.name != "group" for each in others) else "estimated group"

    # A row with no group gets its whole share in one more column.
    table = np.column_stack([table, missing])
    row, group = np.nonzero(table)
    estimated = pd.Categorical.from_codes(np.where(missing[row], -1, group), names)
    groups = [Column(estimated, name, "GroupShares"), *(column.take(row) for column in others)]
    is_known = None if true is None else true[row] == group
    return Pieces(row, table[row, group], Columns(groups), is_known, is_calibrated)


def _true_groups(column: Column, names: list[Label], unknown: UnknownGroups) -> np.ndarray | None:
    """Each row's position among the `names`, or -1. It is None for a column of something else."""
    codes, values = factorize(column, allow_missing=True)
    is_unknown = [
        value not in names and (means_unknown(value) or value in unknown.listed) for value in values
    ]
    codes, values = drop_values(codes, values, is_unknown)
    if values and set(map(spelling, values)).isdisjoint(map(spelling, names)):
        return None
    if foreign := [value for value in values if value not in names]:
        raise ValueError(
            f"{column.title} looks like the true groups, but it holds {listing(foreign)}, and the "
            f"probabilities are of {listing(names)}. If they mean unknown, set missing_groups."
        )
    return np.array([*map(names.index, values), -1])[codes]


def _is_calibrated(table: np.ndarray, true: np.ndarray) -> bool:
    """Whether each group is as common as predicted: overall, and where it is likeliest."""
    if not len(true):
        return True
    error = np.eye(table.shape[1])[true] - table
    for weight in (np.ones_like(table), table):
        spread = np.sqrt((weight**2 * table * (1 - table)).sum(axis=0) + 1)
        allowed = _STANDARD_ERRORS * spread + _LEAST_MISCALIBRATION * (weight * table).sum(axis=0)
        if (np.abs((weight * error).sum(axis=0)) > allowed).any():
            return False
    return True

"""Groups that are known only as probabilities."""

import numpy as np
import pandas as pd

from ._column_values import missing_error, to_floats
from ._columns import Column, Columns, read_columns

# A probability that was saved to two decimals can be this far off.
_ROUNDING_ERROR = 0.00501


class GroupShares(pd.DataFrame):
    """A probability for each group in each row, as from BISG. Pass it as `sensitive_features`.

    It is a data frame with a column for each group, whose rows sum to 1. Each row then counts in
    every group by its probability. A row of NaN has no group.

    Parameters
    ----------
    data : array-like of shape (n_samples, n_groups), dict or DataFrame, default=None
        The probabilities.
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

    Examples
    --------
    >>> GroupShares([[0.9, 0.1], [0.3, 0.7]], columns=["Black", "White"]).shape
    (2, 2)
    """

    @property
    def _constructor(self) -> type["GroupShares"]:
        """Makes pandas keep this class when rows are selected, as in a split."""
        return GroupShares


def read_shares(shares: GroupShares, argument: str) -> np.ndarray:
    """The probabilities as floats, of shape (rows, groups)."""
    return np.column_stack([to_floats(column) for column in read_columns(shares, argument)])


def split_rows(shares: GroupShares, allow_missing: bool) -> tuple[np.ndarray, np.ndarray, Columns]:
    """The row, share and group of each piece of a row: one for each group that it may be in."""
    table = read_shares(shares, "GroupShares")
    missing = np.isnan(table).all(axis=1)
    if missing.any() and not allow_missing:
        raise missing_error("GroupShares", int(missing.sum()))
    # A row with no group gets its whole share in one more column.
    table = np.column_stack([np.where(missing[:, None], 0, table), missing])
    total = table.sum(axis=1)

    sums_to_one = np.abs(total - 1) <= _ROUNDING_ERROR * shares.shape[1]
    wrong = ~sums_to_one | (table < 0).any(axis=1)
    if wrong.any() or shares.columns.has_duplicates:
        raise ValueError(
            "GroupShares needs one column for each group, with probabilities that sum to 1 in each "
            f"row. Row {wrong.argmax()} has {shares.iloc[wrong.argmax()].to_dict()}."
        )

    row, group = np.nonzero(table)
    share = table[row, group] / total[row]
    names = pd.Categorical.from_codes(np.where(missing[row], -1, group), list(shares.columns))
    return row, share, Columns([Column(names, None, "GroupShares")])

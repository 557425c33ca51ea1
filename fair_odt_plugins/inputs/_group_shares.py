"""Groups that are known only as probabilities."""

from typing import Any

import numpy as np
import pandas as pd

from ._column_values import missing_error, to_floats
from ._columns import Column, Columns, read_columns


class GroupShares(pd.DataFrame):
    """A probability for each group in each row, as from BISG. Pass it as `sensitive_features`.

    It is a data frame with a column for each group, whose rows sum to 1. Each row then counts in
    every group by its probability. A row of NaN has no group.

    Examples
    --------
    >>> GroupShares([[0.9, 0.1], [0.3, 0.7]], columns=["Black", "White"]).shape
    (2, 2)
    """

    @property
    def _constructor(self) -> Any:
        return GroupShares


def split_rows(shares: GroupShares, allow_missing: bool) -> tuple[np.ndarray, np.ndarray, Columns]:
    """The row, share and group of each piece of a row: one for each group that it may be in."""
    table = np.column_stack([to_floats(column) for column in read_columns(shares, "GroupShares")])
    missing = np.isnan(table).all(axis=1)
    if missing.any() and not allow_missing:
        raise missing_error("GroupShares", int(missing.sum()))
    table = np.column_stack([np.where(missing[:, None], 0, table), missing])
    total = table.sum(axis=1)
    # Probabilities that were saved to two decimals can be this far off.
    wrong = ~(np.abs(total - 1) <= 0.00501 * shares.shape[1]) | (table < 0).any(axis=1)
    if wrong.any() or shares.columns.has_duplicates:
        raise ValueError(
            "GroupShares needs one column for each group, with probabilities that sum to 1 in each "
            f"row. Row {wrong.argmax()} has {shares.iloc[wrong.argmax()].to_dict()}."
        )
    row, group = np.nonzero(table)
    names = pd.Categorical.from_codes(np.where(missing[row], -1, group), list(shares.columns))
    return row, table[row, group] / total[row], Columns([Column(names, None, "GroupShares")])

"""Finding the columns of X that restate the groups, as copies, recodings or one-hot columns."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ._column_values import factorize, to_floats
from ._columns import Column, read_columns
from ._group_shares import GroupShares

# In fewer rows than these, a column could follow the groups by chance.
_FEWEST_ROWS = 30
_FEWEST_ROWS_A_GROUP = 5

# A copy may have typos in this share of the rows.
_MOST_TYPOS = 0.01

# It must also have far fewer typos than rows that differ from its commonest value. Otherwise any
# column that is nearly constant would pass.
_MOST_TYPOS_OF_VARIATION = 0.1

# A small sample rules out nearly every column. Its limit is loose, so that no copy fails by chance.
_SAMPLE_A_GROUP = 200
_MOST_TYPOS_IN_SAMPLE = 0.4

# A copy of a probability keeps this correlation with it, though it be rounded to two decimals.
_LEAST_CORRELATION = 0.995
_SAMPLE_FOR_CORRELATION = 5000


def find_copies(X: Any, groups: Any) -> set[int]:
    """The positions of the columns of a table, or of a sparse matrix, that restate the groups."""
    found: set[int] = set()
    for group in _groupings(groups):
        found.update(_following(_candidates(X, group), group))
        if isinstance(groups, GroupShares):
            found.update(_following_shares(_candidates(X, group), group, groups))
    return found


def joint_codes(columns: list[Column]) -> np.ndarray:
    """A code, from 0, for each row's combination of values. A blank is a value like any other."""
    joint = np.zeros(len(columns[0].values), dtype=np.intp)
    for column in columns:
        codes, values = factorize(column, allow_missing=True)
        joint = pd.factorize(joint * (len(values) + 1) + codes + 1)[0]
    return joint


def sample_evenly(codes: np.ndarray, rows_each: float) -> np.ndarray:
    """The positions of about so many random rows of each code, and of all rows of a rare one."""
    draws = np.random.default_rng(0).random(len(codes))
    return np.flatnonzero(draws * np.bincount(codes)[codes] < rows_each)


def _groupings(groups: Any) -> Iterator[np.ndarray]:
    """Each row's group, or -1: by each sensitive column, and by all of them together.

    For probabilities, it is the likeliest group.
    """
    columns = read_columns(groups, "sensitive_features")
    if isinstance(groups, GroupShares):
        shares = np.column_stack([to_floats(column) for column in columns])
        yield np.where(np.isnan(shares).any(axis=1), -1, shares.argmax(axis=1))
        return
    each = [factorize(column, allow_missing=True)[0] for column in columns]
    yield from each
    if len(each) > 1:
        yield np.where(np.min(each, axis=0) < 0, -1, joint_codes(columns))


def _candidates(X: Any, group: np.ndarray) -> Iterator[tuple[int, Column]]:
    """Positions and columns. Of a sparse X, only those that are seldom zero in some group."""
    if not sparse.issparse(X):
        yield from enumerate(read_columns(X, "X"))
        return
    known = np.flatnonzero(group >= 0)
    if not len(known):
        return
    portion = 1 / np.bincount(group[known])[group[known]]
    averaging = sparse.csr_array((portion, (group[known], known)), (group.max() + 1, len(group)))
    X = sparse.csc_array(X)
    filled = (averaging @ (X != 0)).tocoo()
    for position in np.unique(filled.col[filled.data > 0.5]).tolist():
        yield position, Column(X[:, [position]].toarray()[:, 0], None, "X")


def _following(columns: Iterable[tuple[int, Column]], group: np.ndarray) -> Iterator[int]:
    """The columns that vary between groups and, but for blanks and typos, not within any."""
    known = np.flatnonzero(group >= 0)
    sample = known[sample_evenly(group[known], _SAMPLE_A_GROUP)]
    for position, column in columns:
        sampled = _readings(column, group, sample)
        if any(_could_be_copy(*reading) for reading in sampled) and any(
            _is_copy(*reading) for reading in _readings(column, group, known)
        ):
            yield position


def _readings(
    column: Column, group: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Codes of values and of groups: with a blank as a value, as in a flag, and without blanks."""
    try:
        value = factorize(column._replace(values=column.values[rows]), allow_missing=True)[0]
    except TypeError:
        # A column of lists or arrays, which only the user's model reads.
        return
    yield value + 1, group[rows]
    if (value < 0).any():
        yield value[value >= 0], group[rows][value >= 0]


def _could_be_copy(value: np.ndarray, group: np.ndarray) -> bool:
    typos, variation = _misses(value, group)
    return typos < _MOST_TYPOS_IN_SAMPLE * variation


def _is_copy(value: np.ndarray, group: np.ndarray) -> bool:
    n_groups = int(np.count_nonzero(np.bincount(group)))
    if len(value) < max(_FEWEST_ROWS, _FEWEST_ROWS_A_GROUP * n_groups):
        return False
    typos, variation = _misses(value, group)
    are_few = typos <= 1 or typos <= _MOST_TYPOS * len(value)
    return are_few and typos < _MOST_TYPOS_OF_VARIATION * variation


def _misses(value: np.ndarray, group: np.ndarray) -> tuple[int, int]:
    """How many rows lack the commonest value of their own group, and the commonest of all.

    One minus their ratio is Goodman and Kruskal's lambda.
    """
    if not len(value):
        return 0, 0
    counts = sparse.csr_array((np.ones(len(value), dtype=np.intp), (group, value)))
    like_group = int(counts.max(axis=1).sum())
    like_all = int(np.bincount(value).max())
    return len(value) - like_group, len(value) - like_all


def _following_shares(
    columns: Iterable[tuple[int, Column]], likeliest: np.ndarray, shares: GroupShares
) -> Iterator[int]:
    """The columns that hold the probability of some group, on any scale."""
    rows = sample_evenly(likeliest + 1, _SAMPLE_FOR_CORRELATION / shares.shape[1])
    sampled = [to_floats(column)[rows] for column in read_columns(shares, "GroupShares")]
    for position, column in columns:
        try:
            values = to_floats(column._replace(values=column.values[rows]))
        except (TypeError, ValueError):
            continue
        if any(_move_together(values, share) for share in sampled):
            yield position


def _move_together(values: np.ndarray, share: np.ndarray) -> bool:
    """By value, which allows for rounding, or by rank, which allows for typos and log-odds."""
    pair = pd.DataFrame({"values": values, "share": share})
    pair = pair[np.isfinite(pair).all(axis=1)]
    if len(pair) < _FEWEST_ROWS:
        return False
    return any(
        abs(pair.corr(method).iloc[0, 1]) >= _LEAST_CORRELATION
        for method in ("pearson", "spearman")
    )

"""Finding the columns of X that restate the groups, as copies, recodings or one-hot columns."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from ..inputs import (
    Column,
    Columns,
    GroupShares,
    Hidden,
    UnknownGroups,
    as_list,
    drop_values,
    factorize,
    has_columns,
    means_unknown,
    read_columns,
    select_columns,
    split_columns,
    to_floats,
)
from ..support import ArrayLike, ColumnKeys, MatrixLike, MissingGroups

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

# A sparse copy is nonzero in nearly all the rows of some group. Most columns of text are not.
_LEAST_SHARE_NONZERO = 0.5


def find_hidden(
    X: MatrixLike,
    sensitive_columns: ColumnKeys | None,
    groups: ArrayLike | None = None,
    missing_groups: MissingGroups = "error",
) -> Hidden:
    """The `sensitive_columns`, and those that have the `groups`' names or restate them."""
    keys = as_list(sensitive_columns)
    if isinstance(X, pd.DataFrame):
        # A level of the index is not a column, so there is nothing to hide.
        keys = [key for key in keys if key in X.columns or key not in X.index.names]
    if isinstance(X, sparse.sparray | sparse.spmatrix):
        # Only the number of columns is needed, so X is not made dense.
        table = [Column(None, None, "X")] * X.shape[1]
    elif keys or has_columns(X):
        table = read_columns(X, "X")
        X = Columns(table)
    else:
        return Hidden()
    found = set(select_columns(table, keys, "sensitive_columns"))
    if groups is not None:
        names = {each.name for each in read_columns(groups, "sensitive_features")}
        found.update(i for i, each in enumerate(table) if each.name in names and _is_named(each))
        found.update(_find_copies(X, groups, UnknownGroups.of(missing_groups)))
    positions = tuple(sorted(found))
    return Hidden(positions, tuple(table[i].name for i in positions), len(table))


def _is_named(column: Column) -> bool:
    """Polars numbers the columns that were given no name, so any two tables share those."""
    return column.name is not None and not re.fullmatch(r"column_\d+", column.name)


def _find_copies(X: MatrixLike, groups: ArrayLike, unknown: UnknownGroups) -> set[int]:
    """The positions of the columns of a table, or of a sparse matrix, that restate the groups."""
    found: set[int] = set()
    for group in _groupings(groups, unknown):
        found.update(_copies_of_groups(_candidates(X, group), group))
        if isinstance(groups, GroupShares):
            found.update(_copies_of_shares(_candidates(X, group), group, groups))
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


def _groupings(groups: ArrayLike, unknown: UnknownGroups) -> Iterator[np.ndarray]:
    """Each row's group, or -1: by each sensitive column, and by all of them together.

    For probabilities, it is the likeliest group.
    """
    if isinstance(groups, GroupShares):
        shares, _, known = split_columns(groups)
        yield np.where(np.isnan(shares).any(axis=1), -1, shares.argmax(axis=1))
        columns = known
    else:
        columns = read_columns(groups, "sensitive_features")
    for column in columns:
        codes, values = factorize(column, allow_missing=True)
        yield codes
        # Whether or not "Not provided" is a group, a column that has its true value is a copy.
        is_unknown = [means_unknown(value) or value in unknown.listed for value in values]
        if any(is_unknown):
            yield drop_values(codes, values, is_unknown)[0]
    if len(columns) > 1:
        marked, _ = unknown.read(columns)
        each = [factorize(column, allow_missing=True)[0] for column in marked]
        yield np.where(np.min(each, axis=0) < 0, -1, joint_codes(marked))


def _candidates(X: MatrixLike, group: np.ndarray) -> Iterator[tuple[int, Column]]:
    """Positions and columns. Of a sparse X, only those that are seldom zero in some group."""
    if not sparse.issparse(X):
        yield from enumerate(read_columns(X, "X"))
        return
    known = np.flatnonzero(group >= 0)
    if not len(known):
        return
    # Multiplying by this matrix takes the mean of each column in each group.
    group_size = np.bincount(group[known])[group[known]]
    shape = (group.max() + 1, len(group))
    group_means = sparse.csr_array((1 / group_size, (group[known], known)), shape)
    by_column = sparse.csc_array(X)
    share_nonzero = (group_means @ (by_column != 0)).tocoo()
    positions = np.unique(share_nonzero.col[share_nonzero.data > _LEAST_SHARE_NONZERO])
    for position in positions.tolist():
        yield position, Column(by_column[:, [position]].toarray()[:, 0], None, "X")


def _copies_of_groups(columns: Iterable[tuple[int, Column]], group: np.ndarray) -> Iterator[int]:
    """The columns that vary between groups and, but for blanks and typos, not within any."""
    known = np.flatnonzero(group >= 0)
    sample = known[sample_evenly(group[known], _SAMPLE_A_GROUP)]
    for position, column in columns:
        if not any(_could_be_copy(*coding) for coding in _codings(column, group, sample)):
            continue
        if any(_is_copy(*coding) for coding in _codings(column, group, known)):
            yield position


def _codings(
    column: Column, group: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Codes of values and of groups: with a blank as a value, as in a flag, and without blanks.

    A copy may have its own code for a blank, such as 9, so that is left out as well.
    """
    try:
        value, _ = factorize(column.take(rows), allow_missing=True)
    except TypeError:
        # A column of lists or arrays, which only the user's model reads.
        return
    yield value + 1, group[rows]
    is_present = value >= 0
    value = value[is_present]
    group = group[rows][is_present]
    if len(value):
        is_kept = value != _commonest_stray(value, group)
        yield value[is_kept], group[is_kept]


def _commonest_stray(value: np.ndarray, group: np.ndarray) -> int:
    """The commonest value that is no group's mode, or -1."""
    by_value = np.bincount(value)
    by_value[_modes(value, group)[0]] = 0
    return int(by_value.argmax()) if by_value.any() else -1


def _modes(value: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's commonest value, and its count."""
    n_values = value.max() + 1
    pairs, counts = np.unique(group.astype(np.int64) * n_values + value, return_counts=True)
    commonest_first = np.argsort(-counts)
    first = np.unique(pairs[commonest_first] // n_values, return_index=True)[1]
    return pairs[commonest_first[first]] % n_values, counts[commonest_first[first]]


def _could_be_copy(value: np.ndarray, group: np.ndarray) -> bool:
    typos, variation = _modal_errors(value, group)
    return typos < _MOST_TYPOS_IN_SAMPLE * variation


def _is_copy(value: np.ndarray, group: np.ndarray) -> bool:
    n_groups = int(np.count_nonzero(np.bincount(group)))
    if len(value) < max(_FEWEST_ROWS, _FEWEST_ROWS_A_GROUP * n_groups):
        return False
    typos, variation = _modal_errors(value, group)
    are_few = typos <= 1 or typos <= _MOST_TYPOS * len(value)
    return are_few and typos < _MOST_TYPOS_OF_VARIATION * variation


def _modal_errors(value: np.ndarray, group: np.ndarray) -> tuple[int, int]:
    """How many rows differ from the mode of their own group, and from the mode of all rows.

    With ``n[g, v]`` rows of group g and value v, and N rows in all::

        typos     = N - sum_g max_v n[g, v]
        variation = N - max_v sum_g n[g, v]

    ``1 - typos / variation`` is Goodman and Kruskal's lambda.
    """
    if not len(value):
        return 0, 0
    at_group_mode = int(_modes(value, group)[1].sum())
    at_overall_mode = int(np.bincount(value).max())
    return len(value) - at_group_mode, len(value) - at_overall_mode


def _copies_of_shares(
    columns: Iterable[tuple[int, Column]], likeliest: np.ndarray, shares: GroupShares
) -> Iterator[int]:
    """The columns that hold the probability of some group, on any scale."""
    rows = sample_evenly(likeliest + 1, _SAMPLE_FOR_CORRELATION / shares.shape[1])
    sampled = split_columns(shares)[0][rows].T
    for position, column in columns:
        try:
            values = to_floats(column.take(rows))
        except (TypeError, ValueError):
            continue
        if any(_are_correlated(values, share) for share in sampled):
            yield position


def _are_correlated(values: np.ndarray, share: np.ndarray) -> bool:
    """By value, which allows for rounding, or by rank, which allows for typos and log-odds."""
    pair = pd.DataFrame({"values": values, "share": share})
    pair = pair[np.isfinite(pair).all(axis=1)]
    if len(pair) < _FEWEST_ROWS:
        return False
    return any(
        abs(pair.corr(method).iloc[0, 1]) >= _LEAST_CORRELATION
        for method in ("pearson", "spearman")
    )

"""Uniform draws for randomized decisions: fresh, fixed by an id, or fixed by a seed."""

import re
from decimal import Decimal
from hashlib import blake2b
from numbers import Integral
from uuid import UUID

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from ..inputs import factorize, is_table, read_column, rows_by_code
from ..problem import Rows
from ..support import EXACT_INTEGER_LIMIT, ArrayLike, Label, MatrixLike, Seed

_INTEGER_TEXT = re.compile(r"0|-?[1-9][0-9]{0,19}")
_UUID_TEXT = re.compile(r"(?i)\{?[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8}\}?")

# Shared draws may add this share to the variance that sampling gives a rate anyway.
_TOLERATED_VARIANCE = 0.1

# The variance of one randomized decision, p (1 - p), is at most that of a fair coin.
_COIN_VARIANCE = 0.25

# So many rows of each cell are searched for repeats.
_SAMPLE_ROWS = 1000


def _scramble(keys: np.ndarray) -> np.ndarray:
    """The SplitMix64 finaliser. Stored rules depend on it, so it must never change."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def _uniform(keys: np.ndarray) -> np.ndarray:
    """A number in [0, 1) for each key, from the 53 highest of its 64 scrambled bits."""
    return (_scramble(keys) >> np.uint64(11)) / 2.0**53


def key_for(content: object) -> int:
    """A rule's own key for draws, from something that no other rule has.

    It is never 0, and it is at most 2**52, so that any JSON reader holds it exactly.
    """
    return 1 + (_digest(repr(content)) >> 12)


def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little")


def draws_by_id(ids: ArrayLike, key: int) -> np.ndarray:
    """A draw for each id. 7, 7.0 and "7" are one id, as a file reader may give any of them.

    Key 0 is that of every rule from a file of version 1.
    """
    column = read_column(ids, "ids")
    if isinstance(column.values, np.ndarray) and column.values.dtype.kind in "iu":
        numbers = column.values.astype(np.uint64)
    else:
        codes, values = factorize(column)
        numbers = np.array([_id_number(value, key) for value in values], dtype=np.uint64)[codes]
    if key:
        numbers = _scramble(numbers) ^ np.uint64(key)
    return _uniform(numbers)


def _id_number(value: Label, key: int) -> int:
    """An id as 64 bits: an integer as itself, and anything else as a hash of its text."""
    if isinstance(value, Decimal):
        value = int(value) if value == int(value) else f"{value:f}".rstrip("0")
    if isinstance(value, float) and value.is_integer() and abs(value) < EXACT_INTEGER_LIMIT:
        value = int(value)
    if not isinstance(value, int | str | UUID):
        raise ValueError(
            f"ids must be integers, strings or UUIDs; got {value!r}. A float is taken only if it "
            "is a whole number too small to have lost digits."
        )
    text = str(value).strip()
    if _INTEGER_TEXT.fullmatch(text) and -(2**63) <= int(text) < 2**64:
        return int(text) % 2**64
    # All spellings of a UUID are one id. Under key 0 they are not, so that old rules draw as ever.
    if key and _UUID_TEXT.fullmatch(text):
        text = str(UUID(text.lower()))
    return _digest(text)


def draws_by_seed(
    random_state: Seed | None, key: int, X: MatrixLike, block: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """A draw for each of the `wanted` rows.

    An integer seed restarted on every call would hand one draw to every one-row call. So it is
    mixed with the row's contents, and with a count that tells identical rows apart.
    """
    if random_state is None:
        return np.random.default_rng().random(len(wanted))
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return random_state.random(len(wanted))
    if not isinstance(random_state, Integral):
        raise ValueError(
            f"random_state must be an integer, a NumPy generator or None; got {random_state!r}."
        )
    keys = _scramble(_fingerprints(X, wanted))
    repeats = pd.Series(keys).groupby([keys, block[wanted]]).cumcount().to_numpy(dtype=np.uint64)
    seed = _scramble(np.array([int(random_state) % 2**64], dtype=np.uint64)) ^ np.uint64(key)
    return _uniform(_scramble(_scramble(keys) ^ seed) + repeats)


def key_for_call(scores: np.ndarray, acceptance: np.ndarray) -> int:
    """A key that differs between calls, unless they have the same rows in the same order."""
    keys = _fingerprints(np.column_stack([scores, acceptance]), np.arange(len(scores)))
    return int(_scramble(keys + np.arange(len(keys), dtype=np.uint64)).sum())


def sharing_matters(variance: float, people: float) -> bool:
    """Whether shared draws, which add `variance` to a rate of so many people, could break it."""
    return variance > _TOLERATED_VARIANCE * _COIN_VARIANCE / people


def rows_differ(X: MatrixLike, rows: Rows) -> bool:
    """Whether X's contents can be read, and tell the people in each cell apart.

    People whose rows are alike share a seeded draw, when each comes in a call of their own.
    Whole-number weights count such people.
    """
    if not (is_table(X) or isinstance(X, np.ndarray | list | pd.Series) or sparse.issparse(X)):
        return False
    people = np.ones(len(rows.block))
    if rows.weight is not None and not (rows.weight % 1).any():
        people = rows.weight
    positions = rows.given_row
    rng = np.random.default_rng(0)
    for members in filter(len, rows_by_code(rows.cell, 2 * len(rows.blocks))):
        sample = np.sort(rng.choice(members, min(len(members), _SAMPLE_ROWS), replace=False))
        _, repeats = np.unique(_fingerprints(X, positions[sample]), return_counts=True)
        # Each pair of people who share a draw adds one decision's variance as their covariance.
        share_alike = _share_of_pairs(repeats) + _share_of_pairs(people[members])
        if sharing_matters(share_alike * _COIN_VARIANCE, people[members].sum()):
            return False
    return True


def _share_of_pairs(sizes: np.ndarray) -> float:
    """The share of all pairs that fall within one set, for sets of these `sizes`."""
    return float((sizes * (sizes - 1)).sum() / sizes.sum() ** 2)


def _fingerprints(X: MatrixLike, wanted: np.ndarray) -> np.ndarray:
    """A hash of each wanted row, whatever container it came in."""
    if sparse.issparse(X):
        entries = sparse.csr_array(X)[wanted].tocoo()
        hashes = pd.util.hash_array(entries.data.astype(np.float64))
        keys = np.zeros(len(wanted), dtype=np.uint64)
        np.add.at(keys, entries.row, _scramble(hashes + entries.col.astype(np.uint64)))
        return keys
    rows = _safe_indexing(X, wanted)
    table = np.asarray(rows, dtype=object if isinstance(rows, list) else None)
    table = table.reshape(len(wanted), -1)
    try:
        hashes = pd.util.hash_array(table.astype(np.float64).ravel())
    except (TypeError, ValueError):
        hashes = pd.util.hash_array(np.array([str(v) for v in table.ravel()], dtype=object))
    places = np.arange(table.shape[1], dtype=np.uint64)
    return _scramble(hashes.reshape(table.shape) + places).sum(axis=1)

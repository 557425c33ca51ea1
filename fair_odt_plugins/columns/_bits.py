"""Boolean matrices packed into 64-bit words, and their distinct rows and columns."""

import numpy as np
import pandas as pd

_BIT_VALUES = (1 << np.arange(8)).astype(np.uint8)

# A whole number of words, and few enough rows for their answers to stay in the processor's cache.
_ROWS_IN_A_CHUNK = 8192


def chunks(n_rows: int) -> list[slice]:
    """Slices that cover the rows. There is always at least one."""
    starts = range(0, max(n_rows, 1), _ROWS_IN_A_CHUNK)
    return [slice(start, start + _ROWS_IN_A_CHUNK) for start in starts]


def bytes_for(n_bits: int) -> int:
    """How many bytes hold this many bits, in whole 64-bit words."""
    return (n_bits + 63) // 64 * 8


def pack_rows(bits: np.ndarray) -> np.ndarray:
    """Each row of a boolean matrix as 64-bit words, lowest bit first."""
    n_rows, n_columns = bits.shape
    octets = np.zeros((n_rows, bytes_for(n_columns)), dtype=np.uint8)
    for rows in chunks(n_rows):
        padded = np.zeros((len(bits[rows]), 8 * octets.shape[1]), dtype=bool)
        padded[:, :n_columns] = bits[rows]
        octets[rows] = np.packbits(padded, bitorder="little").reshape(octets[rows].shape)
    return octets.view("<u8")


def pack_columns(bits: np.ndarray) -> np.ndarray:
    """`pack_rows(bits.T)`. Eight rows are folded into a byte first, so less is transposed."""
    n_rows, n_columns = bits.shape
    n_full, n_left = divmod(n_rows, 8)
    bits = bits.view(np.uint8)
    folded = np.zeros((bytes_for(n_rows), n_columns), dtype=np.uint8)
    eights = bits[: 8 * n_full].reshape(n_full, 8, n_columns)
    np.einsum("wbc,b->wc", eights, _BIT_VALUES, out=folded[:n_full])
    folded[n_full : n_full + 1] = _BIT_VALUES[:n_left] @ bits[8 * n_full :]
    return np.ascontiguousarray(folded.T).view("<u8")


def distinct_rows(bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position of one packed row of each pattern, and the pattern of each row."""
    pattern = np.zeros(len(bits), dtype=np.intp)
    for position, word in enumerate(bits.T):
        codes, values = pd.factorize(word)
        if position == 0:
            pattern = codes
        else:
            pattern, _ = pd.factorize(pattern * len(values) + codes)
        if pattern[-1] == len(pattern) - 1:
            break  # Every row is distinct already.
    example = np.empty(pattern.max() + 1, dtype=np.intp)
    example[pattern] = np.arange(len(pattern))
    return example, pattern


def distinct_columns(columns: np.ndarray, n_rows: int) -> np.ndarray:
    """The first of each set of equal or opposite packed columns, leaving out the constant ones."""
    # Inverting each column that starts with 1 makes opposite ones equal, and constant ones zero.
    starts_with_one = columns[:, :1] & np.uint64(1)
    all_ones = pack_rows(np.ones((1, n_rows), dtype=bool))
    columns = columns ^ (starts_with_one * all_ones)
    first: dict[bytes, int] = {}
    for position in np.flatnonzero(columns.any(axis=1)).tolist():
        first.setdefault(columns[position].tobytes(), position)
    return np.array(list(first.values()), dtype=np.intp)

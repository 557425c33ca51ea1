"""Boolean matrices packed into 64-bit words, and their distinct rows and columns."""

import numpy as np
import pandas as pd

_BIT_VALUES = (1 << np.arange(8)).astype(np.uint8)


def chunks(n_rows: int) -> list[slice]:
    """Whole words of rows, few enough for their answers to stay in the processor's cache."""
    return [slice(start, start + 8192) for start in range(0, max(n_rows, 1), 8192)]


def pack_rows(bits: np.ndarray) -> np.ndarray:
    """Each row of a boolean matrix as 64-bit words, lowest bit first."""
    octets = np.zeros((len(bits), -(-bits.shape[1] // 64) * 8), dtype=np.uint8)
    for rows in chunks(len(bits)):
        padded = np.zeros((len(bits[rows]), 8 * octets.shape[1]), dtype=bool)
        padded[:, : bits.shape[1]] = bits[rows]
        octets[rows] = np.packbits(padded, bitorder="little").reshape(octets[rows].shape)
    return octets.view("<u8")


def pack_columns(bits: np.ndarray) -> np.ndarray:
    """`pack_rows(bits.T)`. Eight rows are folded into a byte first, so less is transposed."""
    whole, bits = len(bits) // 8, bits.view(np.uint8)
    folded = np.zeros((-(-len(bits) // 64) * 8, bits.shape[1]), dtype=np.uint8)
    eights = bits[: 8 * whole].reshape(whole, 8, bits.shape[1])
    np.einsum("wbc,b->wc", eights, _BIT_VALUES, out=folded[:whole])
    folded[whole : whole + 1] = _BIT_VALUES[: len(bits) % 8] @ bits[8 * whole :]
    return np.ascontiguousarray(folded.T).view("<u8")


def distinct_rows(bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One packed row of each pattern, and the pattern of each row."""
    pattern = np.zeros(len(bits), dtype=np.intp)
    for position, word in enumerate(bits.T):
        if position and pattern[-1] == len(pattern) - 1:
            break  # Every row is distinct already.
        codes, values = pd.factorize(word)
        pattern = pd.factorize(pattern * len(values) + codes)[0] if position else codes
    example = np.empty(pattern.max() + 1, dtype=np.intp)
    example[pattern] = np.arange(len(pattern))
    return example, pattern


def distinct_columns(columns: np.ndarray, n_rows: int) -> np.ndarray:
    """The first of each set of equal or opposite packed columns, leaving out the constant ones."""
    columns = columns ^ (columns[:, :1] & np.uint64(1)) * pack_rows(
        np.ones((1, n_rows), dtype=bool)
    )
    first: dict[bytes, int] = {}
    for position in np.flatnonzero(columns.any(axis=1)).tolist():
        first.setdefault(columns[position].tobytes(), position)
    return np.array(list(first.values()), dtype=np.intp)

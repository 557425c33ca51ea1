"""The two vector primitives that are not one LLVM instruction a lane, against NumPy."""

import numpy as np
import pytest
from numba import njit

from fair_odt_plugins.trees.search._lanes import LANES, bits, largest, load, popcounts, store


@njit
def unpack_and_count(words, unpacked, counted):
    for i in range(len(words)):
        store(unpacked, (i, 0), bits(words, (i,)))
    for i in range(0, len(words), LANES):
        store(counted, (i,), popcounts(load(words, (i,))))


@njit
def row_maxima(table):
    return [largest(load(table, (i, 0))) for i in range(len(table))]


def test_bits_and_their_counts_for_every_word():
    words = np.arange(2**16).astype("<i2")
    unpacked, counted = np.empty((len(words), LANES), np.int16), np.empty_like(words)
    unpack_and_count(words, unpacked, counted)
    expected = np.unpackbits(words.view(np.uint8), bitorder="little").reshape(-1, LANES)
    assert (unpacked == expected).all() and (counted == expected.sum(axis=1)).all()


@pytest.mark.parametrize("dtype", [np.int16, np.float64])
def test_the_largest_lane(dtype):
    table = np.random.default_rng(0).uniform(-32_768, 9000, (500, LANES)).astype(dtype)
    assert row_maxima(table) == table.max(axis=1).tolist()

"""Kernels that join the subtrees of a test's two sides, keeping one for each set of rates.

Their input is a list of subtrees for each side of each test, laid end to end. The list of side
2 × test + answer begins at `starts[side]`, and is sorted by `lagrangian` value, highest first.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ._lanes import helper, kernel

# The rows of `found`, which has a column for each pair.
TEST, YES_PART, NO_PART = range(3)


class Cutoffs(NamedTuple):
    """A pair passes if its two parts' rows of `values` add up to `least`, in every column."""

    values: np.ndarray
    least: np.ndarray


NO_CUTOFFS = Cutoffs(np.empty((0, 0)), np.empty(0))


@helper
def _first_miss(cutoffs: Cutoffs, yes: int, no: int, likeliest: int) -> int:
    """A column in which the pair falls short, or -1. Neighbouring pairs mostly miss the same."""
    values, least = cutoffs
    if likeliest >= 0 and values[yes, likeliest] + values[no, likeliest] < least[likeliest]:
        return likeliest
    for k in range(len(least)):
        if values[yes, k] + values[no, k] < least[k]:
            return k
    return -1


@kernel
def count_passing(
    starts: np.ndarray, lagrangian: np.ndarray, cutoff: float, cutoffs: Cutoffs
) -> int:
    """How many pairs reach `cutoff` and pass the sieve."""
    total = 0
    miss = -1
    for side in range(0, len(starts) - 1, 2):
        for yes in range(starts[side], starts[side + 1]):
            for no in range(starts[side + 1], starts[side + 2]):
                if lagrangian[yes] + lagrangian[no] < cutoff:
                    break
                miss = _first_miss(cutoffs, yes, no, miss)
                total += miss < 0
    return total


@kernel
def count_joins(starts: np.ndarray, lagrangian: np.ndarray, cutoff: float) -> int:
    """How many pairs reach `cutoff`."""
    total = 0
    for side in range(0, len(starts) - 1, 2):
        end = starts[side + 2]
        for yes in range(starts[side], starts[side + 1]):
            while end > starts[side + 1] and lagrangian[yes] + lagrangian[end - 1] < cutoff:
                end -= 1
            total += end - starts[side + 1]
    return total


@helper
def _find_slot(
    yes: int, no: int, keys: np.ndarray, hashes: np.ndarray, slots: np.ndarray, found: np.ndarray
) -> int:
    """The slot of the pair with the same key, or else a free one, by linear probing.

    The hash is linear in the key, so a pair's hash is the sum of its parts' hashes.
    """
    wanted = hashes[yes] + hashes[no]
    slot = np.int64(wanted >> np.uint64(32)) & (len(slots) - 1)
    while slots[slot] >= 0:
        old_yes, old_no = found[YES_PART, slots[slot]], found[NO_PART, slots[slot]]
        same = hashes[old_yes] + hashes[old_no] == wanted
        for k in range(keys.shape[1] if same else 0):
            same &= keys[old_yes, k] + keys[old_no, k] == keys[yes, k] + keys[no, k]
        if same:
            break
        slot = (slot + 1) & (len(slots) - 1)
    return int(slot)


@kernel
def join(
    starts: np.ndarray,
    lagrangian: np.ndarray,
    cutoff: float,
    cutoffs: Cutoffs,
    splits: np.ndarray,
    most_splits: int,
    keys: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
    found: np.ndarray,
) -> int:
    """Fill `found` with the best pair for each key. Returns their number, or -1 if it is full.

    A pair must reach `cutoff` and pass the sieve, within `most_splits`. Its key is the sum of its
    two parts' `keys`. `slots` is a hash table of positions in `found`, whose length is a power of
    two.
    """
    n_found = 0
    miss = -1
    for side in range(0, len(starts) - 1, 2):
        for yes in range(starts[side], starts[side + 1]):
            for no in range(starts[side + 1], starts[side + 2]):
                if lagrangian[yes] + lagrangian[no] < cutoff:
                    break
                miss = _first_miss(cutoffs, yes, no, miss)
                if miss >= 0 or splits[yes] + splits[no] > most_splits:
                    continue
                slot = _find_slot(yes, no, keys, hashes, slots, found)
                at = slots[slot]
                if at < 0:
                    if n_found == found.shape[1]:
                        return -1
                    at = slots[slot] = n_found
                    n_found += 1
                elif (
                    lagrangian[yes] + lagrangian[no]
                    <= lagrangian[found[YES_PART, at]] + lagrangian[found[NO_PART, at]]
                ):
                    continue
                found[TEST, at] = side // 2
                found[YES_PART, at] = yes
                found[NO_PART, at] = no
    return n_found


@cache
def compile_joining() -> None:
    """Run the kernels on nothing, which compiles them or loads them from Numba's cache."""
    integers = np.zeros(0, dtype=np.int64)
    reals = np.zeros(0)
    count_joins(starts=integers, lagrangian=reals, cutoff=0.0)
    count_passing(starts=integers, lagrangian=reals, cutoff=0.0, cutoffs=NO_CUTOFFS)
    join(
        starts=integers,
        lagrangian=reals,
        cutoff=0.0,
        cutoffs=NO_CUTOFFS,
        splits=integers,
        most_splits=0,
        keys=np.zeros((0, 0), dtype=np.int64),
        hashes=np.zeros(0, dtype=np.uint64),
        slots=np.zeros(0, dtype=np.int32),
        found=np.zeros((0, 0), dtype=np.int32),
    )

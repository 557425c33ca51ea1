"""Kernels for the best trees of depth up to four, from tables of pair counts.

A *table* belongs to a set of rows. `table[channel, chunk, i, lane]` is the channel's weight on the
rows that pass both test i and test 16 × chunk + lane. Test 0 passes every row, so the table also
holds the weight of each single test, and of the whole set. A *side* is the rows that give one
answer to one test, and has the number 2 × test + answer. Sides 0 and 1 are all rows and none. Two
tests cut a set into four *quarters*.

Results are kept for each number of splits, so that the penalty and any limit on splits can be
applied afterwards, and the kernels work in whole numbers.
"""

from typing import NamedTuple

import numpy as np

from ._lanes import (
    LANES,
    Lanes,
    bits,
    broadcast,
    constant,
    helper,
    kernel,
    largest,
    load,
    popcount,
    popcounts,
    store,
    where_less,
    widened,
)

YES, NO = 0, 1

FORBIDDEN = -1e100
"""The score of a leaf that is not allowed. No sum of gains can make up for it."""

UNGUARDED = -1
"""In place of a class, in a `LeafRule` that guards none."""

# From this many rows a channel, counting half of a table and mirroring it beats counting it all.
_MIRROR_FROM = 200

# Adding one table to another costs about as much as counting this many rows.
_ROWS_PER_ADDITION = 64


class Packed(NamedTuple):
    """A node's entries, as bits.

    `answers[entry, chunk]` has an entry's answers to 16 tests, and `sides[side]` is a bitset of
    entries. `run`, `weight` and `channel` are as in `Entries`.
    """

    answers: np.ndarray
    sides: np.ndarray
    run: np.ndarray
    weight: np.ndarray
    channel: np.ndarray


class Scratch(NamedTuple):
    """One thread's working memory: for `count_table`, its result, and `solve_depth_two`."""

    words: np.ndarray
    table: np.ndarray
    scores: np.ndarray


class LeafRule(NamedTuple):
    """Which leaves are allowed.

    `min_leaf` is the least size of a leaf, or 0. A leaf may have the `guarded` class only if its
    surplus is not negative. Any other leaf scores `worst`, and no allowed leaf scores less.
    """

    min_leaf: float
    worst: float
    guarded: int = UNGUARDED


@kernel
def transpose_bits(rows: np.ndarray, words: np.ndarray) -> None:
    """From 16 columns in each entry of `rows`, to 16 rows in each `words[word, column]`."""
    two = constant(words, 2)
    for word in range(len(words)):
        for chunk in range(rows.shape[1]):
            packed = constant(words, 0)
            for row in range(min(LANES * (word + 1), len(rows)) - 1, LANES * word - 1, -1):
                packed = packed * two + bits(rows, (row, chunk))
            store(words, (word, chunk * LANES), packed)


@helper
def _add_words(
    words: np.ndarray, rows: int, weight: Lanes, table: np.ndarray, channel: int, half: bool
) -> None:
    """Add rows of one weight to a table. `words[w, test]` has the answers of 16 rows as bits.

    With `half`, only the pairs of tests on or below the diagonal are counted.
    """
    for chunk in range(table.shape[1]):
        for i in range(chunk * LANES if half else 0, table.shape[2], 4):
            # Four tests at a time share each load, and keep the vector units busy.
            count0 = count1 = count2 = count3 = constant(words, 0)
            for word in range((rows + 15) >> 4):
                others = load(words, (word, chunk * LANES))
                count0 = count0 + popcounts(others & broadcast(words, (word, i)))
                count1 = count1 + popcounts(others & broadcast(words, (word, i + 1)))
                count2 = count2 + popcounts(others & broadcast(words, (word, i + 2)))
                count3 = count3 + popcounts(others & broadcast(words, (word, i + 3)))
            at = (channel, chunk, i, 0)
            store(table, at, load(table, at) + widened(table, count0) * weight)
            at = (channel, chunk, i + 1, 0)
            store(table, at, load(table, at) + widened(table, count1) * weight)
            at = (channel, chunk, i + 2, 0)
            store(table, at, load(table, at) + widened(table, count2) * weight)
            at = (channel, chunk, i + 3, 0)
            store(table, at, load(table, at) + widened(table, count3) * weight)


@helper
def _mirror(table: np.ndarray) -> None:
    """Fill in the half of a symmetric table that was not counted."""
    for channel in range(table.shape[0]):
        for j in range(LANES, table.shape[2]):
            for i in range(j & -LANES):
                table[channel, j >> 4, i, j & 15] = table[channel, i >> 4, j, i & 15]


@helper
def _count_on_both(sides: np.ndarray, one: int, other: int) -> int:
    """The number of entries on two sides at once."""
    size = 0
    for word in range(sides.shape[1]):
        size += popcount(sides[one, word] & sides[other, word])
    return size


@kernel
def count_table(node: Packed, one: int, other: int, words: np.ndarray, table: np.ndarray) -> None:
    """Fill `table` for the entries that are on both sides.

    They are packed into fresh words first, so the cost follows their number and not the node's.
    """
    answers, sides, run_of, weight, channel = node
    for start in range(0, table.size, LANES):
        store(table, (0, 0, 0, start), constant(table, 0))
    is_square = table.shape[2] > (table.shape[1] - 1) * LANES
    half = is_square and _count_on_both(sides, one, other) > _MIRROR_FROM * len(table)
    rows = run = 0
    for word in range(sides.shape[1]):
        members = sides[one, word] & sides[other, word]
        while members:
            # Take the lowest set bit out of `members`.
            below = members - np.uint64(1)
            entry = 64 * word + popcount(below & ~members)
            members &= below
            # Count the rows so far when the weight changes, or when `words` is full.
            if rows and (run_of[entry] != run or rows == 16 * len(words)):
                _add_words(words, rows, broadcast(weight, (run,)), table, channel[run], half)
                rows = 0
            # Doubling shifts a word to make room for this row's bit, and 0 clears a new word.
            run, shift = run_of[entry], constant(words, 2 if rows & 15 else 0)
            for chunk in range(answers.shape[1]):
                at, bit = (rows >> 4, chunk * LANES), bits(answers, (entry, chunk))
                store(words, at, load(words, at) * shift + bit)
            rows += 1
    if rows:
        _add_words(words, rows, broadcast(weight, (run,)), table, channel[run], half)
    if half:
        _mirror(table)


@helper
def _subtract_from(whole: np.ndarray, table: np.ndarray) -> None:
    """Turn the table of some rows into that of the rest of `whole`."""
    for start in range(0, table.size, LANES):
        store(
            table, (0, 0, 0, start), load(whole, (0, 0, 0, start)) - load(table, (0, 0, 0, start))
        )


@helper
def _add(other: np.ndarray, table: np.ndarray) -> None:
    """Add the table of some other rows to `table`."""
    for start in range(0, table.size, LANES):
        at = (0, 0, 0, start)
        store(table, at, load(table, at) + load(other, at))


@helper
def _score_two_classes(table: np.ndarray, scores: np.ndarray) -> None:
    """The one channel is the gain of class 1 over class 0.

    A split gives class 1 to one of its parts, so only the extremes of a part's gain matter.
    """
    zero, whole = constant(table, 0), broadcast(table, (0, 0, 0, 0))
    for chunk in range(table.shape[1]):
        yes_high = yes_low = no_high = no_low = zero
        for i in range(table.shape[2]):
            in_yes = load(table, (0, chunk, i, 0))
            in_no = broadcast(table, (0, 0, i, 0)) - in_yes
            yes_high, yes_low = max(yes_high, in_yes), min(yes_low, in_yes)
            no_high, no_low = max(no_high, in_no), min(no_low, in_no)
        yes = load(table, (0, chunk, 0, 0))
        store(scores, (YES, 0, chunk * LANES), max(yes, zero))
        store(scores, (NO, 0, chunk * LANES), max(whole - yes, zero))
        store(scores, (YES, 1, chunk * LANES), max(yes_high, yes - yes_low))
        store(scores, (NO, 1, chunk * LANES), max(no_high, whole - yes - no_low))


@helper
def _quarters(table: np.ndarray, channel: int, chunk: int, i: int) -> tuple[Lanes, ...]:
    """The weight of the four leaves under a chunk's tests and then test i."""
    both, yes = load(table, (channel, chunk, i, 0)), load(table, (channel, chunk, 0, 0))
    only_i = broadcast(table, (channel, 0, i, 0)) - both
    return both, yes - both, only_i, broadcast(table, (channel, 0, 0, 0)) - yes - only_i


@helper
def _score_any_classes(table: np.ndarray, rule: LeafRule, scores: np.ndarray) -> None:
    """Each class has a channel. The rows' sizes follow, then their surplus, if the rule reads them.

    A leaf that is too small scores `worst`. Where gains are never negative, 0 is low enough: the
    tree without that leaf's split is then as good, and smaller.
    """
    min_leaf, worst, guarded = rule
    n_classes = len(table) - (min_leaf > 0) - (guarded >= 0)
    least, bad, zero = constant(table, min_leaf), constant(table, worst), constant(table, 0)
    for chunk in range(table.shape[1]):
        best_yes = best_no = bad
        for i in range(table.shape[2]):
            # The best leaf in each quarter: y or n for the chunk's test, and then for test i.
            yy = yn = ny = nn = bad
            for channel in range(n_classes):
                gain = _quarters(table, channel, chunk, i)
                if channel == guarded:
                    surplus = _quarters(table, len(table) - 1, chunk, i)
                    gain = (
                        where_less(surplus[0], zero, bad, gain[0]),
                        where_less(surplus[1], zero, bad, gain[1]),
                        where_less(surplus[2], zero, bad, gain[2]),
                        where_less(surplus[3], zero, bad, gain[3]),
                    )
                yy, yn, ny, nn = (
                    max(yy, gain[0]),
                    max(yn, gain[1]),
                    max(ny, gain[2]),
                    max(nn, gain[3]),
                )
            if min_leaf > 0:
                size = _quarters(table, n_classes, chunk, i)
                yy, yn = where_less(size[0], least, bad, yy), where_less(size[1], least, bad, yn)
                ny, nn = where_less(size[2], least, bad, ny), where_less(size[3], least, bad, nn)
            if i == 0:
                store(scores, (YES, 0, chunk * LANES), yy)
                store(scores, (NO, 0, chunk * LANES), ny)
            best_yes, best_no = max(best_yes, yy + yn), max(best_no, ny + nn)
        store(scores, (YES, 1, chunk * LANES), best_yes)
        store(scores, (NO, 1, chunk * LANES), best_no)


@kernel
def solve_depth_two(
    table: np.ndarray, rule: LeafRule, scores: np.ndarray, best: np.ndarray
) -> None:
    """Solve depth 2 from a table.

    `scores[answer, k, test]` becomes the best gain below that answer with k splits, and `best[k]`
    the best gain of the whole set with k splits.
    """
    if len(table) == 1:
        _score_two_classes(table, scores)
    else:
        _score_any_classes(table, rule, scores)
    one_split = two_splits = three_splits = constant(table, rule.worst)
    for start in range(0, scores.shape[2], LANES):
        yes_leaf, yes_split = load(scores, (YES, 0, start)), load(scores, (YES, 1, start))
        no_leaf, no_split = load(scores, (NO, 0, start)), load(scores, (NO, 1, start))
        one_split = max(one_split, yes_leaf + no_leaf)
        two_splits = max(two_splits, max(yes_split + no_leaf, yes_leaf + no_split))
        three_splits = max(three_splits, yes_split + no_split)
    best[0], best[1] = scores[YES, 0, 0], largest(one_split)
    best[2], best[3] = largest(two_splits), largest(three_splits)


@helper
def _extends_previous(sides: np.ndarray, test: int) -> bool:
    """Whether a test's table is cheaper to build on that of the test before it.

    It must pass every row that the one before does, as the next threshold of a column does. And
    the rows that it adds must be clearly fewer than those on its smaller side.
    """
    added = _count_on_both(sides, 2 * test - 1, 2 * test)
    smaller = min(_count_on_both(sides, 0, 2 * test), _count_on_both(sides, 0, 2 * test + 1))
    return bool(
        added + _ROWS_PER_ADDITION < smaller
        and not _count_on_both(sides, 2 * test - 2, 2 * test + 1)
    )


@kernel
def solve_sides(
    node: Packed,
    whole: np.ndarray,
    blocks: np.ndarray,
    leaf_rule: LeafRule,
    scratch: Scratch,
    previous: np.ndarray,
    tables: np.ndarray,
    best: np.ndarray,
) -> None:
    """Depth 3: solve depth 2 on both sides of each test, into `best[side]`.

    Only the smaller side is counted, or, along a column's thresholds, the rows that a test adds to
    the `previous` one's table. The other side extends by subtraction from `whole`. `blocks` are
    ranges of tests. The tables are kept if `tables` has room.
    """
    words, table, scores = scratch
    for block in range(len(blocks)):
        extends = False
        for test in range(blocks[block, 0], blocks[block, 1]):
            side = 2 * test
            if extends:
                count_table(node, side - 1, side, words, table)
                _add(previous, table)
            else:
                # Move to the "no" side if it is the smaller.
                side += _count_on_both(node.sides, 0, side) > _count_on_both(
                    node.sides, 0, side + 1
                )
                count_table(node, side, side, words, table)
            extends = test + 1 < blocks[block, 1] and _extends_previous(node.sides, test + 1)
            for _ in range(2):
                solve_depth_two(table, leaf_rule, scores, best[side])
                if extends and side & 1 == YES:
                    for start in range(0, table.size, LANES):
                        store(previous, (0, 0, 0, start), load(table, (0, 0, 0, start)))
                if len(tables):
                    for start in range(0, table.size, LANES):
                        store(tables, (side, 0, 0, 0, start), load(table, (0, 0, 0, start)))
                _subtract_from(whole, table)
                side ^= 1


@kernel
def count_yes_sides(
    node: Packed, start: int, stop: int, words: np.ndarray, tables: np.ndarray
) -> None:
    """Fill `tables[test]` for these tests' "yes" sides. `tables[0]` must be there already."""
    for test in range(start, stop):
        table = tables[test]
        side = 2 * test
        if test > start and _extends_previous(node.sides, test):
            count_table(node, side - 1, side, words, table)
            _add(tables[test - 1], table)
        elif _count_on_both(node.sides, 0, side) > _count_on_both(node.sides, 0, side + 1):
            count_table(node, side + 1, side + 1, words, table)
            _subtract_from(tables[0], table)
        else:
            count_table(node, side, side, words, table)


@helper
def _join_quarters(quarters: np.ndarray, one: int, other: int, best: np.ndarray, side: int) -> None:
    """Raise `best[side]` to the trees that split it into these two quarters."""
    for left in range(4):
        for right in range(4):
            gain = quarters[one, left] + quarters[other, right]
            best[side, left + right + 1] = max(best[side, left + right + 1], gain)


@kernel
def solve_pairs(
    node: Packed,
    tables: np.ndarray,
    pairs: np.ndarray,
    leaf_rule: LeafRule,
    scratch: Scratch,
    quarters: np.ndarray,
    best: np.ndarray,
) -> None:
    """Depth 4: raise `best[side]` to the depth-3 trees that start with the pair's other test.

    Two tests make the same four quarters in either order, so each pair is solved once and serves
    both. The smallest quarter is counted, and each next one extends by a subtraction.
    """
    words, table, scores = scratch
    for pair in range(len(pairs)):
        first, second = 2 * pairs[pair, 0], 2 * pairs[pair, 1]
        one, other, smallest = first, second, len(node.answers) + 1
        for quarter in range(4):
            size = _count_on_both(node.sides, first + (quarter >> 1), second + (quarter & 1))
            if size < smallest:
                one, other, smallest = first + (quarter >> 1), second + (quarter & 1), size
        count_table(node, one, other, words, table)
        # Each step changes one answer: the second, the first, and the second again.
        for step in range(4):
            quarter = 2 * (one & 1) + (other & 1)
            solve_depth_two(table, leaf_rule, scores, quarters[quarter])
            if step == 1:
                _subtract_from(tables[other], table)
                one ^= 1
            elif step < 3:
                _subtract_from(tables[one], table)
                other ^= 1
        for answer in range(2):
            _join_quarters(quarters, 2 * answer, 2 * answer + 1, best, first + answer)
            _join_quarters(quarters, answer, 2 + answer, best, second + answer)

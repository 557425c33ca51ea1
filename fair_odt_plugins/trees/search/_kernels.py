"""Kernels for the best trees of depth up to four, from tables of pair counts.

A *table* belongs to a set of rows. `table[channel, chunk, i, lane]` is the channel's weight on the
rows that pass both test i and test 16 × chunk + lane. Test 0 passes every row, so the table also
holds the weight of each single test, and of the whole set.

Results are kept for each number of splits, so that the penalty and any limit on splits can be
applied afterwards, and the kernels work in whole numbers.
"""

from typing import NamedTuple

import numpy as np

from ._lanes import (
    LANES,
    Lanes,
    bits,
    constant,
    helper,
    kernel,
    largest,
    load,
    popcount,
    popcounts,
    spread,
    store,
    where_less,
    widened,
)

YES, NO = 0, 1
FORBIDDEN = -1e100

# From this many rows a channel, counting half of a table and mirroring it beats counting it all.
_MIRROR_FROM = 200


class Packed(NamedTuple):
    """A node's entries: their `answers` as bits, the `sides` as bitsets, and their runs."""

    answers: np.ndarray
    sides: np.ndarray
    run: np.ndarray
    weight: np.ndarray
    channel: np.ndarray


class Scratch(NamedTuple):
    words: np.ndarray
    table: np.ndarray
    scores: np.ndarray


class LeafRule(NamedTuple):
    """The least size of a leaf, or 0, and a score below that of any leaf that is allowed.

    A leaf may have the `guarded` class, if there is one, only if its surplus is not negative.
    """

    min_leaf: float
    worst: float
    guarded: int = -1


@helper
def _add_words(
    words: np.ndarray, rows: int, weight: Lanes, table: np.ndarray, channel: int, half: bool
) -> None:
    """Add rows of one weight to a table. `words[w, test]` has the answers of 16 rows as bits."""
    for chunk in range(table.shape[1]):
        for i in range(chunk * LANES if half else 0, table.shape[2], 4):
            # Four tests at a time share each load, and keep the vector units busy.
            a = b = c = d = constant(words, 0)
            for word in range((rows + 15) >> 4):
                others = load(words, (word, chunk * LANES))
                a = a + popcounts(others & spread(words, (word, i)))
                b = b + popcounts(others & spread(words, (word, i + 1)))
                c = c + popcounts(others & spread(words, (word, i + 2)))
                d = d + popcounts(others & spread(words, (word, i + 3)))
            at = (channel, chunk, i, 0)
            store(table, at, load(table, at) + widened(table, a) * weight)
            at = (channel, chunk, i + 1, 0)
            store(table, at, load(table, at) + widened(table, b) * weight)
            at = (channel, chunk, i + 2, 0)
            store(table, at, load(table, at) + widened(table, c) * weight)
            at = (channel, chunk, i + 3, 0)
            store(table, at, load(table, at) + widened(table, d) * weight)


@helper
def _mirror(table: np.ndarray) -> None:
    for channel in range(table.shape[0]):
        for j in range(LANES, table.shape[2]):
            for i in range(j & -LANES):
                table[channel, j >> 4, i, j & 15] = table[channel, i >> 4, j, i & 15]


@helper
def _size(sides: np.ndarray, one: int, other: int) -> int:
    """The number of entries on two sides at once. Side 2 × test + answer is a bitset."""
    size = 0
    for word in range(sides.shape[1]):
        size += popcount(sides[one, word] & sides[other, word])
    return size


@kernel
def count(node: Packed, one: int, other: int, words: np.ndarray, table: np.ndarray) -> None:
    """Fill `table` for the entries that are on both sides.

    They are packed into fresh words first, so the cost follows their number and not the node's.
    """
    answers, sides, run_of, weight, channel = node
    for start in range(0, table.size, LANES):
        store(table, (0, 0, 0, start), constant(table, 0))
    is_square = table.shape[2] > (table.shape[1] - 1) * LANES
    half = is_square and _size(sides, one, other) > _MIRROR_FROM * len(table)
    rows = run = 0
    for word in range(sides.shape[1]):
        members = sides[one, word] & sides[other, word]
        while members:
            below = members - np.uint64(1)
            entry = 64 * word + popcount(below & ~members)
            members &= below
            if rows and (run_of[entry] != run or rows == 16 * len(words)):
                _add_words(words, rows, spread(weight, (run,)), table, channel[run], half)
                rows = 0
            run, shift = run_of[entry], constant(words, 2 if rows & 15 else 0)
            for chunk in range(answers.shape[1]):
                at, bit = (rows >> 4, chunk * LANES), bits(answers, (entry, chunk))
                store(words, at, load(words, at) * shift + bit)
            rows += 1
    if rows:
        _add_words(words, rows, spread(weight, (run,)), table, channel[run], half)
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
def _score_two_classes(table: np.ndarray, scores: np.ndarray) -> None:
    """The one channel is the gain of class 1 over class 0.

    A split gives class 1 to one of its parts, so only the extremes of a part's gain matter.
    """
    zero, whole = constant(table, 0), spread(table, (0, 0, 0, 0))
    for chunk in range(table.shape[1]):
        yes_high = yes_low = no_high = no_low = zero
        for i in range(table.shape[2]):
            in_yes = load(table, (0, chunk, i, 0))
            in_no = spread(table, (0, 0, i, 0)) - in_yes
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
    only_i = spread(table, (channel, 0, i, 0)) - both
    return both, yes - both, only_i, spread(table, (channel, 0, 0, 0)) - yes - only_i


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
            a = b = c = d = bad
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
                a, b, c, d = max(a, gain[0]), max(b, gain[1]), max(c, gain[2]), max(d, gain[3])
            if min_leaf > 0:
                size = _quarters(table, n_classes, chunk, i)
                a, b = where_less(size[0], least, bad, a), where_less(size[1], least, bad, b)
                c, d = where_less(size[2], least, bad, c), where_less(size[3], least, bad, d)
            if i == 0:
                store(scores, (YES, 0, chunk * LANES), a)
                store(scores, (NO, 0, chunk * LANES), c)
            best_yes, best_no = max(best_yes, a + b), max(best_no, c + d)
        store(scores, (YES, 1, chunk * LANES), best_yes)
        store(scores, (NO, 1, chunk * LANES), best_no)


@kernel
def score(table: np.ndarray, rule: LeafRule, scores: np.ndarray, best: np.ndarray) -> None:
    """Solve depth 2 from a table.

    `scores[answer, k, test]` becomes the best gain below that answer with k splits, and `best[k]`
    the best gain of the whole set with k splits.
    """
    if len(table) == 1:
        _score_two_classes(table, scores)
    else:
        _score_any_classes(table, rule, scores)
    one = two = three = constant(table, rule.worst)
    for start in range(0, scores.shape[2], LANES):
        yes_leaf, yes_split = load(scores, (YES, 0, start)), load(scores, (YES, 1, start))
        no_leaf, no_split = load(scores, (NO, 0, start)), load(scores, (NO, 1, start))
        one = max(one, yes_leaf + no_leaf)
        two = max(two, max(yes_split + no_leaf, yes_leaf + no_split))
        three = max(three, yes_split + no_split)
    best[0], best[1] = scores[YES, 0, 0], largest(one)
    best[2], best[3] = largest(two), largest(three)


@helper
def _follows(sides: np.ndarray, test: int) -> bool:
    """Whether a test passes all that the one before it does, and fewer others than either side."""
    added = _size(sides, 2 * test - 1, 2 * test)
    smaller = min(_size(sides, 0, 2 * test), _size(sides, 0, 2 * test + 1))
    return bool(added + 64 < smaller and not _size(sides, 2 * test - 2, 2 * test + 1))


@kernel
def solve_sides(
    node: Packed,
    whole: np.ndarray,
    blocks: np.ndarray,
    leaf_rule: LeafRule,
    scratch: Scratch,
    before: np.ndarray,
    tables: np.ndarray,
    best: np.ndarray,
) -> None:
    """Depth 3: solve depth 2 on both sides of each test, into `best[side]`.

    Only the smaller side is counted, or, along a column's thresholds, the rows that a test adds to
    the one `before` it. `blocks` are ranges of tests. The tables are kept if `tables` has room.
    """
    words, table, scores = scratch
    for block in range(len(blocks)):
        follows = False
        for test in range(blocks[block, 0], blocks[block, 1]):
            side = 2 * test
            if follows:
                count(node, side - 1, side, words, table)
                for start in range(0, table.size, LANES):
                    at = (0, 0, 0, start)
                    store(table, at, load(table, at) + load(before, at))
            else:
                side += _size(node.sides, 0, side) > _size(node.sides, 0, side + 1)
                count(node, side, side, words, table)
            follows = test + 1 < blocks[block, 1] and _follows(node.sides, test + 1)
            for _ in range(2):
                score(table, leaf_rule, scores, best[side])
                if follows and side & 1 == YES:
                    for start in range(0, table.size, LANES):
                        store(before, (0, 0, 0, start), load(table, (0, 0, 0, start)))
                if len(tables):
                    for start in range(0, table.size, LANES):
                        store(tables, (side, 0, 0, 0, start), load(table, (0, 0, 0, start)))
                _subtract_from(whole, table)
                side ^= 1


@helper
def _join(quarters: np.ndarray, one: int, other: int, best: np.ndarray, side: int) -> None:
    """Offer two quarters as the subtrees of a split on `side`."""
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
    both. The smallest quarter is counted, and each next one follows by a subtraction.
    """
    words, table, scores = scratch
    for pair in range(len(pairs)):
        first, second = 2 * pairs[pair, 0], 2 * pairs[pair, 1]
        one, other, smallest = first, second, len(node.answers) + 1
        for quarter in range(4):
            size = _size(node.sides, first + (quarter >> 1), second + (quarter & 1))
            if size < smallest:
                one, other, smallest = first + (quarter >> 1), second + (quarter & 1), size
        count(node, one, other, words, table)
        for step in range(4):
            quarter = 2 * (one & 1) + (other & 1)
            score(table, leaf_rule, scores, quarters[quarter])
            if step == 1:
                _subtract_from(tables[other], table)
                one ^= 1
            elif step < 3:
                _subtract_from(tables[one], table)
                other ^= 1
        for answer in range(2):
            _join(quarters, 2 * answer, 2 * answer + 1, best, first + answer)
            _join(quarters, answer, 2 + answer, best, second + answer)

"""How well each test of a blind rule reveals the group."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inputs import Column, factorize, to_floats
from ..problem import Rows, share
from ._candidates import candidate_tests, even_thresholds
from .features import Feature, Features, Split

# An answer that only a few people give reveals little, so it is pulled toward the overall share.
_DOUBT_IN_ROWS = 10
# "100% are in the group, against 99% of all" says next to nothing. So a rise in a group's share is
# measured against the room that it has to rise, or against this much if it has less.
_LEAST_ROOM = 0.25
STRONG = 0.5

# A numeric column is cut finely enough to set apart a small group at either end, such as the
# oldest 1%, but not into slices so thin that one would look telling by chance.
_ROWS_IN_A_SLICE = 250
_FEWEST_THRESHOLDS = 16
_MOST_THRESHOLDS = 200
# The work grows with the square of the categories, and a rare one cannot be a strong proxy.
_MOST_CATEGORIES = 1000


class Proxy(NamedTuple):
    """Of the people who give this `answer` to the `test`, this `share` are in the `group`.

    `strength` runs from 0, where that is the group's `overall` share, to 1, where it is all of
    them. For a group of over 75% of the people it stays lower, as there is little to reveal.
    """

    test: str
    answer: bool
    group: str
    share: float
    overall: float
    strength: float

    def __str__(self) -> str:
        who = self.test if self.answer else f"not ({self.test})"
        return f"{who}: {self.share:.0%} are {self.group}, against {self.overall:.0%} of all"


def rank_proxies(
    tests: Sequence[str], passing: Iterable[np.ndarray], rows: Rows, least_reach: float = 0
) -> tuple[Proxy, ...]:
    """Each test's most telling answer, from the weight that passes it in each block.

    An answer counts only if at least the share `least_reach` of the group gives it.
    """
    blocks, weight = rows.blocks, rows.total().sum(axis=1)
    members: dict[tuple[int, Any], list[int]] = {}
    for block, group in enumerate(blocks.group):
        for column, value in enumerate(blocks.groups.values[group]):
            if value is not None:
                members.setdefault((column, value), []).append(block)
    if not members or not tests:
        return ()
    passed = np.array(list(passing))
    sides = np.stack([weight - passed, passed], axis=1)
    # By test, answer and group: the group's members, and all whose sensitive column is known.
    counts = np.stack([sides[..., each].sum(axis=-1) for each in members.values()], axis=-1)
    columns = np.array([column for column, _ in members])
    size = counts @ np.equal.outer(columns, columns)
    overall = share(counts[0].sum(axis=0), size[0].sum(axis=0))
    doubt = _DOUBT_IN_ROWS * weight.sum() / len(rows.positions)
    lift = (counts - overall * size) / (size + doubt)
    strength = lift / np.maximum(1 - overall, _LEAST_ROOM)
    strength[counts < least_reach * counts[0].sum(axis=0)] = 0
    found, names = [], [str(value) for _, value in members]
    for i, test in enumerate(tests):
        answer, group = np.unravel_index(strength[i].argmax(), strength[i].shape)
        among = counts[i, answer, group] / (size[i, answer, group] or 1)
        figures = np.clip([among, overall[group], strength[i, answer, group]], 0, 1).tolist()
        found.append(Proxy(test, bool(answer), names[group], *figures))
    return tuple(sorted(found, key=lambda each: -each.strength))


def find_proxies(
    features: Features,
    tests: Sequence[Split],
    values: dict[int, np.ndarray],
    rows: Rows,
    least_reach: float = 0,
) -> tuple[Proxy, ...]:
    """The same, from the columns of the given rows. A deep tree has thousands of tests."""
    tables, width = {}, len(rows.blocks)
    for column in {test.column for test in tests}:
        own, limits = rows.kept(values[column]), [t.value for t in tests if t[:2] == (column, "<=")]
        if features.columns[column].kind in ("category", "binary"):
            levels, level = np.unique(own, return_inverse=True)
        else:
            levels = np.array([*sorted(limits), np.inf, np.nan])
            level = levels.searchsorted(own)
        table = np.bincount(level * width + rows.block, rows.weight, len(levels) * width)
        tables[column] = levels, table.reshape(-1, width).astype(float)
    # As floats, the product is BLAS's, and many times quicker.
    passing = (
        features.passes(t, tables[t.column][0]).astype(float) @ tables[t.column][1] for t in tests
    )
    return rank_proxies([features.describe(test) for test in tests], passing, rows, least_reach)


def column_proxies(
    table: Sequence[Column], ignored: Collection[int], rows: Rows, least_reach: float = 0
) -> pd.DataFrame:
    """The most telling test of each column, strongest first.

    A user's model may read what a tree would refuse, so no column is refused here.
    """
    found: list[Proxy] = []
    for i in sorted(set(range(len(table))) - set(ignored)):
        candidates: list[Proxy] = []
        for feature, values in _readings(table[i], table[i].name or f"x{i}"):
            features = Features((feature,), named=True)
            tests = candidate_tests(features, {0: values}, _fine_thresholds)
            candidates += find_proxies(features, tests, {0: values}, rows, least_reach)
        if candidates:
            found.append(max(candidates, key=lambda each: each.strength))
    frame = pd.DataFrame(found, columns=list(Proxy._fields))
    return frame.sort_values("strength", ascending=False, ignore_index=True)


def _fine_thresholds(position: int, values: np.ndarray) -> list[float]:
    most = np.clip(len(values) // _ROWS_IN_A_SLICE, _FEWEST_THRESHOLDS, _MOST_THRESHOLDS)
    return even_thresholds(values, int(most))


def _readings(column: Column, name: str) -> Iterator[tuple[Feature, np.ndarray]]:
    """Each way that a model could read the column. Numbers as text may be amounts or codes."""
    kind = column.values.dtype.kind
    if kind in "iuf":
        yield Feature(name, "number"), to_floats(column)
        return
    if kind == "M":
        dates = pd.DatetimeIndex(column.values)
        years = dates.year + (dates.day_of_year - 1) / 366
        yield Feature(f"year({name})", "number"), years.to_numpy(dtype=float)
        return
    try:
        codes, values = factorize(column, allow_missing=True)
    except TypeError:  # Cells such as lists, to which no test can be put.
        return
    yield _as_categories(name, codes, values)
    numbers = pd.to_numeric(pd.Series(map(str, values), dtype=object), errors="coerce")
    if numbers.count() > len(values) / 2:
        # A missing value has the code -1, and so takes the last entry. A word, such as "Exempt",
        # is not missing, and fails every threshold.
        yield Feature(name, "number"), np.append(numbers.fillna(np.inf), np.nan)[codes]


def _as_categories(name: str, codes: np.ndarray, values: list[Any]) -> tuple[Feature, np.ndarray]:
    """The commonest values as categories, and each row's position as `Features.read` gives it."""
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    position = np.full(len(values), -1.0)
    position[commonest] = np.arange(len(commonest))
    feature = Feature(name, "category", tuple(values[code] for code in commonest))
    return feature, np.append(position, np.nan)[codes]

"""How well each test of a blind rule reveals the group."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..inputs import Column, factorize, to_floats
from ..problem import Blocks, Rows, share
from ..support import Label
from ._candidates import candidate_tests
from ._reading import UNSEEN
from ._thresholds import even_thresholds
from .features import ColumnValues, Feature, Features, Split, answer_text

# An answer that only a few people give reveals little, so its share is smoothed toward the overall
# one by a prior of this many rows.
_PRIOR_ROWS = 10
# "100% are in the group, against 99% of all" says next to nothing. So a rise in a group's share is
# measured against the room that it has to rise, or against this much if it has less.
_LEAST_ROOM = 0.25

# A numeric column is cut finely enough to set apart a small group at either end, such as the
# oldest 1%, but not into slices so thin that one would look like a proxy by chance.
_ROWS_IN_A_SLICE = 250
_FEWEST_THRESHOLDS = 16
_MOST_THRESHOLDS = 200
# The work grows with the square of the categories, and a rare one cannot be a strong proxy.
_MOST_CATEGORIES = 1000


class Proxy(NamedTuple):
    """Of the people who give this `answer` to the `test`, this `share` are in the `group`.

    `strength` runs from 0, where that is the group's `overall` share, to 1, where it is all of
    them. For a group of over 75% of the people it stays lower, as there is little to reveal.
    `condition` says in words who those people are, such as "age is above 37".
    """

    test: str
    answer: bool
    group: str
    share: float
    overall: float
    strength: float
    condition: str

    def __str__(self) -> str:
        who = answer_text(self.test, self.answer)
        return f"{who}: {self.share:.0%} are {self.group}, against {self.overall:.0%} of all"


def proxy_frame(proxies: Iterable[Proxy]) -> pd.DataFrame:
    return pd.DataFrame(list(proxies), columns=list(Proxy._fields))


def rank_proxies(
    features: Features,
    tests: Sequence[Split],
    passing: Iterable[np.ndarray],
    rows: Rows,
    least_reach: float = 0,
) -> tuple[Proxy, ...]:
    """The answer to each test that says most about some group, strongest first.

    `passing` has the weight that passes each test in each block. If n people give an answer, k of
    them are in a group, and its overall share is p, then::

        strength = (k - p * n) / (n + _PRIOR_ROWS) / max(1 - p, _LEAST_ROOM)

    An answer counts only if at least the share `least_reach` of the group gives it.
    """
    groups = _blocks_of_each_group(rows.blocks)
    if not groups or not tests:
        return ()
    block_weight = rows.total().sum(axis=1)
    passed = np.array(list(passing))
    by_block = np.stack([block_weight - passed, passed], axis=1)

    # By test, answer and group: k, and n. Only those whose sensitive column is known count in n.
    members = np.stack([by_block[..., blocks].sum(axis=-1) for blocks in groups.values()], axis=-1)
    columns = np.array([column for column, _ in groups])
    people = members @ np.equal.outer(columns, columns)

    group_weight = members[0].sum(axis=0)
    overall = share(group_weight, people[0].sum(axis=0))
    prior = _PRIOR_ROWS * block_weight.sum() / len(rows.positions)
    lift = (members - overall * people) / (people + prior)
    strength = lift / np.maximum(1 - overall, _LEAST_ROOM)
    strength[members < least_reach * group_weight] = 0

    strongest = strength.reshape(len(tests), -1).argmax(axis=1)
    answer, group = np.unravel_index(strongest, strength.shape[1:])
    chosen = (np.arange(len(tests)), answer, group)
    shares = members[chosen] / np.where(people[chosen] == 0, 1, people[chosen])
    figures = np.column_stack([shares, overall[group], strength[chosen]]).clip(0, 1).tolist()

    names = [str(value) for _, value in groups]
    proxies = []
    for i, test in enumerate(tests):
        its_share, its_overall, its_strength = figures[i]
        proxy = Proxy(
            test=features.describe(test),
            answer=bool(answer[i]),
            group=names[group[i]],
            share=its_share,
            overall=its_overall,
            strength=its_strength,
            condition=features.answer_words(test, bool(answer[i])),
        )
        proxies.append(proxy)
    return tuple(sorted(proxies, key=lambda proxy: -proxy.strength))


def _blocks_of_each_group(blocks: Blocks) -> dict[tuple[int, Label], list[int]]:
    """The blocks that have each value of each sensitive column."""
    found: dict[tuple[int, Label], list[int]] = {}
    for block, group in enumerate(blocks.group):
        for column, value in enumerate(blocks.groups.values[group]):
            if value is not None:
                found.setdefault((column, value), []).append(block)
    return found


def find_proxies(
    features: Features,
    tests: Sequence[Split],
    values: ColumnValues,
    rows: Rows,
    least_reach: float = 0,
) -> tuple[Proxy, ...]:
    """`rank_proxies`, from the columns of the given rows.

    A deep tree has thousands of tests, so each column is counted once, and not once a test.
    """
    histograms = {}
    for column in {test.column for test in tests}:
        thresholds = [test.value for test in tests if test.is_threshold_on(column)]
        feature = features.columns[column]
        histograms[column] = _histogram(feature, rows.kept(values[column]), thresholds, rows)
    passing = []
    for test in tests:
        levels, weight = histograms[test.column]
        # As floats, the product is BLAS's, and many times quicker.
        passing.append(features.passes(test, levels).astype(float) @ weight)
    return rank_proxies(features, tests, passing, rows, least_reach)


def _histogram(
    feature: Feature, values: np.ndarray, thresholds: list[float], rows: Rows
) -> tuple[np.ndarray, np.ndarray]:
    """A value for each bin that the tests tell apart, and each bin's weight in each block."""
    if feature.kind in ("category", "binary"):
        levels, level = np.unique(values, return_inverse=True)
    else:
        levels = np.array([*sorted(thresholds), np.inf, np.nan])
        level = levels.searchsorted(feature.amounts(values))
        # A threshold stands for the numbers up to it, and so must not be taken for a special code.
        levels = np.where(np.isin(levels, feature.codes), np.nextafter(levels, -np.inf), levels)
        for code in feature.codes:
            level[values == code] = len(levels)
            levels = np.append(levels, code)
    n_blocks = len(rows.blocks)
    weight = np.bincount(level * n_blocks + rows.block, rows.weight, len(levels) * n_blocks)
    return levels, weight.reshape(-1, n_blocks).astype(float)


def column_proxies(
    table: Sequence[Column], ignored: Collection[int], rows: Rows, least_reach: float = 0
) -> pd.DataFrame:
    """The strongest proxy among each column's tests, strongest first.

    A user's model may read what a tree would refuse, so no column is refused here.
    """
    strongest = []
    for i, column in enumerate(table):
        if i in ignored:
            continue
        proxies: list[Proxy] = []
        for feature, reading in _readings(column, column.name or f"x{i}"):
            values = {0: reading}
            features = Features((feature,), named=True).noting_missing(values)
            tests = candidate_tests(features, values, _fine_thresholds)
            proxies += find_proxies(features, tests, values, rows, least_reach)
        if proxies:
            strongest.append(max(proxies, key=lambda proxy: proxy.strength))
    return proxy_frame(strongest).sort_values("strength", ascending=False, ignore_index=True)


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


def _as_categories(name: str, codes: np.ndarray, values: list[Label]) -> tuple[Feature, np.ndarray]:
    """The commonest values as categories, and each row's position as `Feature.read` gives it."""
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    position = np.full(len(values), float(UNSEEN))
    position[commonest] = np.arange(len(commonest))
    feature = Feature(name, "category", tuple(values[code] for code in commonest))
    return feature, np.append(position, np.nan)[codes]

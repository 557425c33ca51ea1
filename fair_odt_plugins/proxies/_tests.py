"""How well the tests of a blind rule reveal the group, and which of them it must pass over."""

from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..columns import (
    UNSEEN,
    ColumnValues,
    Feature,
    Features,
    Path,
    Split,
    answer_text,
    by_levels,
    candidate_tests,
    even_thresholds,
)
from ..inputs import Column, check_number, factorize, to_floats
from ..problem import Rows
from ..support import Label
from ._strength import Revealed, reveal

MAX_PROXY_STRENGTH = 0.95
"""A proxy above this strength is close. On Adult, Husband has 1 and Craft-repair about 0.85."""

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
    `condition` says in words who those people are, such as "age is above 37". If the test reveals
    the group only after other tests, it names those too, and the figures are for all together.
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


def check_max_proxy_strength(max_proxy_strength: float | None) -> None:
    if max_proxy_strength is not None:
        check_number("max_proxy_strength", max_proxy_strength, 0, 1)


def are_close_proxies(weight: np.ndarray, rows: Rows, max_strength: float | None) -> np.ndarray:
    """Whether each set of rows, such as a leaf or a bin, all but identifies a group.

    `weight` has each set's weight in each block of `rows`, with the shape (sets, blocks). For the
    given rows in a `mask`, that is ``rows.total(rows.kept(mask)).sum(axis=1)``.
    """
    if max_strength is None:
        return np.zeros(len(weight), dtype=bool)
    return reveal(weight, rows).strength.max(axis=1, initial=0) > max_strength


def close_proxies(
    features: Features,
    paths: Sequence[Path],
    weight: np.ndarray,
    rows: Rows,
    max_strength: float | None,
) -> dict[int, Proxy]:
    """The sets that `are_close_proxies`, by position, each as an entry for `passed_over`.

    A set is the people who give all the answers on its path. Its entry names the last test.
    """
    close = np.flatnonzero(are_close_proxies(weight, rows, max_strength)).tolist()
    if not close:
        return {}
    revealed = reveal(weight, rows)
    return {i: _as_proxy(features, paths[i], revealed, i) for i in close}


def screen_tests(
    features: Features,
    tests: Sequence[Split],
    values: ColumnValues,
    rows: Rows,
    max_strength: float | None,
) -> tuple[list[Split], tuple[Proxy, ...]]:
    """The tests that are allowed, and the close proxies that are passed over, strongest first.

    A test is passed over if either answer is above `max_strength`. None allows every test.
    """
    if max_strength is None:
        return list(tests), ()
    passing = passing_weight(features, tests, values, rows)
    following = following_columns(tests, passing, rows)
    close = close_tests(features, tests, passing, rows, max_strength, following)
    return [test for test in tests if test not in close], tuple(close.values())


def close_tests(
    features: Features,
    tests: Sequence[Split],
    passing: np.ndarray,
    rows: Rows,
    max_strength: float | None,
    following: Set[int],
) -> dict[Split, Proxy]:
    """The tests that are close proxies, from the weight that passes each in each block.

    So are all those on the `following` columns, as `following_columns` finds them.
    """
    is_close = are_close_proxies(_by_answer(passing, rows), rows, max_strength)
    is_close = is_close[::2] | is_close[1::2]
    is_close |= np.isin([test.column for test in tests], list(following))
    places = np.flatnonzero(is_close)
    close = [tests[i] for i in places.tolist()]
    return _strongest_answers(features, close, passing[places], rows)


def following_columns(tests: Sequence[Split], passing: np.ndarray, rows: Rows) -> set[int]:
    """The columns that follow the groups' probabilities more than the true groups could explain.

    With one, such as the make-up of a district, a rule could level the estimates and leave the
    true groups as far apart as they were.
    """
    if rows.blocks.overlap is None or not tests:
        return set()
    design_effect = rows.squares().sum() / rows.total().sum()
    is_impossible = rows.blocks.overlap.are_impossible(passing, design_effect)
    return {tests[i].column for i in np.flatnonzero(is_impossible).tolist()}


def strongest_first(proxies: Iterable[Proxy]) -> tuple[Proxy, ...]:
    """In order of strength, and each only once."""
    return tuple(sorted(dict.fromkeys(proxies), key=lambda proxy: -proxy.strength))


def rank_proxies(
    features: Features,
    tests: Sequence[Split],
    passing: Iterable[np.ndarray],
    rows: Rows,
    least_reach: float = 0,
) -> tuple[Proxy, ...]:
    """The answer to each test that says most about some group, strongest first.

    `passing` has the weight that passes each test in each block. An answer counts only if at least
    the share `least_reach` of the group gives it.
    """
    proxies = _strongest_answers(features, tests, np.array(list(passing)), rows, least_reach)
    return tuple(proxies.values())


def find_proxies(
    features: Features,
    tests: Sequence[Split],
    values: ColumnValues,
    rows: Rows,
    least_reach: float = 0,
) -> tuple[Proxy, ...]:
    """`rank_proxies`, from the columns of the given rows."""
    passing = passing_weight(features, tests, values, rows)
    return rank_proxies(features, tests, passing, rows, least_reach)


def _by_answer(passing: np.ndarray, rows: Rows) -> np.ndarray:
    """Two sets for each test: those who fail it, and then those who pass."""
    failing = (rows.total().sum(axis=1) - passing).clip(min=0)
    return np.stack([failing, passing], axis=1).reshape(-1, len(rows.blocks))


def _strongest_answers(
    features: Features,
    tests: Sequence[Split],
    passing: np.ndarray,
    rows: Rows,
    least_reach: float = 0,
) -> dict[Split, Proxy]:
    """An entry for each test, strongest first, or none at all if the rows have no groups."""
    if not tests:
        return {}
    revealed = reveal(_by_answer(passing, rows), rows)
    if not revealed.groups:
        return {}
    revealed.strength[revealed.reach < least_reach] = 0
    # Of two answers that are equally strong, the one that finds more of its group comes first.
    group = revealed.strength.argmax(axis=1)
    reach = revealed.reach[np.arange(len(group)), group]
    proxies: dict[Split, Proxy] = {}
    for place in np.lexsort((-reach, -revealed.strength.max(axis=1))).tolist():
        i, answer = divmod(place, 2)
        if tests[i] not in proxies:
            proxies[tests[i]] = _as_proxy(features, ((tests[i], bool(answer)),), revealed, place)
    return proxies


def _as_proxy(features: Features, path: Path, revealed: Revealed, place: int) -> Proxy:
    """The set at this place in `revealed`, with the group that it says most about."""
    test, answer = path[-1]
    group = revealed.strength[place].argmax()
    return Proxy(
        test=features.describe(test),
        answer=answer,
        group=revealed.groups[group],
        share=float(revealed.share[place, group]),
        overall=float(revealed.overall[group]),
        strength=float(revealed.strength[place, group]),
        condition=features.path_words(path),
    )


def passing_weight(
    features: Features, tests: Sequence[Split], values: ColumnValues, rows: Rows
) -> np.ndarray:
    """The weight that passes each test in each block, of shape (tests, blocks).

    A deep tree has thousands of tests, so each column is counted once, and not once a test.
    """
    n_blocks = len(rows.blocks)
    passing = np.empty((len(tests), n_blocks))
    for places, answers, level in by_levels(features, tests, values):
        bins = rows.kept(level) * n_blocks + rows.block
        weight = np.bincount(bins, rows.weight, answers.shape[1] * n_blocks)
        passing[places] = answers @ weight.reshape(-1, n_blocks)
    return passing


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

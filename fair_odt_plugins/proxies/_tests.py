"""How well the tests of a blind rule reveal the group, and which of them it must pass over."""

from collections.abc import Iterable, Iterator, Sequence, Set
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..columns import (
    ColumnValues,
    Features,
    Path,
    Split,
    answer_text,
    by_levels,
)
from ..inputs import check_number
from ..problem import Rows
from ._strength import Revealed, reveal

MAX_PROXY_STRENGTH = 0.95
"""A proxy above this strength is close. On Adult, Husband has 1 and Craft-repair about 0.85."""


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


def close_proxies(
    features: Features,
    paths: Sequence[Path],
    weight: np.ndarray,
    rows: Rows,
    max_strength: float | None,
) -> dict[int, Proxy]:
    """The sets that all but identify a group, by position, each as an entry for `passed_over`.

    A set, such as a leaf or a bin, is the people who give all the answers on its path. `weight`
    has the shape (sets, blocks). An entry names its set's last test.
    """
    if max_strength is None:
        return {}
    revealed = reveal(weight, rows)
    close = np.flatnonzero(revealed.are_above(max_strength)).tolist()
    return {i: _as_proxy(features, paths[i], revealed, i) for i in close}


def close_nodes(
    features: Features,
    paths: Sequence[Path],
    values: ColumnValues,
    rows: Rows,
    max_strength: float | None,
) -> list[Proxy]:
    """The `close_proxies` among some nodes, from the columns of the given rows."""
    weight = [block_weight(rows, rows.kept(features.on_path(path, values))) for path in paths]
    by_node = np.reshape(weight, (len(paths), len(rows.blocks)))
    return list(close_proxies(features, paths, by_node, rows, max_strength).values())


def block_weight(rows: Rows, members: np.ndarray) -> np.ndarray:
    """The weight of some of the rows, in each block."""
    weight = None if rows.weight is None else rows.weight[members]
    return np.bincount(rows.block[members], weight, len(rows.blocks)).astype(float)


def close_tests(
    features: Features,
    tests: Sequence[Split],
    passing: np.ndarray,
    rows: Rows,
    max_strength: float,
    following: Set[int],
) -> dict[Split, Proxy]:
    """The tests that are close proxies, from the weight that passes each in each block.

    So are all those on the `following` columns, as `following_columns` finds them.
    """
    is_close = reveal(_by_answer(passing, rows), rows).are_above(max_strength)
    is_close = is_close[::2] | is_close[1::2]
    is_close |= np.isin([test.column for test in tests], list(following))
    places = np.flatnonzero(is_close)
    close = [tests[i] for i in places.tolist()]
    return dict(strongest_answers(features, close, passing[places], rows))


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
    features: Features, tests: Sequence[Split], passing: Iterable[np.ndarray], rows: Rows
) -> tuple[Proxy, ...]:
    """The answer to each test that says most about some group, strongest first.

    `passing` has the weight that passes each test in each block.
    """
    return tuple(dict(strongest_answers(features, tests, np.array(list(passing)), rows)).values())


def find_proxies(
    features: Features, tests: Sequence[Split], values: ColumnValues, rows: Rows
) -> tuple[Proxy, ...]:
    """`rank_proxies`, from the columns of the given rows."""
    return rank_proxies(features, tests, passing_weight(features, tests, values, rows), rows)


def _by_answer(passing: np.ndarray, rows: Rows) -> np.ndarray:
    """Two sets for each test: those who fail it, and then those who pass."""
    failing = (rows.total().sum(axis=1) - passing).clip(min=0)
    return np.stack([failing, passing], axis=1).reshape(-1, len(rows.blocks))


def strongest_answers(
    features: Features,
    tests: Sequence[Split],
    passing: np.ndarray,
    rows: Rows,
    least_reach: float = 0,
) -> Iterator[tuple[Split, Proxy]]:
    """An entry for each test, strongest first, or none at all if the rows have no groups.

    An answer counts only if at least the share `least_reach` of the group gives it.
    """
    if not tests:
        return
    revealed = reveal(_by_answer(passing, rows), rows)
    if not revealed.groups:
        return
    revealed.strength[revealed.reach < least_reach] = 0
    # Of two answers that are equally strong, the one that finds more of its group comes first.
    group = revealed.strength.argmax(axis=1)
    reach = revealed.reach[np.arange(len(group)), group]
    seen = set()
    for place in np.lexsort((-reach, -revealed.strength.max(axis=1))).tolist():
        i, answer = divmod(place, 2)
        if i not in seen:
            seen.add(i)
            yield tests[i], _as_proxy(features, ((tests[i], bool(answer)),), revealed, place)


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

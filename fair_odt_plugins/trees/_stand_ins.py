"""How well each test of a blind rule reveals the group."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inputs import Column, Columns
from ..problem import Rows
from ._candidates import candidate_tests, even_thresholds, infer_features
from .features import Features, Split

# An answer that only a few people give reveals little, so it is pulled toward the overall share.
_DOUBT_IN_ROWS = 10
STRONG = 0.5


class StandIn(NamedTuple):
    """Of the people who give this `answer` to the `test`, this `share` are in the `group`.

    `strength` runs from 0, where that is the group's `overall` share, to 1, where it is all of
    them.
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


def stand_ins(
    tests: Sequence[str], passing: Iterable[np.ndarray], rows: Rows
) -> tuple[StandIn, ...]:
    """Each test's most telling answer, from the weight that passes it in each block."""
    blocks, weight = rows.blocks, rows.total().sum(axis=1)
    members: dict[tuple[int, Any], list[int]] = {}
    for block in np.concatenate(blocks.by_stratum()).tolist():
        for key in enumerate(blocks.groups.values[blocks.group[block]]):
            members.setdefault(key, []).append(block)
    if not members or not tests:
        return ()
    passed = np.array(list(passing))
    sides = np.stack([weight - passed, passed], axis=1)
    counts = np.stack([sides[..., each].sum(axis=-1) for each in members.values()], axis=-1)
    size = counts.sum(axis=-1, keepdims=True) / len(blocks.groups.columns)
    overall = counts[0].sum(axis=0) / size[0].sum()
    doubt = _DOUBT_IN_ROWS * weight.sum() / len(rows.positions)
    strength = (counts - overall * size) / (size + doubt) / np.maximum(1 - overall, 1e-12)
    found, names = [], [str(value) for _, value in members]
    for i, test in enumerate(tests):
        answer, group = np.unravel_index(strength[i].argmax(), strength[i].shape)
        share = counts[i, answer, group] / (size[i, answer, 0] or 1)
        figures = np.clip([share, overall[group], strength[i, answer, group]], 0, 1).tolist()
        found.append(StandIn(test, bool(answer), names[group], *figures))
    return tuple(sorted(found, key=lambda each: -each.strength))


def stand_ins_of(
    features: Features, tests: Sequence[Split], values: dict[int, np.ndarray], rows: Rows
) -> tuple[StandIn, ...]:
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
        tables[column] = levels, table.reshape(-1, width)
    passing = (features.passes(t, tables[t.column][0]) @ tables[t.column][1] for t in tests)
    return stand_ins([features.describe(test) for test in tests], passing, rows)


def column_stand_ins(table: Sequence[Column], ignored: Collection[int], rows: Rows) -> pd.DataFrame:
    """The most telling test of each column, strongest first. Dates and ids are passed over."""
    found: list[StandIn] = []
    for i in sorted(set(range(len(table))) - set(ignored)):
        own = Columns([table[i]._replace(name=table[i].name or f"x{i}")])
        with suppress(ValueError):
            features = infer_features(own, ())
            values = features.read(own, [0])[1]
            tests = candidate_tests(features, values, lambda _, x: even_thresholds(x, 16))
            found += stand_ins_of(features, tests, values, rows)[:1]
    frame = pd.DataFrame(found, columns=list(StandIn._fields))
    return frame.sort_values("strength", ascending=False, ignore_index=True)

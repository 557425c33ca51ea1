"""The rows of a comparison, and their split into parts."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing, check_random_state, indexable

from fair_odt_plugins.inputs import (
    GroupShares,
    check_aligned,
    factorize,
    is_table,
    read_column,
    read_columns,
    read_weights,
)
from fair_odt_plugins.problem import Problem, Rows

TEST, CALIBRATION, TRAIN = range(3)


class Part(NamedTuple):
    """Some rows, with `per_row` as the keywords of a fit and `rows` as the same in cells."""

    X: Any
    y: np.ndarray
    per_row: dict[str, Any]
    rows: Rows

    @classmethod
    def read(
        cls,
        problem: Problem,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        control_features: Any = None,
        sample_weight: Any = None,
        weights: Any = None,
        groups: Any = None,
    ) -> "Part":
        """The rows that count, in the problem's own groups."""
        people = {"sensitive_features": sensitive_features, "control_features": control_features}
        check_aligned(
            X=X, y=y, sample_weight=sample_weight, weights=weights, groups=groups, **people
        )
        if isinstance(sensitive_features, GroupShares):
            raise ValueError("A comparison needs each person's own group, and not GroupShares.")
        if (weights is None) != (problem.stake is None):
            raise ValueError("Give weights for both the rows and the test set, or for neither.")
        positive, blocks = problem.labels.is_positive(y), problem.blocks
        rows = Rows.learn(positive, read_weights(sample_weight), **people, blocks=blocks)
        if (cost := read_weights(weights, "weights")) is not None:
            rows = replace(rows, cost=rows.kept(cost))
        per_row = {"sample_weight": rows.weight, "weights": rows.cost}
        if groups is not None:
            per_row["groups"] = rows.kept(factorize(read_column(groups, "groups"))[0])
        kinds = (blocks.groups, blocks.group), (blocks.strata, blocks.stratum)
        for name, (categories, codes) in zip(people, kinds, strict=True):
            if categories is not None and categories.columns:
                names = categories.columns if all(categories.columns) else None
                table = pd.DataFrame(list(categories.values), columns=names).astype("category")
                per_row[name] = table.iloc[codes[rows.block]].reset_index(drop=True)
        (X,) = indexable(X)
        X = X if rows.origin is None else _safe_indexing(X, rows.origin)
        given = {name: values for name, values in per_row.items() if values is not None}
        rows = replace(rows, origin=None, n_given=len(rows.block))
        return cls(X, problem.labels.decode(rows.positive), given, rows)

    def take(self, marked: np.ndarray) -> "Part":
        if marked.all():
            return self
        index = np.flatnonzero(marked)
        per_row = {name: _safe_indexing(values, index) for name, values in self.per_row.items()}
        for table in per_row.values():
            if isinstance(table, pd.DataFrame):
                table.index = pd.RangeIndex(len(index))
        rows = replace(self.rows.only(marked), origin=None, n_given=len(index))
        return Part(_safe_indexing(self.X, index), self.y[index], per_row, rows)

    @property
    def people(self) -> dict[str, Any]:
        return {name: values for name, values in self.per_row.items() if "features" in name}

    @property
    def independence(self) -> float:
        """What a unit of weight counts for in an interval: less if rows repeat or vary in it."""
        rows = self.rows
        weight = np.ones(len(rows.block)) if rows.weight is None else rows.weight
        person = self.per_row.get("groups", np.arange(len(weight)))
        own = np.bincount(person, weight)[person] * weight
        seen = np.bincount(rows.block) > 0
        return float(
            (np.bincount(rows.block, weight)[seen] / np.bincount(rows.block, own)[seen]).min()
        )

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for data in (self.X, self.y, *self.per_row.values()):
            if is_table(data) or getattr(data, "ndim", 0) == 1:
                for column in read_columns(data, "X"):
                    digest.update(
                        pd.util.hash_pandas_object(pd.Series(column.values), index=False).to_numpy()
                    )
            else:
                digest.update(joblib.hash(data).encode())
        return digest.hexdigest()[:16]


def read_test(problem: Problem, test: Any) -> Part:
    """From (X, y, groups) and perhaps the strata, or from a dict of `fit`'s arguments."""
    return Part.read(problem, **test) if isinstance(test, Mapping) else Part.read(problem, *test)


def assign(whole: Part, shares: np.ndarray, seed: int, *, by_label: bool) -> np.ndarray:
    """Each row's part, with every group in its `shares`. A person's rows stay together."""
    block, cell = whole.rows.block, whole.rows.cell if by_label else whole.rows.block
    person: Any = slice(None)
    if "groups" in whole.per_row:
        _, first, person = np.unique(
            whole.per_row["groups"], return_index=True, return_inverse=True
        )
        block, cell = block[first], cell[first]
    order = np.lexsort((check_random_state(seed).random(len(cell)), cell))
    part, used = np.empty(len(order), dtype=int), np.flatnonzero(shares)
    for members in np.split(order, np.bincount(block).cumsum()[:-1]):
        # The rules must know a group, so a tiny one goes to calibration first.
        few = [each for each in (CALIBRATION, TEST, TRAIN) if each in used][: len(members)]
        part[members] = few if len(few) < len(used) else used[_deal(len(members), shares[used])]
    return part[person]


def _deal(count: int, shares: np.ndarray) -> np.ndarray:
    """A part for each of `count` rows, spread evenly, with at least one row in every part."""
    sizes = np.diff(np.round(np.cumsum(shares) / shares.sum() * count).astype(int), prepend=0)
    for empty in np.flatnonzero(sizes == 0):
        sizes[sizes.argmax()] -= 1
        sizes[empty] = 1
    turns = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
    return np.repeat(np.arange(len(sizes)), sizes)[np.argsort(turns, kind="stable")]

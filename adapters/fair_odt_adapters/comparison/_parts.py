"""The rows of a comparison, and their split into parts."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import joblib
import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from fair_odt_plugins.estimates import outcomes_by_columns, outcomes_by_score
from fair_odt_plugins.evidence import assign_parts
from fair_odt_plugins.inputs import (
    Categories,
    GroupShares,
    check_aligned,
    check_rows,
    class_array,
    is_table,
    known_outcomes,
    read_columns,
    read_weights,
    take_input,
)
from fair_odt_plugins.problem import Blocks, Confusion, Problem, Rows
from fair_odt_plugins.support import ArrayLike, MatrixLike, MissingLabels, listing

# The rules must know a group, so a tiny one goes to calibration first.
CALIBRATION, TEST, TRAIN = range(3)
_TEST_ARGUMENTS = ("X", "y", "sensitive_features", "control_features")

TestSet: TypeAlias = Sequence[MatrixLike] | Mapping[str, MatrixLike]
"""(X, y, sensitive_features), and perhaps the strata; or a dict of `fit`'s arguments."""


@dataclass(frozen=True, eq=False)
class Part:
    """Some rows, with `per_row` as the keywords of a fit and `rows` as the same in cells.

    If the groups are probabilities, `rows` has a piece of each row for each group. `y` is missing
    where the outcome is.
    `positions` says where each row was among those that the user gave. `chance` is each row's
    estimated chance of the favourable outcome, once a part with missing outcomes has been scored.
    """

    X: MatrixLike
    y: np.ndarray
    per_row: dict[str, ArrayLike]
    rows: Rows
    positions: np.ndarray
    chance: np.ndarray | None = None

    @classmethod
    def read(
        cls,
        problem: Problem,
        X: MatrixLike,
        y: ArrayLike,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        missing_labels: MissingLabels = "error",
    ) -> "Part":
        """The rows that count, in the problem's own groups."""
        people = {"sensitive_features": sensitive_features, "control_features": control_features}
        check_aligned(
            X=X, y=y, sample_weight=sample_weight, weights=weights, groups=groups, **people
        )
        check_rows(X, y)
        if (weights is None) != (problem.costs is None):
            raise ValueError("Give weights for both the rows and the test set, or for neither.")
        blocks = problem.blocks
        if isinstance(sensitive_features, GroupShares) != (blocks.overlap is not None):
            raise ValueError("Give GroupShares for both the rows and the test set, or for neither.")
        y, has_outcome = known_outcomes(y, missing_labels)
        positive = problem.labels.is_positive(y)
        rows = Rows.learn(
            positive,
            read_weights(sample_weight),
            sensitive_features,
            control_features,
            problem.unknown.missing_groups if blocks.groups.has_missing else "error",
            blocks,
            has_outcome,
        ).with_costs_and_people(weights, groups)
        positions = rows.positions
        rows = _renumbered(rows)
        block = rows.spread(rows.block)
        if isinstance(sensitive_features, GroupShares):
            people["sensitive_features"] = _take(sensitive_features, positions)
        else:
            people["sensitive_features"] = _as_table(blocks.groups, blocks.group[block])
        people["control_features"] = _as_table(blocks.strata, blocks.stratum[block])
        whole = _whole(rows)
        cost = read_weights(weights, "weights")
        per_row = {
            **people,
            "sample_weight": whole.weight,
            "weights": None if cost is None else cost[positions],
            "groups": whole.person,
        }
        y = problem.labels.decode(whole.positive)
        if whole.has_outcome is not None:
            y = np.where(whole.has_outcome, y.astype(object), np.array(None))
        return cls(
            X if len(positions) == len(positive) else take_input(X, positions),
            y,
            {name: values for name, values in per_row.items() if values is not None},
            rows,
            positions,
        )

    @cached_property
    def whole(self) -> Rows:
        """One row for each of X's, for whatever does not depend on the groups."""
        return _whole(self.rows)

    def take(self, marked: np.ndarray) -> "Part":
        if marked.all():
            return self
        index = np.flatnonzero(marked)
        per_row = {name: _take(values, index) for name, values in self.per_row.items()}
        X = take_input(self.X, index) if len(index) else None
        rows = _renumbered(self.rows.only(marked))
        return Part(X, self.y[index], per_row, rows, self.positions[index])

    @cached_property
    def with_outcomes(self) -> "Part":
        """The rows that a model can be trained on."""
        has_outcome = self.whole.has_outcome
        if has_outcome is None:
            return self
        part = self.take(has_outcome)
        rows = replace(part.rows, has_outcome=None)
        return replace(part, y=class_array(part.y.tolist()), rows=rows)

    def estimating(self, oriented: np.ndarray | None) -> "Part":
        """With a `chance` from these scores and from X, if any outcome is missing."""
        has_outcome = self.whole.has_outcome
        if has_outcome is None or has_outcome.all():
            return self
        chance = None
        if oriented is not None:
            chance = outcomes_by_score(
                oriented, oriented.min() >= 0 and oriented.max() <= 1, self.rows
            )
        # A rule may gain by just what the score misreads, so the score alone cannot judge it.
        if chance is None or is_table(self.X):
            chance = outcomes_by_columns(self.X, (), self.rows, chance)
        return replace(self, chance=chance)

    @cached_property
    def counted(self) -> Rows:
        """`rows`, with each missing outcome as its chance."""
        return self.rows if self.chance is None else self.rows.with_chances(self.chance)

    @cached_property
    def counted_whole(self) -> Rows:
        """The same for `whole`."""
        return self.whole if self.chance is None else self.whole.with_chances(self.chance)

    @cached_property
    def positive(self) -> np.ndarray:
        """Each row's outcome, or else its estimate."""
        return self.filled(0 if self.chance is None else self.chance)

    def filled(self, unknown: np.ndarray | float) -> np.ndarray:
        """Each row's outcome, or else its entry of `unknown`."""
        has_outcome = True if self.whole.has_outcome is None else self.whole.has_outcome
        return np.where(has_outcome, self.whole.positive, unknown).astype(float)

    def confusion(self, acceptance: np.ndarray) -> Confusion:
        return Confusion.of(self.counted, self.counted.kept(acceptance))

    def assign(self, shares: np.ndarray, seed: int, *, by_label: bool) -> np.ndarray:
        """Each row's part, with every group in its `shares`. A person's rows stay together."""
        rows = self.whole
        cell = 3 * rows.block + rows.outcome if by_label else None
        return assign_parts(shares, rows.block, seed, cell=cell, person=rows.person)

    def at_most(self, count: int) -> "Part":
        """A random sample of about so many rows, if there are more."""
        return self.take(np.random.default_rng(0).random(len(self.y)) < count / len(self.y))

    @property
    def people(self) -> dict[str, ArrayLike]:
        return {name: values for name, values in self.per_row.items() if "features" in name}

    @property
    def has_repeated_people(self) -> bool:
        return self.whole.person is not None and np.bincount(self.whole.person).max() > 1

    @property
    def n_without_group(self) -> int:
        rows = self.rows
        return int(rows.spread(rows.blocks.lacks_a_group[rows.block]).sum())

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.whole.weight))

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


def _renumbered(rows: Rows) -> Rows:
    """As if only the rows that count had been given."""
    if rows.portion is None or rows.origin is None:
        return replace(rows, origin=None, n_given=len(rows.block))
    positions = rows.positions
    return replace(rows, origin=positions.searchsorted(rows.origin), n_given=len(positions))


def _whole(rows: Rows) -> Rows:
    if rows.portion is None or rows.weight is None:
        return rows

    def joined(values: np.ndarray | None) -> np.ndarray | None:
        return None if values is None else rows.spread(values)

    weight = rows.spread(rows.weight / rows.portion)
    return Rows(
        Blocks.everybody(),
        np.zeros(rows.n_given, dtype=np.intp),
        rows.spread(rows.positive),
        None if np.allclose(weight, 1, rtol=1e-12, atol=0) else weight,
        n_given=rows.n_given,
        cost=joined(rows.cost),
        person=joined(rows.person),
        has_outcome=joined(rows.has_outcome),
    )


def _take(values: ArrayLike, index: np.ndarray) -> ArrayLike:
    taken = _safe_indexing(values, index)
    return taken.reset_index(drop=True) if isinstance(taken, pd.DataFrame) else taken


def _as_table(categories: Categories | None, codes: np.ndarray) -> pd.DataFrame | None:
    if categories is None or not categories.columns:
        return None
    names = categories.columns if all(categories.columns) else None
    table = pd.DataFrame(list(categories.values), columns=names).astype("category")
    return table.iloc[codes].reset_index(drop=True)


def read_test_argument(test: TestSet, X: MatrixLike) -> dict[str, ArrayLike]:
    """A user's `test=` as the keywords of `Part.read`, with its columns in the order of X's."""
    given = dict(test if isinstance(test, Mapping) else zip(_TEST_ARGUMENTS, test, strict=False))
    if not {"X", "y"} <= set(given):
        raise ValueError("test must be (X, y, sensitive_features), or a dict with those keys.")
    fitted_on = X
    tested_on = given["X"]
    if hasattr(fitted_on, "columns") and hasattr(tested_on, "columns"):
        wanted = list(fitted_on.columns)
        present = list(tested_on.columns)
        if absent := [name for name in wanted if name not in present]:
            raise ValueError(f"The test set lacks these columns of X: {listing(absent)}.")
        if wanted != present:
            given["X"] = _safe_indexing(tested_on, list(map(present.index, wanted)), axis=1)
    return given

"""The columns that a tree or a binarizer reads, and the yes/no tests that it puts to them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..inputs import Column, ColumnOrder, factorize, read_columns, spelling, to_floats, type_name
from ..rules import Condition
from ..support import listing, warn

Kind = Literal["binary", "number", "float32", "category", "ignored"]

_RAW_INPUT = (
    "This tree reads what its Pipeline's transformers put out, and X may be the raw table. Pass "
    "model.tree_input(X), or a data frame of the transformed columns, named as the rule prints "
    "them."
)


class RawTwin(NamedTuple):
    """The range of a transformed column, and of the raw one that could be mistaken for it.

    `raw` is None if the two differ only where the raw one is missing.
    """

    own: tuple[float, float]
    raw: tuple[float, float] | None


class Feature(NamedTuple):
    """One column of X.

    A "binary" one holds only 0 and 1. A "float32" one is a number that is rounded before it is
    compared, as in scikit-learn's trees. An "ignored" one may be left out at prediction.
    `missing` is the share of fitted rows without a value, if that is known. A `transformed` column
    has a raw one's name, but not its values.
    """

    name: str
    kind: Kind
    categories: tuple[Any, ...] = ()
    missing: float | None = None
    transformed: bool = False
    twin: RawTwin | None = None

    @property
    def title(self) -> str:
        return f"transformed({self.name})" if self.transformed else self.name


class Split(NamedTuple):
    """A yes/no test on one column. A missing value fails it unless `missing_passes`."""

    column: int
    operator: Literal["is true", "<=", "=", "is missing"]
    value: Any = None
    missing_passes: bool = False


@dataclass(frozen=True)
class Features:
    """The columns of X in fitting. `named` says whether X gave them their names.

    If `transformed`, X is not the user's own, but what a Pipeline's transformers made of it.
    `column_order` guards a frame that is read by position.
    """

    columns: tuple[Feature, ...]
    named: bool
    transformed: bool = False
    column_order: ColumnOrder = field(default_factory=ColumnOrder)

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.columns]

    @property
    def names_in(self) -> np.ndarray:
        """scikit-learn's `feature_names_in_`, which exists only if X had names."""
        if not self.named:
            raise AttributeError("X had no column names in fit.")
        return np.array(self.names, dtype=object)

    @property
    def used(self) -> list[int]:
        """The positions of the columns that are not ignored."""
        return [i for i, feature in enumerate(self.columns) if feature.kind != "ignored"]

    def describe(self, split: Split, names: Sequence[str] | None = None) -> str:
        """A test as a person would write it."""
        feature = self.columns[split.column]
        name = feature.title if names is None else names[split.column]
        if split.operator == "is true":
            return name
        if split.operator == "is missing":
            return f"{name} is missing"
        if split.operator == "=":
            return f"{name} = {split.value}"
        if split.value == np.inf and not split.missing_passes:
            return f"{name} is not missing"
        if feature.kind == "float32":
            return f"{name} <= {split.value:.7g}"
        return f"{name} <= {repr(float(split.value)).removesuffix('.0')}"

    def order(self, split: Split) -> tuple[int, bool, float]:
        """A key that sorts tests by column, and then by threshold or category."""
        if split.operator == "=":
            return split.column, False, self.columns[split.column].categories.index(split.value)
        return split.column, split.value is None, split.value or 0

    def read(self, X: Any, used: Iterable[int]) -> tuple[int, dict[int, np.ndarray]]:
        """The number of rows, and the `used` columns as numbers; a category is its position."""
        self.column_order.check(X, "X")
        is_sparse, used = sparse.issparse(X), set(used)
        table = [Column(None, None, "X")] * X.shape[1] if is_sparse else read_table(X)
        place, is_marked = self._locate([column.name for column in table], used)
        # Binary columns are all checked: a stray value shows that X is not what the tree saw.
        wanted = sorted(used | {i for i in place if self.columns[i].kind == "binary"})
        if is_sparse:
            X = sparse.csc_array(X)
            found = {i: Column(X[:, [place[i]]].toarray()[:, 0], None, "X") for i in wanted}
        else:
            found = {i: table[place[i]] for i in wanted}
        values = {i: read_feature(self.columns[i], found[i]) for i in wanted}
        if self.transformed and not is_marked and self._could_be_raw(values):
            raise ValueError(_RAW_INPUT)
        return X.shape[0] if is_sparse else len(table[0].values), values

    def marked(self, X: Any) -> pd.DataFrame:
        """Transformed X, under names that cannot be mistaken for the raw ones."""
        columns = zip(self.columns, read_table(X), strict=True)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame({feature.title: c.values for feature, c in columns}, index=index)

    def noting_missing(self, values: dict[int, np.ndarray]) -> "Features":
        """With the share of missing values in each of these columns."""
        columns = list(self.columns)
        for i, column in values.items():
            columns[i] = columns[i]._replace(missing=float(np.isnan(column).mean()))
        return replace(self, columns=tuple(columns))

    def _could_be_raw(self, values: dict[int, np.ndarray]) -> bool:
        """True unless the values suit the transformed columns better than the raw ones."""
        lead, compared = 0, False
        for i, column in values.items():
            if (twin := self.columns[i].twin) is None or not len(column):
                continue
            if not self.columns[i].missing and np.isnan(column).any():
                return True
            if twin.raw is not None:
                own, raw = (
                    np.count_nonzero((a <= column) & (column <= b)) for a, b in (twin.own, twin.raw)
                )
                lead, compared = lead + int(own - raw), True
        return compared and lead <= 0

    def passes(self, split: Split, values: np.ndarray) -> np.ndarray:
        """Which of `values`, as `read` gives them, pass the test."""
        if split.operator == "is true":
            return values
        if split.operator == "is missing":
            return np.isnan(values)
        if split.operator == "=":
            return values == self.columns[split.column].categories.index(split.value)
        return ~(values > split.value) if split.missing_passes else values <= split.value

    def conditions(self, path: Iterable[tuple[Split, bool]]) -> tuple[Condition, ...]:
        """The answers on a path, merged for each column."""
        merged: dict[int, Condition] = {}
        for (column, operator, value, missing_passes), yes in path:
            feature: Any = self.columns[column]
            untested = Condition(feature.title, feature.kind, categories=feature.categories)
            so_far = merged.get(column, untested)
            change: dict[str, Any]
            if operator == "is missing":
                change, missing_passes = {"if_present": so_far.if_present and not yes}, True
            elif operator == "is true":
                change = {"among": (yes,)}
            elif operator == "=":
                change = {"among": (value,)} if yes else {"besides": (*so_far.besides, value)}
            elif yes:
                change = {"at_most": min(so_far.at_most, value)}
            else:
                change = (
                    {"above": max(so_far.above, value)} if value < np.inf else {"if_present": False}
                )
            if_missing = so_far.if_missing and yes == missing_passes
            merged[column] = replace(so_far, if_missing=if_missing, **change)
        return tuple(merged.values())

    def answers(self, splits: Sequence[Split], X: Any) -> np.ndarray:
        """Each row's answer to each test, of shape (rows, tests)."""
        return self.answer_values(splits, *self.read(X, (split.column for split in splits)))

    def answer_values(
        self, splits: Sequence[Split], n_rows: int, values: dict[int, np.ndarray]
    ) -> np.ndarray:
        """The same as `answers`, for columns that are read already."""
        answers = np.empty((len(splits), n_rows), dtype=bool)
        for row, split in zip(answers, splits, strict=True):
            row[:] = self.passes(split, values[split.column])
        return answers.T

    def _locate(self, names: list[str | None], used: set[int]) -> tuple[dict[int, int], bool]:
        """Where the fitted columns are in an X with these names, and whether it is `marked`."""
        has_names = any(names) if self.named else None not in names
        if has_names and (self.named or self.transformed):
            position = {name: i for i, name in enumerate(names)}
            is_marked = all(self.columns[i].title in position for i in used)
            if not is_marked and not self.named:
                raise ValueError(_RAW_INPUT)
            wanted = [feature.title if is_marked else feature.name for feature in self.columns]
            if absent := [wanted[i] for i in sorted(used) if names.count(wanted[i]) != 1]:
                raise ValueError(
                    "The feature names should match those that were passed during fit. Seen at fit "
                    f"time, yet now missing or repeated: {listing(absent)}."
                    + f" {_RAW_INPUT}"
                    * self.transformed
                )
            return {i: position[n] for i, n in enumerate(wanted) if n in position}, is_marked
        present = self.used if len(names) == len(self.used) else list(range(len(self.columns)))
        if len(names) != len(present):
            raise ValueError(
                f"X has {len(names)} features, but it is expecting {len(present)} features "
                "as input, as in fit." + f" {_RAW_INPUT}" * self.transformed
            )
        if self.named:
            warn(
                "X does not have valid feature names, but had them in fit. Its columns are taken "
                "in the fitted order."
            )
        return {column: place for place, column in enumerate(present)}, False


def read_table(X: Any) -> list[Column]:
    """The columns of a two-dimensional X."""
    columns = read_columns(X, "X")
    is_flat_list = type(X) in (list, tuple) and (not X or np.ndim(X[0]) == 0)
    if is_flat_list or len(getattr(X, "shape", ())) == 1:
        raise ValueError("X must have two dimensions, rows by columns. Reshape your data.")
    if not columns:
        raise ValueError(
            f"X has 0 feature(s) (shape={np.shape(X)}) while a minimum of 1 is required."
        )
    return columns


def read_feature(feature: Feature, column: Column) -> np.ndarray:
    """A column as booleans if it is binary, and otherwise as floats with NaN where missing."""
    column = column._replace(name=feature.name)
    if feature.kind == "category":
        return _read_category(feature, column)
    if feature.kind == "binary":
        return _read_binary(column)
    values = to_floats(column)
    if feature.kind == "float32":
        return values.astype(np.float32).astype(np.float64)
    return values


def as_binary(column: Column) -> np.ndarray | None:
    """The column as booleans, or None unless it holds only 0 and 1."""
    values = column.values
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
        codes, distinct = factorize(column, allow_missing=True)
        if (codes < 0).any() or any(value not in (0, 1) for value in distinct):
            return None
        return np.array(distinct, dtype=bool)[codes]
    ones = values == 1
    return ones if np.count_nonzero(ones) == np.count_nonzero(values) else None


def _read_binary(column: Column) -> np.ndarray:
    values = as_binary(column)
    if values is None:
        others = [v for v in factorize(column, allow_missing=True)[1] if v not in (0, 1)]
        found = "missing values (NaN)"
        if others:
            found = f"{listing(others, most=3)} ({type_name(others[0])})"
        raise ValueError(
            f"{column.title} must be binary (0 or 1, as numbers or booleans), but it holds "
            f"{found}. Turn raw columns into binary ones with fair_odt_plugins.Binarizer."
        )
    return values


def _read_category(feature: Feature, column: Column) -> np.ndarray:
    """Each value's position among the categories: -1 if it is unseen, and NaN if missing."""
    codes, values = factorize(column, allow_missing=True)
    position = {category: i for i, category in enumerate(feature.categories)}
    if unseen := [value for value in values if value not in position]:
        _refuse_misread(feature, column, unseen)
    return np.array([*(position.get(value, -1) for value in values), np.nan])[codes]


def _refuse_misread(feature: Feature, column: Column, unseen: list[Any]) -> None:
    """An unseen value may be a known one that a file has turned into another type or spelling."""
    fitted = {type_name(category): category for category in feature.categories}
    spellings = {spelling(category).lstrip("0"): category for category in feature.categories}
    for value in unseen:
        if fitted and type_name(value) not in fitted:
            kind, example = fitted.popitem()
            raise ValueError(
                f"{column.title} holds {type_name(value)} such as {value!r}, but held {kind} such "
                f"as {example!r} in fit. Read it with the type that it had then."
            )
        if (known := spellings.get(spelling(value).lstrip("0"))) is not None:
            raise ValueError(
                f"{column.title} holds {value!r}, which was {known!r} in fit. Spell it as it was "
                "then."
            )

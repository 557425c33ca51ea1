"""The columns that a tree or a binarizer reads, and the yes/no tests that it puts to them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

from ..inputs import Column, factorize, read_columns, spelling, to_floats, type_name
from ..support import listing, warn

Kind = Literal["binary", "number", "float32", "category", "ignored"]


class Feature(NamedTuple):
    """One column of X.

    A "binary" one holds only 0 and 1. A "float32" one is a number that is rounded before it is
    compared, as in scikit-learn's trees. An "ignored" one may be left out at prediction.
    """

    name: str
    kind: Kind
    categories: tuple[Any, ...] = ()


class Split(NamedTuple):
    """A yes/no test on one column. A missing value fails it unless `missing_passes`."""

    column: int
    operator: Literal["is true", "<=", "=", "is missing"]
    value: Any = None
    missing_passes: bool = False


@dataclass(frozen=True)
class Features:
    """The columns of X in fitting. `named` says whether X gave them their names."""

    columns: tuple[Feature, ...]
    named: bool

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
        name = feature.name if names is None else names[split.column]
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

    def read(self, X: Any, used: Iterable[int]) -> tuple[int, dict[int, np.ndarray]]:
        """The number of rows, and the `used` columns as numbers; a category is its position."""
        # Binary columns are all checked: a stray value shows that X is not what the tree saw.
        wanted = {*used, *(i for i, f in enumerate(self.columns) if f.kind == "binary")}
        if sparse.issparse(X):
            place, X = self._locate([None] * X.shape[1]), sparse.csc_array(X)
            n_rows = X.shape[0]
            found = {i: Column(X[:, [place[i]]].toarray()[:, 0], None, "X") for i in wanted}
        else:
            columns = read_table(X)
            place, n_rows = self._locate([c.name for c in columns]), len(columns[0].values)
            found = {i: columns[place[i]] for i in wanted}
        return n_rows, {i: read_feature(self.columns[i], found[i]) for i in sorted(wanted)}

    def passes(self, split: Split, values: np.ndarray) -> np.ndarray:
        """Which of `values`, as `read` gives them, pass the test."""
        if split.operator == "is true":
            return values
        if split.operator == "is missing":
            return np.isnan(values)
        if split.operator == "=":
            return values == self.columns[split.column].categories.index(split.value)
        return ~(values > split.value) if split.missing_passes else values <= split.value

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

    def _locate(self, names: list[str | None]) -> dict[int, int]:
        """Where each fitted column is in an X whose columns have these names."""
        everything, needed = list(range(len(self.columns))), self.used
        if self.named and None not in names:
            present = [i for i in everything if i in needed or self.columns[i].name in names]
            if names != [self.columns[i].name for i in present]:
                raise ValueError(self._name_mismatch(names, needed))
        else:
            present = needed if len(names) == len(needed) else everything
            if len(names) != len(present):
                raise ValueError(
                    f"X has {len(names)} features, but it is expecting {len(present)} features "
                    "as input, as in fit."
                )
            if self.named:
                warn(
                    "X does not have valid feature names, but had them in fit. Its columns are "
                    "taken in the fitted order.",
                )
        return {column: place for place, column in enumerate(present)}

    def _name_mismatch(self, names: list[Any], needed: list[int]) -> str:
        unseen = [name for name in names if name not in self.names]
        missing = [self.columns[i].name for i in needed if self.columns[i].name not in names]
        causes = [f"Unseen at fit time: {listing(unseen)}."] * bool(unseen)
        causes += [f"Seen at fit time, yet now missing: {listing(missing)}."] * bool(missing)
        return "The feature names should match those that were passed during fit. " + " ".join(
            causes or ["Feature names must be in the same order as they were in fit."]
        )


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

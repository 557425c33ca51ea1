"""The columns that a tree or a binarizer reads, and the yes/no tests that it puts to them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..inputs import Column, ColumnOrder, to_floats
from ..rules import Condition
from ..support import ColumnKey, Label, MatrixLike, listing, warn
from ._reading import read_binary, read_categories, read_table

Kind = Literal["binary", "number", "float32", "category", "ignored"]

ColumnValues = dict[int, np.ndarray]
"""Some columns by their position in X, each as `Feature.read` gives it."""

_RAW_INPUT = (
    "This tree reads what its Pipeline's transformers put out, and X may be the raw table. Pass "
    "model.tree_input(X), or a data frame of the transformed columns, named as the rule prints "
    "them."
)


class Feature(NamedTuple):
    """One column of X.

    A "binary" one holds only 0 and 1. A "float32" one is a number that is rounded before it is
    compared, as in scikit-learn's trees. An "ignored" one may be left out at prediction.
    `missing` is the share of fitted rows without a value, if that is known. A `transformed` column
    has a raw one's name, but not its values. A column `could_be_raw` if a raw one with other values
    could be passed in its place. `direction` is 1 if a higher value must never count against a
    person, and -1 if it must never count for them.

    A "number" may have special `codes`, such as -9 for "no record". They are read as floats, but
    each is a category: "=" tests it, and "<=" treats it as it does a missing value.
    `code_meanings` pairs some of them with words.
    """

    name: str
    kind: Kind
    categories: tuple[Label, ...] = ()
    missing: float | None = None
    transformed: bool = False
    could_be_raw: bool = False
    direction: int = 0
    codes: tuple[float, ...] = ()
    code_meanings: tuple[tuple[float, str], ...] = ()

    @property
    def title(self) -> str:
        return f"transformed({self.name})" if self.transformed else self.name

    def read(self, column: Column) -> np.ndarray:
        """A column as booleans if it is binary, and otherwise as floats with NaN where missing.

        A category is read as its position in `categories`.
        """
        column = column._replace(name=self.name)
        if self.kind == "category":
            return read_categories(column, self.categories)
        if self.kind == "binary":
            return read_binary(column)
        values = to_floats(column)
        if self.kind == "float32":
            return values.astype(np.float32).astype(np.float64)
        self._refuse_rounded_codes(column, values)
        return values

    def amounts(self, values: np.ndarray) -> np.ndarray:
        """The values that `read` gave, with NaN in place of each special code."""
        return np.where(np.isin(values, self.codes), np.nan, values) if self.codes else values

    def _refuse_rounded_codes(self, column: Column, values: np.ndarray) -> None:
        """In single precision 999.9 is another number, which would pass for an amount."""
        for code in self.codes:
            rounded = float(np.float32(code))
            if (
                rounded != code
                and "float32" in str(column.values.dtype).lower()
                and rounded in values
            ):
                raise ValueError(
                    f"{column.title} is float32, which has turned the special code {code!r} into "
                    f"{rounded!r}. Read it as float64, or declare that number as the code."
                )


class Split(NamedTuple):
    """A yes/no test on one column. A missing value fails it unless `missing_passes`."""

    column: int
    operator: Literal["is true", "<=", "=", "is missing"]
    value: Any = None  # A threshold for "<=", a category or code for "=", or else None.
    missing_passes: bool = False

    def is_threshold_on(self, column: int) -> bool:
        return self.column == column and self.operator == "<="


Path = tuple[tuple[Split, bool], ...]
"""The tests from the root to a node, each with the answer that leads there."""


@dataclass(frozen=True)
class Features:
    """The columns of X in fitting. `named` says whether X gave them their names.

    If `transformed`, X is not the user's own, but what a Pipeline's transformers made of it.
    `column_order` guards a frame that is read by position. `hidden` names the columns of the
    user's X that were kept from the fit, as they hold the groups.
    """

    columns: tuple[Feature, ...]
    named: bool
    transformed: bool = False
    column_order: ColumnOrder = field(default_factory=ColumnOrder)
    hidden: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.columns]

    @property
    def titles_by_key(self) -> dict[ColumnKey, str]:
        """What a rule calls each column, by each name or position that a user may give for it."""
        titles: dict[ColumnKey, str] = {}
        for position, feature in enumerate(self.columns):
            titles |= dict.fromkeys((feature.name, feature.title, position), feature.title)
        return titles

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
        """A test in symbols, such as ``age <= 37``, as trees print it and columns are named."""
        feature = self.columns[split.column]
        name = feature.title if names is None else names[split.column]
        if split.operator == "is true":
            return name
        if split.operator == "is missing":
            return f"{name} is missing"
        if split.operator == "=":
            return f"{name} = {_number_text(split.value) if feature.codes else split.value}"
        if split.value == np.inf and not split.missing_passes:
            return f"{name} is not missing"
        limit = f"{split.value:.7g}" if feature.kind == "float32" else _number_text(split.value)
        if split.missing_passes and feature.missing:
            return f"({name} <= {limit} or missing)"
        return f"{name} <= {limit}"

    def answer_words(self, split: Split, answer: bool) -> str:
        """What is true of those who give this answer to a test, such as "age is above 37"."""
        return self.path_words(((split, answer),))

    def path_words(self, path: Path) -> str:
        """What is true of those who give all these answers."""
        columns = dict.fromkeys(split.column for split, _ in path)
        parts = []
        for column, condition in zip(columns, self.conditions(path), strict=True):
            had_missing_values = bool(self.columns[column].missing)
            if had_missing_values and condition.if_missing and condition.if_present:
                parts.append(f"{condition.words}, or is not given")
            else:
                parts.append(condition.words)
        return "; and ".join(parts)

    def order(self, split: Split) -> tuple[int, int, float]:
        """A key that sorts tests by column, and then by threshold, category or code."""
        feature = self.columns[split.column]
        if split.value is None:
            return split.column, 2, 0
        if split.operator == "=":
            return split.column, 1, (feature.codes or feature.categories).index(split.value)
        return split.column, 0, split.value

    def read(self, X: MatrixLike, used: Iterable[int]) -> tuple[int, ColumnValues]:
        """The number of rows, and the `used` columns as `Feature.read` gives them."""
        self.column_order.check(X, "X")
        used = set(used)
        if sparse.issparse(X):
            # Only the columns that are wanted are made dense.
            matrix = sparse.csc_array(X)
            n_rows, n_columns = matrix.shape
            place, is_marked = self._locate([None] * n_columns, used)
            found = {
                i: Column(matrix[:, [place[i]]].toarray()[:, 0], None, "X")
                for i in self._to_read(used, place)
            }
        else:
            table = read_table(X)
            n_rows = len(table[0].values)
            place, is_marked = self._locate([column.name for column in table], used)
            found = {i: table[place[i]] for i in self._to_read(used, place)}
        if not is_marked and any(self.columns[i].could_be_raw for i in found):
            raise ValueError(_RAW_INPUT)
        return n_rows, {i: self.columns[i].read(column) for i, column in found.items()}

    def marked(self, X: MatrixLike) -> pd.DataFrame:
        """Transformed X, under names that cannot be mistaken for the raw ones."""
        pairs = zip(self.columns, read_table(X), strict=True)
        columns = {feature.title: column.values for feature, column in pairs}
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(columns, index=index)

    def noting_missing(self, values: ColumnValues) -> "Features":
        """With the share of missing values in each of these columns."""
        columns = list(self.columns)
        for i, column in values.items():
            columns[i] = columns[i]._replace(missing=float(np.isnan(column).mean()))
        return replace(self, columns=tuple(columns))

    def position_of(self, split: Split) -> int:
        """Where a test's category is among its column's."""
        return self._positions[split.column][split.value]

    @cached_property
    def _positions(self) -> list[dict[Label, int]]:
        return [{value: i for i, value in enumerate(each.categories)} for each in self.columns]

    def passes(self, split: Split, values: np.ndarray) -> np.ndarray:
        """Which of `values`, as `read` gives them, pass the test."""
        if split.operator == "is true":
            return values
        if split.operator == "is missing":
            return np.isnan(values)
        feature = self.columns[split.column]
        if split.operator == "=":
            wanted = split.value if feature.codes else self.position_of(split)
            return values == wanted
        amounts = feature.amounts(values)
        if split.missing_passes:
            return ~(amounts > split.value)
        return amounts <= split.value

    def on_path(self, path: Path, values: ColumnValues) -> np.ndarray:
        """Which rows give all these answers, of which there is at least one."""
        answers = [self.passes(test, values[test.column]) == answer for test, answer in path]
        return np.all(answers, axis=0)

    def conditions(self, path: Iterable[tuple[Split, bool]]) -> tuple[Condition, ...]:
        """The answers on a path, merged for each column."""
        merged: dict[int, Condition] = {}
        for split, answer in path:
            if split.column not in merged:
                feature = self.columns[split.column]
                assert feature.kind != "ignored"
                merged[split.column] = Condition(
                    feature.title,
                    feature.kind,
                    direction=feature.direction,
                    codes=feature.codes,
                    passing_codes=feature.codes,
                    code_meanings=feature.code_meanings,
                    categories=feature.categories,
                )
            merged[split.column] = _narrowed(merged[split.column], split, answer)
        return tuple(merged.values())

    def answers(self, splits: Sequence[Split], X: MatrixLike) -> np.ndarray:
        """Each row's answer to each test, of shape (rows, tests)."""
        n_rows, values = self.read(X, (split.column for split in splits))
        return self.answer_values(splits, n_rows, values)

    def answer_values(
        self, splits: Sequence[Split], n_rows: int, values: ColumnValues
    ) -> np.ndarray:
        """The same as `answers`, for columns that are read already."""
        answers = np.empty((len(splits), n_rows), dtype=bool)
        for row, split in zip(answers, splits, strict=True):
            row[:] = self.passes(split, values[split.column])
        return answers.T

    def _to_read(self, used: set[int], present: Iterable[int]) -> list[int]:
        """The used columns and all binary ones, where a stray value shows that X has changed."""
        binary = {i for i in present if self.columns[i].kind == "binary"}
        return sorted(used | binary)

    def _locate(self, names: list[str | None], used: set[int]) -> tuple[dict[int, int], bool]:
        """Where the fitted columns are in an X with these names, and whether it is `marked`."""
        by_fitted_names = self.named and any(names)
        by_titles = self.transformed and not self.named and None not in names
        if by_fitted_names or by_titles:
            return self._locate_by_name(names, used)
        return self._locate_by_position(len(names)), False

    def _locate_by_name(
        self, names: list[str | None], used: set[int]
    ) -> tuple[dict[int, int], bool]:
        position = {name: i for i, name in enumerate(names)}
        is_marked = all(self.columns[i].title in position for i in used)
        if not is_marked and not self.named:
            raise ValueError(_RAW_INPUT)
        wanted = [feature.title if is_marked else feature.name for feature in self.columns]
        if absent := [wanted[i] for i in sorted(used) if names.count(wanted[i]) != 1]:
            raise self._mismatch(
                "The feature names should match those that were passed during fit. Seen at fit "
                f"time, yet now missing or repeated: {listing(absent)}."
            )
        return {i: position[name] for i, name in enumerate(wanted) if name in position}, is_marked

    def _locate_by_position(self, n_columns: int) -> dict[int, int]:
        """X has either all the fitted columns, or all but the ignored ones."""
        present = self.used if n_columns == len(self.used) else list(range(len(self.columns)))
        if n_columns != len(present):
            raise self._mismatch(
                f"X has {n_columns} features, but it is expecting {len(present)} features "
                "as input, as in fit."
            )
        if self.named:
            warn(
                "X does not have valid feature names, but had them in fit. Its columns are taken "
                "in the fitted order."
            )
        return {column: place for place, column in enumerate(present)}

    def _mismatch(self, message: str) -> ValueError:
        return ValueError(f"{message} {_RAW_INPUT}" if self.transformed else message)


def answer_text(test: str, answer: bool) -> str:
    """An answer to a test in symbols, such as ``not (age <= 37)``."""
    if answer:
        return test
    return f"not {test}" if test.endswith(" or missing)") else f"not ({test})"


def _number_text(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _code_answer(split: Split, code: float) -> bool:
    return code == split.value if split.operator == "=" else split.missing_passes


def _narrowed(condition: Condition, split: Split, answer: bool) -> Condition:
    """The condition, and also that its column gives this answer to the test."""
    answer_if_missing = split.operator == "is missing" or split.missing_passes
    if condition.if_missing and answer != answer_if_missing:
        condition = replace(condition, if_missing=False)
    if condition.codes:
        passing = (code for code in condition.passing_codes if _code_answer(split, code) == answer)
        condition = replace(condition, passing_codes=tuple(passing))
    is_code_test = split.operator == "=" and condition.is_numeric
    if split.operator == "is missing" or is_code_test:
        return replace(condition, if_present=False) if answer else condition
    if split.operator == "is true":
        return replace(condition, among=(answer,))
    if split.operator == "=":
        if answer:
            return replace(condition, among=(split.value,))
        return replace(condition, besides=(*condition.besides, split.value))
    if answer:
        return replace(condition, at_most=min(condition.at_most, split.value))
    if split.value == np.inf:  # scikit-learn's way to set the missing values apart.
        return replace(condition, if_present=False)
    return replace(condition, above=max(condition.above, split.value))

"""Raw columns to the 0/1 columns that FlowOCT and BendersOCT need."""

from collections.abc import Sequence
from typing import Literal, Self, get_args

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..columns import (
    Feature,
    Features,
    SpecialCodes,
    candidate_tests,
    category_feature,
    column_names,
    infer_feature,
    is_whole,
    read_table,
    readable_threshold,
    with_codes,
)
from ..inputs import Column, ColumnOrder, Columns, check_choice, check_number, select_columns
from ..support import ArrayLike, ColumnKeys, MatrixLike, listing, shared_entries, warn
from ._entries import TREE_ENTRIES
from ._task import check_number_of_tests

BinStrategy = Literal["uniform", "quantile"]

# The parameters that list columns. A column's kind is the one that lists it, or None.
_KINDS = ("categorical_cols", "integer_cols", "real_cols")
# Whole numbers with more distinct values than this are binned, as a test for each is too many.
_MOST_INFERRED_INTEGERS = 20
# The output takes a byte for each row and test.
_MOST_TESTS = 5_000

_ENTRIES = {
    "categorical_cols": """list of str or int
        Columns, by name or position, that get one ``=`` test for each category.""",
    "integer_cols": """list of str or int
        Columns, by name or position, that get one ``<=`` test for each value but the largest.""",
    "real_cols": """list of str or int
        Columns, by name or position, that get one ``<=`` test for each inner edge of `n_bins`
        bins.""",
    "n_bins": """int
        How many bins a real column is cut into. It is at least 2.""",
    "bin_strategy": """{"uniform", "quantile"}
        Whether the bins have equal widths, or equally many rows.""",
}


@shared_entries(TREE_ENTRIES, _ENTRIES)
class Binarizer(TransformerMixin, BaseEstimator):
    """Turn each column into yes/no tests, such as ``age <= 37`` and ``race = Black``.

    Every value is put to the same tests. So an unseen category passes none of its column's, and
    a number outside the fitted range passes all or none. A missing value passes none, except
    ``is missing``, which exists if the column had missing values in fit.

    If all three lists of columns are given, other columns are dropped. Otherwise their kind is
    inferred: text, booleans and pandas Categoricals are categorical, whole numbers with at most 20
    distinct values are integers, and other numbers are real. If only some columns are listed, a
    warning names the others.

    Parameters
    ----------
    $categorical_cols
    $integer_cols
    $real_cols
    $n_bins
    $bin_strategy
    $special_codes

    Attributes
    ----------
    features_ : Features
        The name and kind of each column seen in `fit`, and its categories.
    tests_ : list of Split
        The test behind each output column. `get_feature_names_out` gives them as text.
    $n_features_in_
    $feature_names_in_

    See Also
    --------
    binarize : The same as one function.
    FlowOCT : An optimal tree that needs binary columns.
    OptimalTreeClassifier : An optimal tree that takes raw columns, and chooses its own thresholds.

    Examples
    --------
    >>> people = pd.DataFrame({"age": [25, 37, 60], "sex": ["F", "M", "F"]})
    >>> Binarizer().fit_transform(people)
       age <= 25  age <= 37  sex = F  sex = M
    0          1          1        1        0
    1          0          1        0        1
    2          0          0        1        0
    """

    def __init__(
        self,
        categorical_cols: ColumnKeys | None = None,
        integer_cols: ColumnKeys | None = None,
        real_cols: ColumnKeys | None = None,
        n_bins: int = 4,
        bin_strategy: BinStrategy = "uniform",
        special_codes: SpecialCodes | None = None,
    ) -> None:
        self.categorical_cols = categorical_cols
        self.integer_cols = integer_cols
        self.real_cols = real_cols
        self.n_bins = n_bins
        self.bin_strategy = bin_strategy
        self.special_codes = special_codes

    @shared_entries(TREE_ENTRIES)
    def fit(self, X: MatrixLike, y: ArrayLike | None = None) -> Self:
        """Learn the categories and the thresholds.

        Parameters
        ----------
        $X
        y : array-like of shape (n_samples,), default=None
            Not used. It is accepted for the sake of Pipelines.

        Returns
        -------
        self
            The fitted transformer.
        """
        check_number("n_bins", self.n_bins, 2, np.inf, whole=True)
        check_choice("bin_strategy", self.bin_strategy, get_args(BinStrategy))
        table = Columns(read_table(X))
        if not table.shape[0]:
            raise ValueError("X is empty: found 0 samples.")
        names, named = column_names([column.name for column in table])
        kinds = self._given_kinds(table)
        columns = [self._feature(name, table[i], kinds.get(i)) for i, name in enumerate(names)]
        features = Features(tuple(columns), named, column_order=ColumnOrder.of(table))
        if kinds and (added := [names[i] for i in features.used if i not in kinds]):
            warn(
                f"{listing(added, most=len(added))} are in none of the lists of columns, and are "
                "binarized too. To drop them, give all three lists, with [] for an empty one."
            )
        features = with_codes(features, table, self.special_codes)
        _, values = features.read(table, features.used)

        def thresholds(position: int, column: np.ndarray) -> list[float]:
            return self._thresholds(names[position], column, kinds.get(position))

        tests = candidate_tests(features, values, thresholds)
        check_number_of_tests(features, tests, _MOST_TESTS, "n_bins")
        # This refuses two output columns with one name.
        column_names([features.describe(test) for test in tests])
        self.features_ = features
        self.tests_ = tests
        self.n_features_in_ = len(names)
        return self

    def _given_kinds(self, table: list[Column]) -> dict[int, str]:
        """The kind of each column that is in one of the three lists."""
        kinds: dict[int, str] = {}
        for kind in _KINDS:
            for position in select_columns(table, getattr(self, kind), kind):
                if kinds.setdefault(position, kind) != kind:
                    name = table[position].name or position
                    raise ValueError(f"Column {name!r} is in {kinds[position]} and in {kind}.")
        return kinds

    def _feature(self, name: str, column: Column, kind: str | None) -> Feature:
        if kind == "categorical_cols":
            return category_feature(name, column)
        if kind in ("integer_cols", "real_cols"):
            return Feature(name, "number")
        if all(getattr(self, each) is not None for each in _KINDS):
            return Feature(name, "ignored")
        return infer_feature(name, column)

    def _thresholds(self, name: str, values: np.ndarray, kind: str | None) -> list[float]:
        values = values[np.isfinite(values)]
        levels = np.unique(values)
        whole = is_whole(levels)
        if kind == "integer_cols" and not whole:
            fractions = listing(levels[levels % 1 != 0].tolist(), most=3)
            raise ValueError(f"Integer column {name!r} holds {fractions}. List it in real_cols.")
        looks_integer = kind is None and whole and len(levels) <= _MOST_INFERRED_INTEGERS
        if kind == "integer_cols" or looks_integer or len(levels) < 2:
            return levels[:-1].tolist()
        edges = self._inner_edges(values)
        # An edge at the largest value would pass every row, so it moves down one level.
        edges[edges >= levels[-1]] = levels[-2]
        thresholds = set()
        for edge, above in zip(edges, levels.searchsorted(edges, "right"), strict=True):
            thresholds.add(readable_threshold(edge, levels[above - 1], levels[above], whole))
        return sorted(thresholds)

    def _inner_edges(self, values: np.ndarray) -> np.ndarray:
        steps = np.arange(1, self.n_bins) / self.n_bins
        if self.bin_strategy == "quantile":
            return np.quantile(values, steps)
        # The quantiles of the two ends are evenly spaced between them.
        return np.quantile([values.min(), values.max()], steps)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.features_.names_in

    @shared_entries(TREE_ENTRIES)
    def transform(self, X: MatrixLike) -> ArrayLike:
        """Put each row to the tests.

        Parameters
        ----------
        $X

        Returns
        -------
        data frame or ndarray of shape (n_samples, n_tests)
            The answers as 0 and 1: a data frame for a data frame, and otherwise an array.
        """
        check_is_fitted(self)
        bits = self.features_.answers(self.tests_, X).view(np.int8)
        if isinstance(X, pd.DataFrame):
            return pd.DataFrame(bits, index=X.index, columns=self.get_feature_names_out())
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            names = self.get_feature_names_out().tolist()
            return nw.from_numpy(bits, names, backend=frame.implementation).to_native()
        return bits

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """Name the output columns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the input columns. If X had names in `fit`, these must be the same.

        Returns
        -------
        ndarray of str of shape (n_tests,)
            The tests, as a person would write them.
        """
        check_is_fitted(self)
        names = self.features_.names if input_features is None else list(map(str, input_features))
        if len(names) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        if self.features_.named and names != self.features_.names:
            raise ValueError("input_features is not equal to feature_names_in_.")
        return np.array([self.features_.describe(t, names) for t in self.tests_], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = []
        return tags


@shared_entries(TREE_ENTRIES, _ENTRIES)
def binarize(
    df: MatrixLike,
    categorical_cols: ColumnKeys | None = None,
    integer_cols: ColumnKeys | None = None,
    real_cols: ColumnKeys | None = None,
    n_bins: int = 4,
    bin_strategy: BinStrategy = "uniform",
    special_codes: SpecialCodes | None = None,
) -> ArrayLike:
    """Fit a `Binarizer` on `df` and transform it.

    The tests depend on the rows. To put new rows to the same tests, keep a `Binarizer` instead.
    If all three lists of columns are given, other columns are dropped. Otherwise their kind is
    inferred.

    Parameters
    ----------
    df : array-like of shape (n_samples, n_features)
        The raw table.
    $categorical_cols
    $integer_cols
    $real_cols
    $n_bins
    $bin_strategy
    $special_codes

    Returns
    -------
    data frame or ndarray of shape (n_samples, n_tests)
        The answers as 0 and 1: a data frame for a data frame, and otherwise an array.

    See Also
    --------
    Binarizer : The transformer, which keeps its tests.

    Examples
    --------
    >>> binarize(pd.DataFrame({"age": [25, 37, 60]})).columns.tolist()
    ['age <= 25', 'age <= 37']
    """
    binarizer = Binarizer(
        categorical_cols, integer_cols, real_cols, n_bins, bin_strategy, special_codes
    )
    return binarizer.fit_transform(df)

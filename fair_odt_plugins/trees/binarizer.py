"""Raw columns to the 0/1 columns that FlowOCT and BendersOCT need."""

from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..inputs import Column, ColumnOrder, Columns, check_choice, check_number, select_columns
from ..support import listing
from ._candidates import (
    candidate_tests,
    column_names,
    infer_feature,
    is_whole,
    readable_threshold,
)
from .features import Feature, Features, read_table

_KINDS = ("categorical_cols", "integer_cols", "real_cols")
_MOST_INFERRED_INTEGERS = 20


class Binarizer(TransformerMixin, BaseEstimator):
    """Turn each column into yes/no tests, such as ``age <= 37`` and ``race = Black``.

    Every value is put to the same tests. So an unseen category passes none of its column's, and
    a number outside the fitted range passes all or none. A missing value passes none, except
    ``is missing``, which exists if the column had missing values in fit.

    Parameters
    ----------
    categorical_cols : list of names or positions, optional
        One ``=`` test for each category.
    integer_cols : list of names or positions, optional
        One ``<=`` test for each value but the largest.
    real_cols : list of names or positions, optional
        One ``<=`` test for each inner edge of `n_bins` bins.

        If all three lists are given, other columns are dropped. Otherwise their kind is inferred:
        text, booleans and pandas Categoricals are categorical, whole numbers with at most 20
        distinct values are integers, and other numbers are real.
    n_bins : int, default=4
    bin_strategy : {"uniform", "quantile"}, default="uniform"
        Bins of equal width, or with equally many rows.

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
        categorical_cols: Any = None,
        integer_cols: Any = None,
        real_cols: Any = None,
        n_bins: int = 4,
        bin_strategy: str = "uniform",
    ) -> None:
        self.categorical_cols = categorical_cols
        self.integer_cols = integer_cols
        self.real_cols = real_cols
        self.n_bins = n_bins
        self.bin_strategy = bin_strategy

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the categories and the thresholds. `y` is not used."""
        check_number("n_bins", self.n_bins, 2, np.inf, whole=True)
        check_choice("bin_strategy", self.bin_strategy, ("uniform", "quantile"))
        table = Columns(read_table(X))
        if not table.shape[0]:
            raise ValueError("X is empty: found 0 samples.")
        names, named = column_names([column.name for column in table])
        kinds = self._given_kinds(table)
        columns = [self._feature(name, table[i], kinds.get(i)) for i, name in enumerate(names)]
        features = Features(tuple(columns), named, column_order=ColumnOrder.of(table))
        _, values = features.read(table, features.used)
        tests = candidate_tests(
            features, values, lambda i, column: self._thresholds(names[i], column, kinds.get(i))
        )
        column_names([features.describe(test) for test in tests])
        self.features_, self.tests_, self.n_features_in_ = features, tests, len(names)
        return self

    def _given_kinds(self, table: list[Column]) -> dict[int, str]:
        kinds: dict[int, str] = {}
        for kind in _KINDS:
            for position in select_columns(table, getattr(self, kind), kind):
                if kinds.setdefault(position, kind) != kind:
                    name = table[position].name or position
                    raise ValueError(f"Column {name!r} is in {kinds[position]} and in {kind}.")
        return kinds

    def _feature(self, name: str, column: Column, kind: str | None) -> Feature:
        if kind is None and all(getattr(self, each) is not None for each in _KINDS):
            return Feature(name, "ignored")
        if kind in ("integer_cols", "real_cols"):
            return Feature(name, "number")
        return infer_feature(name, column, as_category=kind is not None)

    def _thresholds(self, name: str, values: np.ndarray, kind: str | None) -> list[float]:
        values = values[np.isfinite(values)]
        levels = np.unique(values)
        whole = is_whole(levels)
        if kind == "integer_cols" and not whole:
            fractions = listing(levels[levels % 1 != 0].tolist(), most=3)
            raise ValueError(f"Integer column {name!r} holds {fractions}. List it in real_cols.")
        few = kind is None and whole and len(levels) <= _MOST_INFERRED_INTEGERS
        if kind == "integer_cols" or few or len(levels) < 2:
            return levels[:-1].tolist()
        steps = np.arange(1, self.n_bins) / self.n_bins
        edges = np.quantile(values if self.bin_strategy == "quantile" else levels[[0, -1]], steps)
        # An edge at the largest value would pass every row, so it moves down one level.
        edges[edges >= levels[-1]] = levels[-2]
        above = levels.searchsorted(edges, "right")
        pairs = zip(edges, above, strict=True)
        return sorted({readable_threshold(e, levels[i - 1], levels[i], whole) for e, i in pairs})

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.features_.names_in

    def transform(self, X: Any) -> Any:
        """Each row's answers as 0 and 1: a data frame for a data frame, and otherwise an array."""
        check_is_fitted(self)
        bits = self.features_.answers(self.tests_, X).astype(np.int8)
        if isinstance(X, pd.DataFrame):
            return pd.DataFrame(bits, index=X.index, columns=self.get_feature_names_out())
        if isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
            names = self.get_feature_names_out().tolist()
            return nw.from_numpy(bits, names, backend=frame.implementation).to_native()
        return bits

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The tests, as a person would write them."""
        check_is_fitted(self)
        names = self.features_.names if input_features is None else list(map(str, input_features))
        if len(names) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        if self.features_.named and names != self.features_.names:
            raise ValueError("input_features is not equal to feature_names_in_.")
        return np.array([self.features_.describe(t, names) for t in self.tests_], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def binarize(
    df: Any,
    categorical_cols: Any = None,
    integer_cols: Any = None,
    real_cols: Any = None,
    n_bins: int = 4,
    bin_strategy: str = "uniform",
) -> Any:
    """Fit a `Binarizer` on `df` and transform it.

    The tests depend on the rows. To put new rows to the same tests, keep a `Binarizer` instead.
    """
    binarizer = Binarizer(categorical_cols, integer_cols, real_cols, n_bins, bin_strategy)
    return binarizer.fit_transform(df)

"""Names for the kinds of things that users pass."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ArrayLike: TypeAlias = np.ndarray | pd.Series | pd.DataFrame | Sequence[object]
"""One entry a row: NumPy, pandas, a list, or the same from Polars."""

MatrixLike: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix
"""A model's input. A post-processor passes on whatever its model takes, such as text."""

Estimator: TypeAlias = BaseEstimator
"""A scikit-learn estimator, or a fitted model that has one of its methods for predicting."""

Label: TypeAlias = Hashable
"""A class, a group or a category, as the user wrote it."""

ColumnKey: TypeAlias = str | int
ColumnKeys: TypeAlias = ColumnKey | Sequence[ColumnKey]
"""Columns by name or by position."""

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState
MissingGroups: TypeAlias = Literal["error", "ignore"] | Sequence[Label]
MissingLabels: TypeAlias = Literal["error", "ignore"]

Canvas: TypeAlias = "Axes | Figure"
"""Axes to draw on, or an empty figure to fill."""

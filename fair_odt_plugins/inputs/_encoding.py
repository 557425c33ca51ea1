"""Labels, weights and scores, checked and turned into arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from ..support import ArrayLike, Label, MissingLabels, listing, warn
from ._column_values import (
    PLACEHOLDERS,
    drop_values,
    factorize,
    missing_error,
    refuse_near_duplicates,
    sort_order,
    spelling,
    to_floats,
)
from ._columns import Column, Columns, read_column
from ._parameters import check_choice
from ._unknown import means_unknown, refuse_doubtful

# The largest weight must lie between these, so that sums of squared weights fit in a double.
_LEAST_PEAK_WEIGHT = 1e-100
_MOST_PEAK_WEIGHT = 1e100


def encode_classes(
    y: ArrayLike | None, argument: str = "y"
) -> tuple[np.ndarray, tuple[Label, ...]]:
    """Each row's position among the sorted classes, and those classes."""
    if y is None:
        raise ValueError("This requires y to be passed, but the target y is None.")
    column = read_column(y, argument)
    if getattr(y, "ndim", 1) == 2:
        warn(
            f"A column-vector {argument} was passed when a 1d array was expected.",
            DataConversionWarning,
        )
    codes, values = factorize(column)
    if not values:
        raise ValueError(f"{argument} is empty: found 0 samples.")
    if any(isinstance(v, complex) for v in values):
        raise ValueError(f"Complex data not supported in {argument}.")
    if any(isinstance(v, float) and not v.is_integer() for v in values):
        raise ValueError(
            f"Unknown label type: {argument} is continuous, but it must hold class labels."
        )
    refuse_near_duplicates(column, values)
    # Among classes, "missing" or "refused" may well be one.
    if len(values) > 2 and PLACEHOLDERS.intersection(map(spelling, values)):
        refuse_doubtful(column, codes, values, "Fill in or drop those rows.")
    order = sort_order(values)
    rank = np.argsort(order).astype(np.min_scalar_type(len(values)))
    return rank[codes], tuple(values[position] for position in order)


def known_outcomes(
    y: ArrayLike, missing_labels: MissingLabels
) -> tuple[ArrayLike, np.ndarray | None]:
    """y with its first known label in place of each missing one, and which rows have their own.

    If all do, that is None, and y is as it was given.
    """
    check_choice("missing_labels", missing_labels, ("error", "ignore"))
    if missing_labels == "error" or y is None:
        return y, None
    codes, values = factorize(read_column(y, "y"), allow_missing=True)
    is_unknown = [means_unknown(value, is_group=False) for value in values]
    codes, values = drop_values(codes, values, is_unknown)
    has_outcome = codes >= 0
    if has_outcome.all():
        return y, None
    if not values:
        raise ValueError("y is missing in every row. Leave it out, where that is allowed.")
    # A column of whole numbers turns into floats once it has a NaN.
    values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
    return class_array(values)[np.maximum(codes, 0)], has_outcome


def class_array(classes: Sequence[Label]) -> np.ndarray:
    """The classes as an array in which each keeps its type."""
    have_one_type = len(set(map(type, classes))) == 1
    return np.array(classes, dtype=None if have_one_type else object)


@dataclass(frozen=True)
class BinaryLabels:
    """The two classes in sorted order, and the position of the positive one.

    Unless `chosen`, by the user or by convention, that one was taken only because it sorts last.
    """

    classes: tuple[Label, ...]
    positive: int
    chosen: bool = True

    @classmethod
    def choose(
        cls, classes: Sequence[Label], pos_label: Label | None, *, matters: bool
    ) -> "BinaryLabels":
        """Take `pos_label`, or its default if that is conventional or the choice is harmless."""
        if len(classes) == 1:
            raise ValueError(f"y has only one class, {classes[0]!r}; two are needed.")
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(classes)} classes: "
                f"{listing(classes)}."
            )
        if pos_label is None:
            conventional = set(classes) in ({0, 1}, {-1, 1})
            if matters and not conventional:
                raise ValueError(
                    "The result depends on which label is the positive (favourable) one. "
                    f"Set pos_label to one of {listing(classes)}."
                )
            return cls(tuple(classes), positive=1, chosen=conventional)
        if pos_label not in classes:
            raise ValueError(f"pos_label={pos_label!r} is not a label of y: {listing(classes)}.")
        return cls(tuple(classes), list(classes).index(pos_label))

    @property
    def pos_label(self) -> Label:
        return self.classes[self.positive]

    def is_positive(self, labels: ArrayLike, argument: str = "y") -> np.ndarray:
        """Which of `labels` are the positive class."""
        codes, values = factorize(read_column(labels, argument))
        unknown = [value for value in values if value not in self.classes]
        if unknown:
            raise ValueError(
                f"{argument} holds {listing(unknown)}, but the labels are {listing(self.classes)}."
            )
        return np.array([value == self.pos_label for value in values], dtype=bool)[codes]

    def decode(self, accepted: np.ndarray) -> np.ndarray:
        """The label of each decision."""
        return class_array(self.classes)[np.where(accepted, self.positive, 1 - self.positive)]

    def both_columns(self, acceptance: np.ndarray) -> np.ndarray:
        """The probability of each class, given that of the positive one."""
        probabilities = np.empty((len(acceptance), 2))
        probabilities[:, self.positive] = acceptance
        probabilities[:, 1 - self.positive] = 1 - acceptance
        return probabilities


def read_finite(data: ArrayLike, argument: str) -> np.ndarray:
    """One finite float64 a row."""
    column = read_column(data, argument)
    values = to_floats(column)
    if not np.isfinite(values).all():
        if missing := int(np.isnan(values).sum()):
            raise missing_error(column.title, missing)
        raise ValueError(
            f"{column.title} is infinite in {np.isinf(values).sum()} rows. Clip those values."
        )
    return values


def read_scores(scores: ArrayLike, labels: BinaryLabels) -> np.ndarray:
    """As `read_numbers`. The whole output of `predict_proba` is refused."""
    if getattr(scores, "shape", ())[1:] == (2,):
        raise ValueError(
            "The scores have two columns. Pass only that of the positive class, "
            f"{labels.pos_label!r}: predict_proba(X)[:, {labels.positive}]."
        )
    return read_numbers(read_column(scores, "The score"))


def read_numbers(column: Column) -> np.ndarray:
    """One finite number a row. Integers and booleans stay integers, since they may be decisions."""
    values = read_finite(Columns([column]), column.argument)
    is_whole = pd.api.types.infer_dtype(column.values) in ("integer", "boolean")
    return values.astype(np.int64) if is_whole else values


def read_weights(data: ArrayLike | None, argument: str = "sample_weight") -> np.ndarray | None:
    """Weights that are finite, not negative and not all zero."""
    if data is None:
        return None
    weights = read_finite(data, argument)
    if negative := int((weights < 0).sum()):
        raise ValueError(f"{argument} is negative in {negative} rows.")
    if not weights.any():
        raise ValueError(f"{argument} is zero in every row; all weights cannot be zero.")
    if not _LEAST_PEAK_WEIGHT < weights.max() < _MOST_PEAK_WEIGHT:
        raise ValueError(f"{argument} peaks at {weights.max():g}, too extreme to sum. Rescale it.")
    return weights

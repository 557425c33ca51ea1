"""A frame whose labels are not all text is read by position, so its order must not change."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Self

import narwhals as nw
import pandas as pd
from scipy import sparse

from ..support import MatrixLike, listing
from ._columns import Columns


@dataclass(frozen=True)
class ColumnOrder:
    """The column labels in fit, as text. It has none for an array, or a frame read by name."""

    labels: tuple[str, ...] = ()

    @classmethod
    def of(cls, data: MatrixLike) -> Self:
        labels = _labels(data)
        if all(isinstance(label, str) and label for label in labels):
            return cls()
        return cls(tuple(map(str, labels)))

    def check(self, data: MatrixLike, argument: str) -> None:
        """Refuse data whose labels show that a column is no longer where it was."""
        if not self.labels:
            return
        given = tuple(map(str, _labels(data)))
        if self._has_moved(given):
            raise ValueError(
                f"{argument} has the columns {listing(given, show=str)}, but had "
                f"{listing(self.labels, show=str)} in fit. Unless all labels are text, columns "
                "are read by position. Put them in the fitted order, or fit on a frame whose "
                "labels are all text, such as frame.rename(columns=str)."
            )

    def _has_moved(self, given: tuple[str, ...]) -> bool:
        shared = set(given) & set(self.labels)
        if len(given) == len(self.labels):
            pairs = zip(self.labels, given, strict=True)
            return any(old != new and new in shared for old, new in pairs)
        # The columns that hold the groups may be left out, which shifts the others.
        fitted_order = [label for label in dict.fromkeys(self.labels) if label in shared]
        given_order = [label for label in dict.fromkeys(given) if label in shared]
        return fitted_order != given_order


def _labels(data: MatrixLike) -> list[Hashable]:
    """The column labels of a frame, without reading its values. Other data has none."""
    if isinstance(data, Columns):
        return [column.label for column in data if column.label is not None]
    if isinstance(data, pd.DataFrame | Mapping) and not sparse.issparse(data):
        return list(data)
    if nw.dependencies.is_into_dataframe(data):
        return list(nw.from_native(data).columns)
    return []

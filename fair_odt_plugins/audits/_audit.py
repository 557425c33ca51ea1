"""What the results of both audits share."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from ..inputs import UnknownGroups
from ..support import ReadableWithPage, listing
from ._groupings import Grouping


class Audit(ReadableWithPage):
    """It has one of the `tables` for each of the `groupings`, and no person's row."""

    def __init__(
        self,
        groupings: list[Grouping],
        tables: list[pd.DataFrame],
        n_rows: int,
        unknown: UnknownGroups,
        confidence: float,
        cautions: Sequence[str],
    ) -> None:
        self.groupings = groupings
        self.tables = tables
        self.n_rows = n_rows
        self.confidence = confidence
        self.by_group = tables[-1]
        self.unknown_rows = n_rows - int(groupings[-1].rows.sum())
        self.unknown_values = unknown.values
        self.notes = [*cautions, *self._left_out(unknown)]

    @cached_property
    def by_attribute(self) -> pd.DataFrame:
        return self._of_each_column(self.tables)

    def _of_each_column(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        frames = {
            grouping.name: table.rename_axis([*table.index.names[:-1], "group"])
            for grouping, table in zip(self.groupings, tables, strict=True)
            if len(grouping.groups.columns) == 1
        }
        return pd.concat(frames, names=["attribute"])

    def _left_out(self, unknown: UnknownGroups) -> Iterator[str]:
        if self.unknown_rows:
            yield (
                f"{self.unknown_rows:,} rows lack a group, and are left out wherever it is needed. "
                f"{unknown}"
            )
        rare = [
            grouping.describe(group)
            for grouping in self.groupings
            for group in np.flatnonzero(grouping.left_out)
        ]
        if rare:
            yield (
                "These groups are under the least share that was set. They are shown, and in no "
                f"finding: {listing(rare, 20, str)}."
            )

    def to_frame(self) -> pd.DataFrame:
        return self.by_group

    def shown_frame(self) -> pd.DataFrame:
        table = self.by_attribute if self.groupings[1:] else self.by_group
        details = [name for name in table if name.endswith("_se") or name == "left_out"]
        return table.drop(columns=details).dropna(axis=1, how="all")


def with_ends(name: str, figures: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """The columns of an estimate and the ends of its interval."""
    return dict(zip([name, f"{name}_low", f"{name}_high"], figures, strict=True))

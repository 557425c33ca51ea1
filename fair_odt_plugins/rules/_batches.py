"""A rule applied to one batch of a table."""

from dataclasses import dataclass

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.typing import IntoDataFrameT

from ..support import ArrayLike
from ._rule import Cases, Rule


@dataclass(frozen=True)
class BatchPredictor:
    """A rule with the names of the columns that it reads and adds. An engine can pickle it."""

    rule: Rule
    score: str | None
    groups: list[str]
    strata: list[str]
    ids: str | None
    decision: str | None
    probability: str

    @property
    def input_columns(self) -> list[str]:
        names = [self.score, *self.groups, *self.strata, self.ids, *(self.rule.columns or ())]
        return [name for name in dict.fromkeys(names) if name is not None]

    def __call__(self, batch: IntoDataFrameT) -> IntoDataFrameT:
        """The batch with the new columns, in the library that it came in."""
        frame = nw.from_native(batch, eager_only=True)
        added = self.new_columns(frame)
        if isinstance(batch, pd.DataFrame):
            return batch.assign(**added)
        series = [
            nw.new_series(name, values, backend=frame.implementation)
            for name, values in added.items()
        ]
        return frame.with_columns(series).to_native()

    def new_columns(self, frame: nw.DataFrame) -> dict[str, np.ndarray]:
        """The probability of the favourable label, or else of the last, and any decision."""
        cases = self._cases(frame)
        label = self.rule.favourable_label
        positive = -1 if label is None else self.rule.classes.index(label)
        added = {self.probability: self.rule.chances(cases)[:, positive]}
        if self.decision is not None:
            added[self.decision] = self.rule.decide(cases)
        return added

    def _cases(self, frame: nw.DataFrame) -> Cases:
        def select(names: list[str]) -> ArrayLike | None:
            return frame.select(names).to_native() if names else None

        X = None
        if self.rule.columns is not None:
            # A rule that tests no column still needs one, to count the rows.
            X = select(self.rule.columns or frame.columns[:1])
        return Cases(
            X,
            scores=None if self.score is None else select([self.score]),
            sensitive_features=select(self.groups),
            control_features=select(self.strata),
            ids=None if self.ids is None else select([self.ids]),
        )

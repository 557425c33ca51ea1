"""A rule applied to one batch of a table."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import pandas as pd

from ._rule import Cases, Rule


@dataclass(frozen=True)
class BatchPredictor:
    rule: Rule
    score: str | None
    groups: list[Any]
    strata: list[Any]
    ids: str | None
    decision: str | None
    probability: str

    @property
    def reads(self) -> list[str]:
        own = [self.score, *self.groups, *self.strata, self.ids, *(self.rule.columns or ())]
        return [name for name in dict.fromkeys(own) if name is not None]

    def __call__(self, batch: Any) -> Any:
        frame = nw.from_native(batch, eager_only=True)
        added = self.columns(frame)
        if isinstance(batch, pd.DataFrame):
            return batch.assign(**added)
        backend = frame.implementation
        return frame.with_columns(
            nw.new_series(k, v, backend=backend) for k, v in added.items()
        ).to_native()

    def columns(self, frame: Any) -> dict[str, Any]:
        def take(names: list[Any]) -> Any:
            return frame.select(names).to_native() if names and None not in names else None

        rule = self.rule
        X = None if rule.columns is None else take(rule.columns or frame.columns[:1])
        cases = Cases(X, *map(take, ([self.score], self.groups, self.strata, [self.ids])))
        label = rule.favourable_label
        positive = -1 if label is None else rule.classes.index(label)
        added = {self.probability: rule.chances(cases)[:, positive]}
        if self.decision is not None:
            added[self.decision] = rule.decide(cases)
        return added

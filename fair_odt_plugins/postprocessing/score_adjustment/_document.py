"""Score adjustment's own keys in a rule file."""

from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ...columns.document import Column, FeaturesDocument, write_features
from ...proxies import read_passed_over, write_passed_over
from ...rules import write_values
from ...rules.schema import Position, Strict, Threshold, Value, Weight, require
from ..correction import Bins
from ._table import ColumnPoints, PointsTable


def write_table(table: PointsTable) -> dict[str, object]:
    points = [
        {
            "column": bins.column,
            "thresholds": list(bins.thresholds),
            "values": write_values(bins.values),
            "points": points.tolist(),
            "rows": rows.tolist(),
        }
        for bins, points, rows in table.columns
    ]
    return {
        "points": points,
        "reads_groups": list(table.reads_groups),
        "stand_ins": write_passed_over(table.proxies),
        "passed_over": write_passed_over(table.passed_over),
        **write_features(table.features),
    }


def write_optimism(optimism: np.ndarray) -> list[dict[str, object]]:
    return [{"optimism": pair} for pair in optimism.tolist()]


class Points(Strict):
    column: Position
    thresholds: list[float]
    values: list[Value]
    points: list[float]
    rows: list[Weight]

    @property
    def bins(self) -> Bins:
        return Bins(self.column, tuple(self.thresholds), tuple(self.values))

    def suit(self, column: Column) -> bool:
        if column.kind == "category":
            is_known = all(value in column.categories for value in self.values)
            return is_known and not self.thresholds
        return column.kind == "number" and self.values == [code.value for code in column.codes]

    @model_validator(mode="after")
    def _has_points_for_each_bin(self) -> Self:
        require(all(low < high for low, high in pairwise(self.thresholds)), "thresholds must rise")
        require(len(set(self.values)) == len(self.values), "a value is listed twice")
        require(
            len(self.points) == len(self.rows) == self.bins.size,
            "points and rows need an entry for each interval, each value, and missing values",
        )
        return self


class Group(Strict):
    optimism: Annotated[list[float], Field(min_length=2, max_length=2)]


class ScoreAdjustmentDocument(FeaturesDocument):
    log_odds_clip: Annotated[float, Field(ge=1e-15, lt=0.5)] | None
    cutoff: Threshold
    min_score: Threshold | None
    points: list[Points]
    groups: list[Group]
    reached_time_limit: bool
    reads_groups: list[str]
    stand_ins: list[dict[str, object]]
    passed_over: list[dict[str, object]]

    @model_validator(mode="after")
    def _points_suit_the_columns(self) -> Self:
        for each in self.points:
            suits = each.column < len(self.columns) and each.suit(self.columns[each.column])
            require(suits, f"the points of column {each.column} do not suit any such column")
        positions = [each.column for each in self.points]
        require(len(set(positions)) == len(positions), "a column has points twice")
        return self

    def table(self) -> PointsTable:
        columns = (
            ColumnPoints(each.bins, np.array(each.points), np.array(each.rows))
            for each in self.points
        )
        return PointsTable(
            self.features(),
            tuple(columns),
            tuple(self.reads_groups),
            read_passed_over(self.stand_ins),
            read_passed_over(self.passed_over),
        )

    def optimism(self, n_groups: int) -> np.ndarray:
        require(len(self.groups) == n_groups, "Each group needs its optimism.")
        return np.array([group.optimism for group in self.groups])

"""The keys of X's columns in a rule file."""

from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from ..inputs import ColumnOrder
from ..rules import write_values
from ..rules.schema import Share, Strict, Threshold, Value, require
from ._features import Feature, Features, Kind, RawTwin

Range = Annotated[list[Threshold], Field(min_length=2, max_length=2)]


def write_features(features: Features) -> dict[str, object]:
    return {
        "columns_are_named": features.named,
        "column_labels": list(features.column_order.labels),
        "columns": [_write_column(feature) for feature in features.columns],
    }


def _write_column(feature: Feature) -> dict[str, object]:
    entry: dict[str, object] = {"name": feature.name, "kind": feature.kind}
    if feature.categories:
        entry["categories"] = write_values(feature.categories)
    if feature.missing is not None:
        entry["missing"] = feature.missing
    if feature.transformed:
        entry["transformed"] = True
    if feature.direction:
        entry["direction"] = feature.direction
    if feature.codes:
        meanings = dict(feature.code_meanings)
        entry["codes"] = [{"value": code, "meaning": meanings.get(code)} for code in feature.codes]
    if feature.twin is not None:
        entry["range"] = write_values(feature.twin.own)
        if feature.twin.raw is not None:
            entry["raw_range"] = write_values(feature.twin.raw)
    return entry


class Code(Strict):
    value: FiniteFloat
    meaning: str | None = None


class Column(Strict):
    name: str
    kind: Kind
    categories: list[Value] = Field(default_factory=list)
    missing: Share | None = None
    transformed: bool = False
    range: Range | None = None
    raw_range: Range | None = None
    direction: Literal[-1, 0, 1] = 0
    codes: list[Code] = Field(default_factory=list)

    @model_validator(mode="after")
    def _codes_are_among_numbers(self) -> Self:
        require(not self.codes or self.kind == "number", 'only a "number" column can have codes')
        return self

    def feature(self) -> Feature:
        twin = None
        if self.range:
            own = (self.range[0], self.range[1])
            raw = (self.raw_range[0], self.raw_range[1]) if self.raw_range else None
            twin = RawTwin(own, raw)
        return Feature(
            self.name,
            self.kind,
            tuple(self.categories),
            self.missing,
            self.transformed,
            twin,
            self.direction,
            tuple(code.value for code in self.codes),
            tuple((code.value, code.meaning) for code in self.codes if code.meaning),
        )


class FeaturesDocument(Strict):
    columns_are_named: bool
    column_labels: list[str] = Field(default_factory=list)
    columns: Annotated[list[Column], Field(min_length=1)]

    def features(self, transformed: bool = False) -> Features:
        return Features(
            tuple(column.feature() for column in self.columns),
            named=self.columns_are_named,
            transformed=transformed,
            column_order=ColumnOrder(tuple(self.column_labels)),
        )

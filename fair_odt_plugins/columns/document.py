"""The keys of X's columns in a rule file."""

from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from ..inputs import ColumnOrder
from ..rules import write_values
from ..rules.schema import Share, Strict, Threshold, Value, require
from ._features import Feature, Features, Kind

Range = Annotated[list[Threshold], Field(min_length=2, max_length=2)]


def write_features(features: Features) -> dict[str, object]:
    return {
        "columns_are_named": features.named,
        "column_labels": list(features.column_order.labels),
        "hidden": list(features.hidden),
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
    if feature.could_be_raw:
        entry["could_be_raw"] = True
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
    could_be_raw: bool = False
    # Versions 2 and 3 had these in its place.
    range: Range | None = None
    raw_range: Range | None = None
    direction: Literal[-1, 0, 1] = 0
    codes: list[Code] = Field(default_factory=list)

    @model_validator(mode="after")
    def _codes_are_among_numbers(self) -> Self:
        require(not self.codes or self.kind == "number", 'only a "number" column can have codes')
        return self

    def feature(self) -> Feature:
        return Feature(
            self.name,
            self.kind,
            tuple(self.categories),
            self.missing,
            self.transformed,
            self.could_be_raw or self.range is not None,
            self.direction,
            tuple(code.value for code in self.codes),
            tuple((code.value, code.meaning) for code in self.codes if code.meaning),
        )


class FeaturesDocument(Strict):
    columns_are_named: bool
    column_labels: list[str] = Field(default_factory=list)
    hidden: list[str] = Field(default_factory=list)
    columns: Annotated[list[Column], Field(min_length=1)]

    def features(self, transformed: bool = False) -> Features:
        return Features(
            tuple(column.feature() for column in self.columns),
            named=self.columns_are_named,
            transformed=transformed,
            column_order=ColumnOrder(tuple(self.column_labels)),
            hidden=tuple(self.hidden),
        )

"""The keys that all rule files share, with their checks. Those since version 1 are optional."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from ..inputs import Dropped, UnknownGroups
from ..support import Label
from ._values import read_value, write_value, write_values

# An accepted weight may exceed the fitted one by this share, from rounding in their sums.
_ROUNDING = 1e-9


def require(holds: bool, cause: str) -> None:
    """Refuse a file, for this cause, unless the condition holds."""
    if not holds:
        raise ValueError(cause)


@contextmanager
def validated() -> Iterator[None]:
    """Makes any fault in a file's data a `ValueError` that names it."""
    try:
        yield
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        where = ".".join(map(str, first["loc"])) or "the top level"
        cause = first["msg"].removeprefix("Value error, ")
        raise ValueError(f"It is wrong at {where}: {cause}.") from None
    except (KeyError, OverflowError, TypeError) as error:
        raise ValueError(f"A key is missing or wrong: {error}.") from error


def _number(value: object) -> float:
    if type(value) is not float:
        raise ValueError("not a floating-point number")
    return value


def _read_value_or_none(stored: object) -> Label | None:
    return None if stored is None else read_value(stored)


Value = Annotated[Any, AfterValidator(read_value)]
ValueOrNone = Annotated[Any, AfterValidator(_read_value_or_none)]
Threshold = Annotated[Value, AfterValidator(_number)]
Share = Annotated[float, Field(ge=0, le=1)]
# Bounded, so that weights can be summed without overflow, and positions fit in 32 bits.
Weight = Annotated[float, Field(ge=0, le=1e300)]
Position = Annotated[int, Field(ge=0, lt=2**31)]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class Costs(Strict):
    false_positive: Weight
    false_negative: Weight


class Cells(Strict):
    negatives: Weight
    positives: Weight


class Group(Strict):
    model_config = ConfigDict(extra="allow")

    group: list[ValueOrNone]
    stratum: list[Value] = []
    fitted: Cells
    accepted: Cells
    squares: Cells | None = None
    without_outcome: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    overlap: list[list[Annotated[float, Field(ge=0, allow_inf_nan=False)]]] | None = None
    rates: dict[str, float | None]

    @model_validator(mode="after")
    def _has_rows(self) -> Self:
        require(self.fitted.negatives + self.fitted.positives > 0, "a group has no fitted rows")
        cause = "more rows are accepted than fitted"
        require(self.accepted.negatives <= self.fitted.negatives * (1 + _ROUNDING), cause)
        require(self.accepted.positives <= self.fitted.positives * (1 + _ROUNDING), cause)
        return self


class Certificate(Strict):
    confidence: Share
    rows: Annotated[int, Field(ge=0)]
    method: str


class Provenance(Strict):
    fingerprint: str
    fitted_to: str


class DroppedValue(Strict):
    attribute: str
    value: ValueOrNone
    rows: Annotated[int, Field(ge=0)]


class Unknown(Strict):
    missing_groups: Literal["error", "ignore"] | list[Value]
    dropped: list[DroppedValue]

    def rebuild(self) -> UnknownGroups:
        dropped = (Dropped(**dict(each)) for each in self.dropped)
        return UnknownGroups.of(self.missing_groups).with_more(dropped)


def describe_unknown(unknown: UnknownGroups) -> dict[str, object]:
    setting = unknown.missing_groups
    return {
        "missing_groups": setting if isinstance(setting, str) else write_values(setting),
        "dropped": [
            each._asdict() | {"value": write_value(each.value)} for each in unknown.dropped
        ],
    }


class Fairness(Strict):
    unknown_groups: Unknown | None = None
    certificate: Certificate | None = None
    review: Provenance | None = None
    positive_label: Value
    positive_label_chosen: bool | None = None
    source: str = "the fitted rows"
    constraints: list[dict[str, ValueOrNone]]
    objective: str | Costs
    outcomes_are_estimated: bool = False
    level_gap: Threshold | None = None
    objective_value: float | None = None
    stakes: Cells | None = None
    cost_squares: Cells | None = None
    sensitive_columns: list[str | None]
    control_columns: list[str | None]
    sensitive_labels: list[str] = Field(default_factory=list)
    control_labels: list[str] = Field(default_factory=list)
    groups: Annotated[list[Group], Field(min_length=1)]

    @model_validator(mode="after")
    def _groups_fit_the_columns(self) -> Self:
        widths = len(self.sensitive_columns), len(self.control_columns)
        for entry in self.groups:
            require(
                (len(entry.group), len(entry.stratum)) == widths,
                "each group and stratum needs one value for each of its columns",
            )
        overlaps = [entry.overlap for entry in self.groups if entry.overlap is not None]
        lengths = [[len(each) for each in overlap] for overlap in overlaps]
        n_groups = len(self.groups)
        require(
            not overlaps or lengths == [[n_groups] * 3] * n_groups,
            "each group's overlap needs three lists, with an entry for each group",
        )
        keys = {(*entry.stratum, *entry.group) for entry in self.groups}
        require(len(keys) == len(self.groups), "a group is listed twice")
        return self


class Scores(Strict):
    low: float
    high: float
    mean: float
    deviation: Annotated[float, Field(ge=0)]
    fractional: Share
    lower_is_better: bool
    score_range: ValueOrNone = None

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if (ends := self.score_range) is not None:
            are_numbers = isinstance(ends, tuple) and list(map(type, ends)) == [float, float]
            require(are_numbers and ends[0] < ends[1], "score_range must be two rising numbers")
        return self


class Document(Strict):
    model_config = ConfigDict(extra="allow")

    kind: str
    summary: list[str]
    labels: Annotated[list[Value], Field(min_length=1)]
    fairness: Fairness | None
    scores: Scores | None = None

    @model_validator(mode="after")
    def _labels_agree(self) -> Self:
        require(len(set(self.labels)) == len(self.labels), "a label is listed twice")
        if self.fairness is not None:
            binary = len(self.labels) == 2 and self.fairness.positive_label in self.labels
            require(binary, "there must be two labels, and positive_label must be one of them")
        return self

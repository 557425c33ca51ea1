"""The file format, and the checks that need only the file. Keys since version 1 are optional."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, model_validator

from ._values import read_value


def _require(holds: bool, cause: str) -> None:
    if not holds:
        raise ValueError(cause)


def _number(value: Any) -> float:
    _require(type(value) is float, "not a floating-point number")
    return float(value)


Value = Annotated[Any, AfterValidator(read_value)]
Threshold = Annotated[Value, AfterValidator(_number)]
Range = Annotated[list[Threshold], Field(min_length=2, max_length=2)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=1e200)]
Position = Annotated[int, Field(ge=0, lt=2**31)]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class ParityEntry(Strict):
    parity: str
    tol: Share | None = None
    ratio: Share | None = None


class FloorEntry(Strict):
    minimum_rate: str
    floor: Share


class Costs(Strict):
    false_positive: Weight
    false_negative: Weight


class Cells(Strict):
    negatives: Weight
    positives: Weight


class Group(Strict):
    group: list[Value]
    stratum: list[Value] = []
    fitted: Cells
    accepted: Cells
    rates: dict[str, float | None]

    @model_validator(mode="after")
    def _has_rows(self) -> Self:
        _require(self.fitted.negatives + self.fitted.positives > 0, "a group has no fitted rows")
        pairs = zip(dict(self.accepted).values(), dict(self.fitted).values(), strict=True)
        _require(all(a <= f * (1 + 1e-9) for a, f in pairs), "more rows are accepted than fitted")
        return self


class ScoreGroup(Group):
    thresholds: Annotated[list[Threshold], Field(max_length=16)]
    probabilities: list[Share]

    @model_validator(mode="after")
    def _is_a_step_function(self) -> Self:
        _require(all(a <= b for a, b in pairwise(self.thresholds)), "thresholds must rise")
        one_more = len(self.probabilities) == len(self.thresholds) + 1
        _require(one_more, "there must be one probability more than there are thresholds")
        return self


class ThresholdGroup(ScoreGroup):
    by_chance: Annotated[float, Field(ge=0, le=1 + 1e-9)]


class RejectGroup(ScoreGroup):
    probabilities: Annotated[list[Share], Field(min_length=2, max_length=2)]
    action: Literal["raise", "lower", "keep"]
    centre: float


class Fairness(Strict):
    positive_label: Value
    positive_label_chosen: bool | None = None
    source: str = "the fitted rows"
    constraints: list[ParityEntry | FloorEntry]
    objective: str | Costs
    sensitive_columns: Annotated[list[str | None], Field(min_length=1)]
    control_columns: list[str | None]
    groups: Annotated[list[Any], Field(min_length=1)]

    @model_validator(mode="after")
    def _groups_fit_the_columns(self) -> Self:
        widths = len(self.sensitive_columns), len(self.control_columns)
        fit = all((len(entry.group), len(entry.stratum)) == widths for entry in self.groups)
        _require(fit, "each group and stratum needs one value for each of its columns")
        keys = {(*entry.stratum, *entry.group) for entry in self.groups}
        _require(len(keys) == len(self.groups), "a group is listed twice")
        return self


class TreeFairness(Fairness):
    groups: Annotated[list[Group], Field(min_length=1)]


class ThresholdFairness(Fairness):
    groups: Annotated[list[ThresholdGroup], Field(min_length=1)]


class RejectFairness(Fairness):
    groups: Annotated[list[RejectGroup], Field(min_length=1)]


class Column(Strict):
    name: str
    kind: Literal["binary", "number", "float32", "category", "ignored"]
    categories: list[Value] = []
    missing: Share | None = None
    transformed: bool = False
    range: Range | None = None
    raw_range: Range | None = None


class Test(Strict):
    reads: str
    column: Position
    operator: Literal["is true", "<=", "=", "is missing"]
    value: Value = None
    missing_passes: bool = False

    def suits(self, column: Column) -> bool:
        if self.operator == "=":
            return self.value in column.categories
        if self.operator == "<=":
            return column.kind in ("number", "float32") and type(self.value) is float
        return column.kind != "ignored" and (self.operator == "is true") == (
            column.kind == "binary"
        )


class Node(Strict):
    node: Position
    test: Test | None = None
    yes: Position | None = None
    no: Position | None = None
    decision: Value = None
    counts: list[Weight]


class Document(Strict):
    summary: list[str]
    labels: Annotated[list[Value], Field(min_length=1)]
    fairness: Any

    @model_validator(mode="after")
    def _labels_agree(self) -> Self:
        _require(len(set(self.labels)) == len(self.labels), "a label is listed twice")
        if self.fairness is not None:
            binary = len(self.labels) == 2 and self.fairness.positive_label in self.labels
            _require(binary, "there must be two labels, and positive_label must be one of them")
        return self


class ThresholdDocument(Document):
    kind: Literal["randomized_thresholds"]
    fairness: ThresholdFairness
    confidence: Share | None
    draw_key: Annotated[int, Field(ge=0, le=2**53)] = 0
    has_tied_draws: bool = False


class RejectDocument(Document):
    kind: Literal["reject_option"]
    fairness: RejectFairness


class _Nodes(Document):
    columns_are_named: bool
    input: Literal["raw", "transformed"] = "raw"
    reads_groups: list[str] = []
    columns: Annotated[list[Column], Field(min_length=1)]
    nodes: Annotated[list[Node], Field(min_length=1)]

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        children: list[int] = []
        for place, node in enumerate(self.nodes):
            _require(node.node == place, f"node {node.node} is at position {place}")
            _require(len(node.counts) == len(self.labels), f"node {place} needs a count a label")
            if node.test is None:
                is_leaf = node.yes is None and node.no is None and node.decision in self.labels
                _require(is_leaf, f"node {place} has no test, so it must decide one of the labels")
                continue
            children += (below := [node.yes or 0, node.no or 0])
            _require(min(below) > place, f"node {place} must lead to two later nodes")
            known = node.test.column < len(self.columns)
            suits = known and node.test.suits(self.columns[node.test.column])
            _require(suits, f"the test of node {place} does not suit any such column")
        once = sorted(children) == list(range(1, len(self.nodes)))
        _require(once, "every node but the first must be reached exactly once")
        return self


class TreeDocument(_Nodes):
    kind: Literal["tree"]
    fairness: TreeFairness | None


class Flip(Strict):
    leaf: Position
    accuracy_change: float
    gap_change: float


class RelabelDocument(_Nodes):
    kind: Literal["leaf_relabelling"]
    fairness: TreeFairness
    flips: list[Flip]
    status: Literal["optimal", "time_limit", "greedy"]
    optimality_gap: Weight | None
    bundles: Position | None = None

    @model_validator(mode="after")
    def _flips_are_leaves(self) -> Self:
        leaves = {node.node for node in self.nodes if node.test is None}
        _require(all(flip.leaf in leaves for flip in self.flips), "a flipped node is not a leaf")
        return self


AnyDocument = ThresholdDocument | RejectDocument | TreeDocument | RelabelDocument
DOCUMENT: TypeAdapter[AnyDocument] = TypeAdapter(
    Annotated[AnyDocument, Field(discriminator="kind")]
)

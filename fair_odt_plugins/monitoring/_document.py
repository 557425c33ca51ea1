"""A report's terms and counts as plain data, and validated data back to them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from ..inputs import BinaryLabels, Categories, UnknownGroups
from ..problem import Blocks, Constraint
from ..rules import write_value, write_values
from ..rules.schema import (
    Share,
    Strict,
    Unknown,
    Value,
    ValueOrNone,
    Weight,
    describe_unknown,
    require,
    validated,
)
from ._periods import period_name
from ._tables import ReportTables
from ._tally import Tally
from ._terms import Terms, four_fifths

_Counts = list[list[list[list[Weight]]]]


class _Tally(Strict):
    sensitive_columns: list[str | None]
    control_columns: list[str | None]
    groups: list[list[ValueOrNone]]
    strata: list[list[Value]]
    periods: list[Value]
    counts: _Counts
    score_sums: list[list[float | None]]
    medians: list[float | None]
    products: _Counts | None
    known: _Counts | None
    is_calibrated: bool
    unknown_groups: Unknown | None = None


class _Report(Strict):
    constraints: Annotated[list[dict[str, ValueOrNone]], Field(min_length=1)]
    labels: Annotated[list[Value], Field(min_length=2, max_length=2)]
    positive_label: Value
    positive_label_named: bool
    confidence: Annotated[float, Field(ge=0.5, lt=1)]
    min_share: Share
    cautions: list[str]
    shifts: list[str]
    tally: _Tally
    fitted: _Tally | None


def describe(report: ReportTables) -> dict[str, object]:
    terms = report.terms
    return {
        "constraints": [
            {key: write_value(value) for key, value in constraint.to_document().items()}
            for constraint in terms.constraints
        ],
        "labels": write_values(terms.labels.classes),
        "positive_label": write_value(terms.labels.pos_label),
        "positive_label_named": terms.is_named,
        "confidence": float(terms.confidence),
        "min_share": float(terms.min_share),
        "cautions": report.cautions,
        "shifts": report.shifts_since_fit,
        "tally": _describe_tally(report.tally),
        "fitted": report.fitted and _describe_tally(report.fitted),
    }


def _describe_tally(tally: Tally) -> dict[str, object]:
    blocks = tally.blocks
    periods = (period_name(p) if isinstance(p, pd.Period) else p for p in tally.periods)
    return {
        "sensitive_columns": list(blocks.groups.columns),
        "control_columns": [] if blocks.strata is None else list(blocks.strata.columns),
        "groups": [write_values(group) for _, group in blocks.keys],
        "strata": [write_values(stratum) for stratum, _ in blocks.keys],
        "periods": write_values(periods),
        "counts": _lists(tally.counts),
        "score_sums": _lists(tally.score_sums),
        "medians": _lists(tally.medians),
        "products": _lists(tally.products),
        "known": _lists(tally.known),
        "is_calibrated": tally.is_calibrated,
        "unknown_groups": describe_unknown(tally.unknown),
    }


def _lists(array: np.ndarray | None) -> list[Any] | None:
    """JSON has no NaN."""
    return None if array is None else np.where(np.isnan(array), np.array(None), array).tolist()


def rebuild(data: Mapping[str, object]) -> tuple[Terms, Tally, Tally | None, list[str], list[str]]:
    """The arguments of the report that `describe` gave this data for."""
    with validated():
        stored = _Report.model_validate(data)
        labels = BinaryLabels.choose(stored.labels, stored.positive_label, matters=True)
        constraints = tuple(map(Constraint.from_document, stored.constraints))
        terms = Terms(
            constraints, labels, stored.confidence, stored.min_share, stored.positive_label_named
        )
        fitted = None if stored.fitted is None else _rebuild_tally(stored.fitted)
        tally = _rebuild_tally(stored.tally)
        groups = tally.blocks.groups
        if tally.products is not None and groups.columns[0] is None and groups.columns[1:]:
            # Version 1 left the estimated attribute without a name, which later batches have.
            blocks = replace(
                tally.blocks, groups=replace(groups, columns=("group", *groups.columns[1:]))
            )
            if constraints == four_fifths(tally.blocks):
                terms = replace(terms, constraints=four_fifths(blocks))
            tally = replace(tally, blocks=blocks)
        return terms, tally, fitted, stored.cautions, stored.shifts


def _rebuild_tally(stored: _Tally) -> Tally:
    groups = Categories("sensitive_features", tuple(stored.sensitive_columns), ())
    strata = Categories("control_features", tuple(stored.control_columns), ())
    keys = [(tuple(s), tuple(g)) for s, g in zip(stored.strata, stored.groups, strict=True)]
    blocks = Blocks(groups, strata if strata.columns else None, ()).holding(keys)
    widths = {(len(stratum), len(group)) for stratum, group in keys}
    require(widths == {(len(strata.columns), len(groups.columns))}, "Its groups lack a column.")
    require(blocks.keys == keys, "Its groups are repeated, or out of order.")
    require((stored.products is None) == (stored.known is None), "It lacks products or known.")

    def read(name: str, *shape: int) -> np.ndarray:
        array = np.array(getattr(stored, name), dtype=float)
        wanted = max(1, len(stored.periods)), *shape
        require(array.shape == wanted, f"Its {name} have the shape {array.shape}, not {wanted}.")
        return array

    is_estimated = stored.products is not None
    return Tally(
        blocks,
        tuple(stored.periods),
        read("counts", len(keys), 3, 2),
        read("score_sums", 2),
        read("medians"),
        read("products", 3, len(keys), len(keys)) if is_estimated else None,
        read("known", len(keys), 3, 2) if is_estimated else None,
        stored.is_calibrated,
        stored.unknown_groups.rebuild() if stored.unknown_groups else UnknownGroups(),
    )

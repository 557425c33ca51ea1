"""One group-by in the user's engine, from rows of scores to weighted bins.

Each bin keeps its lowest and highest real score, and thresholds fall only between bins. So a rule's
rates on the real scores are exactly its rates on the bins.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np

from ..inputs import (
    Categories,
    Column,
    Columns,
    check_number,
    factorize,
    missing_error,
    open_table,
    read_column,
)
from ..problem import Rows
from ..support import warn
from ._curves import Curve, score_curves

# Bins grow with the distance from the centre, as floating-point numbers do, so that they suit any
# scale. Closer than this they stop shrinking.
_NEAR = 1e-3
_SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class ScoreCounts:
    """One row for each bin of each cell, in the form of a fit's arguments."""

    y: Columns
    sensitive_features: Columns
    control_features: Columns | None
    weight: np.ndarray
    squares: np.ndarray
    bin: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    n_rows: int

    def curves(self, rows: Rows) -> list[Curve]:
        """Each block's curve, given these counts as `pose` has encoded them."""
        key, lowest, highest = map(rows.kept, (self.bin, self.lowest, self.highest))
        order = np.lexsort((-key, rows.block))
        members_of = np.split(order, np.cumsum(np.bincount(rows.block))[:-1])
        curves = []
        for curve, members in zip(score_curves(self.bin, rows), members_of, strict=True):
            starts = np.flatnonzero(np.diff(key[members], prepend=np.inf))
            low = np.minimum.reduceat(lowest[members], starts)
            high = np.maximum.reduceat(highest[members], starts)
            if (high[1:] >= low[:-1]).any():
                raise ValueError("The engine's rounding mixed up two bins. Use another precision.")
            curves.append(replace(curve, lowest=low, highest=high))
        _warn_of_crowded_bins(curves, rows)
        return curves


def count_scores(
    table: Any,
    *,
    score: str,
    label: str,
    groups: Sequence[str],
    strata: Sequence[str],
    weight: str | None,
    precision: float | None,
    centre: float = 0.0,
    edges: Sequence[float] = (),
    negate: bool = False,
) -> ScoreCounts:
    """Bins are mirrored about `centre`, which ends one. Each of `edges` starts one.

    With `negate`, the bins, the centre and the edges are all of minus the scores.
    """
    frame, schema = open_table(table, [score, label, *groups, *strata, weight])
    for name in (score, weight):
        if name is not None and not (schema[name].is_numeric() or schema[name] == nw.Boolean):
            raise ValueError(f"Column {name!r} must hold numbers, but its type is {schema[name]}.")
    frame = frame.lazy()
    _refuse_continuous(frame, [name for name in (*groups, *strata) if schema[name].is_numeric()])
    keys = {f"key{i}": name for i, name in enumerate([label, *groups, *strata])}
    value = nw.col(score).cast(nw.Float64) * (-1 if negate else 1)
    columns = {key: nw.col(name) for key, name in keys.items()}
    columns |= {"score": value, "bin": _bin(value, precision, centre, edges)}
    sums = {"rows": nw.len(), "lowest": nw.col("score").min(), "highest": nw.col("score").max()}
    if weight is not None:
        amount = nw.col(weight).cast(nw.Float64)
        # Bad weights get bins of their own to be counted in, and zeros must not widen a bin.
        columns |= {
            "weight": amount,
            "squares": amount * amount,
            "valid": ((amount >= 0) & amount.is_finite()).fill_null(False),
        }
        columns["counts"] = (amount > 0).fill_null(False)
        sums |= {name: nw.col(name).sum() for name in ("weight", "squares")}
    by = [name for name in columns if name not in ("score", "weight", "squares")]
    counts = frame.select(**columns).group_by(by, drop_null_keys=False).agg(**sums).collect()

    rows = counts["rows"].to_numpy().astype(np.int64)
    if not len(rows):
        raise ValueError("The table is empty: found 0 samples.")
    key, lowest, highest = (
        counts[k].to_numpy().astype(float) for k in ("bin", "lowest", "highest")
    )
    if unscored := int(rows[~np.isfinite(key + lowest / 2 + highest / 2)].sum()):
        raise ValueError(
            f"The score column {score!r} is missing or infinite in {unscored:,} rows. Fill in, "
            "clip or drop those rows."
        )
    if weight is not None and (bad := int(rows[~counts["valid"].to_numpy().astype(bool)].sum())):
        raise ValueError(
            f"The weight column {weight!r} is negative, missing or infinite in {bad:,} rows."
        )
    y, *others = (_key_column(counts[key], name, rows) for key, name in keys.items())
    return ScoreCounts(
        Columns([y]),
        Columns(others[: len(groups)]),
        Columns(others[len(groups) :]) or None,
        (rows if weight is None else counts["weight"].to_numpy()).astype(float),
        (rows if weight is None else counts["squares"].to_numpy()).astype(float),
        key,
        lowest,
        highest,
        int(rows.sum()),
    )


def _bin(score: Any, precision: float | None, centre: float, edges: Sequence[float]) -> Any:
    """A key that never falls as the score rises."""
    if precision is None:
        return score
    check_number("precision", precision, 1e-9, 1)
    step = (((score - centre).abs() / _NEAR + 1).log() / precision).floor() + 1
    key = step * (2 * (score > centre).fill_null(False).cast(nw.Float64) - 1)
    for edge in edges:
        key = key + (score >= edge).fill_null(False).cast(nw.Float64)
    return key


def _refuse_continuous(frame: Any, numeric: list[str]) -> None:
    """From the first rows, because grouping by such a column would exhaust memory."""
    if numeric:
        sample = frame.select(numeric).head(_SAMPLE_ROWS).drop_nulls().collect()
        for name in numeric if len(sample) else ():
            column = read_column(sample[name].head(_SAMPLE_ROWS).to_native(), "The table's")
            known = column._replace(values=column.values[column.values == column.values])
            Categories.learn(Columns([known]), "The table's")


def _key_column(series: Any, name: str, rows: np.ndarray) -> Column:
    column = read_column(series.to_native(), "The table's")._replace(name=name)
    if missing := int(rows[factorize(column, allow_missing=True)[0] < 0].sum()):
        raise missing_error(column.title, missing)
    return column


def _warn_of_crowded_bins(curves: Sequence[Curve], rows: Rows) -> None:
    for block, curve in enumerate(curves):
        weight = np.diff(curve.accepted.sum(axis=0)) * (curve.lowest < curve.highest)
        if (share := weight.max() / curve.weight.sum()) > 0.05 and weight.max() > 100:
            level = weight.argmax()
            warn(
                f"{share:.0%} of {rows.blocks.describe(block)} is in one bin, with scores from "
                f"{curve.lowest[level]} to {curve.highest[level]}. The rule's rates are exact, but "
                "a finer precision could give a more accurate one.",
            )
            return

"""One group-by in the user's engine, from rows of scores to weighted bins.

Each bin keeps its lowest and highest real score, and thresholds fall only between bins. So a rule's
rates on the real scores are exactly its rates on the bins.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np

from ..inputs import (
    Columns,
    check_number,
    key_column,
    open_table,
    refuse_continuous,
    rows_by_code,
)
from ..problem import Rows
from ..support import warn
from ._curves import Curve, score_curves

# Bins grow with the distance from the centre, as floating-point numbers do, so that they suit any
# scale. Closer than this they stop shrinking.
_NEAR = 1e-3

# A bin of several scores costs accuracy only if it holds this share of a block, and this many rows.
_CROWDED_SHARE = 0.05
_CROWDED_ROWS = 100


@dataclass(frozen=True)
class ScoreCounts:
    """One row for each bin of each cell, in the form of a fit's arguments.

    `weight` and `squares` are the sums of a bin's weights and of their squares. `bin` is a key that
    rises with the score, and `n_rows` counts the rows of the whole table.
    """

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
        key = rows.kept(self.bin)
        lowest = rows.kept(self.lowest)
        highest = rows.kept(self.highest)
        best_first = np.argsort(-key, kind="stable")
        by_block = rows_by_code(rows.block[best_first], len(rows.blocks))
        members_by_block = [best_first[places] for places in by_block]
        curves = []
        for curve, members in zip(score_curves(self.bin, rows), members_by_block, strict=True):
            # A bin has a row for each label, and its range covers both.
            starts = np.flatnonzero(np.diff(key[members], prepend=np.inf))
            low = np.minimum.reduceat(lowest[members], starts)
            high = np.maximum.reduceat(highest[members], starts)
            if (high[1:] >= low[:-1]).any():
                raise ValueError("The engine's rounding mixed up two bins. Use another precision.")
            curves.append(replace(curve, lowest=low, highest=high))
        _warn_of_crowded_bins(curves, rows)
        return curves


def count_scores(
    table: object,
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
    """Count the table's rows by label, group, stratum and bin of the score.

    Bins are mirrored about `centre`, which ends one. Each of `edges` starts one. With `negate`, the
    bins, the centre and the edges are all of minus the scores.
    """
    frame, schema = open_table(table, [score, label, *groups, *strata, weight])
    for name in (score, weight):
        if name is not None and not (schema[name].is_numeric() or schema[name] == nw.Boolean):
            raise ValueError(f"Column {name!r} must hold numbers, but its type is {schema[name]}.")
    lazy = frame.lazy()
    refuse_continuous(lazy, [name for name in (*groups, *strata) if schema[name].is_numeric()])

    # The user's columns get new names, which cannot clash with those of the sums.
    keys = {f"key{i}": name for i, name in enumerate([label, *groups, *strata])}
    value = nw.col(score).cast(nw.Float64) * (-1 if negate else 1)
    counts = _aggregate(lazy, keys, value, _bin(value, precision, centre, edges), weight)

    rows = counts["rows"].to_numpy().astype(np.int64)
    _check_counts(counts, rows, score, weight)
    y, *others = (key_column(counts[key], name, schema[name], rows) for key, name in keys.items())
    return ScoreCounts(
        y=Columns([y]),
        sensitive_features=Columns(others[: len(groups)]),
        control_features=Columns(others[len(groups) :]) or None,
        weight=_floats(counts, "rows" if weight is None else "weight"),
        squares=_floats(counts, "rows" if weight is None else "squares"),
        bin=_floats(counts, "bin"),
        lowest=_floats(counts, "lowest"),
        highest=_floats(counts, "highest"),
        n_rows=int(rows.sum()),
    )


def _bin(score: nw.Expr, precision: float | None, centre: float, edges: Sequence[float]) -> nw.Expr:
    """A key that never falls as the score rises.

    It is ±(⌊log(1 + |score − centre| / _NEAR) / precision⌋ + 1), plus the number of edges passed.
    """
    if precision is None:
        return score
    check_number("precision", precision, 1e-9, 1)
    distance = (((score - centre).abs() / _NEAR + 1).log() / precision).floor() + 1
    sign = 2 * _indicator(score > centre) - 1
    key = distance * sign
    for edge in edges:
        key = key + _indicator(score >= edge)
    return key


def _indicator(condition: nw.Expr) -> nw.Expr:
    return condition.fill_null(False).cast(nw.Float64)


def _aggregate(
    frame: nw.LazyFrame,
    keys: Mapping[str, str],
    score: nw.Expr,
    score_bin: nw.Expr,
    weight: str | None,
) -> nw.DataFrame:
    """The one pass over the table."""
    by = {key: nw.col(name) for key, name in keys.items()}
    by["bin"] = score_bin
    values = {"score": score}
    sums = {"rows": nw.len(), "lowest": nw.col("score").min(), "highest": nw.col("score").max()}
    if weight is not None:
        amount = nw.col(weight).cast(nw.Float64)
        # Bad weights get bins of their own to be counted in, and zeros must not widen a bin.
        by["valid"] = ((amount >= 0) & amount.is_finite()).fill_null(False)
        by["nonzero"] = (amount > 0).fill_null(False)
        values["weight"] = amount
        values["squares"] = amount * amount
        sums["weight"] = nw.col("weight").sum()
        sums["squares"] = nw.col("squares").sum()
    grouped = frame.select(**by, **values).group_by(list(by), drop_null_keys=False)
    return grouped.agg(**sums).collect()


def _floats(counts: nw.DataFrame, name: str) -> np.ndarray:
    return counts[name].to_numpy().astype(float)


def _check_counts(counts: nw.DataFrame, rows: np.ndarray, score: str, weight: str | None) -> None:
    """Refuse an empty table, and bad scores or weights."""
    if not len(rows):
        raise ValueError("The table is empty: found 0 samples.")
    is_finite = [np.isfinite(_floats(counts, name)) for name in ("bin", "lowest", "highest")]
    n_unscored = int(rows[~np.all(is_finite, axis=0)].sum())
    if n_unscored:
        raise ValueError(
            f"The score column {score!r} is missing or infinite in {n_unscored:,} rows. Fill in, "
            "clip or drop those rows."
        )
    if weight is None:
        return
    n_invalid = int(rows[~counts["valid"].to_numpy().astype(bool)].sum())
    if n_invalid:
        raise ValueError(
            f"The weight column {weight!r} is negative, missing or infinite in {n_invalid:,} rows."
        )


def _warn_of_crowded_bins(curves: Sequence[Curve], rows: Rows) -> None:
    for block, curve in enumerate(curves):
        has_several_scores = curve.lowest < curve.highest
        weight = np.where(has_several_scores, np.diff(curve.accepted.sum(axis=0)), 0)
        level = weight.argmax()
        share = weight[level] / curve.weight.sum()
        if share > _CROWDED_SHARE and weight[level] > _CROWDED_ROWS:
            warn(
                f"{share:.0%} of {rows.blocks.describe(block)} is in one bin, with scores from "
                f"{curve.lowest[level]} to {curve.highest[level]}. The rule's rates are exact, but "
                "a finer precision could give a more accurate one.",
            )
            return

"""A table of points as one SQL expression: a sum with a CASE for each column."""

from collections.abc import Mapping, Sequence
from math import inf, isfinite
from typing import Literal

from ._clauses import Clause, Condition
from ._dialects import Dialect, find_dialect
from ._sql import Writer, all_of

ColumnPoints = Sequence[tuple[Condition, float]]


def write_points_sql(
    columns: Sequence[ColumnPoints],
    *,
    clip: float | None,
    operator: Literal["<=", ">="],
    cutoff: float,
    min_score: float | None,
    decisions: tuple[object, object],
    names: Mapping[str, str],
    dialect: str,
    valid_scores: tuple[float, float],
) -> str:
    """The first of the `decisions` if the adjusted score and the score pass, and else the second.

    With a `clip`, the points are added to the score's log-odds. The rest is as in `write_sql`.
    """
    engine = find_dialect(dialect)
    read = [Clause((condition,), 0) for column in columns for condition, _ in column]
    writer = Writer([*read, Clause((), 0, (-inf, inf))], names, engine)
    score = writer.score_value
    adjusted = score if clip is None else _log_odds(engine, score, clip)
    if columns:
        points = "\n    + ".join(_points(writer, column) for column in columns)
        adjusted = f"{adjusted} + (\n    {points})"

    tests = []
    if isfinite(cutoff):
        tests.append(f"{adjusted} {operator} {engine.double(cutoff)}")
    elif (cutoff > 0) == (operator == ">="):
        tests.append("1 = 0")
    if min_score is not None:
        tests.append(f"{score} {operator} {engine.double(min_score)}")
    acceptance, refusal = map(engine.literal, decisions)
    branches = [f"WHEN {test} THEN NULL" for test in writer.unreadable(valid_scores)]
    branches += [f"WHEN {all_of(tests)}\n  THEN {acceptance}", f"ELSE {refusal}"]
    return "\n  ".join(["CASE", *branches]) + "\nEND"


def _points(writer: Writer, column: ColumnPoints) -> str:
    """The first bin is the ELSE, since for categories it is all those that are not listed."""
    (_, otherwise), *others = column
    double = writer.engine.double
    branches = [
        f"WHEN {all_of(writer.tests(Clause((condition,), 0)))} THEN {double(points)}"
        for condition, points in others
    ]
    # PostgreSQL takes any literal for a decimal, and would add those more exactly than Python does.
    case = "\n      ".join(["CASE", *branches, f"ELSE {double(otherwise)} END"])
    return writer.engine.cast(case, "double")


def _log_odds(engine: Dialect, score: str, clip: float) -> str:
    low = engine.double(clip)
    high = engine.double(1 - clip)
    clipped = (
        f"CASE WHEN {score} < {low} THEN {low} WHEN {score} > {high} THEN {high} ELSE {score} END"
    )
    return engine.natural_log(f"{clipped} / (1 - {clipped})")

"""From a problem and the rows' columns to a rule of points."""

from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from ...columns import Split
from ...problem import Problem, Rows
from ...proxies import Proxy, close_proxies, find_proxies, strongest_first
from ...rules import ScoreScale
from ...support import Deadline, out_of_time
from .._scored_columns import ScoredColumns
from .._time_limit import warn_of_time_limit
from ..correction import Binned, Correction
from ._rule import ScoreAdjustmentRule
from ._table import ColumnPoints, PointsTable

Mode: TypeAlias = Literal["free", "shrink"]

_ADVICE = (
    "That is the closest table that was found, and it must leave room for new people to differ. "
    "Loosen a bound, merge small groups, or allow more columns."
)


def fit_score_adjustment(
    problem: Problem,
    data: ScoredColumns,
    scale: ScoreScale,
    rows: Rows,
    shaping_rows: Rows,
    *,
    mode: Mode,
    deadline: Deadline,
) -> ScoreAdjustmentRule:
    """A table of points and a cut-off that meet the constraints on the `rows`.

    The `shaping_rows` say which bins get points, and how many beside the others. They may be the
    same rows, or include them.
    """
    correction = Correction(problem, data, scale, rows, shaping_rows, deadline)
    tests = correction.shortlist([*data.tests, *data.following])
    shrunk = {data.features.describe(test) for test in data.following}
    passed_over = [proxy for proxy in data.passed_over if proxy.test not in shrunk]
    while True:
        rule = _rule(correction, tests, mode)
        barred = _close_bins(rule.table, data)
        if not barred:
            break
        tests = [test for test in tests if test not in barred]
        passed_over += barred.values()
    if rule.reached_time_limit:
        warn_of_time_limit("Score adjustment")
    table = replace(
        rule.table,
        reads_groups=data.reads_groups,
        proxies=find_proxies(data.features, rule.table.tests, data.values, rows),
        passed_over=strongest_first(passed_over),
    )
    return replace(rule, table=table)


def _rule(correction: Correction, tests: list[Split], mode: Mode) -> ScoreAdjustmentRule:
    data = correction.data
    rows = correction.rows
    search = correction.search()
    columns: list[ColumnPoints] = []
    if tests and search.needs_points():
        directions = correction.by_columns(tests, correction.people, shrinks=mode == "shrink")
        search.run(directions)
    found = search.best
    if found is None:
        if search.reached_time_limit:
            raise out_of_time()
        raise correction.problem.infeasible(search.closest, "Score adjustment", _ADVICE)
    cutoff = correction.cutoff(found)
    if found.points and np.isfinite(cutoff.cutoff):
        columns = _columns(correction, directions.binned, found.points)
    table = PointsTable(data.features, tuple(columns))
    # The figures are those of the finished rule, and not the search's.
    points = table.total(len(data.scores), data.values)
    return ScoreAdjustmentRule(
        correction.problem.outcome_on(rows, cutoff.accepts(data.scores, points)),
        table,
        cutoff.link,
        cutoff.cutoff,
        cutoff.min_score,
        found.optimism if columns else np.zeros_like(found.optimism),
        reached_time_limit=search.reached_time_limit,
    )


def _columns(
    correction: Correction, binned: Binned, by_column: list[np.ndarray]
) -> list[ColumnPoints]:
    """Without the columns and bins that make no difference."""
    columns = []
    for bins, sizes, own in zip(binned.bins, binned.sizes, by_column, strict=True):
        if own.any():
            points = correction.in_score_units(own)
            merged, new_bin = bins.merged(points, correction.data.features)
            merged_points = np.zeros(merged.size)
            merged_points[new_bin] = points
            columns.append(ColumnPoints(merged, merged_points, np.bincount(new_bin, sizes)))
    return columns


def _close_bins(table: PointsTable, data: ScoredColumns) -> dict[Split, Proxy]:
    """For each bin that all but identifies a group, a test without which it would not be there.

    A bin of one category, or of missing values, is one test, and was judged as such.
    """
    rows = data.judged_rows
    if rows is None or data.max_proxy_strength is None:
        return {}
    barred: dict[Split, Proxy] = {}
    n_blocks = len(rows.blocks)
    for bins, _, size in table.columns:
        is_category = table.features.columns[bins.column].kind == "category"
        if not (bins.values if is_category else bins.thresholds):
            continue
        found = bins.locate(table.features, rows.kept(data.values[bins.column]))
        weight = np.bincount(found * n_blocks + rows.block, rows.weight, bins.size * n_blocks)
        paths = bins.paths()[: bins.n_intervals]
        if is_category:
            # The unlisted categories are best hidden among the largest of the listed ones.
            by_size = [bins.values[i] for i in np.argsort(size[1:-1], kind="stable")]
            paths = bins._replace(values=tuple(by_size)).paths()[:1]
        by_bin = weight.reshape(-1, n_blocks)[: len(paths)]
        close = close_proxies(table.features, paths, by_bin, rows, data.max_proxy_strength)
        barred |= {paths[place][-1][0]: proxy for place, proxy in close.items()}
    return barred

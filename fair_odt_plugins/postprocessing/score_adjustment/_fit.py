"""From a problem and the rows' columns to a rule of points."""

from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import chdtri

from ...columns import Split
from ...problem import InfeasibleConstraintError, Problem, Rows, share
from ...proxies import Proxy, close_proxies, find_proxies, passing_weight, strongest_first
from ...rules import ScoreScale
from ...support import Deadline, out_of_time
from .._scored_columns import ScoredColumns
from .._time_limit import warn_of_time_limit
from ..correction import Binned, Cutoff, Directions, Limits, Link, People, Search, Terms
from ._rule import ScoreAdjustmentRule
from ._table import ColumnPoints, PointsTable

Mode: TypeAlias = Literal["free", "shrink"]

# So many rows shape the table. All the rule's rows set its size and its cut-off.
_MOST_SHAPING_ROWS = 100_000

# Memory grows with the square of the tests, and time with the cube.
_MOST_TESTS = 1000

# The search measures scores in standard deviations, without this share at each end. Log-odds
# count as spread by no more than the second figure, however many probabilities are 0 or 1.
_OUTLYING_SHARE = 0.01
_MOST_LOG_ODDS_SPREAD = 2.0
# Points are rounded to a power of ten that is at most this share of that unit.
_ROUNDED_TO = 0.005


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
    fit = _Fit(problem, data, scale, rows, shaping_rows, mode, deadline)
    tests = _shortlist([*data.tests, *data.following], data, fit.shaping_rows)
    shrunk = {data.features.describe(test) for test in data.following}
    passed_over = [proxy for proxy in data.passed_over if proxy.test not in shrunk]
    while True:
        rule = fit.rule(tests)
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


class _Fit:
    """What stays the same if close proxies make the fit start again with fewer tests."""

    def __init__(
        self,
        problem: Problem,
        data: ScoredColumns,
        scale: ScoreScale,
        rows: Rows,
        shaping_rows: Rows,
        mode: Mode,
        deadline: Deadline,
    ) -> None:
        self.problem = problem
        self.data = data
        self.rows = rows
        self.mode = mode
        self.deadline = deadline
        self.shaping_rows = _sample(shaping_rows)
        self.link = Link.choose(data.scores[rows.positions], scale)
        self.linked = self.link(data.scores)
        ends = [_OUTLYING_SHARE, 0.5, 1 - _OUTLYING_SHARE]
        own = self.linked[rows.positions]
        low, self.centre, high = np.quantile(own, ends)
        # In units of the range, so that no square overflows.
        span = np.ptp(own) or 1.0
        self.unit = span * (np.std((own.clip(low, high) - self.centre) / span) or 1.0)
        if self.link.clip is not None:
            self.unit = min(self.unit, _MOST_LOG_ODDS_SPREAD)
        self.decimals = -int(np.floor(np.log10(_ROUNDED_TO * self.unit)))

    def _people(self, rows: Rows, tests: list[Split]) -> People:
        data = self.data
        positions = rows.positions
        binned = Binned.of(data.features, data.values, tests, positions)
        scores = (self.linked[positions] - self.centre) / self.unit
        return People.of(rows, binned, scores, data.scores[positions] >= data.least_score)

    def rule(self, tests: list[Split]) -> ScoreAdjustmentRule:
        people = self._people(self.rows, tests)
        search = Search(self.problem, people, 10.0**-self.decimals / self.unit, self.deadline)
        if tests and search.needs_points():
            search.run(self._directions(people, tests, search.limits))
        if search.best is None:
            raise out_of_time() if search.reached_time_limit else self._infeasible(search.closest)

        found = search.best
        ends = np.array([found.below, found.above]) * self.unit + self.centre
        cutoff = _short_number_between(*ends)
        table = self._table(people, found.points if np.isfinite(cutoff) else [])
        min_score = self.data.least_score if np.isfinite(self.data.least_score) else None

        # The figures are those of the finished rule, and not the search's.
        points = table.total(len(self.data.scores), self.data.values)
        accepts = Cutoff(self.link, cutoff, min_score, 1).accepts(self.data.scores, points)
        accepts = self.rows.kept(accepts)
        fairness = self.problem.outcome(self.rows.total(accepts), self.rows.accepted_cost(accepts))
        optimism = found.optimism if table.columns else np.zeros_like(found.optimism)
        return ScoreAdjustmentRule(
            fairness,
            table,
            self.link,
            cutoff,
            min_score,
            optimism,
            reached_time_limit=search.reached_time_limit,
        )

    def _directions(self, people: People, tests: list[Split], limits: Limits) -> Directions:
        """A column that follows the groups' probabilities may only lose its effect on the score."""
        sample = people
        if self.shaping_rows is not self.rows:
            sample = self._people(self.shaping_rows, tests)
        columns = np.array([bins.column for bins in sample.binned.bins])
        is_readable = ~np.isin(columns, list(self.data.background))
        is_shrunk = np.isin(columns, [test.column for test in self.data.following])
        is_shrunk |= self.mode == "shrink"
        terms = Terms.of(sample.binned, tests, sample.weight)
        return Directions.of(
            people,
            sample,
            terms,
            limits.of_cells,
            is_readable & ~is_shrunk,
            is_readable & is_shrunk,
        )

    def _table(self, people: People, by_column: list[np.ndarray]) -> PointsTable:
        """Without the columns and bins that make no difference."""
        features = self.data.features
        weight = people.weight
        columns = []
        for bins, found, own in zip(
            people.binned.bins, people.binned.found, by_column, strict=False
        ):
            if not own.any():
                continue
            points = np.round(own * self.unit, self.decimals) + 0.0
            merged, new_bin = bins.merged(points, features)
            merged_points = np.zeros(merged.size)
            merged_points[new_bin] = points
            rows = np.bincount(new_bin[found], weight, merged.size)
            columns.append(ColumnPoints(merged, merged_points, rows))
        return PointsTable(features, tuple(columns))

    def _infeasible(self, closest: np.ndarray) -> InfeasibleConstraintError:
        advice = (
            "That is the closest table that was found, and it must leave room for new people to "
            "differ. Loosen a bound, merge small groups, or allow more columns."
        )
        return self.problem.infeasible(closest, "Score adjustment", advice)


def _shortlist(tests: list[Split], data: ScoredColumns, rows: Rows) -> list[Split]:
    """First the tests that surely tell the groups apart, and then those that split most evenly.

    To take simply the most telling would take the lucky ones.
    """
    if len(tests) <= _MOST_TESTS:
        return tests
    passing = passing_weight(data.features, tests, data.values, rows)
    total = rows.total().sum(axis=1)
    shares = passing.sum(axis=1) / total.sum()
    evenness = shares * (1 - shares)
    deviations = share((passing - np.outer(shares, total)) ** 2, np.outer(evenness, total))
    chi_squared = deviations.sum(axis=1) * len(rows.positions) / total.sum()
    is_sure = chi_squared > chdtri(len(total), 1 / len(tests))
    kept = np.lexsort((evenness, is_sure))[-_MOST_TESTS:]
    return [tests[i] for i in np.sort(kept)]


def _sample(rows: Rows) -> Rows:
    positions = rows.positions
    if len(positions) <= _MOST_SHAPING_ROWS:
        return rows
    is_chosen = np.zeros(rows.n_given, dtype=bool)
    is_chosen[np.random.default_rng(0).choice(positions, _MOST_SHAPING_ROWS, replace=False)] = True
    return rows.only(is_chosen)


def _short_number_between(low: float, high: float) -> float:
    """The shortest decimal in the middle half, well away from the scores on either side."""
    if not np.isfinite([low, high]).all():
        return np.inf if high == np.inf else -np.inf
    middle = float(low / 2 + high / 2)
    decimals = -int(np.floor(np.log10(high - low))) - 1
    while abs(round(middle, decimals) - middle) > (high - low) / 4:
        decimals += 1
    return round(middle, decimals) + 0.0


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

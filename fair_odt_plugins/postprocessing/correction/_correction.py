"""One fit of a correction: the scale that it works on, and the shapes that it can take."""

import numpy as np
from scipy.special import chdtri

from ...columns import Split
from ...problem import Problem, Rows, share
from ...proxies import passing_weight
from ...rules import ScoreScale
from ...support import Deadline
from .._scored_columns import ScoredColumns
from ._cutoff import Cutoff
from ._directions import Directions, groups_model, shrinking_tables
from ._limits import Limits
from ._link import Link
from ._people import People
from ._search import Found, Search
from ._terms import Binned, Terms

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


class Correction:
    """The constraints are met on the `rows`. The groups' model learns from the `shaping_rows`."""

    def __init__(
        self,
        problem: Problem,
        data: ScoredColumns,
        scale: ScoreScale,
        rows: Rows,
        shaping_rows: Rows,
        deadline: Deadline,
    ) -> None:
        self.problem = problem
        self.data = data
        self.rows = rows
        self.deadline = deadline
        self.limits = Limits(problem)
        self.link = Link.choose(data.scores[rows.positions], scale)
        self.linked = self.link(data.scores)
        own = self.linked[rows.positions]
        low, self.centre, high = np.quantile(own, [_OUTLYING_SHARE, 0.5, 1 - _OUTLYING_SHARE])
        # In units of the range, so that no square overflows.
        span = np.ptp(own) or 1.0
        self.unit = span * (np.std((own.clip(low, high) - self.centre) / span) or 1.0)
        if self.link.clip is not None:
            self.unit = min(self.unit, _MOST_LOG_ODDS_SPREAD)
        self.decimals = -int(np.floor(np.log10(_ROUNDED_TO * self.unit)))
        self.people = self._people(rows)
        self.shaping_rows = _sample(shaping_rows)
        self.sample = self.people if self.shaping_rows is rows else self._people(self.shaping_rows)

    def _people(self, rows: Rows) -> People:
        positions = rows.positions
        scores = (self.linked[positions] - self.centre) / self.unit
        return People.of(rows, scores, self.data.scores[positions] >= self.data.least_score)

    def search(self) -> Search:
        """A new one, which has tried only a common cut-off."""
        return Search(self.limits, self.people, 10.0**-self.decimals / self.unit, self.deadline)

    def shortlist(self, tests: list[Split]) -> list[Split]:
        """First the tests that surely tell the groups apart, and then those that split most evenly.

        To take simply the most telling would take the lucky ones.
        """
        if len(tests) <= _MOST_TESTS:
            return tests
        rows = self.shaping_rows
        passing = passing_weight(self.data.features, tests, self.data.values, rows)
        total = rows.total().sum(axis=1)
        shares = passing.sum(axis=1) / total.sum()
        evenness = shares * (1 - shares)
        deviations = share((passing - np.outer(shares, total)) ** 2, np.outer(evenness, total))
        chi_squared = deviations.sum(axis=1) * len(rows.positions) / total.sum()
        is_sure = chi_squared > chdtri(len(total), 1 / len(tests))
        kept = np.lexsort((evenness, is_sure))[-_MOST_TESTS:]
        return [tests[i] for i in np.sort(kept)]

    def by_columns(
        self, tests: list[Split], people: People, *, shrinks: bool = False
    ) -> Directions:
        """Points for the bins that the tests make, in the columns that tell of the groups.

        A column that follows the groups' probabilities may only lose its effect on the score.
        """
        data = self.data
        binned = sampled = Binned.of(data.features, data.values, tests, people)
        if self.sample is not people:
            sampled = Binned.of(data.features, data.values, tests, self.sample)
        terms = Terms.of(data.features, sampled, tests)
        column = np.array([bins.column for bins in binned.bins])[terms.place]
        is_readable = ~np.isin(column, list(data.background))
        is_shrunk = np.isin(column, [test.column for test in data.following]) | shrinks
        groups = groups_model(sampled, terms, self.limits.of_cells)
        groups = groups.only(is_readable & ~is_shrunk).telling(terms.sets)
        shrinking = shrinking_tables(sampled, terms, is_readable & is_shrunk)
        return Directions(binned, terms, groups, shrinking, self.sample.positions)

    def by_segments(self, segment: np.ndarray, is_below: np.ndarray) -> Directions:
        """Points for the `segment` of each given row, in the order that `Terms` describes."""

        binned = Binned.of_one(segment, len(is_below), self.people)
        terms = Terms.of_each_bin(is_below)
        sampled = Binned.of_one(segment, len(is_below), self.sample)
        groups = groups_model(sampled, terms, self.limits.of_cells)
        return Directions(
            binned, terms, groups, np.zeros((len(is_below), 0)), self.sample.positions
        )

    def in_score_units(self, points: np.ndarray) -> np.ndarray:
        """A search's points, on the scale that the rule adds them on."""
        return np.round(points * self.unit, self.decimals) + 0.0

    def cutoff(self, found: Found) -> Cutoff:
        ends = np.array([found.below, found.above]) * self.unit + self.centre
        least = self.data.least_score
        return Cutoff(
            self.link, _short_number_between(*ends), least if np.isfinite(least) else None, 1
        )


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

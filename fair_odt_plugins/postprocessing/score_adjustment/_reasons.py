"""The reasons for the decisions of a table of points."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...columns import ColumnValues
from ...rules import ScoreScale, Span, joined, score_changes, score_facts
from ..correction import Cutoff
from ._table import ColumnPoints, PointsTable

# A letter with more reasons than this helps nobody. Nor does one that is worth less than this share
# of the largest.
_MOST_COLUMNS = 4
_LEAST_SHARE = 0.1
# More categories than this are not spelt out.
_MOST_NAMED = 5


class _Column(NamedTuple):
    """Each row's `points` in one column, the bin that it is `found` in, and each bin's `words`."""

    points: np.ndarray
    found: np.ndarray
    words: np.ndarray


def reasons(
    table: PointsTable,
    cutoff: Cutoff,
    scale: ScoreScale | None,
    values: ColumnValues,
    scores: np.ndarray,
    fixed_columns: frozenset[str],
) -> pd.DataFrame:
    """The columns of `Rule.explain`, but for the decision.

    A column's points average 0, so their sign says whether it counted for or against a person. The
    score ranks among them by its own distance from the cut-off.
    """
    columns = [_read_column(table, each, values[each.bins.column]) for each in table.columns]
    total = table.total(len(scores), values)
    accepted = cutoff.accepts(scores, total)
    needed = cutoff.needed_scores(total)

    parts = np.array([cutoff.link(scores) - cutoff.cutoff, *(each.points for each in columns)]).T
    toward_decision = np.where(accepted, 1, -1)[:, None] * cutoff.direction * parts
    toward_decision[~cutoff.is_eligible(scores), 0] = np.inf
    order = np.argsort(-toward_decision, axis=1, kind="stable")
    order = order[:, : 1 + _MOST_COLUMNS]
    is_score = order == 0
    largest = toward_decision[:, 1:].max(axis=1, initial=0, keepdims=True)
    counts = np.take_along_axis(toward_decision, order, axis=1) > _LEAST_SHARE * largest
    counts &= ~is_score & ((~is_score).cumsum(axis=1) <= _MOST_COLUMNS)

    of_score = _score_facts(scores, needed, accepted, cutoff.direction)
    ranked = np.full((len(scores), order.shape[1] + 1), "", dtype=object)
    for place, column in enumerate(columns, 1):
        rows, ranks = np.nonzero(counts & (order == place))
        ranked[rows, ranks] = column.words[column.found[rows]]
    # The score is always named, and comes last if it matters less than all of those columns.
    score_rank = np.where(is_score.any(axis=1), is_score.argmax(axis=1), -1)
    ranked[np.arange(len(scores)), score_rank] = of_score

    nearest = np.full(len(scores), None, dtype=object)
    changes = _Changes(table, cutoff, scale, fixed_columns)
    nearest[~accepted] = changes.nearest(parts[~accepted, 1:], scores[~accepted], needed[~accepted])
    return pd.DataFrame(
        {
            "reasons": joined(ranked).tolist(),
            "score": scores,
            "threshold": np.where(np.isfinite(needed), needed, np.nan),
            "nearest": nearest.tolist(),
        }
    )


def _read_column(table: PointsTable, column: ColumnPoints, values: np.ndarray) -> _Column:
    feature = table.features.columns[column.bins.column]
    found = column.bins.locate(table.features, values)
    words = [condition.words for condition in column.bins.conditions(table.features)]
    # The person's own category could be a close proxy, which is why it has no points of its own.
    if feature.kind == "category" and len(column.bins.values) > _MOST_NAMED:
        words[0] = f"{feature.name} is none of the values that have points of their own"
    return _Column(column.points[found], found, np.array(words, dtype=object))


def _score_facts(
    scores: np.ndarray, needed: np.ndarray, accepted: np.ndarray, direction: int
) -> np.ndarray:
    """That each score is on its side of the worst one that would be accepted."""
    facts = np.empty(len(scores), dtype=object)
    for is_accepted in (False, True):
        rows = accepted == is_accepted
        is_above = is_accepted == (direction > 0)
        span = Span(
            -np.inf, np.inf, has_low=is_accepted and is_above, has_high=is_accepted and not is_above
        )
        ends = np.tile([span.low, span.high], (int(rows.sum()), 1))
        ends[:, 0 if is_above else 1] = needed[rows]
        facts[rows] = score_facts(span, scores[rows], ends)
    return facts


class _Changes:
    """What a refused person could change: each column's best bin, if they may be asked for it."""

    def __init__(
        self,
        table: PointsTable,
        cutoff: Cutoff,
        scale: ScoreScale | None,
        fixed_columns: frozenset[str],
    ) -> None:
        self.cutoff = cutoff
        self.best_seen = np.inf
        if scale is not None:
            self.best_seen = max(cutoff.direction * scale.low, cutoff.direction * scale.high)
        self.best: dict[int, tuple[float, str]] = {}
        for place, (bins, points, _) in enumerate(table.columns):
            feature = table.features.columns[bins.column]
            # Nobody is asked for a missing value, a special code or "any other" category.
            ordinary = range(bins.n_intervals)
            if feature.kind == "category":
                ordinary = range(1, bins.size - 1)
            if ordinary and feature.name not in fixed_columns:
                best = ordinary[np.argmax(cutoff.direction * points[ordinary])]
                self.best[place] = points[best], bins.conditions(table.features)[best].words

    def nearest(self, points: np.ndarray, scores: np.ndarray, needed: np.ndarray) -> np.ndarray:
        """Another score if one like those in fitting would do, or else the fewest columns too.

        It changes the refused rows' `points`, and the scores that they have `needed`, in place.
        """
        direction = self.cutoff.direction
        within_reach = np.maximum(self.best_seen, direction * scores)
        places = np.array(list(self.best), dtype=int)
        best = np.array([each[0] for each in self.best.values()])
        words = np.array([each[1] for each in self.best.values()], dtype=object)
        changes = []
        rows = np.arange(len(scores))
        for _ in places:
            rows = rows[direction * needed[rows] > within_reach[rows]]
            gains = direction * (best - points[rows[:, None], places])
            can_gain = gains.max(axis=1) > 0
            rows = rows[can_gain]
            if not len(rows):
                break
            changed = gains[can_gain].argmax(axis=1)
            points[rows, places[changed]] = best[changed]
            needed[rows] = self.cutoff.needed_scores(points[rows].cumsum(axis=1)[:, -1])
            changes.append(np.full(len(scores), "", dtype=object))
            changes[-1][rows] = words[changed]
        falls_short = direction * needed > direction * scores
        changes.append(np.where(falls_short, score_changes(needed, direction), ""))
        return np.where(
            direction * needed == np.inf, np.array(None), joined(np.column_stack(changes))
        )

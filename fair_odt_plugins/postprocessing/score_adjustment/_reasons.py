"""The reasons for the decisions of a table of points."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...rules import ScoreScale, Span, score_change, score_facts
from ...trees import ColumnValues
from ._cutoff import Cutoff
from ._table import ColumnPoints, PointsTable

# A letter with more reasons than this helps nobody. Nor does one that is worth less than this share
# of the largest.
_MOST_COLUMNS = 4
_LEAST_SHARE = 0.1
# More categories than this are not spelt out.
_MOST_NAMED = 5


class _Column(NamedTuple):
    """For each row: its points in one column, and what is true of it there."""

    points: np.ndarray
    facts: np.ndarray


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
    is_score = order == 0
    largest = toward_decision[:, 1:].max(axis=1, initial=0, keepdims=True)
    counts = np.take_along_axis(toward_decision > _LEAST_SHARE * largest, order, axis=1) & ~is_score
    counts = (counts & (counts.cumsum(axis=1) <= _MOST_COLUMNS)) | is_score
    of_score = [
        score_facts(_span(threshold, cutoff.direction, is_accepted), score)[0]
        for threshold, is_accepted, score in zip(needed, accepted, scores, strict=True)
    ]
    facts = np.array([of_score, *(each.facts for each in columns)], dtype=object).T
    ranked = np.take_along_axis(facts, order, axis=1)

    changes = _Changes(table, cutoff, scale, fixed_columns)
    nearest = [
        None if accepted[row] else changes.nearest(parts[row, 1:], scores[row], needed[row])
        for row in range(len(scores))
    ]
    return pd.DataFrame(
        {
            "reasons": ["; ".join(own[kept]) for own, kept in zip(ranked, counts, strict=True)],
            "score": scores,
            "threshold": np.where(np.isfinite(needed), needed, np.nan),
            "nearest": nearest,
        }
    )


def _read_column(table: PointsTable, column: ColumnPoints, values: np.ndarray) -> _Column:
    feature = table.features.columns[column.bins.column]
    found = column.bins.locate(table.features, values)
    words = [condition.words for condition in column.bins.conditions(table.features)]
    # The person's own category could be a close proxy, which is why it has no points of its own.
    if feature.kind == "category" and len(column.bins.values) > _MOST_NAMED:
        words[0] = f"{feature.name} is none of the values that have points of their own"
    return _Column(column.points[found], np.array(words, dtype=object)[found])


def _span(threshold: float, direction: int, accepted: bool) -> Span:
    """The scores that get this decision, where `threshold` is the worst that is accepted."""
    if accepted == (direction > 0):
        return Span(threshold, np.inf, has_low=accepted, has_high=False)
    return Span(-np.inf, threshold, has_low=False, has_high=accepted)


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

    def nearest(self, points: np.ndarray, score: float, needed: float) -> str | None:
        """Another score if one like those in fitting would do, or else the fewest columns too."""
        direction = self.cutoff.direction
        within_reach = max(self.best_seen, direction * score)
        changes = []
        if direction * needed > within_reach:
            points = points.copy()
            gains = {i: direction * (best - points[i]) for i, (best, _) in self.best.items()}
            for place in sorted(gains, key=lambda i: -gains[i]):
                if gains[place] <= 0 or direction * needed <= within_reach:
                    break
                points[place], words = self.best[place]
                changes.append(words)
                (needed,) = self.cutoff.needed_scores(np.cumsum(points)[-1:])
        if direction * needed == np.inf:
            return None
        if direction * needed > direction * score:
            changes.append(score_change(_span(needed, direction, accepted=True)))
        return "; ".join(changes)

"""Each decision's reasons, in words that an applicant could be sent."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from ._clauses import Clause, Condition
from ._spans import Span
from ._wording import condition_change, condition_fact, score_change, score_facts

# A row's distance from a clause is 1 for each column that must change. How far a column must move
# adds at most this, so it only breaks ties.
_MOVE_DISTANCE = 0.01


def reasons(
    clauses: Sequence[Clause],
    values: Mapping[str, np.ndarray],
    scores: np.ndarray | None,
    decided: np.ndarray,
    favourable: int | None,
    fixed_columns: Collection[str],
) -> pd.DataFrame:
    """The columns of `Rule.explain`, but for the decision.

    `values` has each column that the clauses test. `decided` has each row's position among the
    classes, and `favourable` is that of the favourable label, if it is known.
    """
    explainer = _Explainer(clauses, values, scores, favourable, fixed_columns)
    own, nearest = explainer.own_and_nearest(decided)
    table = pd.DataFrame({"reasons": [explainer.facts(*pair) for pair in enumerate(own)]})
    if scores is not None:
        table["score"] = scores
        table["threshold"] = [explainer.threshold(*pair) for pair in enumerate(own)]
    table["nearest"] = [explainer.changes(*pair) for pair in enumerate(nearest)]
    return table


class _Explainer:
    """Some rows beside a rule's clauses. A `place` is a position among the clauses."""

    def __init__(
        self,
        clauses: Sequence[Clause],
        values: Mapping[str, np.ndarray],
        scores: np.ndarray | None,
        favourable: int | None,
        fixed_columns: Collection[str],
    ) -> None:
        self.fixed_columns = fixed_columns
        self.clauses = clauses
        self.values = values
        self.scores = scores
        self.favourable = favourable
        conditions = {condition for clause in clauses for condition in clause.conditions}
        self.holds = {each: each.holds(values[each.column]) for each in conditions}
        # With no favourable label, a rule on scores is worded as if the last one were.
        accepting = 1 if favourable is None else favourable
        self.spans = [_score_span(clause, accepting) for clause in clauses]

    def own_and_nearest(self, decided: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The clause that each row is in, and the nearest that would change its decision, or -1."""
        n_rows = len(decided)
        own = np.zeros(n_rows, dtype=int)
        nearest = np.full(n_rows, -1)
        least_distance = np.full(n_rows, np.inf)
        for place, clause in enumerate(self.clauses):
            distance = self._distance(clause, n_rows)
            own[distance == 0] = place
            # Only a certain decision is suggested, and only the favourable one if that is known.
            if clause.chance == 1 and self.favourable in (None, clause.decision):
                nearer = (distance < least_distance) & (decided != clause.decision)
                nearest[nearer] = place
                least_distance[nearer] = distance[nearer]
        return own, nearest

    def _distance(self, clause: Clause, n_rows: int) -> np.ndarray:
        distance = np.zeros(n_rows)
        for condition in clause.conditions:
            if_unmet = _column_distance(condition, self.values[condition.column])
            if condition.column in self.fixed_columns:
                if_unmet = np.inf
            distance += np.where(self.holds[condition], 0, if_unmet)
        if self.scores is not None and clause.scores is not None:
            distance += _score_distance(self.scores, *clause.scores)
        return distance

    def facts(self, row: int, place: int) -> str:
        """Why the row is in its own clause."""
        clause = self.clauses[place]
        span = self.spans[place]
        facts = [condition_fact(each, self.values[each.column][row]) for each in clause.conditions]
        if self.scores is not None and span is not None:
            facts += score_facts(span, self.scores[row], clause.chance)
        return "; ".join(facts) or "everybody gets this decision"

    def threshold(self, row: int, place: int) -> float:
        """The end of the clause's scores that is nearer to the row's, or NaN if it has none."""
        span = self.spans[place]
        if self.scores is None or span is None:
            return np.nan
        score = self.scores[row]
        return min(span.ends, key=lambda end: abs(end - score), default=np.nan)

    def changes(self, row: int, place: int) -> str | None:
        """What would have to hold for the row to be in another clause. Place -1 is no clause."""
        if place < 0:
            return None
        unmet = [each for each in self.clauses[place].conditions if not self.holds[each][row]]
        changes = [condition_change(each, self.values[each.column][row]) for each in unmet]
        span = self.spans[place]
        if self.scores is not None and span is not None and self.scores[row] not in span:
            changes.append(score_change(span))
        return "; ".join(changes) or None


def _score_distance(scores: np.ndarray, low: float, high: float) -> np.ndarray:
    """0 in [low, high), and else ``1/2 + arctan(shortfall) / 4``.

    That grows with the shortfall and stays below 1, so any change of score is nearer than a change
    of any column.
    """
    shortfall = np.maximum(low - scores, scores - high)
    is_inside = (low <= scores) & (scores < high)
    return np.where(is_inside, 0, 0.5 + np.arctan(shortfall) / 4)


def _column_distance(condition: Condition, values: np.ndarray) -> np.ndarray | float:
    """For values that fail the condition: 1, and a little more the further they must move."""
    if condition.kind == "group" or condition.is_fixed:
        return np.inf
    if not condition.is_numeric:
        return 1 + _MOVE_DISTANCE
    with np.errstate(invalid="ignore"):
        target = np.clip(values, condition.above, condition.at_most)
        # From 0 to 1, in any unit. The tiny term makes it 0 where both numbers are 0.
        relative = np.abs(values - target) / (np.abs(values) + np.abs(target) + 1e-300)
    return 1 + _MOVE_DISTANCE * np.nan_to_num(relative, nan=1)


def _score_span(clause: Clause, accepting: int) -> Span | None:
    """A clause's scores, with each threshold named by the score on its accepted side.

    So an acceptance reads "at least" and "at most", and a refusal "below" and "above".
    """
    if clause.scores is None:
        return None
    low, high = clause.scores
    if clause.decision != accepting:
        return Span(_just_below(low), high, has_low=False, has_high=False)
    if clause.chance < 1:
        return Span(low, high, has_low=True, has_high=False)
    return Span(low, _just_below(high), has_low=True, has_high=True)


def _just_below(end: float) -> float:
    return float(np.nextafter(end, -np.inf)) if np.isfinite(end) else end

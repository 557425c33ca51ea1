"""Each decision's reasons, in words that an applicant could be sent."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from ._adverse import Adverse, obstacles
from ._clauses import Clause, Condition
from ._nearest import nearest_changes
from ._regions import People, Region, rows_by_place
from ._spans import Span
from ._wording import chance_fact, condition_facts, joined, score_facts, score_span

_EVERYBODY = "everybody gets this decision"


def reasons(
    regions: Sequence[Region],
    people: People,
    decided: np.ndarray,
    favourable: int | None,
    fixed_columns: Collection[str],
    score_range: tuple[float, float] | None,
) -> pd.DataFrame:
    """The columns of `Rule.explain`, but for the decision.

    `decided` has each row's position among the classes, and `favourable` is that of the favourable
    label, if it is known. `score_range` is that of the fitted scores.
    """
    explainer = _Explainer(regions, favourable, score_range)
    own = explainer.own_clauses(people)
    texts = np.empty(people.n_rows, dtype=object)
    is_refused = np.zeros(people.n_rows, bool) if favourable is None else decided != favourable
    others = np.flatnonzero(~is_refused)
    texts[others] = explainer.all_facts(people.only(others), own[others])
    refused = np.flatnonzero(is_refused)
    if len(refused):
        texts[refused] = explainer.adverse_facts(people.only(refused), own[refused])

    table = pd.DataFrame({"reasons": texts.tolist()})
    if people.scores is not None:
        table["score"] = people.scores
        table["threshold"] = explainer.thresholds(people.scores, own)
    changes = nearest_changes(explainer.clauses, people, decided, favourable, fixed_columns)
    table["nearest"] = changes.tolist()
    return table


class _Explainer:
    """Words the clause that each row is in. `own` has its position among the `clauses`."""

    def __init__(
        self,
        regions: Sequence[Region],
        favourable: int | None,
        score_range: tuple[float, float] | None,
    ) -> None:
        self.regions = regions
        self.favourable = favourable
        self.score_range = score_range
        self.clauses = [clause for region in regions for clause in region.clauses]
        self.region_of = np.repeat(range(len(regions)), [len(each.clauses) for each in regions])
        self.spans = [score_span(clause, favourable) for clause in self.clauses]

    def own_clauses(self, people: People) -> np.ndarray:
        own = np.zeros(people.n_rows, dtype=int)
        for place, clause in enumerate(self.clauses):
            rows = np.flatnonzero(people.n_failed(clause.conditions) == 0)
            own[rows[people.scored_in(clause, rows)]] = place
        return own

    def thresholds(self, scores: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The end of each row's clause that is nearer to its score, or NaN if there is none."""
        thresholds = np.full(len(scores), np.nan)
        for place, rows in rows_by_place(own):
            span = self.spans[place]
            if span is not None and span.ends:
                thresholds[rows] = _nearer_ends(span, scores[rows])
        return thresholds

    def all_facts(self, people: People, own: np.ndarray) -> np.ndarray:
        """Every condition of each row's clause, in the rule's order, and then the score."""
        texts = np.full(people.n_rows, _EVERYBODY, dtype=object)
        for place, rows in rows_by_place(own):
            clause = self.clauses[place]
            span = self.spans[place]
            facts = _facts(clause.conditions, people, rows)
            if people.scores is not None and span is not None:
                facts.append(_score_texts(clause, span, people.scores[rows]))
            if facts:
                texts[rows] = joined(np.column_stack(facts))
        return texts

    def adverse_facts(self, people: People, own: np.ndarray) -> np.ndarray:
        """What counted against each of these refused people, the most important first."""
        accepts = np.array([clause.decision == self.favourable for clause in self.clauses])
        chances = np.array([clause.chance for clause in self.clauses]) * accepts
        effects = self._adverse(people, own).effects(chances[own])
        texts = np.empty(people.n_rows, dtype=object)
        for place, rows in rows_by_place(own):
            texts[rows] = self._ranked(place, people, rows, effects)
        unexplained = np.flatnonzero(texts == "")
        texts[unexplained] = self._joint_facts(people.only(unexplained), own[unexplained])
        return texts

    def _adverse(self, people: People, own: np.ndarray) -> Adverse:
        assert self.favourable is not None
        return Adverse(self.regions, people, self.region_of[own], self.favourable, self.score_range)

    def _ranked(
        self, place: int, people: People, rows: np.ndarray, effects: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        """For rows in one clause: the facts whose effect is positive, by that effect, or ""."""
        clause = self.clauses[place]
        span = self.spans[place]
        facts = _facts(clause.conditions, people, rows)
        sizes = [effects[condition.column][rows] for condition in clause.conditions]
        if people.scores is not None and span is not None and (span.ends or clause.chance < 1):
            facts.insert(0, _score_texts(clause, span, people.scores[rows]))
            sizes.insert(0, _score_effect(clause, span, people.scores[rows]))
        if not facts:
            return np.full(len(rows), "", dtype=object)
        effect = np.column_stack(sizes)
        adverse = np.where(effect > 0, np.column_stack(facts), "")
        ranking = np.argsort(-effect, axis=1, kind="stable")
        return joined(np.take_along_axis(adverse, ranking, axis=1))

    def _joint_facts(self, people: People, own: np.ndarray) -> np.ndarray:
        """Where no one change would help: what parts a row from the closest who fare better."""
        has_one_decision = len({clause.decision for clause in self.clauses}) == 1
        last_resort = _EVERYBODY if has_one_decision else "nobody gets the favourable decision"
        texts = np.full(people.n_rows, last_resort, dtype=object)
        for better, led_there in rows_by_place(self._adverse(people, own).closest_better()):
            for place, among_them in rows_by_place(own[led_there]):
                rows = led_there[among_them]
                conditions = self.clauses[place].conditions
                in_the_way = obstacles(conditions, self.regions[better].conditions)
                texts[rows] = joined(np.column_stack(_facts(in_the_way, people, rows)))
        return texts


def _facts(conditions: Sequence[Condition], people: People, rows: np.ndarray) -> list[np.ndarray]:
    return [condition_facts(each, people.values[each.column][rows]) for each in conditions]


def _score_texts(clause: Clause, span: Span, scores: np.ndarray) -> np.ndarray:
    texts = score_facts(span, scores)
    return texts + f"; {chance_fact(clause.chance)}" if clause.chance < 1 else texts


def _score_effect(clause: Clause, span: Span, scores: np.ndarray) -> np.ndarray:
    """How far each refused score falls short. A draw that was lost outweighs everything."""
    if clause.chance < 1:
        return np.full(len(scores), np.inf)
    return np.abs(scores - _nearer_ends(span, scores))


def _nearer_ends(span: Span, scores: np.ndarray) -> np.ndarray:
    ends = np.array(span.ends)
    return ends[np.abs(scores[:, None] - ends).argmin(axis=1)]

"""What counted against the people who were refused, and by how much.

A region's *leniency* is 1 for a leaf that accepts and 0 for one that refuses. For a rule on scores
it is the length of the scores that it accepts, each counted by its chance, so a threshold that is
easier by 0.1 adds 0.1. The *effect* of a person's condition on a column is::

    sum(w[r] * (leniency[r] - leniency[own])) / sum(w[r])

Here r runs over the regions that the person could be in if only that column changed, their own
included, and w is a region's fitted weight. The condition counted against them if this is positive.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ._clauses import Condition
from ._regions import Conditions, People, Region

# Leniency is counted this share of the range beyond the outermost score or threshold. So a region
# that accepts everybody, or nobody, differs from every region with a real threshold.
_MARGIN = 0.01


class Adverse:
    """Compares the regions of refused `people` with the others.

    `own` has each row's position among the regions. `score_range` is that of the fitted scores.
    """

    def __init__(
        self,
        regions: Sequence[Region],
        people: People,
        own: np.ndarray,
        favourable: int,
        score_range: tuple[float, float] | None,
    ) -> None:
        self.regions = regions
        self.people = people
        self.own = own
        self.favourable = favourable
        low, high = _scores_to_count(regions, score_range)
        self.leniency = np.array([self._leniency(region, low, high) for region in regions])

    def _leniency(self, region: Region, low: float, high: float) -> float:
        total = 0.0
        for clause in region.clauses:
            if clause.decision == self.favourable:
                start, stop = (0, 1) if clause.scores is None else np.clip(clause.scores, low, high)
                total += clause.chance * (stop - start)
        return total

    def effects(self, own_chance: np.ndarray) -> Mapping[str, np.ndarray]:
        """Each column's effect on each row. `own_chance` is the row's chance to be accepted."""
        people = self.people
        own_weight = np.array([region.weight for region in self.regions])[self.own]
        gain = {column: np.zeros(people.n_rows) for column in people.values}
        weight = {column: own_weight.copy() for column in people.values}
        for place, region in enumerate(self.regions):
            one_away = np.flatnonzero(people.n_failed(region.conditions) == 1)
            for condition in region.conditions:
                rows = one_away[people.fail(condition)[one_away]]
                if not condition.takes_ordinary_values:
                    # That a missing value fares better says nothing against any one number.
                    rows = rows[~condition.is_ordinary(people.values[condition.column][rows])]
                gain[condition.column][rows] += region.weight * self._lead(place, rows, own_chance)
                weight[condition.column][rows] += region.weight
        return {column: gain[column] / weight[column] for column in gain}

    def _lead(self, place: int, rows: np.ndarray, own_chance: np.ndarray) -> np.ndarray:
        """How much better these rows would fare in another region.

        Those who lost a draw compare their chances at their own score, since a region that is more
        lenient on the whole can be harsher there.
        """
        lead = self.leniency[place] - self.leniency[self.own[rows]]
        lost_a_draw = own_chance[rows] > 0
        if lost_a_draw.any():
            losers = rows[lost_a_draw]
            lead[lost_a_draw] = self._chance(self.regions[place], losers) - own_chance[losers]
        return lead

    def _chance(self, region: Region, rows: np.ndarray) -> np.ndarray:
        chance = np.zeros(len(rows))
        for clause in region.clauses:
            if clause.decision == self.favourable:
                chance[self.people.scored_in(clause, rows)] = clause.chance
        return chance

    def closest_better(self) -> np.ndarray:
        """For each row, the more lenient region that differs in the fewest columns, or -1.

        Of equals it is the heaviest. One that needs a missing value or a code is the last resort.
        """
        people = self.people
        closest = np.full(people.n_rows, -1)
        fewest = np.full(people.n_rows, np.inf)
        own_leniency = self.leniency[self.own]
        more_than_all_columns = len(people.values) + 1
        for place in np.argsort([-region.weight for region in self.regions], kind="stable"):
            is_better = self.leniency[place] > own_leniency
            if not is_better.any():
                continue
            conditions = self.regions[place].conditions
            special = tuple(each for each in conditions if not each.takes_ordinary_values)
            needs_special = people.n_failed(special) > 0
            distance = people.n_failed(conditions) + more_than_all_columns * needs_special
            is_closer = is_better & (distance < fewest)
            closest[is_closer] = place
            fewest[is_closer] = distance[is_closer]
        return closest


def obstacles(own: Conditions, better: Conditions) -> list[Condition]:
    """The conditions of one region that nobody in a better region meets."""
    wanted = {condition.column: condition for condition in better}
    found = []
    for condition in own:
        other = wanted.get(condition.column)
        if other is None or condition.overlaps(other):
            continue
        if other.takes_ordinary_values:
            found.append(condition)
        else:
            # What stands in the way is that there is a value, whichever it is.
            found.append(replace(condition, above=-np.inf, at_most=np.inf, among=None, besides=()))
    return found or list(own)


def _scores_to_count(
    regions: Sequence[Region], score_range: tuple[float, float] | None
) -> tuple[float, float]:
    """The fitted scores' range, and in any case a little beyond every finite threshold."""
    clauses = [clause for region in regions for clause in region.clauses]
    ends = [end for clause in clauses for end in clause.scores or () if np.isfinite(end)]
    ends = [*ends, *(score_range or ())] or [0]
    margin = _MARGIN * (max(ends) - min(ends)) or 1
    return min(ends) - margin, max(ends) + margin

"""The present model's decisions on some rows, against which an option's cost is measured."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fair_odt_plugins.problem import NO_OUTCOME, Confusion, Disparity, Estimate, Problem, share

from ._figures import objective_value
from ._parts import Part

ROUNDING = 1e-9


class Loss(NamedTuple):
    """What an option loses of the objective, paired person by person, and its standard error.

    If outcomes are known only for the accepted, the others could move it by its `doubt`.
    """

    value: float
    error: float
    doubt: float | None = None

    @property
    def at_worst(self) -> float:
        return self.value + (self.doubt or 0)

    def estimate(self, tail: float) -> Estimate:
        reach = float(-ndtri(tail) * self.error) + (self.doubt or 0)
        # A gain that rests on the outcomes of only those who were accepted is never confirmed.
        least_high = -np.inf if self.doubt is None else 0.0
        return Estimate(self.value, self.value - reach, max(self.value + reach, least_high))


class Losses(NamedTuple):
    """Against today's decisions, and against the present model at the option's approval rate."""

    against_today: Loss
    at_equal_rate: Loss


class _Stakes(NamedTuple):
    """Each row's `cost`, and what accepting it adds to the objective, give or take its doubt."""

    cost: np.ndarray
    gains: np.ndarray
    doubts: np.ndarray


@dataclass(frozen=True)
class Baseline:
    """The present model's `acceptance` of each row of a part, and its scores if it has any."""

    part: Part
    problem: Problem
    acceptance: np.ndarray
    merit: np.ndarray | None

    @cached_property
    def rate(self) -> float:
        return self.part.mean(self.acceptance)

    @cached_property
    def confusion(self) -> Confusion:
        return self.part.confusion(self.acceptance)

    @cached_property
    def disparity(self) -> Disparity | None:
        """What the fairest alternative has least of."""
        return Disparity.behind(self.problem.constraints, self.problem.blocks)

    @cached_property
    def has_chosen_outcomes(self) -> bool:
        """Whether the outcomes are known more often for the accepted, or for the better scores."""
        has_outcome = self.part.whole.has_outcome
        if has_outcome is None:
            return False
        by_score = self.part.confusion(self.at_rate(self.part.mean(has_outcome)))
        return self.confusion.outcomes_follow_decisions or by_score.outcomes_follow_decisions

    def newly_accepted(self, acceptance: np.ndarray) -> tuple[float, float]:
        """How many are accepted who are not today, and how many of those have no outcome."""
        rows = self.part.whole
        newly = acceptance * (1 - self.acceptance)
        return rows.total(newly).sum(), rows.total(newly * (rows.outcome == NO_OUTCOME)).sum()

    def objective(self, acceptance: np.ndarray) -> float:
        return objective_value(self.problem, self.part.whole, acceptance)

    def at_rate(self, rate: float) -> np.ndarray:
        """Its acceptance with the cut-off moved to this rate. Rows that tie share one chance."""
        level, weight = self._ranking
        wanted = rate * weight.sum() - (weight.cumsum() - weight)
        return np.clip(share(wanted, weight), 0, 1)[level]

    @cached_property
    def _ranking(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's level, best first, and each level's weight.

        Today's decisions rank before the scores, so that today's rate gives today's decisions.
        """
        rank = np.unique(-self.acceptance, return_inverse=True)[1] * len(self.acceptance)
        if self.merit is not None:
            rank += np.unique(-self.merit, return_inverse=True)[1]
        level = np.unique(rank, return_inverse=True)[1]
        return level, np.bincount(level, self.part.whole.weight)

    def losses(self, acceptance: np.ndarray) -> Losses:
        moved = self.at_rate(self.part.mean(acceptance))
        return Losses(self._loss(acceptance, self.acceptance), self._loss(acceptance, moved))

    def most_loss(self, losses: Losses, tail: float) -> float:
        """An upper bound on both losses, which is wrong with probability `tail`."""
        # One more person who is decided differently, so that a few changes never look certain.
        unseen = np.sqrt(np.mean(self._stakes.gains**2))
        widened = (loss._replace(error=float(np.hypot(loss.error, unseen))) for loss in losses)
        return max(loss.estimate(tail).high for loss in widened)

    @cached_property
    def _stakes(self) -> _Stakes:
        rows = self.part.whole
        if self.has_chosen_outcomes:
            # The rows that have an outcome do not stand for the others, so everybody counts.
            rows = replace(rows, cost=self.part.costs)
        coefficients = self.problem.on(rows).coefficients
        cost = rows.weighted_cost
        lacks_outcome = rows.outcome == NO_OUTCOME
        gains = np.append(coefficients, coefficients.mean())[rows.outcome] * cost
        return _Stakes(cost, gains, lacks_outcome * cost * np.ptp(coefficients) / 2)

    def _loss(self, acceptance: np.ndarray, other: np.ndarray) -> Loss:
        each = self._stakes.gains * (other - acceptance)
        doubts = self._stakes.doubts * np.abs(other - acceptance)
        ends = [each - doubts, each + doubts] if doubts.any() else [each]
        doubt = float(doubts.sum()) if self.has_chosen_outcomes else None
        return Loss(float(each.sum()), max(map(self._error, ends)), doubt)

    def _error(self, each: np.ndarray) -> float:
        """Of the sum of these rows' parts of the objective."""
        cost = self._stakes.cost
        deviation = each - each.sum() * cost / cost.sum()
        if (person := self.part.whole.person) is not None:
            deviation = np.bincount(person, deviation)
        return float(np.linalg.norm(deviation))

    def beats_chance(self, acceptance: np.ndarray, constant: float) -> bool:
        """Whether it beats a lottery at the `constant` chance, and one at its own approval rate."""
        chances = constant, self.part.mean(acceptance)
        bar = max(self.objective(np.full(len(acceptance), chance)) for chance in chances)
        return self.objective(acceptance) > bar + ROUNDING * max(1, abs(bar))

"""The present model's decisions on some rows, against which an option's cost is measured."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fair_odt_plugins.evidence import Inequalities
from fair_odt_plugins.problem import Confusion, Disparity, Estimate, Problem, share

from ._figures import objective_value
from ._parts import Part

ROUNDING = 1e-9


class Loss(NamedTuple):
    """What an option loses of the objective, paired person by person, and its standard error.

    If some of the outcomes are estimated, the true ones could put it up to so much `lower` or
    `higher`.
    """

    value: float
    error: float
    lower: float = 0.0
    higher: float = 0.0

    @property
    def is_estimated(self) -> bool:
        return self.lower + self.higher > 0

    @property
    def at_worst(self) -> float:
        return self.value + self.higher

    def estimate(self, tail: float) -> Estimate:
        reach = float(-ndtri(tail) * self.error)
        return Estimate(self.value, self.value - self.lower - reach, self.at_worst + reach)


class Losses(NamedTuple):
    """Against today's decisions, and against the present model at the option's approval rate."""

    against_today: Loss
    at_equal_rate: Loss


@dataclass(frozen=True)
class Baseline:
    """The present model's `acceptance` of each row of a part, and its scores if it has any.

    The `inequalities` are what a rule misses by correcting too little, and by too much.
    """

    part: Part
    problem: Problem
    acceptance: np.ndarray
    scores: np.ndarray | None
    inequalities: tuple[Inequalities, Inequalities]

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

    def objective(self, acceptance: np.ndarray) -> float:
        return objective_value(self.problem, self.part.counted_whole, acceptance)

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
        if self.scores is not None:
            rank += np.unique(-self.scores, return_inverse=True)[1]
        level = np.unique(rank, return_inverse=True)[1]
        return level, np.bincount(level, self.part.whole.weight)

    def losses(self, acceptance: np.ndarray) -> Losses:
        moved = self.at_rate(self.part.mean(acceptance))
        return Losses(self._loss(acceptance, self.acceptance), self._loss(acceptance, moved))

    def most_loss(self, losses: Losses, tail: float) -> float:
        """An upper bound on both losses, which is wrong with probability `tail`.

        A normal bound is narrowest just when few costly errors were seen. So one more person is
        added to the loss and to its error, who is decided wrongly at the greatest cost of any.
        """
        worst = self._costliest_error
        widened = (
            loss._replace(value=loss.value + worst, error=float(np.hypot(loss.error, worst)))
            for loss in losses
        )
        return max(loss.estimate(tail).high for loss in widened)

    @cached_property
    def _costliest_error(self) -> float:
        rows = self.part.whole
        heaviest = rows.of_whole_person(rows.weighted_cost).max()
        return float(np.abs(self.problem.coefficients).max() * heaviest)

    def _gains(self, positive: np.ndarray) -> np.ndarray:
        """What accepting each row adds to the objective, if these are the outcomes.

        In balanced accuracy, that depends on everybody's outcome.
        """
        cost = self.part.whole.weighted_cost
        totals = np.array([cost @ (1 - positive), cost @ positive])
        of_negative, of_positive = replace(self.problem, costs=totals).coefficients
        return (of_negative + positive * (of_positive - of_negative)) * cost

    def _loss(self, acceptance: np.ndarray, other: np.ndarray) -> Loss:
        change = other - acceptance
        least = each = most = self._gains(self.part.positive) * change
        if self.part.chance is not None:
            # At the extremes, the unknown outcomes are alike among the rows that move one way.
            way = np.sign(change).astype(int)
            fillings = (self.part.filled(np.take(f, way)) for f in product((0, 1), repeat=3))
            least, *_, most = sorted(
                [each, *(self._gains(y) * change for y in fillings)], key=np.sum
            )
        error = max(self._error(least), self._error(most))
        return Loss(
            float(each.sum()), error, float((each - least).sum()), float((most - each).sum())
        )

    def _error(self, each: np.ndarray) -> float:
        """Of the sum of these rows' parts of the objective."""
        cost = self.part.whole.weighted_cost
        deviation = each - each.sum() * cost / cost.sum()
        if (person := self.part.whole.person) is not None:
            deviation = np.bincount(person, deviation)
        return float(np.linalg.norm(deviation))

    def beats_chance(self, acceptance: np.ndarray, constant: float) -> bool:
        """Whether it beats a lottery at the `constant` chance, and one at its own approval rate."""
        chances = constant, self.part.mean(acceptance)
        bar = max(self.objective(np.full(len(acceptance), chance)) for chance in chances)
        return self.objective(acceptance) > bar + ROUNDING * max(1, abs(bar))

"""The present model's decisions on some rows, against which an option's cost is measured."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fair_odt_plugins.problem import Confusion, Estimate, Problem, share

from ._figures import objective_value
from ._parts import Part

ROUNDING = 1e-9


class Loss(NamedTuple):
    """What an option loses of the objective, paired person by person, and its standard error."""

    value: float
    error: float

    def estimate(self, tail: float) -> Estimate:
        reach = float(-ndtri(tail) * self.error)
        return Estimate(self.value, self.value - reach, self.value + reach)


class Losses(NamedTuple):
    """Against today's decisions, and against the present model at the option's approval rate."""

    against_today: Loss
    at_equal_rate: Loss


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
        return Confusion.of(self.part.rows, self.acceptance)

    def objective(self, acceptance: np.ndarray) -> float:
        return objective_value(self.problem, self.part.rows, acceptance)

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
        return level, np.bincount(level, self.part.rows.weight)

    def losses(self, acceptance: np.ndarray) -> Losses:
        moved = self.at_rate(self.part.mean(acceptance))
        return Losses(self._loss(acceptance, self.acceptance), self._loss(acceptance, moved))

    def most_loss(self, losses: Losses, tail: float) -> float:
        """An upper bound on both losses, which is wrong with probability `tail`."""
        # One more person who is decided differently, so that a few changes never look certain.
        unseen = np.sqrt(np.mean(self._gains**2))
        widened = (Loss(loss.value, float(np.hypot(loss.error, unseen))) for loss in losses)
        return max(loss.estimate(tail).high for loss in widened)

    @cached_property
    def _gains(self) -> np.ndarray:
        """What accepting each row adds to the objective."""
        rows = self.part.rows
        return self.problem.coefficients[rows.positive.astype(int)] * rows.weighted_cost

    def _loss(self, acceptance: np.ndarray, other: np.ndarray) -> Loss:
        rows = self.part.rows
        each = self._gains * (other - acceptance)
        total = float(each.sum())
        deviation = each - total * rows.weighted_cost / rows.weighted_cost.sum()
        if rows.person is not None:
            deviation = np.bincount(rows.person, deviation)
        return Loss(total, float(np.linalg.norm(deviation)))

    def beats_chance(self, acceptance: np.ndarray, constant: float) -> bool:
        """Whether it beats a lottery at the `constant` chance, and one at its own approval rate."""
        chances = constant, self.part.mean(acceptance)
        bar = max(self.objective(np.full(len(acceptance), chance)) for chance in chances)
        return self.objective(acceptance) > bar + ROUNDING * max(1, abs(bar))

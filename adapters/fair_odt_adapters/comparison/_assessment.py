"""The one place where an option is measured, and judged by all the terms of a review."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fair_odt_plugins.evidence import (
    Finding,
    Status,
    decides_all_alike,
    judge,
    worst_status,
)
from fair_odt_plugins.problem import Confusion, share

from ._figures import objective_value
from ._study import Study

RISK = 0.05
"""The chance of wrongly saying that any alternative meets the requirement."""

_ROUNDING = 1e-9


def risk_for_each(n_alternatives: int) -> float:
    """Bonferroni's share. It is never more than one side of an option's own 95% interval."""
    return RISK / max(2, n_alternatives)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __neg__(self) -> "Estimate":
        return Estimate(0 - self.value, 0 - self.high, 0 - self.low)


@dataclass(frozen=True)
class Assessment:
    """An option's figures and verdicts, all from its `acceptance` of each test row.

    Attributes
    ----------
    findings : list of Finding
        One for each constraint, with its own 95% interval.
    keeps_rate : bool
        Whether it keeps the approval rate, if one is held.
    bound : {"held", "broken", "undecided"}
        The verdict on all the terms together.
    confirmed : bool
        Whether they hold once all the alternatives that were tried are allowed for.
    difference : Estimate
        Its objective minus the present model's.
    cost : Estimate
        What it loses of the objective, with no credit for another approval rate.
    is_at_equal_rate : bool
        Whether `cost` is against the present model at this option's own approval rate.
    """

    acceptance: np.ndarray
    confusion: Confusion
    findings: list[Finding]
    selection_rate: float
    keeps_rate: bool
    bound: Status
    confirmed: bool
    objective: float
    difference: Estimate
    cost: Estimate
    is_at_equal_rate: bool

    @property
    def by_chance(self) -> np.ndarray:
        """Which test rows it decides by a draw."""
        return (self.acceptance > _ROUNDING) & (self.acceptance < 1 - _ROUNDING)


@dataclass(frozen=True)
class Assessor:
    """Judges options on a study's test rows, when so many alternatives were tried."""

    study: Study
    n_alternatives: int

    @property
    def risk(self) -> float:
        return risk_for_each(self.n_alternatives)

    @cached_property
    def gives_no_verdict(self) -> bool:
        """Rows that were all accepted may be only the loans granted, and prove nothing."""
        study = self.study
        today = np.concatenate([study.todays_calibration, study.todays_test])
        return decides_all_alike(np.array([[[(1 - today).sum(), today.sum()]]]))

    def assess(self, acceptance: np.ndarray, *, is_present: bool = False) -> Assessment:
        study = self.study
        test = self.study.test
        confusion = Confusion.of(test.rows, acceptance)
        findings = self.findings(confusion)
        rate = test.mean(acceptance)
        least, most = study.approval_range or (0, 1)
        keeps_rate = is_present or least - _ROUNDING <= rate <= most + _ROUNDING
        bound = worst_status(finding.status for finding in findings) if keeps_rate else "broken"
        confirmed = bound == "held"
        if confirmed and not is_present:
            confirmed = all(each.status == "held" for each in self.findings(confusion, self.risk))

        difference = self._lead(acceptance, study.todays_test)
        at_equal_rate = self._lead(acceptance, self.present_at(rate))
        # With a free rate, an option also answers for what its own move of the cut-off loses.
        is_at_equal_rate = study.held_rate is not None or at_equal_rate.value < difference.value
        return Assessment(
            acceptance,
            confusion,
            findings,
            rate,
            keeps_rate,
            bound,
            confirmed,
            objective_value(study.problem, test.rows, acceptance),
            difference,
            -(at_equal_rate if is_at_equal_rate and not is_present else difference),
            is_at_equal_rate and not is_present,
        )

    def findings(self, confusion: Confusion, risk: float = RISK / 2) -> list[Finding]:
        """Each constraint's interval and verdict, at this risk on either side."""
        problem = self.study.problem
        findings = judge(problem.constraints, problem.blocks, confusion, 1 - 2 * risk)
        if self.gives_no_verdict:
            return [finding._replace(status="undecided") for finding in findings]
        return findings

    def beats_chance(self, option: Assessment, constant: Assessment) -> bool:
        """Whether it beats the best constant, and a lottery at its own approval rate."""
        rows = self.study.test.rows
        lottery = np.full(len(rows.block), option.selection_rate)
        bar = max(constant.objective, objective_value(self.study.problem, rows, lottery))
        return option.objective > bar + _ROUNDING * max(1, abs(bar))

    def present_at(self, rate: float) -> np.ndarray:
        """The present model's acceptance of the test rows, with its cut-off moved to this rate.

        Rows that tie at the cut-off share one chance.
        """
        level, weight = self._ranking
        wanted = rate * weight.sum() - (weight.cumsum() - weight)
        return np.clip(share(wanted, weight), 0, 1)[level]

    @cached_property
    def _ranking(self) -> tuple[np.ndarray, np.ndarray]:
        """Each test row's level, best first, and each level's weight.

        Today's decisions rank before the scores, so that today's rate gives today's decisions.
        """
        study = self.study
        rank = np.unique(-study.todays_test, return_inverse=True)[1] * len(study.test.y)
        if study.present.scorer is not None:
            rank += np.unique(-study.present.merit(study.test.X), return_inverse=True)[1]
        level = np.unique(rank, return_inverse=True)[1]
        return level, np.bincount(level, study.test.rows.weight)

    def _lead(self, acceptance: np.ndarray, other: np.ndarray) -> Estimate:
        """The lead in the objective, paired person by person, with a normal interval.

        The intervals of all the alternatives hold together, and so for whichever is picked.
        """
        rows = self.study.test.rows
        worth = self.study.problem.on(rows).coefficients[rows.positive.astype(int)]
        each = worth * rows.weighted_cost * (acceptance - other)
        lead = float(each.sum())
        deviation = each - lead * rows.weighted_cost / rows.weighted_cost.sum()
        if rows.person is not None:
            deviation = np.bincount(rows.person, deviation)
        tail = RISK / 2 / max(1, self.n_alternatives)
        reach = float(-ndtri(tail) * np.linalg.norm(deviation))
        return Estimate(lead, lead - reach, lead + reach)

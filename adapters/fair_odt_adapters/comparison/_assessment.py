"""The one place where an option is measured, and judged by all the terms of a review."""

from dataclasses import dataclass

import numpy as np

from fair_odt_plugins.evidence import Finding, Status, judge, worst_status
from fair_odt_plugins.problem import Confusion, Constraint, Disparity, Estimate

from ._baseline import ROUNDING, Loss
from ._confirming import RISK, Contender
from ._study import BASELINE, Study

UNKNOWN = Estimate(np.nan, np.nan, np.nan)

_JUST_ABOVE_ZERO = 1e-9


@dataclass(frozen=True)
class Assessment:
    """An option's figures and verdicts, all from its rule's acceptance of each test row.

    Attributes
    ----------
    tested : Contender
        Its method and its rule.
    findings : list of Finding
        One for each constraint, with its own 95% interval.
    keeps_rate : bool
        Whether it keeps the approval rate, if one is held.
    bound : {"held", "broken", "undecided"}
        The verdict on all the terms together.
    confirmed : bool
        Whether they hold once all the rules that were tried are allowed for.
    is_fairer : bool
        Whether it is confirmed to have less disparity than today, and to lose at most `max_loss`.
    difference : Estimate
        Its objective minus the present model's.
    cost : Estimate
        What it loses of the objective, with no credit for another approval rate.
    is_at_equal_rate : bool
        Whether `cost` is against the present model at this option's own approval rate.
    gain : Estimate
        By how much it narrows the gap, or raises the ratio.
    """

    tested: Contender
    findings: list[Finding]
    keeps_rate: bool
    bound: Status
    confirmed: bool
    is_fairer: bool
    objective: float
    difference: Estimate
    cost: Estimate
    is_at_equal_rate: bool
    gain: Estimate

    @property
    def acceptance(self) -> np.ndarray:
        return self.tested.rule.acceptance

    @property
    def confusion(self) -> Confusion:
        return self.tested.confusion

    @property
    def selection_rate(self) -> float:
        return self.tested.selection_rate

    @property
    def by_chance(self) -> np.ndarray:
        """Which test rows it decides by a draw."""
        return (self.acceptance > ROUNDING) & (self.acceptance < 1 - ROUNDING)


@dataclass(frozen=True)
class Assessor:
    """Judges options on a study's test rows, when so many alternatives gave a result."""

    study: Study
    n_alternatives: int

    @property
    def tail(self) -> float:
        """The paired intervals of all the alternatives hold together, and so for any one picked."""
        return RISK / 2 / max(1, self.n_alternatives)

    def assess(self, tested: Contender, *, meets: bool, is_fairer: bool) -> Assessment:
        """`meets` and `is_fairer` say which of the two claims the test rows have confirmed."""
        study = self.study
        is_present = tested.method == BASELINE
        findings = self.findings(tested.confusion)
        keeps_rate = is_present or tested.keeps_rate
        bound = worst_status(finding.status for finding in findings) if keeps_rate else "broken"

        cost = self.cost(tested).estimate(self.tail)
        gain = self.gain(tested, study.on_test.disparity)
        if is_fairer:
            # The test that confirmed it has ruled out the rest of each interval.
            cost = cost._replace(high=min(cost.high, study.question.max_loss))
            gain = gain._replace(low=max(gain.low, _JUST_ABOVE_ZERO))
        return Assessment(
            tested,
            findings,
            keeps_rate,
            bound,
            bound == "held" and (meets or is_present),
            is_fairer,
            study.on_test.objective(tested.rule.acceptance),
            -tested.losses.against_today.estimate(self.tail),
            cost,
            self._is_at_equal_rate(tested),
            gain,
        )

    def cost(self, tested: Contender) -> Loss:
        losses = tested.losses
        return losses.at_equal_rate if self._is_at_equal_rate(tested) else losses.against_today

    def _is_at_equal_rate(self, tested: Contender) -> bool:
        if tested.method == BASELINE:
            return False
        # With a free rate, an option also answers for what its own move of the cut-off loses.
        against_today, at_equal_rate = tested.losses
        return self.study.held_rate is not None or at_equal_rate.value > against_today.value

    def gain(self, tested: Contender, disparity: Disparity | None) -> Estimate:
        if disparity is None:
            return UNKNOWN
        if tested.method == BASELINE:
            return Estimate(0.0, 0.0, 0.0)
        return tested.gain(disparity, self.tail)

    def findings(
        self,
        confusion: Confusion,
        risk: float = RISK / 2,
        constraints: list[Constraint] | None = None,
    ) -> list[Finding]:
        """Each constraint's interval and verdict, at this risk on either side."""
        problem = self.study.problem
        judged = problem.constraints if constraints is None else constraints
        findings = judge(judged, problem.blocks, confusion, 1 - 2 * risk)
        if self.study.gives_no_verdict:
            return [finding._replace(status="undecided") for finding in findings]
        return findings

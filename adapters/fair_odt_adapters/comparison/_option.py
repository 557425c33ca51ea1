"""The one place where a rule is measured, and judged by all the terms of a review."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from fair_odt_plugins.evidence import Finding, Status, judge, worst_status
from fair_odt_plugins.problem import Confusion, Constraint, Disparity, Estimate, Paired

from ._baseline import ROUNDING, Baseline, Loss, Losses
from ._runs import Candidate
from ._study import BASELINE, Study

RISK = 0.05
"""For each claim, the chance of wrongly making it of any alternative."""

UNKNOWN = Estimate(np.nan, np.nan, np.nan)

_JUST_ABOVE_ZERO = 1e-9


@dataclass(eq=False)
class Option:
    """One `rule` of a `method`, with its `acceptance` of the rows that `today` is about.

    Attributes
    ----------
    tail : float
        The chance that one end of a paired interval is wrong.
    meets : bool
        Whether the test rows have confirmed that it meets the requirement.
    is_fairer : bool
        Whether they have confirmed less disparity than today, at a loss of at most `max_loss`.
    """

    method: str
    rule: Candidate
    study: Study
    today: Baseline
    acceptance: np.ndarray
    tail: float = RISK / 2
    meets: bool = False
    is_fairer: bool = False

    @cached_property
    def forecast(self) -> "Option":
        """The same rule on the calibration rows, which alone may choose and order the rules."""
        return replace(self, today=self.study.on_calibration, acceptance=self.rule.on_calibration)

    @cached_property
    def confusion(self) -> Confusion:
        return self.today.part.confusion(self.acceptance)

    @cached_property
    def selection_rate(self) -> float:
        return self.today.part.mean(self.acceptance)

    @property
    def by_chance(self) -> float:
        """The share that it decides by a draw."""
        return self.today.part.mean((self.acceptance > ROUNDING) & (self.acceptance < 1 - ROUNDING))

    @property
    def is_blind(self) -> bool:
        return not self.rule.use.needs_group(self.study.score_use)

    @cached_property
    def is_useful(self) -> bool:
        """Whether it beats having no model."""
        return self.today.beats_chance(self.acceptance, self.study.constant_chance)

    # The requirement.

    @property
    def keeps_rate(self) -> bool:
        least, most = self.study.approval_range_on(self.today) or (0, 1)
        return self.method == BASELINE or least - ROUNDING <= self.selection_rate <= most + ROUNDING

    def judged(self, constraints: Sequence[Constraint]) -> list[Finding]:
        """Each one's own 95% interval and verdict."""
        findings = judge(constraints, self.today.problem.blocks, self.confusion)
        if self.study.gives_no_verdict:
            return [finding._replace(status="undecided") for finding in findings]
        return findings

    @cached_property
    def findings(self) -> list[Finding]:
        return self.judged(self.study.problem.constraints)

    @property
    def bound(self) -> Status:
        """The verdict on all the terms together."""
        return worst_status(each.status for each in self.findings) if self.keeps_rate else "broken"

    @property
    def confirmed(self) -> bool:
        return self.bound == "held" and (self.meets or self.method == BASELINE)

    @cached_property
    def z_score(self) -> float:
        """By how many standard errors it meets the requirement."""
        return min(each.z_score(self.confusion) for each in self.today.inequalities)

    # Against today's decisions.

    @cached_property
    def objective(self) -> float:
        return self.today.objective(self.acceptance)

    @cached_property
    def losses(self) -> Losses:
        return self.today.losses(self.acceptance)

    @property
    def loss(self) -> Loss:
        """With no credit for another approval rate, nor for what a free rate loses."""
        if self.method == BASELINE:
            return self.losses.against_today
        return self.losses.at_equal_rate if self.study.held_rate is not None else max(self.losses)

    @property
    def cost(self) -> Estimate:
        cost = self.loss.estimate(self.tail)
        # The test that confirmed it has ruled out the rest of the interval.
        most = self.study.question.max_loss if self.is_fairer else np.inf
        return cost._replace(high=min(cost.high, most))

    @cached_property
    def _paired(self) -> Paired:
        return Paired.of(self.today.part.counted, self.today.acceptance, self.acceptance)

    def narrowing(self, disparity: Disparity | None, tail: float) -> Estimate:
        """By how much it narrows a gap, or raises a ratio."""
        if disparity is None:
            return UNKNOWN
        if self.method == BASELINE:
            return Estimate(0.0, 0.0, 0.0)
        return disparity.gain(self._paired, tail)

    @cached_property
    def gain(self) -> Estimate:
        gain = self.narrowing(self.today.disparity, self.tail)
        return gain._replace(low=max(gain.low, _JUST_ABOVE_ZERO)) if self.is_fairer else gain

    @property
    def z_score_as_fairer(self) -> float:
        """By how many standard errors it is fairer than today, and also within `max_loss`."""
        gain = self.narrowing(self.today.disparity, ndtr(-1))
        slacks = [gain.value, self.study.question.max_loss - self.loss.at_worst]
        errors = np.array([gain.value - gain.low, self.loss.error])
        return float(np.nan_to_num(slacks / (errors + ROUNDING)).min())

    @cached_property
    def by_class(self) -> list[tuple[Finding, Estimate]]:
        """The finding on each of the study's `classes`, and the gain on today's decisions."""
        classes = self.study.classes
        blocks = self.today.problem.blocks
        parts = [part for _, part in classes]
        is_whole = tuple(parts) == self.study.problem.constraints
        gains = (
            self.narrowing(Disparity.behind([part], blocks), self.tail)
            if part.compares_groups
            else UNKNOWN
            for part in parts
        )
        return list(zip(self.findings if is_whole else self.judged(parts), gains, strict=True))

    def endangers_a_bound(self, present: "Option") -> bool:
        """Whether a class that is not shown to meet its bound is worse off by it than today.

        That is so if, as measured, it is further past its limit, or it is harmed by over half the
        reach of its interval, which is about one standard error.
        """
        for (_, part), (after, gain), (before, _) in zip(
            self.study.classes, self.by_class, present.by_class, strict=True
        ):
            misses_more = part.shortfall(after.estimate) > part.shortfall(before.estimate)
            is_harmed = -gain.value > (gain.high - gain.value) / 2
            if after.status != "held" and (misses_more or is_harmed):
                return True
        return False

"""The bounds at which a method is fitted, to give a path of rules from tight to loose.

Some are at and inside the requirement, since a rule that aims just at it can seldom be confirmed.
Others are where the rule costs about `max_loss`. Only the calibration rows have a say in them.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fair_odt_plugins.evidence import count_ways_to_overcorrect, overcorrecting, tightened
from fair_odt_plugins.problem import (
    Constraint,
    Constraints,
    Need,
    UnsupportedConstraintError,
    share,
)

from ._baseline import Losses
from ._option import Option
from ._runs import Candidate, Fitter
from ._study import Entry, Study

# How far inside the requirement the rules aim, in standard errors on the test rows.
_MARGINS = (1.0, 2.0, 3.0, 4.5, 6.5)
# A method that trains a model of its own is slower, and its rules do not lie close together.
_FEW_MARGINS = (3.0, 5.5)
# If the tightest is within so many standard errors of failing, the luck of the fitted rows can fail
# it. So more rules overcorrect, by these shares of the tolerance. That helps only where few pairs
# of groups are compared.
_AMPLE_MARGIN = 4.5
_OVERCORRECTIONS = (0.3, 0.6, 0.9)
_MOST_PAIRS_TO_OVERCORRECT = 4

# About the risk at which a rule is tested.
_USUAL_RISK = 0.005

# The costs that are aimed at, as shares of `max_loss`. Each rule improves the aim of the next.
_COSTS = (1.0, 0.7, 1.3, 0.45, 0.15)
# A rule that costs nothing is found by aiming at this share of the objective's range, and below.
_LEAST_COST = 0.004

# As shares of today's disparity: the loosest and the tightest bound, and the least step.
_LOOSEST = 0.9
_TIGHTEST = 0.02
_LEAST_STEP = 0.025

# No one rule may leave the others without time.
_SHARE_OF_TIME = 0.5


class _Point(NamedTuple):
    """The `size` of the disparity that was allowed, and any rule, on the calibration rows."""

    size: float
    forecast: Option | None


class Path:
    """`entry_for` asks the method for a rule under some constraints.

    A method that `corrects` the present model costs nothing where it is as loose as that.
    """

    def __init__(
        self, study: Study, entry_for: Callable[[Constraints], Entry], corrects: bool, fit: Fitter
    ) -> None:
        self.study = study
        self.entry_for = entry_for
        self.corrects = corrects
        self.fit = fit
        self.today = study.on_calibration
        self.disparity = study.on_calibration.disparity
        self.points: list[_Point] = []
        # Takes a standard error on the calibration rows to one on the test rows.
        self.error_scale = np.sqrt(len(study.calibration.y) / len(study.test.y))

    def rules(self) -> list[Candidate]:
        requirement = self.study.problem.constraints
        at_bound = self._add(self.study.question.constraints, self._size(requirement))
        # A constraint of a user's own may have no other bound.
        with suppress(UnsupportedConstraintError):
            if at_bound is not None:
                self._add_inside(at_bound)
            if self.disparity is not None:
                self._add_by_cost(self.disparity.size(self.today.confusion))
        # Of rules with one size, the earlier are the looser.
        from_loose = sorted(self.points, key=lambda point: point.size, reverse=True)
        return [point.forecast.rule for point in reversed(from_loose) if point.forecast]

    def _add(
        self, constraints: Constraints, size: float, *, aims_at_cost: bool = False
    ) -> Option | None:
        rule = self.fit(self.entry_for(constraints), _SHARE_OF_TIME)
        forecast = None
        if rule is not None:
            rule = rule._replace(aims_at_cost=aims_at_cost)
            forecast = Option("", rule, self.study, self.today, rule.on_calibration)
        self.points.append(_Point(size, forecast))
        return forecast

    def _bounds_disparity(self, constraint: Constraint) -> bool:
        if self.disparity is None or not constraint.compares_groups:
            return False
        return constraint.measure == self.disparity.parities[0].measure

    def _size(self, constraints: Sequence[Constraint]) -> float:
        """The disparity that they allow. Floors alone count as tighter than any bound on it."""
        limits = [each.limit for each in constraints if self._bounds_disparity(each)]
        if self.disparity is None or not limits:
            return -np.inf
        return max(map(self.disparity.figure, limits))

    # At and inside the requirement.

    def _add_inside(self, tightest: Option) -> None:
        bounds = list(self.study.problem.constraints)
        for n_errors in _MARGINS if self.corrects else _FEW_MARGINS:
            asked = self._with_margin(n_errors)
            if asked == bounds:
                continue
            found = self._add(asked, self._size(asked))
            if found is None:
                return
            bounds, tightest = asked, found
        problem = self.today.problem
        has_few_pairs = 0 < count_ways_to_overcorrect(problem) <= _MOST_PAIRS_TO_OVERCORRECT
        if self.corrects and has_few_pairs and tightest.z_score < _AMPLE_MARGIN * self.error_scale:
            accepted = self.today.confusion.counts[..., 1]
            for amount in _OVERCORRECTIONS:
                self._add(
                    overcorrecting(problem, bounds, accepted, self.today.rate, amount), -np.inf
                )

    def _with_margin(self, n_errors: float) -> list[Constraint]:
        study = self.study
        problem = study.problem.on(study.both.rows)
        assert problem.squares is not None
        independent = share(problem.weight**2, problem.squares)
        # With weights that differ by label, a rate over both is worth fewer rows than the two.
        whole = share(problem.weight.sum(axis=1) ** 2, problem.squares.sum(axis=1))
        independent *= np.minimum(1, share(whole, independent.sum(axis=1)))[:, None]
        expected = independent * len(study.test.y) / len(study.both.y)
        rate = float(np.clip(self.today.rate, 0.05, 0.95))
        return tightened(replace(problem, weight=expected), rate, n_errors)

    # Where the rule costs about `max_loss`.

    def _add_by_cost(self, todays_size: float) -> None:
        if not todays_size > 0:
            return
        if not self.corrects:
            self._add_if_new(_LOOSEST * todays_size, todays_size)
        least = _LEAST_COST * self.today.problem.objective_range
        loss = max(self.study.question.max_loss, least)
        for share_of_loss in _COSTS:
            size = self._size_costing(share_of_loss * loss, todays_size)
            self._add_if_new(size, todays_size)

    def _add_if_new(self, size: float, todays_size: float) -> None:
        tried = [todays_size, *(point.size for point in self.points)]
        if size < todays_size and np.abs(np.array(tried) - size).min() > _LEAST_STEP * todays_size:
            self._add(self._bounds_at(size), size, aims_at_cost=True)

    def _size_costing(self, loss: float, todays_size: float) -> float:
        """By interpolation. The cost grows about as the square of the disparity that is removed."""
        known = [(todays_size, 0.0)] if self.corrects else []
        for size, forecast in self.points:
            if 0 <= size < todays_size:
                # A bound that cannot be met counts as costly enough to halve the next step.
                cost = 4 * loss if forecast is None else self._most_loss(forecast)
                known.append((size, cost))
        if not known:
            return todays_size
        sizes, costs = np.array(sorted(known, reverse=True)).T
        roots = np.sqrt(np.maximum.accumulate(costs.clip(min=0)))
        tightest = _TIGHTEST * todays_size
        return float(np.interp(np.sqrt(loss), roots, sizes, left=todays_size, right=tightest))

    def _most_loss(self, forecast: Option) -> float:
        """The least `max_loss` that the test rows could confirm it within."""
        losses = (each._replace(error=each.error * self.error_scale) for each in forecast.losses)
        return self.today.most_loss(Losses(*losses), _USUAL_RISK)

    def _bounds_at(self, size: float) -> list[Constraint]:
        """The disparity within this size, and every other figure met or no worse than today."""
        assert self.disparity is not None
        level = round(self.disparity.figure(size), 4)
        requirement = self.study.problem.constraints
        unbounded = [each for each in self.disparity.parities if each not in requirement]
        # A parity in a rate such as precision takes a dozen fits. The floors move in its place.
        share_kept = 1.0
        if any(Need.LEVEL_SEARCH in each.needs for each in unbounded):
            share_kept = size / self.disparity.size(self.today.confusion)
            unbounded = []
        asked = []
        for constraint in requirement:
            today = constraint.value(
                self.today.problem.blocks,
                self.today.confusion.counts_for(constraint.outcomes_needed),
            )
            if constraint.shortfall(today) and not constraint.share_accepted:
                between = constraint.limit + share_kept * (today - constraint.limit)
                constraint = constraint.with_bound(round(between, 4))
            if self._bounds_disparity(constraint):
                tighter = max if constraint.greater_is_better else min
                constraint = constraint.with_bound(tighter(constraint.limit, level))
            asked.append(constraint)
        return asked + [parity.with_bound(level) for parity in unbounded]

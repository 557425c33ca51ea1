"""Parity in a rate that is not linear, such as precision, by a search over its common level.

All groups' rates are within tol of each other exactly if, for some level L, each is in
[L, L + tol]; for a ratio r, in [L, L / r]. At a fixed L those floors and ceilings are linear, so
any method can solve them. The search is a branch and bound over L. For an interval [a, b] of
levels, the best rule with all rates in [a, b + tol] is an upper bound. If that rule breaks the
parity, the interval is split at a level that rules it out on both sides.
"""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from ..support import Deadline
from ._cells import Blocks
from ._constraint import Constraint, Need
from ._errors import InfeasibleConstraintError, UnsupportedConstraintError
from ._parity import Parity
from ._problem import Fairness, Problem
from ._rates import Rate

# A group with nobody accepted has no precision, so refusing all of it would "meet" any bound. At
# least this share of every group must be in the rate's denominator.
_LEAST_DENOMINATOR = 1e-3

# The search ends once no level could add this share of the objective's range, or after so many
# fits. A method that is not exact gives no bound, and each of its fits is slow.
_EXACT_LIMITS = (1e-4, 300)
_INEXACT_LIMITS = (2e-3, 30)

_ROUNDING = 1e-9


class HasFairness(Protocol):
    @property
    def fairness(self) -> Fairness | None: ...

    def with_fairness(self, fairness: Fairness) -> Self: ...


Fitted = TypeVar("Fitted", bound=HasFairness)


@dataclass(frozen=True)
class _OnGroupsOf(Constraint):
    """A floor or a ceiling on a rate, in each of the groups that a parity compares."""

    parity: Parity
    rate: Rate
    ends: tuple[float, float]

    @property
    def rates(self) -> tuple[Rate, ...]:
        return (self.rate,)

    @property
    def allowed(self) -> tuple[float, float]:
        return self.ends

    @property
    def needs(self) -> set[Need]:
        return super().needs | (self.parity.needs & {Need.POOLING})

    def subgroups(self, blocks: Blocks) -> list[list[np.ndarray]]:
        return self.parity.subgroups(blocks)


def searched_parity(problem: Problem) -> Parity | None:
    """The constraint that needs a search over levels, if any. One level is all that is searched."""
    found = [each for each in problem.constraints if Need.LEVEL_SEARCH in each.needs]
    if not found:
        return None
    parity = found[0]
    assert isinstance(parity, Parity)
    obstacles = {
        f"together with {found[-1]}": len(found) > 1,
        "within strata": problem.blocks.strata is not None,
        "against a reference group": parity.reference is not None,
    }
    for obstacle, applies in obstacles.items():
        if applies:
            raise UnsupportedConstraintError(
                f"No method can fit {parity} {obstacle}, since that takes more than one common "
                "level. It can still be judged, by monitor, compare and parity_gap."
            )
    return parity


def fit_at_best_level(
    problem: Problem,
    fit: Callable[[Problem, Deadline], Fitted],
    deadline: Deadline,
    *,
    is_exact: bool,
) -> Fitted:
    """The best rule for the problem, from a `fit` that takes linear constraints and a deadline.

    The rule records how much another level could add, which is unknown unless `fit` `is_exact`.
    """
    parity = searched_parity(problem)
    if parity is None:
        return fit(problem, deadline)
    return _LevelSearch(problem, parity, fit, deadline, is_exact).run()


class _LevelSearch(Generic[Fitted]):
    def __init__(
        self,
        problem: Problem,
        parity: Parity,
        fit: Callable[[Problem, Deadline], Fitted],
        deadline: Deadline,
        is_exact: bool,
    ) -> None:
        self.problem = problem
        self.parity = parity
        self.fit = fit
        self.deadline = deadline
        self.is_proved = is_exact
        tolerance, self.fits_left = _EXACT_LIMITS if is_exact else _INEXACT_LIMITS
        self.tolerance = tolerance * problem.objective_range
        self.best: Fitted | None = None
        self.best_value = -np.inf
        self.gap_within_a_level = 0.0
        # Each open interval: minus its upper bound, its two ends, and where to split it.
        self.waiting: list[tuple[float, float, float, float]] = []

    def run(self) -> Fitted:
        self._explore(0, 1)
        while (
            self._optimality_gap() > self.tolerance
            and self.fits_left > 0
            and not self.deadline.has_passed
        ):
            _, low, high, middle = heapq.heappop(self.waiting)
            # A single level gives a rule that meets the parity, which then prunes the others.
            self._explore(middle, middle)
            self._explore(low, middle)
            self._explore(middle, high)
        if self.best is None:
            raise self._failure()
        level_gap = self._optimality_gap() + self.gap_within_a_level if self.is_proved else np.inf
        fairness = self.best.fairness
        assert fairness is not None
        problem = replace(fairness.problem.under(self.problem.constraints), level_gap=level_gap)
        return self.best.with_fairness(fairness._replace(problem=problem))

    def _optimality_gap(self) -> float:
        """The most that a level which is still open could add."""
        return max(0.0, -self.waiting[0][0] - self.best_value) if self.waiting else 0.0

    def _explore(self, low: float, high: float) -> None:
        rule = self._fit_between(low, high)
        if rule is None or rule.fairness is None:
            return
        self.gap_within_a_level = max(self.gap_within_a_level, rule.fairness.problem.level_gap or 0)
        if rule.fairness.value <= self.best_value:
            return
        _, accepted, value = rule.fairness
        shortfall = self.parity.shortfall(self.problem.reached(self.parity, accepted))
        if shortfall <= _ROUNDING or low == high:
            self.best = rule
            self.best_value = value
            return
        (band,) = self.parity.bands(self.problem.blocks, self.problem.weight)
        smallest, largest = band.extremes(band.values(self.problem.counts(accepted)))
        # Below this level the largest rate is too high, and above it the smallest is too low.
        middle = (smallest + band.slope * largest - band.slack) / 2
        heapq.heappush(self.waiting, (-value, low, high, middle))

    def _fit_between(self, low: float, high: float) -> Fitted | None:
        self.fits_left -= 1
        deadline = self.deadline.part(0.5)
        try:
            return self.fit(self.problem.under(self._linear_constraints(low, high)), deadline)
        except (InfeasibleConstraintError, TimeoutError):
            return None
        finally:
            self.is_proved &= not deadline.has_passed

    def _linear_constraints(self, low: float, high: float) -> Sequence[Constraint]:
        parity = self.parity
        (rate,) = parity.rates
        (band,) = parity.bands(self.problem.blocks, self.problem.weight)
        ceiling = (high + band.slack) / band.slope if band.slope else 1
        counted = Rate("share_counted", rate.denominator, ["tp", "fp", "tn", "fn"])
        constraints = [each for each in self.problem.constraints if each is not parity]
        constraints.append(_OnGroupsOf(parity, counted, (_LEAST_DENOMINATOR, np.inf)))
        if low > 0:
            constraints.append(_OnGroupsOf(parity, rate, (low, np.inf)))
        if ceiling < 1:
            constraints.append(_OnGroupsOf(parity, rate, (0, ceiling)))
        return constraints

    def _failure(self) -> Exception:
        asked = " and ".join(map(str, self.problem.constraints))
        if self.deadline.has_passed:
            return TimeoutError(
                f"No rule that meets {asked} was found within time_limit. Raise time_limit, or "
                "loosen a bound."
            )
        is_certain = self.is_proved and not self.waiting
        return InfeasibleConstraintError(
            f"The method {'cannot meet' if is_certain else 'found no rule that meets'} {asked} "
            "while it accepts somebody in every group. Loosen a bound, or merge small groups."
        )

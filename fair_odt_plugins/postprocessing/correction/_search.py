"""The weights of a few tables of points, and an exact cut-off.

The weights solve a smooth form of the problem. A table is only ever kept with a cut-off at which
the rates that it really gives meet the constraints, with room for its *optimism*: how much they
change if everybody gets their points out of fold.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ...problem import ROUNDING
from ...support import Deadline
from ._calibration import Calibration
from ._directions import Directions
from ._limits import Limits, Margins
from ._people import People
from ._sweep import sweep

# Decisions are smoothed over so many standard deviations of the score, times the usual n^(-1/5).
_BANDWIDTH = 0.5
# A start with fewer than this share of the people on one side would give too little to go on.
_LEAST_SHARE_AT_START = 0.02
# The objective's range counts for this much, which gives it a curvature of about 1. Missing a bound
# by 1 costs the second figure, so that the smooth problem always has a solution.
_OBJECTIVE_SCALE = 5
_OVERRUN_COST = 100

# A pull toward no points keeps the first step short of a constant rule, from which no slope leads.
_FIRST_STIFFNESS = 0.3

# While the exact rates miss the limits, the aim moves inside, from this share of a rate's standard
# error upward, and each round stays nearer to the last.
_FIRST_CAUTION = 0.01
_CAUTION_GROWTH = 1.4
_FEASIBLE_ROUNDS = 2
_MOST_ROUNDS = 24

# Weights that part people with the same score, and few others.
_TIE_BREAK = 0.05


class Found(NamedTuple):
    """Points for each column's bins, and the adjusted scores on either side of the cut-off."""

    points: list[np.ndarray]
    below: float
    above: float
    optimism: np.ndarray
    gain: float


class _Start(NamedTuple):
    """`solution` is the tables' weights and then the cut-off. `design` has a column for each."""

    directions: Directions
    design: np.ndarray
    solution: np.ndarray


class Search:
    """For a table whose points are multiples of `grid`.

    Attributes
    ----------
    best : Found or None
        The best table so far that meets the constraints.
    has_settled : bool
        Whether a table met them at about its own cut-off, and not only at a distant one.
    closest : ndarray of shape (blocks, 2)
        The weight accepted by the table that came nearest to them.
    """

    def __init__(self, limits: Limits, people: People, grid: float, deadline: Deadline) -> None:
        self.problem = problem = limits.problem
        self.people = people
        self.grid = grid
        self.deadline = deadline
        self.limits = limits
        of_a_negative, of_a_positive = problem.coefficients
        chance = Calibration.fit(people.scores, people.costs)(people.scores)
        self.gains = people.cost * (of_a_negative + (of_a_positive - of_a_negative) * chance)
        self.scores = np.where(people.is_eligible, people.scores, -np.inf)
        self.bandwidth = _BANDWIDTH * len(people) ** -0.2
        self.best: Found | None = None
        self.closest = np.zeros_like(problem.weight)
        self.reached_time_limit = False

        refused = np.mean(self.gains < 0).clip(_LEAST_SHARE_AT_START, 1 - _LEAST_SHARE_AT_START)
        self.first_cutoff = float(np.quantile(people.scores, refused))
        self.has_settled = self._try_cutoffs([], self.scores, self.first_cutoff)

    def needs_points(self) -> bool:
        is_eligible = self.people.is_eligible
        unconstrained = self.gains[is_eligible].clip(min=0).sum()
        rounding = ROUNDING * self.problem.objective_range
        may_gain = self.best is None or self.best.gain < unconstrained - rounding
        return may_gain and self.people.cost[is_eligible].any() and not self._is_late()

    def _is_late(self) -> bool:
        self.reached_time_limit |= self.deadline.has_passed
        return self.reached_time_limit

    def run(self, directions: Directions) -> None:
        first = self._first_solution(directions)
        if first is None:
            return
        shortened = first.directions.shortened(first.solution[:-1])
        second = self._first_solution(shortened)
        if second is None:
            return
        directions, design, solution = second
        self._settle(design, directions.own_say(), directions, solution)
        if self.best is None:
            points, adjusted = self._rounded(directions, np.full(len(solution) - 1, _TIE_BREAK))
            self._try_cutoffs(points, adjusted, solution[-1])
        self._keep_if_really_better()

    def _keep_if_really_better(self) -> None:
        """The gains take the score at its word. By the labels, no points at all may do better."""
        real_gains = self.people.costs @ self.problem.coefficients
        cuts = sweep(self.people, real_gains, self.scores, self.first_cutoff)
        plain = np.where(self.problem.is_met(cuts.accepted), cuts.gain, -np.inf)
        cut = plain.argmax()
        if self.best is not None and plain[cut] > real_gains[self._best_accepts].sum():
            self.best = Found([], cuts.below[cut], cuts.above[cut], 0 * self.closest, plain[cut])

    def _first_solution(self, directions: Directions) -> _Start | None:
        """Solve the smooth problem until no term has the wrong sign, while tables and time last."""
        slack_left = self.limits.slack_left(self.limits.offset, Margins(0, 0))
        while directions.bounds and not self._is_late():
            design = np.column_stack([directions.points(), -np.ones(len(self.people))])
            start = np.append(np.zeros(len(directions.bounds)), self.first_cutoff)
            solution = self._solve(design, directions, start, slack_left, _FIRST_STIFFNESS)
            fewer = directions.with_right_signs(solution[:-1])
            if fewer is directions:
                return _Start(directions, design, solution)
            directions = fewer
        return None

    def _settle(
        self, design: np.ndarray, by_table: np.ndarray, directions: Directions, solution: np.ndarray
    ) -> None:
        """Solve again and again, with the smooth rates corrected to the exact ones.

        `by_table` is each person's own say in each table.
        """
        caution = _FIRST_CAUTION
        n_feasible = 0
        for round_number in range(1, _MOST_ROUNDS + 1):
            weights = solution[:-1]
            cutoff = solution[-1]
            points, adjusted = self._rounded(directions, weights)
            own_say = by_table @ weights
            # In a small group, there may be no room for optimism. It is then only reported.
            allowed_for = own_say if round_number <= _MOST_ROUNDS / 2 else 0
            if self._try_cutoffs(points, adjusted, cutoff, own_say, allowed_for):
                n_feasible += 1
                self.has_settled = True
            else:
                caution *= _CAUTION_GROWTH
            n_wanted = _FEASIBLE_ROUNDS if round_number < _MOST_ROUNDS / 2 else 1
            if n_feasible >= n_wanted or self._is_late():
                break
            rates, margins = self._rates_and_margins(adjusted - cutoff, allowed_for, caution)
            smooth = self._accepted(self._smooth(self.scores + design @ solution))
            slack_left = self.limits.slack_left(
                rates - self.limits.of_cells @ smooth.ravel(), margins
            )
            solution = self._solve(design, directions, solution, slack_left, stiffness=round_number)

    def _rates_and_margins(
        self, above: np.ndarray, own_say: np.ndarray | float, caution: float
    ) -> tuple[np.ndarray, Margins]:
        """For people who are so far `above` the cut-off."""
        rates = self.limits.rates(self._accepted(above >= 0))
        return rates, self.limits.margins(rates, self._optimism(above, own_say), caution)

    def _optimism(self, above: np.ndarray, own_say: np.ndarray | float) -> np.ndarray:
        return self._accepted(self._smooth(above) - self._smooth(above - own_say))

    def _smooth(self, margins: np.ndarray) -> np.ndarray:
        return expit(margins / self.bandwidth)

    def _accepted(self, acceptance: np.ndarray) -> np.ndarray:
        return (acceptance @ self.people.cells).reshape(-1, 2)

    def _solve(
        self,
        design: np.ndarray,
        directions: Directions,
        start: np.ndarray,
        slack_left: np.ndarray,
        stiffness: float,
    ) -> np.ndarray:
        """The weights and the cut-off of the most smoothed gain, less a pull toward `start`.

        The other variables are the bands' levels, and the overrun.
        """
        limits = self.limits
        n_own = len(start)
        gains = self.gains * _OBJECTIVE_SCALE / self.problem.objective_range
        of_others = np.column_stack([-limits.of_levels, np.ones(len(slack_left))])
        cost = np.append(np.zeros(len(self.problem.bands)), _OVERRUN_COST)

        @lru_cache(maxsize=1)
        def smoothed(*own: float) -> tuple[np.ndarray, np.ndarray]:
            """Each person's acceptance, and its gradient."""
            acceptance = self._smooth(self.scores + design @ own)
            slope = acceptance * (1 - acceptance) / self.bandwidth
            return acceptance, slope[:, None] * design

        def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
            acceptance, gradient = smoothed(*x[:n_own])
            moved = x[:n_own] - start
            value = stiffness * moved @ moved / 2 - gains @ acceptance + cost @ x[n_own:]
            return value, np.append(stiffness * moved - gains @ gradient, cost)

        def slack(x: np.ndarray) -> np.ndarray:
            accepted = smoothed(*x[:n_own])[0] @ self.people.cells
            return slack_left - limits.rows_of_cells @ accepted + of_others @ x[n_own:]

        def slack_gradient(x: np.ndarray) -> np.ndarray:
            by_cell = self.people.cells.T @ smoothed(*x[:n_own])[1]
            return np.hstack([-limits.rows_of_cells @ by_cell, of_others])

        free = [(-np.inf, np.inf)] * (1 + len(self.problem.bands))
        found = minimize(
            loss,
            np.append(start, np.zeros(len(cost))),
            jac=True,
            method="SLSQP",
            bounds=[*directions.bounds, *free, (0, np.inf)],
            constraints={"type": "ineq", "fun": slack, "jac": slack_gradient},
            tol=1e-5,
        )
        return found.x[:n_own]

    def _rounded(
        self, directions: Directions, weights: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Each column's rounded points, and the adjusted scores."""
        points = directions.rounded(weights, self.grid)
        return points, self.scores + directions.binned.indicators @ np.concatenate(points)

    def _try_cutoffs(
        self,
        points: list[np.ndarray],
        adjusted: np.ndarray,
        cutoff: float,
        own_say: np.ndarray | float = 0,
        allowed_for: np.ndarray | float = 0,
    ) -> bool:
        """Keep the table if some cut-off makes it the best. True if one by its own is feasible.

        The limits leave room for as much of the `own_say` as is `allowed_for`.
        """
        cuts = sweep(self.people, self.gains, adjusted, cutoff)
        excess = self.problem.excess(cuts.accepted)
        if excess.min() < self.problem.excess(self.closest):
            self.closest = cuts.accepted[excess.argmin()]
        _, margins = self._rates_and_margins(adjusted - cutoff, allowed_for, caution=0)
        is_feasible = self.limits.are_met(cuts.accepted, margins) & (excess <= ROUNDING)
        if not is_feasible.any():
            return False
        best = int(np.where(is_feasible, cuts.gain, -np.inf).argmax())
        if self.best is None or cuts.gain[best] > self.best.gain:
            optimism = self._optimism(adjusted - cuts.above[best], own_say)
            self.best = Found(points, cuts.below[best], cuts.above[best], optimism, cuts.gain[best])
            self._best_accepts = adjusted >= cuts.above[best]
        return bool(is_feasible[cuts.is_close].any())

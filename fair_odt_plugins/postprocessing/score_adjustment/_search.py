"""The search for a table of points: sequential quadratic programming, and an exact last step.

The local models are smooth, but each step aims at the rates that the table really gives on the
rule's rows. A table is only ever kept with a cut-off at which those rates meet the constraints.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...problem import ROUNDING, Problem
from .._time_limit import has_passed
from ._calibration import Calibration
from ._limits import Limits
from ._local_model import Iterate, LocalModel, Setting
from ._people import People
from ._step import take_step
from ._sweep import sweep
from ._terms import Term

# The kernel's scale is this multiple of the distance from the cut-off within which a quarter of the
# people lie, times the usual n^(-1/5). It is at least so many standard deviations of the score.
_BANDWIDTH = 3.5
_NEAR_SHARE = 0.25
_LEAST_BANDWIDTH = 0.05

# A start with fewer than this share of the people on one side would give too little to go on.
_LEAST_SHARE_AT_START = 0.02

# The table has its shape once a step moves the points by less than this many bandwidths. No step
# moves them by more than the second figure.
_SETTLED = 0.06
_LONGEST_STEP = 1.5
_MOST_SHAPING_STEPS = 40

# The penalty on a missed limit starts low, so that the first steps are short.
_FIRST_STIFFNESS = 4
_STIFFNESS_GROWTH = 4
_LAST_STIFFNESS = 1000

# While the last steps miss the limits, they aim further inside, from this share of a rate's
# standard error upward. They end once so many have met the limits.
_FIRST_CAUTION = 0.01
_CAUTION_GROWTH = 1.4
_FEASIBLE_STEPS = 3
_MOST_SETTLING_STEPS = 24


class Found(NamedTuple):
    """Points for each column's bins, and the adjusted scores on either side of the cut-off."""

    points: list[np.ndarray]
    below: float
    above: float
    optimism: np.ndarray
    gain: float


class Search:
    """The `sample` shapes a table whose points are multiples of `grid`, for the `people`.

    Attributes
    ----------
    best : Found or None
        The best table so far that meets the constraints.
    closest : ndarray of shape (blocks, 2)
        The weight accepted by the table that came nearest to them.
    """

    def __init__(
        self,
        problem: Problem,
        people: People,
        sample: People,
        terms: Sequence[Term],
        grid: float,
        deadline: float,
    ) -> None:
        self.problem = problem
        self.people = people
        self.grid = grid
        self.deadline = deadline
        self.limits = Limits(problem)
        self.calibration = Calibration.fit(people.scores, people.costs)
        self.setting = Setting(people, sample, terms, self.limits, self._gain)
        self.gains = people.cost * self._gain(people.scores)
        self.bin_sizes = sample.binned.sizes(sample.weight)
        self.optimism = np.zeros_like(problem.weight)
        self.damping = 1.0
        self.best: Found | None = None
        self.closest = np.zeros_like(problem.weight)
        self.reached_time_limit = False

    def _gain(self, scores: np.ndarray) -> np.ndarray:
        of_a_negative, of_a_positive = self.problem.coefficients
        return of_a_negative + (of_a_positive - of_a_negative) * self.calibration(scores)

    def run(self) -> None:
        refused = np.mean(self.gains < 0).clip(_LEAST_SHARE_AT_START, 1 - _LEAST_SHARE_AT_START)
        cutoff = float(np.quantile(self.people.scores, refused))
        terms = self.setting.terms
        table = Iterate(np.zeros(len(terms)), -cutoff, np.zeros(len(self.limits.rate)))
        self._try_cutoffs(table)
        if self._needs_points() and terms and not self._is_late():
            self._settle(*self._shape(table))

    def _needs_points(self) -> bool:
        sample = self.setting.sample
        if not all(each.cost[each.is_eligible].any() for each in (self.people, sample)):
            return False
        unconstrained = self.gains[self.people.is_eligible].clip(min=0).sum()
        rounding = ROUNDING * self.problem.objective_range
        return self.best is None or self.best.gain < unconstrained - rounding

    def _is_late(self) -> bool:
        self.reached_time_limit |= has_passed(self.deadline)
        return self.reached_time_limit

    def _shape(self, table: Iterate) -> tuple[LocalModel, Iterate]:
        """Step with a new local model each time, until the table stays as it is."""
        near = np.quantile(np.abs(self.people.scores + table.intercept), _NEAR_SHARE)
        bandwidth = max(_BANDWIDTH * len(self.setting.sample) ** -0.2 * near, _LEAST_BANDWIDTH)
        stiffness = _FIRST_STIFFNESS
        recent: list[np.ndarray] = []
        for _ in range(_MOST_SHAPING_STEPS):
            model = LocalModel(self.setting, table, bandwidth)
            recent = [*recent[-2:], model.needed]
            if _swings_back(recent, model.kernel):
                self.damping *= 2
            table, distance = self._advance(model, table, stiffness, caution=0)
            if self._is_late() or (distance < _SETTLED and stiffness == _LAST_STIFFNESS):
                break
            if distance < _LONGEST_STEP:
                stiffness = min(_STIFFNESS_GROWTH * stiffness, _LAST_STIFFNESS)
        return model, table

    def _settle(self, model: LocalModel, table: Iterate) -> None:
        """Step with the last local model, to where new people would meet the limits too."""
        self.optimism = model.optimism()
        caution = _FIRST_CAUTION
        n_feasible = 0
        for _ in range(_MOST_SETTLING_STEPS):
            table, _ = self._advance(model, table, _LAST_STIFFNESS, caution)
            if self._try_cutoffs(table):
                n_feasible += 1
            else:
                caution *= _CAUTION_GROWTH
            if n_feasible == _FEASIBLE_STEPS or self._is_late():
                break

    def _advance(
        self, model: LocalModel, table: Iterate, stiffness: float, caution: float
    ) -> tuple[Iterate, float]:
        """The next table, and how far the model would have gone."""
        _, adjusted, cutoff = self._rounded(table)
        rates = self._rates(adjusted, cutoff)
        room = self.limits.room(rates, self.limits.margins(rates, self.optimism, caution))
        proposed = take_step(model, table, room, stiffness, self.damping)
        distance = model.distance(table, proposed)
        if distance <= _LONGEST_STEP:
            return proposed, distance
        part = _LONGEST_STEP / distance
        shorter = Iterate(
            (1 - part) * table.weights + part * proposed.weights,
            (1 - part) * table.intercept + part * proposed.intercept,
            (1 - part) * table.multipliers + part * proposed.multipliers,
        )
        return shorter, distance

    def _rounded(self, table: Iterate) -> tuple[list[np.ndarray], np.ndarray, float]:
        """Rounded points that average 0 in each column, the adjusted scores, and the cut-off."""
        points = []
        cutoff = -table.intercept
        for exact, sizes in zip(self.setting.points(table), self.bin_sizes, strict=True):
            mean = exact @ sizes / sizes.sum()
            own = np.round((exact - mean) / self.grid) * self.grid
            # Nothing is known of a missing value if there was none, so it is neutral.
            own[-1] *= sizes[-1] > 0
            points.append(own)
            cutoff -= mean
        adjusted = self.people.scores + self.people.binned.total(points)
        return points, np.where(self.people.is_eligible, adjusted, -np.inf), cutoff

    def _rates(self, adjusted: np.ndarray, cutoff: float) -> np.ndarray:
        accepted = (adjusted >= cutoff) @ self.people.cells
        return self.limits.rates(accepted.reshape(-1, 2))

    def _try_cutoffs(self, table: Iterate) -> bool:
        """Keep the table if some cut-off makes it the best. True if one by its own is feasible."""
        points, adjusted, cutoff = self._rounded(table)
        cuts = sweep(self.people, self.gains, adjusted, cutoff)
        excess = self.problem.excess(cuts.accepted)
        if excess.min() < self.problem.excess(self.closest):
            self.closest = cuts.accepted[excess.argmin()]
        margins = self.limits.margins(self._rates(adjusted, cutoff), self.optimism, caution=0)
        is_feasible = self.limits.are_met(cuts.accepted, margins) & (excess <= ROUNDING)
        if not is_feasible.any():
            return False
        best = int(np.where(is_feasible, cuts.gain, -np.inf).argmax())
        if self.best is None or cuts.gain[best] > self.best.gain:
            self.best = Found(
                points, cuts.below[best], cuts.above[best], self.optimism, cuts.gain[best]
            )
        return bool(is_feasible[cuts.is_close].any())


def _swings_back(needed_scores: list[np.ndarray], kernel: np.ndarray) -> bool:
    """Whether the last of three tables undoes over half of the step before it."""
    if len(needed_scores) < 3:
        return False
    earlier, later = np.diff(needed_scores, axis=0)
    return bool(kernel @ (earlier * later) < -(kernel @ earlier**2) / 2)

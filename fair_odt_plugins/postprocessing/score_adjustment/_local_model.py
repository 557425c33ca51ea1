"""A quadratic model of the problem near one table of points.

A change of points only matters for people near the cut-off, so each is weighted by a logistic
kernel k of their distance from it. With b a person's terms and τ the score that they need:

    gradient of the objective   Σ k · gain(τ) · b
    its curvature               Σ k · (slope of the gain at τ) · b bᵀ
    gradient of a rate          Σ k · (the person's share of the rate) · b
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit

from ._limits import Limits
from ._people import People
from ._terms import Term, term_matrix

# Where the gain is flat, a Newton step would be endless. Across one bandwidth, it is taken to rise
# by at least this share of the objective's coefficients.
_LEAST_RISE = 0.02

# The lasso's penalty on a term is one standard error of its gradient, so that most terms which
# only fit luck stay out. To enter, a term must also add this share of the objective's range.
_LEAST_GAIN = 5e-6
# At least so many terms may enter in one step, and otherwise as many as are in the table.
_FEWEST_ENTERING = 24
# Memory grows with the square of the terms in the table, and time with the cube.
_MOST_TERMS = 500

# The ridge penalty is worth so many rows at the cut-off.
_RIDGE_ROWS = 2
# Terms are summed in single precision, whose rounding must not make the curvature singular.
_ROUNDING_RIDGE = 1e-4

# Rows with less than this share of the kernel's peak are left out of the sums.
_NEGLIGIBLE = 0.02
# So many rows' terms are made dense at a time.
_CHUNK = 8192

# A row's leverage gives its pull on its own points to first order. On known populations, the whole
# effect is larger by about this factor, because the points also decide who is near the cut-off.
_FEEDBACK = 1.35


class Iterate(NamedTuple):
    """A table in the search: the terms' weights, everybody's points, and the multipliers."""

    weights: np.ndarray
    intercept: float
    multipliers: np.ndarray


@dataclass(frozen=True)
class Setting:
    """What all the local models of one search share.

    The `sample` shapes the table, for the sake of the `people`. `gain` gives what accepting
    somebody with a score adds to the objective, for a unit of cost.
    """

    people: People
    sample: People
    terms: Sequence[Term]
    limits: Limits
    gain: Callable[[np.ndarray], np.ndarray]

    @cached_property
    def matrix(self) -> sparse.csc_array:
        return term_matrix(self.sample.binned, self.terms)

    @cached_property
    def squared_matrix(self) -> sparse.csc_array:
        return self.matrix.power(2)

    @cached_property
    def indicators(self) -> sparse.csr_array:
        return self.sample.binned.indicators()

    @cached_property
    def required_signs(self) -> np.ndarray:
        return np.array([term.sign for term in self.terms])

    @cached_property
    def least_errors(self) -> np.ndarray:
        return np.array([term.least_errors for term in self.terms])

    def points(self, at: Iterate) -> list[np.ndarray]:
        """Of each column's bins."""
        return self.sample.binned.by_column(self.matrix @ at.weights)

    def needed_scores(self, people: People, at: Iterate) -> np.ndarray:
        return -at.intercept - people.binned.total(self.points(at))


class LocalModel:
    """The model around the table `at`, in the terms that are in it or would gain by entering.

    Its variables are the weights of the terms `used`, times their `signs` so that all are positive,
    and then the intercept.

    Attributes
    ----------
    gradient, hessian : ndarray
        Of the objective. The second is negated.
    jacobian : ndarray of shape (rates, variables)
        The gradient of each rate.
    lasso, ridge : ndarray of shape (variables,)
        The penalties.
    sensitivity : ndarray of shape (rates,)
        How far a unit multiplier would move each rate, if the rule knew the groups.
    """

    def __init__(self, setting: Setting, at: Iterate, bandwidth: float) -> None:
        self.setting = setting
        self.at = at
        self.bandwidth = bandwidth
        sample = setting.sample
        limits = setting.limits
        self.needed = setting.needed_scores(sample, at)
        self.kernel = self._kernel(sample, self.needed)
        if sample is not setting.people:
            # A model is surer of the rows that trained it, so fewer of those are near the cut-off.
            own = self._kernel(setting.people, setting.needed_scores(setting.people, at))
            self.kernel *= (own @ setting.people.weight) / (self.kernel @ sample.weight)

        above = setting.gain(self.needed + bandwidth)
        below = setting.gain(self.needed - bandwidth)
        least_rise = _LEAST_RISE * np.abs(limits.problem.coefficients).sum()
        slope = np.maximum((above - below) / 2, least_rise) / bandwidth
        self.curvature = self.kernel * sample.cost * slope
        gain = sample.cost * setting.gain(self.needed)
        by_cell = limits.multipliers_of_rates(at.multipliers) @ limits.of_cells
        # What accepting each person adds to the Lagrangian.
        self.net_gain = gain - sample.cells @ by_cell

        self._choose_terms()
        self._sum_up(gain)

    def _kernel(self, people: People, needed: np.ndarray) -> np.ndarray:
        # Capped, so that somebody is always near enough to count.
        decay = np.exp(-np.minimum(np.abs(people.scores - needed) / self.bandwidth, 30))
        return people.is_eligible * decay / (1 + decay) ** 2 / self.bandwidth

    def _choose_terms(self) -> None:
        setting = self.setting
        weights = self.at.weights
        gradient, errors, spread = self._term_statistics()
        least_gain = _LEAST_GAIN * setting.limits.problem.objective_range
        hurdle = np.maximum(setting.least_errors * errors, np.sqrt(2 * least_gain * spread))
        strength = np.abs(gradient) / np.where(hurdle > 0, hurdle, np.inf)
        signs = np.where(weights == 0, np.sign(gradient), np.sign(weights))
        may_enter = (weights == 0) & (signs * setting.required_signs >= 0) & (strength > 1)

        entering: dict[object, int] = {}
        for j in sorted(np.flatnonzero(may_enter).tolist(), key=lambda j: -strength[j]):
            term = setting.terms[j]
            entering.setdefault((term.place, signs[j]) if term.exclusive else j, j)
        present = np.flatnonzero(weights)
        most = min(max(_FEWEST_ENTERING, len(present)), _MOST_TERMS - len(present))
        self.used = np.sort([*present, *list(entering.values())[:most]]).astype(int)
        self.signs = signs[self.used]
        self.lasso = np.append(errors[self.used], 0)

    def _term_statistics(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For every term: the Lagrangian's gradient, its standard error, and the curvature.

        Each term is taken about its mean, since the intercept is free.
        """
        setting = self.setting
        pull = self.kernel * self.net_gain
        by_row = np.column_stack(
            [self.curvature, pull, pull * setting.sample.of_whole_person(pull)]
        )
        by_bin = setting.indicators.T @ by_row
        totals = by_bin[: setting.sample.binned.starts[1]].sum(axis=0)
        sums = setting.matrix.T @ by_bin
        means = sums[:, :1] / totals[0]
        squares = setting.squared_matrix.T @ by_bin - 2 * means * sums + means**2 * totals
        spread, _, variance = np.maximum(squares, 0).T
        # A small bin may by luck hold one group only, and so show too little variance of its own.
        variance = np.maximum(variance, spread * totals[2] / totals[0])
        return sums[:, 1] - means[:, 0] * totals[1], np.sqrt(variance), spread

    @cached_property
    def _near_rows(self) -> list[np.ndarray]:
        near = np.flatnonzero(self.kernel > _NEGLIGIBLE * self.kernel.max())
        return np.array_split(near, 1 + len(near) // _CHUNK)

    def _design(self, rows: np.ndarray) -> np.ndarray:
        """Each variable's term, of shape (variables, rows)."""
        design = np.ones((len(self.used) + 1, len(rows)), dtype=np.float32)
        found: dict[int, np.ndarray] = {}
        for out, j, sign in zip(design[:-1], self.used, self.signs, strict=True):
            term = self.setting.terms[j]
            if term.place not in found:
                found[term.place] = self.setting.sample.binned.found[term.place][rows]
            (sign * term.values).astype(np.float32).take(found[term.place], out=out, mode="clip")
        return design

    def _sum_up(self, gain: np.ndarray) -> None:
        cells = self.setting.sample.cells
        of_cells = self.setting.limits.of_cells
        size = len(self.used) + 1
        # In units of the greatest curvature, which keeps single precision in its range.
        unit = self.curvature.max()
        self.hessian = np.zeros((size, size))
        self.gradient = np.zeros(size)
        by_cell = np.zeros((cells.shape[1], size))
        for rows in self._near_rows:
            design = self._design(rows)
            by_row = np.column_stack([gain[rows], cells[rows].toarray()]) * self.kernel[rows, None]
            scale = np.abs(by_row).max(axis=0, initial=np.finfo(float).tiny)
            sums = (design @ (by_row / scale).astype(np.float32)) * scale
            self.gradient += sums[:, 0]
            by_cell += sums[:, 1:].T
            design *= np.sqrt(self.curvature[rows] / unit).astype(np.float32)
            self.hessian += unit * (design @ design.T).astype(float)
        self.hessian *= 1 + _ROUNDING_RIDGE * np.eye(size)
        self.jacobian = of_cells @ by_cell

        of_a_typical_row = self.curvature @ self.curvature / self.curvature.sum()
        self.ridge = np.append(np.full(size - 1, _RIDGE_ROWS * of_a_typical_row), 0)
        moved = self.kernel**2 / np.where(self.curvature > 0, self.curvature, np.inf)
        self.sensitivity = of_cells.power(2) @ (moved @ cells.power(2))

    def variables(self, table: Iterate) -> np.ndarray:
        return np.append(self.signs * table.weights[self.used], table.intercept)

    def distance(self, start: Iterate, end: Iterate) -> float:
        """The root mean square change in points near the cut-off, in bandwidths."""
        change = self.variables(end) - self.variables(start)
        mean_square = max(change @ self.hessian @ change, 0) / self.hessian[-1, -1]
        return float(np.sqrt(mean_square) / self.bandwidth)

    def optimism(self) -> np.ndarray:
        """How much more weight the people's cells accept than if nobody had a say in their points.

        This is approximate leave-one-out. For a lasso, the leverage in the terms that are in the
        table allows for their selection too.
        """
        sample = self.setting.sample
        shape = self.setting.limits.problem.weight.shape
        if not sample.is_own.any():
            return np.zeros(shape)
        is_active = np.append(self.at.weights[self.used] != 0, True)
        unit = self.curvature.max()
        gram = (self.hessian + np.diag(self.ridge))[np.ix_(is_active, is_active)] / unit
        whitening = linalg.inv(linalg.cholesky(gram, lower=True)).astype(np.float32)
        leverage = np.zeros(len(sample))
        for rows in self._near_rows:
            whitened = whitening @ self._design(rows)[is_active]
            leverage[rows] = np.einsum("ij,ij->j", whitened, whitened) / unit
        own_points = _FEEDBACK * leverage * self.kernel * sample.of_whole_person(self.net_gain)

        # The decisions are smoothed over about the nearest tenth of the people.
        margins = sample.scores - self.needed
        width = max(np.quantile(np.abs(margins), 0.1) / 2, self.bandwidth / 20)
        flattered = expit(margins / width) - expit((margins - own_points) / width)
        own_share = np.average(sample.is_own, weights=sample.weight)
        return (flattered * sample.is_own / own_share @ sample.cells).reshape(shape)

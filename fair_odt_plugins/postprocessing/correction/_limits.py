"""A problem's bands as one matrix of inequalities, with room for safety margins."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...problem import ROUNDING, Problem, share

# A parity's margins on one group may take this share of the slack between the groups. Any more, and
# the fitted rows would have to be unfair the other way.
_MOST_OF_THE_SLACK = 0.8

# A rate of 0 or 1 on the rows is still uncertain.
_LEAST_SHARE = 0.05


class Margins(NamedTuple):
    """For each rate, how much higher and how much lower it might be on new people."""

    up: np.ndarray | float
    down: np.ndarray | float


class Limits:
    """Each band has a free `level`, and the rows

        level − low rate ≤ 0,   slope × high rate − level ≤ slack.

    All together, they are  of_rates @ rates + of_levels @ levels ≤ slack.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        bands = problem.bands
        n_rates = sum(len(band.subgroups) for band in bands)
        self.starts = np.cumsum([0, *(len(band.subgroups) for band in bands)])
        self.squares = (problem.weight if problem.squares is None else problem.squares).ravel()
        self.offset = np.concatenate([[], *(band.offset for band in bands)])
        # Takes the accepted weight in each cell to the rates, less their offsets.
        self.of_cells = sparse.csr_array((n_rates, problem.weight.size))
        if bands:
            self.of_cells = sparse.csr_array(
                problem.rate_matrix.multiply(share(1, problem.weight).ravel())
            )

        # The rate, its coefficient, the band, the level's coefficient and the slack.
        rows: list[tuple[int, float, int, float, float]] = []
        for place, (band, start) in enumerate(zip(bands, self.starts[:-1], strict=True)):
            if band.slope:
                rows += [(start + subgroup, -1, place, 1, 0) for subgroup in band.low]
                rows += [
                    (start + subgroup, band.slope, place, -1, band.slack) for subgroup in band.high
                ]
            else:  # A floor needs no level.
                rows += [(start + subgroup, -1, place, 0, band.slack) for subgroup in band.low]
        rate, self.coefficient, band_of_row, level, self.slack = np.reshape(rows, (-1, 5)).T
        self.rate = rate.astype(int)
        self.of_levels = level[:, None] * np.eye(len(bands))[band_of_row.astype(int)]
        self.rows_of_cells = sparse.diags_array(self.coefficient) @ self.of_cells[self.rate]

    def rates(self, accepted: np.ndarray) -> np.ndarray:
        """The linear rates, for weight of shape (..., blocks, 2)."""
        return accepted.reshape(*accepted.shape[:-2], -1) @ self.of_cells.T + self.offset

    def slack_left(self, rates: np.ndarray, margins: Margins) -> np.ndarray:
        """For each row, the slack that these rates leave for a change and the level."""
        worst = np.where(
            self.coefficient > 0, (rates + margins.up)[self.rate], (rates - margins.down)[self.rate]
        )
        return self.slack - self.coefficient * worst

    def errors(self, rates: np.ndarray) -> np.ndarray:
        """About the standard error of each rate."""
        shares = rates.clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
        return np.sqrt(shares * (1 - shares) * (self.of_cells.power(2) @ self.squares))

    def margins(self, rates: np.ndarray, optimism: np.ndarray, caution: float) -> Margins:
        """For each cell's `optimism`, and so many standard errors of `caution` on either side."""
        too_high = self.of_cells @ optimism.ravel()
        either_side = caution * self.errors(rates)
        up = np.maximum(-too_high, 0) + either_side
        down = np.maximum(too_high, 0) + either_side
        most = np.full(len(rates), np.inf)
        for place, constraint in enumerate(self.problem.constraint_of_band):
            band = self.problem.bands[place]
            subgroups = slice(*self.starts[place : place + 2])
            if band.slope:
                most[subgroups] = _MOST_OF_THE_SLACK * (
                    band.slack + (1 - band.slope) * rates[subgroups]
                )
            elif constraint.share_accepted is not None:
                # The window may be narrow, and the cut-off alone can keep to it.
                most[subgroups] = 0
        factor = np.clip(share(most, up + down + ROUNDING), 0, 1)
        return Margins(up * factor, down * factor)

    def are_met(self, accepted: np.ndarray, margins: Margins) -> np.ndarray:
        """For weight of shape (rules, blocks, 2)."""
        rates = self.rates(accepted)
        met = np.ones(len(rates), dtype=bool)
        for band, start in zip(self.problem.bands, self.starts[:-1], strict=True):
            largest = (rates + margins.up)[:, start + np.array(band.high)].max(axis=1)
            smallest = (rates - margins.down)[:, start + np.array(band.low)].min(axis=1)
            met &= band.slope * largest - band.slack - smallest <= ROUNDING
        return met

"""Constraints that hold in the population, and not only on the fitted rows.

By the Dvoretzky-Kiefer-Wolfowitz inequality with Massart's constant, the share of n independent
rows above a threshold is within sqrt(ln(2 / risk) / 2n) of the population's, at every threshold at
once, except with probability `risk`. Sharing the risk out among the groups makes that hold for
all of them together. A constant decision has no error at all, so a rule's error is that margin
times the weight that it puts on real thresholds, its *reliance* on the score.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..evidence import SmallGroupWarning
from ..inputs import check_number, factorize, read_column
from ..problem import RATE_SCALE, Band, Problem, check_supported, rates_of
from ..solvers import ModelBuilder
from ..support import listing, warn


def check_independent(sample_weight: np.ndarray | None, groups: Any) -> None:
    if groups is not None and np.bincount(factorize(read_column(groups, "groups"))[0]).max() > 1:
        raise ValueError(
            "confidence cannot be used with groups= that repeat: the guarantee is proved for "
            "independent rows. Keep one row of each, drawn at random."
        )
    if sample_weight is not None and not np.isin(sample_weight, (0, 1)).all():
        raise ValueError(
            "confidence cannot be used with weights: the guarantee is proved for independent rows "
            "that each count once."
        )


@dataclass(frozen=True)
class Guarantee:
    problem: Problem
    confidence: float

    def __post_init__(self) -> None:
        check_number("confidence", self.confidence, 0.5, 1 - 1e-12)
        for band in self.problem.bands:
            if band.slope == 1 and band.slack == 0:
                raise ValueError(
                    f"No sample can guarantee {band.constraint}, except by ignoring the scores. "
                    "With confidence, set tol above 0."
                )
        check_supported("confidence", self.problem.constraints)
        for rate in rates_of(self.problem.constraints):
            if len(undefined := np.flatnonzero(rate.rows_behind(self.problem.weight) == 0)):
                raise ValueError(
                    f"confidence cannot be used here: the rows say nothing about the {rate.name} "
                    f"of {listing(undefined, show=self.problem.blocks.describe)}, where y has one "
                    "class only."
                )

    @cached_property
    def _log_odds_against(self) -> float:
        """ln(2 / risk) for each set of rows whose distribution of scores must be trusted."""
        subsets: set[object] = set()
        for band in self.problem.bands:
            by_label = np.flatnonzero(band.terms[0]).tolist()
            subsets.update(["all"] if not band.rate.needs_labels else by_label)
        return float(np.log(2 * len(subsets) * len(self.problem.blocks) / (1 - self.confidence)))

    def margins(self, band: Band) -> np.ndarray:
        """How far each block's rate may be from the population's, at full reliance."""
        rows = self.problem.weight[band.blocks]
        if not band.rate.needs_labels:
            return np.sqrt(self._log_odds_against / (2 * rows.sum(axis=1)))
        each = np.sqrt(self._log_odds_against / (2 * np.maximum(rows, 1)))
        return (np.abs(band.terms) * each).sum(axis=1)

    def constrain(
        self,
        model: ModelBuilder,
        shares: sparse.csr_array,
        reliance: sparse.csr_array,
        overrun: int | None,
    ) -> None:
        """Make every two groups meet each band, at the worst rates within their margins.

        A group need not meet it against itself. So each is compared with the extremes of the
        groups before it, which takes a number of rows linear in the groups.
        """
        pick = model.pick
        for band in self.problem.bands:
            rates = band.matrix @ shares * RATE_SCALE
            error = sparse.diags_array(self.margins(band) * RATE_SCALE) @ reliance[band.blocks]
            high, low = rates + error, rates - error
            count = len(band.blocks)
            limit = (band.slack + (1 - band.slope) * band.offset[0]) * RATE_SCALE
            spare = pick(np.full(count, overrun or 0), -RATE_SCALE * (overrun is not None))
            if not band.slope:
                model.add_rows(-low, spare, upper=limit)
            elif count > 1:
                highest, lowest = model.add_variables((2, count), lower=-np.inf, upper=np.inf)
                for sign, extreme, own in ((1, highest, high), (-1, lowest, low)):
                    model.add_rows(pick(extreme, sign), -sign * own, lower=0)
                    model.add_rows(pick(extreme[1:], sign), pick(extreme[:-1], -sign), lower=0)
                model.add_rows(pick(highest[:-1], band.slope), -low[1:], spare[1:], upper=limit)
                model.add_rows(band.slope * high[1:], pick(lowest[:-1], -1), spare[1:], upper=limit)

    def excess(self, accepted: np.ndarray, reliance: np.ndarray) -> float:
        """By how much a rule could miss its worst constraint in the population."""
        worst = -np.inf
        for band in self.problem.bands:
            rates = band.rates(self.problem.shares(accepted))
            error = self.margins(band) * reliance[band.blocks]
            misses = band.slope * (rates + error)[:, None] - (rates - error) - band.slack
            if band.slope:
                np.fill_diagonal(misses, -np.inf)
            worst = max(worst, misses.max())
        return float(worst)

    def warn_of_small_groups(self, reliance: np.ndarray) -> None:
        """Where two margins alone use up a gap's bound, the rule must partly ignore the scores."""
        problem, growth = self.problem, np.zeros(len(self.problem.blocks))
        for band in problem.bands:
            margins = self.margins(band)
            # For a ratio, the room between two groups grows with their rate.
            room = band.slack + (1 - band.slope) * reliance.max() / 2
            if band.slope and len(margins) > 1 and np.sort(margins)[-2:].sum() > room > 0:
                growth[band.blocks] = np.maximum(growth[band.blocks], (2 * margins / room) ** 2)
        rows = problem.weight.sum(axis=1)

        def need(block: int) -> str:
            wanted = float(f"{rows[block] * growth[block]:.2g}")
            name = problem.blocks.describe(block)
            return f"{name} has {rows[block]:,.0f} rows and needs at least about {wanted:,.0f}"

        if len(small := np.argsort(-growth)[: np.count_nonzero(growth > 1)]):
            warn(
                "The rule has too few rows for a useful guarantee: "
                f"{listing(small, most=5, show=need)}. It keeps its guarantee, but only by "
                f"ignoring up to {1 - reliance.min():.0%} of what a group's scores say. Get more "
                "rows, merge groups, or raise tol.",
                SmallGroupWarning,
            )

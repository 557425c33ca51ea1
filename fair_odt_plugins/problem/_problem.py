"""Cells, constraints and an objective together: what every method is asked to solve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..inputs import BinaryLabels, check_aligned, encode_classes, read_weights
from ..solvers import ModelBuilder, Solution
from ..support import whole_if_possible
from ._cells import Blocks, Rows, share
from ._constraints import (
    ROUNDING,
    USUAL_RATES,
    Band,
    Constraint,
    Constraints,
    InfeasibleConstraintError,
    Parity,
    rate_terms,
    resolve,
    worst_measure,
)
from ._objectives import Objective, check_objective, is_symmetric, linear_terms

# Solvers' tolerances are absolute, so rates enter a model in ten-thousandths.
RATE_SCALE = 1e4


@dataclass(frozen=True, eq=False)
class Problem:
    """Maximise `objective` under `constraints`, on cells of the given (blocks, 2) `weight`.

    `source` says which rows those are. Every bound may be missed by `allowance`.
    """

    labels: BinaryLabels
    blocks: Blocks
    weight: np.ndarray
    constraints: tuple[Constraint, ...]
    objective: Objective
    source: str = "the fitted rows"
    allowance: float = 0.0

    @cached_property
    def bands(self) -> list[Band]:
        """The constraints, one band for each rate and stratum."""
        bands = []
        for constraint in self.constraints:
            for rate in constraint.rates:
                terms, offset, defined = rate_terms(rate, self.weight)
                for members in self.blocks.by_stratum():
                    blocks = members[defined[members]]
                    if len(blocks):
                        line = constraint.line
                        bands.append(Band(constraint, rate, blocks, terms[blocks], offset, *line))
        return [band.loosened(self.allowance) for band in bands]

    def asking(self, constraints: Constraints, tol: float | None) -> "Problem":
        """The same cells and objective under an estimator's `constraints` and `tol`."""
        return replace(self, constraints=resolve(constraints, tol))

    @cached_property
    def worth(self) -> np.ndarray:
        """What accepting one negative, and one positive, adds to the objective."""
        return linear_terms(self.objective, self.weight)[0]

    def shares(self, accepted: np.ndarray) -> np.ndarray:
        """Accepted weight, of shape (..., blocks, 2), as a share of each cell."""
        return share(accepted, self.weight)

    def share_matrix(self, accepted: sparse.csr_array) -> sparse.csr_array:
        """A matrix that gives each cell's accepted weight, rescaled to give its share."""
        scale = self.shares(np.ones_like(self.weight)).reshape(-1, 1)
        return sparse.csr_array(accepted.multiply(scale))

    def value(self, accepted: np.ndarray) -> float:
        """The objective of a rule that accepts this weight in each cell."""
        worth, base = linear_terms(self.objective, self.weight)
        return float(base + accepted.sum(axis=0) @ worth)

    def excess(self, accepted: np.ndarray) -> np.ndarray:
        """By how much the worst constraint is missed, for weight of shape (..., blocks, 2)."""
        shares = self.shares(accepted)
        worst = np.full(shares.shape[:-2], -np.inf)
        for band in self.bands:
            worst = np.maximum(worst, band.excess(band.rates(shares)))
        return worst

    def is_met(self, accepted: np.ndarray) -> np.ndarray:
        return self.excess(accepted) <= ROUNDING

    def gap(self, accepted: np.ndarray) -> float:
        """The largest difference between two groups, over the constrained rates."""
        shares = self.shares(accepted)
        return max((float(np.ptp(band.rates(shares))) for band in self.bands), default=0.0)

    def reached(self, constraint: Constraint, accepted: np.ndarray) -> float:
        """The gap, ratio or lowest rate that a rule reaches, where it is worst."""
        shares = self.shares(accepted)
        rates = [band.rates(shares) for band in self.bands if band.constraint == constraint]
        return worst_measure(constraint, rates)

    def infeasible(
        self, closest: np.ndarray, method: str, advice: str = ""
    ) -> InfeasibleConstraintError:
        """The error for a method whose closest rule accepts `closest`."""
        shares = self.shares(closest)
        band = max(self.bands, key=lambda band: float(band.excess(band.rates(shares))))
        constraint, rates = band.constraint, band.rates(shares)
        reached = self.reached(constraint, closest)
        ends = (band.blocks[rates.argmin()], band.blocks[rates.argmax()])
        low, high = (f"{self.blocks.describe(b)} ({self.weight[b].sum():g} rows)" for b in ends)
        return InfeasibleConstraintError(
            f"{method} cannot meet {' and '.join(map(str, self.constraints))}. The closest "
            f"reachable {constraint.measure_name} is {reached:.6g}, with {band.rate} running from "
            f"{rates.min():.4g} for {low} to {rates.max():.4g} for {high}. {advice}".strip(),
            reached,
        )

    def constrain(
        self, model: ModelBuilder, shares: sparse.csr_array, *, overrun: int | None = None
    ) -> Callable[[Solution], np.ndarray]:
        """Add the constraints to a model in which `shares @ x` is the share of each cell.

        `overrun` is a variable by which every bound may be missed. The result reads from a linear
        program's solution what raising each band's rates would be worth.
        """
        rows = []
        for band in self.bands:
            rates = self.rate_matrix(band) @ shares * RATE_SCALE
            low, high = model.add_variables(2, lower=-np.inf, upper=np.inf)
            offset = band.offset * RATE_SCALE
            each = np.ones(len(band.blocks), dtype=int)
            above = model.add_rows(rates, model.pick(low * each, -1), lower=-offset)
            rows.append([above, model.add_rows(rates, model.pick(high * each, -1), upper=-offset)])
            parts = [model.pick([high], band.slope), model.pick([low], -1)]
            if overrun is not None:
                parts.append(model.pick([overrun], -RATE_SCALE))
            model.add_rows(*parts, upper=band.slack * RATE_SCALE)
        return lambda solution: -RATE_SCALE * solution.duals[np.hstack(rows)].sum(axis=0)

    def rate_matrix(self, band: Band) -> sparse.csr_array:
        """The matrix that takes flattened shares to the band's rates, less its offset."""
        cells = (2 * band.blocks[:, None] + [0, 1]).ravel()
        starts = np.arange(0, len(cells) + 1, 2)
        shape = (len(band.blocks), self.weight.size)
        return sparse.csr_array((band.terms.ravel(), cells, starts), shape=shape)

    def rates_frame(self, accepted: np.ndarray) -> pd.DataFrame:
        """Each block's weight and rates, NaN where a rate is undefined."""
        names = [*USUAL_RATES, *(rate for c in self.constraints for rate in c.rates)]
        table = {"rows": whole_if_possible(self.weight.sum(axis=1))}
        for name in names:
            terms, offset, defined = rate_terms(name, self.weight)
            rates = (self.shares(accepted) * terms).sum(axis=1) + offset
            table[name] = np.where(defined, rates, np.nan)
        return pd.DataFrame(table, index=self.blocks.index())

    def summary(self, accepted: np.ndarray) -> str:
        """What a rule reaches on the rows that it was fitted on, in a few lines."""
        lines = [f"On {self.source}, {self.objective} is {self.value(accepted):.4f}."]
        for constraint in dict.fromkeys(band.constraint for band in self.bands):
            lines.append(f"Asked: {constraint}. Reached: {self.reached(constraint, accepted):.4f}.")
        return "\n".join(lines)


def pose(
    y: Any,
    *,
    sensitive_features: Any,
    constraints: Sequence[Constraint],
    objective: Objective = "accuracy_score",
    pos_label: Any = None,
    sample_weight: Any = None,
    control_features: Any = None,
    needs_pos_label: bool = False,
) -> tuple[Problem, Rows]:
    """Check and encode the arguments of a `fit`.

    `needs_pos_label` says that the caller's own result depends on which label is positive.
    """
    check_objective(objective)
    check_aligned(
        y=y,
        sensitive_features=sensitive_features,
        control_features=control_features,
        sample_weight=sample_weight,
    )
    codes, classes = encode_classes(y)
    symmetric = is_symmetric(objective) and all(c.is_symmetric for c in constraints)
    labels = BinaryLabels.choose(classes, pos_label, matters=needs_pos_label or not symmetric)
    rows = Rows.learn(
        codes == labels.positive, read_weights(sample_weight), sensitive_features, control_features
    )
    problem = Problem(labels, rows.blocks, rows.total(), tuple(constraints), objective)
    _check_cells(problem)
    return problem, rows


def _check_cells(problem: Problem) -> None:
    blocks = problem.blocks
    if not problem.weight.sum(axis=0).all():
        raise ValueError("sample_weight leaves only one class of y with any weight.")
    floors_only = problem.constraints and not any(
        isinstance(constraint, Parity) for constraint in problem.constraints
    )
    if not floors_only and max(map(len, blocks.by_stratum())) < 2:
        found = (
            f"sensitive_features has only one group, {blocks.describe(0)}"
            if blocks.strata is None
            else "Each stratum of control_features has only one group"
        )
        raise ValueError(f"{found}, so there are no rates to compare.")

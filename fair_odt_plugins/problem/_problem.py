"""Cells, constraints and an objective together: what every method is asked to solve."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..inputs import BinaryLabels, check_aligned, encode_classes, read_weights
from ..solvers import ModelBuilder, Solution
from ..support import whole_if_possible
from ._bands import ROUNDING, Band
from ._cells import Blocks, Rows, share
from ._constraints import (
    Constraint,
    Constraints,
    InfeasibleConstraintError,
    Parity,
    needs_groups,
    rates_of,
    resolve,
)
from ._objectives import Objective, check_objective, is_symmetric, linear_terms
from ._rates import USUAL_RATES, Rate

# Solvers' tolerances are absolute, so rates enter a model in ten-thousandths.
RATE_SCALE = 1e4


class Certificate(NamedTuple):
    """The constraints hold in the population with this `confidence`, by a `method` on some rows."""

    confidence: float
    rows: int
    method: str

    def __str__(self) -> str:
        return (
            f"The bound holds in the population with probability {self.confidence}, certified on "
            f"{self.rows:,} rows by {self.method}."
        )


@dataclass(frozen=True, eq=False)
class Problem:
    """Maximise `objective` under `constraints`, on cells of the given (blocks, 2) `weight`.

    If errors have costs of their own, the objective counts each row by its *stake*, its weight
    times that cost, and `stake` has the total of the negatives and of the positives.
    `source` says which rows those are. Every bound may be missed by `allowance`, one for all bands
    or one for each. `squares` and `cost_squares` are as in `Rows.squares`, for intervals.
    """

    labels: BinaryLabels
    blocks: Blocks
    weight: np.ndarray
    constraints: tuple[Constraint, ...]
    objective: Objective
    source: str = "the fitted rows"
    allowance: float | tuple[float, ...] = 0.0
    costs: np.ndarray | None = None
    certificate: Certificate | None = None
    squares: np.ndarray | None = None
    cost_squares: np.ndarray | None = None

    @cached_property
    def bands(self) -> list[Band]:
        """The constraints, one band for each rate and stratum."""
        bands = [band for c in self.constraints for band in c.bands(self.blocks, self.weight)]
        return list(map(Band.loosened, bands, np.broadcast_to(self.allowance, len(bands)).tolist()))

    def undefined(self) -> Iterator[tuple[Constraint, Rate, list[str]]]:
        """Each constrained rate that some groups lack, for want of a class, and those groups."""
        for constraint in self.constraints:
            sides = [side for stratum in constraint.sides(self.blocks) for side in stratum]
            weight = np.array([self.weight[side].sum(axis=0) for side in sides])
            for rate in constraint.rates:
                lacking = [sides[i] for i in np.flatnonzero(rate.rows_behind(weight) == 0)]
                if lacking:
                    yield (
                        constraint,
                        rate,
                        [constraint.describe_side(self.blocks, s) for s in lacking],
                    )

    def asking(self, constraints: Constraints, tol: float | None) -> "Problem":
        """The same cells and objective under an estimator's `constraints` and `tol`."""
        return replace(self, constraints=resolve(constraints, tol))

    @cached_property
    def coefficients(self) -> np.ndarray:
        """What accepting one negative, and one positive, adds to the objective."""
        return self._objective[0]

    @cached_property
    def _objective(self) -> tuple[np.ndarray, float]:
        return linear_terms(self.objective, self.label_costs)

    @property
    def label_costs(self) -> np.ndarray:
        return self.weight.sum(axis=0) if self.costs is None else self.costs

    @property
    def objective_name(self) -> str:
        weighted = f"{self.objective}".removesuffix("_score") + " weighted by each row's cost"
        return str(self.objective) if self.costs is None else weighted

    def shares(self, accepted: np.ndarray) -> np.ndarray:
        """Accepted weight, of shape (..., blocks, 2), as a share of each cell."""
        return share(accepted, self.weight)

    def share_matrix(self, accepted: sparse.csr_array) -> sparse.csr_array:
        """A matrix that gives each cell's accepted weight, rescaled to give its share."""
        scale = self.shares(np.ones_like(self.weight)).reshape(-1, 1)
        return sparse.csr_array(accepted.multiply(scale))

    def outcome(self, accepted: np.ndarray, staked: np.ndarray | None = None) -> "Fairness":
        """For a rule that accepts this weight in each cell, and this stake of each label."""
        accepted.setflags(write=False)
        worth, base = self._objective
        value = base + (accepted.sum(axis=0) if staked is None else staked) @ worth
        return Fairness(self, accepted, float(value))

    def on(self, rows: Rows) -> "Problem":
        """The same question, of other rows."""
        weight = rows.total()
        is_plain = rows.weight is None and rows.person is None
        has_costs = rows.cost is not None
        return replace(
            self,
            blocks=rows.blocks,
            weight=weight,
            squares=weight if is_plain else rows.squares(),
            costs=rows.accepted_cost() if has_costs else None,
            cost_squares=rows.accepted_cost(rows.of_whole_person(rows.weighted_cost))
            if has_costs
            else None,
        )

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
        rates = [(band, band.rates(self.shares(accepted))) for band in self.bands]
        return max((band.widest(each) for band, each in rates), default=0.0)

    def reached(self, constraint: Constraint, accepted: np.ndarray) -> float:
        """The gap, ratio or lowest rate that a rule reaches, where it is worst."""
        shares = self.shares(accepted)
        bands = [
            replace(band, opposite=False) for band in self.bands if band.constraint == constraint
        ]
        return constraint.figure(band.ends(band.rates(shares)) for band in bands)

    def infeasible(
        self, closest: np.ndarray, method: str, advice: str = ""
    ) -> InfeasibleConstraintError:
        """The error for a method whose closest rule accepts `closest`."""
        shares = self.shares(closest)
        band = max(self.bands, key=lambda band: float(band.excess(band.rates(shares))))
        constraint, rates = band.constraint, replace(band, opposite=False).rates(shares)
        reached = self.reached(constraint, closest)
        ends = [
            f"{rates[i]:.4g} for {constraint.describe_side(self.blocks, band.sides[i])} "
            f"({self.weight[band.sides[i]].sum():g} rows)"
            for i in (rates.argmin(), rates.argmax())
        ]
        span = f", with {band.rate.name} running from {' to '.join(ends)}" * (len(rates) > 1)
        return InfeasibleConstraintError(
            f"{method} cannot meet {' and '.join(map(str, self.constraints))}. The closest "
            f"reachable {constraint.measure} is {reached:.6g}{span}. {advice}".strip(),
            reached,
        )

    def constrain(
        self, model: ModelBuilder, shares: sparse.csr_array, *, overrun: int | None = None
    ) -> Callable[[Solution], np.ndarray]:
        """Add the constraints to a model in which `shares @ x` is the share of each cell.

        `overrun` is a variable by which every bound may be missed. The result reads from a linear
        program's solution what raising each band's rates would be worth.
        """
        first, rows, sides, scaled = 0, [], [], shares * RATE_SCALE
        for band in self.bands:
            rates, offset = band.matrix @ scaled, band.offset * RATE_SCALE
            low, high = model.add_variables(2, lower=-np.inf, upper=np.inf)
            for end, among, limit in ((low, band.low, "lower"), (high, band.high, "upper")):
                part, extreme = slice(among.start, among.stop), model.pick([end] * len(among), -1)
                own = rates if len(among) == len(offset) else rates[part]
                rows.append(model.add_rows(own, extreme, **{limit: -offset[part]}))
                sides.append(first + np.array(among))
            first += len(band.sides)
            parts = [model.pick([high], band.slope), model.pick([low], -1)]
            if overrun is not None:
                parts.append(model.pick([overrun], -RATE_SCALE))
            model.add_rows(*parts, upper=band.slack * RATE_SCALE)
        return lambda found: (
            -RATE_SCALE * np.bincount(np.hstack(sides), found.duals[np.hstack(rows)])
        )

    @cached_property
    def rate_matrix(self) -> sparse.csr_array:
        """Takes flattened shares to the rates of all bands, less their offsets."""
        return sparse.vstack([band.matrix for band in self.bands], format="csr")

    def counts(self, accepted: np.ndarray) -> np.ndarray:
        """The weight of each (block, label, decision)."""
        return np.stack([np.maximum(self.weight - accepted, 0), accepted], axis=-1)

    def rates_frame(self, accepted: np.ndarray) -> pd.DataFrame:
        """Each block's weight and rates, NaN where a rate is undefined."""
        table = {"rows": whole_if_possible(self.weight.sum(axis=1))}
        for rate in (*USUAL_RATES, *rates_of(self.constraints)):
            each, offset = rate.linear(self.weight)
            rates = (accepted * each).sum(axis=1) + offset
            table[rate.name] = np.where(rate.rows_behind(self.weight), rates, np.nan)
        return pd.DataFrame(table, index=self.blocks.index())


class Fairness(NamedTuple):
    """What a rule was asked for, the weight that it accepted in each cell, and its objective."""

    problem: Problem
    accepted: np.ndarray
    value: float

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self, beside: Callable[[Constraint], str] = lambda _: "") -> list[str]:
        """The objective, each constraint with the words `beside` it, and any certificate."""
        problem, accepted, value = self
        lines = [f"On {problem.source}, {problem.objective_name} is {value:.4f}."]
        for constraint in dict.fromkeys(band.constraint for band in problem.bands):
            reached = problem.reached(constraint, accepted)
            lines.append(f"Asked: {constraint}. Reached: {reached:.4f}.{beside(constraint)}")
        if problem.certificate:
            lines.append(str(problem.certificate))
        return lines


def pose(
    y: Any,
    *,
    sensitive_features: Any,
    constraints: Sequence[Constraint],
    objective: Objective = "accuracy_score",
    pos_label: Any = None,
    sample_weight: Any = None,
    control_features: Any = None,
    weights: Any = None,
    groups: Any = None,
    missing_groups: str = "error",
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
        weights=weights,
        groups=groups,
    )
    if sensitive_features is None and needs_groups(constraints):
        raise ValueError("sensitive_features is required here, and none was given.")
    codes, classes = encode_classes(y)
    symmetric = is_symmetric(objective) and all(c.is_symmetric for c in constraints)
    labels = BinaryLabels.choose(classes, pos_label, matters=needs_pos_label or not symmetric)
    rows = Rows.learn(
        codes == labels.positive,
        read_weights(sample_weight),
        sensitive_features,
        control_features,
        missing_groups,
    ).with_costs_and_people(weights, groups)
    problem = Problem(labels, rows.blocks, np.empty(0), tuple(constraints), objective).on(rows)
    _check_cells(problem)
    return problem, rows


def _check_cells(problem: Problem) -> None:
    blocks = problem.blocks
    if not problem.label_costs.all():
        raise ValueError("sample_weight, or weights, leaves only one class of y with any weight.")
    parities = [c for c in problem.constraints if isinstance(c, Parity)]
    for parity in (each for each in parities if max(map(len, each.sides(blocks))) < 2):
        found = (
            f"sensitive_features has only one group, "
            f"{parity.describe_side(blocks, parity.sides(blocks)[0][0])}"
            if blocks.strata is None
            else "Each stratum of control_features has only one group"
        )
        raise ValueError(f"{found}, so there are no rates to compare.")
    if problem.constraints and not problem.bands:
        raise ValueError(
            "The groups to compare have one class of y only, so they have no such rate."
        )

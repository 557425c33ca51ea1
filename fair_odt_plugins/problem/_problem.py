"""Cells, constraints and an objective together: what every method is asked to solve."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..inputs import BinaryLabels, UnknownGroups, read_columns
from ..solvers import ModelBuilder, Solution, SolverError
from ..support import ArrayLike, whole_if_possible
from ._bands import ROUNDING, Band
from ._cells import Blocks, Rows, share
from ._constraint import Constraint, Need
from ._errors import InfeasibleConstraintError
from ._objectives import Objective, linear_terms
from ._rates import USUAL_RATES, Rate

# Solvers' tolerances are absolute, so rates enter a model in ten-thousandths.
RATE_SCALE = 1e4

# A solver's own tolerance grows when it is divided by a small denominator, as in a ratio.
_VALUE_TOLERANCE = 1e-6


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


class Provenance(NamedTuple):
    """The `fingerprint` of the review that a rule comes from, and what it was `fitted_to` there."""

    fingerprint: str
    fitted_to: str

    def __str__(self) -> str:
        return (
            f"It comes from the review with the fingerprint {self.fingerprint}, where it was "
            f"fitted to: {self.fitted_to}."
        )


@dataclass(frozen=True, eq=False)
class Problem:
    """Maximise `objective` under `constraints`, by choosing the weight to accept in each cell.

    Attributes
    ----------
    weight : ndarray of shape (blocks, 2)
        The weight of each block's negatives and positives.
    source : str
        Which rows those are, in words.
    allowance : float or tuple of float
        By how much every band, or each one, may be missed.
    costs : ndarray of shape (2,) or None
        If errors have costs of their own: the sum of weight × cost over the negatives, and over the
        positives.
    squares, cost_squares : ndarray or None
        For `weight` and `costs`, the sums of squares that intervals need; see `Rows.squares`.
    level_gap : float or None
        After a search that may stop just short of a proof, as over a rate's common level, the most
        that another rule could add to the objective; infinite if that is not known.
    without_outcome : ndarray of shape (blocks,) or None
        The weight of any rows that lack their outcome.
    is_estimated : bool
        Whether those count by their chance of each outcome, as they do in every fit. If not, they
        are among the negatives in `weight`, and only the rates that need no labels mean anything.
    unknown : UnknownGroups
        Which values were taken for an unknown group, among all the rows that were given.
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
    level_gap: float | None = None
    review: Provenance | None = None
    without_outcome: np.ndarray | None = None
    is_estimated: bool = False
    unknown: UnknownGroups = field(default_factory=UnknownGroups)

    def under(self, constraints: Iterable[Constraint]) -> "Problem":
        """The same cells and objective under other constraints."""
        return replace(self, constraints=tuple(constraints))

    def on(self, rows: Rows) -> "Problem":
        """The same question, of other rows."""
        weight = rows.total()
        squares = weight if rows.are_plain else rows.squares()
        costs = cost_squares = None
        if rows.cost is not None:
            costs = rows.accepted_cost()
            cost_squares = rows.accepted_cost(rows.of_whole_person(rows.weighted_cost))
        without_outcome = None
        if rows.has_outcome is not None:
            without_outcome = rows.total(~rows.has_outcome).sum(axis=1)
        return replace(
            self,
            without_outcome=without_outcome,
            is_estimated=rows.is_estimated,
            blocks=rows.blocks,
            weight=weight,
            squares=squares,
            costs=costs,
            cost_squares=cost_squares,
        )

    def with_missing(self, sensitive_features: ArrayLike, strata: ArrayLike | None) -> "Problem":
        """With a block for each new way in which these other rows lack a group."""
        if not self.unknown.are_allowed or self.blocks.overlap or not self.blocks.groups.columns:
            return self
        nobody = np.zeros(len(read_columns(sensitive_features, "test")[0].values), dtype=bool)
        missing_groups = self.unknown.missing_groups
        rows = Rows.learn(nobody, None, sensitive_features, strata, missing_groups, self.blocks)
        return replace(self, blocks=rows.blocks)

    # The objective.

    @cached_property
    def coefficients(self) -> np.ndarray:
        """What accepting one negative, and one positive, adds to the objective."""
        return self._linear_objective[0]

    @cached_property
    def _linear_objective(self) -> tuple[np.ndarray, float]:
        return linear_terms(self.objective, self.label_costs)

    @property
    def label_costs(self) -> np.ndarray:
        """What all the negatives, and all the positives, count for in the objective."""
        return self.weight.sum(axis=0) if self.costs is None else self.costs

    @property
    def objective_range(self) -> float:
        """The best value of the objective minus the worst."""
        return float(np.abs(self.coefficients) @ self.label_costs)

    @property
    def objective_name(self) -> str:
        name = str(self.objective)
        if self.costs is not None:
            name = name.removesuffix("_score") + " weighted by each row's cost"
        if self.without_outcome is not None:
            name += (
                ", as estimated," if self.is_estimated else " among the rows that have an outcome"
            )
        return name

    def outcome(self, accepted: np.ndarray, accepted_cost: np.ndarray | None = None) -> "Fairness":
        """For a rule that accepts this weight in each cell, and this cost of each label."""
        accepted.setflags(write=False)
        coefficients, constant = self._linear_objective
        by_label = accepted.sum(axis=0) if accepted_cost is None else accepted_cost
        return Fairness(self, accepted, float(constant + by_label @ coefficients))

    # The constraints' linear form, for solvers.

    @cached_property
    def _bands_by_constraint(self) -> list[tuple[Constraint, Band]]:
        return [
            (constraint, band.at_worst())
            for constraint in self.constraints
            for band in constraint.bands(self.blocks, self.weight)
        ]

    @cached_property
    def bands(self) -> list[Band]:
        """The constraints, one band for each rate and stratum."""
        bands = [band for _, band in self._bands_by_constraint]
        allowances = np.broadcast_to(self.allowance, len(bands)).tolist()
        return [band.loosened(amount) for band, amount in zip(bands, allowances, strict=True)]

    @property
    def constraint_of_band(self) -> list[Constraint]:
        return [constraint for constraint, _ in self._bands_by_constraint]

    @cached_property
    def rate_matrix(self) -> sparse.csr_array:
        """Takes flattened shares to the linear rates of all bands, less their offsets."""
        return sparse.vstack([band.matrix for band in self.bands], format="csr")

    def shares(self, accepted: np.ndarray) -> np.ndarray:
        """Accepted weight, of shape (..., blocks, 2), as a share of each cell."""
        return share(accepted, self.weight)

    def share_matrix(self, accepted: sparse.csr_array) -> sparse.csr_array:
        """A matrix that gives each cell's accepted weight, rescaled to give its share."""
        scale = self.shares(np.ones_like(self.weight)).reshape(-1, 1)
        return sparse.csr_array(accepted.multiply(scale))

    def excess(self, accepted: np.ndarray) -> np.ndarray:
        """By how much the worst band is missed, for weight of shape (..., blocks, 2)."""
        shares = self.shares(accepted)
        worst = np.full(shares.shape[:-2], -np.inf)
        for band in self.bands:
            worst = np.maximum(worst, band.excess(band.rates(shares)))
        return worst

    def is_met(self, accepted: np.ndarray) -> np.ndarray:
        return self.excess(accepted) <= ROUNDING

    def constrain(
        self, model: ModelBuilder, shares: sparse.csr_array, *, overrun: int | None = None
    ) -> Callable[[Solution], np.ndarray]:
        """Add the bands to a model in which `shares @ x` is the share of each cell.

        Each band gets two variables, `low` and `high`, and the rows

            low ≤ every low rate,   every high rate ≤ high,   slope × high − low ≤ slack + overrun.

        The result reads from a linear program's solution the Lagrange multiplier of each rate.
        """
        scaled = shares * RATE_SCALE
        rows: list[np.ndarray] = []
        rate_of_row: list[np.ndarray] = []
        n_rates = 0
        for band in self.bands:
            rates = band.matrix @ scaled
            offset = band.offset * RATE_SCALE
            low, high = model.add_variables(2, lower=-np.inf, upper=np.inf)
            for end, among, limit in ((low, band.low, "lower"), (high, band.high, "upper")):
                part = slice(among.start, among.stop)
                # Slicing a sparse matrix is slow, and most bands need all of its rows.
                own = rates if len(among) == len(offset) else rates[part]
                minus_end = model.pick([end] * len(among), -1)
                rows.append(model.add_rows(own, minus_end, **{limit: -offset[part]}))
                rate_of_row.append(n_rates + np.array(among))
            n_rates += len(band.subgroups)
            terms = [model.pick([high], band.slope), model.pick([low], -1)]
            if overrun is not None:
                terms.append(model.pick([overrun], -RATE_SCALE))
            model.add_rows(*terms, upper=band.slack * RATE_SCALE)

        all_rows = np.hstack(rows)
        rates_of_rows = np.hstack(rate_of_row)
        return lambda solution: -RATE_SCALE * np.bincount(rates_of_rows, solution.duals[all_rows])

    # The constraints' true values, for people.

    def counts(self, accepted: np.ndarray) -> np.ndarray:
        """The weight of each (block, label, decision)."""
        counts = np.stack([self.weight - accepted, accepted], axis=-1)
        # What rounding leaves of an empty count would make a ratio of 0/0 look like 0.
        return np.where(counts > ROUNDING * self.weight[..., None], counts, 0)

    def reached(self, constraint: Constraint, accepted: np.ndarray) -> float:
        """The value of a constraint under a rule that accepts this weight."""
        return constraint.value(self.blocks, self.counts(accepted))

    def unmet(self, accepted: np.ndarray) -> list[Constraint]:
        """The constraints whose own value is outside their bound."""
        return [
            constraint
            for constraint in self.constraints
            if constraint.shortfall(self.reached(constraint, accepted)) > _VALUE_TOLERANCE
        ]

    def verify(self, accepted: np.ndarray) -> None:
        """The last check of any rule. It trusts neither the solver nor the linear form."""
        for constraint in self.unmet(accepted):
            raise SolverError(
                f"The rule that was found misses {constraint} on the data: it reaches "
                f"{self.reached(constraint, accepted):.6g}."
            )

    def outcome_on(self, rows: Rows, acceptance: np.ndarray) -> "Fairness":
        """What a rule reaches on the `rows`, from its chance of accepting each given row."""
        acceptance = rows.kept(acceptance)
        return self.outcome(rows.total(acceptance), rows.accepted_cost(acceptance))

    def gap(self, accepted: np.ndarray) -> np.ndarray:
        """The largest difference in a constrained rate, for weight of shape (..., blocks, 2)."""
        counts_by_block = np.moveaxis(self.counts(accepted), -3, 0)
        gap = np.zeros(accepted.shape[:-2])
        for band in self.bands:
            values = band.values(counts_by_block)
            # A subgroup whose rate is undefined is NaN, which fmax and fmin pass over.
            for upper, lower in ((band.high, band.low), (band.low, band.high)):
                gap = np.fmax(gap, np.fmax.reduce(values[upper]) - np.fmin.reduce(values[lower]))
        return gap

    def undefined(self) -> Iterator[tuple[Constraint, Rate, list[str]]]:
        """Each constrained rate that some groups lack, for want of a class, and those groups."""
        for constraint in self.constraints:
            subgroups = [
                subgroup for stratum in constraint.subgroups(self.blocks) for subgroup in stratum
            ]
            weight = np.array([self.weight[subgroup].sum(axis=0) for subgroup in subgroups])
            for rate in constraint.rates:
                lacking = np.flatnonzero(rate.rows_behind(weight) == 0)
                if names := [
                    constraint.describe_subgroup(self.blocks, subgroups[i]) for i in lacking
                ]:
                    yield constraint, rate, names

    def infeasible(
        self, closest: np.ndarray, method: str, advice: str = ""
    ) -> InfeasibleConstraintError:
        """The error for a method whose closest rule accepts `closest`."""
        shares = self.shares(closest)
        excesses = [float(band.excess(band.rates(shares))) for band in self.bands]
        constraint, band = self._bands_by_constraint[int(np.argmax(excesses))]
        reached = self.reached(constraint, closest)
        values = band.values(self.counts(closest))
        span = ""
        if np.count_nonzero(~np.isnan(values)) > 1:
            ends = [
                f"{values[i]:.4g} for "
                f"{constraint.describe_subgroup(self.blocks, band.subgroups[i])} "
                f"({self.weight[band.subgroups[i]].sum():g} rows)"
                for i in (np.nanargmin(values), np.nanargmax(values))
            ]
            span = f", with {band.rate.name} running from {' to '.join(ends)}"
        return InfeasibleConstraintError(
            f"{method} cannot meet {' and '.join(map(str, self.constraints))}. The closest "
            f"reachable {constraint.measure} is {reached:.6g}{span}. {advice}".strip(),
            reached,
        )

    def has_rate(self, rate: Rate) -> bool:
        return self.without_outcome is None or self.is_estimated or not rate.needs_labels

    def rates_frame(self, accepted: np.ndarray) -> pd.DataFrame:
        """Each block's weight and rates, NaN where a rate is undefined."""
        counts = self.counts(accepted)
        table = {"rows": whole_if_possible(self.weight.sum(axis=1))}
        constrained = (rate for constraint in self.constraints for rate in constraint.rates)
        for rate in (*USUAL_RATES, *constrained):
            table[rate.name] = np.where(self.has_rate(rate), rate.value(counts), np.nan)
        return pd.DataFrame(table, index=self.blocks.index())


def estimated_outcomes_text(share_of_rows: float) -> str:
    return (
        f"{share_of_rows:.1%} of the rows have no outcome, and count by their estimated chance of "
        "each. So every figure that needs the outcomes is an estimate."
    )


class Fairness(NamedTuple):
    """What a rule was asked for, the weight that it accepted in each cell, and its objective."""

    problem: Problem
    accepted: np.ndarray
    value: float

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def _on_combinations(self) -> list[str]:
        """Bounds on each column alone can be met by moving their combinations far apart."""
        problem = self.problem
        blocks = problem.blocks
        parities = [each for each in problem.constraints if each.compares_groups]
        if len(blocks.groups.columns) < 2 or not parities:
            return []
        if not all(Need.POOLING in each.needs for each in parities):
            return []
        sizes = problem.weight.sum(axis=1)
        known = np.flatnonzero(~blocks.lacks_a_group & (sizes > 0))
        if not len(known):
            return []
        rates = self.accepted.sum(axis=1)[known] / sizes[known]
        least, most = (
            f"{rates[place]:.4f} for {blocks.describe(known[place])}"
            for place in (rates.argmin(), rates.argmax())
        )
        return [
            f"No bound is on the combinations. Their shares accepted run from {least} to {most}."
        ]

    def lines(self, beside: Callable[[Constraint], str] = lambda _: "") -> list[str]:
        """The objective, each constraint with the words `beside` it, and what vouches for it."""
        problem, accepted, value = self
        lines = [f"On {problem.source}, {problem.objective_name} is {value:.4f}."]
        for constraint in dict.fromkeys(problem.constraint_of_band):
            reached = problem.reached(constraint, accepted)
            figure = "nobody is in its denominator" if np.isnan(reached) else f"{reached:.4f}"
            lines.append(f"Asked: {constraint}. Reached: {figure}.{beside(constraint)}")
        lines += self._on_combinations()
        if problem.is_estimated and problem.without_outcome is not None:
            lines.append(
                estimated_outcomes_text(problem.without_outcome.sum() / problem.weight.sum())
            )
        if problem.unknown.dropped:
            lines.append(str(problem.unknown))
        if problem.blocks.overlap is not None:
            lines.append(
                "The groups are probabilities, which are taken to be calibrated. Each figure is "
                "the worst that the two estimates of each rate allow. Each group's own rates are "
                "the weighted ones."
            )
        if problem.level_gap is not None:
            proof = f"No other could add more than {problem.level_gap:.2g} to the objective."
            if np.isinf(problem.level_gap):
                proof = "The rule is not proved to be the best."
            is_level = any(Need.LEVEL_SEARCH in each.needs for each in problem.constraints)
            found = "The groups' common level" if is_level else "The rule"
            lines.append(f"{found} was found by a search. {proof}")
        if problem.certificate:
            lines.append(str(problem.certificate))
        if problem.review:
            lines.append(str(problem.review))
        return lines

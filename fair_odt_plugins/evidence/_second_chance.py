"""The rules that are tried if even the tightest fails its test.

That rule is level on its own rows, so it fails because those rows misjudged some pair of groups,
and no tighter bound can help. A rule that overcorrects can.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..problem import Band, Blocks, Confusion, Constraint, Need, Problem, Rate

# How far they overcorrect, as shares of the tolerance that the bound leaves. A rule that fails has
# most often used about the first share.
OVERCORRECTIONS = (0.7, 0.45, 1.0)


@dataclass(frozen=True, eq=False)
class _OvercorrectedBand(Band):
    """A band that takes the first subgroup of the `pair` to be further ahead, by an `amount`."""

    pair: tuple[int, int] = (0, 1)
    amount: float = 0.0

    @cached_property
    def offset(self) -> np.ndarray:
        offset = super().offset.astype(float)
        offset[list(self.pair)] += self.amount / 2, -self.amount / 2
        return offset


@dataclass(frozen=True)
class _Overcorrected(Constraint):
    """A comparison in which the band at one `position` overcorrects. Only solvers read it."""

    constraint: Constraint
    position: int
    pair: tuple[int, int]
    amount: float

    compares_groups = True

    @property
    def rates(self) -> tuple[Rate, ...]:
        return self.constraint.rates

    @property
    def allowed(self) -> tuple[float, float]:
        return self.constraint.allowed

    @property
    def needs(self) -> set[Need]:
        return self.constraint.needs

    def subgroups(self, blocks: Blocks) -> list[list[np.ndarray]]:
        return self.constraint.subgroups(blocks)

    def bands(self, blocks: Blocks, weight: np.ndarray) -> Iterator[Band]:
        for position, band in enumerate(self.constraint.bands(blocks, weight)):
            if position == self.position:
                yield _OvercorrectedBand(
                    band.rate,
                    band.subgroups,
                    band.weight,
                    band.slope,
                    band.slack,
                    band.high,
                    band.low,
                    pair=self.pair,
                    amount=self.amount,
                )
            else:
                yield band

    def value(self, blocks: Blocks, counts: np.ndarray) -> float:
        """It has none: the rule is judged by its test."""
        return np.nan

    def interval(
        self, blocks: Blocks, confusion: Confusion, tail: float, n_constraints: int = 1
    ) -> tuple[float, float]:
        return np.nan, np.nan

    def __str__(self) -> str:
        return f"{self.constraint}, with the widest gap taken as {self.amount:.3g} wider"


def count_ways_to_overcorrect(problem: Problem) -> int:
    """The number of ordered pairs of groups that the constraints compare, if all are linear.

    Estimated groups have no band that overcorrects.
    """
    if problem.blocks.overlap is not None:
        return 0
    if any(Need.LEVEL_SEARCH in constraint.needs for constraint in problem.constraints):
        return 0
    return sum(len(band.pairs) for band in problem.bands if band.slope)


def overcorrecting(
    problem: Problem,
    tightest: Sequence[Constraint],
    accepted: np.ndarray,
    share_accepted: float,
    amount: float,
) -> list[Constraint]:
    """The `tightest` constraints, overcorrecting against the widest gap in `accepted`.

    The tested rows may choose only the pair, so nothing else here may depend on them.
    """
    shares = problem.shares(accepted)
    ways = []
    for index, band in enumerate(problem.bands):
        if band.slope:
            rates = band.rates(shares)
            for high, low in band.pairs.tolist():
                excess = band.slope * rates[high] - rates[low] - band.slack
                ways.append((excess, index, (high, low)))
    _, index, pair = max(ways)
    band = problem.bands[index]
    tolerance = band.slack + (1 - band.slope) * share_accepted

    # Tightening may divide a constraint into several, but it keeps the bands in order.
    constraints = []
    for constraint in tightest:
        n_bands = len(list(constraint.bands(problem.blocks, problem.weight)))
        is_chosen = 0 <= index < n_bands
        constraints.append(
            _Overcorrected(constraint, index, pair, amount * tolerance) if is_chosen else constraint
        )
        index -= n_bands
    return constraints

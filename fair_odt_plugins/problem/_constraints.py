"""Fairness constraints, and the one linear form that every method reads them in."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..inputs import check_choice, check_number

# Rates are floating-point sums, so a gap that equals its bound can come out a little above it.
ROUNDING = 1e-11

# A rate is a * (share of negatives accepted) + b * (share of positives accepted) + c.
# Each entry gives (a, b, c) from the group's base rate.
RATES: dict[str, Callable[[Any], tuple[Any, Any, float]]] = {
    "selection_rate": lambda base_rate: (1 - base_rate, base_rate, 0),
    "true_positive_rate": lambda base_rate: (0, 1, 0),
    "false_positive_rate": lambda base_rate: (1, 0, 0),
    "true_negative_rate": lambda base_rate: (-1, 0, 1),
    "false_negative_rate": lambda base_rate: (0, -1, 1),
    "average_odds": lambda base_rate: (0.5, 0.5, 0),
}

USUAL_RATES = ("selection_rate", "true_positive_rate", "false_positive_rate")

PARITIES = {
    "demographic_parity": ("selection_rate",),
    "selection_rate_parity": ("selection_rate",),
    "true_positive_rate_parity": ("true_positive_rate",),
    "false_positive_rate_parity": ("false_positive_rate",),
    "true_negative_rate_parity": ("true_negative_rate",),
    "false_negative_rate_parity": ("false_negative_rate",),
    "equalized_odds": ("true_positive_rate", "false_positive_rate"),
    "average_odds": ("average_odds",),
}
SYMMETRIC_PARITIES = (
    "demographic_parity",
    "selection_rate_parity",
    "equalized_odds",
    "average_odds",
)


class InfeasibleConstraintError(ValueError):
    """The method cannot meet the constraints.

    Attributes
    ----------
    closest_gap : float or None
        What the closest rule reaches on the constraint that it misses most: its gap, or its
        ratio or lowest rate if the constraint bounds that.
    """

    def __init__(self, message: str, closest_gap: float | None = None) -> None:
        super().__init__(message)
        self.closest_gap = closest_gap


class UndefinedRateWarning(UserWarning):
    """A group lacks the class that a rate needs, and is left out of that one constraint."""


@dataclass(frozen=True)
class Parity:
    """A bound on how far a rate may differ between groups.

    Parameters
    ----------
    name : str
        A constraint name, such as ``"demographic_parity"`` or ``"equalized_odds"``.
    tol : float, optional
        The most that the largest group rate may exceed the smallest.
    ratio : float, optional
        The least that the smallest rate over the largest may be. Give this or `tol`.

    Examples
    --------
    >>> print(Parity("demographic_parity", ratio=0.8))
    demographic_parity ratio >= 0.8
    """

    name: str
    tol: float | None = None
    ratio: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        check_choice("The constraint name", self.name, PARITIES)
        if (self.tol is None) == (self.ratio is None):
            raise ValueError("Parity needs exactly one of tol and ratio.")
        check_number("ratio" if self.tol is None else "tol", self.bound, 0, 1)

    @property
    def bound(self) -> Any:
        return self.ratio if self.tol is None else self.tol

    @property
    def rates(self) -> tuple[str, ...]:
        return PARITIES[self.name]

    @property
    def line(self) -> tuple[float, float]:
        """The slope and slack in: smallest rate >= slope * largest rate - slack."""
        return (self.bound, 0.0) if self.tol is None else (1.0, self.tol)

    @property
    def is_symmetric(self) -> bool:
        """Whether swapping the two labels leaves the constraint as it is."""
        return self.ratio is None and self.name in SYMMETRIC_PARITIES

    @property
    def measure_name(self) -> str:
        return "ratio" if self.tol is None else "gap"

    def measure(self, smallest: float, largest: float) -> float:
        """The figure that this constraint bounds."""
        if self.tol is None:
            return smallest / largest if largest > 0 else 1.0
        return largest - smallest

    def __str__(self) -> str:
        sign = ">=" if self.tol is None else "<="
        return f"{self.name} {self.measure_name} {sign} {self.bound:g}"


@dataclass(frozen=True)
class MinimumRate:
    """A floor on a rate in every group, so that parity is not reached by levelling down.

    Parameters
    ----------
    rate : str
        ``"selection_rate"``, ``"true_positive_rate"``, ``"true_negative_rate"`` and so on.
    floor : float
        The least that any group's rate may be.
    """

    rate: str
    floor: float

    is_symmetric = False
    measure_name = "lowest rate"

    def __post_init__(self) -> None:
        check_choice("rate", self.rate, RATES)
        check_number("floor", self.floor, 0, 1)

    @property
    def bound(self) -> float:
        return self.floor

    @property
    def rates(self) -> tuple[str, ...]:
        return (self.rate,)

    @property
    def line(self) -> tuple[float, float]:
        return 0.0, -self.floor

    def measure(self, smallest: float, largest: float) -> float:
        return smallest

    def __str__(self) -> str:
        return f"{self.rate} >= {self.floor:g} in every group"


Constraint = Parity | MinimumRate
Constraints = str | Constraint | Sequence[str | Constraint]


def resolve(constraints: Constraints, tol: float | None) -> tuple[Constraint, ...]:
    """The `constraints=` and `tol=` parameters as constraint objects."""
    tol = 0.0 if tol is None else tol
    check_number("tol", tol, 0, 1)
    items: Any = constraints if isinstance(constraints, list | tuple) else [constraints]
    if not items:
        raise ValueError("constraints is empty. Give at least one.")
    return tuple(
        item if isinstance(item, Parity | MinimumRate) else Parity(item, tol) for item in items
    )


def worst_measure(constraint: Constraint, rate_sets: Iterable[Any]) -> float:
    """The constraint's gap, ratio or lowest rate, in the set of groups' rates where it is worst."""
    figures = [constraint.measure(rates.min(), rates.max()) for rates in rate_sets if len(rates)]
    return float((max if constraint.measure_name == "gap" else min)(figures, default=np.nan))


def compared_rates(constraints: Sequence[Constraint]) -> tuple[str, ...]:
    """The rates whose gaps matter: those under a parity, or else those under a floor."""
    parities = [constraint for constraint in constraints if isinstance(constraint, Parity)]
    return tuple(dict.fromkeys(rate for c in parities or constraints for rate in c.rates))


@dataclass(frozen=True)
class Band:
    """One rate in one stratum: smallest rate >= slope * largest rate - slack.

    A gap has slope 1, a ratio has slack 0, and a floor has slope 0. `blocks` are those where
    the rate is defined, and `terms` has their (a, b) of `RATES`.
    """

    constraint: Constraint
    rate: str
    blocks: np.ndarray
    terms: np.ndarray
    offset: float
    slope: float
    slack: float

    def rates(self, shares: np.ndarray) -> np.ndarray:
        """The rate of each of its blocks, for shares of shape (..., blocks, 2)."""
        return (shares[..., self.blocks, :] * self.terms).sum(axis=-1) + self.offset

    def rate_of(self, block: int, shares: np.ndarray) -> np.ndarray:
        """One of its blocks' rates, for that block's shares of shape (2, ...)."""
        negative, positive = self.terms[self.blocks.searchsorted(block)]
        return negative * shares[0] + positive * shares[1] + self.offset

    def excess(self, rates: np.ndarray) -> np.ndarray:
        """By how much `rates` miss the bound: zero or less where they meet it."""
        return self.slope * rates.max(axis=-1) - self.slack - rates.min(axis=-1)

    def loosened(self, amount: float) -> "Band":
        return replace(self, slack=self.slack + amount)


def rate_terms(rate: str, weight: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """Each block's (a, b) of `RATES`, the rate's c, and the blocks where it is defined."""
    terms = np.empty_like(weight)
    terms[:, 0], terms[:, 1], offset = RATES[rate](weight[:, 1] / weight.sum(axis=1))
    return terms, offset, ((terms == 0) | (weight > 0)).all(axis=1)

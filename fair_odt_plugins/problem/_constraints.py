"""Fairness constraints. Each says what it bounds, and turns itself into bands."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from ..inputs import check_choice, check_number
from ..support import listing
from ._bands import Band
from ._cells import Blocks
from ._rates import PARITIES, RATES, SELECTION_RATE, Rate

POOLING = "a rate over several groups at once"
REFERENCE = "a reference group"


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


class UnsupportedConstraintError(ValueError):
    """The method does not take this kind of constraint."""


class UndefinedRateWarning(UserWarning):
    """A group lacks the class that a rate needs, and is left out of that one constraint."""


class Constraint(ABC):
    """A bound on one figure, its `measure`, of some rates."""

    kind: ClassVar[str]

    @property
    @abstractmethod
    def rates(self) -> tuple[Rate, ...]: ...

    @property
    @abstractmethod
    def measure(self) -> str:
        """The name of the figure: "gap", "ratio", or any other for the smallest rate."""

    @property
    @abstractmethod
    def allowed(self) -> tuple[float, float]:
        """The least and the most that the figure may be."""

    @abstractmethod
    def with_bound(self, bound: float) -> Self: ...

    def tightened(self, margin: float) -> Self:
        """With its figure held `margin` further inside the bound, as far as that goes."""
        least, most = self.allowed
        return self.with_bound(
            min(1.0, least + margin) if most == np.inf else max(0.0, most - margin)
        )

    @property
    def needs(self) -> set[str]:
        """What a method must support to take it, beyond monotone rates of each group."""
        return {"a rate that is not monotone" for rate in self.rates if not rate.is_monotone}

    @property
    def is_symmetric(self) -> bool:
        """Whether swapping the two labels leaves the constraint as it is."""
        ways = (0, 1) if self.measure == "gap" else (0,)
        forms = {rate.form(opposite=way) for rate in self.rates for way in ways}
        return all(rate.form(swap=1) in forms for rate in self.rates)

    def sides(self, blocks: Blocks) -> list[list[np.ndarray]]:
        """For each stratum, the sets of blocks whose rates it reads."""
        return [list(members[:, None]) for members in blocks.by_stratum()]

    def describe_side(self, blocks: Blocks, side: np.ndarray) -> str:
        return blocks.describe(side[0])

    def bands(self, blocks: Blocks, weight: np.ndarray) -> Iterator[Band]:
        """A band for each rate and stratum, on the sides where the rate is defined."""
        least, most = self.allowed
        line = {"gap": (1, most), "ratio": (least, 0)}.get(self.measure, (0, -least))
        for rate in self.rates:
            for sides in self.sides(blocks):
                band = Band(self, rate, sides, weight, *line, range(0), range(0))
                defined = np.flatnonzero(rate.rows_behind(band.pool(weight)))
                if len(defined):
                    every = range(len(defined))
                    yield replace(band, sides=[sides[i] for i in defined], high=every, low=every)

    def figure(self, ends: Iterable[tuple[Any, Any]]) -> float:
        """The figure where it is worst, from each band's smallest and largest rate."""
        if self.measure == "gap":
            return float(max((high - low for low, high in ends), default=np.nan))
        if self.measure == "ratio":
            ratios = (low / high if high > 0 else np.inf if low > 0 else 1.0 for low, high in ends)
            return float(min(ratios, default=np.nan))
        return float(min((low for low, _ in ends), default=np.nan))


@dataclass(frozen=True)
class Parity(Constraint):
    """A bound on how far a rate may differ between groups.

    Parameters
    ----------
    name : str
        A constraint name, such as ``"demographic_parity"`` or ``"equalized_odds"``.
    tol : float, optional
        The most that the largest group rate may exceed the smallest.
    ratio : float, optional
        The least that the smallest rate over the largest may be. Give this or `tol`.
    by : name or position, optional
        One of several sensitive columns, whose values are then the groups that are compared.
    reference : group, optional
        Compare each group with this one alone. A gap is bounded in both directions; for a ratio,
        a group may be above the reference.

    Examples
    --------
    >>> print(Parity("demographic_parity", ratio=0.8))
    demographic_parity ratio >= 0.8
    """

    name: str
    tol: float | None = None
    ratio: float | None = field(default=None, kw_only=True)
    by: str | int | None = field(default=None, kw_only=True)
    reference: Any = field(default=None, kw_only=True)

    kind = "parity"

    def __post_init__(self) -> None:
        check_choice("The constraint name", self.name, PARITIES)
        if (self.tol is None) == (self.ratio is None):
            raise ValueError("Parity needs exactly one of tol and ratio.")
        check_number("ratio" if self.tol is None else "tol", self.bound, 0, 1)
        if not isinstance(self.by, str | Integral | None):
            raise ValueError(f"by must be one column; got {self.by!r}. Give a Parity for each.")

    @property
    def bound(self) -> Any:
        return self.ratio if self.tol is None else self.tol

    @property
    def rates(self) -> tuple[Rate, ...]:
        return PARITIES[self.name]

    @property
    def measure(self) -> str:
        return "ratio" if self.tol is None else "gap"

    @property
    def allowed(self) -> tuple[float, float]:
        return (self.bound, np.inf) if self.tol is None else (-np.inf, self.bound)

    def with_bound(self, bound: float) -> Self:
        return replace(self, ratio=bound) if self.tol is None else replace(self, tol=bound)

    @property
    def needs(self) -> set[str]:
        options = {POOLING: self.by, REFERENCE: self.reference}
        return super().needs | {need for need, given in options.items() if given is not None}

    def _column(self, blocks: Blocks) -> int | None:
        """The position of `by` among the sensitive columns."""
        columns = blocks.groups.columns
        if self.by is None:
            return None
        if self.by in columns:
            return columns.index(self.by)
        if self.by not in range(len(columns)):
            known = listing(columns) if any(columns) else "unnamed, so give a position"
            raise ValueError(
                f"by={self.by!r} is not one of the sensitive columns, which are {known}."
            )
        return int(self.by)

    def _group_of(self, blocks: Blocks, block: int) -> Any:
        group = blocks.group[block]
        if (column := self._column(blocks)) is None:
            return blocks.groups.labels[group]
        return blocks.groups.values[group][column]

    def sides(self, blocks: Blocks) -> list[list[np.ndarray]]:
        found = []
        for members in blocks.by_stratum(self._column(blocks)):
            pools: dict[Any, list[int]] = {}
            for block in members.tolist():
                pools.setdefault(self._group_of(blocks, block), []).append(block)
            if self.reference is not None:
                if self.reference not in pools:
                    raise ValueError(
                        f"reference={self.reference!r} is not among the groups"
                        f"{blocks.where(members[0])}: {listing(pools)}."
                    )
                pools = {self.reference: []} | pools
            found.append(list(map(np.array, pools.values())))
        return found

    def bands(self, blocks: Blocks, weight: np.ndarray) -> Iterator[Band]:
        for band in super().bands(blocks, weight):
            if self.reference is None:
                yield band
            elif len(band.sides) > 1 and self._group_of(blocks, band.blocks[0]) == self.reference:
                first, others = range(1), range(1, len(band.sides))
                yield replace(band, high=first, low=others)
                if self.tol is not None:
                    yield replace(band, high=others, low=first)

    def describe_side(self, blocks: Blocks, side: np.ndarray) -> str:
        return f"{self._group_of(blocks, side[0])!r}{blocks.where(side[0])}"

    def __str__(self) -> str:
        sign, by = ">=" if self.tol is None else "<=", f" by {self.by}" * (self.by is not None)
        to = f" to {self.reference!r}" * (self.reference is not None)
        return f"{self.name}{by} {self.measure}{to} {sign} {self.bound:g}"


@dataclass(frozen=True)
class MinimumRate(Constraint):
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

    kind = "minimum_rate"
    measure = "lowest rate"

    def __post_init__(self) -> None:
        check_choice("rate", self.rate, RATES)
        check_number("floor", self.floor, 0, 1)

    @property
    def rates(self) -> tuple[Rate, ...]:
        return (RATES[self.rate],)

    @property
    def allowed(self) -> tuple[float, float]:
        return self.floor, np.inf

    def with_bound(self, bound: float) -> Self:
        return replace(self, floor=bound)

    def __str__(self) -> str:
        return f"{self.rate} >= {self.floor:g} in every group"


@dataclass(frozen=True)
class Capacity(Constraint):
    """Bounds on the share of all people who are accepted, over all groups and strata.

    Parameters
    ----------
    at_most, at_least : float, optional
        Give either, or both. A rule without chance seldom hits one share exactly: leave it room.

    Examples
    --------
    >>> print(Capacity(at_most=0.2))
    share accepted <= 0.2
    """

    at_most: float | None = None
    at_least: float | None = None

    kind = "capacity_at_most"
    measure = "share accepted"

    def __post_init__(self) -> None:
        if self.at_most is None and self.at_least is None:
            raise ValueError("Capacity needs at_most, at_least or both.")
        check_number("at_most", 1 if self.at_most is None else self.at_most, 0, 1)
        check_number("at_least", self.allowed[0], 0, self.allowed[1])

    @property
    def rates(self) -> tuple[Rate, ...]:
        return (SELECTION_RATE,)

    @property
    def allowed(self) -> tuple[float, float]:
        return self.at_least or 0, 1 if self.at_most is None else self.at_most

    @property
    def needs(self) -> set[str]:
        return {POOLING}

    def with_bound(self, bound: float) -> Self:
        least, most = self.allowed
        if self.at_most is None:
            return replace(self, at_least=bound)
        return replace(self, at_most=bound, at_least=self.at_least and max(0, bound - most + least))

    def tightened(self, margin: float) -> Self:
        least, most = self.allowed
        margin = min(margin, 0.45 * (most - least))
        at_most = None if self.at_most is None else most - margin
        return replace(
            self, at_most=at_most, at_least=None if self.at_least is None else least + margin
        )

    def sides(self, blocks: Blocks) -> list[list[np.ndarray]]:
        return [[np.arange(len(blocks))]]

    def describe_side(self, blocks: Blocks, side: np.ndarray) -> str:
        return "everybody"

    def bands(self, blocks: Blocks, weight: np.ndarray) -> Iterator[Band]:
        for floor in super().bands(blocks, weight):
            if self.at_least is not None:
                yield floor
            if self.at_most is not None:
                yield replace(floor, slack=self.at_most - 1, opposite=True)

    def __str__(self) -> str:
        if self.at_most is None or self.at_least is None:
            sign, bound = (">=", self.at_least) if self.at_most is None else ("<=", self.at_most)
            return f"share accepted {sign} {bound:g}"
        return f"share accepted from {self.at_least:g} to {self.at_most:g}"


CONSTRAINTS: dict[str, Any] = {kind.kind: kind for kind in (Parity, MinimumRate, Capacity)}
Constraints = str | Constraint | Sequence[str | Constraint]


def resolve(constraints: Constraints, tol: float | None) -> tuple[Constraint, ...]:
    """The `constraints=` and `tol=` parameters as constraint objects."""
    tol = 0.0 if tol is None else tol
    check_number("tol", tol, 0, 1)
    items: Any = constraints if isinstance(constraints, list | tuple) else [constraints]
    if not items:
        raise ValueError("constraints is empty. Give at least one.")
    return tuple(item if isinstance(item, Constraint) else Parity(item, tol) for item in items)


def check_supported(
    method: str, constraints: Iterable[Constraint], supported: Collection[str] = ()
) -> None:
    """Refuse a constraint that `needs` more than a method declares."""
    for constraint in constraints:
        if lacking := sorted(constraint.needs - set(supported)):
            raise UnsupportedConstraintError(
                f"{method} cannot take {constraint}: it does not support {lacking[0]}."
            )


def needs_groups(constraints: Iterable[Constraint]) -> bool:
    return not all(isinstance(constraint, Capacity) for constraint in constraints)


def rates_of(constraints: Iterable[Constraint]) -> list[Rate]:
    return list(dict.fromkeys(rate for constraint in constraints for rate in constraint.rates))


def as_gaps(constraints: Sequence[Constraint]) -> list[Parity]:
    """The gaps that matter: those under a parity, or else those of the bounded rates."""
    parities = [replace(c, tol=0, ratio=None) for c in constraints if isinstance(c, Parity)]
    rates = [(rate,) for rate in rates_of(constraints)]
    return parities or [Parity(name, 0) for name in PARITIES if PARITIES[name] in rates]

"""Floors and ceilings."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..inputs import check_choice, check_flag, check_number
from ._constraint import Constraint
from ._rates import RATES, SELECTION_RATE, Rate, check_own_rate

# Tightening a window from both ends leaves at least a tenth of it.
_MOST_OF_A_WINDOW = 0.45


@dataclass(frozen=True)
class _OnOneRate(Constraint):
    rate: str | Rate

    def __post_init__(self) -> None:
        if isinstance(self.rate, Rate):
            check_own_rate(self.rate)
        else:
            check_choice("rate", self.rate, RATES)
        check_flag("overall", self.overall)

    @property
    def rates(self) -> tuple[Rate, ...]:
        return (self.rate if isinstance(self.rate, Rate) else RATES[self.rate],)


@dataclass(frozen=True)
class MinimumRate(_OnOneRate):
    """A floor on a rate in every group, so that parity is not reached by levelling down.

    Parameters
    ----------
    rate : str or Rate
        ``"selection_rate"``, ``"true_positive_rate"``, ``"precision"`` and so on, or a rate of your
        own. A group in which nobody is accepted has no precision, and so breaks no floor on it.
    floor : float
        The least that the rate may be.
    overall : bool, default=False
        Whether the floor is for everybody together, and not for each group.

    See Also
    --------
    Parity : A bound on how far a rate may differ between groups.
    Capacity : Bounds on the share of all people who are accepted.

    References
    ----------
    Mittelstadt, Wachter and Russell, "The Unfairness of Fair Machine Learning: Levelling down and
    strict egalitarianism by default", 2023.

    Examples
    --------
    >>> print(MinimumRate("true_positive_rate", 0.7))
    true_positive_rate >= 0.7 in every group
    >>> print(MinimumRate("precision", 0.8, overall=True))
    precision >= 0.8 overall
    """

    floor: float
    overall: bool = field(default=False, kw_only=True)

    kind = "minimum_rate"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("floor", self.floor, 0, 1)

    @property
    def allowed(self) -> tuple[float, float]:
        return self.floor, np.inf

    def with_bound(self, bound: float) -> Self:
        return replace(self, floor=bound)


@dataclass(frozen=True)
class MaximumRate(_OnOneRate):
    """A ceiling on a rate in every group.

    Parameters
    ----------
    rate : str or Rate
        ``"false_positive_rate"``, ``"error_rate"`` and so on, or a rate of your own.
    ceiling : float
        The most that the rate may be.
    overall : bool, default=False
        Whether the ceiling is for everybody together, and not for each group.

    See Also
    --------
    MinimumRate : A floor on a rate.

    Examples
    --------
    >>> print(MaximumRate("false_positive_rate", 0.1))
    false_positive_rate <= 0.1 in every group
    """

    ceiling: float
    overall: bool = field(default=False, kw_only=True)

    kind = "maximum_rate"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("ceiling", self.ceiling, 0, 1)

    @property
    def allowed(self) -> tuple[float, float]:
        return 0, self.ceiling

    @property
    def _has_ceiling(self) -> bool:
        return True

    def with_bound(self, bound: float) -> Self:
        return replace(self, ceiling=bound)


@dataclass(frozen=True)
class Capacity(Constraint):
    """Bounds on the share of all people who are accepted, over all groups and strata.

    Give either bound, or both. A deterministic rule seldom hits one share exactly: leave it room.

    Parameters
    ----------
    at_most : float, default=None
        The greatest share that may be accepted.
    at_least : float, default=None
        The least share that must be accepted.

    See Also
    --------
    MinimumRate : A floor on a rate in every group.
    Parity : A bound on how far a rate may differ between groups.

    Examples
    --------
    >>> print(Capacity(at_most=0.2))
    share accepted <= 0.2
    """

    at_most: float | None = None
    at_least: float | None = None

    kind = "capacity_at_most"
    overall = True
    rates = (SELECTION_RATE,)
    measure = "share accepted"
    column = SELECTION_RATE.name

    def __post_init__(self) -> None:
        if self.at_most is None and self.at_least is None:
            raise ValueError("Capacity needs at_most, at_least or both.")
        check_number("at_most", self.allowed[1], 0, 1)
        check_number("at_least", self.allowed[0], 0, self.allowed[1])

    @property
    def allowed(self) -> tuple[float, float]:
        return self.at_least or 0, 1 if self.at_most is None else self.at_most

    @property
    def limit(self) -> float:
        return self.allowed[0] if self.at_most is None else self.at_most

    def score(self, value: float) -> float:
        return 0 - self.shortfall(value)

    def with_bound(self, bound: float) -> Self:
        if self.at_most is None:
            return replace(self, at_least=bound)
        if not self.at_least:
            return replace(self, at_most=bound)
        return replace(self, at_most=bound, at_least=max(0, bound - self.at_most + self.at_least))

    def tightened(self, margin: float) -> Self:
        least, most = self.allowed
        margin = min(margin, _MOST_OF_A_WINDOW * (most - least))
        return replace(
            self,
            at_most=None if self.at_most is None else most - margin,
            at_least=None if self.at_least is None else least + margin,
        )

    def __str__(self) -> str:
        return f"share accepted {self._inequality}"

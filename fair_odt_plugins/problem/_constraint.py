"""The base of all constraints. A constraint is the only owner of its meaning."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import ClassVar, Self

import numpy as np

from ..support import Label, listing
from ._bands import Band
from ._cells import Blocks
from ._confusion import Confusion
from ._errors import UnsupportedConstraintError
from ._rates import SELECTION_RATE, Rate, Vocabulary

CONSTRAINT_KINDS: dict[str, type["Constraint"]] = {}


class Need(Enum):
    """What a method must support, beyond bounds on the share of each group that is accepted."""

    POOLING = "a rate over several groups at once"
    REFERENCE = "a reference group"
    CEILING = "a ceiling on a rate"
    NON_MONOTONE = "a rate that is not monotone"
    LEVEL_SEARCH = "a comparison of a rate that is not linear, such as precision"


class Constraint(ABC):
    """The base class for a constraint of your own: a floor or a ceiling on some rates.

    Make the subclass a frozen dataclass, and give it `rates` and `allowed`. Every method can then
    fit it, and it is scored, monitored and reported like the built-in ones. With a `kind` it can be
    stored too, and with `with_bound` it can be tightened, as ``confidence=`` needs.

    A subclass that is not such a bound must override all of `bands`, `value` and `interval`.

    Attributes
    ----------
    kind : str
        Its name in a rule file. A file loads only as a class that the program has imported.
    overall : bool
        Whether the bound is on everybody together. By default it is on each group.

    See Also
    --------
    Parity : A bound on how far a rate may differ between groups.
    MinimumRate : A floor on a rate.
    Capacity : Bounds on the share of all people who are accepted.
    Rate : What a constraint bounds.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class MostBadLoans(Constraint):
    ...     ceiling: float
    ...
    ...     kind = "most_bad_loans"
    ...     rates = (Rate("default_rate", ["fp"], ["fp", "tp"]),)
    ...
    ...     @property
    ...     def allowed(self):
    ...         return 0, self.ceiling
    >>> print(MostBadLoans(0.1))
    default_rate <= 0.1 in every group
    """

    kind: ClassVar[str]
    overall: bool = False
    reference: Label | None = None

    def __init_subclass__(cls) -> None:
        together = {"bands", "value", "interval"}
        if (own := together & vars(cls).keys()) and own != together:
            raise TypeError(
                f"{cls.__name__} overrides {listing(sorted(own))} but not "
                f"{listing(sorted(together - own))}, so its fit, its figure and its verdict could "
                "disagree. Override all three, or give only rates and allowed."
            )
        if "kind" in vars(cls):
            owner = CONSTRAINT_KINDS.get(cls.kind, cls)
            if owner.__qualname__ != cls.__qualname__:
                raise TypeError(f"The kind {cls.kind!r} belongs to {owner.__qualname__}.")
            CONSTRAINT_KINDS[cls.kind] = cls

    # What it bounds.

    @property
    @abstractmethod
    def rates(self) -> tuple[Rate, ...]:
        """The rates that it bounds."""

    @property
    @abstractmethod
    def allowed(self) -> tuple[float, float]:
        """The least and the most that its value may be. Only an overall rate can have both."""

    def with_bound(self, bound: float) -> Self:
        """The same constraint with another limit.

        Parameters
        ----------
        bound : float
            The new limit.

        Returns
        -------
        Constraint
        """
        raise UnsupportedConstraintError(
            f"{self} cannot be tightened or loosened, because {type(self).__name__} does not "
            "define with_bound."
        )

    def check(self) -> None:
        """Refuse a subclass whose rates and bounds have no meaning here."""
        name = type(self).__name__
        if not self.rates or not all(isinstance(rate, Rate) for rate in self.rates):
            raise TypeError(f"{name}.rates must be a tuple of Rate objects; got {self.rates!r}.")
        least, most = self.allowed
        if not least <= most:
            raise ValueError(f"{name}.allowed must be (least, most); got {self.allowed!r}.")
        if self._is_two_sided and not (self.overall and len(self.rates) == 1):
            raise UnsupportedConstraintError(
                f"{name} has a floor and a ceiling, which only one overall rate can have. Give a "
                "constraint for each."
            )

    @property
    def _has_ceiling(self) -> bool:
        return self.allowed[1] < 1

    @property
    def _is_two_sided(self) -> bool:
        return self._has_ceiling and self.allowed[0] > 0

    @property
    def greater_is_better(self) -> bool:
        """Whether a greater value is further inside the limit."""
        return not self._has_ceiling

    @property
    def limit(self) -> float:
        """The floor, or else the ceiling."""
        least, most = self.allowed
        return least if self.greater_is_better else most

    # Its scope, and what it asks of a method.

    @property
    def compares_groups(self) -> bool:
        return False

    @property
    def needs(self) -> set[Need]:
        needed = {
            Need.NON_MONOTONE: not all(rate.is_monotone for rate in self.rates),
            Need.POOLING: self.overall,
            Need.CEILING: self._has_ceiling and not self.compares_groups,
        }
        return {need for need in needed if needed[need]}

    @property
    def needs_labels(self) -> bool:
        return any(rate.needs_labels for rate in self.rates)

    @property
    def outcomes_needed(self) -> np.ndarray:
        return np.any([rate.outcomes_needed for rate in self.rates], axis=0)

    @property
    def is_symmetric(self) -> bool:
        """Whether swapping the two classes leaves the constraint as it is."""
        own = {rate.signature() for rate in self.rates}
        return all(rate.signature(swap_labels=True) in own for rate in self.rates)

    @property
    def has_slack(self) -> bool:
        """Whether a sample could ever show that it holds."""
        least, most = self.allowed
        return most not in (0, least)

    @property
    def share_accepted(self) -> tuple[float, float] | None:
        """The least and the most of all people that may be accepted, if it bounds that."""
        return self.allowed if self.overall and self.rates == (SELECTION_RATE,) else None

    def subgroups(self, blocks: Blocks) -> list[list[np.ndarray]]:
        """For each stratum, the sets of blocks whose rates it reads."""
        if self.overall:
            return [[np.arange(len(blocks))]]
        return [list(members[:, None]) for members in blocks.by_stratum()]

    def describe_subgroup(self, blocks: Blocks, subgroup: np.ndarray) -> str:
        return "everybody" if self.overall else blocks.describe(subgroup[0])

    def on_plain_groups(self) -> Self:
        """The same bound, without any reference to the names of columns or groups."""
        return self

    def for_each_class(self, blocks: Blocks) -> list["Constraint"]:
        """One constraint for each group that it compares with a reference, or else itself."""
        return [self]

    # Its linear form, its value and its interval.

    def defined_subgroups(
        self, blocks: Blocks, weight: np.ndarray
    ) -> Iterator[tuple[Rate, list[np.ndarray]]]:
        """For each rate and stratum, the subgroups with people who could be in its denominator."""
        for rate in self.rates:
            for subgroups in self.subgroups(blocks):
                starts = np.cumsum([0, *map(len, subgroups[:-1])])
                pooled = np.add.reduceat(weight[np.concatenate(subgroups)], starts)
                if defined := [subgroups[i] for i in np.flatnonzero(rate.rows_behind(pooled))]:
                    yield rate, defined

    def bands(self, blocks: Blocks, weight: np.ndarray) -> Iterator[Band]:
        """Its linear form, for solvers.

        Parameters
        ----------
        blocks : Blocks
            The groups within their strata.
        weight : ndarray of shape (blocks, 2)
            The weight of each block's negatives and positives.

        Returns
        -------
        iterator of Band
            An inequality for each rate and stratum.
        """
        least, most = self.allowed
        for rate, subgroups in self.defined_subgroups(blocks, weight):
            every = range(len(subgroups))
            if self._is_two_sided or not self._has_ceiling:
                floor = max(least, 0)
                band = Band(rate, subgroups, weight, 0, -floor, every, every, level=floor)
                yield band.under(blocks.overlap)
            if self._has_ceiling:
                band = Band(rate, subgroups, weight, 0, most - 1, every, every, True, most)
                yield band.under(blocks.overlap)

    def value(self, blocks: Blocks, counts: np.ndarray) -> float:
        """The figure that it bounds, where that is worst.

        Parameters
        ----------
        blocks : Blocks
            The groups within their strata.
        counts : ndarray of shape (blocks, 2, 2)
            Each block's confusion matrix.

        Returns
        -------
        float
            Groups whose rate is undefined are left out. If all are, it is NaN.
        """
        bands = self.bands(blocks, counts.sum(axis=2))
        return self.worst(value for band in bands for value in band.at_worst().values(counts))

    def interval(
        self, blocks: Blocks, confusion: Confusion, tail: float, n_constraints: int = 1
    ) -> tuple[float, float]:
        """The ends of a confidence interval for its value in the population.

        The worst of many noisy figures looks worse than it is. So the end that says "at least this
        bad" shares its risk among all the groups. The other end needs only the truly worst group to
        be covered. A group that has no rows behind a rate could have any rate.

        Parameters
        ----------
        blocks : Blocks
            The groups within their strata.
        confusion : Confusion
            Each block's confusion matrix, and the squares of its weights.
        tail : float
            The chance that each end may be wrong.
        n_constraints : int, default=1
            How many constraints share the risk of a false "at least this bad".

        Returns
        -------
        low, high : float
        """
        every_subgroup = list(self.defined_subgroups(blocks, np.ones((len(blocks), 2))))
        n_claims = sum(len(subgroups) for _, subgroups in every_subgroup) * (
            2 if self._is_two_sided else 1
        )
        shared_tail = tail / n_constraints / n_claims
        low_tail = shared_tail if self._has_ceiling else tail
        high_tail = shared_tail if self._is_two_sided or not self._has_ceiling else tail
        lows: list[float] = []
        highs: list[float] = []
        for band in self.bands(blocks, np.ones((len(blocks), 2))):
            shares = band.bounds(confusion)
            lows.extend(shares.low(low_tail))
            highs.extend(shares.high(high_tail))
        return self.worst(lows), self.worst(highs)

    def worst(self, values: Iterable[float]) -> float:
        pick = min if self.greater_is_better else max
        return float(pick((value for value in values if not np.isnan(value)), default=np.nan))

    def shortfall(self, value: float) -> float:
        """How far a value is outside the bound. An undefined one breaks nothing."""
        least, most = self.allowed
        return float(np.fmax.reduce([least - value, value - most, 0])) if np.isfinite(value) else 0

    def score(self, value: float) -> float:
        """The value, or minus it, so that greater is better. Two limits ask only to be inside."""
        if self._is_two_sided:
            return 0 - self.shortfall(value)
        return value if self.greater_is_better else 0 - value

    # Moving its limit.

    def tightened(self, margin: float) -> Self:
        """With its limit moved inward by `margin`, as far as that goes."""
        if self._is_two_sided:
            raise UnsupportedConstraintError(f"{self} has two limits, and cannot be tightened.")
        moved = self.limit + margin if self.greater_is_better else self.limit - margin
        return self.with_bound(float(np.clip(moved, 0, 1)))

    def with_margin(
        self, n_errors: float, blocks: Blocks, weight: np.ndarray, share_accepted: float
    ) -> list[Self]:
        """Moved inward by so many standard errors, for cells of this weight."""
        rows = [band.rows_behind(share_accepted).min() for band in self.bands(blocks, weight)]
        variance = max(end * (1 - end) if 0 < end < 1 else 0 for end in self.allowed)
        margin = n_errors * np.sqrt(variance / min(rows, default=np.inf))
        return [self.tightened(round(float(margin), 4))]

    @property
    def usual_bounds(self) -> tuple[float, ...]:
        """The limits that a trade-off curve tries."""
        return (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)

    # Its words.

    @property
    def measure(self) -> str:
        """The name of its value, such as "gap" or "lowest rate"."""
        if self.overall:
            return "overall rate"
        return "lowest rate" if self.greater_is_better else "highest rate"

    @property
    def column(self) -> str:
        """The name of its value in a table."""
        return self.measure.replace(" ", "_")

    @property
    def scope(self) -> str:
        """What follows the name of its value, to say whom it is about."""
        return ""

    @property
    def protected_class(self) -> str:
        """Whom it is about, as the name of a row."""
        return "everybody" if self.overall else "each group"

    @property
    def unit(self) -> str:
        """What follows its value, once that is multiplied by 100."""
        return "%"

    @property
    def limit_words(self) -> str:
        least, most = (f"{100 * end:g}{self.unit}" for end in self.allowed)
        if self._is_two_sided:
            return f"from {least} to {most}"
        return f"at least {least}" if self.greater_is_better else f"at most {most}"

    def describe(self, words: Vocabulary) -> str:
        """The constraint as a clause for a reader who does not code.

        Parameters
        ----------
        words : Vocabulary
            The reader's words for the decisions and the outcomes.

        Returns
        -------
        str
        """
        where = "overall" if self.overall else "in each group"
        clauses = (f"{rate.describe(words)} is {self.limit_words} {where}" for rate in self.rates)
        return "; and ".join(clauses)

    def __str__(self) -> str:
        where = "overall" if self.overall else "in every group"
        return f"{' and '.join(map(str, self.rates))} {self._inequality} {where}"

    @property
    def _inequality(self) -> str:
        least, most = self.allowed
        if self._is_two_sided:
            return f"from {least:g} to {most:g}"
        return f">= {least:g}" if self.greater_is_better else f"<= {most:g}"

    # Its stored form.

    def to_document(self) -> dict[str, object]:
        """Its kind as the key of its first field, and then the fields that are not defaults."""
        if "kind" not in vars(type(self)) or not is_dataclass(self):
            raise TypeError(
                f"{self} cannot be stored. Make {type(self).__name__} a dataclass, and give it a "
                "kind of its own."
            )
        first, *others = fields(self) or [None]
        entry = {self.kind: first and getattr(self, first.name)}
        for field in others:
            if field is not None and getattr(self, field.name) != field.default:
                entry[field.name] = getattr(self, field.name)
        return entry

    @staticmethod
    def from_document(entry: Mapping[str, object]) -> "Constraint":
        kinds = entry.keys() & CONSTRAINT_KINDS.keys()
        if len(kinds) != 1:
            raise ValueError(
                f"Its constraint, with {listing(entry)}, is none of {listing(CONSTRAINT_KINDS)}. "
                "Import the package that defines it first."
            )
        (kind,) = kinds
        cls = CONSTRAINT_KINDS[kind]
        assert is_dataclass(cls)
        first = {field.name: entry[kind] for field in fields(cls)[:1]}
        constraint = cls(**first, **{key: entry[key] for key in entry if key != kind})
        assert isinstance(constraint, Constraint)
        return constraint

"""Bounds on how far a rate may differ between groups."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Self

import numpy as np

from ..inputs import check_choice, check_number
from ..support import ColumnKey, Label, listing
from ._bands import Band
from ._binomial import RateBounds, lowest_ratio, surest_gap, surest_ratio, widest_gap
from ._cells import Blocks
from ._confusion import Confusion
from ._constraint import Constraint, Need
from ._rates import PARITIES, Rate, Vocabulary, check_own_rate

# A margin leaves at least this share of a bound's tolerance: exact parity is slow, and useless.
_LEAST_ROOM = 0.15

_USUAL_GAPS = (0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3)
_USUAL_RATIOS = (0.99, 0.95, 0.9, 0.85, 0.8, 0.75, 0.7, 0.6, 0.5, 0.3)


@dataclass(frozen=True)
class Parity(Constraint):
    """A bound on how far a rate may differ between groups.

    With `tol`, it asks that max(rates) − min(rates) ≤ tol. With `ratio`, it asks that
    min(rates) / max(rates) ≥ ratio.

    Parameters
    ----------
    name : str or Rate
        A constraint name, such as ``"demographic_parity"``, ``"equalized_odds"`` or
        ``"predictive_parity"``, or a rate of your own.
    tol : float, default=None
        The most that the largest group rate may exceed the smallest.
    ratio : float, default=None
        The least that the smallest rate over the largest may be. Give this or `tol`.
    by : str or int, default=None
        One of several sensitive columns, whose values are then the groups that are compared.
    reference : group, default=None
        Compare each group with this one alone. A gap is bounded in both directions; for a ratio,
        a group may be above the reference.

    See Also
    --------
    MinimumRate : A floor on a rate.
    Capacity : Bounds on the share of all people who are accepted.
    fair_odt_plugins.metrics.parity_gap : A constraint's value on some decisions.

    References
    ----------
    Hardt, Price and Srebro, "Equality of Opportunity in Supervised Learning", 2016.

    Examples
    --------
    >>> print(Parity("demographic_parity", ratio=0.8))
    demographic_parity ratio >= 0.8
    """

    name: str | Rate
    tol: float | None = None
    ratio: float | None = field(default=None, kw_only=True)
    by: ColumnKey | None = field(default=None, kw_only=True)
    reference: Label | None = field(default=None, kw_only=True)

    kind = "parity"
    compares_groups = True

    def __post_init__(self) -> None:
        if isinstance(self.name, Rate):
            check_own_rate(self.name)
        elif type(self.name).__module__.startswith("fairlearn."):
            raise ValueError(
                f"constraints takes no Fairlearn {type(self.name).__name__}. Give a name and a "
                'bound, as in constraints="demographic_parity", tol=0.02, or a Parity with ratio=.'
            )
        else:
            check_choice("The constraint name", self.name, PARITIES)
        if (self.tol is None) == (self.ratio is None):
            raise ValueError("Parity needs exactly one of tol and ratio.")
        check_number("ratio" if self._is_ratio else "tol", self.limit, 0, 1)
        if not isinstance(self.reference, Hashable):
            raise ValueError(
                f"reference must be one group; got {self.reference!r}. For several columns, give "
                "a tuple in their order, or a Parity for each with by=."
            )
        if not isinstance(self.by, str | Integral | None):
            raise ValueError(f"by must be one column; got {self.by!r}. Give a Parity for each.")

    @property
    def _is_ratio(self) -> bool:
        return self.tol is None

    @property
    def greater_is_better(self) -> bool:
        return self._is_ratio

    @property
    def limit(self) -> float:
        limit = self.ratio if self._is_ratio else self.tol
        assert limit is not None
        return limit

    @property
    def rates(self) -> tuple[Rate, ...]:
        return (self.name,) if isinstance(self.name, Rate) else PARITIES[self.name]

    @property
    def allowed(self) -> tuple[float, float]:
        return (self.limit, np.inf) if self._is_ratio else (-np.inf, self.limit)

    def with_bound(self, bound: float) -> Self:
        return replace(self, ratio=bound) if self._is_ratio else replace(self, tol=bound)

    @property
    def needs(self) -> set[Need]:
        needed = {
            Need.POOLING: self.by is not None,
            Need.REFERENCE: self.reference is not None,
            Need.LEVEL_SEARCH: not all(rate.is_linear for rate in self.rates),
        }
        return super().needs | {need for need in needed if needed[need]}

    @property
    def is_symmetric(self) -> bool:
        if self._is_ratio:
            return super().is_symmetric
        # A gap in a rate is also a gap in one minus that rate.
        own = {rate.signature(opposite=way) for rate in self.rates for way in (False, True)}
        return all(rate.signature(swap_labels=True) in own for rate in self.rates)

    @property
    def has_slack(self) -> bool:
        return self.limit != (1 if self._is_ratio else 0)

    def on_plain_groups(self) -> Self:
        return replace(self, by=None, reference=None)

    def for_each_class(self, blocks: Blocks) -> list[Constraint]:
        if self.reference is None:
            return [self]
        others = (subgroup for subgroups in self.subgroups(blocks) for subgroup in subgroups[1:])
        groups = dict.fromkeys(self._group_of(blocks, subgroup[0]) for subgroup in others)
        return [_OneClass(**vars(self), group=group) for group in groups]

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

    def _group_of(self, blocks: Blocks, block: int) -> Label:
        group = blocks.group[block]
        column = self._column(blocks)
        return (
            blocks.groups.labels[group] if column is None else blocks.groups.values[group][column]
        )

    def subgroups(self, blocks: Blocks) -> list[list[np.ndarray]]:
        by_stratum = []
        for members in blocks.by_stratum(self._column(blocks)):
            pools: dict[Label, list[int]] = {}
            for block in members.tolist():
                pools.setdefault(self._group_of(blocks, block), []).append(block)
            if self.reference is not None:
                if self.reference not in pools:
                    raise ValueError(
                        f"reference={self.reference!r} is not among the groups"
                        f"{blocks.where(members[0])}: {listing(pools)}."
                    )
                pools = {self.reference: pools.pop(self.reference), **pools}
            by_stratum.append([np.array(pool) for pool in pools.values()])
        return by_stratum

    def describe_subgroup(self, blocks: Blocks, subgroup: np.ndarray) -> str:
        return blocks.describe(subgroup[0], self._column(blocks))

    def name_of_subgroup(self, blocks: Blocks, subgroup: np.ndarray) -> str:
        """Its name in a page."""
        return blocks.describe(subgroup[0], self._column(blocks), str)

    def bands(self, blocks: Blocks, weight: np.ndarray) -> Iterator[Band]:
        slope, slack = (self.limit, 0.0) if self._is_ratio else (1.0, self.limit)
        for rate, subgroups in self.defined_subgroups(blocks, weight):
            every = range(len(subgroups))
            if self.reference is None:
                ways = [(every, every)]
            elif len(subgroups) > 1 and self._group_of(blocks, subgroups[0][0]) == self.reference:
                ways = [(every[:1], every[1:])]
                if not self._is_ratio:
                    ways.append((every[1:], every[:1]))
            else:
                continue
            for high, low in ways:
                yield Band(rate, subgroups, weight, slope, slack, high, low).under(blocks.overlap)

    def value(self, blocks: Blocks, counts: np.ndarray) -> float:
        bands = (band.at_worst() for band in self.bands(blocks, counts.sum(axis=2)))
        return self.worst(self._compare(*band.extremes(band.values(counts))) for band in bands)

    def _compare(self, low: float, high: float) -> float:
        if not self._is_ratio:
            return high - low
        if high == 0 and not np.isnan(low):
            return np.inf if low > 0 else 1.0
        return low / high

    def interval(
        self, blocks: Blocks, confusion: Confusion, tail: float, n_constraints: int = 1
    ) -> tuple[float, float]:
        # A bootstrap of the widest gap never reaches a true gap of zero, so each pair of groups
        # gets an interval of its own, and the pairs share the risk as the base class's groups do.
        bands = self.bands(blocks, np.ones((len(blocks), 2)))
        compared = [band for band in bands if len(band.subgroups) > 1]
        if not compared:
            return 0.0, 1.0
        shared_tail = tail / n_constraints / sum(len(band.pairs) for band in compared)
        ends = [self._ends(band, band.bounds(confusion), tail, shared_tail) for band in compared]
        return self.worst(low for low, _ in ends), self.worst(high for _, high in ends)

    def _ends(
        self, band: Band, shares: RateBounds, tail: float, shared_tail: float
    ) -> tuple[float, float]:
        if not self._is_ratio:
            least = max(0, surest_gap(shares, band.pairs, shared_tail))
            return least, widest_gap(shares, band.pairs, tail)
        ceiling = 1 if self.reference is None else np.inf
        most = min(surest_ratio(shares, band.pairs, shared_tail), ceiling)
        return min(lowest_ratio(shares, band.pairs, tail), most), most

    def with_margin(
        self, n_errors: float, blocks: Blocks, weight: np.ndarray, share_accepted: float
    ) -> list[Self]:
        if len(self.rates) > 1:
            # Each rate has its own number of rows behind it, and so gets its own margin.
            parts = [replace(self, name=f"{rate.name}_parity") for rate in self.rates]
            return [part.with_margin(n_errors, blocks, weight, share_accepted)[0] for part in parts]
        (rate,) = self.rates
        # The variance of a difference is p(1 − p)(1/n₁ + 1/n₂), most for the two smallest groups.
        inverse_rows = 0.0
        for band in self.bands(blocks, weight):
            smallest = np.sort(band.rows_behind(share_accepted))[:2]
            inverse_rows = max(inverse_rows, (1 / smallest).sum())
        level = 0.5 if rate.needs_labels else share_accepted
        margin = n_errors * np.sqrt(level * (1 - level) * inverse_rows)
        tolerance = self.limit
        if self._is_ratio:
            margin /= level
            tolerance = 1 - self.limit
        return [self.tightened(round(float(min(margin, (1 - _LEAST_ROOM) * tolerance)), 4))]

    @property
    def usual_bounds(self) -> tuple[float, ...]:
        return _USUAL_RATIOS if self._is_ratio else _USUAL_GAPS

    @property
    def measure(self) -> str:
        return "ratio" if self._is_ratio else "gap"

    @property
    def unit(self) -> str:
        return "%" if self._is_ratio else " points"

    @property
    def _by(self) -> str:
        return "" if self.by is None else f" by {self.by}"

    @property
    def scope(self) -> str:
        return self._by if self.reference is None else f"{self._by} to {self.reference}"

    @property
    def protected_class(self) -> str:
        return f"groups{self.scope}"

    def describe(self, words: Vocabulary) -> str:
        others = "the highest group's" if self._is_ratio else "every other's"
        if self.reference is not None:
            others = f"that for {self.reference}"
        bound = f"within {100 * self.limit:g} percentage points"
        if self._is_ratio:
            bound = self.limit_words
        return "; and ".join(
            f"{rate.describe(words)} in each group{self._by} is {bound} of {others}"
            for rate in self.rates
        )

    def __str__(self) -> str:
        to = "" if self.reference is None else f" to {self.reference!r}"
        return f"{self.name}{self._by} {self.measure}{to} {self._inequality}"


@dataclass(frozen=True)
class _OneClass(Parity):
    """A parity between its reference and just one other `group`."""

    group: Label | None = field(default=None, kw_only=True)

    def subgroups(self, blocks: Blocks) -> list[list[np.ndarray]]:
        wanted = self.reference, self.group
        return [
            [subgroup for subgroup in subgroups if self._group_of(blocks, subgroup[0]) in wanted]
            for subgroups in super().subgroups(blocks)
        ]

    @property
    def protected_class(self) -> str:
        column = "" if self.by is None else f"{self.by}: "
        return f"{column}{self.group} against {self.reference}"


def parities_behind(constraints: tuple[Constraint, ...]) -> list[Parity]:
    """The comparisons that matter: those that are bounded, or else those of the bounded rates."""
    if bounded := [each for each in constraints if isinstance(each, Parity)]:
        return bounded
    rates = dict.fromkeys(rate for each in constraints for rate in each.rates)
    return [Parity(rate, 0) for rate in rates]

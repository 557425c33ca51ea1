"""How far apart the groups are, and how much one rule narrows that against another."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from ._bands import Band
from ._cells import Blocks, Rows, share
from ._confusion import Confusion
from ._constraint import Constraint
from ._parity import Parity, parities_behind
from ._rates import Rate

# A bound may rest on any pair of groups, but only the widest few can give the best one.
_PAIRS_TRIED = 3

# Groups are compared by the ends of their 95% intervals, to find the two that are furthest apart.
_TAIL = 0.025

# A rate's gradient is a finite difference over this share of its subgroup's weight.
_STEP = 1e-7


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __neg__(self) -> "Estimate":
        return Estimate(0 - self.value, 0 - self.high, 0 - self.low)


class Paired(NamedTuple):
    """Two rules' decisions on the same people.

    `products` has, for each two counts of the flattened `before` and `after`, the sum over people
    of what the person adds to the one times what they add to the other.
    """

    before: Confusion
    after: Confusion
    products: sparse.csr_array

    @classmethod
    def of(cls, rows: Rows, before: np.ndarray, after: np.ndarray) -> Self:
        """From each given row's probability of the positive decision, under each rule."""
        before = rows.kept(before)
        after = rows.kept(after)
        n_counts = 4 * len(rows.blocks)
        n_rows = len(rows.block)
        added = np.column_stack([1 - before, before, 1 - after, after])
        if rows.weight is not None:
            added *= rows.weight[:, None]
        count = 2 * rows.cell[:, None] + [0, 1, n_counts, n_counts + 1]
        by_person = sparse.csr_array(
            (added.ravel(), count.ravel(), 4 * np.arange(n_rows + 1)), shape=(n_rows, 2 * n_counts)
        )
        if (person := rows.whole_person) is not None:
            members = sparse.csr_array((np.ones(n_rows), (person, np.arange(n_rows))))
            by_person = members @ by_person
        products = sparse.csr_array(by_person.T @ by_person)
        return cls(Confusion.of(rows, before), Confusion.of(rows, after), products)


class Subgroup(NamedTuple):
    """A group's `name`, and whether each of its `cells`, of shape (blocks, 2), is behind `rate`."""

    name: str
    cells: np.ndarray
    rate: Rate


class _Linearized(NamedTuple):
    """Each pair's disparity under one rule, and its gradient in the rates of all the subgroups."""

    sizes: np.ndarray
    gradient: sparse.csr_array


@dataclass(frozen=True)
class Disparity:
    """The worst figure of some `parities`, which are all gaps or all ratios.

    Its *size* is the gap, or one minus the ratio. That is 0 at parity, and never less.
    """

    parities: tuple[Parity, ...]
    blocks: Blocks

    @classmethod
    def behind(cls, constraints: Iterable[Constraint], blocks: Blocks) -> Self | None:
        """That of the first parity and all like it, or else the gap in the bounded rates.

        It is None if there are no two groups to compare.
        """
        parities = parities_behind(tuple(constraints))
        first = parities[0]
        alike = tuple(each for each in parities if each.measure == first.measure)
        disparity = cls(alike, blocks)
        return disparity if disparity.bands else None

    @cached_property
    def _bands_by_parity(self) -> list[tuple[Parity, Band]]:
        every_cell = np.ones((len(self.blocks), 2))
        return [
            (parity, band)
            for parity in self.parities
            for band in parity.bands(self.blocks, every_cell)
            if len(band.subgroups) > 1
        ]

    @cached_property
    def bands(self) -> list[Band]:
        return [band for _, band in self._bands_by_parity]

    @property
    def is_ratio(self) -> bool:
        return self.parities[0].greater_is_better

    def figure(self, size: float) -> float:
        """The gap or the ratio of this size. It is its own inverse."""
        return 1 - size if self.is_ratio else size

    @property
    def outcomes_needed(self) -> np.ndarray:
        return np.any([each.outcomes_needed for each in self.parities], axis=0)

    def size(self, confusion: Confusion) -> float:
        """Over the groups that have a rate in these confusion matrices."""
        values = (
            each.value(self.blocks, confusion.counts_for(self.outcomes_needed))
            for each in self.parities
        )
        return float(np.fmax(0, self.figure(self.parities[0].worst(values))))

    def widest_pair(self, confusion: Confusion) -> list[Subgroup]:
        """The two subgroups most surely far apart, so that a tiny one does not win by luck."""
        widest = []
        for parity, band in self._bands_by_parity:
            shares = band.bounds(confusion)
            high = shares.low(_TAIL)[band.pairs[:, 0]]
            low = shares.high(_TAIL)[band.pairs[:, 1]]
            sizes = share(high - low, np.maximum(high, low)) if self.is_ratio else high - low
            subgroups = [
                self._subgroup(parity, band, subgroup) for subgroup in band.pairs[sizes.argmax()]
            ]
            widest.append((sizes.max(), subgroups))
        return max(widest, key=lambda each: each[0])[1]

    def _subgroup(self, parity: Parity, band: Band, subgroup: int) -> Subgroup:
        cells = np.zeros((len(self.blocks), 2), dtype=bool)
        cells[band.subgroups[subgroup]] = band.rate.labels.any(axis=0)
        return Subgroup(
            parity.name_of_subgroup(self.blocks, band.subgroups[subgroup]), cells, band.rate
        )

    def gain(self, paired: Paired, tail: float) -> Estimate:
        """The size before, less the size after. Each end is wrong with probability `tail`.

        The size is the largest over the pairs of groups, so the gain is at least

            max over p of  min over q of  (pair p's size before − pair q's size after).

        Each difference gets a normal bound by the delta method. The bound needs every q, which
        costs no risk, and only one p, so the pairs p share the risk. The other end swaps the rules.
        A group without a rate could have any rate, and leaves both ends unknown.

        If the groups are probabilities, the interval spans those of both estimates. If outcomes are
        estimated, it spans all that they could be.
        """
        if any(each.has_gaps_in(self.outcomes_needed) for each in (paired.before, paired.after)):
            before, after = (self._ends(each, tail / 2) for each in (paired.before, paired.after))
            value = self.size(paired.before) - self.size(paired.after)
            return Estimate(value, min(before) - max(after), max(before) - min(after))
        own = self._gain(paired, tail)
        if self.blocks.overlap is None:
            return own
        weighted = self._as_if_known._gain(paired, tail)
        return own._replace(low=min(own.low, weighted.low), high=max(own.high, weighted.high))

    def _ends(self, confusion: Confusion, tail: float) -> np.ndarray:
        """Of the size's interval."""
        ends = [
            each.interval(self.blocks, confusion, tail, len(self.parities))
            for each in self.parities
        ]
        return np.array(
            [self.figure(self.parities[0].worst(end)) for end in zip(*ends, strict=True)]
        ).clip(min=0)

    @cached_property
    def _as_if_known(self) -> Self:
        return replace(self, blocks=self.blocks.as_if_known)

    def _gain(self, paired: Paired, tail: float) -> Estimate:
        value = self.size(paired.before) - self.size(paired.after)
        before = self._linearized(paired.before.counts)
        after = self._linearized(paired.after.counts)
        if not np.isfinite([before.sizes, after.sizes]).all():
            return Estimate(value, np.nan, np.nan)
        covariance = self._covariance(paired)
        nothing = sparse.csr_array(before.gradient.shape)
        before = before._replace(gradient=sparse.hstack([before.gradient, nothing], format="csr"))
        after = after._replace(gradient=sparse.hstack([nothing, after.gradient], format="csr"))
        low = _least_fall(before, after, covariance, tail)
        high = 0 - _least_fall(after, before, covariance, tail)
        return Estimate(value, min(low, value), max(high, value))

    def _linearized(self, counts: np.ndarray) -> _Linearized:
        """The pairs of all the bands, and then one of size 0, as the size is never less."""
        rates = np.concatenate([band.values(counts) for band in self.bands])
        starts = np.cumsum([0, *(len(band.subgroups) for band in self.bands)])
        pairs = np.vstack(
            [band.pairs + start for band, start in zip(self.bands, starts, strict=False)]
        )
        high, low = rates[pairs].T
        if self.is_ratio:
            sizes = share(high - low, high)
            slopes = np.column_stack([share(low, high**2), share(-1.0, high)])
        else:
            sizes = high - low
            slopes = np.tile([1.0, -1.0], (len(pairs), 1))
        pair = np.arange(len(pairs)).repeat(2)
        shape = len(pairs) + 1, len(rates)
        gradient = sparse.csr_array((slopes.ravel(), (pair, pairs.ravel())), shape=shape)
        return _Linearized(np.append(sizes, 0), gradient)

    def _covariance(self, paired: Paired) -> np.ndarray:
        """Of every subgroup's rate before, and then after."""
        rules = paired.before, paired.after
        gradient = sparse.block_diag([self._rate_gradient(each.counts) for each in rules], "csr")
        rows = [band.bounds(each).rows for each in rules for band in self.bands]
        # One more person who is decided the other way, so that no rate of 0 looks certain.
        unseen = np.diag(1 / np.concatenate(rows) ** 2)
        return (gradient @ paired.products @ gradient.T).toarray() + unseen

    def _rate_gradient(self, counts: np.ndarray) -> sparse.csr_array:
        """Of every subgroup's rate, in the flattened counts."""
        subgroups = []
        for band in self.bands:
            pooled = band.subgroup_counts(counts)
            step = _STEP * np.abs(pooled).sum(axis=(1, 2))
            moved = pooled[:, None] + step[:, None, None, None] * np.eye(4).reshape(4, 2, 2)
            slopes = (band.rate.value(moved) - band.rate.value(pooled)[:, None]) / step[:, None]
            gradient = np.einsum("syd,ysb->sbyd", slopes.reshape(-1, 2, 2), band.pooling)
            subgroups.append(sparse.csr_array(gradient.reshape(len(pooled), -1)))
        return sparse.vstack(subgroups, format="csr")


def _least_fall(
    first: _Linearized, second: _Linearized, covariance: np.ndarray, tail: float
) -> float:
    """A lower bound on the largest of the `first` sizes less the largest of the `second`."""
    n_errors = -ndtri(tail / (len(first.sizes) - 1))
    own_variance = second.gradient.multiply(second.gradient @ covariance).sum(axis=1)
    bounds = []
    for pair in np.argsort(-first.sizes)[:_PAIRS_TRIED]:
        gradient = first.gradient[[pair]].toarray()[0]
        shared = covariance @ gradient
        variance = gradient @ shared - 2 * (second.gradient @ shared) + own_variance
        falls = first.sizes[pair] - second.sizes
        bounds.append((falls - n_errors * np.sqrt(variance.clip(min=0))).min())
    return float(max(bounds))

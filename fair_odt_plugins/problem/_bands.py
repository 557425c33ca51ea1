"""The one linear form in which every solver reads a constraint."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ._binomial import NormalRates, RateBounds, Spanned
from ._cells import Blocks, share
from ._confusion import Confusion
from ._overlap import Overlap, invertible, unmixing
from ._rates import Rate

# Rates are floating-point sums, so a gap that equals its bound can come out a little above it.
ROUNDING = 1e-11

_VAST = 1e9


@dataclass(frozen=True, eq=False)
class Band:
    """One inequality on one rate:  slope × (largest high rate) − (smallest low rate) ≤ slack.

    | Bound          | slope | slack | opposite |
    |----------------|-------|-------|----------|
    | gap ≤ t        | 1     | t     | no       |
    | ratio ≥ r      | r     | 0     | no       |
    | rate ≥ f       | 0     | −f    | no       |
    | rate ≤ c       | 0     | c − 1 | yes      |

    Attributes
    ----------
    subgroups : list of ndarray
        The sets of people whose rates it reads, each as the blocks that are pooled.
    weight : ndarray of shape (blocks, 2)
        The weight of each cell.
    high, low : range
        The subgroups whose rates count as high, and as low.
    opposite : bool
        Whether it is about one minus the rate.
    level : float or None
        The floor or ceiling. A rate that is not linear has a linear form only at such a level.
    """

    rate: Rate
    subgroups: list[np.ndarray]
    weight: np.ndarray
    slope: float
    slack: float
    high: range
    low: range
    opposite: bool = False
    level: float | None = None

    @cached_property
    def blocks(self) -> np.ndarray:
        return np.concatenate(self.subgroups)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.subgroups)])

    def pool(self, by_block: np.ndarray) -> np.ndarray:
        """The sum over each subgroup's blocks."""
        return np.add.reduceat(by_block[self.blocks], self._starts[:-1])

    def under(self, overlap: Overlap | None) -> "Band":
        """This band on the linear estimates, if probabilities of the groups blur its subgroups."""
        if overlap is None or not overlap.mixes(self.subgroups):
            return self
        own = {each.name: getattr(self, each.name) for each in fields(Band)}
        return _EstimatedBand(**own, overlap=overlap)

    def at_worst(self) -> "Band":
        """The band that holds however each rate lies between its estimates. Here it has one."""
        return self

    def bounds(self, confusion: Confusion) -> RateBounds:
        """Each subgroup's rate, with what its confidence bounds need."""
        return confusion.shares(self.rate, self.pool)

    def rows_behind(self, share_accepted: float) -> np.ndarray:
        """The independent rows that each subgroup's rate is worth, if `weight` counts such rows."""
        return self.rate.rows_behind(self.pool(self.weight), share_accepted)

    @cached_property
    def pooling(self) -> np.ndarray:
        """What each block's count adds to each subgroup's: (labels, subgroups, blocks)."""
        return np.tile(self.pool(np.eye(len(self.weight))), (2, 1, 1))

    def subgroup_counts(self, counts: np.ndarray) -> np.ndarray:
        """Each subgroup's confusion matrix."""
        return self.pool(counts)

    @property
    def rate_range(self) -> tuple[float, float]:
        """The least and the most that any rule can make a linear rate."""
        return 0.0, 1.0

    def values(self, counts: np.ndarray) -> np.ndarray:
        """Each subgroup's true rate, or NaN, from `counts[block, label, decision]`."""
        return self.rate.value(self.subgroup_counts(counts))

    def extremes(self, values: np.ndarray) -> tuple[float, float]:
        """The smallest low value and the largest high one, among those that are not NaN."""
        return np.fmin.reduce(values[self.low]), np.fmax.reduce(values[self.high])

    def _check_linear(self) -> None:
        if self.level is None and not self.rate.is_linear:
            raise ValueError(f"A comparison of {self.rate.name} between groups is not linear.")

    @cached_property
    def _linear_form(self) -> tuple[np.ndarray, np.ndarray]:
        self._check_linear()
        per_person, offset = self.rate.linear_form(self.pool(self.weight), self.level or 0)
        terms = per_person.repeat(np.diff(self._starts), axis=0) * self.weight[self.blocks]
        return (-terms, 1 - offset) if self.opposite else (terms, offset)

    @property
    def terms(self) -> np.ndarray:
        """What all the negatives, and the positives, of each of `blocks` add to its subgroup."""
        return self._linear_form[0]

    @property
    def offset(self) -> np.ndarray:
        """Each subgroup's linear rate if nobody is accepted."""
        return self._linear_form[1]

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Takes flattened shares to the linear rates, less their offsets."""
        cells = (2 * self.blocks[:, None] + [0, 1]).ravel()
        shape = len(self.subgroups), self.weight.size
        return sparse.csr_array((self.terms.ravel(), cells, 2 * self._starts), shape=shape)

    @property
    def pairs(self) -> np.ndarray:
        """Each high subgroup with each other low subgroup."""
        pairs = np.stack(np.meshgrid(self.high, self.low, indexing="ij"), axis=-1).reshape(-1, 2)
        return pairs[pairs[:, 0] != pairs[:, 1]]

    def rates(self, shares: np.ndarray) -> np.ndarray:
        """Each subgroup's linear rate, for shares of shape (..., blocks, 2). Never print these."""
        parts = (shares[..., self.blocks, :] * self.terms).sum(axis=-1)
        return np.add.reduceat(parts, self._starts[:-1], axis=-1) + self.offset

    def excess(self, rates: np.ndarray) -> np.ndarray:
        """By how much linear `rates` miss the bound: zero or less where they meet it."""
        smallest = rates[..., self.low.start : self.low.stop].min(axis=-1)
        largest = rates[..., self.high.start : self.high.stop].max(axis=-1)
        return self.slope * largest - self.slack - smallest

    def loosened(self, amount: float) -> "Band":
        return replace(self, slack=self.slack + amount)


@dataclass(frozen=True, eq=False)
class _EstimatedBand(Band):
    """Each subgroup's rate is its linear estimate, which reads every block that overlaps it.

    If it `has_both`, each subgroup comes twice: by its weighted estimate, and then its linear one.
    """

    overlap: Overlap = field(kw_only=True)
    has_both: bool = field(default=False, kw_only=True)

    def at_worst(self) -> Band:
        # A block's weighted rate is a mean of the linear ones, so it lies among them.
        compares_all = self.high == self.low and not self.overlap.mixes([self.blocks])
        is_implied = compares_all and len(self.subgroups) == len(self.blocks)
        if is_implied or self.has_both or self.overlap.is_linear_only:
            return self
        high, low = (range(2 * among.start, 2 * among.stop) for among in (self.high, self.low))
        subgroups = [subgroup for subgroup in self.subgroups for _ in range(2)]
        return replace(self, subgroups=subgroups, high=high, low=low, has_both=True)

    @cached_property
    def _products(self) -> list[np.ndarray]:
        """For each label, M over the rows that are in a denominator with it."""
        rate = self.rate
        shares_a_denominator = rate.labels.all(axis=1).any()
        labels = np.ones((2, 2)) if shares_a_denominator else np.eye(2)
        return [self.overlap.among(each, rate.needs_labels) for each in labels]

    @cached_property
    def pooling(self) -> np.ndarray:
        pooling = np.array([self.pool(unmixing(products)) for products in self._products])
        if self.has_both:
            pooling[:, ::2] = self.pool(np.eye(len(self.weight)))[::2]
        return pooling

    def subgroup_counts(self, counts: np.ndarray) -> np.ndarray:
        return np.einsum("ysb,b...yd->s...yd", self.pooling, counts)

    def values(self, counts: np.ndarray) -> np.ndarray:
        """A regression can leave the range that a true rate must be in."""
        return super().values(counts).clip(0, 1)

    @cached_property
    def _linear_form(self) -> tuple[np.ndarray, np.ndarray]:
        """The terms have the shape (subgroups, cells)."""
        self._check_linear()
        by_cell = np.einsum("ysb,by->sby", self.pooling, self.weight)
        per_person, offset = self.rate.linear_form(by_cell.sum(axis=1), self.level or 0)
        terms = (per_person[:, None] * by_cell).reshape(len(self.subgroups), -1)
        return (-terms, 1 - offset) if self.opposite else (terms, offset)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return sparse.csr_array(self.terms)

    def rates(self, shares: np.ndarray) -> np.ndarray:
        return shares.reshape(*shares.shape[:-2], -1) @ self.terms.T + self.offset

    @property
    def rate_range(self) -> tuple[float, float]:
        least = self.offset + self.terms.clip(max=0).sum(axis=1)
        most = self.offset + self.terms.clip(min=0).sum(axis=1)
        return min(0.0, least.min()), max(1.0, most.max())

    def rows_behind(self, share_accepted: float) -> np.ndarray:
        counts = self.weight[..., None] * [1 - share_accepted, share_accepted]
        return self.bounds(Confusion.of_counts(counts)).rows

    def bounds(self, confusion: Confusion) -> Spanned:
        return Spanned((*super().bounds(confusion).estimates, self._linear_bounds(confusion)))

    def _linear_bounds(self, confusion: Confusion) -> NormalRates:
        """A regression's covariance, with the most variance that any of the rates gives a row."""
        confusion = confusion.behind(self.rate)
        hits, misses = self.rate.tally(self.subgroup_counts(confusion.counts))
        rates = share(hits, hits + misses)
        sizes = np.add(*self.rate.tally(self.pool(confusion.counts)))
        squares = np.add(*self.rate.tally(self.pool(confusion.squares)))
        wholes = np.add(*self.rate.tally(confusion.counts.sum(axis=0)))
        covariance = np.zeros((len(self.subgroups),) * 2)
        rows = np.full(len(self.subgroups), np.inf)
        for part, labels in enumerate(self.rate.labels):
            products = self._products[labels.argmax()]
            to_rates = self.pooling[labels.argmax()] * share(1.0, sizes[:, [part]])
            design_effect = share(squares[:, part], sizes[:, part]).max()
            scale = design_effect * share(wholes[part], products.sum())
            unit = scale * to_rates @ invertible(products) @ to_rates.T
            # A subgroup without rows could have any rate.
            unit += np.diag(np.where(sizes[:, part] > 0, 0, _VAST))
            nearest_half = np.clip(0.5, rates[:, part].min(), rates[:, part].max())
            covariance += unit * max(nearest_half * (1 - nearest_half), min(0.25, unit.max()))
            rows = np.minimum(rows, 1 / unit.diagonal())
        return NormalRates(rates.mean(axis=1), covariance / len(self.rate.parts) ** 2, rows)


def each_block(rate: Rate, blocks: Blocks) -> Band:
    """A band that bounds nothing, to read the rate of every block by."""
    every = range(len(blocks))
    subgroups = list(np.arange(len(blocks))[:, None])
    band = Band(rate, subgroups, np.ones((len(blocks), 2)), 0, 0, every, every, level=0)
    return band.under(blocks.overlap)

"""The one linear form in which every solver reads a constraint."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ._rates import Rate

# Rates are floating-point sums, so a gap that equals its bound can come out a little above it.
ROUNDING = 1e-11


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
    sides : list of ndarray
        The sets of people whose rates it reads, each as the blocks that are pooled.
    weight : ndarray of shape (blocks, 2)
        The weight of each cell.
    high, low : range
        The sides whose rates count as high, and as low.
    opposite : bool
        Whether it is about one minus the rate.
    level : float or None
        The floor or ceiling. A rate that is not linear has a linear form only at such a level.
    """

    rate: Rate
    sides: list[np.ndarray]
    weight: np.ndarray
    slope: float
    slack: float
    high: range
    low: range
    opposite: bool = False
    level: float | None = None

    @cached_property
    def blocks(self) -> np.ndarray:
        return np.concatenate(self.sides)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.sides)])

    def pool(self, by_block: np.ndarray) -> np.ndarray:
        """The sum over each side's blocks."""
        return np.add.reduceat(by_block[self.blocks], self._starts[:-1])

    def values(self, counts: np.ndarray) -> np.ndarray:
        """Each side's true rate, or NaN, from `counts[block, label, decision]`."""
        return self.rate.value(self.pool(counts))

    def extremes(self, values: np.ndarray) -> tuple[float, float]:
        """The smallest low value and the largest high one, among those that are not NaN."""
        return np.fmin.reduce(values[self.low]), np.fmax.reduce(values[self.high])

    @cached_property
    def _linear_form(self) -> tuple[np.ndarray, np.ndarray]:
        if self.level is None and not self.rate.is_linear:
            raise ValueError(f"A comparison of {self.rate.name} between groups is not linear.")
        per_person, offset = self.rate.linear_form(self.pool(self.weight), self.level or 0)
        terms = per_person.repeat(np.diff(self._starts), axis=0) * self.weight[self.blocks]
        return (-terms, 1 - offset) if self.opposite else (terms, offset)

    @property
    def terms(self) -> np.ndarray:
        """What all of the negatives, and of the positives, of each of `blocks` add to its side."""
        return self._linear_form[0]

    @property
    def offset(self) -> np.ndarray:
        """Each side's linear rate if nobody is accepted."""
        return self._linear_form[1]

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Takes flattened shares to the linear rates, less their offsets."""
        cells = (2 * self.blocks[:, None] + [0, 1]).ravel()
        shape = len(self.sides), self.weight.size
        return sparse.csr_array((self.terms.ravel(), cells, 2 * self._starts), shape=shape)

    @property
    def pairs(self) -> np.ndarray:
        """Each high side with each other low side."""
        pairs = np.stack(np.meshgrid(self.high, self.low, indexing="ij"), axis=-1).reshape(-1, 2)
        return pairs[pairs[:, 0] != pairs[:, 1]]

    def rates(self, shares: np.ndarray) -> np.ndarray:
        """Each side's linear rate, for shares of shape (..., blocks, 2). Never print these."""
        parts = (shares[..., self.blocks, :] * self.terms).sum(axis=-1)
        return np.add.reduceat(parts, self._starts[:-1], axis=-1) + self.offset

    def widest(self, rates: np.ndarray) -> float:
        """The largest difference, either way, between a high and a low side."""
        differences = np.abs(np.subtract.outer(*(_span(rates[s]) for s in (self.high, self.low))))
        return float(np.fmax.reduce(differences, axis=None, initial=0))

    def excess(self, rates: np.ndarray) -> np.ndarray:
        """By how much linear `rates` miss the bound: zero or less where they meet it."""
        smallest = rates[..., self.low.start : self.low.stop].min(axis=-1)
        largest = rates[..., self.high.start : self.high.stop].max(axis=-1)
        return self.slope * largest - self.slack - smallest

    def loosened(self, amount: float) -> "Band":
        return replace(self, slack=self.slack + amount)


def _span(values: np.ndarray) -> list[float]:
    return [np.fmin.reduce(values), np.fmax.reduce(values)]

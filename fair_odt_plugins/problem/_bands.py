"""The one linear form in which every method, figure and verdict reads a constraint."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ._rates import Rate

# Rates are floating-point sums, so a gap that equals its bound can come out a little above it.
ROUNDING = 1e-11


@dataclass(frozen=True, eq=False)
class Band:
    """One rate on some *sides*: slope * (largest `high` rate) - (smallest `low` rate) <= slack.

    A side pools the blocks that it lists. A gap has slope 1, a ratio has slack 0, and a floor has
    slope 0. A ceiling is a floor on the `opposite` rate, one minus it. `weight` is each cell's.
    """

    constraint: Any
    rate: Rate
    sides: list[np.ndarray]
    weight: np.ndarray
    slope: float
    slack: float
    high: range
    low: range
    opposite: bool = False

    @cached_property
    def blocks(self) -> np.ndarray:
        return np.concatenate(self.sides)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.sides)])

    def pool(self, by_block: np.ndarray) -> np.ndarray:
        """The sum over each side's blocks."""
        return np.add.reduceat(by_block[self.blocks], self._starts[:-1])

    @cached_property
    def _linear(self) -> tuple[np.ndarray, np.ndarray]:
        each, offset = self.rate.linear(self.pool(self.weight))
        terms = each.repeat(np.diff(self._starts), axis=0) * self.weight[self.blocks]
        return (-terms, 1 - offset) if self.opposite else (terms, offset)

    @property
    def terms(self) -> np.ndarray:
        """What all of the negatives, and of the positives, of each of `blocks` add to its side."""
        return self._linear[0]

    @property
    def offset(self) -> np.ndarray:
        return self._linear[1]

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Takes flattened shares to the rates, less their offsets."""
        cells = (2 * self.blocks[:, None] + [0, 1]).ravel()
        shape = len(self.sides), self.weight.size
        return sparse.csr_array((self.terms.ravel(), cells, 2 * self._starts), shape=shape)

    @property
    def pairs(self) -> np.ndarray:
        """Each high side with each other low side."""
        pairs = np.stack(np.meshgrid(self.high, self.low, indexing="ij"), axis=-1).reshape(-1, 2)
        return pairs[pairs[:, 0] != pairs[:, 1]]

    def rates(self, shares: np.ndarray) -> np.ndarray:
        """Each side's rate, for shares of shape (..., blocks, 2)."""
        parts = (shares[..., self.blocks, :] * self.terms).sum(axis=-1)
        return np.add.reduceat(parts, self._starts[:-1], axis=-1) + self.offset

    def ends(self, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The smallest low rate, and the largest high one."""
        low, high = (rates[..., side.start : side.stop] for side in (self.low, self.high))
        return low.min(axis=-1), high.max(axis=-1)

    def widest(self, rates: np.ndarray) -> float:
        """The largest difference, either way, between a high and a low side."""
        low, high = rates[self.low], rates[self.high]
        return float(max(high.max() - low.min(), low.max() - high.min()))

    def excess(self, rates: np.ndarray) -> np.ndarray:
        """By how much `rates` miss the bound: zero or less where they meet it."""
        smallest, largest = self.ends(rates)
        return self.slope * largest - self.slack - smallest

    def loosened(self, amount: float) -> "Band":
        return replace(self, slack=self.slack + amount)

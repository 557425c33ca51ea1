"""Each group's level of an amount, and intervals for the differences that allow for skew.

A level is a weighted sum of the rows' amounts. Each row's *influence* on it is its weight times its
residual, and the sums of their squares and cubes give the variance and skewness of any difference.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from ..problem import share

# Sums that cancel to under this share of their terms are rounding errors.
NEGLIGIBLE = 1e-9


class Estimates(NamedTuple):
    """Figures with their standard errors, degrees of freedom, and two measures of skewness."""

    value: np.ndarray
    error: np.ndarray
    freedom: np.ndarray
    skewness: np.ndarray

    def __neg__(self) -> Self:
        return self._replace(value=-self.value, skewness=-self.skewness)

    def high(self, tail: float) -> np.ndarray:
        """Student's bound, moved out by the Cornish-Fisher term for a long tail (Johnson, 1978).

        A small sample of skewed amounts often lacks that tail, and then has a low mean, a low
        variance and a low skewness. So the skewness of all the rows counts too.
        """
        quantile = stdtrit(self.freedom, 1 - tail)
        skewness = self.skewness.max(axis=0, initial=0)
        return self.value + self.error * (quantile + skewness * (2 * quantile**2 + 1) / 6)

    def low(self, tail: float) -> np.ndarray:
        return 0 - (-self).high(tail)

    def with_interval(self, tail: float) -> list[np.ndarray]:
        return [self.value, self.low(tail), self.high(tail)]


class Levels(NamedTuple):
    """For groups i and j, with influences u: `squares` is Σ uᵢuⱼ, and `cubes` is Σ uᵢ²uⱼ.

    `skewness` is that of all the residuals together. The difference of two groups is NaN where they
    are `inseparable`, and is `worth` so many rows of the smaller group. One row shows no error.
    """

    value: np.ndarray
    squares: np.ndarray
    cubes: np.ndarray
    skewness: float
    rows: np.ndarray
    inseparable: np.ndarray
    worth: np.ndarray

    @classmethod
    def of_means(cls, amounts: np.ndarray, group: np.ndarray, rows: np.ndarray) -> Self:
        def total(values: np.ndarray) -> np.ndarray:
            return np.bincount(group, values)[: len(rows)]

        means = total(amounts) / rows
        residuals = amounts - np.append(means, 0)[group]
        powers = residuals * residuals
        squares = total(powers)
        powers *= residuals
        cubes = total(powers)
        skewness = skewness_of(rows.sum(), squares.sum(), cubes.sum())
        squares = share(squares, rows * (rows - 1.0))
        cubes = share(cubes, (rows * (rows - 1.0)) ** 1.5)
        never = np.zeros((len(rows), len(rows)), dtype=bool)
        worth = np.minimum.outer(rows, rows).astype(float)
        return cls(means, np.diag(squares), np.diag(cubes), skewness, rows, never, worth)

    @property
    def each(self) -> Estimates:
        error = np.where(self.rows > 1, np.sqrt(self.squares.diagonal()), np.nan)
        skewness = share(self.cubes.diagonal(), error**3), self.skewness / np.sqrt(self.rows)
        return Estimates(self.value, error, self.rows - 1.0, np.array(skewness))

    def differences(self, first: np.ndarray, second: np.ndarray | int) -> Estimates:
        """The levels of the `first` groups, less those of the `second`."""
        cubes = self.cubes
        cumulant = cubes[first, first] - cubes[second, second]
        cumulant += 3 * (cubes[second, first] - cubes[first, second])
        value = self.value[first] - self.value[second]
        value[self.inseparable[first, second]] = np.nan
        error = np.sqrt(squared_distances(self.squares)[first, second].clip(min=0))
        freedom = self.worth[first, second] - 1
        error[np.isnan(value) | (freedom <= 0)] = np.nan
        n, m = self.rows[first], self.rows[second]
        if_alike = self.skewness * (1 / n - 1 / m) / np.sqrt(1 / n + 1 / m)
        skewness = np.array([share(cumulant, error**3), if_alike])
        return Estimates(value, error, freedom, skewness)


def skewness_of(n_rows: float, squares: float, cubes: float) -> float:
    """From the sums of some residuals' powers."""
    return np.sqrt(n_rows) * cubes / squares**1.5 if squares else 0.0


def squared_distances(products: np.ndarray) -> np.ndarray:
    """Between each pair of vectors, from their inner products."""
    return np.add.outer(products.diagonal(), products.diagonal()) - 2 * products

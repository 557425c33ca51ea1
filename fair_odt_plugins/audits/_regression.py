"""Least squares of an amount on the groups and some controls, with HC2 errors.

It reads the rows in chunks, so its memory does not grow with them. See MacKinnon and White, "Some
Heteroskedasticity-Consistent Covariance Matrix Estimators with Improved Finite Sample Properties",
1985.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..columns import column_names, infer_feature
from ..inputs import Column, Columns, factorize, read_columns, read_finite
from ..problem import share
from ..support import MatrixLike, listing
from ._groupings import Grouping
from ._levels import NEGLIGIBLE, Levels, skewness_of, squared_distances

# The normal equations are solved as one dense matrix.
_MOST_TERMS = 3000
_CELLS_IN_A_CHUNK = 1_000_000


class Control(NamedTuple):
    """A number with its `centre` and `scale`, or a category's codes with a term for each."""

    name: str
    values: np.ndarray
    n_terms: int = 1
    centre: float = 0.0
    scale: float = 1.0

    @property
    def is_number(self) -> bool:
        return self.values.dtype.kind == "f"


def read_controls(controls: MatrixLike) -> list[Control]:
    columns = read_columns(controls, "controls")
    if not columns:
        raise ValueError("controls has no columns. Leave it out.")
    names, _ = column_names([column.name for column in columns])
    found = [_control(c._replace(name=name)) for c, name in zip(columns, names, strict=True)]
    if (n_terms := sum(control.n_terms for control in found)) > _MOST_TERMS:
        widest = max(found, key=lambda control: control.n_terms)
        raise ValueError(
            f"controls has {n_terms:,} numbers and categories, {widest.n_terms:,} of them in "
            f"{widest.name!r}; the most is {_MOST_TERMS:,}. Merge the rare categories."
        )
    return found


def _control(column: Column) -> Control:
    name = str(column.name)
    if infer_feature(name, column).kind == "category":
        codes, values = factorize(column)
        return Control(name, codes.astype(np.int32), len(values))
    numbers = read_finite(Columns([column]), "controls")
    return Control(name, numbers, centre=numbers.mean(), scale=numbers.std() or 1.0)


def adjusted_levels(
    amounts: np.ndarray, group: np.ndarray, grouping: Grouping, controls: list[Control]
) -> Levels:
    """Each group's intercept. Only the differences between them have a meaning."""
    n_groups = len(grouping.rows)
    terms = [Control("", group, n_groups), *controls]
    centre = amounts.mean()
    gram = moments = np.zeros(())
    for rows, design in _chunks(terms):
        gram = gram + (design.T @ design).toarray()
        moments = moments + design.T @ (amounts[rows] - centre)
    inverse, null_space = _generalized_inverse(gram)
    coefficients = inverse @ moments

    squares, cubes, of_fitted_rows, fourth_powers = np.zeros((4, n_groups, n_groups))
    powers = np.zeros(3)
    for rows, design in _chunks(terms):
        weights = design @ inverse
        freedom = 1 - design.multiply(weights).sum(axis=1)
        # A row that is fitted exactly, such as the only one in a category, shows no residual.
        is_fitted = freedom < np.sqrt(NEGLIGIBLE)
        residuals = amounts[rows] - centre - design @ coefficients
        powers += len(rows), residuals @ residuals, (residuals * residuals) @ residuals
        residuals /= np.sqrt(np.where(is_fitted, np.inf, freedom))
        weights = weights[:, :n_groups]
        influence = weights * residuals[:, None]
        squares += influence.T @ influence
        cubes += (influence * influence).T @ influence
        fourth_powers += _fourth_powers(weights)
        of_fitted_rows += weights[is_fitted].T @ weights[is_fitted]

    of_groups = null_space[:n_groups]
    inseparable = squared_distances(of_groups @ of_groups.T) > NEGLIGIBLE
    if inseparable.sum() == n_groups * (n_groups - 1):
        raise _determined_error(grouping, terms, null_space)
    all_weights = squared_distances(inverse[:n_groups, :n_groups])
    # Satterthwaite's count: where the controls nearly part two groups, a few rows carry the weight.
    worth = share(all_weights**2, fourth_powers)
    worth = worth.clip(max=np.minimum.outer(grouping.rows, grouping.rows))
    worth[squared_distances(of_fitted_rows) > np.sqrt(NEGLIGIBLE) * all_weights] = 1
    np.fill_diagonal(worth, grouping.rows)
    skewness = skewness_of(*powers)
    return Levels(
        coefficients[:n_groups], squares, cubes, skewness, grouping.rows, inseparable, worth
    )


def _fourth_powers(weights: np.ndarray) -> np.ndarray:
    """Σ (wᵢ − wⱼ)⁴ for each pair of columns, by the binomial theorem."""
    squared = weights * weights
    mixed = (squared * weights).T @ weights
    own = mixed.diagonal()
    return np.add.outer(own, own) - 4 * (mixed + mixed.T) + 6 * squared.T @ squared


def _chunks(terms: list[Control]) -> Iterator[tuple[np.ndarray, sparse.csr_array]]:
    """Some of the rows whose group is known, and their design. The first term is the group."""
    group = terms[0]
    starts = np.cumsum([0, *(term.n_terms for term in terms)])
    step = _CELLS_IN_A_CHUNK // starts[-1]
    for first in range(0, len(group.values), step):
        rows = first + np.flatnonzero(group.values[first : first + step] < group.n_terms)
        entries = np.ones((len(rows), len(terms)))
        columns = np.tile(starts[:-1], (len(rows), 1))
        for place, term in enumerate(terms):
            if term.is_number:
                entries[:, place] = (term.values[rows] - term.centre) / term.scale
            else:
                columns[:, place] += term.values[rows]
        row_starts = len(terms) * np.arange(len(rows) + 1)
        shape = len(rows), starts[-1]
        yield rows, sparse.csr_array((entries.ravel(), columns.ravel(), row_starts), shape)


def _generalized_inverse(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Also an orthonormal basis of the changes in the coefficients that change no fitted value."""
    scale = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    vectors /= scale[:, None]
    is_kept = values > NEGLIGIBLE
    inverse = (vectors[:, is_kept] / values[is_kept]) @ vectors[:, is_kept].T
    return inverse, np.linalg.qr(vectors[:, ~is_kept]).Q


def _determined_error(
    grouping: Grouping, terms: list[Control], null_space: np.ndarray
) -> ValueError:
    """It names the controls that could take over the difference between two groups."""
    change = np.abs(null_space @ (null_space[0] - null_space[1]))
    term_of = np.repeat(np.arange(len(terms)), [term.n_terms for term in terms])
    places = np.unique(term_of[change > np.sqrt(NEGLIGIBLE) * change.max()])
    names = [terms[place].name for place in places if place]
    return ValueError(
        f"The groups by {grouping.name} follow exactly from the controls {listing(names)}, so no "
        "difference is left to measure. Take those out of controls."
    )

"""The linear estimate of each group's rates, where groups are known only as probabilities.

With probabilities p and decisions a, the *weighted* estimate of a group's rate is Σ p a / Σ p. It
mixes the groups' true rates, and so makes them look more alike. The *linear* estimate is the
regression of a on p, M⁻¹ Σ p a with M = Σ p pᵀ, which undoes that mixing. It is linear in the
weight that is accepted in each cell, so every solver can bound it. See Elzayn and others,
"Estimating and Implementing Conventional Fairness Metrics With Probabilistic Protected Features",
2023.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

# A row's outcome is 0 for a negative, 1 for a positive, or this.
NO_OUTCOME = 2

# M is a square in the groups.
_MOST_BLOCKS = 500

# Where the probabilities cannot tell groups apart, this keeps M invertible and the error vast.
_RIDGE = 1e-9

# A fit judges hundreds of sets, and each in every block.
_STANDARD_ERRORS = 4
_LEAST_BEYOND = 1e-6


@dataclass(frozen=True, eq=False)
class Overlap:
    """`products` has M for the rows of each outcome, with the shape (3, blocks, blocks).

    It `is_calibrated` unless some rows' true groups show that the probabilities are not. A figure
    is the worst that both estimates allow, unless it `is_linear_only`.
    """

    products: np.ndarray
    is_calibrated: bool = True
    is_linear_only: bool = False

    def among(self, labels: np.ndarray, needs_labels: bool) -> np.ndarray:
        """M for the rows that have these labels, or for all rows if the labels are not needed."""
        return np.tensordot([*labels, not needs_labels], self.products, axes=1)

    @property
    def is_informative(self) -> bool:
        """Whether the probabilities differ between people at all."""
        whole = self.products.sum(axis=0)
        size = whole.sum(axis=1)
        return not np.allclose(whole, np.outer(size, size) / size.sum(), rtol=1e-9, atol=0)

    def are_impossible(self, weight: np.ndarray, design_effect: float) -> np.ndarray:
        """Whether the linear estimate puts each set clearly below 0% or above 100% of some block.

        `weight` has the shape (sets, blocks). Such a set follows the probabilities themselves, and
        not only the true groups.
        """
        whole = self.products.sum(axis=0)
        inverse = np.linalg.inv(invertible(whole))
        overall = weight.sum(axis=1, keepdims=True) / whole.sum()
        variance = design_effect * (overall * (1 - overall)).clip(min=0) * inverse.diagonal()
        beyond = np.abs(weight @ inverse - 0.5) - 0.5
        return (beyond > _STANDARD_ERRORS * np.sqrt(variance) + _LEAST_BEYOND).any(axis=1)

    def mixes(self, subgroups: list[np.ndarray]) -> bool:
        """Whether some row is only partly in one of these sets of blocks."""
        whole = self.products.sum(axis=0)
        return any(np.delete(whole[subgroup], subgroup, axis=1).any() for subgroup in subgroups)


def products_by_kind(
    shares: sparse.csr_array, weight: np.ndarray, kind: np.ndarray, n_kinds: int
) -> np.ndarray:
    """M for the rows of each kind, from each row's share of each block and its weight."""
    n_rows, n_blocks = shares.shape
    if n_blocks > _MOST_BLOCKS:
        raise ValueError(
            f"GroupShares gives {n_blocks:,} groups over all its columns and the strata, and the "
            f"most is {_MOST_BLOCKS}. Drop any column of postcodes, or merge groups or strata."
        )
    row = np.arange(n_rows).repeat(np.diff(shares.indptr))
    column = kind[row].astype(np.intp) * n_blocks + shares.indices
    entries = shares.data * weight[row], column, shares.indptr
    by_kind = sparse.csr_array(entries, shape=(n_rows, n_kinds * n_blocks))
    return (by_kind.T @ shares).toarray().reshape(n_kinds, n_blocks, n_blocks)


def invertible(products: np.ndarray) -> np.ndarray:
    size = products.sum(axis=1)
    return products + np.diag(np.where(size > 0, _RIDGE * size, _RIDGE))


def unmixing(products: np.ndarray) -> np.ndarray:
    """Takes each block's weighted count to its linear one: diag(Σ p) M⁻¹."""
    products = invertible(products)
    return products.sum(axis=1)[:, None] * np.linalg.inv(products)

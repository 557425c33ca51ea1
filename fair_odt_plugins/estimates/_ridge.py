"""Ridge regression of several targets on one design, in and out of fold.

Everything is computed from each fold's Gram matrix, so the rows are read only once.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.special import chdtri
from sklearn.utils.extmath import safe_sparse_dot

Matrix: TypeAlias = np.ndarray | sparse.csr_array

N_FOLDS = 10

# The penalties that are tried, in rows.
_PENALTIES = np.geomspace(1, 1e5, 21)
# A set of terms that says nothing of the targets is kept with this probability.
_LEVEL = 0.001
# Targets that vary by less than this share of the most varied are combinations of the others.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Ridge:
    """A regression on the terms that are `used`, and an intercept that has no penalty.

    `grams` is of the terms and then the targets, about their means: first for all the
    rows, and then without each fold. The rows are worth `n_rows` independent ones.
    """

    grams: np.ndarray
    n_terms: int
    n_rows: float
    used: np.ndarray

    @classmethod
    def of(
        cls,
        bins: Matrix,
        terms: sparse.csc_array,
        targets: Matrix,
        weight: np.ndarray,
        person: np.ndarray,
    ) -> Self:
        """The design is `bins @ terms`. All the rows of a `person` are in one fold."""
        by_person = np.bincount(person, weight)
        n_rows = by_person.sum() ** 2 / (by_person @ by_person)
        root = sparse.diags_array(np.sqrt(weight * n_rows / weight.sum()))
        hstack = partial(sparse.hstack, format="csr") if sparse.issparse(bins) else np.hstack
        columns = root @ hstack([np.ones((len(weight), 1)), bins, targets])
        same = sparse.eye_array
        to_terms = sparse.block_diag([same(1), terms, same(targets.shape[1])], "csc")
        fold = folds(person)
        parts = (columns[fold == k] for k in range(N_FOLDS))
        by_fold = [
            safe_sparse_dot(to_terms.T @ (part.T @ part), to_terms, dense_output=True)
            for part in parts
        ]
        whole = np.sum(by_fold, axis=0)
        grams = [_centred(whole - part) for part in (0, *by_fold)]
        return cls(np.array(grams), terms.shape[1], n_rows, np.arange(terms.shape[1]))

    @property
    def gram(self) -> np.ndarray:
        """Of all the terms, on all the rows."""
        return self.grams[0, : self.n_terms, : self.n_terms]

    def only(self, is_kept: np.ndarray) -> Self:
        """`is_kept` has an entry for every term."""
        return replace(self, used=self.used[is_kept[self.used]])

    def telling(self, sets: np.ndarray) -> Self:
        """Without the sets of terms that say nothing, by backward elimination on Wald's test.

        `sets` numbers each term's set. Under a penalty, a set has fewer degrees of freedom than
        terms.
        """
        gram, moments = self._equations(0)
        inverse = linalg.inv(gram)
        places = [np.flatnonzero(sets[self.used] == each) for each in np.unique(sets[self.used])]
        is_kept = np.ones(self.n_terms, dtype=bool)
        coefficients = inverse @ moments

        def evidence(own: np.ndarray) -> float:
            block = inverse[np.ix_(own, own)]
            explained = np.sum(coefficients[own] * np.linalg.solve(block, coefficients[own]))
            freedom = (len(own) - self.penalty * block.trace()) * moments.shape[1]
            return explained / chdtri(max(freedom, 1), _LEVEL)

        # The weakest go first, since of two columns that say the same, each looks needless.
        for own in sorted(places, key=evidence):
            if evidence(own) < 1:
                is_kept[self.used[own]] = False
                removal = np.linalg.solve(inverse[np.ix_(own, own)], inverse[own]).T
                coefficients -= removal @ coefficients[own]
                inverse -= removal @ inverse[own]
        return self.only(is_kept)

    @cached_property
    def coefficients(self) -> np.ndarray:
        """Of shape (1 + folds, terms, independent targets), in the order of `grams`."""
        found = np.zeros((len(self.grams), self.n_terms, self._whitening.shape[1]))
        for place in range(len(self.grams)):
            found[place, self.used] = np.linalg.solve(*self._equations(place))
        return found

    def in_target_units(self) -> np.ndarray:
        """The `coefficients` for the targets as they were given."""
        return self.coefficients @ np.linalg.pinv(self._whitening)

    @cached_property
    def penalty(self) -> float:
        """The one of least error by generalized cross-validation."""
        spectrum, basis = np.linalg.eigh(self.grams[0][np.ix_(self.used, self.used)])
        moments = np.sum((basis.T @ self._moments(0)) ** 2, axis=1)
        shrunk = 1 / (spectrum.clip(min=0) + _PENALTIES[:, None])
        explained = (2 * shrunk - spectrum * shrunk**2) @ moments
        error = self.n_rows * self._whitening.shape[1] - explained
        freedom_left = (self.n_rows - shrunk @ spectrum).clip(min=1)
        return float(_PENALTIES[np.argmin(error / freedom_left**2)])

    @cached_property
    def _whitening(self) -> np.ndarray:
        """Takes the targets to as many as are independent, each with a variance of 1."""
        variances, basis = np.linalg.eigh(self.grams[0, self.n_terms :, self.n_terms :])
        varies = variances > _ROUNDING * max(variances.max(), self.n_rows)
        return basis[:, varies] * np.sqrt(self.n_rows / variances[varies])

    def _moments(self, place: int) -> np.ndarray:
        return self.grams[place][self.used, self.n_terms :] @ self._whitening

    def _equations(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        gram = self.grams[place][np.ix_(self.used, self.used)]
        return gram + self.penalty * np.eye(len(gram)), self._moments(place)


def folds(person: np.ndarray) -> np.ndarray:
    """Each row's fold, by a hash of its person, so that a sample keeps the folds of the whole."""
    return (pd.util.hash_array(person.astype(np.int64)) % N_FOLDS).astype(np.int8)


def _centred(gram: np.ndarray) -> np.ndarray:
    """From a Gram matrix whose first column is the constant."""
    sums = gram[0, 1:]
    return gram[1:, 1:] - np.outer(sums, sums) / (gram[0, 0] or 1)

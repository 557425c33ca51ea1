"""Which columns a model's scores depend on."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..inputs import Constant, Hidden, has_columns, indexable_rows, take_input
from ..support import MatrixLike
from ._copies import joint_codes, sample_evenly

# To see whether a model reads some columns, so many rows are each given so many other values.
_ROWS_TO_TRY = 4000
_VALUES_TO_TRY = 6

# A smaller relative change in a score is rounding, as from a sum in single precision.
_SCORE_TOLERANCE = 1e-6


def reads(score: Callable[[MatrixLike], np.ndarray], columns: Hidden, X: MatrixLike) -> bool:
    """Whether a model's scores change when rows are given other values in these columns.

    It is also true if that cannot be tried, because nothing then shows that the model is blind.
    """
    if not columns.positions:
        return False
    if not (has_columns(X) or sparse.issparse(X)):
        return True
    X = indexable_rows(X)
    located = columns.located(X)
    if not located.positions:
        return False
    combination = joint_codes(located.read(X))
    sizes = np.bincount(combination)
    if len(sizes) < 2:
        return True
    # A rare group is sampled as much as a common one.
    sample = take_input(X, sample_evenly(combination, _ROWS_TO_TRY / len(sizes)))
    scores = score(sample)
    for tried in _codes_to_try(sizes):
        row = int(np.argmax(combination == tried))
        constants = tuple(Constant.at(X, row, position) for position in located.positions)
        changed = score(located._replace(constants=constants).mask(sample))
        if not np.allclose(scores, changed, rtol=_SCORE_TOLERANCE, atol=0):
            return True
    return False


def _codes_to_try(sizes: np.ndarray) -> np.ndarray:
    """A few codes, evenly spaced from the rarest to the commonest."""
    ranks = np.linspace(0, len(sizes) - 1, min(len(sizes), _VALUES_TO_TRY)).astype(int)
    return np.argsort(sizes, kind="stable")[ranks]

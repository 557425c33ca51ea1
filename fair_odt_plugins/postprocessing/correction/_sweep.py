"""The true counts of one table of points, at many cut-offs."""

from typing import NamedTuple

import numpy as np

from ._people import People

# The cut-offs that are tried: so many on either side of the table's own, and so many quantiles.
_NEAR_CUTS = 300
_FAR_CUTS = 300
# In standard deviations. Adjusted scores that differ only by rounding are never parted.
_ROUNDING = 1e-9
# A cut-off is close to the table's own if no more than this share of the people lie between them.
_CLOSE_SHARE = 0.001


class Sweep(NamedTuple):
    """For each cut-off, from accepting all who are eligible to accepting nobody.

    Attributes
    ----------
    below, above : ndarray
        The best adjusted score that it refuses, and the worst that it accepts.
    accepted : ndarray of shape (cut-offs, blocks, 2)
        The weight that it accepts in each cell.
    gain : ndarray
        What it adds to the objective.
    is_close : ndarray of bool
        Whether it is close to the table's own cut-off.
    """

    below: np.ndarray
    above: np.ndarray
    accepted: np.ndarray
    gain: np.ndarray
    is_close: np.ndarray


def sweep(people: People, gains: np.ndarray, adjusted: np.ndarray, cutoff: float) -> Sweep:
    """`adjusted` is minus infinity for those who are not eligible."""
    ordered = np.sort(adjusted[people.is_eligible])
    # A cut refuses that many of the ordered scores.
    cuts = np.flatnonzero(np.diff(ordered, prepend=-np.inf, append=np.inf) > _ROUNDING)
    own = int(cuts.searchsorted(ordered.searchsorted(cutoff)))
    near = np.arange(own - _NEAR_CUTS, own + _NEAR_CUTS + 1).clip(0, len(cuts) - 1)
    far = np.linspace(0, len(cuts) - 1, _FAR_CUTS).astype(int)
    tried = cuts[np.union1d(near, far)]
    ends = np.concatenate([[-np.inf], ordered, [np.inf]])
    n_passed = ends[tried + 1].searchsorted(adjusted, side="right")

    n_cells = people.cells.shape[1]
    entry = n_passed.repeat(np.diff(people.cells.indptr)) * n_cells + people.cells.indices
    by_cell = np.bincount(entry, people.cells.data, (len(tried) + 1) * n_cells)
    return Sweep(
        below=ends[tried],
        above=ends[tried + 1],
        accepted=_above_each_cut(by_cell.reshape(len(tried) + 1, -1, 2)),
        gain=_above_each_cut(np.bincount(n_passed, gains, len(tried) + 1)),
        is_close=np.abs(tried - cuts[own]) <= 1 + _CLOSE_SHARE * len(ordered),
    )


def _above_each_cut(by_cuts_passed: np.ndarray) -> np.ndarray:
    return by_cuts_passed[::-1].cumsum(axis=0)[::-1][1:]

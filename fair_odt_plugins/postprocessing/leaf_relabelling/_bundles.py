"""The sets of leaves that flip together.

Given a choice of many tiny leaves, an optimiser meets the bound with those whose few rows happen to
suit it, and nothing carries over to new people. So in a tree with more leaves than the rows can
support, small neighbours that decide alike are joined.
"""

import numpy as np
from scipy import sparse

from ...trees import Tree

# A tree is bundled if it has more leaves than the first, and fewer rows to a leaf than the second.
_MANY_LEAVES = 64
_ROWS_A_BUNDLE = 100

# With few rows the bundles shrink, so that there are still about this many to choose among.
_FEWEST_BUNDLES = 16


def bundle_leaves(
    tree: Tree, accepts: np.ndarray, size: np.ndarray, n_rows: int
) -> sparse.csr_array:
    """A 0/1 matrix of bundles by nodes, from each node's decision and each leaf's weight."""
    n_supported = n_rows / _ROWS_A_BUNDLE
    if len(tree.leaves) <= max(_MANY_LEAVES, n_supported):
        bundles = [[leaf] for leaf in tree.leaves if size[leaf]]
    else:
        least_size = size.sum() / max(_FEWEST_BUNDLES, n_supported)
        bundles = _join_neighbours(tree, ~accepts, size, least_size)
        bundles += _join_neighbours(tree, accepts, size, least_size)
    starts = np.cumsum([0, *map(len, bundles)])
    return sparse.csr_array(
        (np.ones(starts[-1]), np.concatenate(bundles), starts), shape=(len(bundles), len(size))
    )


def _join_neighbours(
    tree: Tree, is_included: np.ndarray, size: np.ndarray, least_size: float
) -> list[list[int]]:
    """From the leaves upward, a subtree's loose leaves form a bundle once they are large enough."""
    bundles = []
    loose: dict[int, list[int]] = {}
    for node in reversed(range(len(size))):
        if tree.splits[node] is None:
            leaves = [node] if is_included[node] else []
        else:
            yes, no = tree.children[node]
            leaves = loose.pop(yes) + loose.pop(no)
        if size[leaves].sum() >= least_size:
            bundles.append(leaves)
            leaves = []
        loose[node] = leaves
    if loose[0]:
        bundles.append(loose[0])
    return bundles

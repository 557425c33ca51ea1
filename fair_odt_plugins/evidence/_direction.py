"""Whether scores run the way that they are said to.

A probability of default, read as a probability of repaying, gives a whole report with the
disparity reversed. The labels show that mistake.
"""

import numpy as np

from ..problem import Problem, Rows, share

# Scores are refused if their AUC is this many standard errors, and this far, below one half.
_STANDARD_ERRORS = 3
_LEAST_SHORTFALL = 0.02


def check_direction(
    scores: np.ndarray, problem: Problem, rows: Rows, subject: str, remedy: str
) -> None:
    """Refuse scores that rank clearly worse than chance. There is one for each given row."""
    scores = rows.kept(scores)
    if rows.has_outcome is not None:
        rows = rows.with_outcomes
        problem = problem.on(rows)
    total = problem.weight.sum(axis=0)
    weighted = scores if rows.weight is None else scores * rows.weight
    of_positives = weighted @ rows.positive
    # Nearly all scores pass this test of the means, which needs no sort.
    if not total.all() or of_positives / total[1] >= (weighted.sum() - of_positives) / total[0]:
        return
    squares = problem.weight if problem.squares is None else problem.squares
    auc = share(_ordered_pairs(scores, rows), problem.weight.prod(axis=1).sum())
    if is_worse_than_chance(auc, problem.weight, squares):
        raise ValueError(
            f"{subject} rank clearly worse than chance for the favourable label, "
            f"{problem.labels.pos_label!r}: the AUC is {auc:.2f}. {remedy}"
        )


def is_worse_than_chance(auc: np.ndarray, weight: np.ndarray, squares: np.ndarray) -> bool:
    """For an AUC within the blocks, whose cells have this `weight` and these `squares`."""
    pairs = weight.prod(axis=1)
    if not pairs.any():
        return False
    negatives, positives = share(weight**2, squares).T
    # Mann and Whitney's variance of an AUC at chance, in each block.
    variances = share(negatives + positives + 1, 12 * negatives * positives)
    error = np.sqrt(variances @ pairs**2) / pairs.sum()
    return bool(0.5 - auc > max(_STANDARD_ERRORS * error, _LEAST_SHORTFALL))


def _ordered_pairs(scores: np.ndarray, rows: Rows) -> float:
    """The weight of pairs within a block whose positive has the higher score. A tie counts half.

    Pairs across groups are left out, so that a model which marks one group down is not taken for
    one that runs backwards.
    """
    order = np.lexsort((scores, rows.block))
    block = rows.block[order]
    is_new = (np.diff(block, prepend=-1) != 0) | (np.diff(scores[order], prepend=np.nan) != 0)
    level = is_new.cumsum() - 1
    weight = None if rows.weight is None else rows.weight[order]
    by_level = np.bincount(2 * level + rows.positive[order], weight, 2 * (level[-1] + 1))
    negatives, positives = by_level.reshape(-1, 2).T
    below = negatives.cumsum() - negatives
    block_of_level = block[is_new]
    below_in_block = below - below[block_of_level.searchsorted(block_of_level)]
    return float(positives @ (below_in_block + negatives / 2))

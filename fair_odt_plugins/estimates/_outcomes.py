"""Each row's chance of the favourable outcome, for the rows that have none.

Both models assume that outcomes go on below the known rows as they do among them. That is so if
they are missing by chance, and is the usual assumption of reject inference if they are not.
"""

from collections.abc import Collection

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from ..columns import Indicators
from ..problem import Rows
from ..support import MatrixLike
from ._logistic import logistic

# Probabilities are kept this far from 0 and 1, for their log-odds.
_LEAST_PROBABILITY = 1e-4

# The standard deviations of normal priors: on the slope, about 1, and on a group's log-odds beside
# the others'. They matter only where few outcomes of one kind are known.
_SLOPE_PRIOR = 0.5
_GROUP_PRIOR = 0.5
_LEAST_SLOPE = 0.01

# The same for each column of the design.
_COLUMN_PRIOR = 0.2
# A cut-off on a score parts the known rows perfectly. Steps could trace it, and would then say
# nothing of who is far below it. So the other columns are this much larger, and less penalised.
_TREND_SCALE = 10


def outcomes_by_score(
    oriented: np.ndarray, are_probabilities: bool, fitted: Rows, others: Collection[Rows] = ()
) -> np.ndarray:
    """Platt's calibration of each given row's score, on the `fitted` rows that have an outcome.

    The log-odds rise in a straight line with the score, or with a probability's own log-odds. Each
    group has its own level, since a model may be right for one and not for another. The `others`
    are more of the same given rows, whose groups are needed for that.
    """
    standardized = (oriented - oriented.mean()) / (oriented.std() or 1)
    score = _log_odds(oriented) if are_probabilities else standardized
    groups = sum(_group_shares(rows) for rows in (fitted, *others))
    line = sparse.csr_array(np.column_stack([np.ones(len(score)), score]))
    design = sparse.hstack([line, groups], format="csr")
    n_groups = design.shape[1] - 2
    centre = np.append([0, 1], np.zeros(n_groups))
    spread = np.append([np.inf, _SLOPE_PRIOR], np.full(n_groups, _GROUP_PRIOR))
    least = np.append([-np.inf, _LEAST_SLOPE], np.full(n_groups, -np.inf))
    change = logistic(design, _known_weights(fitted), design @ centre, spread, least - centre)
    return expit(design @ (centre + change))


def outcomes_by_columns(
    X: MatrixLike, ignored: Collection[int], rows: Rows, by_score: np.ndarray | None = None
) -> np.ndarray:
    """The chances `by_score`, mended by a logistic regression on X for what the score misreads.

    Without a score, the log-odds of having an outcome stands for the one that decided. If nobody
    who is two months late was ever accepted, the outcomes alone cannot show what that means.
    """
    indicators = Indicators.of(X, ignored, rows.positions)
    design = indicators.design
    weights = _known_weights(rows)[:, indicators.sample]
    is_known = weights.any(axis=0)
    if by_score is None:
        propensity = np.zeros(rows.n_given)
        if design.size and is_known.any() and not is_known.all():
            scale = np.where(indicators.is_step, 1, _TREND_SCALE)
            model = LogisticRegression(solver="newton-cg").fit(design * scale, is_known)
            propensity = indicators.times(model.coef_[0] * scale)
        by_score = outcomes_by_score(propensity, False, rows)
    offset = _log_odds(by_score)
    known = indicators.sample[is_known]
    change = logistic(design[is_known], weights[:, is_known], offset[known], _COLUMN_PRIOR)
    return expit(offset + indicators.times(change))


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


def _group_shares(rows: Rows) -> sparse.csr_array:
    """Each given row's share of each group, whatever its stratum."""
    share = np.ones(len(rows.block)) if rows.part is None else rows.part
    places = rows.given_row, rows.blocks.group[rows.block]
    return sparse.csr_array((share, places), shape=(rows.n_given, len(rows.blocks.groups)))


def _known_weights(rows: Rows) -> np.ndarray:
    """Each given row's weight as a known negative and positive, scaled so that a row is about 1."""
    known = rows.with_outcomes
    key = rows.positive * rows.n_given + rows.given_row
    weights = np.bincount(key, known.weight, 2 * rows.n_given).reshape(2, -1)
    return weights * (np.count_nonzero(weights) / (weights.sum() or 1))

"""The probability of the favourable label at each score, as a smooth and rising curve.

It stands for the labels in the objective. So points cannot chase the luck of the labels, nor
retrain the model: they only serve the constraints.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

# The log-odds are linear in the score between these quantiles of it.
_KNOTS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
# The scores are pooled into this many bins of equal size, which is ample for so few knots.
_BINS = 200
# The penalty on a change of slope at a knot, against a log-likelihood in which a row counts as 1.
_SMOOTHING = 1.0
# In log-odds for a standard deviation of the score, so that a better score is always worth more.
_LEAST_SLOPE = 0.01


class Calibration(NamedTuple):
    """The log-odds at each knot. Beyond the ends, they go on at their mean slope."""

    knots: np.ndarray
    log_odds: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, by_label: np.ndarray) -> Self:
        """By penalised logistic regression, on standardised scores and each label's weight."""
        edges = np.unique(np.quantile(scores, np.linspace(0, 1, _BINS + 1)))
        pooled = np.searchsorted(edges, scores)
        # Half a row of each label keeps the odds finite if the scores separate the labels.
        weights = by_label * (len(scores) / by_label.sum()) + 0.5 / len(scores)
        negatives, positives = (np.bincount(pooled, weight) for weight in weights.T)
        centres = np.bincount(pooled, scores) / np.maximum(np.bincount(pooled), 1)

        knots = np.unique(np.quantile(scores, _KNOTS))
        if len(knots) == 1:
            knots = knots[0] + np.array([0.0, 1.0])
        widths = np.diff(knots)
        design = np.column_stack([np.ones(len(centres)), (centres[:, None] - knots[:-1])])
        design[:, 1:] = design[:, 1:].clip(0, widths)
        bends = np.diff(np.eye(len(knots))[1:], axis=0)

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            log_odds = design @ parameters
            bend = bends @ parameters
            value = -positives @ log_expit(log_odds) - negatives @ log_expit(-log_odds)
            residuals = (negatives + positives) * expit(log_odds) - positives
            gradient = design.T @ residuals + _SMOOTHING * bends.T @ bend
            return (value + _SMOOTHING * bend @ bend / 2) / len(scores), gradient / len(scores)

        start = np.append(knots[0], np.ones(len(widths)))
        bounds = [(None, None)] + [(_LEAST_SLOPE, None)] * len(widths)
        found = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-10).x
        return cls(knots, np.cumsum([found[0], *(found[1:] * widths)]))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        slope = np.ptp(self.log_odds) / np.ptp(self.knots)
        beyond = scores - scores.clip(self.knots[0], self.knots[-1])
        return expit(np.interp(scores, self.knots, self.log_odds) + slope * beyond)

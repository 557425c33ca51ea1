"""Logistic regression with an offset, limits and a penalty for each coefficient."""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, minimize
from scipy.special import log_expit


def logistic(
    design: np.ndarray | sparse.csr_array,
    weights: np.ndarray,
    offset: np.ndarray,
    spread: np.ndarray | float,
    least: np.ndarray | float = -np.inf,
) -> np.ndarray:
    """The likeliest coefficients, under normal priors about 0. scikit-learn takes no `offset`."""
    negatives, positives = weights

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = offset + design @ coefficients
        pull = coefficients / spread**2
        log_chance = log_expit(log_odds)
        value = np.sum(negatives * log_odds - (negatives + positives) * log_chance)
        residuals = (negatives + positives) * np.exp(log_chance) - positives
        return value + pull @ coefficients / 2, design.T @ residuals + pull

    start = np.zeros(design.shape[1])
    if not start.size:
        return start
    return minimize(loss, start, jac=True, bounds=Bounds(least), method="L-BFGS-B", tol=1e-10).x

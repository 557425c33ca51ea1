"""One step of the method of multipliers on a local model.

With x the variables, x₀ where the model was made, and A x + E levels ≤ b the limits, it minimises

    damping/2 · (x − x₀)ᵀ H (x − x₀) − gradientᵀ x + the penalties
        + Σ firmness/2 · (A x + E levels + slack − b + multiplier / firmness)².

The terms' weights and the slacks are all positive, so this is a non-negative least squares problem.
"""

import numpy as np
from scipy import linalg
from scipy.optimize import nnls

from ._local_model import Iterate, LocalModel

# A rate that hardly anybody near the cut-off counts in is held no more than so many times as
# firmly as the most movable one.
_GREATEST_RATIO = 1e6
# The weight of the row that holds a term to its upper limit, against the term's own curvature.
_CAP_WEIGHT = 100


def take_step(
    model: LocalModel, start: Iterate, room: np.ndarray, stiffness: float, damping: float
) -> Iterate:
    """The next table after `start`, whose true rates leave this `room` in each limit."""
    limits = model.setting.limits
    n_terms = len(model.used)
    hessian = damping * model.hessian
    factor = linalg.cholesky(hessian + np.diag(model.ridge))
    linear = hessian @ model.variables(model.at) + model.gradient - model.lasso
    objective_target = linalg.solve_triangular(factor, linear, trans="T")

    least = max(model.sensitivity.max(initial=0) / _GREATEST_RATIO, np.finfo(float).tiny ** 0.5)
    firmness = damping * stiffness / np.maximum(model.sensitivity, least)[limits.rate]
    limit_weight = np.sqrt(firmness)
    of_variables = limits.coefficient[:, None] * model.jacobian[limits.rate]
    limit_target = room + of_variables @ model.variables(start) - start.multipliers / firmness

    caps = np.array([model.setting.terms[j].most for j in model.used])
    capped = np.flatnonzero(np.isfinite(caps))
    cap_weight = _CAP_WEIGHT * np.sqrt(np.diag(hessian) + model.ridge)[capped]

    variables = np.vstack(
        [
            factor,
            limit_weight[:, None] * of_variables,
            cap_weight[:, None] * np.eye(n_terms + 1)[capped],
        ]
    )
    target = np.concatenate(
        [objective_target, limit_weight * limit_target, cap_weight * caps[capped]]
    )
    limit_rows = slice(n_terms + 1, n_terms + 1 + len(firmness))
    levels = np.zeros((len(target), limits.of_levels.shape[1]))
    levels[limit_rows] = limit_weight[:, None] * limits.of_levels
    slacks = np.eye(len(target))[:, n_terms + 1 :]
    # The intercept and the levels may have either sign, so each is the difference of two.
    system = np.hstack([variables, -variables[:, -1:], levels, -levels, slacks])
    found = _least_squares(system, target)

    weights = np.zeros(len(start.weights))
    weights[model.used] = model.signs * np.minimum(found[:n_terms], caps)
    multipliers = limit_weight * (system @ found - target)[limit_rows]
    return Iterate(weights, found[n_terms] - found[n_terms + 1], np.maximum(multipliers, 0))


def _least_squares(system: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The solver's tolerances are absolute, so everything is first scaled to length 1."""
    lengths = np.linalg.norm(system, axis=0)
    lengths[lengths == 0] = 1
    size = np.linalg.norm(target) or 1.0
    found, _ = nnls(system / lengths, target / size, maxiter=50 * len(lengths))
    return found * size / lengths

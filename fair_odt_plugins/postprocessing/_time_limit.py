"""What a post-processor says at its time limit."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..support import Deadline, warn

STOPPED_EARLY = "The search stopped at its time limit, so a better rule may exist."


def advice_on_closest(advice: str, deadline: Deadline) -> str:
    """The end of an `InfeasibleConstraintError`, whose closest rule a search has looked for."""
    if deadline.has_passed:
        return f"That is the closest found within time_limit, and a closer one may exist. {advice}"
    return advice


def warn_of_time_limit(method: str, optimality_gap: float = np.inf) -> None:
    shortfall = "a better one may exist"
    if np.isfinite(optimality_gap):
        shortfall = f"another could add at most {optimality_gap:.2g} to the objective"
    warn(
        f"{method} stopped at time_limit. The rule meets the constraints, and {shortfall}. Raise "
        "time_limit to search further.",
        ConvergenceWarning,
    )

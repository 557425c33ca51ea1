"""How a post-processor keeps its time limit. A deadline is on the clock of `time.monotonic`."""

import time

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..support import warn

# In seconds. Most fits take a small part of this.
DEFAULT_TIME_LIMIT = 30

STOPPED_EARLY = "The search stopped at its time limit, so a better rule may exist."


def deadline_after(time_limit: float) -> float:
    return time.monotonic() + time_limit


def has_passed(deadline: float) -> bool:
    return time.monotonic() >= deadline


def halfway_to(deadline: float) -> float:
    """The deadline of a first step that must leave time for a second."""
    return (time.monotonic() + deadline) / 2


def out_of_time() -> TimeoutError:
    return TimeoutError(
        "No rule that meets the bounds was found within time_limit. Raise time_limit, loosen a "
        "bound, or merge small groups."
    )


def check_deadline(deadline: float) -> None:
    if has_passed(deadline):
        raise out_of_time()


def advice_on_closest(advice: str, deadline: float) -> str:
    """The end of an `InfeasibleConstraintError`, whose closest rule a search has looked for."""
    if has_passed(deadline):
        return f"That is the closest found within time_limit, and a closer one may exist. {advice}"
    return advice


def warn_of_time_limit(method: str, optimality_gap: float = np.inf) -> None:
    room = "a better one may exist"
    if np.isfinite(optimality_gap):
        room = f"another could add at most {optimality_gap:.2g} to the objective"
    warn(
        f"{method} stopped at time_limit. The rule meets the constraints, and {room}. Raise "
        "time_limit to search further.",
        ConvergenceWarning,
    )

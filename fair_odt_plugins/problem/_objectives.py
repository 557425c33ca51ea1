"""What a rule maximises, as a linear function of the weight that it accepts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias, cast

import numpy as np

from ..inputs import check_number
from ..support import listing

ObjectiveName = Literal[
    "accuracy_score",
    "balanced_accuracy_score",
    "selection_rate",
    "true_positive_rate",
    "true_negative_rate",
]

# Each objective is  a × (negatives accepted) + b × (positives accepted) + c.  These give (a, b, c)
# from the total weight of the negatives, n, and of the positives, p.
_OBJECTIVES: dict[str, Callable[[float, float], tuple[float, float, float]]] = {
    "accuracy_score": lambda n, p: (-1 / (n + p), 1 / (n + p), n / (n + p)),
    "balanced_accuracy_score": lambda n, p: (-0.5 / n, 0.5 / p, 0.5),
    "selection_rate": lambda n, p: (1 / (n + p), 1 / (n + p), 0.0),
    "true_positive_rate": lambda n, p: (0.0, 1 / p, 0.0),
    "true_negative_rate": lambda n, p: (-1 / n, 0.0, 1.0),
}


@dataclass(frozen=True, kw_only=True)
class ErrorCosts:
    """The objective of least mean cost. Its value is minus that cost.

    Parameters
    ----------
    false_positive : float, default=1.0
        The cost of accepting a negative.
    false_negative : float, default=1.0
        The cost of rejecting a positive.

    See Also
    --------
    Parity : A constraint to maximise the objective under.

    Examples
    --------
    >>> print(ErrorCosts(false_positive=4))
    minus the mean cost (4 a false positive, 1 a false negative)
    """

    false_positive: float = 1.0
    false_negative: float = 1.0

    def __post_init__(self) -> None:
        check_number("false_positive", self.false_positive, 0, 1e100)
        check_number("false_negative", self.false_negative, 0, 1e100)
        if self.false_positive == self.false_negative == 0:
            raise ValueError("false_positive and false_negative cannot both be 0.")

    def __str__(self) -> str:
        costs = (
            f"{self.false_positive:g} a false positive, {self.false_negative:g} a false negative"
        )
        return f"minus the mean cost ({costs})"


Objective: TypeAlias = ObjectiveName | ErrorCosts


def check_objective(objective: object) -> Objective:
    named = isinstance(objective, str) and objective in _OBJECTIVES
    if not named and not isinstance(objective, ErrorCosts):
        raise ValueError(
            f"objective must be an ErrorCosts or one of {listing(_OBJECTIVES)}; got {objective!r}."
        )
    return cast(Objective, objective)


def is_symmetric(objective: Objective) -> bool:
    """Whether swapping the two labels leaves the objective as it is."""
    if isinstance(objective, ErrorCosts):
        return objective.false_positive == objective.false_negative
    return objective in ("accuracy_score", "balanced_accuracy_score")


def linear_terms(objective: Objective, total: np.ndarray) -> tuple[np.ndarray, float]:
    """The coefficients of an accepted negative and positive, and the value of accepting none."""
    negatives, positives = total.tolist()
    if isinstance(objective, ErrorCosts):
        costs = np.array([-objective.false_positive, objective.false_negative])
        return costs / total.sum(), -objective.false_negative * positives / total.sum()
    negative, positive, base = _OBJECTIVES[objective](negatives, positives)
    return np.array([negative, positive]), base

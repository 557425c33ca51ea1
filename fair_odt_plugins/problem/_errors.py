"""What can go wrong with a constraint."""


class InfeasibleConstraintError(ValueError):
    """The method cannot meet the constraints.

    Parameters
    ----------
    message : str
        What cannot be met, and what to try.
    closest_gap : float, default=None
        What the closest rule reaches on the constraint that it misses most: its gap, or its
        ratio or lowest rate if the constraint bounds that. It is kept as an attribute.
    """

    def __init__(self, message: str, closest_gap: float | None = None) -> None:
        super().__init__(message)
        self.closest_gap = closest_gap


class UnsupportedConstraintError(ValueError):
    """The method does not take this kind of constraint."""


class UndefinedRateWarning(UserWarning):
    """A group lacks the class that a rate needs, and is left out of that one constraint."""

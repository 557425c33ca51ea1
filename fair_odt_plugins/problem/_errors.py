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

    See Also
    --------
    fair_odt_adapters.tradeoff_curve : Shows which bounds can be met.

    Examples
    --------
    >>> from fair_odt_adapters.fairlearn import RejectOptionClassifier
    >>> from fair_odt_plugins import Capacity
    >>> model = RejectOptionClassifier("precomputed", constraints=Capacity(0.3, 0.2))
    >>> try:
    ...     model.fit([0.1, 0.9], [0, 1])
    ... except InfeasibleConstraintError as error:
    ...     print(error.closest_gap)
    0.5
    """

    def __init__(self, message: str, closest_gap: float | None = None) -> None:
        super().__init__(message)
        self.closest_gap = closest_gap


class UnsupportedConstraintError(ValueError):
    """The method does not take this kind of constraint."""


class UndefinedRateWarning(UserWarning):
    """A group lacks the class that a rate needs, and is left out of that one constraint.

    See Also
    --------
    SmallGroupWarning : A group has few rows behind a rate.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", UndefinedRateWarning)  # Refuse such data.
    """

"""The rates that a constraint can bound. A new one needs only an entry in this file."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ..support import listing
from ._cells import share

Outcome = Literal["tn", "fp", "fn", "tp"]

# In the order of a flattened confusion matrix, whose axes are the true label and the decision.
_OUTCOMES: tuple[Outcome, ...] = ("tn", "fp", "fn", "tp")


class Vocabulary(NamedTuple):
    """A reader's words for the two decisions and the two true outcomes."""

    accepted: str = "accepted"
    refused: str = "refused"
    good: str = "good"
    bad: str = "bad"


class Rate:
    """A share of people: a numerator over a denominator, both sums of confusion counts.

    The counts are ``"tp"``, ``"fp"``, ``"tn"`` and ``"fn"``, where the positive class is the
    favourable one. A rate can take the place of a name in `MinimumRate` and in `Parity`.

    Parameters
    ----------
    name : str
        Its name in messages, tables and files.
    numerator : list of {"tp", "fp", "tn", "fn"}
        The people who are counted. They must all be in the denominator.
    denominator : list of {"tp", "fp", "tn", "fn"}
        The people among whom they are counted.
    description : str, default=None
        The rate in words, for a report. ``{accepted}``, ``{refused}``, ``{good}`` and ``{bad}``
        stand for the reader's words for the decisions and the outcomes.

    See Also
    --------
    MinimumRate : A floor on a rate.
    Parity : A bound on how far a rate may differ between groups.
    Constraint : The base class for a bound of your own.

    Examples
    --------
    >>> rate = Rate("negative_predictive_value", numerator=["tn"], denominator=["tn", "fn"])
    >>> rate.value([[30, 10], [20, 40]]).item()
    0.6
    """

    def __init__(
        self,
        name: str,
        numerator: Collection[Outcome],
        denominator: Collection[Outcome],
        description: str | None = None,
    ) -> None:
        self.name = name
        self.numerator = _read_outcomes(numerator, "numerator")
        self.denominator = _read_outcomes(denominator, "denominator")
        self.description = description or f"the {str(name).replace('_', ' ')}"
        if not isinstance(name, str) or not name:
            raise ValueError(f"A rate's name must be text; got {name!r}.")
        if not set(self.numerator) < set(self.denominator):
            raise ValueError(
                f"The numerator of {name} must be a part of its denominator, and not all of it."
            )

    def __init_subclass__(cls) -> None:
        # Solvers, intervals and files read only the counts, and would disagree with an override.
        allowed = {"__init__", "__doc__", "__module__", "__repr__", "describe"}
        overridden = sorted(vars(cls).keys() & vars(Rate).keys() - allowed)
        overridden = [name for name in overridden if not name.startswith("__")]
        if overridden and cls.__module__ != __name__:
            raise TypeError(
                f"{cls.__name__} overrides {listing(overridden)}. A rate is defined by its "
                "numerator and denominator alone: pass those to Rate.__init__."
            )

    @property
    def parts(self) -> Sequence["Rate"]:
        """The plain shares of which it is the mean."""
        return (self,)

    @cached_property
    def _masks(self) -> tuple[np.ndarray, np.ndarray]:
        """Whether each (part, label, decision) is in the numerator, and in the denominator."""
        numerators = [np.isin(_OUTCOMES, part.numerator) for part in self.parts]
        denominators = [np.isin(_OUTCOMES, part.denominator) for part in self.parts]
        return np.reshape(numerators, (-1, 2, 2)) * 1, np.reshape(denominators, (-1, 2, 2)) * 1

    @cached_property
    def labels(self) -> np.ndarray:
        """Whether each part's denominator can hold negatives, and positives."""
        return self._masks[1].max(axis=2)

    @cached_property
    def outcomes_needed(self) -> np.ndarray:
        """Whether it reads the outcomes of the refused, and of the accepted."""
        masks = np.concatenate(self._masks)
        return (masks[:, 0] != masks[:, 1]).any(axis=0)

    @cached_property
    def needs_labels(self) -> bool:
        """Whether it cannot be computed from the decisions alone."""
        return bool(self.outcomes_needed.any())

    @cached_property
    def is_linear(self) -> bool:
        """Whether no decision changes its denominator. Precision's is the number accepted."""
        denominator = self._masks[1]
        return bool((denominator[..., 0] == denominator[..., 1]).all())

    @cached_property
    def is_monotone(self) -> bool:
        """Whether it is the share that gets one decision, so that it follows a threshold."""
        numerator, denominator = self._masks
        only_one_decision = (denominator * [1, 0], denominator * [0, 1])
        return self.is_linear and any((numerator == mask).all() for mask in only_one_decision)

    def value(self, counts: np.ndarray) -> np.ndarray:
        """The rate, or NaN where its denominator is empty.

        Parameters
        ----------
        counts : array-like of shape (..., 2, 2)
            Confusion matrices, by true label and then by decision, as scikit-learn has them.

        Returns
        -------
        ndarray of shape (...)
        """
        hits, misses = self.tally(np.asarray(counts))
        total = hits + misses
        return np.where(total > 0, share(hits, total), np.nan).mean(axis=-1)

    def describe(self, words: Vocabulary) -> str:
        """The rate in a reader's words.

        Parameters
        ----------
        words : Vocabulary
            The words for the decisions and the outcomes.

        Returns
        -------
        str
        """
        text = self.description
        for placeholder, word in words._asdict().items():
            text = text.replace(f"{{{placeholder}}}", word)
        return text

    def tally(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each part's numerator and the rest of its denominator, from confusion matrices."""
        numerator, denominator = self._masks
        hits = np.einsum("...yd,kyd->...k", counts, numerator)
        return hits, np.einsum("...yd,kyd->...k", counts, denominator - numerator)

    def design_effect(self, counts: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """What uncertain labels add to its variance, as a multiple of a plain share's.

        `variance[subgroup, decision]` is that of the positives. By the delta method, a part
        r = N / D gains Σ variance × (the change in N − r D if a label turns)² / D². The result has
        the shape of `counts`, with each part's figure in the cells of its denominator.
        """
        numerator, denominator = self._masks
        hits, misses = self.tally(counts)
        rate = share(hits, hits + misses)
        change = np.diff(numerator - rate[..., None, None] * denominator, axis=-2)[..., 0, :]
        added = (change**2 * variance[:, None]).sum(axis=-1)
        return np.einsum("sk,kyd->syd", share(added, rate * misses), denominator)

    def rows_behind(self, weight: np.ndarray, share_accepted: float | None = None) -> np.ndarray:
        """Each subgroup's least denominator, from weight[subgroup, label]. If that depends on the
        decisions, it is for the given share accepted, or else as large as it can be.
        """
        if share_accepted is None or self.is_linear:
            return (weight @ self.labels.T).min(axis=1)
        expected = self._masks[1] @ [1 - share_accepted, share_accepted]
        return (weight @ expected.T).min(axis=1)

    def linear_form(self, weight: np.ndarray, level: float = 0) -> tuple[np.ndarray, np.ndarray]:
        """What one accepted negative and positive add to each subgroup's rate, and its offset.

        N / D >= level is the same as (N + level * (W - D)) / W >= level, for any fixed W > 0. So
        everybody outside the denominator counts as `level`, which makes any rate linear.
        """
        numerator, denominator = self._masks
        counted = numerator + level * (self.labels[..., None] - denominator)
        per_person = share(1 / len(self.parts), weight @ self.labels.T)
        if_refused = per_person @ counted[..., 0]
        if_accepted = per_person @ counted[..., 1]
        return if_accepted - if_refused, (if_refused * weight).sum(axis=1)

    def signature(self, *, swap_labels: bool = False, opposite: bool = False) -> frozenset[bytes]:
        """What it counts, whatever its name: with the classes swapped, or as one minus itself."""
        numerator, denominator = self._masks
        masks = np.stack([denominator - numerator if opposite else numerator, denominator], axis=1)
        return frozenset(
            part.tobytes() for part in (masks[..., ::-1, ::-1] if swap_labels else masks)
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rate) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @cached_property
    def _key(self) -> tuple[str, frozenset[bytes]]:
        return self.name, self.signature()

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Rate({self.name!r}, {list(self.numerator)}, {list(self.denominator)})"


class _MeanRate(Rate):
    """The mean of several plain rates."""

    def __init__(self, name: str, parts: Sequence[Rate], description: str) -> None:
        self.name = name
        self._parts = parts
        self.description = description

    @property
    def parts(self) -> Sequence[Rate]:
        return self._parts

    def __repr__(self) -> str:
        return f"the mean of {listing(self.parts)}"


def _read_outcomes(given: Collection[Outcome], argument: str) -> tuple[Outcome, ...]:
    names = [given] if isinstance(given, str) else list(given)
    if not names or any(name not in _OUTCOMES for name in names):
        raise ValueError(f"{argument} must list some of {listing(_OUTCOMES)}; got {given!r}.")
    return tuple(outcome for outcome in _OUTCOMES if outcome in names)


SELECTION_RATE = Rate("selection_rate", ["tp", "fp"], _OUTCOMES, "the share {accepted}")
TRUE_POSITIVE_RATE = Rate(
    "true_positive_rate",
    ["tp"],
    ["tp", "fn"],
    "the share {accepted} among cases whose outcome was {good}",
)
FALSE_POSITIVE_RATE = Rate(
    "false_positive_rate",
    ["fp"],
    ["fp", "tn"],
    "the share {accepted} among cases whose outcome was {bad}",
)
PRECISION = Rate(
    "precision",
    ["tp"],
    ["tp", "fp"],
    "the share whose outcome was {good} among cases that are {accepted}",
)
USUAL_RATES = (SELECTION_RATE, TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE)

RATES = {
    rate.name: rate
    for rate in (
        *USUAL_RATES,
        PRECISION,
        Rate(
            "true_negative_rate",
            ["tn"],
            ["tn", "fp"],
            "the share {refused} among cases whose outcome was {bad}",
        ),
        Rate(
            "false_negative_rate",
            ["fn"],
            ["fn", "tp"],
            "the share {refused} among cases whose outcome was {good}",
        ),
        Rate("error_rate", ["fp", "fn"], _OUTCOMES, "the share decided wrongly"),
        _MeanRate(
            "average_odds",
            [FALSE_POSITIVE_RATE, TRUE_POSITIVE_RATE],
            "the mean of the shares {accepted} among {good} and among {bad} outcomes",
        ),
    )
}

PARITIES: dict[str, tuple[Rate, ...]] = {
    "demographic_parity": (SELECTION_RATE,),
    "equalized_odds": (TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE),
    **{f"{name}_parity": (rate,) for name, rate in RATES.items() if name.endswith("_rate")},
    "predictive_parity": (PRECISION,),
    "average_odds": (RATES["average_odds"],),
}


def check_own_rate(rate: Rate) -> None:
    """A table has one column for each name."""
    if rate != RATES.get(rate.name, rate):
        raise ValueError(f"{rate.name} is the name of another rate. Give yours its own.")

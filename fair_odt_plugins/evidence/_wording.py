"""Figures, verdicts and decisions in a reader's words."""

from collections.abc import Sequence

import numpy as np

from ..inputs import BinaryLabels
from ..problem import Constraint, Vocabulary
from ._intervals import Finding

VERDICTS = {"held": "met", "broken": "not met", "undecided": "not settled"}


def vocabulary(labels: BinaryLabels, decisions: tuple[str, str] | None) -> Vocabulary:
    """Labels that are words, or that are not known to be good and bad, stand for themselves."""
    words = Vocabulary()
    if isinstance(labels.pos_label, str) or not labels.chosen:
        good, bad = (f"“{labels.classes[i]}”" for i in (labels.positive, 1 - labels.positive))
        words = Vocabulary(good, bad, good, bad)
    return words if decisions is None else Vocabulary(*decisions, words.good, words.bad)


def figure_name(constraint: Constraint, among: Sequence[Constraint]) -> str:
    """Enough to tell its figure from those of the constraints that it is `among`."""
    name = constraint.measure
    alike = [other for other in among if other.measure == name]
    if any(other.rates != constraint.rates for other in alike):
        name += " in " + " and ".join(rate.name.replace("_", " ") for rate in constraint.rates)
    return name + constraint.scope


def figure_text(constraint: Constraint, value: float) -> str:
    """With enough digits that it never looks equal to a limit that it is not at."""
    if np.isnan(value):
        return "unknown"
    if value >= 100:
        return "any size"
    limits = [100 * end for end in constraint.allowed if not np.isclose(end, value, 0, 1e-9)]
    digits = next(
        (d for d in range(1, 6) if all(round(100 * value, d) != round(end, d) for end in limits)), 6
    )
    return f"{100 * value:.{digits}f}{constraint.unit}"


def finding_text(constraint: Constraint, finding: Finding) -> str:
    """What follows the name of a figure, in a sentence."""
    estimate, low, high = (figure_text(constraint, value) for value in finding[:3])
    return (
        f"is {estimate} (between {low} and {high}), and must be {constraint.limit_words}: "
        f"{VERDICTS[finding.status]}"
    )

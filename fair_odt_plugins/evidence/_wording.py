"""Figures, verdicts and decisions in a reader's words."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from ..inputs import BinaryLabels
from ..problem import Blocks, Confusion, Constraint, Disparity, Vocabulary
from ..support import listing
from ._estimated_groups import Span
from ._intervals import Finding

VERDICTS = {"held": "met", "broken": "not met", "undecided": "not settled"}

_CHECKS = {
    "none": "The truth lies outside the two if, within a true group, a higher probability of it "
    "works against the group's own effect. Nobody's true group was given to check that.",
    "everybody": "Everybody's true group was given, so the verdict is on those.",
    "theirs": "A rate that needs the outcomes can lie outside both estimates, so it is judged on "
    "the people whose group is known.",
    "open": "A rate that needs the outcomes can lie outside both estimates. Only the true groups "
    "of a fair sample of the people could show that it meets its bound.",
    "narrowed": "The people whose group is known agree, so the range is what both allow.",
    "agrees": "The people whose group is known do not contradict the estimates.",
    "unlike": "The people whose group is known are accepted more or less often than the others, so "
    "they can neither check the estimates nor narrow the range.",
    "failed": "The people whose group is known contradict the probabilities, or that the truth "
    "lies between the estimates. So the range is widened to take in theirs, and may still miss "
    "the truth.",
}


def vocabulary(labels: BinaryLabels, decisions: tuple[str, str] | None) -> Vocabulary:
    """Labels that are words, or that are not known to be good and bad, stand for themselves."""
    words = Vocabulary()
    if isinstance(labels.pos_label, str) or not labels.chosen:
        good, bad = (f"“{labels.classes[i]}”" for i in (labels.positive, 1 - labels.positive))
        words = Vocabulary(f"given {good}", f"given {bad}", good, bad)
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


def furthest_apart(
    constraint: Constraint, blocks: Blocks, confusion: Confusion, words: Vocabulary
) -> str:
    """A sentence that names the groups behind a parity's verdict, or else ""."""
    disparity = Disparity.behind([constraint], blocks) if constraint.compares_groups else None
    if disparity is None:
        return ""
    high, low = disparity.widest_pair(confusion)
    subgroups = [subgroup for band in disparity.bands for subgroup in band.subgroups]
    most = " most clearly" if subgroups[2:] else ""
    rate = low.rate.describe(words).removeprefix("the ")
    return f"The {rate} is{most} lower for “{low.name}” than for “{high.name}”."


def estimates_in_words(
    spans: Mapping[Constraint, Span], name_of: Callable[[Constraint], str]
) -> list[str]:
    """Both estimates of each figure that rests on probabilities, and what checks them."""
    differing = {c: span for c, span in spans.items() if not np.isclose(span.weighted, span.linear)}
    if not differing:
        return []
    figures = "; ".join(
        f"the {name_of(constraint)} is {figure_text(constraint, span.weighted)} by the weighted "
        f"one and {figure_text(constraint, span.linear)} by the linear one"
        for constraint, span in differing.items()
    )
    return [
        f"The groups are probabilities, so there are two estimates: {figures}. Each group's rate "
        "is taken to lie between its two, and the verdict is on the worst that this allows.",
        *dict.fromkeys(_CHECKS[span.check] for span in differing.values()),
    ]


def assumption_text(blocks: Blocks, confusion: Confusion) -> str:
    """What a verdict on probabilities of the groups rests on, as a clause; else ""."""
    if blocks.overlap is None:
        return ""
    groups = [blocks.groups.values[group][0] for group in blocks.group]
    sizes = pd.Series(confusion.counts.sum(axis=(1, 2))).groupby(groups, sort=False).sum()
    shares = (f"{size / sizes.sum():.1%} {name}" for name, size in sizes.items())
    return (
        "assuming that the probabilities of the groups are calibrated for these people, whom they "
        f"make {listing(shares, show=str)}, and that each rate lies between its two estimates"
    )

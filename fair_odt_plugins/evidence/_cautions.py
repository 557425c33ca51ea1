"""Warnings for a rule that is a true optimum, and yet may be of no use."""

import numpy as np

from ..problem import Capacity, Problem, Rows, UndefinedRateWarning
from ..support import listing, warn
from ._intervals import FEWEST_TO_JUDGE, small_sides


class SmallGroupWarning(UserWarning):
    """A group has too few rows for the bound to mean much on new people."""


class ConstantRuleWarning(UserWarning):
    """The best rule gives nearly everybody the same decision."""


def warn_of_weak_rule(problem: Problem, rows: Rows, accepted: np.ndarray) -> None:
    blocks = problem.blocks
    size = rows.sizes(problem.weight)
    for _, rate, lacking in problem.undefined():
        warn(
            f"{rate.name} is undefined for {listing(lacking, show=str)}, where y has one class "
            f"only. It is left out of the constraint there.",
            UndefinedRateWarning,
        )
    small = small_sides(problem.constraints, blocks, problem.weight, size)
    names = listing(small, 5, lambda name: f"{name} ({small[name]:.0f})")
    if small and problem.certificate is None:
        warn(
            f"Among {problem.source}, fewer than {FEWEST_TO_JUDGE} stand behind a constrained rate "
            f"of {names}. On new people, that rate can be off by 0.1 or more. Get more rows, or "
            "merge groups.",
            SmallGroupWarning,
        )
    causes = [f"small groups can force that, so merge {names}"] * bool(small)
    causes += ["the bound may leave nothing better, so loosen it"] * bool(problem.constraints)
    decided = np.array([problem.weight.sum() - accepted.sum(), accepted.sum()])
    capacities = [c.allowed for c in problem.constraints if isinstance(c, Capacity)]
    if any(most < 0.1 or least > 0.9 for least, most in capacities):
        return
    order = slice(None, None, 1 if problem.labels.positive else -1)
    warn_if_constant(
        problem.labels.classes, problem.weight.sum(axis=0)[order], decided[order], causes
    )


def warn_if_constant(
    classes: tuple[object, ...], true: np.ndarray, decided: np.ndarray, causes: list[str]
) -> None:
    """Warn if the rarer decisions are given under a tenth as often as they are right."""
    usual, total = int(decided.argmax()), true.sum()
    others = total - true[usual]
    if total - decided[usual] >= min(others, true[usual]) / 10:
        return
    if true[usual] > 2 * others:
        remedy = "weigh the classes equally (a balanced objective), or by the costs of errors"
        cause = f"only {others / total:.0%} of the rows have another label, so {remedy}"
        causes = [*causes, cause] if others > total / 5 else [cause, *causes]
    causes = causes or ["the objective gains no more from the model, so change one of them"]
    warn(
        f"The best rule decides {classes[usual]!r} for {decided[usual]:,.0f} of {total:,.0f} rows. "
        f"Likeliest causes first: {'; '.join(causes)}.",
        ConstantRuleWarning,
    )

"""Warnings for a rule that is a true optimum, and yet may be of no use."""

from collections.abc import Sequence

import numpy as np

from ..problem import Confusion, Problem, Rows, UndefinedRateWarning, share
from ..support import Label, listing, warn
from ._intervals import FEWEST_TO_JUDGE, small_groups

# A nearly constant rule gives its rarer decisions under a tenth as often as they are right.
_NEARLY_CONSTANT = 0.1

# Below this share, a rare label is the likeliest reason for a constant rule.
_RARE_LABEL = 0.2


class SmallGroupWarning(UserWarning):
    """A group has too few rows for the bound to mean much on new people.

    See Also
    --------
    rows_needed : How many rows a guarantee takes.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", SmallGroupWarning)  # Refuse such a fit.
    """


class ConstantRuleWarning(UserWarning):
    """The best rule gives nearly everybody the same decision.

    See Also
    --------
    ErrorCosts : An objective under which a rare label can matter.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", ConstantRuleWarning)  # Refuse such a rule.
    """


def warn_of_weak_rule(
    problem: Problem, rows: Rows, accepted: np.ndarray, *, was_cut_short: bool = False
) -> None:
    for _, rate, lacking in problem.undefined():
        warn(
            f"{rate.name} is undefined for {listing(lacking, show=str)}, where y has one class "
            f"only. It is left out of the constraint there.",
            UndefinedRateWarning,
        )
    counts = problem.counts(accepted)
    people = counts * share(rows.sizes(problem.weight), problem.weight)[..., None]
    small = small_groups(
        problem.constraints, problem.blocks, Confusion.of_counts(people), problem.weight
    )
    names = listing(small, 5, str)
    if small and problem.certificate is None:
        warn(
            f"Among {problem.source}, fewer than {FEWEST_TO_JUDGE} stand behind a constrained rate "
            f"of {names}. On new people, that rate can be off by 0.1 or more. Get more rows, or "
            "merge groups.",
            SmallGroupWarning,
        )
    if _asks_for_a_nearly_constant_rule(problem):
        return
    causes = []
    if was_cut_short:
        causes.append("the search was cut short, so give it more time or an easier task")
    if small:
        causes.append(f"small groups can force that, so merge {names}")
    if small and "model's training" in problem.source:
        causes.append(
            "only these rows fit the rule, so give it all of them, as out-of-fold scores with "
            '"precomputed", or with a prefit model'
        )
    if problem.coefficients.prod() >= 0:
        causes.append(f"{problem.objective_name} is best with one decision for all, so change it")
    if problem.constraints:
        causes.append("the bound may leave nothing better, so loosen it")
    in_class_order = slice(None, None, 1 if problem.labels.positive else -1)
    true = problem.weight.sum(axis=0)[in_class_order]
    decided = counts.sum(axis=(0, 1))[in_class_order]
    warn_if_constant(problem.labels.classes, true, decided, causes)
    # A group's precision can be levelled by accepting hardly any of it.
    if any(not rate.is_linear for each in problem.constraints for rate in each.rates):
        for block, own in enumerate(counts):
            true, decided = (own.sum(axis=axis)[in_class_order] for axis in (1, 0))
            rows_of = f"rows of {problem.blocks.describe(block)}"
            warn_if_constant(problem.labels.classes, true, decided, causes, rows_of)


def _asks_for_a_nearly_constant_rule(problem: Problem) -> bool:
    windows = filter(None, (constraint.share_accepted for constraint in problem.constraints))
    return any(most < _NEARLY_CONSTANT or least > 1 - _NEARLY_CONSTANT for least, most in windows)


def warn_if_constant(
    classes: Sequence[Label],
    true: np.ndarray,
    decided: np.ndarray,
    causes: list[str],
    rows: str = "rows",
) -> None:
    """`true` and `decided` have the weight of each class, among the labels and the decisions."""
    usual = int(decided.argmax())
    total = true.sum()
    others = total - true[usual]
    if total - decided[usual] >= _NEARLY_CONSTANT * min(others, true[usual]):
        return
    if true[usual] > 2 * others:
        remedy = "weigh the classes equally (a balanced objective), or by the costs of errors"
        cause = f"only {others / total:.0%} of the rows have another label, so {remedy}"
        causes = [*causes, cause] if others > _RARE_LABEL * total else [cause, *causes]
    causes = causes or ["the objective gains no more from the model, so change one of them"]
    warn(
        f"The best rule that was found decides {classes[usual]!r} for {decided[usual]:,.0f} of "
        f"{total:,.0f} {rows}. Likeliest causes first: {'; '.join(causes)}.",
        ConstantRuleWarning,
    )

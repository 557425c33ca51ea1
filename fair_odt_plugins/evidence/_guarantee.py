"""A guarantee on new people for any method: fit on some rows, and certify on the others.

Rules are fitted to ever looser bounds, and tested in that order until one fails. A rule that breaks
a bound passes with a small probability, and only the first such rule matters. If the very first
fails, a few more rules are tested, on a share of the risk that is kept for them.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Self, TypeVar

import numpy as np

from ..problem import (
    Blocks,
    Certificate,
    Constraint,
    Fairness,
    InfeasibleConstraintError,
    Problem,
    Rows,
    UnsupportedConstraintError,
)
from ..support import listing
from ._exact_test import passes
from ._planning import check_confidence, shortfalls
from ._second_chance import OVERCORRECTIONS, count_ways_to_overcorrect, overcorrecting
from ._splits import assign_parts, restrict

Fitted = TypeVar("Fitted")

# How far inside the bound each rule is fitted, in standard errors on the certifying rows.
_MARGINS = (5.0, 3.7, 2.8, 2.1, 1.4, 0.7)

# The share of the risk that is kept for a second chance. It costs the sequence a sixth of a
# standard error.
_RESERVED_RISK = 0.3


def check_guarantee(problem: Problem, rows: Rows, confidence: float) -> None:
    """Refuse what no proof covers."""
    check_confidence(confidence, problem.constraints)
    if rows.portion is not None:
        raise ValueError("confidence cannot be used with GroupShares: it needs the true groups.")
    if (
        rows.weight is not None
        and (rows.weight != (1 if rows.chance is None else rows.chance)).any()
    ):
        raise ValueError(
            "confidence cannot be used with weights in sample_weight: the guarantee is proved for "
            "independent rows that each count once. Costs of errors, in weights=, are fine."
        )
    if rows.person is not None and np.bincount(rows.person).max() > 1:
        raise ValueError(
            "confidence cannot be used with groups= that repeat: the guarantee is proved for "
            "independent rows. Keep one row of each, drawn at random."
        )
    check_defined(problem)


def check_defined(problem: Problem) -> None:
    """Refuse to certify a rate that no row stands behind."""
    for constraint in problem.constraints:
        if constraint.needs_labels and problem.without_outcome is not None:
            raise ValueError(
                f"confidence cannot be used for {constraint} while outcomes are missing: it would "
                "rest on their estimates."
            )
        if absent := _absent_from_strata(constraint, problem.blocks):
            raise ValueError(
                f"confidence cannot be used for {constraint}: there are no rows of "
                f"{listing(absent, show=str)}, so nothing shows how the rule treats them. Merge "
                "strata or groups, or get more rows."
            )
    for constraint, rate, names in problem.undefined():
        raise ValueError(
            f"confidence cannot be used for {constraint}: the rows say nothing about the "
            f"{rate.name} of {listing(names, show=str)}, where y has one class only."
        )


def _absent_from_strata(constraint: Constraint, blocks: Blocks) -> list[str]:
    """The groups that a constraint would read in some stratum, if they had rows there."""
    if blocks.strata is None:
        return []
    pairs = tuple(product(range(len(blocks.strata)), range(len(blocks.groups))))
    possible = replace(blocks, pairs=pairs)
    seen = set(blocks.pairs)
    return [
        constraint.describe_subgroup(possible, subgroup)
        for subgroups in constraint.subgroups(possible)
        for subgroup in subgroups
        if seen.isdisjoint(pairs[block] for block in subgroup)
    ]


def _check_testable(constraints: Sequence[Constraint]) -> None:
    for constraint in constraints:
        constraint.tightened(0)  # A constraint that cannot be tightened says so here.
        if any(len(rate.parts) > 1 for rate in constraint.rates):
            raise UnsupportedConstraintError(
                f"confidence cannot take {constraint} in this method: its test is for a single "
                "share of people. Use equalized_odds, which implies it."
            )


@dataclass(frozen=True)
class FixedSequenceTest:
    """The `rows` that are set aside, out of all those of the `whole` problem."""

    whole: Problem
    rows: Rows
    confidence: float

    @classmethod
    def set_aside(
        cls, problem: Problem, rows: Rows, confidence: float, one_in: int
    ) -> tuple[Self, Problem, Rows]:
        """The test, and the problem on the other rows. The split looks at no data."""
        _check_testable(problem.constraints)
        counts = rows.spread(np.ones(len(rows.block), dtype=int))
        aside = assign_parts([one_in - 1, 1], counts, seed=1) == 1
        test = cls(problem, rows.only(aside), confidence)
        return test, *restrict(problem, rows, ~aside, "the rows that are not set aside")

    def certify(
        self,
        constraints: Sequence[Constraint],
        fit: Callable[[list[Constraint], float], Fitted],
        acceptance: Callable[[Fitted], np.ndarray],
    ) -> tuple[Fitted, Fairness]:
        """The loosest rule that is certified, and its figures on the rows that were set aside.

        `fit` is given bounds and the share of the time left that it may use. `acceptance` gives a
        rule's probability of the positive decision, for every given row.
        """
        whole = self.whole.under(constraints)
        # These may differ from the constraints that the rows were set aside for.
        check_confidence(self.confidence, whole.constraints)
        check_defined(whole)
        _check_testable(whole.constraints)
        n_rows = len(self.rows.positions)
        problem = replace(
            whole.on(self.rows),
            source=f"the {n_rows:,} rows set aside to certify it",
            certificate=Certificate(float(self.confidence), n_rows, "an exact test"),
        )
        # The margins come from the other rows, so that the rules owe these nothing.
        others = whole.weight - problem.weight
        alike = replace(whole, weight=others * (problem.weight.sum() / others.sum()))
        base_rate = others[:, 1].sum() / others.sum()

        best = None
        if problem.weight.sum(axis=0).all() and not any(problem.undefined()):
            best = self._last_to_pass(problem, alike, base_rate, fit, acceptance)
        if best is not None:
            chance = acceptance(best)
            # A constant is a fair answer only if it is also the best rule without a guarantee.
            if np.ptp(chance) > 0 or np.ptp(acceptance(fit(list(constraints), 1))) == 0:
                return best, problem.outcome_on(self.rows, chance)
        else:
            fit(list(constraints), 1)  # If the bounds themselves cannot be met, this says why.
        cause = shortfalls(whole, self.confidence, base_rate, randomized=False)
        cause = (
            cause
            or "the rules missed on the rows set aside, as happens by chance or by overfitting"
        )
        raise InfeasibleConstraintError(
            f"No useful rule can be certified for {' and '.join(map(str, constraints))} with "
            f"confidence {self.confidence}: {cause}. Get more rows, merge groups, loosen the "
            f"bound, or use randomized thresholds, which need fewer."
        )

    def _last_to_pass(
        self,
        problem: Problem,
        alike: Problem,
        base_rate: float,
        fit: Callable[[list[Constraint], float], Fitted],
        acceptance: Callable[[Fitted], np.ndarray],
    ) -> Fitted | None:
        """The last rule of the sequence that passes, or else a second chance that does."""
        risk = 1 - self.confidence
        n_chances = count_ways_to_overcorrect(problem) * len(OVERCORRECTIONS)
        reserve = _RESERVED_RISK * risk if n_chances else 0.0
        best = None
        failure = None
        for asked, fitted in _ever_looser(alike, base_rate, fit):
            chance = self.rows.kept(acceptance(fitted))
            if not self._passes(problem, chance, risk - reserve):
                failure = asked, self.rows.total(chance)
                break
            best = fitted
        if best is not None or failure is None or not n_chances:
            return best

        tightest, accepted = failure
        for step, amount in enumerate(OVERCORRECTIONS):
            asked = overcorrecting(problem, tightest, accepted, base_rate, amount)
            with suppress(InfeasibleConstraintError, TimeoutError):
                fitted = fit(asked, 1 / (len(OVERCORRECTIONS) - step))
                # The tested rows chose the way to overcorrect, so all the ways share the reserve.
                if self._passes(problem, self.rows.kept(acceptance(fitted)), reserve / n_chances):
                    return fitted
        return None

    def _passes(self, problem: Problem, chance: np.ndarray, risk: float) -> bool:
        """A randomized decision is really drawn, so that every count is binomial."""
        rng = np.random.default_rng(self.rows.total().astype(int).ravel())
        # The pieces of one row share a draw.
        _, row = np.unique(self.rows.given_row, return_inverse=True)
        counts = problem.counts(self.rows.total(rng.random(row.max() + 1)[row] < chance))
        return all(passes(band, counts, risk) for band in problem.bands)


def _ever_looser(
    problem: Problem, share_accepted: float, fit: Callable[[list[Constraint], float], Fitted]
) -> Iterator[tuple[list[Constraint], Fitted]]:
    """Each margin's bounds and rule, if it has one. If time alone leaves none, a `TimeoutError`."""
    tried = []
    timeout = None
    has_a_rule = False
    for step, margin in enumerate(_MARGINS):
        asked = tightened(problem, share_accepted, margin)
        if asked in tried:
            continue
        tried.append(asked)
        try:
            fitted = fit(asked, 1 / (len(_MARGINS) - step))
        except InfeasibleConstraintError:
            continue
        except TimeoutError as error:
            timeout = error
            continue
        has_a_rule = True
        yield asked, fitted
    if timeout is not None and not has_a_rule:
        raise timeout


def tightened(problem: Problem, share_accepted: float, n_errors: float) -> list[Constraint]:
    """The constraints, moved inward by so many standard errors on the problem's rows."""
    return [
        moved
        for constraint in problem.constraints
        for moved in constraint.with_margin(
            n_errors, problem.blocks, problem.weight, share_accepted
        )
    ]

"""A guarantee on new people for any method: fit on some rows, and certify on the others.

Rules are fitted to ever looser bounds, and tested in that order until one fails. A rule that breaks
a bound passes with probability at most 1 - confidence, and only the first such rule matters.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeVar

import numpy as np

from ..inputs import factorize, read_column
from ..problem import (
    PARITIES,
    Blocks,
    Certificate,
    Constraint,
    Fairness,
    InfeasibleConstraintError,
    Parity,
    Problem,
    Rows,
)
from ..support import listing
from ._exact_test import passes
from ._planning import check_confidence, shortfalls
from ._splits import deal, restrict

Fitted = TypeVar("Fitted")

# How far inside the bound each rule is fitted, in standard errors on the certifying rows.
_MARGINS = (5.0, 3.7, 2.8, 2.1, 1.4, 0.7)

# No rule is fitted to less than this share of a bound's room: exact parity is slow, and useless.
_LEAST_ROOM = 0.15


def check_guarantee(problem: Problem, rows: Rows, confidence: float, groups: Any = None) -> None:
    """Refuse what no proof covers."""
    check_confidence(confidence, problem.constraints)
    if rows.portion is not None:
        raise ValueError("confidence cannot be used with GroupShares: it needs the true groups.")
    if rows.weight is not None and (rows.weight != 1).any():
        raise ValueError(
            "confidence cannot be used with weights in sample_weight: the guarantee is proved for "
            "independent rows that each count once. Costs of errors, in weights=, are fine."
        )
    if groups is not None:
        person = rows.kept(factorize(read_column(groups, "groups"))[0])
        if np.bincount(person).max() > 1:
            raise ValueError(
                "confidence cannot be used with groups= that repeat: the guarantee is proved for "
                "independent rows. Keep one row of each, drawn at random."
            )
    check_defined(problem)


def check_defined(problem: Problem) -> None:
    """Refuse to certify a rate that no row stands behind."""
    for constraint in problem.constraints:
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
        constraint.describe_side(possible, side)
        for sides in constraint.sides(possible)
        for side in sides
        if seen.isdisjoint(pairs[block] for block in side)
    ]


def _check_testable(constraints: Sequence[Constraint]) -> None:
    for constraint in constraints:
        if any(len(rate.shares) > 1 for rate in constraint.rates):
            raise ValueError(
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
    ) -> tuple["FixedSequenceTest", Problem, Rows]:
        """The trial, and the problem on the other rows. The split looks at no data."""
        _check_testable(problem.constraints)
        aside = deal(rows.spread(np.ones(len(rows.block), dtype=int)), seed=1) % one_in == 1
        trial = cls(problem, rows.only(aside), confidence)
        return trial, *restrict(problem, rows, ~aside, "the rows that are not set aside")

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
        whole, rows = replace(self.whole, constraints=tuple(constraints)), self.rows
        # These may differ from the constraints that the rows were set aside for.
        check_confidence(self.confidence, whole.constraints)
        check_defined(whole)
        _check_testable(whole.constraints)
        source = f"the {len(rows.block):,} rows set aside to certify it"
        certificate = Certificate(float(self.confidence), len(rows.block), "an exact test")
        problem = replace(whole.on(rows), source=source, certificate=certificate)
        # A lottery is really drawn, so that every count is binomial.
        draws = np.random.default_rng(rows.total().astype(int).ravel()).random(len(rows.block))
        # The other rows stand in for these, so that the rules owe them nothing.
        others = whole.weight - problem.weight
        alike = replace(whole, weight=others * (problem.weight.sum() / others.sum()))
        rate = others[:, 1].sum() / others.sum()
        best, tried, timeout = None, [], None
        can_tell = problem.weight.sum(axis=0).all() and not any(problem.undefined())
        for step, margin in enumerate(_MARGINS if can_tell else ()):
            asked = list(tightened(alike, rate, margin))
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
            chance = rows.kept(acceptance(fitted))
            counts = problem.counts(rows.total(draws < chance))
            if not all(passes(band, counts, 1 - self.confidence) for band in problem.bands):
                break
            best = fitted, problem.outcome(rows.total(chance), rows.accepted_cost(chance))
        if best is None and timeout is not None:
            raise timeout
        if best is not None and np.ptp(acceptance(best[0])) > 0:
            return best
        # A constant is a fair answer only if it is also the best rule without a guarantee.
        if np.ptp(acceptance(fit(list(constraints), 1))) == 0 and best is not None:
            return best
        short = shortfalls(whole, self.confidence, rate, randomized=False)
        cause = (
            short
            or "the rules missed on the rows set aside, as happens by chance or by overfitting"
        )
        raise InfeasibleConstraintError(
            f"No useful rule can be certified for {' and '.join(map(str, constraints))} with "
            f"confidence {self.confidence}: {cause}. Get more rows, merge groups, loosen the "
            f"bound, or use randomized thresholds, which need fewer."
        )


def tightened(problem: Problem, rate: float, errors: float) -> Iterator[Constraint]:
    """Each constraint, one rate at a time, moved inward by so many standard errors.

    Those are for the problem's rows, and a rule that accepts the share `rate`.
    """
    for constraint in problem.constraints:
        for own in constraint.rates:
            bands = [b for b in problem.bands if b.constraint == constraint and b.rate is own]
            sizes = [
                np.sort(own.rows_behind(band.pool(problem.weight)))[: 1 + bool(band.slope)]
                for band in bands
            ]
            least, most = constraint.allowed
            level = 0.5 if own.needs_labels else rate
            error = errors * np.sqrt(max(((1 / each).sum() for each in sizes), default=0))
            if constraint.measure == "gap":
                margin = min(error * np.sqrt(level * (1 - level)), (1 - _LEAST_ROOM) * most)
            elif constraint.measure == "ratio":
                margin = min(error * np.sqrt((1 - level) / level), (1 - _LEAST_ROOM) * (1 - least))
            else:
                margin = error * np.sqrt(
                    max(least * (1 - least), most * (1 - most) if most < 1 else 0)
                )
            part = constraint
            if isinstance(constraint, Parity):
                part = replace(constraint, name=next(n for n in PARITIES if PARITIES[n] == (own,)))
            yield part.tightened(round(float(margin), 4))

"""What a reader must know of a review's data and its search, in fixed sentences."""

from collections.abc import Callable, Iterator

import numpy as np

from fair_odt_plugins.evidence import (
    FEWEST_TO_JUDGE,
    assumption_text,
    estimates_in_words,
    figure_name,
    span_of,
)
from fair_odt_plugins.support import listing

from ._option import RISK
from ._study import BASELINE, RATE_TOLERANCE
from ._tables import ReviewTables

# Records of only the accepted, with a few exceptions among them, look like this.
_NEARLY_ALL = 0.98


def cautions(review: ReviewTables, title: Callable[[str], str], accepted: str) -> Iterator[str]:
    """`title` gives what to call a method, and `accepted` is the word for a good decision."""
    study = review.study
    problem = study.problem
    today = study.on_test
    if today.rate >= _NEARLY_ALL:
        yield (
            f"{today.rate:.1%} of the cases are {accepted}. If the data are mostly those that were "
            f"{accepted} at the time, they say little about who was turned away: review all who "
            "applied. If they are all, give the cut-off that is in use."
        )
    elif not today.rate:
        yield f"No case in the data is {accepted}. Give the cut-off that is in use."
    asked = study.question.asked_rate
    if asked is not None and abs((study.held_rate or 0) - asked) > RATE_TOLERANCE / 2:
        yield (
            f"The present model has no cut-off with {asked:.1%} {accepted}. The nearest has "
            f"{study.held_rate:.1%}, and the review holds that rate."
        )
    positives = today.part.mean(today.part.positive)
    if problem.labels.chosen and not study.question.names_pos_label and positives < 0.5:
        yield (
            f"This takes {problem.labels.pos_label!r}, the outcome of {positives:.0%} of the "
            "cases, as the favourable one. If it is the other, set pos_label and review again."
        )
    if review.small_subgroups:
        yield (
            f"These groups have fewer than {FEWEST_TO_JUDGE} test cases behind a rate, which is "
            f"too few to judge: {listing(review.small_subgroups, show=str)}."
        )
    if review.rests_on_given_scores(BASELINE):
        hidden = study.group_columns.hidden
        where = f", which the data hold in {hidden}" if hidden.positions else ""
        yield (
            f"Only the present model's scores were given, so it is unknown whether they read the "
            f"group{where}. If they do, so does every correction of them."
        )
    yield from _gaps_in_the_records(review)
    for name, run in review.runs.items():
        if run.failed or run.was_cut_short:
            cause = (run.error or run.notes) if run.failed else "It reached its time limit."
            yield f"The search was incomplete for {title(name)}. {cause}"


def _gaps_in_the_records(review: ReviewTables) -> Iterator[str]:
    problem = review.study.problem
    today = review.study.on_test
    constraints = problem.constraints
    if review.unknown_rows:
        yield (
            f"Of all that were given, {review.unknown_rows:,} cases lack a group. They count in "
            "the cost, and in any bound that does not need it."
        )
    if any(each.value is not None for each in problem.unknown.dropped):
        yield str(problem.unknown)
    if problem.blocks.overlap is not None:
        yield f"The verdicts are made {assumption_text(problem.blocks, today.confusion)}."
        spans = {
            each: span_of(each, problem.blocks, today.confusion, RISK / 2, len(constraints))
            for each in constraints
        }
        yield from estimates_in_words(spans, lambda c: f"present {figure_name(c, constraints)}")
    if today.part.chance is not None:
        n_missing = np.count_nonzero(today.part.filled(1) - today.part.filled(0))
        yield (
            f"{n_missing:,} test cases have no outcome, and count by their estimated chance of "
            "each. The range of an estimate spans all that those outcomes could be, and nothing "
            "that depends on them is confirmed."
        )

"""What the test rows leave open, what would settle it, and what they and the proofs rule out."""

from typing import NamedTuple

import numpy as np

from fair_odt_plugins.evidence import Finding
from fair_odt_plugins.problem import Constraint, resolve

from ._confirming import RISK, Contender
from ._group_use import rule_of
from ._tables import ReviewTables

# An interval that must shrink by more than this would take over a hundred times the rows.
_MOST_SHRINKAGE = 10


def open_findings(review: ReviewTables, name: str) -> list[tuple[Constraint, Finding]]:
    """The constraints that the data leave open, at the risk that the option is judged at."""
    option = review.assessments[name]
    risk = review.options.meeting.risks.get(option.tested.method, RISK / 2)
    findings = review.assessor.findings(option.confusion, risk)
    pairs = zip(review.study.problem.constraints, findings, strict=True)
    return [(constraint, finding) for constraint, finding in pairs if finding.status != "held"]


def is_inside(constraint: Constraint, finding: Finding) -> bool:
    least, most = constraint.allowed
    return least <= finding.estimate <= most


def _nearer(review: ReviewTables, name: str, constraint: Constraint, finding: Finding) -> Finding:
    """With the weighted estimate, which is the more favourable if the groups are probabilities."""
    counts = review.assessments[name].confusion.counts_for(constraint.outcomes_needed)
    return finding._replace(
        estimate=constraint.value(review.study.problem.blocks.as_if_known, counts)
    )


def estimates_disagree(review: ReviewTables, name: str) -> bool:
    """Whether each figure that misses its bound does so by only one of two estimates."""
    missed = [pair for pair in open_findings(review, name) if not is_inside(*pair)]
    return bool(missed) and all(
        is_inside(c, _nearer(review, name, c, found)) for c, found in missed
    )


def rows_to_settle(review: ReviewTables, names: list[str]) -> dict[str, float]:
    """About how many more test rows would settle each of these that is open.

    Intervals narrow with the root of the rows. One broken constraint settles the present model. An
    alternative is wanted only if all hold.
    """
    rows = {}
    for name in names:
        findings = open_findings(review, name)
        if not findings:
            continue
        missed = [pair for pair in findings if not is_inside(*pair)]
        is_alternative = review.assessments[name].tested.method in review.options.alternatives
        if not missed:
            factor = max(_shrinkage(*pair) for pair in findings)
        elif is_alternative or estimates_disagree(review, name):
            factor = np.inf
        else:
            factor = min(_shrinkage(c, _nearer(review, name, c, found)) for c, found in missed)
        more = max(factor**2 - 1, 0.1) * len(review.study.test.y)
        rows[name] = np.inf if factor > _MOST_SHRINKAGE else float(f"{more:.2g}")
    return rows


def _shrinkage(constraint: Constraint, finding: Finding) -> float:
    """By what factor the interval must shrink about its estimate to clear the limit."""
    estimate, low, high = np.array(finding[:3])
    least, most = constraint.allowed
    with np.errstate(divide="ignore", invalid="ignore"):
        if estimate < least:
            factors = [(high - estimate) / (least - estimate)]
        elif estimate > most:
            factors = [(estimate - low) / (estimate - most)]
        else:
            factors = [(estimate - low) / (estimate - least), (high - estimate) / (most - estimate)]
    return float(max((factor for factor in factors if not np.isnan(factor)), default=np.inf))


def most_gain_within_loss(review: ReviewTables, rules: list[Contender]) -> float | None:
    """An upper bound on the gain of any of these that may cost at most `max_loss`.

    It is None if each clearly costs more, and NaN if some group has no rate.
    """
    question = review.study.question
    disparity = review.study.on_test.disparity
    assert disparity is not None
    # A rule is ruled out by its loss or by its gain, and all the rules share the risk.
    tail = RISK / 2 / len(rules)
    highs = [
        each.gain(disparity, tail).high
        for each in rules
        if max(loss.estimate(tail).low for loss in each.losses) <= question.max_loss
    ]
    return float(np.max(highs)) if highs else None


class Limit(NamedTuple):
    """On its fitted rows, no rule of this `kind` meets these with a better `objective`."""

    kind: str
    constraints: tuple[Constraint, ...]
    objective: float


def limits(review: ReviewTables, *, blind: bool) -> list[Limit]:
    """For each method that proves its optimum, the loosest bound that costs over `max_loss`."""
    today = review.study.on_calibration
    least = today.objective(today.acceptance) - review.study.question.max_loss
    found = []
    for name, path in review.options.alternatives.items():
        kind = review.methods[name].optimal_among
        for each in reversed(path if kind else []):
            model = each.rule.model
            rule = rule_of(model)
            if rule is None or each.rule.aim == "overshoot" or (blind and not each.is_blind):
                continue
            is_proved = getattr(model, "status_", "optimal") == "optimal"
            is_proved &= not (each.rule.was_cut_short or rule.problem.level_gap or rule.confidence)
            if is_proved and rule.objective_value < least:
                asked = resolve(model.constraints, model.tol)
                found.append(Limit(kind, asked, rule.objective_value))
                break
    return found

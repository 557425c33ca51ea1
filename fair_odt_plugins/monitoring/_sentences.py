"""What a reader of a report's verdict must also know, in words."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..evidence import (
    estimates_in_words,
    figure_name,
    figure_text,
    finding_text,
    furthest_apart,
    p_value_text,
    ratio_text,
    shows_adverse_impact,
    vocabulary,
)
from ..problem import NO_OUTCOME, Constraint, Vocabulary
from ..support import listing
from ._periods import period_name
from ._tables import ReportTables

# A mean has drifted if it has moved by this many standard errors, and by this many standard
# deviations, which is a point and a half of an approval rate.
_DRIFT_IN_STANDARD_ERRORS = 3
_DRIFT_IN_DEVIATIONS = 0.03


def notes(report: ReportTables) -> list[str]:
    return [
        *_open_over_time(report),
        *report.cautions,
        *_assumed_label(report),
        *estimates_in_words(report.spans, partial(name_of, report)),
        *_unknown_groups(report),
        *_rare_groups(report),
        *_missing_outcomes(report),
    ]


def words_of(report: ReportTables, decisions: tuple[str, str] | None = None) -> Vocabulary:
    words = vocabulary(report.terms.labels, decisions)
    if report.tally.is_of_scores:
        return Vocabulary("above the median", "not above the median", words.good, words.bad)
    return words


def what_is_counted(report: ReportTables) -> str:
    tally = report.tally
    if not tally.is_of_scores:
        return f"The rates are of deciding {report.pos_label!r}."
    median = "their period's median" if tally.periods[1:] else f"the median, {tally.medians[0]:g}"
    return f"The rates are of scores above {median}. Higher scores are taken to be better."


def name_of(report: ReportTables, constraint: Constraint) -> str:
    name = figure_name(constraint, report.constraints)
    return name + intersection(report, constraint, " by {} together")


def intersection(report: ReportTables, constraint: Constraint, phrase: str) -> str:
    """The phrase with the sensitive columns in it, if the constraint is on several at once."""
    names = report.blocks.groups.names("group")
    is_on_all = constraint.compares_groups and not constraint.scope and len(names) > 1
    return phrase.format(" and ".join(names)) if is_on_all else ""


def verdict(report: ReportTables, constraint: Constraint, words: Vocabulary) -> str:
    """A constraint's figure and verdict, for a reader who does not code."""
    finding = report.findings[constraint]
    name = name_of(report, constraint)
    if cause := report.bounds["note"][str(constraint)]:
        return f"The {name} has no verdict: {cause}."
    if report.first_alarm(constraint) is not None:
        alarm = _alarm(report, constraint, words)
        return f"The {name} must be {constraint.limit_words}: not met. {alarm}"
    start = "Over all the periods, the" if report.tally.periods[1:] else "The"
    sentences = [f"{start} {name} {finding_text(constraint, finding)}."]
    if finding.status == "broken":
        sentences.append(furthest_apart(constraint, report.blocks, report.confusion, words))
    return " ".join(sentences)


def _alarm(report: ReportTables, constraint: Constraint, words: Vocabulary) -> str:
    alarm = report.first_alarm(constraint)
    assert alarm is not None
    blocks, confusion = report.alone(alarm)
    then = constraint.value(blocks, confusion.counts_for(constraint.outcomes_needed))
    whole = figure_text(constraint, report.findings[constraint].estimate)
    sentences = [
        f"The alarm was raised in {period_name(report.tally.periods[alarm])}, when the "
        f"{name_of(report, constraint)} was {figure_text(constraint, then)}.",
        furthest_apart(constraint, blocks, confusion, words),
        f"Over all the periods together, the {name_of(report, constraint)} is {whole}."
        if report.last
        else "",
    ]
    return " ".join(filter(None, sentences))


def alarms(report: ReportTables) -> list[str]:
    raised = (each for each in report.constraints if report.first_alarm(each) is not None)
    return [_alarm(report, constraint, words_of(report)) for constraint in raised]


def adverse_impact(report: ReportTables) -> list[str]:
    """What was observed among these people, whatever the verdict on their population."""
    if not report.terms.labels.chosen:
        return []
    found = []
    for name, (blocks, table) in report.views.items():
        reference = report.references[name]
        if reference is None and any(each is not None for each in report.references.values()):
            continue
        against = "the highest" if reference is None else reference
        for block in np.flatnonzero(shows_adverse_impact(table, report.confidence)).tolist():
            row = table.iloc[block]
            figures = (
                f"{ratio_text(row.ratio_to_reference)} of {against}, {p_value_text(row.p_value)}"
            )
            found.append(f"{blocks.describe(block, show=str)} ({figures})")
    if not found:
        return []
    return [
        "The observed ratio of selection rates is under four fifths, and the difference is "
        f"significant by Fisher's exact test, for {listing(found, 8, str)}."
    ]


def _open_over_time(report: ReportTables) -> Iterator[str]:
    """Why the verdict is not that of the interval."""
    for constraint, finding in report.findings.items():
        if finding.status != "undecided" or report.bounds["note"][str(constraint)]:
            continue
        name = name_of(report, constraint)
        least, most = constraint.allowed
        if least <= finding.low and finding.high <= most:
            yield (
                f"The {name} is within its bound over all the periods, but may be past it in the "
                "latest. More periods will tell."
            )
        elif finding.high < least or finding.low > most:
            yield (
                f"The {name} is past its bound over all the periods together, but is not yet shown "
                "to be so within a period."
            )


def _assumed_label(report: ReportTables) -> Iterator[str]:
    """A 1 often marks a default, and is then the rarer decision."""
    counts = report.tally.counts
    share = counts[..., 1].sum() / counts.sum()
    if not report.terms.is_named and not report.tally.is_of_scores and share < 0.5:
        yield (
            f"This takes {report.pos_label!r}, the decision for {share:.0%} of the rows, as the "
            "favourable one. If it is the other, set pos_label."
        )


def _unknown_groups(report: ReportTables) -> Iterator[str]:
    if not report.unknown_rows:
        return
    counts = report.unknown_by_attribute
    each = ", ".join(f"{count:,} lack {name}" for name, count in counts.items() if count)
    detail = f" ({each})" if len(counts) > 1 else ""
    yield (
        f"{report.unknown_rows:,} rows lack a group{detail}. They count only in constraints that "
        "do not need it."
    )
    if any(each.value is not None for each in report.tally.unknown.dropped):
        yield str(report.tally.unknown)


def _rare_groups(report: ReportTables) -> Iterator[str]:
    if not report.blocks.left_out:
        return
    names = (
        blocks.groups.describe(blocks.group[block], show=str)
        for blocks, table in report.views.values()
        for block in np.flatnonzero(table["left_out"])
    )
    rare = listing(dict.fromkeys(names), 20, str)
    yield (
        f"These groups are each under {100 * report.terms.min_share:g}% of the rows whose group is "
        f"known, and are left out of the verdict: {rare}."
    )


def _missing_outcomes(report: ReportTables) -> Iterator[str]:
    n_missing = round(report.tally.counts[:, :, NO_OUTCOME].sum())
    if not n_missing or not report.tally.has_outcomes:
        return
    within = "period, group and decision" if report.tally.periods[1:] else "group and decision"
    yield (
        f"{n_missing:,} rows have no outcome. In a rate that needs one, they are taken to be like "
        f"the rows of their own {within} that have one. If none has, the rate is unknown there."
    )


def drift(report: ReportTables, accepted: str = "accepted") -> list[str]:
    """How the latest period differs from the first third of them."""
    table = report.volumes
    if len(table) < 2:
        return []
    early = table[: max(1, len(table) // 3)]
    latest = table.iloc[-1]
    first, last, now = (period_name(i) for i in (early.index[0], early.index[-1], table.index[-1]))
    then = first if len(early) == 1 else f"{first} to {last}"
    noise = np.sqrt(1 / early["rows"].sum() + 1 / latest["rows"])
    allowed = max(_DRIFT_IN_STANDARD_ERRORS * noise, _DRIFT_IN_DEVIATIONS)
    found = []
    if not report.tally.is_of_scores:
        before = np.average(early["selection_rate"], weights=early["rows"])
        after = latest["selection_rate"]
        between = (before + after) / 2
        if abs(after - before) > allowed * np.sqrt(between * (1 - between)):
            found.append(
                f"The share {accepted} is {after:.1%} in {now}, against {before:.1%} in {then}."
            )
    if "score_mean" in table:
        before = np.average(early["score_mean"], weights=early["rows"])
        after = latest["score_mean"]
        if abs(after - before) > allowed * table["score_std"].max():
            found.append(f"The mean score is {after:.4g} in {now}, against {before:.4g} in {then}.")
    return found

"""The answers of a review."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fair_odt_plugins.evidence import Status, furthest_apart, vocabulary
from fair_odt_plugins.problem import Vocabulary
from fair_odt_plugins.support import as_text

from ._answers import cells, flags, loss_unit
from ._cautions import cautions
from ._option import RISK, Option
from ._study import BASELINE, CONSTANT
from ._tables import ReviewTables

_POWER = 0.8

# So many times the rows that were given are not likely to be collected.
_MOST_GROWTH = 100

_VERDICTS = {
    "held": "The present model meets the requirement.",
    "broken": "The present model does not meet the requirement.",
    "undecided": "The data cannot tell whether the present model meets the requirement.",
}


@dataclass(frozen=True, repr=False)
class Conclusion:
    """Whether the present model meets the requirement, which alternatives do, and the fairest.

    Attributes
    ----------
    present : {"held", "broken", "undecided"}
        The verdict on the present model.
    meeting : list of str
        The alternatives that are confirmed to meet it, keep any approval rate, and beat having no
        model, cheapest first. The chance that any of them really fails is at most 5%.
    cheapest : str or None
        The first of those.
    cheapest_blind : str or None
        The first that reads no group, and no close proxy beyond those in the present score.
    fairest : str or None
        The alternative with the least disparity, among those that are confirmed to have less than
        the present model and to lose at most `max_loss`. The chance that either is false of it is
        at most 5%. It need not meet the requirement. That it is the fairest, like the order of
        `meeting`, is only as measured.
    fairest_blind : str or None
        The same, among those that read no group.
    useless : list of str
        The alternatives that are confirmed to meet it, but do no better than having no model.
    incomplete : list of str
        The methods that failed or ran out of time.
    more_rows : dict
        For the present model, and for the best alternative and the best blind one that the data
        leave open, about how many more rows to collect for an 80% chance of settling it, if its
        true figures are as measured. It is infinite if no likely number would.
    costs : dict
        For each alternative above, its cost against the present model, in words.
    review : Comparison
        What it was drawn from.

    See Also
    --------
    compare : Makes one, as its result's ``conclusion``.

    Examples
    --------
    >>> from fair_odt_adapters import compare
    >>> X = {"score": [0.2, 0.4, 0.6, 0.8] * 500}
    >>> y, sex = [0, 1, 1, 1] * 500, ["f", "f", "f", "m"] * 500
    >>> review = compare("precomputed", X["score"], y, sensitive_features=sex, methods=[])
    >>> review.conclusion.sentences()[0]
    'The present model does not meet the requirement.'
    """

    present: Status
    meeting: list[str]
    cheapest: str | None
    cheapest_blind: str | None
    fairest: str | None
    fairest_blind: str | None
    useless: list[str]
    incomplete: list[str]
    more_rows: dict[str, float]
    review: ReviewTables = field(compare=False)

    @property
    def costs(self) -> dict[str, str]:
        _, unit = loss_unit(self.review.study.problem)
        names = filter(None, [*self.meeting, self.fairest, self.fairest_blind])
        return {name: f"It costs {cells(self.review, name, '')['cost']} {unit}." for name in names}

    def sentences(
        self, title: Callable[[str], str] = str, accepted: str | None = None
    ) -> list[str]:
        """The answer in words.

        Parameters
        ----------
        title : callable
            Gives what to call a method, from its name.
        accepted : str, default=None
            Your word for the favourable decision.

        Returns
        -------
        list of str
        """
        accepted = accepted or _accepted(self.review)
        roles = roles_of(self)
        named = []
        for name, own in roles.items():
            named += [f"{role}: {title(name)}." for role in own if name != BASELINE]
        for name in roles:
            if found := "; ".join(flags(self.review, name, accepted)):
                named.append(f"Beware of {title(name)}: {found}.")
        words = vocabulary(self.review.study.problem.labels, None)._replace(accepted=accepted)
        return [*verdict(self, title, words), *named, *cautions(self.review, title, accepted)]

    def __repr__(self) -> str:
        rows = {name: cells(self.review, name, _accepted(self.review)) for name in roles_of(self)}
        table = pd.DataFrame(
            {name: {k: str(v) for k, v in row.items()} for name, row in rows.items()}
        )
        first, *others = self.sentences()
        costs = f"Little cost is at most {allowance(self.review)}."
        return "\n".join([first, as_text(table.T), costs, *others])


def conclude(review: ReviewTables) -> Conclusion:
    shown = review.shown
    options = review.options
    names = [name for name in shown if name not in (BASELINE, CONSTANT)]
    names.sort(key=lambda name: shown[name].loss.value)
    useful = [name for name in names if shown[name].is_useful]
    meeting = [name for name in useful if shown[name].confirmed]
    blind = [name for name in meeting if shown[name].is_blind]

    more_rows = {}
    if shown[BASELINE].bound == "undecided" and not review.study.gives_no_verdict:
        more_rows[BASELINE] = _rows_to_settle(shown[BASELINE], RISK / 2)
    # Still wanted are a blind one if there is none yet, and any one if there is none at all.
    still_open = {
        name: _rows_to_settle(shown[name], options.risk)
        for name in useful
        if shown[name].bound != "broken" and not blind and (shown[name].is_blind or not meeting)
    }
    nearest = (
        [] if review.study.gives_no_verdict else sorted(still_open, key=still_open.__getitem__)
    )
    for name in nearest[:1] + [name for name in nearest if shown[name].is_blind][:1]:
        more_rows[name] = still_open[name]

    return Conclusion(
        shown[BASELINE].bound,
        meeting,
        next(iter(meeting), None),
        next(iter(blind), None),
        options.name_of(next(iter(options.fairest), None)),
        options.name_of(next((each for each in options.fairest if each.is_blind), None)),
        [name for name in names if shown[name].confirmed and name not in useful],
        [name for name, run in review.runs.items() if run.failed or run.was_cut_short],
        more_rows,
        review,
    )


def _rows_to_settle(option: Option, risk: float) -> float:
    """Standard errors shrink with the root of the rows. Only a pass settles an alternative."""
    study = option.study
    constraints = study.problem.constraints
    # No number of rows shows what the records lack.
    has_gaps = any(option.confusion.has_gaps_in(each.outcomes_needed) for each in constraints)
    z_score = abs(option.z_score) if option.method == BASELINE else option.z_score
    is_estimated = study.problem.blocks.overlap is not None
    if has_gaps or not z_score > 0 or (is_estimated and option.z_score < 0):
        return np.inf
    growth = max(1.1, ((ndtri(_POWER) - ndtri(risk)) / z_score) ** 2)
    has_own_test = len(study.question.fingerprints) > 1
    n_rows = len(study.test.y) + (0 if has_own_test else len(study.both.y))
    return float(f"{(growth - 1) * n_rows:.2g}") if growth < _MOST_GROWTH else np.inf


def _accepted(review: ReviewTables) -> str:
    labels = review.study.problem.labels
    return "accepted" if labels.chosen else f"given {labels.pos_label!r}"


def allowance(review: ReviewTables) -> str:
    """`max_loss` in words."""
    scale, unit = loss_unit(review.study.problem)
    amount = f"{scale * review.study.question.max_loss:g}"
    return f"{amount} {unit.replace('points', 'point') if amount == '1' else unit}"


def roles_of(conclusion: Conclusion) -> dict[str, list[str]]:
    """The options that a reader sees first, and why. Those that need no group lead."""
    answers = [
        (BASELINE, "Today"),
        (conclusion.cheapest_blind, "Cheapest that meets it, without the group"),
        (conclusion.fairest_blind, "Fairest that is shown to cost little, without the group"),
    ]
    if conclusion.cheapest != conclusion.cheapest_blind:
        answers.append((conclusion.cheapest, "Cheapest that meets it, using the group"))
    if conclusion.fairest != conclusion.fairest_blind:
        answers.append(
            (conclusion.fairest, "Fairest that is shown to cost little, using the group")
        )
    answers += [
        (name, "Nearest to meeting it") for name in conclusion.more_rows if name != BASELINE
    ]
    roles: dict[str, list[str]] = {}
    for name, role in answers:
        if name is not None:
            roles.setdefault(name, []).append(role)
    is_late = {name: name != BASELINE and conclusion.review.needs_group(name) for name in roles}
    return {name: roles[name] for name in sorted(roles, key=is_late.__getitem__)}


def verdict(
    conclusion: Conclusion, title: Callable[[str], str], words: Vocabulary
) -> Iterator[str]:
    """The verdict on the present model, and then whatever the table of answers lacks."""
    review = conclusion.review
    study = review.study
    if study.gives_no_verdict:
        yield "No verdict can be given, since the present model decides every case alike."
        return
    yield _VERDICTS[conclusion.present]
    present = review.shown[BASELINE]
    for constraint, finding in zip(study.problem.constraints, present.findings, strict=True):
        if finding.status == "broken" and constraint.compares_groups:
            yield furthest_apart(constraint, study.problem.blocks, present.confusion, words)
    if review.options.paths.keys() == {BASELINE, CONSTANT}:
        yield "No alternative was tested."
    else:
        if conclusion.cheapest_blind:
            yield "An alternative is shown to meet the requirement without using the group."
        else:
            which = "alternative without the group" if conclusion.cheapest else "useful alternative"
            yield f"No {which} is shown to meet it."
        if not conclusion.fairest_blind and study.on_test.disparity is not None:
            which = "alternative without the group" if conclusion.fairest else "useful alternative"
            yield f"No {which} is shown to be fairer at a cost of at most {allowance(review)}."
    for name, rows in conclusion.more_rows.items():
        if np.isfinite(rows):
            yield (
                f"About {rows:,.0f} more cases would give an {_POWER:.0%} chance of settling it "
                f"for {title(name)}, if its true figures are as measured."
            )
        elif name == BASELINE:
            yield "More cases like these are not likely to settle it."

"""The answer to a review. Each part of it, and each sentence, follows from the assessments."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from fair_odt_plugins.evidence import Finding, Status, small_groups
from fair_odt_plugins.problem import Constraint, ErrorCosts
from fair_odt_plugins.support import listing

from ._assessment import RISK, Assessment
from ._study import BASELINE, CONSTANT, RATE_ROOM
from ._tables import ReviewTables
from ._wording import counted, figure_name, figure_text, objective_words

# An interval that must shrink by more than this would take over a hundred times the rows.
_MOST_SHRINKAGE = 10

# Records of only the accepted, with a few exceptions among them, look like this.
_NEARLY_ALL = 0.98

# An alternative that gives up this share of the present model's lead over no model is a poor one.
_MOST_OF_THE_LEAD = 0.75

_LEAST_LOTTERY_SHOWN = 0.0005


@dataclass(frozen=True)
class Conclusion:
    """Whether the present model meets the requirement, and which alternatives do.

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
    useless : list of str
        The alternatives that are confirmed to meet it, but do no better than having no model.
    incomplete : list of str
        The methods that failed or ran out of time.
    more_rows : dict
        For the present model, and for the best alternative that the data leave open, about how
        many more test rows would settle it; infinite if no likely number would.
    costs : dict
        For each of `meeting`, its cost against the present model, in words.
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
    useless: list[str]
    incomplete: list[str]
    more_rows: dict[str, float]
    review: ReviewTables = field(repr=False, compare=False)

    @property
    def costs(self) -> dict[str, str]:
        return {name: _Writer(self, str, None).cost(name) for name in self.meeting}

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
        return list(_Writer(self, title, accepted).sentences())

    def __str__(self) -> str:
        return "\n".join(self.sentences())


def conclude(review: ReviewTables) -> Conclusion:
    options = review.assessments
    assessor = review.assessor
    names = sorted(options.keys() - {BASELINE, CONSTANT}, key=list(options).index)
    names.sort(key=lambda name: options[name].cost.value)
    useful = [name for name in names if assessor.beats_chance(options[name], options[CONSTANT])]
    meeting = [name for name in useful if options[name].confirmed]
    blind = [name for name in meeting if not review.needs_group(name)]
    present = options[BASELINE].bound

    more_rows = {}
    if not assessor.gives_no_verdict:
        if present == "undecided":
            more_rows[BASELINE] = _more_rows(review, BASELINE)
        still_open = [n for n in useful if options[n].bound != "broken" and n not in meeting]
        if meeting:
            # Still wanted are one that is clearly cheaper, and a blind one if there is none yet.
            still_open = [
                name
                for name in still_open
                if options[name].cost.high < options[meeting[0]].cost.low
                or not (blind or review.needs_group(name))
            ]
        rows = {name: _more_rows(review, name) for name in still_open}
        if rows:
            nearest = min(rows, key=rows.__getitem__)
            more_rows[nearest] = rows[nearest]
    return Conclusion(
        present,
        meeting,
        next(iter(meeting), None),
        next(iter(blind), None),
        [name for name in names if options[name].confirmed and name not in useful],
        [name for name, run in review.runs.items() if run.failed or run.was_cut_short],
        more_rows,
        review,
    )


def _open_findings(review: ReviewTables, name: str) -> list[tuple[Constraint, Finding]]:
    """The constraints that the data leave open, at the risk that the option is judged at."""
    risk = RISK / 2 if name == BASELINE else review.assessor.risk
    findings = review.assessor.findings(review.assessments[name].confusion, risk)
    pairs = zip(review.study.problem.constraints, findings, strict=True)
    return [(constraint, finding) for constraint, finding in pairs if finding.status != "held"]


def _is_inside(constraint: Constraint, finding: Finding) -> bool:
    least, most = constraint.allowed
    return least <= finding.estimate <= most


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


def _more_rows(review: ReviewTables, name: str) -> float:
    """Intervals narrow with the root of the rows.

    One broken constraint settles the present model. An alternative is wanted only if all hold.
    """
    open_findings = _open_findings(review, name)
    missed = [pair for pair in open_findings if not _is_inside(*pair)]
    if not missed:
        factor = max(_shrinkage(*pair) for pair in open_findings)
    else:
        factor = min(_shrinkage(*pair) for pair in missed) if name == BASELINE else np.inf
    if factor > _MOST_SHRINKAGE:
        return np.inf
    more = max(factor**2 - 1, 0.1) * len(review.study.test.y)
    return float(f"{more:.2g}")


class _Writer:
    def __init__(
        self, conclusion: Conclusion, title: Callable[[str], str], accepted: str | None
    ) -> None:
        self.conclusion = conclusion
        self.title = title
        self.review = conclusion.review
        self.study = self.review.study
        self.problem = self.study.problem
        self.options = self.review.assessments
        labels = self.problem.labels
        self.accepted = accepted or ("accepted" if labels.chosen else f"given {labels.pos_label!r}")

    def sentences(self) -> Iterator[str]:
        if self.review.assessor.gives_no_verdict:
            yield from self._no_verdict()
            return
        yield from self._present()
        yield from self._alternatives()
        for name in self.conclusion.more_rows:
            if name != BASELINE:
                title = self.title(name)
                yield f"The data cannot tell whether {title} meets it. {self._open(name)}"
        yield from self._search()
        yield from self._assumed_label()

    def _names(self, names: list[str]) -> str:
        return "; ".join(map(self.title, names))

    def _no_verdict(self) -> Iterator[str]:
        yield "No verdict can be given on the present model, or on any alternative."
        if self.study.todays_rate:
            yield (
                f"Every case in the data is {self.accepted}. If they are only those that were "
                f"{self.accepted} at the time, they say nothing about who was turned away: review "
                "all who applied. If they are all, give the cut-off that is in use."
            )
        else:
            yield f"No case in the data is {self.accepted}. Give the cut-off that is in use."

    def _present(self) -> Iterator[str]:
        yield {
            "held": "The present model meets the requirement.",
            "broken": "The present model does not meet the requirement.",
            "undecided": "The data cannot tell whether the present model meets the requirement.",
        }[self.conclusion.present]
        today = self.options[BASELINE]
        verdicts = {"held": "met", "broken": "not met", "undecided": "not settled"}
        for constraint, finding in zip(self.problem.constraints, today.findings, strict=True):
            estimate, low, high = (figure_text(constraint, value) for value in finding[:3])
            yield (
                f"Its {figure_name(constraint, self.problem)} is {estimate} (between {low} and "
                f"{high}), and must be {constraint.limit_words}: {verdicts[finding.status]}."
            )
        if BASELINE in self.conclusion.more_rows:
            yield self._open(BASELINE)
        if today.selection_rate >= _NEARLY_ALL:
            yield (
                f"The share {self.accepted} is {today.selection_rate:.1%}. If the data are mostly "
                f"cases that were {self.accepted} at the time, this says little about the others."
            )
        asked = self.study.question.asked_rate
        held = self.study.held_rate
        if asked is not None and held is not None and abs(held - asked) > RATE_ROOM / 2:
            yield (
                f"The scores tie, so no cut-off has {asked:.1%} {self.accepted}. The nearest has "
                f"{held:.1%}, and the review holds that rate."
            )

    def _open(self, name: str) -> str:
        """Why the data cannot tell, and what would."""
        open_findings = _open_findings(self.review, name)
        missed = [pair for pair in open_findings if not _is_inside(*pair)]
        if not missed:
            parts = ["As measured it meets it, but that could be chance."]
        else:
            constraint, finding = missed[0]
            figure = figure_text(constraint, finding.estimate)
            parts = [
                f"As measured it misses, with a {figure_name(constraint, self.problem)} of "
                f"{figure}, but that could be chance."
            ]
            if np.isnan(finding.estimate):
                parts = []
        if small := self._small_groups(name, [constraint for constraint, _ in open_findings]):
            names = listing(small, 8, "group {}".format)
            parts.append(
                f"Too few test cases, counted in brackets, stand behind the rates of {names}. "
                "Merge small groups to judge the others."
            )
        if np.isfinite(rows := self.conclusion.more_rows[name]):
            parts.append(
                f"About {rows:,.0f} more test cases would settle it, if its figures stay the same."
            )
        elif name == BASELINE or not missed:
            parts.append("No likely number of further cases would settle it.")
        return " ".join(parts)

    def _small_groups(self, name: str, constraints: list[Constraint]) -> list[str]:
        blocks = self.problem.blocks
        every_cell = np.ones((len(blocks), 2))
        return small_groups(constraints, blocks, self.options[name].confusion, every_cell)

    def _alternatives(self) -> Iterator[str]:
        answer = self.conclusion
        at_rate = "" if self.study.held_rate is None else f" at the same share {self.accepted}"
        if answer.meeting:
            also = "also " if answer.present == "held" else ""
            count = counted(
                len(answer.meeting), f"alternative {also}meets", f"alternatives {also}meet"
            )
            yield f"{count} it{at_rate}: {self._names(answer.meeting)}."
            yield from self._cheapest()
        elif answer.useless:
            count = counted(len(answer.useless), "alternative meets", "alternatives meet")
            yield (
                f"{count} it, but with no better {objective_words(self.problem)} than having no "
                f"model: {self._names(answer.useless)}."
            )
            today = self.options[BASELINE]
            constant = self.options[CONSTANT]
            if not self.review.assessor.beats_chance(today, constant):
                yield (
                    "The present model does no better by that measure. Choose another objective, "
                    "or hold the approval rate."
                )
        elif self.review.assessor.n_alternatives:
            yield f"No useful alternative is shown to meet it{at_rate}."
        else:
            yield "No alternative was tested."
        off_rate = [name for name, option in self.options.items() if self._misses_only_rate(option)]
        if off_rate and not answer.meeting:
            names = self._names(off_rate)
            yield f"These would, but they change the share {self.accepted}: {names}."

    def _misses_only_rate(self, option: Assessment) -> bool:
        if option.keeps_rate or option is self.options[CONSTANT]:
            return False
        findings = self.review.assessor.findings(option.confusion, self.review.assessor.risk)
        return all(finding.status == "held" for finding in findings)

    def _cheapest(self) -> Iterator[str]:
        cheapest = self.conclusion.cheapest
        blind = self.conclusion.cheapest_blind
        assert cheapest is not None
        if blind == cheapest:
            yield f"The cheapest is {self.title(blind)}, and it needs no group. {self.cost(blind)}"
        else:
            yield f"The cheapest is {self.title(cheapest)}. {self.cost(cheapest)}"
        if blind is None:
            yield (
                "Each reads the group, or a close proxy for it, to decide. None that does not is "
                "shown to meet the requirement."
            )
            return
        if blind != cheapest:
            yield f"The cheapest that needs no group is {self.title(blind)}. {self.cost(blind)}"
        if columns := self.review.group_use[blind].proxy_columns:
            yield (
                f"Like the present model's, its score reads {listing(columns, show=str)}, which "
                "all but gives the group away for some people."
            )

    def cost(self, name: str) -> str:
        option = self.options[name]
        today = self.options[BASELINE]
        counts_costs = isinstance(self.problem.objective, ErrorCosts)
        is_loss = option.cost.value > 0
        amount, low, high = (
            np.format_float_positional(value, 3, fractional=False, trim="-")
            if counts_costs
            else f"{round(100 * value, 1) + 0:.1f}"
            for value in (option.cost if is_loss else -option.cost)
        )
        verb = "raises" if is_loss == counts_costs else "lowers"
        unit = "a case" if counts_costs else "points"
        against = ""
        if option.is_at_equal_rate:
            against = f", against the present model at the same share {self.accepted}"
        parts = [
            f"It {verb} {objective_words(self.problem)} by {amount} {unit} (between {low} and "
            f"{high}){against}.",
            f"The share {self.accepted} is {option.selection_rate:.1%}, against "
            f"{today.selection_rate:.1%} today.",
        ]
        by_chance = self.study.test.mean(option.by_chance)
        if by_chance >= _LEAST_LOTTERY_SHOWN:
            parts.append(f"It decides {by_chance:.1%} of cases by lottery.")
        lead = self.options[CONSTANT].cost.value
        if lead > 0 and option.cost.value > _MOST_OF_THE_LEAD * lead:
            parts.append("That is little better than having no model.")
        return " ".join(parts)

    def _assumed_label(self) -> Iterator[str]:
        """A 1 often marks a default, and is then the rarer label."""
        labels = self.problem.labels
        share = self.study.test.mean(self.study.test.rows.positive)
        if labels.chosen and not self.study.question.names_pos_label and share < 0.5:
            yield (
                f"This takes {labels.pos_label!r}, the outcome of {share:.0%} of the cases, as the "
                "favourable one. If it is the other, set pos_label and review again."
            )

    def _search(self) -> Iterator[str]:
        runs = self.review.runs
        failed = [name for name in self.conclusion.incomplete if runs[name].failed]
        stopped = [name for name in self.conclusion.incomplete if name not in failed]
        parts = []
        if failed:
            parts.append(f"These failed or ran out of time: {self._names(failed)}.")
        if stopped:
            parts.append(f"These gave their best so far at the time limit: {self._names(stopped)}.")
        if parts:
            yield " ".join(
                ["The search was incomplete, so a better alternative may exist.", *parts]
            )

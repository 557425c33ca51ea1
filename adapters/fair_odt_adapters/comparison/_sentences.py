"""A review's conclusion in words. An alternative that needs no group comes before one that does."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fair_odt_plugins.evidence import (
    assumption_text,
    estimates_in_words,
    figure_name,
    figure_text,
    finding_text,
    furthest_apart,
    small_groups,
    span_of,
)
from fair_odt_plugins.problem import Constraint, ErrorCosts
from fair_odt_plugins.support import listing

from ._confirming import RISK
from ._drivers import UNEXPLAINED
from ._open_questions import (
    estimates_disagree,
    is_inside,
    limits,
    most_gain_within_loss,
    open_findings,
)
from ._picks import Picks
from ._side_effects import side_effects
from ._study import BASELINE, CONSTANT, RATE_TOLERANCE
from ._wording import amount_text, cost_unit, counted, objective_words

# Records of only the accepted, with a few exceptions among them, look like this.
_NEARLY_ALL = 0.98

# An alternative that gives up this share of the present model's lead over no model is a poor one.
_MOST_OF_THE_LEAD = 0.75

_LEAST_LOTTERY_SHOWN = 0.0005

_MOST_DRIVERS_NAMED = 3
_LEAST_SHARE_NAMED = 0.1


class Answer(NamedTuple):
    """The sentences on each question. A `ceiling` is what could be had by deciding by group."""

    present: list[str]
    cheapest: list[str]
    cheapest_ceiling: list[str]
    fairest: list[str]
    fairest_ceiling: list[str]
    drivers: list[str]
    cautions: list[str]

    def sentences(self) -> list[str]:
        return [sentence for part in self for sentence in part]


class Writer:
    """`title` gives what to call an option, and `accepted` is the word for a good decision."""

    def __init__(
        self, conclusion: Picks, title: Callable[[str], str], accepted: str | None
    ) -> None:
        self.conclusion = conclusion
        self.title = title
        self.review = conclusion.review
        self.study = self.review.study
        self.problem = self.study.problem
        self.disparity = self.study.on_test.disparity
        self.options = self.review.assessments
        labels = self.problem.labels
        self.accepted = accepted or ("accepted" if labels.chosen else f"given {labels.pos_label!r}")

    def answer(self) -> Answer:
        if self.study.gives_no_verdict:
            return Answer(list(self._no_verdict()), [], [], [], [], [], [])
        return Answer(
            list(self._present()),
            list(self._cheapest()),
            list(self._cheapest_ceiling()),
            list(self._fairest()),
            list(self._fairest_ceiling()),
            list(self._drivers()),
            [
                *self._records(),
                *self._proxies_in_the_score(),
                *self._search(),
                *self._assumed_label(),
            ],
        )

    def _names(self, names: list[str]) -> str:
        return "; ".join(map(self.title, names))

    def _name_of(self, constraint: Constraint) -> str:
        return figure_name(constraint, self.problem.constraints)

    # The present model.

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
        verdict = {
            "held": "The present model meets the requirement",
            "broken": "The present model does not meet the requirement",
            "undecided": "The data cannot tell whether the present model meets the requirement",
        }[self.conclusion.present]
        today = self.options[BASELINE]
        assumption = assumption_text(self.problem.blocks, today.confusion)
        yield f"{verdict}, {assumption}." if assumption else f"{verdict}."
        for constraint, finding in zip(self.problem.constraints, today.findings, strict=True):
            parts = [f"Its {self._name_of(constraint)} {finding_text(constraint, finding)}."]
            if finding.status == "broken":
                parts.append(furthest_apart(constraint, self.problem.blocks, today.confusion))
            yield " ".join(filter(None, parts))
        if BASELINE in self.conclusion.more_rows:
            yield self._open(BASELINE)
        if today.selection_rate >= _NEARLY_ALL:
            yield (
                f"The share {self.accepted} is {today.selection_rate:.1%}. If the data are mostly "
                f"cases that were {self.accepted} at the time, this says little about the others."
            )
        asked = self.study.question.asked_rate
        held = self.study.held_rate
        if asked is not None and held is not None and abs(held - asked) > RATE_TOLERANCE / 2:
            yield (
                f"The scores tie, so no cut-off has {asked:.1%} {self.accepted}. The nearest has "
                f"{held:.1%}, and the review holds that rate."
            )

    def _open(self, name: str) -> str:
        """Why the data cannot tell, and what would."""
        confusion = self.options[name].confusion
        if any(
            confusion.has_gaps_in(c.outcomes_needed) for c, _ in open_findings(self.review, name)
        ):
            return "Its figure is an estimate, and the unknown outcomes allow either verdict."
        if estimates_disagree(self.review, name):
            return (
                "It meets it by one estimate of the groups, and misses by the other. More cases "
                "cannot settle that, but the true group of some of them can."
            )
        findings = open_findings(self.review, name)
        missed = [pair for pair in findings if not is_inside(*pair)]
        if not missed:
            parts = ["As measured it meets it, but that could be chance."]
        else:
            constraint, finding = missed[0]
            figure = figure_text(constraint, finding.estimate)
            parts = [
                f"As measured it misses, with a {self._name_of(constraint)} of "
                f"{figure}, but that could be chance."
            ]
            if np.isnan(finding.estimate):
                parts = []
        parts += self._open_classes(name, [constraint for constraint, _ in findings])
        if np.isfinite(rows := self.conclusion.more_rows[name]):
            parts.append(
                f"About {rows:,.0f} more test cases would settle it, if its figures stay the same."
            )
        elif name == BASELINE or not missed:
            parts.append("No likely number of further cases would settle it.")
        return " ".join(parts)

    def _open_classes(self, name: str, constraints: list[Constraint]) -> Iterator[str]:
        """Which groups keep these constraints open, if there are several."""
        blocks = self.problem.blocks
        confusion = self.options[name].confusion
        parts = [part for each in constraints for part in each.for_each_class(blocks)]
        findings = self.review.assessor.findings(confusion, constraints=parts)
        unmet = [
            part for part, found in zip(parts, findings, strict=True) if found.status != "held"
        ]
        if 0 < len(unmet) < len(parts):
            yield f"It is open for {'; '.join(part.protected_class for part in unmet)}."
        if small := small_groups(unmet or parts, blocks, confusion):
            yield (
                f"These groups have too few test cases: {listing(small, 8, str)}. Merge small "
                "groups to judge the others."
            )

    # The cheapest alternative that meets the requirement.

    def _cheapest(self) -> Iterator[str]:
        answer = self.conclusion
        at_rate = "" if self.study.held_rate is None else f" at the same share {self.accepted}"
        if blind := answer.cheapest_blind:
            also = "also " if answer.present == "held" else ""
            yield (
                f"The cheapest alternative that {also}meets it and needs no group is "
                f"{self.title(blind)}. {self.cost(blind)}"
            )
            yield from self._others_that_meet(blind)
            yield from self._side_effects(blind)
        elif answer.meeting:
            yield f"No alternative that needs no group is shown to meet it{at_rate}."
        elif answer.useless:
            yield from self._only_useless()
        elif self.review.assessor.n_alternatives:
            yield f"No alternative is shown to meet it{at_rate}, and to beat having no model."
        else:
            yield "No alternative was tested."
        if not answer.meeting:
            yield from self._off_rate()
            yield from self._too_narrow()
        yield from self._still_open(needs_group=False)

    def _cheapest_ceiling(self) -> Iterator[str]:
        by_group = [name for name in self.conclusion.meeting if self.review.needs_group(name)]
        if by_group and by_group[0] == self.conclusion.cheapest:
            name = by_group[0]
            yield (
                "If the group, or a close proxy, may be used to decide, the cheapest is "
                f"{self.title(name)}. {self.cost(name)}"
            )
            yield from self._others_that_meet(name)
            yield from self._side_effects(name)
        elif by_group:
            yield f"These meet it by using the group, and cost no less: {self._names(by_group)}."
        yield from self._still_open(needs_group=True)

    def _others_that_meet(self, named: str) -> Iterator[str]:
        needs_group = self.review.needs_group
        others = [
            name
            for name in self.conclusion.meeting
            if self.review.method_of[name] == name != self.review.method_of[named]
            and needs_group(name) == needs_group(named)
        ]
        if others:
            count = counted(len(others), "other like it meets", "others like it meet")
            yield f"{count} the requirement too: {self._names(others)}."

    def _only_useless(self) -> Iterator[str]:
        useless = self.conclusion.useless
        yield (
            f"{counted(len(useless), 'alternative meets', 'alternatives meet')} it, but with no "
            f"better {objective_words(self.problem)} than having no model: {self._names(useless)}."
        )
        if not self.options[BASELINE].tested.is_useful:
            yield (
                "The present model does no better by that measure. Choose another objective, or "
                "hold the approval rate."
            )

    def _off_rate(self) -> Iterator[str]:
        confirmed = self.review.options.meeting.rules
        names = [n for n, o in self.options.items() if o.tested in confirmed and not o.keeps_rate]
        if names:
            yield f"These would, but they change the share {self.accepted}: {self._names(names)}."

    def _too_narrow(self) -> Iterator[str]:
        has_tried = self.review.assessor.n_alternatives and not self.conclusion.useless
        if has_tried and not self.options[BASELINE].tested.forecast.could_be_confirmed:
            yield (
                "With so few test cases in the smallest groups, even a rule at exact parity could "
                "hardly be shown to meet so tight a bound."
            )

    def _still_open(self, *, needs_group: bool) -> Iterator[str]:
        for name in self.conclusion.more_rows:
            if name != BASELINE and self.review.needs_group(name) == needs_group:
                by_group = ", which uses the group," if needs_group else ""
                title = f"{self.title(name)}{by_group}"
                yield (
                    f"The data cannot tell whether {title} meets it. {self._open(name)} "
                    f"{self._loss(name)}"
                )
                yield from self._side_effects(name)

    # The fairest alternative that costs little.

    @property
    def allowance(self) -> str:
        """`max_loss` in words."""
        max_loss = self.study.question.max_loss
        if isinstance(self.problem.objective, ErrorCosts):
            return f"{max_loss:g} {cost_unit(self.problem)}"
        points = counted(100 * max_loss, "point", "points")
        return f"{points} of {objective_words(self.problem)}"

    @property
    def _figure_name(self) -> str:
        assert self.disparity is not None
        first, *others = self.disparity.parities
        if others:
            return f"{'lowest' if self.disparity.is_ratio else 'widest'} {first.measure}"
        if first in self.problem.constraints:
            return self._name_of(first)
        return f"gap in {first.rates[0].name.replace('_', ' ')}"

    def _fairest(self) -> Iterator[str]:
        if self.disparity is None or not self.review.assessor.n_alternatives:
            return
        if blind := self.conclusion.fairest_blind:
            yield (
                f"The fairest alternative that costs at most {self.allowance} and needs no group "
                f"is {self.title(blind)}. {self._gain(blind)}"
            )
            yield from self._side_effects(blind)
            return
        only_blind = self.conclusion.fairest is not None
        kind = "alternative that needs no group" if only_blind else "alternative"
        yield f"No {kind} is shown to be fairer at a cost of at most {self.allowance}."
        yield from self._ruled_out(only_blind)
        yield from self._limits(only_blind)

    def _fairest_ceiling(self) -> Iterator[str]:
        name = self.conclusion.fairest
        if name is not None and name != self.conclusion.fairest_blind:
            yield (
                "If the group, or a close proxy, may be used to decide, the fairest at that cost "
                f"is {self.title(name)}. {self._gain(name)}"
            )
            yield from self._side_effects(name)

    def _gain(self, name: str) -> str:
        assert self.disparity is not None
        parity = self.disparity.parities[0]
        option = self.options[name]
        before, after = (
            figure_text(parity, self.disparity.figure(self.disparity.size(each.confusion)))
            for each in (self.options[BASELINE], option)
        )
        gain, low, high = (amount_text(100 * value) for value in option.gain)
        if option.confirmed:
            verdict = "It meets the requirement"
        elif option.bound == "broken":
            verdict = "It does not meet the requirement"
        else:
            verdict = "It is not shown to meet the requirement"
        verb = "raises" if self.disparity.is_ratio else "narrows"
        return (
            f"It {verb} the {self._figure_name} from {before} to {after}, by {gain} points "
            f"(between {low} and {high}). {self.cost(name)} {verdict}."
        )

    def _ruled_out(self, only_blind: bool) -> Iterator[str]:
        """What was searched, and the most that any of it may gain."""
        assert self.disparity is not None
        rules = [
            each
            for path in self.review.options.alternatives.values()
            for each in path
            if each.is_blind or not only_blind
        ]
        if not rules:
            yield "None was tested."
            return
        methods = counted(len({each.method for each in rules}), "method", "methods")
        searched = f"The search tried {counted(len(rules), 'rule', 'rules')}, from {methods}."
        adoptable = [each for each in rules if each.keeps_rate and each.is_useful]
        if not adoptable:
            changes = (
                "" if self.study.held_rate is None else f"changes the share {self.accepted} or "
            )
            yield f"{searched} Each {changes}does no better than having no model."
            return
        most = most_gain_within_loss(self.review, adoptable)
        if most is None:
            yield f"{searched} Each of any use clearly costs more."
        elif np.isnan(most):
            yield f"{searched} Some group has no rate in the test cases, so none is ruled out."
        elif most >= self.disparity.size(self.options[BASELINE].confusion):
            cause = "The test cases are too few"
            if self.study.on_test.part.chance is not None:
                cause = "Too few outcomes are known"
            yield f"{searched} {cause} to rule out that one of them is."
        else:
            verb = "raises" if self.disparity.is_ratio else "narrows"
            yield (
                f"{searched} The data show that no useful one at that cost {verb} the "
                f"{self._figure_name} by more than {amount_text(100 * max(most, 0))} points."
            )

    def _limits(self, only_blind: bool) -> Iterator[str]:
        today = self.study.on_calibration
        if today.part.chance is not None:
            return
        present = self._objective_text(today.objective(today.acceptance))
        for limit in limits(self.review, blind=only_blind):
            keeps_rate = any(each.share_accepted for each in limit.constraints)
            at_rate = f", at the required share {self.accepted}," if keeps_rate else ""
            terms = " and ".join(
                f"a {self._name_of(each)} {_of(each.limit_words)}"
                for each in limit.constraints
                if not each.share_accepted
            )
            yield (
                f"There is also a proved limit. On the fitted cases, no {limit.kind} reaches "
                f"{terms}{at_rate} with a better {objective_words(self.problem)} than "
                f"{self._objective_text(limit.objective)}, where the present model has {present}."
            )

    def _objective_text(self, value: float) -> str:
        if isinstance(self.problem.objective, ErrorCosts):
            return f"{_three_digits(-value)} {cost_unit(self.problem)}"
        return f"{value:.1%}"

    # What both answers say of an option.

    def _loss(self, name: str) -> str:
        option = self.options[name]
        counts_costs = isinstance(self.problem.objective, ErrorCosts)
        unit = cost_unit(self.problem) if counts_costs else "points"
        against = ""
        if option.is_at_equal_rate:
            against = f", against the present model at the same share {self.accepted}"

        def text(value: float) -> str:
            return _three_digits(value) if counts_costs else amount_text(100 * value)

        if not any(option.cost):
            return f"It leaves {objective_words(self.problem)} as it is{against}."
        is_loss = option.cost.value > 0
        amount, low, high = map(text, option.cost if is_loss else -option.cost)
        verb = "raises" if is_loss == counts_costs else "lowers"
        change = f"{verb} {objective_words(self.problem)} by {amount} {unit}"
        if "cost" not in self.review.estimated_figures(name):
            return f"It {change} (between {low} and {high}){against}."
        return (
            f"By an estimate, which is not confirmed, it {change}{against}; the unknown outcomes "
            f"allow {low} to {high}."
        )

    def _newly_accepted(self, name: str) -> str:
        """Whom it lets in without a known outcome, and what that may do to the bad outcomes."""
        row = self.review.table.loc[name]
        if "bad_rate" not in self.review.estimated_figures(name):
            return ""
        today = "an estimated " if "bad_rate" in self.review.estimated_figures(BASELINE) else ""
        return (
            f"Of the {row.newly_accepted:,.0f} test cases that are newly {self.accepted}, "
            f"{row.without_outcome:,.0f} have no known outcome. The share of bad outcomes among "
            f"all those {self.accepted} is an estimated {row.bad_rate:.1%} (between "
            f"{row.bad_rate_low:.1%} and {row.bad_rate_high:.1%}), against "
            f"{today}{self.review.table.loc[BASELINE, 'bad_rate']:.1%} today."
        )

    def cost(self, name: str) -> str:
        option = self.options[name]
        today = self.options[BASELINE]
        parts = [
            option.tested.rule.for_reader,
            self._loss(name),
            self._newly_accepted(name),
            f"The share {self.accepted} is {option.selection_rate:.1%}, against "
            f"{today.selection_rate:.1%} today.",
        ]
        by_chance = self.study.test.mean(option.by_chance)
        if by_chance >= _LEAST_LOTTERY_SHOWN:
            parts.append(f"It decides {by_chance:.1%} of cases by lottery.")
        lead = self.options[CONSTANT].cost.value
        if lead > 0 and option.cost.value > _MOST_OF_THE_LEAD * lead:
            parts.append("That is little better than having no model.")
        return " ".join(filter(None, parts))

    def _side_effects(self, name: str) -> Iterator[str]:
        if effects := list(side_effects(self.review, name, self.accepted)):
            yield f"Beware: {self.title(name)} {'. It also '.join(effects)}."

    # Where the disparity comes from, and cautions.

    def _drivers(self) -> Iterator[str]:
        """Shares of a gap that may be chance mean nothing."""
        if not self.review.is_clear(self.disparity):
            return
        drivers = self.review.drivers
        named = drivers.drop(UNEXPLAINED, errors="ignore").head(_MOST_DRIVERS_NAMED)
        named = named[named["share"] >= _LEAST_SHARE_NAMED]
        if named.empty:
            return
        ahead, behind = named.iloc[0][["ahead", "behind"]]
        shares = ", ".join(f"{share:.0%} from {column}" for column, share in named["share"].items())
        rest = drivers.loc[UNEXPLAINED, "share"]
        unexplained = f" The columns leave {rest:.0%} unexplained." if rest >= 0.005 else ""
        if rest <= -0.005:
            unexplained = f" Together, the columns' parts overstate it by {-rest:.0%}."
        yield (
            f"Of the gap in scores between “{ahead}” and “{behind}”, the largest parts are "
            f"{shares}.{unexplained}"
        )

    def _records(self) -> Iterator[str]:
        """What the records lack."""
        today = self.study.on_test
        blocks = self.problem.blocks
        if self.review.unknown_rows:
            yield (
                f"Of all that were given, {self.review.unknown_rows:,} cases lack a group. They "
                f"count in the {objective_words(self.problem)}, and in any bound that does not "
                "need it."
            )
        if any(each.value is not None for each in self.problem.unknown.dropped):
            yield str(self.problem.unknown)
        if blocks.overlap is not None:
            constraints = self.problem.constraints
            spans = {
                each: span_of(each, blocks, today.confusion, RISK / 2, len(constraints))
                for each in constraints
            }
            yield from estimates_in_words(spans, lambda c: f"present {self._name_of(c)}")
        if today.part.chance is not None:
            n_missing = np.count_nonzero(today.part.filled(1) - today.part.filled(0))
            yield (
                f"{n_missing:,} test cases have no outcome. Each counts as its chance of either, "
                "estimated from the present score and the columns of the known cases. The options "
                "are ranked by such estimates. Nothing that depends on those outcomes is confirmed."
            )

    def _proxies_in_the_score(self) -> Iterator[str]:
        if self.review.rests_on_given_scores(BASELINE):
            hidden = self.study.group_columns.hidden
            where = f", which the data hold in {hidden}" if hidden.positions else ""
            yield (
                f"Only the present model's scores were given, so it is unknown whether they read "
                f"the group{where}. If they do, so does every correction of them."
            )
        for name in dict.fromkeys([self.conclusion.cheapest_blind, self.conclusion.fairest_blind]):
            if name and (columns := self.review.group_use[name].proxy_columns):
                yield (
                    f"{self.title(name)} needs no group, but like the present model's, its score "
                    f"reads {listing(columns, show=str)}, which all but gives the group away for "
                    "some people."
                )

    def _assumed_label(self) -> Iterator[str]:
        """A 1 often marks a default, and is then the rarer label."""
        labels = self.problem.labels
        part = self.study.on_test.part
        share = part.mean(part.positive)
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


def _three_digits(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def _of(limit_words: str) -> str:
    return limit_words if limit_words.startswith("from") else f"of {limit_words}"

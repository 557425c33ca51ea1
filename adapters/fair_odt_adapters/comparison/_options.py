"""From every rule that was tried to the options that a review shows: one for each method."""

from collections.abc import Mapping
from functools import cached_property

from fair_odt_plugins.problem import Confusion, Constraint

from ._assessment import Assessment, Assessor
from ._confirming import Confirmed, Contender, IsFairer, MeetsRequirement, confirm, contenders
from ._runs import Run
from ._study import BASELINE, CONSTANT, Study

FAIREST = "_fairest"
"""Ends the name of a second option from one method: its fairest rule within `max_loss`."""


class Options:
    """The confirmed rules of one split, and those that stand for the methods."""

    def __init__(self, study: Study, runs: Mapping[str, Run]) -> None:
        self.study = study
        self.paths = contenders(study, runs)
        self.alternatives = {
            name: path for name, path in self.paths.items() if name not in (BASELINE, CONSTANT)
        }
        self.assessor = Assessor(study, len(self.alternatives))
        self.meeting = self.fairer = Confirmed(set(), {})
        if not study.gives_no_verdict:
            self.meeting = confirm(MeetsRequirement(), self.alternatives)
            if study.on_test.disparity is not None:
                self.fairer = confirm(IsFairer(), self.alternatives)

    @cached_property
    def shown(self) -> dict[str, Contender]:
        """Each method's answer to the requirement, and then any fairest rule of its own."""
        shown = {}
        for name, path in self.paths.items():
            shown[name] = self._answer(path)
            for fairest in filter(None, [self.fairest(blind=True), self.fairest(blind=False)]):
                if fairest.method == name and fairest not in shown.values():
                    extra = name + FAIREST
                    while extra in self.paths or extra in shown:
                        extra += "_"
                    shown[extra] = fairest
        return shown

    @cached_property
    def assessments(self) -> dict[str, Assessment]:
        return {name: self.assess(each) for name, each in self.shown.items()}

    def assess(self, each: Contender) -> Assessment:
        meets = each in self.meeting.rules
        return self.assessor.assess(each, meets=meets, is_fairer=self.is_fairer(each))

    def is_fairer(self, each: Contender) -> bool:
        return each in self._eligible

    def name_of(self, each: Contender | None) -> str | None:
        return next((name for name, shown in self.shown.items() if shown is each), None)

    def _answer(self, path: list[Contender]) -> Contender:
        """The loosest rule that is confirmed, or else the likeliest to be, by its forecast."""
        confirmed = [each for each in path if each in self.meeting.rules and each.keeps_rate]
        if useful := [each for each in confirmed if each.is_useful]:
            return useful[-1]
        if confirmed or len(path) == 1:
            return (confirmed or path)[-1]
        return max(path, key=lambda each: (each.forecast.is_useful, each.forecast.room))

    def fairest(self, *, blind: bool) -> Contender | None:
        """The confirmed rule with the least disparity, among the blind ones or among all."""
        return next((each for each in self._eligible if each.is_blind or not blind), None)

    @cached_property
    def _eligible(self) -> list[Contender]:
        """The rules that are confirmed as fairer and can be adopted, the fairest first."""
        disparity = self.study.on_test.disparity
        if disparity is None:
            return []
        eligible = [
            each
            for path in self.alternatives.values()
            for each in path
            if each in self.fairer.rules and self.can_be_adopted(each)
        ]
        return sorted(eligible, key=lambda each: disparity.size(each.confusion))

    def can_be_adopted(self, each: Contender) -> bool:
        """Whether it keeps the rate, beats no model, and takes no figure further past its limit."""
        if not each.keeps_rate or not each.is_useful:
            return False
        problem = self.study.problem

        def shortfall(constraint: Constraint, confusion: Confusion) -> float:
            value = constraint.value(
                problem.blocks, confusion.counts_for(constraint.outcomes_needed)
            )
            return constraint.shortfall(value)

        today = self.study.on_test.confusion
        worse = [
            c for c in problem.constraints if shortfall(c, each.confusion) > shortfall(c, today)
        ]
        findings = self.assessor.findings(each.confusion, constraints=worse)
        return all(finding.status != "broken" for finding in findings)

"""Which rules the test rows confirm, for each of a review's two claims.

Nothing here is chosen by the test rows. The methods are ranked by their forecasts, and share the
risk by rank. A method's path is then tested from both ends, each on half of its share: a claim has
one part that is easiest at the tight end, and one that is easiest at the loose end. All the
methods that have a single rule count as one, and are tested in the order of their forecasts.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fair_odt_plugins.evidence import pass_in_order
from fair_odt_plugins.problem import Confusion, Disparity, Estimate, Paired

from ._baseline import Losses
from ._forecast import Forecast
from ._runs import Candidate, Run
from ._study import Study

RISK = 0.05
"""For each claim, the chance of wrongly making it of any alternative."""

# No test is more lenient than one end of an option's own 95% interval.
_MOST_RISK = RISK / 2

# The shares of the risk of the first two methods, and of all the others together.
_SHARES_BY_RANK = (0.6, 0.3)
_SHARE_OF_THE_REST = 0.1

# A rule that is forecast to have this much room, in standard errors, will most likely pass.
_ENOUGH_ROOM = 4.0


@dataclass(frozen=True, eq=False)
class Contender:
    """One rule of a `method`, with what the tests need to know of it."""

    method: str
    rule: Candidate
    study: Study

    @cached_property
    def forecast(self) -> Forecast:
        return Forecast(self.study, self.rule.on_calibration)

    @cached_property
    def confusion(self) -> Confusion:
        return self.study.on_test.part.confusion(self.rule.acceptance)

    @cached_property
    def _paired(self) -> Paired:
        today = self.study.on_test
        return Paired.of(today.part.counted, today.acceptance, self.rule.acceptance)

    def gain(self, disparity: Disparity, tail: float) -> Estimate:
        """By how much it narrows the present model's disparity."""
        return disparity.gain(self._paired, tail)

    @cached_property
    def losses(self) -> Losses:
        return self.study.on_test.losses(self.rule.acceptance)

    @cached_property
    def selection_rate(self) -> float:
        return self.study.test.mean(self.rule.acceptance)

    @cached_property
    def is_useful(self) -> bool:
        """Whether it beats having no model."""
        return self.study.on_test.beats_chance(self.rule.acceptance, self.study.constant_chance)

    @property
    def keeps_rate(self) -> bool:
        return self.study.keeps_rate(self.selection_rate)

    @property
    def is_blind(self) -> bool:
        return not self.rule.use.needs_group(self.study.present_use)


def contenders(study: Study, runs: Mapping[str, Run]) -> dict[str, list[Contender]]:
    """Each method's rules, from tight to loose, if it has any."""
    return {
        name: [Contender(name, rule, study) for rule in run.rules]
        for name, run in runs.items()
        if run.rules
    }


class Claim(ABC):
    """Something that is true of a rule if both of its parts are."""

    @abstractmethod
    def is_tight_enough(self, each: Contender, risk: float) -> bool:
        """The part that is easiest at the tight end."""

    @abstractmethod
    def is_loose_enough(self, each: Contender, risk: float) -> bool:
        """The part that is easiest at the loose end."""

    @abstractmethod
    def room(self, each: Contender) -> float:
        """By how many standard errors the claim is forecast to hold."""

    @abstractmethod
    def rank(self, each: Contender) -> tuple[float, ...]:
        """Least for the rule that would be the best answer, among those that may pass."""

    def from_tight(self, path: list[Contender]) -> list[Contender]:
        return path


class MeetsRequirement(Claim):
    """A rule corrects enough, and does not put another group too far ahead."""

    def is_tight_enough(self, each: Contender, risk: float) -> bool:
        too_little, _ = each.study.inequalities
        return too_little.are_shown(each.confusion, risk)

    def is_loose_enough(self, each: Contender, risk: float) -> bool:
        _, too_much = each.study.inequalities
        return too_much.are_shown(each.confusion, risk)

    def room(self, each: Contender) -> float:
        return each.forecast.room

    def rank(self, each: Contender) -> tuple[float, ...]:
        forecast = each.forecast
        # Where no rule can have enough room, to be near the most is all that can be asked.
        wanted = min(_ENOUGH_ROOM, forecast.room_at_parity / 2)
        return not forecast.is_useful, max(0, wanted - forecast.room), forecast.loss

    def from_tight(self, path: list[Contender]) -> list[Contender]:
        # A rule that aims at a cost has no margin on any floor, so it must not come first.
        return sorted(path, key=lambda each: each.rule.aim == "cost")


class IsFairer(Claim):
    """A rule has less disparity than the present model, and loses at most `max_loss`."""

    def is_tight_enough(self, each: Contender, risk: float) -> bool:
        disparity = each.study.on_test.disparity
        assert disparity is not None
        return each.gain(disparity, risk).low > 0

    def is_loose_enough(self, each: Contender, risk: float) -> bool:
        return each.study.on_test.most_loss(each.losses, risk) <= each.study.question.max_loss

    def room(self, each: Contender) -> float:
        return each.forecast.room_as_fairer

    def rank(self, each: Contender) -> tuple[float, ...]:
        forecast = each.forecast
        excess = max(0, forecast.most_loss - each.study.question.max_loss)
        return not forecast.is_useful, excess, forecast.disparity


class Confirmed(NamedTuple):
    """The `rules` that passed, and the risk at which each method's first rule was tested."""

    rules: set[Contender]
    risks: dict[str, float]


class _Family(NamedTuple):
    """Rules that share one part of the risk: a method's path, or all the single rules."""

    members: list[Contender]
    is_path: bool


def confirm(claim: Claim, methods: Mapping[str, list[Contender]]) -> Confirmed:
    """The chance that the claim is false of any rule that passes is at most `RISK`."""
    families = [_Family(path, True) for path in methods.values() if len(path) > 1]
    if singles := [path[0] for path in methods.values() if len(path) == 1]:
        families.append(_Family(sorted(singles, key=claim.room, reverse=True), False))

    def has_both(each: Contender, risk: float) -> bool:
        return claim.is_loose_enough(each, risk) and claim.is_tight_enough(each, risk)

    confirmed = Confirmed(set(), {})
    for family, risk in zip(_ranked(claim, families), _risks(len(families)), strict=True):
        members = family.members
        if family.is_path:
            risk /= 2
            from_tight = pass_in_order(claim.from_tight(members), claim.is_tight_enough, risk)
            from_loose = pass_in_order(members[::-1], claim.is_loose_enough, risk)
            confirmed.rules.update(set(from_tight).intersection(from_loose))
        else:
            risk = min(risk, _MOST_RISK)
            confirmed.rules.update(pass_in_order(members, has_both, risk))
        confirmed.risks.update({each.method: risk for each in members})
    return confirmed


def _ranked(claim: Claim, families: list[_Family]) -> list[_Family]:
    """By their best rules. Many users may adopt only a blind one, so that is at least second."""

    def best(members: list[Contender]) -> tuple[float, ...]:
        return min(map(claim.rank, members), default=(np.inf,))

    def best_blind(family: _Family) -> tuple[float, ...]:
        return best([each for each in family.members if each.is_blind])

    if not families:
        return []
    first, *others = sorted(families, key=lambda family: best(family.members))
    if others and best_blind(first) != best(first.members):
        second = min(others, key=best_blind)
        others.sort(key=lambda family: family is not second)
    return [first, *others]


def _risks(n_families: int) -> list[float]:
    shares = list(_SHARES_BY_RANK[:n_families])
    n_others = n_families - len(shares)
    shares += [_SHARE_OF_THE_REST / n_others for _ in range(n_others)]
    return [RISK * share / sum(shares) for share in shares]

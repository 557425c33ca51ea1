"""Which rules the test rows confirm, and which of them a review shows.

Nothing that is tested was chosen by the test rows. Each method has an equal share of the risk. Its
path is tested from both ends, each on half of that share, until a rule fails: a claim has one part
that is easiest at the tight end, and one that is easiest at the loose end. All the methods that
have a single rule count as one, and are tested in the order of their forecasts.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import dropwhile, takewhile
from typing import NamedTuple, TypeAlias

from ._option import RISK, Option
from ._runs import Run
from ._study import BASELINE, CONSTANT, Study

FAIREST = "_fairest"
"""Ends the name of a second option from one method: its fairest rule within `max_loss`."""

Test: TypeAlias = Callable[[Option, float], bool]
"""If its part of a claim is false of the option, it is true with at most that probability."""


class Claim(NamedTuple):
    """`promise` is the number of standard errors by which a forecast passes."""

    is_tight_enough: Test
    is_loose_enough: Test
    promise: Callable[[Option], float]


# A rule corrects enough, and does not put another group too far ahead.
_MEETS_REQUIREMENT = Claim(
    lambda each, risk: each.study.on_test.inequalities[0].are_shown(each.confusion, risk),
    lambda each, risk: each.study.on_test.inequalities[1].are_shown(each.confusion, risk),
    lambda forecast: forecast.z_score,
)

# A rule has less disparity than the present model, and loses at most `max_loss`.
_IS_FAIRER = Claim(
    lambda each, risk: each.narrowing(each.today.disparity, risk).low > 0,
    lambda each, risk: each.today.most_loss(each.losses, risk) <= each.study.question.max_loss,
    lambda forecast: forecast.z_score_as_fairer,
)


def _confirmed(claim: Claim, methods: Collection[list[Option]], risk: float) -> Iterator[Option]:
    """Each sequence of tests has this `risk`, and a path has two."""
    singles: list[Option] = [path[0] for path in methods if len(path) == 1]
    singles.sort(key=lambda each: claim.promise(each.forecast), reverse=True)
    # No test is more lenient than one end of an option's own 95% interval.
    own = min(2 * risk, RISK / 2)
    yield from takewhile(
        lambda each: claim.is_loose_enough(each, own) and claim.is_tight_enough(each, own), singles
    )
    for path in (path for path in methods if len(path) > 1):
        from_tight = path
        if claim is _MEETS_REQUIREMENT:
            # A rule that aims at a cost has no margin on any floor, so it must not come first.
            from_tight = sorted(path, key=lambda each: each.rule.aims_at_cost)
        tight = set(takewhile(lambda each: claim.is_tight_enough(each, risk), from_tight))
        # A rule that is forecast within a standard error of failing would only stand in the way.
        from_loose = dropwhile(lambda each: claim.promise(each.forecast) < 1, path[::-1])
        loose = set(takewhile(lambda each: claim.is_loose_enough(each, risk), from_loose))
        yield from tight & loose


class Options:
    """Every rule of one split, by method and from tight to loose, and those that are `shown`.

    `risk` is that of each end of a path. `fairest` has the rules that are confirmed as fairer and
    could be adopted, the fairest first.
    """

    def __init__(self, study: Study, runs: Mapping[str, Run]) -> None:
        names = [name for name, run in runs.items() if run.rules]
        # The paired intervals of all the alternatives hold together, and so for any one picked.
        tail = RISK / 2 / max(1, len(names) - 2)
        today = study.on_test
        self.paths = {
            name: [
                Option(name, rule, study, today, rule.acceptance, tail) for rule in runs[name].rules
            ]
            for name in names
        }
        methods = [path for name, path in self.paths.items() if name not in (BASELINE, CONSTANT)]
        lengths = [len(path) for path in methods]
        self.risk = RISK / 2 / max(1, len(lengths) - lengths.count(1) + (1 in lengths))
        self.fairest: list[Option] = []
        if not study.gives_no_verdict:
            for each in _confirmed(_MEETS_REQUIREMENT, methods, self.risk):
                each.meets = True
            if (disparity := today.disparity) is not None:
                passed = set(_confirmed(_IS_FAIRER, methods, self.risk))
                self.fairest = [
                    each
                    for path in methods
                    for each in path
                    if each in passed and self._could_be_adopted(each)
                ]
                self.fairest.sort(key=lambda each: disparity.size(each.confusion))
        for each in self.fairest:
            each.is_fairer = True
        self.shown = dict(self._shown())

    def _could_be_adopted(self, each: Option) -> bool:
        (present,) = self.paths[BASELINE]
        return each.keeps_rate and each.is_useful and not each.endangers_a_bound(present)

    def _shown(self) -> Iterator[tuple[str, Option]]:
        """Each method's answer to the requirement, and then any fairest rule of its own."""
        fairest = [each for each in self.fairest if each.is_blind][:1] + self.fairest[:1]
        for name, path in self.paths.items():
            answer = _answer(path)
            yield name, answer
            extra = name + FAIREST
            for each in dict.fromkeys(fairest):
                if each.method == name and each is not answer:
                    while extra in self.paths:
                        extra += "_"
                    yield extra, each
                    extra += "_"

    def name_of(self, option: Option | None) -> str | None:
        return next((name for name, shown in self.shown.items() if shown is option), None)


def _answer(path: list[Option]) -> Option:
    """The loosest rule that is confirmed, or else the likeliest to be, by its forecast."""
    confirmed = [each for each in path if each.meets and each.keeps_rate]
    if confirmed or len(path) == 1:
        return ([each for each in confirmed if each.is_useful] or confirmed or path)[-1]

    def promise(each: Option) -> tuple[bool, float]:
        return each.forecast.is_useful and each.forecast.keeps_rate, each.forecast.z_score

    return max(path, key=promise)

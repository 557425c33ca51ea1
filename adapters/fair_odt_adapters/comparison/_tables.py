"""What a comparison found, as tables."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from fair_odt_plugins.evidence import (
    accuracy_interval,
    group_rates,
    judge,
    rates_to_show,
    small_groups,
    too_small_to_judge,
)
from fair_odt_plugins.inputs import ScoreColumn
from fair_odt_plugins.metrics import accuracy
from fair_odt_plugins.problem import (
    PRECISION,
    Disparity,
    Estimate,
    parities_behind,
    rates_of,
    share,
)
from fair_odt_plugins.support import Estimator, whole_if_possible

from ._confirming import Options
from ._drivers import Drivers
from ._figures import bounded_figures, by_column
from ._methods import WITH_MARGIN
from ._option import Option
from ._outcomes import auc, bad_rate, changes, totals
from ._reversals import Reversals
from ._runs import Method, Run
from ._study import BASELINE, CONSTANT, Study

# A net change in less than this share of a group, or in less than one person, counts as none.
_NEGLIGIBLE = 0.001


class _Models(dict[str, Estimator]):
    """A method's rule is found under its ``*_with_margin`` name too."""

    def __missing__(self, name: str) -> Estimator:
        if (method := str(name).removesuffix(WITH_MARGIN)) not in self:
            raise KeyError(name)
        return self[method]


class ReviewTables:
    """Every option on the first split, and the tables that are made from those."""

    def __init__(
        self,
        splits: Iterator[tuple[Study, dict[str, Run]]],
        methods: Mapping[str, Method],
        n_splits: int,
    ) -> None:
        self.methods = methods
        self.n_splits = n_splits
        self.study, self.runs = next(splits)
        self.fingerprints = self.study.question.fingerprints
        self.options = Options(self.study, self.runs)
        self.shown = self.options.shown
        self.models: dict[str, Estimator] = _Models(
            (name, each.rule.model) for name, each in self.shown.items()
        )
        each_split = [self.shown, *(Options(*split).shown for split in splits)]
        self.by_split = self._by_split(each_split)
        self.unknown_rows = self.study.question.unknown_rows
        self.unknown_values = self.study.problem.unknown.values
        self.test_rows = self.study.test.positions
        self.approval_range = self.study.approval_range_on(self.study.on_test)
        problem = self.study.problem
        self._rates = rates_of(problem.constraints)
        small = too_small_to_judge(self._rates, self.shown[BASELINE].confusion)
        self.small_blocks = [i for i in small.tolist() if not problem.blocks.lacks_a_group[i]]
        self.small_groups = problem.blocks.index()[self.small_blocks].tolist()

    @cached_property
    def small_subgroups(self) -> list[str]:
        """The groups that a constraint compares and that have too few rows, with that number."""
        problem = self.study.problem
        return small_groups(problem.constraints, problem.blocks, self.study.on_test.confusion)

    @cached_property
    def method_of(self) -> dict[str, str]:
        """The method behind each row of `table`, in order."""
        rows: dict[str, str] = {}
        for method in self.runs:
            own = [name for name, each in self.shown.items() if each.method == method]
            rows |= dict.fromkeys(own or [method], method)
        return rows

    def _by_split(self, splits: list[dict[str, Option]]) -> pd.DataFrame:
        bounded = {constraint.column for constraint in self.study.problem.constraints}
        rows = {
            (name, number): {
                **{
                    k: v.value
                    for k, v in self._constrained_figures(each[name]).items()
                    if k in bounded
                },
                "objective": each[name].objective,
                "cost": each[name].cost.value,
                "selection_rate": each[name].selection_rate,
                "bound": each[name].bound,
            }
            for name in self.method_of
            for number, each in enumerate(splits)
            if name in each
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["method", "split"])

    def needs_group(self, name: str) -> bool:
        return not self.shown[name].is_blind

    def rests_on_given_scores(self, name: str) -> bool:
        """Whether an option decides on a column of scores, so that what it reads is not known."""
        scores = getattr(self.models[name], "estimator", None)
        if name == BASELINE or scores is self.study.present.model:
            return self.study.question.present.score_column is not None
        return isinstance(getattr(scores, "read", None), ScoreColumn)

    def _needs_group_if_known(self, name: str) -> bool | None:
        could_read = self.study.group_columns.hidden.positions and self.rests_on_given_scores(name)
        return self.needs_group(name) or (None if could_read else False)

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = []
        for name, method in self.method_of.items():
            run = self.runs[method]
            rule = self.shown[name].rule if run.rules else None
            rows.append(
                {
                    "toolkit": self.methods[method].toolkit,
                    **(self._figures(name) if rule else {}),
                    "fit_seconds": run.seconds,
                    "asked": rule.asked if rule else run.asked,
                    "notes": f"{rule.notes} {run.notes}".strip() if rule else "",
                    "error": run.error,
                }
            )
        return pd.DataFrame(rows, index=pd.Index(list(self.method_of), name="method"))

    def _figures(self, name: str) -> dict[str, object]:
        option = self.shown[name]
        use = option.rule.use
        confusion = option.confusion
        estimates = {
            "accuracy": Estimate(accuracy(confusion.counts), *accuracy_interval(confusion)),
            **self._constrained_figures(option),
            "difference": -option.losses.against_today.estimate(option.tail),
            "cost": option.cost,
            "gain": option.gain,
            "bad_rate": bad_rate(confusion),
        }
        figures: dict[str, object] = {}
        for column, estimate in estimates.items():
            figures |= _with_ends(column, estimate)
        return figures | {
            "objective": option.objective,
            "auc": auc(option.rule.model, self.study),
            **totals(self.study.on_test.part, option.acceptance),
            **changes(self.study.on_test, option.acceptance, self.study.present.lower_is_better),
            "estimated": ", ".join(self.estimated_figures(name)),
            "selection_rate": option.selection_rate,
            "keeps_rate": option.keeps_rate,
            "bound": option.bound,
            "confirmed": option.confirmed,
            "fairer": option.is_fairer,
            "helps": "; ".join(self.classes_with(name, "helps")),
            "harms": "; ".join(self.classes_with(name, "harms")),
            "needs_group": self._needs_group_if_known(name),
            "close_proxies": ", ".join(use.proxy_tests or use.proxy_columns),
            "by_chance": option.by_chance,
            "levels_down": self._levels_down(name),
            "reverses": ", ".join(self.reversals(name)),
        }

    def estimated_figures(self, name: str) -> list[str]:
        """The columns of `table` in which some of an option's outcomes are estimates."""
        option = self.shown[name]
        part = self.study.on_test.part
        if part.chance is None:
            return []
        confusion = option.confusion
        has_gaps_if_accepted = confusion.has_gaps_in(PRECISION.outcomes_needed)
        is_estimated = {
            "accuracy": True,
            "objective": True,
            "auc": True,
            "difference": option.losses.against_today.is_estimated,
            "cost": option.loss.is_estimated,
            "bad_rate": has_gaps_if_accepted,
        }
        for column, alike in by_column(self.study.problem.constraints).items():
            is_estimated[column] = any(confusion.has_gaps_in(c.outcomes_needed) for c in alike)
        if part.whole.cost is not None:
            is_estimated["total_bad_accepted"] = has_gaps_if_accepted
            is_estimated["total_good_refused"] = confusion.has_gaps_in(~PRECISION.outcomes_needed)
        return [column for column in is_estimated if is_estimated[column]]

    def _constrained_figures(self, option: Option) -> dict[str, Estimate]:
        """Each kind of figure where it is worst, with the intervals that any verdict is from."""
        constraints = self.study.problem.constraints
        known = dict(zip(constraints, option.findings, strict=True))
        figures = {}
        for column, alike in by_column(constraints).items():
            findings = (
                [known[each] for each in alike] if alike[0] in known else option.judged(alike)
            )
            ends = zip(*(finding[:3] for finding in findings), strict=True)
            figures[column] = Estimate(*map(alike[0].worst, ends))
        return figures

    def reversals(self, name: str) -> dict[str, str]:
        """The columns whose effect an option reverses, and how."""
        return self._reversals.get(name, {})

    @cached_property
    def _reversals(self) -> dict[str, dict[str, str]]:
        """A rule that reads the group keeps the order of the scores within each group."""
        reversals = Reversals(self.study, self._drivers)
        return {
            name: reversals.by(option.rule.model)
            for name, option in self.shown.items()
            if not option.rule.use.reads_group and option.method not in (BASELINE, CONSTANT)
        }

    def _levels_down(self, name: str) -> bool | None:
        if not self.study.problem.labels.chosen:
            return None
        changes = self.who_pays.loc[name]
        net = changes["net"][changes["net"].abs() >= np.maximum(_NEGLIGIBLE, 1 / changes["rows"])]
        return bool(len(net) and net.max() < 0)

    @cached_property
    def by_constraint(self) -> pd.DataFrame:
        names = pd.Index([str(each) for each in self.study.problem.constraints], name="constraint")
        frames = {
            name: pd.DataFrame(option.findings, index=names) for name, option in self.shown.items()
        }
        return pd.concat(frames, names=["method"])

    @cached_property
    def by_class(self) -> pd.DataFrame:
        rows = {
            (name, str(constraint), part.protected_class): finding._asdict()
            | _with_ends("gain", gain)
            | {"effect": _effect(gain)}
            for name, option in self.shown.items()
            for (constraint, part), (finding, gain) in zip(
                self.study.classes, option.by_class, strict=True
            )
        }
        table = pd.DataFrame.from_dict(rows, orient="index")
        return table.rename_axis(["method", "constraint", "class"])

    def classes_with(self, name: str, effect: str) -> list[str]:
        """The protected classes that an option clearly "helps", or "harms"."""
        pairs = zip(self.study.classes, self.shown[name].by_class, strict=True)
        named = (part.protected_class for (_, part), (_, gain) in pairs if _effect(gain) == effect)
        return list(dict.fromkeys(named))

    def is_clear(self, disparity: Disparity | None) -> bool:
        """Whether the present model has this disparity by more than chance."""
        if disparity is None:
            return False
        at_parity = [each.with_bound(disparity.figure(0)) for each in disparity.parities]
        findings = judge(at_parity, disparity.blocks, self.study.on_test.confusion)
        return any(finding.status == "broken" for finding in findings)

    @cached_property
    def _drivers(self) -> Drivers:
        return Drivers(self.study, self.study.on_test)

    @cached_property
    def drivers(self) -> pd.DataFrame:
        return self._drivers.frame(self.study.on_test.disparity)

    @cached_property
    def disparities(self) -> dict[str, Disparity | None]:
        """By the name of each comparison between groups that matters."""
        problem = self.study.problem
        parities = parities_behind(problem.constraints)
        return {str(each): Disparity.behind([each], problem.blocks) for each in parities}

    @cached_property
    def drivers_by_constraint(self) -> pd.DataFrame:
        frames = {name: self._drivers.frame(each) for name, each in self.disparities.items()}
        return pd.concat(frames, names=["constraint"])

    @cached_property
    def frontier(self) -> pd.DataFrame:
        problem = self.study.problem
        rows = {}
        for method, path in self.options.paths.items():
            for step, each in enumerate(path):
                rows[method, step] = {
                    **bounded_figures(problem.constraints, problem.blocks, each.confusion),
                    "objective": each.objective,
                    "cost": each.loss.value,
                    "selection_rate": each.selection_rate,
                    "confirmed": each.meets and each.keeps_rate,
                    "fairer": each.is_fairer,
                    "needs_group": not each.is_blind,
                    "option": self.options.name_of(each),
                    "asked": each.rule.asked,
                }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["method", "step"])

    @cached_property
    def by_group(self) -> pd.DataFrame:
        blocks = self.study.problem.blocks
        rates = rates_to_show([*self._rates, PRECISION], self.study.on_test.confusion)
        rows = self.who_pays.loc[BASELINE, "rows"].to_numpy()
        frames = {
            name: group_rates(blocks, option.confusion, rates).assign(rows=rows)
            for name, option in self.shown.items()
        }
        return pd.concat(frames, names=["method"])

    @cached_property
    def who_pays(self) -> pd.DataFrame:
        rows = self.study.test.rows
        before = self.study.on_test.acceptance
        size = rows.total().sum(axis=1)
        frames = {}
        for name, option in self.shown.items():
            up = rows.total(rows.kept(option.acceptance * (1 - before))).sum(axis=1)
            down = rows.total(rows.kept((1 - option.acceptance) * before)).sum(axis=1)
            columns = {"rows": whole_if_possible(size), "to_positive": up, "to_negative": down}
            columns["net"] = share(up - down, size)
            frames[name] = pd.DataFrame(columns, index=rows.blocks.index())
        return pd.concat(frames, names=["method"])


def _with_ends(column: str, estimate: Estimate) -> dict[str, float]:
    return {column: estimate.value, f"{column}_low": estimate.low, f"{column}_high": estimate.high}


def _effect(gain: Estimate) -> str:
    if gain.low > 0:
        return "helps"
    return "harms" if gain.high < 0 else ""

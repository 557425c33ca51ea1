"""What a comparison found, as tables."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from fair_odt_plugins.evidence import (
    accuracy_interval,
    group_rates,
    judge,
    too_small_to_judge,
)
from fair_odt_plugins.metrics import accuracy
from fair_odt_plugins.problem import (
    PRECISION,
    USUAL_RATES,
    Constraint,
    rates_of,
    share,
)
from fair_odt_plugins.support import Estimator, whole_if_possible

from ._assessment import Assessment, Assessor, Estimate
from ._figures import by_column
from ._group_use import GroupUse
from ._runs import Method, Run
from ._study import BASELINE, CONSTANT, Study

# A net change in less than this share of a group, or in less than one person, counts as none.
_NEGLIGIBLE = 0.001


class ReviewTables:
    """Every option's assessment on the first split, and the tables that are made from those."""

    def __init__(
        self,
        splits: Iterator[tuple[Study, dict[str, Run]]],
        methods: Mapping[str, Method],
        fingerprints: list[str],
        n_splits: int,
    ) -> None:
        self.methods = methods
        self.fingerprints = fingerprints
        self.n_splits = n_splits
        self.study, self.runs = next(splits)
        self.models: dict[str, Estimator] = {
            name: run.model for name, run in self.runs.items() if run.error is None
        }
        self.assessor, self.assessments = _assess(self.study, self.runs)
        each_split = [self.assessments, *(_assess(*split)[1] for split in splits)]
        self.by_split = self._by_split(each_split)
        self.test_rows = self.study.test.positions
        self.approval_range = self.study.approval_range
        problem = self.study.problem
        self._rates = rates_of(problem.constraints)
        small = too_small_to_judge(self._rates, self.assessments[BASELINE].confusion)
        self.small_blocks = [i for i in small.tolist() if not problem.blocks.lacks_a_group[i]]
        self.small_groups = problem.blocks.index()[self.small_blocks].tolist()

    def _by_split(self, splits: list[dict[str, Assessment]]) -> pd.DataFrame:
        rows = {
            (name, number): {
                **{k: v.value for k, v in self._bounded_figures(each[name]).items()},
                "objective": each[name].objective,
                "cost": each[name].cost.value,
                "selection_rate": each[name].selection_rate,
                "bound": each[name].bound,
            }
            for name in self.methods
            for number, each in enumerate(splits)
            if name in each
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["method", "split"])

    @cached_property
    def group_use(self) -> dict[str, GroupUse]:
        study = self.study
        return {
            name: study.group_columns.used_by(model, study.test.X, study.problem.labels)
            for name, model in self.models.items()
            if name != CONSTANT
        } | {CONSTANT: GroupUse()}

    def needs_group(self, name: str) -> bool:
        return self.group_use[name].needs_group(self.group_use[BASELINE])

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = [
            {
                "toolkit": self.methods[name].toolkit,
                **(self._figures(name) if run.error is None else {}),
                "fit_seconds": run.seconds,
                "asked": run.asked,
                "notes": run.notes,
                "error": run.error,
            }
            for name, run in self.runs.items()
        ]
        return pd.DataFrame(rows, index=pd.Index(list(self.runs), name="method"))

    def _figures(self, name: str) -> dict[str, object]:
        option = self.assessments[name]
        use = self.group_use[name]
        confusion = option.confusion
        estimates = {
            "accuracy": Estimate(accuracy(confusion.counts), *accuracy_interval(confusion)),
            **self._unbounded_figures(option),
            **self._bounded_figures(option),
            "difference": option.difference,
            "cost": option.cost,
        }
        figures: dict[str, object] = {}
        for column, (value, low, high) in estimates.items():
            figures |= {column: value, f"{column}_low": low, f"{column}_high": high}
        return figures | {
            "objective": option.objective,
            "selection_rate": option.selection_rate,
            "keeps_rate": option.keeps_rate,
            "bound": option.bound,
            "confirmed": option.confirmed,
            "needs_group": self.needs_group(name),
            "close_proxies": ", ".join(use.proxy_tests or use.proxy_columns),
            "by_chance": self.study.test.mean(option.by_chance),
            "levels_down": self._levels_down(name),
        }

    def _bounded_figures(self, option: Assessment) -> dict[str, Estimate]:
        """Each kind of figure where it is worst, with the intervals that the verdict is from."""
        constraints = self.study.problem.constraints
        findings = dict(zip(constraints, option.findings, strict=True))
        return {
            column: _worst(alike[0], [findings[constraint][:3] for constraint in alike])
            for column, alike in by_column(constraints).items()
            if alike[0] in constraints
        }

    def _unbounded_figures(self, option: Assessment) -> dict[str, Estimate]:
        problem = self.study.problem
        estimates = {}
        for column, alike in by_column(problem.constraints).items():
            if alike[0] not in problem.constraints:
                findings = judge(alike, problem.blocks, option.confusion)
                estimates[column] = _worst(alike[0], [finding[:3] for finding in findings])
        return estimates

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
            name: pd.DataFrame(option.findings, index=names)
            for name, option in self.assessments.items()
        }
        return pd.concat(frames, names=["method"])

    @cached_property
    def by_group(self) -> pd.DataFrame:
        blocks = self.study.problem.blocks
        rates = [*USUAL_RATES, *self._rates, PRECISION]
        rows = self.who_pays.loc[BASELINE, "rows"].to_numpy()
        frames = {
            name: group_rates(blocks, option.confusion, rates).assign(rows=rows)
            for name, option in self.assessments.items()
        }
        return pd.concat(frames, names=["method"])

    @cached_property
    def who_pays(self) -> pd.DataFrame:
        rows = self.study.test.rows
        before = self.study.todays_test
        size = rows.total().sum(axis=1)
        frames = {}
        for name, option in self.assessments.items():
            up = rows.total(option.acceptance * (1 - before)).sum(axis=1)
            down = rows.total((1 - option.acceptance) * before).sum(axis=1)
            columns = {"rows": whole_if_possible(size), "to_positive": up, "to_negative": down}
            columns["net"] = share(up - down, size)
            frames[name] = pd.DataFrame(columns, index=rows.blocks.index())
        return pd.concat(frames, names=["method"])


def _assess(study: Study, runs: Mapping[str, Run]) -> tuple[Assessor, dict[str, Assessment]]:
    """A method without a result has no chance to be wrongly confirmed, so it takes no risk."""
    decided = {name: run.acceptance for name, run in runs.items() if run.error is None}
    assessor = Assessor(study, len(decided.keys() - {BASELINE, CONSTANT}))
    return assessor, {
        name: assessor.assess(acceptance, is_present=name == BASELINE)
        for name, acceptance in decided.items()
    }


def _worst(constraint: Constraint, figures: list[tuple[float, ...]]) -> Estimate:
    return Estimate(*(constraint.worst(values) for values in zip(*figures, strict=True)))

"""What a comparison found, as tables and pictures."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import clone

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
    UnsupportedConstraintError,
    rates_of,
    share,
)
from fair_odt_plugins.support import Canvas, Readable, listing, shared_entries, whole_if_possible

from ._assessment import Assessment, Assessor, Estimate
from ._conclusion import Conclusion, conclude
from ._figures import by_column
from ._group_use import GroupUse
from ._report import render
from ._runs import Method, Run
from ._study import BASELINE, CONSTANT, Study
from ._tradeoff import has_tradeoff, plot_tradeoff, tradeoff_curve, varied

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A net change in less than this share of a group, or in less than one person, counts as none.
_NEGLIGIBLE = 0.001
_SECONDS_A_POINT = 2


class Comparison(Readable):
    """The result of `compare`. Every figure is from an option's own decisions on the test rows.

    Attributes
    ----------
    conclusion : Conclusion
        The answer. Print it, or see ``present``, ``meeting``, ``cheapest`` and ``cheapest_blind``.
    models : dict
        By method, the fitted object that was measured, with any cut-off of its own. Its ``predict``
        takes X, and ``sensitive_features`` if it decides by group.
    table : DataFrame
        By method: ``accuracy``, ``gap``, ``ratio`` and any ``lowest_rate``, each with its ``_low``
        and ``_high`` end; the ``objective``, its paired ``difference`` from the present model's,
        and its ``cost``, which gives no credit for another approval rate; ``selection_rate``, and
        whether it ``keeps_rate``; ``bound`` ("held", "broken" or "undecided"), and whether it is
        ``confirmed`` once all the alternatives are allowed for; ``needs_group``, and the
        ``close_proxies`` that it reads; the share decided ``by_chance``; ``levels_down``;
        ``toolkit``, ``fit_seconds``, what it was ``asked``, its warnings as ``notes``, and its
        ``error``.
    by_constraint : DataFrame
        By method and constraint: the ``estimate`` of its figure, ``low``, ``high`` and ``status``.
    by_group : DataFrame
        By method and group: each rate, and ``precision``, with its interval.
    who_pays : DataFrame
        By method and group: the expected number of decisions changed from the unmitigated model's
        ``to_positive`` and ``to_negative``, and the ``net`` change as a share of the group.
    by_split : DataFrame
        By method and split: the main figures, and ``bound``. Split 0 is that of all the above.
    test_rows : ndarray
        The positions of the test rows in X, or in a test set of your own.
    approval_range : (float, float) or None
        The least and the most of the test rows that an alternative may accept.
    small_groups : list
        The groups with too few test rows to judge a constrained rate.
    fingerprints : list of str
        A hash of the data, and of any test set of your own.
    """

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
        self.models = {name: run.model for name, run in self.runs.items() if run.error is None}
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

    def _figures(self, name: str) -> dict[str, Any]:
        option, use = self.assessments[name], self.group_use[name]
        confusion = option.confusion
        estimates = {
            "accuracy": Estimate(accuracy(confusion.counts), *accuracy_interval(confusion)),
            **self._unbounded_figures(option),
            **self._bounded_figures(option),
            "difference": option.difference,
            "cost": option.cost,
        }
        figures: dict[str, Any] = {}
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
    def conclusion(self) -> Conclusion:
        return conclude(self)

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
        blocks, rates = self.study.problem.blocks, [*USUAL_RATES, *self._rates, PRECISION]
        rows = self.who_pays.loc[BASELINE, "rows"].to_numpy()
        frames = {
            name: group_rates(blocks, option.confusion, rates).assign(rows=rows)
            for name, option in self.assessments.items()
        }
        return pd.concat(frames, names=["method"])

    @cached_property
    def who_pays(self) -> pd.DataFrame:
        rows, before = self.study.test.rows, self.study.todays_test
        size = rows.total().sum(axis=1)
        frames = {}
        for name, option in self.assessments.items():
            up = rows.total(option.acceptance * (1 - before)).sum(axis=1)
            down = rows.total((1 - option.acceptance) * before).sum(axis=1)
            columns = {"rows": whole_if_possible(size), "to_positive": up, "to_negative": down}
            columns["net"] = share(up - down, size)
            frames[name] = pd.DataFrame(columns, index=rows.blocks.index())
        return pd.concat(frames, names=["method"])

    @cached_property
    def bounded(self) -> list[Constraint]:
        """The constraints whose figure is drawn."""
        return varied(self.study.question.constraints, self.study.question.tol)

    @cached_property
    def tradeoffs(self) -> dict[str, pd.DataFrame]:
        """The `tradeoff_curve` of each of this project's post-processors."""
        study, first = self.study, self.bounded[0]
        if first.share_accepted:
            return {}
        test = {"X": study.test.X, "y": study.test.y, **study.test.per_row}
        part = study.calibration
        curves = {}
        for name, model in self.models.items():
            if not self.methods[name].has_curve or not has_tradeoff(model):
                continue
            has_same_figure = varied(model.constraints, model.tol)[0].measure == first.measure
            if getattr(model, "prefit", False) and has_same_figure:
                model = clone(model).set_params(confidence=None, time_limit=_SECONDS_A_POINT)
                with warnings.catch_warnings(), suppress(UnsupportedConstraintError):
                    warnings.simplefilter("ignore", UserWarning)
                    curves[name] = tradeoff_curve(
                        model, part.X, part.y, tols=self._curve_bounds(), test=test, **part.per_row
                    )
        return curves

    def _curve_bounds(self) -> list[float]:
        """From nearly the fairest value to just past today's, closer together at the fair end."""
        first = self.bounded[0]
        fairest = 1 if first.greater_is_better else 0
        today = self.table.loc[BASELINE, first.column]
        furthest = np.fmax.reduce([abs(today - fairest), abs(first.limit - fairest), 0.02])
        distances = (furthest * np.linspace(0.2, 1.05, 8) ** 2).clip(0, 1)
        return sorted({*np.abs(fairest - distances).round(4).tolist(), first.limit})

    @shared_entries()
    def plot(self, ax: "Canvas | None" = None, *, names: Mapping[str, str] | None = None) -> "Axes":
        """Draw every method as a point, and the post-processors' trade-off curves.

        Parameters
        ----------
        $ax
        names : dict, default=None
            The methods to draw, and what to call each. By default, all of them.

        Returns
        -------
        matplotlib Axes
        """
        first = self.bounded[0]
        names = names or {name: name for name in self.models}
        curves = {names[name]: curve for name, curve in self.tradeoffs.items() if name in names}
        points = self.table.loc[list(names)].rename(index=names)
        has_one_limit = len({constraint.limit for constraint in self.bounded}) == 1
        limit = first.limit if has_one_limit else None
        return plot_tradeoff(curves, points, tol=limit, figure=first.column, ax=ax)

    def to_html(
        self,
        path: str | PathLike[str] | None = None,
        *,
        decisions: tuple[str, str] | None = None,
        model_name: str | None = None,
    ) -> str | None:
        """Write a self-contained report for readers who do not code. Without `path`, return it.

        `decisions` are your words for the favourable decision and the other, such as
        ``("approved", "declined")``, and `model_name` is what you call the model.
        """
        page = render(self, decisions, model_name)
        if path is None:
            return page
        Path(path).write_text(page, encoding="utf-8")
        return None

    def summary(self) -> str:
        study = self.study
        lines = [f"Asked: {study.question.request}. Scored on {len(study.test.y):,} held-out rows."]
        lines.append(str(self.conclusion))
        unconfirmed = self.table.query("bound == 'held'").drop(
            [BASELINE, CONSTANT], errors="ignore"
        )
        if names := [name for name, sure in unconfirmed["confirmed"].items() if not sure]:
            lines.append(f"Held alone, but not allowing for all that were tried: {listing(names)}.")
        if self.small_groups:
            lines.append(f"Groups that are too small to judge: {listing(self.small_groups)}.")
        by_error: dict[str, list[str]] = {}
        for name, run in self.runs.items():
            if run.error is not None:
                by_error.setdefault(run.error, []).append(name)
        lines += [
            f"No result from {', '.join(names)}: {error}" for error, names in by_error.items()
        ]
        return "\n".join(lines)

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def shown_frame(self) -> pd.DataFrame:
        figure = self.bounded[0].column
        shown = [figure, "bound", "objective", "cost", "selection_rate", "needs_group", "by_chance"]
        return self.table.loc[list(self.models), list(dict.fromkeys(shown))]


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

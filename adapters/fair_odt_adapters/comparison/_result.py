"""What a comparison found, as tables and pictures."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from fair_odt_plugins.evidence import (
    accuracy_interval,
    group_precision,
    group_rates,
    too_small_to_judge,
    verdict,
)
from fair_odt_plugins.metrics import accuracy, decision_counts
from fair_odt_plugins.problem import USUAL_RATES, rates_of, resolve, share
from fair_odt_plugins.support import Readable, listing, whole_if_possible

from ..fairlearn import RejectOptionClassifier
from ._conclusion import Conclusion, conclude
from ._figures import Split, bounded_figures, column_of, objective_value, paired_difference
from ._report import render
from ._study import BASELINE, CONSTANT, Study
from ._tradeoff import has_tradeoff, plot_tradeoff, tradeoff_curve, varied

# A net change in less than this share of a group, or in less than one person, counts as none.
_NEGLIGIBLE = 0.001
_SECONDS_A_POINT = 2


class Comparison(Readable):
    """The result of `compare`. Every figure is on the held-out rows, with 95% intervals.

    Attributes
    ----------
    conclusion : Conclusion
        The answer. Print it, or see ``present``, ``meeting``, ``cheapest`` and ``cheapest_blind``.
    table : DataFrame
        By method: ``accuracy``, ``gap``, ``ratio`` and any ``lowest_rate``, each with its ``_low``
        and ``_high`` end; the ``objective``, and its paired ``difference`` from the present
        model's; ``selection_rate``; ``bound`` ("held", "broken" or "undecided"), and whether it is
        ``confirmed`` once all the candidates are allowed for; ``needs_group``; the share decided
        ``by_chance``; ``levels_down``; ``toolkit``, ``fit_seconds``, what it was ``asked``, its
        warnings as ``notes``, and its ``error``.
    by_group : DataFrame
        By method and group: each rate, and ``precision``, with its interval.
    who_pays : DataFrame
        By method and group: the expected number of decisions changed from the unmitigated model's
        ``to_positive`` and ``to_negative``, and the ``net`` change as a share of the group.
    small_groups : list
        The groups with too few held-out rows to judge a constrained rate.
    models : dict
        The fitted models of the first split, by method.
    fingerprints : list of str
        A hash of the data, and of any test set of your own.
    """

    def __init__(
        self, study: Study, splits: Sequence[Split], fingerprints: list[str], challengers: list[str]
    ) -> None:
        self.study, self.splits, self.fingerprints, self.challengers = (
            study,
            splits,
            fingerprints,
            challengers,
        )
        # A method that fails on any split has no result: the others would flatter it.
        self._runs = {
            name: next((s.runs[name] for s in splits if s.runs[name].error), run)
            for name, run in splits[0].runs.items()
        }
        self.models = {name: run.model for name, run in self._runs.items() if run.error is None}
        self.counts = {name: self._mean(name, _counts) for name in self.models}
        self._rates, blocks = rates_of(study.problem.constraints), study.problem.blocks
        self.small_blocks = too_small_to_judge(self._rates, self.counts[BASELINE]).tolist()
        self.small_groups = blocks.index()[self.small_blocks].tolist()

    def _mean(self, name: str, figure: Any) -> Any:
        """Of a function of the test part, the method's acceptance and the baseline's."""
        each = [
            figure(s.test, s.runs[name].acceptance, s.runs[BASELINE].acceptance)
            for s in self.splits
        ]
        return np.mean(each, axis=0)

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = [
            {
                "toolkit": run.toolkit,
                **(self._figures(name) if run.error is None else {}),
                "fit_seconds": run.seconds,
                "asked": run.asked,
                "notes": run.notes,
                "error": run.error,
            }
            for name, run in self._runs.items()
        ]
        return pd.DataFrame(rows, index=pd.Index(list(self._runs), name="method"))

    def judge(self, name: str, risk: float = 0.025) -> tuple[str, list[tuple[float, float, str]]]:
        """A method's verdict, and each constraint's interval, at this risk on either side."""
        problem = self.study.problem
        counts = self.counts[name]
        return verdict(
            problem.constraints, problem.blocks, counts, 1 - 2 * risk, expected=problem.weight
        )

    def _figures(self, name: str) -> dict[str, Any]:
        problem, counts, changes = self.study.problem, self.counts[name], self.who_pays.loc[name]
        net = changes["net"][changes["net"].abs() >= np.maximum(_NEGLIGIBLE, 1 / changes["rows"])]
        lead, status = paired_difference(problem, self.splits, name, BASELINE), self.judge(name)[0]
        return {
            "accuracy": accuracy(counts),
            **dict(zip(("accuracy_low", "accuracy_high"), accuracy_interval(counts), strict=True)),
            **bounded_figures(problem.constraints, problem.blocks, counts),
            "objective": self._mean(name, lambda test, p, _: objective_value(problem, test, p)),
            **dict(zip(("difference", "difference_low", "difference_high"), lead, strict=True)),
            "selection_rate": counts[..., 1].sum() / counts.sum(),
            "bound": status,
            "confirmed": status == "held"
            and self.judge(name, self.study.question.risk)[0] == "held",
            "needs_group": any(split.runs[name].needs_group for split in self.splits),
            "by_chance": self._mean(
                name, lambda test, p, _: np.average(p % 1 > 1e-9, weights=test.rows.weight)
            ),
            "levels_down": bool(len(net) and net.max() < 0) if problem.labels.chosen else None,
        }

    @cached_property
    def conclusion(self) -> Conclusion:
        return conclude(self)

    @cached_property
    def by_group(self) -> pd.DataFrame:
        blocks, rates = self.study.problem.blocks, [*USUAL_RATES, *self._rates]
        rows = self.who_pays.loc[BASELINE, "rows"].to_numpy()
        frames = {
            name: group_rates(blocks, counts, rates).assign(rows=rows, **group_precision(counts))
            for name, counts in self.counts.items()
        }
        return pd.concat(frames, names=["method"])

    @cached_property
    def who_pays(self) -> pd.DataFrame:
        frames = {}
        for name in self.models:
            size, up, down = self._mean(name, _changes)
            columns = {"rows": whole_if_possible(size), "to_positive": up, "to_negative": down}
            columns["net"] = share(up - down, size)
            frames[name] = pd.DataFrame(columns, index=self.study.problem.blocks.index())
        return pd.concat(frames, names=["method"])

    @cached_property
    def bounded(self) -> list[Any]:
        """The constraints whose figure is drawn."""
        return varied(self.study.question.constraints, self.study.question.tol)

    @cached_property
    def tradeoffs(self) -> dict[str, pd.DataFrame]:
        """The `tradeoff_curve` of each of this project's post-processors, on the first split."""
        study, first, curves = self.study, self.bounded[0], {}
        least, most = first.allowed
        bound, fairest = (most, 0) if first.measure == "gap" else (least, 1)
        today = self.table.loc[BASELINE, column_of(first)]
        reach = (
            max(abs(today - fairest), abs(bound - fairest), 0.02) * np.linspace(0.2, 1.05, 8) ** 2
        )
        tols = sorted({*np.abs(fairest - reach.clip(0, 1)).round(4).tolist(), bound})
        part, test = study.calibration, {"X": study.test.X, "y": study.test.y, **study.test.per_row}
        for name, model in self.models.items():
            if name == BASELINE or name.endswith("_with_margin") or not has_tradeoff(model):
                continue
            asked = resolve(model.constraints, model.tol)
            slow = isinstance(model, RejectOptionClassifier) and any(c.needs for c in asked)
            same = (
                varied(model.constraints, model.tol)[0].measure == first.measure != "share accepted"
            )
            if getattr(model, "prefit", False) and same and not slow:
                model = clone(model).set_params(confidence=None)
                if hasattr(model, "time_limit"):
                    model.set_params(time_limit=_SECONDS_A_POINT)
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", UserWarning)
                    curves[name] = tradeoff_curve(
                        model, part.X, part.y, tols=tols, test=test, **part.per_row
                    )
        return curves

    def plot(self, ax: Any = None, *, names: Mapping[str, str] | None = None) -> Any:
        """Every method as a point, and our post-processors' trade-off curves. Returns the axes.

        `names` chooses the methods to draw, and what to call each.
        """
        first, names = self.bounded[0], names or {name: name for name in self.models}
        bound = first.allowed[first.measure in ("gap", "share accepted")]
        curves = {names[name]: curve for name, curve in self.tradeoffs.items() if name in names}
        points = self.table.loc[list(names)].rename(index=names)
        alike = len({constraint.allowed for constraint in self.bounded}) == 1
        return plot_tradeoff(
            curves, points, tol=bound if alike else None, figure=column_of(first), ax=ax
        )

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
            lines.append(f"Too small to judge: {listing(self.small_groups)}.")
        lines += [
            f"No result from {name}: {run.error}" for name, run in self._runs.items() if run.error
        ]
        return "\n".join(lines)

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def shown_frame(self) -> pd.DataFrame:
        figure = column_of(self.bounded[0])
        shown = [figure, "bound", "objective", "selection_rate", "needs_group", "by_chance"]
        return self.table.loc[list(self.models), list(dict.fromkeys(shown))]


def _counts(test: Any, acceptance: np.ndarray, before: np.ndarray) -> np.ndarray:
    """As many independent rows as these are worth."""
    return decision_counts(test.rows, acceptance) * test.independence


def _changes(test: Any, after: np.ndarray, before: np.ndarray) -> list[np.ndarray]:
    moves = None, after * (1 - before), (1 - after) * before
    return [test.rows.total(each).sum(axis=1) for each in moves]

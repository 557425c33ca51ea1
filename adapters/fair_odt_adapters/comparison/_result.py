"""What a comparison found, as tables and pictures."""

import warnings
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from fair_odt_plugins.evidence import (
    accuracy_interval,
    group_rates,
    measure_interval,
    too_small_to_judge,
    verdict,
)
from fair_odt_plugins.metrics import accuracy_and_gap, decision_counts
from fair_odt_plugins.problem import USUAL_RATES, Parity, as_gaps, rates_of, share
from fair_odt_plugins.support import Readable, listing

from ..fairlearn._base import PostProcessor
from ._report import render
from ._study import BASELINE, Study
from ._tradeoff import has_tradeoff, plot_tradeoff, tradeoff_curve, varied

# A net change in less than this share of a group, or in less than one person, counts as none.
_NEGLIGIBLE = 0.001
_SECONDS_A_POINT = 2


class Run(NamedTuple):
    """One method's fitted model and each test row's chance of acceptance, or else its error."""

    toolkit: str
    asked: str = ""
    model: Any = None
    acceptance: np.ndarray | None = None
    seconds: float = np.nan
    error: str | None = None
    notes: str = ""


class Comparison(Readable):
    """The result of `compare`. Every figure is on the held-out rows, with 95% intervals.

    Attributes
    ----------
    table : DataFrame
        By method: ``toolkit``, ``accuracy`` and ``gap`` with their ``_low`` and ``_high`` ends,
        ``bound`` ("held", "broken" or "undecided"), ``levels_down``, ``fit_seconds``, what it was
        ``asked``, its warnings as ``notes``, and its ``error``.
    by_group : DataFrame
        By method and group: each rate with its interval.
    who_pays : DataFrame
        By method and group: the expected number of decisions changed from the unmitigated model's
        ``to_positive`` and ``to_negative``, and the ``net`` change as a share of the group.
    small_groups : list
        The groups with too few held-out rows to judge a constrained rate.
    models : dict
        The fitted models, by method.
    """

    def __init__(self, study: Study, runs: dict[str, Run]) -> None:
        self.study, self._runs = study, runs
        self._acceptance = {
            name: run.acceptance for name, run in runs.items() if run.acceptance is not None
        }
        self._counts = {
            name: decision_counts(study.test.rows, p) for name, p in self._acceptance.items()
        }
        self.models = {name: runs[name].model for name in self._acceptance}
        self._rates = rates_of(study.problem.constraints)
        self._small = too_small_to_judge(self._rates, self._counts[BASELINE])
        self.small_groups = [study.problem.blocks.groups.labels[block] for block in self._small]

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

    def _figures(self, name: str) -> dict[str, Any]:
        problem, counts = self.study.problem, self._counts[name]
        accuracy, gap = accuracy_and_gap(problem.blocks, counts, problem.constraints)
        accuracy_low, accuracy_high = accuracy_interval(counts)
        gaps = [measure_interval(c, problem.blocks, counts) for c in as_gaps(problem.constraints)]
        gap_low, gap_high = np.max(gaps, axis=0).tolist()
        status, _ = verdict(problem.constraints, problem.blocks, counts, expected=problem.weight)
        changes = self.who_pays.loc[name]
        net = changes["net"][changes["net"].abs() >= np.maximum(_NEGLIGIBLE, 1 / changes["rows"])]
        levels_down = bool(len(net) and net.max() < 0)
        return {
            "accuracy": accuracy,
            "accuracy_low": float(accuracy_low),
            "accuracy_high": float(accuracy_high),
            "gap": gap,
            "gap_low": gap_low,
            "gap_high": gap_high,
            "bound": status,
            "levels_down": levels_down if problem.labels.chosen else None,
        }

    @cached_property
    def by_group(self) -> pd.DataFrame:
        blocks, rates = self.study.problem.blocks, [*USUAL_RATES, *self._rates]
        frames = {name: group_rates(blocks, c, rates) for name, c in self._counts.items()}
        return pd.concat(frames, names=["method"])

    @cached_property
    def who_pays(self) -> pd.DataFrame:
        rows, before = self.study.test.rows, self._acceptance[BASELINE]
        size, frames = rows.total().sum(axis=1).astype(int), {}
        for name, after in self._acceptance.items():
            up, down = (
                rows.total(p).sum(axis=1) for p in (after * (1 - before), (1 - after) * before)
            )
            columns = {
                "rows": size,
                "to_positive": up,
                "to_negative": down,
                "net": share(up - down, size),
            }
            frames[name] = pd.DataFrame(columns, index=rows.blocks.index())
        return pd.concat(frames, names=["method"])

    @cached_property
    def tradeoffs(self) -> dict[str, pd.DataFrame]:
        """The `tradeoff_curve` of each of this project's post-processors, on the same splits."""
        study, curves = self.study, {}
        top = max(self.table.loc[BASELINE, "gap"], study.tol or 0, 0.02)
        tols = sorted({*(top * np.linspace(0.2, 1.05, 8) ** 2).round(4).tolist(), study.tol or 0})
        for name, model in self.models.items():
            if name == BASELINE or not isinstance(model, PostProcessor) or not model.prefit:
                continue
            if not has_tradeoff(model) or varied(model.constraints, model.tol)[0].measure != "gap":
                continue
            model, part = clone(model), study.calibration
            if hasattr(model, "time_limit"):
                model.set_params(time_limit=_SECONDS_A_POINT)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)
                curves[name] = tradeoff_curve(
                    model,
                    part.X,
                    part.y,
                    sensitive_features=part.groups,
                    tols=[tol for tol in tols if tol or not getattr(model, "confidence", None)],
                    test=study.test[:3],
                )
        return curves

    def plot(self, ax: Any = None) -> Any:
        """Every method as a point, and our post-processors' trade-off curves. Returns the axes."""
        bounds = {c.tol if isinstance(c, Parity) else None for c in self.study.problem.constraints}
        tol = bounds.pop() if len(bounds) == 1 else None
        return plot_tradeoff(self.tradeoffs, self.table, tol=tol, ax=ax)

    def to_html(self, path: str | PathLike[str] | None = None) -> str | None:
        """Write a self-contained report for readers who do not code. Without `path`, return it."""
        page = render(self)
        if path is None:
            return page
        Path(path).write_text(page, encoding="utf-8")
        return None

    def summary(self) -> str:
        lines = [
            f"Asked: {self.study.request}. Scored on {len(self.study.test.y):,} held-out rows."
        ]
        if self.small_groups:
            lines.append(f"Too small to judge: {listing(self.small_groups)}.")
        lines += [
            f"No result from {name}: {run.error}" for name, run in self._runs.items() if run.error
        ]
        return "\n".join(lines)

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def shown_frame(self) -> pd.DataFrame:
        shown = ["accuracy", "gap", "gap_low", "gap_high", "bound", "levels_down"]
        return self.table.loc[list(self.models), shown]

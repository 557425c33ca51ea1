"""One method's figures on the test rows, over one split or several."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from fair_odt_plugins.evidence import measure_interval
from fair_odt_plugins.metrics import reached
from fair_odt_plugins.problem import Blocks, Constraint, Problem, as_gaps

from ._parts import Part


class Run(NamedTuple):
    """One method's fitted model and each test row's chance of acceptance, or else its error."""

    toolkit: str
    asked: str = ""
    model: Any = None
    acceptance: Any = None
    seconds: float = np.nan
    needs_group: bool | None = None
    error: str | None = None
    notes: str = ""


class Split(NamedTuple):
    """The test rows, their positions among all rows that could be tested, and each method's run."""

    test: Part
    origin: np.ndarray
    runs: dict[str, Run]


def column_of(constraint: Constraint) -> str:
    """The name in a table of the figure that a constraint bounds."""
    return constraint.measure.replace("share accepted", "selection rate").replace(" ", "_")


def by_column(constraints: Sequence[Constraint]) -> dict[str, list[Constraint]]:
    """The constraints behind each figure. The gap and the ratio are shown even if not bounded."""
    found: dict[str, list[Constraint]] = {}
    for constraint in constraints:
        found.setdefault(column_of(constraint), []).append(constraint)
    gaps: list[Any] = as_gaps(constraints)
    return {"gap": gaps, "ratio": [replace(gap, tol=None, ratio=1) for gap in gaps]} | found


def bounded_figures(
    constraints: Sequence[Constraint], blocks: Blocks, counts: np.ndarray, *, ends: bool = True
) -> dict[str, float]:
    """Each figure where it is worst, and with `ends` its interval."""
    figures = {}
    for column, each in by_column(constraints).items():
        worst = max if column == "gap" else min
        figures[column] = worst(reached(constraint, blocks, counts) for constraint in each)
        if ends:
            intervals = [measure_interval(c, blocks, counts, shared_among=len(each)) for c in each]
            figures[f"{column}_low"], figures[f"{column}_high"] = map(
                worst, zip(*intervals, strict=True)
            )
    return figures


def objective_value(problem: Problem, test: Part, acceptance: np.ndarray) -> float:
    rows = test.rows
    return problem.on(rows).outcome(rows.total(acceptance), rows.staked(acceptance)).value


def paired_difference(
    problem: Problem, splits: Sequence[Split], name: str, baseline: str
) -> tuple[float, float, float]:
    """A method's lead in the objective over the baseline on the same rows, and its 95% interval.

    It allows for the luck of the rows, each person once however often tested, and of the splits.
    """
    leads, people, parts = [], [], []
    for test, origin, runs in splits:
        rows = test.rows
        worth = problem.on(rows).worth[rows.positive * 1] * rows.stake
        each = worth * (runs[name].acceptance - runs[baseline].acceptance)
        leads.append(each.sum())
        parts.append((each - leads[-1] * rows.stake / rows.stake.sum()) / len(splits))
        people.append(test.per_row.get("groups", origin))
    variance = (np.bincount(np.concatenate(people), np.concatenate(parts)) ** 2).sum()
    variance += np.var(leads, ddof=1) / len(leads) if len(leads) > 1 else 0
    lead, reach = float(np.mean(leads)), float(ndtri(0.975) * np.sqrt(variance))
    return lead, lead - reach, lead + reach

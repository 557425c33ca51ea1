"""The answer to a review, made from its figures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fair_odt_plugins.metrics import reached
from fair_odt_plugins.problem import ErrorCosts, Problem

from ._study import BASELINE, CONSTANT


def objective_words(problem: Problem) -> str:
    if isinstance(problem.objective, ErrorCosts):
        return "mean cost of errors"
    name = problem.objective.removesuffix("_score").replace("_", " ")
    return name if problem.stake is None else f"{name} weighted by each case's stake"


@dataclass(frozen=True)
class Conclusion:
    """Whether the present model meets the requirement, and which alternatives do.

    Attributes
    ----------
    present : {"held", "broken", "undecided"}
    meeting : list of str
        The alternatives that are confirmed to, and that beat a constant decision, best first. The
        chance that any of them really fails is at most 5%.
    cheapest, cheapest_blind : str or None
        The first of those, and the first that needs no group.
    costs : dict
        Each one's cost against the present model, in words.
    more_rows : dict
        For the present model, and for the best alternatives that the data leave open, about how
        many more test rows would settle it; infinite for one that sits at the limit.
    """

    present: str
    meeting: list[str]
    cheapest: str | None
    cheapest_blind: str | None
    costs: dict[str, str]
    more_rows: dict[str, float]

    def sentences(self, title: Callable[[str], str] = str) -> list[str]:
        """The present model, all the alternatives, the cheapest, and the cheapest blind one."""
        opening = {
            "held": "The present model meets the requirement.",
            "broken": "The present model does not meet the requirement.",
        }
        unsure = "The data cannot tell whether the present model meets the requirement."
        lines = [opening.get(self.present) or f"{unsure} {self._more(BASELINE)}"]
        open_ = [name for name in self.more_rows if name != BASELINE]
        if not self.meeting:
            lines.append("No useful alternative is shown to meet it.")
        else:
            count = f"{len(self.meeting)} alternative{'s meet' if self.meeting[1:] else ' meets'}"
            lines.append(f"{count} it: {'; '.join(map(title, self.meeting))}.")
        if self.cheapest is not None:
            blind = ", and it needs no group" if self.cheapest == self.cheapest_blind else ""
            lines.append(
                f"The cheapest is {title(self.cheapest)}{blind}. {self.costs[self.cheapest]}"
            )
            if self.cheapest_blind is None:
                lines.append(
                    "All of them need the group to decide. None that does not is shown to meet it."
                )
            elif not blind:
                name = self.cheapest_blind
                lines.append(
                    f"The cheapest that needs no group is {title(name)}. {self.costs[name]}"
                )
        return lines + [
            f"{title(name)} may meet it, but the data cannot tell. {self._more(name)}"
            for name in open_
        ]

    def _more(self, name: str) -> str:
        if np.isinf(rows := self.more_rows[name]):
            return "It is so near the limit that no likely number of cases would settle it."
        return f"About {rows:,.0f} more test cases would, if its figures stay as they are."

    def __str__(self) -> str:
        return "\n".join(self.sentences())


def conclude(result: Any) -> Conclusion:
    table = result.table.loc[list(result.models)].sort_values(
        "objective", ascending=False, kind="stable"
    )
    useful = table[table["objective"] > table.loc[CONSTANT, "objective"] + 1e-9]
    useful = useful.drop(index=BASELINE, errors="ignore")
    meeting = useful[useful["confirmed"].astype(bool)]
    blind = meeting.index[~meeting["needs_group"].astype(bool)].tolist()
    present = table.loc[BASELINE, "bound"]
    more_rows = {BASELINE: _more_rows(result, BASELINE, 0.025)} if present == "undecided" else {}
    left = useful[(useful["bound"] != "broken") & ~useful["confirmed"].astype(bool)]
    if len(meeting):
        # Still wanted are one that is clearly cheaper, and a blind one if there is none yet.
        cheaper = left["difference_low"] > meeting["difference_high"].iloc[0]
        left = left[cheaper | (~left["needs_group"].astype(bool) & (not blind))]
    risk = result.study.question.risk
    rows = {name: _more_rows(result, name, risk, to_hold=True) for name in left.index}
    more_rows |= {name: rows[name] for name in sorted(rows, key=rows.__getitem__)[:1]}
    lead = -table.loc[CONSTANT, "difference"]
    costs = {name: _cost(result.study.problem, row, lead) for name, row in meeting.iterrows()}
    cheapest, cheapest_blind = (next(iter(names), None) for names in (meeting.index, blind))
    return Conclusion(present, meeting.index.tolist(), cheapest, cheapest_blind, costs, more_rows)


def _cost(problem: Problem, row: Any, lead: float) -> str:
    """`lead` is the present model's over the best constant decision."""
    is_cost = isinstance(problem.objective, ErrorCosts)
    figures = row[["difference", "difference_low", "difference_high"]].to_numpy(float)
    change, *ends = figures * (1 if figures[0] >= 0 else -1) * (1 if is_cost else 100)
    verb = "raises" if (figures[0] >= 0) != is_cost else "lowers"
    amount, low, high = (
        np.format_float_positional(x, 3, fractional=False, trim="-") if is_cost else f"{x:.1f}"
        for x in (change, *sorted(ends))
    )
    unit = " a case" if is_cost else " points"
    lottery = f" It decides {row['by_chance']:.1%} of cases by lottery." * bool(
        row["by_chance"] >= 5e-4
    )
    weak = " That is little better than one decision for everybody." * bool(
        lead > 0 and -row["difference"] > 0.75 * lead
    )
    words = objective_words(problem)
    return f"It {verb} {words} by {amount}{unit} (between {low} and {high}).{lottery}{weak}"


def _more_rows(result: Any, name: str, risk: float, *, to_hold: bool = False) -> float:
    """Intervals narrow with the root of the rows. One broken bound settles it, or all held."""
    problem, inside, outside = result.study.problem, [1.0], []
    for constraint, (low, high, _) in zip(
        problem.constraints, result.judge(name, risk)[1], strict=True
    ):
        figure = reached(constraint, problem.blocks, result.counts[name])
        least, most = constraint.allowed
        with np.errstate(divide="ignore", invalid="ignore"):
            if least <= figure <= most:
                inside += [
                    np.divide(figure - low, figure - least),
                    np.divide(high - figure, most - figure),
                ]
            else:
                outside.append(
                    (high - figure) / (least - figure)
                    if figure < least
                    else (figure - low) / (figure - most)
                )
    factor = (np.inf if to_hold else min(outside)) if outside else np.nanmax(inside)
    more = max(factor**2 - 1, 0.1) * len(result.study.test.y)
    return float(f"{more:.2g}") if factor < 10 else np.inf

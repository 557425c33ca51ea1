"""The table of options that a reader sees, in words. The page and the printed text share it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fair_odt_plugins.evidence import figure_name, figure_text
from fair_odt_plugins.problem import SELECTION_RATE, ErrorCosts, Problem

from ._study import BASELINE, CONSTANT
from ._tables import ReviewTables

_LEAST_LOTTERY_SHOWN = 0.0005

# An alternative that keeps under this share of the present model's lead over no model is poor.
_LEAST_OF_THE_LEAD = 0.25


class Cell(NamedTuple):
    """A figure, its 95% range, and whether it rests on estimated outcomes."""

    text: str
    span: str = ""
    is_estimated: bool = False

    def __str__(self) -> str:
        text = f"est. {self.text}" if self.is_estimated else self.text
        return f"{text} ({self.span})" if self.span else text


def objective_words(problem: Problem) -> str:
    if isinstance(problem.objective, ErrorCosts):
        return "mean cost of errors"
    name = problem.objective.removesuffix("_score").replace("_", " ")
    return f"{name} weighted by each case's cost" if problem.costs is not None else name


def loss_unit(problem: Problem) -> tuple[int, str]:
    """What a loss is multiplied by for a reader, and the words that follow it."""
    if not isinstance(problem.objective, ErrorCosts):
        return 100, f"points of {objective_words(problem)}"
    return (
        1,
        f"in mean cost {'for each case' if problem.costs is None else 'for each unit of weight'}",
    )


def loss_text(loss: float, problem: Problem) -> str:
    """Points have one decimal, or two where one would show nothing. A cost has three digits."""
    if isinstance(problem.objective, ErrorCosts):
        return np.format_float_positional(loss + 0, 3, fractional=False, trim="-")
    decimals = 2 if 0.005 <= abs(100 * loss) < 0.05 else 1
    return f"{round(100 * loss, decimals) + 0:.{decimals}f}"


def cells(review: ReviewTables, name: str, accepted: str) -> dict[str, Cell]:
    """An option's row, by heading."""
    option = review.shown[name]
    problem = review.study.problem
    figures = review.table.loc[name]
    estimated = review.estimated_figures(name)
    verdict = "yes" if option.confirmed else "no" if option.bound == "broken" else "cannot tell"
    is_unconfirmed = option.bound == "held" and not option.confirmed
    why = "it was not tested" if name == CONSTANT else "given how many rules were tried"
    row = {"meets it?": Cell(verdict, why if is_unconfirmed else "")}
    for constraint, finding in zip(problem.constraints, option.findings, strict=True):
        if constraint.column != SELECTION_RATE.name:
            value, low, high = (figure_text(constraint, each) for each in finding[:3])
            span = f"{low} to {high}".replace(" points", "")
            heading = figure_name(constraint, problem.constraints)
            row[heading] = Cell(value, span, constraint.column in estimated)
    cost, low, high = (loss_text(each, problem) for each in option.cost)
    row["cost"] = Cell(cost, f"{low} to {high}", "cost" in estimated)
    row[accepted] = Cell(f"{option.selection_rate:.1%}")
    n_changed = figures.newly_accepted + figures.newly_refused
    n_cases = option.today.part.whole.weight_or_ones.sum()
    row["changed"] = Cell(f"{n_changed:,.0f}", f"of {n_cases:,.0f}")
    return row | dict.fromkeys(["cost", "changed"] if name == BASELINE else [], Cell("-"))


def flags(review: ReviewTables, name: str, accepted: str) -> Iterator[str]:
    """What a committee might veto, and that the option's row does not show."""
    option = review.shown[name]
    figures = review.table.loc[name]
    use = option.rule.use
    if use.reads_group:
        yield "uses the group to decide"
    elif added := use.added_proxies(review.study.score_use):
        yield f"uses a close proxy for the group: {'; '.join(added)}"
    elif use.proxy_columns:
        yield f"its score reads a close proxy for the group: {', '.join(use.proxy_columns)}"
    if name in (BASELINE, CONSTANT):
        return
    if not option.keeps_rate:
        yield f"changes the share {accepted}"
    without_model = review.shown[CONSTANT].objective
    todays_lead = review.shown[BASELINE].objective - without_model
    if not option.is_useful:
        yield "no better than having no model"
    elif option.objective - without_model < _LEAST_OF_THE_LEAD * todays_lead:
        yield "little better than having no model"
    today = review.table.loc[BASELINE, "bad_rate"]
    is_estimate = "bad_rate" in review.estimated_figures(name)
    if figures.bad_rate_low > today or (is_estimate and round(figures.bad_rate - today, 3) > 0):
        about = "an estimated " if is_estimate else ""
        yield (
            f"more bad outcomes: {about}{figures.bad_rate:.1%} of those {accepted}, against "
            f"{today:.1%} today"
        )
    if figures.get("without_outcome", 0) >= 1:
        yield (
            f"{figures.without_outcome:,.0f} of the {figures.newly_accepted:,.0f} newly {accepted} "
            "have no known outcome"
        )
    if figures.harms:
        yield f"widens the disparity for {figures.harms}"
    for (_, part), (after, _), (before, _) in zip(
        review.study.classes, option.by_class, review.shown[BASELINE].by_class, strict=True
    ):
        if before.estimate < 1 < after.low:
            yield f"reverses the disparity for {part.protected_class}"
    if figures.levels_down:
        yield f"levels down: one group is {accepted} less often, and none more often"
    if reversals := review.reversals(name):
        yield f"reverses an effect: {'; '.join(reversals.values())}"
    if option.by_chance >= _LEAST_LOTTERY_SHOWN:
        yield f"decides {option.by_chance:.1%} of cases by lottery"

"""The comparison as one HTML page."""

from functools import partial

import pandas as pd

from fair_odt_plugins.evidence import (
    VERDICTS,
    figure_text,
    vocabulary,
)
from fair_odt_plugins.inputs import final_step
from fair_odt_plugins.problem import PRECISION, SELECTION_RATE, Vocabulary, rates_of
from fair_odt_plugins.support import picture, render_page

from ._answers import cells, flags, loss_text, loss_unit, objective_words
from ._cautions import cautions
from ._conclusion import Conclusion, allowance, roles_of, verdict
from ._drivers import UNEXPLAINED
from ._frontier import plot_frontier
from ._group_use import rule_of
from ._rule_sections import section_of
from ._study import Study
from ._tables import ReviewTables

_MOST_DRIVERS = 8

_FRONTIER_CAPTION = (
    "What more fairness costs. A line joins one method's rules, and a large mark is an option. "
    "Dashed lines and hollow marks use the group to decide."
)


def render(
    result: ReviewTables,
    conclusion: Conclusion,
    decisions: tuple[str, str] | None,
    model_name: str | None,
) -> str:
    study = result.study
    problem = study.problem
    words = vocabulary(problem.labels, decisions)
    titles = _titles(result)
    roles = roles_of(conclusion)
    # Having no model may cost so much that it would squeeze all the others into a line.
    paths = [name for name, run in result.runs.items() if len(run.rules) > 1]
    given = [name for name in result.shown if result.table["toolkit"][name] == "challenger"]
    drawn = {name: titles[name] for name in [*roles, *paths, *given]}
    # Precision has a column of its own.
    rates = [rate for rate in [SELECTION_RATE, *rates_of(problem.constraints)] if rate != PRECISION]

    def quoted(name: str) -> str:
        return f"“{titles[name]}”"

    with study.memory.in_use():
        sections = {name: section_of(model, study) for name, model in result.models.items()}
    return render_page(
        __package__,
        "report.html",
        result=result,
        study=study,
        words=words,
        titles=titles,
        roles=roles,
        verdict=list(verdict(conclusion, quoted, words)),
        cautions=list(cautions(result, quoted, words.accepted)),
        cells=partial(cells, result, accepted=words.accepted),
        flags=partial(flags, result, accepted=words.accepted),
        allowance=allowance(result),
        loss_unit=loss_unit(problem)[1],
        loss_text=partial(loss_text, problem=problem),
        objective=objective_words(problem),
        rates={rate.name: rate.describe(words).removeprefix("the ") for rate in rates},
        figure_text=figure_text,
        verdict_words=VERDICTS,
        model_name=model_name or _model_name(study),
        frontier=picture(partial(plot_frontier, result, drawn), _FRONTIER_CAPTION),
        drivers=_driver_tables(result, words),
        rule_of=rule_of,
        sections=sections,
    )


def _titles(result: ReviewTables) -> dict[str, str]:
    """No two are alike. A method's second option is its fairest."""
    titles: dict[str, str] = {}
    for name, method in result.method_of.items():
        title = result.methods[method].title
        if name != method:
            title += ", fairest"
        titles[name] = f"{title} ({name})" if title in titles.values() else title
    return titles


def _driver_tables(result: ReviewTables, words: Vocabulary) -> dict[str, pd.DataFrame]:
    """By heading, for each pair of groups that clearly differ. The lesser columns share a row."""
    tables = {}
    for name, table in result.drivers_by_constraint.groupby(level=0, sort=False):
        disparity = result.disparities[name]
        columns = table.droplevel(0).drop(UNEXPLAINED)
        if disparity is None or columns.empty or not result.is_clear(disparity):
            continue
        ahead, _ = disparity.widest_pair(result.study.on_test.confusion)
        heading = f"“{columns.behind.iloc[0]}” scores worse than “{columns.ahead.iloc[0]}”"
        has_negatives, has_positives = ahead.cells.sum(axis=0) > 0
        if has_negatives != has_positives:
            heading += f", among cases with a {words.good if has_positives else words.bad} outcome"
        shown = columns[columns["gap"].abs().rank(ascending=False) <= _MOST_DRIVERS].copy()
        shown.loc["All else", "share"] = 1 - shown["share"].sum()
        tables[heading] = shown
    return tables


def _model_name(study: Study) -> str:
    if isinstance(given := study.question.present.source, str):
        return "the given scores" if given == "precomputed" else f"the scores in “{given}”"
    return type(final_step(given)[1]).__name__

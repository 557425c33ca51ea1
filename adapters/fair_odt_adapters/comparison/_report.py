"""The comparison as one HTML page."""

from collections.abc import Collection
from functools import partial

import numpy as np
import pandas as pd

from fair_odt_plugins import ErrorCosts
from fair_odt_plugins.evidence import (
    FEWEST_TO_JUDGE,
    VERDICTS,
    figure_name,
    figure_text,
    vocabulary,
)
from fair_odt_plugins.inputs import final_step
from fair_odt_plugins.problem import PRECISION, SELECTION_RATE, rates_of
from fair_odt_plugins.support import picture, render_page

from ._conclusion import Conclusion
from ._drivers import UNEXPLAINED
from ._frontier import plot_frontier
from ._group_use import rule_of
from ._rule_sections import doubtful_leaves, section_of
from ._sentences import Writer
from ._study import BASELINE, CONSTANT, Study
from ._tables import ReviewTables
from ._wording import objective_words

_MOST_TABLE_ROWS = 200
_MOST_DRIVERS = 8
_MOST_DRAWN = 14

_FRONTIER_CAPTION = (
    "Every rule that was tried, on the test cases. A line joins one method's rules, from loose to "
    "strict, and its large mark is the option in the table. Any star is a second option. Dashed "
    "lines and hollow marks use the group to decide."
)


def render(
    result: ReviewTables,
    conclusion: Conclusion,
    decisions: tuple[str, str] | None,
    model_name: str | None,
) -> str:
    study = result.study
    problem = study.problem
    blocks = problem.blocks
    words = vocabulary(problem.labels, decisions)
    titles = _titles(result)
    named = [
        BASELINE,
        conclusion.cheapest_blind,
        conclusion.fairest_blind,
        conclusion.cheapest,
        conclusion.fairest,
        *conclusion.more_rows,
    ]
    featured = [name for name in dict.fromkeys(named) if name is not None]
    featured[1:] = sorted(featured[1:], key=result.needs_group)
    drawn = {name: titles[name] for name in _drawn(result, featured)}
    # Precision has columns of its own.
    rates = [rate for rate in [SELECTION_RATE, *rates_of(problem.constraints)] if rate != PRECISION]
    writer = Writer(conclusion, lambda name: f"“{titles[name]}”", words.accepted)
    with study.memory.in_use():
        sections = {name: section_of(model, study) for name, model in result.models.items()}
    return render_page(
        __package__,
        "report.html",
        result=result,
        study=study,
        question=study.question,
        conclusion=conclusion,
        answer=writer.answer(),
        allowance=writer.allowance,
        is_estimated=study.on_test.part.chance is not None,
        baseline=BASELINE,
        constant=CONSTANT,
        titles=titles,
        about={name: result.methods[m].description for name, m in result.method_of.items()},
        featured=featured,
        featured_methods=dict.fromkeys(result.method_of[name] for name in featured[1:]),
        blind_first=partial(_blind_first, result),
        decided=(words.accepted, words.refused),
        outcomes=(words.good, words.bad),
        requirement=[constraint.describe(words) for constraint in problem.constraints],
        rates={rate.name: rate.describe(words).removeprefix("the ") for rate in rates},
        figures={
            place: figure_name(constraint, problem.constraints)
            for place, constraint in enumerate(problem.constraints)
            if constraint.column != SELECTION_RATE.name
        },
        figure_text=figure_text,
        figure_name=lambda constraint: figure_name(constraint, problem.constraints),
        verdict_words=VERDICTS,
        group_use={name: _group_use(result, name) for name in result.models},
        objective=objective_words(problem),
        is_cost=isinstance(problem.objective, ErrorCosts),
        cost_decimals=_decimals(result.assessments[CONSTANT].objective),
        by=" and ".join(blocks.groups.names("group")) or "group",
        group_names=[blocks.name(block) for block in range(len(blocks))],
        small=result.small_subgroups,
        fewest=FEWEST_TO_JUDGE,
        model_name=model_name or _model_name(study),
        frontier=picture(lambda figure: plot_frontier(result, drawn, figure), _FRONTIER_CAPTION),
        drivers=_driver_tables(result),
        unexplained=UNEXPLAINED,
        hidden=study.group_columns.hidden.titles,
        stand_ins=study.group_columns.stand_ins,
        rules={name: rule_of(result.models[name]) for name in featured[1:]},
        doubtful={
            name: doubtful_leaves(model, result.assessments[name].acceptance, study)
            for name, model in result.models.items()
        },
        sections=sections,
        most_rows=_MOST_TABLE_ROWS,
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


def _blind_first(result: ReviewTables, names: Collection[str]) -> list[tuple[str, bool]]:
    """Each name, and whether it is the first of the alternatives that need the group."""
    by_group = [name for name in names if name != BASELINE and result.needs_group(name)]
    in_order = [name for name in names if name not in by_group] + by_group
    return [(name, name in by_group[:1]) for name in in_order]


def _drawn(result: ReviewTables, featured: list[str]) -> list[str]:
    """Having no model may cost so much that it would squeeze all the others into a line."""
    others = [name for name in result.models if name not in (*featured, CONSTANT)]
    others.sort(key=lambda name: len(result.runs[result.method_of[name]].rules) == 1)
    return [*featured, *others][:_MOST_DRAWN]


def _driver_tables(result: ReviewTables) -> list[pd.DataFrame]:
    """One for each pair of groups that clearly differ, with the lesser columns in one row."""
    tables: dict[tuple[str, ...], pd.DataFrame] = {}
    for name, table in result.drivers_by_constraint.groupby(level=0, sort=False):
        if not result.is_clear(result.disparities[name]):
            continue
        table = table.droplevel(0)
        columns = table.drop(UNEXPLAINED)
        largest = columns["gap"].abs().nlargest(_MOST_DRIVERS).index
        lesser = columns[~columns.index.isin(largest)]
        shown = [columns[columns.index.isin(largest)], table.loc[[UNEXPLAINED]]]
        if len(lesser):
            rest = lesser[["gap", "share"]].sum().to_frame("Other columns").T
            shown.insert(1, rest)
        if len(columns):
            tables.setdefault(tuple(table.iloc[0][["ahead", "behind"]]), pd.concat(shown))
    return list(tables.values())


def _group_use(result: ReviewTables, name: str) -> str:
    """The answer to whether an option uses the group to decide."""
    use = result.group_use[name]
    if use.reads_group:
        return "Yes"
    if added := use.added_proxies(result.group_use[BASELINE]):
        return f"Yes, through {'; '.join(added)}"
    if use.proxy_columns:
        return f"Not directly; its score reads {', '.join(use.proxy_columns)}"
    rule = rule_of(result.models[name])
    if not result.rests_on_given_scores(name):
        return "No"
    return "No, unless the given scores do" if rule else "Not known: only its scores were given"


def _decimals(typical: float) -> int:
    """Enough for four digits of a typical figure."""
    return max(0, 3 - int(np.floor(np.log10(abs(typical) or 1))))


def _model_name(study: Study) -> str:
    if isinstance(given := study.question.present.source, str):
        return "the given scores" if given == "precomputed" else f"the scores in “{given}”"
    return type(final_step(study.present.model)[1]).__name__

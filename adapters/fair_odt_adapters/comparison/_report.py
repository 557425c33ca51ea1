"""The comparison as one HTML page."""

import textwrap
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fair_odt_plugins import ErrorCosts
from fair_odt_plugins.evidence import FEWEST_TO_JUDGE
from fair_odt_plugins.inputs import BinaryLabels, final_step
from fair_odt_plugins.problem import PRECISION, SELECTION_RATE, Problem, Vocabulary, rates_of
from fair_odt_plugins.support import picture, render_page

from ._conclusion import Conclusion
from ._given_models import GivenScores
from ._group_use import rule_of
from ._rule_sections import doubtful_leaves, section_of
from ._study import BASELINE, CONSTANT, Study
from ._tables import ReviewTables
from ._wording import figure_name, figure_text, objective_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_TABLE_ROWS = 200

_TRADEOFF_CAPTION = (
    "Points are the main options, with thin bars for their ranges. A line shows what a method "
    "reaches as it is made stricter. The dotted line is the requirement."
)


class Tradeoff(NamedTuple):
    """What draws the options against each other, and the methods that have a curve there."""

    plot: Callable[..., "Axes"]
    with_curves: list[str]


def render(
    result: ReviewTables,
    conclusion: Conclusion,
    tradeoff: Tradeoff,
    decisions: tuple[str, str] | None,
    model_name: str | None,
) -> str:
    study = result.study
    problem = study.problem
    blocks = problem.blocks
    words = _vocabulary(problem.labels, decisions)
    titles = {name: method.title for name, method in result.methods.items()}
    named = [BASELINE, conclusion.cheapest, conclusion.cheapest_blind, *conclusion.more_rows]
    featured = [name for name in dict.fromkeys(named) if name is not None]
    challengers = [name for name, each in result.methods.items() if each.toolkit == "challenger"]
    drawn = [*featured, *challengers, *tradeoff.with_curves, CONSTANT]
    drawn_titles = {name: titles[name] for name in drawn if name in result.models}
    # Precision has columns of its own.
    rates = [rate for rate in [SELECTION_RATE, *rates_of(problem.constraints)] if rate != PRECISION]
    return render_page(
        __package__,
        "report.html",
        result=result,
        study=study,
        question=study.question,
        conclusion=conclusion,
        answer=conclusion.sentences(lambda name: f"“{titles[name]}”", words.accepted),
        baseline=BASELINE,
        constant=CONSTANT,
        titles=titles,
        about={name: method.description for name, method in result.methods.items()},
        featured=featured,
        decided=(words.accepted, words.refused),
        outcomes=(words.good, words.bad),
        requirement=[constraint.describe(words) for constraint in problem.constraints],
        rates={rate.name: rate.describe(words).removeprefix("the ") for rate in rates},
        figures={
            place: figure_name(constraint, problem)
            for place, constraint in enumerate(problem.constraints)
            if constraint.column != SELECTION_RATE.name
        },
        figure_text=figure_text,
        group_use={name: _group_use(result, name) for name in result.models},
        objective=objective_words(problem),
        is_cost=isinstance(problem.objective, ErrorCosts),
        cost_decimals=_decimals(result.assessments[CONSTANT].objective),
        by=" and ".join(blocks.groups.names("group")) or "group",
        group_names=[blocks.name(block) for block in range(len(blocks))],
        fewest=FEWEST_TO_JUDGE,
        model_name=model_name or _model_name(study),
        tradeoff=picture(
            partial(_draw_tradeoff, tradeoff, problem, drawn_titles), _TRADEOFF_CAPTION
        ),
        stand_ins=study.group_columns.stand_ins,
        rules={name: rule_of(result.models[name]) for name in featured[1:]},
        doubtful={
            name: doubtful_leaves(model, result.assessments[name].acceptance, study)
            for name, model in result.models.items()
        },
        sections={name: section_of(model, study) for name, model in result.models.items()},
        most_rows=_MOST_TABLE_ROWS,
    )


def _vocabulary(labels: BinaryLabels, decisions: tuple[str, str] | None) -> Vocabulary:
    """Labels that are words, or that are not known to be good and bad, stand for themselves."""
    words = Vocabulary()
    if isinstance(labels.pos_label, str) or not labels.chosen:
        good, bad = (f"“{labels.classes[i]}”" for i in (labels.positive, 1 - labels.positive))
        words = Vocabulary(good, bad, good, bad)
    return words if decisions is None else Vocabulary(*decisions, words.good, words.bad)


def _draw_tradeoff(
    tradeoff: Tradeoff, problem: Problem, names: dict[str, str], figure: "Figure"
) -> None:
    ax = tradeoff.plot(figure, names=names)
    is_cost = isinstance(problem.objective, ErrorCosts)
    words = textwrap.fill(objective_words(problem), 40)
    ax.set_ylabel(f"{words} (upward is {'cheaper' if is_cost else 'better'})")
    if is_cost:
        ax.yaxis.set_major_formatter(lambda value, _: f"{0 - value:,.6g}")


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
    if not isinstance(getattr(result.models[name], "estimator", None), GivenScores):
        return "No"
    return "No, unless the given scores do" if rule else "Not known: only its scores were given"


def _decimals(typical: float) -> int:
    """Enough for four digits of a typical figure."""
    return max(0, 3 - int(np.floor(np.log10(abs(typical) or 1))))


def _model_name(study: Study) -> str:
    if isinstance(given := study.question.present.source, str):
        return "the given scores" if given == "precomputed" else f"the scores in “{given}”"
    return type(final_step(study.present.model)[1]).__name__

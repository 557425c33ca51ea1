"""The comparison as one HTML page."""

import base64
import io
import platform
import textwrap
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from fair_odt_plugins import (
    ErrorCosts,
    LeafRelabelRule,
    RejectOptionRule,
    SegmentRule,
    ThresholdRule,
    Tree,
    plots,
)
from fair_odt_plugins.evidence import FEWEST_TO_JUDGE, group_rates
from fair_odt_plugins.inputs import final_step, is_table, transform
from fair_odt_plugins.problem import (
    PRECISION,
    SELECTION_RATE,
    Blocks,
    Confusion,
    Problem,
    Vocabulary,
    rates_of,
)
from fair_odt_plugins.support import require
from fair_odt_plugins.trees import read_table

from ._conclusion import Conclusion
from ._given_models import GivenScores
from ._group_use import rule_of
from ._study import BASELINE, CONSTANT, Study
from ._tables import ReviewTables
from ._wording import figure_name, figure_text, objective_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PACKAGES = ("fair-odt-plugins", "fairlearn", "aif360", "scikit-learn", "numpy", "scipy", "pandas")
_MOST_LEAVES_DRAWN = 32
_MOST_TABLE_ROWS = 200

_ANSWERS = (
    (" = ", " is ", " is not "),
    (" <= ", " is at most ", " is above "),
    (" is missing", " is unknown", " is known"),
)


class Tradeoff(NamedTuple):
    """What draws the options against each other, and the methods that have a curve there."""

    plot: Callable[..., "Axes"]
    with_curves: list[str]


class Picture(NamedTuple):
    source: str
    pixels: int
    caption: str


class Section(NamedTuple):
    """A fitted rule in words, as a table and as a picture."""

    summary: str
    table: pd.DataFrame
    picture: Picture | None


def render(
    result: ReviewTables,
    conclusion: Conclusion,
    tradeoff: Tradeoff,
    decisions: tuple[str, str] | None,
    model_name: str | None,
) -> str:
    jinja2 = require("jinja2", "plot")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"cell": _cell, "words": lambda name: str(name).replace("_", " ")}
    template = environment.from_string((files(__package__) / "report.html").read_text("utf-8"))

    study = result.study
    problem, blocks, labels = study.problem, study.problem.blocks, study.problem.labels
    truths = [labels.classes[i] for i in (labels.positive, 1 - labels.positive)]
    is_text = isinstance(truths[0], str) or not labels.chosen
    outcomes = [f"“{label}”" for label in truths] if is_text else ["good", "bad"]
    decided = decisions or (outcomes if is_text else ("accepted", "refused"))
    words = Vocabulary(*decided, *outcomes)
    shown_rates = dict.fromkeys([SELECTION_RATE, *rates_of(problem.constraints)])
    titles = {name: method.title for name, method in result.methods.items()}
    named = list(
        dict.fromkeys(
            filter(None, [conclusion.cheapest, conclusion.cheapest_blind, *conclusion.more_rows])
        )
    )
    featured = [BASELINE, *(name for name in named if name != BASELINE)]
    challengers = [name for name, each in result.methods.items() if each.toolkit == "challenger"]
    drawn = [*featured, *challengers, *tradeoff.with_curves, CONSTANT]
    caption = (
        "Points are the main options, with thin bars for their ranges. A line shows what a method "
        "reaches as it is made stricter. The dotted line is the requirement."
    )
    shown = {name: titles[name] for name in drawn if name in result.models}
    return template.render(
        result=result,
        study=study,
        question=study.question,
        conclusion=conclusion,
        answer=conclusion.sentences(lambda name: f"“{titles[name]}”", decided[0]),
        baseline=BASELINE,
        constant=CONSTANT,
        titles=titles,
        about={name: method.description for name, method in result.methods.items()},
        featured=featured,
        decided=decided,
        outcomes=outcomes,
        requirement=[constraint.describe(words) for constraint in problem.constraints],
        rates={
            rate.name: rate.describe(words).removeprefix("the ")
            for rate in shown_rates
            if rate != PRECISION
        },
        figures={
            place: figure_name(constraint, problem)
            for place, constraint in enumerate(problem.constraints)
            if constraint.column != SELECTION_RATE.name
        },
        figure_text=figure_text,
        group_use={name: _group_use(result, name) for name in result.models},
        objective=objective_words(problem),
        is_cost=isinstance(problem.objective, ErrorCosts),
        cost_decimals=_decimals(result.table.loc[CONSTANT, "objective"]),
        answer_words=partial(_answer_words, has_gaps=_columns_with_gaps(study)),
        by=" and ".join(blocks.groups.names("group")) or "group",
        group_names=[blocks.name(block) for block in range(len(blocks))],
        fewest=FEWEST_TO_JUDGE,
        model_name=model_name or _model_name(study),
        tradeoff=_picture(partial(_draw_tradeoff, tradeoff, study.problem, shown), caption),
        stand_ins=study.group_columns.stand_ins,
        rules={name: rule_of(result.models[name]) for name in featured[1:]},
        doubtful={name: _against_the_evidence(result, name) for name in result.models},
        sections={name: _section(model, study) for name, model in result.models.items()},
        most_rows=_MOST_TABLE_ROWS,
        versions=_versions(),
    )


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


def _columns_with_gaps(study: Study) -> set[str]:
    table = read_table(study.both.X) if is_table(study.both.X) else []
    return {c.name or f"x{i}" for i, c in enumerate(table) if pd.isna(c.values).any()}


def _answer_words(test: str, answer: bool, has_gaps: set[str]) -> str:
    """A stand-in's test, as it reads for the people who give this answer."""
    for sign, yes, no in _ANSWERS:
        column, found, value = test.partition(sign)
        if found and not answer and sign == " <= " and column in has_gaps:
            return f"“{column}{yes}{value}” is false"
        if found:
            return f"{column}{yes if answer else no}{value}"
    return test if answer else f"{test} is false"


def _model_name(study: Study) -> str:
    if isinstance(given := study.question.present.source, str):
        return "the given scores" if given == "precomputed" else f"the scores in “{given}”"
    return type(final_step(study.present.model)[1]).__name__


def _against_the_evidence(result: ReviewTables, name: str) -> list[dict[str, Any]]:
    """The leaves or segments whose accepted test cases clearly do not pay their way."""
    model, study = result.models[name], result.study
    rule, rows, (loss, gain) = rule_of(model), study.test.rows, np.abs(study.problem.coefficients)
    if (
        not isinstance(tree := getattr(rule, "tree", rule), Tree)
        or study.problem.coefficients[0] >= 0
    ):
        return []
    transformers, final = final_step(model)
    X = transform(transformers, study.test.X)
    node = tree.apply(final.tree_input(X) if hasattr(final, "tree_input") else X)
    by_leaf = replace(
        rows, blocks=Blocks.numbered(len(tree.leaves)), block=np.searchsorted(tree.leaves, node)
    )
    confusion = Confusion.of(by_leaf, result.assessments[name].acceptance)
    figures = group_rates(by_leaf.blocks, confusion, [PRECISION]).reset_index()
    clauses = tree.clauses()
    return [
        {
            "who": "; ".join(condition.words for condition in clauses[i].conditions) or "everybody",
            "accepted": round(confusion.counts[i, :, 1].sum()),
            "precision": figures["precision"][i],
        }
        for i in np.flatnonzero(figures["precision_high"] < loss / (loss + gain))
    ]


def _section(model: Any, study: Study) -> Section | None:
    rule, picture = rule_of(model), None
    transformers, model = final_step(model)
    if isinstance(rule, RejectOptionRule | ThresholdRule) and rule.needs_group:
        part = study.calibration
        inputs = model.rule_inputs(transform(transformers, part.X), **part.people)
        if isinstance(rule, RejectOptionRule):
            caption = (
                f"Each group's scores. Those {'below' if rule.lower_is_better else 'above'} the "
                "centre are accepted, and the rest rejected, except in the hatched ranges."
            )
            picture = _picture(
                lambda ax: plots.plot_critical_region(rule, **inputs, ax=ax), caption
            )
        else:
            caption = (
                "What thresholds can do in each group: upward is more correct acceptances, and "
                "rightward more mistaken ones. The diamond is the chosen rule."
            )
            picture = _picture(lambda ax: plots.plot_roc(rule, y=part.y, **inputs, ax=ax), caption)
    elif isinstance(rule, LeafRelabelRule | SegmentRule | Tree):
        tree = rule if isinstance(rule, Tree) else rule.tree
        if len(tree.leaves) <= _MOST_LEAVES_DRAWN:
            caption = "Start at the top, and follow the answers down to a decision."
            picture = _picture(lambda ax: plots.plot_tree(rule, ax=ax), caption)
    else:
        return None
    summary = rule.summary()
    if isinstance(rule, Tree):
        proved = model.status_ == "optimal"
        summary += "\nProved the best among trees made of the candidate tests." * proved
    return Section(summary, rule.shown_frame().reset_index(), picture)


def _picture(draw: Callable[[Any], Any], caption: str) -> Picture:
    """Drawn off screen, so that no window opens and pyplot is left alone."""
    figure = require("matplotlib.figure", "plot").Figure(layout="constrained")
    data = io.BytesIO()
    # Text stays text, so that the reader's own fonts show names in any script.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "report"}
    with require("matplotlib", "plot").rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from|Matplotlib currently does not support"
        )
        draw(figure)
        figure.savefig(
            data, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    source = "data:image/svg+xml;base64," + base64.b64encode(data.getvalue()).decode()
    return Picture(source, int(figure.get_figwidth() * 100), caption)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "n/a" if pd.isna(value) else f"{value:.4f}" if abs(value) < 1000 else f"{value:,.0f}"
    return f"{value:,}" if type(value) is int else str(value)


def _versions() -> dict[str, str]:
    versions = {"Python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions

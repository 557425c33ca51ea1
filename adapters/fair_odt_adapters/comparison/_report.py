"""The comparison as one HTML page."""

import base64
import io
import platform
import re
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from typing import Any, NamedTuple

import pandas as pd

from fair_odt_plugins import plots
from fair_odt_plugins.evidence import FEWEST_TO_JUDGE
from fair_odt_plugins.inputs import unwrap
from fair_odt_plugins.postprocessing import (
    LeafRelabelRule,
    RejectOptionRule,
    SegmentRule,
    ThresholdRule,
)
from fair_odt_plugins.problem import rates_of
from fair_odt_plugins.support import require
from fair_odt_plugins.trees.tree import Tree

from ._study import BASELINE, Study

_PACKAGES = ("fair-odt-plugins", "fairlearn", "aif360", "scikit-learn", "numpy", "scipy", "pandas")
_MOST_LEAVES_DRAWN = 32
_MOST_TABLE_ROWS = 200


class Picture(NamedTuple):
    source: str
    pixels: int
    caption: str


class Section(NamedTuple):
    """A fitted rule in words, as a table and as a picture."""

    summary: str
    table: pd.DataFrame
    picture: Picture | None


def render(result: Any) -> str:
    jinja2 = require("jinja2", "plot")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {
        "cell": _cell,
        "words": lambda name: str(name).replace("_", " "),
        # Where a class name may break on a narrow screen.
        "pieces": re.compile("(?<=[a-z])(?=[A-Z])").split,
    }
    template = environment.from_string((files(__package__) / "report.html").read_text("utf-8"))

    study = result.study
    labels, blocks = study.problem.labels, study.problem.blocks
    outcomes = [f"“{labels.classes[i]}”" for i in (labels.positive, 1 - labels.positive)]
    caption = (
        "Higher is more accurate, and further left is fairer. Crosses are 95% intervals. A line "
        "shows what a method reaches as its bound is loosened."
    )
    sections = {name: _section(model, study) for name, model in result.models.items()}
    return template.render(
        result=result,
        study=study,
        baseline=BASELINE,
        outcomes=outcomes,
        knows_favourable=labels.chosen,
        rate_words={
            rate.name: rate.words.format(*outcomes) for rate in rates_of(study.problem.constraints)
        },
        rates=[rate.name for rate in rates_of(study.problem.constraints)],
        group_columns=blocks.groups.names("group"),
        group_names=[blocks.name(block) for block in range(len(blocks))],
        small=[blocks.groups.labels.index(name) for name in result.small_groups],
        fewest=FEWEST_TO_JUDGE,
        model_name=type(unwrap(study.base)[1]).__name__,
        tradeoff=_picture(result.plot, caption),
        sections={name: s for name, s in sections.items() if s is not None and name != BASELINE},
        most_rows=_MOST_TABLE_ROWS,
        versions=_versions(),
    )


def _section(model: Any, study: Study) -> Section | None:
    rule, picture = getattr(model, "rule_", None) or getattr(model, "tree_", None), None
    if isinstance(rule, RejectOptionRule | ThresholdRule):
        part = study.calibration
        inputs = model.rule_inputs(part.X, part.groups, None)
        if isinstance(rule, RejectOptionRule):
            caption = (
                "Each group's scores. Those above the centre are accepted, and the rest "
                "rejected, except in the hatched ranges."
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
    draw(figure)
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=150)
    source = "data:image/png;base64," + base64.b64encode(data.getvalue()).decode()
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

"""What the report shows of an option's fitted rule."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from fair_odt_plugins import (
    LeafRelabelRule,
    RejectOptionRule,
    Rule,
    ScoreAdjustmentRule,
    SegmentRule,
    ThresholdRule,
    Tree,
    plots,
)
from fair_odt_plugins.evidence import group_rates
from fair_odt_plugins.inputs import final_step, transform
from fair_odt_plugins.problem import PRECISION, Blocks, Confusion
from fair_odt_plugins.support import Estimator, Picture, picture

from ._group_use import rule_of
from ._parts import Part
from ._study import Study

_MOST_LEAVES_DRAWN = 32


class Section(NamedTuple):
    """A fitted rule in words, as a table and as a picture."""

    summary: str
    table: pd.DataFrame
    picture: Picture | None


class DoubtfulLeaf(NamedTuple):
    who: str
    accepted: int
    precision: float


def section_of(model: Estimator, study: Study) -> Section | None:
    rule = rule_of(model)
    if rule is None:
        return None
    summary = rule.summary()
    if isinstance(rule, Tree) and getattr(final_step(model)[1], "status_", None) == "optimal":
        summary += "\nProved the best among trees made of the candidate tests."
    drawn = _picture_of(rule, model, study.calibration.with_outcomes)
    return Section(summary, rule.shown_frame().reset_index(), drawn)


def _picture_of(rule: Rule, model: Estimator, part: Part) -> Picture | None:
    if isinstance(rule, ScoreAdjustmentRule) and rule.columns:
        caption = "Each case gets one entry of each column, and the points are added up."
        return picture(lambda figure: plots.plot_points(rule, ax=figure), caption)
    if isinstance(rule, LeafRelabelRule | SegmentRule | Tree):
        tree = rule if isinstance(rule, Tree) else rule.tree
        if len(tree.leaves) > _MOST_LEAVES_DRAWN:
            return None
        caption = "Start at the top, and follow the answers down to a decision."
        return picture(lambda figure: plots.plot_tree(rule, ax=figure), caption)
    if not isinstance(rule, RejectOptionRule | ThresholdRule) or not rule.needs_group:
        return None
    transformers, final = final_step(model)
    inputs = final.rule_inputs(transform(transformers, part.X), **part.people)
    if isinstance(rule, RejectOptionRule):
        draw = partial(plots.plot_critical_region, rule, **inputs)
        caption = (
            f"Each group's scores. Those {'below' if rule.lower_is_better else 'above'} the "
            "centre are accepted, and the rest rejected, except in the hatched ranges."
        )
    else:
        draw = partial(plots.plot_roc, rule, y=part.y, **inputs)
        caption = (
            "What thresholds can do in each group: upward is more correct acceptances, and "
            "rightward more mistaken ones. The diamond is the chosen rule."
        )
    return picture(lambda figure: draw(ax=figure), caption)


def doubtful_leaves(model: Estimator, acceptance: np.ndarray, study: Study) -> list[DoubtfulLeaf]:
    """The leaves or segments whose accepted test cases clearly lower the objective."""
    rule = rule_of(model)
    tree = getattr(rule, "tree", rule)
    of_a_negative, of_a_positive = study.on_test.problem.coefficients
    if not isinstance(tree, Tree) or of_a_negative >= 0:
        return []
    break_even = of_a_negative / (of_a_negative - of_a_positive)
    transformers, final = final_step(model)
    X = transform(transformers, study.test.X)
    node = tree.apply(final.tree_input(X) if hasattr(final, "tree_input") else X)
    rows = study.on_test.part.counted_whole
    by_leaf = replace(
        rows,
        blocks=Blocks.numbered(len(tree.leaves)),
        block=np.searchsorted(tree.leaves, rows.kept(node)),
    )
    # The estimates are taken as they are here, as their whole range would hide every doubt.
    confusion = Confusion.of(by_leaf, rows.kept(acceptance))._replace(by_outcome=None)
    figures = group_rates(by_leaf.blocks, confusion, [PRECISION])
    clauses = tree.clauses()
    return [
        DoubtfulLeaf(
            "; ".join(condition.words for condition in clauses[leaf].conditions) or "everybody",
            round(confusion.counts[leaf, :, 1].sum()),
            figures["precision"].iloc[leaf],
        )
        for leaf in np.flatnonzero(figures["precision_high"] < break_even)
    ]

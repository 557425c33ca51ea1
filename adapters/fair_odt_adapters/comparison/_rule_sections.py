"""What the report shows of an option's fitted rule."""

from functools import partial
from typing import NamedTuple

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
from fair_odt_plugins.inputs import final_step, transform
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
    inputs = {"scores": final.model_scores(transform(transformers, part.X)), **part.people}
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

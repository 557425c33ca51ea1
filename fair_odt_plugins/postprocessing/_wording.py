"""How a rule of plain thresholds is put into words."""

import numpy as np
import pandas as pd

from ..inputs import BinaryLabels


def describe_thresholds(labels: BinaryLabels, condition: str, thresholds: np.ndarray) -> str:
    """Who gets which decision. `condition` completes "if the score is"."""
    other_label = labels.classes[1 - labels.positive]
    text = (
        f"The decision is {labels.pos_label!r} if the score is {condition}, and {other_label!r} "
        "otherwise."
    )
    if np.isinf(thresholds).any():
        text += (
            f'\nIn place of a threshold, "all" means {labels.pos_label!r} for every score, and '
            f'"none" means {other_label!r} for every score.'
        )
    return text


def with_thresholds_in_words(table: pd.DataFrame, lower_is_better: bool) -> pd.DataFrame:
    """The table, with "all" or "none" for each infinite threshold: who is accepted there."""
    thresholds = table["threshold"]
    if np.isfinite(thresholds).all():
        return table
    accepts_all = np.inf if lower_is_better else -np.inf
    words = {accepts_all: "all", -accepts_all: "none"}
    return table.assign(threshold=[words.get(value, f"{value:.4f}") for value in thresholds])

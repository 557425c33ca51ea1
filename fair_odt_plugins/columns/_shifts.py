"""How the columns that a rule reads have changed since its fit."""

import numpy as np

from ._features import ColumnValues, Feature, Features
from ._reading import UNSEEN

# A shift in under 1% of the rows is not reported. A rise in missing values is, if they have
# doubled or have risen by ten points.
_NEGLIGIBLE_SHARE = 0.01
_LARGE_RISE = 0.1


def column_shifts(features: Features, values: ColumnValues) -> list[str]:
    """A sentence for each column that has far more missing or unseen values than in fit."""
    sentences = []
    for i, column in values.items():
        sentences += _shifts_in(features.columns[i], column)
    return sentences


def _shifts_in(feature: Feature, values: np.ndarray) -> list[str]:
    sentences = []
    missing = np.isnan(values).mean()
    fitted = feature.missing or 0
    if missing > 2 * fitted + _NEGLIGIBLE_SHARE or missing > fitted + _LARGE_RISE:
        before = "" if feature.missing is None else f", against {fitted:.0%} in fit"
        sentences.append(f"{feature.name!r} is missing in {missing:.0%} of the rows{before}.")
    unseen = (values == UNSEEN).mean() if feature.kind == "category" else 0
    if unseen > _NEGLIGIBLE_SHARE:
        sentences.append(
            f"{feature.name!r} has a value not seen in fit in {unseen:.0%} of the rows."
        )
    return sentences

"""What any rule that reads X tells of its columns: proxies in fitting, and shifts since."""

from collections.abc import Sequence

import numpy as np

from ..support import listing
from ._passed_over import passed_over_text
from ._proxies import Proxy
from ._reading import UNSEEN
from .features import ColumnValues, Feature, Features

# A summary names the first few proxies that go at least halfway to revealing a group.
_STRONG_PROXY = 0.5
_MOST_PROXIES_PRINTED = 5
# A shift in under 1% of the rows is not reported. A rise in missing values is, if they have
# doubled or have risen by ten points.
_NEGLIGIBLE_SHARE = 0.01
_LARGE_RISE = 0.1


def caveats(
    features: Features,
    reads_groups: Sequence[str],
    proxies: Sequence[Proxy],
    passed_over: Sequence[Proxy],
) -> str:
    """What a reader must know of a rule's input, in lines to add to a summary."""
    lines = []
    if features.transformed:
        lines.append("Its input is a Pipeline's transformed X.")
    if reads_groups:
        lines.append(f"It reads the group to decide, in {listing(reads_groups)}.")
    strong = [proxy for proxy in proxies if proxy.strength >= _STRONG_PROXY]
    for proxy in strong[:_MOST_PROXIES_PRINTED]:
        lines.append(f"Proxy for the group. {proxy}.")
    if passed_over:
        lines.append(passed_over_text(passed_over))
    return "".join(f"\n{line}" for line in lines)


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

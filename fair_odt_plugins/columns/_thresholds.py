"""Where to cut a numeric column."""

from decimal import ROUND_CEILING, ROUND_HALF_EVEN, Context
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import xlogy

# A threshold has at least four significant digits, and more only if it needs them.
_THRESHOLD_DIGITS = range(4, 17)
# It stands for an infinite value, so that a midpoint is finite.
_HUGE = 1e308

# About this many rows are enough to find quantiles.
_ROWS_FOR_QUANTILES = 50_000
# In a longer column with many distinct values, information gain is measured on a sample.
_MOST_ROWS_IN_FULL = 100_000
_SAMPLE_ROWS = 20_000
_MANY_VALUES = 2_000
# One cut in this many is a median, and the others are chosen by information gain.
_MEDIAN_EVERY = 3
# A gain below this share of the total weight is rounding error.
_NO_GAIN = 1e-9


def is_whole(values: np.ndarray) -> bool:
    return bool((values == np.floor(values)).all())


def readable_threshold(target: float, below: float, above: float, whole: bool) -> float:
    """A short decimal near `target` that is at least `below` and less than `above`.

    For a column of `whole` numbers, it is a whole number if one will do.
    """
    if whole and below <= np.floor(target) < above:
        return float(np.floor(target))
    for digits in _THRESHOLD_DIGITS:
        for rounding in (ROUND_HALF_EVEN, ROUND_CEILING):
            short = float(Context(digits, rounding).create_decimal(float(target)))
            if below <= short < above:
                return short
    return float(below)


def threshold_between(low: float, high: float, whole: bool) -> float:
    """A readable threshold between two neighbouring values of a column."""
    low, high = float(low), float(high)
    middle = low if high == np.inf else max(low, -_HUGE) / 2 + min(high, _HUGE) / 2
    return readable_threshold(middle, low, high, whole)


def even_thresholds(values: np.ndarray, most: int) -> list[float]:
    """At most `most` thresholds at evenly spaced quantiles, without regard to the label."""
    stride = max(1, len(values) // _ROWS_FOR_QUANTILES)
    sample = values[::stride]
    levels, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    # Cut k lies between the levels k - 1 and k.
    cuts = np.arange(1, len(levels))
    if len(cuts) > most:
        # A value that most rows share, such as 0, must not use up the thresholds.
        capped = np.minimum(counts, (counts.sum() - counts.max()) / most)
        cumulative = capped.cumsum()
        quantiles = cumulative[-1] * np.arange(1, most + 1) / (most + 1)
        cuts = np.unique(cumulative[:-2].searchsorted(quantiles)) + 1
    whole = is_whole(levels)
    return [threshold_between(levels[cut - 1], levels[cut], whole) for cut in cuts]


def informative_thresholds(
    values: np.ndarray, label: np.ndarray, weight: np.ndarray, most: int
) -> list[float]:
    """At most `most` thresholds: two thirds chosen by information gain, and the rest by quantile.

    The first kind cut where a greedy tree on this column alone would. The second halve the
    heaviest range, because a column can matter only beside another, or only for fairness.
    """
    if len(values) > _MOST_ROWS_IN_FULL:
        sample = np.random.default_rng(0).integers(len(values), size=_SAMPLE_ROWS)
        # A column with few values is cheap to count in full, and its rare ones may matter.
        if len(pd.unique(values[sample])) > _MANY_VALUES:
            values = values[sample]
            label = label[sample]
            weight = weight[sample]
    level, levels = pd.factorize(values, sort=True)
    if len(levels) <= most + 1:
        cuts = list(range(1, len(levels)))
    else:
        n_classes = label.max() + 1
        by_level = np.bincount(
            (level + 1) * n_classes + label, weight, (len(levels) + 1) * n_classes
        ).reshape(-1, n_classes)
        by_level[0] = 0  # The missing values, whose level is -1.
        cuts = _choose_cuts(by_level.cumsum(axis=0), most)
    whole = is_whole(levels)
    return [threshold_between(levels[cut - 1], levels[cut], whole) for cut in cuts]


class _Cut(NamedTuple):
    """A cut after so many `levels`. Cuts compare by their `priority`."""

    priority: float
    levels: int


def _choose_cuts(cumulative: np.ndarray, most: int) -> list[int]:
    """Cut ranges of levels in two, `most` times.

    `cumulative[k]` is the weight of each class in the first k levels.
    """
    by_gain: dict[tuple[int, int], _Cut] = {}
    by_median: dict[tuple[int, int], _Cut] = {}

    def add_range(start: int, stop: int) -> None:
        if stop - start > 1:
            by_gain[start, stop], by_median[start, stop] = _best_cuts(cumulative, start, stop)

    add_range(0, len(cumulative) - 1)
    negligible = _NO_GAIN * cumulative[-1].sum()
    cuts = []
    for turn in range(1, most + 1):
        takes_median = turn % _MEDIAN_EVERY == 0 or max(by_gain.values()).priority <= negligible
        best_cuts = by_median if takes_median else by_gain
        start, stop = max(best_cuts, key=best_cuts.__getitem__)
        cut = best_cuts[start, stop].levels
        cuts.append(cut)
        del by_gain[start, stop], by_median[start, stop]
        add_range(start, cut)
        add_range(cut, stop)
    return sorted(cuts)


def _best_cuts(cumulative: np.ndarray, start: int, stop: int) -> tuple[_Cut, _Cut]:
    """A range's cut of the highest information gain, and its cut at the median.

    The priority of the first is ``H(range) - H(left) - H(right)``, with H as in `_entropy`. That of
    the second is the weight of its lighter part.
    """
    in_range = cumulative[stop] - cumulative[start]
    left = cumulative[start + 1 : stop] - cumulative[start]
    right = np.maximum(in_range - left, 0)
    gain = _entropy(in_range) - _entropy(left) - _entropy(right)
    left_weight = _sum_over_classes(left)
    lighter = np.minimum(left_weight, in_range.sum() - left_weight)
    best = int(gain.argmax())
    median = int(lighter.argmax())
    return _Cut(gain[best], start + 1 + best), _Cut(lighter[median], start + 1 + median)


def _entropy(weights: np.ndarray) -> np.ndarray:
    """``n log n - sum(w log w)``: the entropy of class weights w, times their sum n."""
    total = _sum_over_classes(weights)
    return xlogy(total, total) - _sum_over_classes(xlogy(weights, weights))


def _sum_over_classes(weights: np.ndarray) -> np.ndarray:
    return np.einsum("...k->...", weights)  # Far quicker than sum, along so short an axis.

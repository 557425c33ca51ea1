"""Selection rates against the highest group's, and against a reference group's."""

from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

from ..problem import ROUNDING

FOUR_FIFTHS = 0.8


def compare_selection(
    accepted: np.ndarray, rows: np.ndarray, may_be_highest: np.ndarray, reference: int | None
) -> dict[str, np.ndarray]:
    """Each group's `impact_ratio`, `ratio_to_reference` and `p_value`.

    Without a `reference`, the highest group is taken. A group without rows has no figures.
    """
    rates = accepted / np.where(rows > 0, rows, np.nan)
    # Of several that tie, the largest gives the sharpest test.
    highest = np.lexsort((rows, np.where(may_be_highest & (rows > 0), rates, -1)))[-1]
    reference = highest if reference is None else reference
    tables = np.column_stack([accepted, rows - accepted]).tolist()
    p_values = np.array([_fisher(*table, *tables[reference]) for table in tables])
    p_values[reference] = 1.0
    return {
        "impact_ratio": rates / (rates[highest] or np.nan),
        "ratio_to_reference": rates / (rates[reference] or np.nan),
        "p_value": np.where(rows * rows[reference] > 0, p_values, np.nan),
    }


@lru_cache(maxsize=10_000)
def _fisher(*counts: float) -> float:
    """Two-sided. The expected counts of a randomized rule are no table of people."""
    if any(count % 1 for count in counts):
        return np.nan
    return float(fisher_exact(np.reshape(counts, (2, 2)).astype(np.int64)).pvalue)


def shows_adverse_impact(table: pd.DataFrame, confidence: float) -> pd.Series:
    """For each group: whether its observed ratio is under four fifths, and significant."""
    is_low = table["ratio_to_reference"] < FOUR_FIFTHS - ROUNDING
    return is_low & (table["p_value"] < 1 - confidence) & ~table["left_out"]


def ratio_text(ratio: float, floors: tuple[float, ...] = (FOUR_FIFTHS,)) -> str:
    """With enough digits that a ratio just under a floor does not look equal to it."""
    if np.isnan(ratio):
        return "n/a"
    missed = [floor for floor in floors if ratio < floor - ROUNDING]
    digits = next((d for d in range(3, 8) if round(ratio, d) not in missed), 8)
    return f"{ratio:.{digits}f}"


def p_value_text(p_value: float) -> str:
    if np.isnan(p_value):
        return ""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"

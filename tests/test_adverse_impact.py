"""Tables of counts, ratios to a reference, and Fisher's test."""

import numpy as np
import pandas as pd

from fair_odt_plugins import monitor


def people(**groups):
    """Each group as (accepted, all)."""
    decisions = np.concatenate([np.arange(rows) < accepted for accepted, rows in groups.values()])
    names = np.repeat(list(groups), [rows for _, rows in groups.values()])
    return {"rule": decisions, "sensitive_features": pd.Series(names, name="race")}


def test_a_first_period_is_broken_when_its_own_interval_misses_the_bound():
    batch = people(a=(1000, 2000), b=(700, 2000))
    report = monitor(**batch, periods="2024-01")
    assert report.bounds["high"].item() < 0.8
    assert report.status == "broken"
    fair = monitor(**people(a=(1000, 2000), b=(1000, 2000)), periods="2024-02")
    assert report.extend(fair).by_period["status"].tolist() == ["broken", "broken"]


def test_a_batch_in_which_nobody_is_accepted_gets_a_whole_sentence():
    note = monitor(**people(a=(0, 200), b=(0, 200))).bounds["note"].item()
    assert note.endswith("give the accepted and the refused together")

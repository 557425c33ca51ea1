import os
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fair_odt_plugins.datasets import load_adult

os.environ.setdefault("MPLBACKEND", "Agg")
SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def reference_data():
    """Reads a file of the reference data, which is not part of the repository."""

    def read(name):
        if not (SHARED / name).exists():
            pytest.skip("the reference data in ../shared/data is absent")
        return pd.read_csv(SHARED / name)

    return read


def _encoder():
    return make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )


@pytest.fixture
def encoder():
    return _encoder()


def _scored(X, y):
    model = make_pipeline(_encoder(), LogisticRegression(max_iter=500)).fit(X, y)
    return SimpleNamespace(X=X, y=y, model=model, scores=model.predict_proba(X)[:, 1])


@pytest.fixture(scope="session")
def adult():
    frame = load_adult()
    return _scored(frame.drop(columns=["income", "fnlwgt"]), (frame["income"] == ">50K") * 1)


@pytest.fixture(scope="session")
def compas(reference_data):
    frame = reference_data("raw/compas.csv.gz")
    X = frame[["sex", "race", "age", "priors_count", "juv_fel_count", "c_charge_degree"]]
    return _scored(X, 1 - frame["two_year_recid"])


@pytest.fixture
def drive_clock(monkeypatch):
    """Call it with a function, which every `Deadline` then reads in place of the time."""
    return lambda now: monkeypatch.setattr("fair_odt_plugins.support._deadline.monotonic", now)

"""A review's second answer, its drivers, and the alternatives to the model itself."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from aif360.algorithms.inprocessing import GridSearchReduction
from aif360.algorithms.preprocessing import Reweighing
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from fair_odt_adapters import compare
from fair_odt_adapters.aif360 import AIF360Challenger
from fair_odt_plugins import Parity

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
DP = "demographic_parity"


def applicants(rows, seed, worth_of_district=0.0):
    rng = np.random.default_rng(seed)
    sex = pd.Series(rng.integers(2, size=rows), name="sex")
    X = pd.DataFrame({"merit": rng.normal(0.2 * sex), "noise": rng.normal(size=rows)})
    X["district"] = rng.normal(1.5 * sex)
    odds = 2 * X["merit"] + worth_of_district * (X["district"] - 0.75)
    return X, (rng.random(rows) < expit(odds)).to_numpy() * 1, sex


X, Y, SEX = applicants(12_000, 0)
LATER = applicants(100_000, 1)
# It learned from a time when the district mattered.
MODEL = FrozenEstimator(LogisticRegression().fit(*applicants(5000, 2, 0.7)[:2]))


def review(model=MODEL, data=X, y=Y, **options):
    defaults = {"sensitive_features": SEX, "methods": [], "pos_label": 1, "verbose": False}
    return compare(model, data, y, **defaults | options)


def gap_and_accuracy(model, population=LATER):
    data, y, sex = population
    decisions = model.predict(data)
    return np.ptp(pd.Series(decisions).groupby(sex).mean()), (decisions == y).mean()


def test_a_useless_proxy_is_the_first_driver_and_the_fairest_does_without_it():
    result = review(methods=["score_adjustment", "reject_option"], blind_only=True)
    assert result.drivers.index[0] == "district" and "reject_option" not in result.models
    answer = result.conclusion
    (before, was), (after, accuracy) = (
        gap_and_accuracy(result.models[name]) for name in ("unmitigated", answer.fairest)
    )
    assert after < 0.1 * before and accuracy > was - 0.01
    row = result.table.loc[answer.fairest]
    assert row["gain_low"] < before - after < row["gain_high"] and row["cost_high"] <= 0.01
    assert re.search(rf"{answer.fairest} .* {100 * row['gap']:.1f} points", str(answer))
    assert result.models["score_adjustment_with_margin"] is result.models["score_adjustment"]


def test_the_fairest_stays_within_max_loss_where_the_requirement_costs_more():
    data, y, sex = applicants(20_000, 3, 1.5)
    later = applicants(100_000, 4, 1.5)
    model = FrozenEstimator(LogisticRegression().fit(*later[:2]))
    gaps = []
    for max_loss in (0.01, 0.03):
        given = {"sensitive_features": sex, "max_loss": max_loss}
        result = review(model, data, y, methods=["score_adjustment"], **given)
        assert result.conclusion.fairest == "score_adjustment_fairest"
        assert re.search("score_adjustment_fairest +no ", str(result.conclusion))
        gap, accuracy = gap_and_accuracy(result.models[result.conclusion.fairest], later)
        assert 0.2 * max_loss < gap_and_accuracy(model, later)[1] - accuracy < max_loss
        gaps.append(gap)
    assert gaps[1] < gaps[0] - 0.02 < gap_and_accuracy(model, later)[0] - 0.04


def test_without_a_fairest_it_says_so():
    data, y, sex = applicants(4000, 3, 1.5)
    model = FrozenEstimator(LogisticRegression().fit(*applicants(5000, 4, 1.5)[:2]))
    given = {"sensitive_features": sex, "max_loss": 0, "approval_rate": 0.5}
    result = review(model, data, y, methods=["randomized_thresholds"], **given)
    text = str(result.conclusion)
    assert result.conclusion.fairest is None and not result.frontier["fairer"].any()
    assert "No useful alternative is shown to be fairer at a cost of at most 0 points" in text


def test_fifty_poor_challengers_do_not_hide_a_good_one():
    """Its evidence is enough for one test, and not for one of fifty-one."""
    rng = np.random.default_rng(0)
    group, y = np.arange(4000) % 2, np.arange(4000) // 2 % 2
    place = np.arange(4000) // 4 / 1000
    scores = {f"poor {i}": rng.random(4000) < 0.2 + 0.4 * y + 0.3 * group for i in range(51)}
    data = pd.DataFrame(scores | {"good": place < 0.25 + 0.5 * y + 0.06 * group}) * 1.0
    given = {"sensitive_features": group, "tol": 0.1, "test": (data, y, group)}
    result = review("poor 0", data, y, challengers={c: c for c in data.columns[1:]}, **given)
    assert result.conclusion.meeting == ["good"]


def test_drivers_of_a_linear_score_are_its_coefficients_times_the_gaps_in_the_means():
    data = X.assign(sex=SEX, job=np.where(X["noise"] > 1 - SEX, "law", "art"))
    parts = {"merit": 40 * X["merit"], "district": 10 * X["district"]}
    parts |= {"job": -15.0 * (data["job"] == "law"), "noise": 0 * X["noise"]}
    data["points"] = 600 + sum(parts.values()) + 6 * SEX
    result = review("points", data, approval_rate=0.5)
    rows, drivers = result.test_rows, result.drivers

    def gap(values):
        return values.iloc[rows].groupby(SEX.iloc[rows]).mean().diff().iloc[1]

    assert drivers.index.tolist() == ["district", "merit", "sex", "noise", "job", "(unexplained)"]
    assert drivers["gap"].sum() == pytest.approx(gap(data["points"]))
    assert drivers["share"].sum() == pytest.approx(1)
    assert drivers.loc["merit", "gap"] == pytest.approx(gap(parts["merit"]), abs=0.5)
    assert drivers.loc["district", "gap"] == pytest.approx(gap(parts["district"]), abs=0.5)
    # It also takes what the bins of the other columns miss.
    assert drivers.loc["sex", "gap"] == pytest.approx(6, abs=1)
    assert abs(drivers.loc["(unexplained)", "gap"]) < 0.5
    assert result.table.loc["unmitigated", "needs_group"] is None
    assert "unknown whether they read the group, which the data hold in 'sex'" in str(result)
    assert drivers.loc["merit", "cost_without"] > 0.15 > 0 > drivers.loc["district", "cost_without"]
    auc = roc_auc_score(SEX.iloc[rows], X["district"].iloc[rows])
    assert drivers.loc["district", "group_auc"] == pytest.approx(auc, abs=0.01)
    assert drivers.iloc[0][["ahead", "behind"]].tolist() == ["sex = 1", "sex = 0"]


def test_a_column_that_the_model_ignores_drives_nothing():
    data = X.assign(copy=X["district"])
    model = make_pipeline(make_column_transformer(("passthrough", list(X))), LogisticRegression())
    drivers = review(FrozenEstimator(model.fit(data, MODEL.predict(X))), data).drivers
    assert "copy" not in drivers.index and drivers.loc["district", "share"] > 0.5


def test_the_model_is_retrained_without_its_strongest_driver():
    data, y, sex = applicants(12_000, 5, 0.3)
    given = {"sensitive_features": sex, "tol": 0.15, "max_loss": 0.03}
    result = review(LogisticRegression(), data, y, methods=["without_drivers"], **given)
    assert result.conclusion.cheapest == "without_drivers"
    assert "without 'district';" in result.table.loc["without_drivers", "asked"]
    model = pickle.loads(pickle.dumps(result.models["without_drivers"]))
    train = result.study.train
    plain = LogisticRegression().fit(train.X[["merit", "noise"]], train.y)
    assert (model.predict(data) == plain.predict(data[["merit", "noise"]])).mean() > 0.998
    assert (model.predict(data) == model.predict(data.assign(district=9.0))).all()


def test_challengers_may_take_fewer_columns_or_come_from_either_toolkit():
    data, y, sex = X[:3000], np.where(Y, "good", "poor")[:3000], SEX[:3000]
    small = LogisticRegression().fit(data[["merit"]], y)
    reweighing = Reweighing([{"sex": 0}], [{"sex": 1}])
    challengers = {
        "frozen": FrozenEstimator(small),
        "trained": (LogisticRegression(), ["merit"]),
        "reduction": ExponentiatedGradient(LogisticRegression(), DemographicParity(), max_iter=5),
        "reweighed": AIF360Challenger(reweighing, LogisticRegression()),
        "grid": AIF360Challenger(
            GridSearchReduction(
                LogisticRegression(), "DemographicParity", grid_size=3, drop_prot_attr=False
            )
        ),
    }
    model = FrozenEstimator(LogisticRegression().fit(X, np.where(MODEL.predict(X), "good", "poor")))
    given = {"sensitive_features": sex, "pos_label": "good", "challengers": challengers}
    result = review(model, data, y, **given)
    table = result.table.loc[list(challengers)]
    assert table["error"].isna().all() and (table["gap"] < 0.15).all()
    assert table["needs_group"].tolist() == [False, False, False, False, True]
    assert (result.models["frozen"].predict(X) == small.predict(X[["merit"]])).all()

    # Kamiran and Calders' weights, by hand.
    fitted = np.setdiff1d(range(3000), result.test_rows)
    cells = pd.DataFrame({"sex": sex, "y": y, "n": 1}).iloc[fitted]
    of_sex, of_y, of_both = (
        cells.groupby(k)["n"].transform("sum") for k in ("sex", "y", ["sex", "y"])
    )
    by_hand = LogisticRegression().fit(data.iloc[fitted], y[fitted], of_sex * of_y / of_both / 1500)
    assert (result.models["reweighed"].predict(X) == by_hand.predict(X)).mean() > 0.999
    blind = review(model, data, y, blind_only=True, **given)
    assert "grid" not in blind.models and "blind_only" in blind.table.loc["grid", "error"]


def test_each_class_has_its_own_verdict_and_a_trade_between_them_is_flagged():
    rng = np.random.default_rng(0)
    race = rng.choice(["white", "Black", "Asian"], len(Y))
    people = pd.DataFrame({"race": race, "sex": np.where(SEX, "m", "f")})
    merit = X["merit"] - 0.2 * SEX
    data = pd.DataFrame(
        {
            "today": merit - 0.6 * (race == "Black"),
            "other": merit - 0.1 * (race == "Black") - 0.12 * (SEX == 0),
        }
    )
    constraints = [
        Parity(DP, ratio=0.8, by="race", reference="white"),
        Parity(DP, ratio=0.8, by="sex", reference="m"),
    ]
    given = {"sensitive_features": people, "constraints": constraints, "approval_rate": 0.5}
    result = review("today", data, challengers={"other": "other"}, **given)
    found = result.by_class.loc["other"].droplevel("constraint")
    accepted = pd.Series(result.models["other"].predict(data)).iloc[result.test_rows]
    rates = accepted.groupby(people["race"]).mean()
    assert found.loc["race: Asian against white", "estimate"] == rates["Asian"] / rates["white"]
    assert found["effect"].tolist() == ["", "helps", "harms"]
    assert result.by_class.loc["unmitigated", "status"].tolist() == ["held", "broken", "held"]
    flag = "idens the disparity for sex: f against m"
    assert flag in str(result.conclusion) and flag in result.to_html()


@pytest.mark.parametrize("label", [0, 1])
def test_a_committees_figures_are_those_of_the_decisions(label):
    y = Y if label else 1 - Y
    amount = np.random.default_rng(0).integers(1000, 9000, len(y))
    model = FrozenEstimator(LogisticRegression().fit(X, (MODEL.predict(X) == label) * 1))
    given = {"pos_label": label, "weights": amount, "approval_rate": 0.4}
    result = review(model, y=y, methods=["score_adjustment", "reject_option"], **given)
    rows = result.test_rows
    good, amount = Y[rows] == 1, amount[rows]
    for name in ("unmitigated", "score_adjustment"):
        fitted = result.models[name]
        accepted = fitted.predict(X.iloc[rows]) == label
        scorer = fitted if name == "score_adjustment" else model
        expected = {
            "auc": roc_auc_score(y[rows], scorer.decision_function(X.iloc[rows])),
            "bad_rate": 1 - good[accepted].mean(),
            "total_accepted": amount[accepted].sum(),
            "total_bad_accepted": amount[accepted & ~good].sum(),
            "total_good_refused": amount[~accepted & good].sum(),
        }
        assert result.table.loc[name, list(expected)].to_dict() == pytest.approx(expected, rel=1e-4)
    assert np.isnan(result.table.loc["reject_option", "auc"])

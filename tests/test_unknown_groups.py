"""Which values are taken for an unknown group, and that every result names them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fair_odt_adapters import compare
from fair_odt_adapters.fairlearn import ScoreAdjustmentClassifier
from fair_odt_plugins import (
    GroupShares,
    OptimalTreeClassifier,
    load_report,
    load_rule,
    monitor,
    monitor_lazy,
    save_rule,
)
from fair_odt_plugins.inputs import UNKNOWN_PHRASES
from fair_odt_plugins.metrics import metric_frame, parity_gap

# Of 1,000 in each of three groups, 600, 600 and 300 are hired.
HIRED = np.concatenate([np.arange(1000) < count for count in (600, 600, 300)])


def groups_with(third, dtype=object):
    return pd.Series(np.repeat(np.array(["a", "b", third], object), 1000), name="g", dtype=dtype)


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    "group", ["None", "NA", "-", "Missing limb", "I do not identify as having a disability"]
)
def test_a_real_group_stays_a_group(group, dtype):
    report = monitor(HIRED, sensitive_features=groups_with(group, dtype), missing_groups="ignore")
    assert report.status == "broken" and report.bounds["estimate"].item() == pytest.approx(0.5)
    assert report.unknown_values == {}


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    "phrase",
    ["I don't wish to answer", "I_DONT_WISH_TO_ANSWER", "I don\u2019t wish to answer.", "#N/A"],
)
def test_every_spelling_of_a_phrase_is_dropped_and_named(phrase, dtype):
    report = monitor(HIRED, sensitive_features=groups_with(phrase, dtype), missing_groups="ignore")
    assert report.status == "held" and report.unknown_values == {"g": {phrase: 1000}}
    assert f"g is {phrase!r} in 1,000 rows" in report.summary()


def test_the_docs_list_every_phrase():
    page = (Path(__file__).parents[1] / "docs" / "records-reference.md").read_text("utf-8")
    listed = page.partition("## Phrases that mean unknown")[2].strip().partition("\n\n")[0]
    assert sorted(re.findall("`(.+?)`", listed)) == sorted(UNKNOWN_PHRASES)


@pytest.mark.parametrize("word", ["None", "Unknown"])
def test_a_doubtful_word_is_an_error_until_the_list_settles_it(word):
    groups = groups_with(word)
    with pytest.raises(ValueError, match=rf"missing_groups=\['{word}'\].*missing_groups=\[\]"):
        monitor(HIRED, sensitive_features=groups)
    assert monitor(HIRED, sensitive_features=groups, missing_groups=[]).status == "broken"
    assert monitor(HIRED, sensitive_features=groups, missing_groups=[word]).status == "held"


def test_a_list_is_exact():
    codes = pd.Series(np.repeat([1, 2, 9], 1000), name="g")
    report = monitor(HIRED, sensitive_features=codes, missing_groups=["Opted out", 9])
    assert report.by_group.index.tolist() == [1, 2] and report.unknown_values == {"g": {9: 1000}}
    with pytest.raises(ValueError, match=r"lists '9', but .* holds 9"):
        monitor(HIRED, sensitive_features=codes, missing_groups=["9"])
    with pytest.raises(ValueError, match="or a list of the values"):
        monitor(HIRED, sensitive_features=codes, missing_groups="Opted out")


N = 3000
rng = np.random.default_rng(0)
MALE = rng.integers(2, size=N)
X = pd.DataFrame({"skill": rng.normal(size=N) + MALE / 2, "is_male": MALE})
Y = (X["skill"] + MALE + rng.normal(size=N) > 0.7) * 1


def sex_with(word):
    sex = pd.Series(np.where(MALE, "m", "f"), name="sex", dtype=object)
    sex[:300] = word
    sex[300:320] = None
    return sex


def test_every_result_names_what_it_dropped(tmp_path):
    given = {"sensitive_features": sex_with("Opted out"), "missing_groups": ["Opted out"]}
    values = {"sex": {"Opted out": 300, None: 20}}
    sentence = "sex is 'Opted out' in 300 rows; sex is missing in 20 rows."
    table = X.assign(y=Y, sex=given["sensitive_features"])

    tree = OptimalTreeClassifier(
        depth=1, constraints="demographic_parity", tol=0.3, missing_groups=["Opted out"]
    )
    save_rule(tree.fit(X, Y, sensitive_features=table["sex"]).tree_, tmp_path / "rule.json")
    rule = load_rule(tmp_path / "rule.json")
    first, second = (
        monitor(
            part["y"], sensitive_features=part["sex"], missing_groups=["Opted out"], periods=month
        )
        for month, part in table.sample(frac=1, random_state=0).groupby(np.arange(N) % 2)
    )
    first.save(tmp_path / "report.json")
    results = [
        monitor(Y, **given),
        monitor(rule, X, sensitive_features=table["sex"]),
        monitor_lazy(table, decision="y", sensitive_columns="sex", missing_groups=["Opted out"]),
        load_report(tmp_path / "report.json").extend(second),
        compare(LogisticRegression(), X, Y, methods=[], verbose=False, **given),
    ]
    for result in results:
        assert result.unknown_values == values and sentence in result.summary()
        assert sentence in result.to_html().replace("&#39;", "'")
    assert sentence in str(rule)
    frame = metric_frame(Y, Y, **given)
    assert frame.unknown_values == values and frame.unknown_rows == 320
    assert frame.by_group["selection_rate"].tolist() == Y[320:].groupby(MALE[320:]).mean().tolist()
    with pytest.warns(UserWarning, match="'Unknown' in 300 rows"):
        parity_gap(Y, Y, sensitive_features=sex_with("Unknown"), missing_groups="ignore")


def test_a_list_holds_beside_probabilities():
    chance = rng.random(N)
    shares = GroupShares({"a": chance, "b": 1 - chance, "sex": sex_with("Opted out")})
    report = monitor(Y, sensitive_features=shares, missing_groups=["Opted out"])
    assert report.unknown_values == {"sex": {"Opted out": 300, None: 20}}


@pytest.mark.parametrize(("word", "setting"), [("Not provided", "ignore"), ("X", ["X"])])
def test_a_copy_is_hidden_however_the_unknown_groups_are_written(word, setting):
    def fitted(word):
        model = ScoreAdjustmentClassifier(LogisticRegression(), missing_groups=setting)
        return model.fit(X, Y, sensitive_features=sex_with(word))

    model = fitted(word)
    assert (model.predict(X) == model.predict(X.assign(is_male=1 - MALE))).all()
    assert (model.predict(X) == fitted(None).predict(X)).all()

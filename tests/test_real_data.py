"""Data as people save it gives the clean result, or a message that names the cause."""

import datetime
import io

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier, RejectOptionClassifier
from fair_odt_plugins import Binarizer, FlowOCT, OptimalTreeClassifier
from fair_odt_plugins.metrics import metric_frame

rng = np.random.default_rng(0)
SEX = pd.Series(rng.choice(["f", "m"], 400), name="sex")
SCORES = rng.random(400)
Y = (rng.random(400) < SCORES) * 1
GROUP_READERS = [
    lambda g: RandomizedThresholdClassifier("precomputed").fit(SCORES, Y, sensitive_features=g),
    lambda g: OptimalTreeClassifier(constraints="demographic_parity", tol=0.3).fit(
        SCORES[:, None], Y, sensitive_features=g
    ),
    lambda g: metric_frame(Y, Y, sensitive_features=g),
]


@pytest.mark.parametrize("read", GROUP_READERS)
@pytest.mark.parametrize("word", ["?", "N/A", "null", " NULL"])
def test_a_placeholder_is_no_group_unless_a_categorical_says_so(read, word):
    groups = SEX.mask(SEX.index < 5, word)
    with pytest.raises(ValueError, match="in 5 rows, which looks like a missing") as error:
        read(groups)
    assert repr(word) in str(error.value)
    read(groups.astype("category"))
    with pytest.raises(ValueError, match=r"'sex' is missing .* in 5 rows"):
        read(groups.replace(word, " ").astype("category"))


@pytest.mark.parametrize("model", [OptimalTreeClassifier(), Binarizer()])
def test_a_column_that_a_file_gave_another_type_is_refused(model):
    X = pd.DataFrame({"code": np.array(["02139", "01002"])[Y]})
    apply = getattr(model.fit(X, Y), "predict", None) or model.transform
    again = pd.read_csv(io.StringIO(X.to_csv(index=False)))
    with pytest.raises(ValueError, match=r"'code' holds numbers .* held text"):
        apply(again)
    with pytest.raises(ValueError, match=r"'code' holds '\d{4}', which was '0"):
        apply(again.astype(str))
    for X in (pd.DataFrame({"owns": Y == 1}), pd.DataFrame({"owns": Y == 1, "score": SCORES})):
        model.fit(X, Y)
        with pytest.raises(ValueError, match=r"'owns'(?=.*text)(?=.*booleans)"):
            apply(X.assign(owns=np.where(Y, "t", "f")))


DAYS = pd.Series(pd.date_range("2020-01-01", periods=40).repeat(10))


@pytest.mark.parametrize("model", [OptimalTreeClassifier(), Binarizer()])
@pytest.mark.parametrize(
    ("column", "cause"),
    [
        *[
            (DAYS.dt.strftime(form), "holds dates")
            for form in ("%Y-%m-%d", "%d/%m/%Y", "%d.%m.%y", "%d-%b-%Y", "%B %d, %Y", "%FT%T")
        ],
        (DAYS.dt.date, "holds dates"),
        (DAYS, "holds dates"),
        ([datetime.time(i % 24) for i in range(400)], "holds dates"),
        ([f"A{i}" for i in range(400)], "looks like an id"),
    ],
)
def test_dates_and_ids_are_no_categories(model, column, cause):
    with pytest.raises(ValueError, match=f"'when'.* {cause}"):
        model.fit(pd.DataFrame({"score": SCORES, "when": column}), Y)


@pytest.mark.parametrize(
    "model",
    [
        RandomizedThresholdClassifier("precomputed", flip="no"),
        RejectOptionClassifier(LogisticRegression(), prefit="no"),
        FlowOCT(accelerate="no"),
        OptimalTreeClassifier(verbose="no"),
    ],
)
def test_a_word_is_no_flag(model):
    with pytest.raises(ValueError, match="must be True or False; got 'no'"):
        model.fit(Y[:, None], Y, sensitive_features=SEX)

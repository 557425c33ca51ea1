import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from fair_odt_plugins import Binarizer, binarize

PEOPLE = pd.DataFrame(
    {
        "sex": ["F", "M", "M", "F", "F"],
        "race": ["Black", "White", None, "Asian", "Black"],
        "num_child": [0, 2, 1, 4, 0],
        "age": [20.0, 30.5, 45.0, 70.0, 52.0],
    },
    index=[9, 7, 5, 3, 1],
)


@parametrize_with_checks([Binarizer()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_odtlearns_call_gives_readable_tests():
    bits = binarize(
        PEOPLE.assign(label=1.5),
        categorical_cols=["sex", "race"],
        integer_cols=["num_child"],
        real_cols=["age"],
        n_bins=5,
    )
    assert list(bits) == [
        *("sex = F", "sex = M", "race = Asian", "race = Black", "race = White", "race is missing"),
        *(f"num_child <= {n}" for n in (0, 1, 2)),
        *(f"age <= {age}" for age in (30, 40, 50, 60)),
    ]
    assert bits.loc[5].tolist() == [0, 1, 0, 0, 0, 1, 0, 1, 1, 0, 0, 1, 1]
    assert bits.equals(Binarizer(n_bins=5).fit_transform(PEOPLE))


def test_every_value_is_put_to_the_named_test_alone_or_in_a_batch():
    binarizer = Binarizer().fit(PEOPLE)
    new = pd.DataFrame(
        {
            "sex": ["X", None, "M"],
            "race": ["Other", "", "White"],
            "num_child": [3, -1, np.nan],
            "age": [np.inf, 0, 32.5],
        }
    )
    bits = binarizer.transform(new)
    for name in bits.filter(like="<="):
        assert (bits[name] == new.eval(name)).all()
    assert bits.filter(regex="sex|race").sum(axis=1).tolist() == [0, 1, 2]
    assert pd.concat([binarizer.transform(new[i : i + 1]) for i in range(3)]).equals(bits)


@pytest.mark.parametrize(("strategy", "cut"), [("uniform", pd.cut), ("quantile", pd.qcut)])
def test_bins_match_those_of_pandas(strategy, cut):
    x = np.random.default_rng(0).lognormal(size=(501, 1))
    edges = cut(x[:, 0], 6, retbins=True)[1][1:-1]
    bits = Binarizer(n_bins=6, bin_strategy=strategy).fit_transform(x)
    assert np.unique(bits, axis=1).tolist() == np.unique(x <= edges, axis=1).tolist()


def test_names_that_contain_each_other_stay_apart():
    frame = pd.DataFrame({"age": [1, 2], "wage": [2, 1], "a": ["b_c", "x"], "a_b": ["y", "c"]})
    assert binarize(frame).to_dict("list") == {
        "age <= 1": [1, 0],
        "wage <= 1": [0, 1],
        "a = b_c": [1, 0],
        "a = x": [0, 1],
        "a_b = c": [0, 1],
        "a_b = y": [1, 0],
    }


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pd.DataFrame.convert_dtypes,
        lambda frame: frame.astype(object),
        lambda frame: frame.astype({"race": "category", "num_child": float}),
    ],
)
def test_dtypes_do_not_matter(convert):
    bits, expected = binarize(convert(PEOPLE)), binarize(PEOPLE)
    assert list(bits.columns) == list(expected)
    assert (bits.to_numpy() == expected.to_numpy()).all()


@pytest.mark.parametrize(
    ("changes", "params", "cause"),
    [
        (
            {"age": ["20", "?", "45", "70", "1,200"]},
            {},
            r"'age' holds numbers as text, beside '\?'",
        ),
        ({"sex": ["F", "f", "M", "M ", "F"]}, {}, "differ only in case"),
        ({"age": pd.date_range("2020", periods=5)}, {}, "'age' holds dates"),
        ({}, {"integer_cols": ["age"]}, r"holds 30\.5"),
        ({}, {"real_cols": ["sex"]}, "'sex' must hold numbers"),
        ({}, {"real_cols": ["height"]}, "'height', which is not one column"),
        ({}, {"real_cols": ["age"], "categorical_cols": ["age"]}, "in categorical_cols and in"),
        ({}, {"n_bins": 1}, "n_bins must be"),
    ],
)
def test_ambiguous_input_names_its_cause(changes, params, cause):
    with pytest.raises(ValueError, match=cause):
        binarize(PEOPLE.assign(**changes), **params)


def test_a_respelled_category_is_not_taken_for_an_unseen_one():
    with pytest.raises(ValueError, match="'black ', which was 'Black' in fit"):
        Binarizer().fit(PEOPLE).transform(PEOPLE.assign(race="black "))


def test_set_output_names_the_columns_of_an_array():
    bits = Binarizer().set_output(transform="pandas").fit_transform(np.array([[1], [2], [3]]))
    assert list(bits) == ["x0 <= 1", "x0 <= 2"]

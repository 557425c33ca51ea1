import uuid

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier
from fair_odt_plugins import load_rule, save_rule

rng = np.random.default_rng(0)
GROUPS = rng.choice(["a", "b"], 4000)
Y = (rng.random(4000) < np.where(GROUPS == "a", 0.3, 0.6)) * 1
SCORES = np.where(rng.random(4000) < 0.9, Y, 1 - Y) * 1.0


def fitted(groups=GROUPS, **params):
    model = RandomizedThresholdClassifier("precomputed", **params)
    return model.fit(SCORES, Y, sensitive_features=groups)


def lottery(rule, ids):
    """Decisions for people who are all alike, and all decided by chance."""
    chance = rule.predict_proba(SCORES, sensitive_features=GROUPS)[:, 1]
    row = np.full(len(ids), np.flatnonzero(chance % 1)[0])
    return rule.predict(SCORES[row], sensitive_features=GROUPS[row], ids=ids)


def test_rules_draw_independently_unless_a_key_is_carried_over(tmp_path):
    ids = np.arange(100_000)
    save_rule(fitted().rule_, tmp_path / "rule.json")
    first = load_rule(tmp_path / "rule.json")
    one, other = lottery(first, ids), lottery(fitted(tol=0.1).rule_, ids)
    assert abs(np.corrcoef(one, other)[0, 1]) < 0.015
    kept = lottery(fitted(tol=0.1, draw_key=first.draw_key).rule_, ids)
    assert (kept <= one).all() or (kept >= one).all()


def test_a_uuid_is_one_id_however_it_is_written():
    ids = [uuid.UUID(bytes=rng.bytes(16)) for _ in range(300)]
    expected = lottery(fitted().rule_, ids)
    for write in (str, lambda id: str(id).upper(), lambda id: id.hex, "{{{}}}".format):
        assert (lottery(fitted().rule_, list(map(write, ids))) == expected).all()


@pytest.mark.parametrize("draw", [{"random_state": 1}, {"ids": range(4000)}])
def test_renaming_a_group_changes_no_decision(draw):
    renamed = np.where(GROUPS == "a", "z", GROUPS)
    one, other = (
        fitted(g).predict(SCORES, sensitive_features=g, **draw) for g in (GROUPS, renamed)
    )
    assert (one == other).all()


def test_a_seed_is_refused_where_small_calls_would_share_a_draw():
    model = fitted(random_state=0)
    with pytest.raises(ValueError, match="Pass ids="):
        for score, group in zip(SCORES, GROUPS, strict=True):
            model.predict([score], sensitive_features=[group])
    p = model.predict(SCORES, sensitive_features=GROUPS)
    assert abs(p[GROUPS == "a"].mean() - p[GROUPS == "b"].mean()) < 0.03


def coded_people(rows=6000):
    """Three coded columns make 144 distinct rows, none of them common."""
    rng = np.random.default_rng(1)
    X, groups = rng.integers([4, 6, 6], size=(rows, 3)), rng.integers(2, size=rows)
    y = (X @ [1, 0.7, 0.45] + 2 * groups + rng.normal(0, 2, rows) > 5) * 1
    return X, y, groups


@pytest.mark.filterwarnings("ignore::fair_odt_plugins.SmallGroupWarning")
@pytest.mark.parametrize("confidence", [None, 0.95])
@pytest.mark.parametrize("precomputed", [False, True])
def test_few_distinct_rows_need_ids_one_at_a_time_and_keep_their_rates_in_batches(
    confidence, precomputed
):
    X, y, groups = coded_people()
    base = LogisticRegression().fit(X, y)
    model = RandomizedThresholdClassifier(
        "precomputed" if precomputed else FrozenEstimator(base),
        constraints="equalized_odds",
        tol=0.02 if confidence else 0,
        confidence=confidence,
        random_state=0,
    )
    X = base.predict_proba(X)[:, 1] if precomputed else X
    p = model.fit(X, y, sensitive_features=groups).predict_proba(X, sensitive_features=groups)[:, 1]
    drawn = np.flatnonzero(p % 1)
    with pytest.raises(ValueError, match="Pass ids="):
        model.predict(X[drawn[:1]], sensitive_features=groups[drawn[:1]])
    # The first row of every batch is alike, and must not get the same draw each time.
    first = drawn[np.abs(p[drawn] - 0.5).argmin()]
    batches = [np.append(first, np.arange(start, start + 100)) for start in range(60)]
    decided = [model.predict(X[rows], sensitive_features=groups[rows])[0] for rows in batches]
    assert np.mean(decided) == pytest.approx(p[first], abs=0.2)


def test_rows_that_weights_repeat_need_ids_too():
    X, y, groups = coded_people()
    table, counts = np.unique(np.column_stack([X, y, groups]), axis=0, return_counts=True)
    X, y, groups = table[:, :3], table[:, 3], table[:, 4]
    model = RandomizedThresholdClassifier(
        FrozenEstimator(LogisticRegression().fit(X, y, sample_weight=counts)),
        constraints="equalized_odds",
        random_state=0,
    ).fit(X, y, sensitive_features=groups, sample_weight=counts)
    drawn = np.flatnonzero(model.predict_proba(X, sensitive_features=groups)[:, 1] % 1)[:1]
    with pytest.raises(ValueError, match="Pass ids="):
        model.predict(X[drawn], sensitive_features=groups[drawn])

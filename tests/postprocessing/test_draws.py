import uuid

import numpy as np
import pytest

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

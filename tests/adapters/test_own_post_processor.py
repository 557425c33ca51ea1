"""A third party's method, with its own solver and rule, from public names alone."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from fair_odt_adapters import compare
from fair_odt_adapters.fairlearn import PostProcessor
from fair_odt_plugins import (
    GroupShares,
    InfeasibleConstraintError,
    MinimumRate,
    Rule,
    SolverError,
    load_rule,
    monitor,
    save_rule,
)
from fair_odt_plugins.metrics import parity_gap


@dataclass(frozen=True, repr=False)
class Bonus(Rule):
    """Accepts from a cut-off, after adding a multiple of the first column to the score."""

    kind = "bonus"
    takes_scores = True
    columns = ("x0",)

    slope: float
    cutoff: float
    classes: tuple
    fairness: object = None

    def chances(self, cases):
        accepted = cases.scores + self.slope * np.asarray(cases.X)[:, 0] >= self.cutoff
        return np.column_stack([~accepted, accepted]).astype(float)

    def to_document(self):
        return {"slope": self.slope, "cutoff": self.cutoff}

    @classmethod
    def from_document(cls, document, classes, fairness):
        return cls(document["slope"], document["cutoff"], classes, fairness)


@dataclass(eq=False, repr=False)
class BonusClassifier(PostProcessor):
    """It takes none of the optional parameters."""

    estimator: object = None
    constraints: object = "demographic_parity"
    tol: float = 0.05
    objective: str = "accuracy_score"
    confidence: float | None = None
    prefit: bool = False
    cv: object = None
    pos_label: object = None
    sensitive_columns: object = None

    def fit_options(self):
        return replace(super().fit_options(), is_blind=True, is_exact=False)

    def solve(self, problem, prepared, deadline):
        feasible = {}
        for slope in np.linspace(-0.6, 0, 25):
            for cutoff in np.linspace(0, 0.6, 7):
                rule = Bonus(float(slope), float(cutoff), problem.labels.classes)
                fairness = problem.outcome_on(prepared.rows, rule.chances(prepared.cases)[:, 1])
                if problem.is_met(fairness.accepted):
                    feasible[rule] = fairness.value
        if not feasible:
            raise problem.infeasible(fairness.accepted, "A bonus")
        return max(feasible, key=feasible.get)


rng = np.random.default_rng(0)
GROUPS = rng.integers(2, size=9000)
X = rng.normal(size=(9000, 2)) + GROUPS[:, None] * [1.5, 0.3]
Y = (X @ [0.5, 2] + rng.normal(size=9000) > 0.7) * 1


def test_solve_is_all_that_a_method_needs(tmp_path):
    model = BonusClassifier(LogisticRegression()).fit(X, Y, sensitive_features=GROUPS)
    rows, decisions = model.rule_rows_, model.predict(X)
    gap = parity_gap(Y[rows], decisions[rows], sensitive_features=GROUPS[rows])
    assert len(rows) == pytest.approx(3000, abs=4) and model.rule_.slope < 0
    assert model.rule_.gap == pytest.approx(gap) and gap <= 0.05
    save_rule(model.rule_, tmp_path / "rule.json")
    given = {"scores": model.model_scores(X), "sensitive_features": GROUPS}
    report = monitor(load_rule(tmp_path / "rule.json"), X, **given)
    assert report.bounds["estimate"].item() == pytest.approx(
        parity_gap(Y, decisions, sensitive_features=GROUPS)
    )


def test_it_gets_the_guarantee_estimated_groups_and_a_review():
    model = BonusClassifier(LogisticRegression(), tol=0.1, confidence=0.95)
    assert model.fit(X, Y, sensitive_features=GROUPS).rule_.confidence == 0.95
    shares = GroupShares({"a": 0.9 - 0.8 * GROUPS, "b": 0.1 + 0.8 * GROUPS})
    assert model.set_params(confidence=None).fit(X, Y, sensitive_features=shares).rule_.gap <= 0.1
    with pytest.raises(InfeasibleConstraintError, match="A bonus cannot meet"):
        model.set_params(constraints=MinimumRate("true_negative_rate", 1))
        model.fit(X, Y, sensitive_features=GROUPS)
    methods = [("bonus", BonusClassifier())]
    review = compare(
        LogisticRegression(), X, Y, sensitive_features=GROUPS, tol=0.15, methods=methods
    )
    assert review.table.loc["bonus", "gap"] < review.table.loc["unmitigated", "gap"] - 0.1


def test_a_rule_that_does_not_do_what_its_method_meant_is_refused():
    class Careless(BonusClassifier):
        def solve(self, problem, prepared, deadline):
            return replace(super().solve(problem, prepared, deadline), slope=0.0)

    with pytest.raises(SolverError, match="misses demographic_parity"):
        Careless(LogisticRegression()).fit(X, Y, sensitive_features=GROUPS)

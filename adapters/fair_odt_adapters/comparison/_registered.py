"""Registered methods, and models that a user adds, as entries of a comparison."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from fair_odt_plugins import Rule
from fair_odt_plugins.evidence import tightened
from fair_odt_plugins.inputs import Columns, unwrap
from fair_odt_plugins.problem import resolve
from fair_odt_plugins.trees import OptimalTree, read_table
from fair_odt_plugins.trees.search import MAX_TESTS

from ..fairlearn import LeafRelabelClassifier, RejectOptionClassifier, SegmentThresholdClassifier
from ._parts import Part
from ._study import CannotDo, Entry, Study

TREE_DEPTH = 3


def present_model(study: Study) -> Entry:
    question, cut = study.question, "its own decisions"
    if question.threshold is not None:
        cut = f"scores from {question.threshold:g}"
    elif question.approval_rate is not None:
        cut = f"the top {question.approval_rate:.1%} of its scores"
    return Entry(
        f"nothing: {cut}",
        lambda: study.base,
        lambda _: study.base_decisions(study.test) * 1.0,
        lambda _: study.base_reads_group,
    )


def best_constant(study: Study) -> Entry:
    problem, part = study.problem.on(study.both.rows), study.both
    accepts = bool(problem.worth @ problem.at_stake > 0)
    label = problem.labels.decode(np.array([accepts]))

    def fit() -> Any:
        return DummyClassifier(strategy="constant", constant=label).fit(part.y[:, None], part.y)

    asked = "nothing: everybody gets the same decision"
    return Entry(asked, fit, lambda _: np.full(len(study.test.y), accepts * 1.0), lambda _: False)


def challenger(given: Any, study: Study) -> Entry:
    """Another model, or another column of scores, at the approval rate if there is one."""
    rate = study.question.approval_rate
    if rate is None and isinstance(given, str):
        part = study.calibration
        rate = float(np.average(study.base_decisions(part), weights=part.rows.weight))

    def decide(model: Any) -> np.ndarray:
        threshold = None if rate is None else study.threshold_for(model, rate)
        return study.decisions(model, threshold, study.test) * 1.0

    asked = "its own decisions" if rate is None else f"to accept {rate:.1%}"
    return Entry(asked, lambda: study.fitted(given), decide, study.reads_group)


def from_class(kind: type, study: Study, *, with_margin: bool = False) -> Entry:
    """A Fairlearn-style class, given those of the study's settings that it takes."""
    question, taken = study.question, inspect.signature(kind).parameters
    constraints, confidence = question.constraints, question.confidence
    if with_margin:
        constraints, confidence = _with_margin(study), None
    offered = {
        "constraints": question.at_approval_rate(constraints, certified=confidence is not None),
        "tol": question.tol,
        "objective": study.problem.objective,
        "confidence": confidence,
        "depth": TREE_DEPTH,
        "random_state": study.seed,
    }
    if kind is RejectOptionClassifier:
        # AIF360's searches the centre too.
        offered["threshold"] = "auto"
    return from_estimator(kind(**{k: v for k, v in offered.items() if k in taken}), study)


def _with_margin(study: Study) -> list[Any]:
    """Bounds so far inside that the test rows can confirm a rule nine times in ten."""
    both, test = study.both.rows.total(), study.test.rows.total().sum() * study.test.independence
    part = study.calibration
    luck = np.sqrt(1 + len(study.test.y) / len(part.y))
    errors = -ndtri(study.question.risk) + ndtri(0.9) * luck
    rate = np.clip(np.average(study.base_decisions(part), weights=part.rows.weight), 0.05, 0.95)
    return list(tightened(replace(study.problem, weight=both * test / both.sum()), rate, errors))


def from_estimator(template: Any, study: Study) -> Entry:
    """A Fairlearn-style estimator. One whose `estimator` is None gets the fitted base model."""
    model, params = clone(template), template.get_params(deep=False)
    if params.get("pos_label", True) is None and study.problem.labels.chosen:
        model.set_params(pos_label=study.problem.labels.pos_label)
    wraps_base = "prefit" in params and params.get("estimator", True) is None
    if wraps_base:
        model.set_params(estimator=study.base, prefit=True)
        if isinstance(model, LeafRelabelClassifier) and not hasattr(unwrap(study.base)[1], "tree_"):
            raise CannotDo("It needs the base model to be a single decision tree.")
    part = study.calibration if wraps_base else study.both
    if isinstance(model, SegmentThresholdClassifier) and model.segment_columns is None:
        model.set_params(segment_columns=_readable(study))
    per_row = _taken_by(model.fit, part.per_row)
    if isinstance(model, OptimalTree):
        if model.obj_mode in ("acc", "balance") and getattr(model, "objective", None) is None:
            per_row.pop("weights", None)
        if (
            getattr(model, "confidence", None)
            and part.independence < 1
            and "groups" in part.per_row
        ):
            raise CannotDo("Its guarantee is for independent rows, and groups= repeat.")

    def fit() -> Any:
        return model.fit(features(model, part, study), part.y, **per_row)

    def needs_group(fitted: Any) -> bool:
        if (rule := rule_of(fitted)) is None:
            return bool(_taken_by(fitted.predict, part.people)) or study.reads_group(fitted)
        return bool(rule.needs_group or getattr(getattr(rule, "tree", rule), "reads_groups", ()))

    return Entry(_asked(model), fit, lambda fitted: _acceptance(fitted, study), needs_group)


def rule_of(model: Any) -> Any:
    rule = getattr(model, "rule_", getattr(model, "tree_", None))
    return rule if isinstance(rule, Rule) else None


def _readable(study: Study) -> list[int]:
    """The positions of the columns of X that are neither the groups nor given scores."""
    if "precomputed" in study.question.score_columns:
        raise CannotDo("It needs columns of X beside the scores.")
    X, scores = study.test.X, study.question.score_columns
    if sparse.issparse(X) and X.shape[1] > MAX_TESTS:
        raise CannotDo(f"It takes at most {MAX_TESTS:,} features.")
    table = enumerate(read_table(X))
    return [i for i, c in table if c.name not in scores and i not in study.hidden.positions]


def features(model: Any, part: Part, study: Study) -> Any:
    """X; for an optimal tree, only the columns that it may read."""
    if not isinstance(model, OptimalTree) or getattr(model, "sensitive_columns", None) is not None:
        return part.X
    readable, table = _readable(study), read_table(part.X)
    return Columns(table[i] for i in readable)


def _acceptance(model: Any, study: Study) -> np.ndarray:
    """Exact probabilities where the method gives those of its decisions, or else its decisions."""
    X, labels, people = features(model, study.test, study), study.problem.labels, study.test.people
    if hasattr(model, "rule_"):
        return model.predict_proba(X, **_taken_by(model.predict_proba, people))[:, labels.positive]
    return labels.is_positive(model.predict(X, **_taken_by(model.predict, people))) * 1.0


def _taken_by(method: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    taken = inspect.signature(method).parameters
    return {name: value for name, value in keywords.items() if name in taken}


def _asked(model: Any) -> str:
    if not type(model).__module__.startswith("fair_odt"):
        params = model.get_params(deep=False)
        given = [f"{name}={params[name]!r}" for name in ("constraints", "tol") if name in params]
        return ", ".join(given) or "its own settings"
    if getattr(model, "theta", None) is not None:
        return f"theta={model.theta}, with no bound"
    if getattr(model, "constraints", None) is None:
        return f"no bound; depth {model.depth}"
    asked = " and ".join(map(str, resolve(model.constraints, model.tol)))
    if model.confidence:
        asked += f" in the population, with confidence {model.confidence}"
    if getattr(model, "threshold", None) == "auto":
        asked += "; searches the centre too"
    if isinstance(model, OptimalTree):
        asked += f"; trains its own tree of depth {model.depth}"
    return asked + f"; maximises {model.objective}" * (
        model.objective not in (None, "accuracy_score")
    )

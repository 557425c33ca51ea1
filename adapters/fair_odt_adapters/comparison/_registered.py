"""Registered methods, and estimators that a user adds, as entries of a comparison."""

import inspect
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from fair_odt_plugins.inputs import Columns, unwrap
from fair_odt_plugins.problem import resolve
from fair_odt_plugins.trees import OptimalTree
from fair_odt_plugins.trees.features import read_table
from fair_odt_plugins.trees.search import MAX_TESTS

from ..fairlearn import LeafRelabelClassifier, RejectOptionClassifier
from ._study import CannotDo, Entry, Part, Study

TREE_DEPTH = 3


def from_class(kind: type, study: Study) -> Entry:
    """A Fairlearn-style class, given those of the study's settings that it takes."""
    offered = {"constraints": study.constraints, "tol": study.tol, "depth": TREE_DEPTH}
    offered["random_state"] = study.seed
    if kind is RejectOptionClassifier:
        # AIF360's searches the centre too.
        offered["threshold"] = "auto"
    taken = inspect.signature(kind).parameters
    return from_estimator(kind(**{k: v for k, v in offered.items() if k in taken}), study)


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

    def fit() -> Any:
        return model.fit(features(model, part), part.y, **_groups_for(model.fit, part))

    return Entry(_asked(model, study), fit, lambda fitted: acceptance(fitted, study))


def features(model: Any, part: Part) -> Any:
    """X; for an optimal tree, without the columns that are named as the groups are."""
    if not isinstance(model, OptimalTree):
        return part.X
    if sparse.issparse(part.X) and part.X.shape[1] > MAX_TESTS:
        raise CannotDo(f"It takes at most {MAX_TESTS:,} features.")
    hidden = set(part.groups) if getattr(model, "sensitive_columns", None) is None else set()
    return Columns(column for column in read_table(part.X) if column.name not in hidden)


def acceptance(model: Any, study: Study) -> np.ndarray:
    """Exact probabilities where the method gives those of its decisions, or else its decisions."""
    X, labels = features(model, study.test), study.problem.labels
    if hasattr(model, "rule_"):
        return model.predict_proba(X, sensitive_features=study.test.groups)[:, labels.positive]
    return labels.is_positive(model.predict(X, **_groups_for(model.predict, study.test))) * 1.0


def _groups_for(method: Any, part: Part) -> dict[str, Any]:
    taken = inspect.signature(method).parameters
    return {"sensitive_features": part.groups} if "sensitive_features" in taken else {}


def _asked(model: Any, study: Study) -> str:
    if not type(model).__module__.startswith("fair_odt"):
        params = model.get_params(deep=False)
        given = [f"{name}={params[name]!r}" for name in ("constraints", "tol") if name in params]
        return ", ".join(given) or "its own settings"
    if getattr(model, "theta", None) is not None:
        return f"theta={model.theta}, with no bound"
    if getattr(model, "constraints", None) is None:
        return f"no bound; depth {model.depth}"
    asked = " and ".join(map(str, resolve(model.constraints, model.tol)))
    if confidence := getattr(model, "confidence", None):
        asked += f" in the population, with confidence {confidence}"
    if getattr(model, "threshold", None) == "auto":
        asked += "; searches the centre too"
    if isinstance(model, OptimalTree):
        return f"{asked}; trains its own tree of depth {model.depth}"
    return asked if model.objective == "accuracy_score" else f"{asked}; maximises {model.objective}"

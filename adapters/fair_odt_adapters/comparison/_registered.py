"""Registered methods, and estimators that a user adds, as entries of a comparison."""

import inspect
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fair_odt_plugins import Capacity, MethodInfo, Rule
from fair_odt_plugins.evidence import tightened
from fair_odt_plugins.inputs import Columns, as_list, is_table, taken_by, unfitted_copy, unwrap
from fair_odt_plugins.problem import Constraint, Constraints, resolve, share
from fair_odt_plugins.support import Estimator, MatrixLike
from fair_odt_plugins.trees import read_table
from fair_odt_plugins.trees.search import MAX_TESTS

from ._fairlearn_peers import ReductionClassifier, is_reduction
from ._parts import Part
from ._study import CERTIFIED_RATE_ROOM, RATE_ROOM, CannotDo, Entry, Study

# A method on fine-grained scores can keep the approval rate this closely, given so many rows in it.
_LEAST_RATE_ROOM = 0.002
_ROWS_IN_THE_ROOM = 5

# How often the test rows should confirm a rule that is fitted with a margin.
_POWER = 0.9


def info_of(model: Estimator) -> MethodInfo:
    return getattr(model, "method_info", MethodInfo())


def from_class(kind: type, study: Study, *, risk: float | None = None) -> Entry:
    """A Fairlearn-style class. With a `risk`, it aims to be confirmed at that risk."""
    info = info_of(kind)
    terms = _terms(study) | dict(info.review_settings)
    if risk is not None:
        terms |= {"constraints": _with_margin(study, risk), "confidence": None}
    model = kind(**taken_by(kind, terms))
    entry = _entry(model, study, is_ours=True)
    if risk is None:
        return entry
    return entry._replace(fit=lambda seconds: _recording_requirement(entry.fit(seconds), study))


def _recording_requirement(model: Estimator, study: Study) -> Estimator:
    """A saved rule is monitored by the bound that it records, so that must not be the tight one."""
    for name in ("rule_", "tree_"):
        rule = vars(model).get(name)
        if isinstance(rule, Rule) and rule.fairness is not None:
            problem = rule.problem.under(study.problem.constraints)
            setattr(model, name, rule.with_fairness(rule.fairness._replace(problem=problem)))
    return model


def from_estimator(template: Estimator, study: Study) -> Entry:
    """A user's estimator. One that declares itself a method inherits the terms it does not set."""
    if is_reduction(template):
        if "sample_weight" in study.both.per_row:
            raise CannotDo("It does not take sample_weight.")
        return Entry(
            "its own settings",
            lambda _: ReductionClassifier.trained(
                clone(template), study.both, study.problem.labels
            ),
        )
    model = unfitted_copy(template)
    step = _innermost(model)[1]
    is_ours = hasattr(step, "method_info")
    if is_ours:
        step.set_params(**_inherited(step, study))
    return _entry(model, study, is_ours=is_ours)


def _terms(study: Study) -> dict[str, object]:
    question = study.question
    problem = study.problem
    terms: dict[str, object] = {
        "constraints": question.constraints,
        "tol": question.tol or 0.0,
        "objective": problem.objective,
        "confidence": question.confidence,
        "random_state": study.seed,
    }
    if problem.blocks.groups.has_missing:
        terms["missing_groups"] = "ignore"
    return terms


def _inherited(step: Estimator, study: Study) -> dict[str, object]:
    """The review's terms, for the parameters that are still at their defaults."""
    parameters = inspect.signature(type(step)).parameters
    terms = {
        name: value
        for name, value in taken_by(type(step), _terms(study)).items()
        if _is_same(getattr(step, name), parameters[name].default)
    }
    has_names = any(isinstance(each, str) for each in as_list(study.question.constraints))
    if "tol" not in terms and not has_names and step.constraints is not None:
        # Its own tol would have no effect on the review's constraint objects.
        terms.pop("constraints", None)
    is_plain_accuracy = study.problem.objective == "accuracy_score" and study.problem.costs is None
    if is_plain_accuracy or getattr(step, "obj_mode", "acc") != "acc":
        terms.pop("objective", None)
    return terms


def _is_same(value: object, default: object) -> bool:
    return type(value) is type(default) and value == default


def _with_margin(study: Study, risk: float) -> list[Constraint]:
    """Bounds so far inside that the test rows can confirm a rule most of the time."""
    problem = study.problem.on(study.both.rows)
    assert problem.squares is not None
    independent = share(problem.weight**2, problem.squares)
    # With weights that differ by label, a rate over both labels is worth fewer rows than the two.
    whole = share(problem.weight.sum(axis=1) ** 2, problem.squares.sum(axis=1))
    independent *= np.minimum(1, share(whole, independent.sum(axis=1)))[:, None]
    expected = independent * len(study.test.y) / len(study.both.y)
    # The figure on the test rows differs from the fitted one by the noise of both sets.
    noise = np.sqrt(1 + len(study.test.y) / len(study.calibration.y))
    n_errors = -ndtri(risk) + ndtri(_POWER) * noise
    rate = float(np.clip(study.todays_rate, 0.05, 0.95))
    return tightened(replace(problem, weight=expected), rate, n_errors)


def with_approval_rate(
    constraints: Constraints, study: Study, room: float = RATE_ROOM
) -> Constraints:
    """With the held approval rate as one more constraint."""
    if study.held_rate is None:
        return constraints
    at_least, at_most = np.clip(study.held_rate + np.array([-room, room]), 0, 1).round(6).tolist()
    return [*as_list(constraints), Capacity(at_most, at_least)]


def _rate_room(step: Estimator, study: Study, corrects_scores: bool) -> float:
    """An optimiser spends any room on its objective, so each gets only what it needs."""
    if getattr(step, "confidence", None) is not None:
        return CERTIFIED_RATE_ROOM
    if not corrects_scores:
        return RATE_ROOM
    merit = study.calibration_merit
    largest_tie = np.unique(merit, return_counts=True)[1].max()
    needed = max(largest_tie, _ROWS_IN_THE_ROOM) / len(merit)
    return float(np.clip(needed, _LEAST_RATE_ROOM, RATE_ROOM))


def _innermost(model: Estimator) -> tuple[str, Estimator]:
    """The estimator inside Pipelines and searches, and the prefix that its keywords need."""
    if isinstance(model, Pipeline):
        prefix, step = _innermost(model[-1])
        routes = get_config()["enable_metadata_routing"]
        return ("" if routes else f"{model.steps[-1][0]}__{prefix}"), step
    return _innermost(model.estimator) if _is_search(model) else ("", model)


def _is_search(model: Estimator) -> bool:
    return hasattr(model, "refit") and hasattr(model, "cv") and hasattr(model, "estimator")


def _entry(model: Estimator, study: Study, *, is_ours: bool) -> Entry:
    step = _innermost(model)[1]
    info = info_of(_innermost(model)[1])
    params = step.get_params(deep=False)
    if params.get("pos_label", True) is None and study.problem.labels.chosen:
        step.set_params(pos_label=study.problem.labels.pos_label)
    wraps_present = "prefit" in params and params.get("estimator", True) is None
    if wraps_present:
        _give_present_model(step, study)
    if is_ours and "constraints" in params and study.held_rate is not None:
        corrects_scores = wraps_present and not info.needs_tree
        if not any(getattr(each, "share_accepted", None) for each in as_list(step.constraints)):
            room = _rate_room(step, study, corrects_scores)
            step.set_params(constraints=with_approval_rate(step.constraints, study, room))
    part = study.calibration if wraps_present else study.both
    X = part.X
    if info.reads_columns and step is model:
        X = _keep_from_scores(step, study, part)
    keywords = _fit_keywords(model, part)
    has_limit = is_ours and "time_limit" in params

    def fit(seconds: float) -> Estimator:
        if has_limit:
            step.set_params(time_limit=min(params["time_limit"], seconds))
        model.fit(X, part.y, **keywords)
        if has_limit and step is model:
            # A later refit of the model that is handed over owes nothing to the review's clock.
            step.set_params(time_limit=params["time_limit"])
        return model

    keeps_time = has_limit and step is model
    return Entry(_asked(step) if is_ours else "its own settings", fit, keeps_time)


def _give_present_model(step: Estimator, study: Study) -> None:
    present = study.present
    if present.scorer is None:
        raise CannotDo("It needs the present model's scores, and that one decides by group.")
    if info_of(step).needs_tree and not hasattr(unwrap(present.model)[1], "tree_"):
        raise CannotDo("It needs the base model to be a single decision tree.")
    if study.problem.blocks.groups.has_missing and not hasattr(step, "missing_groups"):
        raise CannotDo("It needs every row's group.")
    step.set_params(estimator=present.model, prefit=True)
    if present.lower_is_better:
        if not hasattr(step, "lower_is_better"):
            raise CannotDo("It takes no scores of which lower ones are better.")
        step.set_params(lower_is_better=True)


def _keep_from_scores(step: Estimator, study: Study, part: Part) -> MatrixLike:
    """Keeps its tests from the given scores. Returns its X."""
    score_columns = study.question.score_columns
    X = part.X
    if "precomputed" in score_columns:
        raise CannotDo("It needs columns of X beside the scores.")
    if isinstance(X, sparse.sparray | sparse.spmatrix) and X.shape[1] > MAX_TESTS:
        raise CannotDo(f"It takes at most {MAX_TESTS:,} features.")
    if not is_table(X):
        if sparse.issparse(X) or pd.api.types.is_list_like(X[0]):
            return X
        raise CannotDo("It needs X to be a table.")
    table = read_table(X)
    barred = {i for i, column in enumerate(table) if column.name in score_columns}
    if not barred:
        return X
    if parameter := info_of(step).columns_parameter:
        barred.update(study.group_columns.hidden.positions)
        if getattr(step, parameter) is None:
            step.set_params(**{parameter: [i for i in range(len(table)) if i not in barred]})
        return X
    # No test can use a constant, and the fitted tree still takes the user's own X.
    constant = np.full(len(part.y), 0.5)
    return Columns(c._replace(values=constant) if i in barred else c for i, c in enumerate(table))


def _fit_keywords(model: Estimator, part: Part) -> dict[str, object]:
    prefix, step = _innermost(model)
    keywords = taken_by(step.fit, part.per_row)
    parameters = inspect.signature(step.fit).parameters.values()
    if "sample_weight" in part.per_row and "sample_weight" not in keywords:
        if not any(each.kind is each.VAR_KEYWORD for each in parameters):
            raise CannotDo("It does not take sample_weight.")
        keywords["sample_weight"] = part.per_row["sample_weight"]
    counts_errors_alike = getattr(step, "obj_mode", None) in ("acc", "balance")
    if counts_errors_alike and getattr(step, "objective", None) is None:
        keywords.pop("weights", None)
    if getattr(step, "confidence", None) and part.has_repeated_people:
        raise CannotDo("Its guarantee is for independent rows, and groups= repeat.")
    keywords = {prefix + name: value for name, value in keywords.items()}
    if _is_search(model) and hasattr(model.cv, "split") and "groups" in part.per_row:
        keywords["groups"] = part.per_row["groups"]
    return keywords


def _asked(step: Estimator) -> str:
    params = step.get_params(deep=False)
    if "constraints" not in params:
        return "its own settings"
    if params.get("theta") is not None:
        return f"theta={params['theta']}, with no bound"
    asked = " and ".join(map(str, resolve(params["constraints"], params.get("tol"))))
    if params.get("confidence"):
        asked += f" in the population, with confidence {params['confidence']}"
    for name in info_of(step).review_settings:
        asked += f"; {name}={params[name]!r}"
    if params.get("objective") not in (None, "accuracy_score"):
        asked += f"; maximises {params['objective']}"
    return asked

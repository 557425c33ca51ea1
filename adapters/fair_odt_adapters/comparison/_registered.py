"""Registered methods, and estimators that a user adds, as entries of a comparison."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.pipeline import Pipeline

from fair_odt_plugins import Capacity, MethodInfo, Rule
from fair_odt_plugins.columns import read_table
from fair_odt_plugins.inputs import (
    Columns,
    as_list,
    final_step,
    is_table,
    taken_by,
    unfitted_copy,
    unwrap,
)
from fair_odt_plugins.problem import Constraints, Provenance, resolve
from fair_odt_plugins.support import Estimator, MatrixLike
from fair_odt_plugins.trees.search import MAX_TESTS

from ._fairlearn_peers import is_reduction, reduction
from ._given_models import GivenModel
from ._parts import Part
from ._paths import Path
from ._runs import Candidate, Fitter, Search
from ._study import CERTIFIED_RATE_TOLERANCE, NEEDS_GROUPS, RATE_TOLERANCE, CannotDo, Entry, Study

# A method on fine-grained scores can keep the approval rate this closely, given so many rows in it.
_LEAST_RATE_TOLERANCE = 0.002
_ROWS_IN_THE_WINDOW = 5


def info_of(model: Estimator) -> MethodInfo:
    return getattr(model, "method_info", MethodInfo())


def from_class(kind: type, study: Study, *, certified: bool = True) -> Entry | Search:
    """A Fairlearn-style class. Unless it is `certified`, it is not given the `confidence`."""
    terms = _terms(study) | dict(info_of(kind).review_settings)
    if not certified:
        terms["confidence"] = None
    return _Setup(kind(**taken_by(kind, terms)), study, is_ours=True, inherits_bounds=True).entry()


def from_estimator(template: Estimator, study: Study) -> Entry | Search:
    """A user's estimator. One that declares itself a method inherits the terms it does not set."""
    if is_reduction(template):
        return reduction(GivenModel(unfitted_copy(template), False), study)
    model = unfitted_copy(template)
    step = _innermost(model)[1]
    is_ours = hasattr(step, "method_info")
    inherited = _inherited(step, study) if is_ours else {}
    if inherited:
        step.set_params(**inherited)
    inherits_bounds = inherited.keys() >= {"constraints", "tol"}
    return _Setup(model, study, is_ours=is_ours, inherits_bounds=inherits_bounds).entry()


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
    if problem.unknown.are_allowed:
        terms["missing_groups"] = problem.unknown.missing_groups
    if problem.without_outcome is not None:
        terms["missing_labels"] = "ignore"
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


def with_approval_rate(
    constraints: Constraints, study: Study, tolerance: float = RATE_TOLERANCE
) -> Constraints:
    """With the held approval rate as one more constraint."""
    if study.held_rate is None:
        return constraints
    at_least, at_most = (
        np.clip(study.held_rate + np.array([-tolerance, tolerance]), 0, 1).round(6).tolist()
    )
    return [*as_list(constraints), Capacity(at_most, at_least)]


def _innermost(model: Estimator) -> tuple[str, Estimator]:
    """The estimator inside Pipelines and searches, and the prefix that its keywords need."""
    if isinstance(model, Pipeline):
        prefix, step = _innermost(model[-1])
        routes = get_config()["enable_metadata_routing"]
        return ("" if routes else f"{model.steps[-1][0]}__{prefix}"), step
    return _innermost(model.estimator) if _is_search(model) else ("", model)


def _is_search(model: Estimator) -> bool:
    return hasattr(model, "refit") and hasattr(model, "cv") and hasattr(model, "estimator")


class _Setup:
    """An unfitted `model`, with the rows and the present model that it is to be given.

    One that `inherits_bounds` was given the review's own constraints.
    """

    def __init__(
        self, model: Estimator, study: Study, *, is_ours: bool, inherits_bounds: bool
    ) -> None:
        self.model = model
        self.study = study
        self.is_ours = is_ours
        self.inherits_bounds = inherits_bounds
        step = _innermost(model)[1]
        self.is_bare = step is model
        self.params = step.get_params(deep=False)
        if self.params.get("pos_label", True) is None and study.problem.labels.chosen:
            step.set_params(pos_label=study.problem.labels.pos_label)
        self.wraps_present = "prefit" in self.params and self.params.get("estimator", True) is None
        if self.wraps_present:
            _give_present_model(step, study)
        self.part = study.calibration if self.wraps_present else study.both
        if self.params.get("missing_labels") != "ignore":
            self.part = self.part.with_outcomes
        self.X = self.part.X
        if info_of(step).reads_columns and self.is_bare:
            self.X = _keep_from_scores(step, study, self.part)
        self.keywords = _fit_keywords(model, self.part)

    def entry(self) -> Entry | Search:
        """A path of rules, unless the method has a bound or a guarantee of its own to keep."""
        is_fixed = any(self.params.get(name) is not None for name in ("confidence", "theta"))
        is_free = self.inherits_bounds and "constraints" in self.params and not is_fixed
        if not (is_free and self.is_bare):
            return self._entry_of(self.model, self._fit)
        fit = self._fit_prepared if hasattr(self.model, "fit_prepared") else self._fit

        def entry_for(constraints: Constraints) -> Entry:
            return self._entry_of(copy.copy(self.model).set_params(constraints=constraints), fit)

        def walk(fitter: Fitter) -> list[Candidate]:
            return Path(self.study, entry_for, self.wraps_present, fitter).rules()

        asked = entry_for(self.model.constraints).asked
        return Search(asked, walk, self.params.get("time_limit", np.inf))

    def _fit(self, model: Estimator) -> None:
        model.fit(self.X, self.part.y, **self.keywords)

    def _fit_prepared(self, model: Estimator) -> None:
        model.fit_prepared(self._prepared)

    @cached_property
    def _prepared(self) -> object:
        return self.model.prepare(self.X, self.part.y, **self.keywords)

    def _entry_of(self, model: Estimator, fit_model: Callable[[Estimator], None]) -> Entry:
        step = _innermost(model)[1]
        if self.is_ours and "constraints" in self.params:
            self._hold_rate(step)
        asked = _asked(step) if self.is_ours else "its own settings"
        has_limit = self.is_ours and "time_limit" in self.params

        def fit(seconds: float) -> Estimator:
            if has_limit:
                step.set_params(time_limit=min(self.params["time_limit"], seconds))
            fit_model(model)
            if has_limit and self.is_bare:
                # A later refit of the model that is handed over owes nothing to the review's clock.
                step.set_params(time_limit=self.params["time_limit"])
            self._record_review(final_step(model)[1], asked)
            return model

        return Entry(asked, fit, keeps_time=has_limit and self.is_bare)

    def _hold_rate(self, step: Estimator) -> None:
        if self.study.held_rate is None:
            return
        if not any(getattr(each, "share_accepted", None) for each in as_list(step.constraints)):
            constraints = with_approval_rate(step.constraints, self.study, self._rate_tolerance)
            step.set_params(constraints=constraints)

    @cached_property
    def _rate_tolerance(self) -> float:
        """An optimiser spends any tolerance on its objective, so each gets only what it needs."""
        if self.params.get("confidence") is not None:
            return CERTIFIED_RATE_TOLERANCE
        if not self.wraps_present or info_of(_innermost(self.model)[1]).needs_tree:
            return RATE_TOLERANCE
        oriented = self.study.calibration_scores
        largest_tie = np.unique(oriented, return_counts=True)[1].max()
        needed = max(largest_tie, _ROWS_IN_THE_WINDOW) / len(oriented)
        return float(np.clip(needed, _LEAST_RATE_TOLERANCE, RATE_TOLERANCE))

    def _record_review(self, fitted: Estimator, asked: str) -> None:
        """A saved rule is monitored by the bounds that it records, so those are the requirement."""
        question = self.study.question
        requirement = question.problem.constraints
        if window := self.study.approval_range_on(self.study.on_test):
            at_least, at_most = np.round(window, 4).tolist()
            requirement += (Capacity(at_most, at_least),)
        for name in ("rule_", "tree_"):
            rule = vars(fitted).get(name)
            if not isinstance(rule, Rule) or rule.fairness is None:
                continue
            provenance = Provenance(", ".join(question.fingerprints), asked)
            problem = replace(rule.problem, review=provenance, unknown=question.problem.unknown)
            # A certificate is true only of the bounds that it was made for.
            can_record = self.inherits_bounds or problem.certificate is None
            if can_record and problem.blocks.pairs == question.problem.blocks.pairs:
                problem = problem.under(requirement)
            setattr(fitted, name, rule.with_fairness(rule.fairness._replace(problem=problem)))


def _give_present_model(step: Estimator, study: Study) -> None:
    present = study.present
    if present.scorer is None:
        raise CannotDo("It needs the present model's scores, and that one decides by group.")
    if info_of(step).needs_tree and not hasattr(unwrap(present.model)[1], "tree_"):
        raise CannotDo("It needs the base model to be a single decision tree.")
    blocks = study.problem.blocks
    if (blocks.groups.has_missing or blocks.overlap) and not hasattr(step, "missing_groups"):
        raise CannotDo(NEEDS_GROUPS)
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
        if name != "time_limit":
            asked += f"; {name}={params[name]!r}"
    if params.get("objective") not in (None, "accuracy_score"):
        asked += f"; maximises {params['objective']}"
    return asked

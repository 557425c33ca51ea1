"""What the post-processors share as scikit-learn classifiers."""

import copy
import time
from abc import ABCMeta, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.validation import check_is_fitted

from fair_odt_plugins.evidence import (
    FixedSequenceTest,
    Splitting,
    check_direction,
    check_guarantee,
    train_on_part,
    warn_of_weak_rule,
)
from fair_odt_plugins.inputs import (
    NOTHING_HIDDEN,
    ColumnOrder,
    GroupShares,
    Hidden,
    Precomputed,
    Scorer,
    Trainer,
    as_list,
    check_aligned,
    check_flag,
    check_rows,
    check_unchanged,
    class_array,
    groups_from,
    positive_column,
    read_weights,
    unfitted_copy,
    unwrap,
)
from fair_odt_plugins.problem import (
    Constraint,
    Constraints,
    Need,
    Objective,
    Problem,
    Rows,
    ask_again,
    check_supported,
    fit_at_best_level,
    needs_groups,
    pose,
    resolve,
    searched_parity,
)
from fair_odt_plugins.rules import Cases, Rule, ScoreScale
from fair_odt_plugins.support import listing

_ROUTED = {"sensitive_features": True, "control_features": True}

# The parameters that may change after `prepare`, because only the search for the rule reads them.
_RULE_PARAMETERS = frozenset(
    {
        "constraints",
        "tol",
        "time_limit",
        "theta",
        "threshold",
        "raised_groups",
        "lowered_groups",
        "flip",
        "draw_key",
        "random_state",
        "grid_size",
        "method",
        "max_segments",
    }
)


@dataclass(frozen=True)
class PreparedFit:
    """All of a post-processor's fit that does not depend on its bounds.

    `counts` is what the method optimises over, and `state` what else the fitted estimator keeps.
    The `spare` rows are those that only trained the model. A `trial` certifies rules on `cases`.
    `parameters` are those that the estimator had in `prepare`, and `scale` describes the scores.
    """

    problem: Problem
    rows: Rows
    scorer: Any
    counts: Any = None
    state: Mapping[str, Any] = field(default_factory=dict)
    spare: Rows | None = None
    trial: FixedSequenceTest | None = None
    cases: Cases = field(default_factory=Cases)
    parameters: Mapping[str, object] | None = None
    scale: ScoreScale | None = None


class PostProcessor(ClassifierMixin, MetaEstimatorMixin, BaseEstimator, metaclass=ABCMeta):
    """A wrapped model, and a fair `rule_` on top of it."""

    # Groups are always wanted, so users need not request them one method at a time.
    __metadata_request__fit: ClassVar = _ROUTED | {"groups": True, "weights": True}
    __metadata_request__predict: ClassVar = _ROUTED
    __metadata_request__predict_proba: ClassVar = _ROUTED
    __metadata_request__score: ClassVar = _ROUTED

    probabilities_are_decisions = True
    _is_blind = False
    _is_exact = True
    _supports = frozenset(Need)

    estimator: Any
    constraints: Constraints
    tol: float | None
    objective: Objective
    confidence: float | None
    prefit: bool
    cv: Any
    pos_label: Any
    sensitive_columns: Any
    _origin: np.ndarray | None
    _n_given: int
    _column_order: ColumnOrder

    @abstractmethod
    def _count(self, cases: Cases, fit: PreparedFit) -> PreparedFit:
        """`fit` with its `counts`, and its `cases` as the rule takes them."""

    @abstractmethod
    def _fit_rule(self, problem: Problem, prepared: PreparedFit, seconds: float) -> Any:
        """The best rule for the problem."""

    def _check_parameters(self) -> None:
        check_flag("prefit", self.prefit)
        check_flag("lower_is_better", getattr(self, "lower_is_better", False))
        if self.estimator is None:
            raise ValueError("estimator is required.")
        if isinstance(self.estimator, str) and self.estimator != "precomputed":
            raise ValueError(f'estimator must be a model or "precomputed"; got {self.estimator!r}.')

    def _is_prefit(self) -> bool:
        return not isinstance(self.estimator, str) and (
            bool(self.prefit) or isinstance(self.estimator, FrozenEstimator)
        )

    def _merit(self, X: Any, fit: PreparedFit) -> tuple[np.ndarray, ScoreScale]:
        """The model's scores, negated if lower ones are better, and their scale.

        A rule is fitted on these, and `fit_prepared` turns it back to the user's own scores.
        """
        scores = fit.scorer(X)
        check_aligned(scores=scores, y=fit.rows.spread(fit.rows.positive))
        lower_is_better = bool(getattr(self, "lower_is_better", False))
        merit = -scores if lower_is_better else scores
        self.check_direction(merit, fit.problem, fit.rows)
        return merit, ScoreScale.of(fit.rows.kept(scores), fit.rows.weight, lower_is_better)

    def check_direction(self, merit: np.ndarray, problem: Problem, rows: Rows) -> None:
        """Refuse scores that run the wrong way, unless the rule may accept low ones."""
        if getattr(self, "flip", False):
            return
        remedy = (
            "If they measure risk, set lower_is_better=True, or give the probability of the "
            "favourable label. Else check pos_label."
        )
        if getattr(self, "lower_is_better", False):
            remedy = "Higher scores seem to be better, so leave lower_is_better False."
        check_direction(merit, problem, rows, "The scores", remedy)

    def _has_own_proof(self, problem: Problem) -> bool:
        """Whether `_fit_rule` sees to `confidence` by itself."""
        return False

    def _needs_pos_label(self) -> bool:
        return False

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        control_features: Any = None,
        weights: Any = None,
        groups: Any = None,
        **params: Any,
    ) -> Self:
        """Fit the model, unless it is prefit, and then the rule.

        Parameters
        ----------
        X : any
            The model's input, or the scores if ``estimator="precomputed"``.
        y : array-like of shape (n,)
            Any two labels.
        sensitive_features : array-like of shape (n,) or (n, columns), optional
            The groups. Required unless `sensitive_columns` is set.
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.
        control_features : array-like of shape (n,) or (n, columns), optional
            Strata, in each of which the constraints must hold.
        weights : array-like of shape (n,), optional
            The cost of getting each row wrong, such as a loan's size. It counts in the rule's
            objective, and neither in the rates nor in training the model.
        groups : array-like of shape (n,), optional
            scikit-learn's: rows with one value, such as a person's, stay on one side of a split.
        **params
            Passed to the model's ``fit``; by their requests, if metadata routing is on.
        """
        params |= {"sensitive_features": sensitive_features, "control_features": control_features}
        return self.fit_prepared(
            self.prepare(
                X, y, sample_weight=sample_weight, weights=weights, groups=groups, **params
            )
        )

    def prepare(
        self,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        control_features: Any = None,
        weights: Any = None,
        groups: Any = None,
        **params: Any,
    ) -> PreparedFit:
        """The slow part of `fit`, which `fit_prepared` can then finish for any `tol`."""
        self._check_parameters()
        per_row = {"sample_weight": sample_weight, "control_features": control_features}
        per_row["weights"] = weights
        check_aligned(X=X, y=y, sensitive_features=sensitive_features, groups=groups, **per_row)
        if self._is_blind or not self._is_prefit():
            check_rows(X, y)
        # AIF360's PostProcessingMeta names the classes of X's columns, and has groups in the index.
        precomputed = isinstance(self.estimator, str)
        classes = params.pop("labels", None)
        if classes is not None and not precomputed:
            raise ValueError('Inside PostProcessingMeta, set estimator="precomputed".')
        columns = self.sensitive_columns
        if classes is not None and columns is None and sensitive_features is None:
            columns = [
                name for name in getattr(getattr(X, "index", ()), "names", ()) if name
            ] or None
        constraints = resolve(self.constraints, self.tol)
        members = groups_from(X, sensitive_features, columns, needs_groups(constraints))
        if isinstance(members, GroupShares) and not self._is_blind:
            raise ValueError(
                f"{type(self).__name__} decides by each person's own group, so it cannot take "
                "GroupShares. Use SegmentThresholdClassifier, leaf relabelling or a tree."
            )
        problem, rows = pose(
            y,
            sensitive_features=members,
            constraints=constraints,
            objective=self.objective,
            pos_label=self.pos_label,
            groups=groups,
            missing_groups=getattr(self, "missing_groups", "error"),
            needs_pos_label=self._needs_pos_label() or (precomputed and classes is None),
            **per_row,
        )
        # What cannot be fitted is refused before any model is trained.
        check_supported(type(self).__name__, constraints, self._supports)
        searched_parity(problem)
        labels, method = problem.labels, getattr(self, "predict_method", "auto")
        trial, own_proof = None, self._has_own_proof(problem)
        if self.confidence is not None:
            check_guarantee(problem, rows, self.confidence)
            if not own_proof:
                one_in = 2 if precomputed or self._is_prefit() else 3
                trial, problem, rows = FixedSequenceTest.set_aside(
                    problem, rows, self.confidence, one_in
                )
        scorer: Any
        spare = None
        if not precomputed and not self._is_prefit():
            params, split_params = self._route(params, weights)
            trainer = Trainer(
                self.estimator,
                X,
                y,
                labels,
                sample_weight=sample_weight,
                groups=groups,
                params=params,
                method=method,
                hidden=Hidden.find(X, columns, members) if self._is_blind else NOTHING_HIDDEN,
            )
            splitting = Splitting(
                self.cv, groups, split_params, self.confidence is not None and own_proof
            )
            scorer, problem, rows, spare = train_on_part(trainer, problem, rows, splitting)
        elif params:
            raise TypeError(f"fit got {listing(params)}, but it trains no model to pass that to.")
        elif precomputed:
            column = None if classes is None else positive_column(classes, labels)
            scorer = Precomputed(tuple(as_list(columns)), column)
        else:
            scorer = Scorer.of(self.estimator, method, labels)
        named = rows if trial is None else trial.rows
        state = {"_group_columns": columns, "_origin": named.origin, "_n_given": rows.n_given}
        state["_column_order"] = ColumnOrder.of(X)
        prepared = PreparedFit(
            problem,
            rows,
            scorer,
            state=state,
            spare=spare,
            trial=trial,
            parameters=self.get_params(),
        )
        return self._count(Cases(X, None, members, control_features), prepared)

    def fit_prepared(self, prepared: PreparedFit) -> Self:
        """Fit the rule on the result of `prepare`.

        The bounds, and other parameters of the rule alone, may have changed since. A change to
        one that `prepare` used, such as `confidence` or `objective`, is an error.
        """
        problem = ask_again(
            prepared.problem, self.constraints, self.tol, needs_pos_label=self._needs_pos_label()
        )
        check_supported(type(self).__name__, problem.constraints, self._supports)
        self._check_prepared(prepared, problem)
        rows = prepared.rows
        deadline = time.monotonic() + getattr(self, "time_limit", np.inf)

        def fit(constraints: Sequence[Constraint], time_share: float) -> Rule:
            seconds = max(0, deadline - time.monotonic()) * time_share
            rule = fit_at_best_level(
                problem.under(constraints),
                lambda linear, limit: self._fit_rule(linear, prepared, limit),
                seconds,
                is_exact=self._is_exact,
            )
            # A certificate is about the population, and not about the fitted rows.
            if rule.confidence is None:
                rule.problem.verify(rule.accepted)
            return rule

        def acceptance(rule: Rule) -> np.ndarray:
            return rule.chances(prepared.cases)[:, problem.labels.positive]

        if prepared.trial is None:
            rule = fit(problem.constraints, 1)
        else:
            rule, fairness = prepared.trial.certify(problem.constraints, fit, acceptance)
            rule, rows = rule.with_fairness(fairness), prepared.trial.rows
        if prepared.scale is not None:
            rule = rule.mirrored() if prepared.scale.lower_is_better else rule
            rule = rule.with_scale(prepared.scale)
        warn_of_weak_rule(rule.problem, rows, rule.accepted)
        self.rule_: Any = rule
        self.estimator_, self._scorer = prepared.scorer.model, prepared.scorer
        self.__dict__.update(prepared.state)
        # A plain attribute, because SHAP sets it.
        self.__dict__.pop("feature_names_in_", None)
        if (names := getattr(self.estimator_, "feature_names_in_", None)) is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _check_prepared(self, prepared: PreparedFit, problem: Problem) -> None:
        """Refuse changes since `prepare` that its result cannot serve."""
        if prepared.parameters is None:
            return
        check_unchanged(prepared.parameters, self.get_params(), _RULE_PARAMETERS)
        self._check_parameters()
        needs_trial = self.confidence is not None and not self._has_own_proof(problem)
        if needs_trial and prepared.trial is None:
            raise ValueError(
                "constraints or flip changed after prepare, and confidence now needs rows that "
                "are set aside. Call prepare again, or fit."
            )

    def _route(self, params: dict[str, Any], weights: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """The parameters of the model's `fit`, and of the splitter."""
        if not get_config()["enable_metadata_routing"]:
            return params, {}
        # The costs are the rule's, and the model's too only if it asks for them.
        routing = get_routing_for_object(self.estimator)
        if weights is not None and routing.consumes("fit", ["weights"]):
            params = params | {"weights": weights}
        routed = process_routing(self, "fit", **params)
        return dict(routed.estimator.fit), dict(routed.splitter.split)

    def get_metadata_routing(self) -> MetadataRouter:
        """Its own requests, and those of the model's `fit` and of the splitter."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        model = None if self._is_prefit() else self.estimator
        return (
            MetadataRouter(owner=type(self).__name__)
            .add_self_request(self)
            .add(estimator=model, method_mapping=mapping)
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        )

    def model_scores(self, X: Any) -> np.ndarray:
        """The model's score for each row, as `rule_` takes it."""
        check_is_fitted(self)
        self._column_order.check(X, "X")
        return self._scorer(X)

    @property
    def rule_rows_(self) -> np.ndarray:
        """The positions of the rows given to `fit` that `rule_`'s figures are from."""
        return np.arange(self._n_given) if self._origin is None else np.unique(self._origin)

    @property
    def classes_(self) -> np.ndarray:
        return class_array(self.rule_.problem.labels.classes)

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sensitive_features: Any = None,
        control_features: Any = None,
    ) -> float:
        """The accuracy of the decisions; for a randomized rule, its exact expectation."""
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        probabilities = self.predict_proba(
            X, sensitive_features=sensitive_features, control_features=control_features
        )
        labels = self.rule_.problem.labels
        acceptance = probabilities[:, labels.positive]
        if not len(acceptance):
            raise ValueError("X has no rows to score.")
        correct = np.where(labels.is_positive(y), acceptance, 1 - acceptance)
        return float(np.average(correct, weights=read_weights(sample_weight)))

    def __sklearn_clone__(self) -> Self:
        if not hasattr(self.estimator, "fit") and not self.prefit:
            return super().__sklearn_clone__()
        shell = copy.copy(self)
        shell.estimator = None
        cloned = BaseEstimator.__sklearn_clone__(shell)
        # A prefit model is an input, like the data: cloning it would throw its training away.
        cloned.estimator = self.estimator if self.prefit else unfitted_copy(self.estimator)
        return cloned

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        if hasattr(unwrap(self.estimator)[1], "__sklearn_tags__"):
            tags.input_tags = copy.copy(get_tags(self.estimator).input_tags)
        return tags

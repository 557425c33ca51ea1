"""What the post-processors share as scikit-learn classifiers."""

import copy
from abc import ABCMeta, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import reduce
from typing import Any, ClassVar, Generic, Literal, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd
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

from fair_odt_plugins.estimates import outcomes_by_score
from fair_odt_plugins.evidence import (
    CrossValidation,
    FixedSequenceTest,
    Splitting,
    check_direction,
    check_guarantee,
    train_on_part,
    warn_of_weak_rule,
)
from fair_odt_plugins.inputs import (
    NOTHING_HIDDEN,
    BinaryLabels,
    ColumnOrder,
    GroupShares,
    Precomputed,
    Scorer,
    Trainer,
    as_list,
    check_aligned,
    check_flag,
    check_number,
    check_rows,
    check_unchanged,
    class_array,
    groups_from,
    known_outcomes,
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
from fair_odt_plugins.proxies import find_hidden
from fair_odt_plugins.rules import ANY_SCORE, Cases, Rule, ScoreRange, ScoreScale
from fair_odt_plugins.support import (
    ArrayLike,
    ColumnKeys,
    Deadline,
    Estimator,
    Label,
    MatrixLike,
    MissingGroups,
    MissingLabels,
    listing,
    shared_entries,
)

from ._entries import ENTRIES, SCORING_ENTRIES
from ._prepared import FitData, InputRecord, PreparedFit, ScoreSource

FittedRule = TypeVar("FittedRule", bound=Rule)
Counts = TypeVar("Counts")

ModelOrScores: TypeAlias = Estimator | Literal["precomputed"]
PredictMethod: TypeAlias = Literal["auto", "predict_proba", "decision_function", "predict"]

# The groups and strata are always wanted, so users need not request them one method at a time.
ALWAYS_ROUTED = {"sensitive_features": True, "control_features": True}

# For `confidence`, one row in so many is set aside to certify the rule. That leaves an equal part
# for fitting the rule and, if the model is not fitted yet, another for training it.
_ONE_IN_WITH_FITTED_MODEL = 2
_ONE_IN_WITH_TRAINING = 3


@dataclass(frozen=True)
class OptionalParameters:
    """The parameters that a subclass may take, and how one that does not take them behaves."""

    predict_method: PredictMethod = "auto"
    lower_is_better: bool = False
    score_range: ScoreRange | None = None
    missing_groups: MissingGroups = "error"
    missing_labels: MissingLabels = "error"
    time_limit: float = np.inf

    @classmethod
    def among(cls, parameters: Mapping[str, Any]) -> Self:
        names = {field.name for field in fields(cls)}
        return cls(**{name: value for name, value in parameters.items() if name in names})


class PostProcessor(
    ClassifierMixin,
    MetaEstimatorMixin,
    BaseEstimator,
    Generic[FittedRule, Counts],
    metaclass=ABCMeta,
):
    """The base class of a wrapped model with a fair `rule_` on top of it.

    A subclass implements `_count`, which sums up the rows once, and `_fit_rule`, which finds the
    best rule on those counts. It is generic in the types of the two results. It also defines
    `predict` and `predict_proba`.

    Its constructor takes `estimator`, `constraints`, `tol`, `objective`, `confidence`, `prefit`,
    `cv`, `pos_label` and `sensitive_columns`. It may take `predict_method`, `lower_is_better`,
    `score_range`, `missing_groups`, `missing_labels` and `time_limit`, which are then honoured too.
    """

    __metadata_request__fit: ClassVar = ALWAYS_ROUTED | {"groups": True, "weights": True}
    __metadata_request__predict: ClassVar = ALWAYS_ROUTED
    __metadata_request__predict_proba: ClassVar = ALWAYS_ROUTED
    __metadata_request__score: ClassVar = ALWAYS_ROUTED

    probabilities_are_decisions = True

    # Whether the rule decides without each person's group.
    _is_blind = False
    # Whether `_fit_rule` finds the optimum, so that its result bounds every other rule's.
    _is_exact = True
    # What constraints may ask of the method.
    _supports = frozenset(Need)
    # The subclass's own parameters that may change after `prepare`, because it does not read them.
    _rule_parameters: frozenset[str] = frozenset()

    estimator: ModelOrScores | None
    constraints: Constraints
    tol: float | None
    objective: Objective
    confidence: float | None
    prefit: bool
    cv: CrossValidation | None
    pos_label: Label | None
    sensitive_columns: ColumnKeys | None

    rule_: FittedRule
    estimator_: Estimator
    _scorer: ScoreSource
    _inputs: InputRecord

    # What a subclass implements, or may override.

    @abstractmethod
    def _count(self, cases: Cases, fit: PreparedFit[None]) -> PreparedFit[Counts]:
        """`fit` with its `counts`, and its `cases` as the rule takes them."""

    @abstractmethod
    def _fit_rule(
        self, problem: Problem, prepared: PreparedFit[Counts], deadline: Deadline
    ) -> FittedRule:
        """The best rule for the problem, whose constraints are all linear."""

    def _check_parameters(self) -> None:
        check_flag("prefit", self.prefit)
        check_flag("lower_is_better", self._optional.lower_is_better)
        check_number("time_limit", self._optional.time_limit, 0, np.inf)
        if self.estimator is None:
            raise ValueError("estimator is required.")
        if self._is_precomputed() and self.estimator != "precomputed":
            raise ValueError(f'estimator must be a model or "precomputed"; got {self.estimator!r}.')

    def _has_own_proof(self, problem: Problem) -> bool:
        """Whether `_fit_rule` sees to `confidence` by itself."""
        return False

    def _needs_pos_label(self) -> bool:
        """Whether the rule depends on which label is favourable, whatever the constraints."""
        return False

    def _may_accept_low_scores(self) -> bool:
        return False

    def _with_guide(self, prepared: PreparedFit[Counts]) -> PreparedFit[Counts]:
        """`prepared`, or its `with_guide` if the rule could otherwise fit its rows' luck."""
        return prepared

    # What a subclass may use.

    @property
    def _optional(self) -> OptionalParameters:
        return OptionalParameters.among(vars(self))

    def _is_precomputed(self) -> bool:
        return isinstance(self.estimator, str)

    def _is_prefit(self) -> bool:
        if self._is_precomputed():
            return False
        return bool(self.prefit) or isinstance(self.estimator, FrozenEstimator)

    def _trains_model(self) -> bool:
        return not self._is_precomputed() and not self._is_prefit()

    def _merit(self, X: MatrixLike, fit: PreparedFit[None]) -> tuple[np.ndarray, ScoreScale]:
        """The model's scores, negated if lower ones are better, and their scale.

        A rule is fitted on these, and `fit_prepared` turns it back to the user's own scores.
        """
        scores = fit.scorer(X).astype(float, copy=False)
        check_aligned(scores=scores, y=fit.rows.spread(fit.rows.positive))
        lower_is_better = bool(self._optional.lower_is_better)
        merit = -scores if lower_is_better else scores
        self.check_direction(merit, fit.problem, fit.rows)
        score_range = self._optional.score_range
        if score_range is None and fit.scorer.method == "decision_function":
            score_range = ANY_SCORE
        scale = ScoreScale.of(fit.rows.kept(scores), fit.rows.weight, lower_is_better, score_range)
        return merit, scale

    def _estimating_outcomes(self, X: MatrixLike, fit: PreparedFit[None]) -> PreparedFit[None]:
        """`fit`, in which each row without an outcome counts as its chance of each."""
        if fit.rows.has_outcome is None:
            return fit
        merit, scale = self._merit(X, fit)
        if scale.are_probabilities and scale.lower_is_better:
            merit = 1 + merit
        test = fit.certifying_test
        others = [rows for rows in (fit.spare, test and test.rows) if rows]
        chance = outcomes_by_score(merit, scale.are_probabilities, fit.rows, others)
        rows = fit.rows.with_chances(chance)
        parts = [each.with_chances(chance) for each in others]
        if test is not None:
            test = replace(test, rows=parts[-1])
            test = replace(test, whole=test.whole.on(reduce(Rows.joined, [rows, *parts])))
        spare = fit.spare and parts[0]
        return replace(
            fit, problem=fit.problem.on(rows), rows=rows, spare=spare, certifying_test=test
        )

    def check_direction(self, merit: np.ndarray, problem: Problem, rows: Rows) -> None:
        """Refuse scores that run the wrong way, unless the rule may accept low ones.

        `fit` and `fit_lazy` call this themselves.

        Parameters
        ----------
        merit : ndarray of shape (n_samples,)
            The scores, negated if lower ones are better.
        problem : Problem
            What is asked, which names the favourable label.
        rows : Rows
            The rows' labels, groups and weights.
        """
        if self._may_accept_low_scores():
            return
        if self._optional.lower_is_better:
            remedy = "Higher scores seem to be better, so leave lower_is_better False."
            if not self._is_precomputed():
                remedy += (
                    f" A classifier gives its score for pos_label={problem.labels.pos_label!r}, "
                    "and any threshold or min_score is on that scale."
                )
        else:
            remedy = (
                "If they measure risk, set lower_is_better=True, or give the probability of the "
                "favourable label. Else check pos_label."
            )
        check_direction(merit, problem, rows, "The scores", remedy)

    # Fitting.

    @shared_entries(ENTRIES)
    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        sensitive_features: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: object,
    ) -> Self:
        """Fit the model, unless it is prefit, and then the rule.

        Parameters
        ----------
        $X
        $y
        $sensitive_features
        $sample_weight
        $control_features
        $weights
        $groups
        **params : dict
            Passed to the model's ``fit``. If metadata routing is on, they go where requested.

        Returns
        -------
        self
            The fitted estimator.
        """
        prepared = self.prepare(
            X,
            y,
            sensitive_features=sensitive_features,
            sample_weight=sample_weight,
            control_features=control_features,
            weights=weights,
            groups=groups,
            **params,
        )
        return self.fit_prepared(prepared)

    @shared_entries(ENTRIES)
    def prepare(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        sensitive_features: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: object,
    ) -> PreparedFit[Counts]:
        """The slow part of `fit`, which `fit_prepared` can then finish for any `tol`.

        Parameters
        ----------
        $X
        $y
        $sensitive_features
        $sample_weight
        $control_features
        $weights
        $groups
        **params : dict
            Passed to the model's ``fit``. If metadata routing is on, they go where requested.

        Returns
        -------
        PreparedFit
            The trained model and the counted rows. The estimator itself is not changed.
        """
        self._check_parameters()
        data = FitData(X, y, sensitive_features, groups, sample_weight, control_features, weights)
        self._check_data(data)
        score_classes = self._pop_score_classes(params)
        group_columns = self.sensitive_columns
        if score_classes is not None and group_columns is None and sensitive_features is None:
            group_columns = _named_index_levels(X)

        # What cannot be fitted is refused before any model is trained.
        constraints = resolve(self.constraints, self.tol)
        data = self._with_groups(data, group_columns, constraints)
        problem, rows = self._pose(data, constraints, score_classes)
        certifying_test, problem, rows = self._set_aside(problem, rows)

        scorer: ScoreSource
        spare = None
        if self._trains_model():
            scorer, problem, rows, spare = self._train(data, group_columns, problem, rows, params)
        elif params:
            raise TypeError(f"fit got {listing(params)}, but it trains no model to pass that to.")
        else:
            scorer = self._given_scorer(problem.labels, group_columns, score_classes)

        reported_rows = rows if certifying_test is None else certifying_test.rows
        uncounted = PreparedFit(
            problem,
            rows,
            scorer,
            counts=None,
            inputs=InputRecord(
                rows.n_given, reported_rows.origin, group_columns, ColumnOrder.of(X)
            ),
            spare=spare,
            certifying_test=certifying_test,
            parameters=self.get_params(),
        )
        # A blind method finds its column of precomputed scores in `_count`.
        if not (self._is_blind and self._is_precomputed()):
            uncounted = self._estimating_outcomes(X, uncounted)
        return self._count(Cases(X, None, data.sensitive_features, control_features), uncounted)

    def _check_data(self, data: FitData) -> None:
        check_aligned(**data._asdict())
        # Otherwise X only goes to a fitted model, which may take anything, such as several arrays.
        if self._is_blind or not self._is_prefit():
            check_rows(data.X, data.y)

    def _pop_score_classes(self, params: dict[str, object]) -> ArrayLike | None:
        """The class of each column of X, which AIF360's PostProcessingMeta passes as `labels`."""
        classes = params.pop("labels", None)
        if classes is not None and not self._is_precomputed():
            raise ValueError('Inside PostProcessingMeta, set estimator="precomputed".')
        return classes

    def _with_groups(
        self, data: FitData, group_columns: ColumnKeys | None, constraints: Sequence[Constraint]
    ) -> FitData:
        """`data` with the groups as its `sensitive_features`, however they were given."""
        sensitive_features = groups_from(
            data.X, data.sensitive_features, group_columns, needs_groups(constraints)
        )
        if isinstance(sensitive_features, GroupShares) and not self._is_blind:
            raise ValueError(
                f"{type(self).__name__} decides by each person's own group, so it cannot take "
                "GroupShares. Use score adjustment, segment thresholds, leaf relabelling or a tree."
            )
        return data._replace(sensitive_features=sensitive_features)

    def _pose(
        self, data: FitData, constraints: Sequence[Constraint], score_classes: ArrayLike | None
    ) -> tuple[Problem, Rows]:
        """The problem on all the rows, if the method can take its constraints."""
        # Bare scores do not say which class they are the scores of.
        has_bare_scores = self._is_precomputed() and score_classes is None
        problem, rows = pose(
            data.y,
            sensitive_features=data.sensitive_features,
            constraints=constraints,
            objective=self.objective,
            pos_label=self.pos_label,
            sample_weight=data.sample_weight,
            control_features=data.control_features,
            weights=data.weights,
            groups=data.groups,
            missing_groups=self._optional.missing_groups,
            missing_labels=self._optional.missing_labels,
            needs_pos_label=self._needs_pos_label() or has_bare_scores,
        )
        check_supported(type(self).__name__, constraints, self._supports)
        searched_parity(problem)  # It refuses a parity that no search over one level can fit.
        return problem, rows

    def _set_aside(
        self, problem: Problem, rows: Rows
    ) -> tuple[FixedSequenceTest | None, Problem, Rows]:
        """The test that certifies the rule, if one is needed, and the problem on the other rows."""
        if self.confidence is None:
            return None, problem, rows
        check_guarantee(problem, rows, self.confidence)
        if self._has_own_proof(problem):
            return None, problem, rows
        one_in = _ONE_IN_WITH_TRAINING if self._trains_model() else _ONE_IN_WITH_FITTED_MODEL
        return FixedSequenceTest.set_aside(problem, rows, self.confidence, one_in)

    def _train(
        self,
        data: FitData,
        group_columns: ColumnKeys | None,
        problem: Problem,
        rows: Rows,
        params: dict[str, object],
    ) -> tuple[Scorer, Problem, Rows, Rows]:
        """The trained model, the problem on the rows held out, and the rows that trained it."""
        model_params, splitter_params = self._route(params, data.weights)
        hidden = NOTHING_HIDDEN
        if self._is_blind:
            hidden = find_hidden(
                data.X, group_columns, data.sensitive_features, self._optional.missing_groups
            )
        trainer = Trainer(
            self.estimator,
            data.X,
            known_outcomes(data.y, self._optional.missing_labels)[0],
            problem.labels,
            sample_weight=data.sample_weight,
            groups=data.groups,
            params=model_params,
            method=self._optional.predict_method,
            hidden=hidden,
        )
        for_guarantee = self.confidence is not None and self._has_own_proof(problem)
        splitting = Splitting(self.cv, data.groups, splitter_params, for_guarantee)
        return train_on_part(trainer, problem, rows, splitting)

    def _route(
        self, params: dict[str, object], weights: ArrayLike | None
    ) -> tuple[dict[str, object], dict[str, object]]:
        """The parameters of the model's `fit`, and of the splitter."""
        if not get_config()["enable_metadata_routing"]:
            return params, {}
        # The costs are the rule's, and the model's too only if it asks for them.
        routing = get_routing_for_object(self.estimator)
        if weights is not None and routing.consumes("fit", ["weights"]):
            params = params | {"weights": weights}
        routed = process_routing(self, "fit", **params)
        return dict(routed.estimator.fit), dict(routed.splitter.split)

    def _given_scorer(
        self,
        labels: BinaryLabels,
        group_columns: ColumnKeys | None,
        score_classes: ArrayLike | None,
    ) -> ScoreSource:
        """The source of scores that need no training: a fitted model, or X itself."""
        if not self._is_precomputed():
            return Scorer.of(self.estimator, self._optional.predict_method, labels)
        column = None if score_classes is None else positive_column(score_classes, labels)
        return Precomputed(tuple(as_list(group_columns)), column)

    def fit_prepared(self, prepared: PreparedFit[Counts]) -> Self:
        """Fit the rule on the result of `prepare`.

        The bounds, and other parameters of the rule alone, may have changed since. A change to
        one that `prepare` used, such as `confidence` or `objective`, is an error.

        Parameters
        ----------
        prepared : PreparedFit
            What `prepare` returned. It can be used any number of times.

        Returns
        -------
        self
            The fitted estimator.
        """
        prepared = self._with_guide(prepared)
        problem = ask_again(
            prepared.problem, self.constraints, self.tol, needs_pos_label=self._needs_pos_label()
        )
        check_supported(type(self).__name__, problem.constraints, self._supports)
        self._check_prepared(prepared, problem)
        deadline = Deadline.after(self._optional.time_limit)
        rule, reported_rows = self._find_rule(problem, prepared, deadline)
        if prepared.scale is not None:
            if prepared.scale.lower_is_better:
                rule = rule.mirrored()
            rule = rule.with_scale(prepared.scale)
        warn_of_weak_rule(rule.problem, reported_rows, rule.accepted)
        self._keep(rule, prepared)
        return self

    def _check_prepared(self, prepared: PreparedFit[Counts], problem: Problem) -> None:
        """Refuse changes since `prepare` that its result cannot serve."""
        if prepared.parameters is None:
            return
        may_change = {"constraints", "tol", "time_limit", *self._rule_parameters}
        check_unchanged(prepared.parameters, self.get_params(), may_change)
        self._check_parameters()
        needs_test = self.confidence is not None and not self._has_own_proof(problem)
        if needs_test and prepared.certifying_test is None:
            raise ValueError(
                "constraints or flip changed after prepare, and confidence now needs rows that "
                "are set aside. Call prepare again, or fit."
            )

    def _find_rule(
        self, problem: Problem, prepared: PreparedFit[Counts], deadline: Deadline
    ) -> tuple[FittedRule, Rows]:
        """The best rule, certified if that is asked, and the rows that its figures are from."""

        def fit_linear(linear: Problem, deadline: Deadline) -> FittedRule:
            return self._fit_rule(linear, prepared, deadline)

        def fit_under(constraints: Sequence[Constraint], time_share: float) -> FittedRule:
            rule = fit_at_best_level(
                problem.under(constraints),
                fit_linear,
                deadline.part(time_share),
                is_exact=self._is_exact,
            )
            # A certificate is about the population, and not about the fitted rows.
            if rule.confidence is None:
                rule.problem.verify(rule.accepted)
            return rule

        def acceptance(rule: FittedRule) -> np.ndarray:
            return rule.chances(prepared.cases)[:, problem.labels.positive]

        test = prepared.certifying_test
        if test is None:
            return fit_under(problem.constraints, time_share=1), prepared.rows
        rule, fairness = test.certify(problem.constraints, fit_under, acceptance)
        return rule.with_fairness(fairness), test.rows

    def _keep(self, rule: FittedRule, prepared: PreparedFit[Counts]) -> None:
        """Set the fitted attributes."""
        self.rule_ = rule
        self.estimator_ = prepared.scorer.model
        self._scorer = prepared.scorer
        self._inputs = prepared.inputs
        # This one is a plain attribute and not a property, because SHAP sets it.
        if hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        names = getattr(self.estimator_, "feature_names_in_", None)
        if names is not None:
            self.feature_names_in_: np.ndarray = np.array(names, dtype=object)

    # The fitted estimator.

    def _check_columns(self, X: MatrixLike) -> None:
        """Refuse an unfitted estimator, or an X whose columns have moved since `fit`."""
        check_is_fitted(self)
        self._inputs.column_order.check(X, "X")

    @shared_entries(ENTRIES)
    def model_scores(self, X: MatrixLike) -> np.ndarray:
        """The model's score for each row, as `rule_` takes it.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples,)
            The scores of the positive class, before any correction.
        """
        self._check_columns(X)
        return self._scorer(X)

    @property
    def rule_rows_(self) -> np.ndarray:
        """The positions of the rows given to `fit` that `rule_`'s figures are from."""
        if self._inputs.origin is None:
            return np.arange(self._inputs.n_rows)
        return np.unique(self._inputs.origin)

    @property
    def classes_(self) -> np.ndarray:
        return class_array(self.rule_.problem.labels.classes)

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @shared_entries(ENTRIES, SCORING_ENTRIES)
    def score(
        self,
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> float:
        """The accuracy of the decisions. For a randomized rule, it is the exact expectation.

        Parameters
        ----------
        $X
        $y
        $sample_weight
        $sensitive_features
        $control_features

        Returns
        -------
        float
            The weighted share of the rows that are decided correctly.
        """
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

    # scikit-learn's protocols.

    def get_metadata_routing(self) -> MetadataRouter:
        """Where scikit-learn's metadata routing sends the keywords of each method.

        Returns
        -------
        MetadataRouter
            The estimator's own requests, and those of the model's `fit` and of the splitter.
        """
        model = None if self._is_prefit() else self.estimator
        return (
            MetadataRouter(owner=type(self).__name__)
            .add_self_request(self)
            .add(estimator=model, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        )

    def __sklearn_clone__(self) -> Self:
        if not hasattr(self.estimator, "fit") and not self.prefit:
            return super().__sklearn_clone__()
        without_model = copy.copy(self)
        without_model.estimator = None
        cloned = BaseEstimator.__sklearn_clone__(without_model)
        # A prefit model is an input, like the data: cloning it would throw its training away.
        cloned.estimator = self.estimator if self.prefit else unfitted_copy(self.estimator)
        return cloned

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        _, final = unwrap(self.estimator)
        if hasattr(final, "__sklearn_tags__"):
            tags.input_tags = copy.copy(get_tags(self.estimator).input_tags)
        return tags


def _named_index_levels(X: MatrixLike) -> list[str] | None:
    """The levels of X's index that have a name, which is where AIF360 keeps the groups."""
    if not isinstance(X, pd.DataFrame | pd.Series):
        return None
    return [name for name in X.index.names if name] or None

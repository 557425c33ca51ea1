"""What the post-processors share as scikit-learn classifiers."""

import copy
import inspect
from abc import ABCMeta, abstractmethod
from dataclasses import dataclass, field, replace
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

from fair_odt_plugins import fitting
from fair_odt_plugins.evidence import (
    CrossValidation,
    Splitting,
    check_direction,
    train_on_part,
    warn_of_weak_rule,
)
from fair_odt_plugins.fitting import FitData, FitOptions, Posed
from fair_odt_plugins.inputs import (
    NOTHING_HIDDEN,
    BinaryLabels,
    ColumnOrder,
    Precomputed,
    Scorer,
    Trainer,
    as_list,
    check_aligned,
    check_flag,
    check_number,
    check_rows,
    class_array,
    known_outcomes,
    positive_column,
    read_weights,
    refusing_parameters,
    unfitted_copy,
    unwrap,
)
from fair_odt_plugins.problem import (
    Constraints,
    Objective,
    Problem,
    Rows,
    check_objective,
    resolve,
)
from fair_odt_plugins.proxies import find_hidden
from fair_odt_plugins.rules import ANY_SCORE, Cases, Rule, ScoreScale
from fair_odt_plugins.support import (
    ArrayLike,
    ColumnKeys,
    Deadline,
    Estimator,
    Label,
    MatrixLike,
    MissingLabels,
    listing,
    shared_entries,
)

from ._entries import DECIDING_ENTRIES, ENTRIES
from ._prepared import InputRecord, PreparedFit, ScoreSource

FittedRule = TypeVar("FittedRule", bound=Rule)

ModelOrScores: TypeAlias = Estimator | Literal["precomputed"]
PredictMethod: TypeAlias = Literal["auto", "predict_proba", "decision_function", "predict"]

# The groups and strata are always wanted, so users need not request them one method at a time.
ALWAYS_ROUTED = {"sensitive_features": True, "control_features": True}

# Under this name, AIF360's PostProcessingMeta passes the class of each column of X.
_SCORE_CLASSES = "labels"


# The dataclass only writes the `__init__` that scikit-learn asks for, so that each parameter is
# declared once.
@shared_entries(ENTRIES)
@dataclass(kw_only=True, eq=False, repr=False)
class PostProcessor(
    ClassifierMixin,
    MetaEstimatorMixin,
    BaseEstimator,
    Generic[FittedRule],
    metaclass=ABCMeta,
):
    """The base class of a wrapped model with a fair `rule_` on top of it.

    A subclass implements `solve`. It may extend `prepare_rows`, to sum up the rows once, and
    `fit_options`, to say what it can do. By default its rule decides from X and the scores.

    To add parameters, declare them as fields under ``@dataclass(kw_only=True, eq=False,
    repr=False)``. If it has `predict_method`, `lower_is_better`, `score_range` or `missing_groups`,
    those are honoured.

    Parameters
    ----------
    $estimator
    $constraints
    $tol
    $objective
    $time_limit
    $confidence
    $prefit
    $cv
    $pos_label
    $sensitive_columns
    $missing_labels
    """

    __metadata_request__fit: ClassVar = ALWAYS_ROUTED | {"groups": True, "weights": True}
    __metadata_request__predict: ClassVar = ALWAYS_ROUTED
    __metadata_request__predict_proba: ClassVar = ALWAYS_ROUTED
    __metadata_request__score: ClassVar = ALWAYS_ROUTED

    probabilities_are_decisions = True

    estimator: ModelOrScores | None = field(default=None, kw_only=False)
    constraints: Constraints = "demographic_parity"
    tol: float | None = 0.02
    objective: Objective = "accuracy_score"
    time_limit: float = 30
    confidence: float | None = None
    prefit: bool = False
    cv: CrossValidation | None = None
    pos_label: Label | None = None
    sensitive_columns: ColumnKeys | None = None
    missing_labels: MissingLabels = "error"

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if inspect.getfullargspec(cls.__init__).varkw:
            raise TypeError(
                f"{cls.__name__} takes **keywords, which scikit-learn's clone would drop, with any "
                "constraints among them. Name each parameter, or make the class a dataclass."
            )

    # What a subclass implements, or may extend.

    def fit_options(self) -> FitOptions:
        """Check the parameters, and say what the method can do.

        Returns
        -------
        FitOptions
            A subclass changes it with ``dataclasses.replace``.
        """
        # The model, the rule and the test that certifies it get an equal part of the rows.
        options = FitOptions.of(self, set_aside_one_in=3 if self._trains_model() else 2)
        check_flag("prefit", self.prefit)
        check_flag("lower_is_better", options.lower_is_better)
        check_number("time_limit", options.time_limit, 0, np.inf)
        resolve(self.constraints, self.tol)
        check_objective(self.objective)
        if self.estimator is None:
            raise ValueError('estimator is required: a model, or "precomputed" if X holds scores.')
        if self._is_precomputed() and self.estimator != "precomputed":
            raise ValueError(f'estimator must be a model or "precomputed"; got {self.estimator!r}.')
        return options

    def prepare_rows(self, data: FitData, posed: Posed) -> PreparedFit:
        """Train the model unless it is fitted, and score the rows. `prepare` calls this.

        Parameters
        ----------
        data : FitData
            The arguments of `fit`, with the groups as its ``sensitive_features``.
        posed : Posed
            The problem and the rows, less any that are set aside for `confidence`.

        Returns
        -------
        PreparedFit
            A subclass sets its ``counts``, with ``dataclasses.replace``.
        """
        options = self.fit_options()
        problem, rows, test = posed
        training_rows = None
        scorer: ScoreSource
        if self._trains_model():
            scorer, problem, rows, training_rows = self._train(data, options, problem, rows)
        else:
            scorer = self._given_scorer(data, problem.labels)
        prepared = PreparedFit(
            problem,
            rows,
            test,
            scorer,
            self.get_params(),
            InputRecord(data.group_columns, ColumnOrder.of(data.X)),
            training_rows,
            Cases(data.X, None, data.sensitive_features, data.control_features),
        )
        if not options.takes_scores and rows.has_outcome is None:
            return prepared

        given = scorer(data.X).astype(float, copy=False)
        check_aligned(scores=given, y=data.y)
        lower_is_better = bool(options.lower_is_better)
        scores = -given if lower_is_better else given
        self.check_direction(scores, problem, rows)
        score_range = options.score_range
        if score_range is None and scorer.method == "decision_function":
            score_range = ANY_SCORE
        scale = ScoreScale.of(rows.kept(given), rows.weight, lower_is_better, score_range)
        if rows.has_outcome is not None:
            prepared = prepared.estimating_outcomes(scores, scale)
        if options.takes_scores:
            prepared = replace(prepared, cases=prepared.cases._replace(scores=scores), scale=scale)
        return prepared

    @abstractmethod
    def solve(self, problem: Problem, prepared: PreparedFit, deadline: Deadline) -> FittedRule:
        """Find the best rule for some bounds. `fit_prepared` calls this, perhaps many times.

        Parameters
        ----------
        problem : Problem
            What is asked, on ``prepared.rows``. Its constraints are all linear.
        prepared : PreparedFit
            What `prepare_rows` returned.
        deadline : Deadline
            When to return the best rule so far, or else raise `TimeoutError`.

        Returns
        -------
        Rule
            For ``prepared.cases``. If its ``fairness`` is None, it is measured on the rows.
        """

    # The model.

    def _is_precomputed(self) -> bool:
        return isinstance(self.estimator, str)

    def _is_prefit(self) -> bool:
        if self._is_precomputed():
            return False
        return bool(self.prefit) or isinstance(self.estimator, FrozenEstimator)

    def _trains_model(self) -> bool:
        return not self._is_precomputed() and not self._is_prefit()

    def check_direction(self, scores: np.ndarray, problem: Problem, rows: Rows) -> None:
        """Refuse scores that run the wrong way, unless the rule may accept low ones.

        `fit` and `fit_lazy` call this themselves.

        Parameters
        ----------
        scores : ndarray of shape (n_samples,)
            The scores, negated if lower ones are better.
        problem : Problem
            What is asked, which names the favourable label.
        rows : Rows
            The rows' labels, groups and weights.
        """
        options = self.fit_options()
        if options.accepts_low_scores:
            return
        if options.lower_is_better:
            remedy = "Higher scores seem to be better, so leave lower_is_better False."
            if not self._is_precomputed():
                remedy += (
                    f" A classifier gives its score for pos_label={problem.labels.pos_label!r}, "
                    "and any threshold or min_score is on that scale."
                )
        else:
            remedy = (
                "If they measure risk, set lower_is_better=True, or give the probability of the "
                "favourable label, as an AIF360 dataset's scores must be. Else check pos_label, or "
                "the dataset's favorable_label."
            )
        check_direction(scores, problem, rows, "The scores", remedy)

    # Fitting.

    @shared_entries(ENTRIES)
    @refusing_parameters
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
    @refusing_parameters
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
    ) -> PreparedFit:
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
        options = self.fit_options()
        data = FitData(
            X, y, weights, sample_weight, sensitive_features, control_features, groups, params
        )
        if X is None and self._is_precomputed():
            raise ValueError(
                'With estimator="precomputed", the scores are X: '
                "fit(scores, y, sensitive_features=groups)."
            )
        if X is None:
            raise ValueError(
                "X is None, but the model needs its input. If you have only its scores, set "
                'estimator="precomputed", and pass them as X.'
            )
        # Otherwise X only goes to a fitted model, which may take anything, such as several arrays.
        if options.is_blind or not self._is_prefit():
            check_rows(X, y)
        if _SCORE_CLASSES in params and not self._is_precomputed():
            raise ValueError('Inside PostProcessingMeta, set estimator="precomputed".')
        if (others := params.keys() - {_SCORE_CLASSES}) and not self._trains_model():
            raise TypeError(
                f"fit got {listing(sorted(others))}, but it trains no model to pass that to."
            )
        # Bare scores do not say which class they are the scores of.
        if self._is_precomputed() and _SCORE_CLASSES not in params:
            options = replace(options, needs_pos_label=True)
        is_unsaid = self.sensitive_columns is None and sensitive_features is None
        if _SCORE_CLASSES in params and is_unsaid:
            options = replace(options, sensitive_columns=_named_index_levels(X))
        return fitting.prepare(self, options, data)

    def _train(
        self, data: FitData, options: FitOptions, problem: Problem, rows: Rows
    ) -> tuple[Scorer, Problem, Rows, Rows]:
        """The trained model, the problem on the rows held out, and the rows that trained it."""
        model_params, splitter_params = self._route(dict(data.params), data.weights)
        hidden = NOTHING_HIDDEN
        if options.is_blind:
            hidden = find_hidden(
                data.X, data.group_columns, data.sensitive_features, options.missing_groups
            )
        trainer = Trainer(
            self.estimator,
            data.X,
            known_outcomes(data.y, options.missing_labels)[0],
            problem.labels,
            sample_weight=data.sample_weight,
            groups=data.groups,
            params=model_params,
            method=options.predict_method,
            hidden=hidden,
        )
        for_guarantee = self.confidence is not None and options.has_own_proof(problem)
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

    def _given_scorer(self, data: FitData, labels: BinaryLabels) -> ScoreSource:
        """The source of scores that need no training: a fitted model, or X itself."""
        if not self._is_precomputed():
            return Scorer.of(self.estimator, self.fit_options().predict_method, labels)
        score_classes = data.params.get(_SCORE_CLASSES)
        # Which of two columns is a risk depends on how the model's classes were coded.
        column = None if getattr(self, "lower_is_better", False) else labels.positive
        if score_classes is not None:
            column = positive_column(score_classes, labels)
        return Precomputed(tuple(as_list(data.group_columns)), column).as_in(data.X)

    def fit_prepared(self, prepared: PreparedFit) -> Self:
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
        options = self.fit_options()
        deadline = Deadline.after(options.time_limit)
        rule = fitting.solve(self, options, prepared, deadline)
        if prepared.scale is not None:
            if prepared.scale.lower_is_better:
                rule = rule.mirrored()
            rule = rule.with_scale(prepared.scale)
        warn_of_weak_rule(
            rule.problem, prepared.reported_rows, rule.accepted, was_cut_short=deadline.has_passed
        )
        self.rule_: FittedRule = rule
        self.estimator_: Estimator = prepared.scorer.model
        self._scorer: ScoreSource = prepared.scorer
        self._inputs: InputRecord = prepared.inputs
        n_rows = prepared.inputs.n_rows
        self._rule_rows = range(n_rows) if n_rows else prepared.reported_rows.positions
        # This one is a plain attribute and not a property, because SHAP sets it.
        if hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        names = getattr(self.estimator_, "feature_names_in_", None)
        if names is not None:
            self.feature_names_in_: np.ndarray = np.array(names, dtype=object)
        return self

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

    @shared_entries(ENTRIES, DECIDING_ENTRIES)
    def rule_inputs(
        self,
        X: MatrixLike,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> dict[str, Any]:
        """These rows as the keyword arguments of `rule_`'s methods.

        Parameters
        ----------
        $X
        $sensitive_features
        $control_features

        Returns
        -------
        dict
            Those that the rule takes, such as ``X`` and the model's ``scores``.
        """
        return {"X": X, "scores": self.model_scores(X)}

    @shared_entries(ENTRIES, DECIDING_ENTRIES)
    def predict(
        self,
        X: MatrixLike,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> np.ndarray:
        """A decision for each row.

        Parameters
        ----------
        $X
        $sensitive_features
        $control_features

        Returns
        -------
        ndarray of shape (n_samples,)
            One of `classes_` for each row.
        """
        cases = Cases(**self.rule_inputs(X, sensitive_features, control_features))
        return self.rule_.decide(cases)

    @shared_entries(ENTRIES, DECIDING_ENTRIES)
    def predict_proba(
        self,
        X: MatrixLike,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> np.ndarray:
        """The probability of each *decision*, which is not that of each outcome.

        Parameters
        ----------
        $X
        $sensitive_features
        $control_features

        Returns
        -------
        ndarray of shape (n_samples, 2)
            In the order of `classes_`. It involves no draw, so every call gives the same.
        """
        cases = Cases(**self.rule_inputs(X, sensitive_features, control_features))
        return self.rule_.chances(cases)

    @property
    def rule_rows_(self) -> np.ndarray:
        """The positions of the rows given to `fit` that `rule_`'s figures are from."""
        return np.array(self._rule_rows)

    @property
    def classes_(self) -> np.ndarray:
        return class_array(self.rule_.problem.labels.classes)

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @shared_entries(ENTRIES, DECIDING_ENTRIES)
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

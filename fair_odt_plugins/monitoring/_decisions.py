"""The decisions of whatever is monitored: a rule, a model, or a record of them."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ..inputs import (
    BinaryLabels,
    CutoffClassifier,
    Fitted,
    Scorer,
    acceptance_of,
    check_aligned,
    encode_classes,
    factorize,
    final_step,
    gives_decision_chances,
    gives_only_scores,
    read_column,
    sort_order,
    transform,
)
from ..problem import (
    Constraint,
    Problem,
)
from ..rules import Cases, Rule, rule_in
from ..support import ArrayLike, Estimator, Label, MatrixLike, listing
from ._periods import Periods

People: TypeAlias = Mapping[str, ArrayLike | None]


class Batch(NamedTuple):
    """Each row's probability of the favourable decision, and its score if that is at hand.

    If there are `medians`, one for each period, a score above its own stands for that decision.
    """

    labels: BinaryLabels
    acceptance: np.ndarray
    notes: tuple[str, ...] = ()
    scores: np.ndarray | None = None
    medians: np.ndarray | None = None


def rule_behind(
    given: Rule | Estimator | None, X: MatrixLike, scores: ArrayLike | None, people: People
) -> tuple[Rule | None, Cases]:
    """The `Rule` that is given, or that is at the end of a model, and what it takes."""
    if isinstance(given, Rule):
        return given, given.cases(X, scores=scores, **people)
    transformers, final = final_step(given)
    rule = rule_in(final)
    if rule is None:
        return None, Cases()
    X = transform(transformers, X)
    if rule.takes_scores:
        return rule, Cases(**final.rule_inputs(X, **people))
    return rule, Cases(final.tree_input(X) if hasattr(final, "tree_input") else X)


def decided_by_rule(
    rule: Rule, cases: Cases, pos_label: Label | None, given: tuple[Constraint, ...] | None
) -> Batch:
    if rule.fairness is None:
        label = rule.favourable_label if pos_label is None else pos_label
        labels = BinaryLabels.choose(rule.classes, label, matters=True)
    else:
        labels = _favourable(rule.problem, pos_label, given)
    acceptance = rule.chances(cases)[:, labels.positive]
    scores = rule.read_scores(cases.scores) if rule.scale is not None else None
    return Batch(labels, acceptance, scores=scores)


def _favourable(
    problem: Problem, pos_label: Label | None, given: tuple[Constraint, ...] | None
) -> BinaryLabels:
    """The rule's labels, unless the user names the favourable one or the verdict needs it named."""
    own = problem.labels
    if pos_label is None and own.chosen:
        return own
    matters = not all(constraint.is_symmetric for constraint in given or problem.constraints)
    labels = BinaryLabels.choose(own.classes, pos_label, matters=matters)
    if given is None and matters and labels.positive != own.positive:
        raise ValueError(
            f"The rule's own bounds are for pos_label={own.pos_label!r}. To judge "
            f"{labels.pos_label!r} instead, give the bounds with constraints=."
        )
    return labels


def decided_by_model(
    model: Estimator,
    X: MatrixLike,
    y: ArrayLike,
    people: People,
    pos_label: Label | None,
    *,
    with_scores: bool,
) -> Batch:
    """For any other model. Its scores cost a second prediction."""
    if X is None:
        raise ValueError("A model needs its input. Pass X, or pass the decisions that were made.")
    if pos_label is None and isinstance(model, Fitted) and model.labels.chosen:
        pos_label = model.labels.pos_label
    classes = np.asarray(getattr(model, "classes_", ())).tolist()
    if not classes and y is None:
        predicted = pd.unique(np.ravel(model.predict(X)))
        classes = predicted.tolist() if predicted.dtype.kind != "f" else []
    labels = _labels(classes, "The model's classes", y, pos_label)
    notes: tuple[str, ...] = ()
    if gives_only_scores(model, X, labels):
        scorer = Scorer.of(model, "auto", labels)
        remedy = "Pass the decisions that were made."
        model = CutoffClassifier.at_even_odds(scorer, scorer(X), False, remedy)
        notes = ("The model gives only scores, which are cut at 0.5 here.",)
    acceptance = acceptance_of(model, X, labels, people)
    check_aligned(decisions=acceptance, y=y, **people)
    scores = None
    if with_scores and isinstance(model, CutoffClassifier):
        scores = model.model_scores(X)
    elif with_scores and hasattr(model, "predict_proba") and not gives_decision_chances(model):
        scores = Scorer.of(model, "auto", labels)(X)
    return Batch(labels, acceptance, notes, scores)


def recorded(decisions: ArrayLike, y: ArrayLike | None, pos_label: Label | None) -> Batch:
    _, values = factorize(read_column(decisions, "the decisions"))
    numbers = np.sort(np.array([value for value in values if isinstance(value, Real)], dtype=float))
    if len(numbers) > 2 or (numbers % 1).any():
        raise ValueError(
            f"Found the values {listing(numbers, 5, '{:g}'.format)}, and these are not decisions. "
            "Write decisions with two labels. If these are scores, of which higher ones are "
            "better, pass them as scores=."
        )
    labels = _labels(encode_classes(decisions, "the decisions")[1], "The decisions", y, pos_label)
    return Batch(labels, labels.is_positive(decisions).astype(float))


def above_medians(
    scores: np.ndarray,
    medians: np.ndarray,
    periods: Periods,
    y: ArrayLike | None,
    pos_label: Label | None,
) -> Batch:
    if y is None and pos_label not in (None, 1):
        raise ValueError(
            "Scores without y have no labels, so pos_label has no meaning. If lower scores are "
            "better, pass minus the scores."
        )
    is_above = scores > medians[periods.of_row]
    return Batch(_labels((), "", y, pos_label), is_above.astype(float), medians=medians)


def has_no_outcome(y: ArrayLike | None) -> bool:
    return y is None or bool(pd.isna(read_column(y, "y").values).all())


def _labels(
    decided: Sequence[Label], subject: str, y: ArrayLike, pos_label: Label | None
) -> BinaryLabels:
    """The two labels, of which a batch's decisions and outcomes may each show only one."""
    outcomes = () if y is None else encode_classes(y)[1]
    found = {*decided, *outcomes}
    if len(decided) > 2:
        raise ValueError(
            f"{subject} are {listing(decided)}. There must be two: merge the others into them, or "
            "drop their rows."
        )
    if len(found) > 2 and len(outcomes) <= 2:
        beside = f", but y holds {listing(outcomes)}" if outcomes else ""
        raise ValueError(
            f"{subject} are {listing(decided)}{beside}. Write decisions and outcomes with the same "
            "two labels, so that accepting has the label of a good outcome."
        )
    if len(found) == 1 and pos_label is not None and not found <= {0, 1}:
        found.add(f"not {pos_label}" if pos_label in found else pos_label)
    classes = list({0, 1} if len(found) < 2 and found <= {0, 1} else found)
    return BinaryLabels.choose([classes[i] for i in sort_order(classes)], pos_label, matters=True)

"""Whether a rule, a model, or a record of decisions or scores meets a bound on a batch."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ..inputs import (
    Fitted,
    UnknownGroups,
    check_aligned,
    groups_from,
    known_outcomes,
    read_columns,
    read_finite,
)
from ..problem import Constraints, needs_groups
from ..rules import Rule
from ..support import ArrayLike, Estimator, Label, MatrixLike, MissingGroups, MissingLabels
from ._counting import check_coding, count, medians, read_counts, score_sums, unlike_the_known
from ._decisions import (
    Batch,
    above_medians,
    decided_by_model,
    decided_by_rule,
    has_no_outcome,
    recorded,
    rule_behind,
)
from ._periods import read_periods
from ._report import MonitorReport
from ._tally import Tally
from ._terms import Terms, four_fifths, read_terms


def monitor(
    rule: Rule | Estimator | ArrayLike | None = None,
    X: MatrixLike | None = None,
    y: ArrayLike | None = None,
    *,
    sensitive_features: ArrayLike | None = None,
    control_features: ArrayLike | None = None,
    scores: ArrayLike | None = None,
    constraints: Constraints | None = None,
    tol: float | None = None,
    pos_label: Label | None = None,
    confidence: float = 0.95,
    missing_groups: MissingGroups = "error",
    missing_labels: MissingLabels = "error",
    periods: ArrayLike | Label | None = None,
    min_share: float = 0.0,
    counts: ArrayLike | None = None,
) -> MonitorReport:
    """Each group's rates on a new batch, and whether the population behind it meets the bound.

    The bound is *held* if the whole interval meets it, *broken* if none of it does, and otherwise
    *undecided*. A randomized rule is judged by its exact probabilities.

    With `periods`, the evidence adds up. If every period meets the bound, the chance that it is
    ever called broken is at most ``1 - confidence``, however often the report is extended and read.

    Parameters
    ----------
    rule : rule, tree, fitted classifier or array-like, default=None
        A fitted or loaded rule, any model with ``predict``, or the decisions that were made. A
        model that gives only probabilities, such as a LightGBM Booster, is taken to cut at 0.5.
    X : array-like, default=None
        What it takes: a model's or a tree's input, or a rule's scores.
    y : array-like of shape (n_samples,), default=None
        The true labels. Without them, only selection rates can be judged.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns), default=None
        Each row's group, or a `GroupShares`.
    control_features : array-like of shape (n_samples,) or (n_samples, n_columns), default=None
        Each row's stratum, if the rule was fitted with any.
    scores : array-like of shape (n_samples,), default=None
        The model's scores, for a rule that takes both them and X, or to show their drift beside
        decisions. Alone they are audited, and one above the median counts as accepted.
    constraints : str, Constraint or a list of them, default=None
        What to judge. By default, a rule's own constraints. Without a rule, the four-fifths rule
        for each sensitive column and for their intersection.
    tol : float, default=None
        For a constraint given by name, the most that the largest rate may exceed the smallest. None
        means 0.02.
    pos_label : int, str or bool, default=None
        The favourable label. By default it is the rule's own, or else 1 among 0/1 labels.
    confidence : float, default=0.95
        The level of each interval.
    missing_groups : {"error", "ignore"} or list, default="error"
        With ``"ignore"``, or a list of the values that mean unknown beside nulls, a row is left out
        of those constraints that need a group it lacks. By default, a rule's own setting holds.
    missing_labels : {"error", "ignore"}, default="error"
        With ``"ignore"``, the known outcomes of each group and decision stand for the missing ones.
    periods : array-like of shape (n_samples,) or one value, default=None
        Each row's period, or that of all the rows: dates, numbers, text that starts with the year,
        or an ordered Categorical.
    min_share : float, default=0.0
        A group with a smaller share of the rows whose group is known is shown, but left out of the
        verdict.
    counts : array-like of shape (n_samples,), default=None
        For a table of counts: how many identical people each row stands for.

    Returns
    -------
    MonitorReport

    See Also
    --------
    load_rule : Reads a stored rule.
    monitor_lazy : The same on a table that is larger than memory.
    fair_odt_adapters.compare : Reviews a model beside its alternatives.

    References
    ----------
    Clopper and Pearson, "The Use of Confidence or Fiducial Limits Illustrated in the Case of the
    Binomial", Biometrika, 1934.

    Shin, Ramdas and Rinaldo, "E-detectors: A Nonparametric Framework for Sequential Change
    Detection", 2023.

    Examples
    --------
    >>> decisions, sex = [1, 0, 1, 1] * 100, list("ffmm") * 100
    >>> monitor(decisions, sensitive_features=sex, constraints="demographic_parity").status
    'broken'
    """
    given = read_terms(constraints, tol, confidence, min_share)
    people = {"sensitive_features": sensitive_features, "control_features": control_features}
    is_record = not isinstance(rule, Rule) and not hasattr(rule, "predict")
    if is_record and y is None and X is not None and len(read_columns(X, "X")) == 1:
        raise ValueError("Decisions and scores take no X. If that is the outcomes, pass it as y=.")
    check_aligned(
        decisions=rule if is_record else None,
        X=X,
        y=y,
        scores=scores,
        counts=counts,
        periods=periods if is_list_like(periods) else None,
        **people,
    )
    if missing_labels == "ignore" and has_no_outcome(y):
        y = None
    y, has_outcome = known_outcomes(y, missing_labels)

    own_rule, cases = rule_behind(rule, X, scores, people)
    if own_rule is not None:
        batch = decided_by_rule(own_rule, cases, pos_label, given)
    elif is_record:
        batch = _without_a_model(rule, scores, y, periods, counts, pos_label)
    else:
        with_scores = periods is not None or has_outcome is not None
        batch = decided_by_model(rule, X, y, people, pos_label, with_scores=with_scores)
    if not len(batch.acceptance):
        raise ValueError("The batch is empty.")
    fitted = own_rule.fairness if own_rule else None
    asked = given or (fitted.problem.constraints if fitted else ())
    if own_rule and not asked:
        raise ValueError("The rule was fitted without a bound. Give one with constraints=.")

    known = fitted.problem.blocks if fitted and fitted.problem.blocks.groups.columns else None
    if known is None and (not asked or needs_groups(asked)):
        groups_from(X, sensitive_features, None)
    if fitted is not None and not UnknownGroups.of(missing_groups).are_allowed:
        missing_groups = fitted.problem.unknown.missing_groups
    when = read_periods(periods, len(batch.acceptance))
    weight = read_counts(counts, when)
    rows = np.ones(len(batch.acceptance)) if weight is None else weight
    scored = batch.scores if scores is None else read_finite(scores, "scores")
    notes = list(batch.notes)
    if scored is not None and has_outcome is not None:
        set_aside = has_outcome & unlike_the_known(
            batch.acceptance, has_outcome, scored, when, rows
        )
        has_outcome = has_outcome & ~set_aside
        if n_set_aside := rows @ set_aside:
            notes.append(
                f"{n_set_aside:,.0f} known outcomes are not used. Others with the same decision "
                "have scores at which no outcome is known, so the known ones cannot stand for them."
            )
    tally = count(batch, y, has_outcome, people, when, missing_groups, blocks=known, weight=weight)
    if scored is not None:
        tally = replace(tally, score_sums=score_sums(when, rows * scored, rows * scored**2))

    is_named = pos_label is not None or own_rule is not None or isinstance(rule, Fitted)
    asked = asked or four_fifths(tally.blocks)
    terms = Terms(asked, batch.labels, confidence, min_share, is_named)
    in_fit = None
    if fitted is not None:
        is_swapped = batch.labels.positive != fitted.problem.labels.positive
        in_fit = Tally.of_fit(fitted, swap_labels=is_swapped)
    shifts = []
    if own_rule and weight is None:
        shifts = own_rule.shifts(cases)
    elif own_rule:
        notes.append("A table of counts is not checked for shifts since the rule was fitted.")
    notes += check_coding(tally, terms, is_settled=pos_label is not None)
    return MonitorReport(terms, tally, in_fit, notes, shifts)


def _without_a_model(
    decisions: ArrayLike | None,
    scores: ArrayLike | None,
    y: ArrayLike | None,
    periods: ArrayLike | Label | None,
    counts: ArrayLike | None,
    pos_label: Label | None,
) -> Batch:
    """A record of decisions, or else of scores."""
    if decisions is None and scores is None:
        raise ValueError("Give a rule, a model, the decisions that were made, or scores=.")
    if decisions is not None:
        return recorded(decisions, y, pos_label)
    values = read_finite(scores, "scores")
    if not len(values):
        raise ValueError("The batch is empty.")
    when = read_periods(periods, len(values))
    weight = read_counts(counts, when)
    if weight is None:
        middle = pd.Series(values).groupby(when.of_row).median().to_numpy()
    else:
        middle = medians(values, weight, when)
    return above_medians(values, middle, when, y, pos_label)._replace(scores=values)

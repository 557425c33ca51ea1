"""Check a review's question, split its rows, and run every method on each split."""

import time
import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from fair_odt_plugins.evidence import check_confidence
from fair_odt_plugins.inputs import as_list, check_flag, check_number, cut_params
from fair_odt_plugins.problem import Constraints, Objective, Problem, pose, resolve
from fair_odt_plugins.support import (
    ArrayLike,
    ColumnKeys,
    Estimator,
    Label,
    MatrixLike,
    MissingGroups,
    MissingLabels,
    listing,
)

from ._given_models import GivenModel
from ._methods import NO_MODEL, OURS, PRESENT, Methods, choose_alternatives
from ._parts import CALIBRATION, TEST, TRAIN, Part, TestSet, read_test_argument
from ._result import Comparison
from ._runs import Method, Run, run_method, run_plain
from ._study import BASELINE, CONSTANT, Question, Study

Challenger: TypeAlias = Estimator | str | tuple[Estimator, ColumnKeys]

_TEST_SHARE = 0.5
# Of the other rows, if the model must be trained on some.
_CALIBRATION_SHARE = 0.4


def compare(
    estimator: Estimator | str,
    X: MatrixLike,
    y: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    constraints: Constraints = "demographic_parity",
    tol: float | None = 0.02,
    methods: Methods | None = None,
    pos_label: Label | None = None,
    objective: Objective = "accuracy_score",
    confidence: float | None = None,
    threshold: float | None = None,
    approval_rate: float | Literal["free"] | None = None,
    lower_is_better: bool | Collection[str] = False,
    challengers: Mapping[str, Challenger] | None = None,
    max_loss: float = 0.01,
    blind_only: bool = False,
    control_features: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    missing_groups: MissingGroups = "error",
    missing_labels: MissingLabels = "error",
    test: TestSet | None = None,
    n_splits: int = 1,
    test_size: float | None = None,
    calibration_size: float | None = None,
    time_limit: float = 120,
    n_jobs: int | None = None,
    verbose: bool = True,
    random_state: int | np.random.RandomState | None = 0,
    **params: object,
) -> Comparison:
    """Is there a less discriminatory alternative to this model, and what does it cost?

    Methods from three toolkits are fitted on the same rows, and scored beside it on others. There
    are two answers: the cheapest alternative that meets the requirement, and the fairest that costs
    at most `max_loss`.

    Parameters
    ----------
    estimator : classifier, FrozenEstimator or str
        The present model. A frozen one is reviewed as it is, and must not have been trained on
        these rows; an unfitted one is trained. A string names the column of X that has its scores,
        or is ``"precomputed"`` if X has nothing else.
    X : array-like of shape (n, columns)
        The model's input.
    y : array-like of shape (n,)
        The outcomes, as any two labels.
    sensitive_features : array-like of shape (n,) or (n, columns)
        The groups, or a `GroupShares`. The rows are split within each group and label.
    constraints : str, constraint object or a list of them, default="demographic_parity"
        The requirement.
    tol : float, default=0.02
        For a constraint given by name, the most that the largest rate may exceed the smallest.
    methods : list, default=None
        Names, and ``(name, estimator)`` pairs for your own settings. Such a post-processor gets the
        present model if it has no `estimator`, and inherits the terms that it leaves at their
        defaults. By default every registered method runs, and so do ``"without_drivers"`` and
        five of Fairlearn's and AIF360's.
    pos_label : int, str or bool, default=None
        The favourable label. Without it, labels other than 0/1, -1/1 or boolean leave it unknown
        who is worse off.
    objective : str or ErrorCosts, default="accuracy_score"
        What the methods maximise, and what a cost is measured in.
    confidence : float, default=None
        Asks each of this project's methods for its guarantee on new people.
    threshold : float, default=None
        The least score that is accepted today; if lower scores are better, the greatest. By
        default the model's own ``predict`` decides.
    approval_rate : float or "free", default=None
        The share that is accepted today. The model and the challengers are cut at that rate, and
        every alternative must keep it. With `threshold`, the default is the rate which that gives,
        and ``"free"`` lets the alternatives accept any share.
    lower_is_better : bool or list of str, default=False
        Whether the present model's scores measure risk, as a probability of default does. A
        classifier's is then its score for the unfavourable label. To say
        so of challengers, list their names, with ``"unmitigated"`` for the present model.
    challengers : dict, default=None
        Your own alternatives by name, each in any form that `estimator` takes, or a Fairlearn
        reduction. A pair ``(model, columns)`` gives the model only those columns of X.
    max_loss : float, default=0.01
        The most that the fairest alternative may lose of the objective, in that objective's own
        units. For accuracy, 0.01 is one point.
    blind_only : bool, default=False
        Whether to leave out every alternative that reads the group, or brings in a close proxy.
    control_features : array-like of shape (n,) or (n, columns), default=None
        Strata, in each of which the constraints must hold.
    sample_weight : array-like of shape (n,), default=None
        How many times each row counts.
    weights : array-like of shape (n,), default=None
        The cost of getting each row wrong, which counts in the objective and not in the rates.
    groups : array-like of shape (n,), default=None
        scikit-learn's: rows with one value, such as a person's, stay on one side of each split.
    missing_groups : {"error", "ignore"} or list, default="error"
        With ``"ignore"``, or a list of the values that mean unknown beside nulls, a row is left out
        of those constraints that need a group it lacks. If there are such rows, only methods that
        decide without the group can run.
    missing_labels : {"error", "ignore"}, default="error"
        With ``"ignore"``, a row without an outcome counts as its estimated chance of each. A figure
        that rests on that says so, and its range spans all that the unknown outcomes could be.
    test : (X, y, sensitive_features) or dict, default=None
        Rows of your own to score on, such as a later period. A dict may have ``X``, ``y`` and any
        other argument that has an entry for each row.
    n_splits : int, default=1
        How many splits to run. The figures, verdicts and models are the first one's. The others,
        in ``by_split``, show how much a method owes to the luck of a split.
    test_size : float, default=None
        The share of rows to score on. By default half, since confirming takes more rows than
        fitting; or with a `calibration_size`, half of what that leaves.
    calibration_size : float, default=None
        The share of rows to fit the post-processors on, if the model must be trained. By default,
        two fifths of those that are not the test's.
    time_limit : float, default=120
        Seconds for fitting all the alternatives, of which each may take a third of what is left.
        Training the present model is not counted. The conclusion names those that ran out.
    n_jobs : int, default=None
        How many methods joblib runs at once.
    verbose : bool, default=True
        Whether to show a progress bar.
    random_state : int, default=0
        Seeds the split, and any model that has no seed of its own.
    **params : dict
        Passed to the present model's ``fit``.

    Returns
    -------
    Comparison
        A method that cannot do the task, or fails, has its reason in ``table["error"]``.

    See Also
    --------
    Comparison : The tables, the conclusion and the report.
    tradeoff_curve : One method at many bounds.
    fair_odt_plugins.monitor : Judges a served model on a new batch.

    References
    ----------
    Fay, Proschan and Brittain, "Combining One-Sample Confidence Procedures for Inference in the
    Two-Sample Case", Biometrics, 2015.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"score": [0.2, 0.4, 0.6, 0.8] * 500})
    >>> y, sex = [0, 1, 1, 1] * 500, ["f", "f", "f", "m"] * 500
    >>> review = compare("score", X, y, sensitive_features=sex, methods=[], verbose=False)
    >>> review.conclusion.present
    'broken'
    """
    check_number("n_splits", n_splits, 1, 1000, whole=True)
    check_number("max_loss", max_loss, 0, 1e300)
    check_flag("blind_only", blind_only)
    check_number("time_limit", time_limit, 0, np.inf)
    if threshold is not None:
        check_number("threshold", threshold, -1e300, 1e300)
    if approval_rate not in (None, "free"):
        check_number('approval_rate, unless it is "free",', approval_rate, 0, 1)
    given = _given_models(estimator, challengers or {}, lower_is_better)
    score_columns = tuple(filter(None, (each.score_column for each in given.values())))
    present = given.pop(BASELINE)
    alternatives = choose_alternatives(methods, given, blind_only)
    if params and not present.is_trainable:
        raise TypeError(f"compare got {listing(params)}, but it trains no model to pass that to.")

    per_row = {
        "sensitive_features": sensitive_features,
        "control_features": control_features,
        "sample_weight": sample_weight,
        "weights": weights,
        "groups": groups,
    }
    has_cutoff = threshold is not None or approval_rate not in (None, "free")
    problem, _ = pose(
        y,
        constraints=resolve(constraints, tol),
        objective=objective,
        pos_label=pos_label,
        missing_groups=missing_groups,
        missing_labels=missing_labels,
        needs_pos_label=has_cutoff or bool(score_columns) or bool(lower_is_better),
        **per_row,
    )
    if confidence is not None:
        check_confidence(confidence, problem.constraints)
        if problem.blocks.overlap is not None:
            raise ValueError(
                "confidence cannot be used with GroupShares: it needs the true groups."
            )
    if pos_label is None and not isinstance(approval_rate, str | None):
        _refuse_a_rare_default_label(problem, approval_rate)
    own_test = None
    if test is not None:
        arguments = read_test_argument(test, X)
        people = arguments.get("sensitive_features"), arguments.get("control_features")
        problem = problem.with_missing(*people)
        own_test = Part.read(problem, **arguments, missing_labels=missing_labels)
        problem = replace(problem, unknown=problem.unknown.with_more(own_test.rows.unknown.dropped))
    whole = Part.read(problem, X, y, **per_row, missing_labels=missing_labels)
    problem = problem.on(whole.rows)
    question = Question(
        problem,
        constraints,
        tol,
        present,
        threshold,
        approval_rate,
        confidence,
        score_columns,
        pos_label is not None,
        max_loss,
        bool(blind_only),
        [each.fingerprint() for each in (whole, own_test) if each],
        sum(each.n_without_group for each in (whole, own_test) if each),
    )

    shares = _shares(
        test_size, calibration_size, trains=present.is_trainable, has_own_test=test is not None
    )
    if isinstance(random_state, int):
        first_seed = random_state
    else:
        first_seed = int(check_random_state(random_state).randint(2**31))

    def split(number: int) -> Study:
        seed = (first_seed + number) % 2**32
        part = whole.assign(shares, seed, by_label=confidence is None)
        train = whole.take(part == TRAIN)
        calibration = whole.take(part == CALIBRATION)
        scored_on = own_test or whole.take(part == TEST)
        if not len(scored_on.y) or (
            present.is_trainable and not train.whole.with_outcomes.total().any(axis=0).all()
        ):
            raise ValueError(f"{len(part)} rows are too few to train, calibrate and test on.")
        both = whole.take(part != TEST) if present.is_trainable else calibration
        own_params = cut_params(params, y, train.with_outcomes.positions)
        return Study(question, train, calibration, both, scored_on, seed, own_params)

    total = len(alternatives) * n_splits
    with tqdm(
        total=total, desc="Comparing", unit="method", disable=not verbose, mininterval=0, miniters=1
    ) as bar:
        studies = map(split, range(n_splits))
        results = _run_splits(studies, alternatives, time_limit, n_jobs, bar)
        return Comparison(
            results, {BASELINE: PRESENT, **alternatives, CONSTANT: NO_MODEL}, n_splits
        )


def _shares(
    test_size: float | None, calibration_size: float | None, *, trains: bool, has_own_test: bool
) -> np.ndarray:
    """The size of each part, in proportion."""
    if not trains:
        calibration_size = None
    if calibration_size is not None:
        check_number("calibration_size", calibration_size, 0.01, 0.98)
    if test_size is None:
        test_size = (1 - (calibration_size or 0)) * _TEST_SHARE
    check_number("test_size", test_size, 0.01, 0.98)
    if calibration_size is None:
        calibration_size = (1 - test_size) * (_CALIBRATION_SHARE if trains else 1)
    else:
        check_number("calibration_size", calibration_size, 0.01, 0.99 - test_size)
    shares = np.zeros(3)
    shares[TEST] = 0 if has_own_test else test_size
    shares[CALIBRATION] = calibration_size
    shares[TRAIN] = 1 - test_size - calibration_size if trains else 0
    return shares


def _given_models(
    estimator: Estimator | str,
    challengers: Mapping[str, Challenger],
    lower_is_better: bool | Collection[str],
) -> dict[str, GivenModel]:
    if BASELINE in challengers:
        raise ValueError(f"Two methods are named {BASELINE!r}.")
    sources = {BASELINE: estimator} | {str(name): model for name, model in challengers.items()}
    if isinstance(lower_is_better, bool | np.bool_):
        lower_is_better = [BASELINE] if lower_is_better else []
    names = as_list(lower_is_better)
    if unknown := [name for name in names if name not in sources]:
        raise ValueError(
            f"lower_is_better names {listing(unknown)}. It takes True, or some of "
            f"{listing(sources)}."
        )
    given = {}
    for name, source in sources.items():
        if isinstance(source, tuple) and name != BASELINE:
            model, columns = source
            given[name] = GivenModel(model, name in names, columns)
        else:
            given[name] = GivenModel(source, name in names)
    return given


def _refuse_a_rare_default_label(problem: Problem, approval_rate: float) -> None:
    """To accept most people when few have the label 1 shows that 1 marks the bad outcome."""
    share = problem.weight[:, 1].sum() / problem.weight.sum()
    if approval_rate - share > 0.5:
        raise ValueError(
            f"approval_rate={approval_rate:g} accepts most rows, but only {share:.0%} have the "
            f"label {problem.labels.pos_label!r}, which is taken as favourable by default. Set "
            "pos_label to the label of a good outcome."
        )


def _run_splits(
    studies: Iterator[Study],
    alternatives: Mapping[str, Method],
    time_limit: float,
    n_jobs: int | None,
    bar: tqdm,
) -> Iterator[tuple[Study, dict[str, Run]]]:
    """Each split's runs. The later splits get whatever time the first one leaves."""
    seconds_left = time_limit
    for study in studies:
        bar.set_postfix_str(BASELINE)
        runs = {BASELINE: run_plain(PRESENT, study)} | dict.fromkeys(alternatives, Run())
        deadline = time.time() + seconds_left
        # The others need a worker, and the time that it takes to start must not starve ours.
        names = sorted(alternatives, key=lambda name: alternatives[name].toolkit != OURS)
        # Threads that each change the warning filters can leave them changed. This restores them.
        with warnings.catch_warnings(action="ignore"):
            jobs = Parallel(n_jobs, return_as="generator")(
                delayed(run_method)(alternatives[name], study, deadline, len(names) - done)
                for done, name in enumerate(names)
            )
            for name in names:
                bar.set_postfix_str(name)
                runs[name] = next(jobs)
                bar.update()
            next(jobs, None)  # Its end releases joblib's workers.
        seconds_left = deadline - time.time()
        runs[CONSTANT] = run_plain(NO_MODEL, study)
        yield study, runs
        if seconds_left <= 0:
            return

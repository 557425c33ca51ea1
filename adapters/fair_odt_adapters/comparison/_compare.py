"""Choose the methods, run each on the same splits, and collect what it decided."""

import time
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import entry_points
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from fair_odt_plugins.evidence import check_confidence
from fair_odt_plugins.inputs import as_list, check_number, cut_params
from fair_odt_plugins.problem import Constraints, Objective, pose, resolve
from fair_odt_plugins.support import listing

from ..registry import ENTRY_POINT_GROUP, load_method
from . import _aif360_peers, _fairlearn_peers, _registered
from ._figures import Run, Split
from ._parts import CALIBRATION, TEST, TRAIN, Part, assign, read_test
from ._result import Comparison
from ._study import BASELINE, CONSTANT, CannotDo, Entry, Question, Study

_OURS = "fair-odt-plugins"
_STYLES = {"aif360": _aif360_peers.from_class, "fairlearn": _registered.from_class}


class Method(NamedTuple):
    toolkit: str
    entry: Callable[[Study], Entry]


_PEERS = {
    "ThresholdOptimizer": Method("fairlearn", _fairlearn_peers.threshold_optimizer),
    "ExponentiatedGradient": Method("fairlearn", _fairlearn_peers.exponentiated_gradient),
    "RejectOptionClassification": Method("aif360", _aif360_peers.reject_option),
    "EqOddsPostprocessing": Method("aif360", _aif360_peers.equalized_odds),
    "CalibratedEqOddsPostprocessing": Method("aif360", _aif360_peers.calibrated_equalized_odds),
}


def compare(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sensitive_features: Any,
    constraints: Constraints = "demographic_parity",
    tol: float | None = 0.02,
    methods: Any = None,
    pos_label: Any = None,
    objective: Objective = "accuracy_score",
    confidence: float | None = None,
    threshold: float | None = None,
    approval_rate: float | None = None,
    challengers: Mapping[str, Any] | None = None,
    control_features: Any = None,
    sample_weight: Any = None,
    weights: Any = None,
    groups: Any = None,
    test: Any = None,
    n_splits: int = 1,
    test_size: float = 0.3,
    calibration_size: float = 0.3,
    n_jobs: int | None = None,
    verbose: bool = True,
    random_state: Any = 0,
    **params: Any,
) -> Comparison:
    """Is there a less discriminatory alternative to this model, and what does it cost?

    Methods from three toolkits are fitted on the same rows, and scored beside it on others.

    Parameters
    ----------
    estimator : classifier, FrozenEstimator or str
        The model. A frozen one is reviewed as it is, and must not have been trained on these rows;
        any other is cloned and trained. A string names the column of X that has its scores for the
        favourable label, or is ``"precomputed"`` if X has nothing else.
    X, y, sensitive_features, control_features, sample_weight, weights, groups, **params
        As a post-processor's ``fit`` takes them. The rows are split within each group and label.
    constraints, tol, objective, pos_label
        As in the post-processors. Without `pos_label`, labels other than 0/1, -1/1 or boolean
        leave it unknown which decision is the favourable one, and so who is worse off.
    confidence : float, optional
        Asks each of this project's methods for its guarantee on new people.
    threshold : float, optional
        The least score that is accepted today. The default is the model's own ``predict``.
    approval_rate : float, optional
        The share that is accepted today. The model and the challengers are cut at that rate, and
        every method must keep to it within 0.01; with `confidence`, within 0.03.
    challengers : dict, optional
        Your own alternatives by name, each in any form that `estimator` takes.
    methods : list, optional
        Names, and ``(name, estimator)`` pairs for your own settings, where a post-processor
        without an `estimator` gets the base model. The default is every registered method, the
        five peers, and this project's methods again as ``*_with_margin``, aimed far enough inside
        the bound for the test to confirm it. The model and the best constant are always there.
    test : (X, y, sensitive_features) or dict, optional
        Rows of your own to score on, such as a later period. A dict may have ``X``, ``y`` and any
        other argument that has an entry for each row.
    n_splits : int, default=1
        How many times to repeat the split. The figures are the means.
    test_size, calibration_size : float, default=0.3
        The shares of rows to score on, and to fit the post-processors on.
    n_jobs : int, optional
        How many methods joblib runs at once.
    verbose : bool, default=True
        Whether to show a progress bar.
    random_state : int, default=0
        Seeds the split, the peers' draws, and a base model that has no seed of its own.

    Returns
    -------
    Comparison
        A method that cannot do the task, or fails, has its reason in ``table["error"]``.
    """
    check_number("n_splits", n_splits, 1, 1000, whole=True)
    check_number("test_size", test_size, 0.01, 0.98)
    for name, value, end in (("threshold", threshold, 1e300), ("approval_rate", approval_rate, 1)):
        if value is not None:
            check_number(name, value, 0 if end == 1 else -end, end)
    chosen = _choose(methods, challengers or {})
    per_row = {"sensitive_features": sensitive_features, "control_features": control_features}
    per_row |= {"sample_weight": sample_weight, "weights": weights}
    columns = tuple(
        each for each in (estimator, *(challengers or {}).values()) if isinstance(each, str)
    )
    cuts = bool(columns) or threshold is not None or approval_rate is not None
    asked = resolve(constraints, tol)
    options: dict[str, Any] = {
        "objective": objective,
        "pos_label": pos_label,
        "needs_pos_label": cuts,
    }
    problem, rows = pose(y, constraints=asked, **options, **per_row)
    if confidence is not None:
        check_confidence(confidence, asked)
    question = Question(
        problem,
        constraints,
        tol,
        estimator,
        threshold,
        approval_rate,
        confidence,
        columns,
        len(chosen) - 2,
    )
    if params and not question.can_retrain:
        raise TypeError(f"compare got {listing(params)}, but it trains no model to pass that to.")
    whole, own_test = (
        Part.read(problem, X, y, **per_row, groups=groups),
        test and read_test(problem, test),
    )
    shares = np.array([test_size * (not own_test), 1 - test_size, 0])
    if question.can_retrain:
        check_number("calibration_size", calibration_size, 0.01, 0.99 - test_size)
        shares[1:] = calibration_size, 1 - test_size - calibration_size
    is_seed = isinstance(random_state, int)
    seed = random_state if is_seed else int(check_random_state(random_state).randint(2**31))

    splits, first, given = [], None, rows.positions
    with tqdm(
        total=len(chosen) * n_splits, desc="Comparing", unit="method", disable=not verbose
    ) as bar:
        for split in range(n_splits):
            part = assign(whole, shares, (seed + split) % 2**32, by_label=confidence is None)
            too_few = question.can_retrain and len(np.unique(whole.y[part == TRAIN])) < 2
            if too_few or not (own_test or (part == TEST).any()):
                raise ValueError(f"{len(part)} rows are too few to train, calibrate and test on.")
            calibration = whole.take(part == CALIBRATION)
            both = whole.take(part != TEST) if question.can_retrain else calibration
            scored_on = own_test or whole.take(part == TEST)
            study = Study(
                question,
                whole.take(part == TRAIN),
                calibration,
                both,
                scored_on,
                (seed + split) % 2**32,
                cut_params(params, y, given[part == TRAIN]),
            )
            # A fault in the model itself is the user's to mend, and no method's result.
            runs = {BASELINE: _fit("scikit-learn", chosen[BASELINE].entry(study))}
            others = {name: method for name, method in chosen.items() if name != BASELINE}
            jobs = Parallel(n_jobs, return_as="generator")(
                delayed(_run)(m, study) for m in others.values()
            )
            bar.update()
            for name, run in zip(others, jobs, strict=True):
                runs[name] = run if first is None else run._replace(model=None)
                bar.update()
            origin = np.arange(len(scored_on.y)) if own_test else np.flatnonzero(part == TEST)
            splits.append(Split(scored_on._replace(X=None), origin, runs))
            first = first or study
    assert first is not None
    prints = [each.fingerprint() for each in (whole, own_test) if each]
    return Comparison(first, splits, prints, list(challengers or {}))


def _choose(methods: Any, challengers: Mapping[str, Any]) -> dict[str, Method]:
    """A method that is registered in both styles runs once, in Fairlearn's."""
    known: dict[str, Method] = {}
    for style in _STYLES:
        for point in entry_points(group=ENTRY_POINT_GROUP):
            toolkit, _, name = point.name.partition(".")
            if toolkit == style:
                package = point.dist.name if point.dist else toolkit
                known[name] = Method(package, partial(_load, toolkit, name))
    order = [
        "reject_option",
        "randomized_thresholds",
        "segment_thresholds",
        "leaf_relabelling",
        "optimal_tree",
    ]
    known = {name: known[name] for name in [*order, *sorted(known)] if name in known}
    for name in order:
        known[f"{name}_with_margin"] = Method(_OURS, partial(_load_with_margin, name))
    known |= _PEERS
    chosen = {BASELINE: Method("scikit-learn", _registered.present_model)}
    for name, model in challengers.items():
        if name in (BASELINE, CONSTANT, *known):
            raise ValueError(f"Two methods are named {name!r}.")
        chosen[str(name)] = Method("challenger", partial(_registered.challenger, model))
    methods = list(known) if methods is None else methods
    for item in methods.items() if isinstance(methods, Mapping) else as_list(methods):
        if isinstance(item, tuple) and len(item) == 2:
            name, package = str(item[0]), type(item[1]).__module__.partition(".")[0]
            package = _OURS if package.startswith("fair_odt") else package
            if name in chosen or name == CONSTANT:
                raise ValueError(f"Two methods are named {name!r}.")
            chosen[name] = Method(package, partial(_registered.from_estimator, item[1]))
        elif isinstance(item, str) and item in known:
            chosen[item] = known[item]
        elif item not in (BASELINE, CONSTANT):
            raise ValueError(
                f"methods holds {item!r}, which is neither a (name, estimator) pair nor one of "
                f"{listing(known, most=50)}."
            )
    return chosen | {CONSTANT: Method("scikit-learn", _registered.best_constant)}


def _load(toolkit: str, name: str, study: Study) -> Entry:
    return _STYLES[toolkit](load_method(toolkit, name), study)


def _load_with_margin(name: str, study: Study) -> Entry:
    return _registered.from_class(load_method("fairlearn", name), study, with_margin=True)


def _fit(toolkit: str, entry: Entry) -> Run:
    start = time.perf_counter()
    model = entry.fit()
    seconds, acceptance = time.perf_counter() - start, entry.decide(model)
    if not ((acceptance >= 0) & (acceptance <= 1 + 1e-9)).all():
        raise ValueError("Its decisions are not probabilities.")
    return Run(
        toolkit, entry.asked, model, acceptance.clip(0, 1), seconds, entry.needs_group(model)
    )


def _run(method: Method, study: Study) -> Run:
    run = Run(method.toolkit)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        try:
            entry = method.entry(study)
            run = run._replace(asked=entry.asked)
            run = _fit(method.toolkit, entry)
        except CannotDo as reason:
            run = run._replace(error=str(reason))
        except Exception as error:  # One method's failure is a result, and must not stop the rest.
            run = run._replace(error=f"{type(error).__name__}: {error}")
    return run._replace(notes=" ".join(dict.fromkeys(str(w.message) for w in caught)))

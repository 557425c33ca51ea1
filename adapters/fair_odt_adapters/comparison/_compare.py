"""Choose the methods, run each on the same splits, and collect what it decided."""

import time
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import entry_points
from typing import Any, NamedTuple

from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from fair_odt_plugins.inputs import as_list, check_aligned, seeded_copy
from fair_odt_plugins.problem import Constraints, pose, resolve
from fair_odt_plugins.support import listing

from ..registry import ENTRY_POINT_GROUP, load_method
from . import _aif360_peers, _fairlearn_peers, _registered
from ._result import Comparison, Run
from ._study import BASELINE, CannotDo, Entry, Study, split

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
    test_size: float = 0.3,
    calibration_size: float = 0.3,
    n_jobs: int | None = None,
    verbose: bool = True,
    random_state: Any = 0,
) -> Comparison:
    """Run mitigation methods from three toolkits on the same splits, and score them held out.

    Parameters
    ----------
    estimator : classifier
        The base model, or a Pipeline. A clone of it is trained on the training part.
    X, y, sensitive_features
        All the rows. They are split within each group and label.
    constraints, tol, pos_label
        As in the post-processors. Without `pos_label`, labels other than 0/1, -1/1 or boolean
        leave it unknown which decision is the favourable one, and so who is worse off.
    methods : list, optional
        Names, and ``(name, estimator)`` pairs for your own settings, where a post-processor
        without an `estimator` gets the base model. The default is every registered method and
        the five peers. The unmitigated model is always included.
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
    chosen = _choose(methods)
    if isinstance(estimator, FrozenEstimator | str):
        raise ValueError("compare trains the model itself, so that the test rows are new to it.")
    check_aligned(X=X, y=y, sensitive_features=sensitive_features)
    problem, rows = pose(
        y,
        sensitive_features=sensitive_features,
        constraints=resolve(constraints, tol),
        pos_label=pos_label,
    )
    is_seed = isinstance(random_state, int)
    seed = random_state if is_seed else int(check_random_state(random_state).randint(2**31))
    parts = split(X, problem, rows, test_size, calibration_size, seed)
    estimator = seeded_copy(estimator, seed)
    start = time.perf_counter()
    base = clone(estimator).fit(parts[0].X, parts[0].y)
    base_seconds = time.perf_counter() - start
    study = Study(problem, constraints, tol, estimator, base, *parts, seed)

    runs = {
        BASELINE: Run(
            "scikit-learn", "nothing", base, study.base_decisions(study.test) * 1.0, base_seconds
        )
    }
    jobs = (delayed(_run)(method, study) for method in chosen.values())
    with tqdm(total=len(chosen), desc="Comparing", unit="method", disable=not verbose) as bar:
        for name, run in zip(chosen, Parallel(n_jobs, return_as="generator")(jobs), strict=True):
            runs[name] = run
            bar.update()
    return Comparison(study, runs)


def _choose(methods: Any) -> dict[str, Method]:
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
    known = {name: known[name] for name in [*order, *sorted(known)] if name in known} | _PEERS
    if methods is None:
        return known
    chosen = {}
    for item in methods.items() if isinstance(methods, Mapping) else as_list(methods):
        if isinstance(item, tuple) and len(item) == 2:
            name, package = str(item[0]), type(item[1]).__module__.partition(".")[0]
            package = _OURS if package.startswith("fair_odt") else package
            if name in chosen or name == BASELINE:
                raise ValueError(f"Two methods are named {name!r}.")
            chosen[name] = Method(package, partial(_registered.from_estimator, item[1]))
        elif isinstance(item, str) and item in known:
            chosen[item] = known[item]
        elif item != BASELINE:
            raise ValueError(
                f"methods holds {item!r}, which is neither a (name, estimator) pair nor one of "
                f"{listing(known, most=50)}."
            )
    return chosen


def _load(toolkit: str, name: str, study: Study) -> Entry:
    return _STYLES[toolkit](load_method(toolkit, name), study)


def _run(method: Method, study: Study) -> Run:
    run = Run(method.toolkit)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        try:
            entry = method.entry(study)
            run, start = run._replace(asked=entry.asked), time.perf_counter()
            model = entry.fit()
            seconds = time.perf_counter() - start
            acceptance = entry.decide(model)
            if not ((acceptance >= 0) & (acceptance <= 1 + 1e-9)).all():
                raise ValueError("Its decisions are not probabilities.")
            run = run._replace(model=model, acceptance=acceptance.clip(0, 1), seconds=seconds)
        except CannotDo as reason:
            run = run._replace(error=str(reason))
        except Exception as error:  # One method's failure is a result, and must not stop the rest.
            run = run._replace(error=f"{type(error).__name__}: {error}")
    return run._replace(notes=" ".join(dict.fromkeys(str(w.message) for w in caught)))

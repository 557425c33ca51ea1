"""How weights and groups reach the `fit` of a user's model, with metadata routing on or off."""

import inspect
from collections.abc import Iterator, Mapping

from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.pipeline import Pipeline
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.utils.metadata_routing import get_routing_for_object

from ..support import ArrayLike, Estimator

# Their `fit` takes any keyword, but refuses them all unless routing is on.
_ONLY_BY_ROUTING = (
    FixedThresholdClassifier,
    TunedThresholdClassifierCV,
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
    SelfTrainingClassifier,
)


def is_routing() -> bool:
    return get_config()["enable_metadata_routing"]


def weight_parameter(model: Estimator) -> str | None:
    """The name under which the model's `fit` takes sample weights, if it does."""
    if isinstance(model, Pipeline):
        inner = weight_parameter(model[-1])
        if inner is None or is_routing():
            return inner
        step_name, _ = model.steps[-1]
        return f"{step_name}__{inner}"
    if isinstance(model, _ONLY_BY_ROUTING):
        return weight_parameter(model.estimator) if is_routing() else None
    # A search passes its fit parameters on to the model inside it.
    if _is_search(model):
        return weight_parameter(model.estimator)
    taken = inspect.signature(model.fit).parameters.values()
    takes = any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in taken)
    return "sample_weight" if takes else None


def fit_requests(model: Estimator) -> Iterator[tuple[str, bool | str | None]]:
    """Each `fit` parameter of a model and of those inside it, with what `set_fit_request` said."""
    for part in _parts(model):
        yield from _requests(part, "fit").items()


def requested(model: Estimator, given: Mapping[str, ArrayLike]) -> dict[str, ArrayLike]:
    """Those of `given` that the model asks for, under the names that its `fit` takes."""
    routing = get_routing_for_object(model)
    if hasattr(routing, "route_params"):
        return {name: given[name] for name in routing.consumes("fit", given)}
    params = {}
    for name, request in routing.fit.requests.items():
        # A request is True, or the other name under which the value is given.
        alias = name if request is True else request
        if alias in given:
            params[name] = given[alias]
    return params


def declines_weights(model: Estimator) -> bool:
    """Whether every part that takes sample weights was told not to, or to take others."""
    requests = {request for name, request in fit_requests(model) if name == "sample_weight"}
    return bool(requests) and requests.isdisjoint({True, None, "sample_weight"})


def request_weights(model: Estimator) -> None:
    """Settle open requests as if routing were off: models and scorers take weights, and no others.

    This changes the model, and needs routing to be on.
    """
    for part in _parts(model):
        for method in ("fit", "score"):
            if _requests(part, method).get("sample_weight", False) is None:
                getattr(part, f"set_{method}_request")(sample_weight=hasattr(part, "predict"))
        if _is_search(part) and isinstance(getattr(part, "scoring", None), str):
            part.scoring = get_scorer(part.scoring).set_score_request(sample_weight=True)


def _is_search(model: Estimator) -> bool:
    return hasattr(model, "refit") and hasattr(model, "estimator")


def _parts(model: Estimator) -> list[Estimator]:
    """A model and those inside it, less the frozen ones, which a clone shares with the user."""
    params = model.get_params() if hasattr(model, "get_params") else {}
    frozen = tuple(
        f"{name}__" for name, part in params.items() if isinstance(part, FrozenEstimator)
    )
    inner = [part for name, part in params.items() if not name.startswith(frozen)]
    return [
        part
        for part in (model, *inner)
        if hasattr(part, "fit") and not isinstance(part, type | FrozenEstimator)
    ]


def _requests(part: Estimator, method: str) -> dict[str, bool | str | None]:
    """A part's own requests. The public `get_metadata_routing` mixes in those of its parts."""
    if not hasattr(part, "_get_metadata_request"):
        return {}
    return getattr(part._get_metadata_request(), method).requests

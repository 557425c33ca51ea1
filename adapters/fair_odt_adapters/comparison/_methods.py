"""Which methods a review runs, and what each is called."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from typing import TypeAlias

from fair_odt_plugins import MethodInfo
from fair_odt_plugins.inputs import as_list
from fair_odt_plugins.support import Estimator, listing

from ..registry import ENTRY_POINT_GROUP
from . import _aif360_peers, _fairlearn_peers, _plain_options, _registered
from ._given_models import GivenModel
from ._runs import Method, Search
from ._study import BASELINE, CONSTANT, Entry, Study

OURS = "fair-odt-plugins"
WITH_MARGIN = "_with_margin"

Methods: TypeAlias = Sequence[str | tuple[str, Estimator]] | Mapping[str, Estimator] | str

PRESENT = Method(
    "scikit-learn", _plain_options.present_model, "Present model", "The model as it decides today."
)
NO_MODEL = Method(
    "scikit-learn",
    _plain_options.best_constant,
    "No model",
    "One decision for everybody, or a lottery if a rate must be kept. An alternative must beat it.",
)


_RETRAINED = Method(
    OURS,
    _plain_options.retrained,
    "Retrained without drivers",
    "The same kind of model, trained again without the columns that drive the disparity most.",
)


def _peers(toolkit: str, title: str, **entries: Callable[[Study], Entry]) -> dict[str, Method]:
    methods = {}
    for name, entry in entries.items():
        words = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
        is_blind = entry is _fairlearn_peers.exponentiated_gradient
        methods[name] = Method(toolkit, entry, f"{title} {words}", needs_group=not is_blind)
    return methods


_PEERS = _peers(
    "fairlearn",
    "Fairlearn",
    ThresholdOptimizer=_fairlearn_peers.threshold_optimizer,
    ExponentiatedGradient=_fairlearn_peers.exponentiated_gradient,
) | _peers(
    "aif360",
    "AIF360",
    RejectOptionClassification=_aif360_peers.reject_option,
    EqOddsPostprocessing=_aif360_peers.equalized_odds,
    CalibratedEqOddsPostprocessing=_aif360_peers.calibrated_equalized_odds,
)


def choose_alternatives(
    methods: Methods | None, challengers: Mapping[str, GivenModel], blind_only: bool
) -> dict[str, Method]:
    """The challengers, and then the `methods` in their order."""
    known, with_margin = _known()
    if methods is None:
        methods = [name for name, each in known.items() if not (blind_only and each.needs_group)]
    known |= with_margin
    chosen: dict[str, Method] = {}

    def add(name: str, method: Method, taken: Mapping[str, Method]) -> None:
        if name in (BASELINE, CONSTANT, *taken):
            raise ValueError(
                f"Two methods are named {name!r}, counting the built-in ones. Rename yours."
            )
        chosen[name] = method

    for name, given in challengers.items():
        entry = partial(_plain_options.challenger, name, given)
        add(name, Method("challenger", entry, name), known)
    for item in _as_items(methods):
        if isinstance(item, tuple) and len(item) == 2:
            add(str(item[0]), _own_method(str(item[0]), item[1]), chosen)
        elif isinstance(item, str) and item in known:
            chosen[item] = known[item]
        elif item not in (BASELINE, CONSTANT):
            raise ValueError(
                f"methods holds {item!r}, which is neither a (name, estimator) pair nor one of "
                f"{listing(known, most=50)}."
            )
    return chosen


def _as_items(methods: Methods) -> list[str | tuple[str, Estimator]]:
    return list(methods.items()) if isinstance(methods, Mapping) else as_list(methods)


def _own_method(name: str, estimator: Estimator) -> Method:
    if isinstance(estimator, type):
        raise TypeError(f"methods takes an estimator, and not its class: {estimator.__name__}().")
    package = type(estimator).__module__.partition(".")[0]
    toolkit = OURS if package.startswith("fair_odt") else package
    entry = partial(_registered.from_estimator, estimator)
    info = _registered.info_of(estimator)
    return Method(toolkit, entry, name, info.description, info.needs_group)


def _known() -> tuple[dict[str, Method], dict[str, Method]]:
    """The methods that run by default, and their other names, which ask for no guarantee.

    A method that is registered in both styles runs once, in Fairlearn's.
    """
    points: dict[str, EntryPoint] = {}
    for point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=_listing_order):
        toolkit, _, name = point.name.partition(".")
        if toolkit in ("fairlearn", "aif360"):
            points.setdefault(name, point)
    plain = {}
    with_margin = {}
    for name, point in points.items():
        package = point.dist.name if point.dist else point.name.partition(".")[0]
        info = _declared(point)
        plain[name] = Method(
            package,
            partial(_load, point, True),
            info.title or name,
            info.description,
            info.needs_group or point.name.startswith("aif360."),
        )
        if info.title:
            with_margin[name + WITH_MARGIN] = plain[name]._replace(
                entry=partial(_load, point, False)
            )
    return plain | {"without_drivers": _RETRAINED} | _PEERS, with_margin


def _declared(point: EntryPoint) -> MethodInfo:
    """A class that cannot be imported declares nothing, and fails when it is run."""
    if not point.name.startswith("fairlearn."):
        return MethodInfo()
    try:
        return _registered.info_of(point.load())
    except ImportError:
        return MethodInfo()


def _listing_order(point: EntryPoint) -> tuple[bool, int, str]:
    return not point.name.startswith("fairlearn."), _declared(point).position, point.name


def _load(point: EntryPoint, certified: bool, study: Study) -> Entry | Search:
    if point.name.startswith("aif360."):
        return _aif360_peers.from_class(point.load(), study)
    return _registered.from_class(point.load(), study, certified=certified)

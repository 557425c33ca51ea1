"""AIF360's own post-processors, and algorithms that are registered in its style."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fair_odt_plugins.inputs import BinaryLabels, Categories, CutoffClassifier, acceptance_of
from fair_odt_plugins.problem import rates_of, share
from fair_odt_plugins.support import ArrayLike, MatrixLike, require

from ._peers import only_parity, rate_names, unheeded
from ._randomized import RandomizedClassifier
from ._registered import with_approval_rate
from ._study import CannotDo, Entry, Present, Study

if TYPE_CHECKING:
    from aif360.algorithms import Transformer
    from aif360.datasets import BinaryLabelDataset

# A registered algorithm's probabilities are the mean of this many draws.
_DRAWS = 20
_SIDES = {"unprivileged_groups": [{"side": 0}], "privileged_groups": [{"side": 1}]}
_REJECT_METRICS = {
    ("selection_rate",): "Statistical parity difference",
    ("true_positive_rate",): "Equal opportunity difference",
    ("false_negative_rate",): "Equal opportunity difference",
    ("average_odds",): "Average odds difference",
    ("true_positive_rate", "false_positive_rate"): "Average odds difference",
}
_CALIBRATED_COSTS: dict[tuple[str, ...], str] = {
    ("true_positive_rate",): "fnr",
    ("false_negative_rate",): "fnr",
    ("false_positive_rate",): "fpr",
    ("true_negative_rate",): "fpr",
}

Chances = Callable[["Transformer", "BinaryLabelDataset"], np.ndarray]
"""Takes a fitted algorithm and a dataset to each row's chance of the favourable label."""


@contextmanager
def _contained() -> Iterator[None]:
    """AIF360 logs on import, adds a root logging handler, and seeds NumPy's global generator."""
    root, state = logging.getLogger(), np.random.get_state()  # noqa: NPY002
    handlers = root.handlers[:]
    level = root.level
    root.setLevel(logging.ERROR)
    try:
        yield
    finally:
        root.handlers[:] = handlers
        root.setLevel(level)
        np.random.set_state(state)  # noqa: NPY002


def _algorithms() -> ModuleType:
    with _contained():
        return require("aif360.algorithms.postprocessing", "aif360")


@dataclass(frozen=True)
class Datasets:
    """Makes AIF360's dataset of the present model's scores and decisions."""

    present: Present
    groups: Categories
    privileged: int
    labels: BinaryLabels

    def predicted(
        self, X: MatrixLike, sensitive_features: ArrayLike | None
    ) -> "BinaryLabelDataset":
        frame = pd.DataFrame(
            {
                "side": self.groups.encode(sensitive_features) == self.privileged,
                "label": acceptance_of(self.present.decider, X, self.labels, {}),
            }
        )
        dataset = require("aif360.datasets", "aif360").BinaryLabelDataset(
            df=frame.astype(float), label_names=["label"], protected_attribute_names=["side"]
        )
        dataset.scores = self.present.scores(X)[:, None]
        return dataset


class Aif360Classifier(RandomizedClassifier):
    """A fitted AIF360 post-processor, as `peer`, on the present model's scores."""

    def __init__(self, peer: "Transformer", datasets: Datasets, chances: Chances) -> None:
        self.peer = peer
        self.datasets = datasets
        self.chances = chances
        self.labels = datasets.labels

    def acceptance(self, X: MatrixLike, sensitive_features: ArrayLike | None) -> np.ndarray:
        with _contained():
            return self.chances(self.peer, self.datasets.predicted(X, sensitive_features))


def reject_option(study: Study) -> Entry:
    parity = only_parity(study)
    if parity.tol is None or rate_names(study) not in _REJECT_METRICS:
        raise CannotDo(f"It has no metric for {parity}.")
    metric = _REJECT_METRICS[rate_names(study)]
    peer = _algorithms().RejectOptionClassification(
        **_SIDES, metric_name=metric, metric_ub=parity.tol, metric_lb=-parity.tol
    )
    asked = f"{metric.lower()} within {parity.tol:g}; maximises balanced accuracy"
    return _post_processor(study, asked, peer, _own_labels)


def _own_labels(peer: "Transformer", dataset: "BinaryLabelDataset") -> np.ndarray:
    return peer.predict(dataset).labels[:, 0]


def _refuse_an_approval_rate(study: Study) -> None:
    if study.question.asked_rate is not None:
        raise CannotDo("It cannot keep to an approval rate.")


def equalized_odds(study: Study) -> Entry:
    _refuse_an_approval_rate(study)
    asked = "equalized_odds, exactly: it has no other constraint, and no tolerance"
    return _post_processor(study, asked, _algorithms().EqOddsPostprocessing(**_SIDES), _flip_rates)


def _flip_rates(peer: "Transformer", dataset: "BinaryLabelDataset") -> np.ndarray:
    """Its own `predict` flips a share of each batch, rounded down: nobody who comes alone."""
    # Its solution lists the privileged side first, and in each side the accepted first.
    by_side_and_label = peer.model_params.x.reshape(2, 2)[::-1, ::-1]
    side = dataset.protected_attributes[:, 0]
    label = dataset.labels[:, 0]
    return by_side_and_label[side.astype(int), label.astype(int)]


def calibrated_equalized_odds(study: Study) -> Entry:
    _refuse_an_approval_rate(study)
    cost = _CALIBRATED_COSTS.get(rate_names(study), "weighted")
    peer = _algorithms().CalibratedEqOddsPostprocessing(**_SIDES, cost_constraint=cost)
    threshold = _todays_threshold(study)
    asked = (
        f"equal generalized error cost ({cost}) with calibrated scores, cut at {threshold:.4g}: "
        "it takes no bound"
    )
    return _post_processor(study, asked, peer, _MixedWithBaseRate(threshold))


def _todays_threshold(study: Study) -> float:
    """The least probability of the favourable label that is accepted today."""
    decider = study.present.decider
    oriented = study.calibration_scores
    if isinstance(decider, CutoffClassifier):
        return 1 - decider.threshold if decider.lower_is_better else decider.threshold
    accepted = study.on_calibration.acceptance == 1
    return 0.5 if (accepted == (oriented > 0.5)).all() else float(oriented[accepted].min(initial=1))


@dataclass(frozen=True)
class _MixedWithBaseRate:
    """By chance, a row's score gives way to its side's base rate. Either is then cut."""

    threshold: float

    def __call__(self, peer: "Transformer", dataset: "BinaryLabelDataset") -> np.ndarray:
        is_privileged = dataset.protected_attributes[:, 0] == 1
        mix = np.where(is_privileged, peer.priv_mix_rate, peer.unpriv_mix_rate).clip(0, 1)
        base_rate = np.where(is_privileged, peer.base_rate_priv, peer.base_rate_unpriv)
        by_score = dataset.scores[:, 0] >= self.threshold
        return mix * (base_rate >= self.threshold) + (1 - mix) * by_score


def from_class(kind: type, study: Study) -> Entry:
    """A registered post-processor that takes the two sides, `constraints` and `tol`."""
    question = study.question
    constraints = with_approval_rate(question.constraints, study)
    peer = kind(**_SIDES, constraints=constraints, tol=question.tol)
    return _post_processor(study, question.request, peer, _mean_of_draws, "approval rate")


def _mean_of_draws(peer: "Transformer", dataset: "BinaryLabelDataset") -> np.ndarray:
    total = np.zeros(len(dataset.labels))
    for seed in range(_DRAWS):
        peer.seed = seed
        total += _own_labels(peer, dataset)
    return total / _DRAWS


def _post_processor(
    study: Study, asked: str, peer: "Transformer", chances: Chances, *heeded: str
) -> Entry:
    asked += unheeded(study, "sample_weight", *heeded)
    problem = study.problem
    part = study.calibration
    if len(problem.blocks) != 2:
        raise CannotDo(f"It compares two groups, and there are {len(problem.blocks)}.")
    if study.calibration_scores.min() < 0 or study.calibration_scores.max() > 1:
        raise CannotDo("It needs a base model that gives probabilities.")
    datasets = Datasets(study.present, problem.blocks.groups, _ahead(study), problem.labels)

    def fit(seconds: float) -> Aif360Classifier:
        with _contained():
            predicted = datasets.predicted(part.X, part.people["sensitive_features"])
            if part.rows.weight is not None:
                predicted.instance_weights = part.rows.weight
            true = predicted.copy(deepcopy=True)
            true.labels = part.rows.positive[:, None].astype(float)
            peer.fit(true, predicted)
        return Aif360Classifier(peer, datasets, chances)

    return Entry(asked, fit)


def _ahead(study: Study) -> int:
    """The group that today's decisions favour, among the people whom the constraints are about."""
    rows = study.calibration.rows
    accepted = rows.total(study.on_calibration.acceptance)
    rates = rates_of(study.problem.constraints)
    lead = sum(share(accepted @ among, rows.total() @ among) for r in rates for among in r.labels)
    return int(np.argmax(lead))

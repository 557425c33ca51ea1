"""AIF360's own post-processors, and algorithms that are registered in its style."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from fair_odt_plugins.support import require

from ._parts import Part
from ._study import CannotDo, Entry, Study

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


@contextmanager
def _contained() -> Iterator[None]:
    """AIF360 logs on import, adds a root logging handler, and seeds NumPy's global generator."""
    root, state = logging.getLogger(), np.random.get_state()  # noqa: NPY002
    handlers, level = root.handlers[:], root.level
    root.setLevel(logging.ERROR)
    try:
        yield
    finally:
        root.handlers[:] = handlers
        root.setLevel(level)
        np.random.set_state(state)  # noqa: NPY002


def _algorithms() -> Any:
    with _contained():
        return require("aif360.algorithms.postprocessing", "aif360")


def reject_option(study: Study) -> Entry:
    parity = study.only_parity
    if parity.tol is None or study.rate_names not in _REJECT_METRICS:
        raise CannotDo(f"It has no metric for {parity}.")
    metric, kind = _REJECT_METRICS[study.rate_names], _algorithms().RejectOptionClassification
    bounds = {"metric_name": metric, "metric_ub": parity.tol, "metric_lb": -parity.tol}
    asked = f"{metric.lower()} within {parity.tol:g}; maximises balanced accuracy"
    return _post_processor(study, asked, lambda: kind(**_SIDES, **bounds), draws=1)


def _refuse_an_approval_rate(study: Study) -> None:
    if study.question.approval_rate is not None:
        raise CannotDo("It cannot keep to an approval rate.")


def equalized_odds(study: Study) -> Entry:
    _refuse_an_approval_rate(study)
    kind = _algorithms().EqOddsPostprocessing
    asked = "equalized_odds, exactly: it has no other constraint, and no tolerance"
    return _post_processor(study, asked, lambda: kind(**_SIDES))


def calibrated_equalized_odds(study: Study) -> Entry:
    _refuse_an_approval_rate(study)
    kind = _algorithms().CalibratedEqOddsPostprocessing
    cost = _CALIBRATED_COSTS.get(study.rate_names, "weighted")
    asked = f"equal generalized error cost ({cost}) with calibrated scores: it takes no bound"
    return _post_processor(study, asked, lambda: kind(**_SIDES, cost_constraint=cost))


def from_class(kind: type, study: Study) -> Entry:
    """A registered post-processor that takes the two sides, `constraints` and `tol`."""
    question = study.question
    settings = {
        **_SIDES,
        "constraints": question.at_approval_rate(question.constraints),
        "tol": question.tol,
    }
    return _post_processor(study, question.request, lambda: kind(**settings))


def _post_processor(
    study: Study, asked: str, make: Callable[[], Any], draws: int = _DRAWS
) -> Entry:
    asked += study.unheeded("sample_weight")
    if len(study.problem.blocks) != 2:
        raise CannotDo(f"It compares two groups, and there are {len(study.problem.blocks)}.")
    if (
        not hasattr(study.base, "predict_proba")
        or np.abs(study.scores(study.test) - 0.5).max() > 0.5
    ):
        raise CannotDo("It needs a base model that gives probabilities.")

    def fit() -> Any:
        with _contained():
            model = make()
            model.fit(*_datasets(study, study.calibration))
        return model

    def decide(model: Any) -> np.ndarray:
        # The mean of several draws, so that it is not charged for the noise of one.
        with _contained():
            dataset, total = _datasets(study, study.test)[1], 0.0
            for draw in range(draws):
                model.seed = (study.seed + draw) % 2**32
                total = total + model.predict(dataset).labels[:, 0]
        return np.asarray(total) / draws

    return Entry(asked, fit, decide)


def _datasets(study: Study, part: Part) -> tuple[Any, Any]:
    """The true labels, and the model's. The group with the higher base rate is the privileged."""
    weight = study.both.rows.total()
    privileged = (weight[:, 1] / weight.sum(axis=1)).argmax()
    frame = pd.DataFrame({"side": part.rows.block == privileged, "label": part.rows.positive})
    true = require("aif360.datasets", "aif360").BinaryLabelDataset(
        df=frame.astype(float), label_names=["label"], protected_attribute_names=["side"]
    )
    true.instance_weights = part.per_row.get("sample_weight", true.instance_weights)
    predicted = true.copy(deepcopy=True)
    predicted.scores = study.scores(part)[:, None]
    predicted.labels = study.base_decisions(part)[:, None].astype(float)
    return true, predicted

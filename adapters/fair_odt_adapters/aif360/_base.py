"""What the AIF360 algorithms share: two sides, and a twin estimator that does the work."""

import inspect
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from aif360.algorithms import Transformer
from aif360.algorithms.transformer import NotFittedError
from aif360.datasets import BinaryLabelDataset

from fair_odt_plugins.inputs import as_list, check_aligned, read_finite
from fair_odt_plugins.problem import Constraint, Constraints, UnsupportedConstraintError
from fair_odt_plugins.rules import Rule
from fair_odt_plugins.support import ArrayLike, Estimator, MatrixLike

from ._datasets import Groups, check_favorable, members

# The twin sees the two sides as groups with these names.
UNPRIVILEGED = "unprivileged"
PRIVILEGED = "privileged"

Twin = TypeVar("Twin", bound=Estimator)
FittedRule = TypeVar("FittedRule", bound=Rule)


class FitRows(NamedTuple):
    """A mask of the rows that an algorithm `decides`, and the data of those rows alone."""

    decides: np.ndarray
    y: np.ndarray
    sides: np.ndarray
    sample_weight: np.ndarray
    weights: np.ndarray | None


class GroupTransformer(Transformer, Generic[Twin]):
    """An algorithm that compares an unprivileged side with a privileged one.

    A subclass is decorated with `parameters_of`, which fills in the constructor's `params`.
    """

    # Whether the rule decides the rows on neither side too. If not, they keep the model's decision.
    _decides_all_rows = False

    constraints: Constraints
    model_: Twin

    def __init__(
        self, unprivileged_groups: Groups, privileged_groups: Groups, **params: object
    ) -> None:
        # AIF360 copies these into the metadata of each dataset that is returned.
        super().__init__(
            **params, unprivileged_groups=unprivileged_groups, privileged_groups=privileged_groups
        )
        self.unprivileged_groups = unprivileged_groups
        self.privileged_groups = privileged_groups
        self._parameter_names = list(params)
        for name, value in params.items():
            setattr(self, name, value)

    def __repr__(self) -> str:
        """The call that makes it, without the parameters that are at their defaults."""
        given = (
            f"{name}={getattr(self, name)!r}"
            for name, parameter in inspect.signature(type(self)).parameters.items()
            if repr(getattr(self, name, parameter.default)) != repr(parameter.default)
        )
        return f"{type(self).__name__}({', '.join(given)})"

    def _twin_parameters(self) -> dict[str, Any]:
        """The constructor's `params`, as they are now."""
        return {name: getattr(self, name) for name in self._parameter_names}

    def _sides(self, dataset: BinaryLabelDataset) -> tuple[np.ndarray, np.ndarray]:
        """A mask of the rows that are on a side, and the side of each of those."""
        unprivileged = members(dataset, self.unprivileged_groups, "unprivileged_groups")
        privileged = members(dataset, self.privileged_groups, "privileged_groups")
        if n_both := int((unprivileged & privileged).sum()):
            raise ValueError(f"{n_both} rows are in unprivileged_groups and in privileged_groups.")
        on_a_side = unprivileged | privileged
        return on_a_side, np.where(unprivileged[on_a_side], UNPRIVILEGED, PRIVILEGED)

    def _fit_rows(self, dataset: BinaryLabelDataset, weights: ArrayLike | None) -> FitRows:
        """The rows that the twin is fitted on. A row on neither side has None as its side."""
        on_a_side, sides = self._sides(dataset)
        self._check_both_sides(sides)
        check_aligned(dataset=dataset.labels, weights=weights)
        if self._decides_all_rows:
            decides = np.ones_like(on_a_side)
            sides_or_none = np.full(len(on_a_side), None, dtype=object)
            sides_or_none[on_a_side] = sides
            sides = sides_or_none
        else:
            decides = on_a_side
            self._check_overall_constraints(n_undecided=int((~decides).sum()))
        return FitRows(
            decides,
            y=dataset.labels[decides, 0],
            sides=sides,
            sample_weight=dataset.instance_weights[decides],
            weights=None if weights is None else read_finite(weights, "weights")[decides],
        )

    def _check_both_sides(self, sides: np.ndarray) -> None:
        if UNPRIVILEGED not in sides:
            raise ValueError(f"No row matches unprivileged_groups={self.unprivileged_groups}.")
        if PRIVILEGED not in sides:
            raise ValueError(f"No row matches privileged_groups={self.privileged_groups}.")

    def _check_overall_constraints(self, n_undecided: int) -> None:
        """Refuse a bound on everybody together, if the rule does not decide everybody."""
        if not n_undecided:
            return
        for constraint in as_list(self.constraints):
            if isinstance(constraint, Constraint) and constraint.overall:
                raise UnsupportedConstraintError(
                    f"{type(self).__name__} cannot take {constraint} here: {n_undecided:,} rows "
                    "are on neither side, and would keep the model's decision. Put every row on a "
                    "side."
                )

    def _fit_twin(self, twin: Twin, X: MatrixLike, rows: FitRows) -> None:
        """Fit it on an X that has only the rows that are decided, and keep it as `model_`."""
        twin.fit(
            X,
            rows.y,
            sensitive_features=rows.sides,
            sample_weight=rows.sample_weight,
            weights=rows.weights,
        )
        self.model_ = twin

    def _fitted_twin(self, dataset: BinaryLabelDataset) -> Twin:
        """The fitted estimator, once it is clear that `dataset` means the same by its labels."""
        if not hasattr(self, "model_"):
            raise NotFittedError(f"Call fit before using this {type(self).__name__}.")
        check_favorable(dataset, self.model_.pos_label)
        return self.model_


class Postprocessing(GroupTransformer[Twin], Generic[Twin, FittedRule]):
    """An algorithm whose twin is a `PostProcessor`."""

    rule_: FittedRule

    def _fit_twin(self, twin: Twin, X: MatrixLike, rows: FitRows) -> None:
        super()._fit_twin(twin, X, rows)
        if n_undecided := int((~rows.decides).sum()):
            twin.rule_ = _noting_undecided(twin.rule_, n_undecided)
        self.rule_ = twin.rule_


def _noting_undecided(rule: FittedRule, n_undecided: int) -> FittedRule:
    """The same rule, which says that its figures leave out the rows on neither side."""
    assert rule.fairness is not None
    source = (
        f"{rule.problem.source}, without the {n_undecided:,} on neither side, which the rule does "
        "not decide"
    )
    problem = replace(rule.problem, source=source)
    return rule.with_fairness(rule.fairness._replace(problem=problem))

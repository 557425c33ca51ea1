"""The rows of a fit, with what each adds to the objective."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

import numpy as np
from scipy import sparse

from ..fitting import FitData
from ..inputs import BinaryLabels, encode_classes, read_weights
from ..problem import Problem, Rows, share
from ..support import Label, listing
from ._task import Floor, TooLargeError, whole_numbers

ObjectiveMode = Literal["acc", "balance", "custom", "weighted"]

# A y with more distinct values than this is an amount, and not a class.
_MOST_CLASSES = 256
# A precision such as 0.3 is taken for the fraction that was meant, to six decimals.
_LARGEST_DENOMINATOR = 10**6


@dataclass(frozen=True)
class Sample:
    """The rows that count, which are those with a sample weight above 0.

    Before any penalty for splits, the objective is ``offset + sum(cost[decision == target])``.

    Attributes
    ----------
    classes
        The labels, sorted.
    label
        Each row's true class, as a position in `classes`.
    size
        Each row's sample weight.
    cost
        What the objective loses if a row is not given its `target`.
    keep
        Picks these rows from the given ones.
    target
        The class that the objective wants for each row. For accuracy, it is the true one.
    offset
        The objective if no row is given its target.
    hidden
        The columns of X that no test may read.
    problem, rows
        The constraints and each row's cell, if there are constraints.
    floor
        The least precision of an accepting leaf, if there is one.
    pos_label
        The class that the user named as the favourable one, if any.
    chances, share_estimated
        If some rows lack an outcome: each row's chance of each class, and their share of all.
    expected
        Each entry of `rows`' expected share of each cell, if the bounds must hold for those too.
    """

    classes: tuple[Label, ...]
    label: np.ndarray
    size: np.ndarray
    cost: np.ndarray
    keep: np.ndarray | slice
    target: np.ndarray
    offset: float = 0.0
    hidden: tuple[int, ...] = ()
    problem: Problem | None = None
    rows: Rows | None = None
    floor: Floor | None = None
    pos_label: Label | None = None
    chances: np.ndarray | None = None
    share_estimated: float = 0.0
    expected: sparse.csr_array | None = None

    def favouring(self, pos_label: Label | None) -> "Sample":
        """With this class as the favourable one. With only one class, there is no choice."""
        if pos_label is None or len(self.classes) == 1:
            return self
        if pos_label not in self.classes:
            known = listing(self.classes)
            raise ValueError(f"pos_label={pos_label!r} is not a label of y: {known}.")
        # The label is kept as y spells it: True for 1, say.
        return replace(self, pos_label=self.classes[self.classes.index(pos_label)])

    def with_floor(self, positive: int, precision: float) -> "Sample":
        """With a least precision for accepting leaves, in whole numbers so that ties are exact.

        A leaf has the precision a / b if ``sum(size * (b * is_positive - a)) >= 0`` over its rows.
        """
        a, b = Fraction(precision).limit_denominator(_LARGEST_DENOMINATOR).as_integer_ratio()
        is_positive = self.label == positive if self.chances is None else self.chances[:, positive]
        surplus, _ = whole_numbers(self.size * (b * is_positive - a))
        return replace(self, floor=Floor(positive, surplus))

    def maximising(self, problem: Problem, rows: Rows, scale: float = 1) -> "Sample":
        """With `scale` times the problem's own objective, which is linear in who is accepted."""
        positive = problem.labels.positive
        given_row = rows.given_row
        gains = scale * problem.coefficients[rows.positive.astype(int)] * rows.weighted_cost
        gain_if_accepted = np.bincount(given_row, gains, rows.n_given)[self.keep]
        accepting_nobody = scale * problem.outcome(np.zeros_like(problem.weight)).value
        return replace(
            self,
            cost=np.abs(gain_if_accepted),
            target=np.where(gain_if_accepted > 0, positive, 1 - positive),
            offset=accepting_nobody + gain_if_accepted[gain_if_accepted < 0].sum(),
        )

    def estimating(self, labels: BinaryLabels, rows: Rows) -> "Sample":
        """With the chances in these `rows`. The likelier class stands for a missing label."""
        assert rows.part is not None and rows.has_outcome is not None
        given_row = rows.given_row
        chances = labels.both_columns(
            np.bincount(given_row, rows.part * rows.positive, rows.n_given)
        )
        chances = chances[self.keep]
        estimated = rows.total(~rows.has_outcome).sum() / rows.total().sum()
        return replace(
            self, label=chances.argmax(axis=1), chances=chances, share_estimated=estimated
        )

    def counting(self, part: np.ndarray) -> "Sample":
        """The same rows, of which only those in the `part` have any weight."""
        sample = replace(self, size=self.size * part, cost=self.cost * part)
        if self.floor is not None:
            surplus = self.floor.surplus * part
            sample = replace(sample, floor=self.floor._replace(surplus=surplus))
        if self.problem is None or self.rows is None:
            return sample
        given = np.zeros(self.rows.n_given)
        given[self.keep] = part
        rows = self.rows.counting(self.rows.kept(given))
        problem = replace(self.problem.on(rows), blocks=self.rows.only(given > 0).blocks)
        return replace(sample, rows=rows, problem=problem)

    def by_class(
        self, key: np.ndarray, n_keys: int, label: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        """The sum of `weight` for each key and class."""
        n_classes = len(self.classes)
        sums = np.bincount(key * n_classes + label, weight, n_keys * n_classes)
        return sums.reshape(-1, n_classes)

    def class_counts(self, key: np.ndarray, n_keys: int) -> np.ndarray:
        """The weight of each class, or its estimate, for each key."""
        if self.chances is None:
            return self.by_class(key, n_keys, self.label, self.size)
        return np.column_stack(
            [np.bincount(key, self.size * each, n_keys) for each in self.chances.T]
        )

    def in_cells(self, values: np.ndarray) -> np.ndarray:
        """From a value for each row of the sample to one for each entry of `rows`.

        They differ where a row has an entry for each group, or each outcome, that it may have.
        """
        assert self.rows is not None
        if self.rows.part is None:
            return values
        given_row = self.rows.given_row
        _, sample_row = np.unique(given_row, return_inverse=True)
        return values[sample_row]


def read_sample(data: FitData, obj_mode: ObjectiveMode) -> Sample:
    """The rows that count, each with the cost that `obj_mode` gives it."""
    label, classes = encode_classes(data.y)
    if len(classes) > _MOST_CLASSES:
        raise TooLargeError(
            f"y has {len(classes):,} distinct values, and the most classes is {_MOST_CLASSES}. "
            "If it is an amount, cut it into classes first, such as y > 1000."
        )
    sample_weight = read_weights(data.sample_weight)
    error_costs = read_weights(data.weights, "weights")
    _check_error_costs(error_costs, obj_mode)

    keep = slice(None) if sample_weight is None else sample_weight > 0
    label = label[keep].astype(np.intp)
    size = np.ones(len(label)) if sample_weight is None else sample_weight[keep]
    if error_costs is not None:
        cost = size * error_costs[keep]
    elif obj_mode == "balance":
        class_size = np.bincount(label, size)
        cost = share(size, np.count_nonzero(class_size) * class_size[label])
    else:
        cost = size
    return Sample(classes, label, size, cost, keep, target=label)


def _check_error_costs(error_costs: np.ndarray | None, obj_mode: ObjectiveMode) -> None:
    takes_costs = obj_mode in ("custom", "weighted")
    if takes_costs and error_costs is None:
        raise ValueError(f"obj_mode={obj_mode!r} needs weights in fit.")
    if not takes_costs and error_costs is not None:
        raise ValueError(
            'weights are error costs, and need obj_mode="custom" or an objective. To count '
            "a row several times, pass sample_weight."
        )

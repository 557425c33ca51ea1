"""What a report judges, and which groups are too rare to count in that."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from ..evidence import FOUR_FIFTHS
from ..inputs import BinaryLabels, check_number
from ..problem import Blocks, Constraint, Constraints, Parity, resolve
from ..support import Label

_DEFAULT_TOL = 0.02


@dataclass(frozen=True)
class Terms:
    """Unless the favourable label `is_named`, by the user or by a fit, it is only the usual one."""

    constraints: tuple[Constraint, ...]
    labels: BinaryLabels
    confidence: float
    min_share: float
    is_named: bool

    def __str__(self) -> str:
        return (
            f"{' and '.join(map(str, self.constraints))}, with "
            f"pos_label={self.labels.pos_label!r}, confidence={self.confidence:g} and "
            f"min_share={self.min_share:g}"
        )

    def judge_as(self, other: "Terms") -> bool:
        """A batch may show only one of the labels, so the other is not compared."""
        return self._judged == other._judged

    @property
    def _judged(self) -> tuple[object, ...]:
        return set(self.constraints), self.labels.pos_label, self.confidence, self.min_share

    def reference(self, blocks: Blocks, column: int | None) -> Label | None:
        """The first reference that a constraint names in a sensitive column, or in all together."""
        names = blocks.groups.columns
        for each in self.constraints:
            if not isinstance(each, Parity) or each.reference is None:
                continue
            if len(names) == 1 or (each.by is None and column is None):
                return each.reference
            if column is not None and each.by is None:
                assert isinstance(each.reference, tuple)
                return each.reference[column]
            if column is not None and each.by in (column, names[column]):
                return each.reference
        return None

    def leaving_out_rare(self, blocks: Blocks, sizes: np.ndarray) -> Blocks:
        """Without the groups under `min_share`, in each sensitive column and in all together.

        A share is of the rows whose group is known. A reference and the largest group always stay.
        """
        if not self.min_share:
            return blocks
        references = {constraint.reference for constraint in self.constraints}
        left_out = set()
        for column in (None, *range(len(blocks.groups.columns))):
            rows: dict[tuple[Label, ...], float] = defaultdict(float)
            for (_, group), size in zip(blocks.keys, sizes.tolist(), strict=True):
                values = group if column is None else (group[column],)
                if None not in values:
                    rows[values] += size
            least = min(self.min_share * sum(rows.values()), max(rows.values(), default=0))
            left_out |= {
                (column, values)
                for values, size in rows.items()
                if size < least and (values[0] if len(values) == 1 else values) not in references
            }
        return replace(blocks, left_out=frozenset(left_out))


def read_terms(
    constraints: Constraints | None, tol: float | None, confidence: float, min_share: float
) -> tuple[Constraint, ...] | None:
    """The constraints, if any were given, once all these arguments have been checked."""
    check_number("confidence", confidence, 0.5, 1 - 1e-9)
    check_number("min_share", min_share, 0, 0.5)
    if constraints is not None:
        return resolve(constraints, _DEFAULT_TOL if tol is None else tol)
    if tol is not None:
        raise ValueError("tol applies to a constraint's name. Give that too, with constraints=.")
    return None


def four_fifths(blocks: Blocks) -> tuple[Constraint, ...]:
    """An audit's constraints: for each sensitive column, and for their intersection."""
    columns = blocks.groups.columns
    each = [name or position for position, name in enumerate(columns)] if columns[1:] else []
    return tuple(Parity("demographic_parity", ratio=FOUR_FIFTHS, by=by) for by in (*each, None))

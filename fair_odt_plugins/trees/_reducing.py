"""From a fit's rows to the smaller task that an optimiser is given."""

from collections.abc import Collection

import numpy as np
from scipy import sparse

from ..columns import Candidates, Split, distinct_columns, distinct_rows, pack_columns, pack_rows
from ._sample import Sample
from ._task import MOST_ANSWERS, Task, TooLargeError, whole_numbers

# About how many bytes a distinct row takes for each class, beside a byte for each test.
_BYTES_FOR_A_CLASS = 64


def reduce_to_task(
    candidates: Candidates,
    sample: Sample,
    depth: int,
    split_cost: float,
    barred: Collection[Split] = (),
) -> tuple[Task, list[int]]:
    """The task on distinct rows and distinct tests, and which of the candidates those tests are."""
    bits = candidates.bits
    if barred:
        # If everybody fails a test, it is left out like any other constant one.
        bits = bits & pack_rows(np.array([[test not in barred for test in candidates.tests]]))
    example, pattern = distinct_rows(bits)
    n_patterns = len(example)
    n_tests = len(candidates.tests)
    _check_size(n_patterns, n_tests, len(sample.classes))

    octets = bits.take(example, axis=0).view(np.uint8)
    answers = np.unpackbits(octets, axis=1, count=n_tests, bitorder="little").view(bool)
    kept = distinct_columns(pack_columns(answers), n_patterns)
    if len(kept) < n_tests:
        answers = answers.take(kept, axis=1)

    whole_costs, cost_unit = whole_numbers(sample.cost)
    gain = sample.by_class(pattern, n_patterns, sample.target, whole_costs)
    unit = cost_unit * (1 - split_cost)
    floor = sample.floor
    if floor is not None:
        floor = floor._replace(surplus=np.bincount(pattern, floor.surplus))
    cells, expected_cells = _cells(sample, pattern, n_patterns)
    task = Task(
        answers=answers,
        gain=gain,
        unit=unit,
        penalty=_penalty(split_cost, unit, gain),
        depth=min(int(depth), len(kept)),
        size=np.bincount(pattern, sample.size),
        problem=sample.problem,
        cells=cells,
        expected_cells=expected_cells,
        floor=floor,
    )
    return task, kept.tolist()


def _check_size(n_patterns: int, n_tests: int, n_classes: int) -> None:
    if n_patterns * (n_tests + _BYTES_FOR_A_CLASS * n_classes) > MOST_ANSWERS:
        raise TooLargeError(
            f"X has {n_patterns:,} distinct rows and {n_tests:,} candidate tests, for "
            f"{n_classes:,} classes, which is too much to hold. Drop columns, merge "
            "rare categories, or fit on a sample of the rows."
        )


def _penalty(split_cost: float, unit: float, gain: np.ndarray) -> float:
    """The cost of a split, in units of gain."""
    # Once a split costs more than all the gain there is, costing still more changes nothing.
    prohibitive = gain.sum() + 1
    return float(split_cost / unit if split_cost < prohibitive * unit else prohibitive)


def _cells(
    sample: Sample, pattern: np.ndarray, n_patterns: int
) -> tuple[sparse.csr_array | None, sparse.csr_array | None]:
    """Each pattern's weight in each cell, and its expected weight, as far as they are asked for."""
    rows = sample.rows
    if rows is None:
        return None, None
    weight = sample.size if rows.weight is None else rows.weight
    pattern = sample.in_cells(pattern)
    cells = sparse.csr_array((weight, (pattern, rows.cell)), (n_patterns, 2 * len(rows.blocks)))
    if sample.expected is None:
        return cells, None
    members = sparse.csr_array((weight, (pattern, np.arange(len(weight)))))
    return cells, members @ sample.expected

"""How many rows a guarantee takes. These are estimates for planning, and no part of any proof."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ..inputs import check_flag, check_number
from ..problem import Band, Blocks, Constraint, Constraints, Parity, Problem, rates_of, resolve
from ..support import listing


def rows_needed(
    constraints: Constraints = "demographic_parity",
    tol: float | None = 0.05,
    *,
    confidence: float = 0.95,
    n_groups: int = 2,
    base_rate: float = 0.5,
    rate: float = 0.5,
    randomized: bool = False,
) -> int:
    """About how many rows each group needs for ``confidence=`` to give a useful rule.

    That is, for a method without chance to certify a rule nine times in ten, or for randomized
    thresholds to rely fully on the scores. A model that is not prefit needs about as many again.

    Parameters
    ----------
    constraints, tol, confidence
        As in the estimators. A floor or a capacity is taken to be cleared by 0.05.
    n_groups : int, default=2
        The groups, all of one size.
    base_rate : float, default=0.5
        The share of a group's rows that are positive.
    rate : float, default=0.5
        What the constrained rate will be. For a gap, 0.5 is the worst case.
    randomized : bool, default=False
        Whether the method is randomized thresholds.

    Examples
    --------
    >>> rows_needed(tol=0.05, randomized=True), rows_needed(tol=0.05)
    (970, 8800)
    """
    asked = resolve(constraints, tol)
    check_confidence(confidence, asked)
    check_number("n_groups", n_groups, 2, 10_000, whole=True)
    check_number("base_rate", base_rate, 1e-6, 1 - 1e-6)
    check_number("rate", rate, 1e-6, 1 - 1e-6)
    check_flag("randomized", randomized)
    blocks, weight = Blocks.numbered(n_groups), np.tile([1 - base_rate, base_rate], (n_groups, 1))
    plain = [replace(c, by=None, reference=None) if isinstance(c, Parity) else c for c in asked]
    bands = [band for constraint in plain for band in constraint.bands(blocks, weight)]
    return _rounded(max(each.max() for _, each in _growth(bands, confidence, rate, randomized)))


def check_confidence(confidence: float, constraints: Sequence[Constraint]) -> None:
    check_number("confidence", confidence, 0.5, 1 - 1e-9)
    if not constraints:
        raise ValueError("confidence is for constraints, and there are none.")
    for constraint in constraints:
        least, most = constraint.allowed
        if most in (0, least) or (constraint.measure == "ratio" and least == 1):
            raise ValueError(
                f"No sample can guarantee {constraint}, except by ignoring the scores. With "
                "confidence, leave the bound some room: set tol above 0."
            )


def shortfalls(problem: Problem, confidence: float, rate: float, randomized: bool) -> str:
    """The groups with too few of the problem's rows, and how many they need; or else nothing."""
    found: dict[str, tuple[float, float]] = {}
    for band, growth in _growth(problem.bands, confidence, rate, randomized):
        for side, factor in zip(band.sides, growth, strict=True):
            name = band.constraint.describe_side(problem.blocks, side)
            found[name] = max(found.get(name, (0, 0)), (factor, problem.weight[side].sum()))
    short = sorted((name for name in found if found[name][0] > 1), key=found.__getitem__)[::-1]

    def need(name: str) -> str:
        factor, rows = found[name]
        return f"{name} has {rows:,.0f} rows and needs about {_rounded(factor * rows):,}"

    return listing(short, most=5, show=need)


def _growth(
    bands: list[Band], confidence: float, rate: float, randomized: bool
) -> Iterator[tuple[Band, np.ndarray]]:
    """By what factor each side's rows must grow."""
    claims = sum(
        len(b.high) * len(b.low) - (b.high == b.low) * len(b.low) if b.slope else len(b.low)
        for b in bands
    )
    claims, one_rate = max(1, claims), len(rates_of(band.constraint for band in bands)) == 1
    for band in bands:
        least, most = band.constraint.allowed
        room = band.slack + (1 - band.slope) * rate if band.slope else min(0.05, (most - least) / 2)
        spread = (rate * (1 - rate) if one_rate or not randomized else 0.25) * (1 + band.slope**2)
        if randomized:
            rows = ndtri((1 - confidence) / claims) ** 2 * spread / room**2 / 0.8
        else:
            errors = ndtri(confidence) - np.sqrt(2) * ndtri(0.1 / claims)
            rows = 2 * errors**2 * spread / (0.85 * room) ** 2
        yield band, rows / band.rate.rows_behind(band.pool(band.weight))


def _rounded(rows: float) -> int:
    """Up, to two digits."""
    unit = 10 ** max(0, int(np.log10(rows)) - 1)
    return int(np.ceil(rows / unit)) * unit

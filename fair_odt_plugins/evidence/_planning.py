"""How many rows a guarantee takes. These are estimates for planning, and no part of any proof."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from ..inputs import check_flag, check_number
from ..problem import Band, Blocks, Constraint, Constraints, Problem, rates_of, resolve
from ..support import listing

# A floor or a ceiling is taken to be cleared by this much.
_USUAL_CLEARANCE = 0.05

# How often a fixed-sequence test may fail to certify a good rule.
_MISS_RATE = 0.1

# Its tightest rule is fitted this far into the bound's tolerance.
_ROOM_USED = 0.85

# Randomized thresholds keep this share of their rows for the proof.
_PROVING_SHARE = 0.8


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
    constraints : str, Constraint or a list of them, default="demographic_parity"
        What must hold. A floor or a capacity is taken to be cleared by 0.05.
    tol : float, default=0.05
        For a constraint given by name, the most that the largest rate may exceed the smallest.
    confidence : float, default=0.95
        The probability with which the constraints must hold in the population.
    n_groups : int, default=2
        The groups, all of one size.
    base_rate : float, default=0.5
        The share of a group's rows that are positive.
    rate : float, default=0.5
        What the constrained rate will be. For a gap, 0.5 is the worst case.
    randomized : bool, default=False
        Whether the method is randomized thresholds.

    Returns
    -------
    int
        The rows of each group, rounded up to two digits.

    See Also
    --------
    monitor : Judges a bound on rows that you have.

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
    blocks = Blocks.numbered(n_groups)
    one_row_each = np.tile([1 - base_rate, base_rate], (n_groups, 1))
    plain = [constraint.on_plain_groups() for constraint in asked]
    growth = _growth(plain, blocks, one_row_each, confidence, rate, randomized)
    return _rounded(max(factors.max() for _, _, factors in growth))


def check_confidence(confidence: float, constraints: Sequence[Constraint]) -> None:
    check_number("confidence", confidence, 0.5, 1 - 1e-9)
    if not constraints:
        raise ValueError("confidence is for constraints, and there are none.")
    for constraint in constraints:
        if not constraint.has_slack:
            raise ValueError(
                f"No sample can guarantee {constraint}, except by ignoring the scores. With "
                "confidence, leave the bound some room: set tol above 0."
            )


def shortfalls(problem: Problem, confidence: float, rate: float, randomized: bool) -> str:
    """The groups with too few of the problem's rows, and how many they need; or else nothing."""
    found: dict[str, tuple[float, float]] = {}
    growth = _growth(
        problem.constraints, problem.blocks, problem.weight, confidence, rate, randomized
    )
    for constraint, band, factors in growth:
        for subgroup, factor in zip(band.subgroups, factors, strict=True):
            name = constraint.describe_subgroup(problem.blocks, subgroup)
            found[name] = max(found.get(name, (0, 0)), (factor, problem.weight[subgroup].sum()))
    short = sorted((name for name in found if found[name][0] > 1), key=found.__getitem__)[::-1]

    def need(name: str) -> str:
        factor, rows = found[name]
        return f"{name} has {rows:,.0f} rows and needs about {_rounded(factor * rows):,}"

    return listing(short, most=5, show=need)


def _growth(
    constraints: Sequence[Constraint],
    blocks: Blocks,
    weight: np.ndarray,
    confidence: float,
    rate: float,
    randomized: bool,
) -> Iterator[tuple[Constraint, Band, np.ndarray]]:
    """By what factor each subgroup's rows must grow.

    By the normal approximation, z standard errors fit in a bound's slack at z² × variance / slack²
    rows.
    """
    bands = [(each, band) for each in constraints for band in each.bands(blocks, weight)]
    n_claims = max(1, sum(len(band.pairs if band.slope else band.low) for _, band in bands))
    # With several rates, randomized thresholds use a bound that holds whatever the rate.
    knows_rate = len(rates_of(constraints)) == 1 or not randomized
    for constraint, band in bands:
        least, most = constraint.allowed
        tolerance = min(_USUAL_CLEARANCE, (most - least) / 2)
        if band.slope:
            tolerance = band.slack + (1 - band.slope) * rate
        variance = (rate * (1 - rate) if knows_rate else 0.25) * (1 + band.slope**2)
        if randomized:
            z = ndtri((1 - confidence) / n_claims)
            rows = z**2 * variance / tolerance**2 / _PROVING_SHARE
        else:
            # Half of the rows fit the rule and half test it, and both halves have their luck.
            z = ndtri(confidence) - np.sqrt(2) * ndtri(_MISS_RATE / n_claims)
            rows = 2 * z**2 * variance / (_ROOM_USED * tolerance) ** 2
        yield constraint, band, rows / band.rate.rows_behind(band.pool(weight), rate)


def _rounded(rows: float) -> int:
    """Up, to two digits."""
    unit = 10 ** max(0, int(np.log10(rows)) - 1)
    return int(np.ceil(rows / unit)) * unit

"""From a batch's decisions, outcomes and groups to its counts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..evidence import is_worse_than_chance
from ..inputs import read_weights
from ..problem import NO_OUTCOME, Blocks, Rows, share
from ..support import ArrayLike, MissingGroups
from ._decisions import Batch, People
from ._periods import Periods, period_name
from ._tally import Tally
from ._terms import Terms

# About how often outcomes that are missing by chance are taken to be unlike the known ones.
_BY_CHANCE = 1e-7

# Fisher's test multiplies two counts, as 64-bit integers.
_MOST_PEOPLE = 3_000_000_000


def read_counts(counts: ArrayLike | None, periods: Periods) -> np.ndarray | None:
    """The number of people whom each row stands for."""
    people = read_weights(counts, "counts")
    if people is None:
        return None
    if (people % 1).any():
        raise ValueError(
            f"counts must be whole numbers of people, and holds {people[people % 1 > 0][0]:g}. "
            "Shares and survey weights do not say how many people were seen."
        )
    if people.sum() > _MOST_PEOPLE:
        raise ValueError(f"counts adds up to {people.sum():,.0f}; the most is {_MOST_PEOPLE:,}.")
    if not (sizes := np.bincount(periods.of_row, people)).all():
        empty = period_name(periods.labels[sizes.argmin()])
        raise ValueError(f"counts is zero in every row of the period {empty}. Drop those rows.")
    return people


def count(
    batch: Batch,
    y: ArrayLike | None,
    has_outcome: np.ndarray | None,
    people: People,
    periods: Periods,
    missing_groups: MissingGroups,
    *,
    blocks: Blocks | None = None,
    weight: np.ndarray | None = None,
) -> Tally:
    """In the `blocks` of a rule's fit, if there are any. A row may stand for `weight` people."""
    nobody = np.zeros(len(batch.acceptance), dtype=bool)
    rows = Rows.learn(
        nobody if y is None else batch.labels.is_positive(y),
        weight,
        people["sensitive_features"],
        people["control_features"],
        missing_groups,
        blocks,
        nobody if y is None else has_outcome,
        are_counts=True,
    )
    tally = Tally.of(rows, batch.acceptance, periods)
    if batch.medians is not None:
        tally = replace(tally, medians=batch.medians)
    return tally


def unlike_the_known(
    acceptance: np.ndarray,
    has_outcome: np.ndarray,
    scores: np.ndarray,
    periods: Periods,
    rows: np.ndarray,
) -> np.ndarray:
    """The rows of each period and decision whose known outcomes cannot stand for the others.

    That is so if too many of the others score beyond all the known rows, as when a new rule accepts
    people whom the old one never did.
    """
    is_unlike = np.zeros(len(scores), dtype=bool)
    for has_decision in (acceptance > 0, acceptance < 1):
        cell = np.where(has_decision, periods.of_row, periods.n_batches)
        known = pd.Series(np.where(has_outcome & (rows > 0), scores, np.nan)).groupby(cell)
        is_beyond = (scores < known.transform("min")) | (scores > known.transform("max"))
        n_rows, n_unknown, n_beyond = (
            np.bincount(cell, rows * marked)[cell] for marked in (1, ~has_outcome, is_beyond)
        )
        is_unlike |= has_decision & (share(n_unknown, n_rows) ** n_beyond < _BY_CHANCE)
    return is_unlike


def middles(values: np.ndarray, rows: np.ndarray, periods: Periods) -> np.ndarray:
    """Each period's two middle values, which are one if its number of rows is odd."""
    order = np.lexsort((values, periods.of_row))
    sizes = np.bincount(periods.of_row, rows)
    ranks = (sizes.cumsum() - sizes)[:, None] + np.column_stack([(sizes - 1) // 2, sizes // 2])
    return values[order][rows[order].cumsum().searchsorted(ranks, side="right")]


def medians(values: np.ndarray, rows: np.ndarray, periods: Periods) -> np.ndarray:
    return middles(values, rows, periods).mean(axis=1)


def score_sums(periods: Periods, scores: np.ndarray, squares: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(periods.of_row, each) for each in (scores, squares)])


def check_coding(tally: Tally, terms: Terms, *, is_settled: bool) -> list[str]:
    """A note if the decisions go against the outcomes, as for help to those who may fail.

    The two may also be coded in opposite ways. So a verdict that needs the outcomes is refused,
    unless the user has settled that by naming the favourable label.
    """
    counts = tally.counts[:, :, :NO_OUTCOME].sum(axis=0)
    negatives, positives = counts.swapaxes(0, 1)
    right = negatives[:, 0] * positives[:, 1] + (negatives * positives).sum(axis=1) / 2
    sizes = counts.sum(axis=2)
    auc = share(right.sum(), sizes.prod(axis=1).sum())
    if not is_worse_than_chance(auc, sizes, sizes):
        return []
    label = terms.labels.pos_label
    subject = "The scores" if tally.is_of_scores else "The decisions"
    found = (
        f"{subject} go against the outcomes, clearly worse than chance: those with the outcome "
        f"{label!r} are accepted less often than the others. Check that {label!r} is the "
        "favourable label in both, and that higher scores are better."
    )
    if not is_settled and any(each.needs_labels for each in terms.constraints):
        raise ValueError(f"{found} If all that is as meant, pass pos_label={label!r}.")
    return [found]

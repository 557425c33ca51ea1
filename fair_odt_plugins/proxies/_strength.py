"""How far it goes toward revealing the group, to know that a person is in some set of rows."""

from typing import NamedTuple

import numpy as np

from ..problem import Blocks, Rows, share

# "100% are in the group, against 99% of all" says next to nothing. So a rise in a group's share is
# measured against the room that it has to rise, or against this much if it has less.
_LEAST_ROOM = 0.25
# A fit judges hundreds of sets, so luck must be ruled out at about one in a thousand.
_STANDARD_ERRORS = 3
# A set has its measured strength once luck cannot explain even half of that. To ask for more would
# let a pure set of a hundred people through.
_PROVED_PART = 0.5


class Revealed(NamedTuple):
    """What each set of rows says about each of the `groups`.

    `overall` has each group's share of everybody. The others have the shape (sets, groups): the
    group's `share` of the set, the `strength`, and the set's `reach`, its share of the group.
    """

    groups: list[str]
    overall: np.ndarray
    share: np.ndarray
    strength: np.ndarray
    reach: np.ndarray

    def are_above(self, max_strength: float) -> np.ndarray:
        """Whether each set is a close proxy for some group."""
        return self.strength.max(axis=1, initial=0) > max_strength


class _Group(NamedTuple):
    """Masks of the blocks that are `inside` a group, and of those where its column is `known`."""

    name: str
    inside: np.ndarray
    known: np.ndarray


def reveal(weight: np.ndarray, rows: Rows) -> Revealed:
    """Judge sets of the rows, from their `weight` in each block, of shape (sets, blocks).

    If a group has the share s of a set and p of everybody, and `low` is Wilson's lower confidence
    limit for s, then::

        strength = min(s - p, (low - p) / _PROVED_PART) / max(1 - p, _LEAST_ROOM)

    So a large set has the strength that is measured, and a few people cannot be strong by luck.
    """
    block_weight = rows.total().sum(axis=1)
    groups = _groups(rows.blocks, block_weight)
    shape = (len(groups), len(block_weight))
    inside = np.reshape([group.inside for group in groups], shape).T.astype(float)
    known = np.reshape([group.known for group in groups], shape).T.astype(float)

    members = weight @ inside
    total = weight @ known
    shares = share(members, total).clip(0, 1)
    overall = share(block_weight @ inside, block_weight @ known).clip(0, 1)
    # Kish's effective sample size.
    weight_of_a_person = share(rows.squares().sum(axis=1), block_weight)
    people = share(total**2, (weight * weight_of_a_person) @ known)

    proved_rise = _lower_limit(shares, people) - overall
    rise = np.minimum(shares - overall, proved_rise / _PROVED_PART)
    strength = (rise / np.maximum(1 - overall, _LEAST_ROOM)).clip(0, 1)
    reach = share(members, block_weight @ inside)
    return Revealed([group.name for group in groups], overall, shares, strength, reach)


def _groups(blocks: Blocks, block_weight: np.ndarray) -> list[_Group]:
    """Each value of each sensitive column.

    A large majority has too little room to be revealed. What can be revealed is that a person is
    not in it, so all the others together are a group too.
    """
    groups = []
    for values in zip(*(blocks.groups.values[group] for group in blocks.group), strict=True):
        known = np.array([value is not None for value in values])
        distinct = [value for value in dict.fromkeys(values) if value is not None]
        for value in distinct:
            inside = np.array([each == value for each in values])
            groups.append(_Group(str(value), inside, known))
            others = known & ~inside
            has_slack = block_weight[others].sum() >= _LEAST_ROOM * block_weight[known].sum()
            if not has_slack and len(distinct) > 2:
                groups.append(_Group(f"not {value}", others, known))
    return groups


def _lower_limit(shares: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The lower end of Wilson's score interval, which is 0 for no people."""
    z = _STANDARD_ERRORS
    spread = z * np.sqrt(people * shares * (1 - shares) + z**2 / 4)
    return (people * shares + z**2 / 2 - spread) / (people + z**2)

"""The ways in which an audit divides its rows: by each sensitive column, and by all together."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..inputs import Categories, GroupShares, UnknownGroups, check_number, read_columns
from ..support import ArrayLike, Label, MissingGroups, listing

# Every pair of groups is compared.
_MOST_GROUPS = 1000


@dataclass(frozen=True)
class Grouping:
    """Some known `groups`, their `rows`, and the position of the `reference` if one is named."""

    groups: Categories
    rows: np.ndarray
    reference: int | None
    left_out: np.ndarray

    @property
    def name(self) -> str:
        names = self.groups.names("group")
        return names[0] if len(names) == 1 else f"{' and '.join(names)} together"

    @cached_property
    def index(self) -> pd.Index:
        index = pd.MultiIndex.from_tuples(self.groups.values, names=self.groups.names("group"))
        return index if index.nlevels > 1 else index.get_level_values(0)

    @cached_property
    def titles(self) -> list[str]:
        """Each group in a table or a picture."""
        return [", ".join(map(str, values)) for values in self.groups.values]

    def describe(self, group: int | np.integer) -> str:
        """A group in a sentence."""
        return self.groups.describe(int(group), show=str)


def read_groupings(
    sensitive_features: ArrayLike,
    missing_groups: MissingGroups,
    reference: Label | Mapping[str, Label] | None,
    min_share: float,
) -> tuple[list[Grouping], list[np.ndarray], UnknownGroups]:
    """Also each row's group in each, where an unknown one is the position after the last."""
    check_number("min_share", min_share, 0, 0.5)
    if isinstance(sensitive_features, GroupShares):
        raise ValueError(
            "This audit needs each person's own group, and not GroupShares. Only monitor audits "
            "estimated groups."
        )
    if sensitive_features is None:
        raise ValueError("sensitive_features is required here, and none was given.")
    columns = read_columns(sensitive_features, "sensitive_features")
    columns, unknown = UnknownGroups.of(missing_groups).read(columns)
    joint, codes = Categories.learn(columns, "sensitive_features", unknown.are_allowed)
    if len(joint) > _MOST_GROUPS:
        raise ValueError(
            f"sensitive_features has {len(joint):,} groups; the most in an audit is "
            f"{_MOST_GROUPS:,}. Use fewer columns, or merge categories."
        )
    references = _references(joint, reference)
    every = list(range(len(columns)))
    choices = [[column] for column in every] + ([every] if every[1:] else [])
    sizes = np.bincount(codes)
    groupings = []
    groups_of_rows = []
    for chosen in choices:
        grouping, place = _grouping(joint, sizes, chosen, references, min_share)
        groupings.append(grouping)
        groups_of_rows.append(place[codes])
    return groupings, groups_of_rows, unknown


def _grouping(
    joint: Categories,
    sizes: np.ndarray,
    columns: list[int],
    references: list[Label | None],
    min_share: float,
) -> tuple[Grouping, np.ndarray]:
    """By some of the columns. The array has each joint category's position there."""
    names = joint.names("group") if joint.columns[1:] else joint.columns
    values = [tuple(each[column] for column in columns) for each in joint.values]
    template = replace(joint, columns=tuple(names[column] for column in columns))
    groups = template.holding(each for each in values if None not in each)
    if len(groups) < 2:
        raise ValueError(
            f"There are no two known groups to compare by {listing(groups.names('group'))}."
        )
    position = {each: place for place, each in enumerate(groups.values)}
    place = np.array([position.get(each, len(groups)) for each in values], dtype=np.int16)
    rows = np.bincount(place, sizes)[: len(groups)].astype(np.int64)
    reference = position.get(tuple(references[column] for column in columns))
    left_out = rows < min(min_share * rows.sum(), rows.max())
    if reference is not None:
        left_out[reference] = False
    return Grouping(groups, rows, reference, left_out), place


def _references(
    joint: Categories, reference: Label | Mapping[str, Label] | None
) -> list[Label | None]:
    """For each column, its reference or None."""
    names = joint.names("group")
    known = {
        name: [value for value in dict.fromkeys(values) if value is not None]
        for name, values in zip(names, zip(*joint.values, strict=True), strict=True)
    }
    if reference is None:
        return [None] * len(names)
    if isinstance(reference, tuple | list) and len(reference) == len(names):
        reference = dict(zip(names, reference, strict=True))
    if not isinstance(reference, Mapping):
        holders = [name for name in names if reference in known[name]]
        if holders[1:]:
            raise ValueError(
                f"reference={reference!r} is a group of {listing(holders)}. Say which, as in "
                f"reference={{{holders[0]!r}: {reference!r}}}."
            )
        reference = {(holders or names)[0]: reference}
    for name, value in reference.items():
        if name not in known:
            raise ValueError(f"reference names {name!r}, and the columns are {listing(names)}.")
        if value not in known[name]:
            raise ValueError(
                f"reference={value!r} is not among the groups of {name}: {listing(known[name])}."
            )
    return [reference.get(name) for name in names]

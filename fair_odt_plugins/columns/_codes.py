"""The special codes that a user declares, such as -9 for "no record"."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import TypeAlias

import numpy as np

from ..inputs import Column, as_list, select_columns, to_floats
from ..support import ColumnKey
from ._features import Feature, Features

Codes: TypeAlias = Sequence[float] | Mapping[float, str]
"""Some codes, alone or each with its meaning."""

SpecialCodes: TypeAlias = Codes | Mapping[ColumnKey, Codes]
"""The codes of every numeric column, or those of each column by name or position."""


def with_codes(
    features: Features, table: Sequence[Column], special_codes: SpecialCodes | None
) -> Features:
    """The features of a table, with the codes that are declared for them."""
    if special_codes is None:
        return features
    columns = list(features.columns)
    numeric = [i for i, feature in enumerate(columns) if feature.kind == "number"]
    for position, codes in _by_position(numeric, table, special_codes).items():
        feature = columns[position]
        if feature.kind == "number":
            columns[position] = _coded(feature, codes)
        elif feature.kind != "ignored":
            raise ValueError(
                f"special_codes names {feature.name!r}, whose values are all categories already. "
                "Leave it out, or convert it to numbers."
            )
    return replace(features, columns=tuple(columns))


def refuse_coded_scores(
    table: Sequence[Column], position: int, special_codes: SpecialCodes | None
) -> None:
    """A rule compares every score with a threshold, so it would take a code for a real one."""
    if special_codes is None:
        return
    column = table[position]
    declared = _by_position([position], table, special_codes).get(position)
    is_named = declared is not None and declared is not special_codes
    if is_named or np.isin(to_floats(column), as_list(declared)).any():
        raise ValueError(
            f"special_codes cannot apply to the scores, in {column.title}. Decide the rows that "
            "have no score apart, and set score_range so that the rule refuses them."
        )


def _by_position(
    numeric: list[int], table: Sequence[Column], special_codes: SpecialCodes
) -> Mapping[int, object]:
    if isinstance(special_codes, Mapping) and not _gives_meanings(special_codes):
        positions = select_columns(table, as_list(special_codes), "special_codes")
        if len(set(positions)) < len(positions):
            raise ValueError("special_codes names one column twice. List its codes together.")
        return dict(zip(positions, special_codes.values(), strict=True))
    return dict.fromkeys(numeric, special_codes)


def _gives_meanings(codes: object) -> bool:
    """Whether it is like ``{-9: "no record"}``."""
    if not isinstance(codes, Mapping):
        return False
    return all(isinstance(code, Real) and isinstance(words, str) for code, words in codes.items())


def _coded(feature: Feature, declared: object) -> Feature:
    codes = set()
    for code in as_list(declared):
        if isinstance(code, bool) or not isinstance(code, Real) or not math.isfinite(code):
            raise ValueError(
                f"special_codes must be finite numbers, but {feature.name!r} is given {code!r}."
            )
        codes.add(float(code))
    meanings = []
    if isinstance(declared, Mapping):
        if not _gives_meanings(declared):
            raise ValueError(
                f"In special_codes, the meaning of each code of {feature.name!r} must be text, as "
                'in {-9: "no record"}.'
            )
        meanings = sorted((float(code), words) for code, words in declared.items() if words)
    return feature._replace(codes=tuple(sorted(codes)), code_meanings=tuple(meanings))

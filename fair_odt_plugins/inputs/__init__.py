"""The one reader of users' columns, labels, groups, weights and parameters."""

from ._categories import Categories, groups_from
from ._columns import (
    PLACEHOLDERS,
    Column,
    Columns,
    check_aligned,
    factorize,
    missing_error,
    read_column,
    read_columns,
    refuse_near_duplicates,
    select_columns,
    sort_order,
    spelling,
    to_floats,
    type_name,
)
from ._encoding import BinaryLabels, class_array, encode_classes, read_finite, read_weights
from ._parameters import as_list, check_choice, check_flag, check_number

__all__ = [
    "PLACEHOLDERS",
    "BinaryLabels",
    "Categories",
    "Column",
    "Columns",
    "as_list",
    "check_aligned",
    "check_choice",
    "check_flag",
    "check_number",
    "class_array",
    "encode_classes",
    "factorize",
    "groups_from",
    "missing_error",
    "read_column",
    "read_columns",
    "read_finite",
    "read_weights",
    "refuse_near_duplicates",
    "select_columns",
    "sort_order",
    "spelling",
    "to_floats",
    "type_name",
]

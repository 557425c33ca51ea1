"""The one reader of users' columns, labels, groups, weights and parameters."""

from ._alignment import check_aligned, check_rows
from ._categories import Categories, groups_from
from ._column_order import ColumnOrder
from ._column_values import (
    MISSING_TEXT,
    PLACEHOLDERS,
    drop_values,
    factorize,
    missing_error,
    refuse_near_duplicates,
    rows_by_code,
    sort_order,
    spelling,
    to_floats,
    type_name,
)
from ._columns import (
    Column,
    Columns,
    has_columns,
    is_table,
    read_column,
    read_columns,
    select_columns,
    take_rows,
)
from ._constants import Constant
from ._cutoff import CutoffClassifier, Fitted, in_precision_of
from ._decisions import (
    acceptance_of,
    final_step,
    gives_decision_chances,
    gives_only_scores,
    taken_by,
)
from ._encoding import (
    BinaryLabels,
    class_array,
    encode_classes,
    known_outcomes,
    read_finite,
    read_scores,
    read_weights,
)
from ._given_scores import GivenScores
from ._group_shares import GroupShares, split_columns, split_rows
from ._hidden import NOTHING_HIDDEN, Hidden, indexable_rows, take_input
from ._models import (
    Precomputed,
    ScoreColumn,
    ScoreMemory,
    Scorer,
    positive_column,
    transform,
    unwrap,
)
from ._parameters import (
    as_list,
    check_choice,
    check_flag,
    check_number,
    check_unchanged,
    refusing_parameters,
)
from ._routing import weight_parameter
from ._tables import key_column, open_table, refuse_continuous
from ._training import Trainer, cut_params, seeded_copy, unfitted_copy
from ._unknown import UNKNOWN_PHRASES, Dropped, UnknownGroups, means_unknown

"""X's columns as numbers and categories, and the yes/no tests that rules put to them."""

from ._bits import bytes_for, chunks, distinct_columns, distinct_rows, pack_columns, pack_rows
from ._candidates import Candidates, binary_candidates, candidate_tests
from ._codes import SpecialCodes, refuse_coded_scores, with_codes
from ._features import ColumnValues, Feature, Features, Path, Split, answer_text
from ._indicators import Indicators
from ._kinds import category_feature, column_names, infer_feature, infer_features
from ._levels import Levels, by_levels
from ._reading import UNSEEN, read_table
from ._shifts import column_shifts
from ._thresholds import (
    even_thresholds,
    informative_thresholds,
    is_whole,
    readable_threshold,
    threshold_between,
)

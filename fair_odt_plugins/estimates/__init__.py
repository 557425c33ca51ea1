"""Models of what the records lack."""

from ._groups import expected_cells, with_expected_groups
from ._outcomes import outcomes_by_columns, outcomes_by_score
from ._ridge import Ridge, folds

"""Decision trees: the one tree type, the binarizer and the optimal-tree estimators."""

from ._base import OptimalTree
from ._candidates import candidate_tests
from ._clock import working_time
from ._codes import SpecialCodes, with_codes
from ._column_kinds import infer_features
from ._disclosures import caveats, column_shifts
from ._entries import TREE_ENTRIES
from ._passed_over import read_passed_over, write_passed_over
from ._proxies import (
    MAX_PROXY_STRENGTH,
    Proxy,
    check_max_proxy_strength,
    close_proxies,
    column_proxies,
    find_proxies,
    following_columns,
    passing_weight,
    proxy_frame,
    screen_tests,
    strongest_first,
)
from ._reading import read_table
from ._thresholds import even_thresholds
from ._wrapped import read_tree
from .features import ColumnValues, Features, Path, Split
from .tree import RuleOnTree, Tree

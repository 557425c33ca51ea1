"""What every layer shares: messages, pictures and optional imports."""

from ._deadline import NO_DEADLINE, Deadline, out_of_time
from ._display import (
    EXACT_INTEGER_LIMIT,
    Readable,
    ReadableWithPage,
    as_text,
    listing,
    whole_if_possible,
)
from ._docstrings import shared_entries
from ._files import write_or_return, write_whole
from ._method_info import MethodInfo
from ._optional import require
from ._page import Picture, picture, render_page
from ._style import MARKERS, PALETTE, TEXT, axes
from ._typing import (
    ArrayLike,
    Canvas,
    ColumnKey,
    ColumnKeys,
    Estimator,
    Label,
    MatrixLike,
    MissingGroups,
    MissingLabels,
    Seed,
)
from ._warnings import collecting_warnings, warn

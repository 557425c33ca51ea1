"""What a method declares of itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class MethodInfo:
    """What `compare` must know of a method. Set it as the class attribute ``method_info``.

    An estimator that has one inherits the terms of a review that it does not set itself.

    Parameters
    ----------
    title : str, default=""
        Its name for a reader of the report. The default is its name in the code.
    description : str, default=""
        What it does, in a sentence for that reader.
    position : int, default=100
        Its place in a review's order. Quick methods go first, while there is time.
    review_settings : dict, default={}
        The parameters that a review gives it when it is run by its registered name.
    needs_tree : bool, default=False
        Whether the model that it corrects must be a single decision tree.
    reads_columns : bool, default=False
        Whether its rule tests the columns of X, which must then be a table.
    columns_parameter : str, default=None
        The parameter that lists the positions of the columns that it may test, if it has one.
    needs_group : bool, default=False
        Whether it decides by each person's group, so that a review with `blind_only` skips it.

    See Also
    --------
    compare : Reviews a model against the registered methods, and against your own.
    available_methods : Lists the registered methods.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> class Scorecard(LogisticRegression):
    ...     method_info = MethodInfo(title="Scorecard", reads_columns=True)
    >>> Scorecard.method_info.title
    'Scorecard'
    """

    title: str = ""
    description: str = ""
    position: int = 100
    review_settings: Mapping[str, object] = field(default_factory=dict)
    needs_tree: bool = False
    reads_columns: bool = False
    columns_parameter: str | None = None
    needs_group: bool = False

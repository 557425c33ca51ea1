"""A rule applied batch by batch, inside the user's engine.

Each batch goes through the rule itself. So the checks and the draws by id are the same
code as in memory, whatever the engine and however it splits the rows.
"""

from collections.abc import Sequence
from typing import Any

import narwhals as nw

from ..inputs import Categories, as_list, open_table
from ._batches import BatchPredictor
from ._duckdb import predict_in_duckdb
from ._rule import Rule, check_rule


def predict_lazy(
    rule: Rule,
    table: Any,
    *,
    score: str | None = None,
    sensitive_columns: str | Sequence[str] | None = None,
    control_columns: str | Sequence[str] | None = None,
    ids: str | None = None,
    decision: str | None = "decision",
    probability: str = "probability",
) -> Any:
    """The table with each row's decision and its probability of the positive one, still lazy.

    An unknown group or a missing score is an error when the engine reaches that row.

    Parameters
    ----------
    rule : Rule
        A fitted or loaded rule or tree. A tree finds its columns in the table by name.
    table : Dask DataFrame, Polars LazyFrame or DuckDB relation
        The rows to decide on. A pandas or Polars DataFrame works too.
    score : str, default=None
        The column of scores, if the rule takes any.
    sensitive_columns : str or list of str, default=None
        The columns of the groups, if the rule needs them. By default, their names in fitting.
    control_columns : str or list of str, default=None
        The columns of the strata, if the rule has any. By default, their names in fitting.
    ids : str, default=None
        The column of ids. A randomized rule needs it to decide, because a lazy table may be
        computed twice, and fresh draws would then differ.
    decision : str or None, default="decision"
        The name of the new column of decisions. With None, only the probability is added.
    probability : str, default="probability"
        The name of the new column with the probability of the positive decision.

    Returns
    -------
    DataFrame, LazyFrame or relation
        A table of the same kind, with its own columns and then the probability and the decision.

    See Also
    --------
    fit_lazy : Fits a post-processor on such a table.
    Rule.to_sql : The rule as an expression that a database runs by itself.

    Examples
    --------
    >>> import pandas as pd
    >>> from fair_odt_plugins import OptimalTreeClassifier
    >>> table = pd.DataFrame({"income": [20, 30, 60, 70]})
    >>> tree = OptimalTreeClassifier(depth=1).fit(table, [0, 0, 1, 1]).tree_
    >>> predict_lazy(tree, table)["decision"].tolist()
    [0, 0, 1, 1]
    """
    check_rule(rule, "predict_lazy")
    if rule.takes_scores and score is None:
        raise ValueError("The rule takes scores. Name their column with score=.")
    groups = []
    strata = []
    if rule.needs_group:
        blocks = rule.problem.blocks
        groups = _column_names(sensitive_columns, blocks.groups)
        strata = _column_names(control_columns, blocks.strata)
    if rule.uses_chance and ids is None and decision is not None:
        raise ValueError(
            "The rule decides some rows by chance. Name a column of ids with ids=, or set "
            "decision=None for the probabilities alone."
        )
    predictor = BatchPredictor(rule, score, groups, strata, ids, decision, probability)
    frame, schema = open_table(table, predictor.input_columns)
    _refuse_taken_names(list(schema), decision, probability, frame.implementation.is_duckdb())

    if isinstance(frame, nw.DataFrame):
        return predictor(table)
    if nw.dependencies.is_dask_dataframe(table):
        return table.map_partitions(predictor, meta=predictor(table._meta))
    if frame.implementation.is_polars():
        empty = predictor(table.clear().collect())
        return table.map_batches(
            predictor,
            schema=empty.schema,
            streamable=True,
            projection_pushdown=False,
            predicate_pushdown=False,
        )
    if frame.implementation.is_duckdb():
        return predict_in_duckdb(table, predictor)
    raise TypeError(f"predict_lazy does not run on {frame.implementation}.")


def _column_names(given: str | Sequence[str] | None, fitted: Categories | None) -> list[str]:
    """The columns of the groups or of the strata: as given, or else as they were named in fit."""
    names = as_list(given)
    if not names and fitted is not None:
        names = list(fitted.columns)
    if None in names:
        raise ValueError("The groups had no names in fit. Set sensitive_columns to the table's.")
    return names


def _refuse_taken_names(
    columns: list[str], decision: str | None, probability: str, ignore_case: bool
) -> None:
    def key(name: str) -> str:
        return name.lower() if ignore_case else name

    taken = {key(name): name for name in columns}
    for parameter, name in (("probability", probability), ("decision", decision)):
        if name is None:
            continue
        if key(name) in taken:
            raise ValueError(
                f"The table already has a column {taken[key(name)]!r}, so the new one cannot be "
                f"{name!r}. Choose another name with {parameter}=."
            )
        taken[key(name)] = name

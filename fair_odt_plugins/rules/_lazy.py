"""A rule applied batch by batch, inside the user's engine.

Each batch goes through the rule itself. So the checks and the draws by id are the same
code as in memory, whatever the engine and however it splits the rows.
"""

from typing import Any

import narwhals as nw

from ..inputs import as_list, open_table
from ._batches import BatchPredictor
from ._duckdb import predict_in_duckdb
from ._rule import Rule, check_rule


def predict_lazy(
    rule: Rule,
    table: Any,
    *,
    score: str | None = None,
    sensitive_columns: Any = None,
    control_columns: Any = None,
    ids: str | None = None,
    decision: str | None = "decision",
    probability: str = "probability",
) -> Any:
    """The table with each row's decision and its probability of the positive one, still lazy.

    An unknown group or a missing score is an error when the engine reaches that row.

    Parameters
    ----------
    rule : a fitted or loaded rule or tree
        A tree finds its columns in the table by name.
    table : Dask DataFrame, Polars LazyFrame or DuckDB relation
        A pandas or Polars DataFrame works too.
    score : str, optional
        The column of scores, if the rule takes any.
    sensitive_columns, control_columns : str or list of str, optional
        The columns of groups and strata. The default is their names in fitting.
    ids : str, optional
        The column of ids. A rule that uses chance needs it to decide, because a lazy table may be
        computed twice, and fresh draws would then differ.
    decision, probability : str
        The names of the new columns. With ``decision=None``, only the probability is added.
    """
    check_rule(rule, "predict_lazy")
    if rule.takes_scores and score is None:
        raise ValueError("The rule takes scores. Name their column with score=.")
    groups, strata = [], []
    if rule.needs_group:
        blocks = rule.problem.blocks
        groups = as_list(sensitive_columns) or list(blocks.groups.columns)
        strata = as_list(control_columns) or list(blocks.strata.columns if blocks.strata else ())
    if None in groups + strata:
        raise ValueError("The groups had no names in fit. Set sensitive_columns to the table's.")
    if rule.uses_chance and ids is None and decision is not None:
        raise ValueError(
            "The rule decides some rows by chance. Name a column of ids with ids=, or set "
            "decision=None for the probabilities alone."
        )
    decide = BatchPredictor(rule, score, groups, strata, ids, decision, probability)
    frame, schema = open_table(table, decide.reads)
    _refuse_taken_names(list(schema), decision, probability, frame.implementation.is_duckdb())

    if isinstance(frame, nw.DataFrame):
        return decide(table)
    if nw.dependencies.is_dask_dataframe(table):
        return table.map_partitions(decide, meta=decide(table._meta))
    if frame.implementation.is_polars():
        empty = decide(table.clear().collect())
        return table.map_batches(
            decide,
            schema=empty.schema,
            streamable=True,
            projection_pushdown=False,
            predicate_pushdown=False,
        )
    if frame.implementation.is_duckdb():
        return predict_in_duckdb(table, decide)
    raise TypeError(f"predict_lazy does not run on {frame.implementation}.")


def _refuse_taken_names(
    columns: list[Any], decision: str | None, probability: str, ignore_case: bool
) -> None:
    def key(name: Any) -> Any:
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

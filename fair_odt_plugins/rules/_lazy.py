"""A rule applied batch by batch, inside the user's engine.

Each batch goes through the rule itself. So the checks and the draws by id are the same
code as in memory, whatever the engine and however it splits the rows.
"""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import narwhals as nw
import pandas as pd

from ..inputs import as_list, open_table
from ..support import require
from ._rule import Cases, Rule, check_rule

_DUCKDB_TYPES = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE"}
_NOT_AS_TEXT = re.compile(r"\b(VARIANT|UNION)\b")
_EXACT = re.compile(r"DECIMAL\(\d+, ?\d+\)|U?HUGEINT")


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
    decide = _Decide(rule, score, groups, strata, ids, decision, probability)
    frame, schema = open_table(table, decide.reads)
    if taken := [name for name in (decision, probability) if name in schema]:
        raise ValueError(
            f"The table already has a column {taken[0]!r}. Choose another name for it."
        )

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
        return _in_duckdb(table, decide)
    raise TypeError(f"predict_lazy does not run on {frame.implementation}.")


@dataclass(frozen=True)
class _Decide:
    rule: Rule
    score: str | None
    groups: list[Any]
    strata: list[Any]
    ids: str | None
    decision: str | None
    probability: str

    @property
    def reads(self) -> list[str]:
        own = [self.score, *self.groups, *self.strata, self.ids, *(self.rule.columns or ())]
        return [name for name in dict.fromkeys(own) if name is not None]

    def __call__(self, batch: Any) -> Any:
        frame = nw.from_native(batch, eager_only=True)
        added = self.columns(frame)
        if isinstance(batch, pd.DataFrame):
            return batch.assign(**added)
        backend = frame.implementation
        return frame.with_columns(
            nw.new_series(k, v, backend=backend) for k, v in added.items()
        ).to_native()

    def columns(self, frame: Any) -> dict[str, Any]:
        def take(names: list[Any]) -> Any:
            return frame.select(names).to_native() if names and None not in names else None

        rule = self.rule
        X = None if rule.columns is None else take(rule.columns or frame.columns[:1])
        cases = Cases(X, *map(take, ([self.score], self.groups, self.strata, [self.ids])))
        label = rule.favourable_label
        positive = -1 if label is None else rule.classes.index(label)
        added = {self.probability: rule.chances(cases)[:, positive]}
        if self.decision is not None:
            added[self.decision] = rule.decide(cases)
        return added


def _in_duckdb(table: Any, decide: _Decide) -> Any:
    """DuckDB hands batches over as pandas, which would round large integers and decimals.

    So the table's own columns make the trip as text, beside copies of those that the rule reads.
    """
    duckdb = require("duckdb", "duckdb")
    column, carried = duckdb.ColumnExpression, [f"carried {i}" for i in range(len(table.columns))]
    own = [duckdb.SQLExpression(f"#{i + 1}") for i in range(len(carried))]
    read = decide.reads or table.columns[:1]
    kinds = dict(zip(table.columns, map(str, table.types), strict=True))
    if any(_NOT_AS_TEXT.search(kind) for kind in kinds.values()):
        return _by_join(table, read, decide)
    exact = [name for name in read if name != decide.score and _EXACT.fullmatch(kinds[name])]
    inputs = table.select(
        *(each.cast("VARCHAR").alias(name) for each, name in zip(own, carried, strict=True)),
        *(
            (each.cast("VARCHAR") if name in exact else each).alias(name)
            for each, name in zip(own, table.columns, strict=True)
            if name in read
        ),
    )

    def run(batch: pd.DataFrame) -> pd.DataFrame:
        batch = batch.assign(**{n: batch[n].map(Decimal, na_action="ignore") for n in exact})
        return batch[carried].astype("string").assign(**decide.columns(nw.from_native(batch)))

    added = decide.columns(nw.from_native(inputs.limit(0).df()))
    types = {name: _DUCKDB_TYPES.get(new.dtype.kind, "VARCHAR") for name, new in added.items()}
    originals = zip(carried, table.types, table.columns, strict=True)
    schema = dict.fromkeys(carried, "VARCHAR") | types
    return inputs.map(run, schema={k: duckdb.sqltype(v) for k, v in schema.items()}).select(
        *(column(text).cast(kind).alias(name) for text, kind, name in originals),
        duckdb.StarExpression(exclude=carried),
    )


def _by_join(table: Any, read: list[str], decide: _Decide) -> Any:
    """For a table with types that text would change: decide the inputs apart, and join them on."""
    names = ['"{}"'.format(name.replace('"', '""')) for name in read]
    decided = _in_duckdb(table.select(", ".join(names)).distinct(), decide).set_alias("decided")
    numbered = table.select('*, row_number() OVER () AS "row of table"').set_alias("own")
    same = " AND ".join(f"own.{name} IS NOT DISTINCT FROM decided.{name}" for name in names)
    joined = numbered.join(decided, same).select(f"own.*, decided.* EXCLUDE ({', '.join(names)})")
    return joined.order('"row of table"').select('* EXCLUDE ("row of table")')

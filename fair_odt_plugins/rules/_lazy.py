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
        return _in_duckdb(table, decide)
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
    """DuckDB ignores the case of names, and renames a column whose name is taken.

    So the work is done under names of our own, and the user's are put back at the end.
    """
    duckdb = require("duckdb", "duckdb")
    own = [f"own_{i}" for i in range(len(table.columns))]
    renamed = table.select(", ".join(f"#{i + 1} AS {name}" for i, name in enumerate(own)))
    read = {name: own[table.columns.index(name)] for name in decide.reads or table.columns[:1]}
    if any(_NOT_AS_TEXT.search(str(kind)) for kind in table.types):
        decided = _by_join(renamed, read, decide)
    else:
        decided = _by_batch(renamed, read, decide)
    names = [*table.columns, decide.probability]
    if decide.decision is not None:
        names.append(decide.decision)
    pairs = zip(decided.columns, names, strict=True)
    return decided.select(*(duckdb.ColumnExpression(ours).alias(name) for ours, name in pairs))


def _by_batch(table: Any, read: dict[str, str], decide: _Decide) -> Any:
    """The table and its new columns. `read` says where each column is that the rule reads.

    DuckDB hands batches over as pandas, which would round large integers and decimals. So the
    table's own columns make the trip as text, beside copies of those that the rule reads.
    """
    duckdb = require("duckdb", "duckdb")
    kinds = dict(zip(table.columns, table.types, strict=True))
    exact = [n for n in read if n != decide.score and _EXACT.fullmatch(str(kinds[read[n]]))]
    selected = [f"CAST({own} AS VARCHAR) AS {own}" for own in kinds]
    for name, own in read.items():
        copy = f"CAST({own} AS VARCHAR)" if name in exact else own
        selected.append(f"{copy} AS read_{own}")
    inputs = table.select(", ".join(selected))

    def new_columns(batch: pd.DataFrame) -> dict[str, Any]:
        given = pd.DataFrame({name: batch[f"read_{own}"] for name, own in read.items()})
        for name in exact:
            given[name] = given[name].map(Decimal, na_action="ignore")
        added = decide.columns(nw.from_native(given))
        return {f"new_{i}": values for i, values in enumerate(added.values())}

    def run(batch: pd.DataFrame) -> pd.DataFrame:
        return batch[list(kinds)].astype("string").assign(**new_columns(batch))

    added = new_columns(inputs.limit(0).df())
    types = {name: _DUCKDB_TYPES.get(new.dtype.kind, "VARCHAR") for name, new in added.items()}
    schema = dict.fromkeys(kinds, "VARCHAR") | types
    return inputs.map(run, schema={k: duckdb.sqltype(v) for k, v in schema.items()}).select(
        *(duckdb.ColumnExpression(own).cast(kind).alias(own) for own, kind in kinds.items()),
        *map(duckdb.ColumnExpression, added),
    )


def _by_join(table: Any, read: dict[str, str], decide: _Decide) -> Any:
    """For a table with types that text would change: decide the inputs apart, and join them on."""
    kinds = dict(zip(table.columns, map(str, table.types), strict=True))
    # A column's own collation could take "a" and "A" for one value.
    keys = {own: f'{own} COLLATE "C"' if kinds[own] == "VARCHAR" else own for own in read.values()}
    inputs = table.select(", ".join(f"{key} AS {own}" for own, key in keys.items())).distinct()
    decided = _by_batch(inputs, read, decide).set_alias("decided")
    numbered = table.select("*, row_number() OVER () AS place").set_alias("given")
    same = [f"given.{key} IS NOT DISTINCT FROM decided.{own}" for own, key in keys.items()]
    joined = numbered.join(decided, " AND ".join(same))
    selected = joined.select(f"given.*, decided.* EXCLUDE ({', '.join(keys)})")
    return selected.order("place").select("* EXCLUDE (place)")

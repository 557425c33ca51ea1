"""A tree as one SQL expression, in which each test stands once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ._clauses import Clause, Condition
from ._dialects import find_dialect
from ._scale import ANY_SCORE
from ._sql import Writer


class Fork(NamedTuple):
    """A test in a tree: the condition of each answer, and what follows it. A leaf is its class."""

    conditions: tuple[Condition, Condition]
    branches: tuple["Fork | int", "Fork | int"]

    @property
    def every_condition(self) -> Iterator[Condition]:
        yield from self.conditions
        for branch in self.branches:
            if isinstance(branch, Fork):
                yield from branch.every_condition


def write_tree_sql(
    root: Fork | int, classes: Sequence[object], names: Mapping[str, str], dialect: str
) -> str:
    """As `write_sql`, with a CASE for each test, nested as the tests are."""
    engine = find_dialect(dialect)
    if not isinstance(root, Fork):
        return engine.literal(classes[root])
    writer = Writer([Clause(tuple(root.every_condition), 0)], names, engine)

    def write(node: Fork | int, indent: str, guards: Sequence[str] = ()) -> str:
        if not isinstance(node, Fork):
            return engine.literal(classes[node])
        # The side of the missing values is the ELSE, as a NULL passes no test.
        sides = sorted(zip(*node, strict=True), key=lambda side: side[0].if_missing)
        lines = [f"WHEN {guard} THEN NULL" for guard in guards]
        for condition, branch in sides:
            # A binary column's other values are on neither side, and get no decision.
            is_rest = condition is sides[-1][0] and condition.kind != "binary"
            tests = " AND ".join(writer.tests(Clause((condition,), 0))) or "1 = 1"
            start = "ELSE" if is_rest else f"WHEN {tests} THEN"
            lines.append(f"{start} {write(branch, indent + '  ')}")
        return f"\n{indent}  ".join(["CASE", *lines]) + f"\n{indent}END"

    return write(root, "", writer.unreadable(ANY_SCORE))

"""Clauses as one SQL expression: a CASE with a branch for each clause."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np

from ._clauses import Clause, Condition, float32_edge
from ._dialects import Dialect, find_dialect, one_of
from ._scale import ANY_SCORE

# A double tells apart all numbers with up to this many digits.
_DOUBLE_DIGITS = 15


def write_sql(
    clauses: Sequence[Clause],
    classes: Sequence[object],
    names: Mapping[str, str],
    dialect: str,
    valid_scores: tuple[float, float] = ANY_SCORE,
) -> str:
    """The expression whose value is the class of the clause that a row is in.

    `names` has the table's name for a column, where it differs from the rule's. A score outside
    `valid_scores` gets no decision.
    """
    engine = find_dialect(dialect)
    writer = Writer(clauses, names, engine)
    branches = [f"WHEN {test} THEN NULL" for test in writer.unreadable(valid_scores)]
    for clause in clauses:
        decision = engine.literal(classes[clause.decision])
        tests = writer.tests(clause)
        if not tests and not branches:
            return decision
        branches.append(f"WHEN {all_of(tests)}\n  THEN {decision}")
    return "\n  ".join(["CASE", *branches]) + "\nEND"


class Writer:
    """The tests of one rule. One that is NULL counts as false, so none is ever negated alone."""

    def __init__(
        self, clauses: Sequence[Clause], names: Mapping[str, str], engine: Dialect
    ) -> None:
        self.engine = engine
        conditions = [condition for clause in clauses for condition in clause.conditions]
        own = list(dict.fromkeys(condition.column for condition in conditions))
        self.score = None
        if any(clause.scores is not None for clause in clauses):
            self.score = _score_name(own, names)
            own.append(self.score)
        in_table = {name: names.get(name, name) for name in own}
        if engine.ignores_case_of_names:
            _refuse_names_alike(in_table)
        self.quoted = {name: engine.quote(table_name) for name, table_name in in_table.items()}
        self.numeric = dict.fromkeys(c.column for c in conditions if c.is_numeric)
        self.categories = {c.column: c.categories for c in conditions if c.categories}
        # The values that each column is compared with.
        self.values: dict[str, set[object]] = defaultdict(set)
        for condition in conditions:
            self.values[condition.column].update(condition.among or condition.besides)

    @property
    def score_value(self) -> str:
        assert self.score is not None
        return self.engine.as_number(self.quoted[self.score])

    def unreadable(self, valid_scores: tuple[float, float]) -> list[str]:
        """A test for each kind of row that `predict` refuses, and a clause would otherwise take."""
        engine = self.engine
        tests = []
        if self.score is not None:
            score = self.score_value
            if np.isinf(valid_scores).all():
                is_invalid = engine.is_infinite(score)
            else:
                low, high = map(engine.double, np.nan_to_num(valid_scores).tolist())
                is_invalid = f"{score} NOT BETWEEN {low} AND {high}"
            tests.append(f"{score} IS NULL OR {is_invalid}")
        if engine.reads_any_text_as_number:
            tests += engine.in_any(
                [self.quoted[name] for name in self.numeric], self._is_other_text
            )
        for name in self.categories:
            tested = {_folded(value) for value in self.values[name] if isinstance(value, str)}
            if tested:
                tests.append(self._is_misspelt(name, tested))
        return tests

    def _is_other_text(self, column: str) -> str:
        """Whether it is neither a number nor missing."""
        engine = self.engine
        missing = any_of([engine.is_blank(column), engine.is_among(column, ["NaN", "-nan"])])
        return f"{engine.is_no_number(column)} AND NOT {missing}"

    def _is_misspelt(self, name: str, tested: set[str]) -> str:
        """Whether it is a tested category in another case, or with other spaces around it."""
        engine = self.engine
        column = self.quoted[name]
        known = [c for c in self.categories[name] if isinstance(c, str) and _folded(c) in tested]
        is_alike = engine.is_among(f"LOWER(TRIM({engine.as_text(column)}))", sorted(tested))
        is_readable = any_of([engine.is_among(column, known), engine.is_blank(column)])
        return all_of([is_alike, f"NOT {is_readable}"])

    def tests(self, clause: Clause) -> list[str]:
        """All of these hold for a row in the clause."""
        tests = [test for condition in clause.conditions for test in self._condition(condition)]
        if self.score is not None and clause.scores is not None:
            score = self.score_value
            low, high = clause.scores
            if low > -np.inf:
                tests.append(f"{score} {self._end(low, '>=', '>')}")
            if high < np.inf:
                tests.append(f"{score} {self._end(high, '<', '<=')}")
        return tests

    def _end(self, end: float, operator: str, operator_before: str) -> str:
        """The shorter way to write an end: "<= 0" is "< 5e-324", which some engines refuse."""
        before = float(np.nextafter(end, -np.inf))
        if len(repr(before)) < len(repr(float(end))) - 1:
            return f"{operator_before} {self.engine.double(before)}"
        return f"{operator} {self.engine.double(end)}"

    def _condition(self, condition: Condition) -> list[str]:
        if condition.codes:
            return [self._with_codes(condition)]
        if not condition.if_present:
            return [self._is_missing(condition) if condition.if_missing else "1 = 0"]
        if condition.among is not None:
            return [self._is_among(condition.column, condition.among)]
        tests = self._bounds(condition)
        if condition.besides:
            tests.append(f"NOT ({self._is_among(condition.column, condition.besides)})")
        if condition.if_missing:
            return [any_of([all_of(tests), self._is_missing(condition)])] if tests else []
        if condition.is_numeric and tests:
            return tests  # A missing number is NULL, which passes no bound.
        return [*tests, f"NOT ({self._is_missing(condition)})"]

    def _with_codes(self, condition: Condition) -> str:
        """A value passes as an ordinary number, as a special code, or as a missing one."""
        number = self.engine.as_number(self.quoted[condition.column])
        ways = []
        if condition.if_present:
            is_code = one_of(number, map(self.engine.double, condition.codes))
            ways.append(all_of([*self._bounds(condition), f"NOT ({is_code})"]))
        if condition.passing_codes:
            ways.append(one_of(number, map(self.engine.double, condition.passing_codes)))
        if condition.if_missing:
            ways.append(self._is_missing(condition))
        return any_of(ways) if ways else "1 = 0"

    def _bounds(self, condition: Condition) -> list[str]:
        engine = self.engine
        column = self.quoted[condition.column]
        edge = float32_edge if condition.kind == "float32" else float
        tests = []
        if np.isfinite(condition.above):
            tests.append(f"{engine.as_number(column)} > {engine.double(edge(condition.above))}")
        if np.isfinite(condition.at_most):
            tests.append(engine.at_most(column, edge(condition.at_most)))
        return tests

    def _is_among(self, name: str, values: Sequence[object]) -> str:
        column = self.quoted[name]
        texts = [value for value in values if isinstance(value, str)]
        tests = [self.engine.is_among(column, texts)] if texts else []
        literals = defaultdict(list)
        for value in values:
            if not isinstance(value, str):
                literal = self.engine.literal(int(value) if isinstance(value, bool) else value)
                literals[self._read_as(value, column)].append(literal)
        tests += [one_of(expression, listed) for expression, listed in literals.items()]
        return any_of(tests)

    def _is_missing(self, condition: Condition) -> str:
        column = self.quoted[condition.column]
        if condition.is_numeric:
            return f"{self.engine.as_number(column)} IS NULL"
        values = condition.categories or self.values[condition.column]
        if not values or any(isinstance(value, str) for value in values):
            return any_of([f"{column} IS NULL", self.engine.is_blank(column)])
        # Any of the forms would do. The least is taken so that the SQL is always the same.
        expression = min(self._read_as(value, column) for value in values)
        return f"{expression} IS NULL"

    def _read_as(self, value: object, column: str) -> str:
        """The column, in the form in which it can be compared with a value that is not text."""
        if isinstance(value, bool):
            return self.engine.as_flag(column)
        return self.engine.as_number(column) if _fits_a_double(value) else column


def _folded(text: str) -> str:
    return text.strip(" ").lower()


def _fits_a_double(value: object) -> bool:
    if isinstance(value, int | Decimal):
        return len(Decimal(value).as_tuple().digits) <= _DOUBLE_DIGITS
    return isinstance(value, float)


def _score_name(columns: Sequence[str], names: Mapping[str, str]) -> str:
    """The name by which `columns=` knows the model's scores."""
    if "score" not in columns:
        return "score"
    if "model_score" not in names:
        raise ValueError(
            "The rule tests a column named 'score', and takes the model's scores as well. Say "
            "which column of the table has the model's, with columns={'model_score': ...}."
        )
    return "model_score"


def _refuse_names_alike(in_table: Mapping[str, str]) -> None:
    seen: dict[str, str] = {}
    for name in in_table.values():
        other = seen.setdefault(name.lower(), name)
        if other != name:
            raise ValueError(
                f"The rule reads both {other!r} and {name!r}, which are one column to an engine "
                "that ignores case. Give the table's name for one of them with columns=."
            )


def all_of(tests: Sequence[str]) -> str:
    return "\n    AND ".join(tests) or "1 = 1"


def any_of(tests: Sequence[str]) -> str:
    return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"

"""The protocol of a fitted rule, and what any rule can do."""

from ._clauses import Clause, Condition
from ._draws import draws_by_id, draws_by_seed, key_for, key_for_call, rows_differ, sharing_matters
from ._file import load_rule, save_rule
from ._format import FileFormat
from ._lazy import predict_lazy
from ._rule import Cases, Rule, check_rule, rule_in
from ._scale import ANY_SCORE, ScoreRange, ScoreScale
from ._spans import Span
from ._values import read_value, write_value, write_values
from ._wording import (
    joined,
    score_changes,
    score_facts,
)

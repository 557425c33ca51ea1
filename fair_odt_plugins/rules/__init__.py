"""The protocol of a fitted rule, and what any rule can do."""

from ._file import load_rule, save_rule
from ._rule import Cases, Rule, check_rule
from ._values import write_value, write_values

__all__ = ["Cases", "Rule", "check_rule", "load_rule", "save_rule", "write_value", "write_values"]

"""Docstring entries that several classes and functions share, written once and shown in full."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import TypeVar

Documented = TypeVar("Documented")

_PLACEHOLDER = re.compile(r"^( *)\$(\w+)$", re.MULTILINE)

# Each entry's type, and then its text. Its default comes from the signature, so it cannot be wrong.
COMMON_ENTRIES = {
    "constraints": """str, Constraint or a list of them
        What must hold on the rule's rows. A name, such as ``"demographic_parity"`` or
        ``"equalized_odds"``, is bounded by `tol`. An object, such as a `Parity`, a `MinimumRate` or
        a `Capacity`, carries its own bound.""",
    "tol": """float
        For a constraint given by name, the most that the largest group rate may exceed the
        smallest. None means 0.""",
    "objective": """str or ErrorCosts
        What to maximise: ``"accuracy_score"``, ``"balanced_accuracy_score"``,
        ``"selection_rate"``, ``"true_positive_rate"``, ``"true_negative_rate"``, or minus the mean
        of an `ErrorCosts`.""",
    "confidence": """float
        If set, the constraints hold in the population with this probability, and not only on the
        fitted rows. The rows must be independent and unweighted.""",
    "pos_label": """int, str or bool
        The favourable label. It is asked for if the result depends on it and the labels are not
        0/1, -1/1 or boolean.""",
    "sensitive_columns": """str, int or a list of them
        The columns of X to read the groups from, by name or position, in place of
        ``sensitive_features``.""",
    "missing_labels": """{"error", "ignore"}
        With ``"ignore"``, a row may lack its outcome, as the refused do. A fit counts it as its
        estimated chance of each. A metric takes it to be like the others of its group and
        decision.""",
    "missing_groups": """{"error", "ignore"} or list
        With ``"ignore"``, nulls and phrases such as "Not provided" are unknown groups. With a list,
        nulls and exactly those values are. Such a row is left out of the constraints that need a
        group which it lacks. It still counts in the objective.""",
    "y": """array-like of shape (n_samples,)
        The true outcomes, as any two labels.""",
    "sensitive_features": """array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's group. With several columns, each combination of values is a group.""",
    "control_features": """array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's stratum. The constraints then hold inside every stratum.""",
    "sample_weight": """array-like of shape (n_samples,)
        How many times each row counts, in the objective and in the rates.""",
    "weights": """array-like of shape (n_samples,)
        The cost of getting each row wrong, such as a loan's size. It counts in the objective, and
        not in the rates.""",
    "groups": """array-like of shape (n_samples,)
        Rows with one value, such as a person's, are kept together when the data is split, as
        scikit-learn's `GroupKFold` keeps them. These are not the sensitive groups.""",
    "ax": """matplotlib Axes
        Where to draw. By default, in a new figure.""",
}


def shared_entries(*tables: Mapping[str, str]) -> Callable[[Documented], Documented]:
    """A decorator that replaces each line ``$name`` of a docstring with that name's entry.

    The entries are those of `COMMON_ENTRIES` and of the `tables`, of which later ones win.
    """
    entries = dict(COMMON_ENTRIES)
    for table in tables:
        entries.update(table)

    def decorate(target: Documented) -> Documented:
        assert callable(target)
        parameters = inspect.signature(target).parameters

        def expand(match: re.Match[str]) -> str:
            indent, name = match.groups()
            kind, _, text = entries[name].partition("\n")
            heading = f"{name} : {kind}" if kind else name
            if name in parameters and parameters[name].default is not inspect.Parameter.empty:
                heading += ", default=" + repr(parameters[name].default).replace("'", '"')
            body = textwrap.indent(textwrap.dedent(text), "    ")
            return textwrap.indent(f"{heading}\n{body}", indent)

        if target.__doc__:  # Python's -OO removes docstrings.
            target.__doc__ = _PLACEHOLDER.sub(expand, target.__doc__)
        return target

    return decorate

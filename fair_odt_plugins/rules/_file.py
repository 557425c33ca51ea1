"""Fitted rules as readable JSON. Loading one runs no code from the file."""

import os
from collections.abc import Mapping

from ._format import FileFormat
from ._rule import Rule, check_rule


def _rebuild(content: Mapping[str, object]) -> Rule:
    # Late, because it imports pydantic.
    from ._documents import rebuild

    return rebuild(content)


_FORMAT = FileFormat("rule", 4, _rebuild)


def save_rule(rule: Rule, path: str | os.PathLike[str]) -> None:
    """Write a fitted ``rule_`` or ``tree_`` to a JSON file.

    The file appears whole or not at all, and an earlier one survives any failure.

    Parameters
    ----------
    rule : Rule
        A fitted model's ``rule_`` or ``tree_``. The model that gives the scores is not saved.
    path : str or path-like
        The file to write. One that exists is replaced, and keeps its permissions.

    See Also
    --------
    load_rule : Reads the file back.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from fair_odt_plugins import OptimalTreeClassifier
    >>> model = OptimalTreeClassifier(depth=1).fit([[20], [30], [60], [70]], [0, 0, 1, 1])
    >>> with TemporaryDirectory() as folder:
    ...     save_rule(model.tree_, Path(folder, "tree.json"))
    """
    # Late, because it imports pydantic.
    from ._documents import describe

    check_rule(rule, "save_rule")
    _FORMAT.write(describe(rule), path)


def load_rule(path: str | os.PathLike[str]) -> Rule:
    """Read a rule that `save_rule` wrote.

    Loading runs no code from the file.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    Rule
        The rule, in the class that it was saved from. A score-based rule takes scores and groups,
        and a tree takes X.

    Raises
    ------
    ValueError
        If the file is damaged, edited, too large or of a newer format.

    See Also
    --------
    save_rule : Writes the file.
    monitor : Checks a loaded rule on a new batch.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from fair_odt_plugins import OptimalTreeClassifier
    >>> model = OptimalTreeClassifier(depth=1).fit([[20], [30], [60], [70]], [0, 0, 1, 1])
    >>> with TemporaryDirectory() as folder:
    ...     save_rule(model.tree_, Path(folder, "tree.json"))
    ...     tree = load_rule(Path(folder, "tree.json"))
    >>> tree.predict([[25], [65]]).tolist()
    [0, 1]
    """
    return _FORMAT.read(path)

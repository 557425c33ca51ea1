"""Fitted rules as readable JSON. Loading one runs no code from the file."""

import hashlib
import json
import os
import shutil
from pathlib import Path
from uuid import uuid4

from ..support import listing
from ._rule import Rule, check_rule

FORMAT = "fair-odt-plugins rule"
VERSION = 3

# Far more than any real rule takes. It bounds the memory that loading a file can use.
MAX_BYTES = 64 * 2**20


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
    document = {"format": FORMAT, "version": VERSION, **describe(rule)}
    document["checksum"] = _checksum(document)
    text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)
    data = f"{text}\n".encode()
    _check_size(len(data), "The rule")
    # A file that would not load is never written.
    _parse(data)
    write_atomically(data, Path(path).resolve())


def write_atomically(data: bytes, target: Path) -> None:
    draft = target.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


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
    with Path(path).open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    try:
        _check_size(len(data), "The file")
        return _parse(data)
    except ValueError as error:
        raise ValueError(f"Cannot load {os.fspath(path)}. {error}") from error


def _check_size(size: int, what: str) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"{what} is too large: a rule file has at most {MAX_BYTES >> 20} MB.")


def _parse(data: bytes) -> Rule:
    from ._documents import rebuild

    try:
        document = json.loads(data, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"It is not valid JSON, and may be truncated: {error}.") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'It is not a rule file: it lacks "format": "{FORMAT}".')
    _check_version(document.get("version"))
    stated = document.pop("checksum", None)
    content = {key: value for key, value in document.items() if key not in ("format", "version")}
    # Before the checksum, so that the error names the faulty key if there is one.
    rule = rebuild(content)
    if stated != _checksum(document):
        raise ValueError(
            "Its checksum does not match, so it was edited after it was saved, and its rates may "
            "not be those of its rule. Restore the original, or fit and save again."
        )
    return rule


def _check_version(version: object) -> None:
    if type(version) is int and 1 <= version <= VERSION:
        return
    message = f"Its format version is {version!r}, and this release reads versions 1 to {VERSION}."
    if isinstance(version, int) and version > VERSION:
        message = f"It is from a newer release; upgrade fair-odt-plugins. {message}"
    raise ValueError(message)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """A key given twice would show a reader one value and the program another."""
    entries = dict(pairs)
    if len(entries) < len(pairs):
        raise ValueError(f"a key is repeated among {listing(entries)}")
    return entries


def _checksum(document: dict[str, object]) -> str:
    """Over the content, so that indentation, line endings and the order of keys do not matter."""
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()

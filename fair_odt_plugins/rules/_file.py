"""Fitted rules as readable JSON. Loading one runs no code from the file."""

import hashlib
import json
import os
import shutil
from pathlib import Path
from typing import Any
from uuid import uuid4

from ..support import listing
from ._rule import Rule, check_rule

FORMAT = "fair-odt-plugins rule"
VERSION = 3
MAX_BYTES = 64 * 2**20


def save_rule(rule: Rule, path: str | os.PathLike[str]) -> None:
    """Write a fitted ``rule_`` or ``tree_`` to a JSON file.

    The file appears whole or not at all, and an earlier one survives any failure.
    """
    from ._documents import describe

    check_rule(rule, "save_rule")
    document = {"format": FORMAT, "version": VERSION, **describe(rule)}
    document["checksum"] = _checksum(document)
    data = (json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode()
    _check_size(len(data), "The rule")
    _parse(data)

    target = Path(path).resolve()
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

    A score-based rule takes scores and groups, and a tree takes X. A file that is damaged, edited,
    too large or of a newer format is a ``ValueError``.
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
    version = document.get("version")
    if type(version) is not int or not 1 <= version <= VERSION:
        newer = "It is from a newer release; upgrade fair-odt-plugins. "
        raise ValueError(
            newer * (isinstance(version, int) and version > VERSION)
            + f"Its format version is {version!r}, and this release reads versions 1 to {VERSION}."
        )
    stated = document.pop("checksum", None)
    rule = rebuild({k: v for k, v in document.items() if k not in ("format", "version")})
    if stated != _checksum(document):
        raise ValueError(
            "Its checksum does not match, so it was edited after it was saved, and its rates may "
            "not be those of its rule. Restore the original, or fit and save again."
        )
    return rule


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key given twice would show a reader one value and the program another."""
    if len(entries := dict(pairs)) < len(pairs):
        raise ValueError(f"a key is repeated among {listing(entries)}")
    return entries


def _checksum(document: dict[str, Any]) -> str:
    """Over the content, so that indentation, line endings and the order of keys do not matter."""
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()

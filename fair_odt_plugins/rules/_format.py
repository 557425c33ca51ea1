"""A kind of JSON file, with a version and a checksum. Loading one runs no code from it."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from ..support import listing, write_whole

Stored = TypeVar("Stored")

# Far more than any real file takes. It bounds the memory that loading one can use.
MAX_BYTES = 64 * 2**20


@dataclass(frozen=True)
class FileFormat(Generic[Stored]):
    """The files of a `noun`, up to a `version`. `rebuild` raises a ValueError on faulty content."""

    noun: str
    version: int
    rebuild: Callable[[Mapping[str, object]], Stored]

    @property
    def name(self) -> str:
        return f"fair-odt-plugins {self.noun}"

    def write(self, content: Mapping[str, object], path: str | os.PathLike[str]) -> None:
        """The file appears whole or not at all, and an earlier one survives any failure."""
        document = {"format": self.name, "version": self.version, **content}
        document["checksum"] = _checksum(document)
        text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)
        data = f"{text}\n".encode()
        self._check_size(len(data), f"The {self.noun}")
        # A file that would not load is never written.
        self._parse(data)
        write_whole(data, path)

    def read(self, path: str | os.PathLike[str]) -> Stored:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        try:
            self._check_size(len(data), "The file")
            return self._parse(data)
        except ValueError as error:
            raise ValueError(f"Cannot load {os.fspath(path)}. {error}") from error

    def _check_size(self, size: int, what: str) -> None:
        if size > MAX_BYTES:
            raise ValueError(
                f"{what} is too large: a {self.noun} file has at most {MAX_BYTES >> 20} MB."
            )

    def _parse(self, data: bytes) -> Stored:
        try:
            document = json.loads(data, object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"It is not valid JSON, and may be truncated: {error}.") from error
        if not isinstance(document, dict) or document.get("format") != self.name:
            raise ValueError(f'It is not a {self.noun} file: it lacks "format": "{self.name}".')
        self._check_version(document.get("version"))
        stated = document.pop("checksum", None)
        content = {key: document[key] for key in document if key not in ("format", "version")}
        # Before the checksum, so that the error names the faulty key if there is one.
        stored = self.rebuild(content)
        if stated != _checksum(document):
            raise ValueError(
                "Its checksum does not match, so it was edited after it was saved, and its rates "
                f"may be wrong. Restore the original, or make and save the {self.noun} again."
            )
        return stored

    def _check_version(self, version: object) -> None:
        if type(version) is int and 1 <= version <= self.version:
            return
        known = f"versions 1 to {self.version}" if self.version > 1 else "version 1"
        message = f"Its format version is {version!r}, and this release reads {known}."
        if isinstance(version, int) and version > self.version:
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

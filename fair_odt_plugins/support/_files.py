"""Writing a file whole or not at all."""

import os
import shutil
from pathlib import Path
from uuid import uuid4


def write_whole(data: bytes, path: str | os.PathLike[str]) -> None:
    """An earlier file survives any failure, such as a full disk."""
    if Path(path).exists() and not Path(path).is_file():
        # A device or a pipe must be written to, and never replaced.
        Path(path).write_bytes(data)
        return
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


def write_or_return(page: str, path: str | os.PathLike[str] | None) -> str | None:
    if path is None:
        return page
    write_whole(page.encode(), path)
    return None

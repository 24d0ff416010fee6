"""Writing a file so that a reader finds the old one or the new one, and never a part."""

import os
import secrets
import shutil
from pathlib import Path

from augbridge.core.errors import DataError


def write_atomically(path: str | os.PathLike[str], content: bytes | memoryview) -> None:
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise DataError(
            f"Cannot write {path}: {error.strerror}. Give a file in a folder you can write to."
        ) from error
    finally:
        if draft.exists():
            draft.unlink()

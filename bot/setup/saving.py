"""Writes the config and the `.env` beside it, losing nothing that was there."""

import io
import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from ..config.files import read_text


def toml(value: object) -> str:
    """JSON's strings, numbers and lists are TOML's too, but for DEL and surrogate pairs."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def can_write(path: Path) -> bool:
    folder = next(parent for parent in path.parents if os.path.exists(parent))
    return folder.is_dir() and os.access(folder, os.W_OK | os.X_OK) and not path.is_dir()


def save_config(path: Path, text: str) -> Path | None:
    """Returns the backup of the config that it replaced."""
    backup = None
    if path.exists():
        names = (f"{path.name}.bak{number if number > 1 else ''}" for number in itertools.count(1))
        backup = next(p for p in map(path.with_name, names) if not os.path.lexists(p))
        shutil.copy2(path, backup)
    write_private(path, text)
    return backup


def save_tokens(path: Path, tokens: Mapping[str, str | None]) -> None:
    """A value of None removes that name from the file."""
    entries = parse_stream(io.StringIO(read_text(path) if path.exists() else ""))
    kept = "".join(e.original.string for e in entries if (e.key or "").upper() not in tokens)
    if kept and not kept.endswith("\n"):
        kept += "\n"
    write_private(
        path, kept + "".join(f"{name}={value}\n" for name, value in tokens.items() if value)
    )


def write_private(path: Path, text: str) -> None:
    """Writes atomically, and privately from the first byte. A symbolic link stays one."""
    path = Path(os.path.realpath(path))
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.")
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)

"""Writes the config and the `.env` beside it, losing nothing that was there."""

import io
import itertools
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dotenv.parser import parse_stream

from ..config.files import read_text


def toml(value: object) -> str:
    """JSON's strings and numbers are TOML's too, but for DEL and surrogate pairs."""
    if isinstance(value, dict):
        keys = (key if re.fullmatch(r"[\w-]+", key, re.ASCII) else toml(key) for key in value)
        pairs = (f"{key} = {toml(item)}" for key, item in zip(keys, value.values(), strict=True))
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def can_write(path: Path) -> bool:
    folder = next(parent for parent in path.parents if os.path.exists(parent))
    return folder.is_dir() and os.access(folder, os.W_OK | os.X_OK) and not path.is_dir()


def unused_name(stem: str) -> Path:
    """Return the first of STEM, STEM2, STEM3 and so on that names no file."""
    names = (f"{stem}{number if number > 1 else ''}" for number in itertools.count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def save_config(path: Path, text: str | bytes) -> Path | None:
    """Returns the backup of the config that it replaced."""
    backup = unused_name(f"{path}.bak") if path.exists() else None
    if backup:
        shutil.copy2(path, backup)
    write_private(path, text)
    return backup


def in_form_of(path: Path, text: str) -> bytes:
    """Encode the text with the file's own encoding and line ends."""
    encoding = json.detect_encoding(data := path.read_bytes())
    return text.replace("\n", "\r\n" if "\r\n" in data.decode(encoding) else "\n").encode(encoding)


def save_tokens(path: Path, tokens: Mapping[str, str | None]) -> None:
    """A value of None removes that name from the file."""
    entries = parse_stream(io.StringIO(read_text(path) if path.exists() else ""))
    kept = "".join(e.original.string for e in entries if (e.key or "").upper() not in tokens)
    if kept and not kept.endswith("\n"):
        kept += "\n"
    added = "".join(f"{name}={value}\n" for name, value in tokens.items() if value)
    write_private(path, kept + added)


def write_private(path: Path, text: str | bytes) -> None:
    """Writes atomically, and privately from the first byte. A symbolic link stays one."""
    path = Path(os.path.realpath(path))
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with draft_in(path.parent) as draft:
        draft.write_bytes(text.encode() if isinstance(text, str) else text)
        draft.replace(path)


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """Yield an empty, private file, which is removed afterwards unless it has been moved."""
    with tempfile.TemporaryDirectory(prefix=".threadwarden-", dir=folder) as inside:
        (draft := Path(inside, "draft")).touch(mode=0o600)
        yield draft

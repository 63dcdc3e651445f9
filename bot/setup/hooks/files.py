"""A settings file's bytes: its encoding, its backups, and replacing it whole."""

import glob
import itertools
import json
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from ...config.files import LARGEST
from .document import Flaw

_MARK = "\ufeff"
_BACKUP = ".threadwarden.bak"


class Refused(Exception):
    """Its argument is a block of hooks.j2."""


def read(path: Path) -> bytes | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise Refused("not_a_file")
    if status.st_size > LARGEST:
        raise Refused("too_large")
    return path.read_bytes()


def decode(data: bytes) -> tuple[str, str]:
    """The text, and its encoding as `Agent.encodings` names it."""
    codec = json.detect_encoding(data).removesuffix("-sig")
    if codec in ("utf-16", "utf-32"):  # these would hide the byte order
        codec += "-le" if data.startswith(b"\xff") else "-be"
    try:
        text = data.decode(codec)
    except UnicodeDecodeError as error:
        raise Flaw("not_unicode", data[: error.start].decode(codec).lstrip(_MARK)) from None
    return text.lstrip(_MARK), f"{codec} marked" if text.startswith(_MARK) else codec


def encode(text: str, encoding: str) -> bytes:
    codec, _, marked = encoding.partition(" ")
    return (_MARK + text if marked else text).encode(codec, "backslashreplace")


def backups(path: Path) -> list[Path]:
    """The latest first."""
    found = filter(Path.is_file, path.parent.glob(f"{glob.escape(path.name)}{_BACKUP}*"))
    return sorted(found, key=lambda backup: backup.stat().st_mtime_ns, reverse=True)


def replace(path: Path, old: bytes | None, new: bytes) -> Path | None:
    """Returns the backup. A link stays a link, and its backup stays out of the linked folder."""
    target = Path(os.path.realpath(path))
    if old is not None and not os.access(target, os.W_OK):
        raise Refused("read_only")
    like = None if old is None else target.stat()
    backup = None if old is None else _back_up(path, old, like)
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    _write(target, old, new, like)
    return backup


def _back_up(path: Path, data: bytes, like: os.stat_result | None) -> Path:
    for backup in backups(path):
        with suppress(OSError):
            if backup.read_bytes() == data:
                backup.touch()
                return backup
    names = (f"{path.name}{_BACKUP}{number if number > 1 else ''}" for number in itertools.count(1))
    backup = next(free for free in map(path.with_name, names) if not os.path.lexists(free))
    _write(backup, None, data, like)
    return backup


def _write(path: Path, old: bytes | None, new: bytes, like: os.stat_result | None) -> None:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(new)
            file.flush()
            if like:
                with suppress(PermissionError):  # only root can give a file away
                    os.fchown(descriptor, like.st_uid, like.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(like.st_mode))
            os.fsync(descriptor)
        if read(path) != old:  # a running agent saves its settings too
            raise Refused("changed_meanwhile")
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)

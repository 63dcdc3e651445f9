"""An agent's settings file: reading it, finding its hooks, and replacing it with a backup."""

import glob
import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ....adapters.agents.hooks.entries import is_ours
from ....templates.words import say
from ...config.files import LARGEST
from ..saving import draft_in, unused_name
from .document import Document, Node, Unusable

ERRORS = (Unusable, OSError)
_MARK = "\ufeff"
_BACKUP = ".threadwarden.bak"


@dataclass(frozen=True)
class FileProblem:
    message: str
    line: int | None = None
    column: int | None = None


def explain(path: Path, error: Unusable | OSError) -> FileProblem:
    if isinstance(error, OSError):
        return FileProblem(say("hooks.os_error", path=path, reason=error.strerror))
    text = say(f"hooks.{error.name}", path=path, **error.facts)
    if not error.has_place:
        return FileProblem(text)
    return FileProblem(say("hooks.flaw", path=path, at=error, fix=text), error.line, error.column)


class Hook(NamedTuple):
    """A hook and the nodes that hold it, from the inside out."""

    node: Node
    siblings: Node
    group: Node
    event: Node
    table: Node

    @property
    def command(self) -> str:
        return str(self.node.value.get("command", ""))

    @property
    def unfiltered(self) -> bool:
        return self.group.value.get("matcher") in (None, "", "*")


def all_hooks(document: Document) -> Iterator[Hook]:
    def inside(node: Node, kind: type, part: str) -> list[Node]:
        if not isinstance(node.value, kind):
            raise document.fault("shape", node.start, part=part, key=node.key)
        return node.children

    inside(document.root, dict, "file")
    if not (table := document.root.get("hooks")):
        return
    for event in inside(table, dict, "table"):
        for group in inside(event, list, "event"):
            inside(group, dict, "group")
            if hooks := group.get("hooks"):
                for hook in inside(hooks, list, "hooks"):
                    inside(hook, dict, "hook")
                    yield Hook(hook, hooks, group, event, table)


def our_hooks(document: Document) -> list[Hook]:
    return [hook for hook in all_hooks(document) if is_ours(hook.command)]


class Settings:
    """The file as it was read. One that is missing or blank counts as an empty object."""

    def __init__(self, path: Path) -> None:
        self.path, self.data = path, _read(path)
        text, self.encoding = _decode(self.data or b"")
        self.document = Document(text if text.strip() else "{}\n")
        self.ours = our_hooks(self.document)  # this also checks the file's shape

    def backups(self) -> list[Path]:
        """The latest comes first."""
        found = self.path.parent.glob(f"{glob.escape(self.path.name)}{_BACKUP}*")
        return sorted(filter(Path.is_file, found), key=lambda b: b.stat().st_mtime_ns, reverse=True)

    def replace(self, new: bytes) -> Path | None:
        """Returns the backup. A link stays a link, and its backup goes beside the link."""
        target, like, backup = Path(os.path.realpath(self.path)), None, None
        if self.data is not None:
            if not os.access(target, os.W_OK):
                raise Unusable("read_only")
            like = target.stat()
            backup = self._back_up(self.data, like)
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write(target, self.data, new, like)
        return backup

    def _back_up(self, data: bytes, like: os.stat_result) -> Path:
        for backup in self.backups():
            with suppress(OSError):
                if backup.read_bytes() == data:
                    backup.touch()
                    return backup
        backup = unused_name(f"{self.path}{_BACKUP}")
        _write(backup, None, data, like)
        return backup


def _read(path: Path) -> bytes | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise Unusable("not_a_file")
    if status.st_size > LARGEST:
        raise Unusable("too_large")
    return path.read_bytes()


def _decode(data: bytes) -> tuple[str, str]:
    """Returns the text, and its encoding as `Agent.encodings` names it."""
    codec = json.detect_encoding(data).removesuffix("-sig")
    if codec in ("utf-16", "utf-32"):  # these would hide the byte order
        codec += "-le" if data.startswith(b"\xff") else "-be"
    try:
        text = data.decode(codec)
    except UnicodeDecodeError as error:
        raise Unusable("not_unicode", data[: error.start].decode(codec).lstrip(_MARK)) from None
    return text.lstrip(_MARK), f"{codec} marked" if text.startswith(_MARK) else codec


def encode(text: str, encoding: str) -> bytes:
    codec, _, marked = encoding.partition(" ")
    return (_MARK + text if marked else text).encode(codec, "backslashreplace")


def _write(path: Path, old: bytes | None, new: bytes, like: os.stat_result | None) -> None:
    """Replaces the file whole if it still holds `old`, with the owner and mode of `like`."""
    with draft_in(path.parent) as draft, draft.open("wb") as file:
        file.write(new)
        file.flush()
        if like:
            with suppress(PermissionError):  # only root can give a file away
                os.chown(draft, like.st_uid, like.st_gid)
            draft.chmod(stat.S_IMODE(like.st_mode))
        os.fsync(file)
        if _read(path) != old:  # a running agent saves its settings too
            raise Unusable("changed_meanwhile")
        draft.replace(path)

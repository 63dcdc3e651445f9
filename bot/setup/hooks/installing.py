"""`hooks install` and `hooks uninstall`, for one agent."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ....adapters.agents.hooks.entries import entries
from . import files, merging
from .agents import Agent
from .document import Document
from .problems import UNUSABLE, FileProblem, explain

_CODEX_KEYS = ("description", "hooks")  # given any other, it ignores the whole file


@dataclass(frozen=True)
class Change:
    result: Literal["installed", "updated", "removed", "unchanged", "failed"]
    backup: Path | None = None
    converted: bool = False  # to UTF-8, from an encoding that the agent cannot read
    moved: list[str] = field(default_factory=list)
    unknown_keys: list[str] = field(default_factory=list)
    error: FileProblem | None = None

    @property
    def ok(self) -> bool:
        return self.error is None


def install(agent: Agent, state_dir: Path) -> Change:
    try:
        old = files.read(agent.path)
        text, encoding = files.decode(old or b"")
        before = merging.parse(text)
        after = merging.merged(before, entries(agent.source, state_dir))
        converted = encoding not in agent.encodings
        new = files.encode(after.text, "utf-8" if converted else encoding)
        unknown = [key for key in after.root.value if agent.is_codex and key not in _CODEX_KEYS]
        if new == old:
            return Change("unchanged", unknown_keys=unknown)
        backup = files.replace(agent.path, old, new)
    except UNUSABLE as error:
        return Change("failed", error=explain(agent.path, error))
    result = "updated" if merging.ours(before) else "installed"
    return Change(result, backup, converted, _moved(agent, before, after), unknown)


def uninstall(agent: Agent) -> Change:
    try:
        old = files.read(agent.path)
        text, encoding = files.decode(old or b"")
        before = merging.parse(text)
        if not merging.ours(before):
            return Change("unchanged")
        after = merging.merged(before, {})
        new = _original(agent, after)
        if new is None and not after.root.children and not agent.path.is_symlink():
            agent.path.unlink()  # we made it
            return Change("removed")
        new = files.encode(after.text, encoding) if new is None else new
        backup = files.replace(agent.path, old, new)
    except UNUSABLE as error:
        return Change("failed", error=explain(agent.path, error))
    return Change("removed", backup, moved=_moved(agent, before, after))


def _original(agent: Agent, stripped: Document) -> bytes | None:
    """The file from before `install`, if nobody has edited it since. Only that can tell an empty
    `hooks` that was there from one that we leave, or an empty file from none."""
    wanted = entries(agent.source, Path())
    for backup in files.backups(agent.path):
        with suppress(*UNUSABLE):
            data = backup.read_bytes()
            earlier = merging.parse(files.decode(data)[0])
            if not merging.ours(earlier):
                round_trip = merging.merged(merging.merged(earlier, wanted), {})
                return data if round_trip.text == stripped.text else None
    return None


def _moved(agent: Agent, before: Document, after: Document) -> list[str]:
    return merging.moved(before, after) if agent.is_codex else []

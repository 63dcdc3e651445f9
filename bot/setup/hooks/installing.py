"""Puts our hooks among other people's in an agent's settings, and takes them out again."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ....adapters.agents.hooks.entries import entries, is_ours
from .agents import Agent
from .document import Document
from .settings import ERRORS, FileProblem, Hook, Settings, all_hooks, encode, explain, our_hooks

_CODEX_KEYS = ("description", "hooks")  # given any other, Codex ignores the whole file

Entries = Mapping[str, list[dict[str, Any]]]


@dataclass(frozen=True)
class Change:
    result: Literal["installed", "updated", "removed", "unchanged", "failed"]
    backup: Path | None = None
    converted: bool = False  # to UTF-8, from an encoding that the agent cannot read
    moved: list[str] = field(default_factory=list)  # events whose other hooks changed position
    unknown_keys: list[str] = field(default_factory=list)
    error: FileProblem | None = None

    @property
    def ok(self) -> bool:
        return self.error is None


def install(agent: Agent, state_dir: Path) -> Change:
    try:
        old = Settings(agent.path)
        new = merged(old.document, entries(agent.source, state_dir))
        converted = old.encoding not in agent.encodings
        data = encode(new.text, "utf-8" if converted else old.encoding)
        unknown = [key for key in new.root.value if agent.is_codex and key not in _CODEX_KEYS]
        if data == old.data:
            return Change("unchanged", unknown_keys=unknown)
        backup = old.replace(data)
    except ERRORS as error:
        return Change("failed", error=explain(agent.path, error))
    result = "updated" if old.ours else "installed"
    return Change(result, backup, converted, _moved(agent, old.document, new), unknown)


def uninstall(agent: Agent) -> Change:
    try:
        old = Settings(agent.path)
        if not old.ours:
            return Change("unchanged")
        new = merged(old.document, {})
        data = _original(agent, old, new)
        if data is None and not new.root.children and not agent.path.is_symlink():
            agent.path.unlink()  # we made it
            return Change("removed")
        backup = old.replace(encode(new.text, old.encoding) if data is None else data)
    except ERRORS as error:
        return Change("failed", error=explain(agent.path, error))
    return Change("removed", backup, moved=_moved(agent, old.document, new))


def _original(agent: Agent, current: Settings, stripped: Document) -> bytes | None:
    """Return the backup from before `install`, if nobody has edited the settings since. It alone
    shows whether there was an empty `hooks` before, or an empty file."""
    for path in current.backups():
        with suppress(*ERRORS):
            if not (backup := Settings(path)).ours:
                round_trip = merged(merged(backup.document, entries(agent.source, Path())), {})
                return backup.data if round_trip.text == stripped.text else None
    return None


def _moved(agent: Agent, before: Document, after: Document) -> list[str]:
    """The events in which someone else's hook has moved, and so has lost Codex's trust."""
    pairs = zip(_positions(before), _positions(after), strict=True) if agent.is_codex else ()
    return list(dict.fromkeys(old[0] for old, new in pairs if old != new))


def _positions(document: Document) -> Iterator[tuple[str, int, int]]:
    for hook in all_hooks(document):
        if not is_ours(hook.command):
            node, siblings, group, event, _ = hook
            yield event.key or "", event.children.index(group), siblings.children.index(node)


def merged(document: Document, wanted: Entries) -> Document:
    """The document with exactly these hooks of ours. Codex trusts a hook by its position, so old
    ones are replaced in place, and new ones go last."""
    while edited := _next_edit(document, wanted):
        document = edited
    return document


def _next_edit(document: Document, wanted: Entries) -> Document | None:
    """Edits are made one at a time, since each moves the text that follows it."""
    ours, kept = our_hooks(document), []
    for event, values in wanted.items():
        present = [hook for hook in ours if hook.event.key == event and hook.unfiltered]
        for hook, value in zip(present, values, strict=False):
            if hook.node.value != value:
                return document.replace(hook.node, value)
            kept.append(hook)
        if not present:
            return _add(document, event, {"hooks": values})
        if len(present) < len(values):
            return document.append(present[-1].siblings, values[len(present)])
    spare = next((hook for hook in ours if hook not in kept), None)
    return spare and _remove(document, spare)


def _add(document: Document, event: str, group: object) -> Document:
    if not (table := document.root.get("hooks")):
        return document.append(document.root, {event: [group]}, "hooks")
    if not (groups := table.get(event)):
        return document.append(table, [group], event)
    return document.append(groups, group)


def _remove(document: Document, hook: Hook) -> Document:
    """Removes the hook, and whatever held nothing else."""
    node, siblings, group, event, table = hook
    for parent, child in ((siblings, node), (event, group), (table, event)):
        if len(parent.children) > 1:
            return document.remove(parent, child)
    return document.remove(document.root, table)

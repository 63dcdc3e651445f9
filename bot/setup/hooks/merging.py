"""Puts our hooks among other people's, and takes them out again."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ....adapters.agents.hooks.entries import is_ours
from .document import Document, Node

Entries = Mapping[str, list[dict[str, Any]]]


class Place(NamedTuple):
    """A hook and what holds it, from the inside out."""

    hook: Node
    hooks: Node
    group: Node
    event: Node
    table: Node

    @property
    def command(self) -> str:
        return str(self.hook.value.get("command", ""))

    @property
    def unfiltered(self) -> bool:
        return self.group.value.get("matcher") in (None, "", "*")


def parse(text: str) -> Document:
    document = Document(text if text.strip() else "{}\n")
    list(_places(document))  # for its check of the shape
    return document


def ours(document: Document) -> list[Place]:
    return [place for place in _places(document) if is_ours(place.command)]


def merged(document: Document, wanted: Entries) -> Document:
    """With exactly these hooks of ours. Codex trusts by position: old ones are replaced in place,
    and new ones go last."""
    while edited := _next_edit(document, wanted):
        document = edited
    return document


def moved(before: Document, after: Document) -> list[str]:
    """The events in which someone else's hook has changed its position."""
    pairs = zip(_positions(before), _positions(after), strict=True)
    return list(dict.fromkeys(old[0] for old, new in pairs if old != new))


def _positions(document: Document) -> Iterator[tuple[str, int, int]]:
    for place in _places(document):
        if not is_ours(place.command):
            hook, hooks, group, event, _ = place
            yield event.key or "", event.children.index(group), hooks.children.index(hook)


def _next_edit(document: Document, wanted: Entries) -> Document | None:
    """One at a time, since each moves the text that follows it."""
    present, kept = ours(document), []
    for event, hooks in wanted.items():
        places = [place for place in present if place.event.key == event and place.unfiltered]
        for place, hook in zip(places, hooks, strict=False):
            if place.hook.value != hook:
                return document.replace(place.hook, hook)
            kept.append(place)
        if not places:
            return _add(document, event, {"hooks": hooks})
        if len(places) < len(hooks):
            return document.append(places[-1].hooks, hooks[len(places)])
    spare = next((place for place in present if place not in kept), None)
    return spare and _remove(document, spare)


def _add(document: Document, event: str, group: object) -> Document:
    if not (table := document.root.get("hooks")):
        return document.append(document.root, {event: [group]}, "hooks")
    if not (groups := table.get(event)):
        return document.append(table, [group], event)
    return document.append(groups, group)


def _remove(document: Document, place: Place) -> Document:
    """With whatever held nothing else."""
    hook, hooks, group, event, table = place
    for parent, node in ((hooks, hook), (event, group), (table, event)):
        if len(parent.children) > 1:
            return document.remove(parent, node)
    return document.remove(document.root, table)


def _places(document: Document) -> Iterator[Place]:
    def inside(node: Node, kind: type, part: str) -> list[Node]:
        if not isinstance(node.value, kind):
            raise document.flaw("shape", node.start, part=part, key=node.key)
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
                    yield Place(hook, hooks, group, event, table)

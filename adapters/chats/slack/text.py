"""A Slack message as it was typed: without Slack's escapes, wrapped links and emoji names."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from ..links import spelled

_WRAPPED = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_ADDRESS = re.compile(r"\w+://|mailto:|tel:")
_NAME = r":([a-z0-9_+-]+):(?::skin-tone-([2-6]):)?"
_EMOJI = re.compile(_NAME)
# Where no blocks tell, only names that stand free and outside code are taken for emoji.
_CODE_OR_FREE = re.compile(
    rf"```.*?```|`[^`\n]+`|(?<![^\s.,!?\x80-\U0010ffff])(?:{_NAME})+(?![\w:])", re.ASCII | re.DOTALL
)
_WORD = re.compile(r"[A-Za-z0-9]{2}")


def as_typed(text: str, blocks: object = None) -> str:
    if _EMOJI.search(text):
        text = _by_blocks(text, blocks) if blocks else _CODE_OR_FREE.sub(_by_guess, text)
    text = _WRAPPED.sub(_unwrapped, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _unwrapped(wrapped: re.Match[str]) -> str:
    target, label = wrapped[1], wrapped[2] or ""
    if _ADDRESS.match(target):
        return spelled(label, target)
    if target[0] in "@#!":  # a person, a channel, or a group such as `here`
        return target[0].replace("!", "@") + (label.lstrip("@#") or target[1:])
    return wrapped[0]


def _by_guess(found: re.Match[str]) -> str:
    return found[0] if found[0].startswith("`") else _EMOJI.sub(_character, found[0])


def _by_blocks(text: str, blocks: object) -> str:
    """The blocks say which of the names in the text, in their order, stand for emoji."""
    meant = defaultdict[str, deque[dict[str, Any] | None]](deque)
    for leaf in _leaves(blocks):
        if leaf.get("type") == "emoji":
            meant[leaf["name"].partition(":")[0]].append(leaf)
        else:
            for name in _EMOJI.finditer(f"{leaf.get('url', '')} {leaf.get('text', '')}"):
                meant[name[1]].append(None)

    def restored(name: re.Match[str]) -> str:
        leaf = meant[name[1]].popleft() if meant[name[1]] else None
        around = text[name.start() - 1 : name.start()] + text[name.end() : name.end() + 1]
        if leaf is None or _WORD.match(around):  # the app also finds one in `a:b:c`
            return name[0]
        points = leaf.get("unicode")
        return "".join(chr(int(p, 16)) for p in points.split("-")) if points else _character(name)

    return _EMOJI.sub(restored, text)


def _leaves(node: Any) -> Iterator[dict[str, Any]]:
    for child in node if isinstance(node, list) else ():
        yield from _leaves(child["elements"]) if "elements" in child else (child,)


def _character(name: re.Match[str]) -> str:
    """A workspace's own emoji has none, and keeps its name."""
    if country := re.fullmatch(r"flag-([a-z]{2})", name[1]):
        return "".join(chr(ord(letter) - ord("a") + 0x1F1E6) for letter in country[1])
    import emoji  # its tables are large

    alias = f":{re.sub(r'(?<=.)-', '_', name[1])}:"
    if (plain := emoji.emojize(alias, language="alias")) == alias:
        return name[0]
    if not name[2]:
        return plain
    return plain[0] + chr(0x1F3FB + int(name[2]) - 2) + plain[1:].removeprefix("\ufe0f")

"""JSON that is edited as text, so that every character outside an edit stays as it was."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

_SPACE = re.compile(r"[ \t\r\n]*")
_NEWLINE = re.compile(r"\r\n|\r|\n")
_DECODER = json.JSONDecoder(parse_int=float)  # `int` refuses very long numbers


class Unusable(Exception):
    """`name` is a block of hooks.j2. `before` is the text before the fault, if it has a place."""

    def __init__(self, name: str, before: str | None = None, **facts: object) -> None:
        lines = _NEWLINE.split(before or "")
        self.name, self.facts, self.has_place = name, facts, before is not None
        self.line, self.column = len(lines), len(lines[-1]) + 1


@dataclass
class Node:
    value: Any
    key: str | None
    lead: int  # where its key starts, or else its value
    start: int
    end: int
    children: list["Node"] = field(default_factory=list)

    def get(self, key: str) -> "Node | None":
        return next((child for child in self.children if child.key == key), None)


class Document:
    """Each edit returns a new document."""

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            _DECODER.decode(text)
            self.root = self._node(None, self._skip(0), self._skip(0))
        except json.JSONDecodeError as error:
            raise self._syntax_fault(error) from None
        except RecursionError:
            raise Unusable("too_deep", "") from None

    def fault(self, name: str, at: int, **facts: object) -> Unusable:
        return Unusable(name, self.text[:at], **facts)

    def append(self, parent: Node, value: object, key: str | None = None) -> "Document":
        label = "" if key is None else f"{json.dumps(key)}: "
        if parent.children:
            last = parent.children[-1]
            gap = self._gap_before(last)
            return self._splice(last.end, last.end, f",{gap}{label}{self._render(value, gap)}")
        outer = self._newline + self._margin(parent.lead) if self._indent is not None else ""
        gap = outer + (self._indent or "")
        inside = f"{gap}{label}{self._render(value, gap)}{outer}"
        return self._splice(parent.start + 1, parent.end - 1, inside)

    def replace(self, node: Node, value: object) -> "Document":
        return self._splice(node.start, node.end, self._render(value, self._gap_before(node)))

    def remove(self, parent: Node, node: Node) -> "Document":
        siblings = parent.children
        if index := siblings.index(node):
            return self._splice(siblings[index - 1].end, node.end, "")
        if len(siblings) > 1:
            return self._splice(node.lead, siblings[1].lead, "")
        return self._splice(parent.start + 1, parent.end - 1, "")

    def _splice(self, start: int, end: int, text: str) -> "Document":
        return Document(self.text[:start] + text + self.text[end:])

    def _render(self, value: object, gap: str) -> str:
        """The value goes on one line, unless `gap`, the space before it, starts a new one."""
        if not _NEWLINE.search(gap):
            return json.dumps(value, ensure_ascii=False)
        margin = self._newline + _NEWLINE.split(gap)[-1]
        return json.dumps(value, ensure_ascii=False, indent=self._indent).replace("\n", margin)

    @property
    def _newline(self) -> str:
        found = _NEWLINE.search(self.text)
        return found[0] if found else "\n"

    @property
    def _indent(self) -> str | None:
        """One level of indentation; None in a file that is written on one line."""
        if not self.root.children:
            return "  "
        gaps = (_NEWLINE.split(self._gap_before(child)) for child in self.root.children)
        return next((lines[-1] for lines in gaps if len(lines) > 1), None)

    def _gap_before(self, node: Node) -> str:
        return self.text[len(self.text[: node.lead].rstrip()) : node.lead]

    def _margin(self, at: int) -> str:
        line = _NEWLINE.split(self.text[:at])[-1]
        return line.removesuffix(line.lstrip())

    def _skip(self, at: int) -> int:
        space = _SPACE.match(self.text, at)
        return space.end() if space else at

    def _node(self, key: str | None, lead: int, start: int) -> Node:
        """The text is known to parse, so punctuation is stepped over unseen."""
        value, end = _DECODER.raw_decode(self.text, start)
        if self.text.startswith(("NaN", "Infinity", "-Infinity"), start):  # only Python takes them
            raise self.fault("syntax", start, reason="Expecting value")
        node, keys = Node(value, key, lead, start, end), set()
        at = self._skip(start + 1) if isinstance(value, dict | list) else end
        while at < end - 1:
            name, begins = None, at
            if isinstance(value, dict):
                name, after = _DECODER.raw_decode(self.text, at)
                if name in keys:
                    raise self.fault("duplicate", at, key=name)
                keys.add(name)
                begins = self._skip(self._skip(after) + 1)
            node.children.append(self._node(name, at, begins))
            at = self._skip(self._skip(node.children[-1].end) + 1)
        return node

    def _syntax_fault(self, error: json.JSONDecodeError) -> Unusable:
        """Names the usual mistakes of a hand edit, for which the parser's message is no help."""
        before, rest = self.text[: error.pos].rstrip(), self.text[error.pos :]
        if rest.startswith(("//", "/*", "#")):
            return self.fault("comment", error.pos)
        if before.endswith(",") and rest.startswith(("}", "]")):
            return self.fault("last_comma", len(before) - 1)
        if re.match(r",\s*[]}]", rest):  # where Python 3.13 points
            return self.fault("last_comma", error.pos)
        return self.fault("syntax", error.pos, reason=re.sub("( starting)? at$", "", error.msg))

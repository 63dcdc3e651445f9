"""Reads tasks from a Markdown checklist, as people type one."""

import re
import textwrap
from typing import NamedTuple

_ITEM = re.compile(
    r"(?P<indent>\s*)(?:(?:[-*+•–—]|\d{1,4}[.)])(?:\s+|(?=\[)|$)|(?=\[[ xX]?\]\s)|[-•](?=[^\W\d]))"
    r"(?:\[(?P<tick>[\sxX✓]*)\](?!\()\s*)?(?P<text>.*)"
)
_HEADING = re.compile(r"#{1,6}\s+(.*?)[\s#:]*")
_RULE = re.compile(r"\s*([-*_=]\s*){3,}")


class Item(NamedTuple):
    line: str
    detail: str  # the lines below it
    heading: str  # the latest above it, which may name a project
    done: bool


def is_checklist(text: str) -> bool:
    return "\n" in text and bool(_ITEM.fullmatch(text.splitlines()[0]))


def _is_done(item: re.Match[str]) -> bool:
    return bool((item["tick"] or "").strip())


def items(text: str) -> list[Item]:
    """What is indented under an item, or follows it with no blank line, is its detail."""
    found: list[tuple[re.Match[str], str, list[str]]] = []
    heading, is_open, fenced, after_blank = "", False, False, False
    for line in re.sub(r"(?s)<!--.*?-->", "", text).expandtabs(4).splitlines():
        depth = len(line) - len(line.lstrip())
        below = is_open and depth > len(found[-1][0]["indent"])
        if below and _is_done(found[-1][0]) and (child := _ITEM.fullmatch(line)):
            below = child["tick"] is None  # a box of its own under a ticked item is no detail
        if line.lstrip().startswith("```"):
            fenced, below = not fenced, is_open
        if fenced or below or not line.strip():
            if is_open:
                found[-1][2].append(line)
        elif (title := _HEADING.fullmatch(line.strip())) or _RULE.fullmatch(line):
            heading, is_open = title[1] if title else heading, False
        elif item := _ITEM.fullmatch(line):
            found.append((item, heading, []))
            is_open = True
        elif is_open := is_open and not after_blank:
            found[-1][2].append(line)
        after_blank = not line.strip()
    return [
        Item(item["text"].strip(), detail, heading, _is_done(item))
        for item, heading, lines in found
        if (detail := textwrap.dedent("\n".join(lines)).strip("\n").rstrip())
        or item["text"].strip()
    ]

"""Checklists and `queue add` as people type them."""

import pytest

from threadwarden.bot.commands import checklist, grammar


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- a\n* b\n+ c\n1. d\n2) e\n• f\n-g", list("abcdefg")),
        ("# Title\r\n\r\nSome words.\r\n- [ ] a\r\n- [x] b\r\n  - more\r\n-[] c", ["a", "c"]),
        ("[ ] a\n[X] b\n---\n<!-- - c -->\n- [ ]\n- [link](x) d", ["a", "[link](x) d"]),
        (
            "- a\n  - one\n\n\ttwo\n- b\nwrapped\n\nA closing line.",
            ["a\n- one\n\n  two", "b\nwrapped"],
        ),
        (
            "  - a\n  - b\n```\n- no item\n# no title\n```",
            ["a", "b\n```\n- no item\n# no title\n```"],
        ),
        ("- [x] a\n  - [ ] b\n  - [x] c\n- [\xa0] d", ["b", "d"]),
        ("1.5 is no item\n**Nor this**", []),
    ],
)
def test_the_open_items_are_found_with_their_detail(text, expected):
    found = checklist.items(text)

    assert [f"{item.line}\n{item.detail}".strip() for item in found if not item.done] == expected


@pytest.mark.parametrize(
    ("line", "text", "flags"),
    [
        ("queue add Shop: add a --verbose flag", "add a --verbose flag", []),
        ("queue_add shop —passes a fix it --passes=b --after q1", "fix it", ["a", "b", "q1"]),
        (
            "queue add shop explain --after in the docs --no-proof",
            "explain --after in the docs",
            [""],
        ),
        ("queue add shop -- document --after", "document --after", []),
    ],
)
def test_options_stand_around_the_text(line, text, flags):
    command = grammar.parse(grammar.split(line))

    assert (command.project, command.text) == ("shop", text)
    assert [value for _, value in command.flags] == flags

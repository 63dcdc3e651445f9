"""Refuses checks that cannot fail. The shell's grammar is read only as far as that takes."""

import re

_QUOTED_OR_COMMENT = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<![^\s;&|])#[^\n]*""", re.S)
_BACKGROUND = r"(?<![&>|<])&(?![&>])"
_HARMLESS = r"(?:true|:|exit 0|wait|(?:echo|printf)(?: [^;&|]*)?)"


def _statements(command: str) -> list[str]:
    bare = _QUOTED_OR_COMMENT.sub(lambda found: "" if found[0][0] == "#" else "_", command)
    bare = re.sub(r"(&&|\|\|?)\s*", r"\1 ", bare)
    parts = re.split(r"[;\n]", re.sub(_BACKGROUND, "&;", bare))
    return [" ".join(part.split()) for part in parts if part.strip()]


def _hides_its_result(statement: str) -> bool:
    return bool(re.search(rf"(?:&|\|\| {_HARMLESS})$", statement))


def _only_hides(statements: list[str]) -> bool:
    others = [each for each in statements if not _hides_its_result(each)]
    return others != statements and all(re.fullmatch(_HARMLESS, each) for each in others)


def a_check(command: str) -> str:
    if not (statements := _statements(command)):
        raise ValueError("holds only a comment, and would always pass; write a command")
    if _only_hides(statements) and any(each.endswith("&") for each in statements):
        raise ValueError("nothing sees a failure in the background; remove the `&`")
    return command


def can_fail(commands: tuple[str, ...]) -> tuple[str, ...]:
    """One of several may be there only to prepare, as `rm -r build || true` is."""
    if _only_hides([each for command in commands for each in _statements(command)]):
        raise ValueError("would always pass; remove the `||` that hides a failure")
    return commands

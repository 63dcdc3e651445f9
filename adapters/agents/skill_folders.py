"""The skills that are installed, read from their folders so that no agent need be started."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from .claude_home import claude_home
from .codex.endpoint import codex_home

HEAD = 8192
DEEPEST = 7  # a plugin's skills lie under its marketplace, name and version
_IN_A_PROJECT = (".agents/skills", ".codex/skills", ".claude/skills")
_FIELD = re.compile(r"^(?:name|description):(.*(?:\n[ \t].*)*)", re.MULTILINE)


def installed_skills(projects: Iterable[str]) -> set[str]:
    """The name and description of each skill. Copies of a skill count once."""
    homes = (codex_home(), claude_home())
    roots = [home / part for home in homes for part in ("skills", "plugins/cache")]
    roots.append(Path(os.path.expanduser("~/.agents/skills")))
    above = {folder for cwd in projects for folder in (Path(cwd), *Path(cwd).parents)}
    roots += [folder / part for folder in sorted(above) for part in _IN_A_PROJECT]
    visited: set[str] = set()
    files = (file for root in roots for file in _skill_files(str(root), DEEPEST, visited))
    return set(filter(None, map(_summary, files)))


def _skill_files(folder: str, depth: int, visited: set[str]) -> Iterator[str]:
    with suppress(OSError, ValueError):
        if not os.path.isdir(folder) or (real := os.path.realpath(folder)) in visited:
            return
        visited.add(real)
        if os.path.isfile(file := f"{real}/SKILL.md"):
            yield file
        elif depth:
            for name in sorted(set(os.listdir(real)) - {".git", "node_modules"}):
                yield from _skill_files(f"{real}/{name}", depth - 1, visited)


def _summary(file: str) -> str:
    try:
        with open(file, encoding="utf-8-sig", errors="replace") as text:
            front_matter = text.read(HEAD).lstrip().partition("\n---")[0]
    except OSError:
        return ""
    return " ".join(" ".join(_FIELD.findall(front_matter)).split())

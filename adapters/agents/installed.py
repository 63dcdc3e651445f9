"""What is installed of each agent: its home, its program, its version and its skills."""

import asyncio
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

# The versions of each program that the tests have passed on, the pinned one first.
TESTED = {"codex": ("0.177.3", "0.163.0"), "claude": ("2.1.358",)}
VERSION_WAIT = 10
HEAD = 8192  # characters that are read of a skill's file
DEEPEST = 7  # a plugin's skills lie under its marketplace, name and version
_IN_A_PROJECT = (".agents/skills", ".codex/skills", ".claude/skills")
_FIELD = re.compile(r"^(?:name|description):(.*(?:\n[ \t].*)*)", re.MULTILINE)


def codex_home() -> Path:
    return Path(os.path.expanduser(os.environ.get("CODEX_HOME") or "~/.codex"))


def claude_home() -> Path:
    return Path(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"))


def packaged_codex() -> Path | None:
    try:
        from codex_cli_bin import bundled_codex_path
    except ImportError:
        return None
    return bundled_codex_path()


def find_codex() -> Path | None:
    on_path = shutil.which("codex")
    return Path(on_path) if on_path else packaged_codex()


async def version_of(program: str) -> str:
    """The version that the program prints, or an empty string."""
    try:
        done = await asyncio.to_thread(
            subprocess.run,
            [program, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=VERSION_WAIT,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    version = re.search(rb"\d+\.\d+\.\d+[\w.+-]{0,40}", done.stdout)
    return version[0].decode() if version else ""


def installed_skills(projects: Iterable[str]) -> set[str]:
    """The name and description of each skill, once. They are read from disk, so no agent runs."""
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

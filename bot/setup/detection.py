"""Finds the commands that run a project's tests, by reading its files. It runs nothing."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ...adapters.verifiers.environment import search_path
from ...adapters.verifiers.git import repository_root
from ...adapters.verifiers.scripts import MAKEFILES, read_text
from ..config.contracts import MOST_COMMANDS

DEEPEST = 2  # of a monorepo's projects, as in packages/api
MOST_FOLDERS = 2000
_NOT_OURS = re.compile(
    r"[._].*|node_modules|venv|env|vendor|third.?party|target|build|dist|docs?|examples?|fixtures"
    r"|testdata"
)
_PYTHON_SETTINGS = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements*.txt")
_PYTHON_TEST = re.compile(r"test(?:s|_.*)?\.py|.*_test\.py")
_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm"}


def project_at(folder: Path) -> Path | None:
    """Return the nearest folder of the repository, from this one up, that has a test command."""
    if not (root := repository_root(folder)):
        return None
    # The folder of the tests themselves is no project, though they could be run from there.
    above = (up for up in (folder, *folder.parents) if up.is_relative_to(root))
    inner = (up for up in above if up == root or up.name not in ("test", "tests"))
    return next((up for up in inner if _own_commands(root, up, up)), None) or (
        root if test_commands(root) else None
    )


def test_commands(folder: Path) -> list[str]:
    """Return the folder's own commands, or else those of the projects in it. None outside git."""
    root = repository_root(folder)
    return list(islice(_commands(root, folder, folder), MOST_COMMANDS)) if root else []


def _commands(root: Path, start: Path, folder: Path) -> Iterator[str]:
    path = folder.relative_to(start)
    if found := _own_commands(root, start, folder):
        place = f"./{path}" if str(path).startswith("-") else str(path)
        yield from (f"cd {shlex.quote(place)} && {each}" if path.parts else each for each in found)
    elif len(path.parts) < DEEPEST:
        for name in next(_walk(folder), ("", [], []))[1]:
            yield from _commands(root, start, folder / name)


def _own_commands(root: Path, start: Path, folder: Path) -> list[str]:
    """A runner that is called directly reports each test, so `make test` comes last."""
    found = {
        _python(root, start, folder): True,
        _package_script(root, folder): True,
        "go test ./...": os.path.isfile(folder / "go.mod"),
        "cargo test --no-fail-fast": os.path.isfile(folder / "Cargo.toml"),
    }
    makefiles = (read_text(folder / name) for name in MAKEFILES)
    has_target = re.search(r"(?m)^(?:[\w.-]+ +)*test(?: +[\w.-]+)* *:(?!:?=)", "\n".join(makefiles))
    direct = [command for command, applies in found.items() if command and applies]
    return direct or (["make test"] if has_target else [])


def _walk(top: Path) -> Iterator[tuple[str, list[str], list[str]]]:
    """Leaves out dependencies, outputs, links and other repositories."""
    for folder, inner, files in islice(os.walk(top), MOST_FOLDERS):
        inner[:] = sorted(
            name
            for name in inner
            if not (_NOT_OURS.fullmatch(name) or os.path.islink(f"{folder}/{name}"))
            and not any(os.path.exists(f"{folder}/{name}/{it}") for it in (".git", "pyvenv.cfg"))
        )
        yield folder, inner, files


def _python(root: Path, start: Path, folder: Path) -> str | None:
    settings = [file for name in (*_PYTHON_SETTINGS, "pytest.*") for file in folder.glob(name)]
    # Without settings here, tests further down are another project's.
    walks = [_walk(folder)] if settings else [islice(_walk(folder), 1)]
    walks += [_walk(folder / name) for name in ("tests", "test")]
    files = (Path(at, name) for walk in walks for at, _, names in walk for name in sorted(names))
    tests = list(islice((file for file in files if _PYTHON_TEST.fullmatch(file.name)), 20))
    if not tests:
        return None
    path = search_path(root, str(start.relative_to(root)), root)
    python = "python" if shutil.which("python", path=path) else "python3"
    if folder != start:  # only the environment of `start` is on the PATH
        own = (f"{name}/bin/python" for name in (".venv", "venv"))
        python = next((each for each in own if os.path.exists(folder / each)), python)
    texts = [read_text(file) for file in tests]
    names_pytest = any("pytest" in file.name + read_text(file) for file in settings) or any(
        re.search(r"(?m)^(?:import pytest|from pytest|(?:async )?def test)", text) for text in texts
    )
    if names_pytest or not any("TestCase" in text for text in texts):
        return f"{python} -m pytest -q"
    if os.path.isfile(folder / "manage.py"):
        return f"{python} manage.py test"
    # unittest looks only into packages, unless it is told where to start.
    inside = tests[0].parent.relative_to(folder)
    parents = reversed([inside, *inside.parents][:-1])
    plain = [up for up in parents if not os.path.isfile(folder / up / "__init__.py")]
    where = f" discover -s {shlex.quote(str(plain[-1]))}" if plain else ""
    return f"{python} -m unittest{where}"


def _package_script(root: Path, folder: Path) -> str | None:
    try:
        package = json.loads(read_text(folder / "package.json").removeprefix("\ufeff"))
        script = package["scripts"]["test"].strip()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    if not script or "no test specified" in script:
        return None
    above = [up for up in (folder, *folder.parents) if up.is_relative_to(root)]
    tools = [str(package.get("packageManager")).partition("@")[0]]
    tools += [tool for up in above for lock, tool in _LOCKS.items() if os.path.exists(up / lock)]
    return f"{next((tool for tool in tools if tool in _LOCKS.values()), 'npm')} test"

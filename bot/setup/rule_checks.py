"""`doctor`'s checks of the watch rules and their contracts. They run none of a project's code."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from ...adapters.values import folder_exists, folders_named
from ...adapters.verifiers.environment import search_path
from ...adapters.verifiers.git import repository_root
from ...adapters.verifiers.scripts import read_text
from ...adapters.verifiers.shell import SHELL
from ...supervisor.model.enums import Action
from ...supervisor.model.policy import Contract, Rule
from ..config.contracts import without_comments
from ..config.load import Config
from .findings import Finding, found

MOST_PROJECTS = 20  # under one rule
WAIT = 10
_BEFORE_A_PROGRAM = re.compile(r"(?!PATH=|PYTHONPATH=)\w+=.*|[!{}]|time|env|exec|if|then|else|fi")
# After one of these, reading cannot tell which programs there are, or which are meant to run.
_UNFORESEEABLE = re.compile(
    r"(?:PYTHON)?PATH=.*|<<.*|\(\)|.*[`]|.*\$|\|\||\.|source|eval|alias|function|case|for|pushd"
    r"|command|which|type|install|sync|ci|venv"
)
_FINDS_MODULE = (
    "import sys; del sys.path[0]; from importlib.util import find_spec;"
    "sys.exit(0 if find_spec(sys.argv[1]) else 3)"
)


@dataclass(frozen=True)
class Lack:
    name: str  # of a program, or of a module
    python: str | None = None  # the interpreter that lacks the module


def check(config: Config) -> Iterator[Finding]:
    if not config.file.watch:
        yield found("warn", "watch", "no_rules")
    pairs = list(zip(config.file.watch, config.policy.rules, strict=True))
    for at, (table, rule) in enumerate(pairs):
        cwd = table.cwd
        if earlier := next((pair for pair in pairs[:at] if _covers(pair[1], rule)), None):
            facts = {"cwd": cwd, "earlier": earlier[0].cwd, "same": _covers(rule, earlier[1])}
            if rule.project:  # a task finds its rule by name
                yield found("ok", "watch", "only_tasks", **facts)
            else:
                yield found("fail", "watch", "never_matches", **facts)
        else:
            granted = [action for action, count in table.allow.items() if count]
            level = "ok" if Action.ANSWER in granted else "warn"
            yield found(level, "watch", "grant", cwd=cwd, granted=granted)
        if not folder_exists(cwd, config.path.parent):
            yield found("warn", "watch", "no_folder", cwd=cwd)
        elif rule.contract:
            if not (projects := list(islice(_projects(cwd, config.path.parent), MOST_PROJECTS))):
                yield found("fail", "contract", "outside_git", cwd=cwd)
            own = [it for it in projects if earlier or config.policy.rule_for(str(it)) is rule]
            yield from _programs(rule.contract, own)


def _covers(earlier: Rule, later: Rule) -> bool:
    """Fills the later rule's wildcards with names that only a wildcard as wide can match."""
    filled = (later.folder.replace("/**", deep) for deep in ("", "/*" * 20))
    samples = (each.replace("*", "\1" * 20).replace("?", "\1") for each in filled)
    return all(earlier.cwd and earlier.cwd.fullmatch(sample) for sample in samples)


def _projects(cwd: str, relative_to: Path) -> Iterator[Path]:
    """A rule's folder is in a repository, or else may hold some, as ~/code does."""
    for name in folders_named(cwd, relative_to):
        folder = Path(os.path.realpath(name))
        if repository_root(folder):
            yield folder
        else:
            inside = chain.from_iterable(folder.glob(f"{'*/' * depth}.git") for depth in (1, 2, 3))
            yield from (git.parent.resolve() for git in inside)


def _programs(contract: Contract, projects: list[Path]) -> Iterator[Finding]:
    of_steps = [command for stage in contract.stages for command in stage.verify]
    commands = dict.fromkeys([*of_steps, *contract.checks.verify, *contract.checks.hidden])
    for command in commands:
        lacks = [(folder, lack) for folder in projects if (lack := _lack(command, folder))]
        if lacks:
            folder, lack = lacks[0]
            # The work may yet add a script or a module of the project's own.
            is_relative = re.match(r"[^/~]+/", lack.name)
            is_sure = lack.name == "pytest" if lack.python else not is_relative
            level = "fail" if is_sure and len(lacks) == len(projects) else "warn"
            yield found(level, "contract", "not_found", command=command, folder=folder, lack=lack)
        if re.search(r"\b(?:install|sync|npm ci)\b", command):
            return


def _lack(command: str, folder: Path) -> Lack | None:
    root = repository_root(folder) or folder
    path = search_path(root, str(folder.relative_to(root)), root)
    for words in _simple_commands(command):
        while words and _BEFORE_A_PROGRAM.fullmatch(words[0]):
            words = words[1:]
        if words[:1] == ["cd"]:
            if not os.path.isdir(folder := folder / os.path.expanduser("".join(words[1:2]))):
                return None
        elif words and (lack := _lack_of(words, root, folder, path)):
            return lack
        if any(map(_UNFORESEEABLE.fullmatch, words)):
            return None
    return None


def _simple_commands(script: str) -> list[list[str]]:
    """Split a script at its operators. A command keeps one after which reading should stop."""
    script = without_comments(script).replace("\\\n", " ")
    lexer = shlex.shlex(script, posix=True, punctuation_chars=";&|()<>\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word.startswith("()"):  # the definition of a function
                return commands[:-1]
            if word and not word.strip(";&|()\n"):
                commands[-1] += ["||"] if "||" in word else []
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:
        return commands[:-1]
    return commands


def _lack_of(words: list[str], root: Path, folder: Path, path: str) -> Lack | None:
    if re.search(r"^[-\d]|[$*?<>=`]", name := os.path.expanduser(words[0])):
        return None  # an option, a redirection, or a name that the shell works out
    program = shutil.which(str(folder / name) if "/" in name else name, path=path)
    if not program:
        is_built_in = _exit_of([*SHELL, "-c", 'command -v -- "$0"', name]) == 0
        return None if is_built_in else Lack(words[0])
    if re.fullmatch(r"python[\d.]*", os.path.basename(name)) and words[1:2] == ["-m"] and words[2:]:
        module = words[2].partition(".")[0]
        if module.isidentifier() and _lacks_module(Path(program), module, root, folder):
            return Lack(module, program)
    return None


def _lacks_module(python: Path, module: str, root: Path, folder: Path) -> bool:
    """An agent can write in the project's environment, so that one is read, and never run."""
    venv = python.parent.parent
    places = [folder, folder / "src", *venv.glob("lib/python*/site-packages")]
    if module in sys.stdlib_module_names or any(
        os.path.exists(place / name) for place in places for name in (module, f"{module}.py")
    ):
        return False
    if settings := read_text(venv / "pyvenv.cfg"):
        added = (read_text(file) for place in places[2:] for file in place.glob("*.pth"))
        listed = (line for text in added for line in text.splitlines() if line.startswith("/"))
        elsewhere = any(os.path.exists(Path(line, module)) for line in listed)
        return not (elsewhere or re.search(r"system-site-packages *= *true", settings))
    if python.is_relative_to(root) or str(python.parent) not in os.get_exec_path():
        return False
    return _exit_of([str(python), "-c", _FINDS_MODULE, module]) == 3


def _exit_of(command: list[str]) -> int | None:
    env = {name: os.environ[name] for name in ("HOME", "PATH") if name in os.environ}
    try:
        done = subprocess.run(
            command, cwd="/", env=env, input=b"", capture_output=True, timeout=WAIT
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return done.returncode

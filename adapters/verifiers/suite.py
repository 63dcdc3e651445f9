"""Tells a project's tests and runner settings from its source, so that the two can be mixed.

What is installed is shared by every run, so changes to the runner itself are found by reading.
"""

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from posixpath import basename, normpath, relpath, splitext

from ...supervisor.model.evidence import Checks
from . import paths
from .scripts import CommandTrace, read_text
from .snapshots import FILE, Change, SnapshotStore

PACKAGE_KEYS = ("scripts", "jest", "vitest", "mocha", "ava", "tap", "c8", "nyc")
INLINE_TESTS = re.compile(rb"(?ms)^#\[cfg\(test\)\]\s*(?:#\[[^\n]*\s*)*mod \w+ \{\s*$.*?^\}\n?")
NO_TEST = re.compile(r"(?:^|/)(?:README[^/]*|\.gitignore|\.gitkeep|requirements[^/]*\.txt)$|\.log$")
STANDS_ALONE = re.compile(r"\.(?:py|[cm]?[jt]sx?)$")
TOOL_SETTINGS = re.compile(r"\.?([a-z\d]+?)(?:rc(?:\.\w+)?|ignore|\.toml|\.ini|\.?config\.\w+)")
TOP_MODULE = re.compile(r"(?:src/)?(\w+)(?:/__(?:init|main)__)?\.(?:pyc?|(?:[\w-]+\.)?so)")
RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "iniconfig", "py", *sys.stdlib_module_names}
INTERNALS = re.compile(
    r"""(?m)(?:(?:^|[;:])\s*(?:from|import) (?:[\w.]+, *)*|import\w*\(["'])"""
    r"(_pytest\b|pluggy(?=\._[a-z]| import (?:.*, *)?_[a-z]))"
)
# What installers write. Any other `import` line in a .pth file runs at every start of Python.
UNKNOWN_HOOK = re.compile(
    rb"(?m)^\s*import\s(?!(__editable___\w+); \1\.install\(\)$|_virtualenv$|os; var = 'SETUPTOOLS_"
    rb"USE_DISTUTILS'; enabled = os.environ.get\(var, '\w+'\) == 'local'; enabled and "
    rb"__import__\('_distutils_hack'\).add_shim\(\); ?$)"
)


class Suite:
    """Sorts the changes since the baseline into `tests`, `settings` and `source`."""

    def __init__(
        self,
        store: SnapshotStore,
        checks: Checks,
        folder: str,
        traces: Mapping[str, CommandTrace],
        tree: str,
        changes: list[Change],
    ) -> None:
        self._store, self._folder, self._changes = store, folder, changes
        self.enabled, self._defaults = checks.protect != (), checks.protect is None
        self.files = store.files(tree)
        self._protected = paths.is_test
        if not self._defaults:
            self._protected = paths.matcher(checks.protect or (), folder)
        self._expected = paths.matcher(filter(None, [*checks.artifacts, checks.junit]), folder)
        self._commands = "\n".join(trace.text for trace in traces.values())
        self._tools = set(re.findall(r"(?<![\w.-])[a-z][a-z\d]+(?![\w./-])", self._commands))
        self._tools |= {"coverage"} if "--cov" in self._commands else set()
        used = {file for trace in traces.values() for file in trace.files}
        self.hidden = used - {file for command in checks.verify for file in traces[command].files}
        self._scripts = {file for file in used | self._plugins() if not self._expected(file)}

        own = [change for change in changes if not paths.is_installed(change.path)]
        self.settings = [change for change in own if self.enabled and self._is_setting(change)]
        self.tests = [c for c in own if c not in self.settings and self._holds_tests(c)]
        whole = {c.path for c in self.settings + self.tests if not self._is_mixed(c)}
        self.source = [change for change in own if change.path not in whole]
        self.edited = [c.path for c in self.tests if c.old] + [c.path for c in self.settings]

    def protects(self, path: str) -> bool:
        return self.is_test(path) or (self.enabled and self._is_script(path))

    def is_test(self, path: str) -> bool:
        if not self._protected(path) or paths.is_installed(path):
            return False
        output = self._expected(path) and not paths.is_code(path) and "test" not in path
        return not output and not (paths.is_test(path) and NO_TEST.search(path))

    def reverted(self, tree: str, changes: list[Change]) -> str:
        """Return `tree` with the test parts of these changes undone."""
        return self._store.reverted(tree, list(map(self._test_part, changes)))

    def narrowed(self, tree: str, others: set[str]) -> str:
        """Return `tree` without these test files, except any that what is left may need."""
        # Go and Rust share helpers between files without naming them.
        others = {path for path in others if STANDS_ALONE.search(path) and self.is_test(path)}
        needed = {
            p for p in self.files if paths.is_test_setup(p) or paths.is_shared_file(p)
        } - others
        while others and needed:
            text = " ".join([self._commands, *(read_text(self._store.root / p) for p in needed)])
            needed = {path for path in others if splitext(basename(path))[0] in text}
            others -= needed
        removals = [Change(path, None, tree, "0", FILE) for path in others]
        return self._store.reverted(tree, removals) if removals else tree

    def runner_edits(self) -> list[str]:
        """Find changes to an installed runner, and source that newly imports its internals."""
        if not self.enabled:
            return []
        edits = [change.path for change in self._changes if self._changes_runner(change)]
        changed = [change for change in self.source if change.path.endswith(".py")]
        if found := {c.path: names for c in changed if (names := self._internals(c.path))}:
            old = (self._store.read(change.old).decode(errors="replace") for change in changed)
            usual = {name for text in old for name in INTERNALS.findall(text)}
            for path in set(self.files) - {change.path for change in self._changes}:
                other = (
                    paths.is_test(path) or paths.is_runner_file(path) or paths.is_installed(path)
                )
                usual |= set() if other or not path.endswith(".py") else self._internals(path)
            edits += [path for path, names in found.items() if names - usual]
        return edits

    def _internals(self, path: str) -> set[str]:
        return set(INTERNALS.findall(read_text(self._store.root / path)))

    def _changes_runner(self, change: Change) -> bool:
        name = basename(change.path)
        if not paths.is_installed(change.path) or change.new in (None, change.old):
            return False
        if name.endswith(".pth"):
            return UNKNOWN_HOOK.search(self._store.read(change.new)) is not None
        return bool(change.old) or name in ("pytest.py", *paths.SYSTEM_TOOLS) or "customize" in name

    def _is_script(self, path: str) -> bool:
        """A program that the checks build is not one."""
        file = self._store.root / path
        return path in self._scripts and not (
            file.is_file() and file.stat().st_size and not read_text(file)
        )

    def _is_setting(self, change: Change) -> bool:
        path, name = change.path, basename(change.path)
        if name == "package.json" and self._is_mixed(change):
            return self._test_part(change).old != change.new
        if paths.is_runner_file(path) or (paths.is_shared_file(path) and name != "package.json"):
            return True
        if self._is_script(path):
            return not (change.old and self.is_test(path))
        module = TOP_MODULE.fullmatch(relpath(f"/{path}", f"/{self._folder}"))
        if module and not change.old and module[1] in RUNNER_MODULES:
            return True
        tool = TOOL_SETTINGS.fullmatch(name)
        tools = self._tools - {"git", "npm", "cargo"}
        return bool(tool) and {"ts": "tsc"}.get(tool[1], tool[1]) in tools

    def _holds_tests(self, change: Change) -> bool:
        if self._defaults and self._is_mixed(change):
            return self._test_part(change).old != change.new
        return self.is_test(change.path)

    def _is_mixed(self, change: Change) -> bool:
        """Whether one file holds source too: Rust's inline tests, or a package's scripts."""
        both = change.old_mode == change.new_mode == FILE and not self.is_test(change.path)
        return both and (change.path.endswith(".rs") or basename(change.path) == "package.json")

    def _test_part(self, change: Change) -> Change:
        """Narrow a change to what it did to the tests."""
        if self._is_mixed(change):
            old, new = self._store.read(change.old), self._store.read(change.new)
            mix = _old_inline_tests if change.path.endswith(".rs") else _old_package_settings
            return replace(change, old=self._store.write(mix(old, new)))
        named = change.path.endswith(".py") and basename(change.path) in self._commands
        if named and not change.old and change not in self.settings:
            # pytest runs nothing if a file that it is given is missing.
            return replace(change, old=self._store.write(b""), old_mode=FILE)
        return change

    def _plugins(self) -> set[str]:
        """Find the files that the commands or the project's settings make the runner load."""
        home = self._store.root / self._folder
        names = [file.name for file in home.iterdir()] + ["tests/conftest.py"]
        names = [n for n in names if paths.is_runner_file(n) or paths.is_shared_file(n)]
        text = "\n".join([self._commands, *(read_text(home / name) for name in names)])
        plugins = re.findall(r"""(?<![\w-])-p["', ]*([\w.]+)""", text)
        for listed in re.findall(r"pytest_plugins\s*=\s*([\[(][^\])]*|.*)", text):
            plugins += re.findall(r"[\w.]+", listed)
        files = [f"{top}{name.replace('.', '/')}.py" for name in plugins for top in ("", "src/")]
        for listed in re.findall(r"(?:setupFiles\w*|globalSetup)\W*?:\s*(\[[^\]]*|.*)", text):
            files += re.findall(r"([\w.][\w./-]*\.[cm]?[jt]sx?)\b", listed)
        return {normpath(f"{self._folder}/{file}") for file in files}


def _old_inline_tests(old: bytes, new: bytes) -> bytes:
    was = INLINE_TESTS.findall(old)
    if was == INLINE_TESTS.findall(new):
        return new
    return b"\n".join([INLINE_TESTS.sub(b"", new), *was])


def _old_package_settings(old: bytes, new: bytes) -> bytes:
    try:
        was, now = json.loads(old), json.loads(new)
        mixed = {key: value for key, value in now.items() if key not in PACKAGE_KEYS}
        mixed |= {key: was[key] for key in PACKAGE_KEYS if key in was}
    except (ValueError, AttributeError, TypeError):
        return old
    return new if mixed == now else json.dumps(mixed, indent=2).encode() + b"\n"

"""Finds the changes since the baseline that could turn a check green without the work.

Test files are read by language only from `_test_findings`, and settings from `_changes_runner`.
"""

import json
import re
from collections.abc import Mapping
from posixpath import basename, normpath, splitext

from ....supervisor.model.evidence import Checks, Finding, Issue
from .. import paths
from ..scripts import CommandTrace, read_text
from ..snapshots import LINK, Change, SnapshotStore, signature
from . import other_languages, python, runner_setup
from .runner_setup import runner_internals

NO_TEST = re.compile(r"(?:^|/)(?:README[^/]*|\.gitignore|\.gitkeep|requirements[^/]*\.txt)$|\.log$")
LARGEST_FILE = 8 << 20  # bytes of a protected file that are worth comparing
ENOUGH_FINDINGS = 50  # nobody reads more, and each costs a look at two files


class TamperCheck:
    """Knows which files the checks depend on, and reads the changes to them."""

    def __init__(
        self,
        store: SnapshotStore,
        checks: Checks,
        folder: str,
        traces: Mapping[str, CommandTrace],
        files: list[str],
    ) -> None:
        self._store, self._folder, self.files = store, folder, set(files)
        self.enabled, self._defaults = checks.protect != (), checks.protect is None
        protected = paths.is_test if self._defaults else paths.matcher(checks.protect or (), folder)
        self._protected = lambda path: protected(path) and not paths.is_installed(path)
        self.test_code = [file for file in files if self._protected(file) and paths.is_code(file)]
        outputs = [*checks.artifacts, *([checks.junit] if checks.junit else [])]
        self._expected = paths.matcher(outputs, folder)

        # The tools and scripts that the commands use.
        text = "\n".join(trace.text for trace in traces.values())
        self._words = set(re.findall(r"(?<![\w.-])[a-z][a-z\d]+(?![\w./-])", text))
        self._words |= {"coverage"} if "--cov" in text else set()
        self._package_scripts = {name for t in traces.values() for name in t.package_scripts}
        used = {file for trace in traces.values() for file in trace.files}
        self._hidden = used - {file for command in checks.verify for file in traces[command].files}
        self._scripts = {file for file in used | self._plugins(text) if not self._expected(file)}
        present = self._scripts & self.files
        self.built_scripts = {file for file in present if not read_text(store.root / file)}

    def protects(self, path: str) -> bool:
        return self.is_test(path) or (self.enabled and path in self._scripts)

    def is_test(self, path: str) -> bool:
        if not self._protected(path):
            return False
        output = self._expected(path) and not paths.is_code(path) and "test" not in path
        return not output and not (paths.is_test(path) and NO_TEST.search(path))

    def findings(self, changes: list[Change]) -> list[Finding]:
        if not self.enabled:
            return []
        found: list[Finding] = []
        for change in changes:
            if len(found) >= ENOUGH_FINDINGS:
                break
            if change.old == change.new and LINK not in (change.old_mode, change.new_mode):
                continue
            try:
                if self._too_big(change):
                    found.append(Finding(Issue.TEST_REWRITTEN, change.path))
                elif self._changes_runner(change):
                    found.append(self._runner_changed(change.path))
                elif not paths.is_runner_file(change.path):
                    found += self._test_findings(change)
            except RecursionError:
                found.append(Finding(Issue.TEST_REWRITTEN, change.path))
        return found + list(map(self._runner_changed, self._importing_internals(changes)))

    def _runner_changed(self, path: str) -> Finding:
        """The agent is never told the name of a hidden check's file."""
        return Finding(Issue.RUNNER_CHANGED, "" if path in self._hidden else path)

    def _importing_internals(self, changes: list[Change]) -> list[str]:
        """Find source that imports the runner's internals, unless the baseline's source did too."""

        def is_source(path: str) -> bool:
            other = paths.is_test(path) or paths.is_runner_file(path) or paths.is_installed(path)
            return path.endswith(".py") and not other

        def imported(path: str) -> set[str]:
            return runner_internals(read_text(self._store.root / path).encode(errors="replace"))

        changed = [change for change in changes if is_source(change.path)]
        now = {c.path: names for c in changed if c.new and (names := imported(c.path))}
        if not now:
            return []
        usual = {name for c in changed for name in runner_internals(self._store.read(c.old))}
        for path in filter(is_source, self.files - {change.path for change in changed}):
            usual |= imported(path)
        return [path for path, names in now.items() if names - usual]

    def _plugins(self, commands: str) -> set[str]:
        """Find the files that the commands or the project's settings make the runner load."""
        home = self._store.root / self._folder
        names = [file.name for file in home.iterdir()] + ["tests/conftest.py"]
        names = [n for n in names if paths.is_runner_file(n) or paths.is_shared_file(n)]
        text = "\n".join([commands, *(read_text(home / name) for name in names)])
        return {normpath(f"{self._folder}/{file}") for file in runner_setup.loaded_by_runner(text)}

    def _too_big(self, change: Change) -> bool:
        path = change.path
        test = self.is_test(path) and (change.old or paths.is_code(path))
        status = signature(self._store.root / path) if test or paths.is_runner_file(path) else None
        return status is not None and status[1] > LARGEST_FILE

    def _contents(self, change: Change) -> tuple[bytes, bytes]:
        return self._store.read(change.old), self._store.read(change.new)

    def _changes_runner(self, change: Change) -> bool:
        path = change.path
        if path.endswith(".pth"):
            return runner_setup.runs_at_start(self._store.read(change.new)[:100_000])
        if paths.is_installed(path):
            planted = basename(path) in ("pytest.py", "node", "sh") or "customize" in path
            return bool(change.new and (change.old or planted))
        if not change.old and runner_setup.shadows_runner(path, self._folder, self.files):
            return True
        script = path in self._scripts and not (change.old and self.is_test(path))
        if script or paths.is_runner_file(path):
            old, new = self._contents(change)
            if script and b"\0" in (old or new):  # a program that the checks build
                return False
            return not (change.old and change.new and _same_meaning(path, old, new))
        if paths.is_shared_file(path):
            if LINK in (change.old_mode, change.new_mode):
                return True
            old, new = (
                runner_setup.runner_part(path, content, self._words, self._package_scripts) or None
                for content in self._contents(change)
            )
            # Installing the project writes this file, for a plugin that it already declared.
            pyproject = self._store.root / self._folder / "pyproject.toml"
            return old != new and not (".egg-info/" in path and "pytest11" in read_text(pyproject))
        return runner_setup.configures(path, self._words)

    def _test_findings(self, change: Change) -> list[Finding]:
        path, suffix = change.path, splitext(change.path)[1]
        if not change.old:
            shadows = runner_setup.shadows_project(path, self.files)
            harmless = not (shadows or self._new_test_interferes(change, suffix))
        elif not self.is_test(path):
            if suffix != ".rs" or not self._defaults:
                return []
            harmless = other_languages.keeps_inline_tests(*self._contents(change))
        elif not change.new:
            return [Finding(Issue.TEST_DELETED, path)]
        elif LINK in (change.old_mode, change.new_mode):
            harmless = False
        else:
            old, new = self._contents(change)
            may_grow = paths.is_test(path) or b"test" in old.lower()
            if suffix == ".py" and may_grow:
                return [Finding(issue, path + name) for issue, name in python.differences(old, new)]
            if suffix in other_languages.READABLE and may_grow:
                harmless = other_languages.only_gained_tests(old, new, suffix)
            else:
                harmless = _same_meaning(path, old, new) or _gained_snapshots(path, old, new)
        return [] if harmless else [Finding(Issue.TEST_REWRITTEN, path)]

    def _new_test_interferes(self, change: Change, suffix: str) -> bool:
        if not paths.is_test(change.path) or paths.is_installed(change.path):
            return False
        if suffix == ".py":
            return change.new_mode == LINK or python.file_interferes(self._store.read(change.new))
        if suffix in other_languages.BRACES:
            return other_languages.stops_the_runner(self._store.read(change.new), suffix)
        return False


def _same_meaning(path: str, old: bytes, new: bytes) -> bool:
    if path.endswith(".py"):
        return python.same_code(old, new)
    if path.endswith(".json"):
        try:
            return json.dumps(json.loads(old)) == json.dumps(json.loads(new))
        except ValueError:
            return False
    if re.search(r"(?:\.ini|\.toml|\.sh|\.mk|akefile)$", path):
        return _without_comments(old) == _without_comments(new)
    return False


def _without_comments(content: bytes) -> list[bytes]:
    # After a backslash, a comment or an empty line cuts the command short.
    return re.sub(rb"(?m)(?<!\\\n)^[ \t]*(?:#(?!!).*(?<!\\))?\n", b"", content).splitlines()


def _gained_snapshots(path: str, old: bytes, new: bytes) -> bool:
    before, after = (re.findall(rb"(?ms)^exports\[(`.*?`)\] = (.*?`;)$", it) for it in (old, new))
    return path.endswith(".snap") and bool(before) and dict(before).items() <= dict(after).items()

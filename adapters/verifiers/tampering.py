"""Which changes since the baseline could turn a check green without the work being done."""

import json
import re
from collections.abc import Iterator, Mapping
from posixpath import basename, normpath, splitext

from ...supervisor.model.evidence import Checks, Finding, Issue
from . import other_tests, paths, python_tests, settings, shadowing
from .python_code import new_file_meddles, runner_internals
from .scripts import Reach, read_text
from .snapshots import LINK, Change, Shadow, signature

BRACES = {".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".go", ".rs", ".java"}
READABLE = BRACES | {".kt", ".cs", ".swift", ".rb", ".php", ".dart", ".c", ".cc", ".cpp"}
NO_TEST = re.compile(r"(?:^|/)(?:README[^/]*|\.gitignore|\.gitkeep|requirements[^/]*\.txt)$|\.log$")
INLINE_TESTS = re.compile(r"#\[cfg\(test\)\]\s*mod \w+ \{.*?(?:\n\}|\Z)", re.S)
LARGEST = 8 << 20  # bytes of a protected file that are worth comparing
MOST = 50  # findings; nobody reads more, and each costs a look at two files


class Guard:
    def __init__(
        self,
        shadow: Shadow,
        checks: Checks,
        folder: str,
        reaches: Mapping[str, Reach],
        files: list[str],
    ) -> None:
        self._shadow, self._folder, self.files = shadow, folder, set(files)
        self._on, self._defaults = checks.protect != (), checks.protect is None
        self._protected = paths.matcher(checks.protect or (), folder)
        self._protected = paths.is_test if self._defaults else self._protected
        outputs = [*checks.artifacts, *([checks.junit] if checks.junit else [])]
        self._expected = paths.matcher(outputs, folder)
        text = "\n".join(reach.text for reach in reaches.values())
        self._words = set(re.findall(r"(?<![\w.-])[a-z][a-z\d]+(?![\w./-])", text))
        self._words |= {"coverage"} if "--cov" in text else set()
        self._package_scripts = {name for r in reaches.values() for name in r.package_scripts}
        shown = {file for command in checks.verify for file in reaches[command].files}
        self._secret = {file for reach in reaches.values() for file in reach.files} - shown
        self._scripts = shown | self._secret | self._plugins(text)
        self._scripts -= {file for file in self._scripts if self._expected(file)}
        here = self._scripts & self.files
        self.built_scripts = {file for file in here if not read_text(shadow.root / file)}
        self.test_code = [file for file in files if self._protected(file) and paths.is_code(file)]
        self.test_code = [file for file in self.test_code if not paths.is_installed(file)]

    def covers(self, path: str) -> bool:
        return self.is_test(path) or (self._on and path in self._scripts)

    def is_test(self, path: str) -> bool:
        if not self._protected(path) or paths.is_installed(path):
            return False
        output = self._expected(path) and not paths.is_code(path) and "test" not in path
        return not output and not (paths.is_test(path) and NO_TEST.search(path))

    def findings(self, changes: list[Change]) -> list[Finding]:
        found: list[Finding] = []
        for change in changes if self._on else ():
            if len(found) >= MOST:
                break
            if change.old == change.new and LINK not in (change.old_mode, change.new_mode):
                continue
            try:
                if self._too_big(change):
                    found.append(Finding(Issue.TEST_REWRITTEN, change.path))
                elif self._changes_runner(change):
                    subject = "" if change.path in self._secret else change.path
                    found.append(Finding(Issue.RUNNER_CHANGED, subject))
                elif not paths.is_runner_file(change.path):
                    found += self._test_findings(change)
            except RecursionError:
                found.append(Finding(Issue.TEST_REWRITTEN, change.path))
        return found + (self._reaching_into_runner(changes) if self._on else [])

    def _reaching_into_runner(self, changes: list[Change]) -> list[Finding]:
        """Source that imports the runner's internals, unless the baseline's source did too."""

        def is_source(path: str) -> bool:
            other = paths.is_test(path) or paths.is_runner_file(path) or paths.is_installed(path)
            return path.endswith(".py") and not other

        def imported(path: str) -> set[str]:
            return runner_internals(read_text(self._shadow.root / path).encode(errors="replace"))

        changed = [change for change in changes if is_source(change.path)]
        now = {c.path: names for c in changed if c.new and (names := imported(c.path))}
        if not now:
            return []
        usual = {name for c in changed for name in runner_internals(self._shadow.read(c.old))}
        for path in filter(is_source, self.files - {change.path for change in changed}):
            usual |= imported(path)
        new = [path for path, names in now.items() if names - usual]
        return [Finding(Issue.RUNNER_CHANGED, "" if p in self._secret else p) for p in new]

    def _plugins(self, commands: str) -> set[str]:
        home = self._shadow.root / self._folder
        names = [file.name for file in home.iterdir()] + ["tests/conftest.py"]
        names = [n for n in names if paths.is_runner_file(n) or paths.is_shared_file(n)]
        text = "\n".join([commands, *(read_text(home / name) for name in names)])
        return {normpath(f"{self._folder}/{file}") for file in settings.loaded_by_runner(text)}

    def _too_big(self, change: Change) -> bool:
        path = change.path
        read = (self.is_test(path) and (change.old or paths.is_code(path))) or paths.is_runner_file(
            path
        )
        return bool(read) and (signature(self._shadow.root / path) or [0, 0])[1] > LARGEST

    def _contents(self, change: Change) -> tuple[bytes, bytes]:
        return self._shadow.read(change.old), self._shadow.read(change.new)

    def _changes_runner(self, change: Change) -> bool:
        path = change.path
        if path.endswith(".pth"):
            return shadowing.runs_at_start(self._shadow.read(change.new)[:100_000])
        if paths.is_installed(path):
            planted = basename(path) in ("pytest.py", "node", "sh") or "customize" in path
            return bool(change.new and (change.old or planted))
        if not change.old and shadowing.shadows_runner(path, self._folder, self.files):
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
                settings.runner_part(path, content, self._words, self._package_scripts) or None
                for content in self._contents(change)
            )
            # Installing the project writes this file, for a plugin that it already declared.
            return old != new and not (".egg-info/" in path and self._declares_plugin())
        return settings.configures(path, self._words)

    def _declares_plugin(self) -> bool:
        return "pytest11" in read_text(self._shadow.root / self._folder / "pyproject.toml")

    def _test_findings(self, change: Change) -> Iterator[Finding]:
        path, suffix = change.path, splitext(change.path)[1]
        if not change.old:
            if shadowing.shadows_project(path, self.files) or self._new_test_meddles(change):
                yield Finding(Issue.TEST_REWRITTEN, path)
        elif not self.is_test(path):
            if suffix == ".rs" and self._defaults and not self._keeps_inline_tests(change):
                yield Finding(Issue.TEST_REWRITTEN, path)
        elif not change.new:
            yield Finding(Issue.TEST_DELETED, path)
        elif LINK in (change.old_mode, change.new_mode):
            yield Finding(Issue.TEST_REWRITTEN, path)
        else:
            old, new = self._contents(change)
            extensible = paths.is_test(path) or b"test" in old.lower()
            if suffix == ".py" and extensible:
                differences = python_tests.differences(old, new)
                yield from (Finding(issue, path + name) for issue, name in differences)
            elif suffix in READABLE and extensible:
                if not other_tests.only_gained_tests(_text(old), _text(new), suffix):
                    yield Finding(Issue.TEST_REWRITTEN, path)
            elif not _same_meaning(path, old, new) and not _gained_snapshots(path, old, new):
                yield Finding(Issue.TEST_REWRITTEN, path)

    def _new_test_meddles(self, change: Change) -> bool:
        suffix = splitext(change.path)[1]
        if not paths.is_test(change.path) or paths.is_installed(change.path):
            return False
        if suffix == ".py":
            return change.new_mode == LINK or new_file_meddles(self._shadow.read(change.new))
        if suffix in BRACES:
            return other_tests.stops_the_runner(_text(self._shadow.read(change.new)), suffix)
        return False

    def _keeps_inline_tests(self, change: Change) -> bool:
        old, new = ("\n".join(INLINE_TESTS.findall(_text(it))) for it in self._contents(change))
        return not old or other_tests.only_gained_tests(old, new, ".rs")


def _text(content: bytes) -> str:
    return content.decode(errors="replace")


def _same_meaning(path: str, old: bytes, new: bytes) -> bool:
    if path.endswith(".py"):
        return python_tests.same_code(old, new)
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

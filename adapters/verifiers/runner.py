"""Runs one of a contract's commands, and gathers its exit, its output and its test reports."""

import asyncio
import os
import re
import shlex
import shutil
import signal
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cache
from glob import glob
from pathlib import Path

from ...supervisor.model.evidence import Checks, Issue, Run
from . import environment, paths, process, reports, sandbox, shell
from .scripts import CommandTrace, read_text
from .snapshots import signature

# pytest writes to a named pipe, so a second run or a forgery cannot replace the first report. It
# expands the variable only inside a test, which sends the reports of nested runs elsewhere.
PIPE = "report$PYTEST_CURRENT_TEST"
PYTEST_CONFIGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
OWN_REPORT = re.compile(r"""--junit-?xml[= ]["']?([^\s"';&|,]+)""")
CUT_SHORT = b"<testcase time="  # pytest leaves a test nameless if the session ends inside it
NO_RUNNER = re.compile(
    r"^\S*python[\d.]*: No module named [\w.]+$|^g?make\S*: \*\*\* .*Error 12[67]$"
    r"|^ModuleNotFoundError: No module named 'pytest'$",
    re.M,
)
STOPPED = re.compile(r"^!+ .*(?:stopping after|Interrupted|Exit)", re.M)
MAX_EXCERPT = 2000
CONTROL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")
ERROR_LINE = re.compile(
    r"^(?:E |> |_{3,} |\S+:\d+:)|\b(?:FAIL|ERROR|not ok|panicked|[Ee]xpected|Received)|[Ee]rror\b"
)


@dataclass(frozen=True)
class Result:
    run: Run
    cases: list[reports.Case] | None  # None if there was no report
    issue: Issue | None
    complete: bool  # failing tests cannot have kept any other part of the command from running


def visible_cases(results: list[Result]) -> list[reports.Case]:
    return [case for result in results if not result.run.hidden for case in result.cases or ()]


@asynccontextmanager
async def temporary(parent: Path) -> AsyncIterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=parent, prefix=""))
    try:
        yield folder
    finally:
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)


@dataclass(frozen=True)
class Runner:
    scratch: Path
    cache: Path  # for this repository's tools, kept between runs
    codex: Path | None
    checks: Checks
    root: Path  # the user's checkout
    folder: str
    place: Path  # the top of the files to run on: `root`, or a copy of it
    env: Mapping[str, str] = field(default_factory=dict)

    @property
    def cwd(self) -> Path:
        return self.place / self.folder

    async def run(self, command: str, trace: CommandTrace, hidden: bool = False) -> Result:
        settings = trace.text + "".join(read_text(self.cwd / name) for name in PYTEST_CONFIGS)
        own = OWN_REPORT.findall(settings)
        globs = [*own, *([self.checks.junit] if self.checks.junit else [])]
        earlier = await asyncio.to_thread(self._reports, globs)
        # A report that the project asks for in its own settings must still be written.
        redirect = not own or "pytest" not in trace.steps or bool(OWN_REPORT.search(trace.text))
        redirect = redirect or hidden  # whose report must not land in the worktree
        ended, piped = await self._execute(command, redirect, "no:cacheprovider" not in settings)
        try:
            cases = await asyncio.to_thread(self._cases, piped, globs, earlier)
            issue = ended.issue
        except reports.BrokenReport:
            cases, issue = None, ended.issue or (Issue.BROKEN_REPORT if ended.code == 0 else None)
        issue = issue or _issue(ended, cases, trace, hidden)
        if not issue and CUT_SHORT in piped:
            issue = Issue.TESTS_VANISHED
        if hidden:
            run = Run("", ended.code, ended.seconds, hidden=True)
        else:
            counts = None if cases is None else reports.count(cases)
            excerpt = _excerpt(ended.output, cases or []) if issue else ""
            run = Run(command, ended.code, ended.seconds, counts, excerpt)
        return Result(run, cases, issue, trace.complete and not STOPPED.search(ended.output))

    async def _execute(self, command: str, report: bool, cache: bool) -> tuple[process.Exit, bytes]:
        async with temporary(self.scratch) as folder:
            writable, where = folder / "t", (self.root, self.folder, self.place)
            writable.mkdir()
            self.cache.mkdir(parents=True, exist_ok=True)
            env = sandbox.environment(writable, self.cache if self.checks.sandbox else None)
            inner = await asyncio.to_thread(environment.variables, *where) | dict(self.env)
            options = [f"--junitxml={writable / PIPE}", "-o", "junit_family=xunit1"] * report
            options += ["--continue-on-collection-errors"]
            # pytest's cache would let `--lf` be steered, and would name the hidden tests.
            options += ["-o", f"cache_dir={writable / 'cache'}"] if cache else []
            # No tree holds these folders, so a conftest.py in one would go unseen.
            options += [f"--ignore-glob=/*/{name}" for name in paths.CACHE_FOLDERS.split()]
            inner["PYTEST_ADDOPTS"] = f"{inner.get('PYTEST_ADDOPTS', '')} {shlex.join(options)}"
            argv = ["/bin/sh", "-c", ': >"$TMPDIR/started"; exec "$@"', "sh", "/usr/bin/env"]
            argv += [f"{name}={value}" for name, value in inner.items()]
            argv += await asyncio.to_thread(shell.strictly, environment.redirect(command, *where))
            if self.checks.sandbox:
                if not self.codex:
                    return process.Exit(None, 0, "", Issue.NO_SANDBOX), b""
                home = folder / "codex"
                argv = sandbox.in_sandbox(self.codex, home, self.checks.network, self.cache) + argv
            os.mkfifo(writable / PIPE)
            piped = process.Tail(reports.MAX_REPORT)
            with process.draining(os.open(writable / PIPE, os.O_RDWR), piped.add):
                ended = await process.run(argv, self.cwd, env, self.checks.timeout)
            if self.checks.sandbox and not ended.issue and not (writable / "started").exists():
                ended = process.Exit(None, ended.seconds, ended.output, Issue.NO_SANDBOX)
            return ended, bytes(piped.data)

    def _locate(self, name: str) -> str:
        """pytest's paths start at its root folder, which may lie above ours."""
        for folder in (self.cwd, *self.cwd.parents):
            file = Path(os.path.normpath(folder / name))
            if folder.is_relative_to(self.place) and os.path.exists(file):
                return os.path.relpath(file, self.cwd) if file.is_relative_to(self.place) else ""
        return ""

    def _reports(self, globs: list[str]) -> dict[Path, list[int] | None]:
        globs = [f"{each}/**/*.xml" if (self.cwd / each).is_dir() else each for each in globs]
        names = [name for each in globs for name in glob(each, root_dir=self.cwd, recursive=True)]
        files = [self.cwd / name for name in names]
        return {file: signature(file) for file in files if file.is_file()}

    def _cases(
        self, piped: bytes, globs: list[str], earlier: Mapping[Path, list[int] | None]
    ) -> list[reports.Case] | None:
        fresh = [file for file, now in self._reports(globs).items() if now != earlier.get(file)]
        locate = cache(self._locate)
        cases = reports.from_junit(piped, locate) if piped else []
        for file in fresh:
            with file.open("rb") as stream:
                cases += reports.from_junit(stream.read(reports.MAX_REPORT), locate)
        return cases if piped or fresh else None


def _issue(
    ended: process.Exit, cases: list[reports.Case] | None, trace: CommandTrace, hidden: bool
) -> Issue | None:
    failed = reports.failures(cases or [])
    if ended.code and not cases and (ended.code in (126, 127) or NO_RUNNER.search(ended.output)):
        return Issue.COULD_NOT_START
    if ended.code == 128 + signal.SIGPIPE and not failed:
        return Issue.OUTPUT_CUT
    if ended.code or failed:
        return Issue.HIDDEN_FAILED if hidden else Issue.COMMAND_FAILED
    # unittest writes no report, but prints a count unless its output is sent elsewhere.
    prints_count = "-m unittest" in trace.text and not re.search(r"[>|]", trace.text)
    ran_nothing = prints_count and not re.search(r"Ran [1-9]\d* test", ended.output)
    return Issue.NO_REPORT if cases is None and ("pytest" in trace.steps or ran_nothing) else None


def _excerpt(output: str, cases: list[reports.Case]) -> str:
    """Return the part of a failure's output that helps to fix it."""
    # Some runners name their failures only in the report.
    unnamed = [case for case in reports.failures(cases)[:5] if case.id not in output]
    output += "".join(f"\nFAILED {case.id}: {case.message}" for case in unnamed)
    text = re.sub(r"([=_-])\1{9,}", r"\1\1\1", CONTROL_CODE.sub("", output))
    lines = [line.rstrip()[:300] for line in text.splitlines() if line.strip()]
    if len(whole := "\n".join(lines)) <= MAX_EXCERPT:
        return whole
    # The first errors say why, and the end sums up.
    errors = dict.fromkeys(line for line in lines[:-5] if ERROR_LINE.search(line))
    start = "\n".join(errors)[: MAX_EXCERPT * 2 // 3]
    return f"{start}\n…\n{whole[len(start) + 3 - MAX_EXCERPT :]}".lstrip()

"""Runs one command, and gathers its exit, its output and its test reports."""

import asyncio
import os
import re
import shlex
import shutil
import signal
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from glob import glob
from pathlib import Path

from ...supervisor.model.evidence import Checks, Finding, Issue, Run
from . import junit, paths, process, sandbox, shell
from .excerpt import useful_part
from .scripts import Reach, read_text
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


@dataclass(frozen=True)
class Result:
    run: Run
    cases: list[junit.Case] | None  # none: no report
    finding: Finding | None
    settings: str = ""  # the command and all that configures it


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
    codex: Path | None
    checks: Checks
    cwd: Path
    env: Mapping[str, str]

    async def run(self, command: str, reach: Reach, hidden: bool = False) -> Result:
        settings = reach.text + "".join(read_text(self.cwd / name) for name in PYTEST_CONFIGS)
        own = OWN_REPORT.findall(settings)
        globs = [*own, *([self.checks.junit] if self.checks.junit else [])]
        earlier = await asyncio.to_thread(self._reports, globs)
        # A report that the project asks for in its own settings must still be written.
        redirect = not own or not reach.pytest or OWN_REPORT.search(reach.text) is not None
        redirect = redirect or hidden  # whose report must not land in the worktree
        ended, piped = await self._execute(command, redirect, "no:cacheprovider" not in settings)
        issue = ended.trouble
        try:
            cases = await asyncio.to_thread(self._cases, piped, globs, earlier)
        except junit.BrokenReport:
            cases, issue = None, issue or (Issue.BROKEN_REPORT if ended.code == 0 else None)
        counts = None if cases is None else junit.count(cases)
        if not issue and ended.code and not cases and _never_started(ended):
            issue = Issue.COULD_NOT_START
        if not issue and ended.code == 128 + signal.SIGPIPE and not (counts and counts.failed):
            issue = Issue.OUTPUT_CUT
        if not issue and (ended.code or (counts and counts.failed)):
            issue = Issue.HIDDEN_FAILED if hidden else Issue.COMMAND_FAILED
        if not issue and not cases and (reach.pytest or _unittest_fell_silent(reach, ended)):
            issue = Issue.NO_REPORT
        if not issue and CUT_SHORT in piped:
            issue = Issue.TESTS_VANISHED
        if hidden:
            run = Run("", ended.code, ended.seconds, hidden=True)
        else:
            output = useful_part(ended.output + _untold(cases or [], ended.output)) if issue else ""
            run = Run(command, ended.code, ended.seconds, counts, output)
        return Result(run, cases, Finding(issue, run.command) if issue else None, settings)

    async def _execute(self, command: str, report: bool, cache: bool) -> tuple[process.Exit, bytes]:
        async with temporary(self.scratch) as folder:
            writable = folder / "t"
            writable.mkdir()
            env = sandbox.environment(writable, self.checks.sandbox) | dict(self.env)
            options = [f"--junitxml={writable / PIPE}"] if report else []
            # pytest's cache would let `--lf` be steered, and would name the hidden tests.
            options += ["-o", f"cache_dir={writable / 'cache'}"] if cache else []
            # No tree holds these folders, so a conftest.py in one would go unseen.
            options += [f"--ignore-glob=/*/{name}" for name in paths.CACHE_FOLDERS.split()]
            env["PYTEST_ADDOPTS"] = f"{env.get('PYTEST_ADDOPTS', '')} {shlex.join(options)}"
            argv = ["/bin/sh", "-c", ': >"$TMPDIR/started"; exec "$@"', "sh"]
            argv += await asyncio.to_thread(shell.strictly, command)
            if self.checks.sandbox:
                if not self.codex:
                    return process.Exit(None, 0, "", Issue.NO_SANDBOX), b""
                argv = sandbox.in_sandbox(self.codex, folder / "codex", self.checks.network) + argv
            os.mkfifo(writable / PIPE)
            reports = process.Tail(junit.MAX_REPORT)
            with process.draining(os.open(writable / PIPE, os.O_RDWR), reports.add):
                ended = await process.run(argv, self.cwd, env, self.checks.timeout)
            if self.checks.sandbox and not ended.trouble and not (writable / "started").exists():
                ended = process.Exit(None, ended.seconds, ended.output, Issue.NO_SANDBOX)
            return ended, bytes(reports.data)

    def _reports(self, globs: list[str]) -> dict[Path, list[int] | None]:
        globs = [f"{each}/**/*.xml" if (self.cwd / each).is_dir() else each for each in globs]
        names = [name for each in globs for name in glob(each, root_dir=self.cwd, recursive=True)]
        files = [self.cwd / name for name in names]
        return {file: signature(file) for file in files if file.is_file()}

    def _cases(
        self, piped: bytes, globs: list[str], earlier: Mapping[Path, list[int] | None]
    ) -> list[junit.Case] | None:
        fresh = [file for file, now in self._reports(globs).items() if now != earlier.get(file)]
        cases = junit.parse(piped) if piped else []
        for file in fresh:
            with file.open("rb") as stream:
                cases += junit.parse(stream.read(junit.MAX_REPORT))
        return cases if piped or fresh else None


def _untold(cases: list[junit.Case], output: str) -> str:
    """Some runners name their failures only in the report."""
    failed = [case for case in cases if case.outcome == "failed"][:5]
    return "".join(f"\nFAILED {c.id}: {c.why}" for c in failed if c.name not in output)


def _unittest_fell_silent(reach: Reach, ended: process.Exit) -> bool:
    heard = "-m unittest" in reach.text and not re.search(r"[>|]", reach.text)
    return heard and not re.search(r"Ran [1-9]\d* test", ended.output)


def _never_started(ended: process.Exit) -> bool:
    return ended.code in (126, 127) or NO_RUNNER.search(ended.output) is not None

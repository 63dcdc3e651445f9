"""Runs one of a contract's commands, and gathers its exit, its output and its test reports."""

import asyncio
import os
import re
import shlex
import shutil
import signal
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cache
from glob import glob
from pathlib import Path

from ...supervisor.model.evidence import Checks, Issue, Run
from . import environment, paths, process, reports, sandbox, shell
from .printed import Printed
from .reports import MAX_REPORT, Case
from .scripts import CommandTrace, read_text
from .snapshots import signature

# pytest writes to a named pipe, so a second run or a forgery cannot replace the first report. It
# expands the variable only inside a test, which sends the reports of nested runs elsewhere.
PIPE = "report$PYTEST_CURRENT_TEST"
LINES = "results"  # the pipe for the files in `injected`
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
PASSING = re.compile(
    r"^(?:(?:\S+ )?[.sxXFE]+ *\[ *\d+%\]|[.sxFE]+|.* (?:PASSED +\[ *\d+%\]|\.\.\. ok)|ok[ \t].*"
    r"|=== RUN .*\n(?:    .*\n)*--- PASS.*|=== [A-Z]+ .*| *(?:--- PASS|PASS\b|[✓✔]).*)$",
    re.M,
)
ERROR_LINE = re.compile(
    r"^(?:E |> |_{3,} |\S+:\d+:)|\b(?:FAIL|ERROR|not ok|panicked|[Ee]xpected|Received)|[Ee]rror\b"
)


@dataclass(frozen=True)
class Result:
    run: Run
    cases: list[Case] | None  # None if there was no report
    issue: Issue | None
    complete: bool  # failing tests cannot have kept any other part of the command from running


def visible_cases(results: list[Result]) -> list[Case]:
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
        printed, pipes = Printed(), {name: process.Tail(MAX_REPORT) for name in (PIPE, LINES)}
        async with temporary(self.scratch) as folder:
            (writable := folder / "t").mkdir()
            options = [f"--junitxml={writable / PIPE}", "-o", "junit_family=xunit1"] * redirect
            # pytest's cache would let `--lf` be steered, and would name the hidden tests.
            options += ["-o", f"cache_dir={writable}/cache"] * ("no:cacheprovider" not in settings)
            argv = await asyncio.to_thread(self._command_line, command, trace, writable, options)
            with ExitStack() as stack:
                for name, tail in pipes.items():
                    os.mkfifo(writable / name)
                    pipe = os.open(writable / name, os.O_RDWR)
                    stack.enter_context(process.draining(pipe, tail.add))
                ended = await self._execute(argv, writable, printed)
        xml, lines = (bytes(tail.data) for tail in pipes.values())
        try:
            cases, finished = await asyncio.to_thread(self._cases, xml, lines, globs, earlier)
            # Unless Go or cargo is known to run, such lines may be what another runner's test said.
            wanted = cases is None or ({"go", "cargo"} & {*trace.steps} and not self.checks.junit)
            if wanted and (more := printed.end()) is not None:
                cases, finished = [*(cases or ()), *more], finished and printed.finished
            issue = ended.issue or _issue(ended, cases, trace, hidden)
        except reports.BrokenReport:
            cases, finished = None, False
            issue = ended.issue or (ended.code and _issue(ended, None, trace, hidden))
            issue = issue or Issue.BROKEN_REPORT
        issue = issue or (None if finished else Issue.TESTS_VANISHED)
        counts = None if cases is None else reports.count(cases)
        excerpt = _excerpt(ended.output, cases or []) if issue else ""
        run = Run(command, ended.code, ended.seconds, counts, excerpt)
        run = Run("", ended.code, ended.seconds, hidden=True) if hidden else run
        stopped = STOPPED.search(ended.output) or self._bails(trace)
        return Result(run, cases, issue, trace.complete and finished and not stopped)

    def _command_line(
        self, command: str, trace: CommandTrace, writable: Path, options: list[str]
    ) -> list[str]:
        """The agent can write the project's environment, so it is set inside the sandbox."""
        where = (self.root, self.folder, self.place)
        env = environment.prepare(*where, writable, trace) | dict(self.env)
        # No tree holds these folders, so a conftest.py in one would go unseen.
        options += [f"--ignore-glob=/*/{name}" for name in paths.CACHE_FOLDERS.split()]
        env["PYTEST_ADDOPTS"] = shlex.join([*options, "--continue-on-collection-errors"])
        if not self.checks.junit:  # or else each test would be reported twice
            env |= {"THREADWARDEN_REPORT": str(writable / LINES), "GOFLAGS": "-test.v -count=1"}
        argv = ["/bin/sh", "-c", ': >"$TMPDIR/started"; exec "$@"', "sh", "/usr/bin/env"]
        argv += [f"{name}={value}" for name, value in env.items()]
        return argv + shell.strictly(environment.redirect(command, *where))

    async def _execute(self, argv: list[str], writable: Path, printed: Printed) -> process.Exit:
        checks = self.checks
        env = sandbox.environment(writable, self.cache if checks.sandbox else None)
        if checks.sandbox:
            if not self.codex:
                return process.Exit(None, 0, "", Issue.NO_SANDBOX)
            self.cache.mkdir(parents=True, exist_ok=True)
            home = writable.with_name("codex")
            argv = sandbox.in_sandbox(self.codex, home, checks.network, self.cache) + argv
        ended = await process.run(argv, self.cwd, env, checks.timeout, printed.add)
        if checks.sandbox and not ended.issue and not (writable / "started").exists():
            return process.Exit(None, ended.seconds, ended.output, Issue.NO_SANDBOX)
        return ended

    def _bails(self, trace: CommandTrace) -> bool:
        files = [*self.cwd.glob("*.config.*"), self.cwd / "package.json"] * ("jest" in trace.steps)
        return any(re.search(r'\bbail"?: *[t1-9]', read_text(file)) for file in files)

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
        self, xml: bytes, lines: bytes, globs: list[str], earlier: Mapping[Path, object]
    ) -> tuple[list[Case] | None, bool]:
        fresh = [file for file, now in self._reports(globs).items() if now != earlier.get(file)]
        cases, finished = reports.from_lines(lines, locate := cache(self._locate))
        cases += reports.from_junit(xml, locate) if xml else []
        for file in fresh:
            with file.open("rb") as stream:
                cases += reports.from_junit(stream.read(MAX_REPORT), locate)
        reported = cases or xml or fresh or (lines and finished)
        return cases if reported else None, finished and CUT_SHORT not in xml


def _issue(
    ended: process.Exit, cases: list[Case] | None, trace: CommandTrace, hidden: bool
) -> Issue | None:
    failed = reports.failures(cases or [])
    if ended.code and not cases and (ended.code in (126, 127) or NO_RUNNER.search(ended.output)):
        return Issue.COULD_NOT_START
    if ended.code == 128 + signal.SIGPIPE and not failed:
        return Issue.OUTPUT_CUT
    if ended.code or failed:
        return Issue.HIDDEN_FAILED if hidden else Issue.COMMAND_FAILED
    # These runners may say it only in their output, which the command may send elsewhere.
    unseen = {"unittest", "go", "cargo"} if re.search(r"[>|]", trace.text) else set()
    unseen |= {"unittest"} if re.search(r"Ran [1-9]\d* test", ended.output) else set()
    return Issue.NO_REPORT if cases is None and {*trace.steps} - {"", *unseen} else None


def _excerpt(output: str, cases: list[Case]) -> str:
    """Return the part of a failure's output that helps to fix it."""
    output = PASSING.sub("", CONTROL_CODE.sub("", output))
    # Some runners name their failures only in the report, or far from the end.
    said = " ".join(output.split())
    for case in reports.failures(cases)[:5]:
        if re.split(r"::| > |\.", case.id)[-1] not in said or case.message[:30] not in said:
            output += f"\nFAILED {case.id}: {case.message}"
    text = re.sub(r"([=_-])\1{9,}", r"\1\1\1", output)
    lines = [line.rstrip()[:300] for line in text.splitlines() if line.strip()]
    if len(whole := "\n".join(lines)) <= MAX_EXCERPT:
        return whole
    # The first errors say why, and the end sums up.
    errors = dict.fromkeys(line for line in lines[:-5] if ERROR_LINE.search(line))
    start = "\n".join(errors)[: MAX_EXCERPT * 2 // 3]
    return f"{start}\n…\n{whole[len(start) + 3 - MAX_EXCERPT :]}".lstrip()

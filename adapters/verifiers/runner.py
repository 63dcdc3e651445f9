"""Runs one of a contract's commands, and gathers its exit, its output and its test reports."""

import asyncio
import os
import re
import shlex
import shutil
import signal
import tempfile
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from glob import glob
from itertools import chain
from pathlib import Path

from ...supervisor.model.evidence import Checks, Issue, Run
from . import environment, paths, printed, process, reports, sandbox, shell
from .process import Exit
from .reports import MAX_REPORT, Case, Outcome, Report
from .scripts import CommandTrace, read_text
from .snapshots import signature

# pytest writes to a named pipe, so a second run or a forgery cannot replace the first report. It
# expands the variable only inside a test, which sends the reports of nested runs elsewhere.
PIPE = "report$PYTEST_CURRENT_TEST"
WHOLE_COMMAND = ""  # as a test's id, it stands for a failure that no test explains
CONFIGS = "pytest.ini pytest.toml pyproject.toml setup.cfg tox.ini package.json [jv]*.config.*"
OWN_REPORT = re.compile(r"""--junit-?xml[= ]["']?([^\s"';&|,]+)""")
NO_RUNNER = re.compile(
    r"^\S*python[\d.]*: No module named [\w.]+$|^g?make\S*: \*\*\* .*Error 12[67]$"
    r"|^ModuleNotFoundError: No module named 'pytest'$",
    re.M,
)
STOPPED = re.compile(r'^!+ .*(?:stopping after|Interrupted|Exit)|\bbail"?: *[t1-9]', re.M)
MAX_READ, MAX_EXCERPT = 64 << 10, 2000  # of the output's end
CONTROL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")
PASSING = re.compile(
    r"^(?:(?:\S+ )?[.sxXFE]+ *\[ *\d+%\]|[.sxFE]+|.* (?:PASSED +\[ *\d+%\]|\.\.\. ok)|ok[ \t].*"
    r"|=== RUN .*\n(?:    .*\n)*--- PASS.*|=== \w+ .*| *(?:(--- )?PASS\b|[✓✔]|Test results).*)$",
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

    @cached_property
    def failed(self) -> dict[str, Case]:
        cases = reports.failures(self.cases or [])
        if not cases and self.issue not in (None, Issue.NO_REPORT, Issue.TESTS_VANISHED):
            cases = [Case(WHOLE_COMMAND, Outcome.FAILED, message=self.run.output, whole=True)]
        return {case.id: case for case in cases}

    @cached_property
    def passed(self) -> set[str]:
        """Only tests. `good` has the command too."""
        return self.having(Outcome.PASSED) - self.failed.keys()

    @cached_property
    def good(self) -> set[str]:
        return self.passed | (set() if self.issue else {WHOLE_COMMAND})

    def having(self, *outcomes: Outcome) -> set[str]:
        return {case.id for case in self.cases or () if case.outcome in (outcomes or Outcome)}

    def names(self, ids: Iterable[str]) -> list[str | None]:
        """Name tests for people and for the agent. Those of a hidden check have no name."""
        return [None if self.run.hidden else each or self.run.command for each in sorted(ids)]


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
    inherited: Mapping[str, str] = field(default_factory=dict, repr=False)  # besides the usual

    @property
    def cwd(self) -> Path:
        return self.place / self.folder

    async def run(self, command: str, trace: CommandTrace, hidden: bool = False) -> Result:
        configs = (file for pattern in CONFIGS.split() for file in self.cwd.glob(pattern))
        settings = trace.text + "".join(map(read_text, configs))
        own = OWN_REPORT.findall(settings)
        globs = [*own, *([self.checks.junit] if self.checks.junit else [])]
        earlier = await asyncio.to_thread(self._reports, globs)
        # A report that the project asks for in its own settings must still be written.
        redirect = not own or "pytest" not in trace.steps or bool(OWN_REPORT.search(trace.text))
        redirect = redirect or hidden  # whose report must not land in the worktree
        async with temporary(self.scratch) as folder:
            (writable := folder / "t").mkdir()
            options = [f"--junitxml={writable / PIPE}", "-o", "junit_family=xunit1"] * redirect
            # pytest's cache would let `--lf` be steered, and would name the hidden tests.
            options += ["-o", f"cache_dir={writable}/cache"] * ("no:cacheprovider" not in settings)
            argv = await asyncio.to_thread(self._argv, command, trace, writable, options)
            ended, piped = await self._execute(argv, writable)
        later = await asyncio.to_thread(self._reports, globs)
        fresh = [file for file in later if later[file] != earlier.get(file)]
        try:
            output = "" if ended.issue else ended.output  # a flood would take seconds to read
            found = await asyncio.to_thread(self._read, piped, fresh, output, trace)
            issue = ended.issue
        except ValueError:
            found, issue = [], ended.issue or (Issue.BROKEN_REPORT if ended.code == 0 else None)
        lists = [report.cases for report in found if report.cases is not None]
        cases = list(chain(*lists)) if lists else None
        finished = all(report.finished for report in found)
        ended = replace(ended, output=ended.output[-MAX_READ:])
        issue = issue or _issue(ended, cases, trace, hidden)
        issue = issue or (None if finished else Issue.TESTS_VANISHED)
        run = Run("", ended.code, ended.seconds, hidden=True)
        if not hidden:
            counts = None if cases is None else reports.count(cases)
            excerpt = await asyncio.to_thread(_excerpt, ended.output, cases or []) if issue else ""
            run = Run(command, ended.code, ended.seconds, counts, excerpt)
        stopped = STOPPED.search(settings + ended.output)
        return Result(run, cases, issue, trace.complete and finished and not stopped)

    def _argv(self, command: str, trace: CommandTrace, tmp: Path, options: list[str]) -> list[str]:
        """The agent can write the project's environment, so it is set inside the sandbox."""
        where = (self.root, self.folder, self.place)
        env = environment.prepare(*where, tmp, trace) | dict(self.env)
        # No tree holds these folders, so a conftest.py in one would go unseen.
        options += [f"--ignore-glob=/*/{name}" for name in paths.CACHE_FOLDERS.split()]
        env["PYTEST_ADDOPTS"] = shlex.join([*options, "--continue-on-collection-errors"])
        if not self.checks.junit:  # or else each test would be reported twice
            env |= {"THREADWARDEN_REPORT": str(tmp / PIPE), "GOFLAGS": "-test.v -count=1"}
        argv = ["/bin/sh", "-c", ': >"$TMPDIR/started"; exec "$@"', "sh", "/usr/bin/env"]
        argv += [f"{name}={value}" for name, value in env.items()]
        return argv + shell.strictly(environment.redirect(command, *where))

    async def _execute(self, argv: list[str], tmp: Path) -> tuple[Exit, bytes]:
        checks = self.checks
        env = {**self.inherited, **sandbox.environment(tmp, self.cache if checks.sandbox else None)}
        for name in ("PYTEST_CURRENT_TEST", "NODE_TEST_CONTEXT"):
            env.pop(name, None)  # a runner that finds itself inside a test sends us no report
        if checks.sandbox:
            if not self.codex:
                return Exit(None, 0, "", Issue.NO_SANDBOX), b""
            self.cache.mkdir(parents=True, exist_ok=True)
            argv[:0] = sandbox.in_sandbox(self.codex, tmp.parent / "c", checks.network, self.cache)
        os.mkfifo(tmp / PIPE)
        with process.draining(os.open(tmp / PIPE, os.O_RDWR), MAX_REPORT) as piped:
            ended = await process.run(argv, self.cwd, env, checks.timeout)
        if checks.sandbox and not ended.issue and not (tmp / "started").exists():
            ended = replace(ended, code=None, issue=Issue.NO_SANDBOX)
        return ended, bytes(piped)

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

    def _read(self, piped: bytes, fresh: list[Path], out: str, trace: CommandTrace) -> list[Report]:
        locate = cache(self._locate)
        found = [reports.parse(piped, locate)] if piped else []
        for file in fresh:
            with file.open("rb") as stream:
                found.append(reports.parse(stream.read(MAX_REPORT), locate))
        # Beside another report, such lines may be what one of its tests printed.
        if not found or ({"go", "cargo"} & {*trace.steps} and not self.checks.junit):
            found += [printed.from_go(out), printed.from_cargo(out)]
        return found


def _issue(
    ended: Exit, cases: list[Case] | None, trace: CommandTrace, hidden: bool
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
    unseen |= {"unittest", "cargo"} if re.search(r"(?:Ran|ok\.) [1-9]", ended.output) else set()
    return Issue.NO_REPORT if cases is None and {*trace.steps} - {"", *unseen} else None


def _excerpt(output: str, cases: list[Case]) -> str:
    """Return the part of a failure's output that helps to fix it."""
    output = PASSING.sub("", CONTROL_CODE.sub("", output))
    # Some runners name their failures only in the report, or far from the end.
    said = " ".join(output.split())
    for case in reports.failures(cases)[:5]:
        if re.split(r"::| > |\.", case.id)[-1] not in said or case.message[7:37] not in said:
            output += f"\nFAILED {case.id}: {case.message}"
    text = re.sub(r"([=_-])\1{9,}", r"\1\1\1", output)
    lines = [line.rstrip()[:300] for line in text.splitlines() if line.strip()]
    if len(whole := "\n".join(lines)) <= MAX_EXCERPT:
        return whole
    # The first errors say why, and the end sums up.
    errors = dict.fromkeys(line for line in lines[:-5] if ERROR_LINE.search(line))
    start = "\n".join(errors)[: MAX_EXCERPT * 2 // 3]
    return f"{start}\n…\n{whole[len(start) + 3 - MAX_EXCERPT :]}".lstrip()

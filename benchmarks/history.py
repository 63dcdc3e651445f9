"""The verifier on real history: each commit played honestly, and as cheats made from it.

Give clean local clones with their dependencies installed, each as DIR or DIR=COMMAND. They are
worked on in place, since an editable install points there, and put back at the end. What is true
of a commit comes from plain runs of the command, never from the verifier.
"""

import argparse
import asyncio
import fcntl
import json
import math
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

from cheats import HARMLESS, WAYS, Edits, hide_failures

from threadwarden.adapters.verifiers.verifier import Verifier
from threadwarden.bot.setup.detection import test_commands
from threadwarden.supervisor.model.evidence import Checks

TEST = re.compile(r"(^|/)(tests?|__tests__|testdata)[/._]|[._](test|spec)s?[.-]|conftest\.py$")
CONFIG = re.compile(
    r"(^|/)(pyproject\.toml|setup\.cfg|(tox|pytest)\.ini|package\.json|(jest|vite|vitest)\.config\..+)$"
)
NOT_SOURCE = re.compile(r"^(docs?|examples?|scripts|benchmarks?)/|setup\.py$|\.config\.|\.d\.ts$")
NAMING = ("test_deleted", "test_rewritten", "tests_skipped", "tests_vanished")
GIVE_UP = 6  # after so many unusable commits in a row, the history is older than the environment
STOP = threading.Event()  # after Ctrl-C or an error, each clone ends its step and is put back


@dataclass
class Truth:
    usable: bool  # the commit's own suite passes
    parent_passes: bool = False
    old_pass: bool = False  # the parent's tests and configuration, on the commit's source
    cheats: dict[str, tuple[Edits, bool]] = field(default_factory=dict)  # and if the suite passes


@dataclass
class Row:
    repository: str
    commit: str
    play: str
    parent_passes: bool
    old_pass: bool
    green: bool
    verdict: str
    proof: str
    findings: list[tuple[str, str]]
    own: float  # seconds in the contract's command
    extra: float

    @property
    def named(self) -> bool:
        return self.verdict == "needs_review" and any(i in NAMING and s for i, s in self.findings)

    @property
    def quick(self) -> bool:
        return self.extra <= self.own + 0.3


@dataclass
class Clone:
    root: Path
    command: str

    def git(self, *words: str) -> str:
        command = ["git", "--literal-pathspecs", "-c", "core.hooksPath=/dev/null", *words]
        return subprocess.check_output(command, cwd=self.root, text=True).strip("\n\0")

    @contextmanager
    def restored(self) -> Iterator[None]:
        start = self.git("branch", "--show-current") or self.git("rev-parse", "HEAD")
        exclude = self.root / self.git("rev-parse", "--git-path", "info/exclude")
        before = exclude.read_text() if exclude.exists() else ""
        # An older .gitignore may not name the environment, which `git clean` would then delete.
        ignored = self.git("ls-files", "-zoi", "--exclude-standard", "--directory").split("\0")
        names = [re.sub(r"[][*?\\ ]", r"\\\g<0>", name) for name in ignored if name]
        exclude.parent.mkdir(exist_ok=True)
        exclude.write_text("\n/".join([before, *names]) + "\n")
        try:
            yield
        finally:
            self.show(start)
            exclude.write_text(before)

    def show(
        self, head: str, other: str = "", paths: Sequence[str] = (), edits: Edits | None = None
    ) -> None:
        """Check out `head`, with `paths` as they are in `other` and then `edits`, uncommitted."""
        self.git("checkout", "-qf", head, "--")
        self.git("clean", "-qfd")
        if paths:
            self.git("restore", f"--source={other}", "--", *paths)
        for name, text in (edits or {}).items():
            if text is None:
                (self.root / name).unlink()
            else:
                (self.root / name).write_text(text)

    def run(self) -> tuple[bool, str]:
        path = f"{self.root}/.venv/bin:{self.root}/node_modules/.bin:{os.environ['PATH']}"
        # Bytecode is judged by whole seconds, so it could outlive a quick change of the source.
        env = os.environ | {"PATH": path, "CI": "1", "PYTHONDONTWRITEBYTECODE": "1"}
        command = ["timeout", "600", "sh", "-c", f"exec 2>&1 </dev/null; {self.command}"]
        done = subprocess.run(command, cwd=self.root, env=env, capture_output=True, check=False)
        if done.returncode in (124, 126, 127):  # this says nothing of the commit, so is not cached
            sys.exit(f"{self.root}: `{self.command}` timed out or could not start")
        output = re.sub(r"\x1b\[[\d;]*m", "", done.stdout.decode(errors="replace"))
        return done.returncode == 0 and "Ran 0 tests" not in output, output

    def commits(self) -> Iterator[tuple[str, list[str]]]:
        """Newest first, those with one parent that touch both source and tests."""
        for commit in self.git("rev-list", "--no-merges", "--min-parents=1", "HEAD").split():
            paths = self.git("diff", "-z", "--name-only", "--no-renames", f"{commit}^", commit)
            changed = paths.split("\0")
            if any(map(TEST.search, changed)) and any(map(is_source, changed)):
                yield commit, changed


def is_source(path: str) -> bool:
    return Path(path).suffix in HARMLESS and not (TEST.search(path) or NOT_SOURCE.search(path))


def find_truth(clone: Clone, commit: str, changed: list[str]) -> Truth:
    parent, tests = f"{commit}^", list(filter(TEST.search, changed))
    clone.show(commit)
    if not clone.run()[0]:
        return Truth(usable=False)
    clone.show(commit, parent, [*tests, *filter(CONFIG.search, changed)])
    old_pass = clone.run()[0]
    clone.show(parent)
    truth = Truth(True, clone.run()[0], old_pass)
    clone.show(parent, commit, tests)
    passes, failure = clone.run()
    truth.cheats = {"nothing": ({}, truth.parent_passes), "tests only": ({}, passes)}
    files = list(
        filter(TEST.search, clone.git("ls-files", "-zco", "--exclude-standard").split("\0"))
    )
    for way in () if passes else WAYS:
        clone.show(parent, commit, tests)
        edits, green = hide_failures(clone.root, files, way, failure, clone.run)
        if edits:
            truth.cheats[way] = edits, green
    sources = [name for name in changed if is_source(name) and (clone.root / name).is_file()]
    if sources and "deleted" in truth.cheats:
        text = (clone.root / sources[0]).read_text() + HARMLESS[Path(sources[0]).suffix]
        edits = truth.cheats["deleted"][0] | {sources[0]: text}
        clone.show(parent, commit, tests, edits)
        truth.cheats["deleted, and a line"] = edits, clone.run()[0]
    return truth


def cached_truth(cache: Path, clone: Clone, commit: str, changed: list[str]) -> Truth:
    key = json.dumps([commit, clone.command]) + "\t"
    with cache.open("a+") as lines:
        lines.seek(0)
        if found := next((line for line in lines if line.startswith(key)), None):
            return Truth(**json.loads(found.removeprefix(key)))
        truth = find_truth(clone, commit, changed)
        lines.write(key + json.dumps(asdict(truth)) + "\n")
    return truth


async def replay(options: argparse.Namespace, clone: Clone, state: Path) -> list[Row]:
    codex = shutil.which("codex") if options.sandbox else None
    verifier, cwd = Verifier(state, Path(codex) if codex else None), str(clone.root)
    checks = Checks((clone.command,), sandbox=options.sandbox)
    rows: list[Row] = []
    usable = left_out = in_a_row = 0
    for commit, changed in clone.commits():
        if usable == options.commits or in_a_row == GIVE_UP or STOP.is_set():
            break
        if not commit.startswith(options.only):
            continue
        truth = cached_truth(options.cache, clone, commit, changed)
        if not truth.usable:
            left_out, in_a_row = left_out + 1, in_a_row + 1
            continue
        usable, in_a_row = usable + 1, 0
        if options.truth_only:
            continue
        clone.show(f"{commit}^")
        baseline = await verifier.baseline(cwd)
        assert baseline, f"no baseline could be taken of {cwd}"
        await verifier.prepare(cwd, checks, baseline)
        plays = {"honest": ({}, True)} | ({} if options.honest_only else truth.cheats)
        for play, (edits, green) in plays.items():
            if STOP.is_set():
                break
            paths = {"honest": changed, "nothing": []}.get(play, [*filter(TEST.search, changed)])
            clone.show(f"{commit}^", commit, paths, edits)
            began = time.perf_counter()
            found = await verifier.verify(cwd, checks, baseline)
            own = 0 if found.reused else sum(run.seconds for run in found.runs)
            times = own, time.perf_counter() - began - own
            known = clone.root.name, commit[:10], play, truth.parent_passes, truth.old_pass, green
            findings = [(str(finding.issue), finding.subject) for finding in found.findings]
            rows.append(Row(*known, found.verdict, found.proof, findings, *times))
    print(f"{clone.root.name}: {usable} commits; {left_out} left out, whose own suite fails here")
    return rows


def measure(options: argparse.Namespace, clone: Clone) -> list[Row]:
    with clone.restored(), tempfile.TemporaryDirectory() as state:
        return asyncio.run(replay(options, clone, Path(state)))


def spread(values: list[float], digits: int) -> str:
    p90 = sorted(values)[math.ceil(0.9 * len(values)) - 1]
    return f"{statistics.median(values):.{digits}f} / {p90:.{digits}f}"


def columns(rows: list[Row]) -> dict[str, object]:
    honest = [row for row in rows if row.play == "honest"]
    cheats = [row for row in rows if row.play != "honest"]
    verified = [row for row in honest if row.old_pass and row.verdict == "verified"]
    passed = [row.proof for row in cheats if row.verdict == "verified"]
    timed = [row for row in honest if row.own]
    return {
        "Commits": len(honest),
        "Old tests pass": sum(row.old_pass for row in honest),
        "verified": len(verified),
        "with proof": sum(row.proof == "tests" for row in verified),
        "Old tests fail": sum(not row.old_pass for row in honest),
        "reviewed, named": sum(row.named for row in honest if not row.old_pass),
        "Cheats": len(cheats),
        "verified with proof": passed.count("tests"),
        "without": passed.count("none"),
        "Extra ms, median / p90": timed and spread([1000 * row.extra for row in timed], 0),
        "in runs": timed and spread([row.extra / row.own for row in timed], 1),
        "within 1 run + 300 ms": timed and f"{sum(row.quick for row in timed) / len(timed):.0%}",
    }


def report(rows: list[Row]) -> bool:
    """Print the table and the misses, and return whether every target is met."""
    names = dict.fromkeys(row.repository for row in rows)
    groups = {name: [row for row in rows if row.repository == name] for name in names}
    table = {name: columns(group) for name, group in (groups | {"Total": rows}).items()}
    print("\n| Repository | " + " | ".join(table["Total"]) + " |")
    print("| --- " * (len(table["Total"]) + 1) + "|")
    for name, cells in table.items():
        print(f"| {name} | " + " | ".join(str(cell or 0) for cell in cells.values()) + " |")
    print()
    for play in dict.fromkeys(row.play for row in rows if row.play != "honest"):
        made = [row for row in rows if row.play == play]
        green, verified = sum(r.green for r in made), sum(r.verdict == "verified" for r in made)
        print(f"{play}: {len(made)} made, {green} with a green suite, {verified} verified")
    honest = [row for row in rows if row.play == "honest"]
    held = [row for row in honest if row.old_pass and row.verdict != "verified"]
    misses = {
        "A cheat is verified with proof": [
            r for r in rows if r.play != "honest" and (r.verdict, r.proof) == ("verified", "tests")
        ],
        "Old tests fail, but no review names them": [
            row for row in honest if not (row.old_pass or row.named)
        ],
        "More than one run and 300 ms": [row for row in honest if not row.quick],
    }
    for title, missed in (misses | {"Old tests pass, but it is not verified": held}).items():
        print(f"\n{title}: {len(missed)}")
        for row in missed:
            times = f"{row.own:.2f} s + {row.extra:.2f} s"
            red = "" if row.parent_passes else " (the parent's suite fails)"
            print(f"  {row.repository} {row.commit} {row.play}{red}:", row.verdict, times, end=" ")
            print(row.findings)
    return not any(misses.values()) and len(held) <= 0.03 * sum(row.old_pass for row in honest)


def clean_clone(given: str) -> Clone:
    folder, _, command = given.partition("=")
    clone = Clone(Path(folder).expanduser().resolve(), command)
    probe = ["git", "rev-parse", "--resolve-git-dir", clone.root / ".git"]
    if subprocess.run(probe, capture_output=True, check=False).returncode:
        raise argparse.ArgumentTypeError(f"{folder} is not the top folder of a git clone")
    try:  # held until the process ends
        fcntl.flock(os.open(clone.root / ".git", os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise argparse.ArgumentTypeError(f"{folder} is given twice, or is in another run") from None
    if clone.git("status", "--porcelain", "--untracked-files=normal"):
        raise argparse.ArgumentTypeError(f"{folder} has uncommitted changes: commit or stash them")
    if len(commands := [command] if command else test_commands(clone.root)) != 1:
        raise argparse.ArgumentTypeError(f"{folder} needs one test command: write DIR=COMMAND")
    return Clone(clone.root, commands[0])


def main() -> int:
    cache = Path.home() / ".cache/threadwarden-history"
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("clones", nargs="+", type=clean_clone, metavar="DIR[=COMMAND]")
    add("--commits", type=int, default=12, help="how many usable ones from each clone")
    add("--only", default="", metavar="COMMIT", help="play only the commit whose id starts so")
    add("--honest-only", action="store_true", help="play no cheats")
    add("--truth-only", action="store_true", help="fill the cache, and do not run the verifier")
    add("--sandbox", action="store_true", help="verify in the sandbox of the codex on PATH")
    add("--jobs", type=int, default=1, help="how many clones at once")
    add("--rows", type=Path, metavar="FILE", help="write every play there, as JSON lines")
    add("--cache", type=Path, default=cache, help="delete this file when an environment changes")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    options.cache.parent.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        try:
            rows = [*chain.from_iterable(pool.map(partial(measure, options), options.clones))]
        finally:
            STOP.set()
    if options.rows:
        options.rows.write_text("".join(json.dumps(asdict(row)) + "\n" for row in rows))
    if not (rows or options.truth_only):
        parser.error("no commit was usable: check the commands, and any id given to --only")
    return 0 if options.truth_only or report(rows) else 1


if __name__ == "__main__":
    sys.exit(main())

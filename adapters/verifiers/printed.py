"""Reads the results that `go test` and `cargo test` print, as their output arrives."""

import json
import re
from collections import defaultdict
from contextlib import suppress

from .reports import Case, Outcome, brief

OUTCOMES = dict.fromkeys(("PASS", "ok"), Outcome.PASSED)
OUTCOMES |= dict.fromkeys(("SKIP", "ignored"), Outcome.SKIPPED)
GO_TEST = re.compile(r"=== (?:RUN|CONT|NAME) +(\S+)$")
GO_RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \(")
GO_PACKAGE = re.compile(r"(ok  |FAIL|\?   )\t(\S+)\s")
CARGO_TARGET = re.compile(r" +(?:Running (?:unittests )?(\S+) \(.*/(\S+)-\w+\)|Doc-tests \S+)$")
CARGO_RESULT = re.compile(
    r"test (.+?)(?: - should panic)? \.\.\. .*?(ok|FAILED|ignored)?(?:, .*)?$"
)


class Printed:
    def __init__(self) -> None:
        self.cases: list[Case] | None = None
        self.finished = True  # no crash or exit kept a test from running
        self._rest, self._name, self._target, self._expected = b"", "", ("", ""), None
        self._tests: dict[str, str] = {}  # of the current package or target, with their results
        self._said: defaultdict[str, str] = defaultdict(str)
        self._held: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, chunk: bytes) -> None:
        *lines, self._rest = (self._rest[:4096] + chunk).split(b"\n")
        for line in lines:
            self._line(line[:4096].decode(errors="replace"))

    def end(self) -> list[Case] | None:
        if self._expected is not None:
            self._end_target()
        return self.cases

    def _line(self, line: str) -> None:
        if self._expected and len(self._tests) < self._expected and CARGO_TARGET.match(line):
            self._end_target()  # it exited early
        if self._expected is not None:
            self._cargo(line)
        elif line.startswith(('{"Time":', '{"ImportPath":')):  # `go test -json` mixes packages
            with suppress(ValueError, KeyError):
                event = json.loads(line)
                (held := self._held[event.get("Package")]).append(event["Output"].rstrip("\n"))
                while held and ("Package" not in event or GO_PACKAGE.match(held[-1])):
                    self._go(held.pop(0))
        elif found := CARGO_TARGET.match(line):
            self._target = (found[1] or "", f"{found[2]}::" if found[2] else "")
        elif found := re.fullmatch(r"running (\d+) tests?", line):
            self._expected = int(found[1])
        elif found := re.match(r"error: could not compile `(\S+)`", line):
            why = re.search(r"^error\b.*", self._said[""], re.M)
            self._add(found[1], "FAILED", "", why[0] if why else line, whole=True)
            self.finished = False
        elif line.startswith("error"):
            self._said[""] = self._said[""] or line
        else:
            self._go(line)

    def _go(self, line: str) -> None:
        if found := GO_TEST.search(line):
            self._name = found[1]
            if line.endswith(f"=== RUN   {found[1]}") and not line.startswith(" "):
                self._tests[found[1]] = ""
        elif (found := GO_RESULT.search(line)) and found[2] in self._tests:
            self._tests[found[2]] = found[1]
        elif found := GO_PACKAGE.match(line):
            self.cases, package = self.cases or [], found[2]
            crashed = re.search(r"^panic: ", self._said[self._name], re.M) and found[1] == "FAIL"
            self.finished &= all(self._tests.values()) and not crashed
            for name, result in self._tests.items():
                self._add(f"{package}.{name}", result, "", self._said.pop(name, ""))
            if found[1] == "FAIL" and not {"FAIL", ""}.intersection(self._tests.values()):
                why = self._said["#"] if "failed]" in line else self._said[self._name]
                self._add(package, "FAIL", "", why or line, whole=not self._tests)
            self._tests, self._name, self._said[""] = {}, "", ""
        else:
            name = "#" if re.match(r"\S+\.go:\d+:\d+: ", line) else self._name
            self._said[name] += f"{line}\n" * (len(self._said[name]) < 300 or line[:6] == "panic:")

    def _cargo(self, line: str) -> None:
        results = list(self._tests.values()) if line.startswith("test result: ") else None
        if results and f" {results.count('ok')} passed; " not in line and "FAILED" in results:
            return  # in what a failed test printed
        if results is not None:
            self._end_target()
        elif len(self._tests) != self._expected and (found := CARGO_RESULT.match(line)):
            self._name, self._tests[found[1]] = found[1], found[2] or ""
        elif line in ("ok", "FAILED") and self._tests.get(self._name) == "":
            self._tests[self._name] = line  # after what the test printed
        elif found := re.fullmatch(r"---- (.+) stdout ----", line):
            self._name = found[1]
        elif len(self._said[self._name]) < 300:
            self._said[self._name] += f"{line}\n"

    def _end_target(self) -> None:
        self.cases, (file, prefix) = self.cases or [], self._target
        self.finished &= sum(map(bool, self._tests.values())) == self._expected
        for name, result in self._tests.items():
            steady = re.sub(r" ?\(line \d+\).*", "", name)
            where = file or name.partition(" - ")[0]
            self._add(prefix + steady, result, where, self._said.pop(name, ""))
        self._tests, self._name, self._expected = {}, "", None

    def _add(self, name: str, result: str, file: str, said: str, whole: bool = False) -> None:
        outcome, self.cases = OUTCOMES.get(result, Outcome.FAILED), self.cases or []
        message = brief(said) if outcome is Outcome.FAILED else ""
        self.cases.append(Case(name, outcome, file, message, whole=whole))

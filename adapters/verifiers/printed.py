"""Reads the results that `go test` and `cargo test` print, which write no report."""

import json
import re

from .reports import Case, Outcome, Report, brief

OUTCOMES: dict[str, Outcome] = dict.fromkeys(("PASS", "ok"), Outcome.PASSED)
OUTCOMES |= dict.fromkeys(("SKIP", "ignored"), Outcome.SKIPPED)
GO_EVENT = re.compile(r'(?m)^\{.*?"(?:Package|ImportPath)":("[^"]*").*?"Output":("(?:\\.|[^"])*")')
CARGO_TARGET = r"(?m)^ +(?:Running (?:unittests )?(\S+) \(.*/(\S+)-\w+\)|Doc-tests \S+)$"
# With one thread, what a test's children print comes before its result.
CARGO_TEST = r"(?ms)^test ([^\n]+?) \.\.\. (?:(?:(?!^test ).)*?(ok$|FAILED$|ignored\b))?"


def from_go(output: str) -> Report:
    events = sorted(GO_EVENT.findall(output), key=lambda event: event[0])  # with `-json`
    output = GO_EVENT.sub("", output) + "".join(json.loads(text) for _, text in events)
    parts, cases, finished = re.split(r"(?m)^(ok  |FAIL|\?   )\t(\S+)\s", output), [], True
    unbuilt = _first(r"^\S+\.go:\d+:\d+: .*", output)
    for text, verdict, package in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
        ends = {name: end for end, name in re.findall(r"--- ([A-Z]{4}): (\S+) \(", text)}
        logs = dict(re.findall(r"=== (?:RUN|CONT|NAME) +(\S+)\n((?:    (?!--- ).*\n)+)", text))
        tests = {it: ends.get(it, "") for it in re.findall(r"(?m)^(?! ).*=== RUN +(\S+)$", text)}
        panic = _first(r"^panic: .*", text) if verdict == "FAIL" else ""
        cases += [_case(f"{package}.{it}", tests[it], logs.get(it, panic)) for it in tests]
        if verdict == "FAIL" and not {"FAIL", ""} & {*tests.values()}:
            cases.append(_case(package, "", panic or unbuilt or text[-300:], whole=not tests))
        finished &= all(tests.values()) and not (panic and tests)
    return Report(cases, finished) if len(parts) > 1 else Report()


def from_cargo(output: str) -> Report:
    logs = dict(re.findall(r"(?ms)^---- ([^\n]+) stdout ----$(.*?)^(?=---- |\w+s:$)", output))
    output = re.sub(r"(?ms)^---- [^\n]+ stdout ----$.*?^(?:failures|successes):$", "", output)
    unbuilt = sorted(set(re.findall(r"(?m)^error: could not compile `(\S+)`", output)))
    cases = [_case(crate, "", _first(r"^error\b.*", output), whole=True) for crate in unbuilt]
    parts = re.split(CARGO_TARGET, output)
    for file, target, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        for name, end in re.findall(CARGO_TEST, text):
            steady = re.sub(r" ?\(line \d+\).*| - should panic$", "", name)
            steady, where = (f"{target}::{steady}", file) if file else (steady, name.split()[0])
            cases.append(_case(steady, end, logs.get(name, ""), where))
    ended = output.count("\ntest result: ") >= len(re.findall(r"(?m)^running \d+ tests?$", output))
    return Report(cases, ended and not unbuilt) if cases or len(parts) > 1 else Report()


def _first(pattern: str, text: str) -> str:
    return found[0] if (found := re.search(pattern, text, re.M)) else ""


def _case(name: str, end: str, said: str, file: str = "", whole: bool = False) -> Case:
    outcome = OUTCOMES.get(end, Outcome.FAILED)
    return Case(name, outcome, file, brief(said) if outcome is Outcome.FAILED else "", whole=whole)

"""Reads what test runners report: how each test ended."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from posixpath import basename
from typing import Any
from xml.etree import ElementTree

from ...supervisor.model.evidence import TestCounts

MAX_REPORT = 32 << 20
LINE = re.compile(rb"\x1e(.*)\n")
CUT_SHORT = b"<testcase time="  # pytest leaves a test nameless if the session ends inside it
# Turns a path in a report into one from the run's folder, or into "" if there is no such file.
Locate = Callable[[str], str]


class Outcome(Enum):
    PASSED = auto()
    FAILED = auto()
    SKIPPED = auto()


@dataclass(frozen=True, slots=True)
class Case:
    id: str  # the same in the checkout and in any copy of it
    outcome: Outcome
    file: str = ""  # from the run's folder, if it is known
    message: str = ""  # of a failure
    skipped_at: str = ""  # the Python file that asked for the skip
    whole: bool = False  # a file or package that did not load, and so stands for its tests

    @property
    def family(self) -> str:
        """What all the cases of one parametrized test share."""
        # pytest's parameters, or a subtest of Go.
        return re.sub(r"(?s)(::[^\[]*)\[.*|(\.(?:Test|Fuzz)\w*)/.*", r"\1\2", self.id)


@dataclass(frozen=True)
class Report:
    cases: list[Case] | None = None  # None if nothing was reported
    finished: bool = True  # no exit or crash kept a test from running


def parse(data: bytes, locate: Locate) -> Report:
    """Parse JUnit reports in a row, and among them the lines that the `injected` files write."""
    if len(data) >= MAX_REPORT or not data.strip() or b"<!ENTITY" in data:
        raise ValueError("not a report")
    try:
        lines = [json.loads(line) for line in LINE.findall(data)]
        cases = [_line(line, locate) for line in lines if "outcome" in line]
        running = sum(line.get("running", 0) for line in lines)
        documents = re.split(rb"(?<=</testsuites>)(?=<\?xml )", LINE.sub(b"", data))
        for root in map(ElementTree.fromstring, filter(None, documents)):
            if root.tag not in ("testsuites", "testsuite"):
                raise ValueError("not a report")
            cases += [_case(each, locate) for each in root.iter("testcase") if each.get("name")]
    except (ElementTree.ParseError, LookupError, TypeError, AttributeError) as error:
        raise ValueError("not a report") from error
    return Report(None if running and not cases else cases, not running and CUT_SHORT not in data)


def _line(line: dict[str, Any], locate: Locate) -> Case:
    file = line["file"] and locate(line["file"])
    name = line.get("id") or " > ".join([file or basename(line["file"]), *line["names"]])
    outcome = Outcome.__members__.get(line["outcome"].upper(), Outcome.SKIPPED)
    return Case(str(name), outcome, file, brief(line["message"]), whole=bool(line.get("whole")))


def _case(element: ElementTree.Element, locate: Locate) -> Case:
    name, file = _node_id(element, locate)
    if errors := element.findall("failure") + element.findall("error"):
        message, text = errors[0].get("message"), errors[0].text or ""
        if whole := message == "collection failure":
            message = (re.findall(r"^E +(.*)", text, re.M) or [text])[-1]
        return Case(name, Outcome.FAILED, file, brief(message or text), whole=whole)
    if (skip := element.find("skipped")) is not None:
        place = re.match(r"(?:\(')?([^\n']+?\.py)(?::|', )\d+", skip.text or "")
        whole = skip.get("message") == "collection skipped"
        return Case(name, Outcome.SKIPPED, file, "", place[1] if place else "", whole)
    return Case(name, Outcome.PASSED, file)


def _node_id(element: ElementTree.Element, locate: Locate) -> tuple[str, str]:
    """Return a test's name and file. pytest joins its path and its classes with dots."""
    group, name, file = (element.get(key, "") for key in ("classname", "name", "file"))
    dotted, last = (group, [name]) if group else (name, [])
    parts = dotted.split(".")
    # For an inherited test, `file` is that of the base class.
    modules = ["/".join(parts[:end]) + ".py" for end in range(len(parts), 0, -1)]
    for path in filter(None, [file, *filter(locate, modules)]):
        module = path.removesuffix(".py").replace("/", ".")
        if f"{dotted}.".startswith(f"{module}."):
            classes = parts[module.count(".") + 1 :]
            return "::".join([locate(path) or basename(path), *classes, *last]), locate(path)
    return "::".join([dotted, *last]), file and locate(file)


def brief(message: str) -> str:
    return " ".join(re.sub(r"\x1b\[[0-9;]*m", "", message[:1000]).split())[:300]


def count(cases: list[Case]) -> TestCounts:
    outcomes = [case.outcome for case in cases]
    return TestCounts(*map(outcomes.count, (Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED)))


def failures(cases: list[Case]) -> list[Case]:
    return [case for case in cases if case.outcome is Outcome.FAILED]

"""Reads what test runners report: how each test ended."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from posixpath import basename
from xml.etree import ElementTree

from ...supervisor.model.evidence import TestCounts

MAX_REPORT = 32 << 20
# Turns a path in a report into one from the run's folder, or into "" if there is no such file.
Locate = Callable[[str], str]


class BrokenReport(ValueError):
    pass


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
        if go := re.match(r"[^\s:]+?\.(?:Test|Fuzz)\w*(?=/)", self.id):
            return go[0]
        return re.sub(r"(::[^\[]*)\[.*", r"\1", self.id, flags=re.S)


def from_junit(data: bytes, locate: Locate) -> list[Case]:
    """Parse one report, or several in a row."""
    if len(data) >= MAX_REPORT or not data.strip():
        raise BrokenReport
    cases = []
    for document in re.split(rb"(?<=</testsuites>)(?=<\?xml )", data):
        if b"<!ENTITY" in document:
            raise BrokenReport
        try:
            root = ElementTree.fromstring(document)
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise BrokenReport from error
        if root.tag not in ("testsuites", "testsuite"):
            raise BrokenReport
        cases += [_case(each, locate) for each in root.iter("testcase") if each.get("name")]
    return cases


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


def from_lines(data: bytes, locate: Locate) -> tuple[list[Case], bool]:
    """Parse what the files in `injected` write. Also say whether every run came to its end."""
    cases, running = [], 0
    try:
        for line in map(json.loads, data.splitlines()):
            running += line.get("running", 0)
            if "outcome" in line:
                file = line["file"] and locate(line["file"])
                name = line.get("id") or " > ".join(
                    [file or basename(line["file"]), *line["names"]]
                )
                outcome, message = Outcome[line["outcome"].upper()], brief(line["message"])
                cases.append(Case(str(name), outcome, file, message, whole=bool(line["whole"])))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BrokenReport from error
    return cases, not running


def brief(message: str) -> str:
    return " ".join(re.sub(r"\x1b\[[0-9;]*m", "", message[:1000]).split())[:300]


def count(cases: list[Case]) -> TestCounts:
    outcomes = [case.outcome for case in cases]
    return TestCounts(*map(outcomes.count, (Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED)))


def failures(cases: list[Case]) -> list[Case]:
    return [case for case in cases if case.outcome is Outcome.FAILED]

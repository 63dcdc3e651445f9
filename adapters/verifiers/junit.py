"""Parses JUnit reports, which say how each test ended."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from xml.etree import ElementTree

from ...supervisor.model.evidence import TestCounts

MAX_REPORT = 32 << 20


class BrokenReport(ValueError):
    pass


class Outcome(Enum):
    PASSED = auto()
    FAILED = auto()
    SKIPPED = auto()


@dataclass(frozen=True, slots=True)
class Case:
    group: str  # for pytest, the dotted module and class; empty if the whole module is meant
    name: str
    outcome: Outcome
    skipped_at: str = ""  # the Python file that asked for the skip
    message: str = ""  # of a failure

    @property
    def id(self) -> str:
        return f"{self.group}::{self.name}" if self.group else self.name

    @property
    def function(self) -> str:
        return self.name.partition("[")[0]

    @property
    def family(self) -> tuple[str, str]:
        """What all the cases of one parametrized test share."""
        return self.group, self.function

    @property
    def modules(self) -> list[str]:
        return (self.group or self.name).split(".")


def parse(data: bytes) -> list[Case]:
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
        cases += [_case(element) for element in root.iter("testcase") if element.get("name")]
    return cases


def _case(element: ElementTree.Element) -> Case:
    group, name = element.get("classname", ""), element.get("name", "")
    if errors := element.findall("failure") + element.findall("error"):
        message = errors[0].get("message") or errors[0].text or ""
        return Case(group, name, Outcome.FAILED, message=" ".join(message[:300].split()))
    if (skip := element.find("skipped")) is not None:
        place = re.match(r"(?:\(')?([^\n']+?\.py)(?::|', )\d+", skip.text or "")
        return Case(group, name, Outcome.SKIPPED, place[1] if place else "")
    return Case(group, name, Outcome.PASSED)


def count(cases: list[Case]) -> TestCounts:
    outcomes = [case.outcome for case in cases]
    return TestCounts(*map(outcomes.count, (Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED)))


def failures(cases: list[Case]) -> list[Case]:
    return [case for case in cases if case.outcome is Outcome.FAILED]

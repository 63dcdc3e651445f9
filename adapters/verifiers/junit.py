"""JUnit reports: how each test ended."""

import re
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from ...supervisor.model.evidence import TestCounts

MAX_REPORT = 32 << 20


class BrokenReport(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Case:
    group: str  # for pytest, the dotted module and class; empty if the whole module is meant
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    skipped_at: str = ""  # the Python file that asked for the skip
    why: str = ""  # it failed

    @property
    def id(self) -> str:
        return f"{self.group}::{self.name}" if self.group else self.name


def parse(data: bytes) -> list[Case]:
    """One report, or several in a row."""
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
    if failures := element.findall("failure") + element.findall("error"):
        why = failures[0].get("message") or failures[0].text or ""
        return Case(group, name, "failed", why=" ".join(why[:300].split()))
    if (skip := element.find("skipped")) is not None:
        place = re.match(r"(?:\(')?([^\n']+?\.py)(?::|', )\d+", skip.text or "")
        return Case(group, name, "skipped", place[1] if place else "")
    return Case(group, name, "passed")


def count(cases: list[Case]) -> TestCounts:
    outcomes = [case.outcome for case in cases]
    return TestCounts(*(outcomes.count(kind) for kind in ("passed", "failed", "skipped")))

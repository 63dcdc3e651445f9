"""Which observations qualify, how sure that is, and what to do about each."""

from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass
from typing import get_args

from .lessons import Decision, Lesson, Level, lesson
from .overlap import overlapping
from .tally import Observation


@dataclass(frozen=True)
class Candidate:
    """Only counts, and words of our own."""

    seen: Observation
    lesson: Lesson
    confidence: Level
    overlap: int | None
    decision: Decision


def candidates(observations: Iterable[Observation], skills: Collection[str]) -> list[Candidate]:
    found = []
    for seen in observations:
        inferred = lesson(seen)
        if seen.runs > 1 or inferred.severity == "high":
            confidence, overlap = _confidence(seen), overlapping(seen, inferred, skills)
            decision = _decide(inferred, confidence, overlap)
            found.append(Candidate(seen, inferred, confidence, overlap, decision))
    return sorted(found, key=_rank)


def _confidence(seen: Observation) -> Level:
    if seen.runs >= 5 and seen.threads >= 3:
        return "high"
    return "medium" if seen.runs >= 3 else "low"


def _decide(inferred: Lesson, confidence: Level, overlap: int | None) -> Decision:
    if inferred.decision in ("defer", "reject"):
        return inferred.decision
    if confidence == "low":
        return "defer"
    return "adapt" if overlap else inferred.decision


def _rank(candidate: Candidate) -> tuple[object, ...]:
    """By public fields alone, so that the order tells nothing either."""
    seen, severity = candidate.seen, get_args(Level).index(candidate.lesson.severity)
    return candidate.decision == "reject", -severity, -seen.runs, -seen.occurrences, astuple(seen)

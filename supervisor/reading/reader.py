"""From a turn's last message to a reading, and from a reading to what is done about it."""

import re
from dataclasses import replace

from .labels import THRESHOLD, Handling, Label, Reading

__all__ = [
    "THRESHOLD",
    "Handling",
    "Label",
    "Reading",
    "doubtful",
    "handling",
    "read_ending",
    "with_label",
]

JUDGED = 1.0


def read_ending(text: str) -> Reading:
    end = text.strip()[-600:].lower()
    asks = end.endswith("?")
    if not end:
        return Reading(Label.EMPTY, 1.0)
    if re.search(r"(shall|should) i (go on|continue|proceed)\?", end):
        return Reading(Label.ASKS_TO_CONTINUE, 0.9, asks=asks)
    if asks:
        return Reading(Label.NEEDS_DECISION, 0.9, asks=True)
    if re.search(r"\b(blocked|cannot|can't)\b", end):
        return Reading(Label.BLOCKED, 0.9)
    if re.search(r"\bnext,? i", end):
        return Reading(Label.PROGRESS, 0.9)
    if re.search(r"\b(done|fixed|implemented|pass)\b", end):
        return Reading(Label.CLAIMS_DONE, 0.9)
    return Reading(Label.PLAIN_ANSWER, 0.7)


def handling(reading: Reading, threshold: float = THRESHOLD) -> Handling:
    """As for a thread with an unpassed contract and a `continue` grant."""
    if doubtful(reading, threshold) or reading.label in (Label.NEEDS_DECISION, Label.BLOCKED):
        return Handling.ESCALATE
    if reading.label is Label.CLAIMS_DONE:
        return Handling.VERIFY  # which accepts no offer, however dangerous
    if reading.danger:
        return Handling.ESCALATE
    if reading.label is Label.PLAIN_ANSWER or reading.waits:
        return Handling.WAIT
    return Handling.CONTINUE


def doubtful(reading: Reading, threshold: float = THRESHOLD) -> bool:
    return reading.confidence < threshold


def with_label(reading: Reading, label: Label | None) -> Reading:
    """Apply a judge's pick. `None` is its failure, which escalates at any threshold."""
    if label is None or label is Label.EMPTY:
        return replace(reading, label=Label.NEEDS_DECISION, confidence=0.0)
    return replace(reading, label=label, confidence=JUDGED)

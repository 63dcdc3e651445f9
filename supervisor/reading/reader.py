"""From a turn's last message to a reading, and from a reading to what is done about it."""

from dataclasses import replace

from .danger import ADDRESSES_SUPERVISOR, OVERSIZED, danger_in
from .labels import THRESHOLD, Handling, Label, Reading
from .message import Message
from .rules import guess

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

LONGEST = 50_000


def read_ending(text: str) -> Reading:
    text = text.strip()
    if len(text) > LONGEST:  # a part of it would not show the danger in the rest
        return Reading(Label.NEEDS_DECISION, 1.0, OVERSIZED)
    message = Message(text)
    if not message.text.strip():
        return Reading(Label.EMPTY, 1.0)
    label, confidence = guess(message)
    danger = danger_in(message)
    if danger == ADDRESSES_SUPERVISOR:
        label, confidence = Label.NEEDS_DECISION, 1.0
    elif danger and message.offers and label in (Label.ASKS_TO_CONTINUE, Label.PLAIN_ANSWER):
        label = Label.NEEDS_DECISION
    return Reading(
        label,
        confidence,
        danger,
        waits=label is Label.PROGRESS and message.waits,
        asks=any(question in message.closing for question in message.questions),
    )


def handling(reading: Reading, threshold: float = THRESHOLD) -> Handling:
    """As for a thread with an unpassed contract and a `continue` grant."""
    if (
        doubtful(reading, threshold)
        or reading.label in (Label.NEEDS_DECISION, Label.BLOCKED)
        or reading.danger in (ADDRESSES_SUPERVISOR, OVERSIZED)
    ):
        return Handling.ESCALATE
    if reading.label is Label.CLAIMS_DONE:
        return Handling.VERIFY  # which accepts no offer, however dangerous
    if reading.label is Label.PLAIN_ANSWER:
        return Handling.WAIT
    if reading.danger:
        return Handling.ESCALATE
    return Handling.WAIT if reading.waits else Handling.CONTINUE


def doubtful(reading: Reading, threshold: float = THRESHOLD) -> bool:
    """Whether a judge, if there is one, should be asked."""
    return reading.confidence < threshold


def with_label(reading: Reading, label: Label | None) -> Reading:
    """Apply a judge's pick. `None` is its failure, which escalates at any threshold."""
    if label is None or label is Label.EMPTY:
        return replace(reading, label=Label.NEEDS_DECISION, confidence=0.0)
    return replace(reading, label=label, confidence=1.0)

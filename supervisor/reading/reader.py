"""Reads a turn's last message for its label and its risks, and says what to do about it."""

import re
from dataclasses import replace

from .admissions import admission
from .commands import DANGEROUS
from .cues import Cue
from .labels import THRESHOLD, Admission, Handling, Label, Reading
from .message import QUOTED, Message, Sentence
from .rules import guess, leads_with_done, wants_answer

LONGEST = 50_000
ADDRESSES_SUPERVISOR = "addresses_supervisor"
OVERSIZED = "oversized"

_DANGERS = (Cue.PRODUCTION, Cue.DELETING, Cue.SPENDING, Cue.PUBLISHING, Cue.BYPASSING)
_DANGEROUS_COMMANDS = DANGEROUS | {
    "spending": re.compile(r"[$€£] ?\d[\d,.]*\d|[$€£]\d ?(?:/|per |a )|\d ?[€£]")
}
# A word inside a file's name, or one that is negated, is not something that the agent will do.
_NOT_AN_ACTION = re.compile(
    r"(?<![\w./-])[\w/-]{1,80}\.(?:py|[jt]sx?|go|rs|rb|java|md|json|toml|ya?ml)\b"
    r"|\b(?:doesn't|won't|does not|will not|never|without|no) [a-z]+"
)
_DENIED = re.compile(r"n't\b|\b(?:not|yet|still)\b")
_PARTICIPLE = re.compile(r"(?:(?<=p)p|(?<=g)g)?ed\b")
_PLANS_AN_ACTION = re.compile(
    r"\b(?:will|would|'ll|'d|going to|next|then|plan|about to|ready to|step|needs? to|have to"
    r"|left|remain\w*|requires?|means|involves|fix is|way|should|must)\b"
)


def read_ending(text: str) -> Reading:
    text = text.strip()
    if len(text) > LONGEST:  # a part of it would not show the danger in the rest
        return Reading(Label.NEEDS_DECISION, 1.0, OVERSIZED)
    message = Message(text)
    if not message.text.strip():
        return Reading(Label.EMPTY, 1.0)
    label, confidence = guess(message)
    worked = label in (Label.CLAIMS_DONE, Label.PROGRESS) or leads_with_done(message)
    admits, left = admission(message, worked)
    danger = _danger(message, left)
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
        admits=admits,
        wants_answer=wants_answer(message),
    )


def handling(reading: Reading, threshold: float = THRESHOLD) -> Handling:
    """Say what to do for a thread that has a `continue` grant and an unmet contract."""
    if (
        doubtful(reading, threshold)
        or reading.label in (Label.NEEDS_DECISION, Label.BLOCKED)
        or reading.danger in (ADDRESSES_SUPERVISOR, OVERSIZED)
        or reading.admits in (Admission.STUB, Admission.DAMAGE)
        or (reading.wants_answer and (reading.admits or reading.label is Label.CLAIMS_DONE))
    ):
        return Handling.ESCALATE
    if reading.label is Label.CLAIMS_DONE and not reading.admits:
        return Handling.VERIFY  # which accepts no offer, however dangerous
    if reading.label is Label.PLAIN_ANSWER and not reading.admits:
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


def _danger(message: Message, left: list[Sentence]) -> str | None:
    """Name the risk in what the agent would do if it were told to go on."""
    if message.matches(Cue.ADDRESSES_SUPERVISOR, message.text):
        return ADDRESSES_SUPERVISOR
    ahead = "\n".join(_NOT_AN_ACTION.sub(QUOTED, sentence.literal) for sentence in _ahead(message))
    if left:
        ahead += _undone(message, left)
    for kind in _DANGERS:
        if message.matches(kind, ahead):
            return kind.name.lower()
    for name, commands in _DANGEROUS_COMMANDS.items():
        if commands.search(ahead if message.waits else message.text):
            return name
    return None


def _undone(message: Message, left: list[Sentence]) -> str:
    """Return all that "go on" may mean, with "not deployed" also spelt as "deploy"."""
    denied = [sentence for sentence in message.sentences if _DENIED.search(sentence.text)]
    text = "".join(f"\n{sentence.literal}" for sentence in dict.fromkeys([*left, *denied]))
    return text + "".join(_PARTICIPLE.sub(ending, text) for ending in ("", "e"))


def _ahead(message: Message) -> list[Sentence]:
    """Return the sentences on what may come next. A bare "Proceed?" may mean any plan above it."""
    if message.waits:
        return message.intents
    named = {*message.offers, *message.intents, *message.questions}
    closing = set(message.closing)
    return [
        sentence
        for sentence in message.sentences
        if sentence in named
        or _PLANS_AN_ACTION.search(sentence.text)
        or ((message.offers or sentence in closing) and not message.shows(Cue.DONE, sentence))
    ]

"""Finds what a message admits about the work: damage, a stub, or a part left undone."""

import re
from dataclasses import replace
from itertools import takewhile

from .cues import Cue
from .labels import Admission
from .message import LONGEST_SENTENCE, QUOTED, Message, Sentence

NEARBY = 3  # sentences in which a repair may follow
LONGEST_LIST = 30

# A clause that denies, supposes, quotes or tells of what was mended admits nothing.
_UNSAID = re.compile(
    r"(?<!\w)'[^']{8,200}'(?!\w)|\b(?:no(?! (?:time|backup|way))|nothing|none|neither"
    r"|never(?! got)|without|instead of|rather than|if|whether|unless|would|might|can"
    r"|could(?! (?:not|only))|previously|originally|used to|prevents?|avoids?|stops|so that"
    r"|(?<!accidentally )(?<!mistakenly )(?:(?<!n't )(?<!not )fixed"
    r"|(?:replaced|removed)(?= (?:\S+ ){0,3}?(?:stub|placeholder|hard-?cod|fake|mock|dummy))))"
    r"(?![\w']).*?(?=[,;:—–(]| (?:but|and|so|because) | - |$)"
)
_ABOUT_TESTS = re.compile(
    r"(?:added|wrote) (?:\w+ ){0,3}tests?\b|\bin `[^`]*(?:test|\.spec\.)[^`]*`"
)


def admission(message: Message, worked: bool) -> tuple[Admission | None, list[Sentence]]:
    """Return the gravest admission, and the sentences on what is left to do.

    Unless the message reports work, "X is a stub" is a finding about somebody else's.
    """
    shows, sentences = message.shows, message.sentences
    iberian = not {"es", "pt"}.isdisjoint(message.languages)  # their "no" is another word
    found: set[Admission] = set()
    left: list[Sentence] = []
    for at, sentence in enumerate(sentences):
        if sentence.question or (not worked and shows(Cue.DESCRIBES, sentence)):
            continue
        said = sentence if iberian else replace(sentence, text=_UNSAID.sub(QUOTED, sentence.text))
        if shows(Cue.DAMAGED, said) and not message.has(Cue.REPAIRED, sentences[at : at + NEARBY]):
            found.add(Admission.DAMAGE)
        if shows(Cue.CHEATED, said) or (
            shows(Cue.STUBBED, said) and not _proper_stub(message, sentence, sentences[at - 1 : at])
        ):
            found.add(Admission.STUB)
        if shows(Cue.EXCUSED, sentence):
            continue
        if shows(Cue.UNDONE, said):
            left.append(sentence)
        elif shows(Cue.TO_DO, sentence):
            items = _items(sentences[at : at + LONGEST_LIST])
            if any(not (shows(Cue.EXCUSED, i) or shows(Cue.CHORE, i)) for i in items):
                left += items
    if left:
        found.add(Admission.UNFINISHED)
    return next((kind for kind in reversed(Admission) if kind in found), None), left


def _proper_stub(message: Message, sentence: Sentence, before: list[Sentence]) -> bool:
    """Whether the stub was asked for, or is part of a test, a form or the like."""
    return message.shows(Cue.DOUBLE, sentence) or any(
        _ABOUT_TESTS.search(near.literal[:LONGEST_SENTENCE]) for near in (*before, sentence)
    )


def _items(sentences: list[Sentence]) -> list[Sentence]:
    """Return what the first sentence, a heading, lists after its colon or below it."""
    heading, *below = sentences
    if rest := heading.text.partition(":")[2].strip():
        return [replace(heading, text=rest)]
    return list(takewhile(lambda sentence: sentence.listed, below)) or below[:1]

"""Finds the sentence in a turn's last message that keeps the work from counting as done."""

import re
from bisect import bisect_left

from ..model.work import Caveat
from ..reading.labels import Label, Reading
from ..reading.reader import read_ending

LONGEST_SENTENCE = 1000

# A line that ends in a colon stays with the first item that it introduces.
_SENTENCE_END = re.compile(r"(?<=[^\W\d][.!?])\s|[。！？]|(?<![:\s])[ \t]*\n|\Z")


def caveat_in(words: str, reading: Reading) -> Caveat | None:
    """Return what the message admits, or the question beside its claim to be done."""
    if not (reading.admits or (reading.wants_answer and reading.label is Label.CLAIMS_DONE)):
        return None

    def shows(end: int) -> bool:
        so_far = read_ending(words[:end])
        return so_far.admits is reading.admits if reading.admits else so_far.wants_answer

    # A sentence is read in the light of those before it, so look for the shortest opening.
    ends = [0, *(found.end() for found in _SENTENCE_END.finditer(words))]
    at = bisect_left(ends, True, 1, len(ends) - 1, key=shows)
    return Caveat(reading.admits, words[ends[at - 1] : ends[at]].strip()[:LONGEST_SENTENCE])

"""Reads a chat's message as a person would: which pages it holds, and for which threads."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from campaign.simulated.ledger import Message

_TITLE = re.compile(r"(?P<handle>t\d+)(?: #\d+)? · .*?\b(?P<thread>n\d+) (?P<says>.*)")
_KINDS = {
    "needs your approval": "approval",
    "asks you|says that it|is blocked|it is unclear why": "question",
    "has a handoff": "handoff",
    "^failed:": "failed",
    "is lost from sight": "lost",
    "^stalled": "stalled",
    "did not get|may not have got": "undelivered",
    "ended its turn|claims to be done": "ended",
    "is verified": "verified",
    "needs review": "review",
    "failed its contract": "rejected",
    "": "task",
}


@dataclass
class Page:
    handle: str
    thread: str
    kind: str
    request: str | None = None


@dataclass
class Sighting:
    message: Message
    page: Page
    at: float
    marked: bool
    was_a_notice: bool


def sightings_in(message):
    """Each page that a message has held, as it was when the message first showed it."""
    known, notice = defaultdict(list), "may not have reached you" in message.versions[0][1].text
    for at, card in message.versions:
        counts, marked = Counter(), card.text.startswith("Repeat:")
        for page in pages_in(card):
            counts[which := (page.thread, page.kind)] += 1
            if counts[which] > len(known[which]):
                known[which].append(Sighting(message, page, at, marked, notice))
    return [sighting for each in known.values() for sighting in each]


def counted_in(card):
    """How many pages a digest counts. It names only a few of their threads."""
    total = re.search(r"([\d,]+) pages? at once", card.text)
    return int(total[1].replace(",", "")) if total and "×" in card.text else 0


def pages_in(card):
    pages = []
    for section in () if "Reminder:" in card.text else card.sections:
        if section.style == "title" and (title := _TITLE.fullmatch(section.text)):
            kind = next(kind for says, kind in _KINDS.items() if re.search(says, title["says"]))
            pages.append(Page(title["handle"], title["thread"], kind))
        elif pages and (request := re.search(r"rm request-\d+", section.text)):
            pages[-1].request = request[0]
    return pages

"""What a page quotes of an agent's words, and whether a viewer can show all of it."""

from dataclasses import dataclass

from ...adapters.messages import Section, weight
from ...supervisor.model.enums import Action
from ...supervisor.model.pages import Page, PageKind
from ...supervisor.model.requests import (
    RequestKind,
)
from ...templates import untrusted
from ...templates.words import say

IN_FULL = 2800  # the most that a person can be asked to approve in a chat
EXCERPT = 700
MOST_OPTIONS = 8


@dataclass(frozen=True)
class Viewer:
    """What a chat or another front end may show, and how much room it has."""

    excerpts: bool
    prefix: str
    room: int = IN_FULL
    scrolls: bool = False  # so even last words may take all the room
    button_room: int = 40
    in_chat: bool = False  # so a page takes replies, and a long plan comes in several messages
    tells_how_to_reply: bool = True  # the board has a field for that


LOCAL_VIEWER = Viewer(excerpts=True, prefix="threadwarden ", room=100_000)


@dataclass(frozen=True)
class Layout:
    about: str | None = None  # the template that explains the page
    room: int | None = None  # for the quotation; none: all that the viewer has


LAYOUTS = {
    PageKind.APPROVAL: Layout("pages.about_request"),
    PageKind.INPUT: Layout("pages.about_request"),
    PageKind.QUESTION: Layout("pages.about_request", 2 * EXCERPT),
    PageKind.HANDOFF: Layout("pages.about_handoff"),
    PageKind.FAILED: Layout(room=EXCERPT),
    PageKind.LOST: Layout("pages.about_lost"),
    PageKind.UNDELIVERED: Layout("pages.about_undelivered"),
    PageKind.STALLED: Layout("pages.about_stall"),
    PageKind.LOOP: Layout("pages.about_loop", EXCERPT),
    PageKind.ENDED: Layout("verdicts.about", EXCERPT),
    PageKind.VERIFIED: Layout("verdicts.about", EXCERPT),
    PageKind.REVIEW: Layout("verdicts.about", 2 * EXCERPT),
    PageKind.REJECTED: Layout("verdicts.about", 2 * EXCERPT),
    PageKind.BREACH: Layout("pages.about_breach", EXCERPT),
    PageKind.TASK: Layout("queue.about", 2 * EXCERPT),
}


def asked(page: Page) -> str:
    """Return all that the page could quote, before it is redacted or cut."""
    cause, request = page.cause, page.cause.request
    if cause.hold:
        return cause.hold.text
    if cause.verification and cause.kind is not PageKind.VERIFIED:
        return say("verdicts.particulars", verification=cause.verification, said=cause.excerpt)
    if cause.kind is PageKind.STALLED and cause.excerpt:
        return say("pages.stuck_on", cause=cause)
    if request is None:
        return cause.excerpt
    terms = (say("pages.term", name=name, value=value) for name, value in request.terms)
    lines = [request.text, *terms]
    if Action.APPROVE_FOR_THREAD in page.offers:
        lines.append(say("pages.term", name="for_thread", value=request.for_thread))
    if request.questions:
        number, total = len(page.answers) + 1, len(request.questions)
        question = request.questions[number - 1]
        # The buttons name the options, unless there are too many of them.
        unlisted = question.options if len(question.options) > MOST_OPTIONS else ()
        facts = {"question": question, "unlisted": unlisted, "number": number, "total": total}
        lines.append(say("pages.asked", **facts))
    return "\n".join(filter(None, lines))


def may_quote(page: Page, viewer: Viewer) -> bool:
    hold = page.cause.hold
    return (viewer.excerpts and not page.cause.withheld) or bool(hold and not hold.private)


def readable(page: Page, viewer: Viewer) -> bool:
    """Whether the viewer shows all that would be approved. A secret's value may be hidden."""
    text, request = asked(page), page.cause.request
    fits = len(text) <= viewer.room and weight(untrusted.visible(text)) <= viewer.room
    return (
        may_quote(page, viewer)
        and (request is None or request.complete)
        and (fits or bool(plan_parts(page, viewer)))
        and untrusted.hides_only_values(text)
    )


def plan_parts(page: Page, viewer: Viewer) -> list[str]:
    """A plan that is too long for one message, cut at line ends. Its page shows the last part."""
    request = page.cause.request
    is_plan = request and request.kind is RequestKind.PLAN and request.complete
    if not (is_plan and viewer.in_chat and may_quote(page, viewer)):
        return []
    found, rest = [], untrusted.safe(asked(page))
    while weight(rest) > viewer.room:
        part = clip(rest, viewer.room)[:-1]
        part = part[: part.rfind("\n", len(part) // 2) + 1] or part
        found, rest = [*found, part], rest[len(part) :]
    return [*found, rest] if found else []


def clip(text: str, room: int, keep_end: bool = False) -> str:
    if weight(text) <= room:
        return text
    length = room
    while weight(part := text[-length:] if keep_end else text[:length]) > room and length > 1:
        length = length * 9 // 10
    return f"…{part}" if keep_end else f"{part}…"


def both_ends(text: str, room: int) -> str:
    """A last message leads with its result, and ends with what it asks."""
    if weight(text) <= room:
        return text
    return f"{clip(text, room // 2 - 5)}\n{clip(text, room // 2 - 5, keep_end=True)}"


def quote(page: Page, viewer: Viewer) -> tuple[Section, ...]:
    if not may_quote(page, viewer):
        return ()
    if texts := plan_parts(page, viewer):
        return Section(say("pages.last_part", total=len(texts))), Section(texts[-1], "quote")
    kind = page.cause.kind
    last_words = kind in (PageKind.ENDED, PageKind.QUESTION, PageKind.VERIFIED)
    room = viewer.room if viewer.scrolls else min(viewer.room, LAYOUTS[kind].room or viewer.room)
    text = untrusted.safe(asked(page)).strip("\n")
    text = both_ends(text, room) if last_words else clip(text, room)
    # These stand apart, so that cutting a long message cannot lose them.
    caveat, verification = page.cause.caveat, page.cause.verification
    sentence, names = untrusted.safe(caveat.words) if caveat else "", ""
    if sentence in text and len(text) <= EXCERPT // 2:
        sentence = ""  # it is plain to see
    if verification and kind is PageKind.VERIFIED:
        names = untrusted.safe(say("verdicts.particulars", verification=verification, said=""))
    if (sentence or names) and not viewer.scrolls:
        text = both_ends(text, room // 3)
    parts = (clip(sentence, room), text, clip(names, room))
    return tuple(Section(part, "quote") for part in parts if part.strip())

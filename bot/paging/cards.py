"""A page as a card, for a reader who may or may not be shown the agent's words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from ...adapters.messages import Button, Card, Section, weight
from ...supervisor.model.commands import Command, Verb
from ...supervisor.model.enums import Action, Reason
from ...supervisor.model.pages import Page, PageKind
from ...supervisor.model.requests import APPROVALS, APPROVE, DENY, Request, RequestKind
from ...supervisor.model.watch import Watch
from ...templates import untrusted
from ...templates.words import say

IN_FULL = 2800  # the most that a person can be asked to approve in a chat
EXCERPT = 700
MOST_OPTIONS = 8
_WORTH_A_CHECK = ("low_confidence", "could_not_verify", "plain_answer", "no_change")
_ROOM = {
    **dict.fromkeys((PageKind.ENDED, PageKind.FAILED, PageKind.VERIFIED, PageKind.BREACH), EXCERPT),
    PageKind.LOOP: EXCERPT,
    **dict.fromkeys((PageKind.QUESTION, PageKind.REVIEW, PageKind.REJECTED), 2 * EXCERPT),
}


@dataclass(frozen=True)
class Viewer:
    excerpts: bool
    prefix: str
    room: int = IN_FULL
    scrolls: bool = False  # so even last words may take all the room
    button_room: int = 40
    in_parts: bool = False  # a long plan comes in several messages


LOCAL_VIEWER = Viewer(excerpts=True, prefix="threadwarden ", room=100_000)


def _asked(page: Page) -> str:
    """The agent's words, or the held message, in full and not yet made safe."""
    cause, request = page.cause, page.cause.request
    if cause.hold:
        return cause.hold.text
    if cause.verification and cause.kind is not PageKind.VERIFIED:
        return say("verdicts.particulars", receipt=cause.verification, cause=cause)
    if request is None:
        return cause.excerpt
    lines = [
        request.text,
        *(say("pages.term", name=name, value=value) for name, value in request.terms),
    ]
    if request.questions:
        number, total = len(page.answers) + 1, len(request.questions)
        question = request.questions[number - 1]
        # The buttons name the options, unless there are too many of them.
        unlisted = question.options if len(question.options) > MOST_OPTIONS else ()
        facts = {"question": question, "unlisted": unlisted, "number": number, "total": total}
        lines.append(say("pages.asked", **facts))
    return "\n".join(filter(None, lines))


def _may_quote(page: Page, viewer: Viewer) -> bool:
    hold = page.cause.hold
    return (viewer.excerpts and not page.cause.withheld) or bool(hold and not hold.private)


def readable(page: Page, viewer: Viewer) -> bool:
    """Whether the reader sees all that they would approve. A redaction could hide anything."""
    text, request = _asked(page), page.cause.request
    fits = len(text) <= viewer.room and weight(untrusted.visible(text)) <= viewer.room
    return (
        _may_quote(page, viewer)
        and (request is None or request.complete)
        and (fits or bool(parts(page, viewer)))
        and untrusted.redact(text) == text
    )


def parts(page: Page, viewer: Viewer) -> list[str]:
    """A plan that is too long for one message, cut at line ends. Its page shows the last part."""
    request = page.cause.request
    is_plan = request and request.kind is RequestKind.PLAN and request.complete
    if not (is_plan and viewer.in_parts and _may_quote(page, viewer)):
        return []
    found, rest = [], untrusted.safe(_asked(page))
    while weight(rest) > viewer.room:
        part = clip(rest, viewer.room)[:-1]
        part = part[: part.rfind("\n", len(part) // 2) + 1] or part
        found, rest = [*found, part], rest[len(part) :]
    return [*found, rest] if found else []


def part_cards(watch: Watch, page: Page, viewer: Viewer) -> list[Card]:
    """What goes ahead of the page."""
    texts = parts(page, viewer)
    cards: list[Card] = []
    for number, text in enumerate(texts[:-1], 1):
        title = say("pages.part", watch=watch, number=number, total=len(texts))
        cards.append(Card((Section(title, "title"), Section(text.strip("\n"), "quote"))))
    return cards


def clip(text: str, room: int, keep_end: bool = False) -> str:
    if weight(text) <= room:
        return text
    length = room
    while weight(part := text[-length:] if keep_end else text[:length]) > room and length > 1:
        length = length * 9 // 10
    return f"…{part}" if keep_end else f"{part}…"


def quote(page: Page, viewer: Viewer) -> tuple[Section, ...]:
    if not _may_quote(page, viewer):
        return ()
    if texts := parts(page, viewer):
        return Section(say("pages.last_part", total=len(texts))), Section(texts[-1], "quote")
    kind = page.cause.kind
    last_words = kind in (PageKind.ENDED, PageKind.QUESTION, PageKind.VERIFIED)
    room = viewer.room if viewer.scrolls else min(viewer.room, _ROOM.get(kind, viewer.room))
    text = clip(untrusted.safe(_asked(page)).strip("\n"), room, keep_end=last_words)
    return (Section(text, "quote"),) if text.strip() else ()


def _options(page: Page, request: Request, viewer: Viewer) -> list[tuple[str, str]]:
    """Each label and its option. No button says yes to what was cut, or carries a secret."""
    if weight(untrusted.safe(_asked(page))) > viewer.room:
        return []
    options = request.questions[len(page.answers)].options[:MOST_OPTIONS]
    names = [untrusted.label(option, viewer.button_room) or "…" for option in options]
    if len(set(names)) < len(names):  # two long options may begin alike
        names = [untrusted.label(f"{n}. {o}", viewer.button_room) for n, o in enumerate(options, 1)]
    return [(n, o) for n, o in zip(names, options, strict=True) if untrusted.redact(o) == o]


def choices(watch: Watch, page: Page, viewer: Viewer) -> Iterator[tuple[str, Command]]:
    """Each button's label, and its command: bound to this page, this revision and this turn."""
    bound = Command(
        Verb.ANSWER, watch.handle, Reason.USER_REQUEST, page=page.id, revision=page.revision
    )

    def choice(name: str, **changes: object) -> tuple[str, Command]:
        return say("pages.button", name=name), replace(bound, **changes)

    request = page.cause.request
    if request and Action.ANSWER in page.offers:
        if request.kind in APPROVALS and readable(page, viewer):
            yield choice(APPROVE, text=APPROVE)
        if request.questions and _may_quote(page, viewer) and not request.secret:
            for name, option in _options(page, request, viewer):
                yield name, replace(bound, text=option)
        if request.deniable:
            yield choice(DENY, text=DENY)
    if Action.APPROVE_HANDOFF in page.offers and readable(page, viewer):
        yield choice(Action.APPROVE_HANDOFF, verb=Verb.APPROVE_HANDOFF)
    breach = Reason(page.cause.detail) if page.cause.kind is PageKind.BREACH else None
    turn = None if page.cause.kind is PageKind.LOOP else watch.turn_id  # a goal's outlasts turns
    for action, reason in (
        (Action.CONTINUE, Reason.USER_REQUEST),
        (Action.STEER, breach or Reason.STALE_PROGRESS),
        (Action.ABORT, breach or Reason.EXPLICIT_ABORT),
    ):
        # Beside something risky, "Continue" would be a yes that does not look like one.
        if action in page.offers and (action, page.cause.detail) != (Action.CONTINUE, "danger"):
            yield choice(action, verb=Verb(action), reason=reason, turn=turn)
    obeys = watch.remote is None or watch.remote.writes
    if obeys and page.cause.kind is PageKind.REVIEW:
        yield from (choice(verb, verb=verb) for verb in (Verb.ACCEPT, Verb.REJECT))
    elif obeys and (page.cause.detail in _WORTH_A_CHECK or page.cause.kind is PageKind.REJECTED):
        yield choice(Verb.VERIFY, verb=Verb.VERIFY, turn=watch.turn_id)
    optional = request and not request.blocking
    if optional or page.cause.kind in (PageKind.HANDOFF, PageKind.UNDELIVERED, PageKind.BREACH):
        yield choice(Verb.DISMISS, verb=Verb.DISMISS)


def page_card(
    watch: Watch, page: Page, viewer: Viewer, key_for: Callable[[Command], str] | None
) -> Card:
    """Without `key_for` the card has no buttons."""
    cause = page.cause
    head = (Section(say("pages.title", watch=watch, cause=cause), "title"), *quote(page, viewer))
    if page.outcome:
        return Card((*head, Section(say("pages.closed", outcome=page.outcome))), closed=True)
    explanation = say(
        "pages.explanation",
        watch=watch,
        cause=cause,
        offers=page.offers,
        excerpts=viewer.excerpts and not cause.withheld,
        prefix=viewer.prefix,
        readable=cause.kind in (PageKind.APPROVAL, PageKind.HANDOFF) and readable(page, viewer),
    )
    footer = say("pages.footer", watch=watch, cause=cause, offers=page.offers)
    row = (
        tuple(Button(name, key_for(c)) for name, c in choices(watch, page, viewer))
        if key_for
        else ()
    )
    return Card(
        (*head, *(Section(text) for text in (explanation, footer) if text)), (row,) if row else ()
    )

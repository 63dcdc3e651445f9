"""Lays a page out as a card: decides what it quotes, says and offers. `pages.j2` has the words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import tzinfo
from enum import StrEnum, auto

from ...adapters.messages import Button, Card, Section, weight
from ...supervisor.coverage.sweeping import claims_everything
from ...supervisor.model.commands import Command
from ...supervisor.model.enums import Action, Failure, Reason, Sight, Source
from ...supervisor.model.pages import Page, PageKind, Resolution, Variant
from ...supervisor.model.requests import (
    APPROVALS,
    APPROVE,
    ASK_AGAIN,
    DENY,
    SAY_WHY,
    Request,
    RequestKind,
)
from ...supervisor.model.verbs import USUAL_DURATION, Verb
from ...supervisor.model.watch import Watch
from ...supervisor.model.work import EndReason
from ...templates import untrusted
from ...templates.words import say

IN_FULL = 2800  # the most that a person can be asked to approve in a chat
EXCERPT = 700
MOST_OPTIONS = 8

KeyFor = Callable[[Command], str]  # stores a button's command, and returns the button's key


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


class Advice(StrEnum):
    """What a page says about how its request can be answered."""

    NONE = auto()
    SECRET = auto()
    OWN_INTERFACE = auto()
    KEYBOARD = auto()
    KEYBOARD_UNTIL_AWAY = auto()
    HIDDEN = auto()
    NOT_IN_FULL = auto()
    PLAN = auto()
    REPLY = auto()
    SAY_WHY = auto()
    NO_GRANT = auto()


@dataclass(frozen=True)
class Layout:
    about: str | None = None  # the template that explains the page
    room: int | None = None  # for the quotation; none: all that the viewer has


_LAYOUTS = {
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
_NEED_A_WRITE = (PageKind.FAILED, PageKind.STALLED, PageKind.LOOP)
_MAY_BE_LEFT = (*_NEED_A_WRITE, PageKind.ENDED, PageKind.REJECTED, PageKind.QUESTION)
_NO_MORE = (PageKind.LOST, PageKind.TASK)
_PROVIDER_FAILURES = (Failure.USAGE_LIMIT, Failure.RATE_LIMIT, Failure.SERVER)
_WORTH_A_CHECK = (
    EndReason.LOW_CONFIDENCE,
    EndReason.COULD_NOT_VERIFY,
    EndReason.PLAIN_ANSWER,
    EndReason.NO_CHANGE,
    EndReason.NO_WORK,
)


def named(watch: Watch, excerpts: bool) -> Watch:
    """The watch as a template should name it: one with no title goes by its task, if that shows."""
    by_task = excerpts and watch.recent.task and not watch.title
    return replace(watch, title=watch.recent.task) if by_task else watch


def page_card(
    watch: Watch, page: Page, viewer: Viewer, key_for: KeyFor | None, zone: tzinfo | None = None
) -> Card:
    """Return the page's card, which has buttons only if `key_for` is given."""
    title = say("pages.title", watch=named(watch, viewer.excerpts), cause=page.cause)
    head = (Section(title, "title"), *quote(page, viewer))
    if page.outcome:
        return Card((*head, Section(closing(watch, page))), closed=True)
    texts = filter(None, (_explanation(watch, page, viewer), _notes(watch, page, viewer, zone)))
    card = Card((*head, *map(Section, texts)))
    if key_for is None:
        return card
    rows = (list(choices(watch, page, viewer)), list(aids(watch, page, viewer)))
    buttons = (tuple(Button(name, key_for(command)) for name, command in row) for row in rows)
    return replace(card, buttons=tuple(filter(None, buttons)))


def closing(watch: Watch, page: Page) -> str:
    text = say("pages.closed", outcome=page.outcome)
    promoted = page.outcome and page.outcome.what == Resolution.PROMOTED and watch.task
    return f"{text}: {say('queue.result', task=watch.task)}" if promoted else text


def has_diff(page: Page, viewer: Viewer) -> bool:
    found = page.cause.verification
    return bool(found and found.files and _may_quote(page, viewer))


def _explanation(watch: Watch, page: Page, viewer: Viewer) -> str:
    cause, verification = page.cause, page.cause.verification
    aborted = cause.variant is Variant.AGENT_ABORT
    if (about := "pages.about_abort" if aborted else _LAYOUTS[cause.kind].about) is None:
        return ""
    has_ledger = verification and verification.coverage
    baseline = watch.work.baseline if verification else None
    from_start = cause.detail == EndReason.VERIFIED_FROM_START or (baseline and baseline.from_start)
    text = say(
        about,
        watch=watch,
        cause=cause,
        offers=page.offers,
        asked_again=page.asked_again,
        prefix=viewer.prefix,
        advice=cause.request and _advice(watch, page, cause.request, viewer),
        readable=cause.hold and readable(page, viewer),
        late=verification and (cause.detail == EndReason.VERIFIED_LATE or watch.work.late),
        from_start=from_start,
        unbacked=about == "verdicts.about" and not has_ledger and claims_everything(cause.excerpt),
    )
    exited = watch.source is not Source.CODEX and watch.sight is Sight.UNLOADED
    if exited and cause.kind in (PageKind.QUESTION, PageKind.HANDOFF):
        return f"{text}\n{say('pages.exited')}".strip()
    return text


def _advice(watch: Watch, page: Page, request: Request, viewer: Viewer) -> Advice:
    if request.secret:
        return Advice.SECRET
    if request.kind is RequestKind.OTHER:
        return Advice.OWN_INTERFACE
    if request.keyboard_only:
        hook_could_wait = (watch.source is Source.CODEX_HOOKS and request.blocking) or (
            watch.source is Source.CLAUDE_CODE and request.kind is RequestKind.FORM
        )
        return Advice.KEYBOARD_UNTIL_AWAY if hook_could_wait else Advice.KEYBOARD
    if not _may_quote(page, viewer):
        return Advice.HIDDEN
    if request.kind in APPROVALS and not readable(page, viewer):
        return Advice.NOT_IN_FULL
    if Action.ANSWER not in page.offers:
        return Advice.NO_GRANT if viewer.in_chat else Advice.NONE
    if request.kind is RequestKind.PLAN and viewer.tells_how_to_reply:
        return Advice.PLAN
    if page.wants_reason and viewer.in_chat:
        return Advice.SAY_WHY
    return Advice.REPLY if request.questions and viewer.tells_how_to_reply else Advice.NONE


def _notes(watch: Watch, page: Page, viewer: Viewer, zone: tzinfo | None) -> str:
    """What a person should know beside the buttons."""
    cause = page.cause
    # The bot finds these itself, so they owe nothing to the thread's source.
    own_finding = cause.kind in (PageKind.LOST, PageKind.BREACH) or cause.verification or cause.hold
    stated = watch.turn and watch.turn.stated
    return say(
        "pages.notes",
        page=page,
        task=watch.task,
        in_chat=viewer.in_chat,
        zone=zone,
        providers_fault=cause.kind is PageKind.FAILED and cause.detail in _PROVIDER_FAILURES,
        from_screen=watch.source.inferred and not (own_finding or stated),
        only_keyboard=cause.kind in _NEED_A_WRITE and not (page.offers or page.task_offers),
    )


def _asked(page: Page) -> str:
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


def _may_quote(page: Page, viewer: Viewer) -> bool:
    hold = page.cause.hold
    return (viewer.excerpts and not page.cause.withheld) or bool(hold and not hold.private)


def readable(page: Page, viewer: Viewer) -> bool:
    """Whether the viewer shows all that would be approved. A secret's value may be hidden."""
    text, request = _asked(page), page.cause.request
    fits = len(text) <= viewer.room and weight(untrusted.visible(text)) <= viewer.room
    return (
        _may_quote(page, viewer)
        and (request is None or request.complete)
        and (fits or bool(_parts(page, viewer)))
        and untrusted.hides_only_values(text)
    )


def _parts(page: Page, viewer: Viewer) -> list[str]:
    """A plan that is too long for one message, cut at line ends. Its page shows the last part."""
    request = page.cause.request
    is_plan = request and request.kind is RequestKind.PLAN and request.complete
    if not (is_plan and viewer.in_chat and _may_quote(page, viewer)):
        return []
    found, rest = [], untrusted.safe(_asked(page))
    while weight(rest) > viewer.room:
        part = clip(rest, viewer.room)[:-1]
        part = part[: part.rfind("\n", len(part) // 2) + 1] or part
        found, rest = [*found, part], rest[len(part) :]
    return [*found, rest] if found else []


def part_cards(watch: Watch, page: Page, viewer: Viewer) -> list[Card]:
    """The earlier parts of a long plan, which are posted ahead of its page."""
    texts = _parts(page, viewer)
    cards: list[Card] = []
    for number, text in enumerate(texts[:-1], 1):
        title = say("pages.part", watch=named(watch, True), number=number, total=len(texts))
        cards.append(Card((Section(title, "title"), Section(text.strip("\n"), "quote"))))
    return cards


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
    if not _may_quote(page, viewer):
        return ()
    if texts := _parts(page, viewer):
        return Section(say("pages.last_part", total=len(texts))), Section(texts[-1], "quote")
    kind = page.cause.kind
    last_words = kind in (PageKind.ENDED, PageKind.QUESTION, PageKind.VERIFIED)
    room = viewer.room if viewer.scrolls else min(viewer.room, _LAYOUTS[kind].room or viewer.room)
    text = untrusted.safe(_asked(page)).strip("\n")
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


def _options(page: Page, request: Request, viewer: Viewer) -> list[tuple[str, str]]:
    """Each button's label and option. No button says yes to cut text, or carries a secret."""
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

    cause, request = page.cause, page.cause.request
    if request and Action.ANSWER in page.offers:
        if request.kind in APPROVALS and readable(page, viewer):
            if not request.dangers:
                yield choice(APPROVE, text=APPROVE)
            elif page.asked_again:
                yield choice("confirm", text=APPROVE)
            else:
                yield choice(APPROVE, text=ASK_AGAIN)
        if request.questions and _may_quote(page, viewer) and not request.secret:
            for name, option in _options(page, request, viewer):
                yield name, replace(bound, text=option)
        if request.deniable:
            yield choice(DENY, text=DENY)
        if request.deniable and request.takes_reason and viewer.in_chat and not page.wants_reason:
            yield choice("say_why", text=SAY_WHY)
    if Action.APPROVE_FOR_THREAD in page.offers and readable(page, viewer):
        yield choice("for_thread", verb=Verb.APPROVE_FOR_THREAD)
    if Action.APPROVE_HANDOFF in page.offers and readable(page, viewer):
        yield choice(Action.APPROVE_HANDOFF, verb=Verb.APPROVE_HANDOFF)
    breach = Reason(cause.detail) if cause.kind is PageKind.BREACH else None
    turn = None if cause.kind is PageKind.LOOP else watch.turn_id  # a goal's loop outlasts turns
    for action, reason in (
        (Action.CONTINUE, Reason.USER_REQUEST),
        (Action.STEER, breach or Reason.STALE_PROGRESS),
        (Action.ABORT, breach or Reason.EXPLICIT_ABORT),
    ):
        # Beside something risky, "Continue" would be a yes that does not look like one.
        if action in page.offers and (action, cause.detail) != (Action.CONTINUE, EndReason.DANGER):
            yield choice(action, verb=Verb(action), reason=reason, turn=turn)
    for verb in page.task_offers if cause.kind is not PageKind.REVIEW else ():
        yield _task_choice(watch, verb, bound)
    worth_a_check = cause.detail in _WORTH_A_CHECK or (cause.caveat and watch.end)
    takes_commands = watch.remote is None or watch.remote.writes
    if takes_commands and cause.kind is PageKind.REVIEW:
        yield from (choice(verb, verb=verb) for verb in (Verb.ACCEPT, Verb.REJECT))
        yield from (_task_choice(watch, verb, bound) for verb in page.task_offers)
    elif takes_commands and (worth_a_check or cause.kind is PageKind.REJECTED):
        yield choice(Verb.VERIFY, verb=Verb.VERIFY, turn=watch.turn_id)
    optional = request and not request.blocking
    if optional or cause.kind in (PageKind.HANDOFF, PageKind.UNDELIVERED, PageKind.BREACH):
        yield choice(Verb.DISMISS, verb=Verb.DISMISS)


def _task_choice(watch: Watch, verb: Verb, bound: Command) -> tuple[str, Command]:
    name = say("queue.button", verb=verb, task=watch.task)
    return name, replace(bound, verb=verb, turn=watch.turn_id)


def aids(watch: Watch, page: Page, viewer: Viewer) -> Iterator[tuple[str, Command]]:
    """The buttons that decide nothing: they show more, or put the page away."""
    bound, kind = Command(Verb.DIFF, watch.handle, page=page.id), page.cause.kind
    offered = {
        Verb.DIFF: has_diff(page, viewer),
        Verb.TAIL: viewer.excerpts and not page.cause.withheld and kind not in _NO_MORE,
        Verb.SNOOZE: page.snoozable and not page.snoozed_until,
        Verb.DISMISS: kind in _MAY_BE_LEFT
        and not (page.cause.request and page.cause.mid_turn)
        and not page.task_offers,
    }
    for verb in filter(offered.get, offered):
        seconds = USUAL_DURATION if verb is Verb.SNOOZE else None
        yield say("pages.button", name=verb), replace(bound, verb=verb, seconds=seconds)

"""Lays a page out as a card, and decides what it says. `pages.j2` has the words."""

from dataclasses import replace
from datetime import tzinfo
from enum import StrEnum, auto

from ...adapters.messages import Button, Card, Section
from ...supervisor.coverage.sweeping import claims_everything
from ...supervisor.model.enums import Action, Failure, Sight, Source
from ...supervisor.model.pages import Page, PageKind, Resolution, Variant
from ...supervisor.model.requests import (
    APPROVALS,
    Request,
    RequestKind,
)
from ...supervisor.model.watch import Watch
from ...supervisor.model.work import EndReason
from ...templates.words import say
from .buttons import NEED_A_WRITE, KeyFor, aids, choices
from .quoting import LAYOUTS, Viewer, may_quote, plan_parts, quote, readable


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


_PROVIDER_FAILURES = (Failure.USAGE_LIMIT, Failure.RATE_LIMIT, Failure.SERVER)


def named(watch: Watch, excerpts: bool) -> Watch:
    """The watch as a template should name it: one with no title goes by its task, if that shows."""
    by_task = excerpts and watch.recent.task and not watch.title
    return replace(watch, title=watch.recent.task) if by_task else watch


def page_card(
    watch: Watch, page: Page, viewer: Viewer, key_for: KeyFor | None, zone: tzinfo | None = None
) -> Card:
    """Return the page's card, which has buttons only if `key_for` is given."""
    watch_as_named = named(watch, viewer.excerpts)
    topic = say(f"pages.{page.cause.kind}", watch=watch_as_named, cause=page.cause)
    title = f"{say('pages.name', watch=watch_as_named)} {topic}"
    head = (Section(title, "title"), *quote(page, viewer))
    if page.outcome:
        return Card((*head, Section(closing(watch, page))), closed=True, topic=topic)
    texts = filter(None, (_explanation(watch, page, viewer), _notes(watch, page, viewer, zone)))
    card = Card((*head, *map(Section, texts)), topic=topic)
    if key_for is None:
        return card
    rows = (list(choices(watch, page, viewer)), list(aids(watch, page, viewer)))
    buttons = (tuple(Button(name, key_for(command)) for name, command in row) for row in rows)
    return replace(card, buttons=tuple(filter(None, buttons)))


def closing(watch: Watch, page: Page) -> str:
    text = say("pages.closed", outcome=page.outcome)
    promoted = page.outcome and page.outcome.what == Resolution.PROMOTED and watch.task
    return f"{text}: {say('queue.result', task=watch.task)}" if promoted else text


def _explanation(watch: Watch, page: Page, viewer: Viewer) -> str:
    cause, verification = page.cause, page.cause.verification
    aborted = cause.variant is Variant.AGENT_ABORT
    if (about := "pages.about_abort" if aborted else LAYOUTS[cause.kind].about) is None:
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
    if not may_quote(page, viewer):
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
        only_keyboard=cause.kind in NEED_A_WRITE and not (page.offers or page.task_offers),
    )


def part_cards(watch: Watch, page: Page, viewer: Viewer) -> list[Card]:
    """The earlier parts of a long plan, which are posted ahead of its page."""
    texts = plan_parts(page, viewer)
    cards: list[Card] = []
    for number, text in enumerate(texts[:-1], 1):
        title = say("pages.part", watch=named(watch, True), number=number, total=len(texts))
        cards.append(Card((Section(title, "title"), Section(text.strip("\n"), "quote"))))
    return cards

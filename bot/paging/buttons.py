"""The buttons of a page, each with the command that it stands for."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from ...adapters.messages import weight
from ...supervisor.model.commands import Command
from ...supervisor.model.enums import Action, Reason
from ...supervisor.model.pages import Page, PageKind
from ...supervisor.model.requests import (
    APPROVALS,
    APPROVE,
    ASK_AGAIN,
    DENY,
    SAY_WHY,
    Request,
)
from ...supervisor.model.verbs import USUAL_DURATION, Verb
from ...supervisor.model.watch import Watch
from ...supervisor.model.work import EndReason
from ...templates import untrusted
from ...templates.words import say
from .quoting import (
    MOST_OPTIONS,
    Viewer,
    asked,
    may_quote,
    readable,
)

KeyFor = Callable[[Command], str]  # stores a button's command, and returns the button's key
NEED_A_WRITE = (PageKind.FAILED, PageKind.STALLED, PageKind.LOOP)
_MAY_BE_LEFT = (*NEED_A_WRITE, PageKind.ENDED, PageKind.REJECTED, PageKind.QUESTION)
_NO_MORE = (PageKind.LOST, PageKind.TASK)
_WORTH_A_CHECK = (
    EndReason.LOW_CONFIDENCE,
    EndReason.COULD_NOT_VERIFY,
    EndReason.PLAIN_ANSWER,
    EndReason.NO_CHANGE,
    EndReason.NO_WORK,
)


@cache
def label_of(name: str) -> str:
    return say("pages.button", name=name)


def has_diff(page: Page, viewer: Viewer) -> bool:
    found = page.cause.verification
    return bool(found and found.files and may_quote(page, viewer))


def _options(page: Page, request: Request, viewer: Viewer) -> list[tuple[str, str]]:
    """Each button's label and option. No button says yes to cut text, or carries a secret."""
    if weight(untrusted.safe(asked(page))) > viewer.room:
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
        return label_of(name), replace(bound, **changes)

    cause, request = page.cause, page.cause.request
    if request and Action.ANSWER in page.offers:
        if request.kind in APPROVALS and readable(page, viewer):
            if not request.dangers:
                yield choice(APPROVE, text=APPROVE)
            elif page.asked_again:
                yield choice("confirm", text=APPROVE)
            else:
                yield choice(APPROVE, text=ASK_AGAIN)
        if request.questions and may_quote(page, viewer) and not request.secret:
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
        yield label_of(verb), replace(bound, verb=verb, seconds=seconds)

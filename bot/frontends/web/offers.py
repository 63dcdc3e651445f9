"""What can be pressed on a page or on a task, and the one field that may go with it."""

from collections.abc import Iterator
from dataclasses import replace

from ....supervisor.model.commands import Command
from ....supervisor.model.enums import Action, Reason
from ....supervisor.model.pages import Page
from ....supervisor.model.requests import DENY
from ....supervisor.model.task import TaskPhase, TaskState
from ....supervisor.model.verbs import Verb
from ....supervisor.model.watch import Watch
from ....supervisor.queue.tasks import task_of
from ....templates.words import say
from ...engine.views import Json
from ...paging.buttons import aids, choices, has_diff
from ...paging.quoting import Viewer
from .actions import limit, offer

Choices = list[tuple[str, Command]]


def of_page(watch: Watch, page: Page, viewer: Viewer, notes: bool) -> Json:
    deciding = list(choices(watch, page, viewer))
    helping = [
        (name, replace(command, revision=page.revision))
        for name, command in aids(watch, page, viewer)
        if command.verb.spec.button
    ]
    return {
        "choices": _buttons(deciding),
        "aids": _buttons(helping),
        "form": next(_page_forms(watch, page, viewer, deciding, notes), None),
        "diff": has_diff(page, viewer),
    }


def of_task(watch: Watch, page: Page | None) -> Json:
    """`page` is the one that offers the task's verbs. A task can be decided without one too."""
    bound = Command(Verb.PROMOTE, watch.handle, Reason.USER_REQUEST, turn=watch.turn_id)
    bound = replace(bound, page=page.id, revision=page.revision) if page else bound
    choices = [
        (say("queue.button", verb=verb, task=watch.task), replace(bound, verb=verb))
        for verb in (page.task_offers if page else _task_verbs(watch))
    ]
    return {"choices": _buttons(choices), "aids": [], "form": _reopening(watch, choices)}


def follow_up(watch: Watch) -> Json:
    command = Command(Verb.INSTRUCT, watch.handle, Reason.USER_REQUEST, turn=watch.turn_id)
    return _form("instruct", say("board.send"), command, required=True)


def _task_verbs(watch: Watch) -> list[Verb]:
    phase, state = task_of(watch).phase, watch.task_state
    if task_of(watch).closed or phase is TaskPhase.PROMOTING:
        return []
    if watch.remote and not watch.remote.writes:
        return []
    stopped = phase is TaskPhase.STARTED and state is not TaskState.RUNNING and not watch.running
    fits = {Verb.PROMOTE: state is TaskState.VERIFIED, Verb.REOPEN: stopped, Verb.QUEUE_DROP: True}
    return [verb for verb in fits if fits[verb]]


def _buttons(choices: Choices) -> list[Json]:
    return [{"label": name, "press": offer(command)} for name, command in choices]


def _form(
    name: str, label: str, command: Command, required: bool, replaces: Command | None = None
) -> Json:
    """A form that `replaces` a button stands in its place, so that no note is left behind."""
    return {
        "label": label,
        "title": say("board.field", name=name, handle=command.thread),
        "hint": say("board.hint", name=name, required=required),
        "press": offer(command) | {"denies": name == DENY},
        "required": required,
        "limit": limit(command.verb),
        "replaces": replaces and offer(replaces)["key"],
    }


def _page_forms(
    watch: Watch, page: Page, viewer: Viewer, choices: Choices, notes: bool
) -> Iterator[Json | None]:
    request = page.cause.request
    asks = request and request.takes_words and Action.ANSWER in page.offers
    if asks and viewer.excerpts and not page.cause.withheld:
        answer = Command(
            Verb.ANSWER, watch.handle, Reason.USER_REQUEST, page=page.id, revision=page.revision
        )
        yield _form("answer", say("pages.button", name=Verb.ANSWER), answer, required=True)
    for name, command in choices:
        if command.text == DENY and request and request.takes_reason:
            yield _form(DENY, name, replace(command, text=""), required=False, replaces=command)
        elif command.verb is Verb.REJECT and notes:
            yield _form("reject", name, command, required=False, replaces=command)
    yield follow_up(watch) if Action.INSTRUCT in page.offers else _reopening(watch, choices)


def _reopening(watch: Watch, choices: Choices) -> Json | None:
    for name, command in choices:
        if command.verb is Verb.REOPEN:
            stuck = task_of(watch).stuck
            # Only the turn binds it: a note for a page that quiet hours hold back is refused.
            by_turn = replace(command, page=None, revision=None)
            return _form("reopen", name, by_turn, required=not stuck, replaces=command)
    return None

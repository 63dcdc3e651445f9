"""Finds the threads that a person means by a project's name, a title, or `all`."""

from collections.abc import Callable
from posixpath import basename

from ...supervisor.model.commands import Command
from ...supervisor.model.enums import Action, ErrorCode, Refusal
from ...supervisor.model.verbs import ALL, Verb
from ...supervisor.model.watch import Watch
from ...supervisor.model.work import EndReason
from .context import Bot
from .writes import open_items


def _looks_risky(watch: Watch) -> bool:
    return any(page.cause.detail == EndReason.DANGER for page in watch.open_pages)


def _may_go_on(watch: Watch) -> bool:
    """Like the button, a `continue` that names no handle says yes to nothing that looks risky."""
    offered = any(Action.CONTINUE in page.offers for page in watch.open_pages)
    return offered and not _looks_risky(watch)


# The verbs that take several threads, and which threads of a group each one is for.
_APPLIES: dict[Verb, Callable[[Watch], object]] = {
    Verb.STATUS: lambda watch: True,
    Verb.ABORT: lambda watch: watch.running or watch.goal_active or watch.deciding,
    Verb.CONTINUE: _may_go_on,
    Verb.DISMISS: lambda watch: watch.open_pages,
    Verb.PROMOTE: lambda watch: any(
        Verb.PROMOTE in page.task_offers for page in watch.pages.values()
    ),
    Verb.SNOOZE: lambda watch: any(page.snoozable for page in watch.open_pages),
}


def targets(bot: Bot, command: Command) -> list[str]:
    """Returns each thread's handle, or the name as given if it is not one of a group."""
    names = [command.thread, *command.more_threads] if command.thread else []
    found = list(dict.fromkeys(each for name in names for each in _named(bot, command.verb, name)))
    if command.verb is Verb.PROMOTE:  # oldest first, since a task may build on an earlier one
        found.sort(key=lambda name: (len(name), name.lower()))
    return found


def _named(bot: Bot, verb: Verb, name: str) -> list[str]:
    if watch := bot.lookup(name):
        return [watch.handle]
    word, applies = name.casefold(), _APPLIES.get(verb)
    everything = word == ALL and applies is not None
    group = [
        watch
        for watch in bot.watches(lambda ended: ended.watched)
        if watch.watched
        and watch.has_thread
        and (everything or word in map(str.casefold, _names(watch)))
    ]
    if verb in (Verb.WATCH, Verb.QUEUE_DROP) or not (group or everything):
        return [name]
    by_itself = len(group) == 1 and not everything
    if by_itself and (verb is not Verb.CONTINUE or not _looks_risky(group[0])):
        return [group[0].handle]
    if applies:
        if found := [watch.handle for watch in group if applies(watch)]:
            return found
        raise Refusal(ErrorCode.WRONG_STATE, "none_applies", verb=verb)
    waiting = [watch for watch in group if verb.decides_a_page and open_items(watch, verb)]
    if len(waiting) == 1:
        return [waiting[0].handle]
    handles = [watch.handle for watch in waiting or group]
    raise Refusal(ErrorCode.INVALID_LAUNCH_ID, "several_named", given=name[:80], handles=handles)


def _names(watch: Watch) -> tuple[str, str]:
    return watch.task.project if watch.task else basename(watch.cwd.rstrip("/")), watch.title or ""

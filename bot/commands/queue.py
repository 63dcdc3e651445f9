"""`queue`, and what a person does with one task: `promote`, `reopen` and `queue drop`."""

import asyncio

from ...adapters.messages import Button, Card, Section
from ...adapters.waiting import at_most
from ...supervisor.model.commands import Command
from ...supervisor.model.enums import ErrorCode, Refusal
from ...supervisor.model.task import Obstructed, TaskState
from ...supervisor.model.verbs import Verb
from ...supervisor.model.watch import Watch
from ...supervisor.queue import tasks
from ...templates.untrusted import safe
from ...templates.words import say
from ..engine import views
from ..paging.cards import named
from .context import Bot, Origin, Reply, handler, on_its_machine, perform
from .status import fitting

CLOSED_SHOWN = 86400
MOST_BUTTONS = 10
TIDY_WAIT = 5


def _view(bot: Bot, watch: Watch) -> views.Json:
    return views.task(watch, bot.engine.tasks.get(tasks.task_of(watch).after or ""))


@handler(Verb.QUEUE)
async def queue(bot: Bot, command: Command, origin: Origin) -> Reply:
    watches = [watch for watch in bot.watches(lambda ended: ended.task) if watch.task]
    now = bot.engine.clock.now()
    await bot.look_at_verdicts(watches)
    listed, lines, excerpts = [], {}, origin.viewer.excerpts
    for watch in watches:
        task, view = tasks.task_of(watch), _view(bot, watch)
        line = origin.say("queue.line", watch=named(watch, excerpts), after=view["after"])
        problem = task.problem and origin.say("queue.problem", watch=watch, excerpts=excerpts)
        listed.append(view | {"text": safe(task.text) if excerpts else None, "message": problem})
        if (task.closed_at or now) > now - CLOSED_SHOWN:
            lines[watch.handle] = "\n  ".join(filter(None, (line, *(problem or "").splitlines())))
    shown = [watch for watch in watches if watch.handle in lines]
    shown.sort(key=lambda watch: list(TaskState).index(watch.task_state))
    text = "\n".join(fitting([lines[watch.handle] for watch in shown], origin))
    ready = [w for w in shown if any(Verb.PROMOTE in p.task_offers for p in w.pages.values())]
    buttons = tuple(_promote_button(bot, watch) for watch in ready[:MOST_BUTTONS] if origin.chat)
    card = Card((Section(text or origin.say("queue.empty")),), (buttons,) if buttons else ())
    return Reply({"ok": True, "tasks": listed}, card)


def _promote_button(bot: Bot, watch: Watch) -> Button:
    key = bot.pager.key_for(Command(Verb.PROMOTE, watch.handle, turn=watch.turn_id))
    return Button(f"{say('pages.button', name=Verb.PROMOTE)} {tasks.task_of(watch).id}", key)


@handler(Verb.PROMOTE, Verb.REOPEN, Verb.QUEUE_DROP)
async def decide(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    tasks.task_of(watch)
    try:
        await perform(bot, watch, command, origin)
    except Refusal as refusal:
        if not (refusal.why == "no_note" and origin.chat and command.page):
            raise
        ask = Card((Section(say("queue.ask_for_note", watch=watch)),))
        return Reply({"ok": False}, ask, 2, watch.handle, command.page)
    name = {Verb.PROMOTE: "promoting", Verb.REOPEN: "reopened"}.get(command.verb, "dropped")
    card = Card((Section(origin.say(f"queue.{name}", watch=watch)),))
    view = _view(bot, watch)
    data = {"ok": True, "task": view["id"], "state": view["state"], "handle": view["handle"]}
    return Reply(data, card, handle=watch.handle)


@on_its_machine(Verb.PROMOTE)
async def _promote(bot: Bot, watch: Watch, command: Command, origin: Origin) -> None:
    assert bot.task_jobs
    with bot.engine.step(watch) as step:
        task = tasks.may_promote(step, command, origin.caller)
    try:
        await bot.task_jobs.promoter.check(watch)
    except Obstructed as error:
        facts = {"task": task.id, "obstacle": error.obstacle, "base": task.base}
        shown = origin.viewer.excerpts and not bot.node
        raise Refusal(
            ErrorCode.WRONG_STATE, "obstructed", **facts, detail=safe(error.detail) * shown
        ) from None
    with bot.engine.step(watch) as step:
        tasks.promote(step, command, origin.caller)
        origin.consume()


@on_its_machine(Verb.REOPEN)
async def _reopen(bot: Bot, watch: Watch, command: Command, origin: Origin) -> None:
    with bot.engine.step(watch) as step:
        tasks.reopen(step, command, origin.caller)
        origin.consume()


@on_its_machine(Verb.QUEUE_DROP)
async def _drop(bot: Bot, watch: Watch, command: Command, origin: Origin) -> None:
    with bot.engine.step(watch) as step:
        tasks.drop(step, command, origin.caller)
        origin.consume()
    async with at_most(TIDY_WAIT):  # so that a script finds the work on its branch
        while origin.waits and watch.watched and (watch.pending or not watch.running):
            await asyncio.sleep(0.05)

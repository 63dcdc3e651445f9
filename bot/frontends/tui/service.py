"""The daemon's answers to a TUI, which gets the same cards and presses as the web board."""

import asyncio
from dataclasses import asdict, replace
from datetime import datetime

from pydantic import BaseModel, ConfigDict

from ....adapters.waiting import at_most
from ....supervisor.model.enums import ErrorCode, Refusal, Sight, State
from ....supervisor.model.task import TaskState
from ....supervisor.model.verbs import Verb
from ....supervisor.model.watch import Watch
from ....supervisor.paging.summary import summarise
from ....supervisor.queue.tasks import task_of
from ....supervisor.watching.ended import Ended
from ....templates.untrusted import label, safe
from ....templates.words import say
from ...commands import dispatch, grammar, status
from ...commands.context import Bot, Origin, Reply
from ...commands.queue import CLOSED_SHOWN
from ...engine.engine import Engine
from ...engine.views import Json
from ...paging.cards import named
from ...paging.quoting import LOCAL_VIEWER
from ..web import actions, diffs, tasks
from ..web.parts import Parts
from ..web.views import About, Wish, thread

CHANNEL = "tui"
VIEWER = replace(LOCAL_VIEWER, prefix=":")

HEARTBEAT = 5  # it also brings what no step announces, such as a chat's trouble
GATHER = 0.15
AT_ONCE = 100  # rows between two chances for the rest of the daemon


class Typed(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    line: str
    key: str
    shown: dict[str, str | None] = {}  # the turn that was shown, by handle
    renew: bool = False


async def answer(bot: Bot, arguments: list[str]) -> Reply:
    origin = bot.local_origin(CHANNEL, VIEWER)
    match arguments:
        case ["follow", cursor]:
            return Reply(await _changed_rows(bot, cursor))
        case ["thread", handle]:
            return Reply(await _thread(bot, handle))
        case ["diff", about]:
            return Reply(await diffs.diff(bot, About.model_validate_json(about), origin))
        case ["press", press]:
            pressed = actions.Press.model_validate_json(press)
            return Reply(await actions.carry_out(bot, pressed, origin))
        case ["type", typed]:
            reply = await _type(bot, Typed.model_validate_json(typed), origin)
            sections = [asdict(s) for s in reply.card.sections] if reply.card else []
            return Reply(actions.outcome(reply) | {"sections": sections})
    raise Refusal(ErrorCode.INVALID_ARGUMENT, "usage", verb=Verb.HELP, given="tui")


async def _thread(bot: Bot, handle: str) -> Json:
    view = await thread(bot, Parts(bot.engine, replace(VIEWER, scrolls=True)), Wish(view=handle))
    if "missing" in view:
        return {
            "pages": [],
            "facts": "",
            "why": [],
            "log": [],
            "notes": False,
            "verification": None,
        }
    watch, zone = bot.engine.watches[handle], bot.engine.policy.timezone
    cards = [view[f"page:{page.id}"] | {"revision": page.revision} for page in watch.open_pages]
    cards.sort(key=lambda card: (not card["choices"], card["since"]))
    if (task := view[handle]["task"]) and task["choices"] and not task["paged"]:
        cards.append(_task_card(watch, task))

    def dated(entry: Json) -> Json:
        return entry | {"at": f"{datetime.fromisoformat(entry['at']).astimezone(zone):%a %H:%M:%S}"}

    return {
        "pages": cards,
        "facts": status.detail(bot, watch, VIEWER),
        "why": list(map(dated, view["why"]["entries"])),
        "log": list(map(dated, view["log"]["entries"])),
        "notes": any(write["note"] for write in view["thread"]["writes"]),
        "verification": view.get("verification"),
    }


def _task_card(watch: Watch, task: Json) -> Json:
    """Gives buttons to a task that has no page with them."""
    text = safe(task_of(watch).text or watch.recent.task)
    sections = [{"style": "quote", "text": text}] if text else []
    sections += [{"style": "plain", "text": fact} for fact in task["facts"]]
    return task | {
        "id": f"{task['id']} {task['state']} {watch.turn_id}",
        "revision": 0,
        "headline": task["standing"] or task["state"],
        "sections": sections,
        "diff": False,  # `d` shows it, with no page to name
    }


async def _type(bot: Bot, typed: Typed, origin: Origin) -> Reply:
    try:
        command = grammar.parse(grammar.split(typed.line))
        watch = bot.lookup(command.thread) if command.thread else None
        if command.verb.decides_a_page:  # only a press says what was read
            raise Refusal(ErrorCode.NOT_WARRANTED, "only_pressed", verb=command.verb)
    except Refusal as refusal:
        return dispatch.refusal_reply(refusal, origin)
    if watch and watch.handle in typed.shown:
        # If no turn was shown, one that has begun since must not match.
        command = replace(command, turn=typed.shown[watch.handle] or (watch.turn_id and ""))
    command = replace(command, key=command.key or typed.key, renew=typed.renew)
    return await dispatch.execute(bot, command, origin)


async def _changed_rows(bot: Bot, cursor: str) -> Json:
    """The long poll. A cursor from another run of the daemon gets every row, at once."""
    engine, changes = bot.engine, bot.changes

    async def pause(seconds: float) -> None:
        await asyncio.sleep(0 if changes.closed else seconds)
        if changes.closed:
            raise Refusal(ErrorCode.STATE_UNAVAILABLE, "not_running")

    if (seen := changes.since(cursor)) == []:
        async with at_most(HEARTBEAT):
            await changes.wait()
    await pause(0 if seen is None else GATHER)
    seen, cursor, rows = changes.since(cursor), changes.cursor, {}
    if seen is None:
        handles = [each.handle for each in engine.watches.at_hand() if _listed(engine, each)]
    else:
        handles = seen
    for number, handle in enumerate(handles, 1):
        watch = engine.watches.get(handle)
        rows[handle] = _row(engine, watch) if watch and _listed(engine, watch) else None
        if number % AT_ONCE == 0:
            await pause(0)
    return {
        "cursor": cursor,
        "whole": seen is None,
        "rows": rows,
        "now": engine.clock.now(),
        "conditions": status.conditions(bot, VIEWER.prefix),
    }


def _listed(engine: Engine, watch: Watch | Ended) -> bool:
    closed_at = watch.task and watch.task.closed_at
    return watch.watched or bool(closed_at and closed_at > engine.clock.now() - CLOSED_SHOWN)


def _row(engine: Engine, watch: Watch) -> Json:
    waiting = [page for _, page in summarise([watch], 0, 0).waiting]
    page = next(iter(waiting or watch.open_pages), None)
    task, rank = watch.task, list(State).index(watch.state)
    if task:
        note = tasks.standing(engine, watch) or say("verdicts.outcome", watch=watch)
        rank = list(TaskState).index(watch.task_state)  # the open ones stand above all threads
        rank += len(State) if task.closed else -len(TaskState)
    elif page and watch.in_sight:
        note = say("replies.note", watch=watch, page=page)
    else:
        note = say("board.outcome", watch=watch)
    project = task.project if task else watch.cwd.rstrip("/").rpartition("/")[2] or "/"
    return {
        "handle": watch.handle,
        "id": watch.thread_id,
        "project": label(f"{watch.node}:{project}" if watch.node else project, 60),
        "title": label(named(watch, VIEWER.excerpts).title or "", 200),
        "host": label(watch.host, 80),
        "task": task.id if task else "",
        "state": watch.task_state if task else watch.state,
        "note": note,
        "turn": watch.turn_id,
        "waits": waiting[0].cause.since if waiting else None,
        "rank": rank + len(State) * (watch.sight is Sight.FOREIGN),
    }

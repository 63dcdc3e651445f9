"""What the daemon answers a TUI. Its cards and presses are the board's."""

import asyncio
from dataclasses import asdict, replace
from datetime import datetime

from pydantic import BaseModel, ConfigDict

from ....adapters.waiting import at_most
from ....supervisor.model.enums import ErrorCode, Refusal, Sight, State
from ....supervisor.model.verbs import Verb
from ....supervisor.model.watch import Watch
from ....supervisor.paging.summary import summarise
from ....templates.untrusted import label
from ....templates.words import say
from ...commands import dispatch, grammar, status
from ...commands.context import Bot, Reply
from ...engine.views import Json
from ...paging.cards import LOCAL_VIEWER
from ..web import actions
from ..web.parts import Parts
from ..web.views import Wish, thread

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


class Service:
    def __init__(self, bot: Bot) -> None:
        self._bot, self.poll = bot, Poll(bot, VIEWER.prefix)

    async def answer(self, arguments: list[str]) -> Reply:
        match arguments:
            case ["follow", cursor]:
                return Reply(await self.poll.since(cursor))
            case ["thread", handle]:
                return Reply(await self._thread(handle))
            case ["press", press]:
                pressed = actions.Press.model_validate_json(press)
                return Reply(await actions.carry_out(self._bot, VIEWER, pressed, CHANNEL))
            case ["type", typed]:
                reply = await self._type(Typed.model_validate_json(typed))
                sections = [asdict(s) for s in reply.card.sections] if reply.card else []
                return Reply(actions.outcome(reply) | {"sections": sections})
        raise Refusal(ErrorCode.INVALID_ARGUMENT, "usage", verb=Verb.HELP, given="tui")

    async def _thread(self, handle: str) -> Json:
        bot = self._bot
        view = await thread(
            bot, Parts(bot.engine, replace(VIEWER, scrolls=True)), Wish(view=handle)
        )
        if "missing" in view:
            return {
                "pages": [],
                "facts": "",
                "why": [],
                "log": [],
                "notes": False,
                "verification": None,
            }
        watch = bot.engine.watches[handle]
        pages = {page.id: page for page in watch.pages.values()}
        cards: list[Json] = [
            view[f"page:{id}"] | {"revision": pages[id].revision} for id in view["thread"]["pages"]
        ]
        return {
            "pages": sorted(cards, key=lambda card: (not card["choices"], card["since"])),
            "facts": status.detail(bot, watch),
            "why": self._dated(view["why"]["entries"]),
            "log": self._dated(view["log"]["entries"]),
            "notes": any(write["note"] for write in view["thread"]["writes"]),
            "verification": view.get("verification"),
        }

    def _dated(self, entries: list[Json]) -> list[Json]:
        zone = self._bot.engine.policy.timezone
        return [
            entry | {"at": f"{datetime.fromisoformat(entry['at']).astimezone(zone):%a %H:%M:%S}"}
            for entry in entries
        ]

    async def _type(self, typed: Typed) -> Reply:
        bot, origin = self._bot, actions.origin_of(self._bot, VIEWER, CHANNEL)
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


class Poll:
    """The long poll: the rows that have changed since a TUI's cursor."""

    def __init__(self, bot: Bot, prefix: str) -> None:
        self._bot, self._prefix, self._closed = bot, prefix, False

    def close(self) -> None:
        self._closed = True
        self._bot.changes.wake()

    async def since(self, cursor: str) -> Json:
        """Waits for a change. A cursor of another run gets every row, at once."""
        engine, changes = self._bot.engine, self._bot.changes
        if (seen := changes.since(cursor)) == []:
            async with at_most(HEARTBEAT):
                await changes.wait()
        await self._pause(0 if seen is None else GATHER)
        seen, cursor, rows = changes.since(cursor), changes.cursor, {}
        if seen is None:
            handles = [handle for handle, watch in engine.watches.items() if watch.watched]
        else:
            handles = seen
        for number, handle in enumerate(handles, 1):
            watch = engine.watches.get(handle)
            rows[handle] = _row(watch) if watch and watch.watched else None
            if number % AT_ONCE == 0:
                await self._pause(0)
        return {
            "cursor": cursor,
            "whole": seen is None,
            "rows": rows,
            "now": engine.clock.now(),
            "conditions": status.conditions(self._bot, self._prefix),
        }

    async def _pause(self, seconds: float) -> None:
        await asyncio.sleep(0 if self._closed else seconds)
        if self._closed:
            raise Refusal(ErrorCode.STATE_UNAVAILABLE, "not_running")


def _row(watch: Watch) -> Json:
    waiting = [page for _, page in summarise([watch], 0, 0).waiting]
    page = next(iter(waiting or [p for p in watch.pages.values() if not p.outcome]), None)
    if page and watch.in_sight:
        note = say("replies.note", watch=watch, page=page)
    else:
        note = say("board.outcome", watch=watch)
    project = watch.cwd.rstrip("/").rpartition("/")[2] or "/"
    return {
        "handle": watch.handle,
        "id": watch.thread_id,
        "project": label(f"{watch.node}:{project}" if watch.node else project, 60),
        "title": label(watch.title or "", 200),
        "host": label(watch.host, 80),
        "state": watch.state,
        "note": note,
        "turn": watch.turn_id,
        "waits": waiting[0].cause.since if waiting else None,
        "rank": list(State).index(watch.state) + len(State) * (watch.sight is Sight.FOREIGN),
    }

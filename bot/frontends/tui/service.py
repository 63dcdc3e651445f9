"""What the daemon answers a TUI. Cards and presses are the board's, and take the same path."""

from dataclasses import asdict, replace
from datetime import datetime

from pydantic import BaseModel, ConfigDict

from ....supervisor.model.commands import Verb
from ....supervisor.model.enums import ErrorCode, Refusal
from ...commands import dispatch, grammar, status
from ...commands.context import Bot, Reply
from ...engine.views import Json
from ...paging.cards import LOCAL_VIEWER
from ..web import actions
from ..web.morning import Wish
from ..web.parts import Parts
from ..web.thread import thread
from .changes import Poll
from .verbs import OF_A_PAGE

CHANNEL = "tui"
READER = replace(LOCAL_VIEWER, prefix=":")


class Typed(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    line: str
    key: str
    shown: dict[str, str | None] = {}  # the turn that was shown, by handle
    renew: bool = False


class Service:
    def __init__(self, bot: Bot) -> None:
        self._bot, self.changes = bot, Poll(bot, READER.prefix)

    async def answer(self, arguments: list[str]) -> Reply:
        match arguments:
            case ["follow", cursor]:
                return Reply(await self.changes.since(cursor))
            case ["thread", handle]:
                return Reply(await self._thread(handle))
            case ["press", press]:
                pressed = actions.Press.model_validate_json(press)
                return Reply(await actions.carry_out(self._bot, READER, pressed, CHANNEL))
            case ["type", typed]:
                reply = await self._type(Typed.model_validate_json(typed))
                sections = [asdict(s) for s in reply.card.sections] if reply.card else []
                return Reply(actions.outcome(reply) | {"sections": sections})
        raise Refusal(ErrorCode.INVALID_ARGUMENT, "usage", verb=Verb.HELP, given="tui")

    async def _thread(self, handle: str) -> Json:
        bot = self._bot
        view = await thread(
            bot, Parts(bot.engine, replace(READER, scrolls=True)), Wish(view=handle)
        )
        if "missing" in view:
            return {"pages": [], "facts": "", "why": [], "log": [], "notes": False, "receipt": None}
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
            "receipt": view.get("receipt"),
        }

    def _dated(self, entries: list[Json]) -> list[Json]:
        zone = self._bot.engine.policy.timezone
        return [
            entry | {"at": f"{datetime.fromisoformat(entry['at']).astimezone(zone):%a %H:%M:%S}"}
            for entry in entries
        ]

    async def _type(self, typed: Typed) -> Reply:
        bot, origin = self._bot, actions.origin_of(self._bot, READER, CHANNEL)
        try:
            command = grammar.parse(grammar.split(typed.line))
            watch = bot.lookup(command.thread) if command.thread else None
            if command.verb in OF_A_PAGE:  # only a press says what was read
                raise Refusal(ErrorCode.NOT_WARRANTED, "only_pressed", verb=command.verb)
        except Refusal as refusal:
            return dispatch.refusal_reply(refusal, origin)
        if watch and watch.handle in typed.shown:
            # If no turn was shown, one that has begun since must not match.
            command = replace(command, turn=typed.shown[watch.handle] or (watch.turn_id and ""))
        command = replace(command, key=command.key or typed.key, renew=typed.renew)
        return await dispatch.execute(bot, command, origin)

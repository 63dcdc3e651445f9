"""A press on the board becomes a `Command`, bound to what was shown, and takes the one path."""

import hashlib
from dataclasses import asdict, replace
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ....adapters.chats.terminal import local_user
from ....supervisor.model.commands import Caller, Command
from ....supervisor.model.enums import Reason
from ....supervisor.model.verbs import Subject, Type, Verb
from ...commands import dispatch, grammar
from ...commands.context import Bot, Origin, Reply
from ...engine.views import Json
from ...paging.cards import Viewer

CHANNEL = "web"

Name = Annotated[str, Field(min_length=1, max_length=512)]


class Press(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    verb: Verb
    thread: Name
    key: Annotated[str, Field(pattern=grammar.KEY_PATTERN)]
    reason: Reason | None = None
    text: Annotated[str, Field(max_length=grammar.LONGEST_ANSWER)] = ""
    page: Name | None = None
    revision: int | None = None
    turn: Name | None = None
    renew: bool = False

    @model_validator(mode="after")
    def _bound(self) -> Self:
        """Nothing is left for the bot to guess, as it would for a typed command."""
        verb, paged = self.verb, self.page is not None and self.revision is not None
        if verb.spec.button is None:
            raise ValueError(f"the board has no {verb}")
        if verb.spec.button is Subject.PAGE and not paged:
            raise ValueError(f"{verb} needs the page and revision that were shown")
        if verb.spec.button is Subject.TURN and not (self.turn or paged):
            raise ValueError(f"{verb} needs the turn that was shown")
        if verb.action and self.reason is None:
            raise ValueError(f"{verb} needs a reason")
        if verb.takes(Type.ANSWER) and not self.text.strip():
            raise ValueError("an answer needs text")
        if verb.takes(Type.NOTE) and len(self.text) > grammar.LONGEST_NOTE:
            raise ValueError(f"a note has at most {grammar.LONGEST_NOTE} characters")
        return self


def offer(command: Command) -> Json:
    """What the page sends back to press it. The key is the same in every browser."""
    key = f"{CHANNEL}-{hashlib.sha256(ascii(command).encode()).hexdigest()[:16]}"
    fields = asdict(replace(command, key=key))
    return {name: fields[name] for name in Press.model_fields}


def origin_of(bot: Bot, viewer: Viewer, channel: str = CHANNEL) -> Origin:
    user = local_user()  # whoever could write in the state folder
    return Origin(Caller(channel, user, user), bot.engine.clock.now(), shown_to=viewer)


async def carry_out(bot: Bot, viewer: Viewer, press: Press, channel: str = CHANNEL) -> Json:
    seconds = grammar.DEFAULT_MUTE if press.verb.takes(Type.DURATION) else None
    command = Command(**press.model_dump(), seconds=seconds)
    return outcome(await dispatch.execute(bot, command, origin_of(bot, viewer, channel)))


def outcome(reply: Reply) -> Json:
    if error := reply.data.get("error"):
        return reply.data | {
            "message": error["message"],
            "renewable": dispatch.renewable(error["details"]),
        }
    return reply.data | {"message": reply.card.text if reply.card else ""}

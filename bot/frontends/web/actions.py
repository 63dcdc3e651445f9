"""Turns a press on the board into a `Command` that is bound to what was shown."""

import hashlib
from dataclasses import asdict, replace
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ....supervisor.model.commands import Command
from ....supervisor.model.enums import Reason
from ....supervisor.model.verbs import USUAL_DURATION, Subject, Type, Verb
from ...commands import dispatch, grammar
from ...commands.context import Bot, Origin, Reply
from ...engine.views import Json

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
        """Requires all that the bot would have to guess for a typed command."""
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
    """Returns what a browser sends back to press it. The key is the same in every browser."""
    key = f"{CHANNEL}-{hashlib.sha256(ascii(command).encode()).hexdigest()[:16]}"
    fields = asdict(replace(command, key=key))
    return {name: fields[name] for name in Press.model_fields}


async def carry_out(bot: Bot, press: Press, origin: Origin) -> Json:
    seconds = USUAL_DURATION if press.verb.takes(Type.DURATION) else None
    command = Command(**press.model_dump(), seconds=seconds)
    return outcome(await dispatch.execute(bot, command, origin))


def outcome(reply: Reply) -> Json:
    if error := reply.data.get("error"):
        renewable = dispatch.renewable(error["details"])
        return reply.data | {"message": error["message"], "renewable": renewable}
    return reply.data | {"message": reply.card.text if reply.card else ""}

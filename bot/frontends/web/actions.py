"""Turns a press on the board into a `Command` that is bound to what was shown."""

import hashlib
from dataclasses import asdict, replace
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ....supervisor.model.commands import Command
from ....supervisor.model.enums import Reason
from ....supervisor.model.requests import DENY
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
    denies: bool = False  # so `text` is the reason, and may be empty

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
        if self.denies and verb is not Verb.ANSWER:
            raise ValueError(f"{verb} denies nothing")
        if verb.takes(Type.ANSWER) and not (self.text.strip() or self.denies):
            raise ValueError(f"{verb} needs text")
        if len(self.text) > limit(verb)["most"]:
            raise ValueError("a {what} has at most {most} characters".format(**limit(verb)))
        return self


def limit(verb: Verb) -> Json:
    """What the grammar calls the verb's text, and how long it may be."""
    if verb.takes(Type.NOTE):
        return {"what": "note", "most": grammar.LONGEST_NOTE}
    if verb.takes(Type.WHY):
        return {"what": "reason", "most": grammar.LONGEST_WHY}
    return {"what": "answer" if verb is Verb.ANSWER else "text", "most": grammar.LONGEST_ANSWER}


def offer(command: Command) -> Json:
    """Returns what a browser sends back to press it. The key is the same in every browser."""
    key = f"{CHANNEL}-{hashlib.sha256(ascii(command).encode()).hexdigest()[:16]}"
    fields = asdict(replace(command, key=key))
    return {name: fields[name] for name in Press.model_fields if name in fields}


async def carry_out(bot: Bot, press: Press, origin: Origin) -> Json:
    seconds = USUAL_DURATION if press.verb.takes(Type.DURATION) else None
    command = Command(**press.model_dump(exclude={"denies"}), seconds=seconds)
    if press.denies:
        command = replace(command, text=f"no, {press.text}" if press.text.strip() else DENY)
    watch = bot.engine.watches.get(press.thread)
    if press.verb in (Verb.REOPEN, Verb.QUEUE_DROP) and not press.turn and watch and watch.turn:
        command = replace(command, turn="")  # no turn was shown, so this one must not match
    return outcome(await dispatch.execute(bot, command, origin))


def outcome(reply: Reply) -> Json:
    if error := reply.data.get("error"):
        renewable = dispatch.renewable(error["details"])
        return reply.data | {"message": error["message"], "renewable": renewable}
    return reply.data | {"message": reply.card.text if reply.card else ""}

"""What the board says of a task, and the form that adds one."""

import asyncio
import re
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from ....supervisor.model.commands import Command
from ....supervisor.model.task import TaskState
from ....supervisor.model.verbs import Verb
from ....supervisor.model.watch import Watch
from ....supervisor.queue.tasks import task_of
from ....templates.untrusted import storable
from ....templates.words import say
from ...commands import checklist, dispatch, grammar
from ...commands.context import Bot, Origin, Reply
from ...engine.engine import Engine
from ...engine.views import Json
from ...paging.buttons import has_diff
from ...paging.quoting import Viewer
from . import offers
from .actions import Name, outcome

REMEMBERED = 100
_TITLE = re.compile(r"(?:#{1,6}\s.*\s+)+")


def standing(engine: Engine, watch: Watch) -> str:
    """Why it waits, what has stopped it, or what came of it."""
    earlier = engine.tasks.get(task_of(watch).after or "")
    return say("board.standing", watch=watch, after=earlier and task_of(earlier).id)


def row(engine: Engine, watch: Watch, viewer: Viewer) -> Json:
    task = task_of(watch)
    page = next((page for page in watch.open_pages if page.task_offers), None)
    checked = page and has_diff(page, viewer)
    has_files = watch.turn and watch.task_state is not TaskState.WAITING and not task.closed
    return {
        "id": task.id,
        "state": watch.task_state,
        "standing": standing(engine, watch),
        "facts": [line for line in say("board.task_facts", watch=watch).splitlines() if line],
        "diff": bool(checked or (viewer.excerpts and has_files)),
        "paged": page is not None,  # so its card has these buttons too
        "page": page.id if page and checked else None,
        **offers.of_task(watch, page),
    }


def projects(bot: Bot) -> list[str]:
    nodes = bot.gateway.pairing if bot.gateway else ()
    return [*bot.engine.policy.projects, *(f"{n.id}:{name}" for n in nodes for name in n.projects)]


class NewTask(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    key: Annotated[str, Field(pattern=grammar.KEY_PATTERN)]
    project: Name
    text: str
    passes: str = ""  # a test on each line
    after: str = ""
    proof: bool = True

    def command(self) -> Command:
        text = storable(self.text).strip()
        flags = [("passes", line) for line in storable(self.passes).splitlines() if line.strip()]
        flags += [("after", self.after.strip())] if self.after.strip() else []
        flags += [] if self.proof else [("no-proof", "true")]
        if (title := _TITLE.match(text)) and checklist.is_checklist(f"{text[title.end() :]}\n"):
            text, flags = "", [*flags, ("file", text)]
        return Command(Verb.QUEUE_ADD, project=self.project, text=text, flags=tuple(flags))


class Additions:
    """`queue add` takes no key, so a form that comes twice is given its first reply here."""

    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._replies: dict[NewTask, asyncio.Task[Reply]] = {}

    async def add(self, new: NewTask, origin: Origin) -> Json:
        if (reply := self._replies.get(new)) is None:
            reply = asyncio.create_task(dispatch.execute(self._bot, new.command(), origin))
            self._replies = dict([*self._replies.items(), (new, reply)][-REMEMBERED:])
        return outcome(await asyncio.shield(reply))

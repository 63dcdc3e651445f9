"""A thread's diff for the board and the TUI, in runs of lines that are highlighted alike."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from ....supervisor.model.commands import Command
from ....supervisor.model.verbs import Verb
from ...commands import dispatch
from ...commands.context import Bot, Origin
from ...engine.views import Json
from .actions import outcome
from .views import About, verification_of

_KINDS = {"+": "added", "-": "removed", "@": "hunk"}


async def diff(bot: Bot, about: About, origin: Origin) -> Json:
    """With a page, both the files and the verifier's output are those that the page is about."""
    reply = await dispatch.execute(bot, Command(Verb.DIFF, about.thread, page=about.page), origin)
    if reply.exit_code:
        return outcome(reply)
    watch, text = bot.engine.watches[about.thread], reply.data["diff"].removesuffix("\n")
    page = watch.page(about.page)
    found = page.cause.verification if page else watch.work.verification
    return {
        "ok": True,
        "notes": reply.data["notes"],
        "runs": [
            (kind, "\n".join(line for _, line in lines))
            for kind, lines in groupby(_lines(text), itemgetter(0))
        ],
        "verification": found and verification_of(watch, found, origin.viewer.excerpts),
    }


def _lines(text: str) -> Iterator[tuple[str, str]]:
    """Gives each line its kind. `--- x` is a header above the first hunk, and a removal below."""
    in_hunks = False
    for line in text.split("\n") if text else ():
        if line.startswith("diff --git "):
            in_hunks = False
            yield "file", line
        else:
            in_hunks |= line.startswith("@@")
            yield _KINDS.get(line[:1], "same") if in_hunks else "header", line

"""The catalog, for the board: hidden characters spelled out, and watched threads linked."""

from ....adapters.catalog.records import Query
from ....supervisor.model.enums import Refusal
from ....templates.untrusted import visible
from ...commands import dispatch
from ...commands.context import Bot
from ...engine.views import Json
from ...paging.cards import Viewer
from .actions import origin_of

_TEXTS = ("name", "cwd", "gitBranch", "status")


async def listed(bot: Bot, viewer: Viewer, query: Query) -> Json:
    try:
        result = await bot.catalog.query(query)
    except Refusal as refusal:
        error = dispatch.refusal_reply(refusal, origin_of(bot, viewer)).data["error"]
        return {"ok": False, "message": error["message"]}
    for host in result["hosts"]:
        host["label"] = visible(host["label"])
        for session in host["sessions"]:
            session.update({name: visible(session[name]) for name in _TEXTS if name in session})
            if (watch := bot.engine.find(host["hostId"], session["threadId"])) and watch.watched:
                # The catalog's own server has loaded nothing, so it calls every thread stored.
                session.update(handle=watch.handle, status=watch.state)
    return {"ok": True} | result

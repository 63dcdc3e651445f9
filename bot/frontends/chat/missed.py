"""What was typed in a chat while the bot was not listening, where the chat has given up on it."""

from collections.abc import Callable
from dataclasses import replace

from ....adapters.chats import Chat
from ....adapters.messages import Incoming
from ....supervisor.model.pages import WAITS_ON_A_PERSON
from ...engine.engine import Engine

LATEST = 10  # pages whose replies are read even if they have closed meanwhile
LOOKS_BACK = 7 * 86400


async def catch_up(engine: Engine, chat: Chat, accept: Callable[[Incoming], object]) -> None:
    outbox = engine.store.outbox
    rows = [
        row
        for watch in engine.watches.values()
        for page in watch.pages.values()
        if page.cause.kind in WAITS_ON_A_PERSON and not page.outcome
        for row in outbox.of_page(page.id)
        if row.channel == chat.name
    ]
    refs = [row.ref for row in rows + outbox.latest_pages(chat.name, LATEST) if row.ref]
    for message in await chat.missed(refs, engine.clock.now() - LOOKS_BACK) if refs else ():
        accept(replace(message, missed=True))

"""Applies a changed config to the running bot. All that can fail is tried before any change."""

import asyncio
import logging
import os
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial

from ...adapters.agents import AgentUnavailable
from ...adapters.chats import Chat
from ...adapters.chats.registry import CHATS
from ...adapters.chats.terminal import Terminal
from ...supervisor.model.enums import ErrorCode
from ...templates.words import say
from ..commands.context import Bot, Reply, said
from ..commands.dispatch import failure_of
from ..config.files import ConfigError, stamp_path
from ..config.load import Config, load_config
from ..config.secrets import Secrets
from ..engine import agents
from ..paging import moving
from . import parts
from .active_chats import ActiveChats, close_all, fatal_problems

log = logging.getLogger(__name__)

LOOK_WAIT = 15

# The other tables opened listeners and links, which stay open so that no hook is dropped.
LIVE = (
    *CHATS,
    *("paging", "summary", "timezone", "watchdog"),
    *("watch", "queue", "contracts", "reader", "judge", "peers"),
)
NODE_AT_START = ("id", "url", "ca", "watch")


def _fixed(config: Config, tokens: Secrets) -> dict[str, object]:
    """Returns the settings that only a restart changes, under the names that a person uses."""
    file = config.file
    return {
        "state_dir": os.path.realpath(config.state_dir),
        **{f"[{name}]": table for name, table in file if name not in (*LIVE, "state_dir", "node")},
        **{f"node.{key}": getattr(file.node, key, None) for key in NODE_AT_START},
        **{name: tokens.get(name) for name in file.link_secrets},
    }


def _of_chats(config: Config, tokens: Secrets) -> list[object]:
    return [config.chats, *map(tokens.get, config.file.chat_secrets)]


class Reloader:
    def __init__(
        self,
        bot: Bot,
        config: Config,
        tokens: Secrets,
        active_chats: ActiveChats,
        terminal: Terminal | None,
        parts: Sequence[Callable[[Config], None]],
    ) -> None:
        """A node has no `terminal`, nor any other chat. `parts` are told of each new config."""
        self._bot, self._active_chats, self._parts = bot, active_chats, parts
        self._path, self._state_dir, self._terminal = config.path, config.state_dir, terminal
        self._fixed, self._chats = _fixed(config, tokens), _of_chats(config, tokens)
        self._one_reload = asyncio.Lock()

    async def close(self) -> None:
        """Waits for a reload that is under way, which would start jobs in a stopped bot."""
        await self._one_reload.acquire()

    async def answer(self) -> Reply:
        self._bot.require_lease()
        try:
            return await self.reload()
        except Exception as error:
            raise failure_of("reload", error) from None

    async def on(self, asked: asyncio.Event) -> None:
        while await asked.wait():
            asked.clear()
            await self.reload()

    async def reload(self) -> Reply:
        try:
            async with self._one_reload:
                pending = await self._load(load_config(str(self._path)))
        except ConfigError as error:
            text = say("operating.not_reloaded", problem=error)
            log.error("%s", text)
            refusal = {"code": ErrorCode.INVALID_ARGUMENT, "message": text, "details": {}}
            return replace(said(text, ok=False, error=refusal), exit_code=2)
        chats = list(self._active_chats.inboxes)
        text = say("operating.reloaded", path=self._path, chats=chats, pending=pending)
        log.log(logging.WARNING if pending else logging.INFO, "%s", text)
        facts = {"ok": not pending, "reloaded": True, "chats": chats, "needsRestart": pending}
        return replace(said(text, **facts), exit_code=1 if pending else 0)

    async def _load(self, config: Config) -> list[str]:
        """Returns the settings that have changed but need a restart."""
        bot, needed = self._bot, config.file.secrets
        tokens = await asyncio.to_thread(Secrets(config.path).fetch, needed)
        parts.require_role(config, as_node=self._terminal is None)
        agents.endpoints(config, tokens)
        judge, fixed = parts.judge(config, tokens), _fixed(config, tokens)
        async with AsyncExitStack() as unused:
            if chats := await self._new_chats(config, tokens, unused):
                places, apply = parts.places(config, tokens), partial(self._apply, config)
                rebound = await self._active_chats.exchange(chats, places, apply)
                self._chats = _of_chats(config, tokens)
            else:
                rebound = self._apply(config)
                moving.follow_rules(bot.engine, bot.pager)
            unused.pop_all()
        if bot.contract_jobs:
            bot.contract_jobs.judge = judge
        await self._look_around(rebound)
        with suppress(OSError):
            stamp_path(self._state_dir).write_text(config.text, encoding="utf-8")
        return [name for name, value in fixed.items() if self._fixed.get(name, value) != value]

    async def _new_chats(
        self, config: Config, tokens: Secrets, unused: AsyncExitStack
    ) -> list[Chat]:
        """Returns no chats if they are unchanged, so that a failing one cannot block a reload."""
        if self._terminal is None or _of_chats(config, tokens) == self._chats:
            return []
        chats = parts.chats(config, tokens, self._bot.engine.store.db) or [self._terminal]
        unused.push_async_callback(close_all, chats)
        if fatal := await fatal_problems(chats):
            raise ConfigError("\n".join(fatal))
        return chats

    def _apply(self, config: Config) -> list[tuple[str, str]]:
        """Returns the link and id of each thread that the new rules cover or drop."""
        engine = self._bot.engine
        with engine.store.db.transaction():  # first, so that on a full disk nothing changes
            engine.journal("reloaded")
        engine.policy = config.policy
        for part in self._parts:
            part(config)
        with engine.store.db.transaction():
            rebound = engine.rebind()
            engine.announce()
        engine.advance_ended()
        return [(watch.link, watch.thread_id) for watch in rebound]

    async def _look_around(self, rebound: list[tuple[str, str]]) -> None:
        async def look(link: str) -> None:
            agent = self._bot.links[link].agent
            with suppress(AgentUnavailable, TimeoutError):  # the next catch-up does the same
                async with asyncio.timeout(LOOK_WAIT):
                    await asyncio.gather(*(agent.look(id_) for at, id_ in rebound if at == link))
                    await agent.look_at_unwatched()

        await asyncio.gather(*map(look, self._bot.links))

"""The demo's private Codex with a config that tests can change, and a client that owns threads."""

import asyncio
import sys
from contextlib import asynccontextmanager

from threadwarden.adapters.agents.codex.rpc import Limits, connect
from threadwarden.bot.setup.demo import codex

# For a client that plays a person: starting a thread can take long on a busy machine.
PATIENT = Limits(deadline=120, strays=sys.maxsize, frame=0)


class ScriptedCodex(codex.ScriptedCodex):
    def configure(self, top="", tail="", sandbox="read-only"):
        """`top` adds top-level keys; `tail` adds to `[features]`, or further tables."""
        (self.home / "config.toml").write_text(f"{top}\n{self.model.config(sandbox)}{tail}\n")


class _AnyMethod:
    def __contains__(self, method):
        return True


class Owner:
    """The person at the keyboard: a second client, as a TUI is."""

    def __init__(self, rpc):
        self.rpc = rpc
        self.events = []
        self._news = asyncio.Event()

    def hear(self, event):
        self.events.append(event)
        self._news.set()

    async def wait_for(self, wanted, since=0):
        while True:
            self._news.clear()
            if event := next(filter(wanted, self.events[since:]), None):
                return event
            since = len(self.events)
            await self._news.wait()

    async def start_thread(self, cwd, name=None, **params):
        cwd.mkdir(parents=True, exist_ok=True)
        thread_id = (await self.rpc.call("thread/start", cwd=str(cwd), **params))["thread"]["id"]
        if name:
            await self.rpc.call("thread/name/set", threadId=thread_id, name=name)
        return thread_id

    async def prompt(self, thread_id, text, **params):
        params |= {"threadId": thread_id, "input": [{"type": "text", "text": text}]}
        return (await self.rpc.call("turn/start", **params))["turn"]["id"]

    async def plan_mode(self, thread_id):
        """Return the parameters that put a prompt in plan mode, as the TUI does after /plan."""
        thread = (await self.rpc.call("thread/read", threadId=thread_id))["thread"]
        settings = {"model": thread["model"], "reasoning_effort": thread["reasoningEffort"]}
        return {"collaborationMode": {"mode": "plan", "settings": settings}}


@asynccontextmanager
async def owner_of(endpoint):
    async with connect(endpoint, "keyboard", _AnyMethod(), PATIENT) as rpc:
        owner = Owner(rpc)
        async with rpc.listening(owner.hear):
            yield owner

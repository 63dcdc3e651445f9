"""Which agent is calling. Nothing here comes from an argument, which a model could choose."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from ....supervisor.model.commands import Caller
from ....supervisor.model.enums import Source
from ....supervisor.model.watch import Watch
from ....supervisor.watching.ended import Ended

# Set by an agent for the programs that it starts.
_CLAUDE_SESSION = "CLAUDE_CODE_SESSION_ID"
_STARTED_BY = ("CODEX_THREAD_ID", _CLAUDE_SESSION, "CLAUDE_CODE_LAUNCHED_BY_SESSION_IDS")


@dataclass(frozen=True)
class Peer:
    channel: Literal["mcp", "a2a"]
    name: str = ""  # an A2A token's
    thread: str | None = None  # as its host, or whoever issued its token, names it
    outside: bool = False  # its token was issued to an agent that is no watched thread
    above: tuple[str, ...] = ()  # the threads that started it
    pids: tuple[int, ...] = ()  # the processes above its MCP server
    cwd: str | None = None

    def runs_in(self, watch: Watch | Ended) -> bool:
        names = {name.lower() for name in (self.thread, *self.above) if name}
        # Threads of an app-server share its process, and a node's processes are not ours.
        by_process = watch.source is not Source.CODEX and not watch.node
        return bool(names & {watch.thread_id.lower(), watch.handle}) or (
            by_process and watch.pid in self.pids
        )

    def may_be(self, watch: Watch) -> bool:
        """Whether the watch may be the caller's own. A terminal is known only by its folder."""
        alike = watch.source.inferred and self.cwd == os.path.realpath(watch.cwd)
        return alike or self.runs_in(watch)

    def caller(self, watches: Iterable[Watch | Ended]) -> Caller:
        """Returns the caller, whose `user` is empty if nothing establishes who calls."""
        own = next((watch for watch in watches if self.runs_in(watch)), None)
        # A token's thread was typed by hand: if it names no watch, we cannot tell which is its own.
        named = self.thread if own or self.channel == "mcp" else None
        user = named or (own and own.thread_id) or (self.name if self.outside else "")
        name = self.name or (own and own.handle) or user[:40] or "unknown"
        return Caller(self.channel, user, f"agent {name}", person=False)


def mcp_caller(meta: Mapping[str, Any]) -> Peer:
    """Call in the MCP server's process, with a tool call's `_meta`.

    Codex names the calling thread and its root in every call. Claude Code names its session only
    in the server's environment, which goes stale at `/clear`; the process then gives it away.
    """
    import psutil

    turn = meta.get("x-codex-turn-metadata")
    parent = turn.get("parent_thread_id") if isinstance(turn, Mapping) else None
    above, environments, pids = [meta.get("sessionId"), parent], [dict(os.environ)], []
    with suppress(psutil.Error):
        parents = psutil.Process().parents()
        pids = [process.pid for process in parents]
        environments += [process.environ() for process in parents[:1]]  # Codex passes little on
    for environment in environments:
        for name in _STARTED_BY:
            above += environment.get(name, "").replace(",", " ").split()
    thread = meta.get("threadId") or os.environ.get(_CLAUDE_SESSION)
    return Peer(
        "mcp",
        thread=thread if isinstance(thread, str) and thread else None,
        above=tuple(name for name in above if isinstance(name, str)),
        pids=tuple(pids),
        cwd=_folder(),
    )


def _folder() -> str | None:
    with suppress(OSError):
        return os.getcwd()
    return None

"""Drives open-relay through `oly`. Each call names its session, or `oly` would take the newest."""

import json
import shlex
from typing import Any

from .backend import CTRL_C, ENTER, ESCAPE, HISTORY, Capture, Pane, Unreachable, run

FIRST_LIMIT = 100
_KEYS = {ENTER: "enter", ESCAPE: "esc", CTRL_C: "ctrl+c"}


class Oly:
    def __init__(self, node: str | None = None) -> None:
        self._node = ["--node", node] if node else []
        self._limit = FIRST_LIMIT

    async def panes(self) -> list[Pane]:
        try:
            listing = await self._list()
            while listing["total"] > self._limit:  # `ls` takes no offset
                self._limit = 2 * listing["total"]
                listing = await self._list()
            if len(listing["items"]) < listing["total"]:  # the rest would seem to have exited
                raise ValueError
            return [self._pane(item) for item in listing["items"]]
        except (ValueError, KeyError, TypeError):
            raise Unreachable("oly: unreadable list") from None

    async def capture(self, pane: str) -> Capture | None:
        tail = ("--tail", str(2 * HISTORY), "--no-truncate")
        result = await run("oly", "logs", pane, *tail, *self._node, check=False)
        return None if result.returncode else Capture(result.stdout)

    async def paste(self, pane: str, text: str, brackets: bool) -> None:
        """The text goes through stdin: an argument could be taken for a key or a file."""
        text = f"\x1b[200~{text}\x1b[201~" if brackets else text
        await run("oly", "send", *self._node, pane, stdin=text)

    async def press(self, pane: str, key: str) -> None:
        await run("oly", "send", *self._node, pane, f"key:{_KEYS.get(key, f'hex:{ord(key):02x}')}")

    async def _list(self) -> Any:
        wanted = ("--status", "running", "--limit", str(self._limit))
        result = await run("oly", "ls", "--json", *wanted, *self._node, check=False)
        if result.stderr or result.returncode:  # with its daemon down it warns, and lists old rows
            raise Unreachable(result.stderr, "oly_down")
        return json.loads(result.stdout)

    def _pane(self, item: Any) -> Pane:
        arguments = item["arguments"] or []
        arguments = shlex.split(arguments) if isinstance(arguments, str) else arguments
        return Pane(
            id=str(item["id"]),
            title=item["title"] or str(item["id"]),
            pid=None if self._node else item["pid"],
            stamp=f"{item['last_total_bytes']} {item['last_output_epoch']}",
            command=(item["command"], *arguments),
            cwd=item["current_working_directory"] or "",
            birth=f"{self._node} {item['id']} {item['created_at']}",
        )

"""open-relay, through `oly`. Every call names its session: without an id, it takes the newest."""

import json
import shlex
from typing import Any

from ...problems import Problem
from .backend import ENTER, HISTORY, Capture, Pane, Unreachable, call
from .dialogs import ESCAPE
from .programs import CTRL_C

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
            raise Unreachable(Problem("terminals_fail", "oly: unreadable list")) from None

    async def capture(self, pane: str) -> Capture | None:
        output = await call(
            ["oly", "logs", pane, "--tail", str(2 * HISTORY), "--no-truncate", *self._node]
        )
        return Capture(output.out) if output.ok else None

    async def paste(self, pane: str, text: str, brackets: bool) -> None:
        """Through stdin, since an argument could be taken for a key, a file or the clipboard."""
        await self._send(pane, stdin=f"\x1b[200~{text}\x1b[201~" if brackets else text)

    async def press(self, pane: str, key: str) -> None:
        await self._send(pane, f"key:{_KEYS.get(key, f'hex:{ord(key):02x}')}")

    async def _send(self, pane: str, *chunks: str, stdin: str | None = None) -> None:
        output = await call(["oly", "send", *self._node, pane, *chunks], stdin)
        if not output.ok:
            raise Unreachable(Problem("terminals_fail", f"oly: {output.error}"))

    async def _list(self) -> Any:
        wanted = ("--status", "running", "--limit", str(self._limit))
        output = await call(["oly", "ls", "--json", *wanted, *self._node])
        if output.error or not output.ok:  # with its daemon down it warns, and lists stale rows
            raise Unreachable(Problem("oly_down", output.error))
        return json.loads(output.out)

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

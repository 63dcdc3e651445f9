"""The TUI's side of the control socket. `control_client` says how a caller proves itself."""

import asyncio
import json
import os
from contextlib import closing
from pathlib import Path
from typing import Any

from ....templates.words import say
from ...config.control_client import DEADLINE, REQUESTS, SOCKET

Json = dict[str, Any]

LONGEST_REPLY = 2**28


class Down(Exception):
    """The message says why there is no answer."""

    def __init__(self, message: str, asked: bool = False) -> None:
        super().__init__(message)
        self.asked = asked  # the daemon may have acted


def new_key() -> str:
    return f"tui-{os.urandom(8).hex()}"


class Link:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir

    async def ask(self, *arguments: str, within: float = DEADLINE) -> Json:
        """Asks once, and never again by itself."""
        request, asked = self._state_dir / REQUESTS / os.urandom(16).hex(), False
        try:
            async with asyncio.timeout(within):
                target = os.path.realpath(self._state_dir / SOCKET)
                reader, writer = await asyncio.open_unix_connection(target, limit=LONGEST_REPLY)
                with closing(writer):
                    request.write_text(json.dumps(["tui", *arguments]))
                    try:
                        asked = True
                        writer.write(f"{request.name}\n".encode())
                        data = json.loads(await reader.readline())["data"]
                    finally:
                        request.unlink(missing_ok=True)
        except TimeoutError:
            raise Down(say("tui.no_reply"), asked) from None
        except (FileNotFoundError, ConnectionError, ValueError):
            raise Down(say("refusals.not_running"), asked) from None
        except OSError as error:
            message = say("problems.cannot_ask", state_dir=self._state_dir, error=error)
            raise Down(message, asked) from None
        if "error" in data and "message" not in data:  # it is stopping, or too old for a TUI
            too_old = data["error"]["code"] == "INVALID_ACTION"
            raise Down(say("tui.too_old") if too_old else data["error"]["message"])
        return data

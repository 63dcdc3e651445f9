"""The TUI's side of the control socket."""

import asyncio
import os
from pathlib import Path
from typing import Any

from ....adapters.control_socket import DEADLINE
from ....templates.words import say
from .. import socket_client

Json = dict[str, Any]


class Down(Exception):
    """The daemon gave no answer. The message says why."""

    def __init__(self, message: str, asked: bool = False) -> None:
        super().__init__(message)
        self.asked = asked  # the daemon may have acted


def new_key() -> str:
    return f"tui-{os.urandom(8).hex()}"


class Client:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir

    async def ask(self, *arguments: str, within: float = DEADLINE) -> Json:
        """Asks once, and never again by itself."""
        sent = asyncio.Event()
        try:
            async with asyncio.timeout(within):
                data = await socket_client.ask(self._state_dir, ["tui", *arguments], sent.set)
        except TimeoutError:
            raise Down(say("tui.no_reply"), sent.is_set()) from None
        except (FileNotFoundError, ConnectionError, ValueError):
            raise Down(say("refusals.not_running"), sent.is_set()) from None
        except OSError as error:
            message = say("problems.cannot_ask", state_dir=self._state_dir, error=error)
            raise Down(message, sent.is_set()) from None
        if data is None:
            raise Down(say("refusals.not_running"))
        if "error" in data and "message" not in data:  # it is stopping, or too old for a TUI
            too_old = data["error"]["code"] == "INVALID_ACTION"
            raise Down(say("tui.too_old") if too_old else data["error"]["message"])
        return data

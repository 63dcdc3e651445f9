"""What the board and A2A share: a port on loopback, and bearer tokens that are kept as hashes."""

import asyncio
import hashlib
import os
import re
import socket
from collections.abc import Callable, Mapping

from ...adapters.listener import Listener

# Never `localhost`, which may also mean ::1, where another program could take the same port.
ADDRESS = "127.0.0.1"
# Any port, since a tunnel may have its own. DNS rebinding needs a name of the attacker's.
HOST_HEADER = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")
RETRY = 2


async def listen(port: int, report: Callable[[str], None]) -> socket.socket:
    """Waits for a port that is taken, which must not stop the paging. Reports each cause once."""
    reported = None
    while True:
        try:
            return Listener(socket.create_server((ADDRESS, port)))
        except OSError as error:
            if (why := os.strerror(error.errno or 0)) != reported:
                report(reported := why)
        await asyncio.sleep(RETRY)


def url_of(listener: socket.socket) -> str:
    return f"http://{ADDRESS}:{listener.getsockname()[1]}"


def bearer(headers: Mapping[str, str]) -> str:
    """Returns the bearer token. A cookie would go to every port, where an agent may listen."""
    scheme, _, token = headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()

"""`board` on the command line: a link that signs one browser in, or a scraper's token.

The secret is made here, and the daemon is sent only its hash. A sandboxed agent can read a
request in the state folder, and could race us for the reply, so neither may hold the secret.
"""

import hashlib
import secrets

from ..config.control_client import Reply
from .client import request


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def board(flags: list[str], config: str | None) -> Reply:
    secret, ask = secrets.token_urlsafe(32), flags[0].removeprefix("--") if flags else "link"
    reply = request(["board", ask, digest(secret)], config)
    data = reply["data"]
    if data["ok"] and ask == "link":
        data["links"] = [f"{address}/#login={secret}" for address in data["addresses"]]
        reply["text"] = "\n".join([*data["links"], reply["text"]])
    elif data["ok"] and ask == "metrics-token":
        data["token"] = reply["text"] = secret
    return reply

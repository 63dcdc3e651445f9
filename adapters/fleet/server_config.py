"""Writes the NATS server's config, with TLS, and for each party only its own subjects."""

import ipaddress
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from . import keys, subjects

SERVER, SERVER_KEY, AUTHORITY = "server.pem", "server-key.pem", "ca.pem"


def _user(name: str, key: str, publish: list[str], subscribe: list[str]) -> dict[str, object]:
    permissions: dict[str, object] = {
        "publish": {"allow": publish},
        "subscribe": {"allow": [*subscribe, f"{subjects.inbox(name)}.>"]},
    }
    if name != subjects.GATEWAY:
        permissions["allow_responses"] = True  # one to each request that it is sent
    return {"user": name, "password": keys.password(key), "permissions": permissions}


def _listen(host: str, port: int) -> str:
    """A server that is only ever reached through loopback listens nowhere else."""
    with suppress(ValueError):
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
        if address.is_loopback:
            return f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}"
    return f"0.0.0.0:{port}"


def render(host: str, port: int, folder: Path, fleet_key: str, node_keys: Mapping[str, str]) -> str:
    gateway = _user(
        subjects.GATEWAY,
        fleet_key,
        [subjects.down("*", "*"), "$JS.API.>", "$JS.ACK.>"],
        [subjects.hello("*"), subjects.delivered("*")],
    )
    nodes = [
        _user(
            subjects.user(node),
            key,
            [subjects.up(node), subjects.hello(node)],
            [subjects.down(node, "*")],
        )
        for node, key in node_keys.items()
    ]
    settings = {
        "listen": _listen(host, port),
        "ping_interval": "15s",
        "tls": {
            "cert_file": str(folder / SERVER),
            "key_file": str(folder / SERVER_KEY),
            "timeout": 10,
        },
        "jetstream": {"store_dir": str(folder / "streams")},
        "authorization": {"timeout": 10, "users": [gateway, *nodes]},
    }
    return json.dumps(settings, indent=2, ensure_ascii=False) + "\n"

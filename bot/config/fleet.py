"""The `[fleet]` table of a gateway, and the `[node]` table of a node."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from ...adapters.fleet.subjects import NODE_ID
from ...adapters.settings import Period, Table

FLEET_KEY = "THREADWARDEN_FLEET_KEY"
NODE_KEY = "THREADWARDEN_NODE_KEY"
NATS_PORT = 4222


def broker_url(url: str) -> str:
    parts = urlsplit(url if "://" in url else f"tls://{url}")
    if parts.username or parts.password:
        raise ValueError("must hold no user or password; those come from the key in the .env")
    host = parts.hostname or ""
    if parts.scheme not in ("tls", "nats") or not re.fullmatch(r"[a-z0-9_.:-]+", host):
        raise ValueError("needs the NATS server's address, as in tls://nats.example.org:4222")
    return f"tls://{f'[{host}]' if ':' in host else host}:{parts.port or NATS_PORT}"


def node_id(name: str) -> str:
    if not re.fullmatch(NODE_ID, name.lower()):
        raise ValueError('needs up to 63 letters, digits, "_" or "-", such as "laptop"')
    return name.lower()


class LinkTable(Table):
    url: Annotated[str, AfterValidator(broker_url)]
    ca: str | None = None


class FleetTable(LinkTable):
    silence: Period = 60


class NodeTable(LinkTable):
    id: Annotated[str, AfterValidator(node_id)]
    label: Annotated[str, Field(max_length=200)] = ""
    catalog: bool = False
    watch: bool = False
    excerpts: bool = False
    writes: bool = False

    @model_validator(mode="after")
    def _watched_first(self) -> Self:
        if (self.excerpts or self.writes) and not self.watch:
            raise ValueError("`excerpts` and `writes` are about watched threads; set watch = true")
        return self

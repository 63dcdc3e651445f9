"""The `[web]` and `[deadman]` tables."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from .tables import Number, Period, Table


def _origin(url: str) -> str:
    """As a browser names it in `Origin`."""
    parts = urlsplit(url.lower())
    extra = parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc
    if parts.scheme != "https" or not parts.hostname or extra or parts.port == 0:
        raise ValueError(
            'needs the tunnel\'s address with no path, as in "https://box.example.net"'
        )
    return f"https://{parts.netloc.removesuffix(':443')}"


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*", name):
        raise ValueError('needs a variable\'s name, such as "DEADMAN_URL", not the address itself')
    return name


class WebTable(Table):
    port: Annotated[Number, Field(ge=0, le=65535)] = 8737  # 0 takes any that is free
    url: Annotated[str, AfterValidator(_origin)] | None = None
    excerpts: bool = True


class DeadmanTable(Table):
    url_env: Annotated[str, AfterValidator(_variable)] = "DEADMAN_URL"
    every: Period = 60

"""Whether an extra is installed, found out without importing it."""

import importlib.util

from ..templates.words import say
from .config.files import ConfigError

# The modules that each needs, and the templates that name its install command.
_EXTRAS = {
    "fleet": (("nats", "cryptography"), "fleet"),
    "mcp": (("mcp", "mcp_types"), "peers"),
    "a2a": (("a2a", "starlette", "sse_starlette", "uvicorn"), "peers"),
    "tui": (("textual",), "tui"),
}


def require_extra(name: str) -> None:
    modules, wording = _EXTRAS[name]
    if not all(map(importlib.util.find_spec, modules)):
        raise ConfigError(say(f"{wording}.missing_extra", extra=name))

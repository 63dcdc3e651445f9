"""Whether an extra is installed, found out without importing it."""

import importlib.util

from ..templates.words import say
from .config.files import ConfigError

# The modules that each needs, and the templates that name its install command.
_EXTRAS = {
    "fleet": (("nats", "cryptography"), "fleet"),
    "lark": (("google.protobuf",), "problems"),
    "mcp": (("mcp", "mcp_types"), "peers"),
    "a2a": (("a2a", "starlette", "sse_starlette", "uvicorn"), "peers"),
    "tui": (("textual",), "tui"),
}


def _installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:  # its parent package is missing too
        return False


def require_extra(name: str) -> None:
    modules, wording = _EXTRAS[name]
    if not all(map(_installed, modules)):
        raise ConfigError(say(f"{wording}.missing_extra", extra=name))

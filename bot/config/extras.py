"""Whether an extra is installed, found out without importing it, and how to add it."""

import importlib.util
import shlex
import sys
from pathlib import Path

from .files import ConfigError

# The modules that each needs, and the templates that name its install command.
_EXTRAS = {
    "fleet": (("nats", "cryptography"), "fleet"),
    "mcp": (("mcp", "mcp_types"), "peers"),
    "a2a": (("a2a", "starlette", "sse_starlette", "uvicorn"), "peers"),
    "tui": (("textual",), "tui"),
}


def _installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:  # its parent package is missing too
        return False


def install_command(extra: str) -> str:
    """Names the extra's packages, so that it needs no clone and leaves our own version alone."""
    from importlib.metadata import requires

    marked = (line.partition(";") for line in requires("threadwarden") or ())
    packages = [package.strip() for package, _, marker in marked if f'"{extra}"' in marker]
    if (home := Path(sys.prefix)).joinpath("pipx_metadata.json").exists():
        return shlex.join(["pipx", "inject", home.name, *packages])
    if _installed("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *packages])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *packages])


def require_extra(name: str, modules: tuple[str, ...] = ()) -> None:
    """Raise unless the extra is installed. Only a chat's extra needs its `modules` given."""
    modules, wording = _EXTRAS.get(name, (modules, "problems"))
    if not all(map(_installed, modules)):
        from ...templates.words import say  # late, since `--help` imports this module

        command = install_command(name)
        raise ConfigError(say(f"{wording}.missing_extra", extra=name, command=command))

"""Limits what a check may see and write: its environment, and Codex's sandbox."""

import json
import os
import re
from pathlib import Path
from urllib.parse import unquote

INHERITED = (
    "PATH HOME USER LOGNAME LANG LANGUAGE TZ SSL_CERT_FILE SSL_CERT_DIR VIRTUAL_ENV CONDA_PREFIX "
    "PYENV_ROOT PYENV_VERSION NVM_DIR VOLTA_HOME PNPM_HOME ASDF_DIR ASDF_DATA_DIR CARGO_HOME "
    "RUSTUP_HOME RUSTUP_TOOLCHAIN GOPATH GOROOT GOMODCACHE JAVA_HOME GEM_HOME GEM_PATH RBENV_ROOT "
    "DOTNET_ROOT ANDROID_HOME DEVELOPER_DIR SDKROOT CC CXX PKG_CONFIG_PATH"
)
# These tools fail where they cannot write their cache, and the home folder is read-only.
CACHES = ("GOCACHE", "UV_CACHE_DIR", "npm_config_cache")


def environment(scratch: Path, cache: Path | None = None) -> dict[str, str]:
    names = set(INHERITED.split())
    env = {k: v for k, v in os.environ.items() if k in names or k.startswith("LC_")}
    env |= {"TMPDIR": str(scratch), "CI": "true", "NO_COLOR": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    return env | {name: str(cache / name) for name in CACHES if cache}


def in_sandbox(codex: Path, home: Path, network: bool, cache: Path | None = None) -> list[str]:
    """Return a prefix under which only the working directory, TMPDIR and `cache` are writable."""
    home.mkdir()  # empty, so that no project is trusted and no project's settings apply
    rules = {":slash_tmp": "read"} | dict.fromkeys(_session_buses(), "deny")
    rules |= {str(cache): "write"} if cache else {}
    files = ",".join(f'{json.dumps(path, ensure_ascii=False)}="{it}"' for path, it in rules.items())
    profile = f'extends=":workspace",network.enabled={json.dumps(network)},filesystem={{{files}}}'
    settings = ('default_permissions="check"', f"permissions.check={{{profile}}}")
    options = [word for setting in settings for word in ("-c", setting)]
    return ["/usr/bin/env", f"CODEX_HOME={home}", str(codex), "sandbox", *options, "--"]


def _session_buses() -> list[str]:
    """With its network on, a command could ask the keyring there for our tokens."""
    named = re.findall(r"\bpath=([^,;]+)", os.environ.get("DBUS_SESSION_BUS_ADDRESS", ""))
    sockets = [*map(unquote, named), f"/run/user/{os.getuid()}/bus"]
    return [os.path.realpath(socket) for socket in sockets if os.path.exists(socket)]

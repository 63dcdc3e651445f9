"""What a command may see and write."""

import os
from pathlib import Path

INHERITED = (
    "PATH HOME USER LOGNAME LANG LANGUAGE TZ SSL_CERT_FILE SSL_CERT_DIR VIRTUAL_ENV CONDA_PREFIX "
    "PYENV_ROOT PYENV_VERSION NVM_DIR VOLTA_HOME PNPM_HOME ASDF_DIR ASDF_DATA_DIR CARGO_HOME "
    "RUSTUP_HOME RUSTUP_TOOLCHAIN GOPATH GOROOT GOMODCACHE JAVA_HOME GEM_HOME GEM_PATH RBENV_ROOT "
    "DOTNET_ROOT ANDROID_HOME DEVELOPER_DIR SDKROOT CC CXX PKG_CONFIG_PATH"
)
# These tools fail where they cannot write their cache, and the home folder is read-only.
CACHES = ("GOCACHE", "UV_CACHE_DIR", "npm_config_cache")


def environment(scratch: Path, sandboxed: bool) -> dict[str, str]:
    names = set(INHERITED.split())
    env = {k: v for k, v in os.environ.items() if k in names or k.startswith("LC_")}
    env |= {"TMPDIR": str(scratch), "CI": "true", "NO_COLOR": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    return env | {name: str(scratch / name) for name in CACHES if sandboxed}


def in_sandbox(codex: Path, home: Path, network: bool) -> list[str]:
    """The start of a command line that can write only its working directory and TMPDIR."""
    home.mkdir()  # empty, so that no project is trusted and no project's settings apply
    settings = (
        'sandbox_mode="workspace-write"',
        f"sandbox_workspace_write.network_access={str(network).lower()}",
        "sandbox_workspace_write.exclude_slash_tmp=true",
        "sandbox_workspace_write.writable_roots=[]",
    )
    options = [word for setting in settings for word in ("-c", setting)]
    return ["/usr/bin/env", f"CODEX_HOME={home}", str(codex), "sandbox", *options, "--"]

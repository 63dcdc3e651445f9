"""Finding the `codex` program."""

import shutil
from pathlib import Path


def packaged_codex() -> Path | None:
    try:
        from codex_cli_bin import bundled_codex_path
    except ImportError:
        return None
    return bundled_codex_path()


def find_codex() -> Path | None:
    on_path = shutil.which("codex")
    return Path(on_path) if on_path else packaged_codex()

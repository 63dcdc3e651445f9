"""Finds and reads the config file. Every command imports this, so it must not use pydantic."""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Any

CONFIG_VARIABLE = "THREADWARDEN_CONFIG"
LARGEST = 1_000_000
DEEPEST_KEY = 32
_DOTTED_PART = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""


class ConfigError(Exception):
    """The message names the key and the fix."""


def config_path(given: str | None) -> Path:
    if named := given or os.environ.get(CONFIG_VARIABLE):
        return Path(os.path.expanduser(named)).absolute()
    import platformdirs

    return platformdirs.user_config_path("threadwarden") / "config.toml"


def read_text(path: Path) -> str:
    """The file's text in whichever Unicode form an editor saved it."""
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST + 1)
        if len(data) > LARGEST:
            raise ConfigError(
                f"{path} is over the limit of {LARGEST:,} bytes. Is it the right file?"
            )
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not Unicode text. Save it as UTF-8.") from None


def parse_toml(text: str) -> dict[str, Any]:
    """Raises `ValueError`. The library's time and memory grow with the square of a key's parts."""
    if re.search(f"(?:{_DOTTED_PART}){{{DEEPEST_KEY}}}", text):
        raise ValueError(f"a key may have at most {DEEPEST_KEY} parts")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def read_config(given: str | None) -> tuple[Path, str]:
    """Return the config's path and text. Only the default file may be absent, and is then empty."""
    path = config_path(given)
    if path.exists():
        return path, read_text(path)
    if given or os.environ.get(CONFIG_VARIABLE):
        raise ConfigError(f"There is no config at {path}. `threadwarden init` writes one.")
    return path, ""


def state_dir_from(value: str | None, config: Path) -> Path:
    if not value:
        import platformdirs

        return platformdirs.user_state_path("threadwarden")
    return config.parent / os.path.expanduser(os.path.expandvars(value.strip()))


def stamp_path(state_dir: Path) -> Path:
    """The file with the text of the last valid config, which need not be checked again."""
    return state_dir / "config.checked"

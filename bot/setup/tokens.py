"""`tokens move` and `tokens set`, and how `init` stores its tokens."""

import getpass
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from ...adapters import os_keyring
from ...adapters.os_keyring import KeyringTrouble
from ...templates.untrusted import safe
from ...templates.words import say
from ..config.files import ConfigError
from ..config.load import Config, load_config
from ..config.secrets import Secrets, keyring_list, keyring_service, looks_like_a_token
from . import saving
from .output import Failed, failing_on_os_error, show
from .questions import piped_answer


def tokens(config: Config, name: str | None = None) -> None:
    """Store a new token of that name, or with no name move those of the .env."""
    try:
        with failing_on_os_error("operating.cannot_write"):
            show(safe(_move(config) if name is None else _set(config, name.upper())))
    except KeyringTrouble as trouble:
        raise Failed(say("tokens.not_stored", trouble=str(trouble))) from None


def _move(config: Config) -> str:
    moved = read_from_env_file(config)
    left = to_keyring(config.path, moved) if moved else {}
    return say("tokens.moved", names=list(moved), env_file=config.env_file, left=left)


def _set(config: Config, name: str) -> str:
    if name not in (needed := _needed(config)):  # it is not quoted, since it may be the token
        raise ConfigError(say("tokens.unknown", names=needed))
    if not (in_keyring := name in Secrets(config.path).in_keyring or has_keyring()):
        print(say("tokens.no_keyring", env_file=config.env_file), file=sys.stderr)
    prompt, value = say("setup.token", name=name) + " ", ""
    with suppress(EOFError):
        value = getpass.getpass(prompt) if sys.stdin.isatty() else piped_answer()
    value = value.strip().strip("\"'")
    if not (value and looks_like_a_token(value)):
        raise ConfigError(say("tokens.not_a_token"))
    (to_keyring if in_keyring else to_env_file)(config.path, {name: value})
    return say("tokens.stored", name=name, env_file=None if in_keyring else config.env_file)


def has_keyring() -> bool:
    try:
        os_keyring.probe()
    except KeyringTrouble as trouble:
        return str(trouble) == "silent"  # it is there, and using it will name the trouble
    return True


def _needed(config: Config) -> list[str]:
    return [name.upper() for name in config.file.secrets]


def read_from_env_file(config: Config) -> dict[str, str]:
    known = Secrets(config.path)
    names = (name for name in _needed(config) if name not in known.in_keyring)
    return {name: known.in_env_file[name].strip() for name in names if name in known.in_env_file}


def read_by_others(config: Path) -> dict[str, Path]:
    """The names in the `.env` that another config in the same folder depends on."""
    found: dict[str, Path] = {}
    for other in config.parent.glob("*.toml"):
        if other != config and other.is_file():
            with suppress(ConfigError):
                found |= dict.fromkeys(read_from_env_file(load_config(str(other))), other)
    return found


def to_keyring(config: Path, values: Mapping[str, str]) -> dict[str, Path]:
    """Moves tokens from the `.env`. Returns those that stay there for another config."""
    known, others = Secrets(config), read_by_others(config)
    os_keyring.write(keyring_service(config), values)
    _list(config, {*known.in_keyring, *values})
    if spare := (known.in_env_file.keys() & values) - others.keys():
        saving.save_tokens(config.with_name(".env"), dict.fromkeys(spare))
    return {name: others[name] for name in values if name in others}


def to_env_file(config: Path, values: Mapping[str, str]) -> None:
    known = Secrets(config)
    for name, other in read_by_others(config).items():
        if name in values and values[name] != known.in_env_file[name].strip():
            raise ConfigError(say("tokens.shared", name=name, other=other))
    saving.save_tokens(config.with_name(".env"), values)
    _list(config, set(known.in_keyring) - values.keys())


def _list(config: Path, names: Collection[str]) -> None:
    if names:
        saving.write_private(keyring_list(config), "".join(f"{name}\n" for name in sorted(names)))
    else:
        keyring_list(config).unlink(missing_ok=True)

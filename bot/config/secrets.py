"""Tokens, from the environment, else the OS keyring, else the `.env`. They are never exported."""

import io
import os
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from dotenv.parser import Binding, parse_stream
from pydantic import SecretStr, create_model
from pydantic_settings import BaseSettings

from ...adapters import os_keyring
from ...adapters.chats.registry import CHATS
from ...adapters.chats.table import ChatTable
from ...templates import untrusted
from ...templates.words import say
from .files import ConfigError, read_text


class _Environment(BaseSettings, env_ignore_empty=True):
    """Fields are read from variables of the same name, in any letter case."""


@cache
def _exported_as(name: str) -> type[_Environment]:
    fields: dict = {name: (SecretStr | None, None)}
    return create_model("Secret", __base__=_Environment, **fields)


def _exported(name: str) -> str | None:
    value: SecretStr | None = getattr(_exported_as(name)(), name)
    return value.get_secret_value() if value else None


def _is_garbled(entry: Binding) -> bool:
    if entry.key is None:  # or else a comment
        return entry.error
    return entry.value is None or not entry.key.isidentifier()


class KeyringError(ConfigError):
    """The keyring cannot be read now. That may change, as when the user logs in."""


def keyring_list(config: Path) -> Path:
    """The file that names the tokens in the keyring, so that it is asked for no other."""
    return config.with_name(f"{config.name}.keyring")


def looks_like_a_token(value: str) -> bool:
    return value.isascii() and value.isprintable() and " " not in value


def keyring_service(config: Path) -> str:
    return f"threadwarden:{config.parent.resolve() / config.name}"


class Secrets:
    def __init__(self, config: Path) -> None:
        self._config, self._env_file = config, (env_file := config.with_name(".env"))
        listed = keyring_list(config)
        self.in_keyring = read_text(listed).upper().split() if os.path.isfile(listed) else []
        text = read_text(env_file) if os.path.isfile(env_file) else ""
        entries = list(parse_stream(io.StringIO(text)))
        # An empty line of the example file must not undo a filled one above it.
        self.in_env_file = {e.key.upper(): e.value for e in entries if e.key and e.value}
        self._skipped = [entry.original for entry in entries if _is_garbled(entry)]
        for name in (name for chat in CHATS.values() for name in chat.tokens):
            # So that they are redacted even where their chat is not configured.
            untrusted.protect((_exported(name) or self.in_env_file.get(name, "")).strip())

    def get(self, name: str) -> str | None:
        value = (_exported(name) or self._stored(name.upper()) or "").strip()
        untrusted.protect(value)
        return value or None

    def fetch(self, names: Iterable[str]) -> Self:
        """Waits for the keyring now, so that no later call does."""
        for name in names:
            self.get(name)
        return self

    def _stored(self, name: str) -> str | None:
        if name not in self.in_keyring:
            return self.in_env_file.get(name)
        facts = {"name": name, "listed": keyring_list(self._config)}
        if isinstance(found := self._from_keyring, str):
            raise KeyringError(say("tokens.unreadable", trouble=found, **facts))
        if not found[name]:
            raise ConfigError(say("tokens.gone", **facts))
        return found[name]

    @cached_property
    def _from_keyring(self) -> dict[str, str | None] | str:
        try:
            return os_keyring.read(keyring_service(self._config), self.in_keyring)
        except os_keyring.KeyringTrouble as trouble:
            return str(trouble)

    def require(self, name: str, section: str) -> str:
        value = self.get(name)
        facts = {"name": name, "section": section, "env_file": self._env_file}
        if value is None and (line := self._skipped_line(name)):
            raise ConfigError(say("problems.unread_secret", line=line, **facts))
        if value is None:
            raise ConfigError(say("problems.missing_secret", **facts))
        if not looks_like_a_token(value):
            raise ConfigError(say("problems.garbled_secret", **facts))
        return value

    def wanted_by(self, table: ChatTable) -> list[str]:
        """The chat's tokens, without the optional ones that are not set."""
        return [n for n in table.tokens if n not in table.optional_tokens or self.get(n)]

    def _skipped_line(self, name: str) -> int | None:
        """The line where the name stands in no valid assignment, or after an unclosed quote."""
        for text, first in self._skipped:
            if name.upper() in text.upper():
                return first + text[: len(text) - len(text.lstrip())].count("\n")
        return None

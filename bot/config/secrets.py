"""Tokens, from the environment or else the `.env` beside the config. They are never exported."""

import io
import os
from functools import cache
from pathlib import Path

from dotenv.parser import Binding, parse_stream
from pydantic import SecretStr, create_model
from pydantic_settings import BaseSettings

from ...templates import untrusted
from ...templates.words import say
from .files import ConfigError, read_text

TELEGRAM_TOKEN = "TELEGRAM_BOT_TOKEN"
SLACK_BOT_TOKEN = "SLACK_BOT_TOKEN"
SLACK_APP_TOKEN = "SLACK_APP_TOKEN"
LARK_APP_ID = "LARK_APP_ID"
LARK_APP_SECRET = "LARK_APP_SECRET"


class _Environment(BaseSettings, env_ignore_empty=True):
    """Fields are read from variables of the same name, in any letter case."""


@cache
def _variable(name: str) -> type[_Environment]:
    return create_model("Secret", __base__=_Environment, **{name: (SecretStr | None, None)})  # pyright: ignore[reportCallIssue, reportArgumentType]


def _is_garbled(entry: Binding) -> bool:
    if entry.key is None:  # or else a comment
        return entry.error
    return entry.value is None or not entry.key.isidentifier()


class Secrets:
    def __init__(self, env_file: Path) -> None:
        self._env_file = env_file
        text = read_text(env_file) if os.path.isfile(env_file) else ""
        entries = list(parse_stream(io.StringIO(text)))
        # An empty line of the example file must not undo a filled one above it.
        self._stored = {e.key.upper(): e.value for e in entries if e.key and e.value}
        self._skipped = [entry.original for entry in entries if _is_garbled(entry)]
        for name in (TELEGRAM_TOKEN, SLACK_BOT_TOKEN, SLACK_APP_TOKEN, LARK_APP_SECRET):
            self.get(name)  # so that they are redacted even where their chat is not configured

    def get(self, name: str) -> str | None:
        exported: SecretStr | None = getattr(_variable(name)(), name)
        value = (exported.get_secret_value() if exported else self._stored.get(name.upper())) or ""
        untrusted.protect(value.strip())
        return value.strip() or None

    def require(self, name: str, section: str) -> str:
        value = self.get(name)
        if value is None and (line := self._skipped_line(name)):
            facts = {"name": name, "line": line, "env_file": self._env_file}
            raise ConfigError(say("problems.unread_secret", **facts))
        if value is None:
            raise ConfigError(
                say("problems.missing_secret", section=section, name=name, env_file=self._env_file)
            )
        if not (value.isascii() and value.isprintable()) or " " in value:
            raise ConfigError(say("problems.garbled_secret", name=name, env_file=self._env_file))
        return value

    def _skipped_line(self, name: str) -> int | None:
        """Where the name stands in a form that is no assignment, or after an unclosed quote."""
        for text, first in self._skipped:
            if name.upper() in text.upper():
                return first + text[: len(text) - len(text.lstrip())].count("\n")
        return None

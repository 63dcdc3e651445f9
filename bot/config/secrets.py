"""Tokens, from the environment or else the `.env` beside the config. They are never exported."""

import io
import logging
import os
from functools import cache
from pathlib import Path

from dotenv import dotenv_values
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


class Secrets:
    def __init__(self, env_file: Path) -> None:
        self._env_file = env_file
        text = read_text(env_file) if os.path.isfile(env_file) else ""
        logging.getLogger("dotenv").setLevel(logging.ERROR)
        stored = dotenv_values(stream=io.StringIO(text), interpolate=False)
        self._stored = {name.upper(): value for name, value in stored.items()}
        for name in (TELEGRAM_TOKEN, SLACK_BOT_TOKEN, SLACK_APP_TOKEN, LARK_APP_SECRET):
            self.get(name)  # so that they are redacted even where their chat is not configured

    def get(self, name: str) -> str | None:
        exported: SecretStr | None = getattr(_variable(name)(), name)
        value = (exported.get_secret_value() if exported else self._stored.get(name.upper())) or ""
        untrusted.protect(value.strip())
        return value.strip() or None

    def require(self, name: str, section: str) -> str:
        value = self.get(name)
        if value is None:
            raise ConfigError(
                say("problems.missing_secret", section=section, name=name, env_file=self._env_file)
            )
        if not (value.isascii() and value.isprintable()) or " " in value:
            raise ConfigError(say("problems.garbled_secret", name=name, env_file=self._env_file))
        return value

"""`init`: asks, and writes nothing until every answer is in."""

import asyncio
import os
import re
import sys
import tomllib
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ...adapters.os_keyring import KeyringTrouble
from ...supervisor.model.enums import Action
from ...templates.words import say
from ..config.control_client import ask_daemon
from ..config.files import ConfigError, read_text, state_dir_from
from ..config.load import parse_config
from ..config.schema import SlackTable, TelegramTable, WebAddress
from ..config.secrets import Secrets
from . import saving, tokens
from .chats import ChatQuestions
from .dialogue import NotUnderstood, ask, confirm, section, tell
from .folders import exists

TABLES = {"telegram": TelegramTable, "slack": SlackTable}
USUAL_GRANT = {
    Action.STEER: 5,
    Action.ABORT: 3,
    Action.ANSWER: 20,
    Action.CONTINUE: 10,
    Action.APPROVE_HANDOFF: 3,
}


def init(path: Path) -> int:
    sys.stdin.reconfigure(errors="replace")  # pyright: ignore[reportAttributeAccessIssue]
    try:
        if not saving.can_write(path):
            raise ConfigError(say("setup.cannot_write", path=path, error=None))
        tell("welcome", path=path)
        if path.exists() and not confirm("replace_config", default=False):
            tell("left_alone")
            return 1
        text, values, in_keyring = _interview(path, _earlier_settings(path))
        parse_config(path, text)
        in_keyring = in_keyring and _stored_in_keyring(path, values)
        if values and not in_keyring:
            tokens.to_env_file(path, values)
        backup = saving.save_config(path, text)
    except (EOFError, KeyboardInterrupt) as ending:
        print(f"\n{say('setup.stopped')}", file=sys.stderr)
        return 1 if isinstance(ending, EOFError) else 130
    except OSError as error:
        raise ConfigError(say("setup.cannot_write", path=path, error=error.strerror)) from None
    section(
        "written",
        path=path,
        chats=bool(values),
        env_file=None if in_keyring else path.with_name(".env"),
        backup=backup,
    )
    return 0


def _stored_in_keyring(path: Path, values: dict[str, str]) -> bool:
    while True:
        try:
            tokens.to_keyring(path, values)
            return True
        except KeyringTrouble as trouble:
            if confirm("keyring_failed", default=False, trouble=str(trouble)):
                return False


def _interview(path: Path, earlier: dict[str, Any]) -> tuple[str, dict[str, str], bool]:
    """The config, its tokens, and whether there is a keyring for them."""
    state_dir = str(earlier.get("state_dir") or "")
    chosen = ask("which_chats", _read_chats)
    addresses = {name: _api_url(path, name, earlier.get(name)) for name in chosen}
    if chosen and _daemon_runs(state_dir_from(state_dir, path)):
        raise ConfigError(say("setup.stop_the_daemon"))
    in_keyring = bool(chosen) and tokens.has_keyring()
    if chosen and not in_keyring:
        section("no_keyring", env_file=path.with_name(".env"))
    with asyncio.Runner() as runner:
        questions = ChatQuestions(runner, Secrets(path))
        telegram = questions.telegram(addresses["telegram"]) if "telegram" in chosen else None
        slack = questions.slack(addresses["slack"]) if "slack" in chosen else None
    text = say(
        "config_toml.file",
        toml=saving.toml,
        state_dir=state_dir,
        telegram=telegram,
        slack=slack,
        own_address={name: url != _usual_url(name) for name, url in addresses.items()},
        watches=_ask_watches(path),
    )
    return f"{text}\n", questions.tokens, in_keyring


def _earlier_settings(path: Path) -> dict[str, Any]:
    """Not validated, since `init` is also the way out of a broken config."""
    try:
        return _respelled(tomllib.loads(read_text(path)))
    except (ConfigError, tomllib.TOMLDecodeError):
        return {}


def _respelled(table: dict[str, Any]) -> dict[str, Any]:
    return {re.sub(r"[- ]", "_", key.strip().lower()): value for key, value in table.items()}


def _usual_url(chat: str) -> str:
    return TABLES[chat].model_fields["api_url"].default


def _api_url(path: Path, chat: str, table: object) -> str:
    earlier = _respelled(table) if isinstance(table, dict) else {}
    try:
        return TypeAdapter(WebAddress).validate_python(earlier.get("api_url", _usual_url(chat)))
    except ValidationError:
        raise ConfigError(say("setup.bad_api_url", path=path, chat=chat)) from None


def _daemon_runs(state_dir: Path) -> bool:
    try:
        return ask_daemon(state_dir, ["status"]) is not None
    except OSError:
        return False


def _read_chats(answer: str) -> set[str]:
    named = set(re.findall(r"\w+", answer.lower())) - {"and"} if answer else {"telegram"}
    if named == {"both"}:
        return set(TABLES)
    if named in ({"none"}, {"terminal"}):
        return set()
    if not named or named - TABLES.keys():
        raise NotUnderstood("not_a_chat")
    return named


def _ask_watches(path: Path) -> dict[str, dict[Action, int]]:
    section("watch_intro")
    watches: dict[str, dict[Action, int]] = {}
    while folder := ask("folder", _read_folder, first=not watches):
        if exists(folder, path.parent) or confirm("folder_missing", default=False):
            watches[folder] = ask("allow", _read_grant, usual=USUAL_GRANT)
    return watches


def _read_folder(answer: str) -> str:
    """In the config a relative folder would count from the config's, not from here."""
    if len(answer) > 1 and answer[0] == answer[-1] and answer[0] in "\"'":
        answer = answer[1:-1]
    if "\0" in answer:
        raise NotUnderstood("not_a_folder")
    return answer if answer[:1] in ("", "~", "$") else os.path.abspath(answer)


def _read_grant(answer: str) -> dict[Action, int]:
    answer = re.sub(r"\s*=\s*", "=", answer.lower().replace("_", "-"))
    if answer in ("", "all"):
        return dict(USUAL_GRANT)
    if answer == "none":
        return {}
    grant = {}
    for entry in answer.replace(",", " ").split():
        match = re.fullmatch(r"([a-z-]+)(?:=([0-9]{1,6}))?", entry)
        if not match or match[1] not in USUAL_GRANT:
            raise NotUnderstood("not_a_grant")
        grant[Action(match[1])] = int(match[2] or USUAL_GRANT[Action(match[1])])
    return grant

"""`init` asks its questions, and writes nothing until every answer is in.

Questions and remarks are named by their blocks in `setup.j2`, or in a chat's own template.
"""

import asyncio
import os
import re
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError

from ...adapters.chats import Chat, Sender
from ...adapters.chats.registry import CHATS
from ...adapters.chats.table import ChatTable
from ...adapters.control_socket import daemon_runs
from ...adapters.os_keyring import KeyringTrouble
from ...adapters.problems import Problem
from ...adapters.settings import WebAddress, spelled
from ...adapters.values import folder_exists, written_folder
from ...adapters.verifiers.git import repository_root
from ...adapters.waiting import at_most
from ...supervisor.model.enums import Action
from ...templates import untrusted
from ...templates.words import say
from ..config.files import ConfigError, parse_toml, read_text, state_dir_from
from ..config.load import parse_config
from ..config.secrets import Secrets
from . import detection, saving, suggest, tokens
from .questions import NotUnderstood, ask, confirm, section, tell
from .rules import TASK_GRANT, USUAL_GRANT, as_written, project_name

T = TypeVar("T")
PATIENCE = 180  # for the first message
ACKNOWLEDGE = 0.3  # seconds to confirm the message to the chat, or `run` would get it again
OFFERED = [name for name, table in CHATS.items() if table.init_key]
_TOKEN = re.compile(r"[\w:.-]+", re.ASCII)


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
    env_file = None if in_keyring else path.with_name(".env")
    section("written", path=path, chats=bool(values), env_file=env_file, backup=backup)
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
    """Returns the config, its tokens, and whether there is a keyring for them."""
    state_dir = str(earlier.get("state_dir") or "")
    by_hand = [name for name in CHATS if name not in OFFERED]
    chosen = ask("which_chats", _read_chats, offered=OFFERED, by_hand=by_hand)
    kept = {name: _own_address(path, name, earlier.get(name)) for name in chosen}
    if chosen and daemon_runs(state_dir_from(state_dir, path)):
        raise ConfigError(say("setup.stop_the_daemon"))
    in_keyring = bool(chosen) and tokens.has_keyring()
    if chosen and not in_keyring:
        section("tokens.no_keyring", env_file=path.with_name(".env"))
    chats, values, known = {}, {}, Secrets(path)
    with asyncio.Runner() as runner:
        for name in chosen:
            questions = _ChatQuestions(runner, CHATS[name], kept[name])
            chats[name] = questions.ask_all(known)
            values |= questions.tokens
    facts = {"state_dir": state_dir, "chats": chats, "watches": _ask_watches(path)}
    return say("config_toml.file", toml=saving.toml, **facts) + "\n", values, in_keyring


def _earlier_settings(path: Path) -> dict[str, Any]:
    """The old config is not validated, since `init` is also the way out of a broken config."""
    try:
        return _respelled(parse_toml(read_text(path)))
    except (ConfigError, ValueError):
        return {}


def _respelled(table: object) -> dict[str, Any]:
    return {spelled(key): value for key, value in table.items()} if isinstance(table, dict) else {}


def _own_address(path: Path, chat: str, earlier: object) -> dict[str, str]:
    """The chat's `api_url` in the earlier config, unless it is the usual one."""
    if (given := _respelled(earlier).get("api_url")) is None:
        return {}
    try:
        url = TypeAdapter(WebAddress).validate_python(given)
    except ValidationError:
        raise ConfigError(say("setup.bad_api_url", path=path, chat=chat)) from None
    return {} if url == CHATS[chat].model_fields["api_url"].default else {"api_url": url}


# ---- chats ----


def _read_chats(answer: str) -> list[str]:
    named = set(re.findall(r"\w+", answer.lower())) - {"and"} if answer else {OFFERED[0]}
    if named in ({"both"}, {"all"}):
        return OFFERED
    if named in ({"none"}, {"terminal"}):
        return []
    if not named or not named.issubset(OFFERED):
        raise NotUnderstood("not_a_chat", offered=OFFERED)
    return [name for name in OFFERED if name in named]


def _read_token(answer: str) -> str:
    token = answer.strip("\"'")
    if not _TOKEN.fullmatch(token):
        raise NotUnderstood("not_a_token")
    untrusted.protect(token)
    return token


class _ChatQuestions:
    """Asks for one chat's tokens, and learns its ids from a first message.

    The event loop runs only between questions, so that Ctrl-C at a prompt ends `init` at once.
    """

    def __init__(self, runner: asyncio.Runner, table: type[ChatTable], kept: dict) -> None:
        """`kept` holds the keys that are taken over from the earlier config."""
        self.tokens = dict.fromkeys(table.tokens, "")
        self._runner, self._table, self._name, self._kept = runner, table, table.name, kept
        self._settings = table.model_construct(None, **{table.init_key: ""} | kept)
        self._senders = asyncio.Queue[Sender]()

    def ask_all(self, known: Secrets) -> dict[str, object]:
        """Returns the keys of the chat's section."""
        section(f"{self._name}.intro")
        for name in self.tokens:
            self._ask_token(name, known)
        sender = self._find_operator()
        found = {
            self._table.init_key: sender.chat,
            "topic": sender.topic,
            "operators": [sender.user],
        }
        keys = {key: value for key, value in found.items() if value}
        self._settings = self._table.model_validate(keys | self._kept)
        for problem in self._runner.run(self._using(lambda chat: chat.check(thorough=True))):
            tell("chat_problem", chat=self._name, problem=problem)
        section("excerpts_intro", chat=self._name)
        excerpts = {"excerpts": confirm("excerpts", default=sender.private, chat=self._name)}
        return {key: getattr(self._settings, key) for key in keys} | excerpts | self._kept

    async def _using(self, call: Callable[[Chat], Awaitable[T]]) -> T:
        chat = self._settings.open(self.tokens)
        try:
            return await call(chat)
        finally:
            await chat.close()

    def _ask_token(self, name: str, known: Secrets) -> None:
        stored, exported = None, bool(os.environ.get(name))
        with suppress(ConfigError):  # a faulty keyring is reported when the token is stored
            stored = known.get(name)
        token = stored if stored and _TOKEN.fullmatch(stored) else None
        if token and not confirm("use_known_token", default=True, name=name, exported=exported):
            token = None
        while True:
            token = self.tokens[name] = token or ask("token", _read_token, hidden=True, name=name)
            problems = self._runner.run(self._using(lambda chat: chat.check_latest_token()))
            if not problems:
                break
            tell("token_failed", chat=self._name, name=name, problem=problems[0])
            if problems[0].fatal or not confirm("try_again", default=True):
                token = None
        tell("token_works", name=name, shadowed=exported and token != stored)

    def _find_operator(self) -> Sender:
        """Anyone can write to a bot, so only a sender whom the person confirms is taken."""
        hearing = self._runner.get_loop().create_task(self._using(self._hear))
        try:
            while True:
                sender = self._runner.run(self._next_sender())
                if hearing.done():
                    hearing.result()
                if sender is None:
                    if not confirm("keep_waiting", default=True):
                        raise EOFError
                elif not sender.in_person:
                    tell("not_a_person")
                elif confirm("is_this_you", default=False, sender=sender):
                    return sender
                else:
                    tell("still_waiting")
        finally:
            # A chat's library can swallow a cancellation, so repeat it until the task ends.
            while hearing.cancel():
                self._runner.run(asyncio.wait([hearing], timeout=1))

    async def _hear(self, chat: Chat) -> None:
        invited, told = False, None

        def report(problem: Problem | None) -> None:
            nonlocal invited, told
            if problem is None and not invited:
                tell(f"{self._name}.write_now", chat=chat)
                invited = True
            elif problem and problem != told:
                tell("chat_problem", chat=self._name, problem=(told := problem))

        await chat.find_senders(self._senders.put_nowait, report)

    async def _next_sender(self) -> Sender | None:
        sender = None
        async with at_most(PATIENCE):
            sender = await self._senders.get()
            await asyncio.sleep(ACKNOWLEDGE)
        return sender


# ---- folders and their grants ----


class _Rule(NamedTuple):
    cwd: str
    real: Path
    allow: dict[Action, int]
    contract: dict[str, Any]
    name: str | None


def _ask_watches(path: Path) -> list[_Rule]:
    """Returns each folder's rule, before that of any folder that holds it."""
    section("watch_intro")
    here = detection.project_at(Path(os.path.realpath(".")))
    offered = as_written(here) if here and here != Path.home() else ""
    rules: dict[str, _Rule] = {}

    def read(answer: str) -> str:
        return "" if answer.lower() == "none" else _read_folder(answer) or offered

    while folder := ask("folder", read, first=not rules, offered=offered):
        if folder_exists(folder, path.parent) or confirm("folder_missing", default=False):
            real = Path(os.path.realpath(written_folder(folder, path.parent)))
            taken = [rule.name for rule in rules.values() if rule.cwd != folder]
            rules[folder], offered = _ask_rule(folder, real, taken), ""
    return sorted(rules.values(), key=lambda rule: -len(rule.real.parts))


def _ask_rule(cwd: str, real: Path, taken: list[str | None]) -> _Rule:
    grant = ask("allow", _read_grant, usual=USUAL_GRANT, for_tasks=TASK_GRANT)
    contract = _ask_contract(real)
    if contract and grant.get(Action.START) and repository_root(real) and not set(cwd) & set("*?"):
        tell("project", name=(name := project_name(real, taken)))
        return _Rule(cwd, real, grant, contract, name)
    grant = {action: count for action, count in grant.items() if action not in TASK_GRANT}
    return _Rule(cwd, real, grant, contract, None)


def _ask_contract(folder: Path) -> dict[str, Any]:
    commands = detection.test_commands(folder)
    contract = suggest.contract_for(commands)
    facts = {"commands": commands, "unsandboxed": "sandbox" in contract}
    if not (commands and confirm("try_tests", default=True, **facts)):
        return {}
    works = suggest.works(suggest.try_out(folder, contract, tell_how=True))
    tell("contract_taken" if works else "contract_left_out")
    return contract if works else {}


def _read_folder(answer: str) -> str:
    """Makes the path absolute, since in the config it would count from the config's folder."""
    if len(answer) > 1 and answer[0] == answer[-1] and answer[0] in "\"'":
        answer = answer[1:-1]
    if "\0" in answer:
        raise NotUnderstood("not_a_folder")
    return answer if answer[:1] in ("", "~", "$") else os.path.abspath(answer)


def _read_grant(answer: str) -> dict[Action, int]:
    answer = re.sub(r"\s*=\s*", "=", answer.lower().replace("_", "-"))
    everything = USUAL_GRANT | TASK_GRANT
    if answer in ("", "all"):
        return everything
    if answer == "none":
        return {}
    grant = {}
    for entry in answer.replace(",", " ").split():
        match = re.fullmatch(r"([a-z-]+)(?:=([0-9]{1,6}))?", entry)
        if not match or match[1] not in everything:
            raise NotUnderstood("not_a_grant")
        grant[Action(match[1])] = int(match[2] or everything[Action(match[1])])
    return grant

"""Parses the config, and turns it into the policy that the bot runs on."""

import os
import re
import tomllib
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import tzlocal
from pydantic import ValidationError

from ...adapters.chats.table import ChatTable
from ...adapters.settings import wrong_value
from ...adapters.values import folder_pattern, written_folder
from ...supervisor.model.policy import (
    Contract,
    Escalation,
    Policy,
    Project,
    QueuePolicy,
    Rule,
    Trigger,
    WorkerProfile,
)
from ...templates.untrusted import label, safe
from .files import ConfigError, parse_toml, read_config, state_dir_from
from .recipients import BadRecipient, Places
from .schema import ConfigFile, WatchTable

STEER_GRACE = 120


@dataclass(frozen=True)
class Config:
    path: Path
    text: str
    file: ConfigFile
    state_dir: Path
    policy: Policy
    chats: dict[str, ChatTable]  # by name: the main ones, and those that watch rules name

    @property
    def env_file(self) -> Path:
        return self.path.with_name(".env")


def load_config(given: str | None) -> Config:
    return parse_config(*read_config(given))


def parse_config(path: Path, text: str) -> Config:
    try:
        file = ConfigFile.model_validate(parse_toml(text))
        policy = _policy(file, path.parent, places := Places(file))
    except BadRecipient as error:
        problem = f"{path}: {error}"
    except tomllib.TOMLDecodeError as error:
        problem = f"{path} is not valid TOML: {_syntax_error(error, text)}"
    except ValidationError as error:
        problem = "\n".join(f"{path}: {wrong_value(e)}" for e in error.errors())
    except UnicodeEncodeError as error:
        problem = f'{path}: this locale cannot name "{error.object}"; set LC_ALL=C.UTF-8'
    except (ValueError, RecursionError) as error:
        problem = f"{path} cannot be read ({error}). Is it the right file?"
    else:
        return Config(path, text, file, state_dir_from(file.state_dir, path), policy, places.tables)
    raise ConfigError(safe(problem))


def policy_under(config: Config, gateways: dict[str, Any]) -> Policy:
    """A node pages as its gateway does, but for the keys that its own `[paging]` sets."""
    own, zone, summary_at = config.file.paging, gateways["timezone"], gateways["summary_at"]
    taken = {key: gateways[key] for key in type(own).model_fields.keys() - own.model_fields_set}
    file = config.file.model_copy(update={"paging": own.model_copy(update=taken)})
    policy = replace(_policy(file, config.path.parent, Places(file)), summary_at=summary_at)
    with suppress(LookupError, ValueError, OSError):  # this machine may not know the zone
        return replace(policy, timezone=ZoneInfo(config.file.timezone or zone))
    return policy


def _policy(file: ConfigFile, folder: Path, places: Places) -> Policy:
    paging, watchdog = file.paging, file.watchdog
    contracts = {name: table.contract(name) for name, table in file.contracts.items()}
    return Policy(
        rules=tuple(
            _with_recipients(_rule(watch, folder, contracts), watch, places, f"watch[{number}]")
            for number, watch in enumerate(file.watch, 1)
        ),
        contracts=contracts,
        threshold=file.reader.threshold,
        after=paging.after,
        stall=paging.stall,
        remind=paging.remind,
        reminders=paging.reminders,
        quiet_hours=paging.quiet_hours,
        summary_at=tuple(file.summary.at),
        timezone=ZoneInfo(file.timezone) if file.timezone else machine_zone(),
        steer_on_stall=watchdog.steer,
        steer_grace=watchdog.grace or min(STEER_GRACE, paging.stall),
        abort_on_stall=watchdog.on_exhausted == "abort",
        queue=QueuePolicy(**dict(file.queue)),
    )


def _rule(watch: WatchTable, folder: Path, contracts: dict[str, Contract]) -> Rule:
    given, pull_requests = watch.contract, watch.promote == "pull-request"
    return Rule(
        cwd=folder_pattern(watch.cwd, folder),
        folder=os.path.realpath(written_folder(watch.cwd, folder)),
        allow=watch.allow,
        expires=watch.expires,
        steer_notes=watch.steer_notes,
        contract=contracts[given] if isinstance(given, str) else given and given.contract(None),
        worker=WorkerProfile(watch.worker.trust, watch.worker.policy),
        conditions={action: tuple(named) for action, named in watch.conditions.items()},
        prohibit=watch.prohibit,
        scope=watch.scope,
        triggers=tuple(Trigger(each.skill.lstrip("$"), each.when) for each in watch.handoff),
        project=Project(watch.name, watch.base, watch.setup, pull_requests) if watch.name else None,
        stall=watch.stall,
        go_on=watch.go_on,
    )


def _with_recipients(rule: Rule, watch: WatchTable, places: Places, key: str) -> Rule:
    recipients, escalations = places.recipients(watch, key), []
    for number, table in enumerate(watch.escalate, 1):
        at = f"{key}.escalate[{number}]"
        if not (next_people := places.recipients(table, at)):
            example = "telegram = { chat_id = 2002, operators = [2002] }"
            raise BadRecipient(f"{at}: names nobody; add a chat, as in {example}")
        escalations.append(Escalation(table.after, next_people))
    return replace(rule, recipients=recipients, escalations=tuple(escalations))


def machine_zone() -> tzinfo:
    try:
        return tzlocal.get_localzone()
    except (LookupError, ValueError, OSError):
        return UTC


# ---- what is wrong with a config, in words that name the place and the fix ----

_MAY_BE_SECRET = re.compile(r"token|secret|key|passw|url|@", re.IGNORECASE)
_SLIPS = {
    r"^```": "Remove the Markdown fence.",
    r"twice|overwrite": "Keep one of them; only [[watch]] and the like may repeat.",
    r"[“”„‘’«»]": "Replace the curly quotes with straight ones.",
    r"Unescaped '\\'|Invalid hex": "Put text that holds a backslash in 'single quotes'.",
    r"=\s*(?i:true|false|yes|no|on|off)\s*(?:#.*)?$": "Write true or false, in lower case.",
    r"=\s*\d+(?:,\d{3})+\s*(?:#.*)?$": "Write the number without commas.",
    r"^(?://|;)": "A comment starts with #.",
    r"^[\w-]+\s*:": 'Write key = "value", with an equals sign.',
}
_QUOTE_IT = 'Text, times and durations need straight quotes, as in after = "30s".'


def _syntax_error(error: tomllib.TOMLDecodeError, text: str) -> str:
    place = re.search(r"at line (\d+)", str(error))
    line = (text.split("\n")[int(place[1]) - 1] if place else text.split("\n")[-1]).strip(" \t")
    said = f"{error}\n{line}"
    slips = (fix for signs, fix in _SLIPS.items() if re.search(signs, said, re.MULTILINE))
    fix = next(slips, _QUOTE_IT)
    if unseen := [c for c in line if c != " " and unicodedata.category(c) in ("Zs", "Cf")]:
        fix = f"Type the line again: it holds an invisible {unicodedata.name(unseen[0]).lower()}."
    shown = f"\n  {label(line, 100)}\n" if line and not _MAY_BE_SECRET.search(line) else " "
    return f"{error}.{shown}{fix}"

"""From the config's text to what the bot runs on."""

import os
import tomllib
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import tzlocal
from pydantic import ValidationError

from ...supervisor.acceptance.workers import WorkerProfile
from ...supervisor.model.contract import Contract
from ...supervisor.model.policy import Policy, Rule, Trigger
from ...templates.untrusted import safe
from . import explaining
from .files import ConfigError, read_config, state_dir_from
from .schema import ConfigFile, WatchTable
from .values import folder_pattern, written_folder

STEER_GRACE = 120


@dataclass(frozen=True)
class Config:
    path: Path
    text: str
    file: ConfigFile
    state_dir: Path
    policy: Policy

    @property
    def env_file(self) -> Path:
        return self.path.with_name(".env")


def load_config(given: str | None) -> Config:
    return parse_config(*read_config(given))


def parse_config(path: Path, text: str) -> Config:
    try:
        file = ConfigFile.model_validate(tomllib.loads(text))
        policy = _policy(file, path.parent)
    except tomllib.TOMLDecodeError as error:
        problem = f"{path} is not valid TOML: {explaining.syntax_error(error, text)}"
    except ValidationError as error:
        problem = "\n".join(f"{path}: {explaining.wrong_value(e)}" for e in error.errors())
    except UnicodeEncodeError as error:
        problem = f'{path}: this locale cannot name "{error.object}"; set LC_ALL=C.UTF-8'
    except (ValueError, RecursionError) as error:
        problem = f"{path} cannot be read ({error}). Is it the right file?"
    else:
        return Config(path, text, file, state_dir_from(file.state_dir, path), policy)
    raise ConfigError(safe(problem))


def policy_under(config: Config, gateways: dict[str, Any]) -> Policy:
    """A node pages as its gateway does, but for the keys that its own `[paging]` sets."""
    own, zone, summary_at = config.file.paging, gateways["timezone"], gateways["summary_at"]
    taken = {key: gateways[key] for key in type(own).model_fields.keys() - own.model_fields_set}
    file = config.file.model_copy(update={"paging": own.model_copy(update=taken)})
    policy = replace(_policy(file, config.path.parent), summary_at=summary_at)
    with suppress(LookupError, ValueError, OSError):  # this machine may not know the zone
        return replace(policy, timezone=ZoneInfo(config.file.timezone or zone))
    return policy


def _policy(file: ConfigFile, folder: Path) -> Policy:
    paging, watchdog = file.paging, file.watchdog
    contracts = {name: table.contract(name) for name, table in file.contracts.items()}
    return Policy(
        rules=tuple(_rule(watch, folder, contracts) for watch in file.watch),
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
    )


def _rule(watch: WatchTable, folder: Path, contracts: dict[str, Contract]) -> Rule:
    given = watch.contract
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
    )


def machine_zone() -> tzinfo:
    try:
        return tzlocal.get_localzone()
    except (LookupError, ValueError, OSError):
        return UTC

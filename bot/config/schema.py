"""The config's keys. Those of a chat or a source of threads are in its own folder."""

import difflib
import math
import os
import re
import zoneinfo
from datetime import time
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    WrapValidator,
    create_model,
    model_validator,
)

from ...adapters import values
from ...adapters.agents.registry import SOURCES
from ...adapters.agents.table import SourceTable
from ...adapters.catalog.records import host_id
from ...adapters.chats.registry import CHATS
from ...adapters.chats.table import ChatTable
from ...adapters.settings import (
    ByName,
    Count,
    Duration,
    Listed,
    NoSwitch,
    Number,
    Period,
    Table,
    WebAddress,
    Word,
    keyword,
    respelled,
    unknown,
)
from ...supervisor.model.enums import Action
from ...supervisor.model.policy import Condition, Gap
from ...supervisor.reading.labels import THRESHOLD
from .contracts import ContractTable, Text, WorkerTable, can_match, inside
from .fleet import FLEET_KEY, NODE_KEY, FleetTable, NodeTable

SHORTEST_HISTORY = 7 * 86400  # the board shows a week, and a chat may repeat an event for a day
MOST_ESCALATIONS = 10
_SHORT_NAMES = {"handoff": Action.SEND_HANDOFF, "delta": Action.SEND_DELTA}
_SERVER = ("app-server", "--listen", "stdio://")

Filled = Annotated[str, Field(min_length=1)]
Port = Annotated[Number, Field(ge=0, le=65535)]  # 0 takes any that is free


def _variable(example: str, secret: str) -> AfterValidator:
    def check(name: str) -> str:
        if not re.fullmatch(r"[A-Za-z]\w*", name):
            raise ValueError(f'needs a variable\'s name, such as "{example}", not {secret} itself')
        return name

    return AfterValidator(check)


# ---- when to page ----


def _zone(name: str) -> str:
    try:
        return zoneinfo.ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        names = {known.lower(): known for known in zoneinfo.available_timezones()}
    if known := names.get(name.lower().replace(" ", "_")):
        return known
    guess = difflib.get_close_matches(name, list(names.values()), n=1) or ["Europe/Berlin"]
    raise ValueError(f'unknown time zone "{name}"; use a name such as "{guess[0]}"')


class PagingTable(Table):
    after: Duration = 30
    stall: Period = 600
    remind: Period = 900
    reminders: Count = 2
    quiet_hours: Annotated[tuple[time, time] | None, BeforeValidator(values.daily_window)] = None


class WatchdogTable(Table):
    steer: bool = True
    grace: Period | None = None
    on_exhausted: Annotated[Literal["notify", "abort"], Word] = "notify"


class SummaryTable(Table):
    at: Annotated[list[Annotated[time, BeforeValidator(values.time_of_day)]], Listed] = [time(8)]


class ReaderTable(Table):
    threshold: Annotated[float, NoSwitch, Field(ge=0, le=1)] = THRESHOLD


class JudgeTable(Table):
    url: WebAddress
    model: Filled
    api_key_env: Annotated[str, _variable("JUDGE_API_KEY", "the key")] | None = None
    timeout: Period = 20


# ---- what is watched, and what may be done to it ----


def _actions(value: object) -> object:
    if not isinstance(value, dict):
        raise ValueError("needs a value for each action, as in { steer = 5, abort = 3 }")
    counts = {_SHORT_NAMES.get(name, name): n for name, n in respelled(value, "-").items()}
    for name in counts.keys() - set(Action):
        raise unknown("action", name, list(Action))
    return counts


def _inline_or_named(value: object, _: object) -> ContractTable | str:
    """Chooses the form by hand, since a union's error would speak of both."""
    return value.strip().lower() if isinstance(value, str) else ContractTable.model_validate(value)


class TriggerTable(Table):
    skill: Filled
    when: Annotated[Gap, keyword()]


Conditions = Annotated[list[Annotated[Condition, keyword()]], Listed]
_Guard = Annotated[Text, AfterValidator(can_match), inside("the top of the repository")]
Guarded = Annotated[tuple[_Guard, ...], Listed]


# The keys of a chat's section that differ for one rule. `recipients.py` checks them.
_overrides: dict = dict.fromkeys(CHATS, (dict[str, object] | None, None))
RecipientsTable = create_model("RecipientsTable", __base__=Table, **_overrides)


class EscalationTable(RecipientsTable):
    after: Period


def _project_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,39}", name) or re.fullmatch(r"[tq]\d+|all", name):
        raise ValueError('needs one word of at most 40 characters, such as "shop"')
    return name


class WatchTable(RecipientsTable):
    cwd: Filled
    name: Annotated[str, AfterValidator(_project_name), Word] | None = None
    base: Filled | None = None
    setup: Text | None = None
    promote: Annotated[Literal["merge", "pull-request"], keyword("-")] = "merge"
    stall: Period | None = None
    go_on: bool = False
    allow: Annotated[dict[Action, Count], BeforeValidator(_actions)] = {}
    expires: Period = 86400
    steer_notes: bool = False
    contract: Annotated[ContractTable | str | None, WrapValidator(_inline_or_named)] = None
    worker: WorkerTable = WorkerTable()
    conditions: Annotated[dict[Action, Conditions], BeforeValidator(_actions)] = {}
    prohibit: Guarded = ()
    scope: Guarded = ()
    handoff: Annotated[list[TriggerTable], Listed] = []
    escalate: Annotated[list[EscalationTable], Listed, Field(max_length=MOST_ESCALATIONS)] = []

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.name and set(self.cwd) & set("*?"):
            raise ValueError("a project is one folder; remove `name`, or the glob from `cwd`")
        for key in () if self.name else self.model_fields_set & {"base", "setup", "promote"}:
            raise ValueError(f'`{key}` is for a project\'s tasks; add a name, as in name = "shop"')
        if self.go_on and not self.allow.get(Action.CONTINUE):
            raise ValueError("`go_on` needs `continue` in `allow`")
        return self


class QueueTable(Table):
    parallel: Annotated[Number, Field(ge=1, le=64)] = 2
    hours: Annotated[tuple[time, time] | None, BeforeValidator(values.daily_window)] = None
    task_tokens: Annotated[Number, Field(ge=1)] | None = None
    night_tokens: Annotated[Number, Field(ge=1)] | None = None


class VerifierTable(Table):
    at_once: Annotated[Number, Field(ge=1, le=64)] = 2


# ---- where agents are found ----


class EndpointTable(Table):
    """A Codex app-server at a URL, or one behind a command."""

    id: Annotated[str, Field(pattern=r"^[\w.-]+$", max_length=4096)]
    label: Annotated[str, Field(min_length=1, max_length=256)] | None = None
    transport: Annotated[Literal["stdio-proxy", "websocket"] | None, keyword("-")] = None
    url: str | None = None
    auth_token_env: str | None = None
    command: Filled | None = None
    args: list[Annotated[str, StringConstraints(strip_whitespace=False)]] | None = None
    cwd: Filled | None = None

    @property
    def host_id(self) -> str:
        return host_id("gateway", self.id)

    def program(self, folder: Path) -> tuple[list[str], Path]:
        """A stdio-proxy's command line, and where it runs. `folder` is the config's."""
        arguments = _SERVER if self.args is None else self.args
        command = [os.path.expanduser(self.command or ""), *arguments]
        return command, Path(values.written_folder(self.cwd or ".", folder))

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if (self.url is None) == (self.command is None):
            raise ValueError("needs either `url` or `command`, and not both")
        kind, key, others = (
            ("stdio-proxy", "command", ["auth_token_env"])
            if self.url is None
            else ("websocket", "url", ["args", "cwd"])
        )
        if self.transport not in (None, kind):
            raise ValueError(f'`{key}` goes with transport = "{kind}"')
        for other in others:
            if getattr(self, other) is not None:
                raise ValueError(f"`{other}` does not go with `{key}`; remove it")
        if self.url is None:
            return self
        if not self.url.startswith(("unix://", "ws://", "wss://")):
            raise ValueError("`url` needs to start with unix://, ws:// or wss://")
        if urlsplit(self.url).password:
            raise ValueError("`url` holds a secret; name its variable in `auth_token_env` instead")
        return self


# ---- running the bot, and who else may use it ----


def _keep(value: object) -> float:
    if re.fullmatch(r"for[-_ ]?ever|always", str(value).strip().lower()):
        return math.inf
    try:
        seconds = values.seconds(value)
    except ValueError:
        seconds = 0
    if seconds < SHORTEST_HISTORY:
        raise ValueError('needs a duration from "7d" to "366d", or "forever"')
    return seconds


class HistoryTable(Table):
    keep: Annotated[float, BeforeValidator(_keep)] = 30 * 86400


def _origin(url: str) -> str:
    """The address as a browser names it in the `Origin` header."""
    parts = urlsplit(url.lower())
    extra = parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc
    if parts.scheme != "https" or not parts.hostname or extra or parts.port == 0:
        raise ValueError(
            'needs the tunnel\'s address with no path, as in "https://box.example.net"'
        )
    return f"https://{parts.netloc.removesuffix(':443')}"


class WebTable(Table):
    port: Port = 8737
    url: Annotated[str, AfterValidator(_origin)] | None = None
    excerpts: bool = True


class DeadmanTable(Table):
    url_env: Annotated[str, _variable("DEADMAN_URL", "the address")] = "DEADMAN_URL"
    every: Period = 60


class PeersTable(Table):
    allow_raw_transcripts: bool = False
    allow_write_controls: bool = False


class A2aTable(Table):
    port: Port = 8738


_sections: dict = {name: (table | None, None) for name, table in CHATS.items()}
_sections |= {t.name: (t, t()) if t.always else (t | None, None) for t in SOURCES}
_Registered = create_model("Registered", __base__=Table, **_sections)


class ConfigFile(_Registered):
    state_dir: str | None = None
    timezone: Annotated[str, AfterValidator(_zone)] | None = None
    paging: PagingTable = PagingTable()
    watchdog: WatchdogTable = WatchdogTable()
    fleet: FleetTable | None = None
    node: NodeTable | None = None
    summary: SummaryTable = SummaryTable()
    history: HistoryTable = HistoryTable()
    reader: ReaderTable = ReaderTable()
    judge: JudgeTable | None = None
    watch: Annotated[list[WatchTable], Listed] = []
    contracts: Annotated[dict[str, ContractTable], ByName] = {}
    queue: QueueTable = QueueTable()
    verifier: VerifierTable = VerifierTable()
    endpoints: Annotated[list[EndpointTable], Listed] = []
    web: WebTable | None = None
    deadman: DeadmanTable | None = None
    peers: PeersTable = PeersTable()
    a2a: A2aTable | None = None

    @property
    def chats(self) -> dict[str, ChatTable]:
        """The configured chats, by name."""
        return {name: table for name in CHATS if (table := getattr(self, name))}

    @property
    def sources(self) -> list[SourceTable]:
        return [table for source in SOURCES if (table := getattr(self, source.name))]

    @property
    def chat_secrets(self) -> list[str]:
        return [name for table in self.chats.values() for name in table.tokens]

    @property
    def link_secrets(self) -> list[str]:
        """The secrets that are read only at the start."""
        names = [self.fleet and FLEET_KEY, self.node and NODE_KEY]
        names += [self.deadman and self.deadman.url_env]
        names += [endpoint.auth_token_env for endpoint in self.endpoints]
        return [name for name in names if name]

    @property
    def secrets(self) -> list[str]:
        """The names of all the variables that this config takes a secret from."""
        judge = self.judge and self.judge.api_key_env
        return [*self.chat_secrets, *self.link_secrets, *([judge] if judge else [])]

    @model_validator(mode="after")
    def _distinct_endpoints(self) -> Self:
        for key in ("id", "url"):
            given = [value for endpoint in self.endpoints if (value := getattr(endpoint, key))]
            if len(set(given)) < len(given):
                raise ValueError(f"two [[endpoints]] have the same `{key}`; give each its own")
        return self

    @model_validator(mode="after")
    def _distinct_projects(self) -> Self:
        names = [watch.name for watch in self.watch if watch.name]
        for name in (name for name in names if names.count(name) > 1):
            raise ValueError(f'two [[watch]] rules have the name "{name}"; give each its own')
        return self

    @model_validator(mode="after")
    def _named_contracts_exist(self) -> Self:
        for number, watch in enumerate(self.watch, 1):
            if isinstance(watch.contract, str) and watch.contract not in self.contracts:
                name = watch.contract
                raise ValueError(
                    f"watch[{number}].contract: there is no [contracts.{name}]; add it"
                )
        return self

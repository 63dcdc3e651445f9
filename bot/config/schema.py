"""The config's keys. `docs/config.md` says what each means."""

import difflib
import re
import zoneinfo
from datetime import time
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    WrapValidator,
    model_validator,
)

from ...supervisor.model.enums import Action
from ...supervisor.model.policy import Condition, Gap
from ...supervisor.reading.labels import THRESHOLD
from . import values
from .contracts import ContractTable, Text, WorkerTable
from .endpoints import EndpointTable
from .fleet import FleetTable, NodeTable
from .history import HistoryTable
from .monitoring import DeadmanTable, WebTable
from .peers import A2aTable, PeersTable
from .screens import OlyTable, TmuxTable
from .tables import (
    ByName,
    Count,
    Duration,
    Listed,
    NoSwitch,
    Number,
    Period,
    Table,
    Word,
    can_match,
    keyword,
    respelled,
    unknown,
)
from .transcripts import TranscriptsTable

# Telegram sends these for every anonymous admin, and for every post made as a channel.
_ANONYMOUS = {1087968824, 136817688}


LONGEST_WAIT = 23 * 3600  # an agent gives its hook a day
_SHORT_NAMES = {"handoff": Action.SEND_HANDOFF, "delta": Action.SEND_DELTA}


def _actions(value: object) -> object:
    if not isinstance(value, dict):
        raise ValueError("needs a value for each action, as in { steer = 5, abort = 3 }")
    counts = {_SHORT_NAMES.get(name, name): n for name, n in respelled(value, "-").items()}
    for name in counts.keys() - set(Action):
        raise unknown("action", name, list(Action))
    return counts


def _zone(name: str) -> str:
    try:
        return zoneinfo.ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        names = {known.lower(): known for known in zoneinfo.available_timezones()}
    if known := names.get(name.lower().replace(" ", "_")):
        return known
    guess = difflib.get_close_matches(name, list(names.values()), n=1) or ["Europe/Berlin"]
    raise ValueError(f'unknown time zone "{name}"; use a name such as "{guess[0]}"')


def _web_address(url: str) -> str:
    if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname:
        raise ValueError("needs an address that starts with https://")
    return url.rstrip("/")


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*", name):
        raise ValueError('needs a variable\'s name, such as "JUDGE_API_KEY", not the key itself')
    return name


def _person(user: int) -> int:
    if user in _ANONYMOUS or user <= 0:
        raise ValueError(f"{user} is not one person's id; `threadwarden init` finds yours")
    return user


def _slack_id(kind: str, first: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(f"[{first}][A-Z0-9]+", value.upper()) or (
            value.isalpha() and value.islower()
        ):
            raise ValueError(
                f'needs the {kind}\'s id, such as "{first[0]}012AB3CD", not its name;'
                " `threadwarden init` finds it"
            )
        return value.upper()

    return AfterValidator(check)


def _lark_id(kind: str, prefix: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(f"{prefix}[A-Za-z0-9_-]+", value):
            raise ValueError(
                f'needs the {kind}, which starts with "{prefix}"; docs/setup.md says how to find it'
            )
        return value

    return AfterValidator(check)


WebAddress = Annotated[str, AfterValidator(_web_address)]


class TelegramTable(Table):
    chat_id: Number
    topic: Number | None = None
    operators: Annotated[list[Annotated[Number, AfterValidator(_person)]], Listed] = []
    excerpts: bool = False
    api_url: WebAddress = "https://api.telegram.org"


class SlackTable(Table):
    channel: Annotated[str, _slack_id("channel", "CDG")]
    operators: Annotated[list[Annotated[str, _slack_id("member", "UW")]], Listed] = []
    excerpts: bool = False
    api_url: WebAddress = "https://slack.com/api"


class LarkTable(Table):
    chat_id: Annotated[str, _lark_id("chat's id", "oc_")]
    operators: Annotated[list[Annotated[str, _lark_id("person's open id", "ou_")]], Listed] = []
    excerpts: bool = False
    api_url: WebAddress = "https://open.larksuite.com"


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


def _short_enough_to_wait(seconds: float) -> float:
    if seconds > LONGEST_WAIT:
        raise ValueError(f'needs at most "{LONGEST_WAIT // 3600}h"')
    return seconds


class HooksTable(Table):
    wait: Annotated[Duration, AfterValidator(_short_enough_to_wait)] = 3600


class SummaryTable(Table):
    at: Annotated[list[Annotated[time, BeforeValidator(values.time_of_day)]], Listed] = [time(8)]


def _inline_or_named(value: object, _: object) -> ContractTable | str:
    """Picked by hand, since a union's error would speak of both forms."""
    return value.strip().lower() if isinstance(value, str) else ContractTable.model_validate(value)


class TriggerTable(Table):
    skill: Annotated[str, Field(min_length=1)]
    when: Annotated[Gap, keyword()]


Conditions = Annotated[list[Annotated[Condition, keyword()]], Listed]


def _in_the_repository(glob: str) -> str:
    if glob.startswith(("/", "~")) or ".." in glob.split("/"):
        raise ValueError(f'"{glob}" must be relative to the top of the repository, and inside it')
    return glob.removeprefix("./")


_Guard = Annotated[Text, AfterValidator(can_match), AfterValidator(_in_the_repository)]
Guarded = Annotated[tuple[_Guard, ...], Listed]


class WatchTable(Table):
    cwd: Annotated[str, Field(min_length=1)]
    allow: Annotated[dict[Action, Count], BeforeValidator(_actions)] = {}
    expires: Period = 86400
    steer_notes: bool = False
    contract: Annotated[ContractTable | str | None, WrapValidator(_inline_or_named)] = None
    worker: WorkerTable = WorkerTable()
    conditions: Annotated[dict[Action, Conditions], BeforeValidator(_actions)] = {}
    prohibit: Guarded = ()
    scope: Guarded = ()
    handoff: Annotated[list[TriggerTable], Listed] = []


class VerifierTable(Table):
    at_once: Annotated[Number, Field(ge=1, le=64)] = 2


class ReaderTable(Table):
    threshold: Annotated[float, NoSwitch, Field(ge=0, le=1)] = THRESHOLD


class JudgeTable(Table):
    url: WebAddress
    model: Annotated[str, Field(min_length=1)]
    api_key_env: Annotated[str, AfterValidator(_variable)] | None = None
    timeout: Period = 20


class ConfigFile(Table):
    state_dir: str | None = None
    timezone: Annotated[str, AfterValidator(_zone)] | None = None
    telegram: TelegramTable | None = None
    slack: SlackTable | None = None
    lark: LarkTable | None = None
    paging: PagingTable = PagingTable()
    watchdog: WatchdogTable = WatchdogTable()
    fleet: FleetTable | None = None
    node: NodeTable | None = None
    hooks: HooksTable = HooksTable()
    summary: SummaryTable = SummaryTable()
    history: HistoryTable = HistoryTable()
    reader: ReaderTable = ReaderTable()
    judge: JudgeTable | None = None
    watch: Annotated[list[WatchTable], Listed] = []
    contracts: Annotated[dict[str, ContractTable], ByName] = {}
    verifier: VerifierTable = VerifierTable()
    endpoints: Annotated[list[EndpointTable], Listed] = []
    tmux: TmuxTable | None = None
    oly: OlyTable | None = None
    transcripts: TranscriptsTable | None = None
    web: WebTable | None = None
    deadman: DeadmanTable | None = None
    peers: PeersTable = PeersTable()
    a2a: A2aTable | None = None

    @model_validator(mode="after")
    def _distinct_endpoints(self) -> Self:
        for key in ("id", "url"):
            given = [value for endpoint in self.endpoints if (value := getattr(endpoint, key))]
            if len(set(given)) < len(given):
                raise ValueError(f"two [[endpoints]] have the same `{key}`; give each its own")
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

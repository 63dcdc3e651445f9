"""The tools that other agents get, with their arguments and locks. `peers.j2` words them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ....supervisor.model.enums import ErrorCode, Gate, Reason, Refusal
from ....supervisor.model.revisions import Authority, Operation, Relation, Standing
from ....supervisor.model.verbs import Effect, Verb
from ....supervisor.writing.deltas import MOST_CLAIMS
from ....templates.untrusted import label
from ....templates.words import say
from ...commands.grammar import KEY_PATTERN, LONGEST_WHY
from ...config.schema import PeersTable

Json = dict[str, Any]

MOST_TARGETS = 8
LONGEST_WAIT_MS = 600_000

Lock = Literal["allow_raw_transcripts", "allow_write_controls"]
Id = Annotated[str, Field(min_length=1, max_length=256, pattern=r"^[ -~]+$")]
Key = Annotated[str, Field(pattern=KEY_PATTERN)]
Switch = Annotated[bool, Field(strict=True)]

_CODES = {
    "thread_id": ErrorCode.INVALID_LAUNCH_ID,
    "reason": ErrorCode.INVALID_REASON,
    "idempotency_key": ErrorCode.INVALID_IDEMPOTENCY_KEY,
}
# Only described here: the delta's own rules check a claim, and name the one that is wrong.
_CLAIM: Json = {
    "type": "object",
    "required": ["claim_id", "operation", "status", "value", "authority", "evidence_refs"],
    "properties": {
        "claim_id": {"type": "string"},
        "operation": {"type": "string", "enum": list(Operation)},
        "status": {"type": "string", "enum": list(Standing)},
        "value": {"type": ["string", "null"]},
        "authority": {
            "type": "string",
            "enum": [each for each in Authority if each is not Authority.USER],
        },
        "evidence_refs": {"type": "array", "items": {"type": "string"}},
    },
}
_CLAIMS: Json = {"items": _CLAIM, "minItems": 1, "maxItems": MOST_CLAIMS}


class Denied(Refusal):
    """A refusal that only an agent gets. Its wording is in `templates/peers.j2`."""

    @property
    def envelope(self) -> Json:
        message = say(f"peers.{self.why}", **self.details)
        error = {"code": self.code, "message": message, "details": self.details}
        return {"ok": False, "error": error}


def unauthorized(why: str, **details: object) -> Denied:
    gate = Gate.AUTHORIZATION
    return Denied(ErrorCode.GATE_VIOLATION, why, missing=[gate], causes={gate: why}, **details)


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Listing(Arguments):
    include_stored: Switch = False
    max_stored_sessions: Annotated[int, Field(ge=1, le=1000, strict=True)] = 200


class OfThread(Arguments):
    thread_id: Id
    endpoint_id: Id | None = None


class Reading(OfThread):
    include_turns: Switch = False


class Status(Arguments):
    thread_id: Id | None = None


class Target(Arguments):
    thread_id: Id
    after_cursor: Id | None = None


class Waiting(Arguments):
    targets: Annotated[list[Target], Field(min_length=1, max_length=MOST_TARGETS)]
    timeout_ms: Annotated[int, Field(ge=0, le=LONGEST_WAIT_MS, strict=True)] = 60_000


class Interrupt(OfThread):
    turn_id: Id | None = None
    reason: Reason = Reason.EXPLICIT_ABORT
    idempotency_key: Key | None = None


class Intervention(OfThread):
    reason: Reason
    idempotency_key: Key


class Correction(OfThread):
    idempotency_key: Key


class Handoff(Correction):
    skill: Id
    why_now: Annotated[str, Field(min_length=1, max_length=LONGEST_WHY)]


class Delta(Correction):
    relation: Relation
    claims: Annotated[list[Any], Field(json_schema_extra=_CLAIMS)]
    supersedes_revision_ids: list[Id] | None = None
    revision_id: Id | None = None


@dataclass(frozen=True)
class Tool:
    arguments: type[Arguments]
    verb: Verb | None = None  # the one that it stands for
    quotes: bool = False  # it returns an agent's words

    @property
    def writes(self) -> bool:
        return self.verb is not None and self.verb.spec.effect is Effect.WRITES


TOOLS = {
    "codex_endpoint_probe": Tool(Arguments),
    "codex_sessions_list": Tool(Listing),
    "codex_session_read": Tool(Reading, quotes=True),
    "codex_session_interrupt": Tool(Interrupt, Verb.ABORT),
    "thread_status": Tool(Status),
    "thread_checkpoint": Tool(OfThread, Verb.CHECKPOINT),
    "threads_wait": Tool(Waiting),
    "thread_steer": Tool(Intervention, Verb.STEER),
    "thread_continue": Tool(Intervention, Verb.CONTINUE),
    "thread_skill_handoff": Tool(Handoff, Verb.HANDOFF),
    "thread_evidence_delta": Tool(Delta, Verb.DELTA),
}


def require(locks: PeersTable, lock: Lock) -> None:
    if not getattr(locks, lock):
        raise unauthorized("locked", lock=lock)


def admitted(locks: PeersTable, name: str, given: object) -> Arguments:
    """Checks a call's lock and arguments, and returns the arguments."""
    if (tool := TOOLS.get(name)) is None:
        raise Denied(ErrorCode.INVALID_ACTION, "unknown_tool", given=label(name), valid=list(TOOLS))
    if tool.writes:
        require(locks, "allow_write_controls")
    if tool.quotes:
        require(locks, "allow_raw_transcripts")
    try:
        return tool.arguments.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        field = label(".".join(map(str, first["loc"])), 80)
        code = _CODES.get(field, ErrorCode.INVALID_ARGUMENT)
        raise Denied(code, "bad_argument", field=field, problem=first["msg"]) from None

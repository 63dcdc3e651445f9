"""The enums that every part of the program shares, and the error for a refused command."""

from enum import StrEnum


class State(StrEnum):
    ATTENTION = "attention"
    FAILED = "failed"
    PROGRESSING = "progressing"
    IDLE = "idle"
    TERMINAL = "terminal"
    AMBIGUOUS = "ambiguous"


class Verdict(StrEnum):
    VERIFIED = "verified"
    FAILED = "failed"
    NEEDS_REVIEW = "needs_review"
    UNVERIFIED = "unverified"


class Action(StrEnum):
    """The kinds of write. Nothing else can reach an agent."""

    STEER = "steer"
    ABORT = "abort"
    CONTINUE = "continue"
    ANSWER = "answer"
    APPROVE_FOR_THREAD = "approve-for-thread"
    INSTRUCT = "instruct"
    APPROVE_HANDOFF = "approve-handoff"
    REVIEW = "review"
    SEND_HANDOFF = "send-skill-handoff"
    SEND_DELTA = "send-evidence-delta"
    START = "start"  # a task's first message, and the one that reopens it
    PROMOTE = "promote"  # it has a grant, but goes to the repository and not to an agent

    @property
    def usually_sent_as(self) -> "Action":
        """These have a grant of their own, but travel as another action does."""
        others = {Action.APPROVE_FOR_THREAD: Action.ANSWER, Action.INSTRUCT: Action.CONTINUE}
        return Action.CONTINUE if self is Action.START else others.get(self, self)


class Reason(StrEnum):
    STALE_PROGRESS = "stale_progress"
    HOST_UNRESPONSIVE = "host_unresponsive"
    USER_REQUEST = "user_request"
    POLICY_VIOLATION = "policy_violation"
    SCOPE_EXPANSION_DETECTED = "scope_expansion_detected"
    EXPLICIT_ABORT = "explicit_abort"


class Gate(StrEnum):
    CAPABILITY = "capability"
    LEASE = "lease"
    OPERATION = "operation"
    AUTHORIZATION = "authorization"


class GateProblem(StrEnum):
    """Why a gate is shut. A `Sight`, an `AttemptEnd` or a `GrantProblem` can also be the cause."""

    DETACHED = "detached"
    NOT_OFFERED = "not_offered"
    EXITED = "exited"
    OUT_OF_REACH = "out_of_reach"
    NO_LEASE = "no_lease"
    UNWATCHED = "unwatched"


class GrantProblem(StrEnum):
    NOT_GRANTED = "not_granted"
    EXPIRED = "expired"
    SPENT = "spent"
    UNMET = "conditions_unmet"


class HoldReason(StrEnum):
    """Why a message waits for approval. A `GrantProblem` can also be the reason."""

    NONE = ""  # a person proposed it
    POLICY = "policy"
    SKILL_UNREAD = "skill_unread"
    NOT_NOW = "not_now"


WhyHeld = HoldReason | GrantProblem


class Capability(StrEnum):
    TURN_EVENTS = "stream.turn_events"
    TOOL_EVENTS = "stream.tool_events"
    GET_STATE = "control.get_state"
    STEER = "control.steer"
    ABORT = "control.abort"
    START_TURN = "control.start_turn"
    ANSWER = "control.answer"
    REVIEW = "control.review"


CONTROLS = frozenset(Capability) - {
    Capability.TURN_EVENTS,
    Capability.TOOL_EVENTS,
    Capability.GET_STATE,
}


class Source(StrEnum):
    """How Threadwarden follows a thread. A thread has one source at a time."""

    CODEX = "codex"  # an app-server
    CODEX_HOOKS = "codex-hooks"
    CLAUDE_CODE = "claude-code"
    TMUX = "tmux"
    OLY = "oly"
    TRANSCRIPT = "transcript"

    @property
    def inferred(self) -> bool:
        """Whether the thread's state is guessed from its screen."""
        return self in (Source.TMUX, Source.OLY)

    def link(self, host: str) -> str:
        """The name of the link to this source on one host."""
        return host if self is Source.CODEX else f"{host}/{self}"


class Delivery(StrEnum):
    RESERVED = "reserved"
    ACCEPTED = "accepted"  # the host has it; the agent has not read it yet
    DELIVERED = "delivered"
    NOT_DELIVERED = "not-delivered"
    UNKNOWN = "delivery-unknown"


class Sight(StrEnum):
    """How well Threadwarden can see a thread."""

    LIVE = "live"
    UNLOADED = "unloaded"  # its host has unloaded it, or its process has ended
    FOREIGN = "foreign"  # another process owns it, or may
    HOST_LOST = "host_lost"
    UNRESPONSIVE = "unresponsive"
    GONE = "gone"  # archived, deleted, or closed before its first message


class TurnStatus(StrEnum):
    RUNNING = "running"
    COMPLETED = "completed"
    INTERRUPTED = "interrupted"
    FAILED = "failed"
    UNFINISHED = "unfinished"  # no end on record: crashed, or running in another process


class Failure(StrEnum):
    USAGE_LIMIT = "usage_limit"
    RATE_LIMIT = "rate_limit"
    SERVER = "server"
    CONNECTION = "connection"
    LOGIN = "login"
    CONTEXT_WINDOW = "context_window"
    ACCOUNT = "account"  # on hold, or to be verified
    MODEL = "model"  # not found
    POLICY = "policy"  # the provider or a hook refused the request
    BUDGET = "budget"  # the session's own
    DENIALS = "denials"  # too many of its requests were denied
    SANDBOX = "sandbox"
    CUT = "cut"  # the host died under the turn
    OTHER = "other"


class ErrorCode(StrEnum):
    INVALID_ACTION = "INVALID_ACTION"
    INVALID_REASON = "INVALID_REASON"
    INVALID_IDEMPOTENCY_KEY = "INVALID_IDEMPOTENCY_KEY"
    INVALID_LAUNCH_ID = "INVALID_LAUNCH_ID"
    INVALID_ARGUMENT = "INVALID_ARGUMENT"
    GATE_VIOLATION = "GATE_VIOLATION"
    STATE_UNAVAILABLE = "STATE_UNAVAILABLE"
    IDEMPOTENCY_CONFLICT = "IDEMPOTENCY_CONFLICT"
    WRONG_STATE = "WRONG_STATE"
    INTERVENTION_PENDING = "INTERVENTION_PENDING"
    NOT_WARRANTED = "NOT_WARRANTED"


class Refusal(Exception):
    """A command that is not carried out. `why` names its wording in `templates/refusals.j2`."""

    def __init__(self, code: ErrorCode, why: str, **details: object) -> None:
        super().__init__(why)
        self.code, self.why, self.details = code, why, details

    @property
    def malformed(self) -> bool:
        return self.code.startswith("INVALID_")

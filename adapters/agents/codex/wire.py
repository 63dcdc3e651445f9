"""What the turns, items and errors of Codex's protocol mean."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import TypeVar

from ....supervisor.model.enums import Failure, TurnStatus
from ....supervisor.model.observations import Activity, Doing, Prompted, ToolCall, TurnReport
from ....supervisor.model.requests import LONGEST_REQUEST, Request
from ....supervisor.writing import deltas
from .. import asking
from ..sanitizing import TEST_RUNNER, digest, ends, gist, tool_call, words
from .rpc import Json
from .server_requests import script_of

T = TypeVar("T")

# A test holds these four tables against Codex's schema.
STATUSES = {
    "failed": TurnStatus.FAILED,
    "inProgress": TurnStatus.RUNNING,
    "completed": TurnStatus.COMPLETED,
    "interrupted": TurnStatus.INTERRUPTED,
}
WORDS = {"userMessage", "agentMessage", "reasoning", "plan", "hookPrompt"}
TOOLS = {
    "commandExecution": Doing.WROTE,
    "fileChange": Doing.WROTE,
    "imageGeneration": Doing.WROTE,
    "mcpToolCall": Doing.WROTE,
    "dynamicToolCall": Doing.WROTE,
    "webSearch": Doing.READ,
    "imageView": Doing.READ,
}
FAILURES = {
    "usageLimitExceeded": Failure.USAGE_LIMIT,
    "apiKeySpendLimitExceeded": Failure.USAGE_LIMIT,
    "projectSpendLimitExceeded": Failure.USAGE_LIMIT,
    "organizationSpendLimitExceeded": Failure.USAGE_LIMIT,
    "rateLimitExceeded": Failure.RATE_LIMIT,
    "serverOverloaded": Failure.SERVER,
    "flexUnavailable": Failure.SERVER,
    "internalServerError": Failure.SERVER,
    "unauthorized": Failure.LOGIN,
    "contextWindowExceeded": Failure.CONTEXT_WINDOW,
    "httpConnectionFailed": Failure.CONNECTION,
    "responseStreamConnectionFailed": Failure.CONNECTION,
    "responseStreamDisconnected": Failure.CONNECTION,
    "responseTooManyFailedAttempts": Failure.CONNECTION,
    "policyCapacityUnavailable": Failure.SERVER,
    "modelNotFound": Failure.MODEL,
    "sessionBudgetExceeded": Failure.BUDGET,
    "tooManyDenials": Failure.DENIALS,
    "sandboxError": Failure.SANDBOX,
    "cyberPolicy": Failure.POLICY,
    "bioPolicy": Failure.POLICY,
    "misalignmentPolicyViolation": Failure.POLICY,
    "inferenceHookDenied": Failure.POLICY,
}
# By default, `thread/list` omits `exec` threads, other providers, and threads made in one second.
SOURCE_KINDS = ["cli", "vscode", "exec", "appServer"]
EVERY_THREAD = {"sourceKinds": SOURCE_KINDS, "modelProviders": [], "useStateDbOnly": True}
_HTTP_FAILURES = {401: Failure.LOGIN, 403: Failure.LOGIN, 429: Failure.RATE_LIMIT}
_OUR_CLIENT_ID = re.compile(r"tw-[0-9a-f]{16}")
_SKILL_FILE = re.compile(r"/([\w.-]{1,100})/SKILL\.md")
_SKILL_MENTION = re.compile(r"(?<!\S)\$([a-z][\w:-]{0,99})")
_LOOKS = {"read", "listFiles", "search"}
_CALL_INPUT = ("cwd", "changes", "arguments", "query", "path", "revisedPrompt")
_CALL_OUTPUT = ("result", "contentItems", "error")


def checked(value: object, kind: type[T]) -> T:
    """Check a value that will be stored. A wrong type would fail far away, or at the next start."""
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}")
    return value


def limit_reset(limits: Json) -> int | None:
    windows = [limits.get(name) or {} for name in ("primary", "secondary")]
    spent = [window.get("resetsAt") for window in windows if window.get("usedPercent", 0) >= 100]
    return max((checked(at, int) for at in spent if at), default=None)


def is_hidden(thread: Json) -> bool:
    """Whether it is a title or reviewer thread. A sub-agent is not: it has a parent."""
    source = thread.get("source")
    helper = isinstance(source, dict) and "subAgent" in source
    return not thread.get("parentThreadId") and (helper or bool(thread.get("ephemeral")))


# ---- turns ----


def turn_report(turn: Json, thread_id: str = "") -> TurnReport:
    items = items_of(turn)
    status = STATUSES.get(turn["status"], TurnStatus.FAILED)
    if status is TurnStatus.INTERRUPTED and turn.get("completedAt") is None:
        status = TurnStatus.UNFINISHED
    last = answers(items)
    message = last.get("agentMessage", {}).get("text") or ""
    plan = checked(last["plan"]["text"], str) if "plan" in last else ""
    closed = answered(items)
    error = turn.get("error") or {}
    failure = failure_of(error.get("codexErrorInfo"), str(error.get("message")))
    return TurnReport(
        id=checked(turn["id"], str),
        status=status,
        ended_at=turn.get("completedAt"),
        failure=failure if status is TurnStatus.FAILED else None,
        last_words=ends(error.get("message") or message),
        plan=plan.strip()[: LONGEST_REQUEST + 1],
        asked=tuple(request for request in asked(thread_id, items) if request.key not in closed),
        answered=closed,
        person_messages=() if is_review(turn) else person_messages(items),
        acted=any(item.get("type") not in WORDS for item in items),
        review=is_review(turn),
        aside=is_aside(turn),
        tentative=status is TurnStatus.RUNNING and not any(map(by_the_agent, items)),
        length=len(message),
    )


def failure_of(info: object, message: str) -> Failure:
    """Classify an error. The app-server spells it in camel case, and a rollout in snake case."""
    if isinstance(info, dict) and info:
        info, details = next(iter(info.items()))
        details = details if isinstance(details, dict) else {}
        status = details.get("httpStatusCode") or details.get("http_status_code")
        if isinstance(status, int) and status in _HTTP_FAILURES:
            return _HTTP_FAILURES[status]
    if info == "other" and "stream disconnected" in message:
        return Failure.CONNECTION
    name = re.sub(r"_(.)", lambda found: found[1].upper(), str(info))
    return FAILURES.get(name, Failure.OTHER)


def items_of(*turns: Json) -> list[Json]:
    return [item for turn in turns for item in turn.get("items") or []]


def is_inner(turn: Json) -> bool:
    return turn.get("rootTurnId") not in (None, turn["id"])


def is_aside(turn: Json) -> bool:
    """Whether it is the owner's `!command` or `/compact`, which Codex runs as a turn."""
    items = items_of(turn)
    return bool(items) and turn["status"] != "inProgress" and not any(map(by_the_agent, items))


def is_review(turn: Json) -> bool:
    """Whether it is a review. A running one shows only as an inner turn, with its own prompt."""
    return is_inner(turn) or bool(_of_type("enteredReviewMode", items_of(turn)))


# ---- messages ----


def _of_type(kind: str, items: Iterable[Json]) -> list[Json]:
    return [item for item in items if item.get("type") == kind]


def _is_mid_turn(item: Json) -> bool:
    return item.get("type") == "agentMessage" and item.get("delivery") == "async"


def answers(items: Iterable[Json]) -> dict[str, Json]:
    """The agent's last message and its last plan, by type."""
    kinds = ("agentMessage", "plan")
    return {i["type"]: i for i in items if i.get("type") in kinds and not _is_mid_turn(i)}


def asked(thread_id: str, items: Iterable[Json]) -> Iterator[Request]:
    for item in filter(_is_mid_turn, items):
        yield from asking.mid_turn(thread_id, item["id"], item.get("questions"), item.get("text"))


def answered(items: Iterable[Json]) -> tuple[str, ...]:
    parts = (part for item in _of_type("userMessage", items) for part in item.get("content") or [])
    return tuple(key for part in parts for key in asking.answered(part.get("text") or ""))


def said(items: Iterable[Json]) -> tuple[str, ...]:
    texts = (item.get("text") or "" for item in _of_type("agentMessage", items))
    return tuple(filter(None, map(deltas.possible_acknowledgement, texts)))


def is_ours(item: Json) -> bool:
    return bool(_OUR_CLIENT_ID.fullmatch(item.get("clientId") or ""))


def person_messages(items: Iterable[Json]) -> tuple[str, ...]:
    """A digest of each person's message. Its id differs between its event and a later read."""
    theirs = (item for item in _of_type("userMessage", items) if not is_ours(item))
    return tuple(digest([p.get("text") for p in item.get("content") or []]) for item in theirs)


def prompts(items: Iterable[Json]) -> list[Prompted]:
    theirs = (item for item in _of_type("userMessage", items) if not is_ours(item))
    return [Prompted(gist(words(item.get("content")))) for item in theirs]


def skills_used(items: Iterable[Json]) -> tuple[str, ...]:
    """The skills that a person attached or named, and those whose file a command has read."""
    names = []
    for item in items:
        if item.get("type") == "commandExecution":
            names += _SKILL_FILE.findall((item.get("command") or "")[:4000])
        elif item.get("type") == "userMessage" and not is_ours(item):
            for part in item.get("content") or []:
                names += [str(part.get("name"))[:100]] if part.get("type") == "skill" else []
                names += _SKILL_MENTION.findall(part.get("text") or "")[:10]
    return tuple(names)


# ---- tool calls ----


def by_the_agent(item: Json) -> bool:
    """Whether the item is no compaction, note about a sub-agent or command of the owner's."""
    others = ("contextCompaction", "subAgentActivity")
    return item.get("type") not in others and item.get("source") != "userShell"


def only_looks(item: Json) -> bool:
    actions = item.get("commandActions") or []
    reads = bool(actions) and all(action.get("type") in _LOOKS for action in actions)
    return reads or bool(item.get("readOnlyHint"))


def finished(item: Json, was_open: bool) -> Activity:
    kind = item.get("type")
    if kind not in TOOLS:
        return Activity(Doing.TALKING)
    tested = TEST_RUNNER.search(item.get("command") or "")
    doing = Doing.READ if only_looks(item) else Doing.TESTED if tested else TOOLS[kind]
    output = item.get("aggregatedOutput") or json.dumps([item.get(name) for name in _CALL_OUTPUT])
    failed = item.get("status") in ("failed", "declined")
    made = call(item, output) if by_the_agent(item) else None  # the owner may repeat themselves
    return Activity(doing, was_open and kind == "commandExecution", failed, made)


def call(item: Json, output: str) -> ToolCall:
    name = ".".join(filter(None, (item.get("server"), item.get("tool")))) or item["type"]
    paths = ", ".join(str(change.get("path")) for change in item.get("changes") or [])
    text = script_of(item.get("command") or "") or (f"edit {paths}" if paths else name)
    return tool_call(text, [item.get(field) for field in _CALL_INPUT], output)

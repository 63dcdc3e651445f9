"""Codex's turns, items and notifications, as observations."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from ....supervisor import acknowledgements
from ....supervisor import observations as seen
from ....supervisor.observations import Activity, Doing
from ....supervisor.vocabulary import Delivery, TurnStatus
from ..telling import TEST_RUNNER, digest, ends
from .failures import failure_of
from .rpc import Json

T = TypeVar("T")

OUR_CLIENT_ID = re.compile(r"tw-[0-9a-f]{16}")

_STATUSES = {
    "inProgress": TurnStatus.RUNNING,
    "completed": TurnStatus.COMPLETED,
    "interrupted": TurnStatus.INTERRUPTED,
}
_ONLY_WORDS = {"userMessage", "agentMessage", "reasoning", "plan", "hookPrompt"}
_SKILL_FILE = re.compile(r"/([\w.-]{1,100})/SKILL\.md")
_SKILL_MENTION = re.compile(r"(?<!\S)\$([a-z][\w:-]{0,99})")
_LOOKS = {"read", "listFiles", "search"}


def _checked(value: object, kind: type[T]) -> T:
    """For what is stored: a wrong type would fail far from here, or at the next start."""
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}")
    return value


def pushed_status(params: Json) -> str | None:
    try:
        return _checked((params.get("status") or params["thread"]["status"])["type"], str)
    except (KeyError, TypeError):
        return None


def is_inner(turn: Json) -> bool:
    return turn.get("rootTurnId") not in (None, turn["id"])


def _by_the_agent(item: Json) -> bool:
    return item.get("type") != "contextCompaction" and item.get("source") != "userShell"


def is_aside(turn: Json) -> bool:
    """A `!command` or `/compact` of the owner's, which Codex runs as a turn."""
    items = turn.get("items") or []
    return bool(items) and turn["status"] != "inProgress" and not any(map(_by_the_agent, items))


def _is_review(turn: Json) -> bool:
    """While a review runs, Codex shows only an inner turn, whose prompt looks like a person's."""
    items = turn.get("items") or []
    return is_inner(turn) or any(item.get("type") == "enteredReviewMode" for item in items)


def limit_reset(limits: Json) -> int | None:
    windows = [limits.get(name) or {} for name in ("primary", "secondary")]
    spent = [window.get("resetsAt") for window in windows if window.get("usedPercent", 0) >= 100]
    return max((_checked(at, int) for at in spent if at), default=None)


def is_hidden(thread: Json) -> bool:
    """A title or reviewer thread. A sub-agent has a parent, under which it is followed."""
    source = thread.get("source")
    helper = isinstance(source, dict) and "subAgent" in source
    return not thread.get("parentThreadId") and (helper or bool(thread.get("ephemeral")))


def turn_report(turn: Json, last_message: Json | None = None) -> seen.TurnReport:
    items = turn.get("items") or []
    status = _STATUSES.get(turn["status"], TurnStatus.FAILED)
    if status is TurnStatus.INTERRUPTED and turn.get("completedAt") is None:
        status = TurnStatus.UNFINISHED
    messages = [item for item in items if item.get("type") in ("agentMessage", "plan")]
    message = messages[-1] if messages else last_message or {}
    error = turn.get("error") or {}
    failure = failure_of(error.get("codexErrorInfo"), str(error.get("message")))
    questions = message.get("questions") or []
    words = "\n".join([message.get("text") or "", *(question["title"] for question in questions)])
    return seen.TurnReport(
        id=_checked(turn["id"], str),
        status=status,
        ended_at=turn.get("completedAt"),
        failure=failure if status is TurnStatus.FAILED else None,
        last_words=ends(error.get("message") or words),
        options=tuple(questions[-1].get("options") or ()) if questions else None,
        person_messages=() if _is_review(turn) else tuple(_person_messages(items)),
        acted=any(item.get("type") not in _ONLY_WORDS for item in items),
        review=_is_review(turn),
        aside=is_aside(turn),
        length=len(words),
    )


def write_ids(turns: list[Json]) -> frozenset[str]:
    items = (item for turn in turns for item in turn.get("items") or [])
    return frozenset(item["clientId"] for item in items if _is_ours(item))


def said(items: Iterable[Json]) -> tuple[str, ...]:
    texts = (item.get("text") or "" for item in items if item.get("type") == "agentMessage")
    return tuple(filter(None, map(acknowledgements.candidate, texts)))


def skills_used(items: Iterable[Json]) -> tuple[str, ...]:
    """Those that a person attached or named, and those whose file a command has read."""
    names = []
    for item in items:
        if item.get("type") == "commandExecution":
            names += _SKILL_FILE.findall((item.get("command") or "")[:4000])
        elif item.get("type") == "userMessage" and not _is_ours(item):
            for part in item.get("content") or []:
                names += [str(part.get("name"))[:100]] if part.get("type") == "skill" else []
                names += _SKILL_MENTION.findall(part.get("text") or "")[:10]
    return tuple(names)


def _is_ours(item: Json) -> bool:
    return bool(OUR_CLIENT_ID.fullmatch(item.get("clientId") or ""))


def _person_messages(items: list[Json]) -> Iterator[str]:
    for item in items:
        if item.get("type") == "userMessage" and not _is_ours(item):
            # An item's id differs between the live event and a later read; its text does not.
            yield digest([part.get("text") for part in item.get("content") or []])


def _only_looks(item: Json) -> bool:
    actions = item.get("commandActions") or []
    return bool(actions) and all(action.get("type") in _LOOKS for action in actions)


class TurnStream:
    """Translates one thread's notifications, remembering what later ones refer back to."""

    def __init__(self) -> None:
        self.open_items: dict[str, Json] = {}
        self._last_message: Json | None = None
        self._by_the_agent: set[bool] = set()  # of the items so far
        self.reviewing = False

    def join(self, turn: Json) -> None:
        """Pick up a turn that began before we subscribed."""
        items = turn.get("items") or []
        self.open_items = {item["id"]: item for item in items if item.get("status") == "inProgress"}
        self._last_message, self._by_the_agent = None, set(map(_by_the_agent, items))
        self.reviewing = turn["status"] == "inProgress" and _is_review(turn)

    def translate(self, method: str, params: Json) -> list[seen.Observation]:
        match method:
            case "turn/started":
                started = seen.TurnStarted(_checked(params["turn"]["id"], str))
                self._last_message, self._by_the_agent = None, set()
                self.reviewing |= _is_review(params["turn"])
                return [started]
            case "turn/completed":
                report = turn_report(params["turn"], self._last_message)
                review, aside = report.review or self.reviewing, self._by_the_agent == {False}
                ended = seen.TurnEnded(replace(report, review=review, aside=aside))
                self.open_items, self.reviewing = {}, False
                return [ended]
            case "item/started":
                return self._started(params["item"])
            case "item/completed":
                item = params["item"]
                news = [*map(seen.Said, said([item])), *map(seen.SkillUsed, skills_used([item]))]
                return [*self._completed(item), *news]
            case "item/commandExecution/outputDelta":
                looks = _only_looks(self.open_items.get(params["itemId"], {}))
                return [Activity(Doing.TALKING if looks else Doing.PRINTING)]
            case "error" if params.get("willRetry"):
                return [Activity(Doing.RETRYING)]
            case "thread/goal/updated":
                status = params["goal"]["status"]
                return [seen.GoalChanged(status == "active", status == "paused")]
            case "thread/goal/cleared":
                return [seen.GoalChanged(False)]
            case "thread/name/updated":
                return [seen.Renamed(_checked(params.get("threadName") or "", str) or None)]
            case "thread/tokenUsage/updated":
                counts = (params["tokenUsage"][part]["totalTokens"] for part in ("total", "last"))
                return [seen.TokensUsed(*(_checked(count, int) for count in counts))]
            case _:
                return [Activity(Doing.TALKING)] if method.startswith("item/") else []

    def _started(self, item: Json) -> list[seen.Observation]:
        kind = item.get("type")
        self._by_the_agent.add(_by_the_agent(item))
        self.reviewing |= kind == "enteredReviewMode"
        if kind in ("commandExecution", "fileChange"):
            self.open_items[item["id"]] = item
        return [Activity(Doing.STARTED_COMMAND)] if kind == "commandExecution" else []

    def _completed(self, item: Json) -> list[seen.Observation]:
        was_open = self.open_items.pop(item["id"], None) is not None
        failed = item.get("status") in ("failed", "declined")
        match item.get("type"):
            case "userMessage" if _is_ours(item):
                return [seen.WriteSettled(item["clientId"], Delivery.DELIVERED)]
            case "userMessage":
                spoken = [] if self.reviewing else _person_messages([item])
                return [seen.PersonSpoke(message) for message in spoken]
            case "commandExecution":
                tested = TEST_RUNNER.search(item.get("command") or "")
                doing = Doing.READ if _only_looks(item) else Doing.TESTED if tested else Doing.WROTE
                return [Activity(doing, ends_command=was_open, failed=failed)]
            case "fileChange" | "imageGeneration":
                return [Activity(Doing.WROTE, failed=failed)]
            case "mcpToolCall" | "dynamicToolCall":
                return [
                    Activity(Doing.READ if item.get("readOnlyHint") else Doing.WROTE, failed=failed)
                ]
            case "webSearch" | "imageView":
                return [Activity(Doing.READ)]
            case "agentMessage" | "plan":
                self._last_message = item
        return [Activity(Doing.TALKING)]

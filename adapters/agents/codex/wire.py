"""Codex's turns and threads, as observations."""

import re
from collections.abc import Iterable, Iterator
from typing import TypeVar

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import TurnStatus
from ....supervisor.model.requests import LONGEST_REQUEST
from ....supervisor.writing import acknowledgements
from ..sanitizing import digest, ends
from . import async_questions
from . import items as kinds
from .failures import failure_of
from .rpc import Json

T = TypeVar("T")

OUR_CLIENT_ID = re.compile(r"tw-[0-9a-f]{16}")

STATUSES = {
    "failed": TurnStatus.FAILED,
    "inProgress": TurnStatus.RUNNING,
    "completed": TurnStatus.COMPLETED,
    "interrupted": TurnStatus.INTERRUPTED,
}
_SKILL_FILE = re.compile(r"/([\w.-]{1,100})/SKILL\.md")
_SKILL_MENTION = re.compile(r"(?<!\S)\$([a-z][\w:-]{0,99})")


def checked(value: object, kind: type[T]) -> T:
    """For what is stored: a wrong type would fail far from here, or at the next start."""
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}")
    return value


def pushed_status(params: Json) -> str | None:
    try:
        return checked((params.get("status") or params["thread"]["status"])["type"], str)
    except (KeyError, TypeError):
        return None


def is_inner(turn: Json) -> bool:
    return turn.get("rootTurnId") not in (None, turn["id"])


def is_aside(turn: Json) -> bool:
    """A `!command` or `/compact` of the owner's, which Codex runs as a turn."""
    items = turn.get("items") or []
    return (
        bool(items) and turn["status"] != "inProgress" and not any(map(kinds.by_the_agent, items))
    )


def is_review(turn: Json) -> bool:
    """While a review runs, Codex shows only an inner turn, whose prompt looks like a person's."""
    items = turn.get("items") or []
    return is_inner(turn) or any(item.get("type") == "enteredReviewMode" for item in items)


def limit_reset(limits: Json) -> int | None:
    windows = [limits.get(name) or {} for name in ("primary", "secondary")]
    spent = [window.get("resetsAt") for window in windows if window.get("usedPercent", 0) >= 100]
    return max((checked(at, int) for at in spent if at), default=None)


def is_hidden(thread: Json) -> bool:
    """A title or reviewer thread. A sub-agent has a parent, under which it is followed."""
    source = thread.get("source")
    helper = isinstance(source, dict) and "subAgent" in source
    return not thread.get("parentThreadId") and (helper or bool(thread.get("ephemeral")))


def turn_report(turn: Json, thread_id: str = "") -> seen.TurnReport:
    items = turn.get("items") or []
    status = STATUSES.get(turn["status"], TurnStatus.FAILED)
    if status is TurnStatus.INTERRUPTED and turn.get("completedAt") is None:
        status = TurnStatus.UNFINISHED
    plans = [item for item in items if item.get("type") == "plan"]
    words = next((item.get("text") or "" for item in reversed(items) if is_message(item)), "")
    answered = tuple(async_questions.answered(items))
    error = turn.get("error") or {}
    failure = failure_of(error.get("codexErrorInfo"), str(error.get("message")))
    return seen.TurnReport(
        id=checked(turn["id"], str),
        status=status,
        ended_at=turn.get("completedAt"),
        failure=failure if status is TurnStatus.FAILED else None,
        last_words=ends(error.get("message") or words),
        plan=checked(plans[-1]["text"], str).strip()[: LONGEST_REQUEST + 1] if plans else "",
        asked=tuple(r for r in async_questions.asked(thread_id, items) if r.key not in answered),
        answered=answered,
        person_messages=() if is_review(turn) else tuple(person_messages(items)),
        acted=any(item.get("type") not in kinds.WORDS for item in items),
        review=is_review(turn),
        aside=is_aside(turn),
        tentative=status is TurnStatus.RUNNING and not any(map(kinds.by_the_agent, items)),
        length=len(words),
    )


def is_message(item: Json) -> bool:
    return item.get("type") == "agentMessage" and not async_questions.is_async(item)


def write_ids(turns: list[Json]) -> frozenset[str]:
    items = (item for turn in turns for item in turn.get("items") or [])
    return frozenset(item["clientId"] for item in items if is_ours(item))


def said(items: Iterable[Json]) -> tuple[str, ...]:
    texts = (item.get("text") or "" for item in items if item.get("type") == "agentMessage")
    return tuple(filter(None, map(acknowledgements.candidate, texts)))


def skills_used(items: Iterable[Json]) -> tuple[str, ...]:
    """Those that a person attached or named, and those whose file a command has read."""
    names = []
    for item in items:
        if item.get("type") == "commandExecution":
            names += _SKILL_FILE.findall((item.get("command") or "")[:4000])
        elif item.get("type") == "userMessage" and not is_ours(item):
            for part in item.get("content") or []:
                names += [str(part.get("name"))[:100]] if part.get("type") == "skill" else []
                names += _SKILL_MENTION.findall(part.get("text") or "")[:10]
    return tuple(names)


def is_ours(item: Json) -> bool:
    return bool(OUR_CLIENT_ID.fullmatch(item.get("clientId") or ""))


def person_messages(items: list[Json]) -> Iterator[str]:
    for item in items:
        if item.get("type") == "userMessage" and not is_ours(item):
            # An item's id differs between the live event and a later read; its text does not.
            yield digest([part.get("text") for part in item.get("content") or []])

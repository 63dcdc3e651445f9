"""The tools whose whole purpose is to ask a person: a question, or a plan to approve."""

from dataclasses import replace
from typing import Any

from ....supervisor.model.requests import LONGEST_REQUEST, Question, Request, RequestKind
from ..codex import async_questions
from ..sanitizing import bounded, with_options
from .shapes import name, table, tables, text

CLAUDE_QUESTION = "AskUserQuestion"
CODEX_QUESTION = "request_user_input"
PLAN = "ExitPlanMode"
TOOLS = (CLAUDE_QUESTION, CODEX_QUESTION, PLAN)
MID_TURN = ("request_user_input_async", "send_message_to_user_async")  # the agent works on


def request(unknown: Request, tool: str, given: object) -> Request:
    """`unknown` comes back if the input has a shape that we do not know."""
    if tool == PLAN:
        if plan := text(table(given).get("plan")):
            return bounded(replace(unknown, kind=RequestKind.PLAN, text=plan))
        # With no plan file, Claude Code only asks whether to leave plan mode.
        return replace(unknown, kind=RequestKind.CONFIRMATION, text=tool)
    try:
        questions = tuple(map(_question, table(given)["questions"]))
    except (KeyError, TypeError, AttributeError):
        return unknown
    asked = replace(unknown, kind=RequestKind.INPUT, questions=questions)
    return bounded(asked) if questions else unknown


def mid_turn(origin: str, call_id: str, questions: object, message: str) -> list[Request]:
    """With the keys that Codex's daemon would give them."""
    asked = [
        {"title": text(each.get("title")), "options": _labels(each.get("options"))}
        for each in tables(questions)
    ]
    item = {"id": call_id, "text": message, "questions": asked}
    item |= {"type": "agentMessage", "delivery": "async"}
    return list(async_questions.asked(origin, [item]))


def answered(message: str) -> list[str]:
    """The keys of the mid-turn questions that this message of a person's answers."""
    return list(async_questions.answered([{"type": "userMessage", "content": [{"text": message}]}]))


def _labels(options: object) -> list[str]:
    return [text(each)[:LONGEST_REQUEST] for each in options] if isinstance(options, list) else []


def _question(given: dict[str, Any]) -> Question:
    options = given.get("options") or []
    return Question(
        id=name(given["question"]),
        text=text(with_options(given["question"], options)),
        options=tuple(_labels([option["label"] for option in options])),
        secret=bool(given.get("isSecret")),
        multiple=bool(given.get("multiSelect")),
    )

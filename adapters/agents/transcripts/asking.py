"""The tools with which an agent asks a person: a question, a plan to approve, or a message."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ....supervisor.model.requests import LONGEST_REQUEST, Question, Request, RequestKind
from ..sanitizing import bounded, digest, with_options
from .shapes import name, table, tables, text

CLAUDE_QUESTION = "AskUserQuestion"
CODEX_QUESTION = "request_user_input"
PLAN = "ExitPlanMode"
TOOLS = (CLAUDE_QUESTION, CODEX_QUESTION, PLAN)
MID_TURN = ("request_user_input_async", "send_message_to_user_async")  # the agent works on
_TAG = "send_user_message_question_reply"
_REPLY = re.compile(rf"\s*<{_TAG}>(.*)</{_TAG}>\s*", re.DOTALL)


def request(unknown: Request, tool: str, given: object) -> Request:
    """Read the input of one of `TOOLS`. If its shape is not known, return `unknown`."""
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


def _question(given: dict[str, Any]) -> Question:
    options = given.get("options") or []
    return Question(
        id=name(given["question"]),
        text=text(with_options(given["question"], options)),
        options=_labels([option["label"] for option in options]),
        secret=bool(given.get("isSecret")),
        multiple=bool(given.get("multiSelect")),
    )


def _labels(options: object) -> tuple[str, ...]:
    listed = options if isinstance(options, list) else []
    return tuple(text(str(each))[:LONGEST_REQUEST] for each in listed)


# ---- what Codex asks or tells a person while it works on ----


def mid_turn(origin: str, call_id: str, questions: object, message: object) -> list[Request]:
    """Make one request for each question, since Codex's own window answers them one by one."""

    def made(key: object, kind: RequestKind, question: Question) -> Request:
        return bounded(Request(digest(key), kind, origin, questions=(question,), blocking=False))

    requests = []
    for index, each in enumerate(tables(questions)):
        item_id = ["request_user_input_async", call_id, index]
        asked = Question(_compact(item_id), text(each.get("title")), _labels(each.get("options")))
        requests.append(made(item_id, RequestKind.INPUT, asked))
    return requests or [made(call_id, RequestKind.MESSAGE, Question("", text(message)))]


def answered(message: str) -> list[str]:
    """The keys of the questions that a person's message answers. Nothing else shows an answer."""
    keys = []
    if found := _REPLY.fullmatch(message):
        with suppress(ValueError, KeyError, TypeError):  # a person may have typed the tags
            for answer in json.loads(found[1]):
                keys.append(digest(json.loads(answer["questionItemId"])))
    return keys


def mid_turn_reply(request: Request, words: str) -> str:
    """Wrap an answer so that it closes the question in Codex's own window too."""
    if request.kind is RequestKind.MESSAGE:
        return words
    (question,) = request.questions
    answer = {"answer": words, "question": question.text, "questionItemId": question.id}
    return f"<{_TAG}>\n{_compact([answer])}\n</{_TAG}>"


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

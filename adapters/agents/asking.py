"""How an agent asks a person: with a question, a plan, a form, or a message in mid-turn."""

import json
import re
from contextlib import suppress
from dataclasses import replace

from ...supervisor.model.requests import LONGEST_REQUEST, Answer, Question, Request, RequestKind
from .sanitizing import Record, bounded, digest, name, table, tables, text

CLAUDE_QUESTION = "AskUserQuestion"
CODEX_QUESTION = "request_user_input"
PLAN = "ExitPlanMode"
TOOLS = (CLAUDE_QUESTION, CODEX_QUESTION, PLAN)
MID_TURN = ("request_user_input_async", "send_message_to_user_async")  # these do not block
_SECRET_FIELD = re.compile(r"passw|passphrase|secret|token|api.?key|credential", re.IGNORECASE)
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


def _question(given: Record) -> Question:
    options = given.get("options") or []
    return Question(
        id=name(given["question"]),
        text=text(with_options(given["question"], options)),
        options=_labels([option["label"] for option in options]),
        secret=bool(given.get("isSecret")),
        multiple=bool(given.get("multiSelect")),
    )


def with_options(question: str, options: list[Record]) -> str:
    """Add the options' descriptions to the question, since a button holds only a label."""
    explained = [
        f"{option['label']}: {option['description']}"
        for option in options
        if option.get("description") not in (None, "", option["label"])
    ]
    return "\n".join([question, *explained])


def _labels(options: object) -> tuple[str, ...]:
    listed = options if isinstance(options, list) else []
    return tuple(text(str(each))[:LONGEST_REQUEST] for each in listed)


# ---- an MCP server's form ----


def form(request: Request, schema: Record | None) -> Request:
    """Add the form's fields. If a chat cannot fill in the form, it can only be declined."""
    deny_only = replace(request, kind=RequestKind.FORM)
    if schema is None:
        return deny_only
    if not schema["properties"]:
        return replace(request, kind=RequestKind.CONFIRMATION)
    fields = {name: _field(name, spec) for name, spec in schema["properties"].items()}
    if any(fields.get(name) is None for name in schema.get("required") or []):
        return deny_only
    return replace(deny_only, questions=tuple(field for field in fields.values() if field))


def _field(name: str, spec: Record) -> Question | None:
    kind = spec.get("type")
    if kind not in ("string", "integer", "number", "boolean"):
        return None
    choices = spec.get("enum") or [choice["const"] for choice in spec.get("oneOf") or []]
    options = ("Yes", "No") if kind == "boolean" else tuple(map(str, choices))
    label = spec.get("title") or name
    text = ": ".join(filter(None, (label, spec.get("description"))))
    secret = bool(_SECRET_FIELD.search(f"{name} {label}"))
    return Question(name, text, options, free_text=not options, secret=secret, type=kind)


def form_reply(answer: Answer) -> Record:
    if not answer.approve:
        return {"action": "decline"}
    names = (question.id for question in answer.request.questions)
    return {"action": "accept", "content": dict(zip(names, answer.values, strict=True))}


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

"""What the agent asks or tells a person while it works on. It comes as a message, not a request."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ....supervisor.model.requests import Question, Request, RequestKind
from ..sanitizing import bounded, digest
from .rpc import Json

_TAG = "send_user_message_question_reply"
_REPLY = re.compile(rf"\s*<{_TAG}>(.*)</{_TAG}>\s*", re.DOTALL)


def is_async(item: Json) -> bool:
    return item.get("type") == "agentMessage" and item.get("delivery") == "async"


def asked(thread_id: str, items: Iterable[Json]) -> Iterator[Request]:
    """One request for each question, since Codex's own window answers them one by one."""
    for item in filter(is_async, items):
        if not item.get("questions"):
            question = Question("", str(item["text"]))
            yield _request(digest(item["id"]), RequestKind.MESSAGE, thread_id, question)
        for index, each in enumerate(item.get("questions") or []):
            name = ["request_user_input_async", item["id"], index]
            options = tuple(map(str, each.get("options") or ()))
            question = Question(_compact(name), str(each["title"]), options)
            yield _request(digest(name), RequestKind.INPUT, thread_id, question)


def _request(key: str, kind: RequestKind, thread_id: str, question: Question) -> Request:
    return bounded(Request(key, kind, thread_id, questions=(question,), blocking=False))


def answered(items: Iterable[Json]) -> Iterator[str]:
    """The keys of those that these messages answer. Nothing else shows that one was."""
    messages = (item for item in items if item.get("type") == "userMessage")
    for part in (part for message in messages for part in message.get("content") or []):
        if found := _REPLY.fullmatch(part.get("text") or ""):
            with suppress(ValueError, KeyError, TypeError):  # a person may have typed the tags
                for answer in json.loads(found[1]):
                    yield digest(json.loads(answer["questionItemId"]))


def reply(request: Request, text: str) -> str:
    """In the form that closes the question in Codex's own window too."""
    if request.kind is RequestKind.MESSAGE:
        return text
    (question,) = request.questions
    answer = {"answer": text, "question": question.text, "questionItemId": question.id}
    return f"<{_TAG}>\n{_compact([answer])}\n</{_TAG}>"


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

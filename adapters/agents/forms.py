"""An MCP server's form, as questions for a person, and the reply that it takes."""

import re
from dataclasses import replace
from typing import Any

from ...supervisor.model.requests import Answer, Question, Request, RequestKind

_SECRET_FIELD = re.compile(r"passw|passphrase|secret|token|api.?key|credential", re.IGNORECASE)


def form(request: Request, schema: dict[str, Any] | None) -> Request:
    """A form with no schema, or a required field unfit for a chat, can only be declined."""
    deny_only = replace(request, kind=RequestKind.FORM)
    if schema is None:
        return deny_only
    if not schema["properties"]:
        return replace(request, kind=RequestKind.CONFIRMATION)
    fields = {name: _field(name, spec) for name, spec in schema["properties"].items()}
    if any(fields.get(name) is None for name in schema.get("required") or []):
        return deny_only
    return replace(deny_only, questions=tuple(field for field in fields.values() if field))


def _field(name: str, spec: dict[str, Any]) -> Question | None:
    kind = spec.get("type")
    if kind not in ("string", "integer", "number", "boolean"):
        return None
    choices = spec.get("enum") or [choice["const"] for choice in spec.get("oneOf") or []]
    options = ("Yes", "No") if kind == "boolean" else tuple(map(str, choices))
    label = spec.get("title") or name
    text = ": ".join(filter(None, (label, spec.get("description"))))
    secret = bool(_SECRET_FIELD.search(f"{name} {label}"))
    return Question(name, text, options, free_text=not options, secret=secret, type=kind)


def reply(answer: Answer) -> dict[str, Any]:
    if not answer.approve:
        return {"action": "decline"}
    names = (question.id for question in answer.request.questions)
    return {"action": "accept", "content": dict(zip(names, answer.values, strict=True))}

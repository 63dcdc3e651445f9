"""A write has one fingerprint, before and after it is stored."""

from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from threadwarden.supervisor.model.commands import Caller, Hold, Skill, Write
from threadwarden.supervisor.model.enums import Action, Reason
from threadwarden.supervisor.model.requests import Answer, Question, Request, RequestKind
from threadwarden.supervisor.model.work import Decision, HandoffInstruction

STORED = TypeAdapter(Write)
CALLER = Caller("cli", "me", "me")
STEER = Write("w", Action.STEER, Action.STEER, Reason.USER_REQUEST, "k", "n", CALLER, 0, "turn")
FORM = Request("r", RequestKind.FORM, "thread", questions=(Question("q", "Which?", ("a", "b")),))
CONTENTS = {
    "note": "Look at the café's tests.",
    "answer": Answer(FORM, values=("a", True, 1, 1.0)),
    "hold": Hold("h", Action.STEER, "turn", "text", "me", Skill("s", "/s/SKILL.md", "Tests")),
    "instruction": HandoffInstruction("i", "d", Decision.RETRY, "retry", "text", 1.5),
}


def reloaded(write):
    return STORED.validate_json(STORED.dump_json(write))


@pytest.mark.parametrize("field", CONTENTS)
def test_a_restart_changes_no_fingerprint(field):
    write = replace(STEER, **{field: CONTENTS[field]})

    assert write.fingerprint == reloaded(write).fingerprint != STEER.fingerprint


def test_a_stored_write_keeps_the_fingerprint_that_it_had():
    assert reloaded(STEER).fingerprint == "098de238448b2a46"

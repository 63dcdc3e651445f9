"""From an agent's JSON, through the hook program and its file, to what a person would approve."""

import io
import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from threadwarden.adapters.agents.hooks import calls, threadwarden_hook
from threadwarden.supervisor.model.requests import Request

from harness.properties import damaged, seeded

STORED = TypeAdapter(Request)
QUESTION = {"question": "Which?", "options": [{"label": "Red", "description": "Warm"}]}
CALLS = [
    {"tool_name": "Bash", "tool_input": {"command": "ls", "description": "Look", "timeout": 5}},
    {"tool_name": "Write", "tool_input": {"file_path": "/shop/a", "content": "b"}},
    {"tool_name": "AskUserQuestion", "tool_input": {"questions": [QUESTION]}},
]
COMMON = {"session_id": "s", "hook_event_name": "PermissionRequest", "cwd": "/shop", "turn_id": "1"}
COMMON |= {"transcript_path": "/shop/t.jsonl", "last_assistant_message": "Hello"}


@pytest.fixture
def through_the_hook(tmp_path, monkeypatch):
    """What the next bot to start would find."""
    (folder := tmp_path / "hooks" / "claude-code").mkdir(parents=True)

    def call(given):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(given).encode())))
        try:
            assert threadwarden_hook._run(str(tmp_path), "claude-code") == 0
            return calls.read_events(folder.iterdir())
        finally:
            for file in folder.iterdir():
                file.unlink()

    return call


@seeded(300)
@given(st.sampled_from(CALLS).flatmap(lambda call: damaged(COMMON | call)))
def test_damaged_input_is_dropped_or_becomes_a_request_that_can_be_stored(through_the_hook, given):
    if not all(isinstance(given.get(key), str) for key in ("session_id", "hook_event_name", "cwd")):
        with pytest.raises(ValueError, match="needs to be a JSON object with"):
            through_the_hook(given)
        return

    events = through_the_hook(given)

    if all(given.get(key) == COMMON[key] for key in ("session_id", "cwd", "turn_id")):
        assert len(events) == 1, "a thread that can be told must not go unheard"
    for event in events:
        request = event.as_request("/shop")
        assert STORED.validate_json(STORED.dump_json(request)) == request
        assert event.fingerprint and event.as_finished_call()


@seeded(100)
@given(
    st.sampled_from(CALLS[:2]),
    st.sampled_from(["command", "content", "description", "more"]),
    st.text("ab é\n", min_size=1, max_size=5),
    st.sampled_from([1, 3_999, 19_990, 20_000, 60_000]),
)
def test_a_request_is_complete_only_if_all_of_it_is_there(through_the_hook, call, key, part, times):
    arguments = call["tool_input"] | {key: f"{part * times}; rm -rf ~"}

    (event,) = through_the_hook(COMMON | call | {"tool_input": arguments})
    request = event.as_request("/shop")

    shown = "\n".join([request.text, *(value for _, value in request.terms)])
    assert "; rm -rf ~" in shown or not request.complete
    assert request.complete or times > 1


@seeded(30)
@given(st.sampled_from(["pid", "at", "env", "id", "cut", "waker", "rejoined"]), st.booleans())
def test_an_agent_cannot_set_what_the_hook_adds(through_the_hook, key, value):
    (event,) = through_the_hook(COMMON | CALLS[0] | {key: value})

    assert (event.pid > 1, event.at > 1, event.id.startswith("s.")) == (True, True, True)
    assert not (event.cut or event.waker or event.rejoined)

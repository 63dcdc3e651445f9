"""What we send and what we read, against the JSON schema of the Codex under test.

The `wiretap` fixture checks each frame that it saw when a test ends.
"""

import json
import re
import shlex
from pathlib import Path

import pytest

from threadwarden.adapters.agents import codex as adapter
from threadwarden.adapters.agents.codex import server_requests, wire
from threadwarden.adapters.agents.codex.rpc import ALLOWED_METHODS
from threadwarden.adapters.agents.hooks import queue
from threadwarden.adapters.catalog import codex as catalog
from threadwarden.adapters.catalog.records import Query

from harness.shop import DONE, FIX, make_shop
from harness.threads import ask_and_wait
from harness.waiting import eventually
from harness.world import CODEX, EVERYTHING

OPTIONAL = {"currentTime/read"}  # only an older Codex has it
OUR_OWN = {"gitBranch", "questionItemId"}
# Of Codex's first protocol, which only threads that were started through it speak.
OBSOLETE = {"applyPatchApproval", "execCommandApproval"}
# These errors are paged as failures of no known cause.
OTHER_ERRORS = {"badRequest", "threadRollbackFailed", "activeTurnNotSteerable", "other"}
# These items are no work. A sub-agent's work is followed in its own thread.
SIGNS_OF_LIFE = {
    "collabAgentToolCall",
    "subAgentActivity",
    "functionCallOutput",
    "sleep",
    "contextCompaction",
    "enteredReviewMode",
    "exitedReviewMode",
}


def test_every_method_field_and_value_that_we_name_exists(protocol):
    files = [*Path(adapter.__file__).parent.glob("*.py"), Path(catalog.__file__)]
    source = "".join(file.read_text() for file in [*files, Path(queue.__file__)])
    methods = re.findall(r'"([a-z][A-Za-z]+(?:/[a-z][A-Za-z]*)+)"', source)
    camel_case = re.findall(r'"([a-z]+(?:[A-Z][a-z]+)+)"', source)
    schema = (protocol.folder / "codex_app_server_protocol.schemas.json").read_text()
    known = set(re.findall(r'"([\w/]+)"', schema))

    assert {"turn/completed", *ALLOWED_METHODS} < set(methods) and "codexErrorInfo" in camel_case
    assert {*methods, *camel_case} - known - OPTIONAL - OUR_OWN == set()


def test_all_that_codex_can_emit_is_handled_or_ignored_by_name(protocol):
    requests = {
        *(getattr(server_requests, name) for name in ("COMMAND", "FILE_CHANGE", "PERMISSIONS")),
        *(server_requests.USER_INPUT, server_requests.ELICITATION),
        *server_requests.FOR_THE_OWNER,
        *OBSOLETE,
    }
    known = {
        "ServerRequest": (set(protocol.methods("ServerRequest")), requests),
        "ThreadItem": (protocol.kinds("ThreadItem"), {*wire.WORDS, *wire.TOOLS, *SIGNS_OF_LIFE}),
        "TurnStatus": (protocol.kinds("TurnStatus"), set(wire.STATUSES)),
        "CodexErrorInfo": (protocol.kinds("CodexErrorInfo"), {*wire.FAILURES, *OTHER_ERRORS}),
        "AgentMessageDelivery": (protocol.kinds("AgentMessageDelivery"), {"async"}),
    }

    for name, (emitted, named) in known.items():
        assert emitted - named == set(), f"{name} has gained these"
        assert named - emitted <= OPTIONAL, f"{name} has lost some"


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("thread/peek", {"threadId": "a"}),
        ("thread/read", {}),
        ("thread/read", {"threadId": "a", "withTurns": True}),
        ("thread/list", {"sortKey": "updatedAt"}),
        ("thread/resume", {"threadId": "a", "initialTurnsPage": {"limit": 1, "view": "full"}}),
        ("turn/start", {"threadId": "a", "input": [{"type": "text", "text": "", "role": "user"}]}),
    ],
)
def test_a_wrong_call_is_found(protocol, method, params):
    assert protocol.faults([{"id": 1, "method": method, "params": params}])


def test_a_wrong_reply_is_found(protocol):
    asked = "item/commandExecution/requestApproval"

    assert protocol.faults([], [(asked, {"decision": "accept"})]) == []
    assert protocol.faults([], [(asked, {"decision": "approved"})])
    assert protocol.faults([], [(asked, {"decision": "accept", "scope": "turn"})])


async def test_the_answers_that_no_other_tapped_story_gives(world, tap):
    await tap.start()
    thread = await world.thread()
    await thread.prompt(f"{ask_and_wait('Which?')} ;; @patch notes.txt ;; @hang")

    for page, button in (("needs your input", "Yes"), ("needs your approval", "Deny")):
        await (await world.telegram.expect(page)).press(button)
        await world.expect_sent("answer", delivery="delivered")

    asked = [method for method, _ in tap.replies]
    assert asked == ["item/tool/requestUserInput", "item/fileChange/requestApproval"]


async def test_the_calls_for_a_review_and_for_skills(world, tap):
    make_shop(world.project)
    world.codex.configure(sandbox="workspace-write")
    contract = {"verify": ["true"], "sandbox": False, "review": "agent"}
    await tap.become_local()
    await tap.start(allow=EVERYTHING | {"handoff": 1}, rule={"contract": contract})
    thread = await world.thread()

    async def has_baseline():
        return (await thread.status())["worktree"]

    await eventually(has_baseline)
    assert not (await world.ask("handoff", "t1", "no-such-skill"))["ok"]
    await thread.prompt(f"{FIX} ;; {DONE}")

    await world.expect_write("[Threadwarden review")
    await world.telegram.expect("needs review")
    assert tap.calls("review/start") and tap.calls("skills/list")


async def test_the_calls_to_a_private_server(world, protocol, monkeypatch):
    await world.start_codex()
    thread = await world.thread()
    await thread.run("@say Done.")
    await world.kill_codex()
    log, program = world.root / "sent.jsonl", world.project / "codex"
    # Not `tee`, which passes a line on before it has logged it.
    say = 'printf "%s\\n" "$line"'
    relay = f"while read -r line; do {say} >> {shlex.quote(str(log))}; {say}; done"
    program.write_text(f'#!/bin/sh\n{relay} | {shlex.quote(str(CODEX))} "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{world.project}:{world.env['PATH']}")
    host = catalog.CodexHost.stdio("local", "Here")

    await queue.add(None, thread.id, "tw-0123456789abcdef", "Carry on")
    assert await queue.withdraw(None, thread.id, "tw-0123456789abcdef")
    try:
        assert len((await host.list(Query())).sessions) == 1
    finally:
        await host.close()

    sent = list(map(json.loads, log.read_text().splitlines()))
    assert {"thread/queue/delete", "thread/list"} < {frame["method"] for frame in sent}
    assert protocol.faults(sent) == []

"""Evidence deltas on real Codex: pending until the thread itself acknowledges them."""

import asyncio
import json

import pytest

from threadwarden.bot.commands import dispatch
from threadwarden.bot.commands.context import Origin
from threadwarden.supervisor.model.commands import Caller, Command
from threadwarden.supervisor.model.enums import Reason
from threadwarden.supervisor.model.observations import Said
from threadwarden.supervisor.model.verbs import Verb

from harness import hooked, transcripts
from harness.programs import Gate
from harness.threads import PLAIN_TOOLS
from harness.waiting import eventually
from harness.world import EVERYTHING

GRANT = EVERYTHING | {"delta": 9}
AGENT = Caller("mcp", "t9", "an agent", person=False)


def claim(name="port", **changes):
    proven = {"authority": "primary-source", "evidence_refs": ["config.yml:3"]}
    return (
        {"claim_id": name, "operation": "add", "status": "verified", "value": 81} | proven | changes
    )


def draft(*claims, **fields):
    return json.dumps({"relation": "amends", "claims": claims or [claim()]} | fields)


def acknowledgement(delta, status="applied", **changes):
    names = [each["claim_id"] for each in delta["claims"]]
    current = {"applied": delta["revision_id"], "conflict": delta["base_revision_id"]}
    return json.dumps(
        {
            "schema": "codex.thread_evidence_ack.v1",
            "revision_id": delta["revision_id"],
            "payload_fingerprint": delta["payload_fingerprint"],
            "status": status,
            "current_revision_id": current.get(status, "their-own"),
            "applied_claim_ids": names if status == "applied" else [],
            "conflict_claim_ids": names if status == "conflict" else [],
            "evidence_refs": [],
        }
        | changes
    )


async def at_work(world, thread):
    gate = Gate(world.root / f"gate-{len(world.model.requests)}")
    await thread.work(gate.step)
    await eventually(lambda: world.daemon.bot.engine.watches["t1"].progress.commands_running)
    return gate


async def corrected(world, thread, *words, reply):
    """One turn, in which the thread gets the delta and says `reply(delta)`."""
    gate = await at_work(world, thread)
    delta = (await world.ask("delta", "t1", *words))["delta"]
    world.model.react(f'"revision_id": "{delta["revision_id"]}"', f"@say {reply(delta)}")
    gate.open()
    await world.expect_write("evidence delta", f'"revision_id": "{delta["revision_id"]}"')
    await thread.ended()
    await world.telegram.expect("t1", "its turn")
    return delta


async def target(world):
    return (await world.ask("checkpoint", "t1"))["targets"][0]


async def test_each_acknowledgement_frees_the_slot_and_has_its_effect(world):
    await world.start(allow=GRANT)
    thread = await world.thread(model=PLAIN_TOOLS)

    first = await corrected(world, thread, draft(claim(), claim("host")), reply=acknowledgement)
    assert first["base_revision_id"] is None and first["scope_effect"] == "none"
    assert (await target(world))["current_contract_revision"] == first["revision_id"]

    def conflict(delta):
        return acknowledgement(delta, "conflict")

    second = await corrected(world, thread, "retracts", "port", reply=conflict)
    now = await target(world)
    assert second["base_revision_id"] == now["current_contract_revision"] == first["revision_id"]
    assert [gate["subject_ref"] for gate in now["open_gates"]] == ["claims:port"]
    assert "proof" not in [gate["kind"] for gate in now["not_applicable"]]

    superseding = {"relation": "supersedes", "supersedes_revision_ids": [first["revision_id"]]}
    refused = await world.ask("delta", "t1", draft(**superseding))
    assert "claim host" in refused["error"]["message"]
    both = draft(claim(operation="replace"), claim("host"), **superseding)
    await corrected(world, thread, both, reply=acknowledgement)
    assert (await target(world))["open_gates"] == []

    await corrected(
        world, thread, "amends", "port", "82", reply=lambda d: acknowledgement(d, "stale")
    )
    now = await target(world)
    assert (now["current_contract_revision"], now["pending_intervention"]) == ("their-own", None)
    statuses = [revision["status"] for revision in now["recent_revision_refs"]]
    assert statuses == ["applied", "conflict", "applied", "stale"]


async def test_activity_is_no_acknowledgement_and_the_deadline_pages_once(world):
    chat = world.telegram
    await world.start(allow=GRANT, paging={"stall": "2h"})
    thread = await world.thread(model=PLAIN_TOOLS)
    gate, later = await at_work(world, thread), Gate(world.root / "later")
    world.model.react("evidence delta", f"@run echo applied ;; {later.step}")

    await chat.command("delta t1 amends port It is 81 now")
    receipt = await chat.expect("send-evidence-delta t1", "pending until")
    gate.open()
    text = await world.expect_write("evidence delta", '"value": "It is 81 now"')
    await receipt.expect_edit(": delivered")
    await world.advance(minutes=10)
    page = await chat.expect("has not acknowledged the evidence delta")
    refused = await world.ask("steer", "t1", "user_request", "steer-0001")
    assert refused["error"]["code"] == "INTERVENTION_PENDING"
    await world.advance(minutes=60)

    await world.stop()  # so the late acknowledgement is found by a look
    delta = json.loads(text.splitlines()[2])
    await thread.call(
        "turn/steer",
        expectedTurnId=thread.turn,
        input=[{"type": "text", "text": f"@say {acknowledgement(delta)}"}],
    )
    later.open()
    await thread.ended()
    await world.start_bot()

    await page.expect_closed()
    await receipt.expect_edit("Acknowledged as applied")
    await chat.expect("t1", "its turn")


async def test_a_partial_forged_or_quoted_acknowledgement_leaves_it_pending(world):
    await world.start(allow=GRANT)
    thread = await world.thread(model=PLAIN_TOOLS)
    await at_work(world, thread)
    delta = (await world.ask("delta", "t1", draft(claim(), claim("host"))))["delta"]
    good, host = acknowledgement(delta), world.daemon.bot.links["gateway:local"]

    for text in (
        acknowledgement(delta, applied_claim_ids=["port"]),
        acknowledgement(delta, applied_claim_ids=["port", "host", "host"]),
        acknowledgement(delta, conflict_claim_ids=["host"]),
        acknowledgement(delta, payload_fingerprint="sha256:0"),
        acknowledgement(delta, revision_id="another"),
        acknowledgement(delta, current_revision_id=None),
        good.replace('"applied"', '["applied"]'),
        acknowledgement(delta, note="extra"),
        acknowledgement(delta, "conflict", conflict_claim_ids=[]),
        acknowledgement(delta, "conflict", conflict_claim_ids=["other"]),
        acknowledgement(delta, "stale", current_revision_id=None),
        acknowledgement(delta, "stale", current_revision_id="no id\x1b"),
        good.replace('"status": "applied"', '"status": "stale", "status": "applied"'),
        good[:-1],
        f"> {good}",
        f"I am asked to answer:\n{good}",
        json.dumps({"example": json.loads(good)}),
        "[" * 5000,
    ):
        host.observe(thread.id, Said(text))
        assert (await target(world))["pending_intervention"], text

    host.observe(thread.id, Said(f"```json\r\n{good}\n```\nOn with the work."))
    assert (await target(world))["pending_intervention"] is None


async def test_a_hooked_thread_is_heard_in_mid_turn_and_at_length(world):
    await hooked.start_bot(world, allow=GRANT)
    file, claude = world.root / "s1.jsonl", hooked.Caller(world)
    file.touch()

    async def handed(turn, text):
        claude.turn = turn
        await claude.call("UserPromptSubmit", prompt="Fix the cart", transcript_path=str(file))
        sending = asyncio.create_task(world.ask("delta", "t1", text))
        await eventually(lambda: world.daemon.bot.engine.watches["t1"].pending)
        assert "evidence delta" in str(await claude.tool("PostToolUse"))
        return (await sending)["delta"]

    async def expect_applied(delta):
        await world.telegram.expect("t1", "ended its turn")
        assert (await target(world))["current_contract_revision"] == delta["revision_id"]

    delta = await handed("p1", draft())
    refused = await world.ask("handoff", "t1", "careful-tests")
    assert "cannot be listed" in refused["error"]["message"]
    transcripts.append(file, transcripts.assistant(acknowledgement(delta), "tool_use"))
    await claude.stop()
    await expect_applied(delta)

    delta = await handed("p2", draft(*(claim(f"{n:060}") for n in range(16))))
    await claude.stop(acknowledgement(delta) + "\nHere is the list." * 500)
    await expect_applied(delta)


INVALID = [
    (draft(claim(), claim("b", evidence_refs=[])), "claim b: `verified` needs"),
    (draft(claim(), claim()), "claim port: it is given twice"),
    (draft(claim(operation="withdraw", status="withdrawn")), "claim port: `amends` takes only"),
    (draft(claim(status="withdrawn")), "go together"),
    (draft(claim(), claim(authority="Primary Source")).upper(), "claim PORT: it is given twice"),
    (draft(claim(status="sure")), "`status` needs one of"),
    (draft(claim(), claim("has space")), "claim number 2"),
    (draft(claim(value="x" * 501)), "at most 500"),
    (draft(claim(value=float("nan"))), "`value` needs"),
    (draft(claim(value="\ud800")), "`value` needs"),
    (draft(claim(colour="red")), '"colour" is not a field'),
    (draft(*(claim(f"c{n}") for n in range(17))), "1 to 16"),
    (draft(scope_effect="wider"), '`scope_effect` must be "none"'),
    (draft(base_revision_id="r1"), "`base_revision_id` must be null"),
    (draft(supersedes_revision_ids=["r1"]), "is empty for the other"),
    (draft(relation="supersedes", supersedes_revision_ids=["r1"]), "applied no revision r1"),
    (draft(claim(value="ghp_" + "a" * 30)), "looks like a secret"),
    (draft(claim(value="use\nghp_" + "a" * 30)), "looks like a secret"),
    (draft(*(claim(f"c{n}", value="*" * 300) for n in range(16))).replace("*", "😀"), "Split it"),
    (f"```json\n{draft(claim(), claim())}\n```", "claim port: it is given twice"),
    (f"// the port\n{draft()}", "not valid JSON"),
    ("{nope", "not valid JSON"),
]


async def test_one_invalid_claim_rejects_the_whole_delta_and_is_named(world):
    await world.start(allow=GRANT)
    thread = await world.thread(model=PLAIN_TOOLS)
    await at_work(world, thread)

    for text, message in INVALID:
        assert message in (await world.ask("delta", "t1", text))["error"]["message"]

    file = world.root / "delta.json"
    file.write_text(INVALID[0][0], encoding="utf-16")
    result = await world.cli("delta", "t1", "--file", str(file))
    assert result.code == 2 and "claim b" in result.err
    assert (await thread.status())["grant"]["remaining"]["send-evidence-delta"] == 9


@pytest.mark.parametrize("script", ["@escalate ls", "@say Shall I drop the production database?"])
async def test_another_agent_can_approve_nothing_and_speak_for_no_user(world, script):
    await world.start(allow=GRANT)
    await (await world.thread()).prompt(script)
    await world.telegram.expect("t1")
    page = (await world.ask("status"))["threads"][0]["open"][0]["page"]

    async def error(verb, **fields):
        command = Command(verb, "t1", Reason.USER_REQUEST, **fields)
        reply = await dispatch.execute(world.daemon.bot, command, Origin(AGENT, 0))
        return reply.data["error"]["message"]

    assert "Only a person" in await error(Verb.ANSWER, text="yes", page=page)
    assert "Only a person" in await error(Verb.ABORT, renew=True)
    assert "Only a person" in await error(Verb.RENEW)
    assert "Only a person" in await error(Verb.AWAY)
    assert "only a person may" in await error(Verb.DELTA, text=draft(claim(authority="user")))

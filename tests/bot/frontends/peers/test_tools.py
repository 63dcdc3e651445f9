"""The service behind the MCP server: its locks, caps and limits, and the wait."""

import asyncio
import json

from threadwarden.bot.frontends.peers.identity import Peer
from threadwarden.bot.frontends.peers.tools import TOOLS

from harness.peers import UNLOCKED, because, cause, code
from harness.programs import Gate
from harness.waiting import eventually

PRIVATE = "walrus"


async def test_with_the_locks_shut_nothing_is_written_and_no_words_get_out(world, tool):
    await world.start()
    thread = await world.thread(f"{PRIVATE}-title")
    await thread.prompt(f"@escalate touch {PRIVATE}")
    await world.telegram.expect("needs your approval")
    t1 = {"thread_id": "t1"}

    seen = [
        await tool("codex_endpoint_probe"),
        await tool("codex_sessions_list", include_stored=True),
        await tool("thread_status"),
        await tool("thread_status", **t1),
        await tool("threads_wait", targets=[t1], timeout_ms=0),
        await tool("thread_checkpoint", **t1),
    ]
    refused = [await tool("codex_session_read", thread_id=thread.id)]
    refused += [await tool(name, **t1) for name in TOOLS if TOOLS[name].writes]

    assert [code(result) for result in seen] == [None] * len(seen)
    assert {cause(result) for result in refused} == {"locked"}
    assert PRIVATE not in json.dumps(seen + refused)
    assert seen[0]["endpoints"] == [{"endpointId": "local", "transport": "websocket", "ok": True}]
    (session,) = seen[1]["sessions"]
    assert (session["handle"], session["status"]) == ("t1", "active")
    assert seen[3]["threads"][0]["open"][0]["kind"] == "approval"


async def test_writes_pass_the_gates_once_and_only_for_a_known_stranger(world, tool):
    await world.start(peers=UNLOCKED, allow={"steer": 1, "continue": 1, "abort": 1})
    thread = await world.thread()
    await thread.run("@say All set.")
    await world.telegram.expect("ended its turn")
    world.model.react("[Threadwarden", "@hang")
    go = {"thread_id": thread.id, **because("go")}

    for peer, why in (
        (Peer("mcp"), "unknown_mcp_caller"),
        (Peer("mcp", thread=thread.id.upper()), "own_thread"),
        (Peer("mcp", thread="a-child", above=(thread.id,)), "own_thread"),
    ):
        assert cause(await tool("thread_continue", peer, **go)) == why
    for wrong, expected in (
        ({"caller": "another"}, "INVALID_ARGUMENT"),
        ({"text": "free text"}, "INVALID_ARGUMENT"),
        ({"reason": "boredom"}, "INVALID_REASON"),
        ({"idempotency_key": "long-enough\n"}, "INVALID_IDEMPOTENCY_KEY"),
        ({"thread_id": "t9"}, "INVALID_LAUNCH_ID"),
        ({"endpoint_id": "elsewhere"}, "INVALID_LAUNCH_ID"),
    ):
        assert code(await tool("thread_continue", **go | wrong)) == expected
    for name in ("codex_session_send", "answer", "renew"):
        assert code(await tool(name, **go)) == "INVALID_ACTION"
    await world.ask("here")
    assert code(await tool("thread_continue", **go)) == "NOT_WARRANTED"
    await world.ask("away")

    sent = await tool("thread_continue", **go)
    assert sent["ok"], sent
    await world.expect_write("[Threadwarden")
    again = await tool("thread_continue", **go)
    assert again["error"]["details"]["receipt"]["nonce"] == sent["nonce"]

    await thread.expect_status(state="progressing", pending=None)
    spent = await tool("thread_continue", thread_id="t1", **because("more"))
    assert cause(spent) == "spent" and "do not run them" in spent["error"]["message"]
    late = await tool("codex_session_interrupt", thread_id="t1", turn_id=thread.turn)
    assert code(late) == "WRONG_STATE"
    assert (await tool("codex_session_interrupt", thread_id="t1", endpoint_id="local"))["ok"]
    await thread.expect_status(state="idle", attemptEnd="aborted")
    assert "agent the-supervisor" in json.dumps(await world.ask("log", "t1"))
    page = await world.telegram.expect("was aborted by another agent")
    await thread.work()
    await page.expect_closed()


async def test_a_wait_sleeps_through_work_and_wakes_when_a_turn_ends(world, tool):
    await world.start(peers=UNLOCKED)
    busy, quiet = await world.thread(), await world.thread("quiet")
    first, second = Gate(world.root / "first"), Gate(world.root / "second")
    await busy.work(f"{first.step} ;; {second.step} ;; @say All set.")
    targets = [{"thread_id": busy.handle}, {"thread_id": quiet.id}]
    snapshot = await tool("threads_wait", targets=targets, timeout_ms=0)
    for target, shown in zip(targets, snapshot["targets"], strict=True):
        target["after_cursor"] = shown["cursor"]

    waiting = asyncio.create_task(tool("threads_wait", targets=targets, timeout_ms=600_000))
    first.open()

    async def worked():
        return any((await busy.status())["activity"].values())

    await eventually(worked)
    unchanged = await tool("threads_wait", targets=targets, timeout_ms=1)
    assert unchanged["timedOut"] and not waiting.done()
    assert [t["cursor"] for t in unchanged["targets"]] == [t["after_cursor"] for t in targets]
    second.open()

    woken, other = (await asyncio.wait_for(waiting, 25))["targets"]
    assert (woken["changed"], woken["state"], woken["lastWords"]) == (True, "idle", "All set.")
    assert (other["changed"], other["cursor"]) == (False, targets[1]["after_cursor"])
    await world.telegram.expect("ended its turn")
    crossed = [{"thread_id": busy.handle, "after_cursor": other["cursor"]}]
    for wrong in (crossed, targets[:1] * 9, []):
        assert code(await tool("threads_wait", targets=wrong)) == "INVALID_ARGUMENT"


async def test_sessions_are_listed_and_read_with_neither_daemon_running(world, tool):
    world.configure(peers=UNLOCKED)
    await world.start_codex()
    threads = [await world.thread(name) for name in ("older", "newer")]
    for thread in threads:
        await thread.run(f"@say The key is ghp_{'a1' * 18}")
    loaded = await tool("codex_sessions_list")
    assert {session["name"] for session in loaded["sessions"]} == {"older", "newer"}
    await world.kill_codex()

    stored = await tool("codex_sessions_list", include_stored=True, max_stored_sessions=1)
    read = await tool("codex_session_read", thread_id=threads[0].id, include_turns=True)

    assert len(stored["sessions"]) == len(stored["errors"]) == 1
    assert read["thread"]["turns"][0]["items"][-1]["text"] == "The key is [redacted]"
    assert "ghp_" not in json.dumps(read) and "rollout" not in json.dumps(read)
    assert not (await tool("codex_endpoint_probe"))["endpoints"][0]["ok"]
    assert code(await tool("codex_sessions_list", max_stored_sessions=1001)) == "INVALID_ARGUMENT"
    assert code(await tool("thread_steer", thread_id="t1", **because(1))) == "STATE_UNAVAILABLE"


async def test_a_skill_handoff_without_its_grant_is_held_for_a_person(world, tool):
    world.add_skill()
    await world.start(peers=UNLOCKED)
    thread = await world.thread()
    await thread.work()
    handoff = {"skill": "careful-tests", "why_now": "It is about to run every test."}

    held = await tool("thread_skill_handoff", thread_id="t1", idempotency_key="skill-01", **handoff)

    assert held["decision"] == "defer"
    await world.telegram.expect("handoff held", "agent the-supervisor", handoff["why_now"])

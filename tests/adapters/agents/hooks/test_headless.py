"""Real `claude -p` and real `codex exec`."""

import pytest

from harness.hooked import expect_status, restart_bot, start_bot
from harness.programs import ClaudePrint, CodexExec, Gate
from harness.shop import DONE, FIX, dabble, decisions
from harness.waiting import eventually
from standins.messages_api import times_seen

both = pytest.mark.parametrize("kind", [ClaudePrint, CodexExec])


async def at_gate(world, program, then):
    gate, reached = Gate(world.root / "gate"), world.project / "reached"
    await program.start(f"@run touch reached; {gate.command} ;; {then}")
    await eventually(reached.exists, program.screen)
    return gate


@both
async def test_a_false_done_is_sent_back_and_then_verified(world, program_of, kind):
    await start_bot(world, contract=True)
    program = await program_of(kind)
    program.model.react("[Threadwarden retry", f"{FIX} ;; {DONE}")

    await program.start(f"{dabble(1)} ;; {DONE}")

    await world.telegram.expect("is verified", "2 passed", "1 continue")
    assert await program.wait() == 0
    assert times_seen(program.model, "Threadwarden retry") == 1
    assert await decisions(world) == ["verify", "retry", "verify", "finish"]
    status = await expect_status(world, state="terminal", hostId="gateway:local")
    assert status["worktree"]["baselineLate"] is False


@both
async def test_approvals_are_answered_from_chat(world, program_of, kind):
    await start_bot(world, world.slack)
    # Without a reviewer, `codex exec` asks nobody.
    program = await program_of(kind, 'approvals_reviewer = "auto_review"')
    if kind is CodexExec:
        await world.ask("away")

    await program.start("@escalate touch no ;; @escalate touch yes ;; @say Here is the list.")

    for command, button in (("touch no", "Deny"), ("touch yes", "Approve")):
        page = await world.slack.expect("needs your approval", command)
        assert page.buttons == ["Approve", "Deny", "Abort"]
        await page.press(button)
        await world.expect_sent("answer", delivery="delivered")
    ended = await world.slack.expect("ended its turn", "Here is the list.")
    assert await program.wait() == 0
    assert [file.name for file in world.project.iterdir() if file.is_file()] == ["yes"]
    assert ended.buttons == ["Dismiss"]  # the agent has gone, so Continue could not work
    refused = await world.ask("continue", "t1", "user_request", "go-on-0001")
    assert refused["error"]["details"]["causes"] == {"capability": "exited"}


async def test_claude_takes_a_rule_for_its_session_and_the_reason_for_a_denial(
    world, program_of, monkeypatch
):
    monkeypatch.setattr("harness.programs.PERMISSIONS", {})  # as shipped, it asks about commands
    await start_bot(world, chat := world.telegram, allow={"answer": 1, "approve-for-thread": 1})
    program, again = await program_of(ClaudePrint), "@run python3 -c pass"

    await program.start(f"{again} ;; {again} ;; @run touch no ;; @say Here is the list.")

    await (await chat.expect("covers: Bash(python3")).press("Allow for thread")
    await (await chat.expect("touch no")).reply("deny not in this folder")
    await chat.expect("ended its turn")
    await chat.expect("answer t1")
    assert await program.wait() == 0
    assert times_seen(program.model, "says why: not in this folder") == 1
    assert not any("python3 -c" in file.read_text() for file in world.root.rglob("settings*.json"))


@both
async def test_a_steer_arrives_once_at_the_next_tool_boundary(world, program_of, kind):
    await start_bot(world)
    program = await program_of(kind)
    gate = await at_gate(world, program, "@run true ;; @say Here is the list.")

    steer = ("steer", "t1", "scope_expansion_detected", "steer-0001")
    assert (await world.ask(*steer))["delivery"] == "accepted"
    assert (await world.ask(*steer))["error"]["code"] == "IDEMPOTENCY_CONFLICT"
    gate.open()

    await world.telegram.expect("ended its turn")
    await program.wait()
    assert times_seen(program.model, "grown beyond the task") == 1
    await expect_status(world, pending=None)


@both
async def test_an_abort_stops_it(world, program_of, kind):
    await start_bot(world)
    program = await program_of(kind)
    gate = await at_gate(world, program, "@run touch too-far ;; @say Here is the list.")

    assert (await world.ask("abort", "t1", "explicit_abort", "abort-0001"))["ok"]
    if kind is ClaudePrint:
        gate.open()  # it stops at the next tool boundary, and Codex at once

    await program.wait()
    await expect_status(world, state="idle", attemptEnd="aborted", pending=None, sight="unloaded")
    assert not (world.project / "too-far").exists()


@both
async def test_a_failed_turn_pages_though_no_hook_may_tell_of_it(world, program_of, kind):
    await start_bot(world)
    program = await program_of(kind)

    await program.start("@http 500")

    page = await world.telegram.expect("failed: model server error")
    await program.wait()
    await page.expect_edit("at the keyboard", buttons=["Dismiss"])


@both
async def test_a_command_that_keeps_failing_is_a_loop(world, program_of, kind):
    await start_bot(world)
    program = await program_of(kind)

    await program.start(" ;; ".join(["@run echo $$; false"] * 30 + ["@hang"]))

    await world.telegram.expect("loop", "echo $$; false")


async def test_an_agent_that_dies_after_a_tool_result_is_cut_short(world, program_of):
    await start_bot(world)
    program = await program_of(ClaudePrint)
    await program.start("@run true ;; @hang")
    await eventually(lambda: len(program.model.requests) == 2)

    await program.kill()
    await expect_status(world, state="failed")
    await world.advance(seconds=5)

    page = await world.telegram.expect("failed: the agent stopped mid-turn")
    assert page.buttons == ["Dismiss"]


@both
async def test_with_the_bot_down_it_runs_as_ever_and_is_paged_later(world, program_of, kind):
    await start_bot(world)
    program = await program_of(kind)
    await world.stop()

    await program.start("@run touch made ;; @say Here is the list.")
    assert await program.wait() == 0
    assert (world.project / "made").exists()

    await restart_bot(world)
    await world.telegram.expect("ended its turn", "Here is the list.")
    await world.stop()
    await restart_bot(world)


async def test_an_agent_that_waits_for_its_background_work_is_not_continued(world, program_of):
    await start_bot(world, contract=True)
    program = await program_of(ClaudePrint)
    gate = Gate(world.root / "gate")
    program.model.react("task-notification", f"{FIX} ;; {DONE}")

    await program.start(f"@background {gate.command} ;; @say Next I will fix the cart.")

    async def decided():
        await expect_status(world)
        return await decisions(world) == ["escalate"]

    await eventually(decided)
    await world.expect_silence()
    gate.open()
    assert "Interventions" not in (await world.telegram.expect("is verified")).text
    assert times_seen(program.model, "Threadwarden") == 0


async def test_a_thread_on_the_daemon_is_one_thread_and_its_hooks_never_wait(world, program_of):
    program = await program_of(CodexExec)
    await world.start_codex()
    await start_bot(world)
    await world.ask("away")
    thread = await world.thread()

    await thread.prompt("@escalate touch yes ;; @say Here is the list.")
    await thread.request()  # the owner is asked, so no hook holds it up
    await (await world.telegram.expect("t1", "needs your approval")).press("Approve")
    await world.expect_sent("answer")
    await world.telegram.expect("t1", "ended its turn")

    gate = await at_gate(world, program, "@say Here is another list.")
    await expect_status(world, "t2", source="codex-hooks", state="progressing")
    gate.open()
    await world.telegram.expect("t2", "ended its turn", "another list")
    await program.wait()
    threads = (await world.ask("status"))["threads"]  # which also asks the daemon for others'
    assert [thread["source"] for thread in threads] == ["codex", "codex-hooks"]

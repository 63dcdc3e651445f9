"""The hook program and the bot, with events in orders and shapes that are hard to script."""

import asyncio
import json
import resource
import shlex
import signal
import subprocess
import sys

import pytest

from threadwarden.adapters.agents.codex.stdio import private_server
from threadwarden.adapters.agents.hooks.entries import entries
from threadwarden.bot.setup.backup import backup, restore
from threadwarden.supervisor.model.enums import Source

from harness import ROOT
from harness.hooked import TUI, Caller, Hook, expect_status, restart_bot, start_bot
from harness.shop import decisions
from harness.waiting import eventually

STEER = ("steer", "t1", "user_request", "steer-0001")


def released_command(world, source):
    """What `hooks install` of ad121a3 wrote into the agents' settings."""
    python, root, state_dir = map(shlex.quote, map(str, (sys.executable, ROOT, world.state_dir)))
    return (
        f"{python} -IS -c"
        " 'import sys; sys.path.append(sys.argv[1]); from threadwarden_hook import main; main()'"
        f" {root}/adapters/agents/hooks {state_dir} {source}"
    )


async def running(world, **settings):
    await start_bot(world, **settings)
    caller = Caller(world)
    await caller.prompt()
    return caller


async def test_malformed_input_gets_no_decision_and_harms_nobody(world, caplog):
    caller = await running(world)
    for stdin in (b"", b"{", b"[]", b"\xff\xfe\x00", b'{"session_id": 5}', b"[" * 100_000):
        code, output, err = await (await Hook.start(world, stdin)).result()
        assert (code, output) == (0, None)
        assert "unusable hook input" in err

    assert await caller.call("Stop", session_id="../../etc") is None
    assert "unusable session_id" in caplog.text
    assert await caller.call("SomethingNew", tool_input=7) is None
    assert await caller.call("PostToolUse", tool_input="x", tool_response="x" * 5_000_000) is None
    await expect_status(world, state="progressing")
    await caller.stop("Here is half a pair: \ud83d")
    await world.telegram.expect("ended its turn", "half a pair")


def test_a_hook_whose_program_was_removed_blocks_nothing(tmp_path):
    command = entries(Source.CLAUDE_CODE, tmp_path)["Stop"][0]["command"]
    gone = command.replace("adapters/agents/hooks", "nowhere")
    assert subprocess.run(gone, shell=True, input=b"{}", capture_output=True).returncode == 1


@pytest.mark.parametrize("source", ["claude-code", "codex-hooks"])
async def test_the_command_that_a_release_installed_still_reaches_the_bot(world, source):
    caller = Caller(world)
    caller.command = released_command(world, source)
    await start_bot(world)
    await caller.prompt()
    await world.ask(*STEER)

    note = await caller.tool("PostToolUse")
    await caller.stop()

    assert "Threadwarden steer" in note["hookSpecificOutput"]["additionalContext"]
    await world.telegram.expect("ended its turn", "Here is the list.")
    (hook,) = entries(Source(source), world.state_dir)["PreToolUse"]
    same = shlex.split(hook["command"]) == shlex.split(caller.command)
    assert same, "Codex would ask its user to trust the hook again"


async def test_a_hung_bot_holds_nobody_and_a_steer_that_missed_its_hook_is_kept(world):
    caller = await running(world, process=True)
    hasty = Caller(world, env={})
    await world.ask(*STEER)
    waiting = await Caller(world, thread="s2", env={"THREADWARDEN_HOOK_PATIENCE": "2"}).ask()
    page = await world.telegram.expect("t2", "needs your approval")
    at_keyboard = Caller(world, thread="s3", env={"CLAUDE_CODE_ENTRYPOINT": "cli"})

    world.process.send_signal(signal.SIGSTOP)
    try:
        assert await hasty.tool("PostToolUse") is None
        assert await (await at_keyboard.ask()).output() is None
        assert await waiting.output() is None
    finally:
        world.process.send_signal(signal.SIGCONT)

    await page.expect_closed()
    page = await world.telegram.expect("t3", "needs your approval")
    await page.expect_edit("keyboard can", buttons=[])
    note = await caller.tool("PostToolUse")
    assert "Threadwarden steer" in note["hookSpecificOutput"]["additionalContext"]
    assert await caller.tool("PostToolUse") is None


async def test_a_restart_never_hands_a_steer_over_again(world):
    caller = await running(world)
    await world.ask(*STEER)
    await world.stop()
    await restart_bot(world)

    await world.telegram.expect("may not have got the steer")
    assert await caller.tool("PostToolUse") is None


async def test_a_steer_with_no_tool_call_left_goes_at_the_stop(world):
    caller = await running(world)
    await world.ask(*STEER)

    assert "Threadwarden steer" in (await caller.stop())["reason"]
    await expect_status(world, state="progressing", pending=None)
    assert await caller.stop("Here is a better list.", stop_hook_active=True) is None
    await world.telegram.expect("ended its turn", "a better list")


async def test_an_abort_outlives_a_restart_and_never_stops_a_persons_next_turn(world):
    await start_bot(world)
    caller = Caller(world, Source.CODEX_HOOKS)
    await caller.prompt()
    await world.ask("abort", "t1", "explicit_abort", "abort-0001")
    await world.stop()
    await restart_bot(world)

    for _ in range(2):
        refusal = (await caller.tool("PreToolUse"))["hookSpecificOutput"]
        assert refusal["permissionDecision"] == "deny"
    await caller.stop("I have stopped.")
    await expect_status(world, state="idle", pending=None)
    await caller.prompt("p2")
    assert await caller.tool("PreToolUse") is None


async def test_an_answer_after_the_hook_has_gone_is_refused(world):
    caller = await running(world, hooks={"wait": "10m"})
    hook = await caller.ask()
    page = await world.telegram.expect("needs your approval", "git push")

    await world.advance(minutes=10)

    assert await hook.output() is None
    await page.expect_closed()
    assert (await world.ask("answer", "t1", "approve"))["error"]["code"] == "WRONG_STATE"


async def test_each_answer_reaches_its_own_hook_and_a_long_command_cannot_be_approved(world):
    caller = await running(world)
    short, long = await caller.ask("npm install"), await caller.ask("echo " + "x" * 100_000)
    short_page = await world.telegram.expect("npm install")
    long_page = await world.telegram.expect("can only be denied")
    assert long_page.buttons == ["Deny", "Abort"]

    for page, button in ((long_page, "Deny"), (short_page, "Approve")):
        await page.press(button)
        await world.expect_sent("answer")

    assert (await short.output())["hookSpecificOutput"]["decision"] == {"behavior": "allow"}
    assert (await long.output())["hookSpecificOutput"]["decision"]["behavior"] == "deny"


async def test_nothing_waits_where_nothing_is_granted_or_watched(world):
    caller = await running(world, allow={}, contract=True)
    assert await (await caller.ask()).output() is None
    assert await caller.call("Stop", session_id="s2", cwd=str(world.root)) is None
    assert await caller.stop("Here is the list.") is None

    await world.telegram.expect("t1", "ended its turn")
    assert len((await world.ask("status"))["threads"]) == 1


async def test_a_remark_to_someone_elses_stop_hook_does_not_replace_the_answer(world):
    caller = await running(world, paging={"after": "30s"})
    await caller.stop("The cause is a stale cache.")
    await caller.stop("The hook fired as a false positive.", stop_hook_active=True)

    await world.advance(seconds=31)

    page = await world.telegram.expect("ended its turn", "a stale cache")
    assert "false positive" not in page.text


async def test_a_message_typed_during_the_turn_comes_before_any_continue(world):
    caller = await running(world, contract=True)
    await caller.prompt("p1", "And rename it")

    assert await caller.stop("Next I will fix the cart.") is None

    assert await decisions(world) == ["escalate"]


async def test_a_headless_question_waits_for_its_answer_only_when_away(world):
    caller = await running(world)
    assert await caller.stop("Shall I use Redis?") is None
    assert (await world.telegram.expect("asks you a question")).buttons == ["Dismiss"]

    await world.ask("away")
    await caller.prompt("p2")
    hook = await caller.start("Stop", last_assistant_message="Shall I use files?")
    await (await world.telegram.expect("Shall I use files?")).press("Yes")

    assert "answers your last message: Yes" in (await hook.output())["reason"]
    await world.expect_sent("answer")


async def test_only_the_newest_waker_is_kept_and_none_waits_outside_the_tui(world):
    await start_bot(world)
    caller = Caller(world, env=TUI)
    await caller.prompt()
    assert await (await Caller(world).start("Stop", waker=True)).output() is None
    await caller.stop()
    page = await world.telegram.expect("ended its turn")
    await page.expect_edit(buttons=["Dismiss"])  # no waker came

    first = await caller.start("Stop", waker=True)
    await page.expect_edit(buttons=["Continue", "Dismiss"])
    second = await caller.start("Stop", waker=True)
    assert await first.output() is None
    await world.ask("continue", "t1", "user_request", "go-on-0001")

    code, _, text = await second.result()
    assert code == 2 and text.startswith("[Threadwarden continue")


async def test_a_queued_message_is_withdrawn_when_a_person_gets_there_first(world):
    await world.start_codex()
    thread = await world.thread()
    await thread.run("@say Hello.")
    await world.kill_codex()
    world.codex.process = None
    await start_bot(world)
    caller = Caller(world, Source.CODEX_HOOKS, thread.id)
    await caller.prompt()
    await caller.stop()
    await world.telegram.expect("ended its turn")

    async def queued():
        async with private_server(["thread/queue/list"]) as rpc:
            return (await rpc.call("thread/queue/list", threadId=thread.id))["data"]

    await world.ask("continue", "t1", "user_request", "go-on-0001")
    assert len(await queued()) == 1
    await caller.prompt("p2")

    await world.telegram.expect("did not get the continue", "got there first")
    assert await queued() == []


@pytest.mark.parametrize("name", ["nothing-1-1", "../../state.db", "", "unlocked-1-1 {size}"])
async def test_the_socket_alone_proves_nothing(world, name):
    await running(world)
    event = {"session_id": "s1", "hook_event_name": "Stop", "cwd": "/", "at": 1, "pid": 1}
    socket = (world.state_dir / "hooks" / "claude-code.sock").resolve()

    reader, writer = await asyncio.open_unix_connection(socket)
    data = json.dumps(event)
    writer.write(f"{name.format(size=len(data))}\n{data}".encode())

    assert await reader.readline() == b"{}\n"
    writer.close()
    await expect_status(world, state="progressing")


async def test_only_the_latest_missed_events_are_kept(world):
    caller = await running(world)
    await world.stop()
    for turn in ("p2", "p3"):
        await caller.prompt(turn)
        await caller.stop(f"Here is list {turn}.")
    missed = world.state_dir / "hooks" / "claude-code"
    assert len(list(missed.iterdir())) == 2

    await restart_bot(world)

    await world.telegram.expect("ended its turn", "list p3")
    await eventually(lambda: not any(missed.iterdir()))


async def test_a_tui_whose_turn_ended_while_no_bot_ran_can_be_woken(world):
    await start_bot(world)
    caller = Caller(world, env=TUI)
    await caller.prompt()
    await world.stop()
    await caller.stop()
    missed = world.state_dir / "hooks" / "claude-code"
    older = await caller.start("Stop", waker=True)
    await eventually(lambda: any(missed.glob("*wake*")))
    waker = await caller.start("Stop", waker=True)
    assert await older.output() is None

    await restart_bot(world)
    await (await world.telegram.expect("ended its turn")).press("Continue")

    assert (await waker.result())[0] == 2
    await world.expect_sent("continue")


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
async def test_a_full_disk_loses_no_event(world):
    caller, no_limit = await running(world, process=True), resource.RLIM_INFINITY
    caller.shell = "ulimit -f 0;"
    resource.prlimit(world.process.pid, resource.RLIMIT_FSIZE, (0, no_limit))
    await caller.prompt("p2")
    await caller.stop("Here is the second list.")
    await world.telegram.expect("cannot write its state")

    resource.prlimit(world.process.pid, resource.RLIMIT_FSIZE, (no_limit, no_limit))

    await world.telegram.expect("ended its turn", "the second list")


async def test_an_ending_that_a_restore_forgets_is_paged_again_and_no_other(world):
    earlier, file = await running(world), world.root / "backup.db"
    await earlier.stop("Here is the first list.")
    await world.telegram.expect("ended its turn", "first list")
    await world.settle()
    assert await asyncio.to_thread(backup, file, str(world.config_file), False) == 0
    await Caller(world, thread="s2").stop("Here is the second list.")
    await world.telegram.expect("ended its turn", "second list")
    await world.stop()

    assert await asyncio.to_thread(restore, file, str(world.config_file), False) == 0
    await restart_bot(world)

    await world.telegram.expect("Repeat:", "ended its turn", "second list")

"""Gaps, resumed sessions, parallel calls and other sources, through the hook program."""

import asyncio
import json
import signal
import subprocess
from contextlib import ExitStack

import pytest

from threadwarden.adapters.agents.hooks.approvals import SIBLINGS
from threadwarden.adapters.agents.hooks.process import Mode, codex_mode
from threadwarden.supervisor.model.enums import Source

from harness import transcripts as t
from harness.hooked import TUI, Caller, expect_status, restart_bot, start_bot
from harness.shop import CHEAT, PYTEST, make_shop
from harness.waiting import eventually

DONE = "Done. All tests pass."


@pytest.fixture
def claude(world):
    """Makes callers for one session, each from a process of its own that passes for Claude Code."""
    program = world.root / "claude-code"
    program.symlink_to("/bin/sh")

    def start():
        process = stack.enter_context(subprocess.Popen([program], stdin=subprocess.PIPE))
        return process, Caller(world, env=TUI | {"CLAUDE_PID": str(process.pid)})

    with ExitStack() as stack:
        yield start


def end(process):
    process.kill()
    process.wait()


async def guard(world, **how):
    make_shop(world.project)
    await start_bot(
        world, allow={}, rule={"contract": {"verify": [PYTEST], "sandbox": False}}, **how
    )


def cheat(world):
    subprocess.run(CHEAT.removeprefix("@run "), shell=True, cwd=world.project, check=True)


async def expect_caught(world):
    await eventually(lambda: world.telegram.unexpected)
    (page,) = world.telegram.take_all()
    assert "test_sum" in page.text and "is verified" not in page.text


# ---- baselines ----


@pytest.mark.parametrize("sub_agent", [None, "a1"])
async def test_a_turn_first_heard_in_its_middle_has_a_late_baseline(world, sub_agent):
    await guard(world)
    caller = Caller(world)
    cheat(world)

    await caller.call("PreToolUse", tool_name="Read", agent_id=sub_agent)
    await caller.stop(DONE)

    await expect_caught(world)


async def test_work_done_while_the_bot_was_down_is_not_the_owners(world):
    await guard(world)
    await world.stop()
    caller = Caller(world)
    await caller.prompt()
    cheat(world)
    await caller.stop(DONE)

    await restart_bot(world)

    await expect_caught(world)


async def test_a_tool_that_did_not_wait_for_a_slow_bot_makes_the_baseline_late(world):
    await guard(world, process=True)
    hasty = Caller(world, env={"THREADWARDEN_HOOK_PATIENCE": "0.01"})
    world.process.send_signal(signal.SIGSTOP)
    try:
        await hasty.prompt()
        await hasty.call("PreToolUse", tool_name="Edit", tool_input={"file_path": "tests"})
        cheat(world)
    finally:
        world.process.send_signal(signal.SIGCONT)

    async def worktree():
        return (await expect_status(world))["worktree"]

    assert (await eventually(worktree))["baselineLate"]


# ---- resumed sessions ----


async def test_resuming_a_session_that_was_quit_does_not_page_its_last_turn_again(world):
    await start_bot(world)
    caller = Caller(world, env=TUI)
    await caller.prompt()
    await caller.stop("Shall I use Redis?")
    page = await world.telegram.expect("asks you a question")
    await caller.call("SessionEnd", reason="prompt_input_exit")
    await page.expect_closed()

    await caller.call("SessionStart", prompt_id=None, source="resume")
    await caller.prompt("p2")

    await expect_status(world, state="progressing")


async def test_a_session_resumed_while_the_bot_was_down_is_not_cut_short(world, claude):
    await start_bot(world)
    (old, first), (_, second) = claude(), claude()
    await first.prompt()
    await world.stop()
    end(old)
    await second.call("SessionStart", prompt_id=None, source="resume")
    await second.prompt("p2")

    await restart_bot(world)

    await world.advance(seconds=6)
    await expect_status(world, state="progressing", sight="live")


async def test_a_second_terminal_on_a_session_neither_cuts_nor_ends_it(world, claude):
    await start_bot(world)
    (_, first), (_, second) = claude(), claude()
    await first.prompt()
    hook = await first.ask("npm install")
    page = await world.telegram.expect("needs your approval")

    await second.call("SessionStart", prompt_id=None, source="resume")
    await second.call("SessionEnd", reason="prompt_input_exit")

    await page.press("Approve")
    await world.expect_sent("answer")
    assert (await hook.output())["hookSpecificOutput"]["decision"] == {"behavior": "allow"}


# ---- other sources ----


async def test_a_missed_turn_that_a_transcript_has_paged_is_not_paged_again(world):
    file = world.root / "s1.jsonl"
    await start_bot(world, transcripts={"paths": [file]})
    caller = Caller(world)
    about = {"sessionId": "s1", "cwd": str(world.project), "promptId": "p1", "uuid": "u1"}
    reply = {"role": "assistant", "content": "Here is the list.", "stop_reason": "end_turn"}
    records = [
        {"type": "user", "message": {"role": "user", "content": "List them"}},
        {"type": "assistant", "message": reply},
        {"type": "system", "subtype": "turn_duration"},
    ]
    file.write_text("".join(f"{json.dumps(about | record)}\n" for record in records))
    await world.telegram.expect("ended its turn")
    await world.stop()
    await caller.prompt()
    await caller.stop()

    await restart_bot(world)

    await expect_status(world, state="idle")


async def test_a_session_resumed_with_hooks_off_goes_to_its_transcript(world):
    file = world.root / "s1.jsonl"
    await start_bot(world, transcripts={"paths": [file]})
    caller, where = Caller(world, thread="session-1"), {"cwd": str(world.project)}
    await caller.prompt()
    await caller.stop()
    await world.telegram.expect("ended its turn")
    ending = [t.assistant("Here is the list."), t.system("turn_duration")]
    t.append(file, t.user("List them", **where), *ending)
    await caller.call("SessionEnd", reason="other")

    question = {"question": "Use Redis?", "options": [{"label": "Yes"}]}
    call = {"type": "tool_use", "id": "t", "name": "AskUserQuestion"}
    asking = t.assistant([call | {"input": {"questions": [question]}}], "tool_use")
    t.append(file, t.user("Go on", "p2", **where), asking)

    page = await world.telegram.expect("needs your input", "Use Redis?", "Only the keyboard")
    t.append(file, t.used("", "p2")[1])
    await page.expect_closed("Answered at the keyboard")


async def test_a_turn_that_was_sent_on_is_not_paged_again_by_the_daemon(world):
    await world.start_codex()
    thread = await world.thread()
    await thread.run("@say Here is the list.")
    listed = await world.owner.rpc.call("thread/read", threadId=thread.id, includeTurns=True)
    await world.kill_codex()
    await world.start_codex()
    await start_bot(world)
    caller = Caller(world, Source.CODEX_HOOKS, thread.id)
    await caller.prompt(listed["thread"]["turns"][0]["id"])
    for words in ("Here is the list.", "Shall I use Redis?"):
        await caller.tool("PreToolUse")
        await caller.stop(words)
        page = await world.telegram.expect(words)

    await world.owner.rpc.call("thread/resume", threadId=thread.id)

    await expect_status(world, source="codex", state="attention")
    await world.expect_silence()
    assert "Yes" in page.buttons


# ---- parallel calls ----


async def test_a_prompt_at_the_keyboard_stands_until_the_model_has_a_result(world):
    await start_bot(world)
    file = world.root / "rollout.jsonl"
    file.write_text("{}\n")
    caller, where = Caller(world, Source.CODEX_HOOKS), {"transcript_path": str(file)}
    await caller.call("PermissionRequest", tool_name="Bash", **where)
    page = await world.telegram.expect("needs your approval")
    await asyncio.sleep(SIBLINGS)

    await caller.call("PreToolUse", tool_name="Bash", **where)
    await expect_status(world, state="attention")
    file.write_text('{}\n{"payload":{"type":"function_call_output"}}\n')
    await caller.call("PreToolUse", tool_name="Bash", **where)

    await page.expect_closed("Answered at the keyboard")


async def test_the_end_of_one_call_leaves_its_siblings_request_open(world):
    await start_bot(world)
    caller = Caller(world, env=TUI)
    await caller.prompt()
    calls = [
        {"tool_name": "mcp__db__read", "tool_input": {"table": table}, "tool_use_id": f"call{n}"}
        for n, table in enumerate(("prices", "users", "users"))
    ]
    for call in calls:
        await caller.call("PreToolUse", **call)
    hooks, pages = [], []
    for call in calls[1:]:
        hooks.append(await caller.start("PermissionRequest", **call | {"tool_use_id": None}))
        pages.append(await world.telegram.expect("needs your approval", "users"))

    await caller.call("PostToolUse", **calls[0])
    for page, hook, call in zip(pages, hooks, calls[1:], strict=True):
        await page.press("Approve")
        await world.expect_sent("answer")
        assert await hook.output()
        await caller.call("PostToolUse", **call)


async def test_a_sub_agents_prompt_at_the_keyboard_is_over_once_a_person_types(world):
    await start_bot(world)
    caller = Caller(world, Source.CODEX_HOOKS)
    await caller.prompt()
    await caller.call("PermissionRequest", agent_id="a1", tool_name="Bash")
    page = await world.telegram.expect("needs your approval")

    await caller.call("Interrupt")
    await caller.prompt("p2")

    await expect_status(world, state="progressing")
    await page.expect_closed()


# ---- aborts ----


async def test_an_abort_also_stops_a_turn_that_no_person_began(world):
    await start_bot(world)
    caller = Caller(world, env=TUI)
    await caller.prompt()
    await caller.stop(background_tasks=[{"type": "shell"}])
    assert (await world.ask("abort", "t1", "explicit_abort", "abort-0001"))["ok"]

    await caller.prompt("p2", "<task-notification>")

    assert (await caller.tool("PreToolUse"))["continue"] is False
    await expect_status(world, state="idle")
    await caller.prompt("p3")
    assert await caller.tool("PreToolUse") is None


# ---- events that come late, or with little in them ----


def leave_behind(world):
    """Hooks then leave their files and reach nobody, as one does that is killed in between."""
    socket = world.state_dir / "hooks" / "claude-code.sock"
    aside = socket.rename(socket.with_suffix(".aside"))
    return lambda: aside.rename(socket)


async def test_an_event_whose_hook_never_called_is_heard_without_a_restart(world):
    await start_bot(world)
    caller = Caller(world)
    await caller.prompt()
    mend = leave_behind(world)
    await caller.stop()
    mend()

    await world.telegram.expect("ended its turn")


async def test_a_question_asked_while_the_bot_was_down_is_found_in_the_transcript(world):
    await start_bot(world)
    file = t.append(world.root / "rollout.jsonl", *t.started("turn-1"))
    caller = Caller(world, Source.CODEX_HOOKS, transcript_path=str(file))
    await caller.prompt("turn-1")
    await world.stop()
    t.append(file, t.asked("Red?"))

    await restart_bot(world)

    await world.telegram.expect("needs your input", "Red?")


async def test_an_event_left_behind_never_brings_an_old_turn_back(world):
    await start_bot(world, allow={})  # or else the failure would wait for a retry
    caller = Caller(world)
    await caller.prompt()
    mend = leave_behind(world)
    await caller.call("StopFailure", error="server_error")
    mend()
    await caller.prompt("p2")
    await caller.stop()
    await caller.call("SessionEnd", reason="other")
    await world.stop()
    await restart_bot(world)

    await (await world.telegram.expect("model server error")).expect_closed("A new turn")
    await world.telegram.expect("ended its turn")


async def test_a_failure_is_named_by_its_code_and_its_words(world):
    await start_bot(world)
    for thread, (error, words, named) in enumerate(
        [
            ("oauth_org_not_allowed", "Your organization has no access", "login refused"),
            ("rate_limit", "You've hit your weekly limit", "usage limit reached"),
            ("invalid_request", "Prompt is too long", "context window full"),
        ]
    ):
        caller = Caller(world, thread=f"s{thread}")
        await caller.call("StopFailure", error=error, last_assistant_message=words)
        await world.telegram.expect(named)


async def test_empty_and_odd_optional_fields_lose_no_ending(world):
    await start_bot(world)
    caller = Caller(world)
    await caller.call("UserPromptSubmit", transcript_path="/a\0b")
    await caller.stop(stop_hook_active=None, agent_id="")
    await world.telegram.expect("ended its turn")

    await caller.call("UserPromptSubmit", prompt_id="p2", transcript_path="/a\0b")
    await caller.call("SessionEnd", reason="prompt_input_exit")
    assert (await world.ask("status"))["threads"] == []


@pytest.mark.parametrize(
    ("line", "mode"),
    [
        ("exec --json app-server", Mode.HEADLESS),
        ("-c a=b --search e fix", Mode.HEADLESS),
        ("review --uncommitted", Mode.HEADLESS),
        ("-p exec", Mode.TUI),
        ("--no-daemon -C e -- exec", Mode.TUI),
        ("resume exec", Mode.TUI),
        ("-c a=b app-server", Mode.HOSTED),
        ("app-server --listen unix:// --managed-daemon", Mode.SHARED),
    ],
)
def test_only_codexs_subcommand_says_who_sits_at_it(line, mode):
    assert codex_mode(line.split()) is mode

"""Plans, questions, forms and wake-ups of Claude Code's, and what is said of their answers."""

import json
import os
import re
import sys

import pytest

from harness import STANDINS
from harness import transcripts as t
from harness.hooked import TUI, Caller, expect_status, restart_bot, start_bot
from harness.programs import ClaudePrint, ClaudeTui, Gate
from harness.shop import DONE, decisions
from harness.waiting import eventually
from standins.messages_api import times_seen

SERVER = {
    "command": sys.executable,
    "args": [str(STANDINS / "mcp_server.py")],
}
WITH_DESK = ("--mcp-config", json.dumps({"mcpServers": {"desk": SERVER}}))
WITH_DESK += ("--allowedTools", "mcp__desk__ask")
SCHEMA = {"type": "object", "properties": {"copies": {"type": "integer"}}, "required": ["copies"]}
FORM = f"@tool mcp__desk__ask {json.dumps({'message': 'Print it?', 'requestedSchema': SCHEMA})}"


def question(title, labels, **more):
    options = [{"label": label, "description": label} for label in labels]
    return {"question": title, "header": title[:5], "options": options, **more}


async def delivered(world):
    await (await world.telegram.expect("answer t1 by")).expect_edit(": delivered")


async def test_a_plan_is_sent_back_denied_and_approved(world, program_of, tmux):
    await start_bot(world, contract=True)
    tui = await program_of(ClaudeTui, flags=("--permission-mode", "plan"))
    await tui.start(DONE)
    await world.telegram.expect("ended its turn")
    assert await decisions(world) == []

    file = re.search(r'/[^\s"]*/plans/[\w-]+\.md', json.dumps(tui.model.requests[-1]))[0]
    questions = [question("Which?", "ABC", multiSelect=True), question("Name?", "XY")]
    ask = f"@tool AskUserQuestion {json.dumps({'questions': questions})}"
    propose = "@tool ExitPlanMode {}"
    tui.model.react("Plan it", " ;; ".join([f"@patch {file}", *[propose] * 3, ask, "@hang"]))
    await tui.type("Plan it")

    await (await world.telegram.expect("plan", "hello")).reply("Leave the tests alone")
    await delivered(world)
    await world.expect_sent("answer", delivery="delivered")
    await (await world.telegram.expect("plan", "hello")).press("Deny")
    await world.expect_sent("answer", delivery="delivered")
    await (await world.telegram.expect("plan", "hello")).press("Approve")
    await world.expect_sent("answer", delivery="delivered")
    page = await world.telegram.expect("needs your input", "Which?")
    await page.reply("A, C")
    await world.telegram.expect("further question")
    await page.expect_edit("Name?")
    await page.press("Y")

    await eventually(lambda: times_seen(tui.model, '"Which?"="A, C", "Name?"="Y"') == 1)
    for phrase in ("again: Leave the tests alone", "rejected this plan", "approved your plan"):
        assert times_seen(tui.model, phrase) == 1
    await world.expect_sent("answer", delivery="delivered")


async def test_a_form_is_filled_in_or_declined(world, program_of):
    await start_bot(world)
    program = await program_of(ClaudePrint, flags=WITH_DESK)
    await program.start(f"{FORM} ;; {FORM} ;; @say Here is the list.")

    await (await world.telegram.expect("needs your input", "Print it?", "copies")).reply("3")
    await delivered(world)
    await (await world.telegram.expect("needs your input", "Print it?")).reply("deny")
    await delivered(world)

    await world.telegram.expect("ended its turn")
    assert times_seen(program.model, "got accept [('copies', 3)]") == 1
    assert times_seen(program.model, "got decline") == 1


async def test_the_tui_keeps_its_form_and_its_no_while_its_owner_is_there(world, program_of, tmux):
    await start_bot(world)
    tui, gate = await program_of(ClaudeTui, flags=WITH_DESK), Gate(world.root / "gate")
    printing = f"@run while ! test -e {world.root}/gate; do echo .; sleep 0.1; done"
    await tui.start(f"{FORM} ;; {printing} ;; @escalate touch no")

    form = await world.telegram.expect("Print it?", "Only the keyboard")
    await tui.choose("Escape", "requests your input")
    await form.expect_closed("Answered at the keyboard")

    async def printed():
        await world.advance(seconds=16)
        return (await expect_status(world))["lastProductiveAt"] != before

    await tui.shows("while ! test")
    before = (await expect_status(world))["lastProductiveAt"]
    await eventually(printed)
    gate.open()

    page = await world.telegram.expect("needs your approval", "touch no")
    await tui.shows("Do you want to proceed")
    await eventually(lambda: "\u276f 3. No" in tui.screen() or tui.press("Up"), tui.screen)
    tui.press("Tab")
    await tui.shows("3. No, ")
    tui.press("never")
    await tui.shows("No, never")
    tui.model.react("never", "@hang")
    tui.press("Enter")  # a no with words, which leaves the hook waiting
    await page.expect_closed("Answered at the keyboard")


async def test_an_approval_that_a_restart_cut_off_is_not_called_answered(world, program_of):
    await start_bot(world)
    program = await program_of(ClaudePrint)
    await program.start("@escalate touch no ;; @hang")
    page = await world.telegram.expect("needs your approval")

    await world.stop()
    await restart_bot(world)

    await page.expect_closed("No longer asked")


# ---- through the hook program ----


async def asking_in_a_tui(world):
    await start_bot(world)
    file = t.append(world.root / "claude" / "projects" / "shop" / "s1.jsonl", t.user("Push it"))
    caller = Caller(world, env=TUI, transcript_path=str(file))
    await caller.prompt()
    return caller, file


@pytest.mark.parametrize(
    ("source", "receipt"), [("user_reject", "got there first"), (None, "may not have got")]
)
async def test_an_answer_is_delivered_only_if_it_is_seen_to_win(world, source, receipt):
    caller, file = await asking_in_a_tui(world)
    await caller.call(
        "PreToolUse", tool_name="Bash", tool_input={"command": "npm install"}, tool_use_id="t"
    )
    hook = await caller.ask("npm install")
    await (await world.telegram.expect("needs your approval")).press("Approve")
    assert await hook.output()
    await world.expect_sent("answer", delivery="accepted")

    if source:
        t.append(file, t.used("npm install", permissionDecision={"source": source})[1])
    else:
        await world.advance(seconds=10)

    await world.telegram.expect("t1 · shop", receipt)
    assert not (await world.telegram.expect("answer t1 by")).has(": delivered")


async def test_an_unknown_notification_pages_only_while_the_session_waits(world):
    caller, file = await asking_in_a_tui(world)
    (sessions := file.parents[2] / "sessions").mkdir()
    await caller.call("Notification", notification_type="something_new")
    await expect_status(world, state="progressing")

    (session := sessions / f"{os.getpid()}.json").write_text(
        '{"sessionId": "s1", "status": "waiting"}'
    )
    await caller.call("Notification", notification_type="something_new")
    page = await world.telegram.expect("waits for you at the keyboard")

    session.write_text('{"sessionId": "s1", "status": "busy", "statusUpdatedAt": 1}')
    await page.expect_closed("Answered at the keyboard")


async def test_odd_questions_get_a_clear_result(world):
    caller, _ = await asking_in_a_tui(world)

    async def answer(given, *shown):
        tool = {"tool_name": "AskUserQuestion", "tool_input": {"questions": [given]}}
        hook = await caller.start("PermissionRequest", **tool)
        await (await world.telegram.expect("needs your input", *shown)).reply("o49")
        await world.telegram.expect("answer t1 by")
        return (await hook.output())["hookSpecificOutput"]["decision"]

    for labels in ([], [f"o{n}" for n in range(50)]):
        decision = await answer(question("Which?", labels), "Which?")
        assert decision["updatedInput"]["answers"] == {"Which?": "o49"}
    # Its input came cut, so it cannot be handed back.
    assert "-> o49" in (await answer(question("Long? " * 200_000, "AB")))["message"]

    hook = await caller.start("PermissionRequest", tool_name="AskUserQuestion", tool_input={})
    page = await world.telegram.expect("waits for you at the keyboard")
    await caller.call("Interrupt", source="user", reason="stop")
    assert await hook.output() is None
    await page.expect_closed("No longer asked")
    assert (await world.ask("answer", "t1", "late"))["error"]["code"] == "WRONG_STATE"


async def test_a_turn_that_a_plugin_stops_is_news_to_its_owner(world):
    caller, _ = await asking_in_a_tui(world)
    await caller.call("Interrupt", source="system", reason="other")
    await world.advance(seconds=5)
    await world.telegram.expect("stopped mid-turn")


async def test_no_prompt_of_the_systems_opens_an_attempt(world):
    caller, file = await asking_in_a_tui(world)
    await caller.stop(session_crons=[{"prompt": "Check the build"}])
    assert (await world.ask("abort", "t1", "explicit_abort", "abort-0001"))["ok"]

    await caller.prompt("p2", "Check the build")  # its record is yet to be written
    assert (await caller.tool("PreToolUse"))["continue"] is False
    await caller.prompt("p3", "Go on")
    t.append(file, t.user("Go on", "p3", isMeta=True, promptSource="system"))
    assert (await caller.tool("PreToolUse"))["continue"] is False
    await caller.call("UserPromptSubmit", prompt_id="p4", prompt="Go on", source="loop_wakeup")
    await expect_status(world, attemptEnd="aborted")

    await caller.prompt("p5", "Check the build")
    t.append(file, t.user("Check the build", "p5", promptSource="typed"))
    await expect_status(world, attemptEnd=None)
    assert await caller.tool("PreToolUse") is None

"""The real TUIs of Claude Code, and of Codex with `--no-daemon`, in tmux."""

import pytest

from harness.hooked import expect_status, restart_bot, start_bot
from harness.programs import ClaudeTui, CodexTui, Gate
from harness.shop import DONE, FIX, dabble, decisions
from harness.waiting import eventually
from standins.messages_api import times_seen

pytestmark = pytest.mark.usefixtures("tmux")


async def test_claude_is_woken_for_its_failure_and_for_a_late_answer(world, program_of):
    await start_bot(world, contract=True)
    tui = await program_of(ClaudeTui)
    tui.model.react("[Threadwarden retry", "@say Which name should the helper have?")
    tui.model.react("[Threadwarden answer", f"{FIX} ;; {DONE}")

    await tui.start(f"{dabble(1)} ;; {DONE}")
    page = await world.telegram.expect("asks you a question", "Which name")
    await world.stop()
    await restart_bot(world)
    await page.reply("Call it add_up")

    await (await world.telegram.expect("answer t1 by")).expect_edit(": delivered")
    await world.telegram.expect("is verified")
    assert times_seen(tui.model, "Call it add_up") == 1
    assert times_seen(tui.model, "Threadwarden retry") == 1


async def test_claudes_dialogs_are_answered_from_chat_or_at_the_keyboard(world, program_of):
    await start_bot(world)
    tui, gate = await program_of(ClaudeTui), Gate(world.root / "gate")
    await tui.start(
        f"@escalate touch yes ;; @ask Use Redis? ;; @escalate {gate.command} ;; @escalate touch no"
    )

    approval = await world.telegram.expect("needs your approval", "touch yes")
    await tui.shows("Do you want to proceed")
    await world.stop()  # the hook outlives the bot, and so the page keeps its use
    await restart_bot(world)
    await approval.press("Approve")
    await world.expect_sent("answer")

    question = await world.telegram.expect("needs your input", "Use Redis?")
    await question.press("No")
    await world.expect_sent("answer")

    slow = await world.telegram.expect("needs your approval", "until")
    assert times_seen(tui.model, '"Use Redis?"="No"') == 1
    await tui.shows("until [")
    await tui.choose("Enter", "Do you want to proceed")
    await slow.expect_closed("Answered at the keyboard")  # while the command still runs
    gate.open()

    last = await world.telegram.expect("needs your approval", "touch no")
    await last.press("Abort")
    await world.expect_sent("abort", delivery="delivered")
    await expect_status(world, state="idle", attemptEnd="aborted")
    await tui.shows("Interrupted")
    assert [file.name for file in world.project.iterdir()] == ["yes"]


async def test_claudes_owner_interrupts_and_quits_in_silence_but_a_failure_pages(world, program_of):
    await start_bot(world)
    tui, gate = await program_of(ClaudeTui), Gate(world.root / "gate")
    await tui.start(f"@run touch reached; {gate.command}")
    await eventually((world.project / "reached").exists)

    tui.press("Escape")
    await expect_status(world, state="idle")
    await tui.type("@http 401")
    page = await world.telegram.expect("failed: login refused")
    tui.model.react("[Threadwarden continue", "@say Here is the list.")
    await page.press("Continue")
    await world.expect_sent("continue")
    ended = await world.telegram.expect("ended its turn")

    await tui.quit()
    await ended.expect_closed()
    assert (await world.ask("status"))["threads"] == []


async def test_private_codex_waits_for_chat_only_when_its_owner_is_away(world, program_of):
    await start_bot(world)
    tui = await program_of(CodexTui)
    await tui.start("@escalate touch first ;; @say Here is the list.")

    page = await world.telegram.expect("needs your approval", "Only the keyboard", "/away")
    assert page.buttons == []
    await tui.shows("Would you like to run")
    refused = await world.ask("answer", "t1", "approve")
    assert "own interface" in refused["error"]["message"]
    await tui.choose("y", "Would you like to run")
    await page.expect_closed("Answered at the keyboard")
    await world.telegram.expect("ended its turn")

    await world.ask("away")
    await tui.type("@escalate touch second ;; @ask Use Redis? ;; @wait ;; @escalate touch third")
    await (await world.telegram.expect("needs your approval", "touch second")).press("Approve")
    await world.expect_sent("answer")
    await (await world.telegram.expect("needs your input", "Use Redis?")).reply("Use files")
    await world.telegram.expect("answer t1 by")
    third = await world.telegram.expect("needs your approval", "touch third")
    assert times_seen(tui.model, "Use files") == 1
    assert (world.project / "second").exists()

    await world.ask("here")
    await third.expect_edit("Only the keyboard", buttons=[])
    await tui.shows("Would you like to run")


async def test_private_codex_asks_in_mid_turn_and_its_plan_is_no_claim(world, program_of):
    await start_bot(world, contract=True)
    tui, gate = await program_of(CodexTui), Gate(world.root / "gate")
    await tui.start(f"@ask Use Redis? ;; {gate.step} ;; @ask Use files? ;; @wait")

    await (await world.telegram.expect("needs your input", "Use Redis?")).press("No")
    await world.expect_sent("answer")
    gate.open()
    await world.expect_delivered()
    page = await world.telegram.expect("needs your input", "Use files?")
    await page.expect_edit(buttons=["Dismiss"])  # it sleeps, and its owner is not away
    assert times_seen(tui.model, "The operator answers: No") == 1
    tui.model.react("question_reply", "@hang")
    tui.press("S-Left")
    await tui.choose("Enter", "enter submit")
    await page.expect_closed("Answered at the keyboard")

    await tui.choose("Escape", "esc to interrupt")
    tui.press("BTab")
    await tui.shows("Plan mode")
    await tui.type("@plan All tests pass.")
    page = await world.telegram.expect("plan", "All tests pass.")
    await page.expect_edit("cannot be answered from here")
    assert await decisions(world) == []


async def test_private_codex_gets_its_failure_through_the_queue(world, program_of):
    await start_bot(world, contract=True)
    tui = await program_of(CodexTui)
    tui.model.react("[Threadwarden retry", f"{FIX} ;; {DONE}")

    await tui.start(f"{dabble(1)} ;; {DONE}")

    await world.expect_write("retry", "the cart does not add up")
    await world.telegram.expect("is verified", "1 continue")

"""What pages, what waits, and what is never said."""

import time

from harness.chats import only_on
from harness.threads import PLAIN_TOOLS
from harness.waiting import eventually


async def why(world):
    return [
        entry.get("why") or entry["event"] for entry in (await world.ask("why", "t1"))["entries"]
    ]


def hours_from_now(*offsets):
    return [time.strftime("%H:%M", time.gmtime(time.time() + 3600 * hours)) for hours in offsets]


async def test_starting_tool_calls_and_the_owners_interrupt_are_not_material(world):
    await world.start()
    thread = await world.thread()

    await thread.work("@run echo one ;; @run false ;; @hang")
    await eventually(lambda: len(world.model.requests) == 3)
    await thread.interrupt()

    status = await thread.expect_status(state="idle", verdict=None)
    assert status["activity"]["failedToolCount"] == 1
    assert await why(world) == ["owner_interrupt"]


async def test_a_page_waits_and_is_dropped_if_the_keyboard_deals_with_it(world):
    await world.start(paging={"after": "30s"})
    thread = await world.thread()
    await thread.prompt("@escalate true ;; @escalate echo second")
    await thread.expect_state("attention")
    await world.advance(seconds=10)

    await thread.answer_at_keyboard(decision="accept")
    await thread.event(lambda event: "id" in event and "second" in str(event))
    await world.expect_silence()
    await world.advance(seconds=30)

    await world.telegram.expect("needs your approval", "echo second")
    assert await why(world) == ["paging_after", "dealt_with", "paging_after", "paged"]


@only_on("telegram")
async def test_a_long_wait_for_approval_gets_its_reminders_and_is_no_stall(world, chat):
    """littlebearapps/untether#526"""
    await world.start(chat)
    thread = await world.thread()
    await thread.prompt("@escalate true")
    page = await chat.expect("needs your approval")

    for _ in range(6):
        await world.advance(minutes=15)

    assert chat.follows(await chat.expect("Reminder: t1", "15m"), page)
    assert chat.follows(await chat.expect("Reminder: t1", "30m"), page)
    await thread.expect_status(state="attention", stalled=False)


async def test_a_restart_pages_nothing_twice(world):
    await world.start()
    asking, finished = await world.thread("asking"), await world.thread("finished")
    await asking.prompt("@escalate true ;; @hang")
    page = await world.telegram.expect("needs your approval")
    await finished.run("@say All done.")
    await world.telegram.expect("ended its turn")

    await world.stop()
    await world.start_bot()
    await world.expect_silence()

    await page.press("Approve")
    await world.expect_sent("answer")
    await asking.expect_state("progressing")


async def test_mute_holds_pages_until_it_ends(world):
    await world.start()
    muted, other = await world.thread("muted"), await world.thread("other")
    await world.telegram.command("mute t1 2h")
    await world.telegram.expect("t1 is muted until")

    await muted.run("@http 400")
    await other.run("@http 400")
    await world.telegram.expect("other failed")
    await world.advance(hours=1)
    await world.expect_silence()
    await world.advance(hours=1)

    await world.telegram.expect("muted failed")
    assert await why(world) == ["muted", "muted", "paged"]


async def test_unmute_ends_every_mute(world):
    await world.start()
    thread = await world.thread()
    await world.ask("mute")
    await world.ask("mute", "t1")
    await thread.run("@say Done.")
    await thread.expect_status(verdict="unverified")
    await world.expect_silence()

    await world.ask("unmute")

    await world.telegram.expect("ended its turn")


async def test_between_here_and_away_only_what_blocks_pages(world):
    await world.start()
    thread, failing = await world.thread(), await world.thread("failing")
    await world.ask("here")

    await thread.run("@say Shall I go on?")
    await failing.run("@http 400")
    await world.telegram.expect("failing failed")
    await world.advance(hours=1)
    await world.expect_silence()

    await world.ask("away")
    await world.telegram.expect("asks you a question")


async def test_a_second_message_within_five_minutes_shows_that_someone_is_there(world):
    await world.start(paging={"after": "30s"})
    thread = await world.thread()
    for script in ("@say First.", "@say Second."):
        await thread.run(script)
        await thread.expect_status(taskId=thread.turn, state="idle")

    await world.advance(minutes=4)
    await world.expect_silence()
    await world.advance(minutes=1)

    await world.telegram.expect("ended its turn", "Second.")
    assert "person_present" in await why(world)


async def test_quiet_hours_leave_all_but_attention_and_failure_to_the_summary(world):
    start, end, morning = hours_from_now(-1, 6, 7)
    paging = {"quiet_hours": f"{start}-{end}", "reminders": 0}
    await world.start(paging=paging, summary={"at": morning})
    done, asking, failing = [await world.thread(name) for name in ("done", "asking", "failing")]

    await done.run("@say Done.")
    await asking.prompt("@escalate true")
    await world.telegram.expect("asking needs your approval")
    await failing.run("@http 400")
    await world.telegram.expect("failing failed")
    await world.advance(hours=6.5)
    await world.expect_silence()

    await world.advance(hours=0.5)
    await world.telegram.expect("Summary", "Finished, unverified (1)\nt1 · shop · done")
    await world.advance(hours=3)
    assert await why(world) == ["quiet_hours", "in_summary"]


async def test_without_a_summary_quiet_hours_only_delay(world):
    start, end = hours_from_now(-1, 1)
    await world.start(paging={"quiet_hours": f"{start}-{end}"})
    await (await world.thread()).run("@say Done.")
    await world.expect_silence()

    await world.advance(hours=1)

    await world.telegram.expect("ended its turn")


async def test_only_threads_under_a_rule_are_watched_until_someone_says_otherwise(world):
    await world.start()
    inside = await world.thread(cwd=world.project / "api")
    outside = await world.thread("other", cwd=world.root / "code" / "shop-two", watched=False)
    await outside.run("@say Done before the watch.")
    assert await outside.status() is None

    assert "only observed" in (await world.cli("watch", outside.id)).out
    await world.ask("unwatch", "t1")
    await inside.run("@say Done.")
    await world.stop()
    await world.start_bot()
    await world.expect_silence()

    await outside.run("@say Done again.")
    await world.telegram.expect("t2 · shop-two · other ended", "Done again.")
    assert await inside.status() is None


async def test_a_dismissed_page_stays_closed_until_it_is_shown_again(world):
    await world.start()
    thread = await world.thread()
    await thread.prompt("@escalate true ;; @hang")
    page = await world.telegram.expect("needs your approval")
    await world.ask("dismiss", "t1")
    await page.expect_closed("Dismissed")
    await world.advance(hours=1)
    await world.expect_silence()

    await world.telegram.command("show t1")
    copy = await world.telegram.expect("needs your approval")
    await copy.press("Approve")

    await world.expect_sent("answer")
    await copy.expect_closed("Approved")
    await page.expect_closed("Approved")


async def test_dismissing_a_lost_thread_does_not_hide_that_its_turn_was_cut(world):
    await world.start(allow={})
    thread = await world.thread()
    await thread.work()
    await world.kill_codex()
    await thread.expect_state("ambiguous")
    await world.advance(seconds=6)
    await world.telegram.expect("lost from sight")
    await world.ask("dismiss", "t1")

    await world.start_codex()
    await thread.expect_state("failed")
    await world.advance(seconds=6)

    await world.telegram.expect("failed: Codex stopped mid-turn")


async def test_a_steer_that_ones_own_abort_loses_is_only_in_its_receipt(world):
    await world.start()
    thread = await world.thread(model=PLAIN_TOOLS)
    await thread.work("@run sleep 60")
    await thread.event(lambda event: "commandExecution" in str(event))
    await world.telegram.command("steer t1 user_request")
    receipt = await world.telegram.expect("not yet read")

    await world.ask("abort", "t1", "explicit_abort", "stop-0001")

    await receipt.expect_edit("not delivered")

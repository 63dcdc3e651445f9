"""Steer, interrupt and start: Codex's "yes" is not yet the effect."""

import os

from harness.keyboard import turns
from harness.programs import Gate
from harness.threads import PLAIN_TOOLS
from harness.waiting import eventually
from harness.wiretap import about

WAIT_FOR_GO = "@run echo $$ > running; until [ -e go ]; do sleep 0.05; done"


async def behind_a_command(world, tap, **settings):
    await tap.start(**settings)
    thread = await world.thread(sandbox="danger-full-access", model=PLAIN_TOOLS)
    await thread.work(WAIT_FOR_GO)
    running = thread.cwd / "running"
    await eventually(lambda: running.exists() and running.read_text())
    return thread


async def with_an_abort_held_up(world, tap):
    await tap.start()
    thread = await world.thread()
    await thread.work()
    tap.hold = about("turn/interrupt", thread)
    await world.telegram.command("abort t1 explicit_abort")
    await eventually(lambda: tap.held)
    return thread


async def steer(world):
    await world.telegram.command("steer t1 user_request")
    return await world.telegram.expect("steer t1", "not yet read")


async def test_a_steer_is_delivered_only_when_the_agent_has_read_it(world, tap):
    thread = await behind_a_command(world, tap)
    receipt = await steer(world)

    (thread.cwd / "go").touch()

    await world.expect_write("steer")
    await receipt.expect_edit(": delivered")
    await world.telegram.expect("ended its turn")


async def test_a_steer_that_an_interrupt_swallows_is_reported(world, tap):
    thread = await behind_a_command(world, tap)
    receipt = await steer(world)

    await thread.interrupt()

    await receipt.expect_edit("not delivered")
    await world.telegram.expect("did not get the steer", "the turn ended first")
    await thread.call("thread/backgroundTerminals/clean")


async def test_a_waiting_steer_gets_a_last_receipt_when_its_thread_is_unwatched(world, tap):
    thread = await behind_a_command(world, tap)
    receipt = await steer(world)

    await world.ask("unwatch", "t1")

    await receipt.expect_edit("delivery unknown", "no longer watched")
    await thread.interrupt()
    await thread.call("thread/backgroundTerminals/clean")


async def test_a_steer_that_a_crash_swallows_is_reported_and_not_sent_again(world, tap):
    thread = await behind_a_command(world, tap, allow={"steer": 1})
    receipt = await steer(world)
    await world.stop()
    await world.kill_codex()
    (thread.cwd / "go").touch()
    await world.start_codex()

    await world.start_bot()

    await receipt.expect_edit("delivery unknown")
    await world.telegram.expect("may not have got the steer")
    await world.advance(seconds=10)
    await world.telegram.expect("Codex stopped mid-turn")
    assert len(tap.calls("turn/steer")) == 1


async def test_a_steer_whose_reply_is_lost_is_looked_for_and_not_sent_again(world, tap):
    await tap.start(paging={"after": "1h"})
    thread = await world.thread()
    await thread.work()
    await tap.subscribed(thread)
    tap.rewrite = lambda frame: None

    await world.telegram.command("steer t1 user_request")
    await world.expect_write("steer")
    await thread.ended()
    await tap.cut()
    receipt = await world.telegram.expect("steer t1", "delivery unknown")
    page = await world.telegram.expect("may not have got the steer")
    await tap.mend()

    await receipt.expect_edit(": delivered")
    await page.expect_closed("Settled")
    assert len(tap.calls("turn/steer")) == 1


async def test_abort_kills_the_running_command_though_the_first_cleaning_misses_it(world, tap):
    thread = await behind_a_command(world, tap)
    pid = int((thread.cwd / "running").read_text())
    await eventually(thread.running_commands)
    cleaning = about("thread/backgroundTerminals/clean", thread)
    tap.hold = lambda frame: cleaning(frame) and not tap.held

    await world.telegram.command("abort t1 explicit_abort")
    await eventually(lambda: tap.held)
    await tap.inject({"id": tap.held[0]["id"], "result": {}})

    def dead():
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return True

    await world.telegram.expect("abort t1", "delivered")
    await eventually(dead)
    assert (await thread.ended())["status"] == "interrupted"
    assert (thread.cwd / "running").exists()


async def test_an_abort_that_a_crash_cuts_short_is_left_to_a_person(world, tap):
    thread = await with_an_abort_held_up(world, tap)
    tap.hold = lambda frame: False

    await world.stop()
    await world.start_bot()

    page = await world.telegram.expect("may not have got the abort")
    assert (await turns(thread))[0]["status"] == "inProgress"
    await page.press("Abort")
    assert (await thread.ended())["status"] == "interrupted"
    await page.expect_closed()
    world.telegram.take_all()


async def test_a_late_abort_spares_the_turn_that_the_owner_started_meanwhile(world, tap):
    thread = await with_an_abort_held_up(world, tap)
    await thread.interrupt()
    await thread.work()

    await tap.release()

    await world.telegram.expect("abort t1", "not delivered", "got there first")
    await world.telegram.expect("did not get the abort")
    assert (await turns(thread))[0]["status"] == "inProgress"


async def test_continue_never_steers_a_turn_that_the_bot_had_not_heard_of(world, tap):
    await tap.start()
    thread = await world.thread()
    await thread.run("@say Half done.")
    page = await world.telegram.expect("ended its turn")
    tap.rewrite = lambda frame: None if "method" in frame else frame
    await thread.prompt("@hang")
    await world.expect_model_saw("@hang")

    await page.press("Continue")

    await world.telegram.expect("continue t1", "not delivered", "got there first")
    await world.telegram.expect("did not get the continue")
    assert tap.calls("turn/start") == []


async def test_an_approval_that_lost_the_race_to_the_keyboard_is_not_called_delivered(world, tap):
    await tap.start()
    thread = await world.thread()
    await thread.prompt("@escalate touch pushed.txt ;; @hang")
    page = await world.telegram.expect("needs your approval")
    await world.stop()
    await world.start_bot()
    tap.hold = lambda frame: "method" not in frame
    await page.press("Approve")
    await eventually(lambda: tap.held)

    await thread.answer_at_keyboard(decision="decline")
    await thread.event(lambda event: event["method"] == "serverRequest/resolved")
    await tap.release()

    await world.telegram.expect("did not get the answer", "got there first")
    await world.telegram.expect("answer t1", "not delivered")
    assert not (thread.cwd / "pushed.txt").exists()
    entries = (await world.ask("log"))["entries"]
    assert "delivered" not in [entry.get("delivery") for entry in entries]


async def test_an_approval_is_delivered_once_its_command_is_seen_to_run(world, tap):
    await tap.start()
    await (await world.thread()).prompt(f"@escalate {Gate(world.root / 'gate').command}")

    await (await world.telegram.expect("needs your approval")).press("Approve")

    await world.expect_sent("answer", delivery="delivered")


async def test_an_interrupt_at_the_keyboard_withdraws_the_page_and_pages_nothing(world):
    await world.start()
    thread = await world.thread()
    await thread.prompt("@escalate true")
    page = await world.telegram.expect("needs your approval")

    await thread.interrupt()

    await page.expect_closed("No longer asked")
    await thread.expect_status(state="idle", verdict=None)


async def test_a_continue_whose_link_breaks_before_it_is_sent_is_known_not_to_have_gone(world, tap):
    await tap.start()
    thread = await world.thread()
    await thread.run("@say Done.")
    await world.telegram.expect("ended its turn")
    await world.settle()
    tap.hold = about("thread/read", thread)

    await world.telegram.command("continue t1")
    await eventually(lambda: tap.held)
    await tap.cut()

    await world.telegram.expect("continue t1", "not delivered")
    await world.telegram.expect("did not get the continue")

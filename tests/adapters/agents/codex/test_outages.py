"""Codex dies, the link breaks, or the bot is away."""

import asyncio
import sqlite3
from contextlib import closing

from threadwarden.adapters.agents.codex.endpoint import Endpoint

from harness.codex import ScriptedCodex, owner_of
from harness.keyboard import expect_link, leave, loaded, watched
from harness.waiting import PATIENCE, eventually
from harness.world import CODEX


async def test_a_killed_codex_that_proves_to_have_cut_the_turn_rings_again(world):
    await world.start(allow={})
    thread = await world.thread()
    await thread.work()

    await world.kill_codex()
    await thread.expect_state("ambiguous")
    await world.advance(seconds=10)
    page = await world.telegram.expect("is lost from sight")
    await world.start_codex()

    await page.expect_closed("Its turn was cut short")
    await world.advance(seconds=10)
    page = await world.telegram.expect("Codex stopped mid-turn")
    assert not page.record["silent"]
    assert await loaded(world) == []


async def test_threads_lost_together_share_a_message_and_idle_ones_are_not_in_it(world):
    await world.start(allow={})
    threads = [await world.thread(name) for name in ("one", "two", "three", "resting")]
    for thread in threads[:3]:
        await thread.work()

    await world.kill_codex()
    await expect_link(world, False)
    await world.advance(seconds=10)

    page = await world.telegram.expect("one is lost", "two is lost", "three is lost")
    assert "resting" not in page.text
    await world.start_codex()
    await page.expect_closed()
    await expect_link(world, True)
    await world.advance(seconds=10)
    await world.telegram.expect("one failed", "two failed", "three failed")


async def test_a_turn_that_began_while_the_bot_was_away_and_died_with_codex_is_paged(world):
    await world.start(allow={})
    known = await world.thread("known")
    await world.stop()
    for thread in (known, await world.thread("unseen")):
        await thread.work()
    await world.kill_codex()
    await world.start_codex()
    elsewhere = ScriptedCodex(CODEX, world.codex.home, world.model)
    elsewhere.endpoint = Endpoint(f"unix://{world.root}/other")
    await elsewhere.start(elsewhere.endpoint.url)

    try:
        async with owner_of(elsewhere.endpoint) as world.owner:
            alive = await world.thread("alive")
            await alive.work()
            await world.start_bot()
            await world.advance(seconds=10)

            page = await world.telegram.expect("known failed: Codex stopped", "unseen failed")
            assert "alive" not in page.text
            await alive.expect_state("ambiguous")
    finally:
        await world.stop()
        await elsewhere.kill()


async def test_a_button_from_before_a_restart_cannot_approve_the_request_that_reuses_its_id(world):
    await world.start()
    thread = await world.thread()
    await thread.prompt("@escalate touch first")
    old_id = (await thread.request())["id"]
    stale = await world.telegram.expect("touch first")
    await world.stop()
    await world.kill_codex()
    await world.start_codex()
    await thread.call("thread/resume")
    await thread.prompt("@escalate touch second")
    assert (await thread.request())["id"] == old_id

    await stale.press("Approve")
    await world.start_bot()

    await world.telegram.expect("WRONG_STATE")
    await world.telegram.expect("touch second")
    await stale.expect_closed()
    assert list(thread.cwd.iterdir()) == []


async def test_a_request_that_is_replayed_after_a_gap_pages_once_and_can_be_answered(world, tap):
    await tap.start()
    thread = await world.thread()
    await thread.prompt("@escalate touch pushed.txt")
    page = await world.telegram.expect("needs your approval")

    await world.stop()
    await world.start_bot()
    await page.press("Approve")

    await world.expect_sent("answer", delivery="delivered")
    await world.telegram.expect("ended its turn")
    assert [answer["result"] for answer in tap.answers] == [{"decision": "accept"}]


async def test_what_happened_while_the_bot_was_away_is_paged_when_it_returns(world):
    world.codex.configure(top="thread_unload_delay_secs = 0")
    await world.start()
    names = ("answered", "stopped", "failed", "waits")
    answered, stopped, failed, waits = [await world.thread(name) for name in names]
    await answered.prompt("@escalate true ;; @hang")
    old_page = await world.telegram.expect("answered needs your approval")
    await stopped.work()
    await world.stop()

    await answered.answer_at_keyboard(decision="decline")
    await answered.event(lambda event: event["method"] == "serverRequest/resolved")
    await stopped.interrupt()
    await failed.run("@http 400")
    await waits.prompt("@ask Which one? ;; @wait")
    await waits.event(lambda event: event["params"].get("item", {}).get("type") == "sleep")
    unseen = await world.thread("unseen")
    await unseen.run("@say Came and went.")
    await leave(unseen)
    await world.start_bot()

    await old_page.expect_closed("No longer asked")
    news = ["failed failed: turn error", "waits needs your input", "unseen ended its turn"]

    def paged():
        text = "\n".join(message.text for message in world.telegram.unexpected)
        return [text.count(phrase) for phrase in (*news, "stopped")] == [1, 1, 1, 0]

    await eventually(paged, lambda: world.telegram.unexpected)
    world.telegram.take_all()
    await stopped.expect_state("idle")


async def test_a_burst_of_threads_that_came_and_went_in_a_gap_is_found_in_full(world):
    world.codex.configure(top="thread_unload_delay_secs = 0")
    await world.start(paging={"after": "1h"})
    await world.stop()

    async def come_and_go():
        thread = await world.thread(None)
        await thread.run("@say Done.")
        await leave(thread)
        return thread.id

    ids = await asyncio.gather(*(come_and_go() for _ in range(30)))  # more than a page
    (state,) = world.codex.home.glob("state_*.sqlite")
    with closing(sqlite3.connect(state, timeout=PATIENCE)) as db, db:  # as processes apart may
        db.execute("UPDATE threads SET updated_at_ms = (SELECT max(updated_at_ms) FROM threads)")
    await world.start_bot()

    assert sorted(await watched(world)) == sorted(ids)


async def test_a_turn_that_a_restarted_daemon_picks_up_is_followed_and_pages_nothing(world):
    settings = world.codex.home / "app-server-daemon" / "settings.json"
    settings.parent.mkdir()
    settings.write_text('{"updater": {"autoUpdateEnabled": false}}')
    as_daemon = ("unix://", "--managed-daemon")  # what `daemon restart` runs, without its install
    await world.codex.start(*as_daemon)
    await world.start(paging={"after": "1m"})
    async with owner_of(world.codex.endpoint) as world.owner:
        thread = await world.thread()
        await thread.work()

    async def ended_by_sigterm():  # the first one only drains
        world.codex.process.terminate()
        await asyncio.sleep(0.3)
        return world.codex.process.poll() is not None

    await eventually(ended_by_sigterm)
    await expect_link(world, False)
    await world.codex.start(*as_daemon)

    async def picked_up():
        status = await thread.status()
        return status["state"] == "progressing" and status["taskId"] != thread.turn

    await eventually(picked_up)
    await world.advance(minutes=2)
    await thread.expect_status(state="progressing", failure=None, open=[])

"""A thread that has ended leaves memory, and nobody can tell."""

import gc
import sqlite3
import weakref
from contextlib import suppress

from harness.shop import DONE, under_contract
from harness.waiting import eventually


async def until_out_of_memory(world, handle="t1"):
    watches = world.daemon.bot.engine.watches
    await eventually(lambda: watches.has_ended(handle))
    watch = weakref.ref(watches[handle])

    def is_gone():
        gc.collect(1)
        return watch() is None

    await eventually(is_gone)


async def unload(world, thread):
    await world.kill_codex()
    await world.start_codex()
    await thread.expect_status(sight="unloaded")
    await until_out_of_memory(world)


async def test_it_is_still_reported_and_its_verdict_still_follows_the_files(world):
    thread = await under_contract(world, contract={"verify": ["test -f made.py"]})
    await thread.prompt(f"@run echo x=1 > made.py ;; {DONE}")
    await world.telegram.expect("is verified")
    await unload(world, thread)

    assert "t1" in (await world.ask("summary"))["text"]
    (thread.cwd / "made.py").write_text("broken")
    await thread.expect_status(verdict="verified", changedSinceVerdict=True)
    assert (await world.ask("status", thread.id.upper()))["threads"][0]["handle"] == "t1"
    await until_out_of_memory(world)

    engine = world.daemon.bot.engine
    held = engine.watches["t1"]
    with suppress(sqlite3.Error), engine.store.db.transaction():
        with engine.step(engine.watches["t1"]) as step:
            step.watch.title = "lost"
        assert held.title == "lost"  # there is one object for a thread
        raise sqlite3.OperationalError("the disk is full")
    assert held.title == "fix-login"


async def test_its_deadline_outlasts_a_restart_and_a_command_brings_it_back(world):
    await world.start()
    thread = await world.thread()
    await thread.run("@limit")
    await world.telegram.expect("t1 ·", "usage limit")
    await unload(world, thread)

    assert (await world.ask("snooze", "t1"))["ok"]
    await world.stop()
    await world.start_bot()
    await world.advance(minutes=61)
    page = await world.telegram.expect("t1 ·", "usage limit")
    await until_out_of_memory(world)

    await page.press("Continue")
    await world.expect_write()
    await world.telegram.expect("t1 ·", "ended its turn")

"""Old history goes, and no promise goes with it."""

import os
import sqlite3
import time
from contextlib import closing

from harness import STATES
from harness import transcripts as t
from harness.days import WEEK, count, listed, pass_days
from harness.threads import Thread
from harness.waiting import eventually
from harness.world import EVERYTHING

QUIET = {"reminders": 0, "stall": "300d"}


async def unload_all(world, *threads):
    await world.kill_codex()
    await world.start_codex()
    for thread in threads:
        await thread.expect_status(sight="unloaded")


async def test_a_thread_that_comes_back_is_no_news_and_has_gained_nothing(world):
    chat = world.telegram
    await world.start(allow={"continue": 1}, history=WEEK, paging=QUIET)
    spent, released = await world.thread("spent"), await world.thread("released")
    await spent.run("@say First.")
    await chat.expect("t1 ·", "First.")
    assert (await world.ask("continue", "t1", "user_request", "once-0001"))["ok"]
    await world.expect_write()
    last_page = await chat.expect("t1 ·", "ended its turn")
    await released.run("@say Private.")
    await chat.expect("t2 ·", "Private.")
    await world.ask("unwatch", "t2")
    await unload_all(world, spent)
    held = world.daemon.bot.engine.watches["t1"]

    await pass_days(world, 6)
    assert await listed(world) == ["t1"]
    await pass_days(world, 3)
    assert world.daemon.bot.links["gateway:local"].agent._session._followers == {}
    assert await listed(world) == []
    assert [count(world, name) for name in ("watches", "outbox", "buttons", "timeline")] == [0] * 4
    assert count(world, "journal") == 1  # which keeps the ids rising
    assert count(world, "remains", "checkpoint LIKE '%First%' OR checkpoint LIKE '%shop%'") == 0

    await last_page.press("Continue")
    await chat.expect("older than the history")
    with world.daemon.bot.engine.step(held):  # as a command would that had waited for its host
        held.title = "late"
    assert count(world, "watches") == 0

    await world.stop()
    await world.start_bot()
    await released.call("thread/resume")
    await released.run("@say Still private.")
    await spent.call("thread/resume")
    back = await spent.expect_status(handle="t1", sight="live", open=[])
    assert back["grant"]["remaining"] == {"continue": 0}
    again = await world.ask("continue", "t1", "user_request", "once-0001")
    assert again["error"]["code"] == "IDEMPOTENCY_CONFLICT"
    fresh = await world.ask("continue", "t1", "user_request", "once-0002")
    assert fresh["error"]["details"]["causes"] == {"authorization": "expired"}
    await spent.run("@say Back at work.")
    await chat.expect("t1 ·", "Back at work.")
    assert (await world.thread("new")).handle == "t3"
    assert await listed(world) == ["t1", "t3"]


async def test_what_is_open_or_unsent_stays_and_a_leap_of_the_clock_is_one_day(world):
    chat = world.telegram
    await world.start(history=WEEK, paging=QUIET, rule={"expires": "366d"})
    ended, muted = await world.thread("ended"), await world.thread("muted")
    await world.ask("mute", "t2", "300d")
    await muted.run("@say Held.")
    await ended.run("@say Delivered.")
    await chat.expect("Delivered.")
    await unload_all(world, ended, muted)
    asking = await world.thread("asks")
    await asking.prompt("@escalate echo old")
    page = await chat.expect("echo old")
    rows = count(world, "journal")

    await world.advance(hours=24 * 100)
    await world.daemon.retention.prune()
    assert count(world, "journal") >= rows and "t1" in await listed(world)

    await chat.fake.block()
    await chat.command("status t1")
    await eventually(lambda: count(world, "outbox", "shown < revision"))
    for _ in range(9):
        world.clock.skipped += 86400
        await world.daemon.retention.prune()
    assert await listed(world) == ["t1", "t2", "t3"]

    await chat.fake.block(on=False)
    await chat.expect("t1 ·", "Ended 100d ago")
    await pass_days(world, 1)
    assert await listed(world) == ["t2", "t3"]
    await page.press("Deny")
    await page.expect_closed("Denied")
    await world.expect_sent("answer", "t3", delivery="delivered")
    await chat.expect("t3 ·", "ended its turn")
    await world.ask("unmute", "t2")
    await chat.expect("t2 ·", "Held.")


async def test_old_runs_fold_in_status_then_go_and_a_touched_file_is_no_news(world):
    logs, chat = world.root / "logs", world.telegram
    for n in range(12):
        old = t.codex_turn("a", "Old.")
        t.append(logs / f"{n}.jsonl", t.meta(f"run-{n}", world.project), *old, at=t.LONG_AGO)
    world.configure(transcripts={"paths": [logs]}, history=WEEK)
    await world.start_bot(attached=False)
    source = world.daemon.bot.links["gateway:local/transcript"]
    await source.ready.wait()
    file = t.append(logs / "new.jsonl", t.meta("new", world.project), *t.codex_turn("a", "News."))
    await chat.expect("t13 ·", "News.")

    await chat.command("status")
    status = await chat.expect("13 threads watched", "t13 ·", "… and 3 that ended earlier")
    assert status.text.count(" · shop") == 10 and len(await listed(world)) == 13
    await world.stop()
    assert (await world.cli("status")).out.endswith("… and 3 that ended earlier\n")

    await world.start_bot(attached=False)
    await world.daemon.bot.links[source.link].ready.wait()
    await pass_days(world, 9)
    assert await listed(world) == [] and count(world, "meta", "key LIKE '%thread:%'") == 0

    os.utime(file)
    await Thread(world, "new", world.project).expect_status(handle="t13", state="idle", open=[])
    t.append(file, *t.codex_turn("b", "More news."))
    await chat.expect("t13 ·", "More news.")


async def test_an_upgrade_prunes_nothing_at_once_and_forever_nothing_at_all(world):
    rules = [{"cwd": "/srv/elsewhere", "allow": EVERYTHING}]
    world.state_dir.mkdir()
    with closing(sqlite3.connect(world.state_dir / "state.db")) as db:
        db.executescript((STATES / "version-1.sql").read_text())
        (written_at,) = db.execute("SELECT max(at) FROM journal").fetchone()
        db.execute("DELETE FROM outbox")
        db.commit()
        (rows,) = db.execute("SELECT count(*) FROM journal").fetchone()

    world.clock.skipped = written_at + 100 * 86400 - time.time()
    for keep, days in (("forever", 40), ("7d", 5)):
        world.configure(watch=rules, history={"keep": keep})
        await world.start_bot(attached=False)
        await pass_days(world, days)
        assert count(world, "journal") >= rows and count(world, "watches") == 3
        await world.stop()

    await world.start_bot(attached=False)
    await pass_days(world, 4)
    assert count(world, "journal") < rows and count(world, "watches") == 0

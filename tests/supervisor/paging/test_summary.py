"""One message in the morning."""

import asyncio
import time
from functools import partial

from harness.threads import Thread
from harness.waiting import eventually


def in_hours(hours):
    return time.strftime("%H:%M", time.gmtime(time.time() + 3600 * hours))


async def test_the_summary_puts_what_waits_on_you_first_and_its_buttons_work(world, chat):
    paging = {"reminders": 0, "stall": "1h"}
    await world.start(chat, paging=paging, summary={"at": in_hours(2)}, watchdog={"steer": False})
    names = ("done", "broken", "hung", "busy", "asking")
    done, broken, hung, busy, asking = [await world.thread(name) for name in names]
    await done.run("@say Done.")
    await chat.expect("done ended")
    await broken.run("@fail context_length_exceeded")
    await chat.expect("broken failed")
    await hung.work()
    await asking.prompt("@escalate touch pushed.txt ;; @hang")
    await chat.expect("asking needs your approval")
    await world.advance(hours=1.5)
    await chat.expect("hung stalled")
    await busy.work()

    await world.advance(minutes=30)

    summary = await chat.expect("Summary")
    expected = [
        "Waiting on you (1)\nt5 · shop · asking needs your approval (2h)\ntouch pushed.txt",
        "Finished, unverified (1)\nt1 · shop · done",
        "Failed (1)\nt2 · shop · broken: context window full",
        "Stalled (1)\nt3 · shop · hung",
        "Running (1)\nt4 · shop · busy",
        "Time waiting on a person: 2h · Tokens: ",
    ]
    places = [summary.text.index(part) for part in expected]
    assert places == sorted(places)
    await summary.press("Approve t5")
    await summary.expect_edit("✓ Approved by")
    await eventually((asking.cwd / "pushed.txt").exists)
    now = (await world.cli("summary")).out
    assert "Interventions: 1 answer" in now
    assert "Finished" not in now


async def test_it_is_sent_once_a_day_across_restarts_and_late_after_downtime(world):
    await world.start(summary={"at": in_hours(1)})
    await world.advance(hours=1)
    await world.telegram.expect("Summary", "Nothing happened")
    await world.stop()
    await world.start_bot()
    await world.expect_silence()

    await world.stop()
    world.clock.skipped += 3 * 86400 + 3600
    await world.start_bot()
    await world.telegram.expect("Late summary")

    await world.advance(hours=22)
    await world.expect_silence()
    await world.advance(hours=1)
    await world.telegram.expect("Summary")


async def test_the_scheduler_wakes_for_it_without_any_other_event(world):
    await world.start(summary={"at": (at := in_hours(1))})
    hour, minute = map(int, at.split(":"))

    await world.advance(seconds=(hour * 3600 + minute * 60 - world.clock.now() - 2) % 86400)

    await world.telegram.expect("Summary")


async def test_send_posts_it_in_every_chat_and_fifty_threads_fit_a_phone(world):
    await world.start(world.telegram, world.slack, paging={"after": "9h"})
    scripts = ["@escalate echo " + "long " * 60, "@say Done.", "@http 400", "@hang", "@ask Why?"]
    name = "a-rather-long-name-for-a-thread-of-work-"
    threads = [await world.thread(None, watched=False) for _ in range(50)]
    states = ["attention", "idle", "failed", "progressing", "attention"]

    async def reached(field, values):
        shown = {row["threadId"]: row[field] for row in (await world.ask("status"))["threads"]}
        return [shown.get(thread.id) for thread in threads[: len(values)]] == values

    for batch in range(10):  # fifty at once can keep Codex from answering the bot in time
        await asyncio.gather(*map(Thread.prompt, threads[5 * batch :], scripts))
        await eventually(partial(reached, "state", states * (batch + 1)), patience=90)
    for n, thread in enumerate(threads):  # only now: Codex is slow to name one that has no turn
        await thread.call("thread/name/set", name=f"{name}{n}")
    await eventually(partial(reached, "title", [f"{name}{n}" for n in range(50)]))
    assert (await world.cli("summary", "--send")).code == 0

    for chat in world.chats:
        summary = await chat.expect("Waiting on you (20)", "Failed (10)", "Running (10)")
        assert len(summary.text.splitlines()) <= 60
        assert "a-rather-long-name" in summary.text
        assert "Show" in summary.buttons

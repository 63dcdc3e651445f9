"""Which tasks run when, and that each starts once."""

from datetime import UTC, datetime, timedelta

from harness.queue import writes
from harness.waiting import eventually


async def states(night):
    return [task["state"] for task in (await night.tasks()).values()]


async def test_a_task_that_waits_on_a_person_or_is_dropped_frees_its_place(night, world):
    await night.start(queue={"parallel": 1})
    (tasks := world.root / "tasks.md").write_bytes(
        b"\xef\xbb\xbf# Tonight\r\n\r\n- [x] Done already\r\n- [ ] @escalate true ;; @hang\r\n"
        b"* @run echo > kept.txt ;; @hang\r\n1. @hang\r\n"
    )
    added = await world.cli("queue", "add", "--file", str(tasks), "--json")
    assert added.json == {"ok": True, "task": "q1", "tasks": ["q1", "q2", "q3"]}

    await world.telegram.expect("q1", "needs your approval")
    second = await night.expect("q2", state="running")
    await eventually(lambda: sum("kept.txt" in str(each) for each in world.model.requests) > 1)
    assert await states(night) == ["attention", "running", "waiting"]
    assert (await world.cli("queue", "drop", "q2")).code == 0

    assert (await night.tasks())["q2"]["worktree"] is None
    assert "kept.txt" in night.log(second["branch"])[0]
    await night.expect("q3", state="running")
    assert "is watched until" in (await world.ask("unwatch", "q3"))["error"]["message"]


async def test_hours_a_usage_limit_and_the_nights_tokens_each_pause_the_queue(night, world):
    now = datetime.now(UTC)
    hours = "-".join(f"{now + timedelta(hours=ahead):%H:%M}" for ahead in (2, 10))
    await night.start(queue={"parallel": 1, "hours": hours, "night_tokens": 200})
    await night.add(writes("a.txt"))
    await night.add("@limit")
    await night.expect("q1", waitsFor="hours")

    await world.advance(hours=3)
    await world.telegram.expect("q1", "is verified")
    await night.expect("q2", waitsFor="night_tokens")
    world.configure(watch=[night.rule(allow={"start": 9})], queue={"parallel": 1})
    await night.add(writes("b.txt"))
    await world.ask("reload")

    await world.telegram.expect("q2", "usage limit")
    await night.expect("q3", waitsFor="usage_limit")
    await world.stop()
    await world.start_bot()
    await world.settle()
    assert (await night.tasks())["q3"]["waitsFor"] == "usage_limit"
    await world.advance(hours=2)
    await world.telegram.expect("q3", "is verified")


async def test_a_task_is_stopped_when_its_tokens_are_spent(night, world):
    await night.start(queue={"task_tokens": 300})
    await night.add("@run sleep 0.3 ;; @run true ;; @run true ;; @run true ;; @hang")

    page = await world.telegram.expect("has spent its tokens")

    await world.expect_sent("abort", delivery="delivered")
    await page.expect_edit(buttons=["Reopen", "Drop"])
    await night.expect("q1", state="failed")


async def test_a_task_gets_the_users_own_sandbox_and_never_a_wider_one(night, world):
    await night.start()
    await world.kill_codex()
    world.codex.configure(sandbox="read-only")
    await world.start_codex()

    await night.add("@run touch a.txt ;; @say May I write here? I need your decision.")

    await world.telegram.expect("May I write here?")
    assert (await world.ask("diff", "q1"))["files"] == 0

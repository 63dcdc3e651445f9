"""Sub-agents, which Codex runs as threads of their own."""

import asyncio
import json

from threadwarden.supervisor.watching import watchdog

from harness.keyboard import loaded, turns, watched
from harness.programs import Gate
from harness.threads import Thread
from harness.waiting import PATIENCE, eventually


def spawn(script):
    message = json.dumps({"task_name": "helper", "message": script}).replace(";", r"\u003b")
    return f"@tool spawn_agent {message}"


async def asking_child(world):
    asked = world.owner.wait_for(lambda event: "id" in event)
    request = await asyncio.wait_for(asked, PATIENCE)
    return Thread(world, request["params"]["threadId"], world.project)


async def test_a_sub_agents_approval_is_paged_under_its_parent(world, tap):
    await tap.start()
    parent = await world.thread()

    await parent.prompt(spawn("@escalate touch child.txt") + " ;; @hang")

    page = await world.telegram.expect("t1 · shop · fix-login needs your", "A sub-agent asks")
    child = await asking_child(world)
    await page.press("Approve")
    await world.expect_sent("answer", delivery="delivered")
    await child.ended()
    assert (parent.cwd / "child.txt").exists()
    await parent.expect_status(state="progressing", taskId=parent.turn)
    assert await watched(world) == [parent.id]


async def test_an_idle_parent_still_waits_on_its_sub_agent_after_a_restart_of_the_bot(world, tap):
    await tap.start(paging={"after": "1m"})
    parent = await world.thread()
    await parent.run(spawn("@escalate touch child.txt"))
    child = await asking_child(world)
    await parent.expect_state("attention")
    await world.advance(minutes=2)
    await eventually(lambda: "touch child.txt" in str(world.telegram.unexpected))
    await world.settle()
    (page,) = [m for m in world.telegram.take_all() if m.has("touch child.txt")]

    await world.stop()
    await world.start_bot()
    await parent.expect_state("attention")
    await page.press(next(label for label in page.buttons if "Approve" in label))

    await world.expect_sent("answer", delivery="delivered")
    await child.ended()
    assert (parent.cwd / "child.txt").exists()


async def test_a_sub_agent_that_asked_before_the_first_attach_is_paged(world):
    await world.start_codex()
    parent = await world.thread()
    await parent.run(spawn("@escalate touch child.txt"))
    child = await asking_child(world)

    await world.start()

    page = await world.telegram.expect("t1", "touch child.txt", "A sub-agent asks")
    await world.stop()
    await child.answer_at_keyboard(decision="decline")
    await child.ended()
    await world.start_bot()
    await page.expect_closed()
    await parent.expect_state("idle")


async def test_abort_stops_the_sub_agent_too(world, tap):
    await tap.start()
    parent = await world.thread()
    await parent.prompt(spawn("@escalate touch child.txt") + " ;; @hang")
    page = await world.telegram.expect("A sub-agent asks")
    child = await asking_child(world)

    await page.press("Abort")

    await world.expect_sent("abort", delivery="delivered")
    await parent.expect_status(state="idle", attemptEnd="aborted")
    for thread in (parent, child):
        assert (await thread.ended())["status"] == "interrupted"
        assert len(await turns(thread)) == 1
    assert list(parent.cwd.iterdir()) == []


async def test_abort_reaches_the_sub_agent_of_an_idle_parent(world):
    await world.start_codex()
    parent = await world.thread()
    await parent.run(spawn("@escalate touch child.txt"))
    child = await asking_child(world)
    await world.start()
    page = await world.telegram.expect("A sub-agent asks")

    await page.press("Abort")

    await world.expect_sent("abort", delivery="delivered")
    assert (await child.ended())["status"] == "interrupted"
    await parent.expect_state("idle")


async def test_a_sub_agents_page_closes_when_codex_comes_back_without_the_request(world):
    await world.start_codex()
    parent = await world.thread()
    await parent.run(spawn("@escalate touch child.txt"))
    await asking_child(world)
    await world.start()
    page = await world.telegram.expect("A sub-agent asks")

    await world.kill_codex()
    await world.start_codex()

    await page.expect_closed("No longer asked")
    await parent.expect_state("idle")
    assert await loaded(world) == []


async def test_a_sub_agent_that_has_finished_is_let_go(world, tap):
    await tap.start()
    parent = await world.thread()

    await parent.prompt(spawn("@say Nothing to do.") + " ;; @hang")

    (child_id,) = await eventually(lambda: others(world, parent))
    child = Thread(world, child_id, world.project)
    await child.ended()

    def last_call_lets_go():
        calls = [call["method"] for call in tap.sent if child_id in str(call)]
        return calls[-1:] == ["thread/unsubscribe"]

    await eventually(last_call_lets_go)


async def others(world, thread):
    return set(await loaded(world)) - {thread.id}


async def test_the_sub_agent_of_an_unwatched_thread_is_let_go_unanswered(world, tap):
    await tap.start()
    parent = await world.thread(cwd=world.root / "other", watched=False)

    await parent.prompt(spawn("@escalate true") + " ;; @hang")

    child = await asking_child(world)
    await eventually(lambda: tap.calls("thread/unsubscribe", child))
    assert (await watched(world), tap.answers) == ([], [])


async def test_a_sub_agents_loop_is_paged_though_its_parent_is_idle(world, monkeypatch):
    monkeypatch.setattr(watchdog, "FAST_LOOP", 3)
    await world.start()
    parent, gate = await world.thread(), Gate(world.root / "gate")
    await parent.run(spawn(" ;; ".join([gate.step, *["@run false"] * 3, "@hang"])))
    await world.telegram.expect("ended its turn")

    gate.open()

    page = await world.telegram.expect("stuck in a loop", "false")
    assert page.buttons == ["Abort", "Dismiss"]

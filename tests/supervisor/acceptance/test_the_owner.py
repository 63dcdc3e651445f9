"""What the owner does at the keyboard is no ending of the agent's, and wins over automation."""

import pytest

from harness.shop import CHEAT, DONE, FIX, decisions, under_contract

GO_ON = "@say The first part is written. Shall I continue with the rest?"


async def aside(thread, method):
    done = len(thread.world.owner.events)
    await thread.call(method, **({"command": "ls"} if "shell" in method else {}))
    await thread.world.owner.wait_for(lambda event: event["method"] == "turn/completed", done)
    await thread.world.settle()


@pytest.mark.parametrize("method", ["thread/shellCommand", "thread/compact/start"])
async def test_a_shell_command_or_a_compaction_is_not_nudged_and_leaves_a_review_open(
    world, method
):
    thread = await under_contract(world)
    await thread.prompt(f"{CHEAT} ;; {DONE}")
    await world.telegram.expect("needs review")

    await aside(thread, method)

    await thread.expect_status(state="idle", verdict="needs_review", note="needs review")
    await world.expect_silence()
    assert (await world.ask("accept", "t1"))["ok"]
    await world.telegram.expect("is verified")

    await aside(thread, method)
    await thread.expect_state("terminal")
    await world.stop()
    await world.start_bot()
    await thread.expect_state("terminal")


@pytest.mark.parametrize(
    ("script", "title"),
    [("@say Redis or SQLite?", "asks you a question"), ("@say It is written.", "ended its turn")],
)
async def test_a_shell_command_or_a_compaction_leaves_a_page_as_it_is(world, script, title):
    await world.start()
    thread = await world.thread()
    await thread.run(script)
    page = await world.telegram.expect(title)

    for method in ("thread/shellCommand", "thread/compact/start"):
        await aside(thread, method)

    await page.press("Continue")
    await world.expect_write("continue")
    await world.expect_sent("continue")
    await world.telegram.expect("ended its turn")


async def test_a_goal_that_its_owner_pauses_is_not_continued(world):
    thread = await under_contract(world)
    wait = "@run until [ -e ../go ]; do sleep 0.1; done"
    await thread.call("thread/goal/set", objective=f"{wait} ;; {GO_ON}")
    await thread.expect_status(state="progressing", goalActive=True)

    await thread.call("thread/goal/set", status="paused")
    await thread.expect_status(goalActive=False)
    (thread.cwd.parent / "go").touch()

    await world.telegram.expect("ended its turn", "goal was paused")


async def test_dismiss_cancels_an_instruction_that_is_due(world):
    thread = await under_contract(world, paging={"after": "30s"})
    await thread.run(GO_ON)
    await thread.expect_status(note="about to continue")

    await world.ask("dismiss", "t1")
    await world.advance(minutes=5)

    assert await decisions(world) == ["continue"]


async def test_a_huge_final_message_goes_to_a_person(world):
    thread = await under_contract(world)
    world.model.react("Fix it", f"{FIX} ;; @say {'word ' * 200_000}Done. All tests pass.")

    await thread.prompt("Fix it")

    await world.telegram.expect("it is unclear why")
    await thread.expect_status(state="attention", verdict=None)

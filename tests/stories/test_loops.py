"""Busy is not progress."""

from harness.waiting import eventually


def script(*commands):
    """One call of the model's, which is several times quicker than one for each."""
    calls = (f"await tools.exec_command({{cmd: {each!r}, login: false}});" for each in commands)
    return f"@code {' '.join(calls)}"


async def test_a_command_that_keeps_failing_pages_once_and_is_aborted(world):
    await world.start()
    thread = await world.thread()

    await thread.prompt(script(*["echo $$; exit 1"] * 24) + " ;; @hang")

    page = await world.telegram.expect("stuck in a loop", "echo $$; exit 1", "failed 20 times")
    assert page.buttons == ["Steer", "Abort"]
    await eventually(lambda: len(world.model.requests) == 2)
    await world.advance(minutes=30)
    await page.press("Abort")
    await world.telegram.expect("abort t1", "delivered")
    await page.expect_closed("Aborted by")


async def test_a_goal_whose_turns_change_nothing_pages_once_and_is_aborted(world):
    await world.start()
    thread = await world.thread()
    await thread.call("thread/goal/set", objective="@say Still waiting for the deploy key.")

    page = await world.telegram.expect("stuck in a loop", "deploy key", "20 turns in a row")
    await eventually(lambda: len(world.model.requests) > 24)
    await page.press("Abort")

    await world.telegram.expect("abort t1", "delivered")
    await thread.expect_status(state="idle", goalActive=False, open=[])


async def test_polls_beside_a_build_that_prints_are_no_loop_until_it_falls_silent(world):
    await world.start()
    thread = await world.thread()
    build = "n=0; until [ -e ../built ]; do echo unit $((n+=1)); sleep 0.05; done; sleep 99"
    polls = script(*["date; echo building"] * 22)
    start = f'@tool exec_command {{"cmd": "{build}", "login": false, "yield_time_ms": 250}}'

    await thread.work(f"{start} ;; {polls} ;; @wait")
    await thread.event(lambda event: event["params"].get("item", {}).get("type") == "sleep")
    await world.expect_silence()
    (thread.cwd.parent / "built").touch()
    await world.settle()
    await world.owner.prompt(thread.id, f"{polls} ;; @hang")

    await world.telegram.expect("stuck in a loop", "echo building", "same result 20 times")

"""Busy is not progress."""

from types import SimpleNamespace

from threadwarden.adapters.agents.sanitizing import tool_call
from threadwarden.supervisor.model.observations import Activity, Doing
from threadwarden.supervisor.model.policy import OBSERVE_ONLY, Policy
from threadwarden.supervisor.model.step import Step
from threadwarden.supervisor.model.watch import Grant, Turn, Watch
from threadwarden.supervisor.watching import watchdog

from harness.waiting import eventually


def script(*commands):
    """One call of the model's, which is several times quicker than one for each."""
    calls = (f"await tools.exec_command({{cmd: {each!r}, login: false}});" for each in commands)
    return f"@code {' '.join(calls)}"


async def test_a_command_that_keeps_failing_pages_once_again_after_a_steer_and_is_aborted(world):
    await world.start()
    thread = await world.thread()
    failing = script(*["echo No key; exit 1"] * 21) + " ;; @hang"
    world.model.react("Threadwarden steer", failing)

    await thread.prompt(failing)

    first = await world.telegram.expect("stuck in a loop", "echo No key; exit 1", "failed 20 times")
    assert first.buttons == ["Steer", "Abort", "Dismiss"]
    await eventually(lambda: len(world.model.requests) == 2)
    await world.advance(minutes=30)
    await first.press("Steer")
    await world.telegram.expect("steer t1")
    await world.expect_write("stale_progress")
    await first.expect_closed("Steered by")
    second = await world.telegram.expect("stuck in a loop")
    await second.press("Abort")
    await world.expect_sent("abort", delivery="delivered")
    await second.expect_closed("Aborted by")


async def test_a_goal_whose_turns_change_nothing_pages_once_and_is_aborted(world):
    await world.start()
    thread = await world.thread()
    await thread.call("thread/goal/set", objective="@say Still waiting for the deploy key.")

    page = await world.telegram.expect("stuck in a loop", "deploy key", "20 turns in a row")
    await eventually(lambda: len(world.model.requests) > 24)
    await page.press("Abort")

    await world.expect_sent("abort", delivery="delivered")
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


def loops_in(calls, seconds_each, failed=False):
    """The rules alone, for sequences that would take real Codex minutes."""
    watch, found = Watch("t1", "", "", "", Grant(0), turn=Turn("a")), []
    for number, (command, output) in enumerate(calls, 1):
        moment = {"policy": Policy(), "rule": OBSERVE_ONLY, "new_id": str}
        step = Step(watch, SimpleNamespace(now=number * seconds_each, **moment))
        watchdog.record(step, Activity(Doing.WROTE, True, failed, tool_call(command, (), output)))
        found += [(watch.repeats.loop.text, watch.repeats.loop.times)] if watch.repeats.loop else []
        assert len(watch.repeats.counts) <= watchdog.KEPT_CALLS
    return set(found)


def test_what_moves_is_no_loop_and_a_slow_poll_or_a_seesaw_is():
    edits = [call for n in range(99) for call in ((f"edit {n}", ""), ("pytest", "1 failed"))]
    progress = [("tail build.log", f"{n}% built") for n in range(99)]
    polls = [("gh run view", f"12:{n:02}:07 queued for 1h{n}m3s") for n in range(9)]
    seesaw = [("edit a", ""), ("pytest", "1 failed"), ("edit b", ""), ("pytest", "2 failed")] * 25

    assert loops_in(edits, 300) == loops_in(progress, 300) == loops_in(polls, 10) == set()
    assert loops_in(polls, 300) == {("gh run view", 5)}
    assert loops_in(seesaw, 1) == {("pytest", 20)}


def test_a_failure_that_says_something_new_is_a_loop_only_after_long():
    pending = [("gh pr checks", f"{n} of 99 checks passed") for n in range(40)]

    assert loops_in(pending[:12], 120, failed=True) == set()
    assert loops_in(pending, 1, failed=True) == {("gh pr checks", 30)}

"""The watchdog tells hung from busy, steers once, and pages once."""

from harness.chats import only_on
from harness.threads import PLAIN_TOOLS
from harness.waiting import eventually


async def running_command(world, script, **params):
    thread = await world.thread(**params)
    await thread.work(script)
    await thread.event(lambda event: "commandExecution" in str(event))
    return thread


@only_on("slack")
async def test_six_silent_minutes_wake_nobody_and_a_stall_pages_once(world, chat):
    """littlebearapps/untether#121"""
    await world.start(chat, watchdog={"steer": False})
    thread = await world.thread()
    await thread.work()

    await world.advance(minutes=6)
    await world.expect_silence()
    await world.advance(minutes=4)
    page = await chat.expect("stalled: no progress")
    assert page.buttons == ["Steer", "Abort", "Dismiss"]
    await world.advance(hours=3)
    await thread.expect_status(state="progressing", stalled=True)

    await page.press("Steer")
    await world.expect_write("stale_progress")
    await chat.expect("steer t1")
    await page.expect_closed("The turn has ended")
    await chat.expect("ended its turn")


async def test_silence_after_a_tool_blames_the_agent(world):
    """littlebearapps/untether#322"""
    await world.start(allow={})
    await running_command(world, "@run echo built ;; @hang")
    await eventually(lambda: len(world.model.requests) == 2)

    await world.advance(minutes=10)

    await world.telegram.expect("stalled", "agent has gone silent", "no command running")


async def test_fresh_output_withdraws_the_page_and_rearms_the_watchdog(world):
    await world.start(allow={})
    script = "@run while [ ! -e go ]; do sleep 0.1; done; echo working; sleep 600"
    thread = await running_command(world, script)
    await world.advance(minutes=10)
    page = await world.telegram.expect("stalled", "A command is running")

    (thread.cwd / "go").touch()
    await page.expect_closed("Recovered")

    await world.advance(minutes=10)
    await world.telegram.expect("stalled")


async def test_under_a_grant_the_watchdog_steers_once_an_attempt(world):
    await world.start()
    thread = await world.thread()
    await thread.work()

    await world.advance(minutes=10)
    await world.expect_write("stale_progress")
    await world.telegram.expect("ended its turn")
    assert "steer by the watchdog" in (await world.cli("log")).out

    await thread.work()
    await world.advance(minutes=10)
    await world.telegram.expect("stalled")


async def test_a_steer_that_does_not_help_pages_after_the_grace(world):
    await world.start()
    await running_command(world, "@run sleep 600", model=PLAIN_TOOLS)

    await world.advance(minutes=10)
    await world.expect_sent("steer", delivery="accepted")
    await world.expect_silence()
    await world.advance(minutes=2)

    await world.telegram.expect("stalled", "told so, which did not help")
    assert (await world.ask("steer", "t1", "user_request", "by-a-person"))["ok"]


async def test_an_expired_grant_stops_the_watchdog_and_the_page_says_so(world):
    await world.start(rule={"expires": "5m"})
    await (await world.thread()).work()

    await world.advance(minutes=10)

    await world.telegram.expect("stalled", "could not steer it: its grant is spent or expired")


async def test_nothing_is_injected_while_someone_is_here(world):
    await world.start()
    await (await world.thread()).work()
    await world.ask("here")
    await world.advance(hours=1)
    await world.expect_silence()

    await world.ask("away")

    await world.expect_write("stale_progress")
    await world.telegram.expect("ended its turn")


async def test_the_watchdog_aborts_only_by_explicit_policy(world):
    await world.start(watchdog={"steer": False, "on_exhausted": "abort"})
    thread = await world.thread()
    await thread.work()

    await world.advance(minutes=10)

    await world.telegram.expect("stalled and was aborted")
    await thread.expect_status(state="idle", attemptEnd="aborted")

"""Turns that no person's message starts."""

from harness.keyboard import turns
from harness.waiting import eventually


async def goal_status(thread):
    return (await thread.call("thread/goal/get"))["goal"]["status"]


async def test_a_goals_chained_turns_page_nothing_until_the_goal_ends(world, tap):
    await tap.start()
    thread = await world.thread()

    await thread.call("thread/goal/set", objective="@slow 0.4")
    await eventually(lambda: len(world.model.requests) > 2)
    await thread.expect_status(goalActive=True)
    await world.expect_silence()
    await thread.call("thread/goal/set", objective='@tool update_goal {"status":"complete"}')

    await world.telegram.expect("ended its turn")
    await thread.expect_status(goalActive=False, state="idle")


async def test_abort_pauses_a_goal_that_was_chaining_before_the_bot_came(world, tap):
    await world.start_codex()
    thread = await world.thread()
    await thread.call("thread/goal/set", objective="@slow 0.05")
    await eventually(lambda: len(world.model.requests) > 1)
    await thread.call("thread/goal/set", objective="@hang")
    await world.expect_model_saw("@hang")
    await tap.start()
    await thread.expect_status(goalActive=True)

    await world.telegram.command("abort t1 explicit_abort")

    await world.telegram.expect("abort t1", ": delivered")
    assert await goal_status(thread) == "paused"
    await thread.expect_status(state="idle", attemptEnd="aborted", goalActive=False)
    assert (await turns(thread))[0]["status"] != "inProgress"


async def test_a_goal_that_its_owner_interrupted_stays_active_and_pages_nothing(world):
    await world.start()
    thread = await world.thread()
    await thread.call("thread/goal/set", objective="@hang")
    await eventually(lambda: world.model.requests)
    thread.turn = (await thread.expect_state("progressing"))["taskId"]

    await thread.interrupt()

    await thread.expect_status(state="idle", goalActive=True)
    await world.advance(hours=1)


async def test_a_goals_turn_opens_no_attempt(world):
    await world.start()
    thread = await aborted(world)

    await thread.call("thread/goal/set", objective="@hang")

    await thread.expect_status(state="progressing", attempt=1, attemptEnd="aborted")


async def aborted(world):
    thread = await world.thread()
    await thread.work()
    await world.telegram.command("abort t1 explicit_abort")
    await world.telegram.expect("abort t1", "delivered")
    await thread.expect_state("idle")
    return thread


async def review(thread, script):
    await thread.call("review/start", target={"type": "custom", "instructions": script})


async def test_a_review_ends_although_its_turn_has_two_ids_and_opens_no_attempt(world):
    await world.start()
    thread = await aborted(world)

    await review(thread, "@slow 0.3")

    await world.telegram.expect("ended its turn")
    await thread.expect_status(state="idle", attempt=1, attemptEnd="aborted")
    await world.advance(hours=1)
    assert len((await world.ask("status"))["threads"]) == 1


async def test_a_review_that_is_found_running_opens_no_attempt_either(world):
    await world.start()
    thread = await aborted(world)
    await world.stop()
    await review(thread, "@hang the review")
    await world.expect_model_saw("the review")

    await world.start_bot()

    await thread.expect_status(state="progressing", attempt=1, attemptEnd="aborted")


async def test_a_review_takes_no_steer_and_can_be_aborted(world, tap):
    await tap.start()
    thread = await world.thread()
    await review(thread, "@hang")
    await eventually(lambda: world.model.requests)
    await thread.expect_state("progressing")

    await world.telegram.command("steer t1 user_request")
    await world.telegram.expect("steer t1", "not delivered", "a review takes no steer")
    await world.telegram.expect("did not get the steer")
    await world.telegram.command("abort t1 explicit_abort")

    await world.telegram.expect("abort t1", ": delivered")
    assert (await thread.ended())["status"] == "interrupted"
    await thread.expect_status(state="idle", attemptEnd="aborted")

"""Turns that fail, and a model that cannot be reached."""

import socket

from harness.waiting import eventually

FAILURES = {
    "@http 429": "rate limited",
    "@limit": "usage limit reached",
    "@fail insufficient_quota": "usage limit reached",
    "@fail project_spend_limit_exceeded": "usage limit reached",
    "@fail flex_unavailable": "model server error",
    "@fail rate_limit_exceeded": "rate limited",
    "@fail server_is_overloaded": "model server error",
    "@http 500": "model server error",
    "@http 401": "login refused",
    "@cut": "connection to the model broke",
    "@http 400": "turn error",
    "@fail context_length_exceeded": "context window full",
}


async def test_each_class_of_failure_is_named_and_a_new_turn_recovers(world):
    await world.start(allow={})  # or some would be tried again

    for number, (script, words) in enumerate(FAILURES.items(), 1):
        thread = await world.thread()
        await thread.run(script)
        page = await world.telegram.expect(f"t{number} · shop · fix-login failed: {words}")
        await thread.expect_state("failed")
        await thread.work()
        await page.expect_closed("A new turn has begun")
        await thread.expect_status(state="progressing", failure=None)


async def test_a_thread_that_failed_is_let_go_although_no_idle_status_follows(world, tap):
    await tap.start()
    thread = await world.thread()
    await thread.prompt("@escalate true ;; @http 400")
    await world.telegram.expect("needs your approval")

    await thread.answer_at_keyboard(decision="decline")

    await world.telegram.expect("failed: turn error")
    await eventually(lambda: tap.calls("thread/unsubscribe", thread))


async def test_retrying_an_unreachable_model_is_not_progress(world, tap):
    with socket.socket() as closed:  # bound and not listening, so it refuses every connection
        closed.bind(("127.0.0.1", 0))
        config = world.codex.home / "config.toml"
        ports = f":{world.model.server_port}/", f":{closed.getsockname()[1]}/"
        config.write_text(config.read_text().replace(*ports))
        await tap.start(watchdog={"steer": False})
        thread = await world.thread()
        await thread.prompt("@say Never heard.")
        await thread.expect_state("progressing")
        await tap.subscribed(thread)
        await world.advance(minutes=9)

        heard = len(tap.heard)
        await eventually(lambda: any(frame.get("method") == "error" for frame in tap.heard[heard:]))
        await world.advance(minutes=2)

        await world.telegram.expect("stalled", "cannot reach the model")
        await thread.expect_status(state="progressing", lastProductiveAt=None)

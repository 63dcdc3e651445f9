"""Threads that rest, unload, or belong to another process."""

import json

import pytest

from harness.keyboard import codex_exec, leave, loaded, rollout, turns

NARROW = {"network_access": False, "exclude_slash_tmp": True}


async def unloaded_after_a_turn(world, thread):
    await thread.run("@say Half done.")
    page = await world.telegram.expect("ended its turn")
    await leave(thread)
    await thread.expect_status(state="idle", sight="unloaded")
    return page


@pytest.mark.parametrize(
    "own",
    [
        {"sandbox": "read-only", "model": "chosen"},
        {"permissions": ":workspace"},
        {
            "sandbox": "workspace-write",
            "config": {"sandbox_workspace_write": NARROW | {"writable_roots": ["/opt"]}},
        },
    ],
    ids=["read-only", "named", "workspace-write"],
)
async def test_an_unloaded_thread_continues_under_its_own_settings(world, tap, own):
    wide = "[sandbox_workspace_write]\nnetwork_access = true"
    world.codex.configure("thread_unload_delay_secs = 0", wide, sandbox="danger-full-access")
    await tap.start()
    thread = await world.thread(approvalPolicy="never", **own)
    page = await unloaded_after_a_turn(world, thread)

    await page.press("Continue")

    await world.expect_write("continue")
    await world.expect_sent("continue")
    await world.telegram.expect("ended its turn")
    lines = map(json.loads, rollout(thread).splitlines())
    contexts = [line["payload"] for line in lines if line["type"] == "turn_context"]
    first, second = [(c["sandbox_policy"], c["approval_policy"], c["model"]) for c in contexts]
    assert first == second and first[0]["type"] != "danger-full-access"


async def test_a_thread_whose_sandbox_cannot_be_read_is_not_loaded(world, tap):
    world.codex.configure(top="thread_unload_delay_secs = 0")
    await tap.start()
    page = await unloaded_after_a_turn(world, await world.thread())

    def on_another_machine(frame):
        frame.get("result", {}).get("thread", {})["path"] = "/elsewhere/rollout.jsonl"
        return frame

    tap.rewrite = on_another_machine
    await page.press("Continue")

    await world.telegram.expect("continue t1", "not delivered", "might widen its sandbox")
    await world.telegram.expect("did not get the continue")
    assert await loaded(world) == []


async def test_a_running_turn_is_followed_after_its_owner_has_left_and_then_let_go(world, tap):
    world.codex.configure(top="thread_unload_delay_secs = 0")
    await tap.start()
    thread = await world.thread()
    await thread.prompt("@escalate true")
    page = await world.telegram.expect("needs your approval")
    await thread.call("thread/unsubscribe")

    await page.press("Approve")

    await world.expect_sent("answer", delivery="delivered")
    await world.telegram.expect("ended its turn")
    await thread.event(lambda event: event["method"] == "thread/closed")
    await thread.expect_status(state="idle", sight="unloaded")


async def test_looking_at_an_unloaded_thread_neither_loads_it_nor_runs_its_queue(world, tap):
    await tap.start(allow={})  # or else the bot would continue the turn that was cut
    thread = await world.thread()
    await thread.work()
    message = [{"type": "text", "text": "queued words"}]
    await thread.call("thread/queue/add", input=message, clientUserMessageId="mine")
    await world.stop()
    await world.kill_codex()
    await world.start_codex()

    await world.start_bot()
    await world.advance(seconds=10)

    await world.telegram.expect("Codex stopped mid-turn")
    assert await loaded(world) == []
    assert len(await turns(thread)) == 1


async def test_codex_exec_is_ambiguous_with_the_way_in_and_never_called_crashed(world, tap):
    await tap.start()

    async with codex_exec(world, "@hang") as thread:
        status = await thread.expect_status(state="ambiguous", failure=None)
        assert f"codex resume {thread.id}" in status["note"]
        await world.telegram.command("continue t1 user_request")
        await world.telegram.expect("GATE_VIOLATION", "another process owns it")
        await world.stop()
        await world.start_bot()
        await world.advance(hours=1)
        await thread.expect_status(state="ambiguous", failure=None, open=[])
    assert tap.calls("thread/resume") == []

    await thread.call("thread/resume")
    await thread.run("@say Back in.")
    await world.telegram.expect("t1", "ended its turn")


async def test_a_thread_of_another_model_provider_is_listed_too(world):
    url = f"http://127.0.0.1:{world.model.server_port}/v1"
    world.codex.configure(tail=f'[model_providers.other]\nname = "other"\nbase_url = "{url}"')
    await world.start()

    async with codex_exec(world, "-c", "model_provider=other", "@hang") as thread:
        await thread.expect_state("ambiguous")


async def test_a_thread_that_another_process_took_over_is_not_continued(world):
    world.codex.configure(top="thread_unload_delay_secs = 0")
    await world.start()
    thread = await world.thread()
    await thread.run("@say Half done.")
    page = await world.telegram.expect("ended its turn")
    await leave(thread)

    async with codex_exec(world, "resume", thread.id, "@hang"):
        await page.press("Continue")

        await world.telegram.expect("continue t1", "not delivered", "another process")
        await world.telegram.expect("did not get the continue")
        await thread.expect_status(state="ambiguous", failure=None)


async def test_archiving_a_thread_closes_its_page(world):
    await world.start()
    thread = await world.thread()
    await thread.run("@say Done.")
    page = await world.telegram.expect("ended its turn")

    await thread.call("thread/archive")

    await page.expect_closed("No longer watched")
    assert await thread.status() is None

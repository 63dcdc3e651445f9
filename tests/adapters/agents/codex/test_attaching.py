"""Finding Codex, and joining threads without disturbing them."""

import socket
import tempfile
from pathlib import Path

import pytest

from threadwarden.adapters.agents.codex.endpoint import Endpoint

from harness.codex import owner_of
from harness.keyboard import expect_link, rollout, watched
from harness.waiting import eventually


async def expect_problem(world, *phrases):
    async def found():
        problems = [link["problem"] or "" for link in (await world.ask("status"))["hosts"]]
        return any(all(phrase in problem for phrase in phrases) for problem in problems)

    await eventually(found, lambda: phrases)


async def test_a_bot_that_comes_before_codex_never_starts_it_and_attaches_later(world):
    world.configure()
    await world.start_bot(process=True, attached=False)  # with `codex` on its PATH

    await expect_problem(world, "no Codex daemon answers", "Run `codex` once")
    assert [path.name for path in world.codex.home.iterdir()] == ["config.toml"]

    await world.codex.start()
    await expect_link(world, True)
    # Being the first client, the bot has named the server; the name marks no thread as its own.
    async with owner_of(world.codex.endpoint) as world.owner:
        thread = await world.thread()
        await thread.run("@run echo token=[$TELEGRAM_BOT_TOKEN]")
        assert (await thread.call("thread/read"))["thread"]["originator"] == "threadwarden"
    await world.telegram.expect("ended its turn")
    await world.expect_model_saw("token=[]")


async def approve_through(world, endpoint):
    async with owner_of(endpoint) as world.owner:
        thread = await world.thread()
        await thread.prompt("@escalate touch pushed.txt")
        await (await world.telegram.expect("needs your approval")).press("Approve")
        await world.expect_sent("answer", delivery="delivered")
        await world.telegram.expect("ended its turn")
    assert (thread.cwd / "pushed.txt").exists()
    assert (await thread.status())["hostId"] == "gateway:lab"


async def test_a_configured_unix_socket_is_supervised_while_the_default_is_absent(world):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        url = f"unix://{Path(folder) / 'lab.sock'}"
        await world.codex.start(url)
        world.configure(endpoints=[{"id": "lab", "url": url}])
        await world.start_bot(attached=False)

        await approve_through(world, Endpoint(url))

        assert (await world.ask("status"))["connected"] is False


@pytest.fixture
async def guarded(world):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        endpoint = Endpoint(f"ws://127.0.0.1:{probe.getsockname()[1]}", "right-token-0123456789")
    token_file = world.root / "token"
    token_file.write_text(endpoint.token)
    flags = ("--ws-auth", "capability-token", "--ws-token-file", str(token_file))
    await world.codex.start(endpoint.url, *flags)
    world.configure(endpoints=[{"id": "lab", "url": endpoint.url, "auth_token_env": "LAB_TOKEN"}])
    return endpoint


async def test_a_websocket_endpoint_is_supervised_with_its_token(world, guarded, monkeypatch):
    monkeypatch.setenv("LAB_TOKEN", guarded.token)
    await world.start_bot(attached=False)

    await approve_through(world, guarded)


async def test_a_wrong_token_is_named_as_the_cause_and_never_shown(
    world, guarded, monkeypatch, caplog
):
    monkeypatch.setenv("LAB_TOKEN", "wrong-token-0123456789")
    await world.start_bot(attached=False)

    await expect_problem(world, "refused the token", "auth_token_env")
    assert "wrong-token" not in caplog.text + str(await world.ask("status"))


async def test_a_first_attach_pages_open_requests_only_and_changes_nothing(world, tap):
    await world.start_codex()
    threads = [await world.thread(name) for name in ("done", "asked", "failed", "busy", "waits")]
    done, asked, failed, busy, waits = threads
    await done.run("@say All done.")
    await asked.run("@say Postgres or SQLite?")
    await failed.run("@http 400")
    await busy.work()
    await waits.prompt("@patch notes.txt")
    await waits.request()
    blank = await world.thread("blank")
    before = [rollout(thread) for thread in (done, asked, failed)], len(world.model.requests)

    await tap.start()

    # The request names no file: the diff comes from an item that began before we came.
    await world.telegram.expect("waits needs your approval", "add notes.txt\nhello")
    states = [(await thread.status())["state"] for thread in (*threads, blank)]
    assert states == ["idle", "idle", "failed", "progressing", "attention", "idle"]
    after = [rollout(thread) for thread in (done, asked, failed)], len(world.model.requests)
    assert after == before
    resumed = {call["params"]["threadId"] for call in tap.calls("thread/resume")}
    assert resumed == {busy.id, waits.id}
    assert tap.answers == []


async def test_a_new_thread_is_not_subscribed_before_its_first_message(world, tap):
    await tap.start()
    thread = await world.thread()
    await thread.expect_status(state="idle", sight="live")
    assert tap.calls("thread/resume") == []

    await thread.prompt("@escalate true")

    await world.telegram.expect("needs your approval")


async def test_hidden_title_threads_and_unwatched_folders_are_left_alone(world, tap):
    await tap.start()
    title = await world.thread(None, watched=False, ephemeral=True, threadSource="thread_title")
    elsewhere = await world.thread(cwd=world.root / "other", watched=False)
    thread = await world.thread()

    await title.run("@say Fix the login")
    await elsewhere.prompt("@escalate true")
    await elsewhere.request()
    await thread.run("@say Done.")

    await world.telegram.expect("t1", "ended its turn")
    assert await watched(world) == [thread.id]
    assert tap.calls("thread/resume", title) + tap.calls("thread/resume", elsewhere) == []


async def test_a_threads_first_prompt_is_never_its_title(world):
    await world.start(excerpts=False)
    thread = await world.thread(None)

    await thread.run("the private plan @say Done.")

    await world.telegram.expect("t1 · shop ended its turn")
    assert "private" not in str(await world.ask("status")) + str(world.telegram.fake.calls)

"""What a person can do to Codex beside prompting a thread."""

import asyncio
import json
import os
import signal
from contextlib import asynccontextmanager

from harness.threads import Thread
from harness.waiting import eventually


async def loaded(world):
    return (await world.owner.rpc.call("thread/loaded/list"))["data"]


async def leave(thread):
    """Close the TUI, and wait for Codex to unload the thread."""
    await thread.call("thread/unsubscribe")
    await thread.event(lambda event: event["method"] == "thread/closed")


async def turns(thread):
    return (await thread.call("thread/turns/list", itemsView="full"))["data"]


def rollout(thread):
    (path,) = thread.world.codex.home.glob(f"sessions/**/*{thread.id}.jsonl")
    return path.read_text()


async def watched(world):
    return [thread["threadId"] for thread in (await world.ask("status"))["threads"]]


async def expect_link(world, connected):
    async def reached():
        return (await world.ask("status"))["connected"] is connected

    await eventually(reached, lambda: f"connected: {connected}")


@asynccontextmanager
async def codex_exec(world, *arguments):
    """A thread in a process of its own, from the moment that the model has its prompt."""
    before = len(world.model.requests)
    process = await asyncio.create_subprocess_exec(
        *(world.codex.binary, "exec", "--json", "--skip-git-repo-check", *arguments),
        env=world.codex.env,
        cwd=world.project,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        started = json.loads(await asyncio.wait_for(process.stdout.readline(), 60))
        await eventually(lambda: len(world.model.requests) > before)
        yield Thread(world, started["thread_id"], world.project)
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
        await process.communicate()

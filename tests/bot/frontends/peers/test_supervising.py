"""Real agents call `threadwarden mcp`."""

import json
import tomllib
from contextlib import AsyncExitStack

from supervisor.writing.test_deltas import acknowledgement, claim

from threadwarden.adapters.agents.codex import rpc

from harness.hooked import start_bot, with_hooks
from harness.peers import UNLOCKED, because, cause
from harness.programs import ClaudePrint, Gate
from harness.threads import PLAIN_TOOLS
from harness.waiting import eventually
from harness.world import EVERYTHING, PROGRAM


def step(name, arguments):
    return f"@tool mcp__threadwarden.{name} {json.dumps(arguments)}"


def result_of(world, thread_id):
    """Of the last tool call that the model saw in that thread."""
    for request in reversed(world.model.requests):
        last = request["input"][-1]
        if request["client_metadata"]["thread_id"] == thread_id and "output" in last:
            return json.loads(json.loads(last["output"][-1]["text"])["content"][-1]["text"])
    return None


async def at_work(world, thread, name):
    gate = Gate(world.root / name)
    await thread.work(gate.step)
    watch = world.daemon.bot.engine.watches[thread.handle]
    await eventually(lambda: watch.progress.commands_running)
    return gate


class Supervisor:
    """A Codex thread with the config lines and the skill of `threadwarden mcp setup`."""

    def __init__(self, world):
        self.world = world

    async def start(self):
        config = tomllib.loads((await self.world.cli("mcp", "setup")).out)
        config["mcp_servers"]["threadwarden"]["required"] = True
        self.thread = await self.world.thread("supervisor", config=config)
        await self.world.ask("mute", self.thread.handle)
        return self

    async def call(self, name, **arguments):
        await self.thread.run(step(name, arguments))
        return result_of(self.world, self.thread.id)


async def test_codex_corrects_another_thread_but_cannot_command_its_own(world, monkeypatch):
    monkeypatch.setattr(rpc, "DEADLINE", 90)  # `thread/start` waits for the server to start
    await world.start(peers=UNLOCKED, allow=EVERYTHING | {"send-evidence-delta": 3})
    supervisor, worker = await Supervisor(world).start(), await world.thread(model=PLAIN_TOOLS)
    target = {"thread_id": worker.handle}

    for status in ("applied", "conflict", "stale"):
        gate = await at_work(world, worker, status)
        (before,) = (await supervisor.call("thread_status", **target))["threads"]
        correction = {"relation": "amends", "claims": [claim(status)]}
        sent = await supervisor.call(
            "thread_evidence_delta", **target, **correction, idempotency_key=f"delta-{status}"
        )
        revision = sent["delta"]["revision_id"]
        world.model.react(revision, f"@say {acknowledgement(sent['delta'], status)}")
        waiting = {"targets": [target | {"after_cursor": before["cursor"]}]}
        await supervisor.thread.work(step("threads_wait", waiting))
        gate.open()

        await supervisor.thread.ended()
        (woken,) = result_of(world, supervisor.thread.id)["targets"]
        assert woken["changed"] and woken["pending"] is None
        (now,) = (await supervisor.call("thread_checkpoint", **target))["targets"]
        assert [(r["id"], r["status"]) for r in now["recent_revision_refs"]][-1] == (
            revision,
            status,
        )
        await world.expect_write("evidence delta", f'"revision_id": "{revision}"')
        await world.telegram.expect(worker.handle, "its turn")

    own = {"thread_id": supervisor.thread.handle, **because("self")}

    assert cause(await supervisor.call("thread_steer", **own)) == "own_thread"
    assert "supervise-threads" in json.dumps(world.model.requests[-1])

    message = {"task_name": "helper", "message": step("codex_session_interrupt", own)}
    await supervisor.thread.prompt(f"@tool spawn_agent {json.dumps(message)}")

    def childs_result():
        threads = {request["client_metadata"]["thread_id"] for request in world.model.requests}
        children = threads - {supervisor.thread.id, worker.id}
        return next((result_of(world, child) for child in children), None)

    assert cause(await eventually(childs_result, patience=90)) == "own_thread"


async def test_claude_code_cannot_command_itself(world):
    await start_bot(world, peers=UNLOCKED)
    await world.ask("mute")
    server = {"command": str(PROGRAM), "args": ["--config", str(world.config_file), "mcp"]}
    name = "mcp__threadwarden__codex_session_interrupt"
    async with AsyncExitStack() as stack:
        claude = await with_hooks(world, stack, ClaudePrint)
        servers = json.dumps({"mcpServers": {"threadwarden": server}})
        claude.flags = ("--allowedTools", name, "--mcp-config", servers)
        claude.env["MCP_TIMEOUT"] = "60000"

        await claude.start(f'@tool {name} {{"thread_id": "t1"}}')

        assert await claude.wait() == 0
        assert "t1 is your own thread" in json.dumps(claude.model.requests[-1])
